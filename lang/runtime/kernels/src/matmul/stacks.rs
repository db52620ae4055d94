//! Sharing the product of two stacks of matrices between threads, in the way that suits their shapes.

use bytemuck::cast_slice_mut;

use super::multiply::{FEW, by_dots, by_panels, by_streams, panel_depth, suits_dots};
use super::packing::Packed;
use super::registers::TALLEST;
use super::{Accumulator, Product, STRIP, Stack, Strips, Tile, Tiling};
use crate::context::Order;
use crate::movement::copy;
use crate::simd::vectorized;
use crate::{Context, Result, Tensor};

/// It sees each tile of the result while that is still in the cache.
pub type Finisher<'a, T> = &'a (dyn Fn(&mut Tile<T>) + Sync);

struct Stacks<'a, T> {
    context: &'a Context,
    a: Stack<'a>,
    b: Stack<'a>,
    batches: usize,
    rows: usize,
    depth: usize,
    columns: usize,
    finish: Finisher<'a, T>,
}

/// Neither factor is empty.
pub fn multiply_stacks<T: Accumulator>(context: &Context, product: Product, finish: Finisher<T>) -> Result<Tensor> {
    let ([rows, depth, columns], Product { a, b, shape }) = (product.sizes(), product);
    // Every strip of `b` reads all of `a`, so `a` is packed once, unless there are too few strips to gain by it.
    let is_worth_turning = rows <= FEW || columns > 8 * STRIP;
    let is_ready = Stack::new(&a).lies_ready::<T>() && (Stack::new(&a).has_packed_rows() || !is_worth_turning);
    let a = if columns <= STRIP || is_ready { a } else { copy(context, &a, T::DTYPE)? };
    let (batches, a, b) = (a.len() / (rows * depth), Stack::new(&a), Stack::new(&b));
    let stacks = Stacks { context, a, b, batches, rows, depth, columns, finish };
    context.build(T::DTYPE, &shape, |bytes| {
        if stacks.a.has_packed_rows() && stacks.b.has_packed_columns() && suits_dots(rows, depth, columns) {
            stacks.in_dots(cast_slice_mut(bytes))
        } else if rows <= FEW && columns > STRIP && stacks.b.has_packed_rows() {
            stacks.in_streams(cast_slice_mut(bytes))
        } else {
            stacks.in_panels(cast_slice_mut(bytes))
        }
    })
}

/// Tall tiles use a strip many times over, but their rows have to fit the L2 cache, and threads need even shares.
/// `across` counts the tiles that there would be if no matrix were cut into bands.
pub fn band_height(context: &Context, across: usize, rows: usize, tallest: usize) -> usize {
    let (mut bands, threads) = (rows.div_ceil(tallest), context.threads());
    // A thread that keeps to its rows reads what it wrote in the layer before, which is far quicker than what another did.
    if rows >= 8 * TALLEST * threads {
        bands = bands.next_multiple_of(threads);
    }
    while !(across * bands).is_multiple_of(threads) && across * bands < 8 * threads && rows / (bands + 1) >= 2 * TALLEST
    {
        bands += 1;
    }
    rows.div_ceil(bands).next_multiple_of(TALLEST).min(rows)
}

/// How many of a thin product's lines of weights make a task, so that there is an even number of equal ones.
pub fn lines_to_a_task(lines: usize, depth: usize) -> usize {
    const ELEMENTS: usize = 1 << 15;
    let tasks = (lines * depth).div_ceil(ELEMENTS);
    lines.div_ceil(if tasks > 1 { tasks.next_multiple_of(2) } else { 1 })
}

