//! The reference path: each result straight from its definition, in double precision or wrapping 64-bit integers, and
//! rounded once. It also serves empty operands, so that the fast paths need not.

use cg_ir::{BinaryOp, PoolKind, Reduction};
use cg_types::DType;

use crate::elementwise::combine;
use crate::matmul::Product;
use crate::reduce::Split;
use crate::window::{Convolution, Geometry};
use crate::{Context, Element, Number, Result, Tensor};

/// The element at an index of the row-major order.
pub fn at(x: &Tensor, index: usize) -> Number {
    x.number_at(x.layout().position(index))
}

fn fold(op: BinaryOp, dtype: DType, start: Number, mut terms: impl Iterator<Item = Number>) -> Result<Number> {
    terms.try_fold(start, |result, term| combine(op, dtype, result, term))
}

pub fn dot(dtype: DType, start: Number, mut pairs: impl Iterator<Item = (Number, Number)>) -> Result<Number> {
    pairs.try_fold(start, |sum, (a, b)| combine(BinaryOp::Add, dtype, sum, combine(BinaryOp::Mul, dtype, a, b)?))
}

pub fn reduce(context: &Context, kind: Reduction, x: &Tensor, split: &Split, dtype: DType) -> Result<Tensor> {
    let (rows, len) = (split.rows(), split.reduced.len());
    context.tabulate(dtype, &[split.kept.len()], &mut |row| {
        let term = |index| x.number_at(rows.position(row * len + index));
        let all = |op, start| fold(op, dtype, start, (0..len).map(term));
        match kind {
            Reduction::Sum | Reduction::Any => all(BinaryOp::Add, Number::Int(0)),
            Reduction::Prod | Reduction::All => all(BinaryOp::Mul, Number::Int(1)),
            Reduction::Mean => combine(BinaryOp::Div, dtype, all(BinaryOp::Add, Number::Int(0))?, count(len)),
            Reduction::Max => all(BinaryOp::Maximum, term(0)),
            Reduction::Min => all(BinaryOp::Minimum, term(0)),
            Reduction::ArgMax | Reduction::ArgMin => {
                let beats = if kind == Reduction::ArgMax { BinaryOp::Gt } else { BinaryOp::Lt };
                let mut best = 0;
                for index in 0..len {
                    if term(index).to_f64().is_nan() {
                        return Ok(count(index));
                    }
                    if bool::from_number(combine(beats, x.dtype(), term(index), term(best))?) {
                        best = index;
                    }
                }
                Ok(count(best))
            }
        }
    })
}

fn count(count: usize) -> Number {
    Number::Int(count as i128)
}

pub fn matmul(context: &Context, product: &Product) -> Result<Tensor> {
    let (Product { a, b, shape }, [rows, depth, columns]) = (product, product.sizes());
    context.tabulate(a.dtype(), shape, &mut |index| {
        let (row, column, batch) = (index / columns, index % columns, index / columns / rows);
        let pairs = (0..depth).map(|k| (at(a, row * depth + k), at(b, (batch * depth + k) * columns + column)));
        dot(a.dtype(), Number::Int(0), pairs)
    })
}

pub fn bias(conv: &Convolution, channel: usize) -> Number {
    conv.bias.as_ref().map_or(Number::Int(0), |bias| at(bias, channel))
}

pub fn conv(context: &Context, conv: &Convolution) -> Result<Tensor> {
    let Convolution { x, weights, geometry, inputs, outputs, shape, .. } = conv;
    let taps = geometry.taps();
    context.tabulate(x.dtype(), shape, &mut |index| {
        let (plane, position) = (index / geometry.output_len(), index % geometry.output_len());
        let (channel, first_plane) = (plane % shape[1], plane / outputs * inputs);
        let pairs = (0..inputs * taps).filter_map(|k| {
            let input = (first_plane + k / taps) * geometry.input_len() + geometry.source(position, k % taps)?;
            Some((at(x, input), at(weights, channel * inputs * taps + k)))
        });
        dot(x.dtype(), bias(conv, channel), pairs)
    })
}

pub fn pool(
    context: &Context,
    x: &Tensor,
    kind: PoolKind,
    start: Number,
    geometry: &Geometry,
    shape: &[usize],
) -> Result<Tensor> {
    let dtype = x.dtype();
    context.tabulate(dtype, shape, &mut |index| {
        let (plane, position) = (index / geometry.output_len(), index % geometry.output_len());
        let sources = (0..geometry.taps()).filter_map(|tap| geometry.source(position, tap));
        let terms = sources.clone().map(|source| at(x, plane * geometry.input_len() + source));
        match kind {
            PoolKind::Max => fold(BinaryOp::Maximum, dtype, start, terms),
            PoolKind::Average => {
                combine(BinaryOp::Div, dtype, fold(BinaryOp::Add, dtype, start, terms)?, count(sources.count()))
            }
        }
    })
}
