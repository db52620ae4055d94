//! The operations of StableHLO that the shared expansions are written in.

use cg_ir::ops::{self, Slide};
use cg_ir::{PoolKind, Primitive, Reduction, Subscript};
use cg_transform::net::{Wire, fixed, is, resized};
use cg_types::{DType, Dim};

use super::Lowering;
use crate::expand::{Basis, Cut, Indexing, Repeats, Scattering, Unfolding, Windows, product};

impl Basis for Lowering<'_> {
    fn require_type(&self, dtype: DType) {
        if dtype.is_complex() {
            self.refuse(format!("`{dtype}` cannot be exported: cg writes no arithmetic on complex numbers"));
        }
    }

    fn convert(&self, x: Wire, dtype: DType) -> Wire {
        if x.dtype == dtype {
            x
        } else {
            self.folded(&Primitive::Cast, &[x], dtype).unwrap_or_else(|| self.conversion(x, dtype))
        }
    }

    fn remainder(&self, a: Wire, b: Wire) -> Wire {
        self.map("remainder", &[a, b], &[], a.dtype)
    }

    fn checked(&self, positions: Wire, size: &Dim) -> Wire {
        self.within_axis(positions, size)
    }

    /// A sort puts them first, in order.
    fn true_positions(&self, mask: Wire) -> Wire {
        let (shape, flat, count) = (self.shape(mask), self.flatten(mask), self.unknown());
        self.define_size(&count, self.reduce(Reduction::Sum, self.convert(flat, DType::I64), &[0], false));
        let offsets = self.narrow(self.order(flat, 0, true), 0, &Dim::from(0), &count);
        let at_least_one = |size: Dim| self.scalar(&size.maximum(&Dim::from(1)));
        let row = |axis: usize| {
            self.remainder(
                self.div(offsets, at_least_one(product(&shape[axis + 1..]))),
                at_least_one(shape[axis].clone()),
            )
        };
        self.apply(Primitive::Stack(ops::Stack { axis: 0 }), &Vec::from_iter((0..mask.rank).map(row)), DType::I64)
    }

    fn sliced(&self, x: Wire, cuts: &[Cut]) -> Wire {
        self.cut(x, cuts)
    }

    fn gather(&self, x: Wire, axis: usize, positions: Wire) -> Wire {
        let mut shape = self.shape(x);
        if positions.rank == 0 && !is(&shape[axis], 0) {
            let starts = resized(fixed(&vec![0; x.rank]), axis, self.dim(positions));
            let part = self.slice(x, &starts, &vec![1; x.rank], &resized(shape.clone(), axis, Dim::from(1)));
            shape.remove(axis);
            return self.reshape(part, &shape);
        }
        let (picked, count) = (self.picked(x, &[(axis, positions)]), positions.rank);
        self.transpose(picked, (count..count + axis).chain(0..count).chain(count + axis..picked.rank).collect())
    }

    fn gather_jointly(&self, x: Wire, picks: &[(usize, Wire)]) -> Wire {
        self.picked(x, picks)
    }

    fn take_along(&self, x: Wire, positions: Wire, axis: usize) -> Wire {
        let own = self.shape(x);
        let shape = self.broadcast_shape([resized(own.clone(), axis, Dim::from(1)), self.shape(positions)]);
        let x = self.broadcast(x, &resized(shape.clone(), axis, own[axis].clone()));
        let pick =
            |it: usize| (it, if it == axis { self.broadcast(positions, &shape) } else { self.positions(&shape, it) });
        self.picked(x, &Vec::from_iter((0..x.rank).map(pick)))
    }

    fn scatter(&self, x: Wire, axis: usize, positions: Wire, values: Wire, repeats: Repeats) -> Wire {
        self.scatter_along(x, axis, positions, values, repeats)
    }

    /// Any block whose elements are side by side.
    fn replaced(&self, x: Wire, value: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
        (!subscripts.iter().any(|it| matches!(it, Subscript::Positions | Subscript::Mask))).then_some(())?;
        let (wider, cuts) = self.cuts(x, subscripts, arguments)?;
        let (mut starts, mut block, mut part) = (Vec::new(), Vec::new(), Vec::new());
        for (cut, size) in cuts.into_iter().zip(self.shape(wider)) {
            let (start, count) = match cut {
                Cut::Whole => (Dim::from(0), Some(size)),
                Cut::Slice { start, count, step } => (start, Some(is(&step, 1).then_some(count)?)),
                Cut::Pick(position) => (self.dim(position), None),
            };
            starts.push(start);
            block.push(count.clone().unwrap_or(Dim::from(1)));
            part.extend(count);
        }
        Some(self.reshape(self.placed(wider, self.reshape(self.fitted(value, &part), &block), &starts), &self.shape(x)))
    }

    fn conv(&self, x: Wire, weights: Wire, bias: Option<Wire>, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        let own = self.own_conv(x, weights, slides, groups, shape);
        self.with_bias(own.unwrap_or_else(|| self.unfolded_conv(x, weights, slides, groups, shape)), bias)
    }

    fn image_of(
        &self,
        x: Wire,
        weights: Wire,
        bias: Option<Wire>,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Wire {
        let own = self.own_image(x, weights, slides, groups, shape);
        self.with_bias(own.unwrap_or_else(|| self.folded_image(x, weights, slides, groups, shape)), bias)
    }

    fn weights_of(&self, image: Wire, features: Wire, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        let own = self.own_weights(image, features, slides, groups, shape);
        own.unwrap_or_else(|| self.unfolded_weights(image, features, slides, groups, shape))
    }

    fn pool(&self, kind: PoolKind, x: Wire, guide: Option<Wire>, slides: &[Slide], shape: Vec<Dim>) -> Wire {
        let own = guide.is_none().then(|| self.own_pool(kind, x, slides, &shape)).flatten();
        own.unwrap_or_else(|| self.unfolded_pool(kind, x, guide, slides, &shape))
    }
}
