//! Blocks, statements and `let`.

use cg_source::{Code, TokenSpan};
use cg_syntax::ast::{self, Expr, Ident, Pattern, Statement, StatementKind, TypeExpr, TypeKind};
use cg_types::{Condition, Dim, Relation, Storage, Type, VarKind};

use super::bind::Binder;
use super::coerce::Wanted;
use super::locals::Local;
use super::type_expr::Abstract;
use super::{Checker, Inferred, Known, Value, counted, forget};
use crate::db::Records;
use crate::interface::{Generic, Interface, Subject};
use crate::names::{self, Namespace};

impl Checker<'_> {
    /// A statement that fails gives the error type only to the names that it binds.
    pub(super) fn block(&mut self, block: &ast::Block, hint: Option<&Type>) -> Inferred {
        self.scoped(|this| {
            let end = TokenSpan { start: block.span.end.saturating_sub(1), end: block.span.end };
            let mut value = Ok(Value::unit(this.cx.shown(end)));
            for (index, statement) in block.statements.iter().enumerate() {
                value = this.statement(statement, hint.filter(|_| index + 1 == block.statements.len()));
                // A built-in is one operation to its user, and so has one error.
                if value.is_err() && !this.cx.is_written_here() {
                    break;
                }
            }
            value
        })
    }

    pub(super) fn statement(&mut self, statement: &Statement, hint: Option<&Type>) -> Inferred {
        self.pause_before(statement);
        let span = self.cx.shown(statement.span);
        let result = self.with_attributes(&statement.attributes, |this| {
            this.at(span, |this| {
                match &statement.kind {
                    StatementKind::Expr(expr) => return this.expr(expr, hint),
                    StatementKind::Let { mutable, pattern, ty, value } => {
                        this.let_statement(*mutable, pattern, ty.as_deref(), value)
                    }
                    StatementKind::Assign { target, op, value } => this.assign(target, *op, value),
                    StatementKind::For { pattern, over, body } => {
                        this.with_exits(body, |this| this.widened_loop(|this| this.for_loop(pattern, over, body)))
                    }
                    StatementKind::While { condition, body } => {
                        let looped =
                            this.with_exits(body, |this| this.widened_loop(|this| this.while_loop(condition, body)));
                        this.note_endless(condition, body);
                        looped
                    }
                    StatementKind::Exit { kind, .. } => this.misplaced_exit(*kind, statement.span),
                    StatementKind::Graph(graph) => this.local_graph(graph),
                }
                .map(|()| Value::unit(span))
            })
        });
        result.map_err(|_| self.cx.diagnostics.fail_quietly())
    }

    fn let_statement(
        &mut self,
        mutable: bool,
        pattern: &Pattern,
        annotation: Option<&TypeExpr>,
        value: &Expr,
    ) -> Inferred<()> {
        let is_made = !matches!(value.kind, ast::ExprKind::Slot { .. }) && !self.is_load(value);
        let (value, declared) = match annotation {
            Some(annotation) => self.annotated(annotation, value),
            None => (self.expr(value, None), None),
        };
        let outcome = value.as_ref().map(drop).map_err(|reported| *reported);
        // With an annotation, what follows can be checked even though the value was wrong.
        let value = value.or_else(|reported| {
            declared.clone().map(|ty| self.cx.emit(cg_ir::Op::Pack, Vec::new(), ty)).ok_or(reported)
        });
        let var_type =
            mutable.then(|| declared.unwrap_or_else(|| value.as_ref().map_or(Type::Error, |value| value.ty.clone())));
        let first = self.locals.len();
        let bound = self.bind_pattern(pattern, value, var_type);
        if self.db.records().is_some_and(|records| is_made || records == Records::All) {
            (first..self.locals.len()).for_each(|position| self.record(position));
        }
        if mutable && annotation.is_none() && self.cx.dialect.is_in_template() {
            self.allow_retyping(pattern);
        }
        outcome.and(bound)
    }

    /// Neither a built-in nor the standard library.
    fn is_users_text(&self) -> bool {
        self.cx.is_written_here() && !self.module().is_standard(self.db)
    }

    /// Lets a watcher see the value that the local at `position` has now.
    pub(super) fn record(&mut self, position: usize) {
        let Local { name, value, .. } = &self.locals[position];
        let is_tensor = |ty: &Type| ty.as_tensor().is_some_and(|it| it.storage.is(cg_types::Class::Tensor));
        let is_wanted = self.db.records().is_some_and(|records| match records {
            Records::Computed => is_tensor(&value.ty) && matches!(value.known, Known::Nothing),
            Records::All => value.ty.any(is_tensor),
        });
        let is_named = name != "_" && !name.starts_with('(');
        if let Some(ir) = value.ir.filter(|_| is_wanted && is_named && self.is_users_text()) {
            self.cx.effect(cg_ir::Op::Effect(cg_ir::Effect::Bind(name.clone())), vec![ir]);
        }
    }

    /// The value of `let …: annotation = value`, and the annotation's type. Binds the sizes that it gives names to.
    fn annotated(&mut self, annotation: &TypeExpr, value: &Expr) -> (Inferred, Option<Type>) {
        if let Some(general) = self.left_to_file(annotation, value) {
            return (self.expr(value, Some(&general)), None);
        }
        let mut names: Vec<Ident> = Vec::new();
        for ident in cg_resolve::lone_dims(annotation) {
            if !self.means_anything(&ident) && names.iter().all(|earlier| earlier.name != ident.name) {
                names.push(ident);
            }
        }
        let declare = |ident: &Ident| {
            let var = self.cx.constraints.fresh(Some(ident.name.clone()), VarKind::Size);
            Generic::plain(var, self.cx.span_of(ident.span))
        };
        let new: Vec<Generic> = names.iter().map(declare).collect();
        let written = self.scoped(|this| {
            for (ident, size) in names.iter().zip(&new) {
                let value = Value::dim(Dim::var(size.var.clone()), ident.span);
                this.locals.bind(ident, value, size.declared);
            }
            this.ty(annotation, Abstract::Refuse)
        });
        let value = match (&written, self.takes_context(value)) {
            (Err(reported), true) => Err(*reported),
            _ => self.expr(value, written.as_ref().ok()),
        };
        let mut binder = Binder::new(&new, false);
        let value = written.clone().and_then(|written| {
            let mut value = value?;
            if !new.is_empty() {
                self.bind(&mut binder, &written, &mut value)?;
                new.iter().try_for_each(|size| self.name_size(size, &mut binder))?;
            }
            let wanted =
                Wanted { what: "the annotation", declared: Some(self.cx.span_of(self.cx.shown(annotation.span))) };
            let coerced = self.coerce(&value, &binder.values.ty(&written), &wanted)?;
            Ok(if let Known::Json(_) = value.known { coerced.with_known(value.known) } else { coerced })
        });
        for (ident, size) in names.iter().zip(&new) {
            let dim = binder.values.dims.get(&size.var).filter(|_| value.is_ok());
            self.bind_dim(ident, dim.map_or(Value::error(ident.span), |dim| Value::dim(dim.clone(), ident.span)));
        }
        let is_settled = value.is_ok() || new.is_empty();
        (value, written.ok().filter(|_| is_settled).map(|written| binder.values.ty(&written)))
    }

    /// In `let p: Model = load(…)`, the type of a generic schema whose arguments are left out.
    fn left_to_file(&mut self, annotation: &TypeExpr, value: &Expr) -> Option<Type> {
        let TypeKind::Named { module, name, arguments, shape: None } = &annotation.kind else { return None };
        let is_load = self.is_load(value);
        let module =
            module.as_ref().filter(|_| is_load).map(|module| self.import_named(&module.name, module.span)?.ok());
        let item = self
            .defined(module.unwrap_or(Some(self.module()))?, &name.name, Namespace::Types)
            .filter(|_| is_load && arguments.is_empty())?;
        let Interface::Schema(schema) = self.interface_of(item, &name.name, name.span).ok()? else { return None };
        self.cx.note(name.span, || (None, Subject::Item(item)));
        (!schema.generics.is_empty()).then(|| schema.output.clone())
    }

    fn means_anything(&self, ident: &Ident) -> bool {
        let name = &ident.name;
        self.locals.find(name, ident.span).is_some()
            || self.locals.storages.contains_key(name)
            || self.locals.schemas.contains_key(name)
            || (self.find_binding(name).is_some() && !names::names_size(self.db, self.home(), name.clone()))
            || [Namespace::Values, Namespace::Types]
                .iter()
                .any(|&space| self.defined(self.module(), name, space).is_some())
    }

    /// Binds a new name to the size that it matched: a new variable for a `?`, and otherwise an alias.
    fn name_size(&mut self, size: &Generic, binder: &mut Binder<'_>) -> Inferred<()> {
        let Some(met) = binder.values.dims.get(&size.var).cloned() else { return Ok(()) };
        if let Some(other) = met.as_var().filter(|other| other.name.is_some()) {
            let message = format!("unknown dim `{}`: this size is `{other}`", size.var);
            let problem = self.cx.diagnostic(Code::UnknownName, size.declared.tokens, message);
            let problem = problem.help(format!("did you mean `{other}`?")).replace(size.declared, other.to_string());
            return self.cx.fail(problem);
        }
        if met.vars().iter().any(|var| var.name.is_none()) {
            let (ir, named) = (self.cx.dim_ir(&met), Dim::var(size.var.clone()));
            self.cx.emitter.set_size(size.var.clone(), ir);
            self.cx.constraints.assume(Condition::new(named.clone(), Relation::Eq, met));
            binder.values.dims.insert(size.var.clone(), named);
        }
        Ok(())
    }

    /// Binds each name in `pattern`. With `var_type`, they are `var`s.
    pub(super) fn bind_pattern(&mut self, pattern: &Pattern, value: Inferred, var_type: Option<Type>) -> Inferred<()> {
        match pattern {
            Pattern::Name(ident) => {
                let value = value.and_then(|value| self.storable(value, var_type.is_some()));
                // A `var` with a `?` in its type may change that size.
                let keeps = self.cx.dialect.vars_keep_unknown_sizes() && !matches!(var_type, Some(Type::List(..)));
                let may_change = |var: &cg_types::Var| var.name.is_none() && !keeps;
                let var_type = var_type.map(|ty| if value.is_ok() { forget(&ty, may_change) } else { Type::Error });
                let outcome = value.as_ref().map(drop).map_err(|reported| *reported);
                self.bind_name(ident, value.unwrap_or(Value::error(ident.span)), var_type);
                outcome
            }
            Pattern::Tuple(patterns, span) => {
                let parts = value.and_then(|value| self.take_apart(&value, patterns.len(), self.cx.shown(*span)));
                let mut outcome = parts.as_ref().map(drop).map_err(|reported| *reported);
                for (index, pattern) in patterns.iter().enumerate() {
                    let part = parts.as_ref().map(|parts| parts[index].clone()).map_err(|reported| *reported);
                    let var_type = var_type.as_ref().map(|_| part.as_ref().map_or(Type::Error, |part| part.ty.clone()));
                    outcome = self.bind_pattern(pattern, part, var_type).and(outcome);
                }
                outcome
            }
        }
    }

    /// `let` materialises its value, except that an integer expression of literals and dims still adapts.
    fn storable(&mut self, value: Value, is_var: bool) -> Inferred {
        let is_dim = value.adapts && value.ty == Type::scalar(Storage::I64) && !is_var && !self.cx.emitter.nofold;
        let is_argument = !self.cx.is_written_here() && matches!(value.known, Known::Storage(_));
        let is_free = !is_var && self.cx.dialect.is_in_template();
        if is_dim || is_argument || is_free {
            Ok(value)
        } else {
            self.cx.materialise(&value).and_then(|value| self.distinct(value))
        }
    }

    pub(super) fn take_apart(&mut self, value: &Value, count: usize, pattern: TokenSpan) -> Inferred<Vec<Value>> {
        let parts = match (self.cx.parts(value)?, value.numbers(), value.shape().and_then(|shape| shape.dims())) {
            // `let (b, t) = shape(x)`
            (None, Some(numbers), Some(dims))
                if dims == [Dim::from(numbers.len() as i64)] && value.storage() == Some(&Storage::I64) =>
            {
                let part = |number| Value { adapts: value.adapts, ..Value::number(number, value.span) };
                Some(numbers.iter().cloned().map(part).collect())
            }
            (parts, ..) => parts,
        };
        match parts {
            Some(parts) if parts.len() == count => Ok(parts),
            _ => {
                let (parts, found) = (counted(count, "part", "parts"), value.described());
                let message = format!("this takes apart a tuple of {parts}, found {found}");
                self.cx.fail(self.cx.cite_type(self.cx.diagnostic(Code::TypeMismatch, pattern, message), value))
            }
        }
    }
}
