//! From MLIR's types to cg's, and back.

use std::sync::Arc;

use cg_source::limits;
use cg_types::{Container, DType, Dim, Extent, GraphType, Shape, Storage, TensorType, Type as Cg, Var};

use crate::ty::{Family, Shaped, Signedness, Size, Symbol, Type};

/// The dialect of the storages that MLIR lacks: `!cg.string`, `!cg.address` and `!cg.opaque`.
const DIALECT: &str = "cg";

/// What the checker has for `?` and `..`.
pub struct Unknowns {
    pub size: Dim,
    pub run: Var,
}

impl Type {
    /// The equivalent cg type, or else a foreign one. Distinctions that do not affect values are dropped: `si32` is
    /// `i32`, and `tensor<f32>` is `f32`.
    pub fn to_cg(&self, unknowns: &Unknowns) -> Cg {
        let graph = |inputs, results| {
            let results = to_values(results, unknowns)?;
            let output = if let [only] = &results[..] { only.clone() } else { Cg::tuple(results) };
            Some(Cg::Graph(Arc::new(GraphType { inputs: to_values(inputs, unknowns)?, output })))
        };
        let own = if let Type::Function { inputs, results } = self {
            graph(inputs, results)
        } else {
            self.to_value(unknowns)
        };
        own.unwrap_or_else(|| self.to_foreign())
    }

    /// `None` if it has a function in it. A graph is never part of another type, so the whole is then foreign.
    fn to_value(&self, unknowns: &Unknowns) -> Option<Cg> {
        let own = match self {
            Type::Function { .. } => return None,
            Type::Tuple(parts) => return to_values(parts, unknowns).map(Cg::tuple),
            Type::None => Some(Cg::None),
            Type::Shaped(shaped) => shaped.to_cg(unknowns),
            Type::Dialect(_) => [Storage::String, Storage::Address, Storage::Opaque]
                .into_iter()
                .find(|it| self.spells(it))
                .map(Cg::scalar),
            _ => self.to_element().map(Cg::scalar),
        };
        Some(own.unwrap_or_else(|| self.to_foreign()))
    }

    fn to_foreign(&self) -> Cg {
        Cg::scalar(Storage::Foreign(self.to_string().into()))
    }

    fn to_element(&self) -> Option<Storage> {
        match *self {
            Type::Integer(Signedness::Signed, bits @ 2..) => Type::Integer(Signedness::Signless, bits).to_element(),
            _ => Storage::elements().find(|element| self.spells(element)),
        }
    }

    fn spells(&self, storage: &Storage) -> bool {
        of_storage(storage).as_ref() == Some(self)
    }

    /// `None` if MLIR has no one type for it: where a storage or a schema is abstract, a list has no constant length, or
    /// the lists written out would be past the limit on a type.
    pub(crate) fn of(ty: &Cg) -> Option<Type> {
        of_type(ty, &mut { limits::TYPE_NODES })
    }
}

impl Shaped {
    fn to_cg(&self, unknowns: &Unknowns) -> Option<Cg> {
        let size = |size: &Size| match *size {
            Size::Fixed(size) => Some(Dim::from(size)),
            Size::Dynamic => Some(unknowns.size.clone()),
            Size::Scalable(_) => None,
        };
        let shape = match &self.sizes {
            Some(sizes) => Shape::of(sizes.iter().map(size).collect::<Option<Vec<_>>>()?),
            None => Shape::new(vec![Extent::Run(unknowns.run.clone())]),
        };
        let element = self.element.to_element().filter(|_| self.attributes.is_empty())?;
        let storage = match self.family {
            Family::Tensor => element,
            Family::Memref => Container::Memref.of(element),
            Family::Vector => Container::Vector.of(element),
        };
        Some(Cg::tensor(storage, shape))
    }
}

fn to_values(types: &[Type], unknowns: &Unknowns) -> Option<Vec<Cg>> {
    types.iter().map(|ty| ty.to_value(unknowns)).collect()
}

fn of_type(ty: &Cg, nodes_left: &mut usize) -> Option<Type> {
    *nodes_left = nodes_left.checked_sub(1)?;
    let mut all =
        |types: &mut dyn Iterator<Item = &Cg>| types.map(|ty| of_type(ty, nodes_left)).collect::<Option<Vec<_>>>();
    match ty {
        Cg::Error | Cg::Abstract(_) => None,
        Cg::None => Some(Type::None),
        Cg::Tensor(tensor) => of_tensor(tensor),
        Cg::Record(record) => all(&mut record.slots.iter().map(|slot| &slot.ty)).map(Type::Tuple),
        Cg::List(element, length) => all(&mut (0..length.as_constant()?).map(|_| &**element)).map(Type::Tuple),
        Cg::Graph(graph) => {
            let results = match &graph.output {
                Cg::Record(tuple) if tuple.schema.is_none() && tuple.slots.len() != 1 => {
                    all(&mut tuple.slots.iter().map(|slot| &slot.ty))
                }
                only => all(&mut [only].into_iter()),
            };
            Some(Type::Function { inputs: all(&mut graph.inputs.iter())?, results: results? })
        }
    }
}

fn of_tensor(TensorType { storage, shape }: &TensorType) -> Option<Type> {
    let element = of_storage(storage.element())?;
    let family = match storage.container() {
        None if shape.is_scalar() => return Some(element),
        None => Family::Tensor,
        Some(Container::Memref) => Family::Memref,
        Some(Container::Vector) => Family::Vector,
    };
    let sizes =
        shape.dims().map(|dims| dims.iter().map(|dim| dim.as_constant().map_or(Size::Dynamic, Size::Fixed)).collect());
    Some(Type::Shaped(Shaped { family, sizes, element: element.into(), attributes: Vec::new() }))
}

fn of_storage(storage: &Storage) -> Option<Type> {
    match storage.base() {
        Storage::Element(dtype) => of_dtype(*dtype),
        Storage::Index => Some(Type::Index),
        Storage::Foreign(spelling) => crate::parse(spelling).ok(),
        own @ (Storage::String | Storage::Address | Storage::Opaque) => {
            Some(Type::Dialect(Symbol { dialect: DIALECT.to_owned(), body: own.name().to_owned() }))
        }
        _ => None,
    }
}

fn of_dtype(dtype: DType) -> Option<Type> {
    let bits = 8 * dtype.size() as u32;
    match dtype.int_range() {
        Some((0, 1)) => Some(Type::Integer(Signedness::Signless, 1)),
        Some((0, _)) => Some(Type::Integer(Signedness::Unsigned, bits)),
        Some(_) => Some(Type::Integer(Signedness::Signless, bits)),
        None if dtype.is_complex() => of_dtype(dtype.real()).map(|part| Type::Complex(part.into())),
        None => Type::float(dtype.name()),
    }
}
