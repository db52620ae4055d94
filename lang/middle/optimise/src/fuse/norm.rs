//! Recognises a layer norm or an RMS norm that is spelled out.

use cg_ir::BinaryOp::{Add, Div, Mul, Sub};
use cg_ir::UnaryOp::{Rsqrt, Sqrt};
use cg_ir::{Native, Primitive, Reduction, ValueId, ops};

use super::{Fusion, Region};
use crate::shapes;

/// `x / sqrt(mean(x * x) + eps)`, along the last axis.
#[derive(Clone, Copy)]
struct Unit {
    x: ValueId,
    eps: ValueId,
}

pub fn recognise(region: &mut Region, result: ValueId) -> Option<Fusion> {
    let shifted =
        |(scaled_unit, bias)| Some((scaled(region, scaled_unit)?, Some(bias).filter(|&it| is_row(region, it))?));
    let ((Unit { x, eps }, scale), bias) = match region.either_way(Add, result).find_map(shifted) {
        Some((norm, bias)) => (norm, Some(bias)),
        None => (scaled(region, result)?, None),
    };
    let uncentered = region.binary(Sub, x).filter(|&(x, mean)| mean_of(region, mean) == Some(x)).map(|(x, _)| x);
    let x = uncentered.unwrap_or(x);
    if !region.is_f32(x) || !region.values.have_same_shape(x, result) || (uncentered.is_none() && bias.is_some()) {
        return None;
    }
    let sources: Vec<ValueId> = [x, eps].into_iter().chain(scale).chain(bias).collect();
    let parts = region.between(&sources, result)?;
    let scale = scale.unwrap_or_else(|| region.number(1.0));
    Some(match uncentered {
        Some(_) => {
            let bias = bias.unwrap_or_else(|| region.number(-0.0));
            Fusion { parts, kernel: Native::LayerNorm, inputs: vec![x, scale, bias, eps] }
        }
        None => Fusion { parts, kernel: Native::RmsNorm, inputs: vec![x, scale, eps] },
    })
}

fn is_row(region: &Region, value: ValueId) -> bool {
    matches!(region.values.rank(value), Some(0 | 1))
}

fn scaled(region: &Region, value: ValueId) -> Option<(Unit, Option<ValueId>)> {
    let with_scale = |(it, scale)| Some((unit(region, it).filter(|_| is_row(region, scale))?, Some(scale)));
    region.either_way(Mul, value).find_map(with_scale).or_else(|| Some((unit(region, value)?, None)))
}

fn unit(region: &Region, value: ValueId) -> Option<Unit> {
    let of = |x: ValueId, power: ValueId| {
        let is_power = |mean| mean_of(region, mean).and_then(|squares| region.binary(Mul, squares)) == Some((x, x));
        let mut terms = region.either_way(Add, power);
        terms.find(|&(mean, eps)| is_power(mean) && region.values.rank(eps) == Some(0)).map(|(_, eps)| Unit { x, eps })
    };
    if let Some((x, root)) = region.binary(Div, value) {
        return of(x, region.unary(Sqrt, root)?);
    }
    region.either_way(Mul, value).find_map(|(x, factor)| match region.binary(Div, factor) {
        Some((one, root)) => of(x, region.unary(Sqrt, root).filter(|_| region.values.number(one) == Some(1.0))?),
        None => of(x, region.unary(Rsqrt, factor)?),
    })
}

/// What a value is the mean of, along the last axis, which it keeps.
fn mean_of(region: &Region, value: ValueId) -> Option<ValueId> {
    let reduced = |value: ValueId, wanted: Reduction| match region.primitive(value)? {
        (Primitive::Reduce(ops::Reduce { kind, axes: Some(axes), keepdims: true }), &[x]) if *kind == wanted => {
            matches!(axes[..], [axis] if shapes::is_last(axis, region.values.shape(x)?)).then_some(x)
        }
        _ => None,
    };
    reduced(value, Reduction::Mean).or_else(|| {
        let (sum, count) = region.binary(Div, value)?;
        let x = reduced(sum, Reduction::Sum)?;
        let width = region.values.shape(x)?.0.last()?.as_dim()?.as_constant()?;
        (region.values.number(count)? == width as f64).then_some(x)
    })
}
