//! `cg diff`.

use std::path::{Path, PathBuf};

use cg_check::{Analysis, Records};
use cg_driver::Output;
use cg_eval::Silent;
use cg_formats::TensorFile;
use cg_inspect::diff::{Comparison, Gap, Pair, compare};
use cg_inspect::{Recorded, Recording};
use cg_render::report::{Files, printable};
use cg_source::wording::{count, listed};
use cg_source::{Code, Diagnostic, Span};
use cg_types::Header;

use super::program::Program;
use crate::arguments::{Diff, Format, Job};
use crate::report::{Reporter, Row};
use crate::stop::{Outcome, Stop};
use crate::terminal::{complain, say};

/// The table of a longer run shows the pairs around the first that differs, and some of the others.
const ROWS: usize = 24;
/// The most values with no partner that a report names.
const NAMED: usize = 6;

struct Side {
    path: PathBuf,
    recording: Recording,
    /// `None` for a file of tensors.
    analysis: Option<Analysis>,
}

pub fn diff(Diff { mut job, other, format }: Diff) -> Outcome {
    if job.output.is_some() || !job.keep.is_empty() {
        return Err(Stop::misuse("`cg diff` compares every value, and takes no `--output` or `--keep`"));
    }
    job.kernels.no_opt = true;
    let graph = job.graph.clone().filter(|_| !cg_onnx::is_model(&other));
    let (a, b) = (Side::of(&job, format)?, Side::of(&Job { file: other, graph, ..job }, format)?);
    let (Comparison { pairs, gap, beyond }, mut files) = (compare(&a.recording, &b.recording), Files::default());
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
        Some(first) if format == Format::Text => a.report(&pairs[first], &gap, &b.path),
        None if format == Format::Text => {
            say(format!("all {} agree", count(pairs.len(), "pair")));
            if !beyond.is_empty() {
                say(format!("{} goes on to {}, with no partner", b.path.display(), keys(beyond.iter())));
            }
        }
        _ => {}
    }
    if first.is_some() { Err(Stop::Failed) } else { Ok(()) }
}

fn keys<'a>(values: impl ExactSizeIterator<Item = &'a Recorded>) -> String {
    let more = values.len().checked_sub(NAMED + 1).map(|more| format!(", and {} more", more + 1));
    format!("{}{}", listed(values.take(NAMED).map(|it| printable(&it.key))), more.unwrap_or_default())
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
        let mut program = Program::for_recording(job, Records::Computed, format)?;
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

    fn report(&self, pair: &Pair, gap: &Gap, other: &Path) {
        let (a, b) = (pair.a, pair.b);
        let how = match a.tensor.len() == b.tensor.len() {
            true if a.has_nan() && !b.has_nan() => "it holds NaN".to_owned(),
            true => format!("the error is {:.1e}, and the tolerance {:.0e}", pair.error, pair.tolerance),
            false => format!("the shapes are {:?} and {:?}", a.tensor.shape(), b.tensor.shape()),
        };
        let message =
            format!("`{}` is the first value that differs, from `{}` of {}: {how}", a.key, b.key, other.display());
        let sentences = [
            gap.after.map(|sound| format!("`{}` is the last value before it that agrees", sound.key)),
            (!gap.ours.is_empty()).then(|| format!("the mistake may also be in {}", keys(gap.ours.iter().copied()))),
            (!gap.theirs.is_empty())
                .then(|| format!("on the way, {} also has {}", other.display(), keys(gap.theirs.iter().copied()))),
            pair.is_guess.then(|| "the two are unlike, and were paired by their shapes and places".to_owned()),
        ];
        let help = Vec::from_iter(sentences.into_iter().flatten()).join("; ");
        let Some(((analysis, span), binding)) = self.span(pair).zip(a.binding.as_ref()) else {
            return complain([message, help].join("; ").trim_end_matches("; "));
        };
        let mut problem = Diagnostic::new(Code::ValuesDiffer, span, message);
        for (graph, call) in binding.calls.iter().skip(1).rev() {
            problem = problem.label(*call, format!("in `{graph}`, called here"));
        }
        if let Some(origin) = gap.ours.iter().find(|it| it.has_nan()).and_then(|it| it.binding.as_ref()) {
            problem = problem.label(origin.span, "the first NaN is here");
        }
        problem.help = Some(help).filter(|help| !help.is_empty());
        Reporter::default().report(&analysis.locate_diagnostic(problem));
    }
}
