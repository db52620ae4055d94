//! `if`, and the `and` and `or` that short-circuit.

use std::sync::Arc;

use cg_ir::{Block, Op};
use cg_source::{Code, TokenSpan};
use cg_syntax::ast::{self, BinaryOp, Expr};
use cg_types::{Condition, Dim, Extent, Facts, Record, Relation, Shape, Slot, Storage, Type};

use super::brackets::slot_hint;
use super::coerce::{Coercion, Refusal, Wanted, same_slots};
use super::{Assumptions, Checker, Inferred, Known, Number, Reachability, Test, Value, has_wildcard};

/// One branch. Its block stays open, so that its value can still be coerced to the type of both.
struct Arm {
    /// What holds after it, or `None` if it always ends in an early exit.
    onward: Option<Vec<Condition>>,
    block: Block,
    assumptions: Assumptions,
    value: Inferred,
    /// The values of the `var`s that either branch assigns, at its end.
    vars: Vec<Value>,
}

impl Checker<'_> {
    pub(super) fn condition(&mut self, expr: &Expr) -> Inferred {
        let value = self.expr(expr, None)?;
        if self.cx.dialect.propagates_constants() && value.as_bool().is_some() {
            return Ok(value);
        }
        let (target, what) = (Type::scalar(Storage::BOOL), "a condition");
        match self.try_coerce(&value, &target, Coercion { what, trusting: false }) {
            Ok(fixed) => Ok(fixed.with_known(value.known)),
            Err(Refusal::Reported) => self.cx.give_up(),
            Err(Refusal::Mismatch(..)) => {
                let message = format!("a condition must be one `bool`, found {}", value.described());
                let problem = self.cx.diagnostic(Code::TypeMismatch, value.span, message);
                self.cx.fail(match value.storage() {
                    Some(storage) if storage.flows_into(&Storage::BOOL) => {
                        problem.help("reduce it with `all` or `any`, or choose element by element with `where`")
                    }
                    _ => problem.help("compare it with something, as in `x != 0`"),
                })
            }
        }
    }

    /// The positions among the locals of the outer `var`s that are assigned inside `span`.
    pub(super) fn carried(&self, span: TokenSpan) -> Vec<usize> {
        let is_var = |&position: &usize| self.locals[position].var_type.as_ref().is_some_and(|ty| !ty.has_error());
        let assigned = self.locals.resolution.assigned_in(span);
        let assigned = assigned.iter().filter_map(|target| self.locals.find(&target.name, target.span));
        let is_left = self.locals.resolution.exits_from(span).next().is_some();
        assigned.filter(is_var).chain(self.exits.vars().filter(|_| is_left)).collect()
    }

    pub(super) fn set_carried(&mut self, carried: &[usize], values: Vec<Value>) {
        self.assigned_together(&values);
        for (&position, value) in carried.iter().zip(values) {
            let declared = self.locals[position].declared;
            self.cx.declared_at(&value, declared);
            self.locals[position].value = value;
        }
    }

    fn arm(
        &mut self,
        condition: &Inferred,
        outcome: bool,
        carried: &[usize],
        check: impl FnOnce(&mut Self) -> Inferred,
    ) -> Arm {
        let (implications, is_ruled_out) = match condition {
            Ok(condition) => (condition.implications(outcome), condition.as_bool() == Some(!outcome)),
            Err(_) => (Vec::new(), false),
        };
        let at_most = if is_ruled_out { Reachability::Never } else { Reachability::Sometimes };
        let assumptions = self.cx.constraints.given(implications.clone(), at_most);
        let earlier = self.exits.onward.replace(implications);
        let before = self.locals.carried_values(carried);
        let (assumptions, block, value) = self.inside_assuming(assumptions, Block::default(), check);
        let vars = self.locals.carried_values(carried);
        carried.iter().zip(before).for_each(|(&position, value)| self.locals[position].value = value);
        Arm { onward: std::mem::replace(&mut self.exits.onward, earlier), block, assumptions, value, vars }
    }

    /// Closes an arm. Its results are `result` of its value, and then its `var`s.
    fn close_arm(&mut self, arm: Arm, result: impl FnOnce(&mut Self, Value) -> Inferred) -> Inferred<Block> {
        let (_, block, results) = self.inside_assuming(arm.assumptions, arm.block, |this| {
            let value = result(this, arm.value?)?;
            [value].iter().chain(&arm.vars).map(|value| this.cx.ir(value)).collect::<Inferred<Vec<_>>>()
        });
        Ok(Block { results: results?, ..block })
    }

    fn branch(&mut self, condition: &Value, blocks: (Block, Block), ty: Type, carried: &[usize]) -> Inferred {
        let (inputs, types) = (vec![self.cx.ir(condition)?], [vec![ty], self.locals.carried_types(carried)].concat());
        let mut outputs = self.cx.emit_many(Op::If { then: blocks.0, otherwise: blocks.1 }, inputs, types);
        self.set_carried(carried, outputs.split_off(1));
        Ok(outputs.remove(0))
    }

    pub(super) fn if_expr(
        &mut self,
        condition: &Expr,
        then: &ast::Block,
        otherwise: Option<&ast::Block>,
        hint: Option<&Type>,
    ) -> Inferred {
        let condition = self.condition(condition);
        self.choose(condition, then.span.to(otherwise.unwrap_or(then).span), hint, &mut |this, outcome, hint| match (
            outcome, otherwise,
        ) {
            (true, None) => this.block(then, hint).map(|it| Value::unit(it.span)),
            (true, _) => this.block(then, hint),
            (false, _) => otherwise.map_or(Ok(Value::unit(this.cx.here)), |block| this.block(block, hint)),
        })
    }

    /// A branch between two arms, which are written in `span`. `check` is told the outcome that leads to each.
    pub(super) fn choose(
        &mut self,
        condition: Inferred,
        span: TokenSpan,
        hint: Option<&Type>,
        check: &mut dyn FnMut(&mut Self, bool, Option<&Type>) -> Inferred,
    ) -> Inferred {
        if let Some(outcome) = condition.as_ref().ok().and_then(|condition| self.static_outcome(condition)) {
            return check(self, outcome, hint);
        }
        let (carried, mark) = (self.carried(span), self.cx.constraints.var_count());
        let mut first = self.arm(&condition, true, &carried, |this| check(this, true, hint));
        let lead = first.value.as_ref().ok().filter(|value| !value.adapts).map(|value| value.ty.clone());
        let mut second = self.arm(&condition, false, &carried, |this| check(this, false, hint.or(lead.as_ref())));
        self.exits.join(first.onward.take(), second.onward.take());
        let (Ok(condition), Ok(a), Ok(b)) = (&condition, first.value.clone(), second.value.clone()) else {
            // What the branches would have assigned is no longer known.
            self.gradients.has_gap |= !carried.is_empty();
            carried.iter().for_each(|&position| self.locals[position].value.known = Known::Nothing);
            return self.cx.give_up();
        };
        let closed = |value: &Value| Value { ty: self.cx.constraints.closed(&value.ty, mark), ..value.clone() };
        let ty = self.join(&closed(&a), &closed(&b), &first.assumptions.facts, hint);
        let what = "this `if`, whose branches have one type,";
        let fit = |this: &mut Self, value: Value, other: &Value| {
            this.coerce(&value, &ty, &Wanted { what, declared: Some(this.cx.span_of(other.span)) })
        };
        let arms = (self.close_arm(first, |this, value| fit(this, value, &b)))
            .and_then(|then| Ok((then, self.close_arm(second, |this, value| fit(this, value, &a))?)));
        self.gradients.has_gap |= arms.is_err() && !carried.is_empty();
        self.branch(condition, arms?, ty, &carried)
    }

    /// The type of both branches. Where they disagree it is the first's, so that the second is reported.
    fn join(&self, a: &Value, b: &Value, first_facts: &Facts, hint: Option<&Type>) -> Type {
        match (&a.ty, &b.ty) {
            (Type::Tensor(x), Type::Tensor(y)) => {
                let storage = match (a.adapts, b.adapts) {
                    (true, true) => {
                        let widest = Value::default_float([a, b]).unwrap_or(x.storage.clone());
                        self.context(hint).filter(|storage| storage.is(cg_types::Class::Num)).unwrap_or(widest)
                    }
                    (true, false) => y.storage.base().clone(),
                    (false, true) => x.storage.base().clone(),
                    (false, false) => if x.storage.flows_into(&y.storage) { &y.storage } else { &x.storage }.clone(),
                };
                if self.cx.dialect.joins_branches_loosely() {
                    return Type::tensor(storage, shared_shape(&x.shape, &y.shape));
                }
                let wanted = hint.and_then(Type::as_tensor).map(|tensor| &tensor.shape);
                Type::tensor(storage, join_shapes(&x.shape, &y.shape, first_facts, wanted))
            }
            (Type::Record(x), Type::Record(y)) if x.schema.is_none() && same_slots(x, y) => {
                let part = |whole: &Value, slot: &Slot, index: usize| match &whole.known {
                    Known::Parts(parts) => Value { ty: slot.ty.clone(), ..parts[index].clone() },
                    _ => Value::pending(slot.ty.clone(), Known::Nothing, whole.span),
                };
                let slots = x.slots.iter().zip(&y.slots).enumerate().map(|(index, (p, q))| {
                    let ty = self.join(&part(a, p, index), &part(b, q, index), first_facts, slot_hint(hint, index));
                    Slot { name: p.name.clone().or(q.name.clone()), role: p.role, ty }
                });
                Type::Record(Arc::new(Record { schema: None, slots: slots.collect() }))
            }
            (_, other) if has_wildcard(other) => other.clone(),
            (own, _) => own.clone(),
        }
    }

    /// `and` or `or`. On scalars, `right` runs only if `left` does not decide, and may assume so.
    pub(super) fn short_circuit(
        &mut self,
        op: BinaryOp,
        left: Inferred,
        right: &mut dyn FnMut(&mut Self) -> Inferred,
        written: &[&Expr],
    ) -> Inferred {
        let (scalar, needs_right) = (Type::scalar(Storage::BOOL), op == BinaryOp::And);
        let Some(test) = left.as_ref().ok().filter(|left| left.ty == scalar).cloned() else {
            let right = right(self);
            return self.apply_operator(op, left?, right?);
        };
        if let Some(outcome) = self.static_outcome(&test) {
            return if outcome == needs_right { right(self) } else { Ok(Value::truth(outcome, self.cx.here)) };
        }
        let carried = self.carried(written.iter().map(|expr| expr.span).reduce(TokenSpan::to).unwrap_or_default());
        let evaluated = self.arm(&left, needs_right, &carried, right);
        let value = evaluated.value.clone()?;
        if value.ty != scalar {
            self.cx.emitter.block().nodes.extend(evaluated.block.nodes);
            carried.iter().zip(evaluated.vars).for_each(|(&position, value)| self.locals[position].value = value);
            return self.apply_operator(op, test, value);
        }
        let skipped = self.arm(&left, !needs_right, &carried, |this| Ok(Value::truth(!needs_right, this.cx.here)));
        let (evaluated, skipped) =
            (self.close_arm(evaluated, |_, value| Ok(value))?, self.close_arm(skipped, |_, value| Ok(value))?);
        let blocks = if needs_right { (evaluated, skipped) } else { (skipped, evaluated) };
        let result = self.branch(&test, blocks, scalar, &carried)?;
        if let (Some(a), Some(b)) = (test.as_bool(), value.as_bool()) {
            let outcome = if needs_right { a && b } else { a || b };
            return Ok(result.with_known(Known::Numbers(Arc::new([Number::Bool(outcome)]))));
        }
        Ok(result.with_known(Test::both(needs_right, &test, &value)))
    }
}

