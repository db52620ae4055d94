//! Module scopes: the item or top-level binding that each free name refers to. It needs no types.

mod components;
mod cycles;
mod mentions;
mod saves;
mod session;
mod similar;

use std::collections::BTreeSet;

use cg_resolve::lone_dims;
use cg_source::{ItemId, Name};
use cg_syntax::TokenKind;
use cg_syntax::ast::{self, ItemKind};
pub(crate) use components::components;
pub(crate) use cycles::{bindings_behind, cycle_of, feeds_impl};
pub(crate) use mentions::Mentions;
use rustc_hash::FxHashMap;
pub(crate) use saves::{is_same_path, saved_before, writers_above};
pub(crate) use session::{Removed, SessionScope};
pub(crate) use similar::similar;

use crate::db::{Db, Item, Module};
use crate::syntax::Syntax;

/// Types and values have separate namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Namespace {
    Types,
    Values,
    Tests,
    /// Named `Contract for Schema`.
    Impls,
}

/// The name that an item other than a statement declares, and its namespaces.
pub(crate) fn declared_name(item: &ast::Item) -> Option<(ast::Ident, &'static [Namespace])> {
    Some(match &item.kind {
        ItemKind::Import(import) => (import.rename.clone().unwrap_or_else(|| stem(&import.path)), &[Namespace::Values]),
        ItemKind::Dim { name, .. } | ItemKind::Graph(ast::Graph { name, .. }) => (name.clone(), &[Namespace::Values]),
        ItemKind::Storage { name, .. }
        | ItemKind::Alias { name, .. }
        | ItemKind::Schema(ast::Schema { name, .. })
        | ItemKind::Contract(ast::Contract { name, .. }) => (name.clone(), &[Namespace::Types]),
        ItemKind::Test { name, .. } => (name.clone(), &[Namespace::Tests]),
        ItemKind::Error { name } => (name.clone()?, &[Namespace::Types, Namespace::Values]),
        ItemKind::Impl(implementation) => {
            let (contract, schema) = impl_names(implementation)?;
            let span = implementation.contract.span.to(implementation.schema.span);
            (ast::Ident { name: format!("{contract} for {schema}").into(), span }, &[Namespace::Impls])
        }
        ItemKind::Statement(_) => return None,
    })
}

/// The names of an impl's contract and schema.
fn impl_names(implementation: &ast::Impl) -> Option<(&Name, &Name)> {
    match (&implementation.contract.kind, &implementation.schema.kind) {
        (ast::TypeKind::Named { name: contract, .. }, ast::TypeKind::Named { name: schema, .. }) => {
            Some((&contract.name, &schema.name))
        }
        _ => None,
    }
}

fn stem(path: &ast::Ident) -> ast::Ident {
    let stem = std::path::Path::new(path.name.as_str()).file_stem().unwrap_or_default();
    ast::Ident { name: stem.to_string_lossy().into(), span: path.span }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Import,
    Dim,
    Type,
    Contract,
    Impl,
    Graph,
    Test,
    Statement,
    /// An item that failed to parse.
    Broken,
}

pub(crate) fn kind(db: &dyn Db, item: Item) -> Kind {
    outline(db, item).0
}

pub(crate) fn declares(db: &dyn Db, item: Item) -> &Declares {
    &outline(db, item).1
}

#[salsa::tracked]
fn outline(db: &dyn Db, item: Item) -> (Kind, Declares) {
    let syntax = item.base(db).as_ref().map_or_else(|| item.syntax(db), |base| &base.syntax);
    // The built-ins have no errors, so one need not be parsed until it is used.
    if db.is_built_in(item.module(db))
        && let (Some(TokenKind::Graph), name) = cg_syntax::key(&syntax.tokens)
    {
        return (Kind::Graph, Declares::Item(name, &[Namespace::Values]));
    }
    (kind_of(&syntax.parsed().item), declared_by(syntax))
}

fn kind_of(item: &ast::Item) -> Kind {
    match item.kind {
        ItemKind::Import(_) => Kind::Import,
        ItemKind::Dim { .. } => Kind::Dim,
        ItemKind::Storage { .. } | ItemKind::Alias { .. } | ItemKind::Schema(_) => Kind::Type,
        ItemKind::Graph(_) => Kind::Graph,
        ItemKind::Test { .. } => Kind::Test,
        ItemKind::Statement(_) => Kind::Statement,
        ItemKind::Contract(_) => Kind::Contract,
        ItemKind::Impl(_) => Kind::Impl,
        ItemKind::Error { .. } => Kind::Broken,
    }
}

