//! Why the driver failed, as data that each client reports in its own way.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use cg_check::Analysis;
use cg_source::{Diagnostic, Location};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// A source file that the client named, and a clause that says why.
    Unreadable(PathBuf, String),
    /// The program has errors, or its run failed.
    Diagnostics(Vec<Diagnostic<Location>>),
    /// The client named something that the program lacks, or left out something that it needs.
    Misuse(String),
    /// An input or an output is at fault.
    Failure(String),
}

impl Error {
    pub fn unreadable(path: &Path, reason: impl Into<String>) -> Error {
        Error::Unreadable(path.to_owned(), reason.into())
    }

    pub fn failure(message: impl Display) -> Error {
        Error::Failure(message.to_string())
    }

    pub fn located(analysis: &Analysis, errors: Vec<Diagnostic>) -> Error {
        Error::Diagnostics(errors.into_iter().map(|error| analysis.locate_diagnostic(error)).collect())
    }

    /// An error inside a host's component is shown at the call that led there, which the user wrote.
    pub fn of_run(analysis: &Analysis, mut error: Diagnostic) -> Error {
        if analysis.is_hosted(error.at.item) && !error.labels.is_empty() {
            error.at = error.labels.remove(0).at;
        }
        Error::located(analysis, vec![error])
    }
}
