//! A file that is open for reading.
//!
//! Files are read and never mapped, as another program's write would change a mapped value, or end the process.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use cg_tensor::lock;

use crate::error::{Error, Outcome, Reason};
use crate::format::{Format, impostor};
use crate::hub;

/// Enough of a file's start to tell what it is.
const SIGNATURE_BYTES: usize = 256;

static INPUTS: OnceLock<Mutex<HashSet<PathBuf>>> = OnceLock::new();

/// From now on the process keeps the path of each file that it reads, for [`was_read`].
pub fn remember_inputs() {
    INPUTS.get_or_init(Mutex::default);
}

/// Whether `path` leads to a file that has been read since [`remember_inputs`].
pub fn was_read(path: &Path) -> bool {
    let (Some(inputs), Ok(path)) = (INPUTS.get(), fs::canonicalize(path)) else { return false };
    lock(inputs).iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == path))
}

/// Refuses a folder, a pipe or a device.
pub fn open_ordinary(path: &Path) -> Result<File, Reason> {
    let path = &*hub::local(path)?;
    // Asked first, because opening a pipe would wait for its writer.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(if metadata.is_dir() { "it is a folder" } else { "it is not an ordinary file" }.into());
    }
    if let Some(inputs) = INPUTS.get() {
        lock(inputs).insert(path.to_owned());
    }
    Ok(File::open(path)?)
}

/// What a file was at one time.
#[derive(PartialEq)]
pub(crate) struct Version(PathBuf, usize, SystemTime);

/// Each clone has a position of its own.
#[derive(Clone)]
pub(crate) struct Input {
    path: Arc<Path>,
    file: Arc<File>,
    position: u64,
    /// As it was when the file was opened.
    pub length: usize,
    modified: Option<SystemTime>,
}

impl Input {
    pub fn open(path: &Path) -> Outcome<Input> {
        let file = open_ordinary(path)?;
        let metadata = file.metadata()?;
        let length = usize::try_from(metadata.len()).map_err(|_| "it is too large for this machine")?;
        Ok(Input { path: path.into(), file: Arc::new(file), position: 0, length, modified: metadata.modified().ok() })
    }

    /// `None` for a file so new that another write might not change its time.
    pub fn version(&self) -> Option<Version> {
        let (modified, path) = (self.modified?, fs::canonicalize(hub::local(&self.path).ok()?).ok()?);
        let counts_seconds = modified.duration_since(SystemTime::UNIX_EPOCH).ok()?.subsec_nanos() == 0;
        let tick = Duration::from_millis(if counts_seconds { 2000 } else { 20 });
        (modified.elapsed().ok()? > tick).then_some(Version(path, self.length, modified))
    }

    /// Opens the file for `read`, and explains a failure by what the file really is.
    pub fn with<T>(path: &Path, read: impl FnOnce(Format, &Input) -> Outcome<T>) -> Result<T, Error> {
        let outcome = Input::open(path).and_then(|input| {
            let outcome = Format::require(path).and_then(|format| read(format, &input));
            input.unchanged(
                outcome.map_err(|reason| input.explain(Format::of(path).filter(|&it| it != Format::Onnx), reason)),
            )
        });
        outcome.map_err(|reason| Error::reading(path, reason))
    }

    pub fn at(&self, position: usize) -> Input {
        Input { position: position as u64, ..self.clone() }
    }

    /// The result of a read, unless the file has been written since it was opened: that could mix two versions.
    pub fn unchanged<T>(&self, read: Outcome<T>) -> Outcome<T> {
        let now = self.file.metadata()?;
        if (now.len(), now.modified().ok()) != (self.length as u64, self.modified) {
            return Err("another program wrote to it while it was being read".into());
        }
        read
    }

    pub fn signature(&self) -> Vec<u8> {
        let mut start = Vec::with_capacity(SIGNATURE_BYTES);
        _ = self.at(0).take(SIGNATURE_BYTES as u64).read_to_end(&mut start);
        start
    }

    /// Why the file could not be read as `claimed`: what it is instead, or else `reason`.
    pub fn explain(&self, claimed: Option<Format>, reason: Reason) -> Reason {
        impostor(&self.signature(), claimed).map_or(reason, Reason)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.position)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Input {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => (self.length as u64).checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
