//! `cg check`.

use std::path::PathBuf;

use cg_check::Interface;
use cg_driver::{DEFAULT_GRAPH, Sources};

use super::sources::{leak, open_all};
use crate::arguments::Format;
use crate::report::Reporter;
use crate::stop::Outcome;

pub fn check(paths: &[PathBuf], types: bool, format: Format) -> Outcome {
    let (sources, mut reporter) = (leak(Sources::for_checking()), Reporter::new(format));
    for file in open_all(sources, paths, &["cg", "onnx"], &mut reporter) {
        // The reporter keeps the count, and a file with errors still has types.
        _ = reporter.checked(sources.check(file));
        let (analysis, is_model) = (sources.analysis(), sources.analysis().is_translation(file));
        // An editor shows the requirements of source, but nothing else shows a model's.
        if is_model
            && let Some(Interface::Graph(main)) = analysis.graph(file, DEFAULT_GRAPH).map(|it| analysis.interface(it))
            && !main.requirements.is_empty()
            && !main.output.has_error()
        {
            reporter.requirements(main, &analysis.locate(main.declared), types);
        }
        if types {
            let bindings = analysis.bindings(file).into_iter().filter(|it| !is_model || !cg_onnx::is_helper(&it.name));
            bindings.for_each(|binding| reporter.binding(&binding));
        }
    }
    reporter.conclude()
}
