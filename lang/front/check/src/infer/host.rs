//! A Rust host's calls of graphs, and the impls whose bodies it supplies.

use std::sync::Arc;

use cg_ir::{Function, Op, with_stack};
use cg_source::{Code, Diagnostic, ItemId, Name, Span};
use cg_types::{Dim, Type, VarKind};
use rustc_hash::FxHashMap;

use super::arguments::Bound;
use super::bind::Binder;
use super::brackets::slot_hint;
use super::coerce::Wanted;
use super::{Checker, Inferred, Known, Reported, Value, listed};
use crate::db::Db;
use crate::interface::{Interface, Port, Signature};

/// What the solver knows of a value that a host passes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Given {
    /// A parameter of the function that makes the call. They come in the order in which they are given.
    Typed(Type),
    /// For a port such as `H: dim`.
    Size(i64),
    Schema(ItemId, Vec<(Name, Given)>),
    Tuple(Vec<(Option<Name>, Given)>),
    List(Vec<Given>),
}

pub(crate) fn check_host_call(
    db: &dyn Db,
    graph: &Signature,
    arguments: &[(Name, Given)],
) -> Result<Arc<Function>, Vec<Diagnostic>> {
    let mut checker = Checker::for_call(db, graph.declared.item);
    let function = checker.at(graph.declared.tokens, |this| {
        let bound = this.given_arguments(graph, graph, arguments, None)?;
        let result = this.call_graph(graph, &bound)?;
        this.finish(Name::default(), &[result]).ok_or(Reported)
    });
    // The call is not in the source, so no edit there can mend it.
    let function =
        function.map_err(|_| checker.cx.diagnostics.take().into_iter().map(|it| Diagnostic { fix: None, ..it }));
    let function = function.map_err(Vec::from_iter)?;
    crate::activity::through_component(db, &function).map_or(Ok(function), |error| Err(vec![error]))
}

fn named_hint<'a>(hint: Option<&'a Type>, name: &str) -> Option<&'a Type> {
    let Type::Record(record) = hint? else { return None };
    Some(&record.slots[record.position(name)?].ty)
}

/// `values` in the order of the slots of a tangent or a named tuple, if they have just its names.
fn in_order<'a>(ty: &Type, values: &'a [(Option<Name>, Value)]) -> Option<Vec<(&'a Name, &'a Value)>> {
    let Type::Record(record) = ty else { return None };
    (record.schema.as_ref().is_none_or(|it| it.is_tangent) && record.slots.len() == values.len()).then_some(())?;
    let given = FxHashMap::from_iter(values.iter().filter_map(|(name, value)| Some((name.as_ref()?, value))));
    record
        .slots
        .iter()
        .map(|slot| given.get_key_value(slot.name.as_ref()?).map(|(&name, &value)| (name, value)))
        .collect()
}

