//! Tensors: buffers, layouts, views and memory. Internal to cg, with no stable API.
//!
//! Kernels call the small accessors in their inner loops, so those are `#[inline]`: a Rust host may build without LTO.

#[cfg(target_endian = "big")]
compile_error!("tensors are viewed in place as little-endian bytes");

pub mod blocks;
mod buffer;
mod copy;
mod error;
mod layout;
mod memory;
mod narrow;
mod number;
mod spell;
mod statistics;
mod tensor;
mod transpose;

pub use buffer::{Foreign, Packings};
pub use copy::{gather, scatter};
pub use error::{Result, TensorError};
pub use layout::{Layout, Shape, broadcast_shapes, resolve_axis};
pub use memory::{Block, CACHE_LINE, HUGE_PAGE, Pool, could_hold, lock, map_huge_pages, try_vec};
pub use number::{Element, Flag, Number, is_nan, maximum, minimum};
pub use statistics::Statistics;
pub use tensor::{Tensor, addressable_bytes, checked_bytes};
pub use transpose::transpose;
