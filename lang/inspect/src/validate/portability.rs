//! The graph as written, against every other way that this machine can run it.

use cg_eval::Options;
use cg_kernels::Tensor;
use cg_source::{Code, Diagnostic, Place};

use super::Ran;
use super::agreement::{self, Gauge, Share, Tally};
use super::blame::first_fault;
use super::rewrite::Change;
use super::trial::{Path, Trials};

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
    written: &[Tensor],
    paths: &[Path],
    findings: &mut Vec<Diagnostic>,
) -> Ran<Share> {
    let mut tally = Tally::new(written);
    for path in paths {
        let ran = trials.run(path, None)?;
        if tally.hold(Gauge::default(), written, ran.as_deref().unwrap_or_default()) && ran.is_ok() {
            continue;
        }
        let finding = explain(trials, written, path, ran.err())?;
        if !findings.iter().any(|known| (known.code, known.at) == (finding.code, finding.at)) {
            findings.push(finding);
        }
    }
    Ok(tally.share())
}

fn explain(trials: &Trials<'_>, written: &[Tensor], path: &Path, error: Option<Box<Diagnostic>>) -> Ran<Diagnostic> {
    let finding = |place, message| Diagnostic::new(Code::NotPortable, place, message);
    if path.options.optimise {
        let place = first_changed(trials, written, path)?;
        let message = format!("optimising this changes the outputs, with {path}");
        return Ok(
            finding(place, message).help("the result hangs on how this is rounded; `@nofold` keeps it as written")
        );
    }
    Ok(match (first_fault(trials, &trials.as_written(), path)?, error) {
        (Some(fault), _) => {
            let contrast = fault.contrast(&format!("with {path}"));
            finding(fault.place, format!("{} depends on how it is computed: {contrast}", fault.subject))
                .help("other machines round, and add up, in other ways; a wider type here would hide that")
        }
        (None, Some(error)) => finding(error.at, format!("with {path}, this fails: {}", error.message)),
        (None, None) => finding(trials.last_place(), format!("the result is another with {path}")),
    })
}

/// An optimised run has no results to hold against those as written. So this finds, by halving, the first operation that
/// the optimiser cannot be left free to change.
fn first_changed(trials: &Trials<'_>, written: &[Tensor], path: &Path) -> Ran<Place> {
    let (mut harmless, mut harmful) = (0, trials.places.len());
    while harmful - harmless > 1 {
        let free = harmless.midpoint(harmful);
        let pinned = Path { change: Change::Pin(trials.places[free..].iter().copied().collect()), ..path.clone() };
        let agrees = |outputs: Vec<Tensor>| agreement::share(Gauge::default(), written, &outputs).is_whole();
        *if trials.run(&pinned, None)?.is_ok_and(agrees) { &mut harmless } else { &mut harmful } = free;
    }
    Ok(trials.places.get(harmless).copied().unwrap_or_else(|| trials.last_place()))
}
