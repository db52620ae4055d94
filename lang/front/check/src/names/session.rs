//! The scope of a REPL session. Recomputing it for each entry, as for a file, would take time linear in the session.
//! Instead it is edited in place, outside salsa, with an index of the users of each name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cg_source::{ItemId, Name};
use cg_syntax::ast::{ItemKind, TypeKind};
use rustc_hash::FxHashMap;
use salsa::Setter;

use super::cycles::{Cycle, cycles_among};
use super::{Declares, Definitions, Kind, Namespace, Scope, declares, kind, mentions};
use crate::db::{Database, Db, Module, parsed};

#[derive(Clone)]
pub(crate) struct SessionScope {
    pub module: Module,
    pub(super) scope: Scope,
    pub(super) cycles: FxHashMap<ItemId, Cycle>,
    entries: FxHashMap<ItemId, Entry>,
    /// The definitions that mention each name.
    users: FxHashMap<Name, BTreeSet<ItemId>>,
    /// The inverse of [`Scope::follows`].
    followers: FxHashMap<Name, BTreeSet<ItemId>>,
    /// The items that import or save a file, by position.
    file_users: BTreeMap<usize, ItemId>,
    next_position: usize,
}

/// What one item has added to the scope.
#[derive(Clone)]
struct Entry {
    defines: Option<(Name, &'static [Namespace])>,
    binds: BTreeSet<Name>,
    uses: BTreeSet<Name>,
    uses_files: bool,
}

/// An item that has been taken out, as [`SessionScope::restore`] needs it.
pub(crate) struct Removed {
    pub item: ItemId,
    position: usize,
    entry: Entry,
    follows: BTreeSet<Name>,
}

/// The functions that take the database are the only ways to change it. None runs a query halfway through a change.
impl SessionScope {
    pub fn start(db: &mut Database, module: Module) {
        let (scope, cycles, entries, users, followers, file_users) = Default::default();
        let scope = SessionScope { module, scope, cycles, entries, users, followers, file_users, next_position: 0 };
        db.session = Some(Arc::new(scope));
    }

    pub fn of(db: &Database) -> &SessionScope {
        db.session.as_ref().expect("a session has started its scope")
    }

    /// Changes the scope along with the module's items, which is what queries depend on.
    fn edit<T>(db: &mut Database, change: impl FnOnce(&mut SessionScope, &mut Vec<ItemId>) -> T) -> T {
        let module = SessionScope::of(db).module;
        let mut items = module.set_items(db).to(Vec::new());
        let outcome = change(Arc::make_mut(db.session.as_mut().expect("just read")), &mut items);
        module.set_items(db).to(items);
        outcome
    }

    /// Adds an entry's items at the end. Its statements see all its definitions, as in a file.
    pub fn push(db: &mut Database, new: &[ItemId], is_outdated: &dyn Fn(ItemId) -> bool) {
        let first = SessionScope::of(db).next_position;
        let mut order = Vec::from_iter(new.iter().copied().zip(first..));
        order.sort_by_key(|&(item, _)| kind(db, db.item(item)) == Kind::Statement);
        for (item, position) in order {
            let entry = SessionScope::of(db).entry(db, item, is_outdated);
            SessionScope::edit(db, |session, items| {
                session.next_position = first + new.len();
                session.insert(items, Removed { item, position, entry, follows: BTreeSet::new() });
            });
        }
    }

    fn entry(&self, db: &Database, id: ItemId, is_outdated: &dyn Fn(ItemId) -> bool) -> Entry {
        let (item, kind) = (db.item(id), kind(db, db.item(id)));
        let defines = match declares(db, item) {
            Declares::Item(name, namespaces) => Some((name.clone(), *namespaces)),
            Declares::Statement { .. } | Declares::Nothing => None,
        };
        let tokens = if kind == Kind::Statement { &[] } else { &item.syntax(db).tokens[..] };
        Entry {
            defines,
            binds: self.scope.bound_by(db, id, is_outdated),
            uses: tokens.iter().filter(|token| token.kind.is_name()).map(cg_syntax::Token::name).collect(),
            uses_files: kind == Kind::Import || !mentions(db, item).saves.is_empty(),
        }
    }

    /// Puts definitions back where they were.
    pub fn restore(db: &mut Database, removed: Vec<Removed>) {
        SessionScope::edit(db, |session, items| removed.into_iter().for_each(|it| session.insert(items, it)));
    }

    fn insert(&mut self, items: &mut Vec<ItemId>, Removed { item, position, entry, follows }: Removed) {
        items.insert(self.index_in(items, position), item);
        self.scope.positions.insert(item, position);
        entry.defines.iter().for_each(|(name, namespaces)| self.scope.define(item, name, namespaces));
        self.scope.bind(item, entry.binds.iter().cloned());
        entry.uses.iter().for_each(|name| _ = self.users.entry(name.clone()).or_default().insert(item));
        self.file_users.extend(entry.uses_files.then_some((position, item)));
        self.entries.insert(item, entry);
        self.add_follower(item, follows);
    }

    fn index_in(&self, items: &[ItemId], position: usize) -> usize {
        items.partition_point(|item| self.scope.positions[item] < position)
    }

