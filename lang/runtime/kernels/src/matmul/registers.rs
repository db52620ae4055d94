//! The innermost loop of a product, which keeps a block of sums in vector registers.
//!
//! It is ours, and not a library's, for three things that together nearly double the speed on weights that come from
//! memory: a block that fills all 32 registers, factors read where they lie, and fetching ahead while it computes.
#![allow(unsafe_code, clippy::needless_range_loop, reason = "counted loops unroll, which keeps the sums in registers")]

use std::convert::identity;
use std::hint::black_box;

use super::accumulator::Kernel;
use super::lanes::Lanes;
use super::{Accumulator, Grid, Lines, Starts, Unaligned};
use crate::simd::prefetch_far;

/// The rows of the tallest block.
pub const TALLEST: usize = 6;

/// Writes or adds `a @ panel` to `target`. The rows of the panel are at `starts`, and can be read in whole vectors.
pub struct PanelProduct<'a, T, A, B> {
    pub a: Grid<'a, T, A>,
    pub panel: &'a [Unaligned<T>],
    pub starts: B,
    pub target: Lines<'a, T>,
    pub adds: bool,
    /// The length of the panel, if the next one lies after it and is to be fetched meanwhile, or else 0.
    pub ahead: usize,
}

impl<T: Accumulator, A: Starts, B: Starts> Kernel<T> for PanelProduct<'_, T, A, B> {
    #[inline(always)]
    fn run<L: Lanes<T>>(mut self, lanes: L) {
        let (mut row, rows) = (0, self.a.rows.count());
        assert!(self.a.columns.count() == self.starts.count());
        assert!(self.a.rows.bound().saturating_add(self.a.columns.bound()) < self.a.items.len());
        assert!(self.starts.bound().saturating_add(self.target.width().next_multiple_of(L::LEN)) <= self.panel.len());
        // Each step of each block fetches its share.
        let blocks = rows.div_ceil(TALLEST) * self.target.width().div_ceil(L::WIDEST * L::LEN);
        let pace = if self.ahead == 0 { 0 } else { self.ahead.div_ceil(blocks * self.starts.count()) };
        while row < rows {
            row += match rows - row {
                TALLEST.. => self.add_rows::<L, TALLEST>(lanes, row, pace),
                4.. if L::IS_TUNED => self.add_rows::<L, 4>(lanes, row, pace),
                2.. if L::IS_TUNED => self.add_rows::<L, 2>(lanes, row, pace),
                _ => self.add_rows::<L, 1>(lanes, row, pace),
            };
        }
    }
}

