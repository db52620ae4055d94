//! The source files that a command line names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cg_check::{Analysis, FileId};
use cg_driver::{Error, Sources};
use walkdir::{DirEntry, WalkDir};

use crate::report::Reporter;
use crate::stop::Outcome;

/// The process ends with the command, which frees the sources far faster than their destructors would.
pub fn leak(sources: Sources) -> &'static mut Sources {
    Box::leak(Box::new(sources))
}

/// Opens a file and reports its diagnostics. Fails if any is an error.
pub fn open_checked(path: &Path) -> Outcome<(&'static Analysis, FileId)> {
    let sources = leak(Sources::for_running());
    let file = sources.open(path)?;
    Reporter::default().checked(sources.check(file))?;
    Ok((sources.analysis(), file))
}

/// Opens each of [`files_at`] these paths once. What cannot be read is reported.
pub fn open_all(sources: &mut Sources, paths: &[PathBuf], extensions: &[&str], reporter: &mut Reporter) -> Vec<FileId> {
    let paths: Vec<_> = paths.iter().flat_map(|path| files_at(path, extensions, reporter)).collect();
    let files = paths.iter().flat_map(|path| sources.open(path).map_err(|error| reporter.fail(error)));
    let mut seen = BTreeSet::new();
    files.filter(|&file| seen.insert(file)).collect()
}

/// This file, or those with one of `extensions` under this folder. What cannot be read is reported.
pub fn files_at(path: &Path, extensions: &[&str], reporter: &mut Reporter) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_wanted = |path: &Path| path.extension().is_some_and(|own| extensions.iter().any(|it| own == *it));
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() || !is_wanted(entry.path()) => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => _ = reporter.fail(Error::unreadable(error.path().unwrap_or(path), error.to_string())),
        }
    }
    if files.is_empty() {
        let reason = format!("it is a folder with no .{} file in it", extensions.join(" or ."));
        reporter.fail(Error::unreadable(path, reason));
    }
    files
}
