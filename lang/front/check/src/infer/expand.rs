//! Built-in operations. Each is a graph in the prelude, whose body is checked anew at each call with the caller's own
//! values, so that an axis or a shape can decide its type. Its nodes and its errors are placed at the call.

use cg_ir::{Block, Native, Op};
use cg_source::{Code, ItemId};
use cg_syntax::ast::{self, Arg, Ident, ItemKind};
use cg_types::{Storage, Substitution, Type};

use super::arguments::Bound;
use super::locals::Locals;
use super::{Checker, Goal, Inferred, Known, Number, Value};
use crate::db;
use crate::interface::Signature;

impl<'db> Checker<'db> {
    /// The arguments of an attribute on a built-in.
    pub(super) fn built_in_attribute(&self, item: ItemId, name: &str) -> Option<&'db [Ident]> {
        let attributes = self.is_built_in(item).then(|| &db::parsed(self.db, self.db.item(item)).item.attributes)?;
        attributes.iter().find(|attribute| attribute.name.name == name).map(|attribute| &attribute.arguments[..])
    }

    pub(super) fn call_built_in(&mut self, graph: &Signature, args: &[Arg], hint: Option<&Type>) -> Inferred {
        let name = graph.name.as_str();
        let bound = match (name, args) {
            ("grad" | "vjp" | "jvp", _) => return self.derivative(graph, args),
            ("print" | "einsum", _) | ("min" | "max", [Arg { name: None, .. }, Arg { name: None, .. }]) => {
                self.loose_arguments(graph, args)?
            }
            _ => self.arguments(graph, None, args, hint)?,
        };
        self.apply_built_in(graph, bound, hint)
    }

    pub(super) fn apply_built_in(&mut self, graph: &Signature, bound: Bound, hint: Option<&Type>) -> Inferred {
        let name = graph.name.as_str();
        if self.is_written_here() {
            self.operation = graph.name.clone();
        }
        if let Some(result) = self.built_in_on_slots(graph, &bound.values) {
            return result;
        }
        let mut values = bound.values;
        for (port, value) in graph.ports.iter().zip(&mut values) {
            if let (Some(Type::Tensor(_)), Type::Tensor(tensor)) = (&port.ty, &value.ty) {
                *value = self.retyped(value, Type::tensor(tensor.storage.base().clone(), tensor.shape.clone()))?;
            }
        }
        let ItemKind::Graph(tree) = &db::parsed(self.db, self.db.item(graph.declared.item)).item.kind else {
            return self.give_up();
        };
        match (name, &values[..], &tree.body) {
            ("min" | "max", [a, b], _) => self.lesser_or_greater(name, a, b),
            ("load", [path], _) => self.load(path, hint),
            ("_lacks", [what], _) if let Some(what) = what.as_text() => self.unsupported(self.here, what),
            ("_declared", [x, name, dtype, shape], _) if let Some(name) = name.as_text() => {
                self.hold_to_declaration(x, name, dtype, shape)
            }
            ("_given", [x, sizes], _) => Ok(self.note_given(x, sizes)),
            ("_trips", [x], _) => self.trips(x),
            ("_item", [x], _) => self.only_element(x),
            ("address", [text], _) => self.address(text),
            (_, _, None) => {
                let context = self.context(hint);
                self.built_in(name, values, context.as_ref())
            }
            (_, _, Some(body)) => self.expand(graph, body, Bound { values, generics: bound.generics }, hint),
        }
    }

    /// Any number of arguments, as they come.
    fn loose_arguments(&mut self, graph: &Signature, args: &[Arg]) -> Inferred<Bound> {
        if let Some(ident) = args.iter().find_map(|arg| arg.name.as_ref()) {
            let message = format!("`{}` takes no named arguments", graph.name);
            return self.fail(self.diagnostic(Code::BadArguments, self.shown(ident.span), message));
        }
        let values: Vec<Inferred> = args.iter().map(|arg| self.expr(&arg.value, None)).collect();
        Ok(Bound { values: values.into_iter().collect::<Inferred<_>>()?, generics: Substitution::default() })
    }

    /// `min(a, b)` and `max(a, b)` are for dims and other scalars; with a tensor, `b` would read as an axis.
    fn lesser_or_greater(&mut self, name: &str, a: &Value, b: &Value) -> Inferred {
        if !a.is_scalar() || !b.is_scalar() {
            let problem = self.diagnostic(Code::BadArguments, b.span, format!("the `axis` of `{name}` must be named"));
            let problem = problem.help(format!("write `axis = …`; to compare element by element, use `{name}imum`"));
            return self.fail(if b.is_scalar() {
                problem.surround(self.span_of(b.span), "axis = ", "")
            } else {
                problem
            });
        }
        if let (Some(Number::Int(x)), Some(Number::Int(y))) = (a.as_number(), b.as_number()) {
            let dim = if name == "min" { x.minimum(y) } else { x.maximum(y) };
            if dim.fault().is_none() {
                let value = Value::dim(dim, self.here);
                return if a.adapts && b.adapts { Ok(value) } else { self.fixed(&value) };
            }
        }
        self.built_in(&format!("{name}imum"), vec![a.clone(), b.clone()], None)
    }

    fn address(&mut self, text: &Value) -> Inferred {
        if text.storage() != Some(&Storage::String) {
            return Err(self.expected("a string", text));
        }
        self.retyped(text, Type::scalar(Storage::Address))
    }

    fn expand(&mut self, graph: &Signature, body: &ast::Block, bound: Bound, hint: Option<&Type>) -> Inferred {
        let is_native = self.built_in_attribute(graph.declared.item, "native").is_some();
        let native = if is_native { self.native(&graph.name, &bound.values)? } else { None };
        let known_type = native
            .as_ref()
            .filter(|_| self.goal == Goal::Types)
            .and_then(|(kernel, _)| sure_type(kernel, &bound.values));
        let check =
            |this: &mut Self| this.expanded(graph, &bound.generics, bound.values, |this| this.block(body, hint));
        let Some((kernel, inputs)) = native else { return check(self) };
        if let Some(ty) = known_type {
            return Ok(self.emit(Op::with_kernel(graph.name.clone(), kernel, Block::default()), inputs, ty));
        }

        let mark = self.var_count;
        let (block, result) = self.inside(Block::default(), |this| check(this).and_then(|result| this.fixed(&result)));
        let result = result?;
        // The kernel may run in place of the body, but what the body checks must be checked either way.
        let body = self.hoist_checks(Block { results: result.ir.into_iter().collect(), ..block });
        Ok(self.emit(Op::with_kernel(graph.name.clone(), kernel, body), inputs, self.closed(&result.ty, mark)))
    }

    /// Moves the checks of `block` that read nothing made in it to the block being built.
    fn hoist_checks(&mut self, mut block: Block) -> Block {
        let made: Vec<_> = block.nodes.iter().flat_map(|node| node.outputs.clone()).collect();
        let is_free = |node: &mut cg_ir::Node| {
            matches!(node.op, Op::Check(_)) && !node.inputs.iter().any(|input| made.contains(input))
        };
        self.builder.block().nodes.extend(block.nodes.extract_if(.., is_free));
        block
    }

    /// Runs `check` on text of `callee`, in which its variables and its leading ports have these values.
    pub(super) fn expanded<T>(
        &mut self,
        callee: &Signature,
        generics: &Substitution,
        ports: Vec<Value>,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (mut locals, here) = (Locals::default(), self.span_of(self.here));
        for var in callee.generics.iter().map(|generic| &generic.var) {
            let Some(name) = var.name.clone() else { continue };
            let size = generics.dims.get(var).map(|dim| Value::dim(dim.clone(), self.here));
            let run = generics.runs.get(var).map(|sizes| Value::sizes(sizes, self.here));
            locals.storages.extend(generics.storages.get(var).map(|storage| (name.clone(), storage.clone())));
            locals.schemas.extend(generics.types.get(var).map(|schema| (name.clone(), schema.clone())));
            size.or(run).into_iter().for_each(|value| locals.push(name.clone(), value, here, None));
        }
        callee.ports.iter().zip(ports).for_each(|(port, value)| locals.push(port.name.clone(), value, here, None));
        let outer = (std::mem::replace(&mut self.locals, locals), self.expansion.replace(callee.declared.item));
        let in_ports = std::mem::take(&mut self.in_ports);
        let result = check(self);
        (self.locals, self.expansion) = outer;
        self.in_ports = in_ports;
        result
    }

    /// The outcome of a condition in a built-in's body or in a model, where only the branch that is taken has to check.
    pub(super) fn static_outcome(&self, condition: &Value) -> Option<bool> {
        if !self.expansion.map_or(self.is_model, |item| self.is_built_in(item)) {
            return None;
        }
        let is_refuted = |outcome: bool| {
            condition.implications(outcome).iter().any(|it| self.facts.prove(it) == cg_types::Verdict::False)
        };
        match condition.known {
            Known::Test(_) => [true, false].into_iter().find(|&outcome| is_refuted(!outcome)),
            _ => condition.as_bool(),
        }
    }
}

/// The type of a kernel that keeps its operand's, where its definition has nothing more to require of `args`.
fn sure_type(kernel: &Native, args: &[Value]) -> Option<Type> {
    let x = args.first()?.ty.as_tensor()?;
    let is_ranked = !x.shape.is_unranked();
    let fits_f32 = |number: &Number| match number {
        Number::Bool(_) => true,
        _ => number.as_float().is_some_and(|value| (value as f32).is_finite()),
    };
    let is_plain = x.storage.dtype()?.is_float() && is_ranked && args.iter().filter_map(Value::as_number).all(fits_f32);
    (is_plain && !matches!(kernel, Native::Attention { .. })).then(|| Type::Tensor(x.clone()))
}
