//! The tensor: a strided view of a shared buffer.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cg_source::{Code, limits};
use cg_types::{DType, Scalar};

use crate::buffer::{Data, INLINE_BYTES};
use crate::memory::{self, Block};
use crate::{Element, Foreign, Layout, Number, Packings, Result, TensorError, ensure, gather};

/// Cheap to clone. A clone never sees a change: kernels write in place only to a buffer that has one owner.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    pub(crate) data: Data,
}

/// The bytes of a tensor, unless its strides would overflow. That can happen even to an empty one.
#[inline]
pub fn addressable_bytes(element_size: usize, shape: &[usize]) -> Option<usize> {
    let extent = shape.iter().try_fold(element_size, |bytes, &size| bytes.checked_mul(size.max(1)))?;
    isize::try_from(extent).is_ok().then_some(if shape.contains(&0) { 0 } else { extent })
}

/// The bytes that a tensor would fill. Every tensor's shape is checked here, so arithmetic on its sizes cannot overflow.
pub fn checked_bytes(dtype: DType, shape: &[usize]) -> Result<usize> {
    let (rank, limit) = (shape.len(), limits::RANK);
    ensure!(rank <= limit, LimitExceeded, "a tensor of rank {rank} is past the limit of {limit}");
    match addressable_bytes(dtype.size(), shape) {
        Some(bytes) if memory::could_hold(bytes) => Ok(bytes),
        _ => Err(TensorError::new(
            Code::OutOfMemory,
            format!("a tensor of type {dtype}{shape:?} does not fit in memory"),
        )),
    }
}

impl Tensor {
    pub fn scalar<T: Element>(value: T) -> Tensor {
        let mut words = [0u64; INLINE_BYTES / 8];
        bytemuck::cast_slice_mut(&mut words)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Tensor { dtype: T::DTYPE, layout: Layout::default(), data: Data::Inline(words) }
    }

    /// A scalar, converted as `cast` does. One element of a quantised tensor is held as the `f32` that it stands for.
    pub fn from_number(dtype: DType, number: Number) -> Tensor {
        let dtype = if dtype == DType::Quantised { DType::F32 } else { dtype };
        let mut words = [0u64; INLINE_BYTES / 8];
        number.write(dtype, bytemuck::cast_slice_mut(&mut words));
        Tensor { dtype, layout: Layout::default(), data: Data::Inline(words) }
    }

    /// The elements are in row-major order, as for every constructor.
    /// Zeros that take no memory, for where only the element type and the shape count.
    pub fn placeholder(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let zero = Tensor::from_number(dtype, Number::Int(0));
        let layout = checked_bytes(dtype, shape).and_then(|_| zero.layout().broadcast(shape))?;
        Ok(zero.with_layout(layout))
    }

    pub fn from_slice<T: Element>(shape: &[usize], elements: &[T]) -> Result<Tensor> {
        Tensor::from_le_bytes(T::DTYPE, shape, bytemuck::cast_slice(elements))
    }

    /// Converts each element as `cast` does.
    pub fn from_scalars(dtype: DType, shape: &[usize], elements: &[Scalar]) -> Result<Tensor> {
        check_length(dtype, shape, elements.len() * dtype.size())?;
        Tensor::from_fn(dtype, shape, &mut |index| Ok(elements[index].into()))
    }

