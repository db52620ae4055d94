//! Gives the solver its files. Internal to cg, with no stable API.

mod model;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use cg_check::Host;
use cg_formats::{Error, open_ordinary};
use cg_source::limits::SOURCE_BYTES;
use cg_types::Header;
pub use model::{ModelFile, Solution};

/// The file system. The source of an ONNX model is its translation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Host for Disk {
    fn read_source(&self, path: &Path) -> Result<String, String> {
        if cg_onnx::is_model(path) {
            let file = ModelFile::outline(path)?;
            return Ok(file.translate(&file.unified()?)?.text);
        }
        let mut bytes = Vec::new();
        let read =
            open_ordinary(path).and_then(|file| Ok(file.take(SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?));
        read.map_err(|reason| Error::reading(path, reason).reason)?;
        source_text(bytes)
    }

    fn read_header(&self, path: &Path) -> Result<Header, String> {
        cg_formats::read_header(path).map_err(|error| error.reason)
    }

    fn identify(&self, path: &Path) -> PathBuf {
        fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
    }
}

/// Without a byte order mark, which no editor counts as a column. An error is a clause about the source.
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
