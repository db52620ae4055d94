//! Products whose right factor is a weight that was cast to `f32`, read in its own format.

use bytemuck::{cast_slice, cast_slice_mut};
use cg_tensor::{Shape, with_format};
use cg_types::DType;
use rten_simd::ops::{BitOps, Extend, NumOps};
use rten_simd::{Isa, Simd, SimdOp};

use super::coded::{self, Blocks, Codes, Weights};
use super::multiply::FEW;
use super::stacks::{Finisher, lines_to_a_task, multiply_stacks};
use super::{Lines, Product, Strips, Tiling};
use crate::arguments::Arguments;
use crate::movement::{broadcast, cast, contiguous, copy, reshape};
use crate::simd::prefetch_far;
use crate::{Context, Result, Tensor};

/// As [`multiply_stacks`], which converts a tile at a time. That serves wherever there is no better loop here.
pub fn multiply(context: &Context, product: Product, finish: Finisher<f32>) -> Result<Tensor> {
    let [rows, depth, columns] = product.sizes();
    let weight = product.b.narrow().map(Tensor::transposed).filter(|it| it.rank() == 2 && depth % STEP == 0);
    let Some(weight) = weight.filter(|it| it.layout().strides[1] == 1 && it.layout().strides[0] >= 0) else {
        return multiply_stacks(context, product, finish);
    };
    let (first, stride, shape) = (weight.layout().offset, weight.layout().strides[0].unsigned_abs(), [rows, columns]);
    let result = match weight.format() {
        Some(format) if weight.block_rows().is_some() => with_format!(format, F => {
            coded::multiply(context, &product.a, Blocks::<F>::new(weight.buffer(), first, stride), &shape, finish)?
        }),
        None if rows <= FEW => Some(in_dots(context, &product.a, &weight, finish)?),
        _ => None,
    };
    match result {
        Some(result) => reshape(context, result, &product.shape),
        None => multiply_stacks(context, product, finish),
    }
}

/// See [`cg_ir::Native::CodedLinear`].
pub fn coded_linear(
    context: &Context,
    x: Tensor,
    bits: usize,
    may_round: bool,
    inputs: &mut Arguments,
) -> Result<Tensor> {
    let (codes, scales) =
        (contiguous(context, inputs.tensor()?, DType::U8)?, contiguous(context, inputs.tensor()?, DType::F32)?);
    let zero_points = inputs.optional().map(|it| contiguous(context, it, DType::U8)).transpose()?;
    let (&depth, outer) = x.shape().split_last().expect("the checker has seen its last axis");
    let (shape, dtype): (Shape, _) = (outer.iter().copied().chain([codes.shape()[0]]).collect(), x.dtype());
    let x = reshape(context, x.clone(), &[outer.iter().product(), depth])?;
    let sizes = [codes.shape()[1], codes.shape()[2] * 8 / bits / STEP];
    let (zero_points, codes, scales) =
        (zero_points.as_ref().map(Tensor::elements).transpose()?, codes.elements()?, scales.elements()?);
    let result = match bits {
        4 => by_codes(context, x, Codes::<4> { codes, scales, zero_points, sizes }, &shape, may_round),
        _ => by_codes(context, x, Codes::<8> { codes, scales, zero_points, sizes }, &shape, may_round),
    };
    cast(context, result?, dtype)
}

fn by_codes(context: &Context, x: Tensor, weights: impl Weights, shape: &[usize], may_round: bool) -> Result<Tensor> {
    if x.is_empty() {
        return copy(context, &broadcast(Tensor::scalar(0.0f32), shape)?, DType::F32);
    }
    let rounded = if may_round { coded::multiply(context, &x, weights, shape, &|_| ())? } else { None };
    rounded.map_or_else(|| coded::decoded::multiply(context, x, weights, shape), Ok)
}

/// The elements that are widened together.
const STEP: usize = cg_tensor::blocks::GROUP;

