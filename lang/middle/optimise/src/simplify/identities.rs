//! Operations that change nothing, for every value of their operands. So `x * 0` stays, for NaN, and `x + 0.0`, which
//! makes 0.0 of -0.0.

use cg_ir::{BinaryOp, Primitive, Subscript, UnaryOp, ValueId};
use cg_types::{Shape, Type};

use super::Simplifier;

impl Simplifier<'_, '_> {
    pub(super) fn identity(&mut self, primitive: &Primitive, inputs: &[ValueId], ty: &Type) -> Option<ValueId> {
        use Primitive::*;
        let (x, result) = (inputs[0], ty.as_tensor()?);
        let is_zero = |widths: ValueId| self.values.number(widths) == Some(0.0);
        let has_shape = |operand: ValueId| self.sizes.contents(operand, self.values).as_ref() == self.values.shape(x);
        match (primitive, inputs) {
            (Binary(_) | Select, _) => self.elementwise(primitive, inputs, ty),
            (Unary(UnaryOp::Neg | UnaryOp::Not), _) => self.made_by(x).filter(|it| it.0 == primitive).map(|it| it.1[0]),
            (Cast, _) => (self.values.dtype(x)? == result.storage.dtype()?).then_some(x),
            (Reshape | Broadcast | SumTo, &[_, shape]) if has_shape(shape) => Some(x),
            (Reshape, &[_, shape]) => {
                let (Reshape, &[first, _]) = self.made_by(x)? else { return None };
                // If the sizes do not fit, the error has to name those written.
                let count = result.shape.count();
                (count.fault().is_none() && count == self.values.shape(first)?.count())
                    .then(|| self.primitive(Reshape, vec![first, shape], ty.clone()))
            }
            (Pad, &[_, low, high, _]) => (is_zero(low) && is_zero(high)).then_some(x),
            (Concat(_), [_]) => self.values.shape(x).map(|_| x),
            (Index(cg_ir::ops::Index(subscripts)), [_, numbers @ ..]) => {
                self.takes_all(subscripts, numbers, self.values.shape(x)?).then_some(x)
            }
            _ => None,
        }
    }

    fn elementwise(&mut self, primitive: &Primitive, inputs: &[ValueId], ty: &Type) -> Option<ValueId> {
        let shape = self.values.broadcast(inputs)?;
        if let Some(narrowed) = self.without_a_broadcast(inputs, &shape) {
            return Some(self.primitive(primitive.clone(), narrowed, ty.clone()));
        }
        let kept = match (primitive, inputs) {
            (Primitive::Select, &[condition, a, b]) => match self.values.number(condition) {
                Some(truth) => Some(if truth != 0.0 { a } else { b }),
                None => (a == b).then_some(a),
            },
            (Primitive::Binary(BinaryOp::Pow), &[x, exponent])
                if self.values.number(exponent) == Some(2.0) && self.values.shape(x) == Some(&shape) =>
            {
                return Some(self.primitive(Primitive::Binary(BinaryOp::Mul), vec![x, x], ty.clone()));
            }
            (Primitive::Binary(op), &[a, b]) if self.is_neutral(*op, b) => Some(a),
            (Primitive::Binary(op @ (BinaryOp::Add | BinaryOp::Mul)), &[a, b]) => self.is_neutral(*op, a).then_some(b),
            _ => None,
        };
        kept.filter(|&kept| self.values.shape(kept) == Some(&shape))
    }

    /// Whether `x op operand` is `x`. Complex numbers are never constants here.
    fn is_neutral(&self, op: BinaryOp, operand: ValueId) -> bool {
        let (Some(number), Some(dtype)) = (self.values.number(operand), self.values.dtype(operand)) else {
            return false;
        };
        match op {
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Pow => number == 1.0,
            BinaryOp::FloorDiv => number == 1.0 && dtype.is_int(),
            BinaryOp::Add => number == 0.0 && (dtype.is_int() || number.is_sign_negative()),
            BinaryOp::Sub => number == 0.0 && number.is_sign_positive(),
            _ => false,
        }
    }

    /// The operands with one of them as it was before it was broadcast, if the others still make `shape`.
    fn without_a_broadcast(&self, operands: &[ValueId], shape: &Shape) -> Option<Vec<ValueId>> {
        operands.iter().enumerate().find_map(|(position, &operand)| {
            let (Primitive::Broadcast, &[small, _]) = self.made_by(operand)? else { return None };
            let mut narrowed = operands.to_vec();
            narrowed[position] = small;
            (self.values.broadcast(&narrowed)? == *shape).then_some(narrowed)
        })
    }

    fn takes_all(&self, subscripts: &[Subscript], numbers: &[ValueId], x: &Shape) -> bool {
        let mut slices = numbers.chunks(3);
        let is_whole = |(position, subscript): (usize, &Subscript)| match subscript {
            Subscript::Whole => x.position(position as i64).is_some(),
            Subscript::Rest => position + 1 == subscripts.len(),
            Subscript::Slice if let Some(&[start, count, step]) = slices.next() => {
                let size = x.position(position as i64).map(|position| Shape::new(vec![x.0[position].clone()]));
                (self.values.integer(start), self.values.integer(step)) == (Some(0), Some(1))
                    && size.is_some()
                    && size == self.sizes.contents(count, self.values)
            }
            _ => false,
        };
        subscripts.iter().enumerate().all(is_whole)
    }
}
