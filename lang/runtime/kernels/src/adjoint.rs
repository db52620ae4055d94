//! The transposes of the primitives that are linear in an operand, which take a cotangent back to that operand.

mod cofactors;

use cg_ir::{BinaryOp, Primitive, Reduction, ops};
use cg_source::Code;
use cg_tensor::{Layout, Shape, resolve_axis};
pub use cofactors::cofactors;

use crate::arguments::Arguments;
use crate::movement::{broadcast, cast, reshape, swap_axes};
use crate::or_zero::matmul_or_zero;
use crate::reduce::reduce;
use crate::{Context, Number, Result, Tensor, TensorError, elementwise, index, window};

/// `inputs` are those of `primitive`, with the shape of the one at `operand` in its place.
pub fn adjoint(
    context: &Context,
    primitive: &Primitive,
    operand: usize,
    cotangent: Tensor,
    inputs: &mut Arguments,
) -> Result<Tensor> {
    let first = if operand > 0 { Some(inputs.tensor()?) } else { None };
    let shape = inputs.shape()?;
    if cotangent.is_empty() || shape.contains(&0) {
        return zeros(&cotangent, &shape);
    }
    let mut other = || first.clone().map_or_else(|| inputs.tensor(), Ok);
    match primitive {
        Primitive::Reduce(ops::Reduce { kind, axes, .. }) => spread(context, *kind, cotangent, axes.as_deref(), &shape),
        Primitive::Pad => {
            let low = inputs.shape()?;
            let crop = |layout: Layout, axis: usize| layout.narrow(axis, low[axis]..low[axis] + shape[axis]);
            let layout = (0..shape.len()).fold(cotangent.layout().clone(), crop);
            Ok(cotangent.with_layout(layout))
        }
        Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis }) => {
            index::add_along_axis(context, cotangent, other()?, *axis, &shape)
        }
        Primitive::MatMul if operand == 0 => left_factor(context, cotangent, other()?, &shape),
        Primitive::MatMul => right_factor(context, cotangent, other()?, &shape),
        Primitive::Windowed(op) => {
            let op = window::settled(op, inputs)?;
            window::adjoint(context, &op, operand, cotangent, first.or_else(|| inputs.optional()), &shape)
        }
        _ => Err(TensorError::new(Code::Unsupported, format!("{primitive:?} has no adjoint"))),
    }
}

/// In the element type of `model`.
pub fn zeros(model: &Tensor, shape: &[usize]) -> Result<Tensor> {
    broadcast(Tensor::from_number(model.dtype(), Number::Int(0)), shape)
}

/// See [`Primitive::SumTo`].
pub fn sum_to(context: &Context, mut x: Tensor, shape: &[usize]) -> Result<Tensor> {
    let (rank, extra) = (x.rank(), x.rank().saturating_sub(shape.len()));
    let is_summed = |&axis: &usize| x.shape()[axis] != 1 && (axis < extra || shape[shape.len() + axis - rank] == 1);
    let axes: Vec<i64> = (0..rank).filter(is_summed).map(|axis| axis as i64).collect();
    if !axes.is_empty() {
        x = reduce(context, Reduction::Sum, x, Some(&axes), true)?;
    }
    let layout = x.layout().select(extra..rank);
    broadcast(x.with_layout(layout), shape)
}

/// Whether each axis is among `axes`, which are all of them by default.
fn reduced_axes(axes: Option<&[i64]>, rank: usize) -> Result<Vec<bool>> {
    let mut is_reduced = vec![axes.is_none(); rank];
    for &axis in axes.unwrap_or_default() {
        is_reduced[resolve_axis(axis, rank)?] = true;
    }
    Ok(is_reduced)
}

fn spread(context: &Context, kind: Reduction, mut x: Tensor, axes: Option<&[i64]>, shape: &[usize]) -> Result<Tensor> {
    let is_reduced = reduced_axes(axes, shape.len())?;
    if kind == Reduction::Mean {
        let (dtype, count) = (x.dtype(), shape.iter().product::<usize>() / x.len());
        let count = Tensor::from_number(dtype.wide(), Number::Int(count as i128));
        x = cast(context, elementwise::binary(context, BinaryOp::Div, cast(context, x, dtype.wide())?, count)?, dtype)?;
    }
    let kept: Shape =
        shape.iter().zip(is_reduced).map(|(&size, is_reduced)| if is_reduced { 1 } else { size }).collect();
    broadcast(reshape(context, x, &kept)?, shape)
}

fn with_axis(x: Tensor, from_end: usize) -> Tensor {
    let (mut layout, position) = (x.layout().clone(), x.rank() - from_end);
    layout.shape.insert(position, 1);
    layout.strides.insert(position, 0);
    x.with_layout(layout)
}

/// Gives the cotangent of a product the axes that it lacks where a factor is a vector.
fn as_matrices(mut cotangent: Tensor, left_rank: usize, right_rank: usize) -> Tensor {
    if right_rank == 1 {
        cotangent = with_axis(cotangent, 0);
    }
    if left_rank == 1 { with_axis(cotangent, 1) } else { cotangent }
}

fn left_factor(context: &Context, cotangent: Tensor, right: Tensor, shape: &[usize]) -> Result<Tensor> {
    let cotangent = as_matrices(cotangent, shape.len(), right.rank());
    let right = if right.rank() == 1 { with_axis(right, 0) } else { right };
    sum_to(context, matmul_or_zero(context, cotangent, swap_axes(right, -1, -2)?)?, shape)
}

fn right_factor(context: &Context, cotangent: Tensor, left: Tensor, shape: &[usize]) -> Result<Tensor> {
    let cotangent = as_matrices(cotangent, left.rank(), shape.len());
    let left = if left.rank() == 1 { with_axis(left, 1) } else { left };
    if shape.len() > 2 {
        return sum_to(context, matmul_or_zero(context, swap_axes(left, -1, -2)?, cotangent)?, shape);
    }
    // A whole batch shares this factor, and is summed in one deep product.
    let rows = left.len() / shape[0];
    let columns = cotangent.len() / rows;
    let (left, cotangent) =
        (reshape(context, left, &[rows, shape[0]])?, reshape(context, cotangent, &[rows, columns])?);
    reshape(context, matmul_or_zero(context, left.transposed(), cotangent)?, shape)
}
