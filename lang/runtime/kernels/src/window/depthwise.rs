//! Convolution with one filter for each channel, which is too little work for a matrix product.
#![allow(unsafe_code)]

use bytemuck::cast_slice_mut;
use cg_types::DType;
use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use super::direct::Finisher;
use super::padded::Padded;
use super::{Convolution, Geometry};
use crate::matmul::{Lines, WIDEST_VECTOR};
use crate::movement::contiguous;
use crate::simd::{first_lanes, simd_function, store_some};
use crate::{Context, Result, Tensor};

/// The padded planes that are worked together stay in the L1 cache.
const CELLS_AT_ONCE: usize = 1 << 12;
const CELLS_TO_A_TASK: usize = 1 << 15;

/// Neither the image nor the result is empty.
pub fn depthwise(context: &Context, conv: &Convolution, finish: Finisher<f32>) -> Result<Tensor> {
    let (x, weights) =
        (contiguous(context, conv.x.clone(), DType::F32)?, contiguous(context, conv.weights.clone(), DType::F32)?);
    let (planes, weights, padded) = (x.elements::<f32>()?, weights.elements::<f32>()?, Padded::new(&conv.geometry)?);
    let (plane, len, taps) = (conv.geometry.input_len(), conv.geometry.output_len(), conv.geometry.taps());
    let at_once = (CELLS_AT_ONCE / padded.len).max(1);
    let to_a_task = (CELLS_TO_A_TASK / padded.len).min(planes.len() / plane / (2 * context.threads())).max(1);
    context.build(DType::F32, &conv.shape, |bytes| {
        let work = planes.len() + bytes.len() / 16 * taps;
        context.for_each_chunk(cast_slice_mut(bytes), to_a_task * len, work, &|task, mut rest: &mut [f32]| {
            let (mut room, mut first) =
                (context.scratch::<f32>(at_once * padded.len + WIDEST_VECTOR)?, task * to_a_task);
            let cells = room.items_mut::<f32>();
            cells.fill(0.0);
            while !rest.is_empty() {
                let channel = first % conv.groups;
                let count = at_once.min(conv.groups - channel).min(rest.len() / len);
                let output = rest.split_off_mut(..count * len).expect("so many planes are left");
                padded.fill(&planes[first * plane..][..count * plane], plane, cells);
                slide(&padded, cells, &weights[channel * taps..][..count * taps], output);
                finish(&mut Lines::new(output, len), channel, first * len);
                first += count;
            }
            Ok(())
        })
    })
}

simd_function! {
    fn slide<'a>(padded: &'a Padded, cells: &'a [f32], filters: &'a [f32], output: &'a mut [f32]) with isa {
        let (starts, len) = (&padded.starts[..], padded.rows.len() * padded.rows[0].len);
        for (at, (filter, output)) in filters.chunks(starts.len()).zip(output.chunks_mut(len)).enumerate() {
            let cells = &cells[at * padded.len..];
            // With a constant count, a 3 by 3 filter stays in registers.
            match (<[usize; 9]>::try_from(starts), <[f32; 9]>::try_from(filter)) {
                (Ok(starts), Ok(filter)) => slide_plane::<_, 1>(isa, padded, cells, &starts, &filter, output),
                _ => slide_plane::<_, 4>(isa, padded, cells, starts, filter, output),
            }
        }
    }
}

/// `ROWS` rows go together, so that a long sum need not wait for its own additions.
#[inline(always)]
fn slide_plane<I: Isa, const ROWS: usize>(
    isa: I,
    padded: &Padded,
    cells: &[f32],
    starts: &[usize],
    filter: &[f32],
    output: &mut [f32],
) {
    let (ops, width, reach) = (isa.f32(), padded.rows[0].len, starts.iter().fold(0, |most, &start| start.max(most)));
    for rows in padded.rows.chunks(ROWS) {
        let rows: [_; ROWS] = std::array::from_fn(|at| rows[at.min(rows.len() - 1)]);
        let lines = rows.map(|row| cells[row.source..][..reach + width.next_multiple_of(ops.len())].as_ptr());
        for column in (0..width).step_by(ops.len()) {
            let mut sums = [ops.zero(); ROWS];
            for (&start, &weight) in starts.iter().zip(filter) {
                for (sum, line) in sums.iter_mut().zip(lines) {
                    // SAFETY: a line reaches the last vector of the farthest tap.
                    *sum = ops.mul_add(unsafe { ops.load_ptr(line.add(column + start)) }, ops.splat(weight), *sum);
                }
            }
            for (sum, row) in sums.into_iter().zip(rows) {
                // A last vector may run into the next row, if that is yet to be written. A masked store is slow.
                let end = if ROWS == 1 { output.len() } else { row.target + width };
                store_some(isa, sum, &mut output[row.target + column..end]);
            }
        }
    }
}

/// The cotangent of the filters, which have this shape. The image is row-major and `f32`, and nothing is empty.
pub fn filters_of(
    context: &Context,
    geometry: &Geometry,
    image: &Tensor,
    features: Tensor,
    shape: &[usize],
) -> Result<Tensor> {
    let (features, padded) = (contiguous(context, features, DType::F32)?, Padded::new(geometry)?);
    let (planes, features, channels) = (image.elements::<f32>()?, features.elements::<f32>()?, shape[0]);
    let (plane, len, taps) = (geometry.input_len(), geometry.output_len(), geometry.taps());
    context.build(DType::F32, shape, |bytes| {
        context.for_each_chunk(cast_slice_mut(bytes), taps, features.len() * taps, &|channel, sums: &mut [f32]| {
            let mut room = context.scratch::<f32>(padded.len + len + 2 * WIDEST_VECTOR)?;
            room.items_mut::<f32>().fill(0.0);
            let (cells, own) = room.items_mut::<f32>().split_at_mut(padded.len + WIDEST_VECTOR);
            sums.fill(0.0);
            for at in (channel..planes.len() / plane).step_by(channels) {
                padded.fill(&planes[at * plane..][..plane], plane, cells);
                own[..len].copy_from_slice(&features[at * len..][..len]);
                correlate(&padded, cells, own, sums);
            }
            Ok(())
        })
    })
}

simd_function! {
    /// Adds to each tap's sum the products of the features with the cells that it read. Both have a vector to spare.
    fn correlate<'a>(padded: &'a Padded, cells: &'a [f32], features: &'a [f32], sums: &'a mut [f32]) with isa {
        const TOGETHER: usize = 3;
        let (ops, width) = (isa.f32(), padded.rows[0].len);
        for (sums, starts) in sums.chunks_mut(TOGETHER).zip(padded.starts.chunks(TOGETHER)) {
            let (mut totals, starts) = ([ops.zero(); TOGETHER], [0, 1, 2].map(|at| starts[at % starts.len()]));
            for row in &padded.rows {
                for column in (0..width).step_by(ops.len()) {
                    let (feature, present) = (ops.load(&features[row.target + column..]), first_lanes(isa, width - column));
                    for (total, start) in totals.iter_mut().zip(starts) {
                        let more = ops.mul_add(ops.load(&cells[row.source + column + start..]), feature, *total);
                        *total = ops.select(more, *total, present);
                    }
                }
            }
            sums.iter_mut().zip(totals).for_each(|(sum, total)| *sum += ops.sum(total));
        }
    }
}
