//! From a name to what it means: a local, a top-level binding, an item, an import's member or a built-in.

use std::path::PathBuf;

use cg_source::{Code, ItemId, Name, TokenSpan};
use cg_syntax::ast::{self, Expr, ExprKind, Ident};
use cg_types::{Dim, Storage, Type, VarKind};

use super::{Checker, Inferred, Unit, Value};
use crate::db::{self, Item, Module};
use crate::interface::{Interface, Subject};
use crate::names::{self, Kind, Namespace};

impl<'db> Checker<'db> {
    /// The item whose text is being walked.
    pub(super) fn home(&self) -> Item {
        self.db.item(self.expansion.unwrap_or(self.item))
    }

    pub(super) fn module(&self) -> Module {
        self.home().module(self.db)
    }

    /// Where the user's relative paths start.
    pub(super) fn folder(&self) -> PathBuf {
        self.db.item(self.item).folder(self.db).clone()
    }

    pub(super) fn is_built_in(&self, item: ItemId) -> bool {
        self.db.is_built_in(self.db.item(item).module(self.db))
    }

    pub(super) fn kind(&self, item: ItemId) -> Kind {
        names::kind(self.db, self.db.item(item))
    }

    pub(super) fn defined(&self, module: Module, name: &Name, namespace: Namespace) -> Option<ItemId> {
        names::definition(self.db, module, name.clone(), namespace)
    }

    pub(super) fn built_in_item(&self, name: &Name, namespace: Namespace) -> Option<ItemId> {
        let is_own = || self.db.is_built_in(self.module()) || self.module().is_standard(self.db);
        let is_private = name.starts_with('_') && !self.cx.dialect.sees_private_graphs() && !is_own();
        self.defined(self.db.prelude(), name, namespace).filter(|_| !is_private)
    }

    /// The user's item of this name, or else the built-in one.
    pub(super) fn find_item(&self, name: &Name, namespace: Namespace) -> Option<ItemId> {
        self.defined(self.module(), name, namespace).or_else(|| self.built_in_item(name, namespace))
    }

    /// The statement whose binding of `name` is in scope. A test sees those below it too.
    pub(super) fn find_binding(&self, name: &Name) -> Option<ItemId> {
        let last = names::last_binding(self.db, self.module(), name.clone())?;
        let is_test = self.unit == Unit::Standalone && self.cx.is_written_here();
        names::binding_above(self.db, self.home(), name.clone()).or(is_test.then_some(last))
    }

