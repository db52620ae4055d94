//! A run-time error that has no span yet.

use std::fmt;

use cg_kernels::TensorError;
use cg_source::{Code, Diagnostic, Span};
use cg_types::DimFault;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub code: Code,
    pub message: String,
}

pub(crate) type Outcome<T> = Result<T, Failure>;

impl Failure {
    #[cold]
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Failure {
        Failure { code, message: message.into() }
    }

    /// A value is not of the kind that its type promised.
    #[cold]
    pub(crate) fn expected(kind: &str) -> Failure {
        Failure::new(Code::TypeMismatch, format!("expected {kind} here"))
    }

    pub fn at(self, span: Span) -> Diagnostic {
        Diagnostic::new(self.code, span, self.message)
    }
}

impl From<TensorError> for Failure {
    fn from(error: TensorError) -> Failure {
        Failure { code: error.code, message: error.message }
    }
}

impl From<DimFault> for Failure {
    fn from(fault: DimFault) -> Failure {
        let code = if fault == DimFault::DivisionByZero { Code::DivisionByZero } else { Code::InvalidDim };
        Failure::new(code, fault.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
