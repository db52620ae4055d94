//! The solver: one pass over one item, which infers its types and lowers it to the IR as it goes.
//!
//! A rule that fails reports once and returns [`Reported`]. That travels up to the statement, whose names are then
//! bound to the error type, so that whatever reads them fails in silence.

mod arguments;
mod assign;
mod bind;
mod binding;
mod brackets;
mod branch;
mod call;
mod checkpoint;
mod container;
mod contract;
mod declare;
mod emit;
mod entry;
mod expand;
mod expr;
mod flow;
mod foreign;
mod gradient;
mod graph;
mod host;
mod instance;
mod item;
mod literal;
mod load;
mod locals;
mod lookup;
mod loops;
mod method;
mod mismatch;
mod model;
mod onnx;
mod origin;
mod overflow;
mod require;
mod roles;
mod slots;
mod slotwise;
mod stamp;
mod statement;
mod suggest;
mod tangent;
mod top_level;
mod type_expr;
mod unknown;
mod uses;
mod value;
mod wording;

use std::collections::BTreeSet;

use cg_ir::ValueId;
use cg_source::{Code, Diagnostic, ItemId, Name, Span, TokenSpan};
use cg_types::{Facts, Substitution, Type, Var};
pub(crate) use entry::check_entry;
pub use entry::open::OpenEntry;
pub(crate) use entry::open::check_open_entry;
pub use entry::{Entry, EntryInputs};
pub use host::Given;
pub(crate) use host::check_host_call;
pub(crate) use instance::{instance_gradients, lower_instance};
pub(crate) use item::{check_header, check_item};
pub(crate) use literal::fits;
pub(crate) use mismatch::only_rounds;
pub(crate) use onnx::Version;
pub(crate) use require::{cite_requirement, unmet};
use rustc_hash::FxHashMap;
pub(crate) use stamp::put_in;
pub(crate) use suggest::near_name;
pub(crate) use value::{Known, Number, Operand, Test, Value};
pub(crate) use wording::{counted, listed};

use crate::db::Db;
use crate::instances::{Instance, Use};
use crate::interface::{Generic, Need, Note, Requirement, RequirementOrigin, Subject};

/// Proof that the user has been told.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported;

pub(crate) type Inferred<T = Value> = Result<T, Reported>;

pub(crate) struct Checker<'db> {
    db: &'db dyn Db,
    item: ItemId,
    unit: Unit,
    goal: Goal,
    /// The expression being checked. Nodes and diagnostics are placed here.
    pub here: TokenSpan,
    /// The operation that the user wrote here, for messages: `mean` even while its body's `sum` is checked.
    pub operation: Name,
    /// Set while checking text from another item: a built-in's body, or a port's default.
    expansion: Option<ItemId>,
    /// Set while checking one of ONNX's operators, and whatever that calls.
    in_operator: bool,
    /// Set in a graph marked `@onnx`.
    is_model: bool,
    locals: locals::Locals,
    /// Set once a graph's signature is complete.
    in_body: bool,
    /// Set in a graph's ports, where a name that means nothing yet is a new variable.
    in_ports: bool,

    /// What is known of the dims at this point.
    pub facts: Facts,
    reach: Reach,
    requirements: Vec<(Requirement, RequirementOrigin)>,
    /// The variables that a caller fills in, which alone may stand in a requirement.
    generics: Vec<Generic>,
    /// Which graph of a contract or an impl this is. Its callers know only the contract, so whatever its body requires
    /// is checked in the run, and is a requirement only so that a binding that refutes it can be refused early.
    member: Option<usize>,
    needs: Vec<Need>,
    /// The bindings and calls through which an impl's needs may reach this item.
    uses: Vec<Use>,
    /// While a step is lowered for one binding, the reach of that step.
    step_reach: Option<Reach>,
    /// While an impl is being found, those found for the schemas nested in it, each of which is asked several times.
    offers: Option<FxHashMap<(Type, ItemId), binding::Offer<'db>>>,
    /// The binding that is being lowered, if any, and the schema that it gives each variable.
    instance: Option<Instance>,
    chosen: Substitution,
    var_count: u32,
    /// The value that holds each size at run time.
    sizes: FxHashMap<Var, ValueId>,
    /// The variable that stands for a scalar computed from data.
    integers: FxHashMap<ValueId, Var>,
    /// The operation behind each of those that is an arithmetic of dims, and may have left the range of `i64`.
    unchecked: FxHashMap<Var, overflow::Operation>,
    /// The elements of small tensors that only ONNX's operators follow.
    pub traced: FxHashMap<ValueId, std::sync::Arc<[crate::builtins::Entry]>>,
    /// In a model's translation for one run, what that run gives for each dim.
    pub given_sizes: FxHashMap<Var, cg_types::Dim>,
    outcomes: onnx::Outcomes,
    builder: emit::Builder,
    gradients: roles::Gradients,
    /// Where the `axis` of each reduction that dropped it is written, for the fix that keeps it.
    pub dropped_axes: FxHashMap<Span, TokenSpan>,

    /// The top-level statements read, here or through calls, and a `var` that any of them depends on.
    reads: BTreeSet<ItemId>,
    var_read: Option<Name>,
    /// The top-level names read, each with the statement that bound it.
    bindings: BTreeSet<(Name, ItemId)>,
    globals: FxHashMap<cg_ir::Global, Value>,
    /// What has been saved so far to each path that is known.
    saves: Vec<(Name, Type)>,

    diagnostics: Vec<Diagnostic>,
    allowed: Vec<Code>,
    cycle_reported: bool,
    /// Whether anything failed, perhaps in silence, so that the IR is incomplete.
    failed: bool,
    /// Kept only when an editor or `--types` asks.
    notes: Option<Vec<Note>>,
}

