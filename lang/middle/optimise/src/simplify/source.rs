//! Maps the values and sizes of a function that is being inlined to those of its copy.

use cg_ir::{Function, ValueId};
use cg_types::{DType, Dim, Extent, Shape, Storage, Substitution, Type, Var, VarKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Values;

pub struct Source<'f> {
    function: &'f Function,
    storages: Substitution,
    copies: Vec<Option<ValueId>>,
    /// What each variable of [`Function::sizes`] stands for, once it has been met. For a size, that is one extent.
    sizes: FxHashMap<&'f Var, Option<Shape>>,
    holders: FxHashMap<ValueId, SmallVec<[&'f Var; 1]>>,
}

impl<'f> Source<'f> {
    pub fn new(function: &'f Function, storages: &[Storage]) -> Source<'f> {
        let mut holders = FxHashMap::<_, SmallVec<_>>::default();
        function.sizes.iter().for_each(|(var, value)| holders.entry(*value).or_default().push(var));
        Source {
            function,
            storages: function.substitution(storages),
            copies: vec![None; function.types.len()],
            sizes: function.sizes.iter().map(|(var, _)| (var, None)).collect(),
            holders,
        }
    }

    pub fn copies(&self, olds: &[ValueId]) -> Vec<ValueId> {
        olds.iter().map(|old| self.copies[old.0 as usize].expect("a value is defined before use")).collect()
    }

    /// Maps `old` to `value`. If `old` holds a size that is not mapped yet, `held` gives that size.
    pub fn bind(&mut self, old: ValueId, value: ValueId, mut held: impl FnMut(&Var) -> Shape) {
        self.copies[old.0 as usize] = Some(value);
        for var in self.holders.get(&old).into_iter().flatten() {
            self.sizes.entry(var).or_default().get_or_insert_with(|| held(var));
        }
    }

    pub fn storages(&self, storages: &[Storage]) -> Vec<Storage> {
        storages.iter().map(|storage| self.storages.storage(storage)).collect()
    }

    pub fn is_tensor(&self, old: ValueId) -> bool {
        self.function.type_of(old).as_tensor().is_some()
    }

    pub fn dtype(&self, old: ValueId) -> Option<DType> {
        self.storages.storage(&self.function.type_of(old).as_tensor()?.storage).dtype()
    }

    /// The type of a value with only its storages filled in.
    pub fn declared(&self, old: ValueId) -> Type {
        let ty = self.function.type_of(old);
        if self.storages.storages.is_empty() { ty.clone() } else { self.storages.ty(ty) }
    }

    /// The type of a value in the new function. `inferred` is its shape as found from its inputs, which tells what the
    /// variables that are new here stand for.
    pub fn translated(&mut self, old: ValueId, inferred: Option<&Shape>, values: &mut Values) -> Type {
        let Type::Tensor(tensor) = self.function.type_of(old) else { return self.with_known_sizes(self.declared(old)) };
        let (declared, mut extents) = (&tensor.shape, Vec::with_capacity(tensor.shape.0.len()));
        // With too few or too many axes, the node is one that a failing check keeps from running.
        let inferred = inferred.filter(|it| declared.run().is_some() || it.rank() == declared.rank());
        for (position, extent) in declared.0.iter().enumerate() {
            match extent {
                Extent::Dim(dim) => {
                    let found = inferred.and_then(|it| it.0[it.position(declared.axis(position))?].as_dim());
                    extents.push(Extent::Dim(self.dim(dim, found, values)));
                }
                Extent::Run(run) => {
                    let found = inferred.and_then(|it| it.between(position, declared.0.len() - position - 1));
                    let ranked = found.clone().filter(|it| it.run().is_none());
                    let bound = self.variable(run, found, values);
                    extents.extend(if bound.run().is_some() { ranked.unwrap_or(bound) } else { bound }.0);
                }
            }
        }
        Type::tensor(self.storages.storage(&tensor.storage), Shape::new(extents))
    }

    /// Nothing relies on the sizes in a schema or a list, but a listing shows them.
    fn with_known_sizes(&self, ty: Type) -> Type {
        let is_generic = match &ty {
            Type::List(element, _) => element.arguments().next().is_some(),
            ty => ty.arguments().next().is_some(),
        };
        let known = |dim: &Dim| dim.substitute(&mut |var| Some(self.sizes.get(var)?.as_ref()?.count()));
        if is_generic && !self.sizes.is_empty() { ty.map_dims(&known) } else { ty }
    }

    fn dim(&mut self, dim: &Dim, found: Option<&Dim>, values: &mut Values) -> Dim {
        let translated = match dim.as_var() {
            Some(var) => self.variable(var, found.map(|it| Shape::of([it.clone()])), values).0[0].as_dim().cloned(),
            None if dim.as_constant().is_some() => Some(dim.clone()),
            None => Some(dim.substitute(&mut |var| Some(self.variable(var, None, values).count()))),
        };
        let is_size = |dim: &&Dim| dim.fault().is_none() && dim.as_constant().is_none_or(|size| size >= 0);
        let best = [found.filter(|it| it.as_constant().is_some()), translated.as_ref(), found];
        let best = best.into_iter().flatten().find(is_size).cloned();
        best.unwrap_or_else(|| Dim::var(values.variable(None, VarKind::Size)))
    }

    /// What a size variable maps to. An unmapped one is mapped to `found`, or else to a fresh variable.
    fn variable(&mut self, var: &Var, found: Option<Shape>, values: &mut Values) -> Shape {
        let first = || found.unwrap_or_else(|| super::sizes::alone(values.variable(var.name.clone(), var.kind)));
        match self.sizes.get_mut(var) {
            Some(bound) => bound.get_or_insert_with(first).clone(),
            None => first(),
        }
    }
}
