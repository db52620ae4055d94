//! Types, as the checker infers them and the IR carries them.

mod display;
mod extents;
mod shape;
mod slots;
mod substitution;
mod tangent;

use std::sync::Arc;

use cg_source::{ItemId, Name, Role};
pub use shape::{Extent, Shape};
pub use slots::Slots;
pub use substitution::Substitution;

use crate::{Class, Dim, Storage, Var, VarKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of an error that has been reported. It fits everything.
    Error,
    /// Also a memref or a vector; and a string, an address, an opaque or a foreign value, whose shape is empty.
    Tensor(TensorType),
    /// A schema or a tuple; `()` is the empty tuple.
    Record(Arc<Record>),
    List(Arc<Type>, Dim),
    Graph(Arc<GraphType>),
    Abstract(Arc<Abstract>),
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub storage: Storage,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// `None` for a tuple.
    pub schema: Option<SchemaName>,
    /// With the schema's arguments already substituted.
    pub slots: Slots,
}

/// A schema that a caller will choose: the type of a slot, or a variable such as `M: schema`. Only the checker sees
/// one; the IR that runs has the schema in its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Abstract {
    pub var: Var,
    /// The contracts that it implements, with their arguments.
    pub contracts: Vec<SchemaName>,
    /// Whether this is its `Tangent<…>`.
    pub is_tangent: bool,
}

/// A schema or a contract, with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SchemaName {
    pub item: ItemId,
    pub name: Name,
    pub arguments: Vec<TypeArgument>,
    /// Whether this is the schema's `Tangent<…>`.
    pub is_tangent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeArgument {
    Dim(Dim),
    Storage(Storage),
    Type(Type),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// `None` in a positional tuple.
    pub name: Option<Name>,
    /// `None` where the default applies.
    pub role: Option<Role>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GraphType {
    pub inputs: Vec<Type>,
    pub output: Type,
}

impl Type {
    pub fn tensor(storage: Storage, shape: Shape) -> Type {
        Type::Tensor(TensorType { storage, shape })
    }

    pub fn scalar(storage: Storage) -> Type {
        Type::tensor(storage, Shape::default())
    }

    pub fn unit() -> Type {
        Type::tuple([])
    }

    pub fn tuple(parts: impl IntoIterator<Item = Type>) -> Type {
        Type::tuple_of(parts.into_iter().map(|ty| (None, ty)))
    }

    pub fn named_tuple(parts: impl IntoIterator<Item = (Name, Type)>) -> Type {
        Type::tuple_of(parts.into_iter().map(|(name, ty)| (Some(name), ty)))
    }

    pub fn tuple_of(parts: impl IntoIterator<Item = (Option<Name>, Type)>) -> Type {
        let slots = parts.into_iter().map(|(name, ty)| Slot { name, role: None, ty }).collect();
        Type::Record(Arc::new(Record { schema: None, slots }))
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Type::Record(record) if record.schema.is_none() && record.slots.is_empty())
    }

    /// Whether it is a tuple with a name for each of its parts.
    pub fn is_named_tuple(&self) -> bool {
        matches!(self, Type::Record(it) if it.schema.is_none() && it.slots.iter().all(|slot| slot.name.is_some()))
    }

    pub fn as_tensor(&self) -> Option<&TensorType> {
        match self {
            Type::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    pub fn schema(&self) -> Option<&SchemaName> {
        if let Type::Record(record) = self { record.schema.as_ref() } else { None }
    }

    /// The arguments of a schema, or of a slot's contracts.
    pub fn arguments(&self) -> impl Iterator<Item = &TypeArgument> {
        let named = match self {
            Type::Record(record) => record.schema.as_slice(),
            Type::Abstract(schema) => &schema.contracts,
            _ => &[],
        };
        named.iter().flat_map(|named| &named.arguments[..])
    }

    /// Visits this type and every type inside it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Type)) {
        visit(self);
        match self {
            Type::Record(record) => record.slots.iter().for_each(|slot| slot.ty.walk(visit)),
            Type::List(element, _) => element.walk(visit),
            Type::Graph(graph) => graph.types().for_each(|ty| ty.walk(visit)),
            Type::Error | Type::Tensor(_) | Type::Abstract(_) | Type::None => {}
        }
    }

    pub fn any(&self, test: impl Fn(&Type) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |ty| found |= test(ty));
        found
    }

    pub fn has_error(&self) -> bool {
        match self {
            Type::Record(record) => record.slots.has_error(),
            Type::List(element, _) => element.has_error(),
            _ => self.any(|ty| matches!(ty, Type::Error)),
        }
    }

    pub fn may_hold_float(&self) -> bool {
        match self {
            Type::Tensor(tensor) => match tensor.storage.element().base() {
                Storage::Var(_, Class::Any | Class::Tensor | Class::Num | Class::Memref | Class::Vector) => true,
                storage => storage.is(Class::Float),
            },
            Type::Record(record) => record.slots.may_hold_float(),
            Type::List(element, _) => element.may_hold_float(),
            Type::Graph(graph) => graph.types().any(Type::may_hold_float),
            Type::Abstract(_) => true,
            Type::Error | Type::None => false,
        }
    }

    /// A schema that is an argument of another counts there, and again in each slot that holds it.
    pub fn node_count(&self) -> usize {
        let of_argument = |argument: &TypeArgument| match argument {
            TypeArgument::Type(ty) => ty.node_count(),
            TypeArgument::Dim(_) | TypeArgument::Storage(_) => 0,
        };
        let inside = match self {
            Type::Record(record) => record.slots.node_count(),
            Type::List(element, _) => element.node_count(),
            Type::Graph(graph) => graph.types().map(Type::node_count).sum(),
            Type::Error | Type::Tensor(_) | Type::Abstract(_) | Type::None => 0,
        };
        1 + inside + self.arguments().map(of_argument).sum::<usize>()
    }

    /// Whether it is a schema or a tuple with no other inside it. Such a type is no larger than the text that spells it.
    pub fn is_flat(&self) -> bool {
        matches!(self, Type::Record(record) if record.slots.node_count() == record.slots.len())
    }

    /// Every variable in it, in order of appearance. One may be repeated.
    pub fn vars(&self) -> Vec<Var> {
        fn of_storage(storage: &Storage) -> Option<Var> {
            match storage.element() {
                Storage::Var(var, _) | Storage::Wide(var, _) => Some(var.clone()),
                _ => None,
            }
        }
        let arguments = self.arguments().flat_map(|argument| match argument {
            TypeArgument::Dim(dim) => dim.vars(),
            TypeArgument::Storage(storage) => Vec::from_iter(of_storage(storage)),
            TypeArgument::Type(ty) => ty.vars(),
        });
        match self {
            Type::Tensor(tensor) => of_storage(&tensor.storage).into_iter().chain(tensor.shape.vars()).collect(),
            Type::Record(record) => arguments.chain(record.slots.vars().iter().cloned()).collect(),
            Type::List(element, length) => [length.vars(), element.vars()].concat(),
            Type::Graph(graph) => graph.types().flat_map(Type::vars).collect(),
            Type::Abstract(schema) => std::iter::once(schema.var.clone()).chain(arguments).collect(),
            Type::Error | Type::None => Vec::new(),
        }
    }
}

