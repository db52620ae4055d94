//! `@nofold`, `@allow` and `@rejects`, and the two that decide how a graph is differentiated.

use std::mem;
use std::sync::Arc;

use cg_ir::{Block, Composite, Construct, Op, ValueId};
use cg_source::{Code, Role, Severity, TokenSpan};
use cg_syntax::ast::{self, Attribute, Expr, ExprKind, Ident};
use cg_types::{GraphType, Storage, Type};

use super::coerce::Wanted;
use super::{Checker, Goal, Inferred, Known, Reachability, Unit, Value};
use crate::interface::{Interface, Port};
use crate::names::Kind;

/// The inputs of a call, and the storages that it is made at.
type Operands = (Vec<ValueId>, Vec<Storage>);

const KNOWN: [&str; 5] = ["nofold", "allow", "vjp", "recompute", "rejects"];

pub(super) enum Derivative {
    Rule(Ident),
    Recompute(TokenSpan),
}

impl Checker<'_> {
    pub(super) fn with_attributes<T>(&mut self, attributes: &[Attribute], check: impl FnOnce(&mut Self) -> T) -> T {
        let (nofold, allowed) = (self.cx.emitter.nofold, self.cx.diagnostics.allowed_count());
        let outer = self.derivative.take();
        for Attribute { name, arguments } in attributes {
            match (name.name.as_str(), &arguments[..]) {
                ("nofold", []) => self.cx.emitter.nofold = true,
                ("onnx", []) if self.unit == Unit::Graph && !self.in_body => self.cx.dialect.enter_model(),
                ("allow", [_, ..]) => arguments.iter().for_each(|code| self.allow(code)),
                ("vjp", [_]) | ("recompute", []) if self.derivative.is_some() => {
                    self.misplaced(name.span, "a graph takes only one `@vjp` or `@recompute`");
                }
                ("vjp", [rule]) => self.derivative = Some(Derivative::Rule(rule.clone())),
                ("recompute", []) => self.derivative = Some(Derivative::Recompute(name.span)),
                ("rejects", [code])
                    if self.kind(self.item) == Kind::Test
                        && std::ptr::eq(attributes, &*self.tree(self.item).attributes) =>
                {
                    self.code_named(code, "an error", |code| code.severity() == Severity::Error);
                }
                ("rejects", [_]) => self.misplaced(name.span, "`@rejects` goes before a `test`"),
                _ => {
                    let message = "expected `@nofold`, `@allow(code)`, `@vjp(rule)`, `@recompute` or `@rejects(code)`";
                    let problem = self.cx.diagnostic(Code::UnknownName, name.span, message);
                    self.cx.report(self.suggest(problem, &name.name, KNOWN));
                }
            }
        }
        let result = check(self);
        if let Some(Derivative::Rule(Ident { span, .. }) | Derivative::Recompute(span)) =
            mem::replace(&mut self.derivative, outer)
            && !self.cx.diagnostics.has_failed()
        {
            self.misplaced(span, "`@vjp` and `@recompute` go before a graph");
        }
        self.cx.emitter.nofold = nofold;
        self.cx.diagnostics.truncate_allowed(allowed);
        result
    }

    fn misplaced(&mut self, span: TokenSpan, message: &str) {
        self.cx.report(self.cx.diagnostic(Code::SyntaxError, span, message));
    }

    fn allow(&mut self, code: &Ident) {
        let warning = self.code_named(code, "a warning", |code| code.severity() != Severity::Error);
        warning.into_iter().for_each(|warning| self.cx.diagnostics.allow(warning));
    }

    fn code_named(&mut self, ident: &Ident, what: &str, is_such: fn(&Code) -> bool) -> Option<Code> {
        let codes = Code::ALL.iter().copied().filter(is_such);
        let found = codes.clone().find(|code| code.name() == ident.name);
        if found.is_none() {
            let problem = self.cx.diagnostic(
                Code::UnknownName,
                ident.span,
                format!("`{}` is not the code of {what}", ident.name),
            );
            self.cx.report(self.suggest(problem, &ident.name, codes.map(Code::name)));
        }
        found
    }

    /// Runs `check` on the body of `graph`, whose ports are in scope.
    pub(super) fn with_derivative(
        &mut self,
        derivative: Option<Derivative>,
        graph: &ast::Graph,
        ports: &[Port],
        check: impl FnOnce(&mut Self) -> Inferred,
    ) -> Inferred {
        let Some(derivative) = derivative else { return check(self) };
        let copied = |this: &mut Self| check(this).and_then(|result| this.passed_through(Op::Retype, result));
        let rule = match derivative {
            Derivative::Recompute(_) => {
                return self.construct_of("recompute", Construct::Recompute, (Vec::new(), Vec::new()), copied);
            }
            Derivative::Rule(rule) => rule,
        };
        let values =
            ports.iter().map(|port| self.locals.named(&port.name, port.declared.tokens).map(|it| it.value.clone()));
        let values: Option<Vec<Value>> = values.collect();
        let mark = self.cx.constraints.var_count();
        let (body, result) = self.inside(Block::default(), copied);
        let (result, values) = (result?, values.map_or_else(|| self.cx.give_up(), Ok)?);
        let output = self.cx.constraints.closed(&result.ty, mark);
        let (rule, inputs) = self.at(rule.span, |this| this.lifted_rule(&rule, graph, ports, values, &output))?;
        self.construct_of("vjp", Construct::Vjp { rule }, inputs, |this| {
            this.cx.emitter.block().nodes = body.nodes;
            Ok(result)
        })
    }

    /// The function that [`Construct::Vjp`] calls, and that construct's inputs and storages.
    fn lifted_rule(
        &mut self,
        rule: &Ident,
        graph: &ast::Graph,
        ports: &[Port],
        mut values: Vec<Value>,
        output: &Type,
    ) -> Inferred<(cg_source::ItemId, Operands)> {
        let is_diff = |(port, value): &(&Port, &Value)| {
            matches!(port.role, None | Some(Role::Diff))
                && value.ty.may_hold_float()
                && !matches!(value.ty, Type::Graph(_))
        };
        let varying: Vec<Value> = ports.iter().zip(&values).filter(is_diff).map(|(_, value)| value.clone()).collect();
        let tangents = varying.iter().map(|port| self.tangent_type(&port.ty)).collect::<Inferred<Vec<_>>>()?;
        let wanted = if let [only] = &tangents[..] {
            only.clone()
        } else {
            let names = ports.iter().zip(&values).filter(is_diff).map(|(port, _)| port.name.clone());
            Type::named_tuple(names.zip(tangents.iter().cloned()))
        };
        let (seed, written) =
            (self.tangent_type(output)?, Expr { kind: ExprKind::Name(rule.name.clone()), span: rule.span });
        let callee = self.graph_argument(
            &written,
            &Type::Graph(Arc::new(GraphType { inputs: Vec::new(), output: wanted.clone() })),
        )?;
        if let Known::Graph(Some(item)) = callee.known
            && let Interface::Graph(theirs) = self.interface(item)
            && let Some((own, other)) = (ports.iter().zip(&theirs.ports))
                .find(|(own, other)| own.name != other.name && ports.iter().any(|it| it.name == other.name))
        {
            let message =
                format!("`{}` takes `{}` where `{}` takes `{}`", rule.name, other.name, graph.name.name, own.name);
            return self.cx.fail(self.cx.problem(Code::BadArguments, message).help("give the ports in the same order"));
        }
        let assumptions = self.cx.constraints.given(Vec::new(), Reachability::Sometimes);
        let (_, body, result) = self.inside_assuming(assumptions, Block::default(), |this| {
            values.push(this.cx.parameter(seed, this.cx.span()));
            let given = Value { span: rule.span, ..this.apply_graph(&callee, values, Some(&wanted))? };
            let what = format!("`{}`, as the derivative of `{}`,", rule.name, graph.name.name);
            let given = this.coerce(&given, &wanted, &Wanted { what: &what, declared: None })?;
            let all = if tangents.len() == 1 {
                this.packed(&[given], Type::tuple(tangents))?
            } else {
                this.cx.retyped(&given, Type::tuple(tangents))?
            };
            this.cx.ir(&all)
        });
        let (closure, _) =
            self.lift(rule.name.clone(), Block { results: vec![result?], ..body }, self.storage_variables());
        self.gradients.uses.binds_slots = true;
        let inputs = [vec![closure.environment], self.port_inputs(&varying)?].concat();
        Ok((closure.function, (inputs, closure.storages)))
    }

    /// Wraps what `build` emits, which must include the node that gives its result.
    pub(super) fn construct_of(
        &mut self,
        name: &str,
        construct: Construct,
        (inputs, storages): Operands,
        build: impl FnOnce(&mut Self) -> Inferred,
    ) -> Inferred {
        let (body, result) = self.inside(Block::default(), build);
        let result = result?.with_known(Known::Nothing);
        if self.cx.emitter.goal() == Goal::Ir {
            let attributes = storages.into_iter().map(|it| ("storage".into(), cg_ir::Attribute::Storage(it))).collect();
            let composite =
                Composite { name: name.into(), attributes, opsets: None, arity: 1, construct: Some(construct) };
            let body = Block { results: Vec::from_iter(result.ir), ..body };
            let op = Op::Composite { composite: Arc::new(composite), kernel: None, body };
            self.cx.emitter.push(op, inputs, Vec::from_iter(result.ir), self.cx.span());
        }
        Ok(result)
    }
}
