//! Recognises `softmax(q @ keys * scale + mask) @ v`, with or without its scale and its mask.

use cg_ir::BinaryOp::{Add, Div, Mul};
use cg_ir::idioms::Graph;
use cg_ir::{Native, Primitive, ValueId, ops};
use cg_types::Extent;

use super::{Fusion, Region};
use crate::shapes;

/// A product of matrices, and what it is multiplied or divided by.
#[derive(Clone, Copy)]
struct Scores {
    product: ValueId,
    factor: Option<ValueId>,
    divisor: Option<ValueId>,
}

pub fn recognise(region: &mut Region, result: ValueId) -> Option<Fusion> {
    let (weights, v) = matrices(region, result).filter(|_| region.is_f32(result))?;
    let (&Native::Softmax { axis }, &[logits]) = region.native(weights)? else { return None };
    let masked = region.either_way(Add, logits).find_map(|(it, mask)| Some((scores(region, it)?, Some(mask))));
    let (Scores { product, factor, divisor }, mask) = masked.or_else(|| Some((scores(region, logits)?, None)))?;
    if !shapes::is_last(axis, region.values.shape(logits)?) || !region.values.have_same_shape(product, logits) {
        return None;
    }
    let (q, keys) = matrices(region, product)?;
    let sources: Vec<ValueId> = [q, keys, v].into_iter().chain(factor).chain(divisor).chain(mask).collect();
    let parts = region.between(&sources, result)?;
    let scale = match (factor, divisor) {
        (Some(factor), _) => scalar(region, factor),
        (_, Some(divisor)) => {
            let divisor = scalar(region, divisor);
            region.reciprocal(divisor)?
        }
        _ => region.scalar(1.0),
    };
    let inputs = [q, swapped(region, keys)?, v, scale].into_iter().chain(mask).collect();
    Some(Fusion { parts, kernel: Native::ScaledAttention, inputs })
}

/// The factors of a product, if neither is a vector.
fn matrices(region: &Region, product: ValueId) -> Option<(ValueId, ValueId)> {
    let (Primitive::MatMul, &[a, b]) = region.primitive(product)? else { return None };
    let is_matrix =
        |it| region.values.shape(it).is_some_and(|it| matches!(it.0[..], [.., Extent::Dim(_), Extent::Dim(_)]));
    (is_matrix(a) && is_matrix(b)).then_some((a, b))
}

fn scores(region: &Region, value: ValueId) -> Option<Scores> {
    let is_scaled = |&(product, scale): &(ValueId, ValueId)| {
        let is_scalar = region.values.rank(scale) == Some(0) || region.values.number(scale).is_some();
        is_scalar && matrices(region, product).is_some()
    };
    if let Some((product, factor)) = region.either_way(Mul, value).find(is_scaled) {
        return Some(Scores { product, factor: Some(factor), divisor: None });
    }
    if let Some((product, divisor)) = region.binary(Div, value).filter(is_scaled) {
        return Some(Scores { product, factor: None, divisor: Some(divisor) });
    }
    matrices(region, value).map(|_| Scores { product: value, factor: None, divisor: None })
}

/// A scalar, or a constant of any shape that one number fills, as a scalar.
fn scalar(region: &mut Region, value: ValueId) -> ValueId {
    region.values.number(value).map_or(value, |number| region.scalar(number as f32))
}

/// `keys` with its last two axes swapped, in one step from whatever it is a transposition of.
fn swapped(region: &mut Region, keys: ValueId) -> Option<ValueId> {
    let (swap, shape) = (Primitive::SwapAxes(ops::SwapAxes(-1, -2)), region.values.shape(keys)?);
    let outer = swap.permutation(shape)?;
    let ty = region.values.reshaped(keys, shape.permuted(&outer))?;
    let composed = region.primitive(keys).and_then(|(primitive, inputs)| {
        let inner = primitive.permutation(region.values.shape(inputs[0])?)?;
        Some((inputs[0], outer.iter().map(|&position| inner.get(position).copied()).collect::<Option<Vec<_>>>()?))
    });
    Some(match composed {
        Some((k, order)) if order.is_sorted() => k,
        Some((k, order)) if shape.rank().is_some() => {
            region.compute(Primitive::Transpose(ops::Transpose(Some(order))), vec![k], ty)
        }
        _ => region.compute(swap, vec![keys], ty),
    })
}
