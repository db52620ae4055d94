//! The accumulator types of matrix products.

use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops::{Add, Mul};

use bytemuck::Pod;
use cg_types::DType;
use num_complex::Complex64;
use rten_simd::{Isa, SimdOp};

use super::lanes::{Arrays, Lanes, Singles};

pub trait Accumulator: Pod + Send + Sync + Add<Output = Self> + Mul<Output = Self> {
    const DTYPE: DType;

    fn lanes<I: Isa>(isa: I) -> impl Lanes<Self>;

    /// `self * other + sum`, on a processor that has one instruction for it.
    #[inline(always)]
    fn fused(self, other: Self, sum: Self) -> Self {
        self * other + sum
    }
}

/// A loop that is compiled for each instruction set.
pub trait Kernel<T: Accumulator>: Sized {
    fn run<L: Lanes<T>>(self, lanes: L);

    fn dispatch(self) {
        struct Call<K, T>(K, PhantomData<T>);

        impl<T: Accumulator, K: Kernel<T>> SimdOp for Call<K, T> {
            type Output = ();

            #[inline(always)]
            fn eval<I: Isa>(self, isa: I) {
                self.0.run(T::lanes(isa));
            }
        }

        Call(self, PhantomData).dispatch();
    }
}

pub fn factor_type(dtype: DType) -> DType {
    with_factor!(dtype, T => T::DTYPE)
}

/// Evaluates the body with `$T` as a type's [`Accumulator`]. Integers wrap, so 32 bits serve the narrow ones.
macro_rules! with_factor {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            DType::F16 | DType::BF16 | DType::F32 => $crate::matmul::with_factor!(@ f32, $T, $body),
            DType::F64 => $crate::matmul::with_factor!(@ f64, $T, $body),
            DType::C64 | DType::C128 => $crate::matmul::with_factor!(@ num_complex::Complex64, $T, $body),
            DType::I64 | DType::U64 => $crate::matmul::with_factor!(@ std::num::Wrapping<i64>, $T, $body),
            _ => $crate::matmul::with_factor!(@ std::num::Wrapping<i32>, $T, $body),
        }
    };
    (@ $type:ty, $T:ident, $body:expr) => {{
        type $T = $type;
        $body
    }};
}

pub(crate) use with_factor;

impl Accumulator for f32 {
    const DTYPE: DType = DType::F32;

    #[inline(always)]
    fn lanes<I: Isa>(isa: I) -> impl Lanes<f32> {
        Singles(isa)
    }
}

impl Accumulator for f64 {
    const DTYPE: DType = DType::F64;

    #[inline(always)]
    fn lanes<I: Isa>(isa: I) -> impl Lanes<f64> {
        Arrays::<I, 8>(isa)
    }

    #[inline(always)]
    fn fused(self, other: f64, sum: f64) -> f64 {
        self.mul_add(other, sum)
    }
}

macro_rules! plain_factors {
    ($($type:ty: $dtype:ident, $lanes:literal;)*) => {$(
        impl Accumulator for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn lanes<I: Isa>(isa: I) -> impl Lanes<$type> {
                Arrays::<I, $lanes>(isa)
            }
        }
    )*};
}

plain_factors! {
    Wrapping<i32>: I32, 16;
    Wrapping<i64>: I64, 8;
    Complex64: C128, 1;
}
