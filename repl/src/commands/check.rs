//! `cg check`.

use std::path::PathBuf;

use cg_check::Workspace;
use cg_disk::Disk;

use super::sources::Sources;
use crate::arguments::Format;
use crate::stop::Outcome;

pub fn check(paths: &[PathBuf], types: bool, format: Format) -> Outcome {
    let mut sources = Sources::of(Workspace::for_checking(Disk), format);
    for file in sources.open_all(paths) {
        // The reporter keeps the count, and a file with errors still has types.
        _ = sources.check(file);
        if types {
            sources.analysis().bindings(file).iter().for_each(|binding| sources.reporter.binding(binding));
        }
    }
    sources.reporter.conclude()
}
