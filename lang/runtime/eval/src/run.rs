//! One run of a statement, a test or a graph: its calls, and the globals that they read.

mod control;
mod element;
mod frame;
mod host;
mod step;
mod watched;

use std::sync::Arc;

use cg_ir::{Function, Global, Inlined, Program, with_stack};
use cg_source::{Code, Diagnostic, ItemId, Name, Span, limits};
use cg_types::{Storage, Type};
use frame::Frame;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::failure::{Failure, Outcome};
use crate::held::Held;
use crate::plan::{Call, Plan, Planner, Step};
use crate::prepare::Use;
use crate::{Brake, Console, Machine, Stopped, Value, schedule, versions};

/// A chain of calls longer than this is cut short in an error, but for the outermost.
const CALLS_SHOWN: usize = 64;

/// Boxed, to keep the path that succeeds light.
type Ran<T> = Result<T, Box<Diagnostic>>;

pub(crate) struct Run<'a> {
    machine: &'a mut Machine,
    program: &'a dyn Program,
    console: &'a mut dyn Console,
    /// Values on their way to a block's parameters, or from its results.
    passing: Vec<Held>,
    /// The plan for each call that has been reached, by the call's address and whether it is nested too deeply to inline.
    callees: FxHashMap<(usize, bool), Arc<Plan>>,
    /// The statements' plans, kept so that no address in `callees` is reused.
    statements: Vec<Arc<Plan>>,
    generic_instances: FxHashSet<(ItemId, Vec<Storage>)>,
    generic_levels: usize,
    calls: usize,
    /// Those calls and the inlined ones around them, if there is a watcher to see them.
    watched_calls: Vec<(Name, Span)>,
    /// The steps that each running loop has made.
    loops: Vec<u64>,
    /// Whether a loop that starts now is a statement's outermost.
    shows_progress: bool,
    is_watched: bool,
    /// Whether a derivative made one of the calls that are running, if there is a watcher to be told.
    is_in_backward_call: bool,
    /// Whether a gradient may run the current statement again.
    may_be_replayed: bool,
    /// A watched operation whose own branch or loop is running, and which has more to do after that.
    unfinished: Option<Span>,
    /// The loop that may be stopped between two steps, until it starts.
    braked: Option<(Span, &'a Brake)>,
    stopped: Option<Stopped>,
}

