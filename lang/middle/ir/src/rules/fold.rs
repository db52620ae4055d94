//! Constant propagation through small tensors whose elements may be sizes, such as shapes and arithmetic on them.

use std::sync::Arc;

use cg_types::{Facts, Shape};

use super::Entry;

/// The most elements that a [`Small`] has.
pub const SMALL: usize = 64;

/// A tensor of constant shape, with what is known of each element.
pub struct Small {
    pub sizes: Vec<usize>,
    /// Row-major.
    pub entries: Arc<[Entry]>,
    pub is_float: bool,
}

/// One node to fold.
pub struct Fold<'a> {
    /// `None` for those that are not small.
    pub inputs: &'a [Option<Small>],
    /// The shape of its output.
    pub sizes: &'a [usize],
    pub facts: &'a Facts,
}

impl Small {
    /// `None` unless the sizes are constant, and the elements few.
    pub fn sizes_of(shape: &Shape) -> Option<Vec<usize>> {
        let size = |extent: &cg_types::Extent| usize::try_from(extent.as_dim()?.as_constant()?).ok();
        let sizes: Vec<usize> =
            shape.0.iter().map(|it| size(it).filter(|&size| size <= SMALL)).collect::<Option<_>>()?;
        sizes.iter().try_fold(1, |count, size| Some(count * size).filter(|&count| count <= SMALL)).map(|_| sizes)
    }

    pub fn new(shape: &Shape, entries: Option<Arc<[Entry]>>, is_float: bool) -> Option<Small> {
        let sizes = Small::sizes_of(shape)?;
        let entries = entries.unwrap_or_else(|| vec![Entry::Unknown; sizes.iter().product()].into());
        Some(Small { sizes, entries, is_float })
    }

    /// For each axis, the offsets of its positions.
    pub(crate) fn steps(&self) -> Vec<Vec<usize>> {
        let stride = |axis: usize| self.sizes[axis + 1..].iter().product::<usize>();
        (0..self.sizes.len()).map(|axis| (0..self.sizes[axis]).map(|at| at * stride(axis)).collect()).collect()
    }

    pub(crate) fn picked(&self, steps: &[Vec<usize>]) -> Vec<Entry> {
        offsets(steps).into_iter().map(|offset| self.entries[offset].clone()).collect()
    }

    pub(crate) fn permuted(&self, order: &[usize]) -> Vec<Entry> {
        let steps = self.steps();
        self.picked(&order.iter().map(|&axis| steps[axis].clone()).collect::<Vec<_>>())
    }

    pub(crate) fn integers(&self) -> Option<Vec<i64>> {
        self.entries.iter().map(|entry| entry.as_dim()?.as_constant()).collect()
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape::fixed(&self.sizes)
    }
}

/// Every sum of one step from each axis, row-major.
pub(crate) fn offsets(steps: &[Vec<usize>]) -> Vec<usize> {
    steps.iter().fold(vec![0], |so_far, steps| {
        so_far.iter().flat_map(|offset| steps.iter().map(move |step| offset + step)).collect()
    })
}

impl Fold<'_> {
    /// The output's elements, before they are [cast](Entry::cast) to its element type.
    pub fn apply(&self, primitive: &crate::Primitive) -> Option<Vec<Entry>> {
        // Code that never runs may have sizes that disagree.
        primitive.fold(self).filter(|entries| entries.len() == self.sizes.iter().product::<usize>())
    }

    pub(crate) fn input(&self, position: usize) -> Option<&Small> {
        self.inputs.get(position)?.as_ref()
    }

    /// The elements of the first input, in their order.
    pub(crate) fn unchanged(&self) -> Option<Vec<Entry>> {
        Some(self.input(0)?.entries.to_vec())
    }

    /// An input, broadcast to the output.
    pub(crate) fn stretched(&self, position: usize) -> Option<Vec<Entry>> {
        let x = self.input(position)?;
        let mut steps = vec![vec![0]; self.sizes.len().checked_sub(x.sizes.len())?];
        steps.extend(x.steps());
        for (steps, &size) in steps.iter_mut().zip(self.sizes).filter(|(steps, size)| steps.len() != **size) {
            *steps = (steps.len() == 1).then(|| vec![0; size])?;
        }
        Some(x.picked(&steps))
    }

    /// All the inputs, joined along an axis of the output.
    pub(crate) fn joined(&self, axis: i64) -> Option<Vec<Entry>> {
        let parts: Vec<&Small> = self.inputs.iter().map(Option::as_ref).collect::<Option<_>>()?;
        let rows: usize = self.sizes[..Shape::fixed(self.sizes).position(axis)?].iter().product();
        let row = |row: usize, part: &Small| {
            let width = part.entries.len() / rows;
            part.entries[row * width..][..width].to_vec()
        };
        Some((0..rows).flat_map(|at| parts.iter().flat_map(move |part| row(at, part))).collect())
    }
}