/// What two shapes have in common, with `?` or `..` for the rest.
pub(super) fn shared_shape(a: &Shape, b: &Shape) -> Shape {
    if a.0.len() != b.0.len() || a.run() != b.run() {
        return Shape::new(vec![Extent::wildcard()]);
    }
    Shape(a.0.iter().zip(&b.0).map(|(x, y)| if x == y { x.clone() } else { Extent::Dim(Dim::wildcard()) }).collect())
}

fn join_shapes(a: &Shape, b: &Shape, first_facts: &Facts, wanted: Option<&Shape>) -> Shape {
    let is_any = wanted.is_some_and(|wanted| wanted.run().is_some_and(|(_, run)| run.is_wildcard()));
    if a != b && (a.is_unranked() || b.is_unranked() || (is_any && a.rank() != b.rank())) {
        return Shape::new(vec![Extent::wildcard()]);
    }
    if a.0.len() != b.0.len() {
        return a.clone();
    }
    let extents = a.0.iter().zip(&b.0).enumerate().map(|(position, (own, other))| {
        let (Extent::Dim(x), Extent::Dim(y)) = (own, other) else { return own.clone() };
        let asked = wanted.and_then(|wanted| wanted.0.get(position)?.as_dim());
        let is_open = asked.is_some_and(Dim::is_wildcard);
        let is_first = |size: &&Dim| first_facts.proves(x, Relation::Eq, size);
        match x == y {
            true => own.clone(),
            false if is_open || x.vars().iter().chain(&y.vars()).any(|var| var.name.is_none()) => {
                Extent::Dim(Dim::wildcard())
            }
            // Under `if N == 3`, a size of 3 is also `N`; under `if N > 3`, it is also `min(N, 3)`.
            false => Extent::Dim([y].into_iter().chain(asked).find(is_first).unwrap_or(x).clone()),
        }
    });
    Shape(extents.collect())
}