    /// The interface of an item that is named at `span`, unless that item depends on this one.
    pub(super) fn interface_of(&mut self, item: ItemId, name: &Name, span: TokenSpan) -> Inferred<&'db Interface> {
        let cycle = (!self.is_built_in(item)).then(|| names::cycle_of(self.db, self.db.item(self.item)).as_ref());
        let Some(cycle) = cycle.flatten().filter(|cycle| cycle.members.contains(&item)) else {
            return Ok(db::interface(self.db, self.db.item(item)));
        };
        if cycle.reporter != self.item || std::mem::replace(&mut self.reads.is_cycle_reported, true) {
            return self.cx.give_up();
        }
        let recursion = |how: &str| {
            let message = format!("`{name}` {how}, and recursion is not allowed");
            self.cx.diagnostic(Code::Cycle, span, message).help("use a `for` or `while` loop")
        };
        let problem = match self.unit {
            Unit::Statement => {
                let message = format!("`{name}` reads a `let` that has not run yet");
                let help = "a statement may call a graph only below the `let`s that the graph reads";
                self.cx.diagnostic(Code::UnavailableBinding, span, message).help(help)
            }
            Unit::Graph => recursion(if item == self.item { "calls itself" } else { "leads back to this graph" }),
            _ => self.cx.diagnostic(Code::Cycle, span, format!("a cycle: `{name}` is defined in terms of itself")),
        };
        self.cx.fail(problem)
    }

    /// The value of a name.
    pub(super) fn name(&mut self, name: &Name, written: TokenSpan) -> Inferred {
        let span = self.cx.shown(written);
        if let Some(position) = self.locals.find(name, written) {
            self.note_capture(position);
            let local = &mut self.locals[position];
            local.used = true;
            let (value, declared) = (local.value.clone(), local.declared);
            self.cx.note(span, || (Some(value.ty.clone()), Subject::Use(declared)));
            return if value.ty.has_error() { self.cx.give_up() } else { Ok(value) };
        }
        let item = self.defined(self.module(), name, Namespace::Values);
        if self.in_ports && !item.is_some_and(|item| matches!(self.kind(item), Kind::Dim | Kind::Broken)) {
            return Ok(self.declare_size(&Ident { name: name.clone(), span }, VarKind::Size).1);
        }
        if let Some(statement) = self.find_binding(name).filter(|_| !self.in_ports) {
            return self.top_level_binding(statement, name, span);
        }
        if let Some(item) = item.filter(|&item| matches!(self.kind(item), Kind::Dim | Kind::Broken)) {
            return self.item_value(item, name, span);
        }
        if let Some(storage) = self.storage_value(name, span) {
            return storage;
        }
        match item.or_else(|| self.built_in_item(name, Namespace::Values)) {
            Some(item) => self.item_value(item, name, span),
            None => Err(self.unknown_name(name, span, Namespace::Values)),
        }
    }

    /// A storage that is named as an argument, if there is one of this name.
    pub(super) fn storage_value(&mut self, name: &Name, span: TokenSpan) -> Option<Inferred> {
        let storage = match (self.locals.storages.get(name), self.find_item(name, Namespace::Types)) {
            (Some(variable), _) => variable.clone(),
            (None, Some(item)) => return Some(self.item_value(item, name, span)),
            (None, None) => Storage::named(name).filter(|storage| *storage != Storage::Address)?,
        };
        Some(Ok(Value::storage_argument(storage, span)))
    }

    fn item_value(&mut self, item: ItemId, name: &Name, span: TokenSpan) -> Inferred {
        self.cx.note(span, || (None, Subject::Item(item)));
        let (what, help) = match self.kind(item) {
            Kind::Graph => ("a graph", format!("call it: `{name}(…)`")),
            Kind::Import => ("an import", format!("name one of its members: `{name}.…`")),
            _ => match self.interface_of(item, name, span)? {
                Interface::Dim(size) => return Ok(Value::dim(Dim::from(*size), span)),
                Interface::Storage(storage) => return Ok(Value::storage_argument(storage.clone(), span)),
                Interface::Alias(Type::Tensor(tensor)) if tensor.shape.is_scalar() => {
                    return Ok(Value::storage_argument(tensor.storage.clone(), span));
                }
                Interface::Alias(_) => ("a type", format!("to check a value against it, write `… as {name}`")),
                Interface::Contract(_) => ("a contract", "pass a value of a schema that has an impl of it".to_owned()),
                Interface::Schema(_) => ("a schema", format!("make a value of it: `{name}(…)`")),
                _ => return self.cx.give_up(),
            },
        };
        let message = format!("expected a value, but `{name}` is {what}");
        self.cx.fail(self.cx.diagnostic(Code::TypeMismatch, span, message).help(help))
    }

    /// The module that `expr` names, if it names an import that no binding shadows.
    pub(super) fn module_named(&mut self, expr: &Expr) -> Option<Inferred<Module>> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        let is_shadowed = self.locals.find(name, expr.span).is_some() || self.find_binding(name).is_some();
        match is_shadowed && !(self.cx.dialect.reserves_onnx() && name == "onnx") {
            true => None,
            false if name == "onnx" && self.defined(self.module(), name, Namespace::Values).is_none() => {
                Some(Ok(self.db.operators()))
            }
            false => self.import_named(name, expr.span),
        }
    }

    /// Reports `owner.member` where a binding hides the import that has such a member, and has none itself.
    pub(super) fn refuse_hidden_import(&mut self, owner: &Expr, value: &Value, member: &Ident) -> Inferred<()> {
        let ExprKind::Name(name) = &owner.kind else { return Ok(()) };
        let import = self.defined(self.module(), name, Namespace::Values).filter(|&it| self.kind(it) == Kind::Import);
        let Some((import, Some(&Ok(module)))) = import.map(|it| (it, self.db.item(it).imported(self.db).as_ref()))
        else {
            return Ok(());
        };
        let is_imported =
            [Namespace::Values, Namespace::Types].iter().any(|&it| self.defined(module, &member.name, it).is_some());
        if !is_imported || self.has_method(value, &member.name) {
            return Ok(());
        }
        let message = format!("the binding `{name}` hides the import `{name}`, which is what has `{}`", member.name);
        let tokens = names::declared_name(self.tree(import)).map(|(ident, _)| ident.span).unwrap_or_default();
        let problem = self.cx.diagnostic(Code::UnknownSlot, self.cx.shown(member.span), message);
        let problem = problem.label(cg_source::Span { item: import, tokens }, "the import");
        self.cx.fail(problem.help("rename the binding, or give the import another name with `as`"))
    }

    pub(super) fn import_named(&mut self, name: &Name, span: TokenSpan) -> Option<Inferred<Module>> {
        let import =
            self.defined(self.module(), name, Namespace::Values).filter(|&it| self.kind(it) == Kind::Import)?;
        self.cx.note(span, || (None, Subject::Item(import)));
        Some(match self.db.item(import).imported(self.db) {
            Some(Ok(module)) => Ok(*module),
            _ => self.cx.give_up(),
        })
    }

    /// The value of `module.name`.
    pub(super) fn member(&mut self, module: Module, ident: &Ident) -> Inferred {
        let (name, span) = (&ident.name, self.cx.shown(ident.span));
        if module == self.db.operators() && name.starts_with('_') {
            return Err(self.unknown_operator(ident));
        }
        if let Some(statement) = names::last_binding(self.db, module, name.clone()) {
            return self.top_level_binding(statement, name, span);
        }
        match self.defined(module, name, Namespace::Values).or_else(|| self.defined(module, name, Namespace::Types)) {
            Some(item) => self.item_value(item, name, span),
            None => Err(self.unknown_member(module, ident)),
        }
    }

    pub(super) fn interface(&self, item: ItemId) -> &'db Interface {
        db::interface(self.db, self.db.item(item))
    }

    pub(super) fn tree(&self, item: ItemId) -> &'db ast::Item {
        &db::parsed(self.db, self.db.item(item)).item
    }
}
