//! Choosing vector instructions at run time, and the folds over `f32` that several kernels share.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, Simd, SimdOp};

/// Compiles a plain loop for each instruction set, and runs the best. The closure has to be `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    struct Body<F>(F);

    impl<R, F: FnOnce() -> R> SimdOp for Body<F> {
        type Output = R;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> R {
            self.0()
        }
    }

    Body(body).dispatch()
}

/// The width of the vectors that the fast path uses on this processor.
pub fn vector_bits() -> usize {
    struct Lanes;

    impl SimdOp for Lanes {
        type Output = usize;

        fn eval<I: Isa>(self, isa: I) -> usize {
            isa.f32().len()
        }
    }

    32 * Lanes.dispatch()
}

/// Defines a function whose body is compiled for each instruction set, which it sees under the name after `with`.
macro_rules! simd_function {
    ($(#[$meta:meta])* $visibility:vis fn $name:ident<$($life:lifetime),+>($($argument:ident: $type:ty),*)
        $(-> $output:ty,)? with $isa:ident $body:block) => {
        $(#[$meta])*
        $visibility fn $name<$($life),+>($($argument: $type),*) $(-> $output)? {
            struct Call<$($life),+>($($type),*);

            impl<$($life),+> rten_simd::SimdOp for Call<$($life),+> {
                #[allow(unused_parens, reason = "with no type, they are the unit type")]
                type Output = ($($output)?);

                #[inline(always)]
                fn eval<I: rten_simd::Isa>(self, $isa: I) -> Self::Output {
                    let Call($($argument),*) = self;
                    $body
                }
            }

            rten_simd::SimdOp::dispatch(Call($($argument),*))
        }
    };
}

pub(crate) use simd_function;

/// The sum of `term` of each value. Short blocks are added up in `f64`, so the error does not grow with the length.
#[inline(always)]
pub fn sum_by<I: Isa>(isa: I, values: &[f32], term: impl Fn(I::F32) -> I::F32) -> f32 {
    let ops = isa.f32();
    let mut total = 0.0;
    for block in values.chunks(32 * ops.len()) {
        let mut vectors = block.chunks_exact(ops.len());
        let mut sum = ops.zero();
        for vector in &mut vectors {
            sum = ops.add(sum, term(ops.load(vector)));
        }
        if !vectors.remainder().is_empty() {
            let (rest, present) = ops.load_pad(vectors.remainder());
            sum = ops.select(ops.add(sum, term(rest)), sum, present);
        }
        total += f64::from(ops.sum(sum));
    }
    total as f32
}

/// The greatest value. Whether a NaN counts depends on the instruction set.
#[inline(always)]
pub fn greatest<I: Isa>(isa: I, values: &[f32]) -> f32 {
    let ops = isa.f32();
    let mut vectors = values.chunks_exact(ops.len());
    let mut lanes = ops.splat(f32::NEG_INFINITY);
    for vector in &mut vectors {
        lanes = ops.max(ops.load(vector), lanes);
    }
    let mut greatest = f32::NEG_INFINITY;
    for part in [lanes.to_array().as_ref(), vectors.remainder()] {
        for &value in part {
            greatest = if value > greatest { value } else { greatest };
        }
    }
    greatest
}
