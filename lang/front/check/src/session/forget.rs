//! Frees what no entry to come can refer to, so that a session's size is that of what it has named.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use cg_ir::{Global, Op};
use cg_source::ItemId;
use cg_transform::derivative::History;

use super::Session;
use crate::analysis::NameKind;
use crate::db::Db;
use crate::interface::Interface;
use crate::names::SessionScope;
use crate::value::{Known, Number};

impl Session {
    /// Whether an entry to come could still read `global`, by its name or for a gradient.
    pub fn liveness(&self) -> impl Fn(Global) -> bool + '_ {
        let (analysis, live, replayed) = (self.analysis(), self.named_statements(), OnceCell::new());
        move |global| {
            let is_named = |statement| live.contains(&statement) || analysis.file_of(statement) != self.file;
            let inputs = || History::new(analysis).inputs_between(live.iter().copied(), &is_named);
            is_named(global.statement) || replayed.get_or_init(inputs).contains(&global)
        }
    }

    /// The statements that a name still leads to, or that named a size in its type. Graphs read no others.
    fn named_statements(&self) -> BTreeSet<ItemId> {
        let analysis = self.analysis();
        let mut live = BTreeSet::new();
        for member in analysis.members(self.file) {
            let NameKind::TopLevel { ty, global, .. } = member.kind else { continue };
            let mut sizes = Vec::from_iter(ty.vars());
            if let Interface::Statement(statement) = analysis.interface(global.statement)
                && let Known::Numbers(numbers) = &statement.exports[global.index as usize].known
            {
                sizes.extend(numbers.iter().flat_map(Number::vars));
            }
            // No item owns a `?`.
            live.extend(sizes.iter().filter_map(|size| size.item()).chain([global.statement]));
        }
        live
    }

    /// The ids that this frees are used again, so drop the values that [`Session::liveness`] rules out first.
    pub fn forget_replaced(&mut self) {
        let (named, statements) = (self.named_statements(), self.analysis().statements(self.file));
        let analysis = self.analysis();
        let inputs: Vec<BTreeSet<ItemId>> = statements.iter().map(|&statement| self.inputs(statement)).collect();

        // A `var` may still have an older value, and a gradient has to see what else was computed from that.
        let mut held = named.clone();
        for &statement in statements.iter().rev() {
            let function = analysis.as_run.get(&statement).and_then(|run| run.get(&statement));
            if let Some(function) = function.filter(|_| held.contains(&statement)) {
                held.extend(crate::activity::kept_from(function).map(|global| global.statement));
            }
        }

        // A gradient is taken with respect to a name, and replays only what depends on that.
        let mut dependent = BTreeSet::new();
        for (&statement, inputs) in statements.iter().zip(&inputs) {
            let is_source = |input| held.contains(input) || analysis.file_of(*input) != self.file;
            if inputs.iter().any(|input| is_source(input) || dependent.contains(input)) {
                dependent.insert(statement);
            }
        }
        let mut replayed: BTreeSet<ItemId> = named.intersection(&dependent).copied().collect();
        // A replay that takes a gradient of its own may go back any distance.
        let (mut behind_gradient, mut mentioned) = (BTreeSet::new(), BTreeSet::new());
        for (&statement, inputs) in statements.iter().zip(&inputs).rev() {
            if behind_gradient.contains(&statement) || replayed.contains(&statement) && self.takes_gradient(statement) {
                behind_gradient.extend(inputs.iter().copied());
                replayed.extend(inputs);
            } else if replayed.contains(&statement) {
                replayed.extend(inputs.intersection(&dependent));
            }
            if replayed.contains(&statement) || named.contains(&statement) {
                mentioned.extend(inputs.iter().copied().chain(self.declarers(statement)));
            }
        }

        let is_past = |statement: &ItemId| !named.contains(statement) && !replayed.contains(statement);
        let saves =
            |statement: ItemId| !crate::names::mentions(&analysis.db, analysis.db.item(statement)).saves.is_empty();
        let past: Vec<ItemId> = statements.into_iter().filter(is_past).collect();
        let gone: Vec<ItemId> = past.iter().copied().filter(|it| !mentioned.contains(it) && !saves(*it)).collect();
        self.workspace.forget_runs(&past);
        SessionScope::remove(self.db(), &gone);
        self.workspace.discard(&gone);
        self.forget_replaced_graphs();
    }

    fn forget_replaced_graphs(&mut self) {
        if self.replaced_graphs.is_empty() {
            return;
        }
        let analysis = self.workspace.analysis();
        let item_of = |&id: &ItemId| analysis.db.instances().get(id).map_or(id, |instance| instance.item);
        let called: BTreeSet<ItemId> = analysis.as_run.values().flat_map(|run| run.keys().map(item_of)).collect();
        let gone: Vec<ItemId> = self.replaced_graphs.extract_if(.., |graph| !called.contains(graph)).collect();
        self.workspace.discard(&gone);
    }

    /// Visits each operation that a statement had when it ran, and those of the graphs that it called.
    fn walk_run(&self, statement: ItemId, mut visit: impl FnMut(&Op)) {
        let functions = self.analysis().as_run.get(&statement).into_iter().flat_map(|run| run.values());
        functions.for_each(|function| function.body.walk(&mut |node| visit(&node.op)));
    }

    /// The statements whose globals this one read.
    fn inputs(&self, statement: ItemId) -> BTreeSet<ItemId> {
        let mut inputs = BTreeSet::new();
        self.walk_run(statement, |op| {
            if let Op::Global(global) = op {
                inputs.insert(global.statement);
            }
        });
        inputs
    }

    fn takes_gradient(&self, statement: ItemId) -> bool {
        let mut found = false;
        self.walk_run(statement, |op| found |= matches!(op, Op::Derivative { .. }));
        found
    }

    /// The statements that declared the `var`s that this one assigns.
    fn declarers(&self, statement: ItemId) -> impl Iterator<Item = ItemId> {
        let exports = match self.analysis().interface(statement) {
            Interface::Statement(interface) => &interface.exports[..],
            _ => &[],
        };
        exports.iter().map(|export| export.declared.item)
    }
}
