//! Converting packed elements. Arithmetic is compiled for six types only, and the others are converted to those.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cg_tensor::{Flag, with_element};
use cg_types::DType::{self, *};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use rten_simd::Simd;
use rten_simd::ops::{BitOps, Extend};

use crate::Element;
use crate::simd::{simd_function, vectorized};

/// The type that arithmetic on `dtype` is done in. It holds every value, and an integer wraps the same way back.
pub fn domain(dtype: DType) -> DType {
    match dtype {
        I8 | I16 | I32 | U8 | U16 | U32 => I64,
        F16 | BF16 | Quantised => F32,
        C64 => C128,
        Bool | I64 | U64 | F32 | F64 | C128 => dtype,
    }
}

/// Converts as `cast` does. Both sides are aligned, and have the same number of elements.
pub fn convert(from: DType, source: &[u8], to: DType, target: &mut [u8]) {
    match (from, to) {
        _ if from == to => target.copy_from_slice(source),
        (F16, F32) => widen_halves(cast_slice(source), cast_slice_mut(target)),
        (BF16, F32) => in_vectors(source, target, |half: u16| u32::from(half) << 16),
        (F32, F16) => cast_slice_mut::<u8, f16>(target).convert_from_f32_slice(cast_slice(source)),
        (F32, BF16) => cast_slice_mut::<u8, bf16>(target).convert_from_f32_slice(cast_slice(source)),
        (I8, I64) => each::<i8, i64>(source, target),
        (I16, I64) => each::<i16, i64>(source, target),
        (I32, I64) => each::<i32, i64>(source, target),
        (U8, I64) => each::<u8, i64>(source, target),
        (U16, I64) => each::<u16, i64>(source, target),
        (U32, I64) => each::<u32, i64>(source, target),
        (C64, C128) => each::<Complex32, Complex64>(source, target),
        // Pixels and quantised numbers.
        (I8, I32) => each::<i8, i32>(source, target),
        (U8, I32) => each::<u8, i32>(source, target),
        (I8, F32) => in_vectors(source, target, |x: i8| f32::from(x)),
        (I32, F32) => in_vectors(source, target, |x: i32| x as f32),
        (U8, F32) => in_vectors(source, target, |x: u8| f32::from(x)),
        (F32, U8) => in_vectors(source, target, |x: f32| byte_within(x, 0.0, 255.0)),
        (F32, I8) => in_vectors(source, target, |x: f32| byte_within(x, -128.0, 127.0)),
        (Bool, _) => each_to::<Flag>(source, to, target),
        (I64, _) => each_to::<i64>(source, to, target),
        (U64, _) => each_to::<u64>(source, to, target),
        (F32, _) => each_to::<f32>(source, to, target),
        (F64, _) => each_to::<f64>(source, to, target),
        (C128, _) => each_to::<Complex64>(source, to, target),
        _ => through_domain(from, source, to, target),
    }
}

#[inline(always)]
fn in_vectors<T: Pod, U: Pod>(source: &[u8], target: &mut [u8], function: impl Fn(T) -> U) {
    let pairs = cast_slice_mut(target).iter_mut().zip(cast_slice(source));
    vectorized(
        #[inline(always)]
        || pairs.for_each(|(target, &source)| *target = function(source)),
    );
}

/// As `as` would give it, which does not vectorise.
#[inline(always)]
pub fn byte_within(x: f32, low: f32, high: f32) -> u8 {
    /// Adding it leaves a whole number in the low bits.
    const SHIFT: f32 = 1.5 * (1 << 23) as f32;
    (if x.is_nan() { 0.0 } else { x.clamp(low, high).trunc() } + SHIFT).to_bits() as u8
}

simd_function! {
    fn widen_halves<'a>(source: &'a [f16], target: &'a mut [f32]) with isa {
        let (ops, lanes) = (isa.f16(), isa.f32().len());
        let whole = source.len() / ops.len() * ops.len();
        for (halves, singles) in source.chunks_exact(ops.len()).zip(target.chunks_exact_mut(ops.len())) {
            let halves = ops.from_bits(isa.u16().load(cast_slice(halves)).to_bits());
            isa.f32().store(ops.extend_low(halves), singles);
            isa.f32().store(ops.extend_high(halves), &mut singles[lanes..]);
        }
        source[whole..].convert_to_f32_slice(&mut target[whole..]);
    }
}

fn through_domain(from: DType, source: &[u8], to: DType, target: &mut [u8]) {
    const STEP: usize = 64;
    let (middle, mut room) = (domain(from), [0u64; 2 * STEP]);
    for (source, target) in source.chunks(STEP * from.size()).zip(target.chunks_mut(STEP * to.size())) {
        let widened = &mut cast_slice_mut(&mut room)[..source.len() / from.size() * middle.size()];
        convert(from, source, middle, widened);
        convert(middle, widened, to, target);
    }
}

fn each_to<T: Element + Pod>(source: &[u8], to: DType, target: &mut [u8]) {
    with_element!(to, U, bool as Flag => each::<T, U>(source, target))
}

fn each<T: Element + Pod, U: Element + Pod>(source: &[u8], target: &mut [u8]) {
    for (target, source) in cast_slice_mut::<u8, U>(target).iter_mut().zip(cast_slice::<u8, T>(source)) {
        *target = U::from_number(source.to_number());
    }
}
