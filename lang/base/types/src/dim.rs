//! Dims: integer polynomials over names, floor divisions, `min` and `max`, kept in a canonical form so that equality
//! is derived.
//!
//! A remainder has no atom of its own: `a % b` is `a - b * (a // b)`, and is recognised when printed. Every identity
//! and proof holds wherever no divisor is zero, so `(B * T) // B` is `T`.

mod condition;
mod display;
mod division;
mod extreme;
mod facts;
mod linear;
mod operation;
mod prover;
mod term;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::iter::Product;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use cg_source::limits::{DIM_DEGREE, DIM_TERMS};
pub use condition::{Condition, Relation};
pub use facts::{Facts, Verdict};
pub use operation::Operation;
use term::{Atom, Monomial, Term};

use crate::{Var, VarKind};

/// The most terms in a dim, counting those inside its atoms. This bounds its depth too.
const NESTED_TERMS: usize = 4 * DIM_TERMS;

/// Operations are total: one that fails gives a dim with a [`Dim::fault`], which spreads to whatever is made from it.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dim(Form);

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Form {
    /// In the order of their monomials, which are distinct and not all `1`. No coefficient is zero.
    Sum(Arc<[Term]>),
    Constant(i64),
    Fault(DimFault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DimFault {
    Overflow,
    DivisionByZero,
    TooComplex,
}

impl From<i64> for Dim {
    fn from(value: i64) -> Dim {
        Dim(Form::Constant(value))
    }
}

impl Dim {
    const ZERO: Dim = Dim(Form::Constant(0));
    const ONE: Dim = Dim(Form::Constant(1));

    pub fn var(var: Var) -> Dim {
        Dim::atom(Atom::Var(var))
    }

    /// The product of the sizes in a run.
    pub fn product(run: Var) -> Dim {
        Dim::atom(Atom::Var(run))
    }

    /// `?`
    pub fn wildcard() -> Dim {
        Dim::var(Var::wildcard(VarKind::Size))
    }

    /// Whether it matches any size, as `?` and a dim past the complexity limits do.
    pub fn is_wildcard(&self) -> bool {
        self.fault().is_some() || self.has_var(Var::is_wildcard)
    }

    pub fn as_constant(&self) -> Option<i64> {
        match self.0 {
            Form::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The variable that this dim is. The product of a run is not one.
    pub fn as_var(&self) -> Option<&Var> {
        match self.as_atom()? {
            Atom::Var(var) if var.kind != crate::VarKind::Run => Some(var),
            _ => None,
        }
    }

    pub fn fault(&self) -> Option<DimFault> {
        match self.0 {
            Form::Fault(fault) => Some(fault),
            _ => None,
        }
    }

    /// Sorted and distinct.
    pub fn vars(&self) -> Vec<Var> {
        let mut vars = Vec::new();
        self.visit_atoms(&mut |atom| {
            if let Atom::Var(var) = atom {
                vars.push(var.clone());
            }
        });
        vars.sort();
        vars.dedup();
        vars
    }

    pub fn has_var(&self, accept: impl Fn(&Var) -> bool) -> bool {
        let mut found = false;
        self.visit_atoms(&mut |atom| found |= matches!(atom, Atom::Var(var) if accept(var)));
        found
    }

    /// Substitutes for all variables simultaneously. For a run, `value` gives its product.
    pub fn substitute(&self, value: &mut impl FnMut(&Var) -> Option<Dim>) -> Dim {
        if let Some(var) = self.as_var() {
            return value(var).unwrap_or_else(|| self.clone());
        }
        self.rewrite(&mut |atom| match atom {
            Atom::Var(var) => value(var),
            _ => None,
        })
    }

    /// For a run, `value` gives its product.
    pub fn evaluate(&self, value: &impl Fn(&Var) -> i64) -> Result<i64, DimFault> {
        let terms = match &self.0 {
            Form::Sum(terms) => terms,
            Form::Constant(constant) => return Ok(*constant),
            Form::Fault(fault) => return Err(*fault),
        };
        let mut sum = 0i128;
        for term in terms.iter() {
            let mut product = i128::from(term.coefficient);
            for atom in term.monomial.atoms() {
                product = product.checked_mul(atom.evaluate(value)?.into()).ok_or(DimFault::Overflow)?;
            }
            sum = sum.checked_add(product).ok_or(DimFault::Overflow)?;
        }
        sum.try_into().map_err(|_| DimFault::Overflow)
    }

    fn failed(fault: DimFault) -> Dim {
        Dim(Form::Fault(fault))
    }

    fn checked(value: Option<i64>) -> Dim {
        value.map_or(Dim::failed(DimFault::Overflow), Dim::from)
    }

    fn atom(atom: Atom) -> Dim {
        Dim::term(Monomial::of(atom), 1)
    }

    fn term(monomial: Monomial, coefficient: i64) -> Dim {
        Dim::sum([(monomial, coefficient.into())])
    }

    /// The one way that a sum is made: it sorts, collects like terms and applies the limits.
    fn sum(parts: impl IntoIterator<Item = (Monomial, i128)>) -> Dim {
        let mut parts: Vec<_> = parts.into_iter().collect();
        parts.sort_by(|a, b| a.0.cmp(&b.0));
        let mut terms = Vec::with_capacity(parts.len());
        for like in parts.chunk_by(|a, b| a.0 == b.0) {
            let total = like.iter().try_fold(0i128, |total, part| total.checked_add(part.1));
            match total.and_then(|total| i64::try_from(total).ok()) {
                None => return Dim::failed(DimFault::Overflow),
                Some(0) => {}
                Some(coefficient) => terms.push(Term { monomial: like[0].0.clone(), coefficient }),
            }
        }
        let Some(first) = terms.first() else { return Dim::ZERO };
        if first.monomial.is_one() {
            return first.coefficient.into();
        }
        let nested: usize = terms.iter().map(Term::weight).sum();
        if terms.len() > DIM_TERMS || first.monomial.atoms().len() > DIM_DEGREE || nested > NESTED_TERMS {
            return Dim::failed(DimFault::TooComplex);
        }
        Dim(Form::Sum(terms.into()))
    }

    /// Highest degree first, so any constant is last. Zero and a fault have none.
    fn terms(&self) -> Cow<'_, [Term]> {
        match self.0 {
            Form::Sum(ref terms) => Cow::Borrowed(terms),
            Form::Constant(0) | Form::Fault(_) => Cow::Borrowed(&[]),
            Form::Constant(coefficient) => Cow::Owned(vec![Term { monomial: Monomial::default(), coefficient }]),
        }
    }

    fn variable_terms(&self) -> impl Iterator<Item = &Term> {
        let terms = if let Form::Sum(terms) = &self.0 { &terms[..] } else { &[] };
        terms.iter().filter(|term| !term.monomial.is_one())
    }

    fn degree(&self) -> usize {
        self.variable_terms().next().map_or(0, |leading| leading.monomial.atoms().len())
    }

    fn coefficient(&self, monomial: &Monomial) -> i64 {
        self.terms().iter().find(|term| term.monomial == *monomial).map_or(0, |term| term.coefficient)
    }

    fn constant_term(&self) -> i64 {
        self.coefficient(&Monomial::default())
    }

    /// This dim with a new coefficient for each term.
    fn map_coefficients(&self, coefficient: impl Fn(&Term) -> i128) -> Dim {
        if self.fault().is_some() {
            return self.clone();
        }
        Dim::sum(self.terms().iter().map(|term| (term.monomial.clone(), coefficient(term))))
    }

    fn as_atom(&self) -> Option<&Atom> {
        match &self.0 {
            Form::Sum(terms) if terms.len() == 1 && terms[0].coefficient == 1 => terms[0].monomial.as_atom(),
            _ => None,
        }
    }

    /// The atoms of the terms, without those inside them.
    fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.variable_terms().flat_map(|term| term.monomial.atoms())
    }

    /// Visits every atom, each after those inside it.
    fn visit_atoms<'a>(&'a self, visit: &mut dyn FnMut(&'a Atom)) {
        for atom in self.atoms() {
            atom.operands().iter().for_each(|operand| operand.visit_atoms(visit));
            visit(atom);
        }
    }

    /// Rewrites the atoms bottom-up. A replacement is not rewritten again.
    fn rewrite(&self, replace: &mut dyn FnMut(&Atom) -> Option<Dim>) -> Dim {
        self.map_atoms(&mut |atom| {
            let operands: Vec<Dim> = atom.operands().iter().map(|operand| operand.rewrite(replace)).collect();
            if operands == atom.operands() { replace(atom) } else { Some(atom.with_operands(&operands)) }
        })
    }

    /// Replaces the atoms of the terms.
    fn map_atoms(&self, replace: &mut dyn FnMut(&Atom) -> Option<Dim>) -> Dim {
        let replacements: Vec<_> = self.atoms().map(replace).collect();
        if replacements.iter().all(Option::is_none) {
            return self.clone();
        }
        let mut factors = self.atoms().zip(replacements).map(|(old, new)| new.unwrap_or_else(|| old.to_dim()));
        self.terms().iter().fold(Dim::ZERO, |sum, term| {
            let factors = factors.by_ref().take(term.monomial.atoms().len());
            sum + factors.fold(Dim::from(term.coefficient), Mul::mul)
        })
    }

    /// Whether it is plain from the form alone that this is never negative.
    fn is_plainly_natural(&self) -> bool {
        let is_natural = |term: &Term| term.coefficient > 0 && term.monomial.atoms().iter().all(Atom::is_natural);
        self.fault().is_none() && self.terms().iter().all(is_natural)
    }

    fn plus(&self, sign: i64, other: &Dim) -> Dim {
        match (&self.0, &other.0) {
            (Form::Fault(fault), _) | (_, Form::Fault(fault)) => Dim::failed(*fault),
            (Form::Constant(a), Form::Constant(b)) => {
                Dim::checked(if sign > 0 { a.checked_add(*b) } else { a.checked_sub(*b) })
            }
            (_, Form::Constant(0)) => self.clone(),
            _ => {
                let signed = |term: &Term, sign: i64| (term.monomial.clone(), term.wide() * i128::from(sign));
                let (a, b) = (self.terms(), other.terms());
                Dim::sum(a.iter().map(|term| signed(term, 1)).chain(b.iter().map(|term| signed(term, sign))))
            }
        }
    }

    fn times(&self, other: &Dim) -> Dim {
        match (&self.0, &other.0) {
            (Form::Fault(fault), _) | (_, Form::Fault(fault)) => Dim::failed(*fault),
            (Form::Constant(a), Form::Constant(b)) => Dim::checked(a.checked_mul(*b)),
            (Form::Constant(1), _) => other.clone(),
            (_, Form::Constant(1)) => self.clone(),
            (Form::Sum(terms), &Form::Constant(factor)) | (&Form::Constant(factor), Form::Sum(terms))
                if factor != 0 && terms.iter().all(|term| term.coefficient.checked_mul(factor).is_some()) =>
            {
                Dim(Form::Sum(
                    terms.iter().map(|term| Term { coefficient: term.coefficient * factor, ..term.clone() }).collect(),
                ))
            }
            _ => {
                let (left, right) = (self.terms(), other.terms());
                let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
                Dim::sum(pairs.map(|(a, b)| (a.monomial.times(&b.monomial), a.wide() * b.wide())))
            }
        }
    }
}

/// Implements an operator for every mix of owned and borrowed operands.
macro_rules! operator {
    ($trait:ident, $method:ident, $apply:expr) => {
        operator!($trait, $method, $apply, (&Dim, &Dim), (&Dim, Dim), (Dim, &Dim), (Dim, Dim));
    };
    ($trait:ident, $method:ident, $apply:expr, $(($left:ty, $right:ty)),*) => {$(
        impl $trait<$right> for $left {
            type Output = Dim;

            fn $method(self, other: $right) -> Dim {
                $apply(&self, &other)
            }
        }
    )*};
}

operator!(Add, add, |a: &Dim, b: &Dim| a.plus(1, b));
operator!(Sub, sub, |a: &Dim, b: &Dim| a.plus(-1, b));
operator!(Mul, mul, Dim::times);

impl<'a> Product<&'a Dim> for Dim {
    fn product<I: Iterator<Item = &'a Dim>>(factors: I) -> Dim {
        factors.fold(Dim::from(1), |product, factor| product * factor)
    }
}

impl Neg for &Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        Dim::ZERO.plus(-1, self)
    }
}

impl Neg for Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        -&self
    }
}
