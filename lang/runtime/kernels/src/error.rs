//! Why a kernel refused, in the user's terms. The evaluator adds the place.

use std::fmt::{Debug, Display};

use cg_source::Code;
use cg_types::DType;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct KernelError {
    pub code: Code,
    pub message: String,
}

pub type Result<T, E = KernelError> = std::result::Result<T, E>;

impl KernelError {
    #[cold]
    pub(crate) fn new(code: Code, message: impl Into<String>) -> KernelError {
        KernelError { code, message: message.into() }
    }

    pub(crate) fn undefined(operation: impl Display, dtype: DType) -> KernelError {
        KernelError::new(Code::StorageMismatch, format!("{operation} is not defined for {dtype}"))
    }

    /// The IR's names for operations are the language's, but for their case.
    pub(crate) fn undefined_op(operation: impl Debug, dtype: DType) -> KernelError {
        KernelError::undefined(format!("`{operation:?}`").to_lowercase(), dtype)
    }

    pub(crate) fn out_of_bounds(index: impl Display, axis: usize, size: usize) -> KernelError {
        let message = format!("index {index} is out of bounds for axis {axis} of size {size}");
        KernelError::new(Code::IndexOutOfBounds, message)
    }
}

/// Returns an error with this code and message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::KernelError::new(cg_source::Code::$code, format!($($message)+)));
        }
    };
}

pub(crate) use ensure;
