//! Tensors whose buffer does not hold their elements one by one: quantised ones, and weights that were cast to `f32`.
//!
//! Their layouts count elements as any other does, so views of them need nothing special.

use cg_types::{BlockFormat, DType};

use crate::buffer::{Data, Derived};
use crate::{Layout, Number, Result, Tensor, blocks, checked_bytes, ensure, with_format};

impl Tensor {
    /// `bytes` is a new vector of `u8`, with the blocks of each row in turn.
    pub fn from_blocks(format: BlockFormat, shape: &[usize], bytes: Tensor) -> Result<Tensor> {
        let (len, block) = (checked_bytes(DType::Quantised, shape)?, format.elements());
        let is_whole = shape.last().is_some_and(|width| width % block == 0);
        ensure!(is_whole, ShapeMismatch, "{format} needs rows of whole blocks of {block}, and the shape is {shape:?}");
        assert_eq!(bytes.len(), len / block * format.bytes());
        Ok(Tensor { dtype: DType::Quantised, layout: Layout::row_major(shape), data: Data::of_blocks(format, bytes) })
    }

    #[inline]
    pub fn format(&self) -> Option<BlockFormat> {
        self.data.format()
    }

    /// The bytes of each row of a quantised view, if those are whole blocks.
    pub fn block_rows(&self) -> Option<impl Iterator<Item = &[u8]>> {
        let (format, rank) = (self.format()?, self.rank());
        let ((width, stride), rows) = (self.layout.axes().next_back()?, self.layout.select(0..rank - 1));
        let is_aligned = |position: usize| position.is_multiple_of(format.elements());
        let steps_by_blocks = rows.axes().all(|(size, stride)| size < 2 || is_aligned(stride.unsigned_abs()));
        let bytes = move |elements: usize| elements / format.elements() * format.bytes();
        let row = move |(row, rows): (usize, &Layout)| &self.buffer()[bytes(rows.position(row))..][..bytes(width)];
        (stride == 1 && is_aligned(width) && is_aligned(rows.offset) && steps_by_blocks)
            .then(|| (0..rows.len()).map(move |index| row((index, &rows))))
    }

    pub(crate) fn decoded_at(&self, format: BlockFormat, position: usize) -> Number {
        let (mut value, layout) = ([0.0], Layout::from_axes([], position));
        with_format!(format, F => blocks::decode::<F>(self.buffer(), &layout, 0, &mut value));
        Number::Float(value[0].into())
    }

    /// This row-major tensor as `f32`, with nothing written out yet.
    pub fn widened(self, widen: fn(&Tensor, &mut [f32])) -> Result<Tensor> {
        debug_assert!(self.layout.is_contiguous());
        checked_bytes(DType::F32, self.shape())?;
        Ok(Tensor { dtype: DType::F32, layout: Layout::row_major(self.shape()), data: Data::widening(self, widen) })
    }

    /// What it was [widened](Tensor::widened) from. An element lies that tensor's offset further along in its buffer.
    #[inline]
    pub fn source(&self) -> Option<&Tensor> {
        self.data.source()
    }

    /// The same view of its source.
    pub fn narrow(&self) -> Option<Tensor> {
        let source = self.source()?;
        let offset = source.layout.offset + self.layout.offset;
        Some(source.clone().with_layout(Layout { offset, ..self.layout.clone() }))
    }

    pub fn derived(&self) -> Option<&Derived> {
        self.data.derived()
    }

    /// Whether its buffer outlives it, as a weight's does.
    pub fn is_shared(&self) -> bool {
        self.data.is_shared()
    }
}
