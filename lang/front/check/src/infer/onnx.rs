//! `onnx.Op(…)`. An operator is a graph in `library/onnx`. Its body is checked at each call, in ONNX's dialect.

mod composite;
mod declaration;
mod ports;
mod repeat;
mod template;

use cg_source::{Code, Name};
use cg_syntax::ast::{Arg, Expr, ExprKind, Ident, ItemKind};
use cg_types::{Relation, Storage, Substitution, Type};
use declaration::Declaration;
use repeat::Arguments;

use super::arguments::Bound;
use super::bind::Binder;
use super::{Checker, Inferred, Number, Reported, Value, counted, listed};
use crate::interface::{Requirement, Signature};
use crate::{builtins, names};

pub(super) use repeat::Outcomes;

/// What a call says besides its inputs and attributes.
#[derive(Clone, Copy)]
struct Version {
    pub opset: i64,
    /// 0 for an operator that has any number, where the call does not say.
    pub outputs: usize,
}

impl<'db> Checker<'db> {
    pub(super) fn is_operator(&self, graph: &Signature) -> bool {
        self.db.item(graph.declared.item).module(self.db) == self.db.operators() && !graph.name.starts_with('_')
    }

    pub(super) fn unknown_operator(&mut self, ident: &Ident) -> Reported {
        let message = format!("this version of cg does not support the ONNX operator `{}`", ident.name);
        let problem = self.cx.diagnostic(Code::Unsupported, self.cx.shown(ident.span), message);
        let names = names::scope(self.db, self.db.operators()).names.keys().map(Name::as_str);
        self.cx.report(self.suggest_function(problem, &ident.name, names.filter(|name| !name.starts_with('_'))))
    }

    pub(super) fn call_operator(&mut self, graph: &'db Signature, args: &[Arg]) -> Inferred {
        // An input that has failed does not hide what is wrong with the rest of the call.
        let values = args.iter().map(|arg| self.operator_argument(arg).unwrap_or(Value::error(self.cx.here)));
        let given: Arguments = args.iter().map(|arg| arg.name.as_ref()).zip(values).collect();
        match self.cx.is_written_here() {
            true => self.memoised(graph.declared.item, given, |this, given| this.composite_operator(graph, given)),
            false => self.composite_operator(graph, given),
        }
    }

    fn check_operator(&mut self, graph: &'db Signature, mut given: Arguments) -> Inferred {
        let declaration = Declaration::of(self.db, graph);
        let is_sound = !given.iter().any(|(_, value)| value.ty.has_error());
        if !self.cx.dialect.is_in_operator() {
            self.cx.operation = format!("onnx.{}", graph.name).into();
        }
        let version = self.version(&declaration, &mut given)?;
        let unnamed = given.iter().filter(|(name, value)| name.is_none() && !value.is_none());
        let inputs: Option<Vec<Value>> = (declaration.warns_of_pins() && !self.cx.dialect.is_in_operator())
            .then(|| unnamed.map(|(_, it)| it.clone()).collect());
        let ports = self.operator_ports(&declaration, version.opset, given)?;
        if !is_sound {
            return self.cx.give_up();
        }
        let outer = self.cx.dialect.set_in_operator(true);
        let (required, reported) = (self.cx.constraints.requirements().len(), self.cx.diagnostics.count());
        let result = self.in_text_of(graph.declared.item, |this| this.apply_operator_graph(graph, ports, version));
        self.cx.dialect.set_in_operator(outer);
        for problem in self.cx.diagnostics.since(reported) {
            // Some rules do not name the operator, and their fixes would edit text that the user did not write.
            problem.fix = None;
            if !problem.message.contains(self.cx.operation.as_str()) {
                problem.message = format!("in `{}`, {}", self.cx.operation, problem.message);
            }
        }
        if let Some(inputs) = inputs {
            self.warn_of_pins(required, &inputs);
        }
        self.first_outputs(result?, version.outputs)
    }

