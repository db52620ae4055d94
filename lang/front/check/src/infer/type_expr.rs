//! From types as written to types.

use std::sync::Arc;

use cg_source::{Code, ItemId, TokenSpan};
use cg_syntax::ast::{Argument, Expr, ExprKind, Field, Ident, TypeExpr, TypeKind};
use cg_types::{
    Class, Container, Dim, Extent, Record, Shape, Slot, Storage, Substitution, TensorType, Type, Var, VarKind,
};

use super::{Checker, Inferred, Number, counted, forget};
use crate::builtins;
use crate::interface::{Generic, Interface, Signature, Subject};
use crate::names::Namespace;

/// What becomes of an abstract storage such as `float`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Abstract {
    /// In an input port, each use is a variable of its own.
    Variable,
    /// In an alias or a bound.
    Keep,
    Refuse,
}

impl Abstract {
    /// A schema's arguments stand in many places at once, so they cannot be kept abstract.
    fn inside_schema(self) -> Abstract {
        if self == Abstract::Keep { Abstract::Refuse } else { self }
    }
}

impl Checker<'_> {
    pub(super) fn ty(&mut self, written: &TypeExpr, abstracts: Abstract) -> Inferred<Type> {
        let ty = self.at(self.cx.shown(written.span), |this| {
            let ty = match &written.kind {
                TypeKind::Named { module, name, arguments, shape } => {
                    let named = this.named_type(module.as_ref(), name, arguments, abstracts)?;
                    match shape {
                        Some(sizes) => this.shaped(named, sizes)?,
                        None => of_any_shape(named),
                    }
                }
                TypeKind::Tuple(fields) => this.tuple_type(fields, abstracts)?,
                TypeKind::List { element, length } => {
                    let (element, length) = (this.ty(element, abstracts), this.size(length));
                    Type::List(Arc::new(element?), length?)
                }
                TypeKind::Graph { .. } => return this.refuse_stored_graph(),
                TypeKind::Mlir(text) => match this.mlir_type(text)? {
                    Type::Graph(_) => return this.refuse_stored_graph(),
                    ty => ty,
                },
                TypeKind::Error => return this.cx.give_up(),
            };
            this.cx.within_limits(ty)
        })?;
        self.cx.note(written.span, || (Some(ty.clone()), Subject::Expression));
        Ok(ty)
    }

    fn refuse_stored_graph(&mut self) -> Inferred<Type> {
        self.cx.error(Code::InvalidType, "a graph is passed to a port, and never stored or returned")
    }

    fn tuple_type(&mut self, fields: &[Field], abstracts: Abstract) -> Inferred<Type> {
        self.refuse_duplicates(fields.iter().flat_map(|field| &field.name));
        let slots: Vec<Inferred<Slot>> = (fields.iter())
            .map(|field| {
                let ty = self.ty(&field.ty, abstracts)?;
                Ok(Slot {
                    name: field.name.as_ref().map(|ident| ident.name.clone()),
                    role: self.role(&field.roles, &ty),
                    ty,
                })
            })
            .collect();
        Ok(Type::Record(Arc::new(Record { schema: None, slots: slots.into_iter().collect::<Inferred<_>>()? })))
    }

    pub(super) fn type_item(&mut self, module: Option<&Ident>, ident: &Ident) -> Inferred<Option<ItemId>> {
        let Some(module) = module else { return Ok(self.find_item(&ident.name, Namespace::Types)) };
        let span = self.cx.shown(module.span);
        let module = match self.import_named(&module.name, span) {
            Some(module) => module?,
            None => return Err(self.unknown_name(&module.name, span, Namespace::Values)),
        };
        self.defined(module, &ident.name, Namespace::Types).map(Some).ok_or_else(|| self.unknown_member(module, ident))
    }

    fn named_type(
        &mut self,
        module: Option<&Ident>,
        ident: &Ident,
        arguments: &[Argument],
        abstracts: Abstract,
    ) -> Inferred<Type> {
        let (name, span) = (&ident.name, self.cx.shown(ident.span));
        let ty = if let (Some(variable), None) = (self.locals.storages.get(name), module) {
            Type::scalar(variable.clone())
        } else if let (Some(schema), None) = (self.locals.schemas.get(name), module) {
            schema.clone()
        } else if let Some(item) = self.type_item(module, ident)? {
            self.cx.note(span, || (None, Subject::Item(item)));
            match self.interface_of(item, name, span)? {
                Interface::Storage(storage) => Type::scalar(storage.clone()),
                Interface::Alias(ty) => ty.clone(),
                Interface::Contract(contract) => return self.slot_type(contract, arguments, abstracts),
                Interface::Schema(schema) => return self.instantiate(schema, arguments, abstracts),
                _ => return self.cx.give_up(),
            }
        } else if let Some(storage) = Storage::named(name) {
            if let Some(container) = storage.container().filter(|_| !arguments.is_empty()) {
                return self.container_type(container, arguments, abstracts);
            }
            Type::scalar(storage)
        } else if name == "Tangent" {
            return self.written_tangent(arguments, abstracts);
        } else if name == "none" {
            Type::None
        } else if name == "dim" {
            let problem = self.cx.problem(Code::InvalidType, "only a graph's port can be a `dim`").help("use `i64`");
            return self.cx.fail(problem);
        } else if self.locals.named(name, ident.span).is_some_and(|local| local.value.adapts) {
            let problem =
                self.cx.diagnostic(Code::InvalidType, span, format!("expected a type, but `{name}` is a dim"));
            let problem = problem.help(format!("a generic is a dim unless it has a bound, as in `{name}: float`"));
            return self.cx.fail(problem);
        } else {
            return Err(self.unknown_name(name, span, Namespace::Types));
        };
        if !arguments.is_empty() {
            let problem = self.cx.problem(Code::InvalidType, format!("`{name}` takes no arguments in `<…>`"));
            return self.cx.fail(problem.help("a tensor's sizes go in brackets, as in `f32[B, 3]`"));
        }
        self.settle_abstract(ty, abstracts)
    }

    pub(super) fn settle_abstract(&mut self, ty: Type, abstracts: Abstract) -> Inferred<Type> {
        let class = |ty: &Type| match ty.as_tensor().map(|tensor| tensor.storage.element()) {
            Some(Storage::Class(class)) => Some(*class),
            _ => None,
        };
        let mut classes: Vec<Class> = Vec::new();
        ty.walk(&mut |part| classes.extend(class(part)));
        match (abstracts, classes.first()) {
            (Abstract::Keep, _) | (_, None) => Ok(ty),
            (Abstract::Variable, Some(_)) => {
                let variables: Vec<_> =
                    classes.iter().map(|&class| self.declare_storage(None, class, self.cx.here)).collect();
                let variables = std::cell::RefCell::new(variables.into_iter());
                Ok(ty.map_storages(&|storage| match storage {
                    Storage::Class(_) => variables.borrow_mut().next().unwrap_or(storage.clone()),
                    _ => storage.clone(),
                }))
            }
            (Abstract::Refuse, Some(class)) => {
                let class = class.name();
                let message = format!("`{class}` is abstract, and only an input port may have an abstract storage");
                let help = format!("name a concrete storage such as `f32`, or a variable: `<T: {class}>`");
                self.cx.fail(self.cx.problem(Code::AbstractStorage, message).help(help))
            }
        }
    }

    fn shaped(&mut self, element: Type, sizes: &[Expr]) -> Inferred<Type> {
        let shape = self.shape(sizes)?;
        let may_be_element = |storage: &Storage| {
            storage.is(Class::Tensor)
                || matches!(storage, Storage::Var(..) | Storage::Class(Class::Any | Class::Memref | Class::Vector))
        };
        match element {
            Type::Tensor(tensor)
                if tensor.shape.is_scalar() && (may_be_element(&tensor.storage) || shape.is_scalar()) =>
            {
                Ok(Type::tensor(tensor.storage, shape))
            }
            other => {
                let problem =
                    self.cx.problem(Code::InvalidType, format!("`{other}` cannot be the element of a tensor"));
                self.cx.fail(problem.help(format!("a list of them is written `[{other}; N]`")))
            }
        }
    }

    fn shape(&mut self, sizes: &[Expr]) -> Inferred<Shape> {
        // Go through them all, so that each variable is declared even where one size is wrong.
        let parts: Vec<Inferred<Vec<Extent>>> = (sizes.iter())
            .map(|size| match &size.kind {
                ExprKind::Run(None) => Ok(vec![Extent::wildcard()]),
                ExprKind::Run(Some(name)) => self.run(name),
                _ => Ok(vec![Extent::Dim(self.size(size)?)]),
            })
            .collect();
        let extents = parts.into_iter().collect::<Inferred<Vec<_>>>()?.concat();
        if extents.iter().filter(|extent| extent.as_dim().is_none()).count() > 1 {
            return self.cx.error(Code::InvalidType, "a shape can have only one run of dims");
        }
        Ok(Shape::new(extents))
    }

    /// The sizes that `..name` stands for: a run, or a vector whose elements are known.
    pub(super) fn run(&mut self, ident: &Ident) -> Inferred<Vec<Extent>> {
        let span = self.cx.shown(ident.span);
        let value = match self.in_ports && self.locals.find(&ident.name, ident.span).is_none() {
            true => self.declare_size(ident, VarKind::Run).1,
            false => self.name(&ident.name, ident.span)?,
        };
        let extent = |number: &Number| match number {
            Number::Int(dim) => Some(Extent::Dim(dim.clone())),
            Number::Run(run) => Some(Extent::Run(run.clone())),
            _ => None,
        };
        let is_vector = value.shape().and_then(Shape::rank) == Some(1);
        match value.numbers().filter(|_| is_vector).and_then(|numbers| numbers.iter().map(extent).collect()) {
            Some(extents) => Ok(extents),
            None => self.cx.error_at(Code::InvalidDim, span, format!("`{}` is not a run of dims", ident.name)),
        }
    }

    /// An integer expression as a dim, of either sign.
    pub(super) fn dim(&mut self, expr: &Expr) -> Inferred<Dim> {
        let value = self.expr(expr, None)?;
        if !value.is_scalar() || !value.storage().is_some_and(|storage| storage.is(Class::Int)) {
            let problem = format!("a dim is an integer, but this is {}", value.described());
            let mut problem = self.cx.diagnostic(Code::InvalidDim, value.span, problem);
            match (&expr.kind, value.numbers()) {
                (ExprKind::Binary { op: cg_syntax::ast::BinaryOp::Div, .. }, _) => {
                    problem = problem.help("dims divide with `//`")
                }
                (ExprKind::Name(name), Some([Number::Run(_)])) => {
                    problem = problem.help(format!("a run is written `..{name}`"))
                }
                _ => {}
            }
            return self.cx.fail(problem);
        }
        self.at(value.span, |this| {
            let dim = this.cx.integer(&value)?;
            this.cx.refuse_fault(&dim).map(|()| dim)
        })
    }

    /// A size as written in a type.
    pub(super) fn size(&mut self, expr: &Expr) -> Inferred<Dim> {
        if matches!(expr.kind, ExprKind::Unknown) {
            return Ok(Dim::wildcard());
        }
        let dim = self.dim(expr)?;
        self.refuse_negative(&dim, self.cx.shown(expr.span))?;
        Ok(if dim.is_wildcard() { Dim::wildcard() } else { dim })
    }

    fn refuse_negative(&mut self, dim: &Dim, span: TokenSpan) -> Inferred<()> {
        let Some(size @ ..0) = dim.as_constant() else { return Ok(()) };
        let message = format!("a size cannot be negative, and this is {size}");
        let problem = self.cx.diagnostic(Code::InvalidDim, span, message);
        self.cx.fail(if size == -1 { problem.help("a size that only the run knows is written `?`") } else { problem })
    }

    /// `Dense<784, 10>`.
    fn instantiate(&mut self, schema: &Signature, arguments: &[Argument], abstracts: Abstract) -> Inferred<Type> {
        let Some(general) = schema.output.schema() else { return self.cx.give_up() };
        let values =
            self.type_arguments(general, schema.declared, &schema.generics, arguments, abstracts.inside_schema())?;
        if schema.generics.is_empty() {
            return Ok(schema.output.clone());
        }
        self.substituted(&schema.output, &values)
    }

    /// What each generic of the schema or contract `general` is.
    pub(super) fn type_arguments(
        &mut self,
        general: &cg_types::SchemaName,
        declared: cg_source::Span,
        generics: &[Generic],
        arguments: &[Argument],
        abstracts: Abstract,
    ) -> Inferred<Substitution> {
        // The last ones may be left out where the impls of the schemas before them decide them.
        let is_implied = |generic: &Generic| {
            let mut bounds = generics.iter().take(arguments.len()).flat_map(|it| &it.contracts);
            bounds.any(|contract| contract.arguments.contains(&generic.as_argument()))
        };
        if arguments.len() > generics.len() || !generics[arguments.len()..].iter().all(is_implied) {
            let wanted = counted(generics.len(), "argument", "arguments");
            let problem =
                self.cx.problem(Code::InvalidType, format!("`{general}` takes {wanted}, found {}", arguments.len()));
            return self.cx.fail(problem.label(declared, "declared here"));
        }
        let mut values = Substitution::default();
        let pairs = generics.iter().zip(arguments);
        let results: Vec<_> =
            pairs.map(|(generic, argument)| self.type_argument(generic, argument, abstracts, &mut values)).collect();
        results.into_iter().collect::<Inferred<()>>()?;
        if arguments.len() < generics.len() {
            values = self.implied_arguments(general, generics, values)?;
        }
        for generic in generics {
            let Some(ty) = values.types.get(&generic.var) else { continue };
            for contract in &generic.contracts {
                let value = super::Value::pending(ty.clone(), super::Known::Nothing, self.cx.here);
                self.check_binding(&value, &values.named(contract), generic.declared)?;
            }
        }
        Ok(values)
    }

    /// `ty` with `values` substituted, unless a size overflows or is negative.
    pub(super) fn substituted(&mut self, ty: &Type, values: &Substitution) -> Inferred<Type> {
        let is_unknown = |var: &cg_types::Var| values.dims.get(var).is_some_and(Dim::is_wildcard);
        let ty = values.ty(&forget(ty, is_unknown));
        self.refuse_faults(&ty)?;
        let is_blurred = sizes_in(&ty).iter().any(|size| size.fault().is_some());
        self.cx.within_limits(if is_blurred { forget(&ty, |_| false) } else { ty })
    }

    pub(super) fn refuse_faults(&mut self, ty: &Type) -> Inferred<()> {
        sizes_in(ty)
            .into_iter()
            .try_for_each(|size| self.cx.refuse_fault(size).and_then(|()| self.refuse_negative(size, self.cx.here)))
    }

    fn type_argument(
        &mut self,
        generic: &Generic,
        argument: &Argument,
        abstracts: Abstract,
        values: &mut Substitution,
    ) -> Inferred<()> {
        let var = generic.var.clone();
        let (span, found) = match (argument, generic.bound) {
            (Argument::Type(written), None) if var.kind == VarKind::Type => {
                match self.ty(written, abstracts.inside_schema())? {
                    ty @ (Type::Record(_) | Type::List(..) | Type::Abstract(_)) => {
                        values.types.insert(var, ty);
                        return Ok(());
                    }
                    other => (written.span, format!("`{other}`")),
                }
            }
            (Argument::Dim(expr), None) if var.kind == VarKind::Type => (expr.span, "a dim".to_owned()),
            (Argument::Dim(expr), None) => return self.size(expr).map(|size| _ = values.dims.insert(var, size)),
            (Argument::Type(ty), None) => match as_dim_expr(ty) {
                Some(expr) => return self.size(&expr).map(|size| _ = values.dims.insert(var, size)),
                None => (ty.span, "a type".to_owned()),
            },
            (Argument::Dim(expr), Some(_)) => (expr.span, "a dim".to_owned()),
            (Argument::Type(written), Some(bound)) => match self.ty(written, abstracts)? {
                Type::Tensor(tensor)
                    if tensor.shape.is_scalar()
                        && super::bind::within(&tensor.storage, bound) == Some(&tensor.storage) =>
                {
                    values.storages.insert(var, tensor.storage);
                    return Ok(());
                }
                other => (written.span, format!("`{other}`")),
            },
        };
        let wanted = match generic.bound {
            Some(bound) => format!("a storage under `{}`", bound.name()),
            None => if var.kind == VarKind::Type { "a schema" } else { "a dim" }.to_owned(),
        };
        let message = format!("`{var}` must be {wanted}, found {found}");
        let problem = self.cx.diagnostic(Code::InvalidType, self.cx.shown(span), message);
        self.cx.fail(problem.label(generic.declared, "declared here"))
    }

    pub(super) fn mlir_type(&mut self, text: &str) -> Inferred<Type> {
        let parsed =
            cg_mlir::parse(text).map_err(|error| self.cx.report(self.cx.problem(error.code, error.to_string())))?;
        let ty = parsed.to_cg(&cg_mlir::Unknowns { size: Dim::wildcard(), run: Var::wildcard(VarKind::Run) });
        let mut parts = Vec::new();
        ty.walk(&mut |part| parts.extend(part.as_tensor().map(|_| part.clone())));
        parts.into_iter().try_for_each(|tensor| self.cx.within_limits(tensor).map(drop))?;
        Ok(ty)
    }

    /// `memref<f32[4, ?]>` as written.
    pub(super) fn container_type(
        &mut self,
        container: Container,
        arguments: &[Argument],
        abstracts: Abstract,
    ) -> Inferred<Type> {
        let usage = format!("`{0}` takes one tensor type, as in `{0}<f32[8]>`", container.name());
        let [Argument::Type(written)] = arguments else { return self.cx.error(Code::InvalidType, usage) };
        match self.ty(written, abstracts)? {
            Type::Tensor(tensor) if tensor.storage.is(Class::Tensor) => {
                builtins::contained(&mut self.cx, container, tensor)
            }
            other => self.cx.error(Code::InvalidType, format!("{usage}; found `{other}`")),
        }
    }
}

