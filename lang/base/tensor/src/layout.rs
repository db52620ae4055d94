//! Where each element of a tensor lies in its buffer.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::{Result, ensure};

pub type Shape = SmallVec<[usize; 4]>;
pub type Strides = SmallVec<[isize; 4]>;

/// Strides and the offset count elements. Those of an empty layout mean nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub shape: Shape,
    pub strides: Strides,
    pub offset: usize,
}

impl Layout {
    #[inline]
    pub fn row_major(shape: &[usize]) -> Layout {
        let mut strides: Strides = smallvec![0; shape.len()];
        let mut stride = 1isize;
        for axis in (0..shape.len()).rev() {
            strides[axis] = stride;
            stride = stride.wrapping_mul(shape[axis] as isize);
        }
        Layout { shape: Shape::from_slice(shape), strides, offset: 0 }
    }

    pub fn from_axes(axes: impl IntoIterator<Item = (usize, isize)>, offset: usize) -> Layout {
        let mut layout = Layout { offset, ..Layout::default() };
        axes.into_iter().for_each(|(size, stride)| layout.push(size, stride));
        layout
    }

    #[inline]
    pub fn push(&mut self, size: usize, stride: isize) {
        self.shape.push(size);
        self.strides.push(stride);
    }

    /// The size and the stride of each axis.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        for (size, stride) in self.axes().rev() {
            if size != 1 && stride != expected as isize {
                return self.is_empty();
            }
            expected *= size;
        }
        true
    }

    /// Whether its last two axes are a matrix whose columns are packed, and whose rows are not.
    pub fn is_transposed(&self) -> bool {
        matches!(self.strides[..], [.., 1, stride] if stride > 1)
    }

    /// Only these axes, in this order.
    pub fn select(&self, axes: impl IntoIterator<Item = usize>) -> Layout {
        Layout::from_axes(axes.into_iter().map(|axis| (self.shape[axis], self.strides[axis])), self.offset)
    }

    pub fn narrow(&self, axis: usize, range: Range<usize>) -> Layout {
        let mut layout = self.clone();
        layout.shape[axis] = range.len();
        layout.offset = self.offset.wrapping_add_signed(range.start as isize * self.strides[axis]);
        layout
    }

    /// The position in the buffer of the element that comes at `index` in row-major order.
    #[inline]
    pub fn position(&self, mut index: usize) -> usize {
        let mut position = self.offset;
        for (size, stride) in self.axes().rev() {
            position = position.wrapping_add_signed((index % size) as isize * stride);
            index /= size;
        }
        position
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Layout> {
        let own = self.shape.as_slice();
        let fits = own.len() <= shape.len() && own.iter().rev().zip(shape.iter().rev()).all(|(a, b)| a == b || *a == 1);
        ensure!(fits, ShapeMismatch, "the shape {own:?} does not broadcast to {shape:?}");
        let mut strides: Strides = smallvec![0; shape.len() - own.len()];
        strides.extend(self.axes().map(|(size, stride)| if size == 1 { 0 } else { stride }));
        Ok(Layout { shape: Shape::from_slice(shape), strides, offset: self.offset })
    }

    /// The same positions in the same order, in as few axes as can give them, and at least one.
    pub fn coalesced(&self) -> Layout {
        let mut merged = Layout { offset: self.offset, ..Layout::default() };
        for (size, stride) in self.axes().filter(|(size, _)| *size != 1) {
            match (merged.shape.last_mut(), merged.strides.last_mut()) {
                (Some(outer), Some(step)) if *step == stride * size as isize => {
                    (*outer, *step) = (*outer * size, stride)
                }
                _ => merged.push(size, stride),
            }
        }
        if merged.shape.is_empty() {
            merged.push(1, 1);
        }
        merged
    }

    /// The same elements in another shape of the same length, if strides can express that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Layout> {
        let mut layout = Layout { offset: self.offset, ..Layout::row_major(shape) };
        if self.is_contiguous() {
            return Some(layout);
        }
        let merged = self.coalesced();
        let mut runs = merged.axes().rev();
        let (mut left, mut stride) = (1, 1);
        for axis in (0..shape.len()).rev() {
            if left == 1 && shape[axis] != 1 {
                (left, stride) = runs.next()?;
            }
            if left % shape[axis] != 0 {
                return None;
            }
            layout.strides[axis] = stride;
            (left, stride) = (left / shape[axis], stride * shape[axis] as isize);
        }
        Some(layout)
    }

    /// Visits the elements in `range` of the row-major order, as runs along the last axis, which must exist:
    /// `visit(elements before the run, position of its first element, its length)`.
    #[inline(always)]
    pub fn for_each_run(&self, range: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        if range.is_empty() {
            return;
        }
        let (shape, strides) = (self.shape.as_slice(), self.strides.as_slice());
        let last = shape.len() - 1;
        let mut index: Shape = smallvec![0; shape.len()];
        let index = index.as_mut_slice();
        let (mut rest, mut position) = (range.start, self.offset as isize);
        for axis in (0..=last).rev() {
            (index[axis], rest) = (rest % shape[axis], rest / shape[axis]);
            position += index[axis] as isize * strides[axis];
        }
        let mut done = 0;
        while done < range.len() {
            let len = (shape[last] - index[last]).min(range.len() - done);
            visit(done, position as usize, len);
            done += len;
            position -= std::mem::take(&mut index[last]) as isize * strides[last];
            for axis in (0..last).rev() {
                index[axis] += 1;
                position += strides[axis];
                if index[axis] < shape[axis] {
                    break;
                }
                position -= std::mem::take(&mut index[axis]) as isize * strides[axis];
            }
        }
    }
}

/// The shape that NumPy's broadcasting gives two shapes.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(
            *size == other || *size == 1 || other == 1,
            ShapeMismatch,
            "the shapes {a:?} and {b:?} do not broadcast"
        );
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}

/// An axis that may count from the end, counted from the front.
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!(
        (0..rank as i64).contains(&resolved),
        InvalidAxis,
        "axis {axis} is out of range for a tensor of rank {rank}"
    );
    Ok(resolved as usize)
}
