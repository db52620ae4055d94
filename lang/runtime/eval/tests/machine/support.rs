//! A script and a machine to run it on.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cg_check::{Analysis, FileId, Workspace};
use cg_eval::{Console, Machine, Options, Value};
use cg_source::Diagnostic;
use cg_types::Type;

pub struct Script {
    pub workspace: Workspace,
    pub file: FileId,
    pub machine: Machine,
    pub console: Recorder,
}

#[derive(Default)]
pub struct Recorder {
    /// The first element of each tensor that was printed.
    pub numbers: Vec<f64>,
    /// Where the elements of each were.
    pub addresses: Vec<usize>,
    pub progress: Option<(u64, Option<u64>)>,
    pub loops_ended: usize,
    /// Set by `plot`, which stands in for Ctrl-C.
    pub interrupt: Arc<AtomicBool>,
}

impl Console for Recorder {
    fn print(&mut self, values: &[(Value, Type)], _: &str) -> io::Result<()> {
        for tensor in values.iter().filter_map(|(value, _)| value.as_tensor()) {
            self.numbers.extend(tensor.numbers().next().map(|number| number.to_f64()));
            self.addresses.push(tensor.to_le_bytes().unwrap().as_ptr().addr());
        }
        Ok(())
    }

    fn plot(&mut self, _: &cg_eval::Plot) -> Result<(), String> {
        self.interrupt.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn progress(&mut self, done: u64, total: Option<u64>) {
        self.progress = Some((done, total));
    }

    fn progress_end(&mut self) {
        self.loops_ended += 1;
    }
}

impl Script {
    pub fn new(text: &str) -> Script {
        let mut workspace = Workspace::new(cg_formats::Disk);
        let file = workspace.set_text(Path::new("script.cg"), String::new());
        let console = Recorder::default();
        let machine = Machine::new(Options { threads: 1, ..Options::default() }, console.interrupt.clone());
        let mut script = Script { workspace, file, machine, console };
        script.edit(text);
        script
    }

    pub fn edit(&mut self, text: &str) {
        self.file = self.workspace.set_text(Path::new("script.cg"), text.to_owned());
        let diagnostics = self.analysis().diagnostics(self.file);
        let errors: Vec<_> =
            diagnostics.iter().filter(|it| it.is_error()).map(|it| (it.at.text(), &it.message)).collect();
        assert!(errors.is_empty(), "{errors:?}");
    }

    pub fn analysis(&self) -> &Analysis {
        self.workspace.analysis()
    }

    /// As `cg run` does.
    pub fn run(&mut self) -> Result<(), Diagnostic> {
        let program = self.workspace.analysis();
        let schedule = cg_eval::schedule(program, &program.statements(self.file));
        schedule.iter().try_for_each(|next| self.machine.run_scheduled(program, next, &mut self.console).map(drop))
    }

    /// As the REPL does.
    pub fn run_statement(&mut self, position: usize) -> Result<(), Diagnostic> {
        let program = self.workspace.analysis();
        self.machine.run_statement(program, program.statements(self.file)[position], &mut self.console).map(drop)
    }

    pub fn stored_globals(&mut self) -> usize {
        let mut count = 0;
        self.machine.retain_globals(|_| {
            count += 1;
            true
        });
        count
    }
}
