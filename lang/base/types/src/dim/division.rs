//! Floor division and remainders, as in Python.

use super::term::{Atom, Monomial};
use super::{DIM_TERMS, Dim, DimFault};

pub(super) fn floor(dividend: i64, divisor: i64) -> Result<i64, DimFault> {
    if divisor == 0 {
        return Err(DimFault::DivisionByZero);
    }
    let truncated = dividend.checked_div(divisor).ok_or(DimFault::Overflow)?;
    Ok(truncated - i64::from(dividend % divisor != 0 && (dividend < 0) != (divisor < 0)))
}

pub(super) fn gcd(values: impl IntoIterator<Item = i128>) -> i128 {
    values.into_iter().fold(0, |mut a, mut b| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a.abs()
    })
}

/// A dim, read as `factor * (dividend % divisor) + rest`.
pub(super) struct Remainder {
    pub factor: Dim,
    pub dividend: Dim,
    pub divisor: Dim,
    pub rest: Dim,
}

impl Dim {
    pub fn floor_div(&self, divisor: &Dim) -> Dim {
        if let Some(fault) = self.fault().or(divisor.fault()) {
            return Dim::failed(fault);
        }
        if let (Some(dividend), Some(divisor)) = (self.as_constant(), divisor.as_constant()) {
            return floor(dividend, divisor).map_or_else(Dim::failed, Dim::from);
        }
        let terms = divisor.terms();
        let Some(leading) = terms.first() else { return Dim::failed(DimFault::DivisionByZero) };
        if leading.coefficient < 0 {
            return (-self).floor_div(&-divisor);
        }
        if let Some(quotient) = self.exact_div(divisor) {
            return quotient;
        }
        if terms.len() == 1 {
            let multiples = self.terms().into_owned().into_iter().filter_map(|term| {
                Some((term.monomial.over(&leading.monomial)?, term.wide().div_euclid(leading.wide())))
            });
            let whole = Dim::sum(multiples);
            if whole != Dim::ZERO {
                return (self - &whole * divisor).floor_div(divisor) + whole;
            }
        }
        let reduced = self.cancelled_over(divisor).or_else(|| self.merged_over(divisor));
        reduced.unwrap_or_else(|| Dim::atom(Atom::Quotient([self.clone(), divisor.clone()])))
    }

    pub fn modulo(&self, divisor: &Dim) -> Dim {
        match (self.as_constant(), divisor.as_constant()) {
            (Some(a), Some(b)) if b != 0 => {
                let truncated = a.wrapping_rem(b);
                Dim::from(if truncated != 0 && (truncated < 0) != (b < 0) { truncated + b } else { truncated })
            }
            _ => self - divisor * self.floor_div(divisor),
        }
    }

    /// The quotient, if dividing as polynomials leaves nothing over.
    pub fn exact_div(&self, divisor: &Dim) -> Option<Dim> {
        let (quotient, rest) = self.long_division(divisor)?;
        (rest == Dim::ZERO).then_some(quotient)
    }

    /// Polynomial division: the quotient, and a remainder with no term that the leading term of `divisor` divides.
    pub(super) fn long_division(&self, divisor: &Dim) -> Option<(Dim, Dim)> {
        let terms = divisor.terms();
        let leading = terms.first()?;
        let (mut quotient, mut rest) = (Dim::ZERO, self.clone());
        for _ in 0..=DIM_TERMS {
            let step = Dim::sum(
                rest.terms()
                    .iter()
                    .filter(|term| term.wide() % leading.wide() == 0)
                    .filter_map(|term| Some((term.monomial.over(&leading.monomial)?, term.wide() / leading.wide()))),
            );
            if step == Dim::ZERO {
                return quotient.fault().or(rest.fault()).is_none().then_some((quotient, rest));
            }
            rest = rest - &step * divisor;
            quotient = quotient + step;
        }
        None
    }

