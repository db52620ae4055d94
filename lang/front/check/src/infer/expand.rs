//! Built-in operations. Each is a graph in the prelude, whose body is checked anew at each call with the caller's own
//! values, so that an axis or a shape can decide its type. Its nodes and its errors are placed at the call.

use std::sync::Arc;

use cg_ir::{Block, Extern, Native, Op, with_stack};
use cg_resolve::Resolution;
use cg_source::{Code, ItemId};
use cg_syntax::ast::{self, Arg, BinaryOp, ExprKind, Ident, ItemKind};
use cg_types::{Substitution, Type};

use super::arguments::Bound;
use super::locals::Locals;
use super::{Checker, Goal, Inferred, Known, Number, Value};
use crate::builtins;
use crate::context::Text;
use crate::interface::Signature;
use crate::names::Namespace;

impl<'db> Checker<'db> {
    /// The arguments of an attribute on a built-in.
    pub(super) fn built_in_attribute(&self, item: ItemId, name: &str) -> Option<&'db [Ident]> {
        let attributes = self.is_built_in(item).then(|| &self.tree(item).attributes)?;
        attributes.iter().find(|attribute| attribute.name.name == name).map(|attribute| &attribute.arguments[..])
    }

    pub(super) fn resolution_of(&self, built_in: &Signature) -> Arc<Resolution> {
        self.db.item(built_in.declared.item).syntax(self.db).resolution().clone()
    }

    pub(super) fn call_built_in(&mut self, graph: &Signature, args: &[Arg], hint: Option<&Type>) -> Inferred {
        let name = graph.name.as_str();
        let bound = match (name, args) {
            ("grad" | "vjp" | "jvp", _) => return self.derivative(graph, args),
            ("assert", [Arg { name: None, value }, message @ ..])
                if matches!(value.kind, ExprKind::Binary { op: BinaryOp::And, .. })
                    && message.len() <= 1
                    && message.iter().flat_map(|it| &it.name).all(|it| it.name == "message") =>
            {
                let message = message.first().map_or(Ok(Value::none(self.cx.here)), |it| self.expr(&it.value, None))?;
                return self.assert_each(graph, value, &message).map(|_| Value::unit(self.cx.here));
            }
            ("rearrange", _) => return self.rearrange(args),
            ("print", _) => self.print_arguments(graph, args)?,
            ("einsum", _) | ("min" | "max", [Arg { name: None, .. }, Arg { name: None, .. }]) => {
                self.loose_arguments(graph, args)?
            }
            _ => self.arguments(graph, None, args, hint)?,
        };
        self.apply_built_in(graph, bound, hint)
    }

    pub(super) fn apply_built_in(&mut self, graph: &Signature, bound: Bound, hint: Option<&Type>) -> Inferred {
        let name = graph.name.as_str();
        if self.cx.is_written_here() {
            self.cx.operation = graph.name.clone();
        }
        if let Some(result) = self.built_in_on_slots(graph, &bound.values) {
            return result;
        }
        let mut values = bound.values;
        for (port, value) in graph.ports.iter().zip(&mut values) {
            if let (Some(Type::Tensor(_)), Type::Tensor(tensor)) = (&port.ty, &value.ty) {
                *value = self.cx.retyped(value, Type::tensor(tensor.storage.base().clone(), tensor.shape.clone()))?;
            }
        }
        let ItemKind::Graph(tree) = &self.tree(graph.declared.item).kind else {
            return self.cx.give_up();
        };
        let (db, item) = (self.db, self.item);
        let folder = || db.item(item).folder(db).clone();
        match (name, &values[..], &tree.body) {
            ("load", [path], _) => self.load(path, hint),
            ("save", [path, value], _) => self.save(path, value),
            ("_stepped", [seed], _) => self.stepped(seed),
            ("_pad_with_copies", [x, low, high, mode], _) => self.extended(x, [low, high], mode),
            ("append", [list, element], _) => self.append(list, element),
            (_, _, None) if let Some(function) = Extern::named(name, folder) => {
                let inputs = values.iter().map(|value| self.cx.ir(value)).collect::<Inferred<_>>()?;
                let output = self.substituted(&graph.output, &bound.generics)?;
                Ok(self.cx.emit(Op::Extern(function), inputs, output))
            }
            (_, _, None) if let Some(plotted) = builtins::plot(&mut self.cx, name, &values, folder) => plotted,
            (_, _, None) => {
                let context = self.context(hint);
                builtins::call(&mut self.cx, name, &values, context.as_ref())
            }
            (_, _, Some(body)) => self.expand(graph, body, Bound { values, generics: bound.generics }, hint),
        }
    }

    /// `pad` in a mode that copies elements. The prelude cannot go through a tensor's axes by itself.
    fn extended(&mut self, x: &Value, widths: [&Value; 2], mode: &Value) -> Inferred {
        let sources = self.built_in_item(&"_sources".into(), Namespace::Values).expect("the prelude has it");
        builtins::padded_axes(&mut self.cx, x, widths)?.into_iter().try_fold(x.clone(), |x, (axis, sizes)| {
            let sizes = sizes.map(|size| Value::dim(size, self.cx.here));
            let positions = self.call_item(sources, [&sizes[..], std::slice::from_ref(mode)].concat(), None)?;
            self.built_in("take", &[x, positions, Value::dim(axis.into(), self.cx.here)])
        })
    }

    /// Asserts each side of an `and` by itself, so that a failure shows what that side compared.
    fn assert_each(&mut self, assert: &Signature, condition: &ast::Expr, message: &Value) -> Inferred {
        if let ExprKind::Binary { op: BinaryOp::And, left, right } = &condition.kind {
            let left = with_stack(|| self.assert_each(assert, left, message));
            return self.short_circuit(
                BinaryOp::And,
                left,
                &mut |this| this.assert_each(assert, right, message),
                &[right],
            );
        }
        let value = self.expr(condition, None)?;
        let bound = Bound { values: vec![value.clone(), message.clone()], generics: Substitution::default() };
        self.apply_built_in(assert, bound, None).map(|_| value)
    }

    /// Its `end`, and then the values.
    fn print_arguments(&mut self, graph: &Signature, args: &[Arg]) -> Inferred<Bound> {
        let (end, values) = match args {
            [values @ .., Arg { name: Some(ident), value }] if ident.name == "end" => (self.expr(value, None), values),
            _ => (Ok(Value::text("\n".into(), self.cx.here)), args),
        };
        let mut bound = self.loose_arguments(graph, values)?;
        bound.values.insert(0, end?);
        Ok(bound)
    }

    /// The arguments of a variadic built-in.
    fn loose_arguments(&mut self, graph: &Signature, args: &[Arg]) -> Inferred<Bound> {
        if let Some(ident) = args.iter().find_map(|arg| arg.name.as_ref()) {
            let but = if graph.name == "print" { ", but for `end` as its last" } else { "" };
            let message = format!("`{}` takes no named arguments{but}", graph.name);
            return self.cx.error_at(Code::BadArguments, self.cx.shown(ident.span), message);
        }
        let values: Vec<Inferred> = args.iter().map(|arg| self.expr(&arg.value, None)).collect();
        Ok(Bound { values: values.into_iter().collect::<Inferred<_>>()?, generics: Substitution::default() })
    }

    fn expand(&mut self, graph: &Signature, body: &ast::Block, bound: Bound, hint: Option<&Type>) -> Inferred {
        let is_native = self.built_in_attribute(graph.declared.item, "native").is_some();
        let native = if is_native { builtins::native(&mut self.cx, &graph.name, &bound.values)? } else { None };
        let known_type = native
            .as_ref()
            .filter(|_| self.cx.emitter.goal() == Goal::Types)
            .and_then(|(kernel, _)| sure_type(kernel, &bound.values));
        let check = |this: &mut Self| {
            this.expanded(graph, this.resolution_of(graph), &bound.generics, bound.values, |this| {
                this.block(body, hint)
            })
        };
        let Some((kernel, inputs)) = native else { return check(self) };
        if let Some(ty) = known_type {
            return Ok(self.cx.emit(
                Op::with_kernel(graph.name.trim_start_matches('_').into(), kernel, Block::default()),
                inputs,
                ty,
            ));
        }

        let mark = self.cx.constraints.var_count();
        let (block, result) =
            self.inside(Block::default(), |this| check(this).and_then(|result| this.cx.materialise(&result)));
        let result = result?;
        // The kernel may run in place of the body, so the body's checks move out of it.
        let body = self.hoist_checks(Block { results: result.ir.into_iter().collect(), ..block });
        let ty = self.cx.constraints.closed(&result.ty, mark);
        Ok(self.cx.emit(Op::with_kernel(graph.name.trim_start_matches('_').into(), kernel, body), inputs, ty))
    }

    /// Moves out of `block` the checks whose inputs are all defined outside it.
    fn hoist_checks(&mut self, mut block: Block) -> Block {
        let made: Vec<_> = block.nodes.iter().flat_map(|node| node.outputs.clone()).collect();
        let is_free = |node: &mut cg_ir::Node| {
            matches!(node.op, Op::Check(_)) && !node.inputs.iter().any(|input| made.contains(input))
        };
        self.cx.emitter.block().nodes.extend(block.nodes.extract_if(.., is_free));
        block
    }

    /// Runs `check` in the scope of `callee`, with these values for its variables and its leading ports.
    pub(super) fn expanded<T>(
        &mut self,
        callee: &Signature,
        resolution: Arc<Resolution>,
        generics: &Substitution,
        ports: Vec<Value>,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (mut locals, here) = (Locals::new(resolution), self.cx.span());
        for var in callee.generics.iter().map(|generic| &generic.var) {
            let Some(name) = var.name.clone() else { continue };
            let size = generics.dims.get(var).map(|dim| Value::dim(dim.clone(), self.cx.here));
            let run = generics.runs.get(var).map(|sizes| Value::sizes(sizes, self.cx.here));
            locals.storages.extend(generics.storages.get(var).map(|storage| (name.clone(), storage.clone())));
            locals.schemas.extend(generics.types.get(var).map(|schema| (name.clone(), schema.clone())));
            size.or(run).into_iter().for_each(|value| locals.provide(name.clone(), value, here, None));
        }
        callee.ports.iter().zip(ports).for_each(|(port, value)| locals.provide(port.name.clone(), value, here, None));
        let outer = (std::mem::replace(&mut self.locals, locals), std::mem::take(&mut self.in_ports));
        let result = self.in_text_of(callee.declared.item, check);
        (self.locals, self.in_ports) = outer;
        result
    }

    /// The known outcome of a condition, where the dialect checks only the branch that is taken.
    pub(super) fn static_outcome(&self, condition: &Value) -> Option<bool> {
        if !self.cx.dialect.skips_untaken_branch() {
            return None;
        }
        let is_refuted = |outcome: bool| {
            condition.implications(outcome).iter().any(|it| self.cx.facts().prove(it) == cg_types::Verdict::False)
        };
        match condition.known {
            Known::Test(_) => [true, false].into_iter().find(|&outcome| is_refuted(!outcome)),
            _ => condition.as_bool(),
        }
    }

    /// Runs `check` on the text of another item.
    pub(super) fn in_text_of<T>(&mut self, item: ItemId, check: impl FnOnce(&mut Self) -> T) -> T {
        let text = match self.module_of(item) {
            module if module == self.db.prelude() => Text::Prelude,
            module if module == self.db.operators() => Text::Operators,
            _ => Text::Default,
        };
        let outer = (self.expansion.replace(item), self.cx.dialect.enter_text(text));
        let result = check(self);
        self.expansion = outer.0;
        self.cx.dialect.enter_text(outer.1);
        result
    }

    /// Applies a built-in that has no body, to values for all its ports.
    pub(super) fn built_in(&mut self, name: &str, args: &[Value]) -> Inferred {
        builtins::call(&mut self.cx, name, args, None)
    }
}

/// The result type of an elementwise kernel, if its body would require nothing more of `args`.
fn sure_type(kernel: &Native, args: &[Value]) -> Option<Type> {
    let x = args.first()?.ty.as_tensor()?;
    let is_ranked = !x.shape.is_unranked();
    let fits_f32 = |number: &Number| match number {
        Number::Bool(_) => true,
        _ => number.as_float().is_some_and(|value| (value as f32).is_finite()),
    };
    let is_plain = x.storage.dtype()?.is_float() && is_ranked && args.iter().filter_map(Value::as_number).all(fits_f32);
    (is_plain && kernel.keeps_shape()).then(|| Type::Tensor(x.clone()))
}
