//! Operations that change nothing, and those that merge with the node before them.

use cg_ir::{BinaryOp, Primitive};
use cg_types::{DType, Shape};

use super::is;
use crate::net::{Attribute, Call, Net, Wire};

impl Call {
    pub(super) fn integers(&self, name: &str) -> Option<Vec<usize>> {
        match &self.attributes.iter().find(|(own, _)| *own == name)?.1 {
            Attribute::Ints(values) => Some(values.iter().map(|&value| value as usize).collect()),
            _ => None,
        }
    }
}

impl Net {
    pub(super) fn simplified(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        let x = *inputs.first()?;
        match primitive {
            Primitive::Cast => (x.dtype == dtype).then_some(x),
            Primitive::Concat(_) => (inputs.len() == 1).then_some(x),
            Primitive::Pad => {
                let widths = [self.followed(inputs[1])?, self.followed(inputs[2])?].concat();
                widths.iter().all(|width| is(width, 0)).then_some(x)
            }
            Primitive::Broadcast => (self.shape(x) == self.dims(inputs[1])?).then_some(x),
            Primitive::Reshape => {
                let shape = self.dims(inputs[1])?;
                if self.shape(x) == shape {
                    return Some(x);
                }
                self.batch_normalization(x, &shape).or_else(|| Some(self.reshape(self.before_reshape(x)?, &shape)))
            }
            Primitive::Transpose(_) | Primitive::SwapAxes(_) => {
                let order = primitive.permutation(&Shape::of(self.shape(x)))?;
                if order.is_sorted() {
                    return Some(x);
                }
                let earlier = self.producer(x, "Transpose")?;
                let first = earlier.integers("perm")?;
                Some(self.transpose(earlier.inputs[0], order.iter().map(|&axis| first[axis]).collect()))
            }
            Primitive::Select => self.stretched(inputs[if self.uniform(x)? != 0.0 { 1 } else { 2 }], inputs),
            Primitive::Binary(op) => self.simplified_binary(*op, x, inputs[1]),
            _ => None,
        }
    }

    pub(super) fn before_reshape(&self, x: Wire) -> Option<Wire> {
        ["Reshape", "Squeeze", "Unsqueeze"].iter().find_map(|op| Some(self.producer(x, op)?.inputs[0]))
    }

    /// The value that every element is known to have.
    pub(super) fn uniform(&self, x: Wire) -> Option<f64> {
        let x = self.producer(x, "Expand").map_or(x, |expand| expand.inputs[0]);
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
            (Add, ..) => self.gemm(a, b),
            (Minimum, _, Some(_)) if a.dtype.wide() == DType::F32 && b.rank == 0 => {
                let [x, low] = self.producer(a, "Max")?.inputs[..] else { return None };
                self.item(low).filter(|low| !low.is_nan())?;
                Some(self.op("Clip", &[x, low, b], &[], self.shape(x)))
            }
            _ => None,
        }
    }
}
