//! Vector functions of `f32` slices, in place. They mend rten-vecmath's where those keep only an absolute error.

use std::f64::consts::{FRAC_1_PI, PI};

use cg_ir::Activation;
use rten_simd::functional::simd_map;
use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdUnaryOp};
use rten_vecmath::{ApproxGelu, Erf, Exp, Gelu, Ln, Ln1p, Sigmoid, Silu, Tanh};

use crate::simd::{simd_function, vectorized};

simd_function! {
    pub fn activate<'a>(activation: Activation, values: &'a mut [f32]) with isa {
        simd_map(isa.f32(), values, #[inline(always)] |x| activated(isa, activation, x));
    }
}

#[inline(always)]
pub fn activated<I: Isa>(isa: I, activation: Activation, x: I::F32) -> I::F32 {
    let ops = isa.f32();
    match activation {
        Activation::Relu => ops.select(ops.zero(), x, ops.le(x, ops.zero())),
        Activation::Relu6 => {
            let six = ops.splat(6.0);
            ops.select(six, ops.select(ops.zero(), x, ops.le(x, ops.zero())), ops.gt(x, six))
        }
        Activation::Gelu { approximate: false } => Gelu {}.eval(isa, x),
        Activation::Gelu { approximate: true } => ApproxGelu {}.eval(isa, x),
        Activation::Sigmoid => Sigmoid {}.eval(isa, x),
        Activation::Silu => Silu {}.eval(isa, x),
        // The library's gives -0 for 0.
        Activation::Tanh => ops.select(x, Tanh::apply(isa, x), ops.eq(x, ops.zero())),
    }
}

pub fn tanh(values: &mut [f32]) {
    activate(Activation::Tanh, values);
}

pub fn exp(values: &mut [f32]) {
    Exp {}.map_mut(values);
}

pub fn log(values: &mut [f32]) {
    Ln {}.map_mut(values);
}

pub fn log1p(values: &mut [f32]) {
    Ln1p {}.map_mut(values);
}

/// The polynomial with these coefficients, lowest first.
#[inline(always)]
pub fn polynomial<I: Isa, const N: usize>(isa: I, x: I::F32, coefficients: [f32; N]) -> I::F32 {
    let ops = isa.f32();
    let mut sum = ops.splat(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = ops.mul_add(sum, x, ops.splat(coefficients[power]));
    }
    sum
}

macro_rules! vector_function {
    ($(#[$meta:meta])* $name:ident($isa:ident, $x:ident) $body:block) => {
        $(#[$meta])*
        pub fn $name(values: &mut [f32]) {
            struct Function;

            impl SimdUnaryOp<f32> for Function {
                #[inline(always)]
                fn eval<I: Isa>(&self, $isa: I, $x: I::F32) -> I::F32 $body
            }

            Function.map_mut(values);
        }
    };
}

vector_function! {
    /// Taylor's series near zero, where subtracting 1 would cancel.
    expm1(isa, x) {
        let ops = isa.f32();
        let inverse_factorials = [1.0, 1. / 2., 1. / 6., 1. / 24., 1. / 120., 1. / 720., 1. / 5040., 1. / 40320.];
        let series = ops.mul(x, polynomial(isa, x, inverse_factorials));
        ops.select(series, ops.sub(Exp::apply(isa, x), ops.one()), ops.lt(ops.abs(x), ops.splat(0.5)))
    }
}

vector_function! {
    /// Taylor's series near zero, where the library's absolute error would swamp the value.
    erf(isa, x) {
        let ops = isa.f32();
        let terms = [1.0, -1. / 3., 1. / 10., -1. / 42., 1. / 216., -1. / 1320., 1. / 9360., -1. / 75600., 1. / 685440.];
        let scaled = ops.mul(x, ops.splat(std::f32::consts::FRAC_2_SQRT_PI));
        let series = ops.mul(scaled, polynomial(isa, ops.mul(x, x), terms));
        ops.select(series, Erf::apply(isa, x), ops.lt(ops.abs(x), ops.splat(0.9)))
    }
}

pub fn sin(values: &mut [f32]) {
    shifted_sine(values, 0.0, f64::sin);
}

pub fn cos(values: &mut [f32]) {
    shifted_sine(values, 0.5, f64::cos);
}

/// `sin(x + shift * pi)`, worked in `f64` so that it keeps its relative accuracy around every zero.
fn shifted_sine(values: &mut [f32], shift: f64, exact: fn(f64) -> f64) {
    /// Below this, a count of half turns times `PI_HIGH` is exact.
    const LARGE: f32 = 1e6;
    const PI_HIGH: f64 = PI as f32 as f64;
    /// The last term is what `PI` itself lacks.
    const PI_LOW: f64 = PI - PI_HIGH + 1.2246467991473532e-16;
    /// Adding it rounds to an integer, and leaves that in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    const TERMS: [f64; 7] = [1. / 6227020800., -1. / 39916800., 1. / 362880., -1. / 5040., 1. / 120., -1. / 6., 1.];

    #[inline(always)]
    fn near(x: f32, shift: f64) -> f32 {
        let rounded = f64::from(x) * FRAC_1_PI + shift + ROUNDER;
        let half_turns = rounded - ROUNDER - shift;
        let rest = f64::from(x) - half_turns * PI_HIGH - half_turns * PI_LOW;
        let sine = rest * TERMS.iter().fold(0.0, |sum, term| sum * (rest * rest) + term);
        let signed = f64::from_bits(sine.to_bits() ^ (rounded.to_bits() << 63)) as f32;
        // Zero keeps its sign, which the subtractions lose.
        std::hint::select_unpredictable((x == 0.0) & (shift == 0.0), x, signed)
    }

    vectorized(
        #[inline(always)]
        || {
            if values.iter().fold(true, |all, x| all & (x.abs() < LARGE)) {
                for x in values {
                    *x = near(*x, shift);
                }
            } else {
                for x in values {
                    *x = if x.abs() < LARGE { near(*x, shift) } else { exact((*x).into()) as f32 };
                }
            }
        },
    );
}
