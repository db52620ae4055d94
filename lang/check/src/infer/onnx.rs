//! `onnx.Op(…)`. An operator is a graph in `onnx/`, checked anew at each call as the prelude's are, but by ONNX's
//! rules: what is refuted is an error, and all else is left to the callers or to the run.

mod declaration;
mod repeat;
mod template;

use cg_source::limits::OPSETS;
use cg_source::{Code, Name, Span};
use cg_syntax::ast::{Arg, Expr, ExprKind, Ident, ItemKind};
use cg_types::{Relation, Storage, Substitution, Type};
use declaration::Declaration;
use repeat::Arguments;
pub(super) use repeat::Outcomes;

use super::arguments::Bound;
use super::bind::Binder;
use super::{Checker, Inferred, Number, Reported, Value, counted, listed};
use crate::db;
use crate::interface::{Requirement, Signature};
use crate::names;

/// What a call says besides its inputs and attributes.
#[derive(Clone, Copy)]
pub(crate) struct Version {
    pub opset: i64,
    /// 0 for an operator that has any number, where the call does not say.
    pub outputs: usize,
}

impl<'db> Checker<'db> {
    /// Whether an operator's body is being checked, where nothing that could hold is refused.
    pub fn is_lenient(&self) -> bool {
        self.in_operator
    }

    pub(super) fn is_operator(&self, graph: &Signature) -> bool {
        self.db.item(graph.declared.item).module(self.db) == self.db.operators() && !graph.name.starts_with('_')
    }

    pub(super) fn unknown_operator(&mut self, ident: &Ident) -> Reported {
        let message = format!("this version of cg does not support the ONNX operator `{}`", ident.name);
        let problem = self.diagnostic(Code::Unsupported, self.shown(ident.span), message);
        let names = names::scope(self.db, self.db.operators()).names.keys().map(Name::as_str);
        self.report(self.suggest(problem, &ident.name, names.filter(|name| !name.starts_with('_'))))
    }

    pub(super) fn call_operator(&mut self, graph: &'db Signature, args: &[Arg]) -> Inferred {
        // An input that has failed does not hide what is wrong with the rest of the call.
        let values = args.iter().map(|arg| self.operator_argument(arg).unwrap_or(Value::error(self.here)));
        let given: Arguments = args.iter().map(|arg| arg.name.as_ref()).zip(values).collect();
        match self.is_written_here() {
            true => self.unless_repeated(graph.declared.item, given, |this, given| this.check_operator(graph, given)),
            false => self.check_operator(graph, given),
        }
    }

    fn check_operator(&mut self, graph: &'db Signature, mut given: Arguments) -> Inferred {
        let declaration = Declaration::of(self.db, graph);
        let is_sound = !given.iter().any(|(_, value)| value.ty.has_error());
        if !self.in_operator {
            self.operation = format!("onnx.{}", graph.name).into();
        }
        let version = self.version(&declaration, &mut given)?;
        let unnamed = given.iter().filter(|(name, value)| name.is_none() && !value.is_none());
        let inputs: Option<Vec<Value>> =
            (declaration.warns_of_pins() && !self.in_operator).then(|| unnamed.map(|(_, it)| it.clone()).collect());
        let ports = self.operator_ports(&declaration, version.opset, given)?;
        if !is_sound {
            return self.give_up();
        }
        let outer = (std::mem::replace(&mut self.in_operator, true), self.expansion.replace(graph.declared.item));
        let (required, reported) = (self.requirements.len(), self.diagnostics.len());
        let result = self.apply_operator_graph(graph, ports, version);
        (self.in_operator, self.expansion) = outer;
        for problem in &mut self.diagnostics[reported..] {
            // Not every rule that a body calls says whose it is, and its fix would be for other text.
            problem.fix = None;
            if !problem.message.contains(self.operation.as_str()) {
                problem.message = format!("in `{}`, {}", self.operation, problem.message);
            }
        }
        if let Some(inputs) = inputs {
            self.warn_of_pins(required, &inputs);
        }
        self.first_outputs(result?, version.outputs)
    }

    /// A model that is exported with one size in a constant runs at that size alone, whatever its ports say.
    fn warn_of_pins(&mut self, earlier: usize, inputs: &[Value]) {
        let shown = |input: &Value| match input.numbers() {
            Some(numbers) => format!("[{}]", numbers.iter().map(Number::to_string).collect::<Vec<_>>().join(", ")),
            None => input.described(),
        };
        let is_pin = |(requirement, _): &(Requirement, _)| match requirement {
            // What else equals 0 is a remainder.
            Requirement::Holds(it) if it.relation == Relation::Eq => {
                (it.right.as_constant()? != 0 || it.left.as_var().is_some()).then(|| it.clone())
            }
            _ => None,
        };
        for pin in self.requirements[earlier..].iter().filter_map(is_pin).collect::<Vec<_>>() {
            let (name, given) = (&self.operation, listed(inputs.iter().map(shown)));
            let message = format!("`{name}` of {given} forces `{pin}`, which the ports leave open");
            let help = format!(
                "a constant has fixed a size that should follow the input; if it is meant, add `requires {pin}`"
            );
            self.warn(self.problem(Code::PinnedSize, message).help(help));
        }
    }

