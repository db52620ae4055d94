//! Tensors on the Rust side.

use std::borrow::Cow;
use std::fmt;

use cg_ir::Primitive;
use cg_kernels::{Context, Tensor};
use cg_render::show;
use cg_render::terminal::Screen;
use cg_source::{Code, limits};
use cg_types::{DType, Shape, Type};

use crate::storage::dtype;
use crate::{Element, Error, Storage, TypeNode};

/// A tensor of any storage and shape. It stands at `tensor`.
///
/// It is cheap to clone, and never changes. Make weights into one once, and each call shares it.
///
/// ```
/// use cg_embed::AnyTensor;
///
/// let x = AnyTensor::new(&[2, 2], &[1u8, 2, 3, 4])?;
/// assert!(x.is::<[u8]>() && x.to_vec::<f32>().is_err());
/// assert_eq!(x.cast::<f32>()?.to_vec::<f32>()?, [1.0, 2.0, 3.0, 4.0]);
/// # Ok::<(), cg_embed::Error>(())
/// ```
#[derive(Clone)]
pub struct AnyTensor {
    pub(crate) data: Tensor,
    /// Portable, and at or below the element type of `data`.
    pub(crate) storage: cg_types::Storage,
}

impl AnyTensor {
    /// A copy of `elements`, which are in row-major order. It is an error unless they fill `shape` exactly.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<AnyTensor, Error> {
        require_filled(shape, elements.len())?;
        Tensor::from_le_bytes(dtype::<T>(), shape, T::bytes(elements)).map(AnyTensor::plain).map_err(Error::of_kernel)
    }

    /// As [`AnyTensor::new`], for an element type that is only known by its name in cg. The bytes are little-endian.
    pub fn from_bytes(element_type: &str, shape: &[usize], bytes: &[u8]) -> Result<AnyTensor, Error> {
        let dtype = named(element_type)?;
        let is_whole = bytes.len().is_multiple_of(dtype.size());
        require_filled(shape, if is_whole { bytes.len() / dtype.size() } else { bytes.len() })?;
        Tensor::from_le_bytes(dtype, shape, bytes).map(AnyTensor::plain).map_err(Error::of_kernel)
    }

    /// A tensor that only stands for an element type and a shape, and takes no memory. Its elements are zero.
    pub fn placeholder(element_type: &str, shape: &[usize]) -> Result<AnyTensor, Error> {
        Tensor::placeholder(named(element_type)?, shape).map(AnyTensor::plain).map_err(Error::of_kernel)
    }

    /// The name of its element type, such as `f32`.
    pub fn element_type(&self) -> &'static str {
        self.data.dtype().name()
    }

    /// Its elements in row-major order, little-endian. A quantised tensor has to be [cast](AnyTensor::cast) first.
    pub fn to_bytes(&self) -> Result<Cow<'_, [u8]>, Error> {
        if self.data.format().is_some() {
            return Err(Error::new(
                Code::StorageMismatch,
                "a quantised tensor has no elements to read; cast it".into(),
            ));
        }
        self.data.to_le_bytes().map_err(Error::of_kernel)
    }

    /// As [`AnyTensor::new`], of a shape that is known to be sound. Like a `Vec`, it cannot report a lack of memory.
    pub(crate) fn copied<T: Element>(shape: &[usize], elements: &[T]) -> AnyTensor {
        AnyTensor::new(shape, elements).expect("memory for a copy of the elements")
    }

    fn plain(data: Tensor) -> AnyTensor {
        AnyTensor { storage: cg_types::Storage::Element(data.dtype()), data }
    }

    /// The size of each axis. A scalar has none.
    pub fn shape(&self) -> &[usize] {
        self.data.shape()
    }

    /// Whether its storage is that of `S`, or one below it.
    pub fn is<S: Storage + ?Sized>(&self) -> bool {
        self.storage.flows_into(&S::TYPE.storage())
    }

    /// Its elements, in row-major order. Nothing converts silently: it is an error unless they are `T`s.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        if self.data.dtype() != dtype::<T>() {
            return Err(Error::new(Code::StorageMismatch, format!("expected `{}`, found `{}`", T::TYPE, self.ty())));
        }
        Ok(T::from_bytes(&self.data.to_le_bytes().map_err(Error::of_kernel)?))
    }

    /// The value of `cast(self, T)`.
    pub fn cast<T: Element>(&self) -> Result<AnyTensor, Error> {
        let inputs = [self.data.clone()].into_iter().collect();
        let cast = cg_kernels::run(&Context::new(1), &Primitive::Cast, inputs, dtype::<T>());
        cast.map(AnyTensor::plain).map_err(Error::of_kernel)
    }

    pub(crate) fn ty(&self) -> Type {
        Type::tensor(self.storage.clone(), Shape::fixed(self.shape()))
    }
}

