//! Windows over images whose channels lie last, so that a vector holds neighbouring channels of one pixel.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Pod;
use cg_tensor::{Block, try_vec};
use smallvec::SmallVec;

use super::Geometry;
use super::padded::Padded;
use crate::reader::CHUNK;
use crate::simd::vectorized;
use crate::{Context, Result};

/// Fewer channels than this do not fill a vector.
pub const FEWEST_CHANNELS: usize = 8;

/// A [`Padded`] plane in which each cell stands for a whole pixel.
pub struct Pixels {
    /// For each cell, the pixel that it holds, or `plane` if it is padding.
    sources: Vec<usize>,
    /// The cell at which each output's window starts.
    windows: Vec<usize>,
    /// From there to each tap.
    pub taps: Vec<usize>,
    plane: usize,
}

impl Pixels {
    /// Neither plane is empty.
    pub fn new(geometry: &Geometry) -> Result<Pixels> {
        let (padded, plane) = (Padded::new(geometry)?, geometry.input_len());
        Ok(Pixels { sources: padded.sources(plane)?, windows: padded.windows()?, taps: padded.starts, plane })
    }

    /// Where each window of each image starts, in a [copy](Pixels::padded) with `pitch` items to a cell.
    pub fn starts(&self, images: usize, pitch: usize) -> Result<Vec<usize>> {
        let mut starts = try_vec(images * self.windows.len())?;
        for first in (0..images).map(|image| image * self.sources.len()) {
            starts.extend(self.windows.iter().map(|window| (first + window) * pitch));
        }
        Ok(starts)
    }

    /// The images with their padding written out. `fill` writes a cell of `pitch` items from a pixel, or from `blank`.
    pub fn padded<S: Sync, T: Pod + Send>(
        &self,
        context: &Context,
        images: &[S],
        blank: &[S],
        pitch: usize,
        fill: impl Fn(&[S], &mut [T]) + Sync,
    ) -> Result<Block> {
        let (count, len, step) = (images.len() / blank.len() / self.plane, self.sources.len(), CHUNK.div_ceil(pitch));
        let mut copy = context.scratch::<T>((count * len).saturating_mul(pitch))?;
        context.for_each_chunk(copy.items_mut::<T>(), step * pitch, count * len * pitch, &|task, cells| {
            let (mut image, mut cell) = (task * step / len, task * step % len);
            vectorized(
                #[inline(always)]
                || {
                    for target in cells.chunks_exact_mut(pitch) {
                        fill(self.pixel(images, blank, image, cell), target);
                        (image, cell) = if cell + 1 == len { (image + 1, 0) } else { (image, cell + 1) };
                    }
                },
            );
            Ok(())
        })?;
        Ok(copy)
    }

    #[inline(always)]
    fn pixel<'a, T>(&self, images: &'a [T], blank: &'a [T], image: usize, cell: usize) -> &'a [T] {
        let source = self.sources[cell];
        if source == self.plane { blank } else { &images[(image * self.plane + source) * blank.len()..][..blank.len()] }
    }

    /// Each tap of an output's window that is not padding, with the pixel that it reads.
    #[inline(always)]
    pub fn inside(&self, output: usize) -> impl Iterator<Item = (usize, usize)> {
        let sources = self.taps.iter().map(move |tap| self.sources[self.windows[output] + tap]);
        sources.enumerate().filter(|&(_, source)| source != self.plane)
    }
}

/// Takes each channel of each window to one number, as a depthwise convolution or a pool does.
pub struct Sweep<'a, T, W> {
    pub pixels: &'a Pixels,
    pub images: &'a [T],
    /// A pixel of padding. It has at least [`FEWEST_CHANNELS`].
    pub blank: &'a [T],
    /// `[taps, channels]`
    pub weights: &'a [W],
}

impl<T: Copy, W: Copy> Sweep<'_, T, W> {
    /// How many outputs make a task whose results stay in the L1 cache.
    pub fn outputs_to_a_task(&self) -> usize {
        (CHUNK / 2).div_ceil(self.blank.len())
    }

    /// `outputs` are counted through all the images, and their results are `pitch` apart.
    pub fn fold<S: Copy>(
        &self,
        outputs: Range<usize>,
        results: &mut [S],
        pitch: usize,
        start: S,
        step: impl Fn(S, T, W) -> S + Copy,
    ) {
        let Sweep { pixels: Pixels { sources, windows, taps, plane }, images, blank, weights } = *self;
        let (channels, len, plane) = (blank.len(), windows.len(), *plane);
        assert!(channels >= FEWEST_CHANNELS && weights.len() >= taps.len() * channels);
        let mut rows = SmallVec::<[*const T; 32]>::from_elem(blank.as_ptr(), taps.len());
        let (rows, mut image, mut output) = (rows.as_mut_slice(), outputs.start / len, outputs.start % len);
        vectorized(
            #[inline(always)]
            || {
                for results in results.chunks_mut(pitch).take(outputs.len()) {
                    let (own, window) =
                        (images[image * plane * channels..][..plane * channels].as_ptr(), &sources[windows[output]..]);
                    for (row, &tap) in rows.iter_mut().zip(taps) {
                        let pixel = own.wrapping_add(window[tap] * channels);
                        *row = select_unpredictable(window[tap] < plane, pixel, blank.as_ptr());
                    }
                    let (results, mut first) = (&mut results[..channels], 0);
                    // SAFETY: each row is a whole pixel, there are weights for each, and no block passes the last channel.
                    unsafe {
                        while first + 32 <= channels {
                            first += fold_block::<_, _, _, 32>(rows, weights, first, results, start, step);
                        }
                        // The last one overlaps the one before it.
                        while first < channels {
                            let from = first.min(channels - FEWEST_CHANNELS);
                            first += fold_block::<_, _, _, FEWEST_CHANNELS>(rows, weights, from, results, start, step);
                        }
                    }
                    (image, output) = if output + 1 == len { (image + 1, 0) } else { (image, output + 1) };
                }
            },
        );
    }
}

/// Writes `N` results from the `first`, and gives `N`.
///
/// # Safety
///
/// Each of `rows` has to point to as many values as there are `results`, and have as many `weights`. The block has to
/// lie within them.
#[inline(always)]
unsafe fn fold_block<T: Copy, W: Copy, S: Copy, const N: usize>(
    rows: &[*const T],
    weights: &[W],
    first: usize,
    results: &mut [S],
    start: S,
    step: impl Fn(S, T, W) -> S,
) -> usize {
    let (mut totals, mut weights) = ([start; N], weights.as_ptr().wrapping_add(first));
    for row in rows {
        // SAFETY: the caller vouches for both. Checks here would take as long as the work.
        let (values, factors) = unsafe { (&*row.add(first).cast::<[T; N]>(), &*weights.cast::<[W; N]>()) };
        totals = std::array::from_fn(
            #[inline(always)]
            |lane| step(totals[lane], values[lane], factors[lane]),
        );
        weights = weights.wrapping_add(results.len());
    }
    results[first..first + N].copy_from_slice(&totals);
    N
}
