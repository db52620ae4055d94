//! Factors as the innermost loop sees them: each element lies at the start of its row plus the start of its column.
#![allow(unsafe_code)]

use std::ops::Range;

use super::{Matrix, Unaligned};

/// Offsets along one axis. There is at least one.
///
/// # Safety
///
/// The inner loops check only `bound` against their slices. So `of` must never exceed it for an index below `count`,
/// and a `stride` must be the true distance between neighbours.
pub unsafe trait Starts: Copy {
    /// The distance between neighbours, if it is always the same.
    fn stride(self) -> Option<usize>;

    fn count(self) -> usize;

    /// No start is greater.
    fn bound(self) -> usize;

    fn slice(self, range: Range<usize>) -> Self;

    /// # Safety
    ///
    /// `index` has to be less than the count.
    unsafe fn of(self, index: usize) -> usize;
}

#[derive(Clone, Copy)]
pub struct Strided {
    first: usize,
    count: usize,
    stride: usize,
}

impl Strided {
    pub fn new(count: usize, stride: usize) -> Strided {
        Strided { first: 0, count, stride }
    }
}

// SAFETY: the last start is the greatest. If it overflows, the bound saturates, and fits no slice.
unsafe impl Starts for Strided {
    #[inline(always)]
    fn stride(self) -> Option<usize> {
        Some(self.stride)
    }

    #[inline(always)]
    fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    fn bound(self) -> usize {
        self.first.saturating_add((self.count - 1).saturating_mul(self.stride))
    }

    #[inline(always)]
    fn slice(self, range: Range<usize>) -> Strided {
        Strided { first: self.first + range.start * self.stride, count: range.len(), ..self }
    }

    #[inline(always)]
    unsafe fn of(self, index: usize) -> usize {
        self.first + index * self.stride
    }
}

/// Any offsets, such as those of the windows or the taps of a convolution.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    starts: &'a [usize],
    bound: usize,
}

impl<'a> Listed<'a> {
    pub fn new(starts: &'a [usize]) -> Listed<'a> {
        Listed { starts, bound: starts.iter().copied().max().unwrap_or(0) }
    }
}

// SAFETY: the bound is the greatest of all the starts, and so of any slice of them.
unsafe impl Starts for Listed<'_> {
    #[inline(always)]
    fn stride(self) -> Option<usize> {
        None
    }

    #[inline(always)]
    fn count(self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    fn bound(self) -> usize {
        self.bound
    }

    #[inline(always)]
    fn slice(self, range: Range<usize>) -> Self {
        Listed { starts: &self.starts[range], ..self }
    }

    #[inline(always)]
    unsafe fn of(self, index: usize) -> usize {
        // SAFETY: the caller keeps to the count.
        unsafe { *self.starts.get_unchecked(index) }
    }
}

/// A left factor.
#[derive(Clone, Copy)]
pub struct Grid<'a, T, S> {
    pub items: &'a [Unaligned<T>],
    pub rows: S,
    pub columns: S,
}

impl<'a, T> From<Matrix<'a, T>> for Grid<'a, T, Strided> {
    fn from(Matrix { items, rows, columns, row_stride, column_stride }: Matrix<'a, T>) -> Self {
        Grid { items, rows: Strided::new(rows, row_stride), columns: Strided::new(columns, column_stride) }
    }
}
