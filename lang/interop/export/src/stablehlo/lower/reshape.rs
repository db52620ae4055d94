//! Reshapes. IREE does not compile `dynamic_reshape`, so at other than fixed sizes they are made of what it does.

use cg_ir::Reduction;
use cg_transform::net::{Wire, is};
use cg_types::{DType, Dim};

use super::{Lowering, constants};
use crate::expand::{Basis, product};

impl Lowering<'_> {
    pub(super) fn reshaped(&self, x: Wire, shape: &[Dim]) -> Wire {
        let own = self.shape(x);
        if constants(shape).is_some() {
            return self.op("reshape", &[x], &[], x.dtype, shape);
        }
        if own.iter().chain(shape).any(|size| is(size, 0)) {
            return self.zeros(x.dtype, shape);
        }
        // The greatest of one element is that element, to the last bit.
        let ones = Vec::from_iter((0..x.rank).filter(|&axis| is(&own[axis], 1)));
        let x = self.extreme(Reduction::Max, x, &ones);
        let places = Vec::from_iter((0..shape.len()).filter(|&axis| !is(&shape[axis], 1)));
        let x = self.regrouped(x, &Vec::from_iter(places.iter().map(|&axis| shape[axis].clone())));
        self.spread(x, &places, shape)
    }

    /// Gathers the axes that lie between those that both shapes have at their ends.
    fn regrouped(&self, x: Wire, shape: &[Dim]) -> Wire {
        let (own, is_same) = (self.shape(x), |(a, b): &(&Dim, &Dim)| self.are_equal(a, b));
        let first = own.iter().zip(shape).take_while(is_same).count();
        let last = own[first..].iter().rev().zip(shape[first..].iter().rev()).take_while(is_same).count();
        let (from, to) = (&own[first..own.len() - last], &shape[first..shape.len() - last]);
        if from.is_empty() {
            return self.spread(x, &Vec::from_iter((0..first).chain(first + to.len()..shape.len())), shape);
        }
        let step = |axis: usize| self.mul(self.positions(to, axis), self.scalar(&product(&to[axis + 1..])));
        let offsets = (0..to.len()).map(step).fold(self.integer(DType::I64, 0), |sum, it| self.add(sum, it));
        let at_least_one = |size: Dim| self.scalar(&size.maximum(&Dim::from(1)));
        let pick = |axis: usize| {
            let whole = self.div(offsets, at_least_one(product(&from[axis + 1..])));
            (first + axis, if axis == 0 { whole } else { self.remainder(whole, at_least_one(from[axis].clone())) })
        };
        let (picked, count) = (self.picked(x, &Vec::from_iter((0..from.len()).map(pick))), to.len());
        self.transpose(picked, (count..count + first).chain(0..count).chain(count + first..picked.rank).collect())
    }
}
