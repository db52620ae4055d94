//! `cg test`.

mod marks;

use cg_check::{Analysis, FileId, Records};
use cg_driver::{Sources, run_test};
use cg_eval::Machine;
use cg_render::report::Files;
use cg_source::ItemId;
use marks::Marks;

use super::sources::{leak, open_all};
use crate::arguments::Test;
use crate::console::Terminal;
use crate::report::{Reporter, Row};
use crate::stop::{Outcome, Stop};
use crate::summary::{Summariser, interrupt};
use crate::terminal::{self, Screen, complain, say};

/// The test that a file's marks count as.
const MARKS: &str = "marks";

#[derive(Default)]
struct Score {
    passed: usize,
    failed: usize,
    not_run: usize,
}

impl Score {
    fn add(&mut self, has_passed: bool, title: String) {
        let (count, style, verdict) = match has_passed {
            true => (&mut self.passed, terminal::SUCCESS, "ok  "),
            false => (&mut self.failed, terminal::ERROR, "FAIL"),
        };
        *count += 1;
        say(format!("{} {title}", Screen::stdout().paint(style, verdict)));
    }
}

pub fn test(job: &Test) -> Outcome {
    let mut summariser = job.summary.as_deref().map(Summariser::new).transpose()?;
    let sources =
        leak(if summariser.is_some() { Sources::for_recording(Records::All) } else { Sources::for_running() });
    let (mut reporter, mut score) = (Reporter::default(), Score::default());
    let (only, mut machine) = (job.name.as_deref(), Machine::new(job.kernels.into(), interrupt()));
    for file in open_all(sources, &job.paths, &["cg"], &mut reporter) {
        if job.list {
            list(sources.analysis(), file);
            continue;
        }
        let (checked, analysis) = (sources.check(file), sources.analysis());
        let (marks, tests) = (Marks::of(analysis, file), analysis.tests(file));
        let title = |name: &str| format!("{}: {name}", analysis.path(file).display());
        // An editor asks for one test by its whole name, which may be a part of another's.
        let is_whole = tests.iter().any(|(name, _)| Some(name.as_str()) == only);
        let is_chosen = |name: &str| only.is_none_or(|only| name == only || !is_whole && name.contains(only));
        let checks = if marks.first_line().is_some() && is_chosen(MARKS) {
            let faults = marks.faults(checked.is_ok(), &mut machine);
            score.add(faults.is_empty(), title(MARKS));
            faults.iter().for_each(complain);
            checked.is_ok()
        } else {
            reporter.checked(checked).is_ok()
        };
        for (name, test) in tests.iter().filter(|(name, _)| is_chosen(name)) {
            if !checks {
                // One that has marks is there to be checked.
                score.not_run += usize::from(!marks.any_in(*test));
                continue;
            }
            let mut terminal = Terminal::new();
            terminal.summariser = summariser.take();
            let outcome = run_test(analysis, *test, &mut machine, &mut terminal);
            summariser = terminal.summariser.take();
            drop(terminal);
            score.add(outcome.is_ok(), title(name));
            _ = outcome.map_err(|error| reporter.fail(error));
        }
        machine.retain_globals(|_| false);
    }
    let Score { passed, failed, not_run } = score;
    summariser.map_or(Ok(()), |summariser| summariser.write(sources.analysis()))?;
    if job.list {
        return reporter.verdict();
    }
    if let (Some(name), 0) = (only, passed + failed + not_run) {
        return reporter.verdict().and(Err(Stop::misuse(format!("there is no test `{name}`"))));
    }
    let skipped = if not_run > 0 { format!(", {not_run} not run because of errors") } else { String::new() };
    say(format!("{passed} passed, {failed} failed{skipped}"));
    reporter.verdict().and(if failed + not_run > 0 { Err(Stop::Failed) } else { Ok(()) })
}

fn list(analysis: &Analysis, id: FileId) {
    let mut files = Files::default();
    let file = files.get(analysis.source(id));
    let line = |test: ItemId| file.lines.position(analysis.locate(analysis.whole(test)).range.start).line;
    let tests = analysis.tests(id).into_iter().map(|(name, test)| (name, line(test)));
    for (name, line) in Marks::of(analysis, id).first_line().map(|line| (MARKS.into(), line)).into_iter().chain(tests) {
        Row::Test { file: &file.name, line, name: &name }.say();
    }
}
