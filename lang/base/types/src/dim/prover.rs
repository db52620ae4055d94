//! Proof by contradiction. Treating each monomial as a separate unknown gives a linear relaxation, which is then
//! tightened with the definitions of atoms, products of constraints, and case splits.

use std::collections::{BTreeMap, BTreeSet};

use super::Dim;
use super::condition::{Claim, Sign};
use super::linear::{self, Fuel, Row};
use super::term::{Atom, Monomial};
use crate::Var;

/// The most facts that one proof looks at, the nearest to its goal first.
const FACTS: usize = 32;
/// No more products of constraints are made past this many constraints.
const CONSTRAINTS: usize = 160;
/// The most monomials that products are made for.
const PRODUCT_TARGETS: usize = 24;

/// Whether `dim` is never negative, whatever the facts.
pub(super) fn is_natural(dim: &Dim) -> bool {
    let is_linear = dim.variable_terms().all(|term| matches!(term.monomial.as_atom(), Some(Atom::Var(_))));
    dim.is_plainly_natural() || (!is_linear && !has_negative_sample(dim) && implies(&[], &Claim::natural(dim.clone())))
}

/// Most dims that are asked about can be negative. A counterexample shows that at once, while a proof fails only after
/// trying every case.
fn has_negative_sample(dim: &Dim) -> bool {
    /// Each variable takes each of these values, in combination with several values of the others.
    const SAMPLES: [i64; 7] = [0, 1, 2, 3, 8, 61, 1000];
    let vars = dim.vars();
    let is_negative = |first: usize, stride: usize| {
        let position = |var: &Var| vars.iter().position(|own| own == var).unwrap_or(0);
        dim.evaluate(&|var: &Var| SAMPLES[(first + stride * position(var)) % SAMPLES.len()])
            .is_ok_and(|value| value < 0)
    };
    let strides = if vars.len() > 1 { SAMPLES.len() } else { 1 };
    (0..strides).any(|stride| (0..SAMPLES.len()).any(|first| is_negative(first, stride)))
}

pub(super) fn implies(facts: &[Claim], goal: &Claim) -> bool {
    let denial = goal.negated();
    if denial.dim.fault().is_some() {
        return false;
    }
    let mut claims = related(facts, goal);
    claims.push(&denial);
    let mut fuel = Fuel::default();
    let mut system = System::default();
    for claim in &claims {
        match claim.sign {
            Sign::NonZero => system.choices.push(vec![&claim.dim - Dim::ONE, Dim::from(-1) - &claim.dim]),
            _ => system.add((*claim).clone()),
        }
    }
    // The goal's own cases are the likeliest to matter, and the last choice is tried first.
    let goal_choice = system.choices.pop_if(|_| denial.sign == Sign::NonZero);
    let mut seen = BTreeSet::new();
    for claim in &claims {
        claim.dim.visit_atoms(&mut |atom| {
            if seen.insert(atom) {
                system.define(atom, &mut fuel);
            }
        });
    }
    system.choices.extend(goal_choice);
    system.refute(&mut fuel)
}

/// The facts that share a variable with the goal, or with another such fact.
fn related<'a>(facts: &'a [Claim], goal: &Claim) -> Vec<&'a Claim> {
    let mut vars = goal.dim.vars();
    let mut distant: Vec<_> = facts.iter().rev().map(|fact| (fact, fact.dim.vars())).collect();
    let mut related = Vec::new();
    while related.len() < FACTS {
        let near: Vec<_> = distant.extract_if(.., |(_, own)| own.iter().any(|var| vars.contains(var))).collect();
        if near.is_empty() {
            break;
        }
        for (fact, own) in near.into_iter().take(FACTS - related.len()) {
            related.push(fact);
            vars.extend(own);
        }
    }
    related
}

#[derive(Clone, Default)]
struct System {
    /// Equalities and inequalities.
    constraints: Vec<Claim>,
    /// Disjunctions: in each list, at least one dim is non-negative.
    choices: Vec<Vec<Dim>>,
    /// The atoms that are known not to be negative.
    naturals: BTreeSet<Atom>,
}

impl System {
    /// Leaving a constraint out is always sound.
    fn add(&mut self, claim: Claim) {
        if claim.dim.fault().is_none() && !self.constraints.contains(&claim) {
            self.constraints.push(claim);
        }
    }

