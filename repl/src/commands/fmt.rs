//! `cg fmt`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_check::Host;
use cg_disk::Disk;
use cg_source::{Location, Source};

use super::sources::{files_at, refuse_other_kinds};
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
        return Err(reporter.unreadable(path, "it is an ONNX model, not source; `cg import` writes it as source"));
    }
    let text = refuse_other_kinds(path).and_then(|()| Disk.read_source(path));
    let text = text.map_err(|reason| reporter.unreadable(path, &reason))?;
    let Some(formatted) = cg_syntax::format(&text) else {
        report_syntax_errors(Source { path: path.to_owned(), text }, reporter)?;
        return Err(Stop::failure(format!("cannot format {}: it would not be the same program", path.display())));
    };
    // The text has lost any byte order mark, which the file's length still counts.
    if formatted == text && fs::metadata(path).is_ok_and(|file| file.len() == text.len() as u64) {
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
