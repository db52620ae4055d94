//! Reductions and orders, with cg's NaN, its wrapping integers and its mean of nothing.

use cg_ir::BinaryOp::{Eq, Minimum};
use cg_ir::UnaryOp::IsNan;
use cg_ir::{Primitive, Reduction, ops};
use cg_types::{DType, Dim};

use super::{is, product, resized};
use crate::net::{Attribute, Layout, Net, Wire, fixed};

fn reduced_shape(shape: &[Dim], axes: &[usize], keepdims: bool) -> Vec<Dim> {
    let size = |(axis, size): (usize, &Dim)| match axes.contains(&axis) {
        true => keepdims.then(|| Dim::from(1)),
        false => Some(size.clone()),
    };
    shape.iter().enumerate().filter_map(size).collect()
}

/// How many elements each result gathers.
fn count(shape: &[Dim], axes: &[usize]) -> Dim {
    axes.iter().map(|&axis| &shape[axis]).product()
}

impl Net {
    pub(super) fn reduce(&self, kind: Reduction, x: Wire, axes: &[usize], keepdims: bool) -> Wire {
        let dtype = match kind {
            Reduction::Any | Reduction::All => DType::Bool,
            Reduction::ArgMax | Reduction::ArgMin => DType::I64,
            _ => x.dtype,
        };
        let axes = Some(axes.iter().map(|&axis| axis as i64).collect());
        self.apply(Primitive::Reduce(ops::Reduce { kind, axes, keepdims }), &[x], dtype)
    }

