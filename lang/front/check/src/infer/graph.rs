//! Checking a graph: once, for all sizes.

use std::sync::Arc;

use cg_ir::Function;
use cg_source::{Code, Name, Span};
use cg_syntax::ast::{self, BinaryOp, Expr, ExprKind, TypeKind};
use cg_types::{Condition, Dim, Extent, Relation, Type, Var, Verdict};

use super::coerce::Wanted;
use super::type_expr::Abstract;
use super::{Checker, Inferred, Known, Value, forget, unmet};
use crate::builtins::relation;
use crate::interface::{Interface, Port, Requirement, Signature, Subject};

impl Checker<'_> {
    /// A built-in's body is checked at each call, and not here.
    pub(super) fn built_in_header(&mut self, graph: &ast::Graph) -> Interface {
        let ports = self.header(graph);
        let output = graph.output.as_ref().and_then(|output| self.ty(output, Abstract::Keep).ok());
        Interface::Graph(Arc::new(self.signature(&graph.name, ports, output.unwrap_or(Type::unit()))))
    }

    pub(super) fn header(&mut self, graph: &ast::Graph) -> Vec<Port> {
        self.in_ports = true;
        self.declare_generics(&graph.generics);
        let ports = self.ports(&graph.ports, Abstract::Variable);
        self.in_ports = false;
        ports
    }

    pub(super) fn graph(&mut self, graph: &ast::Graph) -> (Arc<Signature>, Option<Arc<Function>>) {
        let mut ports = self.header(graph);
        self.check_variables(graph, &mut ports);
        self.define_graph(graph, ports, None, true)
    }

    /// Checks a graph's defaults, output, requirements and body. In an impl, `stamped` is the contract's signature.
    pub(super) fn define_graph(
        &mut self,
        graph: &ast::Graph,
        ports: Vec<Port>,
        stamped: Option<&Signature>,
        with_body: bool,
    ) -> (Arc<Signature>, Option<Arc<Function>>) {
        let (signature, result) = self.graph_body(graph, ports, stamped, with_body, 0);
        (signature, result.ok().and_then(|result| self.finish(graph.name.name.clone(), &[result])))
    }

    /// The variables before `first_var` belong to the graphs around this one.
    pub(super) fn graph_body(
        &mut self,
        graph: &ast::Graph,
        mut ports: Vec<Port>,
        stamped: Option<&Signature>,
        with_body: bool,
        first_var: u32,
    ) -> (Arc<Signature>, Inferred) {
        let (generics, derivative) = (self.cx.constraints.generics().to_vec(), self.derivative.take());
        if !self.enclosure.is_local {
            self.enter_instance();
        }
        let (result, declared, output_name, stated) = self.scoped(|this| {
            this.check_defaults(&mut ports, Self::declare_port);
            // A contract names these ports, so no one body can drop or rename them.
            if this.member.is_some() {
                this.locals.iter_mut().for_each(|port| port.used = true);
            }
            let (declared, output_name) = this.declared_output(graph, stamped);
            for requirement in stamped.iter().flat_map(|stamped| &stamped.requirements) {
                if let Requirement::Holds(condition) = requirement {
                    this.cx.constraints.assume(condition.clone());
                }
            }
            // An impl's `requires` is not in its contract, so it counts as a need of the body.
            if stamped.is_some() {
                this.enter_body();
            }
            let before = this.cx.constraints.requirements().len();
            graph.requires.iter().for_each(|requirement| _ = this.stated_requirement(requirement));
            let stated = if stamped.is_some() { before } else { this.cx.constraints.requirements().len() };
            this.enter_body();
            let result = match with_body {
                true if this.is_hosted() => this.hosted_body(&graph.name.name, &ports, declared.as_ref()),
                true => this.with_derivative(derivative, graph, &ports, |this| this.body(graph, declared.as_ref())),
                false => this.cx.give_up(),
            };
            (result, declared, output_name, stated)
        });
        let (result, output_name) = self.single_output(result, output_name);
        // Sizes that are found in the body mean nothing to a caller.
        let is_local = |var: &Var| {
            var.name.is_none()
                || (var.item() == Some(self.item) && var.index >= first_var && !self.cx.constraints.is_generic(var))
        };
        let output = declared.map(|(ty, _)| ty).or(result.as_ref().ok().map(|result| result.ty.clone()));
        let output = forget(&output.unwrap_or(Type::Error), is_local);
        let output_role = stamped.map_or_else(|| super::roles::output_role(graph), |stamped| stamped.output_role);
        let result = result.and_then(|result| self.through_output(graph, output_name.as_ref(), output_role, result));
        let mut signature =
            Signature { generics, output_name, output_role, ..self.signature(&graph.name, ports, output) };
        if self.member.is_some() {
            signature.requirements.truncate(stated);
        }
        let signature = Arc::new(signature);
        if self.member.is_some() {
            self.cx.note(graph.name.span, || (None, Subject::Graph(signature.clone())));
        }
        (signature, result)
    }

    /// The output's type and where it is written, unless it is to be inferred; and its name.
    fn declared_output(
        &mut self,
        graph: &ast::Graph,
        stamped: Option<&Signature>,
    ) -> (Option<(Type, Span)>, Option<Name>) {
        match (stamped, &graph.output) {
            (Some(stamped), _) => (Some((stamped.output.clone(), stamped.declared)), stamped.output_name.clone()),
            (None, Some(written)) => {
                let (ty, name) = self.output(written);
                (Some((ty, self.cx.span_of(written.span))), name)
            }
            // A contract's output is never inferred from a default body.
            (None, None) => (self.member.map(|_| (Type::unit(), self.cx.span_of(graph.name.span))), None),
        }
    }

    fn body(&mut self, graph: &ast::Graph, declared: Option<&(Type, Span)>) -> Inferred {
        let Some(body) = &graph.body else {
            if self.cx.diagnostics.has_failed() {
                return self.cx.give_up();
            }
            return self.cx.error(Code::SyntaxError, format!("`{}` has no body", graph.name.name));
        };
        let what = format!("the output of `{}`", graph.name.name);
        let wanted = Wanted { what: &what, declared: declared.map(|(_, span)| *span) };
        let result = self.body_value(body, declared.map(|(ty, _)| (ty, &wanted)))?;
        match declared {
            // A body that did not parse may have lost its last expression.
            Some(_) if result.ty.is_unit() && self.cx.diagnostics.has_failed() => self.cx.give_up(),
            Some((ty, _)) => self.coerce(&result, ty, &wanted),
            None => self.cx.materialise(&result),
        }
    }

    fn declare_port(&mut self, index: usize, port: &Port) {
        let (Some(ty), None) = (&port.ty, &port.dim) else { return };
        let name = &ast::Ident { name: port.name.clone(), span: port.declared.tokens };
        if let Type::Graph(_) = ty {
            let earlier = self.locals.iter().filter(|local| matches!(local.value.ty, Type::Graph(_))).count();
            let item = self.impls.instance.as_ref().and_then(|instance| instance.graphs.get(earlier).copied());
            let graph = self.closure_parameter(earlier).unwrap_or(Known::Graph(item));
            return self.bind_name(name, Value::pending(ty.clone(), graph, name.span), None);
        }
        if index == 0 && self.member.is_some() {
            let receiver = self.cx.parameter(ty.clone(), port.declared);
            return self.locals.provide(port.name.clone(), receiver, port.declared, None);
        }
        // A size such as `N - 1` belongs to a real tensor, so it is not negative.
        let sizes = ty.as_tensor().into_iter().flat_map(|tensor| &tensor.shape.0).filter_map(Extent::as_dim);
        for size in sizes.filter(|size| size.as_var().is_none() && size.as_constant().is_none() && !size.is_wildcard())
        {
            self.cx.constraints.assume(Condition::new(size.clone(), Relation::Ge, Dim::from(0)));
        }
        let value = self.at(name.span, |this| this.cx.parameter(ty.clone(), port.declared));
        let value = self.through_port(port, value);
        self.bind_name(name, value, None);
    }

    /// The declared output, and its name if it is a single named one.
    fn output(&mut self, output: &ast::TypeExpr) -> (Type, Option<Name>) {
        let ty = self.ty(output, Abstract::Refuse).unwrap_or(Type::Error);
        match (&output.kind, &ty) {
            (TypeKind::Tuple(fields), Type::Record(record)) if fields.len() == 1 && fields[0].name.is_some() => {
                (record.slots[0].ty.clone(), record.slots[0].name.clone())
            }
            _ => (ty, None),
        }
    }

    /// Reports a variable that no call could decide, and gives the error type to the ports that use it.
    pub(super) fn check_variables(&mut self, graph: &ast::Graph, ports: &mut [Port]) {
        if ports.iter().any(|port| port.ty.as_ref().is_some_and(Type::has_error)) {
            return;
        }
        let mut decided: Vec<Var> = ports.iter().filter_map(|port| port.dim.clone()).collect();
        ports.iter().flat_map(|port| &port.ty).for_each(|ty| decided.extend(ty.lone_vars()));
        let generics = self.cx.constraints.generics().to_vec();
        for generic in generics.iter().filter(|it| it.bound.is_none() && it.var.kind != cg_types::VarKind::Type) {
            let (var, span) = (&generic.var, generic.declared.tokens);
            let has_it = |port: &Port| port.ty.as_ref().is_some_and(|ty| ty.vars().contains(var));
            let is_port = ports.iter().any(|port| port.dim.is_none() && Some(&port.name) == var.name.as_ref());
            let is_written = graph.generics.iter().any(|written| written.name.span == span);
            let problem = if is_port {
                self.cx
                    .diagnostic(Code::DuplicateName, span, format!("`{var}` is both a size and a port"))
                    .help(format!("a port that gives a size is written `{var}: dim`"))
            } else if !decided.contains(var) && (!is_written || ports.iter().any(has_it)) {
                let message = format!("`{var}` never stands alone as a size, so no call can decide it");
                self.cx
                    .diagnostic(Code::UnboundVariable, span, message)
                    .help(format!("give some port the plain size `{var}`, or add the port `{var}: dim`"))
            } else {
                continue;
            };
            self.cx.report(problem);
            ports.iter_mut().filter(|port| has_it(port)).for_each(|port| port.ty = Some(Type::Error));
        }
    }

    fn stated_requirement(&mut self, expr: &Expr) -> Inferred<()> {
        let comparisons = match &expr.kind {
            ExprKind::Binary { op: BinaryOp::And, left, right } => {
                return self.stated_requirement(left).and(self.stated_requirement(right));
            }
            ExprKind::Binary { op, left, right } => vec![(&**left, *op, &**right)],
            ExprKind::Chain { first, rest } => {
                let lefts = std::iter::once(&**first).chain(rest.iter().map(|(_, operand)| operand));
                lefts.zip(rest).map(|(left, (op, right))| (left, *op, right)).collect()
            }
            ExprKind::Error => return self.cx.give_up(),
            _ => vec![(expr, BinaryOp::And, expr)],
        };
        self.at(expr.span, |this| comparisons.into_iter().try_for_each(|(left, op, right)| this.state(left, op, right)))
    }

    fn state(&mut self, left: &Expr, op: BinaryOp, right: &Expr) -> Inferred<()> {
        let Some(relation) = relation(op) else {
            return self.cx.error(Code::InvalidDim, "a requirement compares two dims, as in `T <= 512`");
        };
        let condition = Condition::new(self.dim(left)?, relation, self.dim(right)?);
        if !condition.vars().iter().all(|var| self.cx.constraints.is_generic(var)) {
            let problem = self.cx.problem(Code::InvalidDim, "a requirement may name only the dims of the ports");
            return self.cx.fail(problem.help("to check a value in the run, use `assert`"));
        }
        match self.cx.facts().prove(&condition) {
            Verdict::True => {}
            Verdict::False => {
                return self.cx.error(Code::UnmetRequirement, format!("`{condition}` can never hold"));
            }
            Verdict::Unknown
                if self.cx.constraints.may_become_requirement(&condition.vars())
                    && !self.cx.constraints.is_member_body() =>
            {
                self.cx.add_requirement(Requirement::Holds(condition.clone()), None);
                self.cx.constraints.assume(condition);
            }
            Verdict::Unknown => {
                let message = unmet("this graph", &condition);
                self.cx.require(condition, Code::UnmetRequirement, &message)?;
            }
        }
        Ok(())
    }

    fn enter_body(&mut self) {
        self.in_body = true;
        if self.member.is_some() {
            self.cx.constraints.enter_member_body();
        }
    }
}