    fn operator_argument(&mut self, arg: &Arg) -> Inferred {
        let value = match &arg.value.kind {
            // A model may have a value called `f32`, but never as an attribute.
            ExprKind::Name(name) if arg.name.is_some() && self.is_in_model() => {
                self.storage_value(name, arg.value.span)
            }
            _ => None,
        };
        let value = value.unwrap_or_else(|| self.expr(&arg.value, None))?;
        match value.storage() {
            Some(storage @ Storage::Declared(_)) => {
                let plain = Type::tensor(storage.base().clone(), value.shape().cloned().unwrap_or_default());
                self.retyped(&value, plain)
            }
            _ => Ok(value),
        }
    }

    /// Takes `opset` and `outputs` out of the arguments.
    fn version(&mut self, declaration: &Declaration, given: &mut Vec<(Option<&Ident>, Value)>) -> Inferred<Version> {
        let (opset, outputs) = (self.take_count(given, "opset")?, self.take_count(given, "outputs")?);
        let (opset, at) = opset.unwrap_or((*OPSETS.end(), self.here));
        if !OPSETS.contains(&opset) {
            return self.unsupported(at, &format!("opset {opset}: it has {} to {}", OPSETS.start(), OPSETS.end()));
        }
        let (name, opsets) = (self.operation.clone(), declaration.opsets(None));
        // One that ONNX has retired means what it last did, unless the call names its opset.
        let opset = if at == self.here { opset.min(*opsets.end()) } else { opset };
        if !opsets.contains(&opset) {
            let message = format!("`{name}` is not in opset {opset}: it is in {} to {}", opsets.start(), opsets.end());
            return self.fail(self.diagnostic(Code::BadArguments, at, message));
        }
        let allowed = declaration.outputs();
        if outputs.is_none() && declaration.has_any_outputs() {
            return Ok(Version { opset, outputs: 0 });
        }
        let (outputs, at) = outputs.unwrap_or((1.max(*allowed.start()), self.here));
        if !(1..=*allowed.end()).contains(&outputs) {
            let most = counted(*allowed.end() as usize, "output", "outputs");
            let message = format!("`{name}` has at least one and at most {most}, and not {outputs}");
            return self.fail(self.diagnostic(Code::BadArguments, at, message));
        }
        Ok(Version { opset, outputs: outputs as usize })
    }

    fn take_count(&mut self, given: &mut Vec<(Option<&Ident>, Value)>, name: &str) -> Inferred<Option<(i64, Span)>> {
        let Some(position) = given.iter().position(|(ident, _)| ident.is_some_and(|ident| ident.name == name)) else {
            return Ok(None);
        };
        let (_, value) = given.remove(position);
        if value.ty.has_error() {
            return self.give_up();
        }
        match self.integer(&value)?.as_constant() {
            Some(count) => Ok(Some((count, value.span))),
            None => {
                let message = format!("`{}` needs `{name}` to be a constant", self.operation);
                self.fail(self.diagnostic(Code::NotConstant, value.span, message))
            }
        }
    }

