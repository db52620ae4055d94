//! The inner loops of each reduction, in each type that arithmetic is done in.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cg_ir::Reduction::{self, *};
use cg_tensor::{Flag, maximum, minimum};
use cg_types::DType;
use num_complex::Complex64;

use crate::simd::vectorized;

/// Independent partial results within a row: enough to fill several vectors.
const LANES: usize = 64;

#[derive(Clone, Copy)]
pub struct Fold {
    pub dtype: DType,
    /// Reduces as many equal rows as there are results. (rows, results)
    pub rows: fn(&[u8], &mut [u8]),
    /// Combines each term of some rows into the result for its column. (terms, results)
    pub accumulate: fn(&[u8], &mut [u8]),
}

impl Fold {
    /// There is none for the reductions that give positions.
    pub fn find(kind: Reduction, dtype: DType) -> Option<Fold> {
        macro_rules! fold {
            ($T:ty, $combine:expr) => {
                Fold {
                    dtype,
                    rows: |rows, results| fold_rows::<$T>(cast_slice(rows), cast_slice_mut(results), $combine),
                    accumulate: |terms, results| accumulate::<$T>(cast_slice(terms), cast_slice_mut(results), $combine),
                }
            };
        }
        Some(match (dtype, kind) {
            (DType::Bool, Any | Max | Sum) => fold!(Flag, |a, b| Flag(a.0 | b.0)),
            (DType::Bool, All | Min | Prod) => fold!(Flag, |a, b| Flag(a.0 & b.0)),
            (DType::I64 | DType::U64, Sum) => fold!(i64, i64::wrapping_add),
            (DType::I64 | DType::U64, Prod) => fold!(i64, i64::wrapping_mul),
            (DType::I64, Max) => fold!(i64, maximum),
            (DType::I64, Min) => fold!(i64, minimum),
            (DType::U64, Max) => fold!(u64, maximum),
            (DType::U64, Min) => fold!(u64, minimum),
            (DType::F32, Sum | Mean) => fold!(f32, |a, b| a + b),
            (DType::F32, Prod) => fold!(f32, |a, b| a * b),
            (DType::F32, Max) => fold!(f32, maximum),
            (DType::F32, Min) => fold!(f32, minimum),
            (DType::F64, Sum | Mean) => fold!(f64, |a, b| a + b),
            (DType::F64, Prod) => fold!(f64, |a, b| a * b),
            (DType::F64, Max) => fold!(f64, maximum),
            (DType::F64, Min) => fold!(f64, minimum),
            (DType::C128, Sum | Mean) => fold!(Complex64, |a, b| a + b),
            (DType::C128, Prod) => fold!(Complex64, |a, b| a * b),
            _ => return None,
        })
    }
}

#[inline(always)]
fn combine_into<T: Copy>(terms: &[T], results: &mut [T], combine: impl Fn(T, T) -> T) {
    for (result, &term) in results.iter_mut().zip(terms) {
        *result = combine(*result, term);
    }
}

fn accumulate<T: Pod>(terms: &[T], results: &mut [T], combine: impl Fn(T, T) -> T) {
    vectorized(
        #[inline(always)]
        || {
            for row in terms.chunks_exact(results.len()) {
                combine_into(row, results, &combine);
            }
        },
    );
}

fn fold_rows<T: Pod>(rows: &[T], results: &mut [T], combine: impl Fn(T, T) -> T + Copy) {
    let rows = rows.chunks_exact(rows.len() / results.len());
    vectorized(
        #[inline(always)]
        || {
            for (result, row) in results.iter_mut().zip(rows) {
                let (groups, rest) = row.as_chunks::<LANES>();
                let [mut lanes, ref groups @ ..] = *groups else {
                    *result = row[1..].iter().copied().fold(row[0], combine);
                    continue;
                };
                for group in groups {
                    // In place, a maximum would become a masked store, which is slow.
                    lanes = std::array::from_fn(
                        #[inline(always)]
                        |lane| combine(lanes[lane], group[lane]),
                    );
                }
                combine_into(rest, &mut lanes, combine);
                for half in (0..LANES.ilog2()).rev() {
                    let (low, high) = lanes.split_at_mut(1 << half);
                    combine_into(high, low, combine);
                }
                *result = lanes[0];
            }
        },
    );
}
