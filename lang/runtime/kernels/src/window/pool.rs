//! The greatest or the mean of each window.

use bytemuck::{Pod, cast_slice_mut};
use cg_ir::{PoolKind, Window};
use cg_tensor::{checked_bytes, maximum};
use cg_types::DType;
use num_traits::Float;

use super::padded::Padded;
use super::pixels::{FEWEST_CHANNELS, Pixels, Sweep};
use super::{Geometry, PLANE_SPAN, image_shape, planes_to_a_task};
use crate::channels::{lie_last, shape_to_last, to_first, to_last};
use crate::convert::domain;
use crate::error::undefined;
use crate::movement::{cast, contiguous};
use crate::simd::vectorized;
use crate::{Context, Element, Number, Result, Tensor, reference};

pub fn pool(
    context: &Context,
    x: Tensor,
    kind: PoolKind,
    kernel: &[usize],
    window: &Window,
    ceil_mode: bool,
) -> Result<Tensor> {
    let (dtype, geometry) = (x.dtype(), Geometry::new(&x, kernel, window, ceil_mode)?);
    let shape = image_shape(x.shape()[0], x.shape()[1], &geometry.output);
    checked_bytes(dtype, &shape)?;
    // It is also the greatest of a window that holds only padding.
    let start = match (kind, dtype.int_range()) {
        (PoolKind::Max, Some((least, _))) if dtype.is_int() => Number::Int(least),
        (PoolKind::Max, _) if dtype.is_float() => Number::Float(f64::NEG_INFINITY),
        (PoolKind::Average, _) if dtype.is_float() => Number::Float(0.0),
        _ => return Err(undefined("pooling", dtype)),
    };
    if context.is_reference() || x.is_empty() {
        return reference::pool(context, &x, kind, start, &geometry, &shape);
    }
    if kind == PoolKind::Max && lie_last(&x) && shape[1] >= FEWEST_CHANNELS && !shape.contains(&0) {
        match dtype {
            DType::U8 => return greatest(context, x, &geometry, &shape, u8::MIN),
            DType::I8 => return greatest(context, x, &geometry, &shape, i8::MIN),
            _ if dtype.wide() == DType::F32 => return greatest(context, x, &geometry, &shape, f32::NEG_INFINITY),
            _ => {}
        }
    }
    let x = contiguous(context, x, if dtype.size() == 1 { dtype } else { domain(dtype) })?;
    let pooling = Pooling { context, x: &x, geometry: &geometry, start };
    let result = context.build(x.dtype(), &shape, |output| match (kind, x.dtype()) {
        (PoolKind::Average, DType::F32) => pooling.average::<f32>(cast_slice_mut(output)),
        (PoolKind::Average, _) => pooling.average::<f64>(cast_slice_mut(output)),
        (PoolKind::Max, DType::F32) => pooling.run::<f32>(x.elements()?, cast_slice_mut(output), maximum),
        (PoolKind::Max, DType::F64) => pooling.run::<f64>(x.elements()?, cast_slice_mut(output), maximum),
        (PoolKind::Max, DType::U8) => pooling.run::<u8>(x.elements()?, cast_slice_mut(output), maximum),
        (PoolKind::Max, DType::I8) => pooling.run::<i8>(x.elements()?, cast_slice_mut(output), maximum),
        (PoolKind::Max, DType::U64) => pooling.run::<u64>(x.elements()?, cast_slice_mut(output), maximum),
        (PoolKind::Max, _) => pooling.run::<i64>(x.elements()?, cast_slice_mut(output), maximum),
    });
    cast(context, result?, dtype)
}

/// For an image whose channels lie last, as the result's do.
fn greatest<T: Element + Pod + PartialOrd>(
    context: &Context,
    x: Tensor,
    geometry: &Geometry,
    shape: &[usize],
    least: T,
) -> Result<Tensor> {
    let (dtype, channels, x) = (x.dtype(), shape[1], contiguous(context, to_last(x), T::DTYPE)?);
    let (pixels, blank, weights) =
        (&Pixels::new(geometry)?, &vec![least; channels], &vec![(); geometry.taps() * channels]);
    let sweep = Sweep { pixels, images: x.elements()?, blank, weights };
    let step = sweep.outputs_to_a_task();
    let result = context.build(T::DTYPE, &shape_to_last(shape), |bytes| {
        let work = bytes.len() / size_of::<T>() * geometry.taps();
        context.for_each_chunk(cast_slice_mut(bytes), step * channels, work, &|task, results: &mut [T]| {
            let outputs = task * step..task * step + results.len() / channels;
            sweep.fold(outputs, results, channels, least, |best, value, ()| maximum(best, value));
            Ok(())
        })
    });
    cast(context, result?, dtype).map(to_first)
}

struct Pooling<'a> {
    context: &'a Context,
    x: &'a Tensor,
    geometry: &'a Geometry<'a>,
    start: Number,
}

impl Pooling<'_> {
    fn average<T: Element + Pod + Float>(&self, output: &mut [T]) -> Result<()> {
        let Pooling { context, geometry, .. } = *self;
        let mut counts = context.scratch::<T>(geometry.output_len())?;
        let counts = counts.items_mut::<T>();
        counts.fill(T::zero());
        for run in geometry.runs(0..counts.len())? {
            counts[run.output..][..run.len].iter_mut().for_each(|count| *count = *count + T::one());
        }
        self.run(self.x.elements()?, output, |a, b| a + b)?;
        for sums in output.chunks_mut(counts.len()) {
            sums.iter_mut().zip(&*counts).for_each(|(sum, &count)| *sum = *sum / count);
        }
        Ok(())
    }

    fn run<T: Element + Pod>(&self, x: &[T], output: &mut [T], combine: impl Fn(T, T) -> T + Sync) -> Result<()> {
        let Pooling { context, geometry, .. } = *self;
        let (padded, plane, len) = (Padded::new(geometry)?, geometry.input_len(), geometry.output_len());
        let (spans, group) = (padded.spans(PLANE_SPAN), planes_to_a_task(padded.len));
        context.for_each_chunk(output, group * len, output.len().saturating_mul(geometry.taps()), &|index, output| {
            let mut room = context.scratch::<T>(PLANE_SPAN + padded.len)?;
            let (results, cells) = room.items_mut::<T>().split_at_mut(PLANE_SPAN);
            cells.fill(T::from_number(self.start));
            for (plane, output) in x[index * group * plane..].chunks(plane).zip(output.chunks_mut(len)) {
                padded.fill(plane, plane.len(), cells);
                for span in 0..spans.count() {
                    context.poll()?;
                    let tap = |start: usize| &cells[start..][spans.cells(span)];
                    let results = &mut results[..spans.cells(span).len()];
                    results.copy_from_slice(tap(padded.starts[0]));
                    vectorized(
                        #[inline(always)]
                        || {
                            for &start in &padded.starts[1..] {
                                results
                                    .iter_mut()
                                    .zip(tap(start))
                                    .for_each(|(result, &term)| *result = combine(*result, term));
                            }
                        },
                    );
                    spans.keep(span, results, &mut output[spans.edges[span]..]);
                }
            }
            Ok(())
        })
    }
}
