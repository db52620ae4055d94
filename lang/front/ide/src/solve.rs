//! Infers a signature's generics from the arguments typed so far.

use cg_check::Generic;
use cg_types::{Class, Dim, Extent, Shape, Storage, Substitution, Type, TypeArgument, Var, VarKind};

/// One-way matching of types. A variable keeps its first match, and mismatches are left for the checker to report.
pub(crate) struct Matcher<'a> {
    generics: &'a [Generic],
    pub values: Substitution,
}

impl<'a> Matcher<'a> {
    pub fn new(generics: &'a [Generic]) -> Self {
        Matcher { generics, values: Substitution::default() }
    }

    fn is_open(&self, var: &Var) -> bool {
        var.name.is_some() && !self.values.binds(var) && self.generics.iter().any(|generic| generic.var == *var)
    }

    pub fn ty(&mut self, pattern: &Type, actual: &Type) {
        match (pattern, actual) {
            (Type::Tensor(pattern), Type::Tensor(actual)) => {
                self.storage(&pattern.storage, &actual.storage);
                self.shape(&pattern.shape, &actual.shape);
            }
            (Type::List(pattern, length), Type::List(actual, count)) => {
                self.dim(length, count);
                self.ty(pattern, actual);
            }
            (Type::Record(pattern), Type::Record(actual)) => match (&pattern.schema, &actual.schema) {
                (Some(own), Some(other)) if own.item == other.item => self.arguments(&own.arguments, &other.arguments),
                (None, None) => pattern.slots.iter().zip(&actual.slots).for_each(|(a, b)| self.ty(&a.ty, &b.ty)),
                _ => {}
            },
            (Type::Abstract(schema), Type::Record(_) | Type::Abstract(_))
                if !schema.is_tangent && self.is_open(&schema.var) =>
            {
                self.values.types.insert(schema.var.clone(), actual.clone());
            }
            _ => {}
        }
    }

    pub fn arguments(&mut self, patterns: &[TypeArgument], actuals: &[TypeArgument]) {
        for pair in patterns.iter().zip(actuals) {
            match pair {
                (TypeArgument::Dim(pattern), TypeArgument::Dim(actual)) => self.dim(pattern, actual),
                (TypeArgument::Storage(pattern), TypeArgument::Storage(actual)) => self.storage(pattern, actual),
                (TypeArgument::Type(pattern), TypeArgument::Type(actual)) => self.ty(pattern, actual),
                _ => {}
            }
        }
    }

    pub fn dim(&mut self, pattern: &Dim, actual: &Dim) {
        let is_known = actual.vars().iter().all(|var| var.name.is_some());
        if let Some(var) = pattern.as_var().filter(|var| is_known && var.kind != VarKind::Run && self.is_open(var)) {
            self.values.dims.insert(var.clone(), actual.clone());
        }
    }

    fn storage(&mut self, pattern: &Storage, actual: &Storage) {
        if let Storage::Var(var, bound) = pattern
            && self.is_open(var)
            && actual.is(*bound)
        {
            let actual = if matches!(bound, Class::Any | Class::Tensor) { actual } else { actual.base() };
            self.values.storages.insert(var.clone(), actual.clone());
        }
    }

    fn shape(&mut self, pattern: &Shape, actual: &Shape) {
        let (front, back) = pattern.run().map_or((pattern.0.len(), 0), |(run, _)| (run, pattern.0.len() - run - 1));
        let fits = |end: &usize| *end == front || (*end > front && pattern.run().is_some());
        let Some(end) = actual.0.len().checked_sub(back).filter(fits) else { return };
        let leading = pattern.0[..front].iter().zip(&actual.0);
        for pair in leading.chain(pattern.0[pattern.0.len() - back..].iter().zip(&actual.0[end..])) {
            if let (Extent::Dim(pattern), Extent::Dim(actual)) = pair {
                self.dim(pattern, actual);
            }
        }
        if let Some((_, run)) = pattern.run().filter(|(_, run)| self.is_open(run)) {
            self.values.runs.insert(run.clone(), Shape::new(actual.0[front..end].to_vec()));
        }
    }
}
