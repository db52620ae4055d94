//! Folds a batch norm into the product or the convolution before it, as one scale and one shift for each channel.
//!
//! That changes the order of sums and products, so it is done to nothing else: a batch norm is told by its gain, which
//! has a square root in it or is constant.

use cg_ir::{BinaryOp, Primitive, Subscript, UnaryOp, ValueId};
use cg_kernels::Tensor;
use cg_types::Shape;

use super::Stretch;
use super::epilogue::{Found, combination, is_per_channel};
use crate::shapes;

/// A bias, a mean, a deviation, a scale and a shift, between two reshapes.
const PARTS: usize = 7;

pub fn fold(stretch: &mut Stretch, found: &mut Found) -> Option<()> {
    let (parts, terms) = affine_parts(stretch, found)?;
    let is_factor = |op: BinaryOp| matches!(op, BinaryOp::Mul | BinaryOp::Div);
    terms.iter().find(|&&(op, operand)| is_factor(op) && is_gain(stretch, operand))?;

    let (mut scale, mut shift) = (None, found.shift);
    for (op, operand) in terms {
        let operand = flattened(stretch, operand)?;
        shift = match (shift, op) {
            (Some(shift), _) => Some(stretch.combined(op, shift, operand)?),
            (None, BinaryOp::Add) => Some(operand),
            (None, BinaryOp::Sub) => Some(stretch.negated(operand)),
            (None, _) => None,
        };
        scale = match (scale, op) {
            (Some(scale), _) if is_factor(op) => Some(stretch.combined(op, scale, operand)?),
            (None, BinaryOp::Mul) => Some(operand),
            (None, BinaryOp::Div) => Some(stretch.reciprocal(operand)?),
            _ => scale,
        };
    }
    (found.scale, found.shift) = (scale, shift);
    found.parts.extend(parts);
    Some(())
}

type Term = (BinaryOp, ValueId);

/// The operations on whole channels that follow the product, and what they do. They end in the product's shape.
fn affine_parts(stretch: &Stretch, found: &Found) -> Option<(Vec<ValueId>, Vec<Term>)> {
    let (product, values) = (found.result(), &*stretch.values);
    let channels = &values.shape(product)?.0[..=found.axis];
    let (mut parts, mut terms, mut complete) = (Vec::new(), Vec::new(), (0, 0));
    let mut current = product;
    while let Some(reader) = stretch.only_reader(current).filter(|_| parts.len() < PARTS) {
        let shape = values.shape(reader)?;
        match (stretch.primitive(reader), combination(stretch, current)) {
            (Some((Primitive::Reshape, _)), _) if shape.rank().is_some() && shape.0.starts_with(channels) => {}
            (_, Some(next))
                if matches!(next.op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div)
                    && !next.is_reversed
                    && is_per_channel(values.shape(next.other)?, shape, found.axis) =>
            {
                terms.push((next.op, next.other));
            }
            _ => break,
        }
        parts.push(reader);
        if values.have_same_shape(reader, product) {
            complete = (parts.len(), terms.len());
        }
        current = reader;
    }
    parts.truncate(complete.0);
    terms.truncate(complete.1);
    Some((parts, terms))
}

fn is_gain(stretch: &Stretch, factor: ValueId) -> bool {
    match stretch.values.constant(factor) {
        Some(gain) => gain.rank() > 0 && gain.numbers().all(|number| number.to_f64().is_finite()),
        None => stretch.values.rank(factor) > Some(0) && has_root(stretch, factor, 3),
    }
}

fn has_root(stretch: &Stretch, value: ValueId, depth: usize) -> bool {
    use Primitive::*;
    match stretch.primitive(value) {
        Some((Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt), _)) => true,
        Some((Binary(BinaryOp::Mul | BinaryOp::Div) | Index(_) | Reshape, inputs)) if depth > 0 => {
            inputs.iter().any(|&input| has_root(stretch, input, depth - 1))
        }
        _ => false,
    }
}

/// An operand with one number for each channel, as a vector or a scalar.
fn flattened(stretch: &mut Stretch, operand: ValueId) -> Option<ValueId> {
    let shape = stretch.values.shape(operand)?;
    if shape.0.len() <= 1 {
        return Some(operand);
    }
    let flat = Shape(shape.0.iter().filter(|extent| !shapes::is_one(extent)).cloned().collect());
    if let Some((Primitive::Reshape, &[vector, _]) | (Primitive::Index(_), &[vector])) = stretch.primitive(operand)
        && stretch.values.shape(vector) == Some(&flat)
    {
        return Some(vector);
    }
    let subscript = |extent| if shapes::is_one(extent) { Subscript::At } else { Subscript::Whole };
    let (subscripts, dropped) = (shape.0.iter().map(subscript).collect(), shape.0.len() - flat.0.len());
    let (ty, zero) = (stretch.values.reshaped(operand, flat)?, stretch.constant(Tensor::scalar(0i64)));
    let inputs = [operand].into_iter().chain(std::iter::repeat_n(zero, dropped)).collect();
    Some(stretch.compute(Primitive::Index(subscripts), inputs, ty))
}
