//! Exact products of bytes. Neighbours along the sum are paired, so one instruction does two steps of it.

use std::ops::{Add, Mul};

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use cg_tensor::{Shape, ensure};
use cg_types::DType;
use rten_simd::Isa;

use super::lanes::{Lanes, Pairs};
use super::stacks::multiply_stacks;
use super::{Accumulator, Product};
use crate::arguments::Arguments;
use crate::derived::derived;
use crate::movement::{broadcast, contiguous, reshape};
use crate::simd::vectorized;
use crate::{Context, Result, Tensor, reference};

/// As a factor, two 16-bit integers. As a sum, one of 32 bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Pair(pub i32);

impl Add for Pair {
    type Output = Pair;

    fn add(self, other: Pair) -> Pair {
        Pair(self.0.wrapping_add(other.0))
    }
}

impl Mul for Pair {
    type Output = Pair;

    fn mul(self, other: Pair) -> Pair {
        let [[a, b], [c, d]] = [self, other].map(|it| bytemuck::cast::<_, [i16; 2]>(it).map(i32::from));
        Pair(a * c) + Pair(b * d)
    }
}

impl Accumulator for Pair {
    const DTYPE: DType = DType::I32;

    #[inline(always)]
    fn lanes<I: Isa>(isa: I) -> impl Lanes<Pair> {
        Pairs(isa)
    }
}

/// See [`cg_ir::Native::ByteProduct`].
pub fn byte_product(context: &Context, inputs: &mut Arguments) -> Result<Tensor> {
    let (a, b, a_zero) = (inputs.tensor()?, inputs.tensor()?, inputs.integer()? as i16);
    let (&[depth, columns], Some((&width, outer))) = (b.shape(), a.shape().split_last()) else {
        unreachable!("the checker has seen their ranks")
    };
    ensure!(width == depth, ShapeMismatch, "cannot multiply {:?} by {:?}", a.shape(), b.shape());
    let (shape, rows): (Shape, usize) = (outer.iter().copied().chain([columns]).collect(), outer.iter().product());
    let b_zeros = contiguous(context, broadcast(inputs.tensor()?, &[columns])?, DType::I32)?;
    let right = derived(&b, std::slice::from_ref(&b_zeros), &[], || paired_columns(context, &b, b_zeros.elements()?))?;
    let product = Product::new(paired_rows(context, &a, [rows, depth], a_zero)?, right)?;
    let sums = match product.a.is_empty() || product.b.is_empty() {
        true => reference::matmul(context, &product),
        false => multiply_stacks::<Pair>(context, product, &|_| ()),
    };
    reshape(context, sums?, &shape)
}

/// Flipping a signed byte's top bit makes it an unsigned one that is 128 greater.
fn top_bit(dtype: DType) -> u8 {
    if dtype == DType::I8 { 128 } else { 0 }
}

fn paired_rows(context: &Context, a: &Tensor, [rows, depth]: [usize; 2], zero: i16) -> Result<Tensor> {
    let (bytes, flip, pitch) =
        (contiguous(context, a.clone(), a.dtype())?, top_bit(a.dtype()), depth.next_multiple_of(2));
    let bytes = bytes.elements::<u8>()?;
    context.build(DType::I32, &[rows, pitch / 2], |target| {
        vectorized(
            #[inline(always)]
            || {
                for (line, bytes) in cast_slice_mut::<u8, i16>(target).chunks_mut(pitch).zip(bytes.chunks(depth)) {
                    line[pitch - 1] = 0;
                    line.iter_mut()
                        .zip(bytes)
                        .for_each(|(it, byte)| *it = i16::from(byte ^ flip) - i16::from(flip) - zero);
                }
            },
        );
        Ok(())
    })
}

fn paired_columns(context: &Context, b: &Tensor, zeros: &[i32]) -> Result<Tensor> {
    let (bytes, flip, columns) = (contiguous(context, b.clone(), b.dtype())?, top_bit(b.dtype()), zeros.len());
    let bytes = bytes.elements::<u8>()?;
    context.build(DType::I32, &[b.shape()[0].div_ceil(2), columns], |target| {
        for (pairs, rows) in cast_slice_mut::<u8, [i16; 2]>(target).chunks_mut(columns).zip(bytes.chunks(2 * columns)) {
            for (column, (pair, &zero)) in pairs.iter_mut().zip(zeros).enumerate() {
                let centred = |byte: &u8| i16::from(byte ^ flip) - i16::from(flip) - zero as i16;
                *pair = [centred(&rows[column]), rows.get(columns + column).map_or(0, centred)];
            }
        }
        Ok(())
    })
}
