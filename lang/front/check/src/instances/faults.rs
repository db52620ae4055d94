//! Mistakes that show only once slots are bound: recursion that names cannot show, and what a body needs of a binding.

use cg_source::{Code, Diagnostic, ItemId, Severity, Span, limits};
use rustc_hash::FxHashSet;

use super::{function, instance_function, is_instance, plain_members};
use crate::db::{self, Db, Item};
use crate::interface::Interface;

const HELP: &str = "use a `for` or `while` loop";

#[salsa::tracked]
pub(crate) fn binding_fault(db: &dyn Db, item: Item) -> Option<Diagnostic> {
    let id = item.id(db);
    match db::interface(db, item) {
        Interface::Impl(implementation) => plain_members(db, implementation)
            .find_map(|(start, graph)| refused_call(db, start).or_else(|| way_back(db, start, &graph.name))),
        Interface::Graph(graph) if !graph.is_template() => {
            refused_call(db, id).or_else(|| way_back(db, id, &graph.name))
        }
        _ => refused_call(db, id),
    }
}

pub(crate) fn calls(db: &dyn Db, caller: ItemId) -> Vec<(ItemId, Span)> {
    let mut calls = Vec::new();
    if let Some(function) = function(db, caller) {
        function.body.walk(&mut |node| calls.extend(node.op.callee().map(|callee| (callee, node.span))));
    }
    calls
}

/// Whether `id` is an instance with a bound slot, whose errors no item reports as its own.
pub(crate) fn is_bound(db: &dyn Db, id: ItemId) -> bool {
    db.instances()
        .get(id)
        .is_some_and(|instance| !instance.types.is_empty() || !instance.graphs.is_empty() || instance.lifted.is_some())
}

/// A call in `start` that leads back to it.
fn way_back(db: &dyn Db, start: ItemId, name: &str) -> Option<Diagnostic> {
    // A cycle through an impl's own graph is reported there, and one of plain graphs by their names.
    let is_followed = |id: ItemId| is_instance(start) || !is_instance(id) || is_bound(db, id);
    let firsts = calls(db, start).into_iter().filter(|&(callee, _)| is_instance(start) || is_bound(db, callee));
    let mut waiting: Vec<_> = firsts.rev().map(|(callee, at)| (callee, at, 0)).collect();
    let mut seen = FxHashSet::default();
    while let Some((callee, at, levels)) = waiting.pop().filter(|_| seen.len() < limits::GENERIC_INSTANCES) {
        if callee == start {
            let message = format!("this leads back to `{name}`, and recursion is not allowed");
            return Some(Diagnostic::new(Code::Cycle, at, message).help(HELP));
        }
        if levels <= limits::GENERIC_LEVELS && is_followed(callee) && seen.insert(callee) {
            let levels = levels + usize::from(is_bound(db, callee));
            waiting.extend(calls(db, callee).into_iter().map(|(next, _)| (next, at, levels)));
        }
    }
    None
}

/// A call in `start` whose binding fails in some graph below it, recurses, or makes instances without end.
fn refused_call(db: &dyn Db, start: ItemId) -> Option<Diagnostic> {
    let mut search = Search { db, path: Vec::new(), done: FxHashSet::default() };
    calls(db, start).into_iter().find_map(|(callee, at)| {
        let inner = *search.enter(callee, at).err()?;
        let cause = inner.at;
        Some(Diagnostic { at, fix: None, ..inner }.label(cause, "the binding fails here"))
    })
}

struct Search<'db> {
    db: &'db dyn Db,
    path: Vec<ItemId>,
    done: FxHashSet<ItemId>,
}

impl Search<'_> {
    fn enter(&mut self, callee: ItemId, at: Span) -> Result<(), Box<Diagnostic>> {
        let past = |limit: usize, what: &str| {
            let message = format!("this call is past the limit of {limit} {what} of generic graphs");
            Err(Box::new(Diagnostic::new(Code::LimitExceeded, at, message)))
        };
        if !is_bound(self.db, callee) || self.done.contains(&callee) {
            return Ok(());
        }
        if self.path.contains(&callee) {
            let message = "with this binding a graph calls itself, and recursion is not allowed";
            return Err(Box::new(Diagnostic::new(Code::Cycle, at, message).help(HELP)));
        }
        if self.path.len() >= limits::GENERIC_LEVELS {
            return past(limits::GENERIC_LEVELS, "levels");
        }
        if self.done.len() >= limits::GENERIC_INSTANCES {
            return past(limits::GENERIC_INSTANCES, "instances");
        }
        own_error(self.db, callee).map_or(Ok(()), Err)?;
        self.path.push(callee);
        calls(self.db, callee).into_iter().try_for_each(|(next, at)| self.enter(next, at))?;
        self.path.pop();
        self.done.insert(callee);
        Ok(())
    }
}

/// The error in an instance whose item has none.
fn own_error(db: &dyn Db, id: ItemId) -> Option<Box<Diagnostic>> {
    let item = db.item(db.instances().get(id)?.item);
    let error = instance_function(db, item, id).function.clone().err()??;
    let mut own = db::checked(db, item).diagnostics.iter();
    (!own.any(|it| it.code.severity() == Severity::Error)).then_some(error)
}
