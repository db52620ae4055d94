//! `cg._native`: `cg-embed` and the command, for Python. The package's own API is in `cg/`.

#![cfg(feature = "extension")]

mod program;
mod value;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `cg` command, and gives its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| cg::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{main, program::Program, value::Value};
}

/// Its code, its message, whether it is an error, its own place, that of its line of Python, and its report.
type Report = (&'static str, String, bool, Option<Place>, Option<Place>, String);
type Place = (OsString, usize);

fn reports(diagnostics: &[cg_embed::Diagnostic]) -> Vec<Report> {
    let place = |at: &cg_embed::Position| (at.file().into(), at.line());
    let report = |it: &cg_embed::Diagnostic| {
        (
            it.code(),
            it.message().to_owned(),
            it.is_error(),
            it.position().map(place),
            it.python_position().map(place),
            it.to_string(),
        )
    };
    diagnostics.iter().map(report).collect()
}

/// A `cg.Error`. If a component raised an exception, that is its cause.
fn raised(error: cg_embed::Error) -> PyErr {
    Python::attach(|py| {
        let made = py.import("cg._errors").and_then(|it| it.call_method1("error", (reports(error.diagnostics()),)));
        let raised = made.map_or_else(|failure| failure, PyErr::from_value);
        let cause = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<PyErr>());
        raised.set_cause(py, cause.map(|cause| cause.clone_ref(py)));
        raised
    })
}