/// What an item adds to its module's scope. Most edits leave it the same, and so leave the scope alone.
#[derive(Debug, PartialEq)]
pub(crate) enum Declares {
    Item(Name, &'static [Namespace]),
    Statement { binds: Vec<Name>, mutable: bool, dims: BTreeSet<Name>, assigns: BTreeSet<Name> },
    Nothing,
}

impl Declares {
    fn may_name_size(&self, name: &Name) -> bool {
        matches!(self, Declares::Statement { binds, dims, .. } if dims.contains(name) && !binds.contains(name))
    }
}

fn declared_by(syntax: &Syntax) -> Declares {
    let tree = &syntax.parsed().item;
    let ItemKind::Statement(statement) = &tree.kind else {
        return declared_name(tree).map_or(Declares::Nothing, |(ident, spaces)| Declares::Item(ident.name, spaces));
    };
    let assigns = syntax.mentions().assigns.clone();
    match &statement.kind {
        ast::StatementKind::Let { mutable, pattern, ty, .. } => Declares::Statement {
            binds: pattern.names().into_iter().map(|ident| ident.name.clone()).collect(),
            mutable: *mutable,
            dims: ty.as_deref().into_iter().flat_map(lone_dims).map(|ident| ident.name).collect(),
            assigns,
        },
        _ => Declares::Statement { binds: Vec::new(), mutable: false, dims: BTreeSet::new(), assigns },
    }
}

pub(crate) fn mentions(db: &dyn Db, item: Item) -> &Mentions {
    crate::revision::confined_base(db, item).map_or_else(|| item.syntax(db), |base| &base.syntax).mentions()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    pub names: FxHashMap<Name, Definitions>,
    /// For each name, the statements that bind or assign it, in order.
    pub bindings: FxHashMap<Name, Vec<ItemId>>,
    /// Increasing in source order. In a session they have gaps.
    pub positions: FxHashMap<ItemId, usize>,
    /// For each schema's name, the names of the contracts that it implements.
    impls: FxHashMap<Name, BTreeSet<Name>>,
    /// The top-level names that each of a session's definitions reads. They are late bound: each resolves to its last
    /// binding before the position `horizon`, wherever the definition is.
    follows: FxHashMap<ItemId, BTreeSet<Name>>,
    horizon: usize,
}

/// The first item of a name in each namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Definitions {
    items: [Option<ItemId>; 4],
    /// The last statement that binds or assigns it.
    pub last_binding: Option<ItemId>,
}

impl Definitions {
    fn is_only_a_test(&self) -> bool {
        self.get(Namespace::Types).or(self.get(Namespace::Values)).or(self.last_binding).is_none()
    }

    pub fn get(&self, namespace: Namespace) -> Option<ItemId> {
        self.items[namespace as usize]
    }
}

pub(crate) fn scope(db: &dyn Db, module: Module) -> &Scope {
    db.session_scope(module).map_or_else(|| file_scope(db, module), |session| &session.scope)
}

#[salsa::tracked]
fn file_scope(db: &dyn Db, module: Module) -> Scope {
    let mut scope = Scope::default();
    for (position, &id) in module.items(db).iter().enumerate() {
        scope.positions.insert(id, position);
        if let Declares::Item(name, namespaces) = declares(db, db.item(id)) {
            scope.define(id, name, namespaces);
        }
    }
    for &id in module.items(db) {
        scope.bind(id, scope.bound_by(db, id, &|_| false));
    }
    scope
}

impl Scope {
    fn define(&mut self, item: ItemId, name: &Name, namespaces: &[Namespace]) {
        let definitions = self.names.entry(name.clone()).or_default();
        namespaces.iter().for_each(|&namespace| _ = definitions.items[namespace as usize].get_or_insert(item));
        if let ([Namespace::Impls], Some((contract, schema))) = (namespaces, name.split_once(" for ")) {
            self.impls.entry(schema.into()).or_default().insert(contract.into());
        }
    }

