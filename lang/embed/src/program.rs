//! A checked source, and calls of its graphs.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use cg_check::FileId;
use cg_driver::{Sources, with_deep_stack};
use cg_eval::{Machine, Options};
use cg_ir::Function;
use cg_source::{Code, ItemId};
use cg_tensor::lock;

use crate::compiler::Compiler;
use crate::exchange::lift;
use crate::host::Host;
use crate::{Diagnostic, Error, TypeInfo, Value};

/// A source that has been checked, with all that it imports.
///
/// It is `Send` and `Sync`: calls from several threads run side by side, and a component may call the program that is
/// calling it. Each call that overlaps another has worker threads, and top-level `let`s, of its own, which are kept for
/// later calls. `print` and `plot` write to the standard output.
pub struct Program {
    id: ProgramId,
    compiler: Mutex<Compiler>,
    /// Those that no call is using.
    machines: Mutex<Vec<Machine>>,
    options: Options,
    warnings: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ProgramId(u64);

impl Program {
    /// Checks the file at `path`. Nothing runs.
    pub fn open(path: impl AsRef<Path>) -> Result<Program, Error> {
        Program::new(|sources| sources.open(path.as_ref()))
    }

    /// Checks `text`, as if it were the file at `path`: diagnostics name that, and relative paths start in its folder.
    /// Nothing runs.
    pub fn compile(path: impl AsRef<Path>, text: &str) -> Result<Program, Error> {
        Program::new(|sources| sources.open_text(path.as_ref(), text.to_owned()))
    }

    fn new(open: impl FnOnce(&mut Sources) -> cg_driver::Result<FileId>) -> Result<Program, Error> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        with_deep_stack(|| {
            let mut sources = Sources::for_running();
            let file = open(&mut sources).map_err(Error::of_driver)?;
            let warnings = Diagnostic::all(sources.check(file).map_err(Error::of_driver)?);
            let id = ProgramId(COUNT.fetch_add(1, Ordering::Relaxed));
            let compiler = Mutex::new(Compiler::new(id, sources, file));
            Ok(Program { id, compiler, machines: Mutex::default(), options: Options::default(), warnings })
        })
    }

    /// Has each call use this many threads, or for 0 every core, which is the default. Results do not depend on it.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Program {
        Program { machines: Mutex::default(), options: Options { threads, ..self.options }, ..self }
    }

    /// What checking it warned of.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Runs a graph of the file, with a value for each port that has no default, and gives its output.
    ///
    /// It first does what [`check`](Program::check) does, and remembers the answer, so that more calls with the same
    /// types and sizes skip the solver. Of the file's statements, only the `let`s that the graph reads are run.
    pub fn call(&self, graph: &str, arguments: &[(&str, Value)]) -> Result<Value, Error> {
        self.call_until(graph, arguments, Arc::default())
    }

    /// As [`call`](Program::call), but soon after any thread sets `stop`, it ends with the error `interrupted`.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use std::sync::atomic::AtomicBool;
    ///
    /// let program = cg_embed::Program::compile("spin.cg", "graph spin() { var x = 0.0; while x >= 0 { x += 1 }; x }")?;
    /// let error = program.call_until("spin", &[], Arc::new(AtomicBool::new(true))).unwrap_err();
    /// assert_eq!(error.code(), "interrupted");
    /// # Ok::<(), cg_embed::Error>(())
    /// ```
    pub fn call_until(&self, graph: &str, arguments: &[(&str, Value)], stop: Arc<AtomicBool>) -> Result<Value, Error> {
        let (function, parameters) = self.compiler().call(graph, arguments)?;
        let idle = lock(&self.machines).pop();
        let mut machine = idle.unwrap_or_else(|| Machine::new(self.options, Arc::default()));
        machine.set_interrupt(stop);
        let mut host = Host::new(self);
        let output = machine.call(&Functions(self), &function, parameters, &mut host);
        lock(&self.machines).push(machine);
        match output {
            Ok(value) => Ok(lift(value, function.type_of(function.body.results[0]), self.id)),
            Err(error) => {
                Err(Error::of_driver(cg_driver::Error::of_run(self.compiler().analysis(), error)).caused_by(host.fault))
            }
        }
    }

    /// Checks the arguments against the graph's ports and requirements, and each component against its slot, without
    /// running anything.
    pub fn check(&self, graph: &str, arguments: &[(&str, Value)]) -> Result<(), Error> {
        self.compiler().call(graph, arguments).map(drop)
    }

    /// The type of a graph's input port.
    pub fn port_type(&self, graph: &str, port: &str) -> Result<TypeInfo, Error> {
        let signature = self.compiler().graph(graph)?;
        let ty = signature.ports.iter().find(|it| it.name == port).and_then(|it| it.ty.as_ref());
        ty.map(TypeInfo::of).ok_or_else(|| Error::new(Code::BadArguments, format!("`{graph}` has no `{port}`")))
    }

    /// The type of a graph's output.
    pub fn output_type(&self, graph: &str) -> Result<TypeInfo, Error> {
        Ok(TypeInfo::of(&self.compiler().graph(graph)?.output))
    }

    pub(crate) fn id(&self) -> ProgramId {
        self.id
    }

    /// Never held while a graph runs.
    pub(crate) fn compiler(&self) -> MutexGuard<'_, Compiler> {
        lock(&self.compiler)
    }
}

struct Functions<'a>(&'a Program);

impl cg_ir::Program for Functions<'_> {
    fn function(&self, item: ItemId) -> Option<Arc<Function>> {
        self.0.compiler().analysis().function(item)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("path", &self.compiler().graphs.path).finish_non_exhaustive()
    }
}
