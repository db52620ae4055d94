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
}

impl Class {
    pub const ALL: [Class; 6] = [Class::Any, Class::Tensor, Class::Num, Class::Int, Class::Float, Class::Complex];

    fn parent(self) -> Option<Class> {
        match self {
            Class::Any => None,
            Class::Tensor => Some(Class::Any),
            Class::Num => Some(Class::Tensor),
            Class::Int | Class::Float | Class::Complex => Some(Class::Num),
        }
    }

    pub fn name(self) -> &'static str {
        ["any", "tensor", "num", "int", "float", "complex"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Class(Class),
    Element(DType),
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
    pub const F32: Storage = Storage::Element(DType::F32);
    pub const F64: Storage = Storage::Element(DType::F64);

    pub fn built_in() -> impl Iterator<Item = Storage> {
        let others = [Storage::String, Storage::Address, Storage::Opaque];
        DType::ALL.map(Storage::Element).into_iter().chain(Class::ALL.map(Storage::Class)).chain(others)
    }

    pub fn named(name: &str) -> Option<Storage> {
        Storage::built_in().find(|storage| storage.name() == name)
    }

    pub fn name(&self) -> &str {
        match self {
            Storage::Class(class) => class.name(),
            Storage::Element(dtype) => dtype.name(),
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
            Storage::Element(DType::Bool) => Class::Tensor,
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

    pub fn dtype(&self) -> Option<DType> {
        match self.base() {
            Storage::Element(dtype) => Some(*dtype),
            _ => None,
        }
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
        f.write_str(&cg_source::quoted(self.name()))
    }
}