    /// Warns where a constant in the model forces a size that its ports leave open.
    fn warn_of_pins(&mut self, earlier: usize, inputs: &[Value]) {
        let shown = |input: &Value| match input.numbers() {
            Some(numbers) => format!("[{}]", numbers.iter().map(Number::to_string).collect::<Vec<_>>().join(", ")),
            None => input.described(),
        };
        let is_pin = |(requirement, _): &(Requirement, _)| match requirement {
            // Any other equality with 0 is a divisibility.
            Requirement::Holds(it) if it.relation == Relation::Eq => {
                (it.right.as_constant()? != 0 || it.left.as_var().is_some()).then(|| it.clone())
            }
            _ => None,
        };
        for pin in self.cx.constraints.requirements()[earlier..].iter().filter_map(is_pin).collect::<Vec<_>>() {
            let (name, given) = (&self.cx.operation, listed(inputs.iter().map(shown)));
            let message = format!("`{name}` of {given} forces `{pin}`, which the ports leave open");
            let help = format!(
                "a constant has fixed a size that should follow the input; if it is meant, add `requires {pin}`"
            );
            self.cx.diagnostics.warn(self.cx.problem(Code::PinnedSize, message).help(help));
        }
    }

    fn operator_argument(&mut self, arg: &Arg) -> Inferred {
        let value = match &arg.value.kind {
            // A model may have a value called `f32`, but never as an attribute.
            ExprKind::Name(name) if arg.name.is_some() && self.cx.dialect.prefers_storage_names() => {
                self.storage_value(name, arg.value.span)
            }
            _ => None,
        };
        let value = value.unwrap_or_else(|| self.expr(&arg.value, None))?;
        match value.storage() {
            Some(storage @ Storage::Declared(_)) => {
                let plain = Type::tensor(storage.base().clone(), value.shape().cloned().unwrap_or_default());
                self.cx.retyped(&value, plain)
            }
            _ => Ok(value),
        }
    }

    fn apply_operator_graph(&mut self, graph: &Signature, ports: Vec<Option<Value>>, version: Version) -> Inferred {
        let mut binder = Binder::new(&graph.generics, true);
        let mut values = Vec::with_capacity(ports.len());
        for (port, value) in graph.ports.iter().zip(ports) {
            let value = match (value, &port.default) {
                (None, Some(default)) if is_plain(default) => Some(self.expr(default, None)?),
                (value, _) => value,
            };
            let value = value.map(|value| self.cx.reconciled(value));
            values.push(value.map(|value| self.bind_port(&mut binder, graph, port, value)).transpose()?);
        }
        let Bound { values, generics } = self.complete(graph, binder, values, &Substitution::default())?;
        let ItemKind::Graph(tree) = &self.tree(graph.declared.item).kind else {
            return self.cx.give_up();
        };
        let Some(body) = &tree.body else {
            return builtins::call_operator(&mut self.cx, &graph.name, &values, version.outputs);
        };
        self.expanded(graph, self.resolution_of(graph), &generics, values, |this| {
            for (name, count) in [("opset", version.opset), ("outputs", version.outputs as i64)] {
                let count = Value::number(Number::Int(count.into()), this.cx.here);
                this.locals.provide(name.into(), count, this.cx.span(), None);
            }
            this.block(body, None)
        })
    }

    /// A body may give more outputs than were asked for. None of them adapts, as ONNX fixes every type.
    fn first_outputs(&mut self, result: Value, count: usize) -> Inferred {
        let mut outputs = match &result.ty {
            Type::Record(_) => self.cx.parts(&result)?,
            _ => None,
        }
        .unwrap_or_else(|| vec![result]);
        if outputs.len() < count {
            let (has, name) = (counted(outputs.len(), "output", "outputs"), &self.cx.operation);
            return self.cx.error(Code::BadArguments, format!("`{name}` has {has} here, and not {count}"));
        }
        outputs.truncate(if count == 0 { outputs.len() } else { count });
        let finished = |output: Value| Value {
            adapts: output.adapts && self.cx.dialect.is_in_operator(),
            ..self.cx.reconciled(output)
        };
        let mut outputs: Vec<Value> = outputs.into_iter().map(finished).collect();
        match outputs.len() {
            1 => Ok(outputs.remove(0)),
            _ => self.cx.tuple(outputs.into_iter().map(|output| (None, output)).collect()),
        }
    }
}

/// Whether a default needs none of the operator's other ports.
fn is_plain(default: &Expr) -> bool {
    match &default.kind {
        ExprKind::None | ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::String(_) => true,
        ExprKind::Unary { operand, .. } => is_plain(operand),
        _ => false,
    }
}
