//! Convolution with one filter for each channel, which is too little work for a matrix product.
//!
//! Nothing here is empty, and each result has its channels last.

use bytemuck::cast_slice_mut;
use cg_ir::Reduction;
use cg_types::DType;

use super::pixels::{Pixels, Sweep};
use super::{Convolution, Geometry};
use crate::channels::{shape_to_last, to_last};
use crate::epilogue::{Channels, Finish};
use crate::matmul::Lines;
use crate::movement::{contiguous, reshape};
use crate::reduce::reduce;
use crate::simd::{by_vectors, vectorized};
use crate::{Context, Result, Tensor};

pub fn convolve(context: &Context, conv: &Convolution, finish: &Finish) -> Result<Tensor> {
    let (x, weights) = (by_pixel(context, conv.x.clone())?, by_tap(context, conv.weights.clone())?);
    let (channels, pixels, blank) = (conv.groups, Pixels::new(&conv.geometry)?, vec![0.0; conv.groups]);
    let sweep =
        Sweep::<f32, f32> { pixels: &pixels, images: x.elements()?, blank: &blank, weights: weights.elements()? };
    let step = sweep.outputs_to_a_task();
    context.build(DType::F32, &shape_to_last(&conv.shape), |bytes| {
        let work = bytes.len() / 8 * conv.geometry.taps();
        context.for_each_chunk(cast_slice_mut(bytes), step * channels, work, &|task, sums: &mut [f32]| {
            let outputs = task * step..task * step + sums.len() / channels;
            sweep.fold(outputs, sums, channels, 0.0, |sum, value, weight| sum + value * weight);
            finish.apply(&mut Lines::new(sums, channels), Channels::Across(0), task * step * channels);
            Ok(())
        })
    })
}

/// The cotangent of the filters, as `[channels, taps]`.
pub fn filters_of(context: &Context, geometry: &Geometry, image: Tensor, features: Tensor) -> Result<Tensor> {
    /// So many terms are added in a row.
    const OUTPUTS: usize = 256;
    let (channels, plane, len, taps) = (image.shape()[1], geometry.input_len(), geometry.output_len(), geometry.taps());
    let (image, features, pixels) = (by_pixel(context, image)?, by_pixel(context, features)?, Pixels::new(geometry)?);
    let (image, features) = (image.elements::<f32>()?, features.elements::<f32>()?);
    let parts =
        context.build(DType::F32, &[(features.len() / channels).div_ceil(OUTPUTS), taps, channels], |bytes| {
            context.for_each_chunk(cast_slice_mut(bytes), taps * channels, features.len() * taps, &|part, sums| {
                sums.fill(0.0);
                let outputs = features.chunks_exact(channels).enumerate().skip(part * OUTPUTS).take(OUTPUTS);
                vectorized(
                    #[inline(always)]
                    || {
                        for (output, feature) in outputs {
                            let image = &image[output / len * plane * channels..];
                            for (tap, source) in pixels.inside(output % len) {
                                add_products(&mut sums[tap * channels..], &image[source * channels..], feature);
                            }
                        }
                    },
                );
                Ok(())
            })
        })?;
    Ok(reduce(context, Reduction::Sum, parts, Some(&[0]), false)?.transposed())
}

/// The cotangent of the image, which has this shape.
pub fn image_of(
    context: &Context,
    geometry: &Geometry,
    features: Tensor,
    weights: Tensor,
    shape: &[usize],
) -> Result<Tensor> {
    let (features, weights, pixels) = (by_pixel(context, features)?, by_tap(context, weights)?, Pixels::new(geometry)?);
    let (features, weights) = (features.elements::<f32>()?, weights.elements::<f32>()?);
    let (channels, len, work) = (shape[1], geometry.output_len(), features.len() * geometry.taps());
    context.build(DType::F32, &shape_to_last(shape), |bytes| {
        context.for_each_chunk(cast_slice_mut(bytes), geometry.input_len() * channels, work, &|image, sums| {
            sums.fill(0.0);
            let outputs = features[image * len * channels..].chunks_exact(channels).take(len).enumerate();
            vectorized(
                #[inline(always)]
                || {
                    for (output, feature) in outputs {
                        for (tap, source) in pixels.inside(output) {
                            add_products(&mut sums[source * channels..], &weights[tap * channels..], feature);
                        }
                    }
                },
            );
            Ok(())
        })
    })
}

/// As many as `b` has.
#[inline(always)]
fn add_products(sums: &mut [f32], a: &[f32], b: &[f32]) {
    by_vectors(&mut sums[..b.len()], a, b, |sum, a, b| sum + a * b);
}

fn by_pixel(context: &Context, images: Tensor) -> Result<Tensor> {
    contiguous(context, to_last(images), DType::F32)
}

/// `[taps, channels]`
fn by_tap(context: &Context, weights: Tensor) -> Result<Tensor> {
    let shape = [weights.shape()[0], weights.len() / weights.shape()[0]];
    contiguous(context, reshape(context, weights, &shape)?.transposed(), DType::F32)
}
