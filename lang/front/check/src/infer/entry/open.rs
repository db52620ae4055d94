//! A call of a graph that leaves the sizes of its ports open, and fills in only its defaults.

use std::sync::Arc;

use cg_ir::{Function, Op, ValueId};
use cg_source::{Diagnostic, Name};
use cg_types::{Condition, Dim, Substitution, Type, Var};

use crate::db::Db;
use crate::infer::bind::Binder;
use crate::infer::{Checker, Inferred, Reported, Value};
use crate::interface::{Generic, Port, Requirement, Signature};

#[derive(Clone, Debug)]
pub struct OpenEntry {
    /// It takes `sizes`, and then each of `ports` that is not a dim. It has one result.
    pub function: Arc<Function>,
    pub sizes: Vec<Var>,
    /// Those with no default, over `sizes`.
    pub ports: Vec<Port>,
    /// The data ports that have defaults, each with a value in the function that is used only as that default.
    pub defaults: Vec<(Name, ValueId)>,
    pub requirements: Vec<Condition>,
    pub output: Type,
}

/// The ports with no default must have no variables but sizes.
pub(crate) fn check_open_entry(
    db: &dyn Db,
    graph: &Signature,
    fixed: &[(String, i64)],
) -> Result<OpenEntry, Vec<Diagnostic>> {
    let mut checker = Checker::for_call(db, graph.declared.item);
    checker
        .at(graph.declared.tokens, |checker| checker.open_entry(graph, fixed))
        .map_err(|_| checker.cx.diagnostics.take())
}

impl Checker<'_> {
    fn open_entry(&mut self, graph: &Signature, fixed: &[(String, i64)]) -> Inferred<OpenEntry> {
        let (mut renamed, mut sizes) = (Substitution::default(), Vec::new());
        let open = graph.ports.iter().filter(|port| !port.has_default());
        let named: Vec<Var> =
            open.flat_map(|port| port.ty.iter().flat_map(Type::vars).chain(port.dim.clone())).collect();
        for generic in graph.generics.iter().filter(|generic| named.contains(&generic.var)) {
            if let Some(&(_, size)) = fixed.iter().find(|(name, _)| generic.var.name.as_deref() == Some(name)) {
                renamed.dims.insert(generic.var.clone(), size.into());
                continue;
            }
            let var = self.cx.constraints.fresh(generic.var.name.clone(), generic.var.kind);
            renamed.rename(generic.var.clone(), var.clone());
            self.declare_generic(Generic { var: var.clone(), ..generic.clone() });
            sizes.push(var);
        }

        let (mut binder, mut values, mut ports) = (Binder::new(&graph.generics, false), Vec::new(), Vec::new());
        for port in &graph.ports {
            let Some(ty) = port.ty.as_ref().filter(|_| !port.has_default()).map(|ty| renamed.ty(ty)) else {
                values.push(None);
                continue;
            };
            let size = port.dim.as_ref().map(|var| renamed.dim(&Dim::var(var.clone())));
            let value = match &size {
                Some(size) => Value::dim(size.clone(), port.declared.tokens),
                None => self.cx.parameter(ty.clone(), port.declared),
            };
            values.push(Some(self.bind_port(&mut binder, graph, port, value)?));
            if size.as_ref().is_none_or(|size| size.as_constant().is_none()) {
                ports.push(Port { ty: Some(ty), dim: size.and_then(|size| size.as_var().cloned()), ..port.clone() });
            }
        }
        let mut bound = self.complete(graph, binder, values, &Substitution::default())?;

        let mut defaults = Vec::new();
        for (port, value) in graph.ports.iter().zip(&mut bound.values) {
            if port.has_default() && port.dim.is_none() && !matches!(value.ty, Type::Graph(_)) {
                let input = self.cx.ir(value)?;
                *value = self.cx.emit(Op::Retype, vec![input], value.ty.clone());
                defaults.extend(value.ir.map(|value| (port.name.clone(), value)));
            }
        }
        let condition = |requirement: &Requirement| match requirement {
            Requirement::Holds(condition) => Some(bound.generics.condition(condition)),
            _ => None,
        };
        let mut requirements: Vec<Condition> = graph.requirements.iter().filter_map(condition).collect();
        requirements.retain(|condition| !condition.vars().is_empty());
        requirements.iter().for_each(|condition| self.cx.constraints.assume(condition.clone()));
        let result = self.call_graph(graph, &bound)?;
        let function = self.finish(Name::default(), std::slice::from_ref(&result)).ok_or(Reported)?;
        Ok(OpenEntry { function, sizes, ports, defaults, requirements, output: result.ty })
    }
}
