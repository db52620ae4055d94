//! Numeric loops over tensors. Internal to cg, with no stable API.
//!
//! [`run`] has a kernel for every primitive. Each checks its inputs, and gives the same bits on any number of threads.
//! Arithmetic has a fast path, and a plain one that [`Context::reference`] selects and that the tests hold it to.

mod adjoint;
mod algebra;
mod arguments;
mod bags;
mod channels;
mod context;
mod convert;
mod create;
mod derived;
mod dispatch;
mod elementwise;
mod epilogue;
mod error;
mod forest;
mod index;
mod math;
mod matmul;
mod movement;
mod narrow;
mod network;
mod or_zero;
mod quantise;
mod reader;
mod reduce;
mod reference;
mod simd;
mod sort;
mod suppression;
mod team;
mod window;

pub use cg_tensor::{Element, Number, Result, Tensor, TensorError};
pub use context::Context;
pub use dispatch::{Inputs, has_native, run, run_native};
pub use simd::vector_bits;
