//! Products with quantised weights, in integers.
//!
//! The left factor is rounded to 15 bits in groups of 32, so that a multiplication of 16-bit lanes serves every format.
//! That costs no more than llama.cpp's 8 bits do, and a group's sum still fits 32.
#![allow(clippy::needless_range_loop, reason = "counted loops unroll, which keeps the sums in registers")]

pub mod decoded;
mod rounded;
mod weights;

use bytemuck::cast_slice_mut;
use cg_tensor::blocks::GROUP;
use cg_types::DType;
use rounded::Rounded;
use rten_simd::ops::{BitOps, NumOps, ToFloat};
use rten_simd::{Isa, Simd, SimdOp};
pub use weights::{Blocks, Codes, Weights};

use super::stacks::{Finisher, lines_to_a_task};
use super::{Lines, Strips, Tiling};
use crate::simd::{pair_products, pinned, vector_bits};
use crate::{Context, Result, Tensor};

/// The rows of weights that are multiplied together.
const TOGETHER: usize = 4;
/// With fewer rows on the left, the weights are not worth unpacking to memory.
const MANY: usize = 5;

/// `x @ transpose(weights)` for a matrix `x`, in the given `shape`; or `None` if `x` has a NaN or an infinity.
pub fn multiply<W: Weights>(
    context: &Context,
    x: &Tensor,
    weights: W,
    shape: &[usize],
    finish: Finisher<f32>,
) -> Result<Option<Tensor>> {
    let (rows, depth, columns) = (x.shape()[0], x.shape()[1], shape[shape.len() - 1]);
    let abreast = if rows < MANY { 1 } else { vector_bits() / 16 };
    let Some(rounded) = Rounded::new(context, x, abreast)? else { return Ok(None) };
    let (height, width) =
        if abreast == 1 { (rows, lines_to_a_task(columns, depth).next_multiple_of(16)) } else { (512, 32) };
    let tiling = Tiling { rows, height, strips: Strips::Even { columns, width } };
    let result = context.build(DType::F32, shape, |bytes| {
        tiling.run(context, cast_slice_mut(bytes), depth / 2, &|mut tile| {
            let (first, target) =
                ([tile.rows.start, tile.columns.start], tile.lines.part(0..tile.rows.len(), 0..tile.columns.len()));
            if abreast == 1 {
                Dots { rounded: &rounded, weights, first, target }.dispatch();
            } else {
                let count = tile.columns.len().next_multiple_of(TOGETHER) * depth / GROUP;
                let (mut codes, mut scales) =
                    (context.scratch::<[i16; GROUP]>(count)?, context.scratch::<[f32; 3]>(count)?);
                Panels {
                    rounded: &rounded,
                    weights,
                    first,
                    target,
                    codes: codes.items_mut(),
                    scales: scales.items_mut(),
                }
                .dispatch();
            }
            finish(&mut tile);
            Ok(())
        })
    });
    result.map(Some)
}

/// Each group of weights is unpacked in registers, and the vectors run along the sum.
struct Dots<'a, W> {
    rounded: &'a Rounded,
    weights: W,
    /// The row and the column of the target's first element.
    first: [usize; 2],
    target: Lines<'a, f32>,
}

impl<W: Weights> SimdOp for Dots<'_, W> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let (words, ints, floats) = (isa.i16(), isa.i32(), isa.f32());
        for row in 0..self.target.count() {
            let (codes, scales, sums) = self.rounded.panel(self.first[0] + row);
            let (codes, sums) =
                (&codes.as_chunks::<GROUP>().0[..scales.len()], &sums.as_chunks::<2>().0[..scales.len()]);
            // Two rows of weights go together. They lie far apart, so that each is part of one long run through memory.
            let (width, line) = (self.target.width(), self.target.line(row));
            for columns in (0..width.div_ceil(2)).map(|column| [column, column + width / 2]) {
                let (mut totals, mut offsets) = ([floats.zero(); 2], [[0.0; 2]; 2]);
                self.weights.each_group(
                    columns.map(|column| self.first[1] + column),
                    scales.len(),
                    #[inline(always)]
                    |at, member, group| {
                        let (integers, mut sum) = (group.integers(), ints.zero());
                        for lane in (0..GROUP).step_by(words.len()) {
                            let (weight, term) =
                                (words.load(&integers.as_flattened()[lane..]), words.load(&codes[at][lane..]));
                            sum = ints.add(sum, pair_products(isa, weight, term));
                        }
                        let scale = floats.mul(floats.splat(group.scale), pinned(isa, floats.splat(scales[at])));
                        totals[member] = floats.mul_add(ints.to_float(sum).same_cast(), scale, totals[member]);
                        if W::HAS_OFFSETS {
                            offsets[member] =
                                [0, 1].map(|half| offsets[member][half] + group.offsets[half] * sums[at][half]);
                        }
                    },
                );
                for member in 0..2 {
                    line[columns[member]] = floats.sum(totals[member]) + offsets[member][0] + offsets[member][1];
                }
            }
        }
    }
}

