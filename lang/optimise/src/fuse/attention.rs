//! Recognises `softmax(q @ keys * scale + mask) @ v`, with or without its scale and its mask.

use cg_ir::BinaryOp::{Add, Div, Mul};
use cg_ir::{Native, Primitive, ValueId, ops};
use cg_types::Extent;

use super::{Fusion, Stretch};
use crate::shapes;

/// A product of matrices, and what it is multiplied or divided by.
#[derive(Clone, Copy)]
struct Scores {
    product: ValueId,
    factor: Option<ValueId>,
    divisor: Option<ValueId>,
}

pub fn recognise(stretch: &mut Stretch, result: ValueId) -> Option<Fusion> {
    let (weights, v) = matrices(stretch, result).filter(|_| stretch.is_f32(result))?;
    let (&Native::Softmax { axis }, &[logits]) = stretch.native(weights)? else { return None };
    let masked = stretch.either_way(Add, logits).find_map(|(it, mask)| Some((scores(stretch, it)?, Some(mask))));
    let (Scores { product, factor, divisor }, mask) = masked.or_else(|| Some((scores(stretch, logits)?, None)))?;
    if !shapes::is_last(axis, stretch.values.shape(logits)?) || !stretch.values.have_same_shape(product, logits) {
        return None;
    }
    let (q, keys) = matrices(stretch, product)?;
    let sources: Vec<ValueId> = [q, keys, v].into_iter().chain(factor).chain(divisor).chain(mask).collect();
    let parts = stretch.between(&sources, result)?;
    let scale = match (factor, divisor) {
        (Some(factor), _) => scalar(stretch, factor),
        (_, Some(divisor)) => {
            let divisor = scalar(stretch, divisor);
            stretch.reciprocal(divisor)?
        }
        _ => stretch.number(1.0),
    };
    let inputs = [q, swapped(stretch, keys)?, v, scale].into_iter().chain(mask).collect();
    Some(Fusion { parts, kernel: Native::ScaledAttention, inputs })
}

/// The factors of a product, if neither is a vector.
fn matrices(stretch: &Stretch, product: ValueId) -> Option<(ValueId, ValueId)> {
    let (Primitive::MatMul, &[a, b]) = stretch.primitive(product)? else { return None };
    let is_matrix =
        |it| stretch.values.shape(it).is_some_and(|it| matches!(it.0[..], [.., Extent::Dim(_), Extent::Dim(_)]));
    (is_matrix(a) && is_matrix(b)).then_some((a, b))
}

fn scores(stretch: &Stretch, value: ValueId) -> Option<Scores> {
    let is_scaled = |&(product, scale): &(ValueId, ValueId)| {
        let is_scalar = stretch.values.rank(scale) == Some(0) || stretch.values.number(scale).is_some();
        is_scalar && matrices(stretch, product).is_some()
    };
    if let Some((product, factor)) = stretch.either_way(Mul, value).find(is_scaled) {
        return Some(Scores { product, factor: Some(factor), divisor: None });
    }
    if let Some((product, divisor)) = stretch.binary(Div, value).filter(is_scaled) {
        return Some(Scores { product, factor: None, divisor: Some(divisor) });
    }
    matrices(stretch, value).map(|_| Scores { product: value, factor: None, divisor: None })
}

/// A scalar, or a constant of any shape that one number fills, as a scalar.
fn scalar(stretch: &mut Stretch, value: ValueId) -> ValueId {
    stretch.values.number(value).map_or(value, |number| stretch.number(number as f32))
}

/// `keys` with its last two axes swapped, in one step from whatever it is a transposition of.
fn swapped(stretch: &mut Stretch, keys: ValueId) -> Option<ValueId> {
    let (swap, shape) = (Primitive::SwapAxes(ops::SwapAxes(-1, -2)), stretch.values.shape(keys)?);
    let outer = swap.permutation(shape)?;
    let ty = stretch.values.reshaped(keys, shape.permuted(&outer))?;
    let composed = stretch.primitive(keys).and_then(|(primitive, inputs)| {
        let inner = primitive.permutation(stretch.values.shape(inputs[0])?)?;
        Some((inputs[0], outer.iter().map(|&position| inner.get(position).copied()).collect::<Option<Vec<_>>>()?))
    });
    Some(match composed {
        Some((k, order)) if order.is_sorted() => k,
        Some((k, order)) if shape.rank().is_some() => {
            stretch.compute(Primitive::Transpose(ops::Transpose(Some(order))), vec![k], ty)
        }
        _ => stretch.compute(swap, vec![keys], ty),
    })
}
