//! Windows as a table of positions. It serves what runtimes have no operator for: most transposes, `f64`, and settings
//! that are dims.

use cg_ir::BinaryOp::{And, Ge, Lt};
use cg_ir::ops::Slide;
use cg_ir::{PoolKind, Reduction};
use cg_transform::net::{Wire, fixed, resized};
use cg_types::{DType, Dim};

use super::{Basis, Repeats, product};

pub struct Table {
    /// `[windows, taps]`, into a flattened plane. Padding is at the position just past its end.
    pub positions: Wire,
    plane: Dim,
}

pub trait Unfolding: Basis {
    /// For an image and its features, by their shapes.
    fn table(&self, slides: &[Slide], image: &[Dim], features: &[Dim]) -> Table {
        let (axes, plane) = (slides.len(), product(&image[2..]));
        let steps = |axis: usize, count: &Dim, step: &Dim| {
            let along = resized(fixed(&vec![1; 2 * axes - axis]), 0, count.clone());
            self.reshape(self.mul(self.iota(count), self.scalar(step)), &along)
        };
        let (mut positions, mut is_inside) = (self.integer(DType::I64, 0), self.integer(DType::Bool, 1));
        for (axis, slide) in slides.iter().enumerate() {
            let starts = self.sub(steps(axis, &features[axis + 2], &slide.stride), self.scalar(&slide.before));
            let coordinates = self.add(starts, steps(axes + axis, &slide.taps, &slide.dilation));
            let size = self.scalar(&image[axis + 2]);
            let fits = self.binary(And, self.with(Ge, coordinates, 0.0), self.binary(Lt, coordinates, size));
            positions = self.add(self.mul(positions, size), coordinates);
            is_inside = self.binary(And, is_inside, fits);
        }
        let taps = slides.iter().map(|slide| &slide.taps).product();
        let positions = self.select(is_inside, positions, self.scalar(&plane));
        Table { positions: self.reshape(positions, &[product(&features[2..]), taps]), plane }
    }

    /// `[batch, channels, positions]`.
    fn planes(&self, x: Wire) -> Wire {
        let shape = self.shape(x);
        self.reshape(x, &[shape[0].clone(), shape[1].clone(), product(&shape[2..])])
    }

    fn padded_planes(&self, image: Wire, padding: Wire) -> Wire {
        self.pad(self.planes(image), &fixed(&[0, 0, 0]), &fixed(&[0, 0, 1]), padding)
    }

    /// `[batch, groups, channels of a group * taps, windows]`.
    fn unfolded(&self, image: Wire, table: &Table, groups: &Dim, channels: &Dim) -> Wire {
        let [windows, taps] = <[Dim; 2]>::try_from(self.shape(table.positions)).expect("a table is a matrix");
        let planes = self.padded_planes(image, self.number(image.dtype, 0.0));
        let shape = [self.shape(image)[0].clone(), groups.clone(), channels * taps, windows];
        self.reshape(self.gather(planes, 2, self.swap(table.positions, 0, 1)), &shape)
    }

    /// `[groups, features of a group, channels of a group * taps]`.
    fn grouped_weights(&self, weights: Wire, groups: &Dim) -> Wire {
        let shape = self.shape(weights);
        self.reshape(weights, &[groups.clone(), shape[0].floor_div(groups), product(&shape[1..])])
    }

    /// `[batch, groups, features of a group, windows]`.
    fn grouped_features(&self, features: Wire, groups: &Dim) -> Wire {
        let shape = self.shape(features);
        self.reshape(features, &[shape[0].clone(), groups.clone(), shape[1].floor_div(groups), product(&shape[2..])])
    }

    fn unfolded_conv(&self, x: Wire, weights: Wire, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        let windows = self.unfolded(x, &self.table(slides, &self.shape(x), shape), groups, &self.shape(weights)[1]);
        self.reshape(self.matmul(self.grouped_weights(weights, groups), windows), shape)
    }

    /// The cotangent of a convolution's weights, which have this shape.
    fn unfolded_weights(&self, image: Wire, features: Wire, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        let table = self.table(slides, &self.shape(image), &self.shape(features));
        let windows = self.swap(self.unfolded(image, &table, groups, &shape[1]), 2, 3);
        let each = self.matmul(self.grouped_features(features, groups), windows);
        self.reshape(self.reduce(Reduction::Sum, each, &[0], false), shape)
    }

