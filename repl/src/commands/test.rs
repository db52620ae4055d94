//! `cg test`.

use std::path::PathBuf;
use std::sync::Arc;

use cg_driver::{Sources, run_test};
use cg_eval::Machine;

use super::sources::{leak, open_all};
use crate::arguments::Kernels;
use crate::console::Terminal;
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::{self, Screen, say};

pub fn test(paths: &[PathBuf], only: Option<&str>, kernels: Kernels) -> Outcome {
    let (sources, mut reporter) = (leak(Sources::for_running()), Reporter::default());
    let mut machine = Machine::new(kernels.into(), Arc::default());
    let screen = Screen::stdout();
    let (mut passed, mut failed, mut not_run) = (0, 0, 0);
    for file in open_all(sources, paths, &["cg"], &mut reporter) {
        let checks = reporter.checked(sources.check(file)).is_ok();
        let analysis = sources.analysis();
        let tests = analysis.tests(file);
        // An editor asks for one test by its whole name, which may be a part of another's.
        let is_whole = tests.iter().any(|(name, _)| Some(name.as_str()) == only);
        let is_chosen = |name: &str| only.is_none_or(|only| name == only || !is_whole && name.contains(only));
        for (name, test) in tests.iter().cloned().filter(|(name, _)| is_chosen(name)) {
            if !checks {
                not_run += 1;
                continue;
            }
            let title = format!("{}: {name}", analysis.path(file).display());
            match run_test(analysis, test, &mut machine, &mut Terminal::new()) {
                Ok(()) => {
                    passed += 1;
                    say(format!("{}   {title}", screen.paint(terminal::SUCCESS, "ok")));
                }
                Err(error) => {
                    failed += 1;
                    say(format!("{} {title}", screen.paint(terminal::ERROR, "FAIL")));
                    reporter.fail(error);
                }
            }
        }
        machine.retain_globals(|_| false);
    }
    if let (Some(name), 0) = (only, passed + failed + not_run) {
        return reporter.verdict().and(Err(Stop::misuse(format!("there is no test `{name}`"))));
    }
    let not_run = if not_run > 0 { format!(", {not_run} not run because of errors") } else { String::new() };
    say(format!("{passed} passed, {failed} failed{not_run}"));
    reporter.verdict()
}