/// A bare or dotted name between `<` and `>`, read as the dim that it turns out to be.
fn as_dim_expr(ty: &TypeExpr) -> Option<Expr> {
    let name = |ident: &Ident| Expr { kind: ExprKind::Name(ident.name.clone()), span: ident.span };
    match &ty.kind {
        TypeKind::Named { module: Some(module), name: member, arguments, shape: None } if arguments.is_empty() => {
            Some(Expr { kind: ExprKind::Slot { of: Box::new(name(module)), name: member.clone() }, span: ty.span })
        }
        _ => ty.bare_name().filter(|ident| Storage::named(&ident.name).is_none()).map(name),
    }
}

fn sizes_in(ty: &Type) -> Vec<&Dim> {
    let mut sizes = Vec::new();
    ty.walk(&mut |part| match part {
        Type::Tensor(tensor) => sizes.extend(tensor.shape.0.iter().filter_map(Extent::as_dim)),
        Type::List(_, length) => sizes.push(length),
        _ => {}
    });
    sizes
}

/// With no sizes after it, `memref`, `vector` or a variable that they bound takes any shape.
fn of_any_shape(named: Type) -> Type {
    match named {
        Type::Tensor(TensorType { storage: storage @ Storage::Var(_, Class::Memref | Class::Vector), shape })
            if shape.is_scalar() =>
        {
            Type::tensor(storage, Shape::new(vec![Extent::wildcard()]))
        }
        other => other,
    }
}
