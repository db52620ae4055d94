//! Tensors and numeric loops. Internal to cg, with no stable API.
//!
//! [`run`] has a kernel for every primitive. Each checks its inputs, and gives the same bits on any number of threads.
//! Arithmetic has a fast path, and a plain one that [`Context::reference`] selects and that the tests hold it to.

#[cfg(target_endian = "big")]
compile_error!("tensors are viewed in place as little-endian bytes");

mod adjoint;
mod arguments;
mod context;
mod convert;
mod create;
mod dispatch;
mod elementwise;
mod epilogue;
mod error;
mod index;
mod math;
mod matmul;
mod memory;
mod movement;
mod network;
mod number;
mod or_zero;
mod reader;
mod reduce;
mod reference;
mod simd;
mod sort;
mod team;
mod tensor;
mod window;

pub use context::Context;
pub use dispatch::{Inputs, has_native, run, run_native};
pub use error::{KernelError, Result};
pub use memory::could_hold;
pub use number::{Element, Number};
pub use simd::vector_bits;
pub use tensor::{Foreign, Tensor};
