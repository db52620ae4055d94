//! Whether a graph would give the same answers elsewhere. `docs/validation.md` defines the scores.

mod agreement;
mod blame;
mod narrow;
mod portability;
mod rewrite;
mod stability;
mod trial;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub use agreement::Share;
use cg_check::Analysis;
use cg_eval::{Options, Value};
use cg_ir::{Function, Global};
use cg_kernels::Tensor;
use cg_source::{Diagnostic, ItemId};
use cg_types::DType;
use portability::Baseline;
use trial::{Path, Trials};

/// How many runs are timed: the most, unless that takes longer than [`TIMING`].
const TIMED_RUNS: std::ops::RangeInclusive<usize> = 10..=30;
const TIMING: Duration = Duration::from_secs(2);

/// The reference kernels are a thousand times slower than the others, so they are left out of a larger job.
const REFERENCE_FLOPS: f64 = 2e7;

type Ran<T> = Result<T, Box<Diagnostic>>;

/// What is validated.
#[derive(Clone)]
pub enum Subject {
    /// A graph that is not generic, and its arguments.
    Graph(Arc<Function>, Vec<Value>),
    /// Their outputs are all that they show, print, plot or save.
    Statements(Vec<ItemId>),
}

pub struct Settings {
    /// How the graph runs at its best.
    pub options: Options,
    /// What to try `f32` at.
    pub precision: Option<DType>,
    /// Top-level values that are taken as they are, and not computed again.
    pub given: Vec<(Global, Value)>,
    pub interrupt: Arc<AtomicBool>,
}

pub struct Validation {
    pub portability: Share,
    pub stability: Share,
    /// How many of the output elements are NaN even in `f64`, and so agree without showing anything.
    pub undefined: usize,
    /// The 10th and the 90th percentile.
    pub timings: [Duration; 2],
    pub timed_runs: usize,
    /// The execution paths that were compared, in words.
    pub paths: Vec<String>,
    pub findings: Vec<Diagnostic>,
}

/// Fails if the subject does, when it is run as written.
pub fn validate(analysis: &Analysis, subject: &Subject, settings: &Settings) -> Ran<Validation> {
    let (trials, written) = Trials::start(analysis, subject, settings)?;
    let mut findings = Vec::new();
    let (stability, truth) = stability::measure(&trials, &written, &mut findings)?;
    let undefined = truth.iter().flat_map(Tensor::numbers).filter(|&number| agreement::size(number).is_nan()).count();
    let mut paths = portability::other_paths(settings.options);
    paths.retain(|path| !path.options.reference || trials.flops <= REFERENCE_FLOPS);
    let portability =
        portability::measure(&trials, Baseline { written: &written, truth: &truth }, &paths, &mut findings)?;
    let paths = [trials.as_written()].iter().chain(&paths).map(Path::to_string).collect();
    let times = time(&trials, settings.options)?;
    let timings = [10, 90].map(|percent| times[((times.len() - 1) * percent + 50) / 100]);
    Ok(Validation { portability, stability, undefined, timings, timed_runs: times.len(), paths, findings })
}

/// From the quickest run to the slowest, after two that plan and pack.
fn time(trials: &Trials<'_>, options: Options) -> Ran<Vec<Duration>> {
    let mut run = trials.repeatedly(options);
    run().and_then(|()| run())?;
    let (mut times, start) = (Vec::new(), Instant::now());
    while times.len() < *TIMED_RUNS.start() || times.len() < *TIMED_RUNS.end() && start.elapsed() < TIMING {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times)
}
