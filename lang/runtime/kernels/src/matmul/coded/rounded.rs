//! The left factor of a product with quantised weights, rounded in groups.

use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{cast_slice, cast_slice_mut};
use cg_tensor::Block;
use cg_tensor::blocks::GROUP;
use cg_types::DType;

use crate::reader::{Reader, Rooms};
use crate::simd::vectorized;
use crate::{Context, Result, Tensor};

/// The greatest code. 32 of them times the greatest integer of a weight just fit an `i32`.
const LIMIT: f32 = 16383.0;
/// In words of four bytes, for each group of a row: its codes, its scale, and the sum of each half.
const WORDS: usize = GROUP / 2 + 3;

/// Panels of rows that lie abreast: the same pair of codes, or scale, or sum, of each row in turn.
pub struct Rounded {
    panels: Block,
    abreast: usize,
    pub groups: usize,
}

impl Rounded {
    /// `None` if the matrix has a NaN or an infinity.
    pub fn new(context: &Context, x: &Tensor, abreast: usize) -> Result<Option<Rounded>> {
        let (rows, depth, is_finite) = (x.shape()[0], x.shape()[1], AtomicBool::new(true));
        let (groups, reader) = (depth / GROUP, Reader::new(x, x.layout(), DType::F32));
        let mut panels = context.scratch::<u32>(rows.next_multiple_of(abreast) * groups * WORDS)?;
        context.for_each_chunk(panels.items_mut::<u32>(), abreast * groups * WORDS, 2 * x.len(), &|index, panel| {
            let (mut rooms, count) = (Rooms::default(), abreast.min(rows - index * abreast));
            if count < abreast {
                panel.fill(0);
            }
            let (pairs, rest) = panel.split_at_mut(abreast * depth / 2);
            let (scales, sums) = cast_slice_mut::<u32, f32>(rest).split_at_mut(abreast * groups);
            for row in 0..count {
                let start = (index * abreast + row) * depth;
                let values = cast_slice::<u8, f32>(reader.read(start..start + depth, &mut rooms)).as_chunks().0;
                vectorized(
                    #[inline(always)]
                    || {
                        for (at, values) in values.iter().enumerate() {
                            let (codes, scale) = round(values);
                            if !scale.is_finite() {
                                is_finite.store(false, Ordering::Relaxed);
                            }
                            let own = pairs[at * GROUP / 2 * abreast + row..].iter_mut().step_by(abreast);
                            own.zip(bytemuck::cast::<_, [u32; GROUP / 2]>(codes))
                                .for_each(|(target, pair)| *target = pair);
                            scales[at * abreast + row] = scale;
                            for (half, codes) in codes.chunks_exact(GROUP / 2).enumerate() {
                                sums[(2 * at + half) * abreast + row] =
                                    scale * codes.iter().map(|&it| i32::from(it)).sum::<i32>() as f32;
                            }
                        }
                    },
                );
            }
            Ok(())
        })?;
        Ok(is_finite.into_inner().then_some(Rounded { panels, abreast, groups }))
    }

    /// Its codes, its scales and its sums.
    #[inline(always)]
    pub fn panel(&self, index: usize) -> (&[i16], &[f32], &[f32]) {
        let count = self.abreast * self.groups;
        let (pairs, rest) =
            self.panels.items::<u32>()[index * count * WORDS..][..count * WORDS].split_at(count * GROUP / 2);
        let (scales, sums) = cast_slice(rest).split_at(count);
        (cast_slice(pairs), scales, sums)
    }
}

#[inline(always)]
fn round(values: &[f32; GROUP]) -> ([i16; GROUP], f32) {
    /// Adding it rounds to an integer, which is then in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    // By their bits, a NaN is greater than any number.
    let greatest = f32::from_bits(values.iter().fold(0, |most, value| most.max(value.abs().to_bits())));
    let inverse = (LIMIT / greatest).min(f32::MAX);
    let mut codes = [0; GROUP];
    codes.iter_mut().zip(values).for_each(|(code, value)| *code = (value * inverse + ROUNDER).to_bits() as i16);
    (codes, if greatest.is_finite() { inverse.recip() } else { greatest })
}
