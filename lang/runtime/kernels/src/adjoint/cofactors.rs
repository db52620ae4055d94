//! The derivatives of a product, of any order. There is no division in them, so zeros are nothing special.
//!
//! Each factor is moved by an infinitesimal `εₖ` in each direction, where `εₖ² = 0`. Such a number has a coefficient
//! for each set of directions, and the derivative is that of the whole set.

use bytemuck::cast_slice_mut;
use cg_tensor::{ensure, try_vec};
use cg_types::DType;

use super::reduced_axes;
use crate::movement::{cast, contiguous};
use crate::{Context, Result, Tensor};

/// Keeps the number of coefficients far from overflow; memory runs out first.
const MOST_DIRECTIONS: usize = 24;

/// As [`cg_ir::BinaryOp::MulOrZero`], so that a direction of zero adds nothing.
fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// See [`cg_ir::Primitive::Cofactors`].
pub fn cofactors(context: &Context, x: Tensor, directions: &[Tensor], axes: Option<&[i64]>) -> Result<Tensor> {
    let order = directions.len();
    ensure!(order <= MOST_DIRECTIONS, LimitExceeded, "a product has derivatives up to order {MOST_DIRECTIONS}");
    ensure!(!x.dtype().is_complex(), Unsupported, "a gradient cannot pass through the `prod` of complex values");
    let (dtype, is_reduced) = (x.dtype(), reduced_axes(axes, x.rank())?);
    let mut rows_last = Vec::from_iter(0..x.rank());
    rows_last.sort_by_key(|&axis| is_reduced[axis]);
    let width: usize = (0..x.rank()).filter(|&axis| is_reduced[axis]).map(|axis| x.shape()[axis]).product();
    let as_rows = |tensor: &Tensor| contiguous(context, tensor.clone().permuted(&rows_last)?, DType::F64);
    let (x, directions) = (as_rows(&x)?, directions.iter().map(as_rows).collect::<Result<Vec<_>>>()?);
    let factors = x.elements::<f64>()?;
    let directions = directions.iter().map(Tensor::elements::<f64>).collect::<Result<Vec<_>>>()?;

    let sets = 1 << order;
    let one = || (0..sets).map(|set| if set == 0 { 1.0 } else { 0.0 });
    let multiply = |product: &mut [f64], at: usize| {
        for set in (0..sets).rev() {
            let members = (0..order).filter(|direction| set >> direction & 1 == 1);
            let moved: f64 =
                members.map(|direction| times(product[set ^ 1 << direction], directions[direction][at])).sum();
            product[set] = times(product[set], factors[at]) + moved;
        }
    };
    let result = context.build(DType::F64, x.shape(), |bytes| {
        let mut before = try_vec(width.saturating_mul(sets))?;
        for (row, results) in cast_slice_mut::<u8, f64>(bytes).chunks_exact_mut(width).enumerate() {
            context.poll()?;
            let mut product = Vec::from_iter(one());
            before.clear();
            for at in 0..width {
                before.extend_from_slice(&product);
                multiply(&mut product, row * width + at);
            }
            let mut after = Vec::from_iter(one());
            for (at, before) in before.chunks_exact(sets).enumerate().rev() {
                results[at] = before.iter().zip(after.iter().rev()).map(|(&a, &b)| times(a, b)).sum();
                multiply(&mut after, row * width + at);
            }
        }
        Ok(())
    })?;
    let mut restored = vec![0; rows_last.len()];
    rows_last.iter().enumerate().for_each(|(position, &axis)| restored[axis] = position);
    cast(context, result.permuted(&restored)?, dtype)
}