    /// The value of each port, or `None` where its default applies.
    fn operator_ports(
        &mut self,
        declaration: &Declaration,
        opset: i64,
        given: Vec<(Option<&Ident>, Value)>,
    ) -> Inferred<Vec<Option<Value>>> {
        let (ports, name) = (&declaration.graph.ports, self.operation.clone());
        let (inputs, attributes) = declaration.inputs_and_attributes(opset);
        let mut values: Vec<Option<Value>> = vec![None; ports.len()];
        let (named, unnamed): (Vec<_>, Vec<_>) = given.into_iter().partition(|(ident, _)| ident.is_some());
        let mut unnamed: Vec<Value> = unnamed.into_iter().map(|(_, value)| value).collect();
        if declaration.is_variadic() && unnamed.len() >= inputs.len() {
            let rest = unnamed.split_off(inputs.len() - 1);
            unnamed.push(self.tuple(rest.into_iter().map(|part| (None, part)).collect())?);
        }
        if let Some(extra) = unnamed.iter().skip(inputs.len()).find(|value| !value.is_none()) {
            let (most, found) = (counted(inputs.len(), "input", "inputs"), unnamed.len());
            let message = format!("`{name}` takes at most {most} in opset {opset}, found {found}");
            return self.fail(self.diagnostic(Code::BadArguments, extra.span, message).help("attributes are named"));
        }
        inputs.iter().zip(unnamed).for_each(|(&port, value)| values[port] = Some(value));
        let mut known = Ok(());
        for (ident, value) in named.into_iter().filter_map(|(ident, value)| Some((ident?, value))) {
            match attributes.iter().find(|&&port| ports[port].name == ident.name) {
                Some(&port) if values[port].is_none() => values[port] = Some(value),
                None if !matches!(ident.name.as_str(), "opset" | "outputs") => {
                    known = Err(self.unknown_attribute(declaration, opset, ident));
                }
                _ => {
                    let message = format!("`{}` is given twice", ident.name);
                    return self.fail(self.diagnostic(Code::BadArguments, self.shown(ident.span), message));
                }
            }
        }
        known?;
        values.iter_mut().for_each(|value| _ = value.take_if(|value| value.is_none()));
        let mut missing = Vec::new();
        for (index, port) in ports.iter().enumerate().filter(|(_, port)| port.default.is_none()) {
            match values[index] {
                None if inputs.contains(&index) => missing.push(format!("the input `{}`", port.name)),
                None if attributes.contains(&index) => missing.push(format!("the attribute `{}`", port.name)),
                None => values[index] = Some(Value::none(self.here)),
                Some(_) => {}
            }
        }
        if missing.is_empty() {
            return Ok(values);
        }
        self.fail(self.problem(Code::BadArguments, format!("`{name}` is missing {}", listed(missing))))
    }

    fn unknown_attribute(&mut self, declaration: &Declaration, opset: i64, ident: &Ident) -> Reported {
        let (ports, (inputs, attributes)) = (&declaration.graph.ports, declaration.inputs_and_attributes(opset));
        let message = format!("`{}` has no attribute `{}` in opset {opset}", self.operation, ident.name);
        let problem = self.diagnostic(Code::BadArguments, self.shown(ident.span), message);
        let names = || attributes.iter().map(|&port| &ports[port].name);
        let problem = match ports.iter().position(|port| port.name == ident.name) {
            Some(port) if inputs.contains(&port) => problem.help("there it is an input, which is given with no name"),
            Some(_) => {
                let opsets = declaration.opsets(Some(&ident.name));
                problem.help(format!("it is in opsets {} to {}", opsets.start(), opsets.end()))
            }
            None if attributes.is_empty() => problem.help("it has no attributes"),
            None => {
                let problem = problem.help(format!("it has {}", listed(names().map(|name| format!("`{name}`")))));
                self.suggest(problem, &ident.name, names())
            }
        };
        self.report(problem)
    }

    fn apply_operator_graph(&mut self, graph: &Signature, ports: Vec<Option<Value>>, version: Version) -> Inferred {
        let mut binder = Binder::new(&graph.generics, true);
        let mut values = Vec::with_capacity(ports.len());
        for (port, value) in graph.ports.iter().zip(ports) {
            let value = match (value, &port.default) {
                (None, Some(default)) if is_plain(default) => Some(self.expr(default, None)?),
                (value, _) => value,
            };
            let value = value.map(|value| self.reconciled(value));
            values.push(value.map(|value| self.bind_port(&mut binder, graph, port, value)).transpose()?);
        }
        let Bound { values, generics } = self.complete(graph, binder, values, &Substitution::default())?;
        let ItemKind::Graph(tree) = &db::parsed(self.db, self.db.item(graph.declared.item)).item.kind else {
            return self.give_up();
        };
        let Some(body) = &tree.body else { return self.operator_rule(&graph.name, &values, version) };
        self.expanded(graph, &generics, values, |this| {
            for (name, count) in [("opset", version.opset), ("outputs", version.outputs as i64)] {
                let count = Value::number(Number::Int(count.into()), this.here);
                this.locals.push(name.into(), count, this.place(this.here), None);
            }
            this.block(body, None)
        })
    }

    /// A body may give more outputs than were asked for. None of them adapts, as ONNX fixes every type.
    fn first_outputs(&mut self, result: Value, count: usize) -> Inferred {
        let mut outputs = match &result.ty {
            Type::Record(_) => self.parts(&result)?,
            _ => None,
        }
        .unwrap_or_else(|| vec![result]);
        if outputs.len() < count {
            let (has, name) = (counted(outputs.len(), "output", "outputs"), &self.operation);
            return self.fail(self.problem(Code::BadArguments, format!("`{name}` has {has} here, and not {count}")));
        }
        outputs.truncate(if count == 0 { outputs.len() } else { count });
        let finished = |output: Value| Value { adapts: output.adapts && self.in_operator, ..self.reconciled(output) };
        let mut outputs: Vec<Value> = outputs.into_iter().map(finished).collect();
        match outputs.len() {
            1 => Ok(outputs.remove(0)),
            _ => self.tuple(outputs.into_iter().map(|output| (None, output)).collect()),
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