impl<'a> Run<'a> {
    pub fn new(machine: &'a mut Machine, program: &'a dyn Program, console: &'a mut dyn Console) -> Run<'a> {
        Run {
            is_watched: console.watcher().is_some(),
            is_in_backward_call: false,
            may_be_replayed: false,
            unfinished: None,
            braked: None,
            stopped: None,
            machine,
            program,
            console,
            passing: Vec::new(),
            callees: FxHashMap::default(),
            statements: Vec::new(),
            generic_instances: FxHashSet::default(),
            generic_levels: 0,
            calls: 0,
            loops: Vec::new(),
            watched_calls: Vec::new(),
            shows_progress: false,
        }
    }

    pub fn statement(&mut self, statement: ItemId, handed_over: &[Global]) -> Ran<(Value, Type)> {
        self.shows_progress = true;
        self.define_globals(statement, handed_over)
    }

    pub fn braked_loop(&mut self, span: Span, brake: &'a Brake) -> Ran<Option<Stopped>> {
        self.braked = Some((span, brake));
        self.statement(span.item, &[]).map(|_| self.stopped)
    }

    pub fn entry(&mut self, function: &Arc<Function>, arguments: Vec<Value>) -> Ran<Value> {
        self.passing.extend(arguments.into_iter().map(Held::from));
        let plan = self.machine.cache.plan(&self.machine.context, self.program, function, &[], Use::Outermost)?;
        self.execute(&plan)?;
        Ok(self.passing.pop().map_or_else(|| Value::from_iter([]), Held::into_value))
    }

    /// Runs a statement, and gives the value that it shows.
    fn define_globals(&mut self, statement: ItemId, handed_over: &[Global]) -> Ran<(Value, Type)> {
        let function = self.function(statement).map_err(|it| it.at(Span { item: statement, ..Span::default() }))?;
        let prepared = self.machine.prepared(self.program, &function, &[], &Use::Outermost)?;
        let (base, mut taken) = (self.passing.len(), Vec::new());
        for &global in handed_over {
            if let Some(value) = self.machine.globals.remove(&global) {
                self.passing.push(value.into());
                taken.push(global);
            }
        }
        let plan = Arc::new(Planner::new(&self.machine.context, &prepared, &[]).plan(&taken));
        drop(prepared);
        self.statements.push(plan.clone());
        let outer = std::mem::replace(&mut self.may_be_replayed, versions::may_be_replayed(&function));
        self.execute(&plan)?;
        self.may_be_replayed = outer;

        let mut results = self.passing.drain(base..).map(Held::into_value);
        let shown = results.next_back().zip(function.body.results.last().map(|&it| function.type_of(it).clone()));
        self.machine.globals.extend((0..).map(|index| Global { statement, index }).zip(results));
        Ok(shown.unwrap_or_else(|| (Value::from_iter([]), Type::unit())))
    }

    fn global(&mut self, global: Global, span: Span) -> Ran<Value> {
        if !self.machine.globals.contains_key(&global) {
            let shows_progress = std::mem::replace(&mut self.shows_progress, false);
            for statement in schedule::prerequisites(self.program, global, |it| self.machine.globals.contains_key(it)) {
                self.define_globals(statement, &[])?;
            }
            self.shows_progress = shows_progress;
        }
        let missing = || Diagnostic::new(Code::UnavailableBinding, span, "this has no value any more").into();
        self.machine.globals.get(&global).cloned().ok_or_else(missing)
    }

    fn function(&self, item: ItemId) -> Outcome<Arc<Function>> {
        let has_errors = || Failure::new(Code::UnavailableBinding, "this cannot run until the errors in it are mended");
        self.program.function(item).ok_or_else(has_errors)
    }

    /// Takes the arguments from `passing`, and leaves the results there.
    fn execute(&mut self, plan: &Plan) -> Ran<()> {
        let mut frame = Frame::new(plan.registers);
        frame.receive(&plan.body.parameters, &mut self.passing);
        with_stack(|| self.block(&plan.body, &mut frame))
    }

    fn call(&mut self, call: &Call, step: &Step) -> Ran<()> {
        let around = Inlined::chain(&step.inlined).filter(|call| call.is_generic).count();
        let plan = self.callee(call, step.span, self.generic_levels + around)?;
        let generic = around + usize::from(!call.storages.is_empty());
        let shows_progress = std::mem::replace(&mut self.shows_progress, false);
        (self.calls, self.generic_levels) = (self.calls + 1, self.generic_levels + generic);
        let (outer, was_backward) = (self.watched_calls.len(), self.is_in_backward_call);
        if self.is_watched {
            self.is_in_backward_call |= step.serves_gradient();
            self.enter_inlined(step);
            self.watched_calls.push((plan.name.clone(), step.span));
        }
        let ran = self.execute(&plan);
        self.watched_calls.truncate(outer);
        self.is_in_backward_call = was_backward;
        (self.calls, self.generic_levels) = (self.calls - 1, self.generic_levels - generic);
        self.shows_progress = shows_progress;
        ran.map_err(|error| called_here(error, &plan.name, step.span, self.calls == 0 && step.inlined.is_none()))
    }

    fn callee(&mut self, call: &Call, span: Span, generic_levels: usize) -> Ran<Arc<Plan>> {
        let is_generic = !call.storages.is_empty();
        let past = |limit: usize, what: &str| {
            let message = format!("this call is past the limit of {limit} {what} of generic graphs");
            Err(Diagnostic::new(Code::LimitExceeded, span, message).into())
        };
        if is_generic && generic_levels >= limits::GENERIC_LEVELS {
            return past(limits::GENERIC_LEVELS, "levels");
        }
        // A call that was inlined could pass the limit unseen.
        let is_deep = generic_levels + cg_optimise::INLINED_DEPTH >= limits::GENERIC_LEVELS;
        let key = (std::ptr::from_ref(call).addr(), is_deep);
        if let Some(plan) = self.callees.get(&key) {
            return Ok(plan.clone());
        }
        if is_generic {
            self.generic_instances.insert((call.callee, call.storages.clone()));
            if self.generic_instances.len() > limits::GENERIC_INSTANCES {
                return past(limits::GENERIC_INSTANCES, "instances");
            }
        }
        let function = self.function(call.callee).map_err(|failure| failure.at(span))?;
        let used = if is_deep { Use::AsWritten } else { Use::called(&function, &call.known) };
        let plan = self.machine.cache.plan(&self.machine.context, self.program, &function, &call.storages, used)?;
        self.callees.insert(key, plan.clone());
        Ok(plan)
    }
}

fn called_here(error: Box<Diagnostic>, graph: &str, span: Span, is_outermost: bool) -> Box<Diagnostic> {
    if error.labels.len() >= CALLS_SHOWN && !is_outermost {
        return error;
    }
    error.label(span, format!("in `{graph}`, called here")).into()
}

/// An error of `step` itself, with the calls that the step was inlined from. It runs inside this many others.
#[cold]
fn in_step(error: Box<Diagnostic>, step: &Step, calls: usize) -> Box<Diagnostic> {
    let label = |error, call: &Inlined| called_here(error, &call.name, call.span, calls == 0 && call.outer.is_none());
    Inlined::chain(&step.inlined).fold(error, label)
}
