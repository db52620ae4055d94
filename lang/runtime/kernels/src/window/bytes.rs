//! Exact convolutions and products of bytes. See [`cg_ir::Native::Quantised`].
//!
//! A product is a convolution with one tap. The image keeps its zero point, whose share of each sum is taken off later.

mod filters;
mod rescaling;

use bytemuck::{cast_slice, cast_slice_mut};
use cg_ir::Window;
use cg_tensor::{Shape, ensure};
use cg_types::DType;
use filters::{Filters, Form};
pub use rescaling::Rescaling;
use rescaling::{Rescale, padded_width};

use super::Convolution;
use super::patches::strip_edges;
use super::pixels::{Pixels, Sweep};
use crate::arguments::Arguments;
use crate::channels::{shape_to_last, to_first, to_last};
use crate::context::Order;
use crate::matmul::{
    FEW, Grid, Lines, Listed, Packing, Pairs, Quads, Starts, Strips, Tiling, Word, band_height, by_panels,
};
use crate::movement::{contiguous, reshape};
use crate::{Context, Result, Tensor};

/// Two factors, and their zero points: one for all of `a`, and one for each filter or column of `b`.
pub struct Bytes {
    a: Tensor,
    b: Tensor,
    a_zero: i32,
    b_zeros: Tensor,
}

impl Bytes {
    pub fn new(inputs: &mut Arguments) -> Result<Bytes> {
        let (a, b) = (inputs.tensor()?, inputs.tensor()?);
        Ok(Bytes { a, b, a_zero: inputs.number()?.to_f64() as i32, b_zeros: inputs.tensor()? })
    }
}

/// Flipping a signed byte's top bit makes it an unsigned one that is 128 greater.
fn top_bit(dtype: DType) -> u8 {
    if dtype == DType::I8 { 128 } else { 0 }
}

/// `b` is a matrix.
pub fn product(context: &Context, Bytes { a, b, a_zero, b_zeros }: Bytes, rescaling: Rescaling) -> Result<Tensor> {
    let (&[depth, columns], Some((&width, outer))) = (b.shape(), a.shape().split_last()) else {
        unreachable!("their ranks are known")
    };
    ensure!(width == depth, ShapeMismatch, "cannot multiply {:?} by {:?}", a.shape(), b.shape());
    let (shape, rows): (Shape, usize) = (outer.iter().copied().chain([columns]).collect(), outer.iter().product());
    let x = reshape(context, a, &[rows, depth, 1])?;
    let weights = reshape(context, b.transposed(), &[columns, depth, 1])?;
    let window = Window { stride: vec![1], dilation: vec![1], padding: vec![(0, 0)] };
    run(context, &Convolution::of(x, weights, &window, 1)?, (a_zero, b_zeros), rescaling, &shape)
}

pub fn conv(
    context: &Context,
    bytes: Bytes,
    window: &Window,
    groups: usize,
    mut rescaling: Rescaling,
) -> Result<Tensor> {
    let conv = Convolution::of(bytes.a, bytes.b, window, groups)?;
    rescaling.ending.put_channels_last(&conv.shape)?;
    run(context, &conv, (bytes.a_zero, bytes.b_zeros), rescaling, &shape_to_last(&conv.shape)).map(to_first)
}

/// `shape` ends in the filters.
fn run(
    context: &Context,
    conv: &Convolution,
    (x_zero, weight_zeros): (i32, Tensor),
    mut rescaling: Rescaling,
    shape: &[usize],
) -> Result<Tensor> {
    let (x, flip) = (contiguous(context, to_last(conv.x.clone()), conv.x.dtype())?, top_bit(conv.x.dtype()));
    let (filters, zero) = (Filters::of(context, conv, weight_zeros)?, x_zero + i32::from(flip));
    context.build(rescaling.dtype, shape, |output| {
        if x.is_empty() {
            let rescale = rescaling.prepare(context, shape, &filters.sums, 0)?;
            return in_rows(context, &rescale, output, 1, 0, &|_, sums| sums.fill(0));
        }
        let rescale = &rescaling.prepare(context, shape, &filters.sums, zero)?;
        let (pixels, blank) = (&Pixels::new(&conv.geometry)?, &vec![x_zero as u8; conv.x.shape()[1]]);
        let job = Job { context, conv, pixels, images: x.elements()?, blank, flip, filters: &filters, rescale };
        match filters.form {
            Form::Depthwise => job.depthwise(output),
            Form::Pairs => job.dense::<Pairs>(output),
            Form::Quads => job.dense::<Quads<false>>(output),
            Form::Vnni => job.dense::<Quads<true>>(output),
        }
    })
}

