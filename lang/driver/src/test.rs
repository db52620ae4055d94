//! Running a `test`.

use cg_check::Analysis;
use cg_eval::{Console, Machine};
use cg_ir::Program;
use cg_source::{Code, Diagnostic, ItemId, Span};

use crate::{Error, Result};

/// For a test in a file that has no errors.
pub fn run_test(analysis: &Analysis, test: ItemId, machine: &mut Machine, console: &mut dyn Console) -> Result<()> {
    let Some(function) = analysis.function(test).filter(|_| !analysis.is_rejected(test)) else { return Ok(()) };
    let failure = match (machine.call(analysis, &function, Vec::new(), console), analysis.rejection(test)) {
        (Ok(_), None) => return Ok(()),
        (Err(error), Some(wanted)) if error.code == wanted => return Ok(()),
        (Err(error), Some(wanted)) => error.help(format!("this test was to be refused with `{}`", wanted.name())),
        (Err(error), None) => error,
        (Ok(_), Some(wanted)) => {
            let tokens = analysis.tree(test).attribute("rejects").map(|it| it.name.span).unwrap_or_default();
            let message = format!("this test was to be refused with `{}`, but it ran to its end", wanted.name());
            Diagnostic::new(Code::AssertionFailed, Span { item: test, tokens }, message)
        }
    };
    Err(Error::of_run(analysis, failure))
}
