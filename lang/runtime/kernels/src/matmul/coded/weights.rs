//! The matrices of quantised weights that a product can read where they lie.

use std::marker::PhantomData;

use cg_tensor::blocks::{Format, GROUP, Group, Halves, halves, lanes};

use crate::simd::prefetch_far;

/// In bytes. The processor's own fetching ahead stops at the end of each page.
const LEAD: usize = 2048;

pub trait Weights: Copy + Sync {
    const HAS_OFFSETS: bool;

    /// Visits the first `count` groups of one row or two. Each comes with its position, and which of `rows` it is in.
    fn each_group<const N: usize>(self, rows: [usize; N], count: usize, visit: impl FnMut(usize, usize, Group));
}

/// Rows of GGUF's blocks.
pub struct Blocks<'a, F> {
    bytes: &'a [u8],
    /// The bytes from one row to the next.
    pitch: usize,
    halves: &'a Halves,
    format: PhantomData<fn(F)>,
}

impl<F> Copy for Blocks<'_, F> {}

impl<F> Clone for Blocks<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, F: Format> Blocks<'a, F> {
    /// `first` and `stride` count elements.
    pub fn new(bytes: &'a [u8], first: usize, stride: usize) -> Self {
        let [first, pitch] = [first, stride].map(|elements| elements / F::FORMAT.elements() * F::FORMAT.bytes());
        Blocks { bytes: &bytes[first..], pitch, halves: halves(), format: PhantomData }
    }
}

impl<F: Format> Weights for Blocks<'_, F> {
    const HAS_OFFSETS: bool = F::HAS_OFFSETS;

    #[inline(always)]
    fn each_group<const N: usize>(self, rows: [usize; N], count: usize, mut visit: impl FnMut(usize, usize, Group)) {
        const { assert!(N <= 2) };
        let (groups, size) = (F::FORMAT.elements() / GROUP, F::FORMAT.bytes());
        let row = |member: usize| self.bytes[rows[member] * self.pitch..][..count / groups * size].chunks_exact(size);
        for (at, blocks) in row(0).zip(row(N - 1)).map(<[_; 2]>::from).enumerate() {
            for block in &blocks[..N] {
                (0..size).step_by(64).for_each(|line| prefetch_far(block.as_ptr().wrapping_add(LEAD + line)));
            }
            // With a constant index, the place of each field is known.
            macro_rules! visit_groups {
                ($($index:literal)*) => {$(
                    if $index < groups {
                        visit(at * groups + $index, 0, F::group(blocks[0], $index, self.halves));
                        if N == 2 {
                            visit(at * groups + $index, 1, F::group(blocks[1], $index, self.halves));
                        }
                    }
                )*};
            }
            visit_groups!(0 1 2 3 4 5 6 7);
        }
    }
}

/// As `MatMulNBits` has them: codes of `BITS` bits, the lowest first, and a scale and a zero point for each block.
#[derive(Clone, Copy)]
pub struct Codes<'a, const BITS: usize> {
    pub codes: &'a [u8],
    pub scales: &'a [f32],
    /// They are packed as the codes are, and each row starts a new byte.
    pub zero_points: Option<&'a [u8]>,
    /// The blocks in a row, and the groups in a block.
    pub sizes: [usize; 2],
}

impl<const BITS: usize> Weights for Codes<'_, BITS> {
    const HAS_OFFSETS: bool = false;

    #[inline(always)]
    fn each_group<const N: usize>(self, rows: [usize; N], count: usize, mut visit: impl FnMut(usize, usize, Group)) {
        for (member, row) in rows.into_iter().enumerate() {
            self.each_in_row(
                row,
                count,
                #[inline(always)]
                |at, group| visit(at, member, group),
            );
        }
    }
}

impl<const BITS: usize> Codes<'_, BITS> {
    #[inline(always)]
    fn each_in_row(self, row: usize, count: usize, mut visit: impl FnMut(usize, Group)) {
        let ([blocks, groups], size) = (self.sizes, GROUP * BITS / 8);
        let field = |bytes: &[u8], at: usize| i16::from(bytes[at * BITS / 8]) >> (at * BITS % 8) & ((1 << BITS) - 1);
        let zero_points = self.zero_points.map(|all| &all[row * (blocks * BITS).div_ceil(8)..]);
        let (scales, mut block, mut left) = (&self.scales[row * blocks..][..blocks], 0, groups);
        for (at, bytes) in self.codes[row * blocks * groups * size..][..count * size].chunks_exact(size).enumerate() {
            prefetch_far(bytes.as_ptr().wrapping_add(LEAD));
            let zero = zero_points.map_or(1 << (BITS - 1), |all| field(all, block));
            let codes = match BITS {
                8 => lanes(|half, lane| i16::from(bytes[GROUP / 2 * half + lane])),
                // Each byte becomes a pair of lanes.
                _ => bytemuck::cast::<[u32; GROUP / 2], _>(std::array::from_fn(|at| {
                    (u32::from(bytes[at]) | u32::from(bytes[at]) << 12) & 0xf000f
                })),
            };
            visit(at, Group::new(lanes(|half, lane| codes[half][lane] - zero), scales[block], 0.0));
            (block, left) = if left == 1 { (block + 1, groups) } else { (block, left - 1) };
        }
    }
}
