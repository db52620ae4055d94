//! What graphs take and give.

use std::fmt;
use std::sync::Arc;

use cg_source::{Code, Name};
use cg_types::{Class, Container, Type};

use crate::program::ProgramId;
use crate::{Address, AnyTensor, Component, CpuTensor, Element, Error, Storage};

/// Any cg value: a tensor, a text, a schema value, a tuple, a list, `none` or a [`Component`].
///
/// It is cheap to clone, and never changes. What one call gives may be passed to another.
///
/// | cg | to make one | to read one |
/// |---|---|---|
/// | scalar | `from` an [`Element`] | [`to_scalar`](Value::to_scalar) |
/// | `dim` | `from` any integer `Element` | [`Ports::dim`](crate::Ports::dim) |
/// | vector | `from` an array, a slice or a `Vec` | [`to_vec`](Value::to_vec) |
/// | tensor | [`tensor`](Value::tensor), or `from` an [`AnyTensor`] or a [`CpuTensor`] | [`as_tensor`](Value::as_tensor) |
/// | `string`, `address` | `from` a `&str`, a `String` or an [`Address`] | [`as_text`](Value::as_text) |
/// | declared storage | [`tagged`](Value::tagged) | [`is`](Value::is) |
/// | schema | [`schema`](Value::schema) | [`slot`](Value::slot) |
/// | tuple, list | [`tuple`](Value::tuple), [`list`](Value::list) | [`parts`](Value::parts) |
/// | `none` | [`none`](Value::none) | [`is_none`](Value::is_none) |
///
/// ```
/// use cg_embed::{Program, Value};
///
/// let program = Program::compile("dense.cg", "
///     schema Dense<I, O> { w: f32[I, O], b: f32[O] }
///     graph apply(p: Dense<I, O>, x: f32[I]) -> (y: f32[O], best: i64) { let y = x @ p.w + p.b; (y, argmax(y)) }
/// ")?;
/// let w = Value::tensor(&[2, 2], &[1.0f32, 0.0, 0.0, 2.0])?;
/// let p = Value::schema("Dense", [("w", w), ("b", Value::from([0.5f32, 0.5]))]);
/// let output = program.call("apply", &[("p", p), ("x", Value::from([1.0f32, 1.0]))])?;
/// assert_eq!(output.slot("y")?.to_vec::<f32>()?, [1.5, 2.5]);
/// assert_eq!(output.slot("best")?.to_scalar::<i64>()?, 1);
/// # Ok::<(), cg_embed::Error>(())
/// ```
#[derive(Clone)]
pub struct Value(pub(crate) Data);

#[derive(Clone)]
pub(crate) enum Data {
    Tensor(AnyTensor),
    /// With its portable storage.
    Text(cg_types::Storage, Name),
    Record(Arc<Record>),
    List(Arc<[Value]>),
    Component(Component),
    None,
}

pub(crate) struct Record {
    /// `None` for a tuple.
    pub schema: Option<Name>,
    pub names: Vec<Option<Name>>,
    pub parts: Vec<Value>,
    /// The program that gave it, and its type there, which its slots alone may not tell.
    pub origin: Option<(ProgramId, Type)>,
}

impl Value {
    /// A copy of `elements`, which are in row-major order. It is an error unless they fill `shape` exactly.
    pub fn tensor<T: Element>(shape: &[usize], elements: &[T]) -> Result<Value, Error> {
        AnyTensor::new(shape, elements).map(Value::from)
    }

