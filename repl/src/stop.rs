//! How a command fails. By the time that there is a [`Stop`], the user has been told why.

use std::fmt::Display;
use std::process::ExitCode;

use crate::terminal::complain;

pub type Outcome<T = ()> = Result<T, Stop>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Failed = 1,
    Misused = 2,
    /// The output was closed. A shell reports the same for a program that SIGPIPE ends.
    CutShort = 141,
}

impl Stop {
    pub fn failure(message: impl Display) -> Stop {
        complain(message);
        Stop::Failed
    }

    pub fn misuse(message: impl Display) -> Stop {
        complain(message);
        Stop::Misused
    }

    pub fn exit_code(self) -> ExitCode {
        ExitCode::from(self as u8)
    }
}
