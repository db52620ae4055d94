//! Top-level statements, and the bindings that pass from them to other items.

use std::collections::BTreeSet;
use std::sync::Arc;

use cg_ir::{Function, Global};
use cg_source::{Code, ItemId, Name, Span, TokenSpan};
use cg_syntax::ast;
use cg_types::Var;
use rustc_hash::FxHashMap;

use super::{Checker, Inferred, Known, Number, Unit, Value, forget};
use crate::interface::{Export, Interface, Signature, Statement, Subject};
use crate::{db, names};

/// What an item reads of the top level, itself or through calls.
#[derive(Clone, PartialEq, Default)]
pub(super) struct Reads {
    pub statements: BTreeSet<ItemId>,
    /// Each name, with the statement that bound it.
    pub bindings: BTreeSet<(Name, ItemId)>,
    /// A `var` that any of them depends on.
    pub var: Option<Name>,
    pub is_cycle_reported: bool,
}

impl<'db> Checker<'db> {
    pub(super) fn top_level_statement(&mut self, statement: &ast::Statement) -> (Interface, Option<Arc<Function>>) {
        // The `var`s that it assigns become locals, which it exports as new bindings.
        for name in &names::mentions(self.db, self.home()).assigns {
            let Some(source) = self.find_binding(name) else { continue };
            if let Ok((_, export)) = self.export(source, name, statement.span)
                && export.mutable
            {
                let value = self.top_level_binding(source, name, TokenSpan::default());
                let value = value.unwrap_or(Value::error(statement.span));
                self.locals.provide(name.clone(), value, export.declared, Some(export.ty.clone()));
            }
        }
        let shown = self.statement(statement, None).and_then(|shown| self.cx.materialise(&shown));
        let shown = shown.unwrap_or(Value::unit(statement.span));

        let stack = self.locals.iter().enumerate();
        let last: FxHashMap<&Name, usize> = stack.clone().map(|(position, local)| (&local.name, position)).collect();
        let bound: Vec<_> =
            stack.filter_map(|(position, local)| (last[&local.name] == position).then_some(local)).collect();
        // Only a size that has been given a name outlives its statement, as a binding of that name.
        let is_lost = |var: &Var| {
            let own = Known::Numbers(Arc::new([Number::Int(cg_types::Dim::var(var.clone()))]));
            let is_named =
                || bound.iter().any(|local| var.name.as_ref() == Some(&local.name) && local.value.known == own);
            var.name.is_none() || (var.item() == Some(self.item) && !is_named())
        };
        let exports = bound.iter().map(|local| {
            let known = match &local.value.known {
                Known::Numbers(numbers) if !numbers.iter().flat_map(Number::vars).any(|var| is_lost(&var)) => {
                    local.value.known.clone()
                }
                Known::Text(_) | Known::Json(_) | Known::Unordered => local.value.known.clone(),
                _ => Known::Nothing,
            };
            Export {
                name: local.name.clone(),
                ty: forget(local.var_type.as_ref().unwrap_or(&local.value.ty), is_lost),
                mutable: local.var_type.is_some(),
                declared: local.declared,
                adapts: local.value.adapts,
                known,
            }
        });
        let interface = Statement {
            exports: exports.collect(),
            shown: forget(&shown.ty, is_lost),
            saves: self.saves.clone(),
            var_read: self.reads.var.clone(),
        };
        let results: Vec<Value> = bound.iter().map(|local| local.value.clone()).chain([shown]).collect();
        (Interface::Statement(Arc::new(interface)), self.finish(Name::default(), &results))
    }

    pub(super) fn export(
        &mut self,
        statement: ItemId,
        name: &Name,
        span: TokenSpan,
    ) -> Inferred<(Global, &'db Export)> {
        let Interface::Statement(interface) = self.interface_of(statement, name, span)? else {
            return self.cx.give_up();
        };
        match interface.exports.iter().position(|export| export.name == *name) {
            Some(index) => Ok((Global { statement, index: index as u32 }, &interface.exports[index])),
            None => self.cx.give_up(),
        }
    }

