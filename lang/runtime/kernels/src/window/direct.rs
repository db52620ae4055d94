//! Convolution as a product of filters with a padded copy of the image, in which a vector holds one filter's sums for
//! neighbouring windows. It serves where filters are too few for [`super::patches`], and for types other than `f32`.

use std::ops::Range;

use cg_tensor::{Block, try_vec};

use super::padded::Padded;
use super::{Convolution, PLANE_SPAN, planes_to_a_task};
use crate::matmul::{
    Accumulator, Lines, Listed, Matrix, STRIP, Stack, Strips, Tile, Tiling, WIDEST_VECTOR, band_height, by_panels,
    by_taps,
};
use crate::{Context, Result};

/// It sees the lines of successive channels while they are in the cache. (lines, first channel, first position)
pub type Finisher<'a, T> = &'a (dyn Fn(&mut Lines<T>, usize, usize) + Sync);

struct Direct<'a, T> {
    context: &'a Context,
    conv: &'a Convolution<'a>,
    /// For each group, a matrix with a column for each filter.
    filters: Stack<'a>,
    depth: usize,
    finish: Finisher<'a, T>,
}

/// The image is row-major and of type `T`, and the weights are `[groups, channels * taps, filters]`.
pub fn convolve<T: Accumulator>(
    context: &Context,
    conv: &Convolution,
    output: &mut [T],
    finish: Finisher<T>,
) -> Result<()> {
    let Convolution { geometry, weights, .. } = conv;
    let direct = Direct { context, conv, filters: Stack::new(weights), depth: weights.shape()[1], finish };
    let (planes, plane, padded) = (conv.x.elements::<T>()?, geometry.input_len(), Padded::new(geometry)?);
    let count = planes.len() / plane;
    if conv.inputs == 1 && conv.outputs < 4 && count >= 4 {
        return direct.by_planes(&padded, planes, output);
    }
    let copy = (!geometry.is_pointwise()).then(|| padded.copy(context, planes, plane)).transpose()?;
    let cells = copy.as_ref().map_or(planes, Block::items);
    let mut taps = try_vec(direct.depth)?;
    (0..conv.inputs).for_each(|channel| taps.extend(padded.starts.iter().map(|start| channel * padded.len + start)));
    if padded.is_matrix {
        direct.with_matrix(cells, output)
    } else {
        direct.across_windows(&padded, cells, Listed::new(&taps), output)
    }
}

impl<T: Accumulator> Direct<'_, T> {
    /// Calls `work` with a matrix that has a row for each of these filters of a group.
    fn with_filters(&self, group: usize, rows: Range<usize>, work: impl FnOnce(Matrix<T>) -> Result<()>) -> Result<()> {
        work(self.filters.read(self.context, group, [0..self.depth, rows], &mut None)?.transposed())
    }

    fn finish(&self, tile: &mut Tile<T>) -> Result<()> {
        (self.finish)(
            &mut tile.lines,
            tile.batch % self.conv.groups * self.conv.outputs + tile.rows.start,
            tile.position,
        );
        Ok(())
    }

    fn tiling<'a>(&self, strips: Strips<'a>) -> Tiling<'a> {
        let (rows, across) = (self.conv.outputs, self.conv.shape[0] * self.conv.groups * strips.count());
        Tiling { rows, height: band_height(self.context, across, rows, 256), strips }
    }

    /// `cells` holds, for each group of each image, a matrix with a column for each window.
    fn with_matrix(&self, cells: &[T], output: &mut [T]) -> Result<()> {
        let (depth, columns) = (self.depth, self.conv.geometry.output_len());
        self.tiling(Strips::Even { columns, width: STRIP }).run(self.context, output, depth / 8, &|mut tile| {
            let windows = Matrix::row_major(cells, columns).slice_rows(tile.batch * depth..(tile.batch + 1) * depth);
            self.with_filters(tile.batch % self.conv.groups, tile.rows.clone(), |filters| {
                by_panels(self.context, filters.into(), windows.slice_columns(tile.columns.clone()), &mut tile.lines)
            })?;
            self.finish(&mut tile)
        })
    }

    fn across_windows(&self, padded: &Padded, cells: &[T], taps: Listed, output: &mut [T]) -> Result<()> {
        const SPAN: usize = 4 * STRIP;
        let spans = padded.spans(SPAN);
        self.tiling(Strips::Edges(&spans.edges)).run(self.context, output, self.depth / 4, &|mut tile| {
            let (span, rows) = (spans.cells(tile.strip), 0..tile.rows.len());
            let cells = &cells[tile.batch * self.conv.inputs * padded.len + span.start..];
            let mut room = self.context.scratch::<T>(rows.len() * SPAN)?;
            let (mut sums, width) = (Lines::new(room.items_mut(), SPAN), span.len().next_multiple_of(WIDEST_VECTOR));
            self.with_filters(tile.batch % self.conv.groups, tile.rows.clone(), |filters| {
                by_taps(self.context, filters, cells, taps, &mut sums.part(rows.clone(), 0..width))
            })?;
            rows.for_each(|row| spans.keep(tile.strip, sums.line(row), tile.lines.line(row)));
            self.finish(&mut tile)
        })
    }

    /// Groups of one channel are too small to be tiles, so a task pads and finishes several, each in its turn.
    fn by_planes(&self, padded: &Padded, planes: &[T], output: &mut [T]) -> Result<()> {
        let Convolution { ref geometry, groups, outputs, .. } = *self.conv;
        let (plane, len, spans) = (geometry.input_len(), geometry.output_len(), padded.spans(PLANE_SPAN));
        let (taps, at_once) = (Listed::new(&padded.starts), planes_to_a_task(padded.len));
        let work = output.len().saturating_mul(geometry.taps());
        self.context.for_each_chunk(output, at_once * outputs * len, work, &|index, output| {
            let mut room = self.context.scratch::<T>(outputs * PLANE_SPAN + padded.len + WIDEST_VECTOR)?;
            let (sums, cells) = room.items_mut::<T>().split_at_mut(outputs * PLANE_SPAN);
            let mut sums = Lines::new(sums, PLANE_SPAN);
            cells.fill(T::zeroed());
            for (at, output) in (index * at_once..).zip(output.chunks_mut(outputs * len)) {
                let (group, mut output) = (at % groups, Lines::new(output, len));
                padded.fill(&planes[at * plane..][..plane], plane, cells);
                self.with_filters(group, 0..outputs, |filters| {
                    for span in 0..spans.count() {
                        let (first, width) =
                            (spans.cells(span).start, spans.cells(span).len().next_multiple_of(WIDEST_VECTOR));
                        by_taps(self.context, filters, &cells[first..], taps, &mut sums.part(0..outputs, 0..width))?;
                        (0..outputs).for_each(|row| {
                            spans.keep(span, sums.line(row), &mut output.line(row)[spans.edges[span]..])
                        });
                    }
                    Ok(())
                })?;
                (self.finish)(&mut output, group * outputs, at * outputs * len);
            }
            Ok(())
        })
    }
}
