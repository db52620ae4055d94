//! Words that hold several small integers along the sum, so that one instruction does several steps of a product.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Add, Mul};

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};
use cg_types::DType;
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, Simd};

use super::lanes::{Lanes, Singles};
use super::{Accumulator, Unaligned};
use crate::simd::{load_some, pair_products, pinned, store_some, vector_bits};

/// How a word holds its integers. Those on the left are unsigned bytes, and those on the right are signed.
pub trait Packing: Copy + Send + Sync + 'static {
    /// The integers in a word.
    const COUNT: usize;

    fn dot(a: i32, b: i32) -> i32;

    /// Adds [`Packing::dot`] of each lane to `sum`.
    fn add_dots<I: Isa>(isa: I, a: I::I32, b: I::I32, sum: I::I32) -> I::I32;
}

/// Two integers of 16 bits, which serves any weights on any processor.
#[derive(Clone, Copy)]
pub struct Pairs;

/// Four bytes. It has to be chosen by [`Quads::serve`].
#[derive(Clone, Copy)]
pub struct Quads<const VNNI: bool>;

impl Packing for Pairs {
    const COUNT: usize = 2;

    fn dot(a: i32, b: i32) -> i32 {
        cast::<_, [i16; 2]>(a).into_iter().zip(cast::<_, [i16; 2]>(b)).map(|(a, b)| i32::from(a) * i32::from(b)).sum()
    }

    #[inline(always)]
    fn add_dots<I: Isa>(isa: I, a: I::I32, b: I::I32, sum: I::I32) -> I::I32 {
        isa.i32().add(sum, pair_products(isa, a.reinterpret_cast(), b.reinterpret_cast()))
    }
}

impl<const VNNI: bool> Quads<VNNI> {
    /// Whether this processor has the instructions, and they are exact for weights from `least` to `most`.
    pub fn serve(least: i16, most: i16) -> bool {
        // Without VNNI, the sum of two products saturates at 16 bits.
        let fits = if VNNI { least >= -128 && most <= 127 } else { least >= -64 && most <= 64 };
        fits && vector_bits() >= 256 && (!VNNI || has_vnni())
    }
}

fn has_vnni() -> bool {
    #[cfg(target_arch = "x86_64")]
    return if vector_bits() == 512 {
        is_x86_feature_detected!("avx512vnni")
    } else {
        is_x86_feature_detected!("avxvnni")
    };
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl<const VNNI: bool> Packing for Quads<VNNI> {
    const COUNT: usize = 4;

    fn dot(a: i32, b: i32) -> i32 {
        cast::<_, [u8; 4]>(a).into_iter().zip(cast::<_, [i8; 4]>(b)).map(|(a, b)| i32::from(a) * i32::from(b)).sum()
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn add_dots<I: Isa>(isa: I, a: I::I32, b: I::I32, sum: I::I32) -> I::I32 {
        // SAFETY: as in `pair_products`, the size of a vector shows its instruction set. `serve` has looked for VNNI.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            use std::arch::x86_64::{_mm256_maddubs_epi16, _mm512_maddubs_epi16};
            use std::mem::transmute_copy as bits;
            let widened = |pairs: I::I16| isa.i32().add(sum, pair_products(isa, pairs, isa.i16().splat(1)));
            match (size_of::<I::I32>(), VNNI) {
                (32, false) => return widened(bits(&_mm256_maddubs_epi16(bits(&a), bits(&b)))),
                (64, false) => return widened(bits(&_mm512_maddubs_epi16(bits(&a), bits(&b)))),
                (32, true) => return bits(&vnni::dots_256(bits(&sum), bits(&a), bits(&b))),
                (64, true) => return bits(&vnni::dots_512(bits(&sum), bits(&a), bits(&b))),
                _ => {}
            }
        }
        unreachable!("only AVX2 and AVX-512 are given quads")
    }
}

/// The intrinsics would not be inlined into loops that are compiled for processors without VNNI too.
#[cfg(target_arch = "x86_64")]
mod vnni {
    use std::arch::asm;
    use std::arch::x86_64::{__m256i, __m512i};

    /// # Safety
    ///
    /// The processor has to have AVX-VNNI.
    #[inline]
    #[target_feature(enable = "avx")]
    pub unsafe fn dots_256(mut sum: __m256i, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: it touches only these registers.
        unsafe {
            asm!(
                "{{vex}} vpdpbusd {}, {}, {}",
                inout(ymm_reg) sum, in(ymm_reg) a, in(ymm_reg) b,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sum
    }

    /// # Safety
    ///
    /// The processor has to have AVX-512 VNNI.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub unsafe fn dots_512(mut sum: __m512i, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: it touches only these registers.
        unsafe {
            asm!(
                "vpdpbusd {}, {}, {}",
                inout(zmm_reg) sum, in(zmm_reg) a, in(zmm_reg) b,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sum
    }
}

/// As a factor, it is packed. As a sum, it is one integer of 32 bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Word<P>(i32, PhantomData<P>);

// SAFETY: it is an `i32`.
unsafe impl<P: Packing> Zeroable for Word<P> {}
// SAFETY: as above.
unsafe impl<P: Packing> Pod for Word<P> {}

impl<P> Add for Word<P> {
    type Output = Word<P>;

    fn add(self, other: Word<P>) -> Word<P> {
        Word(self.0.wrapping_add(other.0), PhantomData)
    }
}

impl<P: Packing> Mul for Word<P> {
    type Output = Word<P>;

    fn mul(self, other: Word<P>) -> Word<P> {
        Word(P::dot(self.0, other.0), PhantomData)
    }
}

impl<P: Packing> Accumulator for Word<P> {
    const DTYPE: DType = DType::I32;

    #[inline(always)]
    fn lanes<I: Isa>(isa: I) -> impl Lanes<Self> {
        Words(isa)
    }
}

#[derive(Clone, Copy)]
struct Words<I>(I);

impl<I: Isa, P: Packing> Lanes<Word<P>> for Words<I> {
    type Vector = I::I32;

    const WIDEST: usize = <Singles<I> as Lanes<f32>>::WIDEST;
    const IS_TUNED: bool = true;

    #[inline(always)]
    fn splat(self, value: Word<P>) -> I::I32 {
        self.0.i32().splat(value.0)
    }

    #[inline(always)]
    unsafe fn load(self, source: *const Unaligned<Word<P>>) -> I::I32 {
        // SAFETY: the caller vouches for the bytes, and any bits make a vector of integers.
        unsafe { source.cast::<I::I32>().read_unaligned() }
    }

    #[inline(always)]
    fn mul_add(self, a: I::I32, b: I::I32, sum: I::I32) -> I::I32 {
        P::add_dots(self.0, a, b, sum)
    }

    #[inline(always)]
    fn pinned(self, sums: I::I32) -> I::I32 {
        pinned(self.0, sums.reinterpret_cast()).reinterpret_cast()
    }

    #[inline(always)]
    fn put(self, sums: I::I32, target: &mut [Word<P>], adds: bool) {
        let (ops, target) = (self.0.i32(), cast_slice_mut::<_, f32>(target));
        let sums = if adds { ops.add(load_some(self.0, target).reinterpret_cast(), sums) } else { sums };
        store_some(self.0, sums.reinterpret_cast(), target);
    }

    #[inline(always)]
    fn total(self, sums: I::I32) -> Word<P> {
        cast(sums.to_array().as_ref().iter().fold(0i32, |total, &sum| total.wrapping_add(sum)))
    }

    #[inline(always)]
    fn prefetch(self, address: *const Unaligned<Word<P>>) {
        self.0.f32().prefetch(address.cast());
    }
}
