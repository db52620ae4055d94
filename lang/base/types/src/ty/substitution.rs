//! Substitution of variables.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Abstract, Extent, GraphType, Record, SchemaName, Shape, Slot, Type, TypeArgument};
use crate::{Condition, Dim, Storage, Var, VarKind};

/// A simultaneous substitution: replacements are not themselves substituted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Substitution {
    pub dims: BTreeMap<Var, Dim>,
    pub runs: BTreeMap<Var, Shape>,
    pub storages: BTreeMap<Var, Storage>,
    pub types: BTreeMap<Var, Type>,
}

impl Substitution {
    pub fn binds(&self, var: &Var) -> bool {
        self.dims.contains_key(var)
            || self.runs.contains_key(var)
            || self.storages.contains_key(var)
            || self.types.contains_key(var)
    }

    /// Substitutes `new` for the size or run `old`.
    pub fn rename(&mut self, old: Var, new: Var) {
        if old.kind == VarKind::Run {
            self.runs.insert(old, Shape::new(vec![Extent::Run(new)]));
        } else {
            self.dims.insert(old, Dim::var(new));
        }
    }

    /// Composition: applies `next` to the storages and types that this substitutes.
    pub fn then(&self, next: &Substitution) -> Substitution {
        let storages = self.storages.iter().map(|(var, storage)| (var.clone(), next.storage(storage))).collect();
        let types = self.types.iter().map(|(var, ty)| (var.clone(), next.ty(ty))).collect();
        Substitution { storages, types, ..self.clone() }
    }

    pub fn dim(&self, dim: &Dim) -> Dim {
        dim.substitute(&mut |var| match var.kind {
            VarKind::Run => self.runs.get(var).map(Shape::count),
            _ => self.dims.get(var).cloned(),
        })
    }

    pub fn condition(&self, condition: &Condition) -> Condition {
        Condition::new(self.dim(&condition.left), condition.relation, self.dim(&condition.right))
    }

    pub fn storage(&self, storage: &Storage) -> Storage {
        match storage {
            Storage::Var(var, _) => self.storages.get(var).cloned(),
            Storage::Wide(var, _) => self.storages.get(var).map(Storage::wide),
            Storage::Contained(container, element) => Some(container.of(self.storage(element))),
            _ => None,
        }
        .unwrap_or_else(|| storage.clone())
    }

    pub fn shape(&self, shape: &Shape) -> Shape {
        let mut extents = Vec::with_capacity(shape.0.len());
        for extent in &shape.0 {
            match extent {
                Extent::Dim(dim) => extents.push(Extent::Dim(self.dim(dim))),
                Extent::Run(run) => match self.runs.get(run) {
                    Some(shape) => extents.extend_from_slice(&shape.0),
                    None => extents.push(extent.clone()),
                },
            }
        }
        Shape::new(extents)
    }

    pub fn ty(&self, ty: &Type) -> Type {
        if matches!(ty, Type::Record(_)) && !ty.vars().iter().any(|var| self.binds(var)) {
            return ty.clone();
        }
        self.with_map(|map| map.ty(ty))
    }

    pub fn named(&self, named: &SchemaName) -> SchemaName {
        self.with_map(|map| map.named(named))
    }

    fn with_map<T>(&self, apply: impl FnOnce(Map<'_>) -> T) -> T {
        let (dim, shape, storage) = (|it: &_| self.dim(it), |it: &_| self.shape(it), |it: &_| self.storage(it));
        apply(Map { dim: &dim, shape: &shape, storage: &storage, types: &self.types, done: RefCell::default() })
    }
}

impl Type {
    /// This type with each size, list length and dim argument put through `change`.
    pub fn map_dims(&self, change: &dyn Fn(&Dim) -> Dim) -> Type {
        let extent = |extent: &Extent| extent.as_dim().map_or_else(|| extent.clone(), |dim| Extent::Dim(change(dim)));
        let shape = |shape: &Shape| Shape(shape.0.iter().map(extent).collect());
        Map { dim: change, shape: &shape, storage: &Storage::clone, types: &BTreeMap::new(), done: RefCell::default() }
            .ty(self)
    }

    /// In a container, it is the storage of the elements that is changed.
    pub fn map_storages(&self, change: &dyn Fn(&Storage) -> Storage) -> Type {
        let storage = |storage: &Storage| storage.map_element(change);
        Map {
            dim: &Dim::clone,
            shape: &Shape::clone,
            storage: &storage,
            types: &BTreeMap::new(),
            done: RefCell::default(),
        }
        .ty(self)
    }
}

/// The mapping for each kind of leaf in a type.
struct Map<'a> {
    dim: &'a dyn Fn(&Dim) -> Dim,
    shape: &'a dyn Fn(&Shape) -> Shape,
    storage: &'a dyn Fn(&Storage) -> Storage,
    types: &'a BTreeMap<Var, Type>,
    /// The schemas that have been mapped, by address: a nest of them holds each inner one many times.
    done: RefCell<BTreeMap<*const Record, Type>>,
}

impl Map<'_> {
    fn named(&self, named: &SchemaName) -> SchemaName {
        let arguments = named.arguments.iter().map(|argument| match argument {
            TypeArgument::Dim(dim) => TypeArgument::Dim((self.dim)(dim)),
            TypeArgument::Storage(storage) => TypeArgument::Storage((self.storage)(storage)),
            TypeArgument::Type(ty) => TypeArgument::Type(self.ty(ty)),
        });
        SchemaName {
            item: named.item,
            name: named.name.clone(),
            arguments: arguments.collect(),
            is_tangent: named.is_tangent,
        }
    }

    fn ty(&self, ty: &Type) -> Type {
        match ty {
            Type::Error | Type::None => ty.clone(),
            Type::Tensor(tensor) => Type::tensor((self.storage)(&tensor.storage), (self.shape)(&tensor.shape)),
            Type::List(element, length) => Type::List(Arc::new(self.ty(element)), (self.dim)(length)),
            Type::Record(record) => {
                if let Some(mapped) = self.done.borrow().get(&Arc::as_ptr(record)) {
                    return mapped.clone();
                }
                let slot = |slot: &Slot| Slot { name: slot.name.clone(), role: slot.role, ty: self.ty(&slot.ty) };
                let schema = record.schema.as_ref().map(|schema| self.named(schema));
                let mapped = Record { schema, slots: record.slots.iter().map(slot).collect() };
                let mapped = if mapped == **record { ty.clone() } else { Type::Record(Arc::new(mapped)) };
                if record.schema.is_some() {
                    self.done.borrow_mut().insert(Arc::as_ptr(record), mapped.clone());
                }
                mapped
            }
            Type::Graph(graph) => Type::Graph(Arc::new(GraphType {
                inputs: graph.inputs.iter().map(|input| self.ty(input)).collect(),
                output: self.ty(&graph.output),
            })),
            Type::Abstract(schema) => match self.types.get(&schema.var) {
                Some(chosen) if schema.is_tangent => chosen.tangent(),
                Some(chosen) => chosen.clone(),
                None => {
                    let contracts = schema.contracts.iter().map(|contract| self.named(contract)).collect();
                    Type::Abstract(Arc::new(Abstract {
                        var: schema.var.clone(),
                        contracts,
                        is_tangent: schema.is_tangent,
                    }))
                }
            },
        }
    }
}
