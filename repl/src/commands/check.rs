//! `cg check`.

use std::path::PathBuf;

use cg_check::{FileId, Interface, Workspace};
use cg_disk::Disk;

use super::program::DEFAULT_GRAPH;
use super::sources::Sources;
use crate::arguments::Format;
use crate::stop::Outcome;

pub fn check(paths: &[PathBuf], types: bool, format: Format) -> Outcome {
    let mut sources = Sources::of(Workspace::for_checking(Disk), format);
    for file in sources.open_all(paths, &["cg", "onnx"]) {
        // The reporter keeps the count, and a file with errors still has types.
        _ = sources.check(file);
        if sources.analysis().is_translation(file) {
            show_requirements(&mut sources, file, types);
        }
        if types {
            let mut bindings = sources.analysis().bindings(file);
            if sources.analysis().is_translation(file) {
                bindings.retain(|binding| !cg_onnx::is_helper(&binding.name));
            }
            bindings.iter().for_each(|binding| sources.reporter.binding(binding));
        }
    }
    sources.reporter.conclude()
}

/// In source, an editor shows them. A model has no other place where they would be seen.
fn show_requirements(sources: &mut Sources, file: FileId, types: bool) {
    let analysis = sources.analysis();
    if let Some(Interface::Graph(main)) = analysis.graph(file, DEFAULT_GRAPH).map(|main| analysis.interface(main))
        && !main.requirements.is_empty()
        && !main.output.has_error()
    {
        let (main, at) = (main.clone(), analysis.locate(main.declared));
        sources.reporter.requirements(&main, &at, types);
    }
}
