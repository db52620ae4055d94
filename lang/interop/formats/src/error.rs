//! Why a file could not be read or written.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot {verb} {}: {reason}", path.display())]
pub struct Error {
    verb: &'static str,
    path: PathBuf,
    /// A clause that follows the file's name, such as "it is a folder".
    pub reason: String,
}

impl Error {
    pub fn reading(path: &Path, reason: impl Into<Reason>) -> Error {
        Error { verb: "read", path: path.to_owned(), reason: reason.into().0 }
    }

    pub fn writing(path: &Path, reason: impl Into<Reason>) -> Error {
        Error { verb: "write", path: path.to_owned(), reason: reason.into().0 }
    }
}

/// An [`Error`] that does not know its file yet.
#[derive(Debug)]
pub struct Reason(pub(crate) String);

pub(crate) type Outcome<T> = Result<T, Reason>;

impl Reason {
    /// The file ends before the place where its header says that it should.
    pub(crate) fn cut_short(expected: u128, found: usize) -> Reason {
        format!(
            "it is cut short, as by an unfinished download: its header calls for {expected} bytes, and it has {found}"
        )
        .into()
    }

    pub(crate) fn damaged(detail: impl std::fmt::Display) -> Reason {
        format!("its header is damaged: {detail}").into()
    }

    /// The same reason, said of one tensor in the file.
    pub(crate) fn within(self, name: &str) -> Reason {
        format!("tensor `{name}`: {}", self.0).into()
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Reason {
        Reason(text)
    }
}

impl From<&str> for Reason {
    fn from(text: &str) -> Reason {
        Reason(text.to_owned())
    }
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Reason {
        match error.kind() {
            io::ErrorKind::NotFound => "there is no such file or folder".into(),
            io::ErrorKind::IsADirectory => "it is a folder".into(),
            io::ErrorKind::PermissionDenied => "permission is denied".into(),
            _ => error.to_string().into(),
        }
    }
}
