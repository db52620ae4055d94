//! Deciding variables by matching a type against a value. Mismatches are left for [`Checker::coerce`] to report.

use std::collections::BTreeMap;

use cg_types::{Class, Dim, Extent, SchemaName, Shape, Storage, Substitution, Type, TypeArgument, Var, VarKind};
use rustc_hash::FxHashMap;

use super::coerce::{Wanted, same_slots};
use super::{Checker, Inferred, Known, Value, has_wildcard};
use crate::interface::{Generic, Interface};

pub(super) struct Binder<'a> {
    generics: &'a [Generic],
    pub values: Substitution,
    /// The argument that decided each variable.
    pub deciders: FxHashMap<Var, Value>,
    /// The storages that a schema decided, which no tensor may widen.
    rigid: Vec<Var>,
    /// The default for each storage variable that only literals have matched.
    from_literals: BTreeMap<Var, Storage>,
    /// The schema variables whose impls have been looked up.
    consulted: Vec<Var>,
    /// The tangents that were matched against `Tangent<P>`, for each variable `P`.
    pub tangents: Vec<(Var, Value)>,
    /// Built-in operations see no declared storages.
    elements_only: bool,
}

pub(super) struct Alignment<'a> {
    /// The axis, the pattern's size and the actual one.
    pub sizes: Vec<(i64, &'a Dim, &'a Dim)>,
    pub run: Option<(&'a Var, Shape)>,
}

/// Lines `actual` up with `pattern`, whose run takes whatever is between its sizes.
pub(super) fn align<'a>(pattern: &'a Shape, actual: &'a Shape) -> Option<Alignment<'a>> {
    let (front, back) = pattern.run().map_or((pattern.0.len(), 0), |(run, _)| (run, pattern.0.len() - run - 1));
    let end =
        actual.0.len().checked_sub(back).filter(|&end| end == front || (end > front && pattern.run().is_some()))?;
    let positions =
        (0..front).map(|position| (position, position)).chain((0..back).map(|step| (front + 1 + step, end + step)));
    let sizes =
        positions.map(|(own, other)| Some((actual.axis(other), pattern.0[own].as_dim()?, actual.0[other].as_dim()?)));
    let run = pattern.run().map(|(_, run)| (run, Shape::new(actual.0[front..end].to_vec())));
    Some(Alignment { sizes: sizes.collect::<Option<_>>()?, run })
}

pub(super) fn has_open_argument(name: &SchemaName) -> bool {
    name.arguments.iter().any(|argument| matches!(argument, TypeArgument::Dim(dim) if dim.is_wildcard()))
}

/// The storage that a variable with this bound takes from `storage`, if the bound allows it.
pub(super) fn within(storage: &Storage, bound: Class) -> Option<&Storage> {
    storage.is(bound).then(|| if matches!(bound, Class::Any | Class::Tensor) { storage } else { storage.base() })
}

impl<'a> Binder<'a> {
    pub fn new(generics: &'a [Generic], elements_only: bool) -> Self {
        let (deciders, from_literals) = Default::default();
        Binder {
            generics,
            values: Substitution::default(),
            deciders,
            rigid: Vec::new(),
            consulted: Vec::new(),
            tangents: Vec::new(),
            from_literals,
            elements_only,
        }
    }

    pub fn owns(&self, var: &Var) -> bool {
        self.generics.iter().any(|generic| generic.var == *var)
    }