    /// The quotient, if it has a common factor to cancel. A constant in the dividend need not share a numeric one:
    /// `(2 * N + 1) // 4` is `N // 2`.
    fn cancelled_over(&self, divisor: &Dim) -> Option<Dim> {
        let (above, below) = (self.terms(), divisor.terms());
        let monomial = above.iter().chain(&*below).fold(below[0].monomial.clone(), |m, term| m.shared(&term.monomial));
        let rounds = divisor.is_plainly_natural();
        let sharing = above.iter().filter(|term| !(rounds && term.monomial.is_one())).chain(&*below);
        let number = gcd(sharing.map(|term| term.wide()));
        let cancel = |dim: &Dim| {
            Dim::sum(dim.terms().iter().map(|term| (term.monomial.without(&monomial), term.wide().div_euclid(number))))
        };
        (number > 1 || !monomial.is_one()).then(|| cancel(self).floor_div(&cancel(divisor)))
    }

    /// The quotient, if it absorbs one in the dividend: `(x // a + y) // b` is `(x + a * y) // (a * b)` for `b > 0`.
    fn merged_over(&self, divisor: &Dim) -> Option<Dim> {
        if !divisor.is_plainly_natural() {
            return None;
        }
        self.lone_quotients().filter(|(coefficient, ..)| *coefficient == 1).find_map(|(_, quotient, [x, a])| {
            let y = self - quotient;
            // Anything more would leave a quotient inside, or trade one for a higher degree.
            let is_simple = y.atoms().all(|atom| matches!(atom, Atom::Var(_)) && a.as_constant().is_some());
            Some(is_simple.then(|| (x + a * y).floor_div(&(a * divisor)))?).filter(|merged| merged.fault().is_none())
        })
    }

    /// The terms of the form `c * (x // y)`, each as `c`, the quotient and its operands.
    pub(super) fn lone_quotients(&self) -> impl Iterator<Item = (i64, Dim, &[Dim; 2])> {
        self.variable_terms().filter_map(|term| match term.monomial.as_atom()? {
            atom @ Atom::Quotient(operands) => Some((term.coefficient, atom.to_dim(), operands)),
            _ => None,
        })
    }

    /// The pairs `[x, y]` for which `x // y` is an atom of this dim. If `N // 2` occurs, `N // 4` is also listed as
    /// `(N // 2) // 2`, and such nested forms come first.
    pub(super) fn divisions(&self) -> Vec<[Dim; 2]> {
        let mut plain: Vec<[Dim; 2]> = (self.atoms())
            .filter_map(|atom| if let Atom::Quotient(operands) = atom { Some(operands.clone()) } else { None })
            .collect();
        plain.sort();
        plain.dedup();
        let pairs = plain.iter().flat_map(|outer| plain.iter().map(move |inner| (outer, inner)));
        let nested = pairs.filter(|(outer, inner)| outer[0] == inner[0] && outer[1] != inner[1]).filter_map(
            |([_, outer], [x, inner])| {
                Some([x.floor_div(inner), outer.exact_div(inner).filter(Dim::is_plainly_natural)?])
            },
        );
        nested.chain(plain.iter().cloned()).collect()
    }

    /// The factor by which `y * (x // y)` is multiplied in this dim.
    pub(super) fn multiples_of_quotient(&self, x: &Dim, y: &Dim) -> Option<Dim> {
        let quotient = x.floor_div(y);
        let quotient = Monomial::of(quotient.as_atom()?.clone());
        let cofactors = self.variable_terms().filter_map(|term| Some((term.monomial.over(&quotient)?, term.wide())));
        Some(Dim::sum(cofactors).long_division(y)?.0).filter(|factor| *factor != Dim::ZERO)
    }

    /// The shortest way to write this dim with a `%`, if that saves terms.
    pub(super) fn as_remainder(&self) -> Option<Remainder> {
        let readings = self.divisions().into_iter().filter_map(|[dividend, divisor]| {
            let factor = -self.multiples_of_quotient(&dividend, &divisor)?;
            let rest = self - &factor * dividend.modulo(&divisor);
            rest.fault().is_none().then_some(Remainder { factor, dividend, divisor, rest })
        });
        let length = |reading: &Remainder| reading.factor.terms().len() + reading.rest.terms().len();
        readings.min_by_key(length).filter(|reading| length(reading) < self.terms().len())
    }
}