/// What an item is checked for. Its interface and its diagnostics are the same either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Values are made but no nodes, and the body of a built-in is passed over wherever its outcome is known.
    Types,
    Ir,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Declaration,
    Graph,
    /// A test, or the call that `--graph` makes: it runs only the `let`s that it reads.
    Standalone,
    Statement,
}

/// Whether the code being checked is sure to run, which decides what becomes of a bound that is not proved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Always,
    Sometimes,
    Never,
}

impl<'db> Checker<'db> {
    fn new(db: &'db dyn Db, item: ItemId, unit: Unit) -> Self {
        Checker {
            db,
            item,
            unit,
            goal: Goal::Ir,
            here: TokenSpan::default(),
            operation: Name::default(),
            expansion: None,
            in_operator: false,
            is_model: false,
            locals: locals::Locals::default(),
            in_body: false,
            in_ports: false,
            facts: Facts::default(),
            reach: Reach::Always,
            requirements: Vec::new(),
            generics: Vec::new(),
            member: None,
            needs: Vec::new(),
            uses: Vec::new(),
            step_reach: None,
            offers: None,
            unchecked: FxHashMap::default(),
            instance: None,
            chosen: Substitution::default(),
            var_count: 0,
            sizes: FxHashMap::default(),
            integers: FxHashMap::default(),
            traced: FxHashMap::default(),
            given_sizes: FxHashMap::default(),
            outcomes: onnx::Outcomes::default(),
            builder: emit::Builder::default(),
            gradients: roles::Gradients::default(),
            dropped_axes: FxHashMap::default(),
            reads: BTreeSet::new(),
            var_read: None,
            bindings: BTreeSet::new(),
            globals: FxHashMap::default(),
            saves: Vec::new(),
            diagnostics: Vec::new(),
            allowed: Vec::new(),
            cycle_reported: false,
            failed: false,
            notes: None,
        }
    }

    pub fn span_of(&self, span: TokenSpan) -> Span {
        Span { item: self.item, tokens: span }
    }

    /// Where a span of the tree being walked is shown: at the user's call, if the tree is another item's.
    fn shown(&self, span: TokenSpan) -> TokenSpan {
        if self.expansion.is_some() { self.here } else { span }
    }

    /// Whether the user wrote the operation being checked, so that a fix may edit it and a warning is fair.
    pub fn is_written_here(&self) -> bool {
        self.expansion.is_none()
    }

    /// Whether the user has asked that the operation being checked is not folded.
    pub fn is_under_nofold(&self) -> bool {
        self.builder.nofold && self.is_written_here()
    }

    pub fn diagnostic(&self, code: Code, span: TokenSpan, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(code, self.span_of(span), message)
    }

    /// Starts a diagnostic about the expression being checked.
    pub fn problem(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(code, self.here, message)
    }

    pub fn report(&mut self, diagnostic: Diagnostic) -> Reported {
        self.failed = true;
        // The same mistake may be met twice, as in a port's type and then in its default.
        if self.diagnostics.last() != Some(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
        Reported
    }

    pub fn fail<T>(&mut self, diagnostic: Diagnostic) -> Inferred<T> {
        Err(self.report(diagnostic))
    }

    /// Fails because of a mistake that was reported elsewhere.
    fn give_up<T>(&mut self) -> Inferred<T> {
        self.failed = true;
        Err(Reported)
    }

    /// Reports a warning or a hint, unless `@allow` silences it.
    pub fn warn(&mut self, diagnostic: Diagnostic) {
        if !self.allowed.contains(&diagnostic.code) {
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn unsupported<T>(&mut self, span: TokenSpan, what: &str) -> Inferred<T> {
        self.fail(self.diagnostic(Code::Unsupported, span, format!("this version of cg does not support {what}")))
    }

    /// Runs `check` with [`Checker::here`] at `span`.
    pub fn at<T>(&mut self, span: TokenSpan, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.here, span);
        let result = check(self);
        self.here = outer;
        result
    }

    fn note(&mut self, span: TokenSpan, note: impl FnOnce() -> (Option<Type>, Subject)) {
        if let (Some(notes), None) = (&mut self.notes, self.expansion) {
            let (ty, subject) = note();
            notes.push(Note { span, ty, subject });
        }
    }
}
