//! Products with quantised weights in `f32`, for where the left factor must not be rounded.

use bytemuck::{cast, cast_slice_mut};
use cg_tensor::blocks::GROUP;
use cg_types::DType;

use super::Weights;
use crate::matmul::multiply::FEW;
use crate::matmul::{Matrix, STRIP, Strips, Tiling, band_height};
use crate::movement::contiguous;
use crate::reader::pieces;
use crate::simd::vectorized;
use crate::{Context, Result, Tensor, matmul};

/// `x @ transpose(weights)` for a matrix `x`, in the given `shape`. Only as many weights are decoded as fit the cache.
pub fn multiply<W: Weights>(context: &Context, x: Tensor, weights: W, shape: &[usize]) -> Result<Tensor> {
    const { assert!(!W::HAS_OFFSETS) };
    let (x, columns) = (contiguous(context, x, DType::F32)?, shape[shape.len() - 1]);
    let a @ Matrix { rows, columns: depth, .. } = Matrix::row_major(x.elements::<f32>()?, x.shape()[1]);
    let (height, together) =
        (band_height(context, columns.div_ceil(STRIP), rows, 512), if rows <= FEW { 4 } else { STRIP });
    context.build(DType::F32, shape, |bytes| {
        let tiling = Tiling { rows, height, strips: Strips::Even { columns, width: STRIP } };
        tiling.run(context, cast_slice_mut(bytes), depth / 2, &|mut tile| {
            let mut room = context.scratch::<f32>(together * depth)?;
            for part in pieces(0..tile.columns.len(), together) {
                let decoded = &mut room.items_mut::<f32>()[..part.len() * depth];
                decode(weights, tile.columns.start + part.start, depth / GROUP, cast_slice_mut(decoded));
                let (b, mut target) = (Matrix::row_major(decoded, depth), tile.lines.part(0..tile.rows.len(), part));
                matmul::multiply(context, a.slice_rows(tile.rows.clone()), b.transposed(), &mut target)?;
            }
            Ok(())
        })
    })
}

/// Fills `target` with rows of this many `groups`, from the `first`.
fn decode(weights: impl Weights, first: usize, groups: usize, target: &mut [[f32; GROUP]]) {
    vectorized(
        #[inline(always)]
        || {
            for (row, line) in (first..).zip(target.chunks_exact_mut(groups)) {
                weights.each_group(
                    [row],
                    groups,
                    #[inline(always)]
                    |at, _, group| {
                        let codes = cast::<_, [i16; GROUP]>(group.integers());
                        line[at].iter_mut().zip(codes).for_each(|(it, code)| *it = f32::from(code) * group.scale);
                    },
                );
            }
        },
    );
}
