//! What a Rust host does: it calls a graph on values of its own, and writes the bodies of an impl.

use std::sync::Arc;

use cg_ir::{Function, Op, with_stack};
use cg_source::{Code, Diagnostic, ItemId, Name, Span};
use cg_types::{Dim, Record, Slot, Type, VarKind};

use super::arguments::Bound;
use super::bind::Binder;
use super::{Checker, Inferred, Known, Reported, Value, listed};
use crate::db::{self, Db};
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
        let bound = this.given_arguments(graph, arguments, None)?;
        let result = this.call_graph(graph, &bound)?;
        this.finish(Name::default(), &[result]).ok_or(Reported)
    });
    // The call is not in the source, so no edit there can mend it.
    let function =
        function.map_err(|_| checker.cx.diagnostics.take().into_iter().map(|it| Diagnostic { fix: None, ..it }));
    let function = function.map_err(Vec::from_iter)?;
    crate::activity::through_component(db, &function).map_or(Ok(function), |error| Err(vec![error]))
}

impl Checker<'_> {
    /// Holds `arguments` against the ports of a graph, or the slots of a schema.
    fn given_arguments(
        &mut self,
        callee: &Signature,
        arguments: &[(Name, Given)],
        hint: Option<&Type>,
    ) -> Inferred<Bound> {
        let (context, mut binder) = (self.asked_of(callee, hint), Binder::new(&callee.generics, false));
        let mut values = vec![None; callee.ports.len()];
        for (name, given) in arguments {
            let index = callee.ports.iter().position(|port| port.name == *name);
            let Some(index) = index.filter(|&index| values[index].is_none()) else {
                let names = listed(callee.ports.iter().map(|port| format!("`{}`", port.name)));
                let problem = match index {
                    Some(_) => self.cx.problem(Code::BadArguments, format!("`{name}` is given twice")),
                    None if names.is_empty() => {
                        self.cx.problem(Code::BadArguments, format!("`{}` takes nothing, found `{name}`", callee.name))
                    }
                    None => self
                        .cx
                        .problem(Code::BadArguments, format!("`{}` has no `{name}`", callee.name))
                        .help(format!("it has {names}")),
                };
                return self.cx.fail(problem);
            };
            let port = &callee.ports[index];
            let span = if port.declared.item == self.item { port.declared.tokens } else { self.cx.here };
            let hint = port.ty.as_ref().map(|ty| binder.values.ty(ty));
            let value = self.at(span, |this| this.given_value(given, hint.as_ref()))?;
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

    fn given_value(&mut self, given: &Given, hint: Option<&Type>) -> Inferred {
        let (ty, parts): (Type, Vec<Value>) = match given {
            Given::Typed(ty) => return Ok(self.cx.parameter(ty.clone(), self.cx.span())),
            Given::Size(size) => return Ok(Value::dim(Dim::from(*size), self.cx.here)),
            Given::Schema(item, slots) => {
                let Interface::Schema(schema) = db::interface(self.db, self.db.item(*item)) else {
                    return self.cx.give_up();
                };
                let bound = with_stack(|| self.given_arguments(schema, slots, hint))?;
                return self.construct(schema, &bound);
            }
            Given::Tuple(parts) => {
                let hint = |index: usize| {
                    if let Some(Type::Record(record)) = hint {
                        record.slots.get(index).map(|slot| &slot.ty)
                    } else {
                        None
                    }
                };
                let values = parts.iter().enumerate().map(|(index, (_, part))| self.given_value(part, hint(index)));
                let values: Vec<Value> = values.collect::<Inferred<_>>()?;
                let slots = parts.iter().zip(&values).map(|((name, _), value)| Slot {
                    name: name.clone(),
                    role: None,
                    ty: value.ty.clone(),
                });
                (Type::Record(Arc::new(Record { schema: None, slots: slots.collect() })), values)
            }
            Given::List(parts) => {
                let hint = if let Some(Type::List(element, _)) = hint { Some(&**element) } else { None };
                let values: Vec<Value> =
                    parts.iter().map(|part| self.given_value(part, hint)).collect::<Inferred<_>>()?;
                // Each element flows into its port by itself, so the first need only decide the variables.
                let element = values.first().map_or_else(Type::unit, |first| first.ty.clone());
                (Type::List(Arc::new(element), Dim::from(values.len() as i64)), values)
            }
        };
        Ok(Value::pending(self.cx.within_limits(ty)?, Known::Parts(parts.into()), self.cx.here))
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
            let Some(local) = self.locals.find(&port.name) else { return self.cx.give_up() };
            let value = self.locals.stack[local].value.clone();
            inputs.push(self.cx.ir(&value)?);
        }
        let Some((output, _)) = output else { return self.cx.give_up() };
        let ports = ports.iter().map(|port| port.name.clone()).collect();
        Ok(self.cx.emit(
            Op::Host(Arc::new(cg_ir::HostGraph { name: graph.clone(), sizes, ports })),
            inputs,
            output.clone(),
        ))
    }
}
