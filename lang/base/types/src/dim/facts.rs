//! What is known about dims at a point in a graph, and what follows from it.

use std::collections::BTreeMap;

use super::condition::{Claim, Sign};
use super::term::Atom;
use super::{Condition, Dim, Relation, prover};
use crate::{Var, VarKind};

/// The most divisibility conditions that one equality may depend on.
const DIVISIBILITIES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    True,
    /// False for all the values that the facts allow.
    False,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// The variables that equalities define. None of them occurs in a definition or a claim.
    definitions: BTreeMap<Var, Dim>,
    claims: Vec<Claim>,
}

impl Facts {
    pub fn assume(&mut self, condition: Condition) {
        let mut pending = vec![condition.claim()];
        while let Some(claim) = pending.pop() {
            let claim = Claim::new(self.defined(&claim.dim), claim.sign);
            if claim.dim.fault().is_some() || claim.plain_truth() == Some(true) || self.claims.contains(&claim) {
                continue;
            }
            let Some((var, value)) = definition(&claim) else {
                self.claims.push(claim);
                continue;
            };
            let mut put = |other: &Var| (*other == var).then(|| value.clone());
            self.definitions.values_mut().for_each(|old| *old = old.substitute(&mut put));
            self.definitions.retain(|_, value| value.fault().is_none());
            pending.extend(self.claims.extract_if(.., |claim| claim.dim.vars().contains(&var)));
            if var.kind != VarKind::Integer {
                pending.push(Claim::natural(value.clone()));
            }
            self.definitions.insert(var, value);
        }
    }

    /// Sound, and bounded in time: what is too hard is [`Verdict::Unknown`].
    pub fn prove(&self, condition: &Condition) -> Verdict {
        let truth = match (condition.left.as_constant(), condition.right.as_constant()) {
            (Some(left), Some(right)) => Some(condition.relation.holds(left, right)),
            _ => {
                let claim = condition.claim();
                claim.plain_truth().or_else(|| {
                    let defined = Claim::new(self.defined(&claim.dim), claim.sign);
                    self.decide(&defined).or_else(|| {
                        let simpler = Claim::new(self.reduced(&defined.dim), defined.sign);
                        if simpler == defined { None } else { self.decide(&simpler) }
                    })
                })
            }
        };
        match truth {
            Some(true) => Verdict::True,
            Some(false) => Verdict::False,
            None => Verdict::Unknown,
        }
    }

    pub fn proves(&self, left: &Dim, relation: Relation, right: &Dim) -> bool {
        self.prove(&Condition::new(left.clone(), relation, right.clone())) == Verdict::True
    }

    /// An equal dim, simplified with the assumed equalities, divisibilities and inequalities.
    pub fn simplify(&self, dim: &Dim) -> Dim {
        if self.definitions.is_empty() && self.claims.is_empty() {
            return dim.clone();
        }
        let simpler = self.reduced(&self.defined(dim));
        if simpler.fault().is_some() { dim.clone() } else { simpler }
    }

    /// A minimal set of conditions `x % y == 0` under which `a` equals `b`.
    pub fn divisibilities(&self, a: &Dim, b: &Dim) -> Option<Vec<Condition>> {
        let (equal, difference) = (Condition::new(a.clone(), Relation::Eq, b.clone()), self.simplify(&(a - b)));
        self.sufficient_divisibilities(&difference.divisions(), &equal).or_else(|| {
            // `(H + 1) // 2` rounds up, and is exact where `H` is even.
            let unrounded = difference.divisions().into_iter().map(|[x, y]| [&x - Dim::from(x.constant_term()), y]);
            self.sufficient_divisibilities(&unrounded.collect::<Vec<_>>(), &equal)
        })
    }

    fn sufficient_divisibilities(&self, divisions: &[[Dim; 2]], equal: &Condition) -> Option<Vec<Condition>> {
        let mut conditions: Vec<Condition> = (divisions.iter())
            .map(|[x, y]| Condition::new(x.modulo(y), Relation::Eq, Dim::ZERO))
            .filter(|condition| self.prove(condition) == Verdict::Unknown)
            .take(DIVISIBILITIES)
            .collect();
        let suffice = |conditions: &[Condition]| {
            let mut facts = self.clone();
            // Conditions that contradict each other would prove anything.
            let is_consistent = conditions.iter().all(|condition| {
                let is_possible = facts.prove(condition) != Verdict::False;
                facts.assume(condition.clone());
                is_possible
            });
            is_consistent && facts.prove(equal) == Verdict::True
        };
        if conditions.is_empty() || !suffice(&conditions) {
            return None;
        }
        // The later conditions are stronger, so they are dropped first.
        for index in (0..conditions.len()).rev() {
            let condition = conditions.remove(index);
            if !suffice(&conditions) {
                conditions.insert(index, condition);
            }
        }
        Some(conditions.iter().map(Condition::simplified).collect())
    }

