//! Between a tensor and its elements as they lie in a file.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use cg_tensor::{Foreign, Tensor, addressable_bytes};
use cg_types::{DType, Holding, TensorInfo};

use crate::error::{Outcome, Reason};
use crate::input::Input;
use crate::memory;

pub struct Layout {
    pub info: TensorInfo,
    /// The offset of the first element.
    pub start: usize,
    pub big_endian: bool,
    pub column_major: bool,
    /// For an array of strings, the characters that each has room for.
    pub characters: usize,
}

impl Layout {
    /// An array of strings as their code points, along a last axis. The other axes are in the file's order.
    pub fn as_characters(&self) -> Layout {
        let mut shape = self.info.shape.clone();
        if self.column_major {
            shape.reverse();
        }
        shape.push(self.characters);
        Layout { info: TensorInfo::new(Ok(DType::U32), shape), column_major: false, ..*self }
    }

    /// The offset after the last element; `None` for an element type that cg lacks.
    pub fn end(&self) -> Outcome<Option<u128>> {
        let TensorInfo { dtype, shape, holding } = &self.info;
        if *holding == Holding::Text {
            return self.as_characters().end();
        }
        let size = dtype.as_ref().map_or(1, |dtype| dtype.size());
        let Some(bytes) = addressable_bytes(size, shape) else {
            return Err(Reason::damaged(format!("no file could hold the shape {shape:?}")));
        };
        Ok(dtype.is_ok().then_some(self.start as u128 + bytes as u128))
    }

    fn elements(&self) -> Outcome<(DType, Range<usize>)> {
        let dtype = self.info.dtype.as_ref().map_err(|foreign| format!("cg has no element type for {foreign}"))?;
        Ok((*dtype, self.start..self.start + dtype.size() * self.info.shape.iter().product::<usize>()))
    }

    fn tensor(&self, dtype: DType, source: Arc<dyn Foreign>) -> Outcome<Tensor> {
        let range = 0..(*source).as_ref().len();
        let mut shape = self.info.shape.clone();
        if self.column_major {
            shape.reverse();
        }
        let tensor = Tensor::from_foreign(dtype, &shape, source, range).map_err(|error| error.message)?;
        Ok(if self.column_major { tensor.transposed() } else { tensor })
    }
}

pub fn load(input: &Input, layout: &Layout) -> Outcome<Tensor> {
    let (dtype, range) = layout.elements()?;
    input.unchanged(match layout.big_endian {
        true => read(&mut input.at(range.start), layout),
        false => memory::copy(input, range).map_err(Reason::from).and_then(|bytes| layout.tensor(dtype, bytes)),
    })
}

/// `reader` stands at the first element.
pub fn read(reader: &mut impl Read, layout: &Layout) -> Outcome<Tensor> {
    let (dtype, range) = layout.elements()?;
    let bytes = match layout.big_endian {
        true => memory::filled(range.len(), |bytes| {
            reader.read_exact(bytes)?;
            bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
            Ok(())
        }),
        false => memory::read(reader, range.len()),
    };
    let explain = |error: io::Error| if error.kind() == io::ErrorKind::Other { error.into() } else { damaged(error) };
    layout.tensor(dtype, bytes.map_err(explain)?)
}

pub fn damaged(error: io::Error) -> Reason {
    format!("its data is damaged ({error})").into()
}

/// Little-endian and row-major.
pub fn write(out: &mut impl Write, tensor: &Tensor) -> Outcome<()> {
    Ok(out.write_all(&tensor.to_le_bytes().map_err(|error| error.message)?)?)
}
