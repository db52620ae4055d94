//! Running a list of loops over one tile after another, so that what passes between them stays in the L1 cache.
//!
//! Broadcasting, strides, narrow element types, threads and working in place are all dealt with here, once.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use cg_ir::Activation;
use cg_tensor::CACHE_LINE;
use cg_types::DType;
use smallvec::SmallVec;

use super::{Apply, Loop, MOST_OPERANDS, Tiles};
use crate::channels::{lie_last, shape_to_last, to_first, to_last};
use crate::convert::convert;
use crate::movement::{broadcast, copy};
use crate::reader::{CHUNK, Reader, TILE, pieces};
use crate::simd::prefetch_far;
use crate::{Context, Result, Tensor, math};

/// Short lists, which for a single operation need no allocation.
type List<T> = SmallVec<[T; 6]>;

/// A value is an input or the result of a stage, and they are numbered in that order.
pub struct Program {
    types: List<DType>,
    stages: List<Stage>,
}

struct Stage {
    work: Work,
    operands: SmallVec<[usize; MOST_OPERANDS]>,
}

#[derive(Clone, Copy)]
enum Work {
    Apply(Apply),
    Activate(Activation),
    Convert,
}

/// Where an input's tiles come from.
enum Source<'a> {
    /// Aligned, and in the order of the output.
    Packed(&'a [u8]),
    /// One element, which fills its tile once.
    Uniform(Reader<'a>),
    Strided(Reader<'a>),
    /// The output overwrites it.
    Output,
}

impl Program {
    pub fn new(inputs: &[Tensor]) -> Program {
        Program { types: inputs.iter().map(Tensor::dtype).collect(), stages: List::new() }
    }

    pub fn dtype(&self, value: usize) -> DType {
        self.types[value]
    }

    /// Adds a loop, with conversions to the types that it works in and back to `dtype`.
    pub fn apply(&mut self, kernel: Loop, operands: &[usize], dtype: DType) -> usize {
        let operands = operands.iter().zip(kernel.inputs).map(|(&value, wanted)| self.cast(value, wanted)).collect();
        let result = self.push(Stage { work: Work::Apply(kernel.apply), operands }, kernel.output);
        self.cast(result, dtype)
    }

    pub fn activate(&mut self, activation: Activation, value: usize) -> usize {
        let operands = [self.cast(value, DType::F32)].into_iter().collect();
        let result = self.push(Stage { work: Work::Activate(activation), operands }, DType::F32);
        self.cast(result, self.types[value])
    }

    pub fn cast(&mut self, value: usize, dtype: DType) -> usize {
        if self.types[value] == dtype { value } else { self.copy(value, dtype) }
    }

    fn copy(&mut self, value: usize, dtype: DType) -> usize {
        self.push(Stage { work: Work::Convert, operands: [value].into_iter().collect() }, dtype)
    }

    fn push(&mut self, stage: Stage, dtype: DType) -> usize {
        self.stages.push(stage);
        self.types.push(dtype);
        self.types.len() - 1
    }

    /// The value `result`, in the shape that the inputs broadcast to. It overwrites one that nothing else holds.
    pub fn run(self, context: &Context, inputs: &mut [Tensor], result: usize, shape: &[usize]) -> Result<Tensor> {
        if !inputs.iter().any(|x| lie_last(x) && x.shape() == shape) {
            return self.run_in_order(context, inputs, result, shape);
        }
        for x in inputs.iter_mut() {
            *x = to_last(broadcast(std::mem::replace(x, Tensor::scalar(false)), shape)?);
        }
        self.run_in_order(context, inputs, result, &shape_to_last(shape)).map(to_first)
    }

    fn run_in_order(
        mut self,
        context: &Context,
        inputs: &mut [Tensor],
        result: usize,
        shape: &[usize],
    ) -> Result<Tensor> {
        let dtype = self.types[result];
        if self.stages.is_empty() || result != self.types.len() - 1 {
            self.copy(result, dtype);
        }
        // A transposed input is quick to read only in bands that are larger than a tile.
        for x in inputs.iter_mut().filter(|x| x.len() > CHUNK && x.layout().coalesced().is_transposed()) {
            *x = copy(context, x, x.dtype())?;
        }
        let is_spare = |x: &mut Tensor| x.dtype() == dtype && x.shape() == shape && x.elements_mut().is_some();
        let reused = inputs.iter_mut().position(is_spare);
        let output = reused.map(|at| std::mem::replace(&mut inputs[at], Tensor::scalar(false)));
        let fill = |bytes: &mut [u8]| {
            let source = |(at, x)| if Some(at) == reused { Ok(Source::Output) } else { Source::new(x, shape) };
            let sources = inputs.iter().enumerate().map(source).collect::<Result<List<_>>>()?;
            let (slots, len) = (self.slots(&sources), bytes.len() / dtype.size());
            // Long tasks repay their setting up, but threads need enough of them to share.
            let chunk = (len / 16).next_multiple_of(TILE).clamp(CHUNK, 16 * CHUNK);
            context.for_each_chunk(bytes, chunk * dtype.size(), len * self.stages.len(), &|index, output| {
                let range = index * chunk..index * chunk + output.len() / dtype.size();
                self.run_chunk(context, &sources, &slots, range, output)
            })
        };
        match output {
            Some(mut output) => output.elements_mut().map_or(Ok(()), fill).map(|()| output),
            None => context.build(dtype, shape, fill),
        }
    }

    /// The scratch buffer of each value but the last. A stage reuses the buffer of a value that is dead.
    fn slots(&self, sources: &[Source]) -> List<usize> {
        let mut last_reader: List<usize> = self.types.iter().map(|_| 0).collect();
        for (at, stage) in self.stages.iter().enumerate() {
            stage.operands.iter().for_each(|&value| last_reader[value] = at);
        }
        let (mut slots, mut free, mut count) = ((0..sources.len()).collect::<List<_>>(), List::new(), sources.len());
        for (at, stage) in self.stages[..self.stages.len() - 1].iter().enumerate() {
            let slot = free.pop().unwrap_or(count);
            count = count.max(slot + 1);
            slots.push(slot);
            for &value in &stage.operands {
                let is_lasting = matches!(sources.get(value), Some(Source::Uniform(_)));
                if last_reader[value] == at && !is_lasting && !free.contains(&slots[value]) {
                    free.push(slots[value]);
                }
            }
        }
        slots
    }

    fn run_chunk(
        &self,
        context: &Context,
        sources: &[Source],
        slots: &[usize],
        range: Range<usize>,
        output: &mut [u8],
    ) -> Result<()> {
        let (widest, tile) = (self.types.iter().fold(1, |size, dtype| dtype.size().max(size)), TILE.min(range.len()));
        let room_len = (tile * widest).next_multiple_of(CACHE_LINE);
        let mut block = context.scratch::<u8>(room_len * slots.iter().fold(0, |count, slot| count.max(slot + 1)))?;
        let mut rooms: List<&mut [u8]> = block.bytes_mut().chunks_mut(room_len).collect();
        let (first, end, output_size) = (range.start, range.end, self.types[slots.len()].size());
        // Only a tensor that is too large for the caches has such long tasks.
        let is_from_memory = range.len() > 8 * CHUNK;
        for (range, output) in pieces(range, TILE).zip(output.chunks_mut(TILE * output_size)) {
            let bytes = |value: usize| range.len() * self.types[value].size();
            for (at, source) in sources.iter().enumerate() {
                match source {
                    Source::Uniform(reader) if range.start == first => reader.read_into(0, &mut rooms[at][..bytes(at)]),
                    Source::Strided(reader) => reader.read_into(range.start, &mut rooms[at][..bytes(at)]),
                    Source::Output => rooms[at][..bytes(at)].copy_from_slice(output),
                    Source::Packed(_) | Source::Uniform(_) => {}
                }
            }
            for (stage, value) in self.stages.iter().zip(sources.len()..) {
                if self.stages.len() > 1 && is_from_memory && range.end < end {
                    // Each stage asks for its share of the next tile, so that memory is busy while it computes.
                    let share = TILE.div_ceil(self.stages.len());
                    let next = range.end + (value - sources.len()) * share;
                    self.fetch(sources, next..next + share);
                    fetch(output.as_ptr(), (next - range.start) * output_size, share * output_size);
                }
                let room = slots.get(value).map(|&slot| std::mem::take(&mut rooms[slot]));
                let mut tiles = Tiles::default();
                for (tile, &operand) in tiles.iter_mut().zip(&stage.operands) {
                    *tile = match sources.get(operand) {
                        Some(Source::Packed(all)) => &all[range.start * self.types[operand].size()..][..bytes(operand)],
                        _ => &rooms[slots[operand]][..bytes(operand)],
                    };
                }
                match room {
                    Some(room) => {
                        self.run_stage(stage, tiles, value, &mut room[..bytes(value)])?;
                        rooms[slots[value]] = room;
                    }
                    None => self.run_stage(stage, tiles, value, output)?,
                }
            }
        }
        Ok(())
    }

    fn fetch(&self, sources: &[Source], range: Range<usize>) {
        for (source, dtype) in sources.iter().zip(&self.types) {
            if let Source::Packed(all) = source {
                fetch(all.as_ptr(), range.start * dtype.size(), range.len() * dtype.size());
            }
        }
    }

    fn run_stage(&self, stage: &Stage, tiles: Tiles, value: usize, output: &mut [u8]) -> Result<()> {
        match stage.work {
            Work::Apply(apply) => apply(tiles, output)?,
            Work::Convert => convert(self.types[stage.operands[0]], tiles[0], self.types[value], output),
            Work::Activate(activation) => {
                output.copy_from_slice(tiles[0]);
                math::activate(activation, cast_slice_mut(output));
            }
        }
        Ok(())
    }
}

fn fetch(bytes: *const u8, start: usize, len: usize) {
    (start..start + len).step_by(CACHE_LINE).for_each(|at| prefetch_far(bytes.wrapping_add(at)));
}

impl<'a> Source<'a> {
    fn new(x: &'a Tensor, shape: &[usize]) -> Result<Source<'a>> {
        let (layout, size) = (x.layout().broadcast(shape)?, x.dtype().size());
        let start = &x.buffer()[layout.offset * size..];
        Ok(if layout.is_contiguous() && start.as_ptr().addr().is_multiple_of(size.min(8)) {
            Source::Packed(start)
        } else if layout.strides.iter().all(|&stride| stride == 0) {
            Source::Uniform(Reader::new(x, &layout, x.dtype()))
        } else {
            Source::Strided(Reader::new(x, &layout, x.dtype()))
        })
    }
}
