//! Downloads files from the Hugging Face hub into its cache. Internal to cg, with no stable API.
//!
//! The `hf-hub` crate is not used: its small versions trust only their built-in certificates, which fails behind a
//! company's proxy, and its current one builds over 200 crates.

mod request;
mod store;

use std::io::Read;

use cg_formats::hub::{HubFile, is_commit};
use request::Metadata;

/// Watches one download.
pub trait Progress {
    fn start(&mut self, file: &HubFile, bytes: Option<u64>);

    /// The download stops if this returns false.
    fn advance(&mut self, bytes: u64) -> bool;
}

/// Puts `file` in the cache, or notes there that the hub lacks it. An error is a clause about the file.
///
/// A revision that the cache knows stays at its commit, so that all the files of a model belong together.
pub fn download(file: &HubFile, progress: &mut dyn Progress) -> Result<(), String> {
    if request::is_set("HF_HUB_OFFLINE") {
        return Err("it has not been downloaded, and HF_HUB_OFFLINE is set".to_owned());
    }
    let known = file.commit();
    let Metadata { exists, commit, etag, bytes } = request::metadata(file, known.as_deref().unwrap_or(&file.revision))?;
    let commit = commit.filter(|commit| is_commit(commit)).or(known);
    let unwritable = |error| format!("cannot write to the cache at {}: {error}", file.folder().display());
    match (exists, commit) {
        (false, None) => Err("the hub has no such repository, revision or file".to_owned()),
        (true, None) => Err("the server did not answer as the hub does: it named no commit".to_owned()),
        (false, Some(commit)) => store::note_absence(file, &commit).map_err(unwritable),
        (true, Some(commit)) => {
            let mut body = request::contents(file, &commit)?;
            let mut blob = store::Blob::new(file, etag, bytes).map_err(unwritable)?;
            progress.start(file, bytes);
            let mut buffer = vec![0; 1 << 16];
            while let count @ 1.. =
                body.read(&mut buffer).map_err(|error| format!("its download broke off ({error})"))?
            {
                blob.write(&buffer[..count]).map_err(unwritable)?;
                if !progress.advance(count as u64) {
                    return Err("its download was interrupted".to_owned());
                }
            }
            blob.verified()?.keep(file, &commit).map_err(unwritable)
        }
    }
}