    /// The names that `statement` binds or assigns, if it comes next. A size that an `outdated` statement named may be
    /// named anew.
    fn bound_by(&self, db: &dyn Db, statement: ItemId, is_outdated: &dyn Fn(ItemId) -> bool) -> BTreeSet<Name> {
        let Declares::Statement { binds, dims, assigns, .. } = declares(db, db.item(statement)) else {
            return BTreeSet::new();
        };
        let is_new = |name: &&Name| {
            let is_old_size = |&last: &ItemId| is_outdated(last) && declares(db, db.item(last)).may_name_size(name);
            let known = self.names.get(*name).copied().unwrap_or_default();
            Definitions { last_binding: known.last_binding.filter(|last| !is_old_size(last)), ..known }.is_only_a_test()
        };
        let is_var = |name: &&Name| {
            let last = self.names.get(*name).and_then(|known| known.last_binding);
            matches!(last.map(|last| declares(db, db.item(last))), Some(Declares::Statement { binds, mutable, assigns, .. })
                if if binds.contains(name) { *mutable } else { assigns.contains(*name) })
        };
        binds.iter().chain(dims.iter().filter(is_new)).chain(assigns.iter().filter(is_var)).cloned().collect()
    }

    fn bind(&mut self, statement: ItemId, names: impl IntoIterator<Item = Name>) {
        for name in names {
            self.names.entry(name.clone()).or_default().last_binding = Some(statement);
            self.bindings.entry(name).or_default().push(statement);
        }
    }

    pub fn binding_above(&self, item: ItemId, name: &str) -> Option<ItemId> {
        let is_followed = self.follows.get(&item).is_some_and(|names| names.contains(name));
        let position = if is_followed { self.horizon } else { *self.positions.get(&item)? };
        let bindings = self.bindings.get(name)?;
        bindings[..bindings.partition_point(|binding| self.positions[binding] < position)].last().copied()
    }

    pub fn has_impls(&self) -> bool {
        !self.impls.is_empty()
    }

    /// The impls for a schema of this name, each with the name of its contract.
    pub fn impls_for(&self, schema: &Name) -> impl Iterator<Item = (Name, ItemId)> {
        self.impls.get(schema).into_iter().flatten().filter_map(move |contract| {
            let known = self.names.get(format!("{contract} for {schema}").as_str())?;
            Some((contract.clone(), known.get(Namespace::Impls)?))
        })
    }
}

/// The items of `module` that may import or save a file, in order.
fn file_users(db: &dyn Db, module: Module) -> Vec<ItemId> {
    db.session_scope(module).map_or_else(|| module.items(db).clone(), SessionScope::file_users)
}

// Inference uses these narrow queries instead of the whole scope, so that it reruns only when one of them changes.

pub(crate) fn definition(db: &dyn Db, module: Module, name: Name, namespace: Namespace) -> Option<ItemId> {
    definitions(db, module, name)?.get(namespace)
}

pub(crate) fn last_binding(db: &dyn Db, module: Module, name: Name) -> Option<ItemId> {
    definitions(db, module, name)?.last_binding
}

fn definitions(db: &dyn Db, module: Module, name: Name) -> Option<Definitions> {
    // No answer about the built-ins ever changes.
    if db.is_built_in(module) {
        scope(db, module).names.get(&name).copied()
    } else {
        user_definitions(db, module, name)
    }
}

#[salsa::tracked(returns(copy))]
fn user_definitions(db: &dyn Db, module: Module, name: Name) -> Option<Definitions> {
    scope(db, module).names.get(&name).copied()
}

#[salsa::tracked(returns(copy))]
pub(crate) fn binding_above(db: &dyn Db, item: Item, name: Name) -> Option<ItemId> {
    scope(db, item.module(db)).binding_above(item.id(db), &name)
}

/// Whether the annotation of `statement` gives a size this name.
#[salsa::tracked(returns(copy))]
pub(crate) fn names_size(db: &dyn Db, statement: Item, name: Name) -> bool {
    let bindings = || scope(db, statement.module(db)).bindings.get(&name);
    declares(db, statement).may_name_size(&name) && bindings().is_some_and(|all| all.contains(&statement.id(db)))
}

#[salsa::tracked(returns(copy))]
pub(crate) fn is_above(db: &dyn Db, statement: Item, item: Item) -> bool {
    let positions = &scope(db, item.module(db)).positions;
    // A statement of another module is not in this one's order, and runs when it is needed.
    positions.get(&statement.id(db)) < positions.get(&item.id(db))
}

#[salsa::tracked]
pub(crate) fn impls_for(db: &dyn Db, module: Module, schema: Name) -> Vec<(Name, ItemId)> {
    scope(db, module).impls_for(&schema).collect()
}

#[salsa::tracked]
pub(crate) fn imports(db: &dyn Db, module: Module) -> Vec<Module> {
    let items = file_users(db, module).into_iter().map(|id| db.item(id)).filter(|&item| kind(db, item) == Kind::Import);
    items.filter_map(|item| item.imported(db).clone()?.ok()).collect()
}
