//! Graphs that are generic over a schema, or take a graph.
//!
//! Such a graph is checked once, against its contracts alone. For each binding it is walked again with the same types,
//! so its meaning cannot change. Only the operations that need the concrete schema are lowered differently.

use std::sync::Arc;

use cg_ir::{Function, Op, ValueId, with_stack};
use cg_source::Severity;
use cg_syntax::ast::ItemKind;
use cg_types::{Dim, Shape, Storage, Substitution, Type, Var, VarKind};

use super::arguments::Bound;
use super::coerce::Wanted;
use super::{Checker, Goal, Inferred, Known, Number, Reachability, Unit, Value};
use crate::activity::Request;
use crate::db::{self, Db, Item};
use crate::instances::{Instance, Lowered, Target};
use crate::interface::{Generic, Signature};

pub(crate) fn lower_instance(db: &dyn Db, item: Item, instance: &Instance) -> Lowered {
    if let Some(lifted) = &instance.lifted {
        return Lowered { function: Ok(lifted.0.clone()), body: Default::default() };
    }
    let (mut checker, function) = walk_instance(db, item, instance);
    let body = checker.take_body();
    let error =
        || checker.cx.diagnostics.take().into_iter().find(|it| it.code.severity() == Severity::Error).map(Box::new);
    Lowered { function: function.ok_or_else(error), body }
}

/// The gradients that an instance takes, at the types of its binding.
pub(crate) fn instance_gradients(db: &dyn Db, item: Item, instance: &Instance) -> Vec<Request> {
    // They are those of the graph that it was lifted from.
    if instance.lifted.is_some() {
        return Vec::new();
    }
    let (Checker { gradients, cx, .. }, _) = walk_instance(db, item, instance);
    gradients.uses.requests.into_iter().map(|request| Request { ty: cx.type_args.ty(&request.ty), ..request }).collect()
}

fn walk_instance<'db>(db: &'db dyn Db, item: Item, instance: &Instance) -> (Checker<'db>, Option<Arc<Function>>) {
    let parsed = db::parsed(db, item);
    let mut checker = Checker::new(db, item.id(db), Unit::Graph, Goal::Ir);
    checker.impls.instance = Some(instance.clone());
    if !parsed.diagnostics.is_empty() {
        checker.cx.diagnostics.fail_quietly();
    }
    let function = with_stack(|| {
        checker.with_attributes(&parsed.item.attributes, |this| match (&parsed.item.kind, instance.member) {
            (ItemKind::Graph(graph), None) => this.graph(graph).1,
            (ItemKind::Contract(contract), Some(index)) => this.contract_graph(contract, index, true)?.1,
            (ItemKind::Impl(implementation), Some(index)) => this.impl_graph(implementation, index, true)?.1,
            _ => None,
        })
    });
    (checker, function)
}

fn is_abstract(ty: &Type) -> bool {
    ty.vars().iter().any(|var| var.kind == VarKind::Type)
}

/// The variables in `schemas`, each once, with a storage's bound.
fn variables(schemas: &[Type]) -> Vec<(Var, Option<cg_types::Class>)> {
    let bounds = std::cell::RefCell::new(Vec::new());
    let mut variables: Vec<(Var, _)> = Vec::new();
    for schema in schemas {
        schema.map_storages(&|storage| {
            if let Storage::Var(var, bound) = storage {
                bounds.borrow_mut().push((var.clone(), *bound));
            }
            storage.clone()
        });
        for var in schema.vars().into_iter().filter(|var| !var.is_wildcard()) {
            if variables.iter().all(|(known, _)| *known != var) {
                let bound = bounds.borrow().iter().find(|(bounded, _)| *bounded == var).map(|(_, bound)| *bound);
                variables.push((var, bound));
            }
        }
    }
    variables
}

