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

/// Asks for a cache line in the L2 cache, where it displaces nothing that is in use. It may point anywhere.
#[inline(always)]
pub fn prefetch_far<T>(address: *const T) {
    // SAFETY: every such processor has the instruction, and it never faults.
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A vector from the start of `values`, which is filled up with zeros if they are too few.
#[inline(always)]
pub fn load_some<I: Isa>(isa: I, values: &[f32]) -> I::F32 {
    let ops = isa.f32();
    if values.len() >= ops.len() {
        return ops.load(values);
    }
    // SAFETY: the mask leaves out the lanes past the end.
    #[allow(unsafe_code)]
    unsafe {
        ops.load_ptr_mask(values.as_ptr(), first_lanes(isa, values.len()))
    }
}

/// Writes as many lanes as there is room for.
#[inline(always)]
pub fn store_some<I: Isa>(isa: I, vector: I::F32, target: &mut [f32]) {
    let ops = isa.f32();
    if target.len() >= ops.len() {
        return ops.store(vector, target);
    }
    // SAFETY: the mask leaves out the lanes past the end.
    #[allow(unsafe_code)]
    unsafe {
        ops.store_ptr_mask(vector, target.as_mut_ptr(), first_lanes(isa, target.len()));
    }
}

/// One comparison, where the library's has a loop.
#[inline(always)]
pub fn first_lanes<I: Isa>(isa: I, count: usize) -> I::M32 {
    const POSITIONS: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    isa.i32().gt(isa.i32().splat(count as i32), isa.i32().load(&POSITIONS))
}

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
            let (rest, present) = (load_some(isa, vectors.remainder()), first_lanes(isa, vectors.remainder().len()));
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
    if !vectors.remainder().is_empty() {
        let (rest, present) = (load_some(isa, vectors.remainder()), first_lanes(isa, vectors.remainder().len()));
        lanes = ops.select(ops.max(rest, lanes), lanes, present);
    }
    let (mut lanes, mut half) = (lanes.to_array(), ops.len() / 2);
    while half > 0 {
        for lane in 0..half {
            lanes[lane] = if lanes[lane + half] > lanes[lane] { lanes[lane + half] } else { lanes[lane] };
        }
        half /= 2;
    }
    lanes[0]
}

/// The sum of the products of each pair of neighbouring lanes.
#[inline(always)]
pub fn pair_products<I: Isa>(isa: I, a: I::I16, b: I::I16) -> I::I32 {
    // SAFETY: only AVX2 has vectors of 32 bytes, and only AVX-512, with its word instructions, has those of 64. A value
    // of `I` shows that the processor has them. Vectors of one size hold any bits.
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    unsafe {
        use std::arch::x86_64::{_mm256_madd_epi16, _mm512_madd_epi16};
        use std::mem::transmute_copy as bits;
        match size_of::<I::I16>() {
            32 => return bits(&_mm256_madd_epi16(bits(&a), bits(&b))),
            64 => return bits(&_mm512_madd_epi16(bits(&a), bits(&b))),
            _ => {}
        }
    }
    let (a, b, mut sums) = (a.to_array(), b.to_array(), isa.i32().zero().to_array());
    let product = |lane: usize| i32::from(a[lane]) * i32::from(b[lane]);
    (0..isa.i32().len()).for_each(|lane| sums[lane] = product(2 * lane).wrapping_add(product(2 * lane + 1)));
    isa.i32().load(sums.as_ref())
}

/// The same vector, which the compiler has to work out here and now. In an unrolled loop it would otherwise start on
/// later steps first, and run out of AVX2's 16 registers.
#[inline(always)]
#[allow(unsafe_code)]
pub fn pinned<I: Isa>(_: I, vector: I::F32) -> I::F32 {
    #[cfg(target_arch = "x86_64")]
    if size_of::<I::F32>() == 32 {
        use std::arch::x86_64::__m256;
        use std::mem::transmute_copy as bits;

        #[inline]
        #[target_feature(enable = "avx")]
        fn in_register(mut vector: __m256) -> __m256 {
            // SAFETY: it has no instruction.
            unsafe { std::arch::asm!("/* {} */", inout(ymm_reg) vector, options(nostack, preserves_flags)) };
            vector
        }
        // SAFETY: as in `pair_products`.
        return unsafe { bits(&in_register(bits(&vector))) };
    }
    vector
}

/// Replaces each value with `function` of it and the items of `a` and `b` at its position. It is for rows of a few
/// vectors, which a plain loop would take one element at a time.
#[inline(always)]
pub fn by_vectors<T: Copy>(values: &mut [T], a: &[f32], b: &[f32], function: impl Fn(T, f32, f32) -> T) {
    let (len, (vectors, rest)) = (values.len(), values.as_chunks_mut::<8>());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<8>(), b[..len].as_chunks::<8>());
    for ((vector, a), b) in vectors.iter_mut().zip(a).zip(b) {
        let (own, a, b) = (*vector, *a, *b);
        *vector = std::array::from_fn(
            #[inline(always)]
            |lane| function(own[lane], a[lane], b[lane]),
        );
        // Otherwise the compiler would vectorise across these steps, and gather each lane.
        std::hint::black_box(());
    }
    rest.iter_mut().zip(a_rest).zip(b_rest).for_each(|((value, &a), &b)| *value = function(*value, a, b));
}
