//! Why an operation on tensors failed, in the user's terms. The evaluator adds the span.

use cg_source::Code;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TensorError {
    pub code: Code,
    pub message: String,
}

pub type Result<T, E = TensorError> = std::result::Result<T, E>;

impl TensorError {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> TensorError {
        TensorError { code, message: message.into() }
    }
}

/// Returns an error with this code and message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $code:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::TensorError::new(cg_source::Code::$code, format!($($message)+)));
        }
    };
}
