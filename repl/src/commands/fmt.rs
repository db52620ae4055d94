//! `cg fmt`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_driver::Error;
use cg_source::{Location, Source};

use super::sources::files_at;
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::say;

pub fn fmt(paths: &[PathBuf], check: bool) -> Outcome {
    let mut reporter = Reporter::default();
    let mut outcome = Ok(());
    for path in paths {
        for file in files_at(path, &["cg"], &mut reporter) {
            outcome = outcome.and(format_file(&file, check, &mut reporter));
        }
    }
    reporter.conclude().and(outcome)
}

fn format_file(path: &Path, check: bool, reporter: &mut Reporter) -> Outcome {
    if cg_onnx::is_model(path) {
        let reason = "it is an ONNX model, not source; `cg import` writes it as source";
        return Err(reporter.fail(Error::unreadable(path, reason)));
    }
    let source = cg_driver::read_source(path).map_err(|error| reporter.fail(error))?;
    let Some(formatted) = cg_syntax::format(&source.text) else {
        report_syntax_errors(source, reporter)?;
        return Err(Stop::failure(format!("cannot format {}: it would not be the same program", path.display())));
    };
    // The text has lost any byte order mark, which the file's length still counts.
    if formatted == source.text && fs::metadata(path).is_ok_and(|file| file.len() == formatted.len() as u64) {
        return Ok(());
    }
    if check {
        say(path.display().to_string());
        return Err(Stop::Failed);
    }
    cg_formats::write_whole(path, formatted.as_bytes()).map_err(Stop::failure)
}

fn report_syntax_errors(source: Source, reporter: &mut Reporter) -> Outcome {
    let source = Arc::new(source);
    let mut errors = Vec::new();
    for item in cg_syntax::cut(&source.text) {
        let locate = |span| Location { source: source.clone(), range: item.range(span) };
        errors.extend(cg_syntax::parse(&item.tokens).diagnostics.into_iter().map(|error| error.map(locate)));
    }
    reporter.report_all(&errors)
}
