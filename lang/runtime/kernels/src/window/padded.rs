//! A copy of a plane in which each tap of the kernel reads neighbouring cells for neighbouring outputs.
//!
//! The padding is written out, and a stride of `s` deals each axis into `s` phases. The window at cell `c` then finds
//! tap `t` at `c + starts[t]`, along rows and across their ends, so a vector of windows is one load for each tap. The
//! copy is about as large as the plane, where a matrix of windows would be larger by the number of taps. A few cells
//! between rows belong to no output: their results are computed, and dropped.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};
use cg_tensor::{Block, checked_bytes, try_vec};
use cg_types::DType;

use super::{Geometry, planes_to_a_task};
use crate::matmul::WIDEST_VECTOR;
use crate::simd::vectorized;
use crate::{Context, Result};

pub struct Padded {
    /// The cells of the copy.
    pub len: usize,
    /// For each tap.
    pub starts: Vec<usize>,
    /// Whether taps share no cell, so that the copy is a matrix with a row for each tap and a column for each output.
    pub is_matrix: bool,
    /// From the plane to the copy. Their sources are `step` apart.
    copies: Vec<Stretch>,
    step: usize,
    /// From windows to outputs, a row at a time.
    pub rows: Vec<Stretch>,
}

#[derive(Clone, Copy)]
pub struct Stretch {
    pub source: usize,
    pub target: usize,
    pub len: usize,
}

/// How one axis is laid out. Tap `t` reads phase `t % phases`, from cell `t / phases * shift`.
struct Axis {
    phases: usize,
    shift: usize,
    /// The cells of each phase.
    extent: usize,
    /// For each phase, the cells that are not padding, and the input that the first of them holds.
    inside: Vec<(Range<usize>, usize)>,
}

impl Axis {
    fn new(geometry: &Geometry, axis: usize) -> Result<Axis> {
        let (taps, outputs) = (geometry.kernel[axis], geometry.output[axis]);
        let (stride, dilation) = (geometry.window.stride[axis], geometry.window.dilation[axis]);
        let period = (1..taps).find(|tap| (tap * dilation).is_multiple_of(stride)).unwrap_or(taps);
        let shift = period * dilation / stride;
        let extent = |phases: usize| outputs + (taps - 1) / phases * shift;
        // Where windows are few or widely dilated, a phase for each tap is smaller.
        let phases = if taps.saturating_mul(outputs) <= period.saturating_mul(extent(period)) { taps } else { period };
        let mut inside = try_vec(phases)?;
        inside.extend((0..phases).map(|phase| {
            let start = geometry.coordinate(axis, 0, phase);
            let reaching =
                |position: usize| ((position as isize - start).max(0) as usize).div_ceil(stride).min(extent(phases));
            (reaching(0)..reaching(geometry.input[axis]), (reaching(0) * stride).wrapping_add_signed(start))
        }));
        Ok(Axis { phases, shift, extent: extent(phases), inside })
    }

    /// The padding at the end of a row that the start of the next can stand for.
    fn overlap(&self, outputs: usize) -> usize {
        let margins = self.inside.iter().map(|(cells, _)| cells.start.min(self.extent - cells.end));
        margins.fold(self.extent - outputs, usize::min)
    }
}

/// Replaces each item with those that `parts` gives for it, of which there are at most `count`.
fn refine<T: Copy, P: Iterator<Item = T>>(items: &mut Vec<T>, count: usize, parts: impl Fn(T) -> P) -> Result<()> {
    let mut refined = try_vec(items.len().saturating_mul(count))?;
    items.iter().for_each(|&item| refined.extend(parts(item)));
    *items = refined;
    Ok(())
}

