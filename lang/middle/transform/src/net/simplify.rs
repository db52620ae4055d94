//! Operations that change nothing, and those that merge with the one before them.

use cg_ir::{BinaryOp, Primitive, ops};
use cg_types::{DType, Shape};

use super::{Net, Wire, is};

impl Net {
    pub(super) fn simplified(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        let x = *inputs.first()?;
        match primitive {
            Primitive::StopGradient | Primitive::Compact => Some(x),
            Primitive::Cast => (x.dtype == dtype).then_some(x),
            Primitive::Concat(_) => (inputs.len() == 1).then_some(x),
            Primitive::Pad => {
                let widths = [self.followed(inputs[1])?, self.followed(inputs[2])?].concat();
                widths.iter().all(|width| is(width, 0)).then_some(x)
            }
            Primitive::Broadcast | Primitive::Reshape => match self.shape(x) == self.dims(inputs[1])? {
                true => Some(x),
                false => {
                    Some(self.apply(primitive.clone(), &[self.made_by(x, primitive.clone())?[0], inputs[1]], dtype))
                }
            },
            Primitive::SwapAxes(_) | Primitive::Transpose(ops::Transpose(None)) => {
                Some(self.transpose(x, primitive.permutation(&Shape::of(self.shape(x)))?))
            }
            Primitive::Transpose(ops::Transpose(Some(order))) if order.len() == x.rank => match self.definition(x) {
                _ if order.is_sorted() => Some(x),
                Some((Primitive::Transpose(ops::Transpose(Some(first))), earlier)) => {
                    Some(self.transpose(earlier[0], order.iter().map(|&axis| first[axis]).collect()))
                }
                _ => None,
            },
            Primitive::Select => self.stretched(inputs[if self.uniform(x)? != 0.0 { 1 } else { 2 }], inputs),
            Primitive::Binary(op) => self.simplified_binary(*op, x, inputs[1]),
            _ => None,
        }
    }

    /// The value that every element is known to have.
    pub fn uniform(&self, x: Wire) -> Option<f64> {
        let x = self.made_by(x, Primitive::Broadcast).map_or(x, |inputs| inputs[0]);
        let tensor = self.constant(x).filter(|_| !self.is_weight(x))?;
        let mut numbers = tensor.numbers();
        let first = numbers.next()?;
        numbers.all(|number| number == first).then(|| first.to_f64())
    }

    /// `kept`, if it already has the shape that all the operands broadcast to.
    fn stretched(&self, kept: Wire, operands: &[Wire]) -> Option<Wire> {
        (self.elementwise_shape(operands) == self.shape(kept)).then_some(kept)
    }

    fn simplified_binary(&self, op: BinaryOp, a: Wire, b: Wire) -> Option<Wire> {
        use BinaryOp::*;
        let is_regular = |value: f64| value.is_finite() && value != 0.0;
        match (op, self.uniform(a), self.uniform(b)) {
            (Add | Sub, _, Some(0.0)) | (Mul | Div | Pow, _, Some(1.0)) => self.stretched(a, &[a, b]),
            (Add, Some(0.0), _) | (Mul, Some(1.0), _) => self.stretched(b, &[a, b]),
            (MulOrZero, Some(value), _) | (MulOrZero, _, Some(value)) if is_regular(value) => Some(self.mul(a, b)),
            (DivOrZero, Some(value), _) | (DivOrZero, _, Some(value)) if is_regular(value) => Some(self.div(a, b)),
            _ => None,
        }
    }
}
