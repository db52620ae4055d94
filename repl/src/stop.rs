//! How a command fails. A [`Stop`] is made only after its cause has been reported.

use std::fmt::Display;

use crate::report::Reporter;
use crate::terminal::complain;

pub type Outcome<T = ()> = Result<T, Stop>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Failed = 1,
    Misused = 2,
    /// The output was closed. A shell reports the same for a program that SIGPIPE ends.
    CutShort = 141,
}

/// Reports it as text. A command that has `--format` uses its own [`Reporter`].
impl From<cg_driver::Error> for Stop {
    fn from(error: cg_driver::Error) -> Stop {
        Reporter::default().fail(error)
    }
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
}
