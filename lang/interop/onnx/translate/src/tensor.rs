//! A tensor in a model, however it is stored.

use std::ops::Range;
use std::path::{Component, Path};

use cg_source::limits;
use cg_tensor::{Number, addressable_bytes};
use cg_types::{DType, TensorInfo};
use prost::bytes::Bytes;

use crate::element::carrier;
use crate::proto::{self, DataLocation};
use crate::{Carried, ExternalData};

/// What a sparse tensor may take once it is dense: as much as a message could hold.
const DENSE_BYTES: usize = 2 << 30;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub carried: Option<Carried>,
    /// Little-endian and row-major; for a sparse tensor, only the elements that it has.
    data: Bytes,
    /// For a sparse tensor, where each of those goes.
    positions: Option<Vec<usize>>,
    /// Set in place of `data`, and never for a small tensor.
    unread: Option<Box<Extent>>,
}

/// A part of a file.
#[derive(Clone, Debug)]
pub struct Extent {
    pub location: String,
    pub range: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Bool(bool),
    Int(i128),
    Float(f64),
}

impl Element {
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Element::Bool(truth) => u8::from(truth).into(),
            Element::Int(value) => value as f64,
            Element::Float(value) => value,
        }
    }
}

pub(crate) enum Fault {
    /// The name of an element type that cg lacks.
    Element(String),
    /// A clause about the tensor.
    Malformed(String),
}

impl<T: Into<String>> From<T> for Fault {
    fn from(clause: T) -> Fault {
        Fault::Malformed(clause.into())
    }
}

impl Tensor {
    pub(crate) fn dense(proto: &proto::Tensor, external: &mut ExternalData) -> Result<Tensor, Fault> {
        let (dtype, carried) = carrier(proto.data_type.into()).map_err(Fault::Element)?;
        let (shape, length) = shape_and_bytes(&proto.dims, dtype)?;
        let narrow = match carried {
            Some(Carried::Text) => return Err(Fault::Element("string".to_owned())),
            Some(Carried::Narrow(narrow)) => Some(narrow),
            None => None,
        };
        let length = narrow.map_or(length, |narrow| narrow.bytes(length / dtype.size()));
        let mut tensor = Tensor { dtype, shape, carried, data: Bytes::new(), positions: None, unread: None };
        match &proto.raw_data {
            _ if proto.data_location() == DataLocation::External => {
                let extent = extent(proto, length)?;
                match external(&extent, tensor.is_small()).map_err(|reason| unreadable(&extent.location, &reason))? {
                    Some(data) => tensor.data = data,
                    None => tensor.unread = Some(Box::new(extent)),
                }
            }
            Some(raw) if !raw.is_empty() => tensor.data = raw.clone(),
            _ => tensor.data = typed_data(proto, narrow.map_or(dtype, |_| DType::U8)).into(),
        }
        let found = tensor.unread().map_or(tensor.data.len(), |extent| extent.range.len());
        if found != length {
            return Err(format!("`{dtype}{:?}` calls for {length} bytes, and it has {found}", tensor.shape).into());
        }
        if let Some(narrow) = narrow.filter(|_| tensor.unread.is_none()) {
            tensor.data = narrow.widened(&tensor.data, tensor.count()).into();
        }
        Ok(tensor)
    }

    pub(crate) fn sparse(proto: &proto::SparseTensor, external: &mut ExternalData) -> Result<Tensor, Fault> {
        let external: &mut ExternalData = &mut |extent, _| external(extent, true);
        let values = Tensor::dense(proto.values.as_ref().ok_or("it has no values")?, external)?;
        let (shape, length) = shape_and_bytes(&proto.dims, values.dtype)?;
        if length > DENSE_BYTES {
            return Err(format!("its {length} bytes, once dense, are past the limit of {DENSE_BYTES}").into());
        }
        let indices = proto.indices.as_ref().map(|indices| Tensor::dense(indices, external)).transpose()?;
        let flat = [length / values.dtype.size()];
        let sizes = if indices.as_ref().is_some_and(|indices| indices.shape.len() == 2) { &shape[..] } else { &flat };
        let indices = indices.map_or(Some(Vec::new()), |indices| indices.integers());
        let indices = indices.filter(|all| !sizes.is_empty() && all.len() == values.count() * sizes.len());
        let position = |index: &[i64]| {
            index.iter().zip(sizes).try_fold(0, |position, (&at, &size)| {
                usize::try_from(at).ok().filter(|&at| at < size).map(|at| position * size + at)
            })
        };
        let indices = indices.ok_or("its indices do not match its values")?;
        let positions: Option<_> = indices.chunks(sizes.len()).map(position).collect();
        Ok(Tensor { shape, positions: Some(positions.ok_or("one of its indices is out of bounds")?), ..values })
    }

    /// A scalar, or a vector, with these bytes.
    pub(crate) fn of_bytes(dtype: DType, is_scalar: bool, data: Vec<u8>) -> Tensor {
        let shape = if is_scalar { Vec::new() } else { vec![data.len() / dtype.size()] };
        Tensor { dtype, shape, carried: None, data: data.into(), positions: None, unread: None }
    }