    /// Takes out those of `gone` that are in the scope.
    pub fn remove(db: &mut Database, gone: &[ItemId]) -> Vec<Removed> {
        SessionScope::edit(db, |session, items| {
            let positions = gone.iter().filter_map(|item| session.scope.positions.get(item));
            let indices: BTreeSet<usize> = positions.map(|&position| session.index_in(items, position)).collect();
            let removed = indices.iter().rev().map(|&index| session.take_out(items[index])).collect();
            // Moves whole slices, so that removing an early item is cheap.
            let length = items.len();
            for (earlier, (&gap, &end)) in indices.iter().zip(indices.iter().skip(1).chain([&length])).enumerate() {
                items.copy_within(gap + 1..end, gap - earlier);
            }
            items.truncate(length - indices.len());
            removed
        })
    }

    fn take_out(&mut self, item: ItemId) -> Removed {
        let Scope { names, bindings, positions, follows, .. } = &mut self.scope;
        let (entry, position) = (self.entries.remove(&item).expect("it has a position"), positions[&item]);
        for name in &entry.binds {
            let all = bindings.get_mut(name).expect("it binds the name");
            all.remove(all.partition_point(|binding| positions[binding] < position));
            names.entry(name.clone()).or_default().last_binding = all.last().copied();
            if all.is_empty() {
                bindings.remove(name);
            }
        }
        for name in entry.defines.iter().map(|(name, _)| name).chain(&entry.binds) {
            let known = names.entry(name.clone()).or_default();
            known.items.iter_mut().for_each(|slot| _ = slot.take_if(|defined| *defined == item));
            if *known == Definitions::default() {
                names.remove(name);
            }
        }
        let follows = follows.remove(&item).unwrap_or_default();
        for (index, keys) in [(&mut self.users, &entry.uses), (&mut self.followers, &follows)] {
            for name in keys {
                if index.get_mut(name).is_some_and(|items| items.remove(&item) && items.is_empty()) {
                    index.remove(name);
                }
            }
        }
        positions.remove(&item);
        self.file_users.remove(&position);
        self.cycles.remove(&item);
        Removed { item, position, entry, follows }
    }

    /// Makes the top-level names that these definitions read late bound: see [`Scope::follows`].
    pub fn follow(db: &mut Database, definitions: &[ItemId]) {
        for &item in definitions {
            let scope = &SessionScope::of(db).scope;
            let reads = mentions(db, db.item(item)).reads.iter();
            let names = reads.filter(|name| scope.binding_above(item, name).is_some()).cloned().collect();
            SessionScope::edit(db, |session, _| session.add_follower(item, names));
        }
    }

    fn add_follower(&mut self, item: ItemId, names: BTreeSet<Name>) {
        if !names.is_empty() {
            names.iter().for_each(|name| _ = self.followers.entry(name.clone()).or_default().insert(item));
            self.scope.follows.insert(item, names);
        }
    }

    /// Lets the followers see the bindings above `position`, and no others.
    pub fn set_horizon(db: &mut Database, position: usize) {
        SessionScope::edit(db, |session, _| session.scope.horizon = position);
    }

    /// Past every item.
    pub fn end(&self) -> usize {
        self.next_position
    }

    /// Whether `statement` binds a name that a definition follows.
    pub fn is_followed(&self, statement: ItemId) -> bool {
        self.entries[&statement].binds.iter().any(|name| self.followers.contains_key(name))
    }

    /// `changed`, and every definition whose meaning may depend on one of them, in order.
    pub fn affected_by(db: &Database, changed: &[ItemId]) -> Vec<ItemId> {
        let session = SessionScope::of(db);
        let users = |name: &Name| session.users.get(name).into_iter().flatten();
        let (mut waiting, mut found, mut has_impl) = (changed.to_vec(), BTreeMap::new(), false);
        while let Some(item) = waiting.pop() {
            let Some(entry) = session.entries.get(&item) else { continue };
            if found.insert(session.scope.positions[&item], item).is_some() {
                continue;
            }
            waiting.extend(entry.defines.iter().flat_map(|(name, _)| users(name)));
            waiting.extend(entry.binds.iter().filter_map(|name| session.followers.get(name)).flatten());
            // Nothing names an impl. Its callers name its schema, or get a value of it from an import or a binding.
            if let ItemKind::Impl(implementation) = &parsed(db, db.item(item)).item.kind
                && let TypeKind::Named { module, name, .. } = &implementation.schema.kind
            {
                waiting.extend(users(&module.as_ref().unwrap_or(name).name));
                if !std::mem::replace(&mut has_impl, true) {
                    waiting.extend(session.scope.follows.keys());
                }
            }
        }
        found.into_values().collect()
    }

    pub fn has_cycles(&self) -> bool {
        !self.cycles.is_empty()
    }

    /// Recomputes the cycles among `affected`. It comes from [`SessionScope::affected_by`], so it holds whole cycles.
    pub fn find_cycles(db: &mut Database, affected: &[ItemId]) {
        let session = SessionScope::of(db);
        let present = Vec::from_iter(affected.iter().copied().filter(|item| session.entries.contains_key(item)));
        let cycles = cycles_among(db, &present);
        if present.iter().any(|item| cycles.get(item) != session.cycles.get(item)) {
            SessionScope::edit(db, |session, _| {
                present.iter().for_each(|item| _ = session.cycles.remove(item));
                session.cycles.extend(cycles);
            });
        }
    }

    pub(super) fn file_users(&self) -> Vec<ItemId> {
        self.file_users.values().copied().collect()
    }
}