    /// The value of `name(slot = …, …)`, where `name` is a schema of the program or of a file that it imports.
    pub fn schema<'a>(name: &str, slots: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        let (names, parts) = slots.into_iter().map(|(name, part)| (Some(name.into()), part)).unzip();
        Value(Data::Record(Arc::new(Record { schema: Some(name.into()), names, parts, origin: None })))
    }

    /// A tuple whose parts have names. Where a port has a schema, it is a value of that schema.
    pub fn record<'a>(slots: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        let (names, parts) = slots.into_iter().map(|(name, part)| (Some(name.into()), part)).unzip();
        Value(Data::Record(Arc::new(Record { schema: None, names, parts, origin: None })))
    }

    /// A tuple. It flows into one whose parts have names, too.
    pub fn tuple(parts: impl IntoIterator<Item = Value>) -> Value {
        let (names, parts) = parts.into_iter().map(|part| (None, part)).unzip();
        Value(Data::Record(Arc::new(Record { schema: None, names, parts, origin: None })))
    }

    /// A list.
    pub fn list(elements: impl IntoIterator<Item = Value>) -> Value {
        Value(Data::List(elements.into_iter().collect()))
    }

    /// `none`.
    pub fn none() -> Value {
        Value(Data::None)
    }

    /// This value at the storage `S`, as `Logits(x)` or `Key("text")` gives it.
    ///
    /// A value moves up or down the tree, and a string may become opaque. A move across, or to an abstract node, is an
    /// error.
    pub fn tagged<S: Storage + ?Sized>(self) -> Result<Value, Error> {
        let storage = S::TYPE.storage();
        let is_in_line = |own: &cg_types::Storage| {
            own.base() == storage.base() && (own.flows_into(&storage) || storage.flows_into(own))
        };
        let is_made_of_text =
            *storage.base() == cg_types::Storage::Opaque && self.storage() == Some(&cg_types::Storage::String);
        match self.0 {
            Data::Tensor(tensor) if is_in_line(&tensor.storage) => Ok(AnyTensor { storage, ..tensor }.into()),
            Data::Text(own, text) if is_made_of_text || is_in_line(&own) => Ok(Value(Data::Text(storage, text))),
            _ => Err(Error::new(Code::StorageMismatch, format!("{} cannot become `{}`", self.described(), S::TYPE))),
        }
    }

    /// This `i64` tensor as one of `index`.
    pub fn into_index(self) -> Result<Value, Error> {
        self.stored_as("`index`", |element, _| (*element == cg_types::Storage::I64).then_some(cg_types::Storage::Index))
    }

    /// This tensor as a memref, as `to_memref` gives it. [`as_tensor`](Value::as_tensor) reads one.
    pub fn into_memref(self) -> Result<Value, Error> {
        self.stored_as("a memref", |element, _| Some(Container::Memref.of(element.clone())))
    }

    /// This tensor as a vector, as `to_vector` gives it: one that is neither empty nor complex.
    /// [`as_tensor`](Value::as_tensor) reads one.
    pub fn into_vector(self) -> Result<Value, Error> {
        self.stored_as("a vector", |element, shape| {
            (!shape.contains(&0) && !element.is(Class::Complex)).then(|| Container::Vector.of(element.clone()))
        })
    }

    /// The same elements at the storage that `choose` gives for their built-in type and their shape.
    fn stored_as(
        self,
        what: &str,
        choose: impl FnOnce(&cg_types::Storage, &[usize]) -> Option<cg_types::Storage>,
    ) -> Result<Value, Error> {
        let tensor = self.as_tensor()?;
        let storage =
            Some(tensor.storage.base()).filter(|it| it.is(Class::Tensor)).and_then(|it| choose(it, tensor.shape()));
        let refusal = || Error::new(Code::StorageMismatch, format!("{} cannot become {what}", self.described()));
        Ok(AnyTensor { storage: storage.ok_or_else(refusal)?, data: tensor.data.clone() }.into())
    }

    /// Whether it is a tensor or a text whose storage is that of `S`, or one below it.
    pub fn is<S: Storage + ?Sized>(&self) -> bool {
        self.storage().is_some_and(|storage| storage.flows_into(&S::TYPE.storage()))
    }

    /// Whether it is `none`.
    pub fn is_none(&self) -> bool {
        matches!(self.0, Data::None)
    }

    /// The tensor that it is, which may be a scalar.
    pub fn as_tensor(&self) -> Result<&AnyTensor, Error> {
        if let Data::Tensor(tensor) = &self.0 { Ok(tensor) } else { Err(self.is_not("a tensor")) }
    }

    /// The scalar that it is, which must be a `T`.
    pub fn to_scalar<T: Element>(&self) -> Result<T, Error> {
        match self.as_tensor()? {
            scalar if scalar.shape().is_empty() => Ok(scalar.to_vec()?[0]),
            _ => Err(Error::new(Code::RankMismatch, format!("expected a scalar, found {}", self.described()))),
        }
    }

    /// The elements of a tensor of any shape, in row-major order. They must be `T`s.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        self.as_tensor()?.to_vec()
    }

    /// The text of a string, an address or an opaque value.
    pub fn as_text(&self) -> Result<&str, Error> {
        if let Data::Text(_, text) = &self.0 { Ok(text) } else { Err(self.is_not("a text")) }
    }

    /// The slot of this name, of a schema value or a tuple.
    pub fn slot(&self, name: &str) -> Result<&Value, Error> {
        let found = if let Data::Record(record) = &self.0 { record.slot(name) } else { None };
        found.ok_or_else(|| Error::new(Code::UnknownSlot, format!("{} has no slot `{name}`", self.described())))
    }

    /// The elements of a list, or the slots of a tuple or a schema value, in order.
    pub fn parts(&self) -> Result<&[Value], Error> {
        match &self.0 {
            Data::Record(record) => Ok(&record.parts),
            Data::List(elements) => Ok(elements),
            _ => Err(self.is_not("a list, a tuple or a schema value")),
        }
    }

    /// For a tuple or a schema value, the name of each of its [`parts`](Value::parts) that has one.
    pub fn names(&self) -> Option<Vec<Option<&str>>> {
        if let Data::Record(record) = &self.0 {
            Some(record.names.iter().map(Option::as_deref).collect())
        } else {
            None
        }
    }

    fn storage(&self) -> Option<&cg_types::Storage> {
        match &self.0 {
            Data::Tensor(AnyTensor { storage, .. }) | Data::Text(storage, _) => Some(storage),
            _ => None,
        }
    }

    fn is_not(&self, wanted: &str) -> Error {
        Error::new(Code::TypeMismatch, format!("expected {wanted}, found {}", self.described()))
    }

    /// How a message names what this is.
    pub(crate) fn described(&self) -> String {
        match &self.0 {
            Data::Tensor(tensor) => format!("`{}`", tensor.ty()),
            Data::Text(storage, _) => format!("`{storage}`"),
            Data::Record(record) => match &record.schema {
                Some(schema) => format!("`{schema}`"),
                None => format!("a tuple of {}", record.parts.len()),
            },
            Data::List(elements) => format!("a list of {}", elements.len()),
            Data::Component(component) => format!("the component `{}`", component.header().name),
            Data::None => "`none`".to_owned(),
        }
    }
}

