//! Guards: the `Assert`s that stop the core where the program would stop.

use cg_ir::BinaryOp::*;
use cg_ir::UnaryOp::{Abs, IsInf, IsNan, Not};
use cg_ir::{Constant, Effect, Op, Primitive, Reduction};
use cg_types::{Condition, DType, Dim, Relation, Storage, Type};

use super::{FOLLOWED, Net, Wire};

impl Net {
    /// Stops the run unless every element of the condition is true. `check` says what has gone wrong then.
    pub fn guard(&self, check: &str, condition: impl FnOnce() -> Wire) {
        if !self.has_guards {
            return;
        }
        self.keeping(false, || {
            let mut holds = condition();
            if !matches!(self.fixed_shape(holds).as_deref(), Some([] | [1..=FOLLOWED])) {
                holds = self.reduce(Reduction::All, holds, &Vec::from_iter(0..holds.rank), false);
            }
            if !self.constant(holds).is_some_and(|truths| truths.numbers().all(|truth| truth.to_f64() != 0.0)) {
                let message = self.non_tensor(Constant::Text(check.into()), Type::scalar(Storage::String));
                self.push(Op::Effect(Effect::Assert), &[holds, message], Vec::new());
            }
        });
    }

    pub(crate) fn compare(&self, left: Wire, relation: Relation, right: Wire) -> Wire {
        let op = [Eq, Ne, Lt, Le, Gt, Ge].into_iter().find(|op| op.relation() == Some(relation));
        self.binary(op.expect("each relation is a comparison"), left, right)
    }

    /// Guards a condition on sizes, if the model has them, and takes it as known from here on.
    pub fn require(&self, condition: Condition, check: &str) {
        let Condition { left, relation, right } = &condition;
        if self.reaches_dim(left) && self.reaches_dim(right) {
            self.guard(check, || match self.decide(left, *relation, right) {
                Some(truth) => self.integer(DType::Bool, truth.into()),
                None => self.compare(self.scalar(left), *relation, self.scalar(right)),
            });
        }
        self.assume(condition);
    }

    pub(crate) fn require_equal<'a>(&self, pairs: impl Iterator<Item = (&'a Dim, &'a Dim)>, check: &str) {
        pairs.for_each(|(a, b)| self.require(Condition::new(a.clone(), Relation::Eq, b.clone()), check));
    }

    /// Guards that the inputs so far agree on each size that has a name. A runtime does not hold them to that.
    pub fn guard_inputs(&self) {
        let inputs = self.state.borrow().inputs.clone();
        inputs.into_iter().for_each(|input| self.guard_shape(input));
    }

    fn guard_shape(&self, input: Wire) {
        let (name, shape) = (self.state.borrow().wires[input.id].name.clone().unwrap_or_default(), self.shape(input));
        let is_stated = |axis: usize| self.reaches_dim(&shape[axis]) && !self.is_read_from(&shape[axis], input, axis);
        if !(0..input.rank).any(|axis| shape[axis].as_constant().is_none() && is_stated(axis)) {
            return;
        }
        let sizes: Vec<String> = shape.iter().map(Dim::to_string).collect();
        self.guard(&format!("`{name}` must have the shape [{}]", sizes.join(", ")), || {
            let actual = self.shape_node(input);
            let own = self.dims(actual).unwrap_or_default().into_iter();
            let wanted =
                shape.iter().zip(own).map(|(size, own)| if self.reaches_dim(size) { size.clone() } else { own });
            self.binary(Eq, actual, self.vector(&wanted.collect::<Vec<_>>()))
        });
    }

    /// Guards what a primitive's kernel refuses, and a runtime leaves undefined.
    pub(super) fn guard_operands(&self, primitive: &Primitive, inputs: &[Wire]) {
        match (primitive, inputs) {
            (Primitive::Binary(FloorDiv | Mod), &[_, divisor]) if divisor.dtype.is_int() => {
                self.guard("division by zero", || self.with(Ne, divisor, 0.0));
            }
            (Primitive::Binary(Pow), &[_, exponent]) if exponent.dtype.is_int() => {
                self.guard("a negative power of an integer", || self.with(Ge, exponent, 0.0));
            }
            _ => {}
        }
    }

    /// As `assert_close` has it, for each element.
    pub(crate) fn are_close(&self, operands: [Wire; 4]) -> Wire {
        let [actual, expected, rtol, atol] = operands.map(|it| self.cast(it, DType::F64));
        let distance = self.unary(Abs, self.sub(actual, expected));
        let is_within = self.binary(Le, distance, self.add(atol, self.mul(rtol, self.unary(Abs, expected))));
        let is_near = self.binary(And, is_within, self.unary(Not, self.unary(IsInf, distance)));
        let are_nan = self.binary(And, self.unary(IsNan, actual), self.unary(IsNan, expected));
        self.binary(Or, is_near, self.binary(Or, self.binary(Eq, actual, expected), are_nan))
    }
}