impl Padded {
    /// Neither plane is empty.
    pub fn new(geometry: &Geometry) -> Result<Padded> {
        let mut axes = (0..geometry.input.len()).map(|axis| Axis::new(geometry, axis)).collect::<Result<Vec<_>>>()?;
        let last = axes.len() - 1;
        let overlap = axes[last].overlap(geometry.output[last]);
        axes[last].extent -= overlap;
        let size = |sizes: &dyn Fn(&Axis) -> usize| axes.iter().map(sizes).fold(1, usize::saturating_mul);
        let (mut pitch, mut phase_pitch) =
            (size(&|axis| axis.extent), size(&|axis| axis.extent.saturating_mul(axis.phases)));
        let (len, mut input_pitch) = (phase_pitch.saturating_add(overlap), geometry.input_len());
        checked_bytes(DType::Bool, &[len])?;

        let origin = Stretch { source: 0, target: 0, len: geometry.output[last] };
        let (mut starts, mut copies, mut rows) = (vec![0], vec![origin], vec![origin]);
        for (at, axis) in axes.iter().enumerate() {
            (pitch, phase_pitch, input_pitch) =
                (pitch / axis.extent, phase_pitch / axis.phases, input_pitch / geometry.input[at]);
            let (taps, stride) = (geometry.kernel[at], geometry.window.stride[at]);
            let start = |tap| tap % axis.phases * phase_pitch + tap / axis.phases * axis.shift * pitch;
            refine(&mut starts, taps, |first| (0..taps).map(move |tap| first + start(tap)))?;
            // Along the last axis, one stretch covers all of a phase's cells.
            let (outputs, most) = if at == last { (1, 1) } else { (geometry.output[at], axis.extent) };
            refine(&mut rows, outputs, |row| {
                (0..outputs).map(move |at| Stretch { source: row.source + at * pitch, ..row })
            })?;
            refine(&mut copies, axis.phases * most, |copy| {
                axis.inside.iter().enumerate().flat_map(move |(phase, (cells, input))| {
                    cells.clone().take(most).map(move |cell| Stretch {
                        source: copy.source + (input + (cell - cells.start) * stride) * input_pitch,
                        target: copy.target + phase * phase_pitch + cell * pitch,
                        len: cells.len(),
                    })
                })
            })?;
        }
        rows.iter_mut().enumerate().for_each(|(at, row)| row.target = at * row.len);
        let is_matrix = axes.iter().zip(&geometry.kernel).all(|(axis, &taps)| axis.phases == taps);
        Ok(Padded { len, starts, is_matrix, copies, step: geometry.step(), rows })
    }

    /// Copies each plane in turn, and leaves the padding as it is.
    pub fn fill<T: Pod>(&self, planes: &[T], plane: usize, copies: &mut [T]) {
        vectorized(
            #[inline(always)]
            || {
                for (plane, cells) in planes.chunks(plane).zip(copies.chunks_mut(self.len)) {
                    for copy in &self.copies {
                        let (cells, inputs) = (&mut cells[copy.target..][..copy.len], &plane[copy.source..]);
                        match self.step {
                            1 => copy_short::<T, 1>(inputs, cells),
                            2 => copy_short::<T, 2>(inputs, cells),
                            step => cells.iter_mut().enumerate().for_each(|(at, cell)| *cell = inputs[at * step]),
                        }
                    }
                }
            },
        );
    }

    /// A copy of all the planes, with zeros for padding and a vector to spare.
    pub fn copy<T: Pod + Send + Sync>(&self, context: &Context, planes: &[T], plane: usize) -> Result<Block> {
        let (len, group) = ((planes.len() / plane).saturating_mul(self.len), planes_to_a_task(self.len));
        let mut copy = context.scratch::<T>(len.saturating_add(WIDEST_VECTOR))?;
        let (copies, slack) = copy.items_mut::<T>().split_at_mut(len);
        slack.fill(T::zeroed());
        context.for_each_chunk(copies, group * self.len, 2 * len, &|index, copies| {
            copies.fill(T::zeroed());
            self.fill(&planes[index * group * plane..], plane, copies);
            Ok(())
        })?;
        Ok(copy)
    }

    /// For each cell, the element of the plane that it holds, or else `padding`.
    pub fn sources(&self, padding: usize) -> Result<Vec<usize>> {
        let mut sources = try_vec(self.len)?;
        sources.resize(self.len, padding);
        for copy in &self.copies {
            let cells = sources[copy.target..][..copy.len].iter_mut().enumerate();
            cells.for_each(|(at, cell)| *cell = copy.source + at * self.step);
        }
        Ok(sources)
    }

