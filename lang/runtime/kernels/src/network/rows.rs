//! Vector loops that rewrite each row of a block of `f32`s.

use rten_simd::functional::simd_map;
use rten_simd::ops::{BitOps, IntOps, NumOps};
use rten_simd::{Isa, Simd};

use crate::math::polynomial;
use crate::simd::{greatest, load_some, simd_function, store_some, sum_by};

/// `exp(x)` for `x <= 0`, but 0 where that would be subnormal: such numbers are slow, and lost in a sum of at least 1.
/// With no overflow to guard against, it takes half the work of the general function.
#[inline(always)]
fn weight<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    /// Adding it rounds to an integer, and leaves that in the low bits with the bias of an exponent.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32 + 127.0;
    /// The first part has so few bits that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];
    let ops = isa.f32();
    let negligible = ops.lt(x, ops.splat(-87.0));
    let x = ops.select(ops.zero(), x, negligible);
    let rounded = ops.mul_add(x, ops.splat(std::f32::consts::LOG2_E), ops.splat(ROUNDER));
    let doublings = ops.sub(rounded, ops.splat(ROUNDER));
    let rest = ops.mul_add(doublings, ops.splat(-LN_2[1]), ops.mul_add(doublings, ops.splat(-LN_2[0]), x));
    let series = polynomial(isa, rest, [1.0, 1.0, 1. / 2., 1. / 6., 1. / 24., 1. / 120., 1. / 720., 1. / 5040.]);
    let power: I::F32 = isa.i32().shift_left::<23>(rounded.reinterpret_cast()).reinterpret_cast();
    ops.select(ops.zero(), ops.mul(series, power), negligible)
}

simd_function! {
    /// The softmax of each row times `scale`, which is positive.
    pub fn softmax<'a>(values: &'a mut [f32], width: usize, scale: f32) with isa {
        /// Each step waits for the one before it, so it is taken for several rows, which the processor overlaps.
        const GROUP: usize = 8;
        let (ops, scale, mut folded) = (isa.f32(), isa.f32().splat(scale), [0.0; GROUP]);
        for group in values.chunks_mut(GROUP * width) {
            for (row, folded) in group.chunks_exact(width).zip(&mut folded) {
                *folded = greatest(isa, row);
            }
            for (row, greatest) in group.chunks_exact_mut(width).zip(folded) {
                simd_map(ops, row, #[inline(always)] |x| weight(isa, ops.mul(ops.sub(x, ops.splat(greatest)), scale)));
            }
            for (row, folded) in group.chunks_exact(width).zip(&mut folded) {
                *folded = sum_by(isa, row, #[inline(always)] |x| x).recip();
            }
            for (row, share) in group.chunks_exact_mut(width).zip(folded) {
                simd_map(ops, row, #[inline(always)] |x| ops.mul(x, ops.splat(share)));
            }
        }
    }
}

simd_function! {
    /// Scales each row, and then adds `terms` to it.
    pub fn scale_and_add<'a>(values: &'a mut [f32], scale: f32, terms: Option<&'a [f32]>) with isa {
        let ops = isa.f32();
        let Some(terms) = terms else {
            simd_map(ops, values, #[inline(always)] |x| ops.mul(x, ops.splat(scale)));
            return;
        };
        for row in values.chunks_exact_mut(terms.len()) {
            for (part, terms) in row.chunks_mut(ops.len()).zip(terms.chunks(ops.len())) {
                store_some(isa, ops.add(ops.mul(load_some(isa, part), ops.splat(scale)), load_some(isa, terms)), part);
            }
        }
    }
}

simd_function! {
    pub fn log_softmax<'a>(values: &'a mut [f32], width: usize) with isa {
        let ops = isa.f32();
        for row in values.chunks_exact_mut(width) {
            let greatest = ops.splat(greatest(isa, row));
            // The greatest element's 1 is kept out of the sum, where it would round away the rest.
            let peaks = sum_by(isa, row, #[inline(always)] |x| ops.select(ops.one(), ops.zero(), ops.eq(x, greatest)));
            let rest = sum_by(isa, row, #[inline(always)] |x| {
                let shifted = ops.sub(x, greatest);
                ops.select(ops.zero(), weight(isa, shifted), ops.eq(shifted, ops.zero()))
            });
            let log_sum = ops.splat((rest + (peaks - 1.0)).ln_1p());
            simd_map(ops, row, #[inline(always)] |x| ops.sub(ops.sub(x, greatest), log_sum));
        }
    }
}

simd_function! {
    pub fn layer_norm<'a>(values: &'a mut [f32], scale: &'a [f32], bias: &'a [f32], eps: f32) with isa {
        let (ops, count) = (isa.f32(), scale.len() as f32);
        for row in values.chunks_exact_mut(scale.len()) {
            let mean = sum_by(isa, row, #[inline(always)] |x| x) / count;
            let squares = sum_by(isa, row, #[inline(always)] |x| {
                let deviation = ops.sub(x, ops.splat(mean));
                ops.mul(deviation, deviation)
            });
            let factor = (squares / count + eps).sqrt().recip();
            for ((x, scale), bias) in row.iter_mut().zip(scale).zip(bias) {
                *x = (*x - mean) * factor * scale + bias;
            }
        }
    }
}

simd_function! {
    pub fn rms_norm<'a>(values: &'a mut [f32], scale: &'a [f32], eps: f32) with isa {
        let (ops, count) = (isa.f32(), scale.len() as f32);
        for row in values.chunks_exact_mut(scale.len()) {
            let factor = (sum_by(isa, row, #[inline(always)] |x| ops.mul(x, x)) / count + eps).sqrt().recip();
            for (x, scale) in row.iter_mut().zip(scale) {
                *x = *x * factor * scale;
            }
        }
    }
}
