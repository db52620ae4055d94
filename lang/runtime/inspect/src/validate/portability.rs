//! The graph as written, against every other way that this machine can run it.

use cg_eval::Options;
use cg_kernels::Tensor;
use cg_source::{Code, Diagnostic, Span};

use super::Ran;
use super::agreement::{Gauge, Share};
use super::blame::first_fault;
use super::rewrite::Change;
use super::trial::{Path, Trials};

#[derive(Clone, Copy)]
pub(super) struct Baseline<'a> {
    pub written: &'a [Tensor],
    /// The outputs in `f64`.
    pub truth: &'a [Tensor],
}

impl Baseline<'_> {
    /// Two results also agree if both are right, as are different roundings of what should be zero.
    fn agreements(self, other: &[Tensor]) -> Vec<bool> {
        let hold = |actual, expected| Gauge::default().agreements(self.written, actual, expected);
        let right = hold(self.written, self.truth).into_iter().zip(hold(other, self.truth));
        hold(self.written, other).into_iter().zip(right).map(|(same, right)| same || right == (true, true)).collect()
    }
}

/// All but the one that runs it as written, with these threads.
pub(super) fn other_paths(best: Options) -> Vec<Path> {
    let written = Options { optimise: false, threads: best.thread_count(), ..best };
    let mut paths = vec![written];
    let others = [
        Options { reference: true, threads: 1, ..written },
        Options { threads: 1, ..written },
        Options { optimise: best.optimise, ..written },
        Options { threads: 1, ..best },
    ];
    for other in others {
        if !paths.contains(&other) {
            paths.push(other);
        }
    }
    paths.into_iter().skip(1).map(Path::of).collect()
}

pub(super) fn measure(
    trials: &Trials<'_>,
    baseline: Baseline<'_>,
    paths: &[Path],
    findings: &mut Vec<Diagnostic>,
) -> Ran<Share> {
    let mut everywhere = vec![true; baseline.written.iter().map(Tensor::len).sum()];
    for path in paths {
        let ran = trials.run(path, None)?;
        let here = baseline.agreements(ran.as_deref().unwrap_or_default());
        everywhere.iter_mut().zip(&here).for_each(|(so_far, here)| *so_far &= here);
        if ran.is_ok() && !here.contains(&false) {
            continue;
        }
        let finding = explain(trials, baseline, path, ran.err())?;
        if !findings.iter().any(|known| (known.code, known.at) == (finding.code, finding.at)) {
            findings.push(finding);
        }
    }
    Ok(Share::of(&everywhere))
}

fn explain(
    trials: &Trials<'_>,
    baseline: Baseline<'_>,
    path: &Path,
    error: Option<Box<Diagnostic>>,
) -> Ran<Diagnostic> {
    let finding = |span, message| Diagnostic::new(Code::NotPortable, span, message);
    if path.options.optimise {
        let span = first_changed(trials, baseline, path)?;
        let message = format!("optimising this changes the outputs, with {path}");
        return Ok(
            finding(span, message).help("the result hangs on how this is rounded; `@nofold` keeps it as written")
        );
    }
    Ok(match (first_fault(trials, &trials.as_written(), path)?, error) {
        (Some(fault), _) => {
            let contrast = fault.contrast(&format!("with {path}"));
            finding(fault.span, format!("{} depends on how it is computed: {contrast}", fault.subject))
                .help("other machines round, and add up, in other ways; a wider type here would hide that")
        }
        (None, Some(error)) => finding(error.at, format!("with {path}, this fails: {}", error.message)),
        (None, None) => finding(trials.last_span(), format!("the result is another with {path}")),
    })
}

/// An optimised run has no results to hold against those as written. So this bisects for the first operation that
/// changes the result when the optimiser may rewrite it.
fn first_changed(trials: &Trials<'_>, baseline: Baseline<'_>, path: &Path) -> Ran<Span> {
    let (mut harmless, mut harmful) = (0, trials.spans.len());
    while harmful - harmless > 1 {
        let free = harmless.midpoint(harmful);
        let pinned = Path { change: Change::Pin(trials.spans[free..].iter().copied().collect()), ..path.clone() };
        let agrees = |outputs: Vec<Tensor>| !baseline.agreements(&outputs).contains(&false);
        *if trials.run(&pinned, None)?.is_ok_and(agrees) { &mut harmless } else { &mut harmful } = free;
    }
    Ok(trials.spans.get(harmless).copied().unwrap_or_else(|| trials.last_span()))
}