impl Checker<'_> {
    /// Matches `arguments` against the ports of a graph, or the slots of a schema. A hint may name the variables of
    /// `graph`, which is the one that the host calls.
    fn given_arguments(
        &mut self,
        graph: &Signature,
        callee: &Signature,
        arguments: &[(Name, Given)],
        hint: Option<&Type>,
    ) -> Inferred<Bound> {
        let (context, mut binder) = (self.expected_generics(callee, hint), Binder::new(&callee.generics, false));
        let mut values = vec![None; callee.ports.len()];
        for (name, given) in arguments {
            let index = callee.ports.iter().position(|port| port.name == *name);
            let Some(index) = index.filter(|&index| values[index].is_none()) else {
                let names = listed(callee.ports.iter().map(|port| format!("`{}`", port.name)));
                let message = match index {
                    Some(_) => format!("`{name}` is given twice"),
                    None if names.is_empty() => format!("`{}` takes nothing, found `{name}`", callee.name),
                    None => format!("`{}` has no `{name}`", callee.name),
                };
                let help = (index.is_none() && !names.is_empty()).then(|| format!("it has {names}"));
                return self.cx.fail(Diagnostic { help, ..self.cx.problem(Code::BadArguments, message) });
            };
            let port = &callee.ports[index];
            let span = if port.declared.item == self.item { port.declared.tokens } else { self.cx.here };
            let hint = named_hint(hint, name).cloned().or_else(|| port.ty.as_ref().map(|ty| binder.values.ty(ty)));
            let value = self.at(span, |this| this.given_value(graph, given, hint.as_ref()))?;
            values[index] = Some(self.bind_port(&mut binder, callee, port, value)?);
        }
        let missing =
            callee.ports.iter().zip(&values).filter(|(port, value)| value.is_none() && port.default.is_none());
        let missing = listed(missing.map(|(port, _)| format!("`{port}`")));
        if !missing.is_empty() {
            return self.cx.error(Code::BadArguments, format!("`{}` is missing {missing}", callee.name));
        }
        self.complete(callee, binder, values, &context)
    }

    fn given_value(&mut self, graph: &Signature, given: &Given, hint: Option<&Type>) -> Inferred {
        match given {
            Given::Typed(ty) => Ok(self.cx.parameter(ty.clone(), self.cx.span())),
            Given::Size(size) => Ok(Value::dim(Dim::from(*size), self.cx.here)),
            Given::Schema(item, slots) => {
                let Interface::Schema(schema) = self.interface(*item) else { return self.cx.give_up() };
                let bound = with_stack(|| self.given_arguments(graph, schema, slots, hint))?;
                self.construct(schema, &bound)
            }
            Given::Tuple(parts) => {
                let values = parts.iter().enumerate().map(|(index, (name, part))| {
                    let hint = name.as_ref().map_or(slot_hint(hint, index), |name| named_hint(hint, name));
                    Ok((name.clone(), self.given_value(graph, part, hint)?))
                });
                let values = values.collect::<Inferred<Vec<_>>>()?;
                match hint.and_then(|hint| Some((hint, in_order(hint, &values)?))) {
                    Some((hint, slots)) if hint.schema().is_some() => self.given_tangent(graph, hint, &slots),
                    Some((_, slots)) => {
                        self.cx.tuple(slots.iter().map(|&(name, it)| (Some(name.clone()), it.clone())).collect())
                    }
                    None => self.cx.tuple(values),
                }
            }
            Given::List(parts) => {
                let hint = if let Some(Type::List(element, _)) = hint { Some(&**element) } else { None };
                let values =
                    parts.iter().map(|part| self.given_value(graph, part, hint)).collect::<Inferred<Vec<_>>>()?;
                // Each element is coerced on its own, so the first need only decide the variables.
                let element = values.first().map_or_else(Type::unit, |first| first.ty.clone());
                let ty = self.cx.within_limits(Type::List(Arc::new(element), Dim::from(values.len() as i64)))?;
                Ok(Value::pending(ty, Known::Parts(values.into()), self.cx.here))
            }
        }
    }

    /// A tangent has no constructor, so it is made at the type that is wanted.
    fn given_tangent(&mut self, graph: &Signature, wanted: &Type, slots: &[(&Name, &Value)]) -> Inferred {
        let mut binder = Binder::new(&graph.generics, false);
        for (name, value) in slots {
            named_hint(Some(wanted), name).inspect(|slot| _ = binder.types(slot, &value.ty, value));
        }
        let ty = binder.values.ty(wanted);
        let slots = slots.iter().map(|(name, value)| {
            let slot = named_hint(Some(&ty), name).expect("the names are its own");
            let value = self.coerce(value, slot, &Wanted { what: &format!("`{name}` of `{ty}`"), declared: None })?;
            self.cx.ir(&value)
        });
        let slots = slots.collect::<Inferred<_>>()?;
        Ok(self.cx.emit(Op::Pack, slots, ty))
    }

    /// Whether the graph being checked is one whose body the host has.
    pub(super) fn is_hosted(&self) -> bool {
        self.home().module(self.db).is_hosted(self.db)
    }

    pub(super) fn hosted_body(&mut self, graph: &Name, ports: &[Port], output: Option<&(Type, Span)>) -> Inferred {
        let has_value = |kind| matches!(kind, VarKind::Size | VarKind::Integer | VarKind::Run);
        let sizes: Vec<_> =
            self.cx.constraints.generics().iter().map(|it| it.var.clone()).filter(|var| has_value(var.kind)).collect();
        let mut inputs = self.cx.sizes_ir(&sizes);
        for port in ports {
            if let Some(Type::Graph(_)) = port.ty {
                return self.cx.unsupported(port.declared.tokens, "passing a graph to a Rust component");
            }
            let Some(local) = self.locals.named(&port.name, port.declared.tokens) else { return self.cx.give_up() };
            inputs.push(self.cx.ir(&local.value)?);
        }
        let Some((output, _)) = output else { return self.cx.give_up() };
        let ports = ports.iter().map(|port| port.name.clone()).collect();
        let host = cg_ir::HostGraph { name: graph.clone(), sizes, ports };
        Ok(self.cx.emit(Op::Host(Arc::new(host)), inputs, output.clone()))
    }
}
