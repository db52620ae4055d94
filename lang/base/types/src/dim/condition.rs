//! Comparisons of dims.

use std::fmt::{self, Display, Formatter};

use super::division::gcd;
use super::term::{Atom, Term};
use super::{Dim, DimFault};
use crate::Var;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Relation {
    Eq,
    Ne,
    Le,
    Lt,
    Ge,
    Gt,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub left: Dim,
    pub relation: Relation,
    pub right: Dim,
}

/// A condition with everything moved to one side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    pub dim: Dim,
    pub sign: Sign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Zero,
    NonZero,
    /// Zero or more.
    Natural,
}

impl Relation {
    pub fn holds(self, left: i64, right: i64) -> bool {
        match self {
            Relation::Eq => left == right,
            Relation::Ne => left != right,
            Relation::Le => left <= right,
            Relation::Lt => left < right,
            Relation::Ge => left >= right,
            Relation::Gt => left > right,
        }
    }

    pub fn negated(self) -> Relation {
        match self {
            Relation::Eq => Relation::Ne,
            Relation::Ne => Relation::Eq,
            Relation::Le => Relation::Gt,
            Relation::Lt => Relation::Ge,
            Relation::Ge => Relation::Lt,
            Relation::Gt => Relation::Le,
        }
    }
}

impl Condition {
    /// `message` with the values that `value` gives: of the two sides for `{left}` and `{right}`, and of each variable
    /// for `{sizes}`, as in "D is 16 and H is 5, so D % H is 1".
    pub fn explain(&self, message: &str, value: impl Fn(&Dim) -> Dim) -> String {
        let as_dim = |var: Var| if var.kind == crate::VarKind::Run { Dim::product(var) } else { Dim::var(var) };
        let each: Vec<_> = self.vars().into_iter().map(as_dim).map(|dim| format!("{dim} is {}", value(&dim))).collect();
        let mut sizes = match &each[..] {
            [] => "it does not hold".to_owned(),
            [only] => only.clone(),
            [others @ .., last] => format!("{} and {last}", others.join(", ")),
        };
        for side in [&self.left, &self.right].into_iter().filter(|side| side.vars().len() > 1) {
            sizes.extend(value(side).as_constant().map(|value| format!(", so {side} is {value}")));
        }
        let (left, right) = (value(&self.left).to_string(), value(&self.right).to_string());
        message.replace("{left}", &left).replace("{right}", &right).replace("{sizes}", &sizes)
    }

    pub fn new(left: Dim, relation: Relation, right: Dim) -> Condition {
        Condition { left, relation, right }
    }

    pub fn negated(&self) -> Condition {
        Condition::new(self.left.clone(), self.relation.negated(), self.right.clone())
    }

    /// Sorted and distinct.
    pub fn vars(&self) -> Vec<Var> {
        let mut vars = [self.left.vars(), self.right.vars()].concat();
        vars.sort();
        vars.dedup();
        vars
    }

    pub fn evaluate(&self, value: &impl Fn(&Var) -> i64) -> Result<bool, DimFault> {
        Ok(self.relation.holds(self.left.evaluate(value)?, self.right.evaluate(value)?))
    }

    /// The same condition in a canonical, readable form. One whose truth depends on no variable is left as written.
    pub fn simplified(&self) -> Condition {
        let mut claim = self.claim();
        while let Some(simpler) = claim.without_quotient().or_else(|| claim.without_extreme()) {
            claim = simpler;
        }
        let arranged = claim.dim.atoms().next().map(|_| claim.arranged());
        arranged.filter(|it| it.left.fault().or(it.right.fault()).is_none()).unwrap_or_else(|| self.clone())
    }

    pub(super) fn claim(&self) -> Claim {
        let Condition { left, right, .. } = self;
        match self.relation {
            Relation::Eq => Claim::new(left - right, Sign::Zero),
            Relation::Ne => Claim::new(left - right, Sign::NonZero),
            Relation::Le => Claim::natural(right - left),
            Relation::Lt => Claim::natural(right - left - Dim::ONE),
            Relation::Ge => Claim::natural(left - right),
            Relation::Gt => Claim::natural(left - right - Dim::ONE),
        }
    }
}

