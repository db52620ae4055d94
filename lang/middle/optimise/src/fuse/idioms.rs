//! Hands a norm or an activation that is spelled out to its kernel.

use cg_ir::idioms::{Graph, Norm, Step};
use cg_ir::{Activation, BinaryOp, Native, Op, Primitive, Reduction, ValueId, ops};
use cg_types::DType;

use super::{Fusion, Region};
use crate::shapes;

pub fn norm(region: &mut Region, result: ValueId) -> Option<Fusion> {
    let rank = |value| region.values.rank(value);
    let Norm { x, is_centred, eps, scale, bias } = region.norms(result).find(|norm| {
        rank(norm.eps) == Some(0) && norm.scale.into_iter().chain(norm.bias).all(|row| matches!(rank(row), Some(0 | 1)))
    })?;
    let sources: Vec<ValueId> = [x, eps].into_iter().chain(scale).chain(bias).collect();
    let parts = parts(region, &sources, result)?;
    let scale = scale.unwrap_or_else(|| region.scalar(1.0));
    Some(if is_centred {
        let bias = bias.unwrap_or_else(|| region.scalar(-0.0));
        Fusion { parts, kernel: Native::LayerNorm, inputs: vec![x, scale, bias, eps] }
    } else {
        Fusion { parts, kernel: Native::RmsNorm, inputs: vec![x, scale, eps] }
    })
}

pub fn activation(region: &mut Region, result: ValueId) -> Option<Fusion> {
    let (activation, x) = region.activation(result, DType::F32)?;
    let kernel =
        if let Activation::Gelu { approximate } = activation { Native::Gelu { approximate } } else { Native::Silu };
    Some(Fusion { parts: parts(region, &[x], result)?, kernel, inputs: vec![x] })
}

/// The first of `sources` is the input, which nothing on the way may have broadcast.
fn parts(region: &Region, sources: &[ValueId], result: ValueId) -> Option<Vec<ValueId>> {
    let fits = region.is_f32(sources[0]) && region.values.have_same_shape(sources[0], result);
    fits.then(|| region.between(sources, result))?
}

impl Graph<ValueId> for Region<'_, '_> {
    fn step(&self, value: ValueId) -> Option<Step<ValueId>> {
        let node = self.node(value)?;
        Some(match (&node.op, &node.inputs[..]) {
            _ if let Some(x) = mean_of(self, value) => Step::Mean(x),
            (&Op::Primitive(Primitive::Unary(op)), &[x]) => Step::Unary(op, x),
            (&Op::Primitive(Primitive::Binary(op)), &[a, b]) => Step::Binary(op, a, b),
            (Op::Composite { kernel: Some(Native::Sigmoid), .. }, &[x]) => Step::Sigmoid(x),
            _ => return None,
        })
    }

    fn number(&self, value: ValueId) -> Option<f64> {
        self.values.number(value)
    }
}

/// What a value is the mean of, along the last axis, which it keeps.
fn mean_of(region: &Region, value: ValueId) -> Option<ValueId> {
    let reduced = |value: ValueId, wanted: Reduction| match region.primitive(value)? {
        (Primitive::Reduce(ops::Reduce { kind, axes: Some(axes), keepdims: true }), &[x]) if *kind == wanted => {
            matches!(axes[..], [axis] if shapes::is_last(axis, region.values.shape(x)?)).then_some(x)
        }
        _ => None,
    };
    let (Primitive::Binary(BinaryOp::Div), &[sum, count]) = region.primitive(value)? else {
        return reduced(value, Reduction::Mean);
    };
    let x = reduced(sum, Reduction::Sum)?;
    let width = region.values.shape(x)?.0.last()?.as_dim()?.as_constant()?;
    (region.values.number(count)? == width as f64).then_some(x)
}