impl Checker<'_> {
    /// In an instance, binds the schema and storage variables, and makes parameters of the variables in their values.
    pub(super) fn enter_instance(&mut self) {
        let Some(instance) = self.impls.instance.clone() else { return };
        let vars = self.cx.constraints.generics().iter().map(|generic| &generic.var);
        let vars = vars.filter(|var| matches!(var.kind, VarKind::Type | VarKind::Storage));
        for (var, chosen) in vars.zip(&instance.types) {
            match chosen {
                Type::Tensor(scalar) => _ = self.cx.type_args.storages.insert(var.clone(), scalar.storage.clone()),
                schema => _ = self.cx.type_args.types.insert(var.clone(), schema.clone()),
            }
        }
        for (var, bound) in variables(&instance.types) {
            let generic = Generic { var, bound, contracts: Vec::new(), declared: self.cx.span() };
            self.declare_generic(generic);
        }
    }

    /// Lowers an operation that needs the concrete schemas of `values`. While any is unbound, it is a placeholder node.
    pub(super) fn on_concrete(
        &mut self,
        values: &[Value],
        result: Type,
        lower: impl FnOnce(&mut Self, Vec<Value>) -> Inferred,
    ) -> Inferred {
        let is_unbound =
            |value: &Value| value.known == Known::Graph(None) || is_abstract(&self.cx.type_args.ty(&value.ty));
        if values.iter().any(is_unbound) {
            let inputs = self.port_inputs(values)?;
            return Ok(self.cx.emit(Op::Unbound, inputs, result));
        }
        let outer = self.impls.step_reachability;
        self.impls.step_reachability.get_or_insert(self.cx.constraints.reachability());
        // The binding has shown that the sizes agree, so nothing here needs proof.
        let (_, lowered) = self.assuming(self.cx.constraints.given(Vec::new(), Reachability::Never), |this| {
            let reveal = |value: &Value| match this.cx.type_args.ty(&value.ty) {
                ty if ty == value.ty || matches!(ty, Type::Graph(_)) => Ok(value.clone()),
                ty => this.cx.retyped(value, ty),
            };
            let values = values.iter().map(reveal).collect::<Inferred<_>>()?;
            let lowered = lower(this, values)?;
            this.coerce(&lowered, &this.cx.type_args.ty(&result), &Wanted { what: "this binding", declared: None })
        });
        self.impls.step_reachability = outer;
        self.cx.retyped(&lowered?, result)
    }

    /// Graphs are bound statically, so only what a closure has captured is an input.
    pub(super) fn port_inputs(&mut self, values: &[Value]) -> Inferred<Vec<ValueId>> {
        let input = |value: &Value| match (&value.known, &value.ty) {
            (Known::Closure(closure), _) => Some(Ok(closure.environment)),
            (_, Type::Graph(_)) => None,
            _ => Some(self.cx.ir(value)),
        };
        values.iter().filter_map(input).collect()
    }

    /// The sizes and the storages that a call gives for the generics of `graph`.
    pub(super) fn generic_inputs(
        &mut self,
        graph: &Signature,
        bound: &Bound,
    ) -> Inferred<(Vec<ValueId>, Vec<Storage>)> {
        let (mut inputs, mut storages) = (Vec::new(), Vec::new());
        for var in graph.generics.iter().map(|generic| &generic.var) {
            match var.kind {
                VarKind::Type => {}
                VarKind::Storage => storages.push(bound.generics.storages[var].clone()),
                VarKind::Run => inputs.push(self.cx.shape_ir(&bound.generics.runs[var])?),
                VarKind::Size | VarKind::Integer => inputs.push(self.cx.dim_ir(&bound.generics.dims[var])),
            }
        }
        Ok((inputs, storages))
    }

    /// The node that calls `graph`, and its inputs.
    pub(super) fn call_node(&mut self, graph: &Signature, bound: &Bound) -> Inferred<(Op, Vec<ValueId>)> {
        let ports = graph.ports.iter().zip(&bound.values).filter(|(port, _)| port.dim.is_none());
        let values: Vec<Value> = ports.map(|(_, value)| value.clone()).collect();
        // A contract ties storages to schemas, so an instance is for its storages too.
        let schemas = graph.generics.iter().filter(|_| graph.is_template()).filter_map(|Generic { var, .. }| {
            let storage = bound.generics.storages.get(var).cloned().map(Type::scalar);
            Some(self.cx.type_args.ty(storage.as_ref().or(bound.generics.types.get(var))?))
        });
        let schemas: Vec<Type> = schemas.collect();
        let mut schemas =
            schemas.into_iter().map(|schema| self.cx.within_limits(schema)).collect::<Inferred<Vec<_>>>()?;
        let mut graphs = Vec::new();
        for value in &values {
            match &value.known {
                Known::Graph(graph) => graphs.push(*graph),
                Known::Closure(closure) => {
                    graphs.push(Some(closure.function));
                    schemas.push(self.cx.type_args.ty(&closure.ty()));
                }
                _ => {}
            }
        }
        let (Some(graphs), false) = (graphs.into_iter().collect::<Option<Vec<_>>>(), schemas.iter().any(is_abstract))
        else {
            return Ok((Op::Unbound, self.port_inputs(&values)?));
        };

        let (mut inputs, mut storages) = self.generic_inputs(graph, bound)?;
        let (mut canonical, mut back) = (Substitution::default(), Substitution::default());
        for (index, (var, bound)) in variables(&schemas).into_iter().enumerate() {
            let own = Var { owner: cg_types::Owner::Instance, index: index as u32, ..var.clone() };
            match bound {
                Some(bound) => {
                    storages.push(Storage::Var(var.clone(), bound));
                    back.storages.insert(own.clone(), Storage::Var(var.clone(), bound));
                    canonical.storages.insert(var, Storage::Var(own, bound));
                }
                None => {
                    inputs.extend(self.cx.sizes_ir(std::slice::from_ref(&var)));
                    back.rename(own.clone(), var.clone());
                    canonical.rename(var, own);
                }
            }
        }
        inputs.extend(self.port_inputs(&values)?);
        let (item, member) = (graph.declared.item, graph.member);
        let types = schemas.iter().map(|schema| canonical.ty(schema)).collect();
        let is_item = member.is_none() && !graph.is_template();
        let callee = if is_item {
            item
        } else {
            self.db.instances().id(Instance { types, graphs, ..Instance::of(item, member) })
        };
        if !is_item || graph.uses_impls {
            back.dims.extend(bound.generics.dims.clone());
            back.runs.extend(bound.generics.runs.clone());
            back.storages.extend(bound.generics.storages.clone());
            self.note_use(Target::Call(callee), back);
        }
        self.gradients.uses.binds_slots |= graph.is_template();
        if self.cx.diagnostics.allows(cg_source::Code::UnreachedGradient) {
            self.gradients.uses.excused_calls.push(self.cx.span());
        }
        Ok((Op::Call { callee, storages }, inputs))
    }

    /// Declares a generic. A size becomes a parameter, and this gives the value that its name stands for.
    pub(super) fn declare_generic(&mut self, generic: Generic) -> Option<Value> {
        let (var, declared) = (generic.var.clone(), generic.declared);
        self.cx.constraints.declare(generic);
        let (value, shape) = match var.kind {
            VarKind::Storage | VarKind::Type => return None,
            VarKind::Run => {
                (Value::vector([Number::Run(var.clone())].into(), declared.tokens), Shape::of([Dim::wildcard()]))
            }
            VarKind::Size | VarKind::Integer => (Value::dim(Dim::var(var.clone()), declared.tokens), Shape::default()),
        };
        let parameter = self.cx.parameter(Type::tensor(Storage::I64, shape), declared);
        self.cx.emitter.set_size(var, parameter.ir?);
        Some(value)
    }
}
