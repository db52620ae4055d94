//! Reductions and orders, with cg's NaN, its wrapping integers and its mean of nothing.

use cg_ir::BinaryOp::Eq;
use cg_ir::UnaryOp::IsNan;
use cg_ir::{Primitive, Reduction, ops, rules};
use cg_types::{DType, Dim, Shape};

use super::{Layout, Lowering, Wire, fixed, int, product};
use crate::expand::{Arithmetic, Basis};

impl Lowering<'_> {
    pub(super) fn lower_reduce(&self, reduce: &ops::Reduce, x: Wire, shape: Vec<Dim>) -> Option<Wire> {
        use Reduction::*;
        let (own, dtype, kind, keepdims) = (self.shape(x), x.dtype, reduce.kind, reduce.keepdims);
        let axes = &rules::positions(&Shape::of(own.clone()), reduce.axes.as_deref())?[..];
        let count: Dim = axes.iter().map(|&axis| &own[axis]).product();
        // A matrix with a row for each result.
        let rows = || {
            let order = (0..x.rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
            self.reshape(self.transpose(x, order), &[product(&shape), count.clone()])
        };
        let node = |op, x: Wire| self.over_axes(op, x, axes, &[int("keepdims", keepdims.into())], shape.clone());
        let source =
            self.made_by(x, Primitive::Cast).map(|it| it[0].dtype).filter(|it| !it.is_float()).unwrap_or(dtype);
        let truths = |x| node("ReduceSum", self.convert(self.convert(x, DType::Bool), DType::I64));
        Some(match kind {
            ArgMax | ArgMin => match axes {
                &[axis] => self.first_extreme(kind, x, axis, keepdims, &shape),
                _ => self.reshape(self.reduce(kind, rows(), &[1], false), &shape),
            },
            Any | All if axes.is_empty() => self.convert(x, DType::Bool),
            _ if axes.is_empty() => x,
            Any => self.convert(truths(x), DType::Bool),
            All => self.binary(Eq, truths(x), self.scalar(&count)),
            _ if dtype == DType::Bool => {
                self.reduce(if matches!(kind, Sum | Max) { Any } else { All }, x, axes, keepdims)
            }

            // Runtimes add integers up as floats, which is exact only for the narrow ones.
            Sum if dtype.is_int() && source.size() > 2 => {
                let ones = self.broadcast(self.integer(dtype, 1), &[count.clone(), Dim::from(1)]);
                self.reshape(self.matmul(rows(), ones), &shape)
            }
            Sum if dtype.is_int() => self.convert(node("ReduceSum", self.convert(x, DType::I64)), dtype),
            Sum => node("ReduceSum", x),
            Prod if dtype.is_int() => {
                let rows = rows();
                let ones = self.broadcast(self.integer(dtype, 1), &self.shape(rows)[..1]);
                let step = |index: &Dim, it: &[Wire]| vec![self.mul(it[0], self.gather(rows, 1, self.scalar(index)))];
                self.reshape(self.iterate(&count, &[ones], step)[0], &shape)
            }
            Prod => node("ReduceProd", x),
            Mean if !axes.iter().all(|&axis| self.is_at_least(&own[axis], 1)) => {
                self.widened([x], |[x]| self.div(node("ReduceSum", x), self.convert(self.scalar(&count), x.dtype)))
            }
            Mean if x.rank == 4
                && axes == [2, 3]
                && self.has("GlobalAveragePool", dtype)
                && self.is_at_least(&own[1], 1) =>
            {
                self.reshape(self.op("GlobalAveragePool", &[x], &[], [&own[..2], &fixed(&[1, 1])].concat()), &shape)
            }
            Mean => node("ReduceMean", x),
            Max | Min => {
                let extreme = node(if kind == Max { "ReduceMax" } else { "ReduceMin" }, self.in_signed_order(x));
                match dtype {
                    DType::U64 => self.reordered(extreme, DType::I64, dtype),
                    _ if dtype.is_int() => extreme,
                    // ONNX does not say that NaN wins, but it does in a sum.
                    _ => self
                        .add(extreme, node("ReduceSum", self.select(self.unary(IsNan, x), x, self.number(dtype, 0.0)))),
                }
            }
        })
    }

    fn in_signed_order(&self, x: Wire) -> Wire {
        self.reordered(x, DType::U64, DType::I64)
    }

    fn first_extreme(&self, kind: Reduction, x: Wire, axis: usize, keepdims: bool, shape: &[Dim]) -> Wire {
        let attributes = [int("axis", axis), int("keepdims", keepdims.into())];
        let node = |op, x| self.query(op, &[x], &attributes, DType::I64, shape.to_vec());
        let position = node(if kind == Reduction::ArgMax { "ArgMax" } else { "ArgMin" }, self.in_signed_order(x));
        if !x.dtype.is_float() {
            return position;
        }
        let is_nan = self.unary(IsNan, x);
        self.select(self.reduce(Reduction::Any, is_nan, &[axis], keepdims), node("ArgMax", is_nan), position)
    }

    /// The first positions in sorted order, as many as `shape` has on the axis.
    pub(super) fn top(&self, x: Wire, axis: usize, descending: bool, shape: Vec<Dim>) -> Wire {
        let (inputs, carrier) = self.carried("TopK", &[self.in_signed_order(x), self.vector(&shape[axis..=axis])]);
        let outputs = [carrier, DType::I64].map(|dtype| Layout::tensor(dtype, shape.clone()));
        self.node("TopK", &inputs, &[int("axis", axis), int("largest", descending.into())], outputs.into())[1]
    }
}
