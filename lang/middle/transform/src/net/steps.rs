//! Shorthands for the primitives that lowerings are written in.

use cg_ir::BinaryOp::{self, Add, Div, Mul, Sub};
use cg_ir::{Primitive, Reduction, Subscript, UnaryOp, ops};
use cg_types::{DType, Dim};

use super::{Net, Wire, fixed, resized};

/// Arithmetic.
impl Net {
    pub fn unary(&self, op: UnaryOp, x: Wire) -> Wire {
        let is_test = matches!(op, UnaryOp::IsNan | UnaryOp::IsInf);
        self.apply(Primitive::Unary(op), &[x], if is_test { DType::Bool } else { x.dtype })
    }

    pub fn binary(&self, op: BinaryOp, a: Wire, b: Wire) -> Wire {
        self.apply(Primitive::Binary(op), &[a, b], if op.relation().is_some() { DType::Bool } else { a.dtype })
    }

    pub fn with(&self, op: BinaryOp, x: Wire, number: f64) -> Wire {
        self.binary(op, x, self.number(x.dtype, number))
    }

    pub fn add(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Add, a, b)
    }

    pub fn sub(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Sub, a, b)
    }

    pub fn mul(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Mul, a, b)
    }

    pub fn div(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Div, a, b)
    }

    pub fn select(&self, condition: Wire, a: Wire, b: Wire) -> Wire {
        self.apply(Primitive::Select, &[condition, a, b], a.dtype)
    }

    /// `x`, but `number` where the condition holds.
    pub fn unless(&self, condition: Wire, number: f64, x: Wire) -> Wire {
        self.select(condition, self.number(x.dtype, number), x)
    }

    pub fn cast(&self, x: Wire, dtype: DType) -> Wire {
        if x.dtype == dtype { x } else { self.apply(Primitive::Cast, &[x], dtype) }
    }

    pub fn matmul(&self, a: Wire, b: Wire) -> Wire {
        self.apply(Primitive::MatMul, &[a, b], a.dtype)
    }

    pub fn reduce(&self, kind: Reduction, x: Wire, axes: &[usize], keepdims: bool) -> Wire {
        let dtype = match kind {
            Reduction::Any | Reduction::All => DType::Bool,
            Reduction::ArgMax | Reduction::ArgMin => DType::I64,
            _ => x.dtype,
        };
        let axes = Some(axes.iter().map(|&axis| axis as i64).collect());
        self.apply(Primitive::Reduce(ops::Reduce { kind, axes, keepdims }), &[x], dtype)
    }
}

/// Making and moving elements.
impl Net {
    pub fn zeros(&self, dtype: DType, shape: &[Dim]) -> Wire {
        self.broadcast(self.integer(dtype, 0), shape)
    }

    pub fn iota(&self, count: &Dim) -> Wire {
        self.apply(Primitive::Iota, &[self.scalar(count)], DType::I64)
    }

    pub fn reshape(&self, x: Wire, shape: &[Dim]) -> Wire {
        self.apply(Primitive::Reshape, &[x, self.vector(shape)], x.dtype)
    }

    pub fn flatten(&self, x: Wire) -> Wire {
        self.reshape(x, &[self.shape(x).iter().product()])
    }

    pub fn unsqueeze(&self, x: Wire, axis: usize) -> Wire {
        let mut shape = self.shape(x);
        shape.insert(axis, Dim::from(1));
        self.reshape(x, &shape)
    }

    pub fn transpose(&self, x: Wire, order: Vec<usize>) -> Wire {
        self.apply(Primitive::Transpose(ops::Transpose(Some(order))), &[x], x.dtype)
    }

    pub fn swap(&self, x: Wire, a: i64, b: i64) -> Wire {
        self.apply(Primitive::SwapAxes(ops::SwapAxes(a, b)), &[x], x.dtype)
    }

    pub fn broadcast(&self, x: Wire, shape: &[Dim]) -> Wire {
        self.apply(Primitive::Broadcast, &[x, self.vector(shape)], x.dtype)
    }

    pub fn pad(&self, x: Wire, low: &[Dim], high: &[Dim], value: Wire) -> Wire {
        self.apply(Primitive::Pad, &[x, self.vector(low), self.vector(high), value], x.dtype)
    }

    /// `x[positions]`.
    pub(crate) fn pick(&self, x: Wire, positions: Wire) -> Wire {
        self.apply(Primitive::Index(ops::Index(vec![Subscript::Positions])), &[x, positions], x.dtype)
    }

    /// The part of this shape that has its first element at `starts`.
    pub fn crop(&self, x: Wire, starts: &[Dim], shape: &[Dim]) -> Wire {
        let slice = |(start, count): (&Dim, &Dim)| [start, count, &Dim::from(1)].map(|it| self.scalar(it));
        let inputs: Vec<Wire> = [x].into_iter().chain(starts.iter().zip(shape).flat_map(slice)).collect();
        self.apply(Primitive::Index(ops::Index(vec![Subscript::Slice; x.rank])), &inputs, x.dtype)
    }

    pub fn narrow(&self, x: Wire, axis: usize, start: &Dim, count: &Dim) -> Wire {
        let starts = resized(fixed(&vec![0; x.rank]), axis, start.clone());
        self.crop(x, &starts, &resized(self.shape(x), axis, count.clone()))
    }
}