impl<T: Accumulator, A: Starts, B: Starts> PanelProduct<'_, T, A, B> {
    /// Gives `ROWS`.
    #[inline(always)]
    fn add_rows<L: Lanes<T>, const ROWS: usize>(&mut self, lanes: L, row: usize, pace: usize) -> usize {
        let mut column = 0;
        while column < self.target.width() {
            column += match (self.target.width() - column).div_ceil(L::LEN) {
                4.. if L::WIDEST >= 4 || (L::IS_TUNED && ROWS <= 2) => {
                    self.add_block::<L, ROWS, 4>(lanes, row, column, pace)
                }
                3 if L::WIDEST >= 3 => self.add_block::<L, ROWS, 3>(lanes, row, column, pace),
                2.. if L::WIDEST >= 2 => self.add_block::<L, ROWS, 2>(lanes, row, column, pace),
                _ => self.add_block::<L, ROWS, 1>(lanes, row, column, pace),
            };
        }
        ROWS
    }

    /// Gives its width.
    #[inline(always)]
    fn add_block<L: Lanes<T>, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        lanes: L,
        top: usize,
        column: usize,
        pace: usize,
    ) -> usize {
        let (a, starts, width) = (self.a, self.starts, VECTORS * L::LEN);
        let (mut left, right) = ([a.items.as_ptr(); ROWS], self.panel.as_ptr().wrapping_add(column));
        for row in 0..ROWS {
            // SAFETY: so many rows are left. Hidden from the compiler, it is not worked out anew at each step.
            left[row] = black_box(left[row].wrapping_add(unsafe { a.rows.of(top + row) }));
        }
        // A wide block has time to spare for fetching the next rows of `a`: a cache line of each in every lap.
        let lead = a.rows.stride().filter(|_| ROWS == TALLEST && VECTORS > 2).map(|stride| ROWS * stride);
        let (mut next, mut step, depth) = (self.panel.as_ptr().wrapping_add(self.ahead), 0, starts.count());
        let mut sums = [[lanes.splat(T::zeroed()); VECTORS]; ROWS];
        // It is given how far along the rows of `a` the step's column lies, and what to do with each sum.
        macro_rules! add_step {
            ($along:expr, $then:expr) => {
                let (along, mut terms) = ($along, [sums[0][0]; VECTORS]);
                for vector in 0..VECTORS {
                    // SAFETY: `run` has checked the last vector of the farthest row. Checks here would spill the sums.
                    terms[vector] = unsafe { lanes.load(right.add(starts.of(step) + vector * L::LEN)) };
                }
                for row in 0..ROWS {
                    // SAFETY: `run` has checked the farthest element.
                    let weight = lanes.splat(unsafe { (*left[row].add(along)).0 });
                    for vector in 0..VECTORS {
                        sums[row][vector] = $then(lanes.mul_add(weight, terms[vector], sums[row][vector]));
                    }
                }
                (next, step) = (next.wrapping_add(pace), step + 1);
            };
        }
        // A narrow block's step is so short that counting it, and fetching ahead in it, would take a sixth of the time.
        if L::IS_TUNED && ROWS >= 4 && VECTORS == 2 && L::WIDEST == 2 && a.columns.stride().is_none_or(|it| it == 1) {
            for row in 0..ROWS {
                lanes.prefetch(self.target.line(top + row).as_ptr().wrapping_add(column).cast());
            }
            // SAFETY: there is a column.
            let first = unsafe { a.columns.of(0) };
            while step + 4 <= depth {
                for lap in 0..4 {
                    if starts.stride().is_some() && lap % 2 == 0 {
                        prefetch_far(next);
                    }
                    // SAFETY: there are `depth` columns.
                    add_step!(
                        if a.columns.stride().is_some() { first + step } else { unsafe { a.columns.of(step) } },
                        |sum| lanes.pinned(sum)
                    );
                }
            }
        }
        while step < depth {
            let end = if lead.is_some() { depth.min(step + 16) } else { depth };
            // SAFETY: there are `depth` columns.
            let mut along = unsafe { a.columns.of(step) };
            if let Some(lead) = lead {
                for row in 0..ROWS {
                    lanes.prefetch(left[row].wrapping_add(along + lead));
                }
            }
            loop {
                if starts.stride().is_some() {
                    prefetch_far(next);
                    if VECTORS > 2 {
                        prefetch_far(next.wrapping_byte_add(64));
                    }
                }
                add_step!(along, identity);
                if step == end {
                    break;
                }
                // SAFETY: as above. At the top of the loop, it would make the compiler hoist every load, and spill.
                along = a.columns.stride().map_or_else(|| unsafe { a.columns.of(step) }, |stride| along + stride);
            }
        }
        self.ahead += depth * pace;
        if column + width > self.target.width() {
            // Only this copy is indexed by variables, so only it has to be in memory.
            let mut copy = [[sums[0][0]; VECTORS]; ROWS];
            for at in 0..ROWS * VECTORS {
                copy[at / VECTORS][at % VECTORS] = sums[at / VECTORS][at % VECTORS];
            }
            for (row, sums) in black_box(&copy).as_slice().iter().enumerate() {
                let line = &mut self.target.line(top + row)[column..];
                for vector in 0..VECTORS {
                    lanes.put(sums[vector], &mut line[vector * L::LEN..], self.adds);
                }
            }
        } else if self.adds {
            put_block(lanes, sums, self.target.part(top..top + ROWS, column..column + width), true);
        } else {
            put_block(lanes, sums, self.target.part(top..top + ROWS, column..column + width), false);
        }
        width
    }
}

#[inline(always)]
fn put_block<T, L: Lanes<T>, const ROWS: usize, const VECTORS: usize>(
    lanes: L,
    sums: [[L::Vector; VECTORS]; ROWS],
    mut target: Lines<T>,
    adds: bool,
) {
    // A loop might not be unrolled, and the sums would then be kept in memory all along.
    macro_rules! put_rows {
        ($($row:literal)*) => {$(
            if let Some(sums) = sums.get($row) {
                let line = target.line($row);
                for vector in 0..VECTORS {
                    lanes.put(sums[vector], &mut line[vector * L::LEN..][..L::LEN], adds);
                }
            }
        )*};
    }
    const { assert!(ROWS <= 6) };
    put_rows!(0 1 2 3 4 5);
}
