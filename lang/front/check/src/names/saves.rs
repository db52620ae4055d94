//! Which items write files, so that a `load` is not checked against a file that is about to be replaced.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use cg_source::{ItemId, Name};
use rustc_hash::FxHashMap;

use super::{Kind, Namespace, file_users, is_above, kind, mentions, scope};
use crate::db::{Db, Item, Module};

/// The paths that an item saves to, with `None` for any that is not written out.
type Paths = BTreeSet<Option<Name>>;

pub(crate) fn is_same_path(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|path| Path::new(path).components().filter(|part| *part != Component::CurDir));
    a.eq(b)
}

/// Whether the script may have written `path` by the time that `item` loads it.
#[salsa::tracked(returns(copy))]
pub(crate) fn saved_before(db: &dyn Db, item: Item, path: Option<Name>) -> bool {
    let is_statement = |item: Item| kind(db, item) == Kind::Statement;
    let is_path = |saved: &Option<Name>| match (saved, &path) {
        (Some(saved), Some(path)) => is_same_path(saved, path),
        _ => *saved == path,
    };
    savers(db, item.module(db)).iter().map(|&id| db.item(id)).any(|saver| {
        let runs_before = saver == item || !is_statement(saver) || !is_statement(item) || is_above(db, saver, item);
        runs_before && mentions(db, saver).saves.iter().any(is_path)
    })
}

#[salsa::tracked]
fn savers(db: &dyn Db, module: Module) -> Vec<ItemId> {
    file_users(db, module).into_iter().filter(|&id| !mentions(db, db.item(id)).saves.is_empty()).collect()
}

/// For an item that loads, the statements above it that will save and have not run yet, nearest first.
pub(crate) fn writers_above(db: &dyn Db, item: Item) -> impl Iterator<Item = &(ItemId, Paths)> {
    let loads = mentions(db, item).calls.contains("load") && kind(db, item) != Kind::Test;
    let all: &[_] = if loads && !db.is_built_in(item.module(db)) { writers(db, item.module(db)) } else { &[] };
    all.iter().rev().filter(move |(id, _)| is_above(db, db.item(*id), item))
}

/// The statements that have not run yet, and that save by themselves or through the module's graphs.
#[salsa::tracked]
fn writers(db: &dyn Db, module: Module) -> Vec<(ItemId, Paths)> {
    let saves = |id: ItemId| mentions(db, db.item(id)).saves.iter().map(move |path| (id, path));
    let mut waiting: Vec<_> = savers(db, module).iter().copied().flat_map(saves).collect();
    if waiting.is_empty() {
        return Vec::new();
    }
    let (scope, mut callers) = (scope(db, module), FxHashMap::<ItemId, Vec<ItemId>>::default());
    for &id in scope.positions.keys() {
        for name in &mentions(db, db.item(id)).calls {
            if let Some(callee) = scope.names.get(name).and_then(|known| known.get(Namespace::Values)) {
                callers.entry(callee).or_default().push(id);
            }
        }
    }
    let mut written = FxHashMap::<ItemId, Paths>::default();
    while let Some((id, path)) = waiting.pop() {
        if written.entry(id).or_default().insert(path.clone()) {
            waiting.extend(callers.get(&id).into_iter().flatten().map(|&caller| (caller, path)));
        }
    }
    let is_to_run = |id: ItemId| kind(db, db.item(id)) == Kind::Statement && db.item(id).settled(db).is_none();
    let mut writers: Vec<_> = written.into_iter().filter(|(id, _)| is_to_run(*id)).collect();
    writers.sort_by_key(|(id, _)| scope.positions[id]);
    writers
}
