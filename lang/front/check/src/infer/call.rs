//! Calls: of graphs, schemas and storages.

use cg_ir::Op;
use cg_source::{Code, ItemId, Name};
use cg_syntax::ast::{Arg, Expr, ExprKind, Ident};
use cg_types::{Class, Storage, Type};

use super::arguments::Bound;
use super::{Checker, Inferred, Known, Value};
use crate::interface::{Interface, Signature, Subject};
use crate::names::{Kind, Namespace};

impl Checker<'_> {
    pub(super) fn call(&mut self, callee: &Expr, args: &[Arg], hint: Option<&Type>) -> Inferred {
        let resolved = match self.callee_item(callee) {
            Ok(Some((item, ident))) => {
                let span = self.cx.shown(ident.span);
                self.cx.note(span, || (None, Subject::Item(item)));
                self.interface_of(item, &ident.name, span).map(|interface| (interface, ident.name))
            }
            Ok(None) => return self.call_value(callee, args, hint),
            Err(reported) => Err(reported),
        };
        match resolved {
            Ok((Interface::Graph(graph), _)) if self.is_operator(graph) => self.call_operator(graph, args),
            Ok((Interface::Graph(graph), _)) if self.is_built_in(graph.declared.item) => {
                self.call_built_in(graph, args, hint)
            }
            Ok((Interface::Graph(graph), _)) => {
                let bound = self.arguments(graph, None, args, hint)?;
                self.call_graph(graph, &bound)
            }
            Ok((Interface::Schema(schema), _)) => {
                let bound = self.arguments(schema, None, args, hint)?;
                self.construct(schema, &bound)
            }
            Ok((Interface::Storage(storage), name)) => self.tag(&name, storage, args),
            Ok((Interface::Alias(ty), name)) => self.tag_as_alias(&name, ty, args),
            Ok((Interface::Contract(_), name)) => {
                let message = format!("`{name}` is a contract, and has no values of its own");
                let problem = self.cx.problem(Code::TypeMismatch, message);
                self.cx.fail(problem.help("make a value of a schema that has an impl of it"))
            }
            _ => self.check_alone(args),
        }
    }

    /// Finds the mistakes in the arguments of a call that has failed.
    fn check_alone<T>(&mut self, args: &[Arg]) -> Inferred<T> {
        for arg in args.iter().filter(|arg| !matches!(arg.value.kind, ExprKind::Brackets(_))) {
            _ = self.expr(&arg.value, None);
        }
        self.cx.give_up()
    }

    /// `receiver` is the `self` of a contract's graph.
    pub(super) fn arguments(
        &mut self,
        callee: &Signature,
        receiver: Option<Value>,
        args: &[Arg],
        hint: Option<&Type>,
    ) -> Inferred<Bound> {
        // A header that did not parse may have lost ports.
        if callee.ports.iter().any(|port| port.ty.as_ref().is_some_and(Type::has_error)) {
            return self.check_alone(args);
        }
        let given = match self.assign_ports(callee, args) {
            // An editor shows the types of the arguments while the rest of the call is being typed.
            Err(_) if self.cx.diagnostics.keeps_notes() => return self.check_alone(args),
            given => given?,
        };
        self.bind_arguments(callee, receiver, &given, hint)
    }

    /// The item that `callee` names. Only a port that takes a graph shadows one, so `let shape = shape(x)` leaves
    /// `shape` callable.
    pub(super) fn callee_item(&mut self, callee: &Expr) -> Inferred<Option<(ItemId, Ident)>> {
        let callable = |this: &Self, module, name: &Name| {
            let graph = this
                .defined(module, name, Namespace::Values)
                .filter(|&it| matches!(this.kind(it), Kind::Graph | Kind::Broken));
            graph.or_else(|| this.defined(module, name, Namespace::Types))
        };
        let is_port = |name: &Name| {
            self.locals
                .named(name, callee.span)
                .is_some_and(|local| matches!(local.value.known, Known::Graph(_) | Known::Closure(_)))
        };
        Ok(match &callee.kind {
            ExprKind::Name(name) if !is_port(name) => {
                let item = callable(self, self.module(), name).or_else(|| self.built_in_item(name, Namespace::Values));
                item.map(|item| (item, Ident { name: name.clone(), span: callee.span }))
            }
            ExprKind::Slot { of, name } => {
                let module = self.module_named(of).transpose()?;
                let is_public = |module: &_| *module != self.db.operators() || !name.name.starts_with('_');
                let module = module.filter(is_public);
                module.and_then(|module| callable(self, module, &name.name)).map(|item| (item, name.clone()))
            }
            _ => None,
        })
    }

    /// A call whose callee is not an item: a contract's graph, a port, or a mistake.
    fn call_value(&mut self, callee: &Expr, args: &[Arg], hint: Option<&Type>) -> Inferred {
        if let ExprKind::Slot { of, name } = &callee.kind
            && self.module_named(of).is_none()
        {
            let Ok(receiver) = self.expr(of, None) else { return self.check_alone(args) };
            self.refuse_hidden_import(of, &receiver, name)?;
            return self.method_call(receiver, name, args, hint);
        }
        let Ok(value) = self.expr(callee, None) else { return self.check_alone(args) };
        let message = format!("only a graph can be called, and this is {}", value.described());
        let problem = self.cx.diagnostic(Code::TypeMismatch, value.span, message);
        match (&value.ty, &value.known) {
            (_, Known::Closure(closure)) if let Some(graph) = &self.signature_of_local(closure) => {
                self.cx.note(callee.span, || (None, Subject::Graph(graph.clone())));
                self.arguments(graph, None, args, hint).and_then(|bound| self.call_local(closure, &bound))
            }
            (Type::Graph(ty), _) => self.port_call(&value, ty, args),
            (_, Known::Storage(storage)) => {
                let to = match storage {
                    Storage::Class(Class::Int) => &Storage::I64,
                    Storage::Class(_) => &Storage::F32,
                    concrete => concrete,
                };
                self.cx.fail(problem.help(format!("to convert, write `cast(…, {to})` or `promote(…, {to})`")))
            }
            _ => self.cx.fail(problem),
        }
    }

    pub(super) fn call_graph(&mut self, graph: &Signature, bound: &Bound) -> Inferred {
        self.inherit_reads(graph)?;
        self.cx.meet_requirements(graph, &bound.generics)?;
        if graph.output.has_error() {
            return self.cx.give_up();
        }
        let (call, inputs) = self.call_node(graph, bound)?;
        let output = self.substituted(&graph.output, &bound.generics)?;
        let result = self.cx.emit(call, inputs, output);
        self.called(graph, &result);
        Ok(result)
    }

    pub(super) fn construct(&mut self, schema: &Signature, bound: &Bound) -> Inferred {
        let ty = self.substituted(&schema.output, &bound.generics)?;
        let slots = bound.values.iter().map(|value| self.cx.ir(value)).collect::<Inferred<_>>()?;
        Ok(self.cx.emit(Op::Pack, slots, ty))
    }

    /// `Logits(x)`: down the tree from an ancestor, and never across it.
    fn tag(&mut self, name: &Name, storage: &Storage, args: &[Arg]) -> Inferred {
        let [Arg { name: None, value }] = args else {
            return self.cx.error(Code::BadArguments, format!("`{name}` takes one argument, with no name"));
        };
        let value = self.expr(value, Some(&Type::scalar(storage.clone())))?;
        let value = self.cx.adapt(&value, storage)?;
        let is_made_of_text = |found: &Storage| *found == Storage::String && *storage.base() == Storage::Opaque;
        match value.ty.as_tensor() {
            Some(found)
                if storage.flows_into(&found.storage)
                    || found.storage.flows_into(storage)
                    || is_made_of_text(&found.storage) =>
            {
                let tagged = self.cx.retyped(&value, Type::tensor(storage.clone(), found.shape.clone()))?;
                Ok(tagged.with_known(Known::Nothing))
            }
            Some(found) if found.storage.base() == storage.base() => {
                let message = format!(
                    "`{}` cannot become `{storage}`: a value moves down the storage tree, and never across",
                    found.storage
                );
                let mut problem = self.cx.cite_storage(self.cx.problem(Code::StorageMismatch, message), &value);
                if storage.is(Class::Tensor) {
                    problem =
                        problem.help(format!("if that is meant, go up first: `{name}(cast(…, {}))`", storage.base()));
                }
                self.cx.fail(problem)
            }
            _ => {
                let wanted = if *storage.base() == Storage::Opaque { &Storage::String } else { storage.base() };
                let message = format!("`{name}` is made from `{wanted}`, found {}", value.described());
                let problem = self.cx.cite_storage(self.cx.problem(Code::StorageMismatch, message), &value);
                self.cx.fail(self.cx.offer_conversion(problem, &value, wanted))
            }
        }
    }

    /// `Image(x)`, where `storage Image = Rgb[3, 224, 224]`.
    fn tag_as_alias(&mut self, name: &Name, ty: &Type, args: &[Arg]) -> Inferred {
        let Some(tensor) = ty.as_tensor().filter(|tensor| matches!(tensor.storage, Storage::Declared(_))) else {
            let message = format!("`{name}` is only another name for `{ty}`, and cannot be called");
            let problem = self.cx.problem(Code::TypeMismatch, message);
            return self.cx.fail(problem.help(format!("to check a value against it, write `… as {name}`")));
        };
        let tagged = self.tag(name, &tensor.storage, args)?;
        if tensor.shape.is_scalar() {
            return Ok(tagged);
        }
        self.coerce(&tagged, ty, &super::coerce::Wanted { what: &format!("`{name}`"), declared: None })
    }
}