    /// Any byte but 0 is `true`.
    pub fn from_le_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
        check_length(dtype, shape, bytes.len())?;
        Tensor::build(dtype, shape, Block::zeroed, |target| {
            target.copy_from_slice(bytes);
            if dtype == DType::Bool {
                target.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
            }
            Ok(())
        })
    }

    /// A view of little-endian bytes at any alignment. None is read until it is needed, unless they are `bool`s.
    pub fn from_foreign(
        dtype: DType,
        shape: &[usize],
        source: Arc<dyn Foreign>,
        range: Range<usize>,
    ) -> Result<Tensor> {
        let whole = (*source).as_ref();
        let Some(bytes) = whole.get(range.clone()) else {
            let message = format!("bytes {range:?} lie outside the {} that there are", whole.len());
            return Err(TensorError::new(Code::IndexOutOfBounds, message));
        };
        if dtype == DType::Bool || bytes.len() <= INLINE_BYTES {
            return Tensor::from_le_bytes(dtype, shape, bytes);
        }
        check_length(dtype, shape, bytes.len())?;
        Ok(Tensor { dtype, layout: Layout::row_major(shape), data: Data::foreign(source, range) })
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.layout.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element with one position for each axis, if there is one.
    pub fn get(&self, index: &[usize]) -> Option<Number> {
        let inside = index.len() == self.rank() && index.iter().zip(self.shape()).all(|(at, size)| at < size);
        let steps = index.iter().zip(&self.layout.strides).map(|(&at, stride)| at as isize * stride);
        inside.then(|| self.number_at(self.layout.offset.wrapping_add_signed(steps.sum())))
    }

    /// Writes the element that [`Tensor::get`] reads, if there is one and that can be done in place.
    #[must_use]
    pub fn set(&mut self, index: &[usize], number: Number) -> bool {
        if index.len() != self.rank() || index.iter().zip(self.shape()).any(|(at, size)| at >= size) {
            return false;
        }
        let position = index.iter().zip(self.shape()).fold(0, |position, (at, size)| position * size + at);
        let dtype = self.dtype;
        self.elements_mut().map(|bytes| number.write(dtype, &mut bytes[position * dtype.size()..])).is_some()
    }

    /// The element of a tensor that has exactly one.
    #[inline]
    pub fn item(&self) -> Option<Number> {
        (self.len() == 1).then(|| self.number_at(self.layout.offset))
    }

    /// The elements in row-major order.
    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> + '_ {
        let layout = self.layout.coalesced();
        (0..self.len()).map(move |index| self.number_at(layout.position(index)))
    }

    /// The elements in row-major order, each converted as `cast` does.
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        self.numbers().map(T::from_number).collect()
    }

    /// The elements in row-major order, borrowed where they already lie so.
    pub fn to_le_bytes(&self) -> Result<Cow<'_, [u8]>> {
        let size = self.dtype.size();
        ensure!(
            self.format().is_none(),
            StorageMismatch,
            "a quantised tensor has blocks, and no bytes for each element"
        );
        if self.is_empty() {
            return Ok(Cow::Borrowed(&[]));
        }
        if self.layout.is_contiguous() {
            return Ok(Cow::Borrowed(&self.buffer()[self.layout.offset * size..][..self.len() * size]));
        }
        let mut bytes = memory::try_vec(self.len() * size)?;
        bytes.resize(self.len() * size, 0);
        gather(size, self.buffer(), &self.layout.coalesced(), 0, &mut bytes);
        Ok(Cow::Owned(bytes))
    }

    /// A view whose axis `i` is this tensor's axis `order[i]`.
    pub fn permuted(self, order: &[usize]) -> Result<Tensor> {
        let rank = self.rank();
        let complete = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
        ensure!(complete, InvalidAxis, "{order:?} is not an order of the axes of a tensor of rank {rank}");
        let layout = self.layout.select(order.iter().copied());
        Ok(self.with_layout(layout))
    }

    /// A view with the axes in reverse. Data in Fortran order is the transpose of a tensor of the reversed shape.
    pub fn transposed(mut self) -> Tensor {
        self.layout.shape.reverse();
        self.layout.strides.reverse();
        self
    }
}