impl Record {
    pub fn slot(&self, name: &str) -> Option<&Value> {
        self.names.iter().position(|own| own.as_deref() == Some(name)).map(|index| &self.parts[index])
    }
}

impl<T: Element> From<T> for Value {
    fn from(scalar: T) -> Value {
        AnyTensor::copied(&[], &[scalar]).into()
    }
}

impl<T: Element> From<&[T]> for Value {
    fn from(vector: &[T]) -> Value {
        AnyTensor::copied(&[vector.len()], vector).into()
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Value {
    fn from(vector: [T; N]) -> Value {
        vector.as_slice().into()
    }
}

impl<T: Element> From<Vec<T>> for Value {
    fn from(vector: Vec<T>) -> Value {
        vector.as_slice().into()
    }
}

impl From<AnyTensor> for Value {
    fn from(tensor: AnyTensor) -> Value {
        Value(Data::Tensor(tensor))
    }
}

impl From<CpuTensor> for Value {
    fn from(tensor: CpuTensor) -> Value {
        AnyTensor::from(tensor).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value(Data::Text(cg_types::Storage::String, text.into()))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        text.as_str().into()
    }
}

impl From<Address> for Value {
    fn from(address: Address) -> Value {
        Value(Data::Text(cg_types::Storage::Address, address.as_str().into()))
    }
}

impl From<Component> for Value {
    fn from(component: Component) -> Value {
        Value(Data::Component(component))
    }
}

/// `()`, which a graph with no output gives.
impl From<()> for Value {
    fn from((): ()) -> Value {
        Value::tuple([])
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Data::Tensor(tensor) => tensor.fmt(f),
            Data::Text(storage, text) => write!(f, "{storage}({:?})", text.as_str()),
            Data::Record(record) => {
                f.write_str(record.schema.as_deref().unwrap_or_default())?;
                let key =
                    |(index, name): (usize, &Option<Name>)| name.as_ref().map_or(index.to_string(), Name::to_string);
                f.debug_map().entries(record.names.iter().enumerate().map(key).zip(&record.parts)).finish()
            }
            Data::List(elements) => elements.fmt(f),
            Data::Component(component) => component.fmt(f),
            Data::None => f.write_str("none"),
        }
    }
}