    pub fn undecided(&self) -> Option<&'a Generic> {
        self.generics.iter().find(|generic| !self.values.binds(&generic.var))
    }

    pub fn size(&mut self, pattern: &Dim, actual: &Dim, decider: &Value) {
        let lone = pattern.as_var().filter(|var| var.kind != VarKind::Run && self.owns(var));
        let Some(var) = lone.filter(|_| !actual.is_wildcard()) else { return };
        // A size that is known says more than a `?`, which is then checked against it.
        let is_unknown = |dim: &Dim| dim.has_var(|var| var.name.is_none());
        if self.values.dims.get(var).is_none_or(|earlier| is_unknown(earlier) && !is_unknown(actual)) {
            self.values.dims.insert(var.clone(), actual.clone());
            self.deciders.insert(var.clone(), decider.clone());
        }
    }

    fn storage(&mut self, pattern: &Storage, actual: &Storage, decider: &Value, rigid: bool) -> bool {
        if let Storage::Contained(container, element) = pattern {
            return matches!(actual, Storage::Contained(other, found) if other == container && self.storage(element, found, decider, true));
        }
        let Storage::Var(var, bound) = pattern else { return true };
        if !self.owns(var) {
            return true;
        }
        let Some(actual) = within(actual, *bound).map(|it| if self.elements_only { it.base() } else { it }) else {
            return false;
        };
        let decided = match self.values.storages.get(var) {
            _ if self.rigid.contains(var) => return true,
            // Of two tensors, the one that the other flows into decides.
            Some(earlier) if !rigid && !earlier.flows_into(actual) => return true,
            Some(earlier) if earlier == actual && !rigid => return true,
            _ => actual.clone(),
        };
        self.rigid.extend(rigid.then(|| var.clone()));
        self.values.storages.insert(var.clone(), decided);
        self.deciders.insert(var.clone(), decider.clone());
        true
    }

    pub fn literal(&mut self, pattern: &Storage, default: &Storage) {
        let Storage::Var(var, bound) = pattern else { return };
        let storage = match bound {
            Class::Float if *default != Storage::F64 => Storage::F32,
            Class::Int => Storage::I64,
            Class::Complex => Storage::Element(cg_types::DType::C64),
            Class::Memref | Class::Vector => return,
            _ => default.clone(),
        };
        if self.owns(var)
            && self.from_literals.get(var).is_none_or(|earlier| *earlier == Storage::I64 || storage == Storage::F64)
        {
            self.from_literals.insert(var.clone(), storage);
        }
    }

    /// Decides the storages that only literals have matched: from the expected type, or else by default.
    pub fn settle_literals(&mut self, context: &Substitution) {
        for (var, default) in std::mem::take(&mut self.from_literals) {
            let suits =
                |storage: &&Storage| storage.is(Class::Num) && !(default.is(Class::Float) && storage.is(Class::Int));
            let storage =
                context.storages.get(&var).filter(suits).map_or(default.clone(), |storage| storage.base().clone());
            self.values.storages.entry(var).or_insert(storage);
        }
    }

    /// Takes from the context whatever the arguments have left undecided.
    pub fn fill_from(&mut self, context: &Substitution) {
        fn fill<T: Clone>(own: &mut BTreeMap<Var, T>, other: &BTreeMap<Var, T>) {
            other.iter().for_each(|(var, value)| _ = own.entry(var.clone()).or_insert_with(|| value.clone()));
        }
        fill(&mut self.values.dims, &context.dims);
        fill(&mut self.values.types, &context.types);
        fill(&mut self.values.runs, &context.runs);
        fill(&mut self.values.storages, &context.storages);
    }

    /// `ty` with the decided variables filled in. An undecided storage becomes its bound.
    pub fn so_far(&self, ty: &Type) -> Type {
        let ty = self.values.ty(ty);
        if !ty.vars().iter().any(|var| self.owns(var)) {
            return ty;
        }
        ty.map_storages(&|storage| match storage {
            Storage::Var(var, bound) if self.owns(var) => Storage::Class(*bound),
            other => other.clone(),
        })
    }

    /// The schema variables that are decided, each with the value that it stands for.
    pub fn slots(&self) -> Vec<(&'a Generic, Value)> {
        let slot = |generic: &'a Generic| {
            let (ty, span) = (self.values.types.get(&generic.var)?, self.deciders.get(&generic.var)?.span);
            Some((generic, Value::pending(ty.clone(), Known::Nothing, span)))
        };
        self.generics.iter().filter_map(slot).collect()
    }

    /// The next of [`Binder::slots`] whose impl has not been looked up.
    pub fn next_slot(&mut self) -> Option<(&'a Generic, Value)> {
        let (generic, value) = self.slots().into_iter().find(|(generic, _)| !self.consulted.contains(&generic.var))?;
        self.consulted.push(generic.var.clone());
        Some((generic, value))
    }

    /// Matches an argument of a schema or a contract.
    pub fn argument(&mut self, pattern: &TypeArgument, actual: &TypeArgument, decider: &Value) -> bool {
        match (pattern, actual) {
            (TypeArgument::Dim(pattern), TypeArgument::Dim(actual)) => {
                self.size(pattern, actual, decider);
                true
            }
            (TypeArgument::Storage(pattern), TypeArgument::Storage(actual)) => {
                self.storage(pattern, actual, decider, true)
            }
            (TypeArgument::Type(pattern), TypeArgument::Type(actual)) => self.types(pattern, actual, decider),
            _ => false,
        }
    }

    /// Matches types alone. Gives whether they have the same structure.
    pub fn types(&mut self, pattern: &Type, actual: &Type, decider: &Value) -> bool {
        match (pattern, actual) {
            (Type::Tensor(pattern), Type::Tensor(actual)) => {
                let storage_fits = decider.adapts || self.storage(&pattern.storage, &actual.storage, decider, false);
                if decider.adapts {
                    self.literal(&pattern.storage, &actual.storage);
                }
                self.shape(&pattern.shape, &actual.shape, decider) && storage_fits
            }
            (Type::Record(pattern), Type::Record(actual)) if same_slots(pattern, actual) => {
                match (&pattern.schema, &actual.schema) {
                    (Some(pattern), Some(actual)) => pattern
                        .arguments
                        .iter()
                        .zip(&actual.arguments)
                        .all(|(pattern, actual)| self.argument(pattern, actual, decider)),
                    _ => pattern
                        .slots
                        .iter()
                        .zip(&actual.slots)
                        .all(|(pattern, actual)| self.types(&pattern.ty, &actual.ty, decider)),
                }
            }
            (Type::List(pattern, length), Type::List(actual, actual_length)) => {
                self.size(length, actual_length, decider);
                self.types(pattern, actual, decider)
            }
            (Type::Abstract(slot), Type::Record(_) | Type::List(..) | Type::Abstract(_)) if self.owns(&slot.var) => {
                if slot.is_tangent {
                    self.tangents.push((slot.var.clone(), Value { ty: actual.clone(), ..decider.clone() }));
                } else if !self.values.binds(&slot.var) {
                    self.values.types.insert(slot.var.clone(), actual.clone());
                    self.deciders.insert(slot.var.clone(), decider.clone());
                }
                true
            }
            (Type::Abstract(a), Type::Abstract(b)) => a.var == b.var && a.is_tangent == b.is_tangent,
            _ => pattern == actual,
        }
    }

    fn shape(&mut self, pattern: &Shape, actual: &Shape, decider: &Value) -> bool {
        let Some(alignment) = align(pattern, actual) else { return false };
        alignment.sizes.iter().for_each(|(_, pattern, actual)| self.size(pattern, actual, decider));
        if let Some((run, sizes)) = alignment.run
            && self.owns(run)
            && !self.values.binds(run)
            && !sizes.vars().any(|var| var.is_wildcard())
        {
            self.values.runs.insert(run.clone(), sizes);
            self.deciders.insert(run.clone(), decider.clone());
        }
        true
    }
}

