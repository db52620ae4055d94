//! Convolution as a product of windows with filters, in which a vector holds one window's sums for neighbouring filters.
//!
//! That wastes no lane on any size of plane. The matrix of windows is never written: it is a [`Grid`] over the padded
//! image. Nothing here is empty.

use bytemuck::{cast_slice, cast_slice_mut};
use cg_tensor::{Block, try_vec};
use cg_types::DType;

use super::padded::Padded;
use super::pixels::Pixels;
use super::{Convolution, Geometry};
use crate::channels::{lie_last, shape_to_last, to_last};
use crate::epilogue::{Channels, Finish};
use crate::matmul::{
    Grid, Listed, Matrix, Packed, STRIP, Stack, Starts, Strips, Tiling, WIDEST_VECTOR, band_height, by_panels,
};
use crate::movement::{contiguous, reshape, swap_axes};
use crate::{Context, Result, Tensor};

/// For each group, a matrix with a row for each window of each image, and a column for each channel and tap.
struct Patches {
    cells: Block,
    windows: Vec<usize>,
    taps: Vec<usize>,
    /// From the cells of one group to those of the next.
    group_stride: usize,
}

impl Patches {
    /// The copy has its channels where the image has them.
    fn new(context: &Context, geometry: &Geometry, x: Tensor, groups: usize) -> Result<Patches> {
        let (images, channels) = (x.shape()[0], x.shape()[1]);
        let (cells, windows, starts, channel_stride) = if lie_last(&x) {
            // Pixels that lie a large power of two apart would all fall in a few sets of the cache.
            let pitch = channels + if channels.is_multiple_of(128) { WIDEST_VECTOR } else { 0 };
            let (x, pixels) = (contiguous(context, to_last(x), DType::F32)?, Pixels::new(geometry)?);
            let fill = |pixel: &[f32], cell: &mut [f32]| cell[..channels].copy_from_slice(pixel);
            let cells = pixels.padded(context, x.elements()?, &vec![0.0; channels], pitch, fill)?;
            (cells, pixels.starts(images, pitch)?, pixels.taps.iter().map(|tap| tap * pitch).collect(), 1)
        } else {
            let (x, padded) = (contiguous(context, x, DType::F32)?, Padded::new(geometry)?);
            let (own, mut windows) = (padded.windows()?, try_vec(images * geometry.output_len())?);
            (0..images).for_each(|image| windows.extend(own.iter().map(|at| image * channels * padded.len + at)));
            (padded.copy::<f32>(context, x.elements()?, geometry.input_len())?, windows, padded.starts, padded.len)
        };
        let mut taps = try_vec(channels / groups * starts.len())?;
        (0..channels / groups).for_each(|channel| taps.extend(starts.iter().map(|at| channel * channel_stride + at)));
        Ok(Patches { cells, windows, taps, group_stride: channels / groups * channel_stride })
    }

    /// Of the first group.
    fn grid(&self) -> Grid<'_, f32, Listed<'_>> {
        Grid {
            items: cast_slice(self.cells.bytes()),
            rows: Listed::new(&self.windows),
            columns: Listed::new(&self.taps),
        }
    }
}

/// The columns at which strips start, if none may cross from one group's filters to the next, and then their number.
pub fn strip_edges(groups: usize, filters: usize) -> Vec<usize> {
    let of_group = |group: usize| (group * filters..(group + 1) * filters).step_by(STRIP);
    (0..groups).flat_map(of_group).chain([groups * filters]).collect()
}

/// The result has its channels last.
pub fn convolve(context: &Context, conv: &Convolution, finish: &Finish) -> Result<Tensor> {
    let Convolution { groups, outputs, .. } = *conv;
    let patches = Patches::new(context, &conv.geometry, conv.x.clone(), groups)?;
    let (grid, rows, depth) = (patches.grid(), patches.windows.len(), patches.taps.len());
    let filters = swap_axes(reshape(context, conv.weights.clone(), &[groups, outputs, depth])?, 1, 2)?;
    let (filters, edges) = (Stack::new(&filters), strip_edges(groups, outputs));
    let height = band_height(context, edges.len() - 1, rows, if depth < 128 { 96 } else { 256 });
    let packed = (0..groups).map(|group| Packed::worthwhile::<f32>(context, &filters, group, rows.div_ceil(height)));
    let packed = packed.collect::<Result<Vec<_>>>()?;
    context.build(DType::F32, &shape_to_last(&conv.shape), |bytes| {
        let tiling = Tiling { rows, height, strips: Strips::Edges(&edges) };
        tiling.run(context, cast_slice_mut(bytes), depth / 8, &|mut tile| {
            let (group, first, mut room) = (tile.columns.start / outputs, tile.columns.start % outputs, None);
            let own = first..first + tile.columns.len();
            let strip = match &packed[group] {
                Some(packed) => packed.strip(own),
                None => filters.read(context, group, [0..depth, own], &mut room)?,
            };
            let items = &grid.items[group * patches.group_stride..];
            by_panels(context, Grid { items, rows: grid.rows.slice(tile.rows), ..grid }, strip, &mut tile.lines)?;
            finish.apply(&mut tile.lines, Channels::Across(tile.columns.start), tile.position);
            Ok(())
        })
    })
}

/// The cotangent of the filters, as `[filters, channels * taps]`.
pub fn filters_of(
    context: &Context,
    geometry: &Geometry,
    image: Tensor,
    features: Tensor,
    groups: usize,
) -> Result<Tensor> {
    let (filters, patches) = (features.shape()[1], Patches::new(context, geometry, image, groups)?);
    let (grid, rows, edges) = (patches.grid(), patches.taps.len(), strip_edges(groups, filters / groups));
    let features = contiguous(context, to_last(features), DType::F32)?;
    let features = Matrix::row_major(features.elements::<f32>()?, filters);
    let tiling =
        Tiling { rows, height: band_height(context, edges.len() - 1, rows, 288), strips: Strips::Edges(&edges) };
    let sums = context.build(DType::F32, &[rows, filters], |bytes| {
        tiling.run(context, cast_slice_mut(bytes), features.rows / 8, &|mut tile| {
            let items = &grid.items[tile.columns.start / (filters / groups) * patches.group_stride..];
            let turned = Grid { items, rows: grid.columns.slice(tile.rows), columns: grid.rows };
            by_panels(context, turned, features.slice_columns(tile.columns), &mut tile.lines)
        })
    });
    Ok(sums?.transposed())
}
