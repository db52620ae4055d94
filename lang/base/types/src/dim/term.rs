//! What a dim is made of: terms, which are multiples of monomials, which are products of atoms.

use std::cmp::Ordering;

use smallvec::{SmallVec, smallvec};

use super::extreme::Extreme;
use super::{Dim, DimFault, division};
use crate::{Var, VarKind};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term {
    pub monomial: Monomial,
    pub coefficient: i64,
}

/// Sorted, with a repeat for each power.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Monomial(SmallVec<[Atom; 1]>);

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Atom {
    /// For a run, the product of its sizes.
    Var(Var),
    /// The floor of a dividend over a divisor.
    Quotient([Dim; 2]),
    /// Of two or more sorted operands.
    Extreme(Extreme, Vec<Dim>),
}

impl Term {
    /// The coefficient, widened so that arithmetic cannot overflow.
    pub fn wide(&self) -> i128 {
        self.coefficient.into()
    }

    /// The number of terms, counting this one and those inside its atoms.
    pub fn weight(&self) -> usize {
        let operands = self.monomial.0.iter().flat_map(Atom::operands);
        1 + operands.map(|operand| 1 + operand.variable_terms().map(Term::weight).sum::<usize>()).sum::<usize>()
    }
}

impl Monomial {
    pub fn of(atom: Atom) -> Monomial {
        Monomial(smallvec![atom])
    }

    pub fn atoms(&self) -> &[Atom] {
        &self.0
    }

    pub fn is_one(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        if let [atom] = &self.0[..] { Some(atom) } else { None }
    }

    pub fn times(&self, other: &Monomial) -> Monomial {
        let mut atoms: SmallVec<_> = self.0.iter().chain(&other.0).cloned().collect();
        atoms.sort();
        Monomial(atoms)
    }

    /// `None` unless `divisor` divides this.
    pub fn over(&self, divisor: &Monomial) -> Option<Monomial> {
        let rest = self.without(divisor);
        (rest.0.len() + divisor.0.len() == self.0.len()).then_some(rest)
    }

    /// The greatest monomial that divides both.
    pub fn shared(&self, other: &Monomial) -> Monomial {
        self.without(&self.without(other))
    }

    /// This monomial, less the factors that it shares with `other`.
    pub fn without(&self, other: &Monomial) -> Monomial {
        let mut atoms = self.0.clone();
        for atom in &other.0 {
            if let Some(position) = atoms.iter().position(|own| own == atom) {
                atoms.remove(position);
            }
        }
        Monomial(atoms)
    }
}

/// Highest degree first, then by name. Multiplication keeps this order, as long division needs.
impl Ord for Monomial {
    fn cmp(&self, other: &Monomial) -> Ordering {
        other.0.len().cmp(&self.0.len()).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Monomial {
    fn partial_cmp(&self, other: &Monomial) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Atom {
    pub fn to_dim(&self) -> Dim {
        Dim::atom(self.clone())
    }

    pub fn operands(&self) -> &[Dim] {
        match self {
            Atom::Var(_) => &[],
            Atom::Quotient(operands) => operands,
            Atom::Extreme(_, operands) => operands,
        }
    }

    /// The same operation on new operands.
    pub fn with_operands(&self, operands: &[Dim]) -> Dim {
        match self {
            Atom::Var(_) => self.to_dim(),
            Atom::Quotient(_) => operands[0].floor_div(&operands[1]),
            Atom::Extreme(extreme, _) => operands[1..].iter().fold(operands[0].clone(), |a, b| extreme.of(&a, b)),
        }
    }

    /// Whether it is plain from the form alone that this is never negative.
    pub fn is_natural(&self) -> bool {
        match self {
            Atom::Var(var) => var.kind != VarKind::Integer,
            Atom::Extreme(Extreme::Max, operands) => operands.iter().any(Dim::is_plainly_natural),
            _ => self.operands().iter().all(Dim::is_plainly_natural),
        }
    }

    pub fn evaluate(&self, value: &impl Fn(&Var) -> i64) -> Result<i64, DimFault> {
        match self {
            Atom::Var(var) => Ok(value(var)),
            Atom::Quotient([dividend, divisor]) => division::floor(dividend.evaluate(value)?, divisor.evaluate(value)?),
            Atom::Extreme(extreme, operands) => (operands[1..].iter())
                .try_fold(operands[0].evaluate(value)?, |a, b| Ok(extreme.pick(a, b.evaluate(value)?))),
        }
    }
}