    /// The cell at which each output's window starts.
    pub fn windows(&self) -> Result<Vec<usize>> {
        let mut starts = try_vec(self.rows.len() * self.rows[0].len)?;
        self.rows.iter().for_each(|row| starts.extend(row.source..row.source + row.len));
        Ok(starts)
    }

    /// Cuts the windows into spans of at most `width` cells.
    pub fn spans(&self, width: usize) -> Spans {
        let mut spans = Spans { edges: Vec::new(), spans: Vec::new(), kept: Vec::new() };
        for mut row in self.rows.iter().copied() {
            while row.len > 0 {
                if spans.spans.last().is_none_or(|span| row.source >= span.cells.start + width) {
                    spans.edges.push(row.target);
                    spans.spans.push(Span { cells: row.source..row.source, kept: spans.kept.len()..spans.kept.len() });
                }
                let (edge, span) =
                    (spans.edges[spans.edges.len() - 1], spans.spans.last_mut().expect("one was pushed"));
                let len = row.len.min(span.cells.start + width - row.source);
                spans.kept.push(Stretch { source: row.source - span.cells.start, target: row.target - edge, len });
                (span.cells.end, span.kept.end) = (row.source + len, spans.kept.len());
                row = Stretch { source: row.source + len, target: row.target + len, len: row.len - len };
            }
        }
        spans.edges.push(self.rows.len() * self.rows[0].len);
        spans
    }
}

/// Fills `target` from every `STEP`th element. Rows are too short for the usual loops, so this goes by whole vectors, of
/// which the last overlaps the one before.
#[inline(always)]
pub fn copy_short<T: Pod, const STEP: usize>(source: &[T], target: &mut [T]) {
    #[inline(always)]
    fn by_vectors<T: Pod, const STEP: usize, const N: usize>(source: &[T], target: &mut [T]) {
        let mut next = 0;
        while next < target.len() {
            let at = next.min(target.len() - N);
            let (inputs, mut vector) = (&source[at * STEP..], [source[0]; N]);
            match inputs.get(..N * STEP) {
                // The compiler narrows integers in vectors, but would pick floats one by one.
                Some(inputs) if STEP == 2 && size_of::<T>() == 4 && cfg!(target_endian = "little") => {
                    let pairs =
                        cast_slice_mut::<T, u32>(&mut vector).iter_mut().zip(cast_slice(inputs).chunks_exact(8));
                    pairs.for_each(|(it, pair)| *it = pod_read_unaligned::<u64>(pair) as u32);
                }
                Some(inputs) if STEP == 1 => vector.copy_from_slice(inputs),
                _ => (0..N).for_each(|lane| vector[lane] = inputs[lane * STEP]),
            }
            target[at..][..N].copy_from_slice(&vector);
            next += N;
        }
    }
    match target.len() {
        len @ 64.. if STEP == 1 => target.copy_from_slice(&source[..len]),
        16.. => by_vectors::<T, STEP, 16>(source, target),
        8.. => by_vectors::<T, STEP, 8>(source, target),
        4.. => by_vectors::<T, STEP, 4>(source, target),
        _ => by_vectors::<T, STEP, 1>(source, target),
    }
}

/// Stretches of cells, each of which starts and ends at a window.
pub struct Spans {
    /// The first output of each, and then the number of outputs.
    pub edges: Vec<usize>,
    spans: Vec<Span>,
    kept: Vec<Stretch>,
}

struct Span {
    cells: Range<usize>,
    kept: Range<usize>,
}

impl Spans {
    pub fn count(&self) -> usize {
        self.spans.len()
    }

    pub fn cells(&self, span: usize) -> Range<usize> {
        self.spans[span].cells.clone()
    }

    /// From a result for each cell of a span, to one for each of its outputs.
    pub fn keep<T: Pod>(&self, span: usize, results: &[T], outputs: &mut [T]) {
        vectorized(
            #[inline(always)]
            || {
                for kept in &self.kept[self.spans[span].kept.clone()] {
                    copy_short::<T, 1>(&results[kept.source..], &mut outputs[kept.target..][..kept.len]);
                }
            },
        );
    }
}
