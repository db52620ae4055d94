//! The kernels of composite operations. They work in `f32`, and `f16` and `bf16` are rounded once, at the end.

mod attention;
mod columns;
mod rows;

pub use attention::{Scoring, attention};
use bytemuck::cast_slice_mut;
use cg_ir::Activation;
use cg_tensor::resolve_axis;
use cg_types::DType;

use crate::channels::{keeping_order, lie_last, to_first, to_last};
use crate::movement::{broadcast, cast, contiguous};
use crate::reader::{CHUNK, Reader};
use crate::{Context, Result, Tensor, math};

pub fn activate(context: &Context, x: Tensor, activation: Activation) -> Result<Tensor> {
    keeping_order(x, |x| map_rows(context, x, 1, &|values| math::activate(activation, values)))
}

/// Along the last axis, as are those below.
pub fn softmax(context: &Context, x: Tensor) -> Result<Tensor> {
    let width = row_width(&x)?;
    map_rows(context, x, width, &|values| rows::softmax(values, width, 1.0))
}

pub fn log_softmax(context: &Context, x: Tensor) -> Result<Tensor> {
    let width = row_width(&x)?;
    map_rows(context, x, width, &|values| rows::log_softmax(values, width))
}

/// `layer_norm` with a bias, and `rms_norm` without.
pub fn normalize(context: &Context, x: Tensor, scale: Tensor, bias: Option<Tensor>, eps: f32) -> Result<Tensor> {
    let width = row_width(&x)?;
    let only = |it: &Tensor| it.layout().strides.iter().all(|&stride| stride == 0).then(|| it.numbers().next())?;
    if let (3, true, Some(scale), Some(bias)) = (x.rank(), lie_last(&x), only(&scale), bias.as_ref().and_then(only))
        && x.shape()[1] >= columns::FEWEST
        && !x.is_empty()
    {
        let [scale, bias] = [scale, bias].map(|it| it.to_f64() as f32);
        return columns::layer_norm(context, to_last(x), scale, bias, eps).map(to_first);
    }
    let as_row = |parameter: Tensor| {
        parameter.expect_dtype(x.dtype())?;
        contiguous(context, broadcast(parameter, &[width])?, DType::F32)
    };
    let (scale, bias) = (as_row(scale)?, bias.map(as_row).transpose()?);
    let scale = scale.elements()?;
    match bias.as_ref().map(Tensor::elements).transpose()? {
        Some(bias) => map_rows(context, x, width, &|values| rows::layer_norm(values, scale, bias, eps)),
        None => map_rows(context, x, width, &|values| rows::rms_norm(values, scale, eps)),
    }
}

fn row_width(x: &Tensor) -> Result<usize> {
    Ok(x.shape()[resolve_axis(-1, x.rank())?])
}

/// Applies `function` to chunks of whole rows, in place if nothing else holds `x`.
fn map_rows(context: &Context, mut x: Tensor, width: usize, function: &(dyn Fn(&mut [f32]) + Sync)) -> Result<Tensor> {
    let (dtype, work, chunk) = (x.dtype(), 4 * x.len(), (CHUNK / 2).next_multiple_of(width.max(1)));
    if dtype == DType::F32
        && let Some(bytes) = x.elements_mut()
    {
        context.for_each_chunk(cast_slice_mut(bytes), chunk, work, &|_, values| {
            function(values);
            Ok(())
        })?;
        return Ok(x);
    }
    let result = context.build(DType::F32, x.shape(), |bytes| {
        let reader = Reader::new(&x, x.layout(), DType::F32);
        context.for_each_chunk(bytes, chunk * size_of::<f32>(), work, &|index, values| {
            reader.read_into(index * chunk, values);
            function(cast_slice_mut(values));
            Ok(())
        })
    });
    cast(context, result?, dtype)
}
