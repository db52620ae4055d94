//! Declarations: dims, storages, aliases and schemas, and the generics and ports that schemas share with graphs.

use std::collections::BTreeSet;
use std::sync::Arc;

use cg_source::{Code, Role, TokenSpan};
use cg_syntax::ast::{self, Expr, Ident, TypeExpr};
use cg_types::{Class, Declared, Record, SchemaName, Slot, Storage, Type, Var, VarKind};

use super::type_expr::Abstract;
use super::{Checker, Inferred, Value};
use crate::interface::{Generic, Interface, Port, Signature, Subject};

impl Checker<'_> {
    pub(super) fn dim_item(&mut self, value: &Expr) -> Inferred<Interface> {
        match self.size(value)?.as_constant() {
            Some(size) => Ok(Interface::Dim(size)),
            None => self.cx.error_at(Code::NotConstant, value.span, "a `dim` must be a constant integer"),
        }
    }

    pub(super) fn storage_item(&mut self, name: &Ident, parent: &TypeExpr) -> Inferred<Interface> {
        match self.ty(parent, Abstract::Refuse)? {
            Type::Tensor(tensor) if tensor.shape.is_scalar() && tensor.storage.container().is_none() => {
                let declared = Declared { item: self.item, name: name.name.clone(), parent: tensor.storage };
                Ok(Interface::Storage(Storage::Declared(Arc::new(declared))))
            }
            other => {
                let problem =
                    self.cx.diagnostic(Code::InvalidType, parent.span, format!("expected a storage, found `{other}`"));
                self.cx.fail(problem.help(format!("to name a whole type, write `storage {} = {other}`", name.name)))
            }
        }
    }

    pub(super) fn alias_item(&mut self, target: &TypeExpr) -> Inferred<Interface> {
        self.ty(target, Abstract::Keep).map(Interface::Alias)
    }

    pub(super) fn schema_item(&mut self, schema: &ast::Schema) -> Interface {
        self.declare_open_generics(&schema.generics);
        let mut ports = self.ports(&schema.slots, Abstract::Refuse);
        self.check_defaults(&mut ports, |_, _, _| {});
        let arguments = self.cx.constraints.generics().iter().map(Generic::as_argument);
        let (name, arguments) = (schema.name.name.clone(), arguments.collect());
        let name = SchemaName { item: self.item, name, arguments, is_tangent: false };
        let slot = |port: &Port| Slot {
            name: Some(port.name.clone()),
            role: port.role,
            ty: port.ty.clone().unwrap_or(Type::Error),
        };
        let record = Type::Record(Arc::new(Record { schema: Some(name), slots: ports.iter().map(slot).collect() }));
        match self.cx.within_limits(record) {
            Ok(output) => Interface::Schema(Arc::new(self.signature(&schema.name, ports, output))),
            Err(_) => Interface::Nothing,
        }
    }

    pub(super) fn signature(&self, name: &Ident, ports: Vec<Port>, output: Type) -> Signature {
        let requirements = self.cx.constraints.requirements().iter().map(|(requirement, _)| requirement.clone());
        Signature {
            name: name.name.clone(),
            declared: self.cx.span_of(name.span),
            member: self.member,
            generics: self.cx.constraints.generics().to_vec(),
            ports,
            output,
            output_name: None,
            output_role: None,
            requirements: requirements.collect(),
            uses_impls: !self.impls.uses.is_empty(),
            reads: self.reads.statements.clone(),
            bindings: self.reads.bindings.clone(),
            var_read: self.reads.var.clone(),
        }
    }

    /// As in a graph, a new name among a contract's arguments is a variable: the `D` of `<M: Layer<D, D>>`.
    pub(super) fn declare_open_generics(&mut self, generics: &[ast::Generic]) {
        self.in_ports = true;
        self.declare_generics(generics);
        self.in_ports = false;
    }

    pub(super) fn declare_generics(&mut self, generics: &[ast::Generic]) {
        self.refuse_duplicates(generics.iter().map(|generic| &generic.name));
        // A contract's arguments may name variables that are written after it.
        let (mark, mut order) = (self.cx.constraints.generics().len(), Vec::from_iter(generics));
        order.sort_by_key(|generic| generic.bounds.iter().any(|bound| bound.bare_name().is_none()));
        for ast::Generic { name, bounds } in order {
            let declared = match &bounds[..] {
                all if all.iter().all(TypeExpr::is_dim_word) => {
                    self.declare_size(name, VarKind::Size);
                    Ok(())
                }
                [only] => self.declare_bounded(name, only),
                several => self.declare_joint(name, several),
            };
            self.locals.broken_types.extend(declared.is_err().then(|| name.name.clone()));
        }
        let position = |own: &Generic| generics.iter().position(|written| written.name.span == own.declared.tokens);
        self.cx.constraints.sort_generics(mark, |own| position(own).unwrap_or(usize::MAX));
    }

    /// `<M: A + B>`
    fn declare_joint(&mut self, name: &Ident, bounds: &[TypeExpr]) -> Inferred<()> {
        let mut contracts: Vec<SchemaName> = Vec::new();
        for bound in bounds {
            match self.contract_named(bound)? {
                Some(contract) if contracts.iter().all(|it| it.item != contract.item) => contracts.push(contract),
                _ => {
                    return self.cx.error_at(
                        Code::InvalidType,
                        bound.span,
                        "`+` joins different contracts, and nothing else",
                    );
                }
            }
        }
        self.declare_schema(Some(name), contracts, name.span);
        Ok(())
    }

    fn declare_bounded(&mut self, name: &Ident, bound: &TypeExpr) -> Inferred<()> {
        let is_any_schema = bound.bare_name().is_some_and(|ident| ident.name == "schema");
        let contract = if is_any_schema { None } else { self.contract_named(bound)? };
        if is_any_schema || contract.is_some() {
            self.declare_schema(Some(name), Vec::from_iter(contract), name.span);
            return Ok(());
        }
        match self.ty(bound, Abstract::Keep)? {
            Type::Tensor(cg_types::TensorType { storage: Storage::Class(class), shape }) if shape.is_scalar() => {
                let variable = self.declare_storage(Some(name), class, name.span);
                self.locals.storages.insert(name.name.clone(), variable);
                Ok(())
            }
            other => {
                let problem =
                    self.cx.diagnostic(Code::InvalidType, bound.span, format!("`{other}` cannot bound a variable"));
                let help = "a bound is a contract, `schema`, `any`, `tensor`, `num`, `int`, `float`, `complex`, `memref` or `vector`";
                self.cx.fail(problem.help(help))
            }
        }
    }

    /// A new dim or run that callers fill in.
    pub(super) fn declare_size(&mut self, name: &Ident, kind: VarKind) -> (Var, Value) {
        let var = self.cx.constraints.fresh(Some(name.name.clone()), kind);
        let generic = Generic::plain(var.clone(), self.cx.span_of(name.span));
        let value = self.declare_generic(generic).unwrap_or(Value::error(name.span));
        self.bind_dim(name, value.clone());
        (var, value)
    }

    pub(super) fn declare_storage(&mut self, name: Option<&Ident>, bound: Class, span: TokenSpan) -> Storage {
        let var = self.cx.constraints.fresh(name.map(|ident| ident.name.clone()), VarKind::Storage);
        self.declare_generic(Generic { bound: Some(bound), ..Generic::plain(var.clone(), self.cx.span_of(span)) });
        Storage::Var(var, bound)
    }

    /// A graph's ports or a schema's slots.
    pub(super) fn ports(&mut self, ports: &[ast::Port], abstracts: Abstract) -> Vec<Port> {
        self.refuse_duplicates(ports.iter().map(|port| &port.name));
        let is_dim =
            |port: &&ast::Port| abstracts == Abstract::Variable && port.ty.as_ref().is_some_and(TypeExpr::is_dim_word);
        // Dim ports first, as any port's type may name one.
        let dims: Vec<Option<Var>> = (ports.iter())
            .map(|port| Some(port).filter(is_dim).map(|port| self.declare_size(&port.name, VarKind::Size).0))
            .collect();
        let lowered = ports.iter().zip(dims).map(|(port, dim)| {
            let ty = match &port.ty {
                _ if dim.is_some() => Some(Type::scalar(Storage::I64)),
                Some(ty) => Some(self.port_type(ty, abstracts).unwrap_or(Type::Error)),
                None if self.is_built_in(self.item) => None,
                None => Some(self.untyped_port(&port.name)),
            };
            let role = ty.as_ref().and_then(|ty| self.role(&port.roles, ty));
            let declared = self.cx.span_of(port.name.span);
            Port { name: port.name.name.clone(), role, ty, dim, default: port.default.clone(), declared }
        });
        lowered.collect()
    }

    /// Only a port may have a graph's type, since a graph is never stored or returned.
    fn port_type(&mut self, written: &TypeExpr, abstracts: Abstract) -> Inferred<Type> {
        let ty = match (&written.kind, abstracts) {
            (ast::TypeKind::Mlir(text), Abstract::Variable) => self.at(written.span, |this| this.mlir_type(text))?,
            (ast::TypeKind::Graph { inputs, output }, Abstract::Variable) => {
                let inputs: Vec<Inferred<Type>> = inputs.iter().map(|input| self.ty(input, Abstract::Refuse)).collect();
                let (output, inputs) =
                    (self.ty(output, Abstract::Refuse)?, inputs.into_iter().collect::<Inferred<_>>()?);
                Type::Graph(Arc::new(cg_types::GraphType { inputs, output }))
            }
            _ => return self.ty(written, abstracts),
        };
        self.cx.note(written.span, || (Some(ty.clone()), Subject::Expression));
        Ok(ty)
    }

    fn untyped_port(&mut self, name: &Ident) -> Type {
        // A header that did not parse has had its error.
        if crate::db::parsed(self.db, self.home()).diagnostics.is_empty() {
            let problem = self.cx.diagnostic(Code::InvalidType, name.span, format!("`{}` needs a type", name.name));
            self.cx.report(problem.help(format!("write, for example, `{}: f32[N]`", name.name)));
        }
        Type::Error
    }

    pub(super) fn role(&mut self, roles: &[(Role, TokenSpan)], ty: &Type) -> Option<Role> {
        let problem = match *roles {
            [(first, start), (second, end), ..] => {
                let message = format!("`{} {}` is two roles, and only one can apply", first.word(), second.word());
                self.cx.diagnostic(Code::InvalidRole, start.to(end), message)
            }
            [(Role::Diff, span)] if !ty.may_hold_float() && !ty.has_error() => {
                self.cx.diagnostic(Code::InvalidRole, span, format!("`diff` needs a float, and `{ty}` holds none"))
            }
            _ => return roles.first().map(|(role, _)| *role),
        };
        self.cx.report(problem);
        None
    }

    pub(super) fn refuse_duplicates<'a>(&mut self, names: impl IntoIterator<Item = &'a Ident>) {
        let mut seen = BTreeSet::new();
        for ident in names.into_iter().filter(|ident| ident.name != "_" && !seen.insert(&ident.name)) {
            let message = format!("`{}` is named twice", ident.name);
            self.cx.report(self.cx.diagnostic(Code::DuplicateName, self.cx.shown(ident.span), message));
        }
    }

    /// Checks each default once, here, so that calls do not repeat its mistakes. `declare` brings a port into scope.
    pub(super) fn check_defaults(&mut self, ports: &mut [Port], mut declare: impl FnMut(&mut Self, usize, &Port)) {
        for (index, port) in ports.iter_mut().enumerate() {
            if let (Some(default), Some(ty)) = (&mut port.default, &port.ty) {
                // A default's requirements apply only to the calls that use it.
                let (constraints, uses) = (self.cx.constraints.snapshot(), self.impls.uses.len());
                let bindings = std::mem::take(&mut self.reads.bindings);
                let wanted = super::coerce::Wanted { what: &format!("`{}`", port.name), declared: Some(port.declared) };
                let (_, checked) = self.inside(Default::default(), |this| {
                    if let Type::Graph(_) = ty {
                        return this.graph_argument(default, ty);
                    }
                    let value = this.expr(default, Some(ty))?;
                    match ty {
                        // A slot is bound at each call.
                        Type::Abstract(_) => Ok(value),
                        _ => this.coerce(&value, ty, &wanted),
                    }
                });
                self.cx.constraints.roll_back(constraints);
                self.impls.uses.truncate(uses);
                self.reads.bindings = bindings;
                if checked.is_err() {
                    default.kind = ast::ExprKind::Error;
                }
            }
            declare(self, index, port);
        }
    }
}
