//! The storage tree: what a value's bytes mean.

use std::fmt;
use std::sync::Arc;

use cg_source::{ItemId, Name};

use crate::{DType, Var};

/// An abstract node of the tree. No value has one: it bounds a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Any,
    Tensor,
    Num,
    Int,
    Float,
    Complex,
    Memref,
    Vector,
}

impl Class {
    pub const ALL: [Class; 8] =
        [Class::Any, Class::Tensor, Class::Num, Class::Int, Class::Float, Class::Complex, Class::Memref, Class::Vector];

    fn parent(self) -> Option<Class> {
        match self {
            Class::Any => None,
            Class::Tensor | Class::Memref | Class::Vector => Some(Class::Any),
            Class::Num => Some(Class::Tensor),
            Class::Int | Class::Float | Class::Complex => Some(Class::Num),
        }
    }

    pub fn name(self) -> &'static str {
        ["any", "tensor", "num", "int", "float", "complex", "memref", "vector"][self as usize]
    }
}

/// What holds a tensor's elements in a value that is not a tensor. At run time it is an ordinary tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Container {
    Memref,
    Vector,
}

impl Container {
    pub const ALL: [Container; 2] = [Container::Memref, Container::Vector];

    pub fn class(self) -> Class {
        match self {
            Container::Memref => Class::Memref,
            Container::Vector => Class::Vector,
        }
    }

    pub fn name(self) -> &'static str {
        self.class().name()
    }

    pub fn of(self, element: Storage) -> Storage {
        Storage::Contained(self, Arc::new(element))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Class(Class),
    Element(DType),
    /// An integer type of its own, which runs on the kernels of `i64`.
    Index,
    /// The `memref<f32…>` of `memref<f32[4]>`, whose shape stands beside it as a tensor's does.
    Contained(Container, Arc<Storage>),
    /// A whole MLIR type that has no kernels here, as `mlir-opt` prints it.
    Foreign(Name),
    String,
    Address,
    Opaque,
    Declared(Arc<Declared>),
    /// A variable and its bound.
    Var(Var, Class),
    /// What a variable accumulates in (see [`DType::wide`]). Only built-in operations make one.
    Wide(Var, Class),
}

/// A node that `storage Name: parent` added.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Declared {
    pub item: ItemId,
    pub name: Name,
    pub parent: Storage,
}

impl Storage {
    pub const BOOL: Storage = Storage::Element(DType::Bool);
    pub const I64: Storage = Storage::Element(DType::I64);
    pub const QUANTISED: Storage = Storage::Element(DType::Quantised);
    pub const F32: Storage = Storage::Element(DType::F32);
    pub const F64: Storage = Storage::Element(DType::F64);

    /// The built-in element types, in the order of the tree.
    pub fn elements() -> impl Iterator<Item = Storage> {
        let (whole, fractional) = DType::ALL.split_at(DType::F16 as usize);
        let element = |&dtype| Storage::Element(dtype);
        whole.iter().map(element).chain([Storage::Index]).chain(fractional.iter().map(element))
    }

    pub fn built_in() -> impl Iterator<Item = Storage> {
        let others = [Storage::QUANTISED, Storage::String, Storage::Address, Storage::Opaque];
        Storage::elements().chain(Class::ALL.map(Storage::Class)).chain(others)
    }

    pub fn named(name: &str) -> Option<Storage> {
        Storage::built_in().find(|storage| storage.name() == name)
    }

    pub fn name(&self) -> &str {
        match self {
            Storage::Class(class) => class.name(),
            Storage::Element(dtype) => dtype.name(),
            Storage::Index => "index",
            Storage::Contained(container, _) => container.name(),
            Storage::Foreign(_) => "mlir",
            Storage::String => "string",
            Storage::Address => "address",
            Storage::Opaque => "opaque",
            Storage::Declared(declared) => &declared.name,
            Storage::Var(var, bound) | Storage::Wide(var, bound) => var.name.as_deref().unwrap_or(bound.name()),
        }
    }

