//! Errors that several kernels share.

use std::fmt::{Debug, Display};

use cg_source::Code;
use cg_types::DType;

use crate::TensorError;

pub fn undefined(operation: impl Display, dtype: DType) -> TensorError {
    TensorError::new(Code::StorageMismatch, format!("{operation} is not defined for {dtype}"))
}

/// The language's name for an operation is the IR's, in lower case.
pub fn undefined_op(operation: impl Debug, dtype: DType) -> TensorError {
    undefined(format!("`{operation:?}`").to_lowercase(), dtype)
}

pub fn out_of_bounds(index: impl Display, axis: usize, size: usize) -> TensorError {
    TensorError::new(Code::IndexOutOfBounds, format!("index {index} is out of bounds for axis {axis} of size {size}"))
}
