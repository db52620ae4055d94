//! Reading any view a tile at a time: packed, aligned and in the type that a loop wants. So no loop sees a stride.

use std::ops::Range;

use cg_tensor::{Layout, blocks, gather, with_format};
use cg_types::{BlockFormat, DType};
use smallvec::SmallVec;

use crate::Tensor;
use crate::convert::convert;
use crate::simd::vectorized;

/// Elements in a tile. Several tiles fit the L1 cache together.
pub const TILE: usize = 1024;
/// Elements in a task.
pub const CHUNK: usize = 8 * TILE;

/// An aligned scratch buffer for a tile, allocated when it is first needed.
#[derive(Default)]
pub struct Room(SmallVec<[u64; 4]>);

impl Room {
    pub fn bytes(&mut self, len: usize) -> &mut [u8] {
        if self.0.len() * 8 < len {
            self.0 = SmallVec::from_elem(0, len.div_ceil(8));
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }
}

/// What one thread needs to use one [`Reader`].
#[derive(Default)]
pub struct Rooms {
    gathered: Room,
    converted: Room,
}

pub struct Reader<'a> {
    buffer: &'a [u8],
    layout: Layout,
    stored: DType,
    wanted: DType,
    /// Blocks are decoded as they are gathered, and so count as stored in `f32`.
    format: Option<BlockFormat>,
}

impl<'a> Reader<'a> {
    /// Reads the elements that `layout` finds in the tensor's buffer.
    pub fn new(tensor: &'a Tensor, layout: &Layout, wanted: DType) -> Reader<'a> {
        let source = tensor.source().filter(|_| wanted == DType::F32);
        let (mut layout, tensor) = (layout.coalesced(), source.unwrap_or(tensor));
        layout.offset += source.map_or(0, |source| source.layout().offset);
        let stored = if tensor.format().is_some() { DType::F32 } else { tensor.dtype() };
        Reader { buffer: tensor.buffer(), layout, stored, wanted, format: tensor.format() }
    }

    fn gather(&self, start: usize, target: &mut [u8]) {
        let Some(format) = self.format else {
            return gather(self.stored.size(), self.buffer, &self.layout, start, target);
        };
        let target = bytemuck::cast_slice_mut(target);
        with_format!(format, F => vectorized(#[inline(always)] || blocks::decode::<F>(self.buffer, &self.layout, start, target)));
    }

    /// The elements at `range` of the row-major order, which is not empty.
    pub fn read<'s>(&'s self, range: Range<usize>, rooms: &'s mut Rooms) -> &'s [u8] {
        let len = range.len();
        let stored = self.read_stored(range, &mut rooms.gathered);
        if self.stored == self.wanted {
            return stored;
        }
        let converted = rooms.converted.bytes(len * self.wanted.size());
        convert(self.stored, stored, self.wanted, converted);
        converted
    }

    /// Fills `target`, which may be of any length, from the element at `start`.
    pub fn read_into(&self, start: usize, target: &mut [u8]) {
        if self.stored == self.wanted {
            return self.gather(start, target);
        }
        let (size, mut room) = (self.wanted.size(), Room::default());
        for (tile, target) in target.chunks_mut(TILE * size).enumerate() {
            let first = start + tile * TILE;
            convert(self.stored, self.read_stored(first..first + target.len() / size, &mut room), self.wanted, target);
        }
    }

    fn read_stored<'s>(&'s self, range: Range<usize>, room: &'s mut Room) -> &'s [u8] {
        let size = self.stored.size();
        if let Some((width, 1)) = self.layout.axes().next_back()
            && self.format.is_none()
            && range.start % width + range.len() <= width
        {
            let in_place = &self.buffer[self.layout.position(range.start) * size..][..range.len() * size];
            if in_place.as_ptr().addr().is_multiple_of(size.min(8)) {
                return in_place;
            }
        }
        let gathered = room.bytes(range.len() * size);
        self.gather(range.start, gathered);
        gathered
    }
}

/// `range` in consecutive pieces of at most `step`.
pub fn pieces(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(step).map(move |start| start..end.min(start + step))
}
