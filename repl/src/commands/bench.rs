//! `cg bench`.

use std::time::{Duration, Instant};

use cg_eval::Silent;
use cg_inspect::Profile;
use cg_source::wording::count;

use super::program::Program;
use crate::arguments::{Format, Job, Seeds};
use crate::report::Row;
use crate::stop::{Outcome, Stop};
use crate::terminal::say;

/// How often to run, unless that would take longer than `time`.
struct Budget {
    least: usize,
    most: usize,
    time: Duration,
}

const WARM_UP: Budget = Budget { least: 0, most: 5, time: Duration::from_secs(1) };
const MEASUREMENT: Budget = Budget { least: 3, most: 30, time: Duration::from_secs(10) };

pub fn bench(job: &Job, seeds: &Seeds, profiles: bool, format: Format) -> Outcome {
    let start = Instant::now();
    let mut program = Program::prepare(job, Some(seeds), format)?;
    if program.is_empty() {
        return Err(Stop::misuse("there is nothing to time; name a graph with `--graph`"));
    }
    let result = program.run(&mut Silent::default(), |_, _, _| ())?;
    let load_ms = milliseconds(start.elapsed());
    program.save(result)?;

    time(&mut program, WARM_UP, Silent::default())?;
    let times = time(&mut program, MEASUREMENT, Silent::default())?;
    let runs = times.len();
    let (median_ms, min_ms) = (milliseconds((times[(runs - 1) / 2] + times[runs / 2]) / 2), milliseconds(times[0]));
    match format {
        Format::Json => Row::Bench { runs, median_ms, min_ms, load_ms }.say(),
        Format::Text => say(format!(
            "median {median_ms:.3} ms, min {min_ms:.3} ms, over {}; {load_ms:.1} ms to load and run once",
            count(runs, "run")
        )),
    }
    // Profiling slows a run, so it has runs of its own.
    if profiles {
        let mut profile = Profile::default();
        let runs = time(&mut program, MEASUREMENT, Silent { watcher: Some(&mut profile) })?.len();
        program.reporter.profile(program.analysis, &profile, runs);
    }
    Ok(())
}

/// From the quickest run to the slowest.
fn time(program: &mut Program, budget: Budget, mut console: Silent<'_>) -> Outcome<Vec<Duration>> {
    let (mut times, start) = (Vec::new(), Instant::now());
    while times.len() < budget.least || times.len() < budget.most && start.elapsed() < budget.time {
        let start = Instant::now();
        program.run(&mut console, |_, _, _| ())?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times)
}

fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
