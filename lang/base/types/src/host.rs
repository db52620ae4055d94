//! The checker's only way to read files.

use std::path::{Path, PathBuf};

use crate::Header;

/// A path that starts with this names a file on the Hugging Face hub.
pub const HUB_SCHEME: &str = "hf://";

/// The file that a path in source names. A relative one starts at `folder`.
pub fn locate(folder: &Path, written: &str) -> PathBuf {
    if written.starts_with(HUB_SCHEME) { written.into() } else { folder.join(written) }
}

/// Where files come from. An error is a sentence for the user, without the path.
pub trait Host: Send {
    fn read_source(&self, path: &Path) -> Result<String, String>;

    fn read_header(&self, path: &Path) -> Result<Header, String>;

    /// One spelling for all the paths that lead to a file.
    fn identify(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}
