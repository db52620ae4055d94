//! The transposes of convolutions.
//!
//! A convolution takes an image and weights to features, and its transpose takes features and weights to an image. The
//! cotangent of any of the three follows from the other two.

use bytemuck::{Pod, cast_slice_mut};
use cg_ir::{BinaryOp, Window};
use cg_types::DType;

use super::pixels::FEWEST_CHANNELS;
use super::unfold::Unfolding;
use super::{Geometry, conv, depthwise, patches};
use crate::adjoint::zeros;
use crate::matmul::{WIDEST_VECTOR, matmul};
use crate::movement::{cast, contiguous, reshape, swap_axes};
use crate::{Context, Result, Tensor, elementwise};

/// About how many elements of unfolded windows are held at once.
const UNFOLDED: usize = 1 << 20;

impl<'a> Geometry<'a> {
    pub(super) fn between(image: &[usize], kernel: &[usize], features: &[usize], window: &'a Window) -> Geometry<'a> {
        Geometry { input: image[2..].into(), kernel: kernel.into(), output: features[2..].into(), window }
    }
}

pub fn features_of(
    context: &Context,
    image: Tensor,
    weights: Tensor,
    window: &Window,
    groups: usize,
    shape: &[usize],
) -> Result<Tensor> {
    // Output padding may have left room for more windows than there were features.
    let features = conv(context, (image, weights, None), window, groups)?;
    let layout = (2..shape.len()).fold(features.layout().clone(), |layout, axis| layout.narrow(axis, 0..shape[axis]));
    Ok(features.with_layout(layout))
}

/// For each group, a matrix with a column for each window of a few images, times their features.
pub fn weights_of(
    context: &Context,
    image: Tensor,
    features: Tensor,
    window: &Window,
    groups: usize,
    shape: &[usize],
) -> Result<Tensor> {
    if image.is_empty() || features.is_empty() {
        return zeros(&image, shape);
    }
    let (dtype, batch, channels) = (image.dtype(), image.shape()[0], image.shape()[1]);
    let geometry = Geometry::between(image.shape(), &shape[2..], features.shape(), window);
    let is_depthwise = shape[..2] == [channels, 1] && groups == channels && channels >= FEWEST_CHANNELS;
    if dtype.wide() == DType::F32 && (is_depthwise || shape[0] / groups >= WIDEST_VECTOR) && !context.is_reference() {
        let filters = match is_depthwise {
            true => depthwise::filters_of(context, &geometry, image, features)?,
            false => patches::filters_of(context, &geometry, image, features, groups)?,
        };
        return reshape(context, contiguous(context, filters, dtype)?, shape);
    }
    let (image, features) = (contiguous(context, image, dtype.wide())?, cast(context, features, dtype.wide())?);
    let (count, depth) = (geometry.output_len(), shape[1] * geometry.taps());
    let unfolding = Unfolding::new(&geometry, 0..count)?;
    let at_once = (UNFOLDED / (channels * geometry.taps() * count)).max(1);
    let mut total = None;
    for first in (0..batch).step_by(at_once) {
        let images = first..batch.min(first + at_once);
        let part = |whole: &Tensor| whole.clone().with_layout(whole.layout().narrow(0, images.clone()));
        let windows =
            context.build(dtype.wide(), &[groups, depth, images.len() * count], |bytes| match dtype.wide() {
                DType::F32 => unfold::<f32>(context, &part(&image), &geometry, &unfolding, bytes),
                _ => unfold::<f64>(context, &part(&image), &geometry, &unfolding, bytes),
            })?;
        let rows = swap_axes(part(&features), 0, 1)?;
        let rows = reshape(context, rows, &[groups, shape[0] / groups, images.len() * count])?;
        let part = matmul(context, rows, swap_axes(windows, 1, 2)?)?;
        total = Some(match total {
            Some(total) => elementwise::binary(context, BinaryOp::Add, part, total)?,
            None => part,
        });
    }
    cast(context, reshape(context, total.expect("there is an image"), shape)?, dtype)
}

/// Fills `[channels, taps, images, windows]`.
fn unfold<T: Pod + Send + Sync>(
    context: &Context,
    images: &Tensor,
    geometry: &Geometry,
    unfolding: &Unfolding,
    bytes: &mut [u8],
) -> Result<()> {
    let (batch, channels, planes) = (images.shape()[0], images.shape()[1], images.elements::<T>()?);
    let (plane, taps, count) = (geometry.input_len(), geometry.taps(), geometry.output_len());
    let output = cast_slice_mut::<u8, T>(bytes);
    context.for_each_chunk(output, taps * batch * count, output.len(), &|channel, rows| {
        let mut room = context.scratch::<T>(taps * count)?;
        let windows = room.items_mut::<T>();
        windows.fill(T::zeroed());
        for image in 0..batch {
            unfolding.apply(&planes[(image * channels + channel) * plane..][..plane], windows);
            for (row, tap) in rows.chunks_exact_mut(batch * count).zip(windows.chunks_exact(count)) {
                row[image * count..][..count].copy_from_slice(tap);
            }
        }
        Ok(())
    })
}