fn named(element_type: &str) -> Result<DType, Error> {
    let dtype = cg_types::Storage::named(element_type).and_then(|it| it.dtype()).filter(|&it| it != DType::Quantised);
    dtype.ok_or_else(|| Error::new(Code::UnknownName, format!("there is no element type `{element_type}`")))
}

impl Storage for AnyTensor {
    const TYPE: &'static TypeNode = TypeNode::TENSOR;
}

impl fmt::Debug for AnyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show::typed(&self.data.clone().into(), &self.ty(), Screen::PLAIN))
    }
}

/// An `f32` tensor of any shape, whose elements Rust can read in place. It stands at `f32`.
///
/// ```
/// use cg_embed::{AnyTensor, CpuTensor};
///
/// let x = CpuTensor::try_from(&AnyTensor::new(&[1, 2], &[0.5f32, 1.5])?)?;
/// assert_eq!((x.shape(), x.elements()), (&[1, 2][..], &[0.5, 1.5][..]));
/// # Ok::<(), cg_embed::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CpuTensor {
    shape: Vec<usize>,
    elements: Vec<f32>,
}

impl CpuTensor {
    /// `elements` are in row-major order. It is an error unless they fill `shape` exactly.
    pub fn new(shape: &[usize], elements: Vec<f32>) -> Result<CpuTensor, Error> {
        require_filled(shape, elements.len())?;
        Ok(CpuTensor { shape: shape.to_vec(), elements })
    }

    /// The size of each axis. A scalar has none.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its elements, in row-major order.
    pub fn elements(&self) -> &[f32] {
        &self.elements
    }
}

impl Storage for CpuTensor {
    const TYPE: &'static TypeNode = f32::TYPE;
}

/// It is an error unless the elements are `f32`s.
impl TryFrom<&AnyTensor> for CpuTensor {
    type Error = Error;

    fn try_from(tensor: &AnyTensor) -> Result<CpuTensor, Error> {
        Ok(CpuTensor { shape: tensor.shape().to_vec(), elements: tensor.to_vec()? })
    }
}

impl From<CpuTensor> for AnyTensor {
    fn from(tensor: CpuTensor) -> AnyTensor {
        AnyTensor::copied(&tensor.shape, &tensor.elements)
    }
}

fn require_filled(shape: &[usize], count: usize) -> Result<(), Error> {
    if shape.len() > limits::RANK {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("rank {} is past the limit of {}", shape.len(), limits::RANK),
        ));
    }
    if cg_tensor::addressable_bytes(size_of::<f32>(), shape).is_none() {
        return Err(Error::new(Code::OutOfMemory, format!("a tensor of the shape {shape:?} does not fit in memory")));
    }
    match shape.iter().product::<usize>() {
        wanted if wanted == count => Ok(()),
        wanted => {
            Err(Error::new(Code::ShapeMismatch, format!("the shape {shape:?} takes {wanted} elements, found {count}")))
        }
    }
}
