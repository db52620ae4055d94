//! Arithmetic of dims that is not a polynomial, such as `10 ** N`. It adapts like a literal: as a float it is computed
//! in floats, and as an integer it is checked for overflow at run time.

use cg_ir::{BinaryOp, Effect, Op, Primitive, UnaryOp, ValueId};
use cg_source::Code;
use cg_types::{Condition, Dim, Relation, Shape, Storage, Type, Var};
use rustc_hash::FxHashSet;

use super::{Context, Inferred, Known, Number, Value};

#[derive(Clone)]
pub(super) struct Operation {
    op: BinaryOp,
    left: Dim,
    right: Dim,
    /// The result as an `f64`, which does not wrap.
    real: ValueId,
}

impl Context<'_> {
    /// A variable for `left op right`, where `op` may leave the range of `i64`.
    pub fn unchecked_integer(&mut self, op: BinaryOp, left: &Dim, right: &Dim) -> Inferred<Dim> {
        // The integer may never be used, so computing it must not fail.
        let unchecked = std::mem::take(&mut self.unchecked);
        let exponent = if op == BinaryOp::Pow { right.maximum(&Dim::from(0)) } else { right.clone() };
        let inputs = vec![self.dim_ir(left), self.dim_ir(&exponent)];
        self.unchecked = unchecked;
        let wrapped = self.primitive(Primitive::Binary(op), inputs, Storage::I64, Shape::default())?;
        let result = self.integer(&wrapped)?;
        let operation =
            Operation { op, left: left.clone(), right: right.clone(), real: self.in_reals(op, left, right)? };
        self.unchecked.extend(result.as_var().map(|var| (var.clone(), operation)));
        Ok(result)
    }

    pub fn may_overflow(&self, dim: &Dim) -> bool {
        !self.unchecked.is_empty() && dim.vars().iter().any(|var| self.unchecked.contains_key(var))
    }

    /// Whether `dim` takes `//`, `%`, `min` or `max` of what may overflow. Only integers give that exactly.
    fn rounds(&self, dim: &Dim) -> bool {
        use cg_types::Operation::{Add, Mul, Sub, Var};
        match dim.operation().ok().filter(|_| self.may_overflow(dim)) {
            None | Some(Var(_)) => false,
            Some(Add(left, right) | Sub(left, right) | Mul(left, right)) => self.rounds(&left) || self.rounds(&right),
            Some(_) => true,
        }
    }

    /// `dim` as an `f64` scalar.
    pub(super) fn real_ir(&mut self, dim: &Dim) -> Inferred<ValueId> {
        use cg_types::Operation::{Add, Mul, Sub, Var};
        let (op, left, right) = match dim.operation().ok().filter(|_| self.may_overflow(dim) && !self.rounds(dim)) {
            Some(Var(var)) => return Ok(self.unchecked[&var].real),
            Some(Add(left, right)) => (BinaryOp::Add, left, right),
            Some(Sub(left, right)) => (BinaryOp::Sub, left, right),
            Some(Mul(left, right)) => (BinaryOp::Mul, left, right),
            _ => {
                let whole = self.dim_ir(dim);
                return self.scalar_ir(Primitive::Cast, vec![whole], Storage::F64);
            }
        };
        self.in_reals(op, &left, &right)
    }

    fn in_reals(&mut self, op: BinaryOp, left: &Dim, right: &Dim) -> Inferred<ValueId> {
        let (left, mut right) = (self.real_ir(left)?, self.real_ir(right)?);
        if op == BinaryOp::ShiftLeft {
            let two = self.real_ir(&Dim::from(2))?;
            right = self.scalar_ir(Primitive::Binary(BinaryOp::Pow), vec![two, right], Storage::F64)?;
        }
        let op = if op == BinaryOp::ShiftLeft { BinaryOp::Mul } else { op };
        self.scalar_ir(Primitive::Binary(op), vec![left, right], Storage::F64)
    }

    /// Checks at run time that none of `vars`, which are about to be used as integers, has overflowed.
    pub(super) fn check_ranges(&mut self, vars: &[Var]) -> Inferred<()> {
        let (mut waiting, mut seen) = (vars.to_vec(), FxHashSet::default());
        while let Some(var) = waiting.pop() {
            if let Some(operation) = self.unchecked.get(&var).cloned().filter(|it| seen.insert(it.real)) {
                waiting.extend([operation.left.vars(), operation.right.vars()].concat());
                self.check_range(operation)?;
            }
        }
        Ok(())
    }

    fn check_range(&mut self, Operation { op, right, real, .. }: Operation) -> Inferred<()> {
        if op == BinaryOp::Pow && !self.proves(&right, Relation::Ge, &Dim::from(0)) {
            let is_natural = Condition::new(right, Relation::Ge, Dim::from(0));
            let message = "an integer has no negative powers, and this one is {left}";
            self.check_in_run(is_natural, Code::FailedCheck, message);
        }
        let size = self.scalar_ir(Primitive::Unary(UnaryOp::Abs), vec![real], Storage::F64)?;
        let limit = self.adapt(&Value::number(Number::Float(i64::MAX as f64), self.here), &Storage::F64)?;
        let inputs = vec![size, self.ir(&limit)?];
        let fits = self.scalar_ir(Primitive::Binary(BinaryOp::Lt), inputs, Storage::BOOL)?;
        self.assert(fits, "this arithmetic of dims overflows `i64`")
    }

    /// Checks at run time that narrowing `real`, which is computed from dims, did not make it infinite.
    pub(super) fn check_finite(&mut self, real: ValueId, narrowed: ValueId) -> Inferred<()> {
        let is_infinite = |value| self.scalar_ir(Primitive::Unary(UnaryOp::IsInf), vec![value], Storage::BOOL);
        let both = [real, narrowed].into_iter().map(is_infinite).collect::<Inferred<_>>()?;
        let fits = self.scalar_ir(Primitive::Binary(BinaryOp::Eq), both, Storage::BOOL)?;
        self.assert(fits, "this arithmetic of dims is too large for the element type that its context asks for")
    }

    fn assert(&mut self, condition: ValueId, message: &str) -> Inferred<()> {
        let message = Value::pending(Type::scalar(Storage::String), Known::Text(message.into()), self.here);
        let inputs = vec![condition, self.ir(&message)?];
        self.effect(Op::Effect(Effect::Assert), inputs);
        Ok(())
    }

    pub(super) fn scalar_ir(&mut self, op: Primitive, inputs: Vec<ValueId>, storage: Storage) -> Inferred<ValueId> {
        let result = self.primitive(op, inputs, storage, Shape::default())?;
        self.ir(&result)
    }
}
