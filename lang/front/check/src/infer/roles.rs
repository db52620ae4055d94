//! What gradients need of the IR: a value of its own for each binding, and a barrier at each `fixed` or `aux` port.

use cg_ir::{Op, ValueId};
use cg_source::{Name, Role, Span};
use cg_syntax::ast::{self, TypeKind};
use cg_types::Type;
use rustc_hash::FxHashMap;

use super::{Checker, Inferred, Known, Value};
use crate::activity::{Barrier, BarrierKind, GradientUses};
use crate::interface::{Port, Signature};

/// What the solver keeps for the gradients of one item.
#[derive(Clone, Default)]
pub(super) struct Gradients {
    /// The values that come straight from a `fixed` or `aux` port. A copy of one is differentiable again.
    pub barriers: FxHashMap<ValueId, (Barrier, Span)>,
    /// A loop or a branch assigns its `var`s all at once. This maps each new value to the first of them.
    pub assigned_with: FxHashMap<ValueId, ValueId>,
    /// Set once a mistake has left an assignment out of the IR, which may hide a gradient's path.
    pub has_gap: bool,
    pub uses: GradientUses,
}

/// The role that is written on a graph's single named output.
pub(super) fn output_role(graph: &ast::Graph) -> Option<Role> {
    let TypeKind::Tuple(fields) = &graph.output.as_ref()?.kind else { return None };
    let [only] = &fields[..] else { return None };
    only.name.as_ref().and(only.roles.first()).map(|(role, _)| *role)
}

impl Checker<'_> {
    /// A copy of `value` for a binding, so that a derivative can be taken with respect to that binding alone.
    pub(super) fn distinct(&mut self, value: Value) -> Inferred {
        let is_named_by_user = !self.cx.dialect.is_in_built_in();
        if is_named_by_user && value.ty.may_hold_float() { self.passed_through(Op::Retype, value) } else { Ok(value) }
    }

    /// `value` passed through the identity `op`. Its float parts are read from the result, and never from the original.
    pub(super) fn passed_through(&mut self, op: Op, value: Value) -> Inferred {
        let original = self.cx.ir(&value)?;
        let copy = self.cx.emit(op, vec![original], value.ty.clone());
        let ir = self.cx.ir(&copy)?;
        self.cx.emitter.set_origin(ir, self.cx.emitter.origin(original).clone());
        let known = match (&value.known, &value.ty) {
            // An integer in a tuple may yet be needed as an axis or a size.
            (Known::Parts(parts), Type::Record(_)) => {
                let reread = |(index, part): (usize, &Value)| match part.ty.may_hold_float() {
                    true => Value { span: part.span, ..self.cx.emit(Op::Slot(index), vec![ir], part.ty.clone()) },
                    false => part.clone(),
                };
                Known::Parts(parts.iter().enumerate().map(reread).collect())
            }
            (Known::Json(_) | Known::Unordered, _) => value.known.clone(),
            _ => Known::Nothing,
        };
        Ok(Value { known, span: value.span, ..copy })
    }

    /// What a graph's body sees of the value that comes in at `port`.
    pub(super) fn through_port(&mut self, port: &Port, value: Value) -> Value {
        let Some(barrier) = Barrier::new(BarrierKind::Port, port.role, &port.name) else { return value };
        self.at(port.declared.tokens, |this| this.detached(barrier, value.clone())).unwrap_or(value)
    }

    /// What callers see of the result of `graph`, if it has one output, with this name and role.
    pub(super) fn through_output(
        &mut self,
        graph: &ast::Graph,
        name: Option<&Name>,
        role: Option<Role>,
        result: Value,
    ) -> Inferred {
        let span = graph.output.as_ref().map_or(graph.name.span, |output| output.span);
        match name.and_then(|name| Barrier::new(BarrierKind::Output, role, name)) {
            Some(barrier) => self.at(span, |this| this.detached(barrier, result)),
            None => Ok(result),
        }
    }

    /// Applies a slot's role to one part of a tuple that is written out.
    pub(super) fn through_slot(&mut self, tuple: &Type, index: usize, part: Value) -> Inferred {
        let Type::Record(record) = tuple else { return Ok(part) };
        match Barrier::new(BarrierKind::Slot, record.slots[index].role, &record.key(index).into()) {
            Some(barrier) => self.at(part.span, |this| this.detached(barrier, part)),
            None => Ok(part),
        }
    }

    fn detached(&mut self, barrier: Barrier, value: Value) -> Inferred {
        if !value.ty.may_hold_float() {
            return Ok(value);
        }
        let (value, here) = (self.passed_through(Op::Detach, value)?, self.cx.span());
        self.gradients.uses.barriers.push((here, barrier.clone()));
        self.gradients.barriers.extend(value.ir.map(|ir| (ir, (barrier, here))));
        Ok(value)
    }

    /// Notes the role of the output that `result` has come out of.
    pub(super) fn called(&mut self, graph: &Signature, result: &Value) {
        let barrier =
            graph.output_name.as_ref().and_then(|it| Barrier::new(BarrierKind::Output, graph.output_role, it));
        self.gradients.barriers.extend(result.ir.zip(barrier).map(|(ir, barrier)| (ir, (barrier, graph.declared))));
    }

    /// Notes that `values` become those of their `var`s all at once.
    pub(super) fn assigned_together(&mut self, values: &[Value]) {
        let Some(first) = values.first().and_then(|value| value.ir) else { return };
        self.gradients.assigned_with.extend(values.iter().filter_map(|value| Some((value.ir?, first))));
    }

    /// Ends the check. Activity analysis runs even on a function that has a mistake elsewhere.
    pub(super) fn take_gradients(&mut self) -> GradientUses {
        if self.gradients.uses.requests.iter().any(|request| request.function.is_none()) {
            self.finish(Name::default(), &[]);
        }
        std::mem::take(&mut self.gradients.uses)
    }

    /// Merges the gradients of one graph of a contract or an impl.
    pub(super) fn adopt_gradients(&mut self, member: GradientUses) {
        self.gradients.uses.requests.extend(member.requests);
        self.gradients.uses.barriers.extend(member.barriers);
    }
}
