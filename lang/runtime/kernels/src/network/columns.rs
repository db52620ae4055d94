//! A layer norm down the columns of matrices, which is an instance norm of images whose channels lie last.

use bytemuck::cast_slice_mut;
use cg_types::DType;

use crate::movement::{cast, owned};
use crate::reader::CHUNK;
use crate::simd::{by_vectors, vectorized};
use crate::{Context, Result, Tensor};

/// Fewer columns than this do not fill a vector.
pub const FEWEST: usize = 8;
/// So many terms are added in a row.
const ROWS: usize = 64;

/// `x` is `[matrices, rows, columns]`, and not empty.
pub fn layer_norm(context: &Context, x: Tensor, scale: f32, bias: f32, eps: f32) -> Result<Tensor> {
    let (dtype, width, len) = (x.dtype(), x.shape()[2], x.shape()[1] * x.shape()[2]);
    let mut x = owned(context, x, DType::F32)?;
    for matrix in cast_slice_mut::<u8, f32>(x.elements_mut().expect("it is owned")).chunks_mut(len) {
        let means = column_means(context, matrix, &vec![0.0; width], |x, _| x)?;
        let variances = column_means(context, matrix, &means, |x, mean| (x - mean) * (x - mean))?;
        let factors: Vec<f32> = variances.iter().map(|variance| (variance + eps).sqrt().recip()).collect();
        context.for_each_chunk(matrix, CHUNK.next_multiple_of(width), len, &|_, rows| {
            vectorized(
                #[inline(always)]
                || {
                    for row in rows.chunks_exact_mut(width) {
                        by_vectors(row, &means, &factors, |x, mean, factor| (x - mean) * factor * scale + bias);
                    }
                },
            );
            Ok(())
        })?;
    }
    cast(context, x, dtype)
}

/// Of `term` of each element and its column's entry in `given`. Blocks of rows are added up in `f64`.
fn column_means(
    context: &Context,
    matrix: &[f32],
    given: &[f32],
    term: impl Fn(f32, f32) -> f32 + Sync,
) -> Result<Vec<f32>> {
    let (width, rows) = (given.len(), matrix.len() / given.len());
    let (mut sums, step) = (vec![0.0; rows.div_ceil(ROWS) * width], CHUNK.div_ceil(ROWS * width));
    context.for_each_chunk(&mut sums, step * width, matrix.len(), &|task, sums| {
        vectorized(
            #[inline(always)]
            || {
                for (sums, block) in
                    sums.chunks_mut(width).zip(matrix[task * step * ROWS * width..].chunks(ROWS * width))
                {
                    for row in block.chunks_exact(width) {
                        by_vectors(sums, row, given, |sum, x, given| sum + term(x, given));
                    }
                }
            },
        );
        Ok(())
    })?;
    let total = |column: usize| sums[column..].iter().step_by(width).map(|&sum| f64::from(sum)).sum::<f64>();
    Ok((0..width).map(|column| (total(column) / rows as f64) as f32).collect())
}
