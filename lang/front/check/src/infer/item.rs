//! Checking one item, of whatever kind.

use std::sync::Arc;

use cg_ir::{Function, with_stack};
use cg_source::{Code, Diagnostic, Name};
use cg_syntax::ast::{self, ItemKind};

use super::{Checker, Goal, Inferred, Unit, Value};
use crate::activity::GradientUses;
use crate::db::{self, Db, ImportFault, Item};
use crate::instances::Body;
use crate::interface::{Interface, Need, Note, RequirementOrigin, Subject};
use crate::names::{self, Kind, declared_name};

#[derive(Debug, PartialEq)]
pub(crate) struct Checked {
    pub interface: Interface,
    pub function: Option<Arc<Function>>,
    pub diagnostics: Vec<Diagnostic>,
    /// One for each of a graph's requirements. They move with edits to the body, so they stay out of the interface.
    pub origins: Vec<RequirementOrigin>,
    pub needs: Vec<Need>,
    pub body: Body,
    pub gradients: GradientUses,
}

pub(crate) fn check_item(db: &dyn Db, item: Item, goal: Goal, keep_notes: bool) -> (Checked, Vec<Note>) {
    let unit = match names::kind(db, item) {
        Kind::Graph => Unit::Graph,
        Kind::Test => Unit::Standalone,
        Kind::Statement => Unit::Statement,
        Kind::Import | Kind::Dim | Kind::Type | Kind::Contract | Kind::Impl | Kind::Broken => Unit::Declaration,
    };
    let parsed = db::parsed(db, item);
    let mut checker = Checker::new(db, item.id(db), unit, goal);
    checker.cx.diagnostics.replace_notes(keep_notes.then(Vec::new));
    if !parsed.diagnostics.is_empty() {
        checker.cx.diagnostics.fail_quietly();
    }
    let (interface, function) = with_stack(|| checker.check(&parsed.item));
    let function = function.filter(|_| goal == Goal::Ir);
    checker.drop_repeats();
    let gradients = checker.take_gradients();
    let origins = checker.cx.constraints.requirements().iter().map(|(_, origin)| *origin).collect();
    let (body, Checker { mut cx, impls, .. }) = (checker.take_body(), checker);
    let (diagnostics, notes) = (cx.diagnostics.take(), cx.diagnostics.replace_notes(None));
    (
        Checked { interface, function, diagnostics, origins, needs: impls.needs, body, gradients },
        notes.unwrap_or_default(),
    )
}

/// The interface of a contract or an impl.
pub(crate) fn check_header(db: &dyn Db, item: Item) -> Interface {
    let mut checker = Checker::new(db, item.id(db), Unit::Declaration, Goal::Ir);
    with_stack(|| match &db::parsed(db, item).item.kind {
        ItemKind::Contract(contract) => checker.contract_item(contract, false),
        ItemKind::Impl(implementation) => checker.impl_item(implementation, false).unwrap_or(Interface::Nothing),
        _ => Interface::Nothing,
    })
}

impl Checker<'_> {
    pub(super) fn check(&mut self, item: &ast::Item) -> (Interface, Option<Arc<Function>>) {
        self.check_name(item);
        if let (true, ItemKind::Graph(graph)) = (self.is_built_in(self.item), &item.kind) {
            return (self.built_in_header(graph), None);
        }
        self.with_attributes(&item.attributes, |this| {
            let declared = match &item.kind {
                ItemKind::Graph(graph) => {
                    let (signature, function) = this.graph(graph);
                    return (Interface::Graph(signature), function);
                }
                ItemKind::Statement(statement) => return this.top_level_statement(statement),
                ItemKind::Test { name, body } => {
                    _ = this.body_value(body, None);
                    return (Interface::Nothing, this.finish(name.name.clone(), &[Value::unit(body.span)]));
                }
                ItemKind::Import(import) => this.import(import),
                ItemKind::Dim { value, .. } => this.dim_item(value),
                ItemKind::Storage { name, parent } => this.storage_item(name, parent),
                ItemKind::Alias { target, .. } => this.alias_item(target),
                ItemKind::Schema(schema) => Ok(this.schema_item(schema)),
                ItemKind::Contract(contract) => Ok(this.contract_item(contract, true)),
                ItemKind::Impl(implementation) => this.impl_item(implementation, true),
                ItemKind::Error { .. } => this.cx.give_up(),
            };
            (declared.unwrap_or(Interface::Nothing), None)
        })
    }

    fn check_name(&mut self, item: &ast::Item) {
        let Some((ident, namespaces)) = declared_name(item) else { return };
        let (own, name) = (self.item, &ident.name);
        self.cx.here = ident.span;
        self.cx.note(ident.span, || (None, Subject::Item(own)));
        let first = self.defined(self.module(), name, namespaces[0]).filter(|&first| first != own);
        if let Some(first) = first.filter(|_| !self.cx.diagnostics.has_failed()) {
            let mut problem = self.cx.problem(Code::DuplicateName, format!("`{name}` is defined twice"));
            if let Some((earlier, _)) = declared_name(self.tree(first)) {
                problem = problem.label(cg_source::Span { item: first, tokens: earlier.span }, "first defined here");
            }
            self.cx.report(problem);
        }
    }

    fn import(&mut self, import: &ast::Import) -> Inferred<Interface> {
        let (path, span) = (&import.path.name, import.path.span);
        match self.home().imported(self.db) {
            Some(Err(ImportFault::Unreadable(reason))) => {
                self.cx.error_at(Code::ImportFailed, span, format!("cannot import `{path}`: {reason}"))
            }
            Some(Err(ImportFault::Cycle)) => {
                self.cx.error_at(Code::Cycle, span, format!("a cycle of imports: `{path}` leads back to this file"))
            }
            _ => Ok(Interface::Nothing),
        }
    }

    /// The finished function, unless anything failed.
    pub(super) fn finish(&mut self, name: Name, results: &[Value]) -> Option<Arc<Function>> {
        let results = results.iter().map(|result| self.cx.ir(result)).collect::<Inferred<_>>().ok()?;
        let storages =
            self.cx.constraints.generics().iter().filter(|it| it.bound.is_some()).map(|it| it.var.clone()).collect();
        let mut function = self.cx.emitter.finish(name, storages, results);
        if self.impls.instance.is_some() {
            function.types.iter_mut().for_each(|ty| *ty = self.cx.type_args.ty(ty));
        }
        let function = Arc::new(function);
        self.gradients
            .uses
            .requests
            .iter_mut()
            .for_each(|request| _ = request.function.get_or_insert(function.clone()));
        (!self.cx.diagnostics.has_failed()).then_some(function)
    }
}