    fn decide(&self, claim: &Claim) -> Option<bool> {
        claim
            .plain_truth()
            .or_else(|| if self.implies(claim) { Some(true) } else { self.implies(&claim.negated()).then_some(false) })
    }

    fn implies(&self, claim: &Claim) -> bool {
        claim.plain_truth().unwrap_or_else(|| self.claims.contains(claim) || prover::implies(&self.claims, claim))
    }

    fn defined(&self, dim: &Dim) -> Dim {
        if self.definitions.is_empty() {
            dim.clone()
        } else {
            dim.substitute(&mut |var| self.definitions.get(var).cloned())
        }
    }

    fn reduced(&self, dim: &Dim) -> Dim {
        let mut dim = dim.map_atoms(&mut |atom| self.reduced_atom(atom));
        if self.equalities().next().is_some() {
            for [x, y] in dim.divisions() {
                let Some(factor) = dim.multiples_of_quotient(&x, &y) else { continue };
                let remainder = x.modulo(&y);
                if self.implies(&Claim::new(remainder.clone(), Sign::Zero)) {
                    dim = dim + factor * remainder;
                }
            }
        }
        dim
    }

    fn reduced_atom(&self, atom: &Atom) -> Option<Dim> {
        let mut operands: Vec<Dim> = atom.operands().iter().map(|operand| self.reduced(operand)).collect();
        match atom {
            Atom::Var(_) => return None,
            Atom::Quotient(_) => {
                operands[0] = self.without_rounding(&operands[0], &operands[1]);
                if let Some(quotient) = self.exact_quotient(&operands[0], &operands[1]) {
                    return Some(quotient);
                }
            }
            Atom::Extreme(extreme, _) => {
                for index in (0..operands.len()).rev() {
                    let operand = operands.remove(index);
                    if !operands.iter().any(|other| self.implies(&Claim::natural(extreme.lead(other, &operand)))) {
                        operands.insert(index, operand);
                    }
                }
            }
        }
        (operands != atom.operands()).then(|| atom.with_operands(&operands))
    }

    /// A dividend with the same quotient: under `D % 2 == 0`, `(D + 1) // 2` is `D // 2`.
    fn without_rounding(&self, x: &Dim, y: &Dim) -> Dim {
        let bare = x - Dim::from(x.constant_term());
        let rounds = y.as_constant().is_some_and(|y| (1..y).contains(&x.constant_term()));
        let is_exact = || self.equalities().next().is_some() && self.implies(&Claim::new(bare.modulo(y), Sign::Zero));
        if rounds && is_exact() { bare } else { x.clone() }
    }

    /// `x // y`, where an assumed divisibility cancels `y`: under `D % H == 0`, `(B * D) // H` is `B * (D // H)`.
    fn exact_quotient(&self, x: &Dim, y: &Dim) -> Option<Dim> {
        let remainders = self.equalities().filter_map(Dim::as_remainder).filter(|it| it.rest == Dim::ZERO);
        remainders.filter(|it| it.factor.as_constant().is_some()).find_map(|it| {
            // `D // 4` is simpler than `3 * (D // 12)`.
            if it.dividend == *x && y.as_constant().is_some() {
                return None;
            }
            let (multiples, rest) = x.long_division(&it.dividend)?;
            (multiples * it.dividend.floor_div(&it.divisor) * it.divisor + rest).exact_div(y)
        })
    }

    /// The dims that are known to be zero.
    fn equalities(&self) -> impl Iterator<Item = &Dim> {
        self.claims.iter().filter(|claim| claim.sign == Sign::Zero).map(|claim| &claim.dim)
    }
}

/// The variable that an equality defines, and its value. Named sizes are eliminated last.
fn definition(claim: &Claim) -> Option<(Var, Dim)> {
    if claim.sign != Sign::Zero {
        return None;
    }
    let solutions = claim.dim.variable_terms().filter_map(|term| match term.monomial.as_atom()? {
        atom @ Atom::Var(var) if matches!(term.coefficient, 1 | -1) => {
            let value = atom.to_dim() - &claim.dim * Dim::from(term.coefficient);
            (value.fault().is_none() && !value.vars().contains(var)).then(|| (var.clone(), value))
        }
        _ => None,
    });
    solutions.max_by_key(|(var, value)| {
        (var.name.is_none(), var.kind == VarKind::Integer, value.is_plainly_natural(), var.index)
    })
}