/// What kernels use.
impl Tensor {
    /// A row-major tensor, all of whose bytes `fill` has to write. It is not called for an empty one.
    pub fn build(
        dtype: DType,
        shape: &[usize],
        allocate: impl FnOnce(usize) -> Result<Block>,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Tensor> {
        ensure!(dtype != DType::Quantised, StorageMismatch, "only `quantise` and `load` make a quantised tensor");
        let bytes = checked_bytes(dtype, shape)?;
        let mut data = Data::new(bytes, allocate)?;
        if bytes > 0 {
            fill(&mut data.bytes_mut().expect("a new buffer has one owner")[..bytes])?;
        }
        Ok(Tensor { dtype, layout: Layout::row_major(shape), data })
    }

    /// Asks for each element by its row-major index, and converts it as `cast` does.
    pub fn from_fn(dtype: DType, shape: &[usize], element: &mut dyn FnMut(usize) -> Result<Number>) -> Result<Tensor> {
        Tensor::build(dtype, shape, Block::zeroed, |bytes| {
            for (index, target) in bytes.chunks_exact_mut(dtype.size()).enumerate() {
                element(index)?.write(dtype, target);
            }
            Ok(())
        })
    }

    #[inline]
    pub fn expect_dtype(&self, dtype: DType) -> Result<()> {
        ensure!(self.dtype == dtype, StorageMismatch, "expected {dtype}, found {}", self.dtype);
        Ok(())
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Another view of the buffer, which has to lie within it.
    #[inline]
    pub fn with_layout(mut self, layout: Layout) -> Tensor {
        self.layout = layout;
        self
    }

    #[inline]
    pub fn number_at(&self, position: usize) -> Number {
        match (self.format(), self.source()) {
            (Some(format), _) => self.decoded_at(format, position),
            (_, Some(source)) => Number::Float(source.number_at(source.layout.offset + position).to_f64()),
            _ => Number::read(self.dtype, &self.buffer()[position * self.dtype.size()..]),
        }
    }

    /// The whole buffer, at any alignment.
    #[inline]
    pub fn buffer(&self) -> &[u8] {
        self.data.bytes()
    }

    /// The elements, if they lie in row-major order and no other tensor can see them.
    #[inline]
    pub fn elements_mut(&mut self) -> Option<&mut [u8]> {
        let (size, len) = (self.dtype.size(), self.len());
        if len == 0 || !self.layout.is_contiguous() {
            return None;
        }
        Some(&mut self.data.bytes_mut()?[self.layout.offset * size..][..len * size])
    }

    /// The elements of a tensor that lies in row-major order, as any type of their size or a part of it.
    pub fn elements<T: Pod>(&self) -> Result<&[T]> {
        debug_assert!(self.layout.is_contiguous());
        if self.is_empty() {
            return Ok(&[]);
        }
        let (size, bytes) = (self.dtype.size(), self.data.aligned_bytes(self.dtype.real().size())?);
        Ok(bytemuck::cast_slice(&bytes[self.layout.offset * size..][..self.len() * size]))
    }

    pub fn shares_buffer(&self, other: &Tensor) -> bool {
        std::ptr::eq(self.buffer(), other.buffer())
    }

    /// Notes that this new copy was made because `original` could not be updated in place.
    pub fn replaces(&mut self, original: &Tensor) {
        self.data.replaces(&original.data);
    }

    /// Whether updates have had to copy it more than once. One copy is normal, as a `var` may start from a shared value.
    pub fn is_contended(&self) -> bool {
        self.data.forced_copies() > 1
    }

    /// Hints that a foreign buffer will not be read for a while.
    pub fn release_pages(&self) {
        self.data.release_pages();
    }

    /// Where matmul caches packed copies of this buffer's matrices.
    pub fn packings(&self) -> Option<&Packings> {
        self.data.packings()
    }
}

fn check_length(dtype: DType, shape: &[usize], found: usize) -> Result<()> {
    let bytes = checked_bytes(dtype, shape)?;
    ensure!(
        found == bytes,
        ShapeMismatch,
        "a tensor of type {dtype}{shape:?} takes {bytes} bytes, but there are {found}"
    );
    Ok(())
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        write!(f, "{}{:?} ", self.dtype, self.shape())?;
        let mut list = f.debug_list();
        list.entries(self.numbers().take(SHOWN));
        if self.len() > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    }
}