    /// A matrix with a row for each result, and the order of the axes that it was cut from.
    pub(super) fn rows(&self, x: Wire, axes: &[usize]) -> (Wire, Vec<usize>) {
        let shape = self.shape(x);
        let order: Vec<usize> = (0..x.rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
        let sizes = [product(&reduced_shape(&shape, axes, false)), count(&shape, axes)];
        (self.reshape(self.transpose(x, order.clone()), &sizes), order)
    }

    pub(super) fn lower_reduce(&self, kind: Reduction, x: Wire, axes: &[usize], keepdims: bool) -> Wire {
        use Reduction::*;
        let (own, dtype) = (self.shape(x), x.dtype);
        let (shape, count) = (reduced_shape(&own, axes, keepdims), count(&own, axes));
        let node = |op, x: Wire| {
            let since = if op == "ReduceSum" { 13 } else { 18 };
            self.over_axes((op, since), x, axes, &[("keepdims", Attribute::Int(keepdims.into()))], shape.clone())
        };
        let truths = |x| node("ReduceSum", self.convert(self.convert(x, DType::Bool), DType::I64));
        match kind {
            ArgMax | ArgMin => match axes {
                &[axis] => self.first_extreme(kind, x, axis, keepdims),
                _ => self.reshape(self.first_extreme(kind, self.rows(x, axes).0, 1, false), &shape),
            },
            Any | All if axes.is_empty() => self.convert(x, DType::Bool),
            _ if axes.is_empty() => x,
            Any => self.convert(truths(x), DType::Bool),
            All => self.binary(Eq, truths(x), self.scalar(&count)),
            _ if dtype == DType::Bool => {
                self.lower_reduce(if matches!(kind, Sum | Max) { Any } else { All }, x, axes, keepdims)
            }

            // Runtimes add integers up as floats, which is exact only for the narrow ones.
            Sum if dtype.is_int() && self.producer(x, "Cast").map_or(x, |cast| cast.inputs[0]).dtype.size() > 2 => {
                let ones = self.broadcast(self.integer(dtype, 1), &[count, Dim::from(1)]);
                self.reshape(self.matmul(self.rows(x, axes).0, ones), &shape)
            }
            Sum if dtype.is_int() => self.convert(node("ReduceSum", self.convert(x, DType::I64)), dtype),
            Sum => node("ReduceSum", x),
            Prod if dtype.is_int() => {
                let (rows, _) = self.rows(x, axes);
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
                self.reshape(self.op("GlobalAveragePool", &[x], &[], reduced_shape(&own, axes, true)), &shape)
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
        }
    }

    fn in_signed_order(&self, x: Wire) -> Wire {
        self.reordered(x, DType::U64, DType::I64)
    }

    fn first_extreme(&self, kind: Reduction, x: Wire, axis: usize, keepdims: bool) -> Wire {
        let attributes = [Attribute::axis(axis), ("keepdims", Attribute::Int(keepdims.into()))];
        let node =
            |op, x| self.query(op, &[x], &attributes, DType::I64, reduced_shape(&self.shape(x), &[axis], keepdims));
        let position = node(if kind == Reduction::ArgMax { "ArgMax" } else { "ArgMin" }, self.in_signed_order(x));
        if !x.dtype.is_float() {
            return position;
        }
        let is_nan = self.unary(IsNan, x);
        self.select(self.reduce(Reduction::Any, is_nan, &[axis], keepdims), node("ArgMax", is_nan), position)
    }

    /// The first `count` positions in sorted order.
    pub(super) fn top(&self, x: Wire, axis: usize, count: &Dim, descending: bool) -> Wire {
        let inputs = [self.in_signed_order(x), self.vector(std::slice::from_ref(count))];
        let (inputs, carrier) = self.carried("TopK", &inputs);
        let shape = resized(self.shape(x), axis, count.clone());
        let outputs = [carrier, DType::I64].map(|dtype| Layout::tensor(dtype, shape.clone()));
        self.node(
            "TopK",
            &inputs,
            &[Attribute::axis(axis), ("largest", Attribute::Int(descending.into()))],
            outputs.into(),
        )[1]
    }

    pub(super) fn lower_cumsum(&self, x: Wire, axis: usize) -> Wire {
        self.op("CumSum", &[x, self.integer(DType::I64, axis as i128)], &[], self.shape(x))
    }

    /// Takes the cotangent of a sum or a mean back to its operand.
    pub(super) fn spread(&self, mut x: Wire, axes: &[usize], shape: &[Dim], is_mean: bool) -> Wire {
        if is_mean {
            x = self.widened([x], |[x]| self.div(x, self.convert(self.scalar(&count(shape, axes)), x.dtype)));
        }
        self.broadcast(if x.rank == 0 { x } else { self.reshape(x, &reduced_shape(shape, axes, true)) }, shape)
    }

    /// See [`Primitive::SumTo`].
    pub(super) fn sum_to(&self, x: Wire, shape: &[Dim]) -> Wire {
        let (own, extra) = (self.shape(x), x.rank.saturating_sub(shape.len()));
        let wanted = [&fixed(&vec![1; extra]), &shape[shape.len() + extra - x.rank..]].concat();
        let differing = (0..x.rank).filter(|&axis| !is(&own[axis], 1) && !self.are_equal(&own[axis], &wanted[axis]));
        let (summed, mut undecided): (Vec<usize>, Vec<usize>) = differing.partition(|&axis| is(&wanted[axis], 1));
        undecided.retain(|&axis| !self.is_at_least(&wanted[axis], 2));

        let drops_axes = summed == Vec::from_iter(0..extra) && undecided.is_empty();
        let mut x = self.reduce(Reduction::Sum, x, &summed, !drops_axes);
        // Only the run knows on which side these have size 1, if on either. Both then read the sum, which is put last.
        for axis in undecided {
            let total = self.reduce(Reduction::Sum, x, &[axis], true);
            let is_one = self.with(Eq, self.scalar(&wanted[axis]), 1.0);
            let end = self.scalar(&own[axis]);
            let positions = self.select(is_one, end, self.binary(Minimum, self.iota(&wanted[axis]), end));
            x = self.gather(self.concat(&[x, total], axis), axis, positions);
        }
        self.broadcast(self.reshape(x, &self.shape(x)[x.rank - (own.len() - extra)..]), shape)
    }
}
