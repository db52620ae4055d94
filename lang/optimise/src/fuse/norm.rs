//! Recognises a layer norm or an RMS norm that is spelled out.

use cg_ir::BinaryOp::{Add, Div, Mul, Sub};
use cg_ir::UnaryOp::{Rsqrt, Sqrt};
use cg_ir::{Native, Primitive, Reduction, ValueId, ops};

use super::{Fusion, Stretch};
use crate::shapes;

/// `x / sqrt(mean(x * x) + eps)`, along the last axis.
#[derive(Clone, Copy)]
struct Unit {
    x: ValueId,
    eps: ValueId,
}

pub fn recognise(stretch: &mut Stretch, result: ValueId) -> Option<Fusion> {
    let shifted =
        |(scaled_unit, bias)| Some((scaled(stretch, scaled_unit)?, Some(bias).filter(|&it| is_row(stretch, it))?));
    let ((Unit { x, eps }, scale), bias) = match stretch.either_way(Add, result).find_map(shifted) {
        Some((norm, bias)) => (norm, Some(bias)),
        None => (scaled(stretch, result)?, None),
    };
    let uncentered = stretch.binary(Sub, x).filter(|&(x, mean)| mean_of(stretch, mean) == Some(x)).map(|(x, _)| x);
    let x = uncentered.unwrap_or(x);
    if !stretch.is_f32(x) || !stretch.values.have_same_shape(x, result) || (uncentered.is_none() && bias.is_some()) {
        return None;
    }
    let sources: Vec<ValueId> = [x, eps].into_iter().chain(scale).chain(bias).collect();
    let parts = stretch.between(&sources, result)?;
    let scale = scale.unwrap_or_else(|| stretch.number(1.0));
    Some(match uncentered {
        Some(_) => {
            let bias = bias.unwrap_or_else(|| stretch.number(-0.0));
            Fusion { parts, kernel: Native::LayerNorm, inputs: vec![x, scale, bias, eps] }
        }
        None => Fusion { parts, kernel: Native::RmsNorm, inputs: vec![x, scale, eps] },
    })
}

fn is_row(stretch: &Stretch, value: ValueId) -> bool {
    matches!(stretch.values.rank(value), Some(0 | 1))
}

fn scaled(stretch: &Stretch, value: ValueId) -> Option<(Unit, Option<ValueId>)> {
    let with_scale = |(it, scale)| Some((unit(stretch, it).filter(|_| is_row(stretch, scale))?, Some(scale)));
    stretch.either_way(Mul, value).find_map(with_scale).or_else(|| Some((unit(stretch, value)?, None)))
}

fn unit(stretch: &Stretch, value: ValueId) -> Option<Unit> {
    let of = |x: ValueId, power: ValueId| {
        let is_power = |mean| mean_of(stretch, mean).and_then(|squares| stretch.binary(Mul, squares)) == Some((x, x));
        let mut terms = stretch.either_way(Add, power);
        terms.find(|&(mean, eps)| is_power(mean) && stretch.values.rank(eps) == Some(0)).map(|(_, eps)| Unit { x, eps })
    };
    if let Some((x, root)) = stretch.binary(Div, value) {
        return of(x, stretch.unary(Sqrt, root)?);
    }
    stretch.either_way(Mul, value).find_map(|(x, factor)| match stretch.binary(Div, factor) {
        Some((one, root)) => of(x, stretch.unary(Sqrt, root).filter(|_| stretch.values.number(one) == Some(1.0))?),
        None => of(x, stretch.unary(Rsqrt, factor)?),
    })
}

/// What a value is the mean of, along the last axis, which it keeps.
fn mean_of(stretch: &Stretch, value: ValueId) -> Option<ValueId> {
    let reduced = |value: ValueId, wanted: Reduction| match stretch.primitive(value)? {
        (Primitive::Reduce(ops::Reduce { kind, axes: Some(axes), keepdims: true }), &[x]) if *kind == wanted => {
            matches!(axes[..], [axis] if shapes::is_last(axis, stretch.values.shape(x)?)).then_some(x)
        }
        _ => None,
    };
    reduced(value, Reduction::Mean).or_else(|| {
        let (sum, count) = stretch.binary(Div, value)?;
        let x = reduced(sum, Reduction::Sum)?;
        let width = stretch.values.shape(x)?.0.last()?.as_dim()?.as_constant()?;
        (stretch.values.number(count)? == width as f64).then_some(x)
    })
}