    /// States what `atom` means, given that the atoms inside it have been defined.
    fn define(&mut self, atom: &Atom, fuel: &mut Fuel) {
        let value = atom.to_dim();
        let mut is_natural = atom.is_natural();
        match atom {
            Atom::Var(_) => {}
            Atom::Quotient([dividend, divisor]) => {
                let is_positive = self.shows_natural(divisor, fuel);
                if is_positive || self.shows_natural(&-divisor, fuel) {
                    let (x, y) = if is_positive { (dividend.clone(), divisor.clone()) } else { (-dividend, -divisor) };
                    is_natural |= self.shows_natural(&x, fuel);
                    let remainder = x - &y * &value;
                    if y.as_constant().is_none() {
                        self.add(Claim::natural(&y - Dim::ONE));
                    }
                    self.add(Claim::natural(y - Dim::ONE - &remainder));
                    self.add(Claim::natural(remainder));
                }
            }
            Atom::Extreme(extreme, operands) => {
                operands.iter().for_each(|operand| self.add(Claim::natural(extreme.lead(&value, operand))));
                self.choices.push(operands.iter().map(|operand| extreme.lead(operand, &value)).collect());
            }
        }
        if is_natural || self.shows_natural(&value, fuel) {
            self.naturals.insert(atom.clone());
        }
    }

    /// A quick test, with no products or cases.
    fn shows_natural(&self, dim: &Dim, fuel: &mut Fuel) -> bool {
        let denial = Claim::natural(Dim::from(-1) - dim);
        dim.is_plainly_natural() || (denial.dim.fault().is_none() && self.contradicts(Some(&denial), fuel))
    }

    fn is_natural(&self, monomial: &Monomial) -> bool {
        let mut powers = monomial.atoms().chunk_by(|a, b| a == b);
        powers.all(|power| power.len() % 2 == 0 || power[0].is_natural() || self.naturals.contains(&power[0]))
    }

    /// Whether every case leads to a contradiction.
    fn refute(mut self, fuel: &mut Fuel) -> bool {
        if self.contradicts(None, fuel) || self.with_products(fuel).is_some_and(|more| more.contradicts(None, fuel)) {
            return true;
        }
        let Some(cases) = self.choices.pop().filter(|_| !fuel.is_spent()) else { return false };
        cases.into_iter().all(|case| {
            let mut system = self.clone();
            system.add(Claim::natural(case));
            system.refute(fuel)
        })
    }

    /// Multiplies constraints to match the products that already occur: if `i * B` occurs, `i < n` gives
    /// `i * B + B <= n * B`. `None` if there are none.
    fn with_products(&self, fuel: &mut Fuel) -> Option<System> {
        let products = |claim: &Claim| {
            let monomials = claim.dim.variable_terms().map(|term| &term.monomial);
            monomials.filter(|monomial| monomial.atoms().len() > 1).cloned().collect::<Vec<_>>()
        };
        let mut targets: Vec<Monomial> = Vec::new();
        let mut more = self.clone();
        let mut searched = 0;
        for next in 0..PRODUCT_TARGETS {
            for monomial in more.constraints[searched..].iter().rev().flat_map(products) {
                if !targets.contains(&monomial) {
                    targets.push(monomial);
                }
            }
            searched = more.constraints.len();
            let Some(target) = targets.get(next) else { break };
            for claim in &self.constraints {
                // A lesser term would raise the degree, and bring in ever more products.
                let leading =
                    claim.dim.variable_terms().filter(|term| term.monomial.atoms().len() == claim.dim.degree());
                for factor in leading.filter_map(|term| target.over(&term.monomial)) {
                    let keeps_sign = claim.sign == Sign::Zero || self.is_natural(&factor);
                    if keeps_sign && !factor.is_one() && more.constraints.len() < CONSTRAINTS && fuel.burn(CONSTRAINTS)
                    {
                        more.add(Claim::new(&claim.dim * Dim::term(factor, 1), claim.sign));
                    }
                }
            }
        }
        (more.constraints.len() > self.constraints.len()).then_some(more)
    }

    /// Whether the constraints, and one more, have no solution as a linear problem.
    fn contradicts(&self, extra: Option<&Claim>, fuel: &mut Fuel) -> bool {
        if fuel.is_spent() {
            return false;
        }
        let claims = || self.constraints.iter().chain(extra);
        let mut columns = BTreeMap::new();
        for term in claims().flat_map(|claim| claim.dim.variable_terms()) {
            let next = columns.len();
            columns.entry(&term.monomial).or_insert(next);
        }
        if !fuel.burn((self.constraints.len() + columns.len()) * columns.len()) {
            return false;
        }
        let (mut zeros, mut naturals) = (Vec::new(), Vec::new());
        for claim in claims() {
            let mut row = Row { coefficients: vec![0; columns.len()], constant: claim.dim.constant_term().into() };
            claim.dim.variable_terms().for_each(|term| row.coefficients[columns[&term.monomial]] = term.wide());
            if claim.sign == Sign::Zero { &mut zeros } else { &mut naturals }.push(row);
        }
        for (_, &column) in columns.iter().filter(|(monomial, _)| self.is_natural(monomial)) {
            let mut row = Row { coefficients: vec![0; columns.len()], constant: 0 };
            row.coefficients[column] = 1;
            naturals.push(row);
        }
        linear::is_unsolvable(zeros, naturals, fuel)
    }
}
