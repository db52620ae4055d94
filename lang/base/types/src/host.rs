//! The checker's only way to read files.

use std::path::{Path, PathBuf};

use crate::Header;

/// Where files come from. An error is a sentence for the user, without the path.
pub trait Host: Send {
    fn read_source(&self, path: &Path) -> Result<String, String>;

    fn read_header(&self, path: &Path) -> Result<Header, String>;

    /// One spelling for all the paths that lead to a file.
    fn identify(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}
