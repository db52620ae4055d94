//! What lasts from one run to the next: globals, plans, threads and reusable memory.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cg_ir::{Function, Global, Program};
use cg_kernels::Context;
use cg_source::{Diagnostic, ItemId, Span};
use cg_types::Type;
use rustc_hash::FxHashMap;

use crate::cache::Cache;
use crate::run::Run;
use crate::versions::Versions;
use crate::{Brake, Console, Scheduled, Stopped, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// 0 for every core.
    pub threads: usize,
    /// Without it, a function runs as it is written, and each operation is a step of its own.
    pub optimise: bool,
    /// Plain loops on one thread. A composite or a fused operation runs as its body.
    pub reference: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { threads: 0, optimise: true, reference: false }
    }
}

impl Options {
    pub fn thread_count(self) -> usize {
        self.context().threads()
    }

    fn context(self) -> Context {
        if self.reference { Context::reference() } else { Context::new(self.threads) }
    }
}

pub struct Machine {
    pub(crate) context: Context,
    pub(crate) cache: Cache,
    pub(crate) globals: FxHashMap<Global, Value>,
    pub(crate) versions: Versions,
}

impl Machine {
    /// While `interrupt` is set, a run stops with the error `interrupted`. Clearing it is up to its owner.
    pub fn new(options: Options, interrupt: Arc<AtomicBool>) -> Machine {
        let cache = Cache::new(options.optimise);
        Machine {
            context: options.context().with_interrupt(interrupt),
            cache,
            globals: FxHashMap::default(),
            versions: Versions::default(),
        }
    }

    /// Takes the place of the flag that it was made with.
    pub fn set_interrupt(&mut self, interrupt: Arc<AtomicBool>) {
        self.context = self.context.clone().with_interrupt(interrupt);
    }

    /// Gives the value to show, which may be `()`. The statement's globals are stored only if it succeeds, and no other
    /// changes. Reading a global that is not stored first runs its statement.
    pub fn run_statement(
        &mut self,
        program: &dyn Program,
        statement: ItemId,
        console: &mut dyn Console,
    ) -> Result<(Value, Type), Diagnostic> {
        Run::new(self, program, console).statement(statement, &[]).map_err(|error| *error)
    }

    /// Runs a statement that is the loop at `place`. If `brake` stops it after some whole steps, its globals are stored
    /// as those left them. The brake's flag has to be this machine's.
    pub fn run_loop(
        &mut self,
        program: &dyn Program,
        span: Span,
        brake: &Brake,
        console: &mut dyn Console,
    ) -> Result<Option<Stopped>, Diagnostic> {
        Run::new(self, program, console).braked_loop(span, brake).map_err(|error| *error)
    }

    /// As [`Machine::run_statement`], but the globals that the rest of the script does not read are used up, whether or
    /// not it succeeds.
    pub fn run_scheduled(
        &mut self,
        program: &dyn Program,
        scheduled: &Scheduled,
        console: &mut dyn Console,
    ) -> Result<(Value, Type), Diagnostic> {
        let shown = Run::new(self, program, console).statement(scheduled.statement, &scheduled.handed_over);
        for global in scheduled.dropped.iter().chain(&scheduled.handed_over) {
            self.globals.remove(global);
        }
        shown.map_err(|error| *error)
    }

    /// Runs a test, or a graph with no storage variables, and gives its last result. There is one argument for each
    /// parameter.
    pub fn call(
        &mut self,
        program: &dyn Program,
        function: &Arc<Function>,
        arguments: Vec<Value>,
        console: &mut dyn Console,
    ) -> Result<Value, Diagnostic> {
        assert_eq!(arguments.len(), function.body.parameters.len(), "the arguments of `{}`", function.name);
        Run::new(self, program, console).entry(function, arguments).map_err(|error| *error)
    }

    /// `None` unless its statement has run.
    pub fn global(&self, global: Global) -> Option<&Value> {
        self.globals.get(&global)
    }

    pub fn globals(&self) -> impl Iterator<Item = (Global, &Value)> {
        self.globals.iter().map(|(&global, value)| (global, value))
    }

    /// Stores a global directly, so that its statement need not run.
    pub fn set_global(&mut self, global: Global, value: Value) {
        self.globals.insert(global, value);
    }

    /// Takes away what a statement that has just run has stored, in order.
    pub fn take_globals(&mut self, statement: ItemId) -> Vec<Value> {
        (0..).map_while(|index| self.globals.remove(&Global { statement, index })).collect()
    }

    /// Frees the other globals.
    pub fn retain_globals(&mut self, mut keep: impl FnMut(Global) -> bool) {
        self.globals.retain(|&global, _| keep(global));
    }
}
