//! Operations that only move elements, each in its fixed form where the sizes allow and otherwise in its dynamic one.

use cg_ir::BinaryOp::{Eq, Ge, Mul, Or};
use cg_ir::{Primitive, ops};
use cg_transform::net::{Wire, fixed, is, resized};
use cg_types::{DType, Dim};

use super::{Lowering, constants, integer, set};
use crate::expand::{Basis, Cut};
use crate::stablehlo::text::array;

impl Lowering<'_> {
    fn size(&self, x: Wire, axis: usize) -> Wire {
        self.conversion(self.op("get_dimension_size", &[x], &[integer("dimension", axis)], DType::I32, &[]), DType::I64)
    }

    pub(super) fn shape_of(&self, x: Wire) -> Wire {
        let sizes = Vec::from_iter((0..x.rank).map(|axis| self.reshaped(self.size(x, axis), &fixed(&[1]))));
        self.op("concatenate", &sizes, &[integer("dimension", 0)], DType::I64, &fixed(&[x.rank]))
    }

    /// `shape[position]`, read from the tensor itself, so that a compiler can follow it.
    pub(super) fn size_in(&self, shape: Wire, arguments: &[Wire]) -> Option<Wire> {
        let ([position], x) = (arguments, self.made_by(shape, Primitive::Shape(ops::ShapeOf::default()))?[0]) else {
            return None;
        };
        let [axis] = &self.followed(*position)?[..] else { return None };
        Some(self.size(x, axis.as_constant().filter(|axis| (0..x.rank as i64).contains(axis))? as usize))
    }

    /// A tensor in which each element is its position along `axis`.
    pub(super) fn positions(&self, shape: &[Dim], axis: usize) -> Wire {
        let attributes = [integer("iota_dimension", axis)];
        match constants(shape) {
            Some(_) => self.op("iota", &[], &attributes, DType::I64, shape),
            None if shape.len() == 1 => self.op("dynamic_iota", &[self.vector(shape)], &attributes, DType::I64, shape),
            None => self.spread(self.iota(&shape[axis]), &[axis], shape),
        }
    }

    /// For sizes that the run has computed, which the solver takes to be sound.
    pub(super) fn require_sizes(&self, shape: &[Dim]) {
        self.guard("a size cannot be negative", || self.with(Ge, self.computed(self.vector(shape)), 0.0));
    }

    /// NumPy's broadcast.
    pub(super) fn stretched(&self, mut x: Wire, shape: &[Dim]) -> Wire {
        let (own, first) = (self.shape(x), shape.len() - x.rank);
        for (axis, (size, wanted)) in own.iter().zip(&shape[first..]).enumerate() {
            if !is(size, 1) && !self.are_equal(size, wanted) {
                let is = |other: Wire| self.binary(Eq, self.scalar(size), other);
                let fits = || self.binary(Or, is(self.integer(DType::I64, 1)), is(self.scalar(wanted)));
                self.guard("the shapes do not broadcast", fits);
            }
            // Compilers have to know whether an axis stretches. Where only the run does, its elements are picked.
            if !is(size, 1) && !self.are_equal(size, wanted) && size.as_constant().is_none() {
                let stride = (size - Dim::from(1)).minimum(&Dim::from(1));
                x = self.gather(x, axis, self.binary(Mul, self.iota(wanted), self.scalar(&stride)));
            }
        }
        let types = |sizes: &[Dim]| Vec::from_iter(sizes.iter().map(Dim::as_constant));
        if types(&self.shape(x)) == types(shape) {
            x
        } else {
            self.spread(x, &Vec::from_iter(first..shape.len()), shape)
        }
    }

    /// `x` on these `axes` of `shape`. Each of its sizes is 1, or that of its place.
    pub(super) fn spread(&self, x: Wire, axes: &[usize], shape: &[Dim]) -> Wire {
        let (own, places) = (self.shape(x), set("broadcast_dimensions", array(axes)));
        if x.rank == shape.len() && own == shape {
            return x;
        }
        if constants(shape).and(constants(&own)).is_some() {
            return self.op("broadcast_in_dim", &[x], &[places], x.dtype, shape);
        }
        let (wider, same): (Vec<_>, Vec<_>) =
            (0..x.rank).partition(|&axis| is(&own[axis], 1) && !is(&shape[axes[axis]], 1));
        let attributes = [
            places,
            set("known_expanding_dimensions", array(wider)),
            set("known_nonexpanding_dimensions", array(same)),
        ];
        self.op("dynamic_broadcast_in_dim", &[x, self.vector(shape)], &attributes, x.dtype, shape)
    }

    pub(super) fn padded(&self, x: Wire, low: &[Dim], value: Wire, shape: &[Dim]) -> Wire {
        let high =
            Vec::from_iter(self.shape(x).iter().zip(low).zip(shape).map(|((size, low), whole)| whole - size - low));
        let Some((low, high)) = constants(low).zip(constants(&high)) else {
            return self.placed(self.stretched(value, shape), x, low);
        };
        let none = set("interior_padding", array(vec![0; x.rank]));
        let widths = [set("edge_padding_low", array(low)), set("edge_padding_high", array(high)), none];
        self.op("pad", &[x, value], &widths, x.dtype, shape)
    }

    /// `x` with `part` in it, from `starts` on. IREE updates a slice only at fixed sizes.
    pub(super) fn placed(&self, x: Wire, part: Wire, starts: &[Dim]) -> Wire {
        let (shape, block) = (self.shape(x), self.shape(part));
        if constants(&shape).and(constants(&block)).is_some() {
            let inputs = Vec::from_iter([x, part].into_iter().chain(starts.iter().map(|start| self.scalar(start))));
            return self.op("dynamic_update_slice", &inputs, &[], x.dtype, &shape);
        }
        let partial = Vec::from_iter((0..x.rank).filter(|&axis| !self.are_equal(&shape[axis], &block[axis])));
        match partial[..] {
            [] => part,
            [0] if is(&block[0], 1) => self.scattered(x, &[self.vector(&starts[..1])], part, None),
            [axis, ..] => {
                let (start, end, zero) = (&starts[axis], &starts[axis] + &block[axis], Dim::from(0));
                let within = resized(starts.to_vec(), axis, zero.clone());
                let middle = self.placed(self.narrow(x, axis, start, &block[axis]), part, &within);
                let parts =
                    [self.narrow(x, axis, &zero, start), middle, self.narrow(x, axis, &end, &(&shape[axis] - &end))];
                let parts = Vec::from_iter(parts.into_iter().filter(|&it| !is(&self.shape(it)[axis], 0)));
                self.op("concatenate", &parts, &[integer("dimension", axis)], x.dtype, &shape)
            }
        }
    }

    /// The elements from `starts` on, `steps` apart. `x` may be a list, which has one more axis than its elements.
    pub(super) fn slice(&self, x: Wire, starts: &[Dim], steps: &[i64], shape: &[Dim]) -> Wire {
        let end = |((start, &step), count): ((&Dim, &i64), &Dim)| match step {
            1 => start + count,
            _ => start + (count * &Dim::from(step) - Dim::from(step - 1)).maximum(&Dim::from(0)),
        };
        let ends = Vec::from_iter(starts.iter().zip(steps).zip(shape).map(end));
        let is_inside = |ends: &Vec<i64>| {
            let fits = |(&end, size): (&i64, Dim)| size.as_constant().is_none_or(|size| (0..=size).contains(&end));
            x.rank == shape.len() && ends.iter().zip(self.shape(x)).all(fits)
        };
        match (constants(starts).zip(constants(&ends).filter(is_inside)), constants(shape)) {
            (Some((starts, ends)), _) => {
                let bounds = [
                    set("start_indices", array(starts)),
                    set("limit_indices", array(ends)),
                    set("strides", array(steps)),
                ];
                self.op("slice", &[x], &bounds, x.dtype, shape)
            }
            (_, Some(sizes)) if steps.iter().all(|&step| step == 1) => {
                let inputs = Vec::from_iter([x].into_iter().chain(starts.iter().map(|start| self.scalar(start))));
                self.op("dynamic_slice", &inputs, &[set("slice_sizes", array(sizes))], x.dtype, shape)
            }
            _ => self.op(
                "real_dynamic_slice",
                &[x, self.vector(starts), self.vector(&ends), self.integers(steps)],
                &[],
                x.dtype,
                shape,
            ),
        }
    }

    /// One slice for the axes that go forwards, or backwards from end to end. The others are gathered.
    pub(super) fn cut(&self, mut x: Wire, cuts: &[Cut]) -> Wire {
        let (mut starts, mut steps, mut shape) = (fixed(&vec![0; x.rank]), vec![1; x.rank], self.shape(x));
        for (axis, cut) in cuts.iter().enumerate() {
            let Cut::Slice { start, count, step } = cut else { continue };
            let is_whole = self.are_equal(count, &std::mem::replace(&mut shape[axis], count.clone()));
            match step.as_constant() {
                _ if is(count, 0) => x = self.zeros(x.dtype, &resized(self.shape(x), axis, Dim::from(0))),
                Some(1) if is_whole => {}
                Some(-1) if is_whole => x = self.reversed(x, &[axis]),
                Some(step @ 1..) if step == 1 || constants(&self.shape(x)).and(start.as_constant()).is_some() => {
                    (starts[axis], steps[axis]) = (start.clone(), step);
                }
                _ => {
                    x = self.gather(
                        x,
                        axis,
                        self.add(self.mul(self.iota(count), self.scalar(step)), self.scalar(start)),
                    )
                }
            }
        }
        let is_whole = self.shape(x).iter().zip(&shape).all(|(own, wanted)| self.are_equal(own, wanted));
        if is_whole { x } else { self.slice(x, &starts, &steps, &shape) }
    }

    pub(super) fn reversed(&self, x: Wire, axes: &[usize]) -> Wire {
        self.op("reverse", &[x], &[set("dimensions", array(axes))], x.dtype, &self.shape(x))
    }
}
