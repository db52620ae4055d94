//! `cg check`.

use std::path::PathBuf;

use cg_check::Workspace;
use cg_disk::Disk;

use super::sources::Sources;
use crate::arguments::Format;
use crate::stop::Outcome;

pub fn check(paths: &[PathBuf], types: bool, format: Format) -> Outcome {
    let mut sources = Sources::of(Workspace::for_checking(Disk), format);
    for file in sources.open_all(paths, &["cg", "onnx"]) {
        // The reporter keeps the count, and a file with errors still has types.
        _ = sources.check(file);
        if types {
            let mut bindings = sources.analysis().bindings(file);
            if cg_onnx::is_model(sources.analysis().path(file)) {
                bindings.retain(|binding| !cg_onnx::is_helper(&binding.name));
            }
            bindings.iter().for_each(|binding| sources.reporter.binding(binding));
        }
    }
    sources.reporter.conclude()
}
