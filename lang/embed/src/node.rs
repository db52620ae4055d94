//! The storage tree, as constants.

use std::fmt;
use std::sync::Arc;

use cg_source::{ItemId, Name};
use cg_types::{Class, DType, Declared};

/// A node of the storage tree: what a value's bytes mean.
///
/// The abstract nodes are constants here, and the others are the [`Storage::TYPE`](crate::Storage::TYPE)s of Rust
/// types. Two nodes are equal if they have the same name and the same parent.
///
/// ```
/// use cg_embed::{Storage, TypeNode};
///
/// /// `storage Logits: f32`
/// struct Logits;
///
/// impl Storage for Logits {
///     const TYPE: &'static TypeNode = &TypeNode::new("Logits", f32::TYPE);
/// }
///
/// assert!(Logits::TYPE.flows_into(TypeNode::FLOAT));
/// assert!(!f32::TYPE.flows_into(Logits::TYPE));
/// ```
#[derive(PartialEq, Eq, Hash)]
pub struct TypeNode {
    kind: Kind,
    parent: Option<&'static TypeNode>,
}

#[derive(PartialEq, Eq, Hash)]
enum Kind {
    Class(Class),
    Element(DType),
    Index,
    String,
    Address,
    Opaque,
    Declared(&'static str),
}

impl TypeNode {
    /// `any`, the root.
    pub const ANY: &'static TypeNode = &TypeNode { kind: Kind::Class(Class::Any), parent: None };
    /// `tensor`: `bool`s and numbers.
    pub const TENSOR: &'static TypeNode = &TypeNode::under(Self::ANY, Kind::Class(Class::Tensor));
    /// `num`: integers, floats and complex numbers.
    pub const NUM: &'static TypeNode = &TypeNode::under(Self::TENSOR, Kind::Class(Class::Num));
    /// `int`: every integer type.
    pub const INT: &'static TypeNode = &TypeNode::under(Self::NUM, Kind::Class(Class::Int));
    /// `float`: every real floating-point type.
    pub const FLOAT: &'static TypeNode = &TypeNode::under(Self::NUM, Kind::Class(Class::Float));
    /// `complex`: `c64` and `c128`.
    pub const COMPLEX: &'static TypeNode = &TypeNode::under(Self::NUM, Kind::Class(Class::Complex));
    /// `index`, an integer type of its own that is held as `i64`.
    pub const INDEX: &'static TypeNode = &TypeNode::under(Self::INT, Kind::Index);
    /// `memref`: every buffer.
    pub const MEMREF: &'static TypeNode = &TypeNode::under(Self::ANY, Kind::Class(Class::Memref));
    /// `vector`: every fixed-size vector.
    pub const VECTOR: &'static TypeNode = &TypeNode::under(Self::ANY, Kind::Class(Class::Vector));
    /// `opaque`, the parent of storages whose values only pass through ports.
    pub const OPAQUE: &'static TypeNode = &TypeNode::under(Self::ANY, Kind::Opaque);

    pub(crate) const STRING: &'static TypeNode = &TypeNode::under(Self::ANY, Kind::String);
    pub(crate) const ADDRESS: &'static TypeNode = &TypeNode::under(Self::ANY, Kind::Address);

    /// The node that `storage name: parent` declares.
    ///
    /// If a program declares it too, the two are one node. As in the source, `parent` must not be abstract, which the
    /// solver reports when the node is first used.
    pub const fn new(name: &'static str, parent: &'static TypeNode) -> TypeNode {
        TypeNode::under(parent, Kind::Declared(name))
    }

    const fn under(parent: &'static TypeNode, kind: Kind) -> TypeNode {
        TypeNode { kind, parent: Some(parent) }
    }

    pub(crate) const fn element(parent: &'static TypeNode, dtype: DType) -> TypeNode {
        TypeNode::under(parent, Kind::Element(dtype))
    }

    /// Its name in cg.
    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Class(class) => class.name(),
            Kind::Element(dtype) => dtype.name(),
            Kind::Index => "index",
            Kind::String => "string",
            Kind::Address => "address",
            Kind::Opaque => "opaque",
            Kind::Declared(name) => name,
        }
    }

    /// The node above it, which only `any` lacks.
    pub fn parent(&self) -> Option<&'static TypeNode> {
        self.parent
    }

    /// Whether a value of this storage may enter a port of the storage `port`: whether that is this node, or above it.
    pub fn flows_into(&self, port: &TypeNode) -> bool {
        std::iter::successors(Some(self), |node| node.parent).any(|node| node == port)
    }

    /// As a [`portable`] storage.
    pub(crate) fn storage(&self) -> cg_types::Storage {
        use cg_types::Storage;
        match self.kind {
            Kind::Class(class) => Storage::Class(class),
            Kind::Element(dtype) => Storage::Element(dtype),
            Kind::Index => Storage::Index,
            Kind::String => Storage::String,
            Kind::Address => Storage::Address,
            Kind::Opaque => Storage::Opaque,
            Kind::Declared(name) => declared(name.into(), self.parent.unwrap_or(TypeNode::ANY).storage()),
        }
    }
}

/// `storage` as it is known outside any one program: by its name and its parent, and not by the item that declares it.
pub(crate) fn portable(storage: &cg_types::Storage) -> cg_types::Storage {
    match storage {
        cg_types::Storage::Declared(node) => declared(node.name.clone(), portable(&node.parent)),
        cg_types::Storage::Contained(container, element) => container.of(portable(element)),
        built_in => built_in.clone(),
    }
}

fn declared(name: Name, parent: cg_types::Storage) -> cg_types::Storage {
    cg_types::Storage::Declared(Arc::new(Declared { item: ItemId::default(), name, parent }))
}

impl fmt::Display for TypeNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for TypeNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.kind, self.parent) {
            (Kind::Declared(name), Some(parent)) => write!(f, "{name}: {parent:?}"),
            _ => f.write_str(self.name()),
        }
    }
}