impl Checker<'_> {
    /// Matches `value`, which may be refined on the way: an unranked tensor gets the rank that `pattern` asks for.
    /// Gives whether they have the same structure.
    pub(super) fn bind(&mut self, binder: &mut Binder<'_>, pattern: &Type, value: &mut Value) -> Inferred<bool> {
        if let (Known::Parts(parts), None) = (&value.known, value.ir) {
            let patterns: Option<Vec<&Type>> = match (pattern, &value.ty) {
                (Type::Record(wanted), Type::Record(found)) if same_slots(found, wanted) && found.schema.is_none() => {
                    Some(wanted.slots.iter().map(|slot| &slot.ty).collect())
                }
                (Type::List(element, length), Type::List(_, found)) => {
                    binder.size(length, found, value);
                    Some(vec![element; parts.len()])
                }
                _ => None,
            };
            if let Some(patterns) = patterns {
                let mut parts = parts.to_vec();
                let fits = patterns.into_iter().zip(&mut parts).map(|(pattern, part)| self.bind(binder, pattern, part));
                let fits = fits.collect::<Inferred<Vec<bool>>>()?.into_iter().all(|fits| fits);
                value.known = Known::Parts(parts.into());
                return Ok(fits);
            }
        }
        if let Type::Tensor(wanted) = pattern {
            // The length of a literal that contains a run is known only at run time.
            if value.ir.is_none() && has_wildcard(&value.ty) {
                *value = self.cx.materialise(value)?;
            }
            self.give_rank(value, &wanted.shape, pattern)?;
        }
        if matches!(pattern, Type::Abstract(slot) if !slot.contracts.is_empty() && !slot.is_tangent) {
            self.give_arguments(value)?;
        }
        let fits = binder.types(pattern, &value.ty, value);
        if fits
            && has_wildcard(&value.ty)
            && pattern.vars().iter().any(|var| binder.owns(var) && !binder.values.binds(var))
        {
            self.bind_parts(binder, pattern, value)?;
        }
        Ok(fits)
    }

    /// A `?` inside a schema, tuple or list is known only once its part is taken out.
    fn bind_parts(&mut self, binder: &mut Binder<'_>, pattern: &Type, value: &Value) -> Inferred<()> {
        match pattern {
            Type::Record(record) => record.slots.iter().enumerate().try_for_each(|(index, slot)| {
                let mut part = self.slot_at(value, index)?;
                self.bind(binder, &slot.ty, &mut part).map(drop)
            }),
            Type::List(element, _) => {
                let mut first = self.cx.element_at(value, &Dim::from(0))?;
                self.bind(binder, element, &mut first).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Reads the size of each `?` among a schema's arguments, which its impl will need.
    fn give_arguments(&mut self, value: &mut Value) -> Inferred<()> {
        let Some(name) = value.ty.schema().filter(|name| !name.is_tangent && has_open_argument(name)) else {
            return Ok(());
        };
        let Interface::Schema(schema) = self.interface(name.item) else {
            return self.cx.give_up();
        };
        let mut binder = Binder::new(&schema.generics, false);
        self.bind(&mut binder, &schema.output, value)?;
        if binder.undecided().is_none() {
            *value =
                self.coerce(value, &binder.values.ty(&schema.output), &Wanted { what: "the slot", declared: None })?;
        }
        Ok(())
    }

    fn give_rank(&mut self, value: &mut Value, pattern: &Shape, shown: &Type) -> Inferred<()> {
        let Some(tensor) = value.ty.as_tensor() else { return Ok(()) };
        if tensor.shape.is_unranked() && align(pattern, &tensor.shape).is_none() {
            let unknown =
                |extent: &Extent| extent.as_dim().map_or(Extent::wildcard(), |_| Extent::Dim(Dim::wildcard()));
            let (shape, storage) = (Shape(pattern.0.iter().map(unknown).collect()), tensor.storage.clone());
            *value = self.at(value.span, |this| {
                this.cx.check_shape(value, &shape, shown)?;
                this.cx.retyped(value, Type::tensor(storage, shape))
            })?;
        }
        Ok(())
    }
}
