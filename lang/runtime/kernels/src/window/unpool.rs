//! The transposes of pools, and the pool that follows a guide.

use std::hint::select_unpredictable;

use bytemuck::{Pod, cast_slice_mut};
use cg_ir::Window;
use cg_types::DType;
use num_traits::Float;

use super::pixels::{FEWEST_CHANNELS, Pixels};
use super::{Geometry, Run, image_shape};
use crate::adjoint::zeros;
use crate::channels::{lie_last, shape_to_last, to_first, to_last};
use crate::movement::{cast, contiguous};
use crate::simd::vectorized;
use crate::{Context, Result, Tensor};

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
    if let Some(guide) = guide.clone().filter(|it| lie_last(it) && shape[1] >= FEWEST_CHANNELS)
        && dtype.wide() == DType::F32
        && !features.is_empty()
        && !guide.is_empty()
    {
        return cast(context, unpool_pixels(context, &geometry, features, guide)?, dtype).map(to_first);
    }
    let pool = Windows::new(context, &geometry, features, guide)?;
    let image = context.build(dtype.wide(), shape, |bytes| match dtype.wide() {
        DType::F32 => pool.spread::<f32>(cast_slice_mut(bytes)),
        _ => pool.spread::<f64>(cast_slice_mut(bytes)),
    });
    cast(context, image?, dtype)
}

/// For a guide whose channels lie last, as the result's do.
fn unpool_pixels(context: &Context, geometry: &Geometry, features: Tensor, guide: Tensor) -> Result<Tensor> {
    let (shape, channels, pixels) = (shape_to_last(guide.shape()), guide.shape()[1], Pixels::new(geometry)?);
    let (features, guide) =
        (contiguous(context, to_last(features), DType::F32)?, contiguous(context, to_last(guide), DType::F32)?);
    let (features, guide, len) =
        (features.elements::<f32>()?, guide.elements::<f32>()?, geometry.input_len() * channels);
    context.build(DType::F32, &shape, |bytes| {
        context.for_each_chunk(
            cast_slice_mut(bytes),
            len,
            features.len() * geometry.taps(),
            &|image, sums: &mut [f32]| {
                let (guide, mut best, mut winners) = (&guide[image * len..], vec![0.0; channels], vec![0; channels]);
                let features = features.chunks_exact(channels).skip(image * geometry.output_len());
                sums.fill(0.0);
                for (output, feature) in features.take(geometry.output_len()).enumerate() {
                    let mut sources = pixels.inside(output).map(|(_, source)| source * channels);
                    let Some(first) = sources.next() else { continue };
                    best.copy_from_slice(&guide[first..][..channels]);
                    winners.fill(first);
                    vectorized(
                        #[inline(always)]
                        || {
                            for source in sources {
                                for ((best, winner), &value) in best.iter_mut().zip(&mut winners).zip(&guide[source..])
                                {
                                    *winner = select_unpredictable(beats(value, *best), source, *winner);
                                    *best = select_unpredictable(beats(value, *best), value, *best);
                                }
                            }
                        },
                    );
                    (0..channels).for_each(|channel| sums[winners[channel] + channel] += feature[channel]);
                }
                Ok(())
            },
        )
    })
}

/// NaN wins.
#[inline(always)]
fn beats<T: Float>(value: T, best: T) -> bool {
    (value > best) | (value.is_nan() & !best.is_nan())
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

    /// For each window of a plane, where the guide is greatest, unless it holds only padding.
    fn winners<T: Pod + Float>(&self, guide: &Tensor, plane: usize) -> Result<Vec<Option<usize>>> {
        let guide = &guide.elements::<T>()?[plane * self.geometry.input_len()..];
        let mut winners = vec![None; self.geometry.output_len()];
        self.for_each_tap(|window, at| {
            let winner = &mut winners[window];
            *winner = select_unpredictable(winner.is_none_or(|best| beats(guide[at], guide[best])), Some(at), *winner);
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