impl<T: Accumulator> Stacks<'_, T> {
    fn in_dots(&self, output: &mut [T]) -> Result<()> {
        let Stacks { context, rows, depth, columns, .. } = *self;
        let lines = lines_to_a_task(rows.max(columns), depth).max(FEW).next_multiple_of(4);
        Tiling { rows, height: lines, strips: Strips::Even { columns, width: lines } }.run_in(
            Order::alternate(),
            context,
            output,
            depth / 2,
            &|mut tile| {
                let (mut a_room, mut b_room) = (None, None);
                let a = self.a.read(context, tile.batch, [tile.rows.clone(), 0..depth], &mut a_room)?;
                let b = self.b.read(context, tile.batch, [0..depth, tile.columns.clone()], &mut b_room)?;
                by_dots(context, a, b, &mut tile.lines)?;
                (self.finish)(&mut tile);
                Ok(())
            },
        )
    }

    /// Each task takes some whole rows of `b`, so that it reads one stretch of memory. Their sums are added afterwards.
    fn in_streams(&self, output: &mut [T]) -> Result<()> {
        /// They stay in the L1 cache.
        const SUMS_TO_A_TASK: usize = 1 << 12;
        let Stacks { context, rows, depth, columns, .. } = *self;
        // What has to be converted first is taken in pieces that stay in the L2 cache.
        let shrink = if self.b.lies_ready::<T>() { 1 } else { 4 };
        let (step, width) = (panel_depth::<T>() / shrink, (SUMS_TO_A_TASK / rows.max(shrink)).next_multiple_of(STRIP));
        let (parts, tiling) =
            (depth.div_ceil(step), Tiling { rows, height: rows, strips: Strips::Even { columns, width } });
        let mut sums = context.scratch::<T>(output.len() * parts)?;
        tiling.run(context, sums.items_mut::<T>(), step / 2, &|mut tile| {
            let (batch, first, mut a_room, mut b_room) = (tile.batch / parts, tile.batch % parts * step, None, None);
            let depths = first..depth.min(first + step);
            let a = self.a.read(context, batch, [0..rows, depths.clone()], &mut a_room)?;
            let b = self.b.read(context, batch, [depths, tile.columns], &mut b_room)?;
            by_streams(context, a, b, &mut tile.lines)
        })?;
        tiling.run(context, output, parts / 4, &|mut tile| {
            for row in 0..rows {
                let terms = |part| {
                    &sums.items::<T>()[((tile.batch * parts + part) * rows + row) * columns..][tile.columns.clone()]
                };
                let line = tile.lines.line(row);
                line.copy_from_slice(terms(0));
                for terms in (1..parts).map(terms) {
                    vectorized(
                        #[inline(always)]
                        || line.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term),
                    );
                }
            }
            (self.finish)(&mut tile);
            Ok(())
        })
    }

    fn in_panels(&self, output: &mut [T]) -> Result<()> {
        const BAND_BYTES: usize = 768 << 10;
        let Stacks { context, batches, rows, depth, columns, .. } = *self;
        // After a short sum the epilogue is much of the work, and a tile then has to fit the L1 cache.
        let tallest = if depth <= STRIP { 96 } else { (BAND_BYTES / size_of::<T>() / depth).clamp(96, 256) };
        let height = band_height(context, batches * columns.div_ceil(STRIP), rows, tallest);
        let packed =
            if batches == 1 { Packed::worthwhile::<T>(context, &self.b, 0, rows.div_ceil(height))? } else { None };
        Tiling { rows, height, strips: Strips::Even { columns, width: STRIP } }.run(
            context,
            output,
            depth / 8,
            &|mut tile| {
                let (mut a_room, mut b_room) = (None, None);
                let a = self.a.read(context, tile.batch, [tile.rows.clone(), 0..depth], &mut a_room)?;
                let b = match &packed {
                    Some(packed) => packed.strip(tile.columns.clone()),
                    None => self.b.read(context, tile.batch, [0..depth, tile.columns.clone()], &mut b_room)?,
                };
                by_panels(context, a.into(), b, &mut tile.lines)?;
                (self.finish)(&mut tile);
                Ok(())
            },
        )
    }
}
