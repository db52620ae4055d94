//! `cg diff`.

use std::path::{Path, PathBuf};

use cg_check::Analysis;
use cg_driver::Output;
use cg_eval::Silent;
use cg_formats::TensorFile;
use cg_inspect::Recording;
use cg_inspect::diff::{Pair, pairs};
use cg_render::report::{Files, printable};
use cg_source::wording::count;
use cg_source::{Code, Diagnostic, Span};
use cg_types::Header;

use super::program::Program;
use crate::arguments::{Format, Job};
use crate::report::{Reporter, Row};
use crate::stop::{Outcome, Stop};
use crate::terminal::{complain, say};

/// The table of a longer run shows the pairs around the first that differs, and some of the others.
const ROWS: usize = 24;

struct Side {
    path: PathBuf,
    recording: Recording,
    /// `None` for a file of tensors.
    analysis: Option<Analysis>,
}

pub fn diff(mut job: Job, other: PathBuf, format: Format) -> Outcome {
    if job.output.is_some() || !job.keep.is_empty() {
        return Err(Stop::misuse("`cg diff` compares every value, and takes no `--output` or `--keep`"));
    }
    job.kernels.no_opt = true;
    let graph = job.graph.clone().filter(|_| !cg_onnx::is_model(&other));
    let (a, b) = (Side::of(&job, format)?, Side::of(&Job { file: other, graph, ..job }, format)?);
    let (pairs, mut files) = (pairs(&a.recording, &b.recording), Files::default());
    if pairs.is_empty() {
        return Err(Stop::failure(format!("{} and {} have no values to compare", a.path.display(), b.path.display())));
    }
    let first = pairs.iter().position(|pair| !pair.agrees());
    let is_shown = |at: usize| {
        let is_near = first.is_some_and(|first| at.abs_diff(first) <= 3);
        format == Format::Json || is_near || at.is_multiple_of(pairs.len().div_ceil(ROWS)) || at + 1 == pairs.len()
    };
    for (_, pair) in pairs.iter().enumerate().filter(|(at, _)| is_shown(*at)) {
        let (binding, (file, line)) = (pair.a.binding.as_ref(), a.place(pair, &mut files));
        let (name, other, error, agrees) = (pair.a.name(), &pair.b.key, pair.error, pair.agrees());
        if format == Format::Json {
            let steps = binding.map_or(&[][..], |it| &it.steps);
            Row::Diff { name, other, file: &file, line, steps, error: error.min(f64::MAX), agrees }.say();
        } else {
            let (verdict, line) = (if agrees { "agrees " } else { "DIFFERS" }, line.map(|it| format!(", line {it}")));
            say(format!(
                "{verdict} {error:8.1e}  {} = {}{}",
                printable(&pair.a.key),
                printable(other),
                line.unwrap_or_default()
            ));
        }
    }
    match first {
        Some(first) if format == Format::Text => a.report(&pairs[first], &b.path),
        None if format == Format::Text => say(format!("all {} agree", count(pairs.len(), "pair"))),
        _ => {}
    }
    if first.is_some() { Err(Stop::Failed) } else { Ok(()) }
}

impl Side {
    fn of(job: &Job, format: Format) -> Outcome<Side> {
        let (path, mut recording) = (job.file.clone(), Recording::default());
        if cg_formats::Format::of(&path).is_some_and(|it| it.holds_tensors()) && !cg_onnx::is_model(&path) {
            let file = TensorFile::open(&path).map_err(Stop::failure)?;
            let Header::Named(all) = file.header() else {
                recording.add(cg_types::RESULT.to_owned(), file.single().map_err(Stop::failure)?);
                return Ok(Side { path, recording, analysis: None });
            };
            let mut names =
                Vec::from_iter(all.into_iter().filter(|(_, info)| info.document().is_none()).map(|it| it.0));
            names.sort_by_key(|name| file.position(name));
            for name in names {
                recording.add(name.clone(), file.named(&name).map_err(Stop::failure)?);
            }
            return Ok(Side { path, recording, analysis: None });
        }
        let mut program = Program::for_recording(job, format)?;
        let output = program.run(&mut Silent { watcher: Some(&mut recording) }, |_, _, _| ())?;
        let analysis = program.analysis;
        output.iter().flat_map(Output::tensors).for_each(|(name, tensor)| recording.add(name, tensor));
        Ok(Side { path, recording, analysis: Some(analysis.clone()) })
    }

    fn span(&self, pair: &Pair) -> Option<(&Analysis, Span)> {
        self.analysis.as_ref().zip(pair.a.binding.as_ref().map(|binding| binding.span))
    }

    fn place(&self, pair: &Pair, files: &mut Files) -> (String, Option<usize>) {
        let Some((analysis, span)) = self.span(pair) else { return (self.path.display().to_string(), None) };
        let at = analysis.locate(span);
        let file = files.get(&at.source);
        (file.name.clone(), Some(file.lines.position(at.range.start).line))
    }

    fn report(&self, pair: &Pair, other: &Path) {
        let (a, b) = (pair.a, pair.b);
        let how = match a.tensor.len() == b.tensor.len() {
            true => format!("the error is {:.1e}, and the tolerance {:.0e}", pair.error, pair.tolerance),
            false => format!("the shapes are {:?} and {:?}", a.tensor.shape(), b.tensor.shape()),
        };
        let message =
            format!("`{}` is the first value that differs, from `{}` of {}: {how}", a.key, b.key, other.display());
        let Some(((analysis, span), binding)) = self.span(pair).zip(a.binding.as_ref()) else {
            return complain(message);
        };
        let mut problem = Diagnostic::new(Code::ValuesDiffer, span, message);
        for (graph, call) in binding.calls.iter().skip(1).rev() {
            problem = problem.label(*call, format!("in `{graph}`, called here"));
        }
        if pair.is_guess {
            problem =
                problem.help("the two have nothing in common, so they are paired only by their shapes and places");
        }
        Reporter::default().report(&analysis.locate_diagnostic(problem));
    }
}
