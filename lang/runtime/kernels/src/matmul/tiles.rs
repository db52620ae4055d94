//! Cutting a stack of row-major matrices into rectangles that threads can write at once.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use crate::context::Order;
use crate::{Context, Result};

/// A rectangle of a row-major matrix, borrowed as a `&mut [T]` is.
pub struct Lines<'a, T> {
    first: NonNull<T>,
    count: usize,
    width: usize,
    pitch: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it owns its elements as a mutable slice does, and safe code cannot reach them through a shared reference.
unsafe impl<T: Send> Sync for Lines<'_, T> {}

impl<'a, T> Lines<'a, T> {
    #[inline(always)]
    pub fn new(items: &'a mut [T], width: usize) -> Lines<'a, T> {
        Lines {
            count: items.len() / width,
            first: NonNull::from(items).cast(),
            width,
            pitch: width,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// From the start of one line to that of the next.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    #[inline(always)]
    pub fn line(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.count);
        // SAFETY: the line is inside the rectangle, which stays borrowed.
        unsafe { NonNull::slice_from_raw_parts(self.first.add(row * self.pitch), self.width).as_mut() }
    }

    #[inline(always)]
    pub fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> Lines<'_, T> {
        // SAFETY: the whole stays borrowed, so there is no other part.
        unsafe { self.shared_part(rows, columns) }
    }

    /// # Safety
    ///
    /// No other part that overlaps this one may be in use.
    #[inline(always)]
    unsafe fn shared_part(&self, rows: Range<usize>, columns: Range<usize>) -> Lines<'_, T> {
        assert!(!rows.is_empty() && rows.end <= self.count && !columns.is_empty() && columns.end <= self.width);
        // SAFETY: that corner is inside the rectangle.
        let first = unsafe { self.first.add(rows.start * self.pitch + columns.start) };
        Lines { first, count: rows.len(), width: columns.len(), pitch: self.pitch, borrow: PhantomData }
    }
}

/// Each matrix is cut across into bands, and down into strips.
pub struct Tiling<'a> {
    pub rows: usize,
    pub height: usize,
    pub strips: Strips<'a>,
}

pub enum Strips<'a> {
    Even {
        columns: usize,
        width: usize,
    },
    /// The column at which each starts, and then the number of columns.
    Edges(&'a [usize]),
}

pub struct Tile<'a, T> {
    pub batch: usize,
    pub strip: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// Of its first element, in the whole stack.
    pub position: usize,
    pub lines: Lines<'a, T>,
}

impl Strips<'_> {
    pub fn count(&self) -> usize {
        match *self {
            Strips::Even { columns, width } => columns.div_ceil(width),
            Strips::Edges(edges) => edges.len() - 1,
        }
    }

    fn edge(&self, strip: usize) -> usize {
        match *self {
            Strips::Even { columns, width } => columns.min(strip * width),
            Strips::Edges(edges) => edges[strip],
        }
    }
}

impl Tiling<'_> {
    /// `cost` is the work for each element of the output, beyond writing it.
    pub fn run<T: Send>(
        &self,
        context: &Context,
        output: &mut [T],
        cost: usize,
        task: &(dyn Fn(Tile<T>) -> Result<()> + Sync),
    ) -> Result<()> {
        self.run_in(Order::Forwards, context, output, cost, task)
    }

    pub fn run_in<T: Send>(
        &self,
        order: Order,
        context: &Context,
        output: &mut [T],
        cost: usize,
        task: &(dyn Fn(Tile<T>) -> Result<()> + Sync),
    ) -> Result<()> {
        let (strips, bands) = (self.strips.count(), self.rows.div_ceil(self.height));
        assert!((0..strips).all(|strip| self.strips.edge(strip) < self.strips.edge(strip + 1)));
        let work = output.len().saturating_mul(cost + 1);
        let whole = &Lines::new(output, self.strips.edge(strips));
        let count = whole.count / self.rows * bands * strips;
        context.for_each(count, work, &|index| {
            let index = if order == Order::Backwards { context.mirrored(index, count) } else { index };
            let (batch, top, strip) = (index / strips / bands, index / strips % bands * self.height, index % strips);
            let (rows, columns) =
                (top..self.rows.min(top + self.height), self.strips.edge(strip)..self.strips.edge(strip + 1));
            let first = batch * self.rows + top;
            // SAFETY: each index is run once, and neither bands nor strips overlap.
            let lines = unsafe { whole.shared_part(first..first + rows.len(), columns.clone()) };
            task(Tile { batch, strip, position: first * whole.width + columns.start, rows, columns, lines })
        })
    }
}