impl Claim {
    /// In lowest terms, and with a positive leading term where the sign is free.
    pub fn new(dim: Dim, sign: Sign) -> Claim {
        let mut factor = gcd(dim.variable_terms().map(Term::wide)).max(1);
        if sign != Sign::Natural {
            factor = gcd([factor, dim.constant_term().into()]);
            factor *= dim.variable_terms().next().map_or(1, |leading| leading.wide().signum());
        }
        let dim = if factor == 1 { dim } else { dim.map_coefficients(|term| term.wide().div_euclid(factor)) };
        if sign == Sign::NonZero && dim.is_plainly_natural() {
            return Claim::natural(dim - Dim::ONE);
        }
        Claim { dim, sign }
    }

    pub fn natural(dim: Dim) -> Claim {
        Claim::new(dim, Sign::Natural)
    }

    pub fn negated(&self) -> Claim {
        match self.sign {
            Sign::Zero => Claim::new(self.dim.clone(), Sign::NonZero),
            Sign::NonZero => Claim::new(self.dim.clone(), Sign::Zero),
            Sign::Natural => Claim::natural(Dim::from(-1) - &self.dim),
        }
    }

    /// Its truth value, if that follows from its form alone.
    pub fn plain_truth(&self) -> Option<bool> {
        match (self.dim.as_constant(), self.sign) {
            (Some(value), Sign::Zero) => Some(value == 0),
            (Some(value), Sign::NonZero) => Some(value != 0),
            (Some(value), Sign::Natural) => Some(value >= 0),
            (None, sign) => (sign == Sign::Natural && self.dim.is_plainly_natural()).then_some(true),
        }
    }

    /// Rewrites a constant bound on a quotient as a bound on its dividend.
    fn without_quotient(&self) -> Option<Claim> {
        let (coefficient, _, [x, y]) = self.dim.lone_quotients().next()?;
        if self.sign != Sign::Natural || self.dim.variable_terms().count() != 1 || !y.is_plainly_natural() {
            return None;
        }
        let slack = y * Dim::from(self.dim.constant_term());
        let dim = if coefficient > 0 { x + slack } else { slack + y - Dim::ONE - x };
        dim.fault().is_none().then(|| Claim::natural(dim))
    }

    /// Rewrites `min(a, b) == a` as `a <= b`, and likewise for `max`.
    fn without_extreme(&self) -> Option<Claim> {
        self.dim.variable_terms().filter(|_| self.sign == Sign::Zero).find_map(|term| {
            let atom @ Atom::Extreme(extreme, operands) = term.monomial.as_atom()? else { return None };
            let ([a, b], 1 | -1) = (&operands[..], term.coefficient) else { return None };
            let value = atom.to_dim() - &self.dim * Dim::from(term.coefficient);
            let (winner, loser) = [(a, b), (b, a)].into_iter().find(|(winner, _)| **winner == value)?;
            Some(Claim::natural(extreme.lead(winner, loser)))
        })
    }

    /// Moves terms across until none is negative, and any lone constant is on the right.
    fn arranged(&self) -> Condition {
        let (more, less) = match self.dim.as_remainder() {
            Some(it) if it.rest.as_constant().is_some() && it.factor.as_constant().is_some() => {
                let remainder = &self.dim - it.rest;
                if it.factor.is_plainly_natural() { (remainder, Dim::ZERO) } else { (Dim::ZERO, -remainder) }
            }
            _ => {
                let part = |sign: i128| {
                    self.dim
                        .map_coefficients(|term| if term.monomial.is_one() { 0 } else { (sign * term.wide()).max(0) })
                };
                (part(1), part(-1))
            }
        };
        let constant = &self.dim - (&more - &less);
        let relation = |inequality| match self.sign {
            Sign::Zero => Relation::Eq,
            Sign::NonZero => Relation::Ne,
            Sign::Natural => inequality,
        };
        if less == Dim::ZERO {
            return Condition::new(more, relation(Relation::Ge), -constant);
        }
        if more == Dim::ZERO {
            return Condition::new(less, relation(Relation::Le), constant);
        }
        if self.sign == Sign::Natural && constant.as_constant() == Some(-1) {
            return Condition::new(less, Relation::Lt, more);
        }
        let (more, less) =
            if constant.is_plainly_natural() { (more + constant, less) } else { (more, less - constant) };
        let (left, right) = if self.sign == Sign::Natural { (less, more) } else { (more, less) };
        Condition::new(left, relation(Relation::Le), right)
    }
}

impl Display for Relation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(["==", "!=", "<=", "<", ">=", ">"][*self as usize])
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.left, self.relation, self.right)
    }
}
