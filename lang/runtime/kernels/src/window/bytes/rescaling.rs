//! From the integer sums of a product of bytes to its result, while they are in the cache.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use cg_ir::Epilogue;
use cg_types::DType;
use rten_simd::Simd;
use rten_simd::ops::{BitOps, NumOps, ToFloat};

use crate::arguments::Arguments;
use crate::convert::byte_within;
use crate::epilogue::{Channels, Ending, Finish};
use crate::matmul::{Lines, WIDEST_VECTOR};
use crate::movement::for_each_channel;
use crate::simd::{simd_function, vectorized};
use crate::window::padded::copy_short;
use crate::{Context, Result, Tensor};

/// Rows of sums are this wide, so that they can be worked in whole vectors.
pub fn padded_width(channels: usize) -> usize {
    channels.next_multiple_of(WIDEST_VECTOR)
}

/// The inputs of [`cg_ir::Native::Quantised`] that follow the zero points.
pub struct Rescaling {
    pub dtype: DType,
    bias: Tensor,
    scale: Tensor,
    shift: Tensor,
    step: f32,
    zero: f32,
    pub ending: Ending,
}

/// A [`Rescaling`] as loops read it. Each list has a number for each channel, and a vector to spare.
pub struct Rescale<'a> {
    pub channels: usize,
    offsets: Vec<i32>,
    scales: Vec<f32>,
    shifts: Vec<f32>,
    finish: Finish<'a>,
    step: f32,
    zero: f32,
    dtype: DType,
}

impl Rescaling {
    pub fn new(epilogue: Epilogue, inputs: &mut Arguments, dtype: DType) -> Result<Rescaling> {
        let (bias, scale, shift) = (inputs.tensor()?, inputs.tensor()?, inputs.tensor()?);
        let (step, zero) = (inputs.number()?.to_f64() as f32, inputs.number()?.to_f64() as f32);
        Ok(Rescaling { dtype, bias, scale, shift, step, zero, ending: Ending::new(epilogue, inputs, DType::F32)? })
    }

    /// It leaves the sums as they are.
    pub fn none() -> Rescaling {
        let [bias, scale, shift] = [0, 1, 0].map(Tensor::scalar::<i32>);
        Rescaling { dtype: DType::I32, bias, scale, shift, step: 1.0, zero: 0.0, ending: Ending::default() }
    }

    /// Each sum is too great by the image's `zero` point times one of `weight_sums`.
    pub(super) fn prepare(
        &mut self,
        context: &Context,
        shape: &[usize],
        weight_sums: &[i32],
        zero: i32,
    ) -> Result<Rescale<'_>> {
        fn listed<T: bytemuck::Pod>(context: &Context, x: &Tensor, channels: usize, dtype: DType) -> Result<Vec<T>> {
            Ok([for_each_channel(context, x.clone(), channels, dtype)?.elements()?, &[T::zeroed(); WIDEST_VECTOR]]
                .concat())
        }
        let channels = weight_sums.len();
        let mut offsets = listed::<i32>(context, &self.bias, channels, DType::I32)?;
        offsets.iter_mut().zip(weight_sums).for_each(|(it, sum)| *it = it.wrapping_sub(sum.wrapping_mul(zero)));
        let [scales, shifts] = [&self.scale, &self.shift].map(|it| listed(context, it, channels, DType::F32));
        let (Rescaling { step, zero, dtype, .. }, scales, shifts) = (&*self, scales?, shifts?);
        let (step, zero, dtype, finish) = (*step, *zero, *dtype, self.ending.prepare(context, shape, channels)?);
        Ok(Rescale { channels, offsets, scales, shifts, finish, step, zero, dtype })
    }
}

impl Rescale<'_> {
    /// The bytes of each result.
    pub fn size(&self) -> usize {
        self.dtype.size()
    }

    /// `sums` has a padded row for each line of `target`, whose first element is at `position` in the result.
    pub fn apply(&self, sums: &mut [i32], channels: Range<usize>, position: usize, target: &mut Lines<u8>) {
        let (width, rows) = (padded_width(channels.len()), target.count());
        add_and_scale(self, sums, channels.start, width);
        if self.dtype != DType::I32 {
            let mut lines = Lines::new(cast_slice_mut(sums), width);
            self.finish.apply(&mut lines.part(0..rows, 0..channels.len()), Channels::Across(channels.start), position);
        }
        vectorized(
            #[inline(always)]
            || {
                match self.dtype {
                    DType::U8 => self.quantise(cast_slice_mut(sums), 0.0, 255.0),
                    DType::I8 => self.quantise(cast_slice_mut(sums), -128.0, 127.0),
                    _ => {}
                }
                for (row, results) in cast_slice::<i32, u8>(sums).chunks(width * self.size()).take(rows).enumerate() {
                    copy_short::<u8, 1>(results, target.line(row));
                }
            },
        );
    }

    /// Leaves a byte for each value, at the start of their memory.
    #[inline(always)]
    fn quantise(&self, values: &mut [f32], low: f32, high: f32) {
        const STEP: usize = 256;
        let (Rescale { step, zero, .. }, mut bytes) = (self, [0; STEP]);
        for first in (0..values.len()).step_by(STEP) {
            let part = &values[first..values.len().min(first + STEP)];
            let (len, pairs) = (part.len(), bytes.iter_mut().zip(part));
            match *step == 1.0 {
                true => pairs.for_each(|(byte, x)| *byte = byte_within(x.round_ties_even() + zero, low, high)),
                false => {
                    pairs.for_each(|(byte, x)| *byte = byte_within((x / step).round_ties_even() + zero, low, high))
                }
            }
            cast_slice_mut(values)[first..first + len].copy_from_slice(&bytes[..len]);
        }
    }
}

simd_function! {
    /// Unless the result is the sums themselves, it leaves floats in their place.
    fn add_and_scale<'a>(rescale: &'a Rescale<'a>, sums: &'a mut [i32], first: usize, width: usize) with isa {
        let (ints, floats) = (isa.i32(), isa.f32());
        let offsets = rescale.offsets[first..][..width].chunks_exact(ints.len());
        let [scales, shifts] =
            [&rescale.scales, &rescale.shifts].map(|all| all[first..][..width].chunks_exact(ints.len()));
        let (terms, is_scaled) = (offsets.zip(scales).zip(shifts), rescale.dtype != DType::I32);
        for row in sums.chunks_exact_mut(width) {
            for (sums, ((offset, scale), shift)) in row.chunks_exact_mut(ints.len()).zip(terms.clone()) {
                let mut sum = ints.add(ints.load(sums), ints.load(offset));
                if is_scaled {
                    let scaled = floats.mul(ints.to_float(sum).same_cast(), floats.load(scale));
                    sum = floats.add(scaled, floats.load(shift)).reinterpret_cast();
                }
                ints.store(sum, sums);
            }
        }
    }
}
