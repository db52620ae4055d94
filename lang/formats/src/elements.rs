//! Between a tensor and its elements as they lie in a file.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use cg_kernels::{Foreign, Tensor};
use cg_types::{DType, TensorInfo};

use crate::error::{Outcome, Reason};
use crate::file::Map;

pub struct Layout {
    pub info: TensorInfo,
    /// The offset of the first element.
    pub start: usize,
    pub big_endian: bool,
    pub column_major: bool,
}

impl Layout {
    /// The offset after the last element; `None` for an element type that cg lacks.
    pub fn end(&self) -> Outcome<Option<u128>> {
        let TensorInfo { dtype, shape } = &self.info;
        let size = dtype.as_ref().map_or(1, |dtype| dtype.size());
        let extent = shape.iter().try_fold(size, |bytes, &size| bytes.checked_mul(size.max(1)));
        let Some(bytes) = extent.filter(|&bytes| isize::try_from(bytes).is_ok()) else {
            return Err(Reason::damaged(format!("no file could hold the shape {shape:?}")));
        };
        Ok(dtype.is_ok().then_some(self.start as u128 + if shape.contains(&0) { 0 } else { bytes as u128 }))
    }

    fn elements(&self) -> Outcome<(DType, Range<usize>)> {
        let dtype = self.info.dtype.as_ref().map_err(|foreign| format!("cg has no element type for {foreign}"))?;
        Ok((*dtype, self.start..self.start + dtype.size() * self.info.shape.iter().product::<usize>()))
    }

    fn tensor(&self, dtype: DType, source: Arc<dyn Foreign>, range: Range<usize>) -> Outcome<Tensor> {
        let mut shape = self.info.shape.clone();
        if self.column_major {
            shape.reverse();
        }
        let tensor = Tensor::from_foreign(dtype, &shape, source, range).map_err(|error| error.message)?;
        Ok(if self.column_major { tensor.transposed() } else { tensor })
    }
}

/// Copies only elements that have to be turned little-endian.
pub fn view(map: &Map, layout: &Layout) -> Outcome<Tensor> {
    let (dtype, range) = layout.elements()?;
    if layout.big_endian {
        read(&mut &map.as_ref()[range], layout)
    } else {
        layout.tensor(dtype, Arc::new(map.clone()), range)
    }
}

/// `reader` stands at the first element.
pub fn read(reader: &mut impl Read, layout: &Layout) -> Outcome<Tensor> {
    let (dtype, range) = layout.elements()?;
    let (mut bytes, length) = (Vec::new(), range.len());
    bytes.try_reserve_exact(length).map_err(|_| format!("its {length} bytes do not fit in memory"))?;
    if reader.take(length as u64).read_to_end(&mut bytes).map_err(damaged)? < length {
        return Err(Reason::cut_short(range.end as u128, range.start + bytes.len()));
    }
    if layout.big_endian {
        bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
    }
    layout.tensor(dtype, Arc::new(bytes), 0..length)
}

pub fn damaged(error: io::Error) -> Reason {
    format!("its data is damaged ({error})").into()
}

/// Little-endian and row-major.
pub fn write(out: &mut impl Write, tensor: &Tensor) -> Outcome<()> {
    Ok(out.write_all(&tensor.to_le_bytes().map_err(|error| error.message)?)?)
}
