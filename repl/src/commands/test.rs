//! `cg test`.

use std::path::PathBuf;
use std::sync::Arc;

use cg_driver::{Error, Sources};
use cg_eval::Machine;
use cg_ir::Program;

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
        for (name, test) in analysis.tests(file).into_iter().filter(|(name, _)| only.is_none_or(|only| name == only)) {
            let Some(function) = analysis.function(test).filter(|_| checks) else {
                not_run += 1;
                continue;
            };
            let title = format!("{}: {name}", analysis.path(file).display());
            match machine.call(analysis, &function, Vec::new(), &mut Terminal::new()) {
                Ok(_) => {
                    passed += 1;
                    say(format!("{}   {title}", screen.paint(terminal::SUCCESS, "ok")));
                }
                Err(error) => {
                    failed += 1;
                    say(format!("{} {title}", screen.paint(terminal::ERROR, "FAIL")));
                    reporter.fail(Error::of_run(analysis, error));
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
