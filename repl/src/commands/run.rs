//! `cg run`.

use cg_inspect::Trap;

use super::program::Program;
use crate::arguments::{Format, Job};
use crate::console::Terminal;
use crate::stop::Outcome;

pub fn run(mut job: Job, traps_nan: bool) -> Outcome {
    // A fused kernel could not say which of its operations is at fault.
    job.kernels.no_opt |= traps_nan;
    let mut program = Program::prepare(&job, None, Format::Text)?;
    let mut terminal = Terminal::new();
    terminal.trap = traps_nan.then(Trap::default);
    let output = program.run(&mut terminal, Terminal::show)?;
    if let (Some(output), None) = (&output, &job.output) {
        terminal.show(&output.value, &output.ty);
    }
    program.save(output)
}
