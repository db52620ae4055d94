//! The check of a graph, paused before a statement of its body, so that another statement can be tried in its place.

use std::collections::HashMap;
use std::sync::Arc;

use cg_ir::with_stack;
use cg_resolve::{Resolution, Usage};
use cg_source::{Diagnostic, ItemId};
use cg_syntax::Token;
use cg_syntax::ast::{Node, Statement};
use cg_types::{Facts, Type};

use super::locals::Locals;
use super::roles::Gradients;
use super::top_level::Reads;
use super::{Checker, Goal, Known, Unit};
use crate::context::propagate::Entry;
use crate::context::{Memory, Value};
use crate::db::{Db, Item};
use crate::interface::{Interface, Requirement, Signature};
use crate::syntax::Syntax;

#[derive(Default)]
pub(super) enum Pause {
    #[default]
    Never,
    /// Before the statement that starts at this token.
    Before(u32),
    Taken(Box<Paused>),
}

pub(crate) struct Paused {
    memory: Memory,
    locals: Locals,
    local_graphs: HashMap<ItemId, Arc<Signature>>,
    gradients: Gradients,
    reads: Reads,
    ledger: Ledger,
}

/// All that a statement can add to, other than its own name.
#[derive(PartialEq)]
struct Ledger {
    facts: Facts,
    requirements: Vec<Requirement>,
    reads: Reads,
    uses_impls: bool,
}

/// What later statements can see of a `let` that adds nothing to the ledger.
pub(crate) struct Effect {
    /// `None` if it has failed.
    value: Option<Seen>,
    /// For each earlier local.
    used: Vec<bool>,
}

#[derive(PartialEq)]
struct Seen {
    ty: Type,
    known: Known,
    adapts: bool,
    constants: Option<Arc<[Entry]>>,
}

impl Effect {
    pub fn has_failed(&self) -> bool {
        self.value.is_none()
    }

    /// Whether it gives the same, and leaves no more names unused.
    pub fn serves_for(&self, other: &Effect) -> bool {
        self.value == other.value && self.used.iter().zip(&other.used).all(|(own, other)| own >= other)
    }
}

/// Checks a graph as `syntax` has it. If there is nothing to report, gives its interface, the check as it stood at the
/// token `at`, and whether the ledger stayed the same from there on.
pub(crate) fn check_with_pause(db: &dyn Db, item: Item, syntax: &Syntax, at: u32) -> Option<(Interface, Paused, bool)> {
    let mut checker =
        Checker::of_text(db, item.id(db), &syntax.tokens, syntax.resolution().clone(), Unit::Graph, Goal::Types);
    checker.pause = Pause::Before(at);
    let (interface, _) = with_stack(|| checker.check(&syntax.parsed().item));
    let (found, ledger) = (&checker.cx.diagnostics, checker.ledger());
    // What an impl needs is reported from the whole check.
    let is_quiet =
        found.count() == 0 && !found.has_failed() && !ledger.uses_impls && !checker.gradients.uses.binds_slots;
    let Pause::Taken(paused) = checker.pause else { return None };
    let is_settled = paused.ledger == ledger;
    is_quiet.then_some((interface, *paused, is_settled))
}

impl Checker<'_> {
    pub(super) fn pause_before(&mut self, statement: &Statement) {
        if matches!(self.pause, Pause::Before(at) if at == statement.span.start && self.cx.is_written_here()) {
            self.pause = Pause::Taken(Box::new(Paused {
                memory: self.cx.memory(),
                locals: self.locals.by_name(),
                local_graphs: self.local_graphs.clone(),
                gradients: self.gradients.clone(),
                reads: self.reads.clone(),
                ledger: self.ledger(),
            }));
        }
    }

    fn ledger(&self) -> Ledger {
        Ledger {
            facts: self.cx.facts().clone(),
            requirements: self
                .cx
                .constraints
                .requirements()
                .iter()
                .map(|(requirement, _)| requirement.clone())
                .collect(),
            reads: self.reads.clone(),
            uses_impls: !self.impls.uses.is_empty(),
        }
    }
}

impl Paused {
    /// Checks a `let` of one name, which is among `tokens`. `None` if it does more than bind that name.
    pub fn resume(
        &self,
        db: &dyn Db,
        item: Item,
        tokens: &[Token],
        statement: &Statement,
    ) -> Option<(Effect, Vec<Diagnostic>)> {
        let resolution = Arc::new(Resolution::of(Node::Statement(statement)));
        // A local hides a graph only if it is one, which its name does not tell.
        let mut calls = resolution.references.iter().filter(|it| it.usage == Usage::Call);
        (!calls.any(|it| self.locals.find(&it.name, it.span).is_some())).then_some(())?;

        let mut checker = Checker::of_text(db, item.id(db), tokens, resolution.clone(), Unit::Graph, Goal::Types);
        checker.cx.recall(self.memory.clone());
        (checker.locals, checker.local_graphs) = (self.locals.around(resolution), self.local_graphs.clone());
        (checker.gradients, checker.reads, checker.in_body) = (self.gradients.clone(), self.reads.clone(), true);
        let vars = checker.cx.constraints.var_count();
        _ = with_stack(|| checker.statement(statement, None));

        let ([earlier @ .., own], cx) = (&checker.locals[..], &checker.cx) else { return None };
        let Value { ty, known, adapts, ir, .. } = own.value.clone();
        let value = (!cx.diagnostics.has_failed()).then(|| Seen {
            ty,
            known,
            adapts,
            constants: ir.and_then(|ir| cx.constants(ir)),
        });
        let effect = Effect { value, used: earlier.iter().map(|local| local.used).collect() };
        let is_inert = checker.ledger() == self.ledger
            && cx.constraints.var_count() == vars
            && !checker.gradients.uses.binds_slots;
        is_inert.then(|| (effect, checker.cx.diagnostics.take()))
    }
}