impl GraphType {
    fn types(&self) -> impl Iterator<Item = &Type> {
        self.inputs.iter().chain([&self.output])
    }
}

impl Record {
    /// The position of the slot called `name`, or of the one that `name` numbers in a tuple.
    pub fn position(&self, name: &str) -> Option<usize> {
        let numbered = || name.parse().ok().filter(|&index| self.schema.is_none() && index < self.slots.len());
        self.slots.named(name).or_else(numbered)
    }

    /// What the slot at `index` is called in a path such as `layers.0.w`.
    pub fn key(&self, index: usize) -> String {
        self.slots[index].name.as_ref().map_or_else(|| index.to_string(), Name::to_string)
    }
}

impl Type {
    /// The variables that stand alone as a size somewhere in it, so that a value of it decides them.
    pub fn lone_vars(&self) -> Vec<Var> {
        let mut vars = Vec::new();
        self.walk(&mut |part| match part {
            Type::Tensor(tensor) => vars.extend(tensor.shape.0.iter().filter_map(|extent| match extent {
                Extent::Dim(dim) => dim.as_var().filter(|var| var.kind != VarKind::Run).cloned(),
                Extent::Run(run) => Some(run.clone()),
            })),
            Type::List(_, length) => vars.extend(length.as_var().cloned()),
            _ => part.arguments().for_each(|argument| match argument {
                TypeArgument::Dim(dim) => vars.extend(dim.as_var().cloned()),
                TypeArgument::Storage(_) => {}
                TypeArgument::Type(ty) => vars.extend(ty.lone_vars()),
            }),
        });
        vars
    }
}