    pub fn parent(&self) -> Option<Storage> {
        match self {
            Storage::Class(class) => class.parent().map(Storage::Class),
            Storage::Declared(declared) => Some(declared.parent.clone()),
            _ => Some(Storage::Class(self.class())),
        }
    }

    /// The nearest abstract node at or above this one.
    fn class(&self) -> Class {
        match self {
            Storage::Class(class) | Storage::Var(_, class) | Storage::Wide(_, class) => *class,
            Storage::Declared(declared) => declared.parent.class(),
            Storage::String | Storage::Address | Storage::Opaque => Class::Any,
            Storage::Contained(container, _) => container.class(),
            Storage::Foreign(spelling) => {
                let container = Container::ALL.into_iter().find(|container| spelling.starts_with(container.name()));
                container.map_or(Class::Any, Container::class)
            }
            Storage::Index => Class::Int,
            Storage::Element(DType::Bool | DType::Quantised) => Class::Tensor,
            Storage::Element(dtype) if dtype.is_int() => Class::Int,
            Storage::Element(dtype) if dtype.is_float() => Class::Float,
            Storage::Element(_) => Class::Complex,
        }
    }

    /// This node, and each above it up to `any`.
    pub fn ancestry(&self) -> impl Iterator<Item = Storage> + use<> {
        std::iter::successors(Some(self.clone()), Storage::parent)
    }

    pub fn flows_into(&self, port: &Storage) -> bool {
        match (self, port) {
            (_, Storage::Class(class)) => self.is(*class),
            (Storage::Declared(declared), _) => self == port || declared.parent.flows_into(port),
            (Storage::Contained(own, element), Storage::Contained(other, wanted)) => {
                own == other && element.flows_into(wanted)
            }
            _ => self == port,
        }
    }

    pub fn is(&self, class: Class) -> bool {
        std::iter::successors(Some(self.class()), |class| class.parent()).any(|above| above == class)
    }

    /// The nearest node at or above this one that no `storage` item declared.
    pub fn base(&self) -> &Storage {
        let mut node = self;
        while let Storage::Declared(declared) = node {
            node = &declared.parent;
        }
        node
    }

    /// The storage of a container's elements; any other storage itself.
    pub fn element(&self) -> &Storage {
        if let Storage::Contained(_, element) = self { element } else { self }
    }

    /// This storage with `change` made to its [`Storage::element`].
    pub fn map_element(&self, change: impl FnOnce(&Storage) -> Storage) -> Storage {
        match self {
            Storage::Contained(container, element) => container.of(change(element)),
            other => change(other),
        }
    }

    /// The container that its values are in, if they are known to be in one.
    pub fn container(&self) -> Option<Container> {
        let class = match self {
            Storage::Contained(container, _) => return Some(*container),
            Storage::Class(class) | Storage::Var(_, class) => *class,
            _ => return None,
        };
        Container::ALL.into_iter().find(|container| container.class() == class)
    }

    /// What its elements are in memory.
    pub fn dtype(&self) -> Option<DType> {
        match self.element().base() {
            Storage::Element(dtype) => Some(*dtype),
            Storage::Index => Some(DType::I64),
            _ => None,
        }
    }

    /// Whether `to` represents every value of this storage exactly.
    pub fn promotes_to(&self, to: &Storage) -> bool {
        self.dtype().zip(to.dtype()).is_some_and(|(from, to)| from.promotes_to(to))
    }

    /// The storage that sums and products of this one are accumulated in.
    pub fn wide(&self) -> Storage {
        match self.base() {
            Storage::Element(dtype) => Storage::Element(dtype.wide()),
            Storage::Var(var, bound @ (Class::Float | Class::Num)) => Storage::Wide(var.clone(), *bound),
            other => other.clone(),
        }
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Storage::Contained(container, element) => write!(f, "{}<{element}>", container.name()),
            Storage::Foreign(spelling) => write!(f, "mlir{:?}", spelling.as_str()),
            _ => f.write_str(&cg_source::quoted(self.name())),
        }
    }
}
