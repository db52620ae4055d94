//! The transposes of convolutions and pools.
//!
//! A convolution takes an image and weights to features, and its transpose takes features and weights to an image. The
//! cotangent of any of the three follows from the other two.

use bytemuck::{Pod, cast_slice_mut};
use cg_ir::{BinaryOp, Window};
use cg_types::DType;
use num_traits::Float;

use super::unfold::Unfolding;
use super::{Geometry, Run, conv, depthwise, image_shape};
use crate::adjoint::zeros;
use crate::matmul::matmul;
use crate::movement::{cast, contiguous, reshape, swap_axes};
use crate::{Context, Result, Tensor, elementwise};

/// About how many elements of unfolded windows are held at once.
const UNFOLDED: usize = 1 << 20;

impl<'a> Geometry<'a> {
    fn between(image: &[usize], kernel: &[usize], features: &[usize], window: &'a Window) -> Geometry<'a> {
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
    let (image, features) = (contiguous(context, image, dtype.wide())?, cast(context, features, dtype.wide())?);
    if dtype.wide() == DType::F32 && shape[..2] == [channels, 1] && groups == channels && !context.is_reference() {
        return cast(context, depthwise::filters_of(context, &geometry, &image, features, shape)?, dtype);
    }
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

/// Spreads each feature over its window, or with a `guide` gives it to the first element at which that is greatest.
pub fn unpool(
    context: &Context,
    features: Tensor,
    guide: Option<Tensor>,
    kernel: &[usize],
    window: &Window,
    shape: &[usize],
) -> Result<Tensor> {
    let (dtype, geometry) = (features.dtype(), Geometry::between(shape, kernel, features.shape(), window));
    let pool = Windows::new(context, &geometry, features, guide)?;
    let image = context.build(dtype.wide(), shape, |bytes| match dtype.wide() {
        DType::F32 => pool.spread::<f32>(cast_slice_mut(bytes)),
        _ => pool.spread::<f64>(cast_slice_mut(bytes)),
    });
    cast(context, image?, dtype)
}

/// From each window of `x`, the first element at which `guide` is greatest.
pub fn guided_pool(
    context: &Context,
    x: Tensor,
    guide: Tensor,
    kernel: &[usize],
    window: &Window,
    ceil_mode: bool,
) -> Result<Tensor> {
    let (dtype, geometry) = (x.dtype(), Geometry::new(&x, kernel, window, ceil_mode)?);
    let shape = image_shape(x.shape()[0], x.shape()[1], &geometry.output);
    if x.is_empty() || shape.contains(&0) {
        return zeros(&x, &shape);
    }
    let pool = Windows::new(context, &geometry, x, Some(guide))?;
    let features = context.build(dtype.wide(), &shape, |bytes| match dtype.wide() {
        DType::F32 => pool.pick::<f32>(cast_slice_mut(bytes)),
        _ => pool.pick::<f64>(cast_slice_mut(bytes)),
    });
    cast(context, features?, dtype)
}

struct Windows<'a> {
    context: &'a Context,
    geometry: &'a Geometry<'a>,
    runs: Vec<Run>,
    values: Tensor,
    guide: Option<Tensor>,
}

impl<'a> Windows<'a> {
    fn new(context: &'a Context, geometry: &'a Geometry, values: Tensor, guide: Option<Tensor>) -> Result<Windows<'a>> {
        let wide = values.dtype().wide();
        let guide = guide.map(|guide| contiguous(context, guide, wide)).transpose()?;
        let runs = geometry.runs(0..geometry.output_len())?;
        Ok(Windows { context, geometry, runs, values: contiguous(context, values, wide)?, guide })
    }

    /// Visits each window and each element in it, by their positions in their planes, with the taps in order.
    fn for_each_tap(&self, mut visit: impl FnMut(usize, usize)) {
        let step = self.geometry.step();
        self.runs.iter().for_each(|run| (0..run.len).for_each(|at| visit(run.output + at, run.input + at * step)));
    }

    /// For each window of a plane, where the guide is greatest, unless it holds only padding. NaN wins.
    fn winners<T: Pod + Float>(&self, guide: &Tensor, plane: usize) -> Result<Vec<Option<usize>>> {
        let guide = &guide.elements::<T>()?[plane * self.geometry.input_len()..];
        let mut winners = vec![None; self.geometry.output_len()];
        self.for_each_tap(|window, at| {
            let beats = |best: usize| guide[at] > guide[best] || (guide[at].is_nan() && !guide[best].is_nan());
            let winner = &mut winners[window];
            *winner = std::hint::select_unpredictable(winner.is_none_or(beats), Some(at), *winner);
        });
        Ok(winners)
    }

    fn spread<T: Pod + Float + Send + Sync>(&self, image: &mut [T]) -> Result<()> {
        let (features, count) = (self.values.elements::<T>()?, self.geometry.output_len());
        let mut sizes = vec![T::zero(); count];
        self.for_each_tap(|window, _| sizes[window] = sizes[window] + T::one());
        let work = features.len() * self.geometry.taps();
        self.context.for_each_chunk(image, self.geometry.input_len(), work, &|plane, sums| {
            let features = &features[plane * count..][..count];
            sums.fill(T::zero());
            match &self.guide {
                Some(guide) => {
                    for (winner, &feature) in self.winners::<T>(guide, plane)?.into_iter().zip(features) {
                        winner.into_iter().for_each(|at| sums[at] = sums[at] + feature);
                    }
                }
                None => self.for_each_tap(|window, at| sums[at] = sums[at] + features[window] / sizes[window]),
            }
            Ok(())
        })
    }

    fn pick<T: Pod + Float + Send + Sync>(&self, features: &mut [T]) -> Result<()> {
        let (image, guide) = (self.values.elements::<T>()?, self.guide.as_ref().unwrap_or(&self.values));
        let work = features.len() * self.geometry.taps();
        self.context.for_each_chunk(features, self.geometry.output_len(), work, &|plane, features| {
            let values = &image[plane * self.geometry.input_len()..];
            for (feature, winner) in features.iter_mut().zip(self.winners::<T>(guide, plane)?) {
                *feature = winner.map_or(T::zero(), |at| values[at]);
            }
            Ok(())
        })
    }
}
