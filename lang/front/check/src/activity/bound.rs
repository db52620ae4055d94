//! A gradient in a graph that is generic over a schema. Which slots it misses depends on the binding, so that is where
//! it is reported.

use cg_source::{Diagnostic, ItemId, limits};
use rustc_hash::FxHashSet;

use super::{diagnose, own_diagnostics};
use crate::db::{self, Db, Item};
use crate::infer::instance_gradients;
use crate::instances::{binding_fault, calls, is_bound};

/// At each call in `item` that binds a slot, the first thing wrong with the gradients that the binding leads to.
#[salsa::tracked]
pub(super) fn binding_diagnostics(db: &dyn Db, item: Item) -> Vec<Diagnostic> {
    // The instances may then be infinite.
    if binding_fault(db, item).is_some() {
        return Vec::new();
    }
    let excused = &db::checked(db, item).gradients.excused_calls;
    let mut seen = FxHashSet::default();
    let calls_here = calls(db, item.id(db)).into_iter().filter(|(_, at)| !excused.contains(at));
    let found = calls_here.filter_map(|(callee, at)| {
        let mut waiting = vec![callee];
        while let Some(id) = waiting.pop().filter(|_| seen.len() < limits::GENERIC_INSTANCES) {
            if is_bound(db, id) && seen.insert(id) {
                if let Some(inner) = in_instance(db, db.item(db.instances().get(id)?.item), id).clone() {
                    let taken = inner.at;
                    return Some(Diagnostic { at, ..inner }.label(taken, "the gradient is taken here"));
                }
                waiting.extend(calls(db, id).into_iter().map(|(next, _)| next));
            }
        }
        None
    });
    found.collect()
}

/// A fault that every binding has is reported in the graph itself.
#[salsa::tracked]
fn in_instance(db: &dyn Db, item: Item, id: ItemId) -> Option<Diagnostic> {
    if db::checked(db, item).gradients.requests.is_empty() {
        return None;
    }
    let requests = instance_gradients(db, item, &db.instances().get(id)?);
    let is_new = |at| own_diagnostics(db, item).iter().all(|said| said.at != at);
    requests.iter().filter(|request| is_new(request.at)).find_map(|request| diagnose(db, id, request))
}