    /// An image of this shape, with `terms` added at `positions`. They are `[batch, channels, any number]`.
    fn added_up(&self, terms: Wire, positions: Wire, repeats: Repeats, shape: &[Dim]) -> Wire {
        let plane = product(&shape[2..]);
        let zeros = self.zeros(terms.dtype, &[shape[0].clone(), shape[1].clone(), &plane + Dim::from(1)]);
        let sums = self.scatter(zeros, 2, self.broadcast(positions, &self.shape(terms)), terms, repeats);
        self.reshape(self.narrow(sums, 2, &Dim::from(0), &plane), shape)
    }

    fn repeats(&self, slides: &[Slide]) -> Repeats {
        let is_apart =
            |slide: &Slide| self.is_at_least(&(&slide.stride - (&slide.taps - Dim::from(1)) * &slide.dilation), 1);
        if slides.iter().all(is_apart) { Repeats::Never } else { Repeats::Added }
    }

    /// The transposed convolution that has this shape.
    fn folded_image(&self, x: Wire, weights: Wire, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        let positions = self.flatten(self.swap(self.table(slides, shape, &self.shape(x)).positions, 0, 1));
        let terms =
            self.matmul(self.swap(self.grouped_weights(weights, groups), 1, 2), self.grouped_features(x, groups));
        let terms = self.reshape(terms, &[&shape[..2], &self.shape(positions)].concat());
        self.added_up(terms, positions, self.repeats(slides), shape)
    }

    /// The greatest or the first greatest of each window, as `[batch, channels, windows]`.
    fn greatest(&self, kind: Reduction, image: Wire, table: &Table) -> Wire {
        let least = self.number(image.dtype, f64::NEG_INFINITY);
        self.reduce(kind, self.gather(self.padded_planes(image, least), 2, table.positions), &[3], false)
    }

    /// For each window, the position at which the guide is greatest.
    fn winners(&self, guide: Wire, table: &Table) -> Wire {
        let sizes = self.shape(table.positions);
        let firsts = self.mul(self.iota(&sizes[0]), self.scalar(&sizes[1]));
        self.gather(self.flatten(table.positions), 0, self.add(self.greatest(Reduction::ArgMax, guide, table), firsts))
    }

    /// How many elements of the image each window holds.
    fn counts(&self, table: &Table, dtype: DType) -> Wire {
        let is_inside = self.binary(Lt, table.positions, self.scalar(&table.plane));
        self.reduce(Reduction::Sum, self.convert(is_inside, dtype), &[1], false)
    }

    fn unfolded_pool(&self, kind: PoolKind, x: Wire, guide: Option<Wire>, slides: &[Slide], shape: &[Dim]) -> Wire {
        let table = self.table(slides, &self.shape(x), shape);
        let planes = || self.padded_planes(x, self.number(x.dtype, 0.0));
        let pooled = match (kind, guide) {
            (_, Some(guide)) => self.take_along(planes(), self.winners(guide, &table), 2),
            (PoolKind::Max, _) => self.greatest(Reduction::Max, x, &table),
            (PoolKind::Average, _) => {
                let sums = self.reduce(Reduction::Sum, self.gather(planes(), 2, table.positions), &[3], false);
                self.div(sums, self.counts(&table, x.dtype))
            }
        };
        self.reshape(pooled, shape)
    }

    /// Spreads each feature over its window, or with a `guide` gives it to the first element at which that is greatest.
    fn unpool(&self, features: Wire, guide: Option<Wire>, slides: &[Slide], shape: &[Dim]) -> Wire {
        let (table, planes) = (self.table(slides, shape, &self.shape(features)), self.planes(features));
        if let Some(guide) = guide {
            return self.added_up(planes, self.winners(guide, &table), self.repeats(slides), shape);
        }
        let shares = self.unsqueeze(self.div(planes, self.counts(&table, features.dtype)), 3);
        let shares = self.broadcast(shares, &[&shape[..2], &self.shape(table.positions)].concat());
        self.added_up(self.planes(shares), self.flatten(table.positions), self.repeats(slides), shape)
    }
}

impl<T: Basis> Unfolding for T {}
