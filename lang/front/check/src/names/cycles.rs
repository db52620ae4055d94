//! Items that depend on each other. They are found before any is checked, so that salsa never meets a cycle.

use std::collections::BTreeSet;
use std::sync::Arc;

use cg_source::{ItemId, Name};
use rustc_hash::FxHashMap;

use super::{Kind, Mentions, Namespace, Scope, components, kind, mentions, scope, writers_above};
use crate::db::{Db, Item, Module};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cycle {
    pub members: Arc<BTreeSet<ItemId>>,
    /// The one member that reports it.
    pub reporter: ItemId,
}

#[salsa::tracked]
pub(crate) fn cycle_of(db: &dyn Db, item: Item) -> Option<Cycle> {
    let module = item.module(db);
    db.session_scope(module).map_or_else(|| cycles(db, module), |session| &session.cycles).get(&item.id(db)).cloned()
}

#[salsa::tracked]
fn cycles(db: &dyn Db, module: Module) -> FxHashMap<ItemId, Cycle> {
    cycles_among(db, module.items(db))
}

/// The cycles that lie wholly within `items`, which are in their module's order.
pub(super) fn cycles_among(db: &dyn Db, items: &[ItemId]) -> FxHashMap<ItemId, Cycle> {
    let positions: FxHashMap<ItemId, usize> = items.iter().copied().zip(0..).collect();
    let targets = |&id: &ItemId| {
        interface_dependencies(db, db.item(id)).iter().filter_map(|it| positions.get(it).copied()).collect()
    };
    let edges: Vec<Vec<usize>> = items.iter().map(targets).collect();
    let mut cycles = FxHashMap::default();
    for mut component in components(&edges) {
        if component.len() > 1 || edges[component[0]].contains(&component[0]) {
            component.sort_unstable();
            let members = component.iter().map(|&position| items[position]);
            // A statement in a cycle calls a graph too early. Otherwise the last item is the one that closes the loop.
            let statement = members.clone().find(|&id| kind(db, db.item(id)) == Kind::Statement);
            let reporter = statement.unwrap_or(items[component[component.len() - 1]]);
            let cycle = Cycle { members: Arc::new(members.clone().collect()), reporter };
            cycles.extend(members.map(|id| (id, cycle.clone())));
        }
    }
    cycles
}

/// Whether `item` is an impl or a contract, or one that their bodies depend on. Such an item must not query those
/// bodies, since that could be a cycle.
#[salsa::tracked(returns(copy))]
pub(crate) fn feeds_impl(db: &dyn Db, item: Item) -> bool {
    feeders(db, item.module(db)).contains(&item.id(db))
}

#[salsa::tracked]
fn feeders(db: &dyn Db, module: Module) -> BTreeSet<ItemId> {
    let is_root = |id: &ItemId| matches!(kind(db, db.item(*id)), Kind::Impl | Kind::Contract);
    let mut waiting: Vec<ItemId> = module.items(db).iter().copied().filter(is_root).collect();
    let mut found = BTreeSet::new();
    while let Some(id) = waiting.pop() {
        if found.insert(id) {
            waiting.extend(dependencies(db, scope(db, module), db.item(id), mentions(db, db.item(id))));
        }
    }
    found
}

/// The top-level bindings that the bodies of an impl read, themselves or through graphs. Its interface cannot tell.
#[salsa::tracked]
pub(crate) fn bindings_behind(db: &dyn Db, implementation: Item) -> BTreeSet<(Name, ItemId)> {
    let scope = scope(db, implementation.module(db));
    let (mut waiting, mut seen, mut read) = (vec![implementation.id(db)], BTreeSet::new(), BTreeSet::new());
    while let Some(id) = waiting.pop() {
        if seen.insert(id) {
            let mentions = mentions(db, db.item(id));
            read.extend(mentions.reads.iter().filter_map(|name| Some((name.clone(), scope.binding_above(id, name)?))));
            let used = dependencies(db, scope, db.item(id), mentions).into_iter();
            waiting.extend(used.filter(|&used| kind(db, db.item(used)) == Kind::Graph));
        }
    }
    read
}

/// What the interface of `item` depends on: for a contract, not its default bodies. Few edits to a body change it.
#[salsa::tracked]
fn interface_dependencies(db: &dyn Db, item: Item) -> Vec<ItemId> {
    let mentions = mentions(db, item);
    dependencies(db, scope(db, item.module(db)), item, mentions.header.as_deref().unwrap_or(mentions))
}

/// Every item of its module whose interface `item` may ask for, by these names.
fn dependencies(db: &dyn Db, scope: &Scope, item: Item, mentions: &Mentions) -> Vec<ItemId> {
    if item.settled(db).is_some() {
        return Vec::new();
    }
    let named = |name: &Name, namespace| scope.names.get(name).and_then(|known| known.get(namespace));
    let (value, ty) = (|name| named(name, Namespace::Values), |name| named(name, Namespace::Types));
    let is_dim = |id: &ItemId| kind(db, db.item(*id)) == Kind::Dim;
    let is_graph = |id: &ItemId| kind(db, db.item(*id)) == Kind::Graph;
    let reads = mentions.reads.iter().flat_map(|name| match scope.binding_above(item.id(db), name) {
        Some(binding) => Some(binding),
        None => value(name).filter(|id| is_dim(id) || is_graph(id)).or(ty(name)),
    });
    let calls = mentions.calls.iter().flat_map(|name| value(name).filter(is_graph).or(ty(name)));
    let types = mentions.types.iter().flat_map(ty);
    let dims = mentions.port_dims.iter().flat_map(value).filter(is_dim);
    let writers = writers_above(db, item).map(|(id, _)| *id).filter(|_| kind(db, item) == Kind::Statement);
    reads.chain(calls).chain(types).chain(dims).chain(writers).collect()
}
