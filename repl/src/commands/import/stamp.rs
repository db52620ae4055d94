//! A comment with checksums, which shows whether an earlier import's files have been edited.

use std::io::{self, Write};
use std::path::Path;

use cg_formats::Reason;
use cg_kernels::Tensor;

const PREFIX: &str = "# `cg import` knows its own files by these checksums: ";

/// The CRC-32 of the source, without this comment, and of the checkpoint's file.
#[derive(Clone, Copy)]
pub struct Stamp {
    source: u32,
    checkpoint: u32,
}

impl Stamp {
    pub fn new(source: &str, weights: &[(String, Tensor)]) -> Result<Stamp, Reason> {
        let mut checksum = Checksum::default();
        cg_formats::write_safetensors(&mut checksum, weights)?;
        Ok(Stamp { source: crc32fast::hash(source.as_bytes()), checkpoint: checksum.0.finalize() })
    }

    /// `source` with this as its second line.
    pub fn put_on(self, source: &str) -> String {
        source.replacen('\n', &format!("\n{PREFIX}{:08x} {:08x}\n", self.source, self.checkpoint), 1)
    }

    /// The stamp of `text`, and the rest of it.
    pub fn take_off(text: &str) -> (Option<Stamp>, String) {
        let parted = || {
            let (first, rest) = text.split_once('\n')?;
            let (checksums, rest) = rest.strip_prefix(PREFIX)?.split_once('\n')?;
            let (source, checkpoint) = checksums.split_once(' ')?;
            let [source, checkpoint] = [source, checkpoint].map(|digits| u32::from_str_radix(digits, 16).ok());
            Some((Some(Stamp { source: source?, checkpoint: checkpoint? }), format!("{first}\n{rest}")))
        };
        parted().unwrap_or_else(|| (None, text.to_owned()))
    }
}

pub fn is_source_of(source: &str, stamps: &[Stamp]) -> bool {
    let checksum = crc32fast::hash(source.as_bytes());
    stamps.iter().any(|stamp| stamp.source == checksum)
}

pub fn is_checkpoint_of(path: &Path, stamps: &[Stamp]) -> bool {
    let mut checksum = Checksum::default();
    let is_read = cg_formats::open_ordinary(path).is_ok_and(|mut file| io::copy(&mut file, &mut checksum).is_ok());
    let checksum = checksum.0.finalize();
    is_read && stamps.iter().any(|stamp| stamp.checkpoint == checksum)
}

#[derive(Default)]
struct Checksum(crc32fast::Hasher);

impl Write for Checksum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
