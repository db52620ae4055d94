//! The disk as the server sees it. A header is read once for each version of its file, and a slow one in the background.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use cg_formats::{Disk, Format};
use cg_types::{Header, Host};

/// A document is read whole to find its type. One that is larger than this is not waited for.
const SLOW_BYTES: u64 = 1 << 20;
/// A file's time may not show a second write that follows this closely.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// The length of a file, and when it was last written.
type Stamp = (u64, SystemTime);
type Reading = Result<Header, String>;

#[derive(Clone)]
pub struct Files {
    slow: Arc<Mutex<HashMap<PathBuf, (Stamp, Reading)>>>,
    /// Called when a header that was pending has been read.
    wake: Arc<dyn Fn() + Send + Sync>,
}

impl Files {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Files {
        Files { slow: Arc::default(), wake: Arc::new(wake) }
    }

    fn read_in_background(&self, path: PathBuf, stamp: Stamp) {
        let files = self.clone();
        thread::spawn(move || {
            loop {
                let unsettled = stamp.1.elapsed().ok().and_then(|age| CLOCK_TICK.checked_sub(age));
                let header = Disk.read_header(&path);
                let mut slow = files.slow.lock().unwrap_or_else(PoisonError::into_inner);
                let Some(known) = slow.get_mut(&path).filter(|known| known.0 == stamp) else { return };
                known.1 = header;
                drop(slow);
                (files.wake)();
                let Some(unsettled) = unsettled else { return };
                thread::sleep(unsettled);
            }
        });
    }
}

impl Host for Files {
    fn read_source(&self, path: &Path) -> Result<String, String> {
        Disk.read_source(path)
    }

    fn read_header(&self, path: &Path) -> Result<Header, String> {
        let metadata = cg_formats::hub::local(path).ok().and_then(|local| fs::metadata(local).ok());
        let stamp = metadata.and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)));
        let is_document = Format::of(path).is_some_and(|format| !format.holds_tensors());
        let Some(stamp) = stamp.filter(|stamp| is_document && stamp.0 > SLOW_BYTES) else {
            return Disk.read_header(path);
        };
        let mut slow = self.slow.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, header)) = slow.get(path).filter(|known| known.0 == stamp) {
            return header.clone();
        }
        slow.insert(path.to_owned(), (stamp, Ok(Header::Pending)));
        self.read_in_background(path.to_owned(), stamp);
        Ok(Header::Pending)
    }

    fn identify(&self, path: &Path) -> PathBuf {
        Disk.identify(path)
    }
}
