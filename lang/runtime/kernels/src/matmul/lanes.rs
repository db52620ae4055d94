//! The vectors that the innermost loops of a product work on: the processor's own for `f32`, and short arrays,
//! which the compiler vectorises, for the other types.
#![allow(unsafe_code)]

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use super::{Accumulator, Unaligned};
use crate::simd::{load_some, pinned, store_some};

pub trait Lanes<T>: Copy {
    type Vector: Copy;

    /// How many vectors wide a block of sums can be, and still stay in registers.
    const WIDEST: usize;
    /// Whether to generate code for register blocks of every height.
    const IS_TUNED: bool;
    const LEN: usize = size_of::<Self::Vector>() / size_of::<T>();

    fn splat(self, value: T) -> Self::Vector;

    /// # Safety
    ///
    /// A whole vector has to be readable there.
    unsafe fn load(self, source: *const Unaligned<T>) -> Self::Vector;

    /// `a * b + sum`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;

    /// See [`pinned`].
    #[inline(always)]
    fn pinned(self, sums: Self::Vector) -> Self::Vector {
        sums
    }

    /// Writes as many lanes as there is room for, or adds them to what is there.
    fn put(self, sums: Self::Vector, target: &mut [T], adds: bool);

    fn total(self, sums: Self::Vector) -> T;

    /// Only a hint, so it may point anywhere.
    fn prefetch(self, address: *const Unaligned<T>);
}

#[derive(Clone, Copy)]
pub struct Singles<I>(pub I);

impl<I: Isa> Lanes<f32> for Singles<I> {
    type Vector = I::F32;

    // AVX-512 and Arm have 32 registers, and the others 16.
    const WIDEST: usize = if size_of::<I::F32>() == 64 || cfg!(target_arch = "aarch64") { 4 } else { 2 };
    const IS_TUNED: bool = true;

    #[inline(always)]
    fn splat(self, value: f32) -> I::F32 {
        self.0.f32().splat(value)
    }

    #[inline(always)]
    unsafe fn load(self, source: *const Unaligned<f32>) -> I::F32 {
        // SAFETY: the caller vouches for the bytes, and any bits make a vector of floats.
        unsafe { source.cast::<I::F32>().read_unaligned() }
    }

    #[inline(always)]
    fn mul_add(self, a: I::F32, b: I::F32, sum: I::F32) -> I::F32 {
        self.0.f32().mul_add(a, b, sum)
    }

    #[inline(always)]
    fn pinned(self, sums: I::F32) -> I::F32 {
        pinned(self.0, sums)
    }

    #[inline(always)]
    fn put(self, sums: I::F32, target: &mut [f32], adds: bool) {
        store_some(self.0, if adds { self.0.f32().add(load_some(self.0, target), sums) } else { sums }, target);
    }

    #[inline(always)]
    fn total(self, sums: I::F32) -> f32 {
        self.0.f32().sum(sums)
    }

    #[inline(always)]
    fn prefetch(self, address: *const Unaligned<f32>) {
        self.0.f32().prefetch(address.cast());
    }
}

#[derive(Clone, Copy)]
pub struct Arrays<I, const N: usize>(pub I);

impl<I: Isa, T: Accumulator, const N: usize> Lanes<T> for Arrays<I, N> {
    type Vector = [T; N];

    const WIDEST: usize = if size_of::<I::F32>() == 64 { 2 } else { 1 };
    const IS_TUNED: bool = false;

    #[inline(always)]
    fn splat(self, value: T) -> [T; N] {
        [value; N]
    }

    #[inline(always)]
    unsafe fn load(self, source: *const Unaligned<T>) -> [T; N] {
        // SAFETY: the caller vouches for the bytes, and a factor is plain data.
        unsafe { source.cast::<[T; N]>().read_unaligned() }
    }

    #[inline(always)]
    fn mul_add(self, a: [T; N], b: [T; N], mut sum: [T; N]) -> [T; N] {
        let is_fused = size_of::<I::F32>() > 16 || cfg!(target_arch = "aarch64");
        for lane in 0..N {
            sum[lane] = if is_fused { a[lane].fused(b[lane], sum[lane]) } else { a[lane] * b[lane] + sum[lane] };
        }
        sum
    }

    #[inline(always)]
    fn put(self, sums: [T; N], target: &mut [T], adds: bool) {
        target.iter_mut().zip(&sums).for_each(|(value, &sum)| *value = if adds { *value + sum } else { sum });
    }

    #[inline(always)]
    fn total(self, sums: [T; N]) -> T {
        sums.into_iter().fold(T::zeroed(), |total, sum| total + sum)
    }

    #[inline(always)]
    fn prefetch(self, address: *const Unaligned<T>) {
        self.0.f32().prefetch(address.cast());
    }
}
