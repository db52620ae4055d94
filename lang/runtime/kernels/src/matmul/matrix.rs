//! Borrowed matrices of the type that a product is worked in.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};
use cg_tensor::{Block, Layout, transpose};

use super::Accumulator;
use crate::reader::Reader;
use crate::{Context, Result, Tensor};

/// An element at any address. Files often hold their tensors so, and products read them where they lie.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Unaligned<T>(pub T);

/// It is never empty, its first element is `items[0]`, and its rows or its columns are packed.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    pub items: &'a [Unaligned<T>],
    pub rows: usize,
    pub columns: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

impl<'a, T: Accumulator> Matrix<'a, T> {
    pub fn row_major(items: &'a [T], columns: usize) -> Matrix<'a, T> {
        Matrix { items: cast_slice(items), rows: items.len() / columns, columns, row_stride: columns, column_stride: 1 }
    }

    /// A copy whose rows are packed, and padded with zeros to `pitch`.
    pub fn copy_to(self, room: &mut [T], pitch: usize) -> Matrix<'_, T> {
        let Matrix { items, rows, columns, column_stride, .. } = self;
        let room: &mut [Unaligned<T>] = bytemuck::cast_slice_mut(&mut room[..rows * pitch]);
        if columns < pitch {
            room.fill(Unaligned::zeroed());
        }
        if column_stride == 1 {
            room.chunks_mut(pitch).enumerate().for_each(|(row, line)| line[..columns].copy_from_slice(self.row(row)));
        } else {
            transpose(items, column_stride, [rows, columns], room, pitch);
        }
        Matrix { items: room, rows, columns, row_stride: pitch, column_stride: 1 }
    }

    #[inline(always)]
    pub fn transposed(self) -> Matrix<'a, T> {
        let Matrix { items, rows, columns, row_stride, column_stride } = self;
        Matrix { items, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }

    #[inline(always)]
    pub fn slice_rows(self, rows: Range<usize>) -> Matrix<'a, T> {
        Matrix { items: &self.items[rows.start * self.row_stride..], rows: rows.len(), ..self }
    }

    #[inline(always)]
    pub fn slice_columns(self, columns: Range<usize>) -> Matrix<'a, T> {
        self.transposed().slice_rows(columns).transposed()
    }

    /// Of a matrix whose rows are packed.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [Unaligned<T>] {
        &self.items[row * self.row_stride..][..self.columns]
    }
}

/// The matrices along the last two axes of a tensor that is not empty.
pub struct Stack<'a> {
    pub tensor: &'a Tensor,
    batch: Layout,
    sizes: [usize; 2],
    /// That of an axis of size 1 is 1.
    strides: [isize; 2],
}

impl<'a> Stack<'a> {
    pub fn new(tensor: &'a Tensor) -> Stack<'a> {
        let (layout, batch) = (tensor.layout(), tensor.rank() - 2);
        let axes = [batch, batch + 1];
        let strides = axes.map(|axis| if layout.shape[axis] == 1 { 1 } else { layout.strides[axis] });
        Stack {
            tensor,
            batch: layout.select(0..batch).coalesced(),
            sizes: axes.map(|axis| layout.shape[axis]),
            strides,
        }
    }

    pub fn layout(&self, batch: usize) -> Layout {
        Layout::from_axes(self.sizes.into_iter().zip(self.strides), self.batch.position(batch))
    }

    /// Whether [`Stack::read`] needs no copy.
    pub fn lies_ready<T: Accumulator>(&self) -> bool {
        self.tensor.dtype() == T::DTYPE
            && self.tensor.source().is_none()
            && self.strides.contains(&1)
            && self.strides.iter().all(|&stride| stride > 0)
    }

    /// Whether what [`Stack::read`] gives has packed rows.
    pub fn has_packed_rows(&self) -> bool {
        self.strides[0] != 1 || self.strides[1] == 1
    }

    pub fn has_packed_columns(&self) -> bool {
        self.strides[0] == 1
    }

    /// Part of one matrix, where it lies or else as a copy in `room`.
    pub fn read<'b, T: Accumulator>(
        &'b self,
        context: &Context,
        batch: usize,
        [rows, columns]: [Range<usize>; 2],
        room: &'b mut Option<Block>,
    ) -> Result<Matrix<'b, T>> {
        if self.lies_ready::<T>() {
            let [row_stride, column_stride] = self.strides.map(isize::unsigned_abs);
            let first = self.batch.position(batch) + rows.start * row_stride + columns.start * column_stride;
            let items = &cast_slice(self.tensor.buffer())[first..];
            return Ok(Matrix { items, rows: rows.len(), columns: columns.len(), row_stride, column_stride });
        }
        let part = self.layout(batch).narrow(0, rows).narrow(1, columns);
        let part = if self.has_packed_rows() { part } else { part.select([1, 0]) };
        let copy = room.insert(context.scratch::<T>(part.len())?);
        Reader::new(self.tensor, &part, T::DTYPE).read_into(0, copy.bytes_mut());
        let matrix = Matrix::row_major(copy.items(), part.shape[1]);
        Ok(if self.has_packed_rows() { matrix } else { matrix.transposed() })
    }
}
