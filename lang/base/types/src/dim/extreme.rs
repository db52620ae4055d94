//! `min` and `max`.

use super::term::Atom;
use super::{Dim, prover};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Extreme {
    Min,
    Max,
}

impl Dim {
    pub fn minimum(&self, other: &Dim) -> Dim {
        Extreme::Min.of(self, other)
    }

    pub fn maximum(&self, other: &Dim) -> Dim {
        Extreme::Max.of(self, other)
    }
}

impl Extreme {
    pub fn pick(self, a: i64, b: i64) -> i64 {
        if self == Extreme::Min { a.min(b) } else { a.max(b) }
    }

    /// `winner - loser` for `max`, and its negation for `min`.
    pub fn lead(self, winner: &Dim, loser: &Dim) -> Dim {
        if self == Extreme::Min { loser - winner } else { winner - loser }
    }

    pub fn of(self, a: &Dim, b: &Dim) -> Dim {
        if let Some(fault) = a.fault().or(b.fault()) {
            return Dim::failed(fault);
        }
        if let (Some(a), Some(b)) = (a.as_constant(), b.as_constant()) {
            return self.pick(a, b).into();
        }
        let beats = |winner: &Dim, loser: &Dim| prover::is_natural(&self.lead(winner, loser));
        // Sorted, so that a tie goes the same way in either order.
        let (mut operands, mut others) = (self.operands(a.min(b)), self.operands(a.max(b)));
        others.retain(|other| !operands.iter().any(|operand| beats(operand, other)));
        operands.retain(|operand| !others.iter().any(|other| beats(other, operand)));
        operands.append(&mut others);
        if let [only] = &operands[..] {
            return only.clone();
        }
        // What they all share moves outside, so that `min(a + c, b + c)` is `min(a, b) + c`.
        let monomials: std::collections::BTreeSet<_> =
            operands.iter().flat_map(|operand| operand.terms().into_owned()).map(|term| term.monomial).collect();
        let shared = Dim::sum(monomials.into_iter().map(|monomial| {
            let least = operands.iter().map(|operand| operand.coefficient(&monomial)).min();
            (monomial, least.unwrap_or(0).into())
        }));
        operands.iter_mut().for_each(|operand| *operand = &*operand - &shared);
        operands.sort();
        operands
            .iter()
            .find_map(Dim::fault)
            .map_or_else(|| Dim::atom(Atom::Extreme(self, operands)) + shared, Dim::failed)
    }

    /// The operands of `dim` if it is this extreme, and otherwise `dim` alone.
    fn operands(self, dim: &Dim) -> Vec<Dim> {
        let nested = dim.variable_terms().find_map(|term| match term.monomial.as_atom()? {
            atom @ Atom::Extreme(extreme, operands) if *extreme == self && term.coefficient == 1 => {
                let rest = dim - atom.to_dim();
                Some(operands.iter().map(|operand| operand + &rest).collect())
            }
            _ => None,
        });
        nested.unwrap_or_else(|| vec![dim.clone()])
    }
}