    /// A vector of these numbers, each converted as `cast` does.
    pub(crate) fn of_numbers(dtype: DType, numbers: impl IntoIterator<Item = Number>) -> Tensor {
        let bytes = numbers.into_iter().flat_map(|number| {
            let mut bytes = [0; 8];
            number.write(dtype, &mut bytes);
            bytes.into_iter().take(dtype.size())
        });
        Tensor::of_bytes(dtype, false, bytes.collect())
    }

    /// The same elements in the shape that a message gives.
    pub(crate) fn shaped(self, dims: &[i64]) -> Result<Tensor, Fault> {
        match shape_and_bytes(dims, self.dtype)? {
            (shape, length) if length == self.data.len() => Ok(Tensor { shape, ..self }),
            _ => Err(format!("the shape {dims:?} is not that of its {} elements", self.count()).into()),
        }
    }

    /// Where its elements are, if they were left in their file.
    pub fn unread(&self) -> Option<&Extent> {
        self.unread.as_deref()
    }

    pub fn info(&self) -> TensorInfo {
        TensorInfo::new(Ok(self.dtype), self.shape.clone())
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Little-endian and row-major. Only for a sparse tensor are they made here. There are none if it is unread.
    pub fn bytes(&self) -> Bytes {
        let Some(positions) = &self.positions else { return self.data.clone() };
        let size = self.dtype.size();
        let mut dense = vec![0; self.count() * size];
        for (position, element) in positions.iter().zip(self.data.chunks(size)) {
            dense[position * size..][..size].copy_from_slice(element);
        }
        dense.into()
    }

    /// `None` for complex numbers, and if it is unread.
    pub fn elements(&self) -> Option<Vec<Element>> {
        (!self.dtype.is_complex() && self.unread.is_none()).then(|| self.each_element().collect())
    }

    /// Of a tensor that has been read, and is not complex.
    pub fn each_element(&self) -> impl Iterator<Item = Element> {
        let (all, size) = (self.bytes(), self.dtype.size());
        (0..self.count()).map(move |at| match Number::read(self.dtype, &all[at * size..]) {
            Number::Bool(value) => Element::Bool(value),
            Number::Int(value) => Element::Int(value),
            real => Element::Float(real.to_f64()),
        })
    }

    /// Its one element.
    pub fn item(&self) -> Option<Element> {
        (self.count() == 1).then(|| self.elements()?.pop())?
    }

    pub fn integers(&self) -> Option<Vec<i64>> {
        let integer = |element| if let Element::Int(whole) = element { i64::try_from(whole).ok() } else { None };
        self.dtype.is_int().then(|| self.elements()?.into_iter().map(integer).collect())?
    }
}

fn shape_and_bytes(dims: &[i64], dtype: DType) -> Result<(Vec<usize>, usize), Fault> {
    if dims.len() > limits::RANK {
        return Err(format!("its rank, {}, is past the limit of {}", dims.len(), limits::RANK).into());
    }
    let shape: Option<Vec<usize>> = dims.iter().map(|&size| usize::try_from(size).ok()).collect();
    let sized = shape.and_then(|shape| addressable_bytes(dtype.size(), &shape).map(|length| (shape, length)));
    sized.ok_or_else(|| format!("no tensor could have the shape {dims:?}").into())
}

/// The elements in whichever repeated field holds those of `dtype`.
fn typed_data(proto: &proto::Tensor, dtype: DType) -> Vec<u8> {
    fn low<const N: usize>(numbers: impl Iterator<Item = [u8; N]>, size: usize) -> Vec<u8> {
        numbers.flat_map(|bytes| bytes.into_iter().take(size)).collect()
    }
    match dtype {
        DType::F32 | DType::C64 => low(proto.float_data.iter().map(|it| it.to_le_bytes()), 4),
        DType::F64 | DType::C128 => low(proto.double_data.iter().map(|it| it.to_le_bytes()), 8),
        DType::I64 => low(proto.int64_data.iter().map(|it| it.to_le_bytes()), 8),
        DType::U32 | DType::U64 => low(proto.uint64_data.iter().map(|it| it.to_le_bytes()), dtype.size()),
        DType::Bool => proto.int32_data.iter().map(|&it| u8::from(it != 0)).collect(),
        _ => low(proto.int32_data.iter().map(|it| it.to_le_bytes()), dtype.size()),
    }
}

fn extent(proto: &proto::Tensor, length: usize) -> Result<Extent, Fault> {
    let entry = |key: &str| proto.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    let number = |key: &str, default: usize| {
        entry(key).map_or(Ok(default), |text| text.parse().map_err(|_| format!("its external {key} is {text:?}")))
    };
    let location = entry("location").ok_or("its data is external, and has no location")?;
    if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(unreadable(location, "that is outside the model's own folder"));
    }
    let start = number("offset", 0)?;
    Ok(Extent { location: location.clone(), range: start..start.saturating_add(number("length", length)?) })
}

fn unreadable(location: &str, reason: &str) -> Fault {
    format!("cannot read its data from {location:?}: {reason}").into()
}
