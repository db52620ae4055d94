//! The walk over one item's syntax, which infers its types and lowers it to the IR as it goes.
//!
//! A rule that fails reports once and returns [`Reported`]. That travels up to the statement, whose names are then
//! bound to the error type, so that whatever reads them fails in silence.

mod arguments;
mod assign;
mod attributes;
mod bind;
mod binding;
mod brackets;
mod branch;
mod call;
mod checkpoint;
mod closure;
mod coerce;
mod comprehension;
mod contract;
mod convert;
mod declare;
mod document;
mod entry;
mod exits;
mod expand;
mod expr;
mod gradient;
mod graph;
mod host;
mod instance;
mod item;
mod load;
mod locals;
mod lookup;
mod loops;
mod method;
mod model;
mod onnx;
mod rearrange;
mod resume;
mod roles;
mod slots;
mod slotwise;
mod stamp;
mod statement;
mod structural;
mod suggest;
mod tangent;
mod top_level;
mod type_expr;
mod uses;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use cg_ir::{Block, Global, ValueId};
use cg_resolve::Resolution;
use cg_source::{ItemId, Name, TokenSpan};
use cg_syntax::Token;
use cg_types::Type;
pub(crate) use entry::check_entry;
pub use entry::open::OpenEntry;
pub(crate) use entry::open::check_open_entry;
pub use entry::{Entry, EntryInputs};
pub use host::Given;
pub(crate) use host::check_host_call;
pub(crate) use instance::{instance_gradients, lower_instance};
pub(crate) use item::{Checked, check_header, check_item};
pub(crate) use resume::{Effect, Paused, check_with_pause};
use suggest::near_name;

pub(crate) use crate::context::Goal;
use crate::context::{
    Assumptions, Context, Inferred, Items, Known, MAX_TRACKED, Number, Origin, Reachability, Reported, Test, Value,
    counted, fits, forget, has_wildcard, is_foreign, listed, unmet,
};
use crate::db::{self, Db};
use crate::interface::Signature;
use crate::interface::{Interface, RequirementOrigin};

struct Checker<'db> {
    db: &'db dyn Db,
    item: ItemId,
    unit: Unit,
    /// Which graph of a contract or an impl this is.
    member: Option<usize>,
    cx: Context<'db>,

    locals: locals::Locals,
    /// Set while checking text from another item: a built-in's body, or a port's default.
    expansion: Option<ItemId>,
    /// Set once a graph's signature is complete.
    in_body: bool,
    /// Set in a graph's ports, where a name that means nothing yet is a new variable.
    in_ports: bool,
    /// The index of each loop around this point. A `while` has none until a random operator asks for it.
    steps: Vec<Option<ValueId>>,

    exits: exits::Exits,
    enclosure: closure::Enclosure,
    /// The graphs that this body declares, by their functions. Any other closure takes the inputs of a port's type.
    local_graphs: HashMap<ItemId, Arc<Signature>>,
    /// Those before the graph that is about to be defined.
    derivative: Option<attributes::Derivative>,
    impls: uses::Impls<'db>,
    reads: top_level::Reads,
    outcomes: onnx::Outcomes,
    /// The opsets in which the operator being checked would have behaved the same so far.
    opsets: Option<RangeInclusive<i64>>,
    gradients: roles::Gradients,
    /// What has been saved so far to each path that is known.
    saves: Vec<(Name, Type)>,
    pause: resume::Pause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Declaration,
    Graph,
    /// A test, or the call that `--graph` makes: it runs only the `let`s that it reads.
    Standalone,
    Statement,
}

impl<'db> Checker<'db> {
    fn new(db: &'db dyn Db, item: ItemId, unit: Unit, goal: Goal) -> Self {
        let syntax = db.item(item).syntax(db);
        Checker::of_text(db, item, &syntax.tokens, syntax.resolution().clone(), unit, goal)
    }

    /// For any version of the item.
    fn of_text(
        db: &'db dyn Db,
        item: ItemId,
        tokens: &'db [Token],
        resolution: Arc<Resolution>,
        unit: Unit,
        goal: Goal,
    ) -> Self {
        Checker {
            db,
            item,
            unit,
            member: None,
            cx: Context::new(db, item, tokens, unit == Unit::Graph, goal),
            locals: locals::Locals::new(resolution),
            expansion: None,
            in_body: false,
            in_ports: false,
            steps: Vec::new(),
            exits: Default::default(),
            enclosure: Default::default(),
            local_graphs: HashMap::new(),
            derivative: None,
            impls: Default::default(),
            reads: Default::default(),
            outcomes: onnx::Outcomes::default(),
            opsets: None,
            gradients: roles::Gradients::default(),
            saves: Vec::new(),
            pause: Default::default(),
        }
    }

    /// For a call of `graph` that is not in the source.
    fn for_call(db: &'db dyn Db, graph: ItemId) -> Self {
        let mut checker = Checker::new(db, graph, Unit::Standalone, Goal::Ir);
        checker.cx.constraints.skip_item_vars();
        checker
    }

    /// Runs `check` with [`Context::here`] at `span`.
    fn at<T>(&mut self, span: TokenSpan, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.cx.here, span);
        let result = check(self);
        self.cx.here = outer;
        result
    }

    /// Goes on building `block`, and gives it back.
    fn inside<T>(&mut self, block: Block, build: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        self.cx.emitter.open(block);
        let result = build(self);
        (self.cx.emitter.close(), result)
    }

    /// Runs `check` under other assumptions, and gives them back as it leaves them.
    fn assuming<T>(&mut self, assumptions: Assumptions, check: impl FnOnce(&mut Self) -> T) -> (Assumptions, T) {
        let outer = self.cx.constraints.replace_assumptions(assumptions);
        let result = check(self);
        (self.cx.constraints.replace_assumptions(outer), result)
    }

    fn inside_assuming<T>(
        &mut self,
        assumptions: Assumptions,
        block: Block,
        build: impl FnOnce(&mut Self) -> T,
    ) -> (Assumptions, Block, T) {
        let (assumptions, (block, result)) = self.assuming(assumptions, |this| this.inside(block, build));
        (assumptions, block, result)
    }
}

impl Items for &dyn Db {
    fn export(&self, statement: ItemId, name: &Name) -> Option<Global> {
        let Interface::Statement(interface) = db::interface(*self, self.item(statement)) else { return None };
        Some(Global { statement, index: interface.exports.iter().position(|export| export.name == *name)? as u32 })
    }

    fn requirement_origin(&self, graph: ItemId, index: usize) -> Option<RequirementOrigin> {
        db::checked(*self, self.item(graph)).origins.get(index).copied()
    }

    fn tokens(&self, item: ItemId) -> &[Token] {
        &self.item(item).syntax(*self).tokens
    }
}
