//! A dim as an expression tree, for generating code that computes it.

use super::extreme::Extreme;
use super::term::{Atom, Monomial, Term};
use super::{Dim, DimFault, Form};
use crate::Var;

/// The operands are simpler than the whole.
pub enum Operation {
    Constant(i64),
    /// For a run, the product of its sizes.
    Var(Var),
    Add(Dim, Dim),
    Sub(Dim, Dim),
    Mul(Dim, Dim),
    FloorDiv(Dim, Dim),
    Minimum(Dim, Dim),
    Maximum(Dim, Dim),
}

impl Dim {
    /// The last operation that computes it.
    pub fn operation(&self) -> Result<Operation, DimFault> {
        let terms = match &self.0 {
            Form::Sum(terms) => terms,
            Form::Constant(value) => return Ok(Operation::Constant(*value)),
            Form::Fault(fault) => return Err(*fault),
        };
        let (Term { monomial, coefficient }, earlier) = terms.split_last().expect("a sum has a term");
        if !earlier.is_empty() {
            let earlier = Dim::sum(earlier.iter().map(|term| (term.monomial.clone(), term.wide())));
            return Ok(match coefficient.checked_neg() {
                Some(amount @ 1..) => Operation::Sub(earlier, Dim::term(monomial.clone(), amount)),
                _ => Operation::Add(earlier, Dim::term(monomial.clone(), *coefficient)),
            });
        }
        Ok(match monomial.atoms() {
            _ if *coefficient != 1 => Operation::Mul(Dim::term(monomial.clone(), 1), Dim::from(*coefficient)),
            [Atom::Var(var)] => Operation::Var(var.clone()),
            [Atom::Quotient([dividend, divisor])] => Operation::FloorDiv(dividend.clone(), divisor.clone()),
            [Atom::Extreme(extreme, operands)] => {
                let others = match &operands[1..] {
                    [other] => other.clone(),
                    others => Dim::atom(Atom::Extreme(*extreme, others.to_vec())),
                };
                let operation = if *extreme == Extreme::Max { Operation::Maximum } else { Operation::Minimum };
                operation(operands[0].clone(), others)
            }
            atoms => Operation::Mul(atoms[0].to_dim(), Dim::term(monomial.without(&Monomial::of(atoms[0].clone())), 1)),
        })
    }
}
