//! Writing and adding to parts of a tensor. In general, the same subscripts are applied to the elements' numbers.

use cg_ir::{Primitive, Subscript};
use cg_transform::net::{Wire, is, resized};
use cg_types::Dim;

use super::{Basis, Cut, Indexing, product};

/// What happens where a position is picked more than once.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Never,
    Last,
    Added,
}

pub trait Scattering: Basis {
    /// For each element that the subscripts read, its position in the flattened tensor.
    fn offsets(&self, shape: &[Dim], subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
        self.lower_index(self.reshape(self.iota(&product(shape)), shape), subscripts, arguments)
    }

    fn scatter_flat(&self, x: Wire, offsets: Wire, value: Wire, repeats: Repeats) -> Wire {
        let values = self.flatten(self.fitted(value, &self.shape(offsets)));
        self.reshape(self.scatter(self.flatten(x), 0, self.flatten(offsets), values, repeats), &self.shape(x))
    }

    /// A value may also have leading axes of size 1 that the part lacks.
    fn fitted(&self, value: Wire, shape: &[Dim]) -> Wire {
        self.broadcast(self.reshape(value, &self.shape(value)[value.rank.saturating_sub(shape.len())..]), shape)
    }

    fn lower_update(&self, x: Wire, value: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
        let shape = self.shape(x);
        let named = subscripts.iter().rposition(|it| !matches!(it, Subscript::Whole | Subscript::Rest));
        match &subscripts[..named.map_or(0, |last| last + 1)] {
            [] => Some(self.fitted(value, &shape)),
            [Subscript::Mask] if value.rank == 0 => {
                let mut sizes = self.shape(arguments[0]);
                sizes.resize(x.rank, Dim::from(1));
                Some(self.select(self.reshape(arguments[0], &sizes), value, x))
            }
            _ => self
                .surrounded(x, value, subscripts, arguments)
                .or_else(|| self.replaced(x, value, subscripts, arguments))
                .or_else(|| {
                    let repeats =
                        if subscripts.contains(&Subscript::Positions) { Repeats::Last } else { Repeats::Never };
                    Some(self.scatter_flat(x, self.offsets(&shape, subscripts, arguments)?, value, repeats))
                }),
        }
    }

    /// A block of zeros replaced, as in the gradient of a slice, is that block padded.
    fn surrounded(&self, x: Wire, value: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
        let is_plain = |it: &Subscript| matches!(it, Subscript::Whole | Subscript::Rest | Subscript::Slice);
        self.uniform(x).filter(|&fill| fill == 0.0 && subscripts.iter().all(is_plain))?;
        let (mut low, mut counts, mut high) = (Vec::new(), Vec::new(), Vec::new());
        for (cut, size) in self.cuts(x, subscripts, arguments)?.1.into_iter().zip(self.shape(x)) {
            let (start, count) = match cut {
                Cut::Whole => (Dim::from(0), size.clone()),
                Cut::Slice { start, count, step } if is(&step, 1) => (start, count),
                _ => return None,
            };
            high.push(size - &start - &count);
            low.push(start);
            counts.push(count);
        }
        let is_inside = low.iter().chain(&high).all(|width| self.is_at_least(width, 0));
        is_inside.then(|| self.pad(self.fitted(value, &counts), &low, &high, self.integer(x.dtype, 0)))
    }

    fn lower_add_at(&self, x: Wire, value: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
        if subscripts.contains(&Subscript::Positions) {
            return Some(self.scatter_flat(
                x,
                self.offsets(&self.shape(x), subscripts, arguments)?,
                value,
                Repeats::Added,
            ));
        }
        let total = match self.uniform(x) {
            Some(0.0) => value,
            _ => self.add(self.lower_index(x, subscripts, arguments)?, value),
        };
        self.lower_update(x, total, subscripts, arguments)
    }

    /// A tensor of this shape, in which each of `terms` is added to where `take_along_axis` would read it.
    fn add_along(&self, terms: Wire, positions: Wire, axis: usize, shape: &[Dim]) -> Wire {
        let own = self.shape(terms);
        let zeros = self.zeros(terms.dtype, &resized(own.clone(), axis, shape[axis].clone()));
        let positions = self.broadcast(self.checked(positions, &shape[axis]), &own);
        let repeats = if is(&own[axis], 1) { Repeats::Never } else { Repeats::Added };
        let sums = self.scatter(zeros, axis, positions, terms, repeats);
        self.apply(Primitive::SumTo, &[sums, self.vector(shape)], terms.dtype)
    }
}

impl<T: Basis> Scattering for T {}
