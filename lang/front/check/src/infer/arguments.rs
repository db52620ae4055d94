//! From the arguments of a call to the values of the callee's ports.

use cg_resolve::Resolution;
use cg_source::{Code, Diagnostic, Name, TokenSpan};
use cg_syntax::ast::{Arg, BinaryOp, Expr, ExprKind, Node};
use cg_types::{Condition, Dim, Relation, Storage, Substitution, Type};

use super::bind::Binder;
use super::coerce::{Coercion, Difference, Mismatch, Refusal, Wanted};
use super::{Checker, Inferred, Value, counted, forget, is_foreign, listed};
use crate::builtins::relation;
use crate::interface::{Port, Signature, Subject};
use crate::names::Namespace;

/// Names that other tools have for arguments.
const PORT_SYNONYMS: &[(&str, &str)] =
    &[("dim", "axis"), ("dims", "axes"), ("ddof", "correction"), ("ignore_index", "ignore")];

/// A call whose arguments fit: a value for each port, and a value for each of the callee's variables.
pub(super) struct Bound {
    pub values: Vec<Value>,
    pub generics: Substitution,
}

impl Checker<'_> {
    /// The argument for each port, or `None` where its default applies.
    pub(super) fn assign_ports<'a>(&mut self, callee: &Signature, args: &'a [Arg]) -> Inferred<Vec<Option<&'a Expr>>> {
        let (name, ports) = (&callee.name, &callee.ports[usize::from(callee.member.is_some())..]);
        let is_schema = self.kind(callee.declared.item) == crate::names::Kind::Type;
        let noun = if is_schema { "slot" } else { "argument" };
        let mut given: Vec<Option<&Expr>> = vec![None; ports.len()];
        let mut any_named = false;
        for (position, arg) in args.iter().enumerate() {
            let span = self.cx.shown(arg.name.as_ref().map_or(arg.value.span, |ident| ident.span));
            let refuse = |message: String| self.cx.diagnostic(Code::BadArguments, span, message);
            let index = match &arg.name {
                Some(ident) => ports.iter().position(|port| port.name == ident.name).ok_or_else(|| {
                    let problem = refuse(format!("`{name}` has no {noun} `{}`", ident.name));
                    let names = || ports.iter().map(|port| &port.name);
                    let problem = problem.help(format!("it has {}", listed(names().map(|name| format!("`{name}`")))));
                    let is_synonym = |port: &&Name| PORT_SYNONYMS.contains(&(ident.name.as_str(), port.as_str()));
                    match names().find(is_synonym) {
                        Some(ours) => problem
                            .help(format!("did you mean `{ours}`?"))
                            .replace(self.cx.span_of(span), ours.as_str()),
                        None => self.suggest(problem, &ident.name, names()),
                    }
                }),
                None if any_named => Err(refuse("an argument with no name cannot follow a named one".into())),
                None if position < ports.len() => Ok(position),
                None => Err(refuse(format!(
                    "`{name}` takes {}, found {}",
                    counted(ports.len(), noun, &format!("{noun}s")),
                    args.len()
                ))),
            };
            any_named |= arg.name.is_some();
            let problem = match index {
                Ok(index) if given[index].is_some() => refuse(format!("`{}` is given twice", ports[index].name)),
                Ok(index) if arg.name.is_none() && self.must_be_named(callee, &ports[index].name) => {
                    let port = &ports[index].name;
                    let other = if name == "max" || name == "min" {
                        format!("; for two tensors, use `{name}imum`")
                    } else {
                        String::new()
                    };
                    refuse(format!("the `{port}` of `{name}` must be named"))
                        .help(format!("write `{port} = …`{other}"))
                        .surround(self.cx.span_of(span), format!("{port} = "), "")
                }
                Ok(index) => {
                    given[index] = Some(&arg.value);
                    continue;
                }
                Err(problem) => problem,
            };
            return self.cx.fail(self.cite_callee(problem, callee));
        }
        let missing = ports.iter().zip(&given).filter(|(port, arg)| arg.is_none() && port.default.is_none());
        let missing: Vec<String> = missing.map(|(port, _)| format!("`{port}`")).collect();
        if missing.is_empty() {
            return Ok(given);
        }
        // An editor fills in what is missing from the types of the others.
        if self.cx.diagnostics.keeps_notes() {
            given.iter().flatten().for_each(|arg| _ = self.expr(arg, None));
        }
        let problem = self.cx.problem(Code::BadArguments, format!("`{name}` is missing {}", listed(missing)));
        self.cx.fail(self.cite_callee(problem, callee))
    }

    fn cite_callee(&self, problem: Diagnostic, callee: &Signature) -> Diagnostic {
        if self.is_built_in(callee.declared.item) { problem } else { problem.label(callee.declared, "declared here") }
    }

    fn must_be_named(&self, callee: &Signature, port: &Name) -> bool {
        let named = self.built_in_attribute(callee.declared.item, "named");
        self.cx.is_written_here() && named.is_some_and(|ports| ports.iter().any(|ident| ident.name == *port))
    }

    /// Checks the arguments and matches each against its port. Those that take their type from the others go last.
    pub(super) fn bind_arguments(
        &mut self,
        callee: &Signature,
        receiver: Option<Value>,
        args: &[Option<&Expr>],
        hint: Option<&Type>,
    ) -> Inferred<Bound> {
        let is_built_in = self.is_built_in(callee.declared.item);
        let context = self.expected_generics(callee, hint);
        let mut binder = Binder::new(&callee.generics, is_built_in);
        let args: Vec<Option<&Expr>> = receiver.iter().map(|_| None).chain(args.iter().copied()).collect();
        let mut values: Vec<Option<Value>> = vec![None; args.len()];
        if let Some(receiver) = receiver {
            values[0] = Some(self.bind_port(&mut binder, callee, &callee.ports[0], receiver)?);
        }
        let (mut order, mut sound): (Vec<usize>, bool) = ((0..args.len()).collect(), true);
        order.sort_by_cached_key(|&index| args[index].is_some_and(|arg| self.takes_context(arg)));
        for index in order {
            let (Some(arg), port) = (args[index], &callee.ports[index]) else { continue };
            let storages = || Substitution { storages: context.storages.clone(), ..Substitution::default() };
            let declared = || port.ty.as_ref().map(|ty| storages().ty(&binder.values.ty(ty)));
            let has_choice = !matches!(arg.kind, ExprKind::Name(_));
            let hint = has_choice.then(|| self.alike_hint(callee, port, &values, hint).or_else(declared)).flatten();
            let value = if let Some(ty @ Type::Graph(_)) = &port.ty {
                self.graph_argument(arg, ty)
            } else if is_built_in {
                self.built_in_argument(port, arg, hint.as_ref())
            } else {
                self.expr(arg, hint.as_ref())
            };
            // After one mistake, the other arguments are still checked, but not against the ports.
            values[index] = value
                .and_then(|value| if sound { self.bind_port(&mut binder, callee, port, value) } else { Ok(value) })
                .ok();
            sound &= values[index].is_some();
        }
        if sound { self.complete(callee, binder, values, &context) } else { self.cx.give_up() }
    }

    /// The values that the expected type suggests for the variables of `callee`.
    pub(super) fn expected_generics(&self, callee: &Signature, hint: Option<&Type>) -> Substitution {
        let mut context = Binder::new(&callee.generics, self.is_built_in(callee.declared.item));
        if let Some(hint) = hint.filter(|hint| self.is_decided(hint)) {
            // The hint may be the port of an outer call, with sizes that are still to be decided.
            context.types(&callee.output, &forget(hint, |var| !self.has_value(var)), &Value::error(self.cx.here));
        }
        context.values
    }

    /// Whether `hint` is free of storage and schema variables that an outer call has yet to decide.
    pub(super) fn is_decided(&self, hint: &Type) -> bool {
        !hint.any(|ty| ty.as_tensor().is_some_and(|tensor| !self.is_usable(&tensor.storage)))
            && hint.vars().iter().all(|var| var.kind != cg_types::VarKind::Type || self.cx.constraints.is_generic(var))
    }

    fn is_usable(&self, storage: &Storage) -> bool {
        match storage.element() {
            Storage::Class(_) => false,
            Storage::Var(var, _) | Storage::Wide(var, _) => self.cx.constraints.is_generic(var),
            _ => true,
        }
    }

    /// The element type that `hint` asks of a new tensor.
    pub(super) fn context(&self, hint: Option<&Type>) -> Option<Storage> {
        let storage = hint?.as_tensor()?.storage.element();
        (self.is_usable(storage) && storage.is(cg_types::Class::Tensor)).then(|| storage.base().clone())
    }

    /// The ports that a built-in lists under `@alike` share an element type with each other, and with its result.
    fn alike_hint(
        &self,
        callee: &Signature,
        port: &Port,
        given: &[Option<Value>],
        result: Option<&Type>,
    ) -> Option<Type> {
        let alike = self.built_in_attribute(callee.declared.item, "alike")?;
        let is_alike = |port: &Port| alike.iter().any(|ident| ident.name == port.name);
        let mut others = callee.ports.iter().zip(given).filter(|(other, _)| is_alike(other));
        let lead = others.find_map(|(_, value)| value.as_ref().filter(|value| !value.adapts)?.storage().cloned());
        lead.or_else(|| self.context(result)).filter(|_| is_alike(port)).map(Type::scalar)
    }

    fn built_in_argument(&mut self, port: &Port, arg: &Expr, hint: Option<&Type>) -> Inferred {
        match &arg.kind {
            // A dim and a storage may share a name.
            ExprKind::Name(name)
                if port.name == "dtype"
                    && (self.locals.storages.contains_key(name) || self.cx.dialect.prefers_storage_names()) =>
            {
                self.storage_value(name, self.cx.shown(arg.span)).unwrap_or_else(|| self.cx.give_up())
            }
            ExprKind::Binary { op, left, right }
                if port.name == "claim"
                    && let Some(relation) = relation(*op) =>
            {
                self.claim(left, (*op, relation), right)
            }
            ExprKind::Brackets(parts) if port.ty.is_none() => {
                let span = self.cx.shown(arg.span);
                let value = self.at(span, |this| this.brackets(parts, hint, true))?;
                self.cx.note(span, || (Some(value.ty.clone()), Subject::Expression));
                Ok(value)
            }
            _ => self.expr(arg, hint),
        }
    }

    /// Whether `expr` makes a tensor whose element type is up to its context.
    pub(super) fn takes_context(&self, expr: &Expr) -> bool {
        let is_plain = |expr: &Expr| matches!(expr.kind, ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Name(_));
        match &expr.kind {
            ExprKind::Call { callee, args, .. } => {
                let ExprKind::Name(name) = &callee.kind else { return false };
                let is_told = args.iter().any(|arg| arg.name.as_ref().is_some_and(|ident| ident.name == "dtype"));
                let item = self.find_item(name, Namespace::Values).filter(|&item| self.is_built_in(item));
                // As in `transpose(ones([2, 3]))`.
                let hands_it_on = |item| {
                    self.built_in_attribute(item, "alike").is_some_and(|ports| ports.len() == 1)
                        && args.first().is_some_and(|arg| self.takes_context(&arg.value))
                };
                let creates = |item| name == "load" || self.built_in_attribute(item, "creates").is_some();
                !is_told && item.is_some_and(|item| creates(item) || hands_it_on(item))
            }
            ExprKind::Unary { operand, .. } => self.takes_context(operand),
            ExprKind::Binary { op: BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div, left, right } => {
                (is_plain(right) && self.takes_context(left)) || (is_plain(left) && self.takes_context(right))
            }
            _ => false,
        }
    }

    pub(super) fn bind_port(
        &mut self,
        binder: &mut Binder<'_>,
        callee: &Signature,
        port: &Port,
        mut value: Value,
    ) -> Inferred {
        let Some(ty) = port.ty.as_ref().filter(|_| !self.is_exempt(callee, port, &value)) else { return Ok(value) };
        if ty.has_error() {
            return self.cx.give_up();
        }
        if self.is_built_in(callee.declared.item) && value.storage().is_some_and(is_foreign) {
            self.cx.name_operation(&callee.name);
            self.cx.refuse_foreign(&value)?;
        }
        if let Some(var) = &port.dim {
            self.cx.name_operation(&callee.name);
            let size = self.cx.integer(&value)?;
            let message = format!("`{}` is a dim, and cannot be {{left}}", port.name);
            let is_size = Condition::new(size.clone(), Relation::Ge, Dim::from(0));
            self.at(value.span, |this| this.cx.require(is_size, Code::InvalidDim, &message))?;
            binder.size(&Dim::var(var.clone()), &size, &value);
            return Ok(Value::dim(size, value.span));
        }
        // A graph argument is matched last, once the other arguments have decided its input types.
        if matches!(ty, Type::Graph(_)) || self.bind(binder, ty, &mut value)? {
            self.bind_contracts(binder)?;
            return Ok(value);
        }
        self.coerce_to_port(binder, callee, port, &value)
    }

    /// Whether a built-in takes `value` whatever its port's type: `none` for an optional operand, or a tangent.
    fn is_exempt(&self, callee: &Signature, port: &Port, value: &Value) -> bool {
        let is_optional = port.default.as_ref().is_some_and(|default| default.kind == ExprKind::None);
        (value.is_none() && is_optional && self.is_built_in(callee.declared.item))
            || self.is_taken_by_slot(callee, value)
    }

    /// Fills in defaults, decides the remaining variables, and coerces each value to its port.
    pub(super) fn complete(
        &mut self,
        callee: &Signature,
        mut binder: Binder<'_>,
        mut values: Vec<Option<Value>>,
        context: &Substitution,
    ) -> Inferred<Bound> {
        self.settle_contracts(&mut binder)?;
        for (index, port) in callee.ports.iter().enumerate() {
            if let (None, Some(default)) = (&values[index], &port.default) {
                binder.settle_literals(context);
                let earlier: Vec<Value> = values[..index].iter().flatten().cloned().collect();
                let hint = port.ty.as_ref().map(|ty| binder.values.ty(ty));
                // Resolved in isolation, since reading the callee's syntax would make this item depend on its body.
                let resolution = Resolution::of(Node::Expr(default)).into();
                let value = self.expanded(callee, resolution, &binder.values, earlier, |this| match &port.ty {
                    Some(ty @ Type::Graph(_)) => this.graph_argument(default, ty),
                    _ => this.expr(default, hint.as_ref()),
                })?;
                values[index] = Some(self.bind_port(&mut binder, callee, port, value)?);
            }
        }
        binder.settle_literals(context);
        for (var, tangent) in std::mem::take(&mut binder.tangents) {
            if !binder.values.binds(&var) {
                let schema = context.types.get(&var).cloned().unwrap_or_else(|| self.primal(&tangent.ty));
                binder.values.types.insert(var.clone(), schema);
                binder.deciders.insert(var, tangent);
            }
        }
        self.settle_contracts(&mut binder)?;
        for (port, value) in callee.ports.iter().zip(&mut values) {
            if let (Some(Type::Graph(wanted)), Some(graph)) = (&port.ty, value) {
                *graph = self.bind_graph(&mut binder, port, wanted, graph)?;
            }
        }
        binder.fill_from(context);
        self.check_bindings(&binder)?;
        let mut coerced = Vec::with_capacity(values.len());
        for (port, value) in callee.ports.iter().zip(values.into_iter().flatten()) {
            let is_unchecked = matches!(port.ty, None | Some(Type::Graph(_))) || self.is_exempt(callee, port, &value);
            coerced.push(if is_unchecked { value } else { self.coerce_to_port(&binder, callee, port, &value)? });
        }
        if let Some(generic) = binder.undecided().filter(|_| !self.is_built_in(callee.declared.item)) {
            let message = format!("nothing here decides the `{}` of `{}`", generic.var, callee.name);
            let problem = self.cx.problem(Code::UnboundVariable, message);
            return self.cx.fail(
                problem.label(generic.declared, "declared here").help("give the result a type, as in `let x: … = …`"),
            );
        }
        Ok(Bound { values: coerced, generics: binder.values })
    }

    fn coerce_to_port(&mut self, binder: &Binder<'_>, callee: &Signature, port: &Port, value: &Value) -> Inferred {
        let Some(pattern) = &port.ty else { return Ok(value.clone()) };
        let target = binder.so_far(pattern);
        if value.ty == target && value.ir.is_some() && !value.adapts {
            return Ok(value.clone());
        }
        self.refuse_faults(&target)?;
        let name = if self.cx.is_written_here() { &callee.name } else { &self.cx.operation };
        let what = format!("`{}` of `{name}`", port.name);
        // A piped value spans the whole pipeline so far, so its errors are placed at this stage.
        let is_piped = value.span.end <= self.cx.here.start && value.ir.is_some();
        let placed = Value { span: if is_piped { self.cx.here } else { value.span }, ..value.clone() };
        match self.try_coerce(&placed, &target, Coercion { what: &what, trusting: false }) {
            Ok(coerced) => Ok(Value { span: value.span, ..coerced }),
            Err(Refusal::Reported) => self.cx.give_up(),
            Err(Refusal::Mismatch(mismatch, part)) => {
                let wanted = Wanted { what: &what, declared: Some(port.declared) };
                let part = part.as_deref().filter(|_| !is_piped);
                let mut problem = self.mismatch(&mismatch, part.unwrap_or(value), &wanted);
                if is_piped {
                    problem.at = self.cx.span();
                }
                self.cx.fail(self.cite_decider(problem, &mismatch, binder, pattern, value.span))
            }
        }
    }

    /// Labels the other argument, which decided the variable that this one disagrees with.
    fn cite_decider(
        &self,
        problem: Diagnostic,
        mismatch: &Mismatch,
        binder: &Binder<'_>,
        pattern: &Type,
        own: TokenSpan,
    ) -> Diagnostic {
        let others = pattern
            .vars()
            .into_iter()
            .filter_map(|var| Some((binder.deciders.get(&var).filter(|it| it.span != own)?, var)));
        others.fold(problem, |problem, (decider, var)| {
            match (&mismatch.difference, binder.values.dims.get(&var), binder.values.storages.get(&var)) {
                (Difference::Size(_, wanted), Some(size), _) if size == wanted => {
                    self.cx.cite_size(problem, decider, size)
                }
                (Difference::Storage(wanted), _, Some(storage)) if storage == wanted => {
                    self.cx.cite_storage(problem, decider)
                }
                (Difference::Rank | Difference::Size(..), None, None) => self.cx.cite_type(problem, decider),
                _ => problem,
            }
        })
    }

    /// Matches values that are already checked against the leading ports of `callee`.
    pub(super) fn bind_values(
        &mut self,
        callee: &Signature,
        values: Vec<Value>,
        context: &Substitution,
    ) -> Inferred<Bound> {
        let mut binder = Binder::new(&callee.generics, self.is_built_in(callee.declared.item));
        let mut bound = vec![None; callee.ports.len()];
        for ((port, value), slot) in callee.ports.iter().zip(values).zip(&mut bound) {
            *slot = Some(self.bind_port(&mut binder, callee, port, value)?);
        }
        self.complete(callee, binder, bound, context)
    }
}