/// The weights of a tile are unpacked once, and the vectors run across the rows of the left factor.
struct Panels<'a, W> {
    rounded: &'a Rounded,
    weights: W,
    first: [usize; 2],
    target: Lines<'a, f32>,
    /// For each set of rows, each group, and each row of the set: its integers in pairs; and its scale and two offsets.
    codes: &'a mut [[[i32; GROUP / 2]; TOGETHER]],
    scales: &'a mut [[[f32; 3]; TOGETHER]],
}

impl<W: Weights> SimdOp for Panels<'_, W> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let (words, ints, floats, groups) = (isa.i16(), isa.i32(), isa.f32(), self.rounded.groups);
        let (lanes, columns) = (floats.len(), self.target.width());
        for column in 0..columns.next_multiple_of(TOGETHER) {
            let (start, member) = (column / TOGETHER * groups, column % TOGETHER);
            self.weights.each_group(
                [self.first[1] + column.min(columns - 1)],
                groups,
                #[inline(always)]
                |at, _, group| {
                    self.codes[start + at][member] = bytemuck::cast(group.integers());
                    self.scales[start + at][member] = [group.scale, group.offsets[0], group.offsets[1]];
                },
            );
        }
        for top in (0..self.target.count()).step_by(2 * lanes) {
            let (terms, scales, sums) = self.rounded.panel((self.first[0] + top) / (2 * lanes));
            for (set, (codes, factors)) in self.codes.chunks(groups).zip(self.scales.chunks(groups)).enumerate() {
                let mut totals = [[floats.zero(); 2]; TOGETHER];
                let sides = scales.chunks_exact(2 * lanes).zip(sums.chunks_exact(4 * lanes));
                let groups = terms.chunks_exact(GROUP * 2 * lanes).zip(sides).zip(codes.iter().zip(factors));
                for ((terms, (scales, sums)), (pairs, factors)) in groups {
                    let mut products = [[ints.zero(); 2]; TOGETHER];
                    for (step, terms) in (0..GROUP / 2).zip(terms.chunks_exact(4 * lanes)) {
                        let terms = [words.load(terms), words.load(&terms[2 * lanes..])];
                        for member in 0..TOGETHER {
                            let pair: I::I16 = ints.splat(pairs[member][step]).reinterpret_cast();
                            for side in 0..2 {
                                products[member][side] =
                                    ints.add(products[member][side], pair_products(isa, pair, terms[side]));
                            }
                        }
                    }
                    for side in 0..2 {
                        let scale = floats.load(&scales[side * lanes..]);
                        for member in 0..TOGETHER {
                            let ([own, offsets @ ..], total) = (factors[member], &mut totals[member][side]);
                            let product = ints.to_float(products[member][side]).same_cast();
                            *total = floats.mul_add(product, floats.mul(scale, floats.splat(own)), *total);
                            for half in (0..2).filter(|_| W::HAS_OFFSETS) {
                                let sum = floats.load(&sums[(2 * half + side) * lanes..]);
                                *total = floats.mul_add(sum, floats.splat(offsets[half]), *total);
                            }
                        }
                    }
                }
                let mut found = [[0.0; 32]; TOGETHER];
                for at in 0..2 * TOGETHER {
                    floats.store(totals[at / 2][at % 2], &mut found[at / 2][at % 2 * lanes..]);
                }
                for row in 0..(2 * lanes).min(self.target.count() - top) {
                    let line = &mut self.target.line(top + row)[set * TOGETHER..];
                    line.iter_mut().zip(&found).for_each(|(target, found)| *target = found[row]);
                }
            }
        }
    }
}
