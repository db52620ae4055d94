//! Graphs inside a body. Each is lifted to a function of its own, which takes what it reads there as a first input.

use std::mem;
use std::sync::Arc;

use cg_ir::{Block, Function, Op, ValueId};
use cg_source::{Code, Name};
use cg_syntax::ast;
use cg_types::{GraphType, Storage, Type, Var, VarKind};

use super::arguments::Bound;
use super::{Checker, Goal, Inferred, Known, Value, forget};
use crate::context::Origin;
use crate::instances::{Instance, Lifted};
use crate::interface::Signature;
use crate::value::Closure;

/// What the local graph that is being checked has around it.
#[derive(Default)]
pub(super) struct Enclosure {
    /// How many of the locals belong to the bodies around it. That is 0 outside a local graph.
    pub outer_locals: usize,
    /// The positions of those that it has read.
    pub captured: Vec<usize>,
    /// The storage variables of the graphs around it.
    storages: Vec<Storage>,
    pub is_local: bool,
}

impl Checker<'_> {
    pub(super) fn local_graph(&mut self, graph: &ast::Graph) -> Inferred<()> {
        let value = self.lift_graph(graph);
        self.bind_name(&graph.name, value.clone().unwrap_or(Value::error(graph.name.span)), None);
        value.map(drop)
    }

    fn lift_graph(&mut self, graph: &ast::Graph) -> Inferred {
        let (storages, requests) = (self.storage_variables(), self.gradients.uses.requests.len());
        let enclosure = Enclosure { outer_locals: self.locals.len(), captured: Vec::new(), storages, is_local: true };
        let outer = (mem::replace(&mut self.enclosure, enclosure), mem::take(&mut self.exits), self.member.take());
        let (constraints, types) = (self.cx.constraints.enter_local_graph(), self.locals.storages.clone());
        let first_var = self.cx.constraints.var_count();
        let (body, defined) = self.inside(Block::default(), |this| {
            this.scoped(|this| {
                let mut ports = this.header(graph);
                this.check_variables(graph, &mut ports);
                let takes_graph = ports.iter().any(|port| matches!(port.ty, Some(Type::Graph(_))));
                if takes_graph || this.cx.constraints.generics().iter().any(|it| it.var.kind == VarKind::Type) {
                    let message = "a graph that takes a graph or any schema must be declared at the top level";
                    return this.cx.error_at(Code::Unsupported, graph.name.span, message);
                }
                let (signature, result) = this.graph_body(graph, ports, None, true, first_var);
                Ok((signature, result.and_then(|result| this.cx.ir(&result))))
            })
        });
        let all_storages = self.storage_variables();
        self.cx.constraints.leave_local_graph(constraints);
        let Enclosure { mut captured, .. } = mem::replace(&mut self.enclosure, outer.0);
        (self.exits, self.member, self.locals.storages) = (outer.1, outer.2, types);
        captured.sort_unstable();
        captured.dedup();
        captured.iter().for_each(|&position| self.note_capture(position));

        let (signature, result) = defined?;
        let body = Block { results: Vec::from_iter(result.ok()), ..body };
        let (closure, function) = self.lift(graph.name.name.clone(), body, all_storages);
        self.gradients.uses.requests[requests..]
            .iter_mut()
            .for_each(|it| _ = it.function.get_or_insert(function.clone()));
        let vars = captured.iter().flat_map(|&position| match &self.locals[position] {
            local if let Known::Closure(inner) = &local.value.known => inner.vars.clone(),
            local => Vec::from_iter(local.var_type.as_ref().map(|_| (position, local.value.ir))),
        });
        let inputs = signature.ports.iter().filter_map(|port| port.ty.clone()).collect();
        let ty = Type::Graph(Arc::new(GraphType { inputs, output: signature.output.clone() }));
        self.local_graphs.insert(closure.function, signature);
        let closure = Closure { vars: vars.collect(), ..closure };
        Ok(Value::pending(ty, Known::Closure(Arc::new(closure)), graph.name.span))
    }

    pub(super) fn note_capture(&mut self, position: usize) {
        if position < self.enclosure.outer_locals && self.expansion.is_none() {
            self.enclosure.captured.push(position);
        }
    }

    /// Those of the graph being checked, after those of the graphs around it.
    pub(super) fn storage_variables(&self) -> Vec<Storage> {
        let own = self.cx.constraints.generics().iter().filter_map(|it| Some(Storage::Var(it.var.clone(), it.bound?)));
        self.enclosure.storages.iter().cloned().chain(own).collect()
    }

    /// Makes a function of `body`, whose types may have these storage variables.
    pub(super) fn lift(&mut self, name: Name, mut body: Block, storages: Vec<Storage>) -> (Closure, Arc<Function>) {
        // A top-level binding is read again, so that a gradient still knows it for what it is.
        let (globals, captured): (Vec<ValueId>, Vec<ValueId>) =
            body.captured().into_iter().partition(|&value| self.cx.emitter.global_of(value).is_some());
        // Its sizes mean nothing to the graphs that it is passed through.
        let blurred = |&value: &ValueId| {
            forget(self.cx.emitter.type_of(value), |var| !matches!(var.kind, VarKind::Storage | VarKind::Type))
        };
        let environment_type = Type::tuple(captured.iter().map(blurred));
        let [environment, parameter] =
            [(); 2].map(|()| self.cx.emitter.define(environment_type.clone(), Origin::at(self.cx.span())));
        let (opening, ()) = self.inside(Block::default(), |this| {
            let span = this.cx.span();
            for global in globals {
                let read = Op::Global(this.cx.emitter.global_of(global).expect("a global"));
                this.cx.emitter.push(read, Vec::new(), vec![global], span);
            }
            for (slot, &value) in captured.iter().enumerate() {
                this.cx.emitter.push(Op::Slot(slot), vec![parameter], vec![value], span);
            }
        });
        body.parameters.insert(0, parameter);
        body.nodes.splice(..0, opening.nodes);
        let variables =
            storages.iter().filter_map(|it| if let Storage::Var(var, _) = it { Some(var.clone()) } else { None });
        let mut function = match self.cx.emitter.goal() {
            Goal::Ir => self.cx.emitter.lifted(name, variables.collect::<Vec<Var>>(), body),
            // An instance is kept for good, so an editor must not make a new one at each edit.
            Goal::Types => Function { name, ..Function::default() },
        };
        function.types.iter_mut().for_each(|ty| *ty = self.cx.type_args.ty(ty));
        if self.cx.emitter.goal() == Goal::Ir {
            self.cx.emitter.push(Op::Pack, captured, vec![environment], self.cx.span());
        }
        let function = Arc::new(function);
        let id = self
            .db
            .instances()
            .id(Instance { lifted: Some(Lifted(function.clone())), ..Instance::of(self.item, None) });
        let storages = self.storage_variables();
        (Closure { function: id, environment, environment_type, storages, vars: Vec::new() }, function)
    }

    /// In an instance, the closure for the port that takes its graph at `index`, if that is one.
    pub(super) fn closure_parameter(&mut self, index: usize) -> Option<Known> {
        let instance = self.impls.instance.as_ref()?;
        let is_lifted = |id: &&_| self.db.instances().get(**id).is_some_and(|it| it.lifted.is_some());
        let function = *instance.graphs.get(index).filter(is_lifted)?;
        let later = instance.graphs[index..].iter().filter(is_lifted).count();
        let Type::Record(parts) = instance.types[instance.types.len() - later].clone() else { return None };
        let storages = parts.slots[1..].iter().filter_map(|slot| Some(slot.ty.as_tensor()?.storage.clone())).collect();
        let environment_type = parts.slots[0].ty.clone();
        let environment = self.cx.emitter.define(environment_type.clone(), Origin::at(self.cx.span()));
        self.cx.emitter.block().parameters.push(environment);
        let closure = Closure { function, environment, environment_type, storages, vars: Vec::new() };
        Some(Known::Closure(Arc::new(closure)))
    }

    pub(super) fn signature_of_local(&self, closure: &Closure) -> Option<Arc<Signature>> {
        self.local_graphs.get(&closure.function).cloned()
    }

    /// Calls a graph that was declared in this body.
    pub(super) fn call_local(&mut self, closure: &Closure, bound: &Bound) -> Inferred {
        let graph = &self.signature_of_local(closure).expect("a declared graph");
        let is_stale = |(position, captured): &&(usize, Option<ValueId>)| self.locals[*position].value.ir != *captured;
        if let Some(var) = closure.vars.iter().find(is_stale).map(|(position, _)| &self.locals[*position].name) {
            let message =
                format!("`{}` reads the `var` `{var}`, which may have changed since it was declared", graph.name);
            let problem = self.cx.problem(Code::UnavailableBinding, message).label(graph.declared, "declared here");
            return self
                .cx
                .fail(problem.help(format!("pass `{var}` to a port, or declare the graph below the assignment")));
        }
        self.cx.meet_requirements(graph, &bound.generics)?;
        if graph.output.has_error() {
            return self.cx.give_up();
        }
        let (sizes, storages) = self.generic_inputs(graph, bound)?;
        let ports = graph.ports.iter().zip(&bound.values).filter(|(port, _)| port.dim.is_none());
        let ports = self.port_inputs(&Vec::from_iter(ports.map(|(_, value)| value.clone())))?;
        let output = self.substituted(&graph.output, &bound.generics)?;
        let result = self.call_closure(closure, storages, [sizes, ports].concat(), output);
        self.called(graph, &result);
        Ok(result)
    }

    pub(super) fn call_closure(
        &mut self,
        closure: &Closure,
        storages: Vec<Storage>,
        inputs: Vec<ValueId>,
        output: Type,
    ) -> Value {
        self.gradients.uses.binds_slots = true;
        let call = Op::Call { callee: closure.function, storages: [closure.storages.clone(), storages].concat() };
        self.cx.emit(call, [vec![closure.environment], inputs].concat(), output)
    }

    /// A lifted function knows nothing of how the values that it has captured depend on one another. So a gradient with
    /// respect to one, which is the local at `position` or else a top-level binding, must not need to.
    pub(super) fn refuse_gradient_across_capture(&mut self, name: &str, position: Option<usize>) -> Inferred<()> {
        let may_depend = |&&other: &&usize| {
            let local = &self.locals[other];
            let is_later =
                position.is_none_or(|position| other > position || other != position && local.var_type.is_some());
            is_later && (local.value.ty.may_hold_float() || matches!(local.value.known, Known::Closure(_)))
        };
        let is_outer = position.is_none_or(|position| position < self.enclosure.outer_locals);
        let Some(&other) = self.enclosure.captured.iter().find(may_depend).filter(|_| is_outer) else { return Ok(()) };
        let other = &self.locals[other].name;
        let message =
            format!("a gradient in this graph cannot see how `{other}`, from outside it, depends on `{name}`");
        let help = format!("take the gradient outside, or with respect to a port or a copy: `let {name} = {name}`");
        self.cx.fail(self.cx.problem(Code::InvalidGradient, message).help(help))
    }
}
