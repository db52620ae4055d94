//! The file system, as the checker's [`Host`].

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use cg_source::limits::SOURCE_BYTES;
use cg_types::{Header, Host};

use crate::hub;
use crate::input::open_ordinary;

#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Host for Disk {
    fn read_source(&self, path: &Path) -> Result<String, String> {
        let mut bytes = Vec::new();
        let read =
            open_ordinary(path).and_then(|file| Ok(file.take(SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?));
        read.map_err(|reason| reason.0)?;
        source_text(bytes)
    }

    fn read_header(&self, path: &Path) -> Result<Header, String> {
        crate::read_header(path).map_err(|error| error.reason)
    }

    fn identify(&self, path: &Path) -> PathBuf {
        if hub::HubFile::of(path).is_some() {
            return hub::normalised(path).into_owned();
        }
        fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
    }
}

/// Decodes source, and drops any byte order mark, as editors do not count it as a column.
pub fn source_text(bytes: Vec<u8>) -> Result<String, String> {
    if bytes.len() > SOURCE_BYTES {
        return Err(format!("it is larger than {} MiB, the limit for source", SOURCE_BYTES >> 20));
    }
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        format!("line {} is not UTF-8 text", valid.split(|&byte| byte == b'\n').count())
    })?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}