/// Makes `output` from whole rows of sums, `step` at a time. `add_up` is told their range. `taps` measures its work.
fn in_rows(
    context: &Context,
    rescale: &Rescale,
    output: &mut [u8],
    step: usize,
    taps: usize,
    add_up: &(dyn Fn(std::ops::Range<usize>, &mut [i32]) + Sync),
) -> Result<()> {
    let (channels, width) = (rescale.channels, rescale.channels * rescale.size());
    context.for_each_chunk(output, step * width, output.len() * taps, &|task, target| {
        let rows = task * step..task * step + target.len() / width;
        let mut sums = context.scratch::<i32>(rows.len() * padded_width(channels))?;
        add_up(rows, sums.items_mut());
        rescale.apply(sums.items_mut(), 0..channels, task * step * channels, &mut Lines::new(target, width));
        Ok(())
    })
}

struct Job<'a> {
    context: &'a Context,
    conv: &'a Convolution<'a>,
    pixels: &'a Pixels,
    images: &'a [u8],
    /// A pixel of zero points.
    blank: &'a [u8],
    flip: u8,
    filters: &'a Filters,
    rescale: &'a Rescale<'a>,
}

impl Job<'_> {
    fn depthwise(&self, output: &mut [u8]) -> Result<()> {
        let Job { context, pixels, images, blank, flip, .. } = *self;
        let (sweep, pitch) = (
            Sweep::<u8, i32> { pixels, images, blank, weights: self.filters.words.items() },
            padded_width(blank.len()),
        );
        // With both factors in 16 bits, the compiler picks the quick multiplication.
        let step =
            move |sum: i32, byte: u8, weight: i32| sum.wrapping_add(i32::from(byte ^ flip) * i32::from(weight as i16));
        in_rows(context, self.rescale, output, sweep.outputs_to_a_task(), pixels.taps.len(), &|rows, sums| {
            sweep.fold(rows, sums, pitch, 0, step);
        })
    }

    fn dense<P: Packing>(&self, output: &mut [u8]) -> Result<()> {
        let Job { context, pixels, conv: &Convolution { groups, inputs, outputs, ref shape, .. }, flip, .. } = *self;
        let (words, size) = (inputs.div_ceil(P::COUNT), self.rescale.size());
        let (pitch, copy) = (groups * words, &mut None);
        let cells = if self.conv.geometry.is_pointwise() && (P::COUNT, inputs % 4, flip) == (4, 0, 0) {
            self.images
        } else {
            copy.insert(pixels.padded(context, self.images, self.blank, pitch, |pixel: &[u8], cell: &mut [u32]| {
                for group in 0..groups {
                    pack::<P>(&pixel[group * inputs..][..inputs], flip, &mut cell[group * words..][..words]);
                }
            })?)
            .bytes()
        };
        let windows = pixels.starts(shape[0], pitch)?;
        let taps: Vec<usize> = pixels.taps.iter().flat_map(|tap| tap * pitch..tap * pitch + words).collect();
        let (rows, grid) = (windows.len(), (Listed::new(&windows), Listed::new(&taps)));
        let edges: Vec<usize> = strip_edges(groups, outputs).into_iter().map(|edge| edge * size).collect();
        let order = if rows <= FEW { Order::alternate() } else { Order::Forwards };
        let height = band_height(context, edges.len() - 1, rows, if taps.len() < 128 { 60 } else { 132 });
        Tiling { rows, height, strips: Strips::Edges(&edges) }.run_in(
            order,
            context,
            output,
            taps.len() / 8 + 1,
            &|mut tile| {
                let (filters, count) = (tile.columns.start / size..tile.columns.end / size, tile.rows.len());
                let (width, items) =
                    (padded_width(filters.len()), &cast_slice(cells)[filters.start / outputs * words..]);
                let mut sums = context.scratch::<Word<P>>(count * width)?;
                let mut lines = Lines::new(sums.items_mut::<Word<P>>(), width);
                let windows = Grid { items, rows: grid.0.slice(tile.rows), columns: grid.1 };
                let strip = self.filters.strip(tile.strip, taps.len(), filters.len());
                by_panels(context, windows, strip, &mut lines.part(0..count, 0..filters.len()))?;
                self.rescale.apply(sums.items_mut(), filters, tile.position / size, &mut tile.lines);
                Ok(())
            },
        )
    }
}

/// What is left of the last word meets weights of zero, so it may hold anything.
#[inline(always)]
fn pack<P: Packing>(bytes: &[u8], flip: u8, words: &mut [u32]) {
    if P::COUNT == 2 {
        cast_slice_mut::<u32, u16>(words).iter_mut().zip(bytes).for_each(|(it, byte)| *it = u16::from(byte ^ flip));
    } else {
        cast_slice_mut::<u32, u8>(words).iter_mut().zip(bytes).for_each(|(it, byte)| *it = byte ^ flip);
    }
}