fn in_dots(context: &Context, x: &Tensor, weight: &Tensor, finish: Finisher<f32>) -> Result<Tensor> {
    let (x, [columns, depth]) = (contiguous(context, x.clone(), DType::F32)?, [weight.shape()[0], weight.shape()[1]]);
    let (rows, terms, size) = (x.shape()[0], x.elements::<f32>()?, weight.dtype().size());
    let width = lines_to_a_task(columns, depth).next_multiple_of(16);
    context.build(DType::F32, &[rows, columns], |bytes| {
        Tiling { rows, height: rows, strips: Strips::Even { columns, width } }.run(
            context,
            cast_slice_mut(bytes),
            depth / 2,
            &|mut tile| {
                let pitch = weight.layout().strides[0].unsigned_abs() * size;
                let bytes = &weight.buffer()[weight.layout().offset * size + tile.columns.start * pitch..];
                Dots {
                    terms,
                    bytes,
                    pitch,
                    dtype: weight.dtype(),
                    target: tile.lines.part(0..rows, 0..tile.columns.len()),
                }
                .dispatch();
                finish(&mut tile);
                Ok(())
            },
        )
    })
}

struct Dots<'a> {
    terms: &'a [f32],
    bytes: &'a [u8],
    /// The bytes from one row of the weight to the next.
    pitch: usize,
    dtype: DType,
    target: Lines<'a, f32>,
}

impl SimdOp for Dots<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let pairs = |bytes: &[u8; 2 * STEP]| bytemuck::pod_read_unaligned::<[u16; STEP]>(bytes);
        match self.dtype {
            DType::BF16 => self.run(
                isa,
                #[inline(always)]
                |bytes| each(pairs(bytes), |bits| f32::from_bits(u32::from(bits) << 16)),
            ),
            DType::I8 => self.run(
                isa,
                #[inline(always)]
                |bytes: &[u8; STEP]| each(*bytes, |byte| f32::from(byte as i8)),
            ),
            DType::U8 => self.run(
                isa,
                #[inline(always)]
                |bytes: &[u8; STEP]| each(*bytes, f32::from),
            ),
            _ => self.run(
                isa,
                #[inline(always)]
                |bytes| {
                    let (ops, bits, mut wide) = (isa.f16(), pairs(bytes), [0.0; STEP]);
                    for lane in (0..STEP).step_by(ops.len()) {
                        let halves = ops.from_bits(isa.u16().load(&bits[lane..]).to_bits());
                        isa.f32().store(ops.extend_low(halves), &mut wide[lane..]);
                        isa.f32().store(ops.extend_high(halves), &mut wide[lane + ops.len() / 2..]);
                    }
                    wide
                },
            ),
        }
    }
}

#[inline(always)]
fn each<T: Copy>(narrow: [T; STEP], widen: impl Fn(T) -> f32) -> [f32; STEP] {
    let mut wide = [0.0; STEP];
    wide.iter_mut().zip(&narrow).for_each(|(target, &value)| *target = widen(value));
    wide
}

impl Dots<'_> {
    #[inline(always)]
    fn run<I: Isa, const BYTES: usize>(mut self, isa: I, widen: impl Fn(&[u8; BYTES]) -> [f32; STEP]) {
        /// In bytes. The processor's own fetching ahead stops at the end of each page.
        const LEAD: usize = 2048;
        let (ops, depth) = (isa.f32(), self.terms.len() / self.target.count());
        for column in 0..self.target.width() {
            let steps = self.bytes[column * self.pitch..][..depth / STEP * BYTES].as_chunks().0;
            for (row, terms) in self.terms.chunks_exact(depth).enumerate() {
                let mut sums = [ops.zero(); 4];
                for (bytes, terms) in steps.iter().zip(cast_slice::<f32, [f32; STEP]>(terms)) {
                    prefetch_far(bytes.as_ptr().wrapping_add(LEAD));
                    let wide = widen(bytes);
                    for at in 0..STEP / ops.len() {
                        sums[at % 4] = ops.mul_add(
                            ops.load(&wide[at * ops.len()..]),
                            ops.load(&terms[at * ops.len()..]),
                            sums[at % 4],
                        );
                    }
                }
                self.target.line(row)[column] = ops.sum(ops.add(ops.add(sums[0], sums[1]), ops.add(sums[2], sums[3])));
            }
        }
    }
}
