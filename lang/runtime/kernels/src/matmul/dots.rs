//! A thin product whose factors both lie along the axis that is summed, so that vectors can run along it too.
#![allow(unsafe_code, clippy::needless_range_loop, reason = "counted loops unroll, which keeps the sums in registers")]

use super::accumulator::Kernel;
use super::lanes::Lanes;
use super::{Accumulator, Lines, Matrix, Unaligned};

/// Writes or adds `a @ transpose(b)` to `target`. The rows of both factors are packed.
pub struct Dots<'a, T> {
    pub a: Matrix<'a, T>,
    pub b: Matrix<'a, T>,
    pub target: Lines<'a, T>,
    pub adds: bool,
}

impl<T: Accumulator> Kernel<T> for Dots<'_, T> {
    #[inline(always)]
    fn run<L: Lanes<T>>(mut self, lanes: L) {
        // The rows that are read together lie far apart, so that each is part of one long run through memory.
        let spacing = self.b.rows / 4;
        for column in 0..spacing {
            self.add_columns::<L, 4>(lanes, column, spacing);
        }
        for column in 4 * spacing..self.b.rows {
            self.add_columns::<L, 1>(lanes, column, 0);
        }
    }
}

impl<T: Accumulator> Dots<'_, T> {
    #[inline(always)]
    fn add_columns<L: Lanes<T>, const COLUMNS: usize>(&mut self, lanes: L, column: usize, spacing: usize) {
        let mut row = 0;
        while row < self.a.rows {
            row += match self.a.rows - row {
                4.. if L::IS_TUNED && (L::WIDEST >= 4 || COLUMNS == 1) => {
                    self.add_block::<L, 4, COLUMNS>(lanes, row, column, spacing)
                }
                2.. if L::IS_TUNED => self.add_block::<L, 2, COLUMNS>(lanes, row, column, spacing),
                _ => self.add_block::<L, 1, COLUMNS>(lanes, row, column, spacing),
            };
        }
    }

    /// Gives `ROWS`.
    #[inline(always)]
    fn add_block<L: Lanes<T>, const ROWS: usize, const COLUMNS: usize>(
        &mut self,
        lanes: L,
        top: usize,
        first: usize,
        spacing: usize,
    ) -> usize {
        /// In bytes. The processor's own fetching ahead stops at the end of each page.
        const LEAD: usize = 1024;
        let (depth, zero) = (self.a.columns, lanes.splat(T::zeroed()));
        assert_eq!(depth, self.b.columns);
        let left: [_; ROWS] = std::array::from_fn(
            #[inline(always)]
            |row| self.a.row(top + row),
        );
        let right: [_; COLUMNS] = std::array::from_fn(
            #[inline(always)]
            |at| self.b.row(first + at * spacing),
        );
        let (mut sums, whole) = ([[zero; COLUMNS]; ROWS], depth / L::LEN * L::LEN);
        for step in 0..depth / L::LEN {
            // SAFETY: every row has `depth` elements.
            let load = |row: &[Unaligned<T>]| unsafe { lanes.load(row.as_ptr().add(step * L::LEN)) };
            for column in 0..COLUMNS {
                lanes.prefetch(right[column].as_ptr().wrapping_add(step * L::LEN).wrapping_byte_add(LEAD));
                for row in 0..ROWS {
                    sums[row][column] = lanes.mul_add(load(left[row]), load(right[column]), sums[row][column]);
                }
            }
        }
        let mut totals = [[T::zeroed(); COLUMNS]; ROWS];
        for row in 0..ROWS {
            for column in 0..COLUMNS {
                totals[row][column] = lanes.total(sums[row][column]);
            }
        }
        for row in 0..ROWS {
            for column in 0..COLUMNS {
                let mut total = totals[row][column];
                if whole < depth {
                    total = total + plain_dot(&left[row][whole..], &right[column][whole..]);
                }
                let value = &mut self.target.line(top + row)[first + column * spacing];
                *value = if self.adds { *value + total } else { total };
            }
        }
        ROWS
    }
}

#[inline(never)]
fn plain_dot<T: Accumulator>(a: &[Unaligned<T>], b: &[Unaligned<T>]) -> T {
    a.iter().zip(b).fold(T::zeroed(), |sum, (a, b)| sum + { a.0 } * { b.0 })
}
