//! Activity analysis: which parts of a value each gradient reaches, found without running anything.
//!
//! It reads finished IR, and only for the items that take a gradient. The effect of a callee or an earlier statement is
//! a query of its own, whose answer has no span, so most edits leave it unchanged.

mod assignment;
mod bound;
mod component;
mod demand;
mod feedback;
mod obstacle;
mod report;
mod site;
mod walk;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use assignment::kept_from;
use cg_ir::{Function, Global, PathStep, ValueId};
use cg_source::{Diagnostic, ItemId, Span};
use cg_types::Type;
pub(crate) use component::through_component;
use demand::{Demand, Passage};
pub(crate) use obstacle::{Barrier, BarrierKind};
use site::Site;
use walk::Walk;

use crate::db::{self, Db, Item};
use crate::{instances, names};

/// What inference leaves for this module.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct GradientUses {
    pub requests: Vec<Request>,
    /// The barrier that each `Op::Detach` stands for, by its span. The others are `stop_gradient`s.
    pub barriers: Vec<(Span, Barrier)>,
    /// Whether any call binds a slot or a graph. The gradients in that instance are then reported in this item.
    pub binds_slots: bool,
    /// The calls under an `@allow` for gradients that miss a slot.
    pub excused_calls: Vec<Span>,
}

/// One `grad`, `vjp` or `jvp`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub at: Span,
    /// The function that it is in. After a mistake, that is as much of it as could be built.
    pub function: Option<Arc<Function>>,
    pub y: ValueId,
    pub x: ValueId,
    /// Set if `x` is a binding of an earlier statement.
    pub global: Option<Global>,
    pub path: Vec<PathStep>,
    /// The type and the name of the part of `x` that `path` leads to.
    pub ty: Type,
    pub name: String,
    pub is_var: bool,
    /// Cleared by `@allow`.
    pub warns: bool,
}

impl Request {
    /// The demand on the part of `x` that the gradient is taken with respect to.
    fn part<'a>(&self, whole: &'a Demand) -> &'a Demand {
        self.path.iter().fold(whole, |whole, step| match step {
            PathStep::Slot(index) => whole.slot(*index),
            PathStep::Element => whole,
        })
    }

    fn is_reached_by(&self, whole: &Demand) -> bool {
        report::parts(&self.name, &self.ty, self.part(whole)).iter().any(|(_, passage)| **passage == Passage::Open)
    }
}

/// What becomes of a gradient on its way back through a function.
#[derive(Clone, Debug, Default, PartialEq)]
struct Activity {
    parameters: Vec<Demand>,
    globals: BTreeMap<Global, Demand>,
    /// Whether it went through a slot that is yet to be bound, whose impl may read any global.
    is_open_ended: bool,
}

impl Activity {
    /// Merges the activity of another path, apart from its parameters.
    fn add(&mut self, other: &Activity) {
        other.globals.iter().for_each(|(global, demand)| _ = self.globals.entry(*global).or_default().add(demand));
        self.is_open_ended |= other.is_open_ended;
    }
}

/// The activity of a function, given the demand on its results. `None` if a mistake leaves it unknown.
#[salsa::tracked(cycle_result = recursive)]
fn activity(db: &dyn Db, id: ItemId, results: Vec<Demand>) -> Option<Activity> {
    let function = instances::function(db, id)?;
    Walk::back_from(db, id, &function, function.body.results.iter().copied().zip(results)).map(Walk::into_activity)
}

/// Impls can call each other in a cycle, which is reported elsewhere.
fn recursive(_: &dyn Db, _: salsa::Id, _: ItemId, _: Vec<Demand>) -> Option<Activity> {
    None
}

/// The warnings, and the errors, about the gradients that `item` takes.
pub(crate) fn diagnostics(db: &dyn Db, item: Item) -> impl Iterator<Item = &Diagnostic> {
    let binds_slots = db::checked(db, item).gradients.binds_slots;
    own_diagnostics(db, item)
        .iter()
        .chain(binds_slots.then(|| bound::binding_diagnostics(db, item)).into_iter().flatten())
}

fn own_diagnostics(db: &dyn Db, item: Item) -> &[Diagnostic] {
    if db::checked(db, item).gradients.requests.is_empty() { &[] } else { gradient_diagnostics(db, item) }
}

#[salsa::tracked]
fn gradient_diagnostics(db: &dyn Db, item: Item) -> Vec<Diagnostic> {
    db::checked(db, item).gradients.requests.iter().filter_map(|request| diagnose(db, item.id(db), request)).collect()
}

fn diagnose(db: &dyn Db, id: ItemId, request: &Request) -> Option<Diagnostic> {
    let refusal = Site::of(request.function.as_ref()?, request).and_then(|site| {
        let misses_a_part = request.is_var.then(|| assignment::refusal(db, id, request, &site)).flatten();
        misses_a_part.or_else(|| feedback::refusal(db, id, request, &site))
    });
    refusal.or_else(|| report::report(db, request, request.part(&arriving(db, id, request)?)))
}

/// The demand that arrives at `x`.
fn arriving(db: &dyn Db, id: ItemId, request: &Request) -> Option<Demand> {
    let walk = Walk::back_from(db, id, request.function.as_ref()?, [(request.y, Demand::Whole(Passage::Open))])?;
    match request.global {
        None => Some(walk.at(request.x).clone()),
        Some(global) => through_statements(db, &mut walk.into_activity(), global),
    }
}

/// Follows a gradient back through the statements below the one that defines `x`, and gives the demand on `x`. The
/// demands on other statements stay in `total`.
fn through_statements(db: &dyn Db, total: &mut Activity, x: Global) -> Option<Demand> {
    let source = db.item(x.statement);
    let may_read_x = |statement: &ItemId| {
        let statement = db.item(*statement);
        statement.module(db) != source.module(db) || !statement.is_past(db) && names::is_above(db, source, statement)
    };
    let mut waiting: Vec<ItemId> = total.globals.keys().map(|global| global.statement).collect();
    while let Some(statement) = waiting.pop() {
        if !may_read_x(&statement) {
            continue;
        }
        let further = activity(db, statement, asked_of(total, statement)).as_ref()?;
        total.is_open_ended |= further.is_open_ended;
        for (global, demand) in &further.globals {
            if total.globals.entry(*global).or_default().add(demand) {
                waiting.push(global.statement);
            }
        }
    }
    total.globals.retain(|global, _| !may_read_x(&global.statement));
    (!total.is_open_ended).then(|| total.globals.remove(&x).unwrap_or_default())
}

/// The demands on the leading results of a statement.
fn asked_of(total: &Activity, statement: ItemId) -> Vec<Demand> {
    let mut results = Vec::new();
    for (global, demand) in total.globals.range(Global { statement, index: 0 }..=Global { statement, index: u32::MAX })
    {
        results.resize(global.index as usize, Demand::NOTHING);
        results.push(demand.clone());
    }
    results
}
