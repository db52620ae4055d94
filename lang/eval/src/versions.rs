//! Which version of a file each `load` has read. A gradient at the top level runs a `load` again, and would
//! otherwise be that of other data.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cg_source::{Code, Place};
use rustc_hash::FxHashMap;

use crate::failure::{Failure, Outcome};

#[derive(Default)]
pub(crate) struct Versions(FxHashMap<(Place, PathBuf), Seen>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    /// The file's length, and when it was written.
    One(Option<(u64, SystemTime)>),
    Several,
}

impl Versions {
    pub fn note(&mut self, place: Place, path: &Path, is_replay: bool) -> Outcome<()> {
        let now = Seen::One(path.metadata().ok().and_then(|file| Some((file.len(), file.modified().ok()?))));
        let seen = self.0.entry((place, path.to_owned())).or_insert(now);
        if *seen != now {
            *seen = Seen::Several;
        }
        if is_replay && *seen == Seen::Several {
            let message = format!(
                "a gradient has to load {} again, but it has changed; load it in a `let` of its own",
                path.display()
            );
            return Err(Failure::new(Code::InvalidGradient, message));
        }
        Ok(())
    }
}
