//! Sorts the arguments of `onnx.Op(…)` into its version, its inputs and its attributes.

use cg_source::limits::OPSETS;
use cg_source::{Code, TokenSpan};
use cg_syntax::ast::Ident;

use super::Version;
use super::declaration::Declaration;
use crate::infer::{Checker, Inferred, Reported, Value, counted, listed};

impl Checker<'_> {
    /// Takes `opset` and `outputs` out of the arguments.
    pub(super) fn version(
        &mut self,
        declaration: &Declaration,
        given: &mut Vec<(Option<&Ident>, Value)>,
    ) -> Inferred<Version> {
        let (opset, outputs) = (self.take_count(given, "opset")?, self.take_count(given, "outputs")?);
        let (opset, at) = opset.unwrap_or((*OPSETS.end(), self.cx.here));
        if !OPSETS.contains(&opset) {
            return self.cx.unsupported(at, &format!("opset {opset}: it has {} to {}", OPSETS.start(), OPSETS.end()));
        }
        let (name, opsets) = (self.cx.operation.clone(), declaration.opsets(None));
        // A retired operator has its last meaning, unless the call names an opset.
        let opset = if at == self.cx.here { opset.min(*opsets.end()) } else { opset };
        if !opsets.contains(&opset) {
            let message = format!("`{name}` is not in opset {opset}: it is in {} to {}", opsets.start(), opsets.end());
            return self.cx.error_at(Code::BadArguments, at, message);
        }
        let allowed = declaration.outputs();
        if outputs.is_none() && declaration.has_any_outputs() {
            return Ok(Version { opset, outputs: 0 });
        }
        let (outputs, at) = outputs.unwrap_or((1.max(*allowed.start()), self.cx.here));
        if !(1..=*allowed.end()).contains(&outputs) {
            let most = counted(*allowed.end() as usize, "output", "outputs");
            let message = format!("`{name}` has at least one and at most {most}, and not {outputs}");
            return self.cx.error_at(Code::BadArguments, at, message);
        }
        Ok(Version { opset, outputs: outputs as usize })
    }

    fn take_count(
        &mut self,
        given: &mut Vec<(Option<&Ident>, Value)>,
        name: &str,
    ) -> Inferred<Option<(i64, TokenSpan)>> {
        let Some(position) = given.iter().position(|(ident, _)| ident.is_some_and(|ident| ident.name == name)) else {
            return Ok(None);
        };
        let (_, value) = given.remove(position);
        if value.ty.has_error() {
            return self.cx.give_up();
        }
        match self.cx.integer(&value)?.as_constant() {
            Some(count) => Ok(Some((count, value.span))),
            None => {
                let message = format!("`{}` needs `{name}` to be a constant", self.cx.operation);
                self.cx.error_at(Code::NotConstant, value.span, message)
            }
        }
    }

    /// The value of each port, or `None` where its default applies.
    pub(super) fn operator_ports(
        &mut self,
        declaration: &Declaration,
        opset: i64,
        given: Vec<(Option<&Ident>, Value)>,
    ) -> Inferred<Vec<Option<Value>>> {
        let (ports, name) = (&declaration.graph.ports, self.cx.operation.clone());
        let (inputs, attributes) = declaration.inputs_and_attributes(opset);
        let mut values: Vec<Option<Value>> = vec![None; ports.len()];
        let (named, unnamed): (Vec<_>, Vec<_>) = given.into_iter().partition(|(ident, _)| ident.is_some());
        let mut unnamed: Vec<Value> = unnamed.into_iter().map(|(_, value)| value).collect();
        if declaration.is_variadic() && unnamed.len() >= inputs.len() {
            let rest = unnamed.split_off(inputs.len() - 1);
            unnamed.push(self.cx.tuple(rest.into_iter().map(|part| (None, part)).collect())?);
        }
        if let Some(extra) = unnamed.iter().skip(inputs.len()).find(|value| !value.is_none()) {
            let (most, found) = (counted(inputs.len(), "input", "inputs"), unnamed.len());
            let message = format!("`{name}` takes at most {most} in opset {opset}, found {found}");
            let problem = self.cx.diagnostic(Code::BadArguments, extra.span, message).help("attributes are named");
            return self.cx.fail(problem);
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
                    return self.cx.error_at(Code::BadArguments, self.cx.shown(ident.span), message);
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
                None => values[index] = Some(Value::none(self.cx.here)),
                Some(_) => {}
            }
        }
        if missing.is_empty() {
            return Ok(values);
        }
        self.cx.error(Code::BadArguments, format!("`{name}` is missing {}", listed(missing)))
    }

    fn unknown_attribute(&mut self, declaration: &Declaration, opset: i64, ident: &Ident) -> Reported {
        let (ports, (inputs, attributes)) = (&declaration.graph.ports, declaration.inputs_and_attributes(opset));
        let message = format!("`{}` has no attribute `{}` in opset {opset}", self.cx.operation, ident.name);
        let problem = self.cx.diagnostic(Code::BadArguments, self.cx.shown(ident.span), message);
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
        self.cx.report(problem)
    }
}
