//! The files that `:save` and `:draw` have written, the only ones that they replace without `--force`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use cg_check::Host;
use cg_formats::Disk;

use crate::stop::{Outcome, Stop};

/// What was last written to each.
#[derive(Default)]
pub struct Written(HashMap<PathBuf, String>);

impl Written {
    pub fn write(&mut self, path: &Path, text: String, is_forced: bool) -> Outcome {
        // Anything but an ordinary file is refused by the write itself.
        if !is_forced && let Some(file) = fs::metadata(path).ok().filter(fs::Metadata::is_file) {
            let holds = |text: &String| {
                file.len() == text.len() as u64 && fs::read(path).is_ok_and(|found| found == text.as_bytes())
            };
            let ours = self.0.get(&Disk.identify(path));
            if !ours.is_some_and(holds) && !holds(&text) {
                let reason = match ours {
                    Some(_) => "has been changed since this session wrote it",
                    None => "exists, and this session did not write it",
                };
                return Err(Stop::failure(format!("{} {reason}; add `--force` to replace it", path.display())));
            }
        }
        cg_formats::write_whole(path, text.as_bytes()).map_err(Stop::failure)?;
        self.0.insert(Disk.identify(path), text);
        Ok(())
    }
}
