//! Reductions, products and orders, with cg's NaN and its wide sums.

use cg_ir::BinaryOp::{Eq, Minimum, Or};
use cg_ir::UnaryOp::IsNan;
use cg_ir::{Op, Reduction, ops, rules};
use cg_transform::net::{Layout, Wire, fixed, is, resized};
use cg_types::{DType, Dim, Shape};

use super::{Lowering, REGION, constants, integer, set};
use crate::expand::{Arithmetic, Basis, product};
use crate::stablehlo::text::{Tensor, array, combiner, joined};

/// No device may multiply in fewer bits than the operands have.
pub const FULL_PRECISION: &str = "[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]";

impl Lowering<'_> {
    pub(super) fn lower_reduce(&self, reduce: &ops::Reduce, x: Wire, shape: &[Dim]) -> Option<Wire> {
        use Reduction::*;
        let (own, kind) = (self.shape(x), reduce.kind);
        let axes = &rules::positions(&Shape::of(own.clone()), reduce.axes.as_deref())?[..];
        let count: Dim = axes.iter().map(|&axis| &own[axis]).product();
        let from = |op, x: Wire, start| self.fold(op, x, self.integer(x.dtype, start), axes);
        let reduced = match kind {
            ArgMax | ArgMin if let &[axis] = axes => {
                let extreme = self.reduce(if kind == ArgMax { Max } else { Min }, x, axes, true);
                let is_it = self.binary(Or, self.binary(Eq, x, extreme), self.unary(IsNan, x));
                from("minimum", self.select(is_it, self.positions(&own, axis), self.scalar(&count)), i64::MAX.into())
            }
            ArgMax | ArgMin => {
                let order = (0..x.rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
                self.reduce(
                    kind,
                    self.reshape(self.transpose(x, order), &[product(&without(&own, axes)), count]),
                    &[1],
                    false,
                )
            }
            Any => from("or", self.convert(x, DType::Bool), 0),
            All => from("and", self.convert(x, DType::Bool), 1),
            _ if x.dtype == DType::Bool => {
                self.reduce(if matches!(kind, Sum | Max) { Any } else { All }, x, axes, false)
            }
            Sum => self.widened([x], |[x]| from("add", x, 0)),
            Prod => self.widened([x], |[x]| from("multiply", x, 1)),
            Mean => self.widened([x], |[x]| self.div(from("add", x, 0), self.convert(self.scalar(&count), x.dtype))),
            Max | Min => self.extreme(kind, x, axes),
        };
        Some(self.reshape(reduced, shape))
    }

    fn fold(&self, op: &str, x: Wire, start: Wire, axes: &[usize]) -> Wire {
        let attributes = [set("dimensions", array(axes)), set(REGION, combiner(Some(op), x.dtype))];
        if axes.is_empty() {
            x
        } else {
            self.op("reduce", &[x, start], &attributes, x.dtype, &without(&self.shape(x), axes))
        }
    }

    /// `kind` is `Max` or `Min`.
    pub(super) fn extreme(&self, kind: Reduction, x: Wire, axes: &[usize]) -> Wire {
        let is_max = kind == Reduction::Max;
        let (ops, start) = match x.dtype.int_range() {
            _ if x.dtype == DType::Bool => (["and", "or"], self.integer(x.dtype, (!is_max).into())),
            Some((least, greatest)) => {
                (["minimum", "maximum"], self.integer(x.dtype, if is_max { least } else { greatest }))
            }
            None => {
                (["minimum", "maximum"], self.number(x.dtype, if is_max { f64::NEG_INFINITY } else { f64::INFINITY }))
            }
        };
        self.fold(ops[usize::from(is_max)], x, start, axes)
    }

    pub(super) fn running_sums(&self, x: Wire, axis: usize) -> Wire {
        let (shape, origin) = (self.shape(x), fixed(&vec![0; x.rank]));
        self.widened([x], |[x]| {
            if let Some(sizes) = self.fixed_shape(x) {
                let along = |other: usize, own: usize| (0..x.rank).map(move |it| if it == axis { own } else { other });
                let before = along(0, sizes[axis].max(1) - 1).map(|before| (before as i64, 0));
                let window = [set("window_dimensions", array(along(1, sizes[axis].max(1)))), padding(before)];
                return self.over_windows("add", x, self.integer(x.dtype, 0), &window, &shape);
            }
            let start = self.zeros(x.dtype, &resized(shape.clone(), axis, Dim::from(1)));
            self.iterate(&shape[axis], &[x, start], |step, carried| {
                let total = self.add(carried[1], self.narrow(x, axis, step, &Dim::from(1)));
                vec![self.placed(carried[0], total, &resized(origin, axis, step.clone())), total]
            })[0]
        })
    }

    /// The positions that sort an axis, with NaN as the greatest. Equal elements keep their order.
    pub(super) fn order(&self, x: Wire, axis: usize, descending: bool) -> Wire {
        let (x, shape) = (if x.dtype == DType::Bool { self.convert(x, DType::I8) } else { x }, self.shape(x));
        let [key, place, truth] = [x.dtype, DType::I64, DType::Bool].map(Tensor::scalar);
        let (low, high) = if descending { ("%b", "%a") } else { ("%a", "%b") };
        let comparator = format!(
            "^bb0(%a: {key}, %b: {key}, %i: {place}, %j: {place}):
%less = stablehlo.compare LT, {low}, {high} : ({key}, {key}) -> {truth}
%equal = stablehlo.compare EQ, %a, %b : ({key}, {key}) -> {truth}
%low_nan = stablehlo.compare NE, {low}, {low} : ({key}, {key}) -> {truth}
%high_nan = stablehlo.compare NE, {high}, {high} : ({key}, {key}) -> {truth}
%earlier = stablehlo.compare LT, %i, %j : ({place}, {place}) -> {truth}
%both_nan = stablehlo.and %low_nan, %high_nan : {truth}
%tie = stablehlo.or %equal, %both_nan : {truth}
%below = stablehlo.or %less, %high_nan : {truth}
%r = stablehlo.select %tie, %earlier, %below : {truth}, {truth}
stablehlo.return %r : {truth}"
        );
        let sort = Op::opaque("sort", vec![integer("dimension", axis), set(REGION, comparator)], 2);
        let outputs = [x.dtype, DType::I64].map(|dtype| Layout::tensor(dtype, shape.clone()));
        let sorted = self.node(sort, &[x, self.positions(&shape, axis)], outputs.into());
        // IREE puts a result that nothing reads on the stack, which needs a fixed size. So this reads it, to no effect.
        let not_less = || self.add(sorted[1], self.convert(self.convert(sorted[0], DType::Bool), DType::I64));
        if constants(&shape).is_some() { sorted[1] } else { self.binary(Minimum, sorted[1], not_less()) }
    }

    /// NumPy's `@`.
    pub(super) fn product(&self, a: Wire, b: Wire, shape: &[Dim]) -> Wire {
        if a.dtype == DType::Bool {
            return self.convert(self.matmul(self.convert(a, DType::I32), self.convert(b, DType::I32)), a.dtype);
        }
        // At other than fixed sizes, IREE compiles no product in which a side has just one row or column.
        let [left, right] = [(a, 0), (b, 1)].map(|(x, axis)| if x.rank == 1 { self.unsqueeze(x, axis) } else { x });
        let is_thin = |x: Wire| self.shape(x)[x.rank - 2..].iter().any(|size| is(size, 1));
        let is_fixed = self.fixed_shape(a).and(self.fixed_shape(b)).is_some();
        if !is_fixed && (is_thin(left) || is_thin(right)) {
            let sums = self
                .widened([self.unsqueeze(left, left.rank), self.unsqueeze(right, right.rank - 2)], |[a, b]| {
                    self.reduce(Reduction::Sum, self.mul(a, b), &[a.rank.max(b.rank) - 2], false)
                });
            return self.reshape(sums, shape);
        }
        // Without a batch on the right, or with a vector on the left, the axes come out in NumPy's order anyway.
        // IREE would merge those of the left, which it can only at fixed sizes.
        let batch = &shape[..if is_fixed && (b.rank <= 2 || a.rank == 1) { 0 } else { shape.len() - 2 }];
        let stretched = |x: Wire| {
            if batch.is_empty() { x } else { self.stretched(x, &[batch, &self.shape(x)[x.rank - 2..]].concat()) }
        };
        let (a, b, axes) = (stretched(a), stretched(b), joined(0..batch.len()));
        let numbers = format!(
            "#stablehlo.dot<lhs_batching_dimensions = [{axes}], rhs_batching_dimensions = [{axes}], \
             lhs_contracting_dimensions = [{}], rhs_contracting_dimensions = [{}]>",
            a.rank - 1,
            b.rank.saturating_sub(2),
        );
        let attributes = [set("dot_dimension_numbers", numbers), set("precision_config", FULL_PRECISION)];
        self.convert(self.op("dot_general", &[a, b], &attributes, a.dtype.wide(), shape), a.dtype)
    }
}

fn without(shape: &[Dim], axes: &[usize]) -> Vec<Dim> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis].clone()).collect()
}

/// The widths before and after each axis.
pub fn padding(widths: impl Iterator<Item = (i64, i64)>) -> super::Named {
    let rows = Vec::from_iter(widths.map(|(before, after)| format!("[{before}, {after}]")));
    set("padding", format!("dense<[{}]> : tensor<{}x2xi64>", rows.join(", "), rows.len()))
}