    /// The value that `statement` gave `name`.
    pub(super) fn top_level_binding(&mut self, statement: ItemId, name: &Name, span: TokenSpan) -> Inferred {
        if self.unit == Unit::Declaration && self.kind(self.item) != names::Kind::Graph {
            let (_, export) = self.export(statement, name, span)?;
            if let (Known::Json(_), false) = (&export.known, export.mutable) {
                self.cx.note(span, || (Some(export.ty.clone()), Subject::Use(export.declared)));
                return Ok(Value::pending(export.ty.clone(), export.known.clone(), span));
            }
            if export.ty.has_error() {
                return self.cx.give_up();
            }
            let problem =
                self.cx.diagnostic(Code::NotConstant, span, format!("a declaration cannot read the binding `{name}`"));
            return self.cx.fail(problem.help(format!("a constant size is written `dim {name} = …`")));
        }
        let (global, export) = self.export(statement, name, span)?;
        self.cx.note(span, || (Some(export.ty.clone()), Subject::Use(export.declared)));
        if export.ty.has_error() {
            return self.cx.give_up();
        }
        if export.mutable && self.unit == Unit::Graph {
            let problem =
                self.cx.diagnostic(Code::UnavailableBinding, span, format!("a graph cannot read the `var` `{name}`"));
            return self.cx.fail(problem.label(export.declared, "declared here").help("pass it to a port instead"));
        }
        let Interface::Statement(source) = self.interface(statement) else {
            return self.cx.give_up();
        };
        self.depend_on_var(if export.mutable { Some(name) } else { source.var_read.as_ref() }, statement, name, span)?;
        self.reads.statements.insert(statement);
        self.read_binding(name, statement);
        if export.adapts && export.known != Known::Nothing {
            return Ok(Value { adapts: true, ..Value::pending(export.ty.clone(), export.known.clone(), span) });
        }
        let value = self.cx.global(global, &export.ty);
        self.cx.declared_at(&value, export.declared);
        if export.adapts {
            return self.cx.integer(&value).map(|size| Value::dim(size, span));
        }
        let has_same_type = value.ty == export.ty;
        Ok(Value { span, ..value.with_known(if has_same_type { export.known.clone() } else { Known::Nothing }) })
    }

    /// Whether the size `var` has a value at run time here.
    pub(super) fn has_value(&self, var: &Var) -> bool {
        let foreign = var.item().filter(|&owner| owner != self.item && var.name.is_some());
        self.cx.emitter.size(var).is_some() || foreign.is_some_and(|owner| self.kind(owner) == names::Kind::Statement)
    }

    /// Checks that the `let`s that a callee reads will have run, and inherits those reads.
    pub(super) fn inherit_reads(&mut self, callee: &Signature) -> Inferred<()> {
        self.depend_on_var(callee.var_read.as_ref(), callee.declared.item, &callee.name, self.cx.here)?;
        let (db, caller) = (self.db, self.db.item(self.item));
        let is_late = |&&statement: &&ItemId| {
            let statement = db.item(statement);
            statement.module(db) == caller.module(db) && !names::is_above(db, statement, caller)
        };
        if self.unit == Unit::Statement
            && let Some(&late) = callee.reads.iter().find(is_late)
            && let Interface::Statement(late) = db::interface(db, db.item(late))
            && let Some(export) = late.exports.first()
        {
            let message = format!("`{}` reads `{}`, whose `let` has not run yet", callee.name, export.name);
            let problem = self.cx.problem(Code::UnavailableBinding, message).label(export.declared, "bound here");
            let problem = problem.help("a statement may call a graph only below the `let`s that the graph reads");
            return self.cx.fail(problem);
        }
        self.reads.statements.extend(&callee.reads);
        callee.bindings.iter().for_each(|(name, statement)| self.read_binding(name, *statement));
        Ok(())
    }

    /// Notes that this item reads the `name` that `statement` bound, perhaps in a graph that it calls. A statement or
    /// a test is warned if the name has been bound again above it.
    pub(super) fn read_binding(&mut self, name: &Name, statement: ItemId) {
        let (db, item) = (self.db, self.db.item(self.item));
        if db.item(statement).module(db) != item.module(db) || !self.reads.bindings.insert((name.clone(), statement)) {
            return;
        }
        // From the tree, as the later binding may itself be waiting for this item's interface.
        let declared = |item: ItemId| match &db::parsed(db, db.item(item)).item.kind {
            ast::ItemKind::Statement(statement) => Some(Span { item, tokens: statement.span }),
            _ => None,
        };
        if matches!(self.kind(self.item), names::Kind::Statement | names::Kind::Test)
            && let Some(latest) = names::binding_above(db, item, name.clone()).filter(|&latest| latest != statement)
            && names::is_above(db, db.item(statement), db.item(latest))
            && let (Some(earlier), Some(latest)) = (declared(statement), declared(latest))
        {
            let message = format!("this call reads an earlier `{name}`, although it has been bound again");
            let problem = self.cx.problem(Code::StaleBinding, message).label(earlier, "the call reads this");
            let help = format!("a graph reads the `let` above its definition; pass `{name}` to a port instead");
            self.cx.diagnostics.warn(problem.label(latest, "bound again here").help(help));
        }
    }

    /// Notes that `name`, from the item `source`, depends on `var`. Only the file's own script runs its `var`s.
    fn depend_on_var(&mut self, var: Option<&Name>, source: ItemId, name: &Name, span: TokenSpan) -> Inferred<()> {
        let Some(var) = var else { return Ok(()) };
        let is_imported = self.db.item(source).module(self.db) != self.db.item(self.item).module(self.db);
        if self.unit == Unit::Standalone || is_imported {
            let message = match var == name {
                true => format!("`{name}` is a `var`, which cannot be read here"),
                false => format!("`{name}` depends on the `var` `{var}`, and so cannot be used here"),
            };
            let help =
                "tests, imports and `--graph` run only the `let`s that they read, and not the rest of the script";
            return self.cx.fail(self.cx.diagnostic(Code::UnavailableBinding, span, message).help(help));
        }
        self.reads.var.get_or_insert_with(|| var.clone());
        Ok(())
    }
}
