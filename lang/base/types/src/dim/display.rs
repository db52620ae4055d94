//! Dims as a person would write them, which is not always as they are stored.

use std::fmt::{self, Debug, Display, Formatter};

use super::extreme::Extreme;
use super::term::{Atom, Monomial, Term};
use super::{Dim, DimFault};
use crate::VarKind;

/// A term, as text.
struct Part {
    coefficient: i64,
    factors: Vec<Factor>,
}

#[derive(Clone)]
struct Factor {
    text: String,
    /// A `//` or `%`, which needs parentheses in a product.
    divides: bool,
}

impl Factor {
    fn of(atom: &Atom) -> Factor {
        let text = match atom {
            Atom::Var(run) if run.kind == VarKind::Run => {
                format!("prod({})", run.name.as_deref().map_or("..".into(), cg_source::quoted))
            }
            Atom::Var(var) => var.to_string(),
            Atom::Quotient([dividend, divisor]) => return Factor::division(dividend, "//", divisor),
            Atom::Extreme(extreme, operands) => {
                let name = if *extreme == Extreme::Min { "min" } else { "max" };
                operands.iter().map(Dim::to_string).reduce(|a, b| format!("{name}({a}, {b})")).unwrap_or_default()
            }
        };
        Factor { text, divides: false }
    }

    fn division(dividend: &Dim, operator: &str, divisor: &Dim) -> Factor {
        let operand = |dim: &Dim| match dim.as_atom() {
            Some(Atom::Var(_) | Atom::Extreme(..)) => dim.to_string(),
            _ if dim.as_constant().is_some_and(|value| value >= 0) => dim.to_string(),
            _ => format!("({dim})"),
        };
        Factor { text: format!("{} {operator} {}", operand(dividend), operand(divisor)), divides: true }
    }
}

impl Part {
    fn of(term: &Term) -> Part {
        Part { coefficient: term.coefficient, factors: term.monomial.atoms().iter().map(Factor::of).collect() }
    }

    fn all(dim: &Dim) -> Vec<Part> {
        if let Some(remainder) = dim.as_remainder() {
            let factor = Factor::division(&remainder.dividend, "%", &remainder.divisor);
            let mut parts: Vec<Part> = remainder.factor.terms().iter().map(Part::of).collect();
            parts.iter_mut().for_each(|part| part.factors.push(factor.clone()));
            parts.extend(Part::all(&remainder.rest));
            return parts;
        }
        match refolded(dim) {
            Some(atom) => vec![Part { coefficient: 1, factors: vec![Factor::of(&atom)] }],
            None => Part::factored(dim).map_or_else(|| dim.terms().iter().map(Part::of).collect(), |part| vec![part]),
        }
    }

    /// One product, for a dim like the flattened result of a convolution: `C * (H - 2) * (W - 2)`.
    fn factored(dim: &Dim) -> Option<Part> {
        let (mut rest, mut shifted) = (dim.clone(), Vec::new());
        while let Some((factor, cofactor)) = shifted_factor(&rest) {
            shifted.push(factor);
            rest = cofactor;
        }
        let is_shorter = shifted.len() > 1 || shifted.iter().any(|factor| refolded(factor).is_some());
        let terms = rest.terms();
        let mut part = Part::of(terms.first().filter(|_| terms.len() == 1 && is_shorter)?);
        part.factors.extend(shifted.iter().map(|factor| match refolded(factor) {
            Some(atom) => Factor::of(&atom),
            None => Factor { text: format!("({factor})"), divides: false },
        }));
        Some(part)
    }

    /// Writes all but the sign.
    fn write(&self, f: &mut Formatter<'_>, after_unary_minus: bool) -> fmt::Result {
        let magnitude = self.coefficient.unsigned_abs();
        let number = (magnitude != 1 || self.factors.is_empty()).then(|| magnitude.to_string());
        let is_alone = number.is_none() && self.factors.len() == 1 && !after_unary_minus;
        let factors = (self.factors.iter())
            .map(|Factor { text, divides }| if *divides && !is_alone { format!("({text})") } else { text.clone() });
        f.write_str(&number.into_iter().chain(factors).collect::<Vec<_>>().join(" * "))
    }
}

/// A factor that is an atom plus a constant, and what it multiplies.
fn shifted_factor(dim: &Dim) -> Option<(Dim, Dim)> {
    let leading = dim.variable_terms().next()?;
    leading.monomial.atoms().iter().find_map(|atom| {
        let below = dim.coefficient(&leading.monomial.without(&Monomial::of(atom.clone())));
        let factor = atom.to_dim() + Dim::from(below.checked_div(leading.coefficient).filter(|&shift| shift != 0)?);
        dim.exact_div(&factor).map(|cofactor| (factor, cofactor))
    })
}

/// The dim as a single atom, undoing the hoisting that the canonical form does:
/// `(H + 1) // 2 - 1` reads better as `(H - 1) // 2`, and `max(M, N) - M` as `max(N - M, 0)`.
fn refolded(dim: &Dim) -> Option<Atom> {
    dim.variable_terms().filter(|term| term.coefficient == 1).find_map(|term| {
        let atom = term.monomial.as_atom()?;
        let rest = dim - atom.to_dim();
        let came_from = |inside: &[Dim]| {
            let is_inside = |term: &Term| inside.iter().any(|operand| operand.coefficient(&term.monomial) != 0);
            rest.terms().iter().all(|term| is_inside(term) && (term.coefficient < 0 || term.monomial.is_one()))
        };
        let folded = match atom {
            Atom::Quotient([x, y]) if came_from(std::slice::from_ref(x)) => Atom::Quotient([x + y * &rest, y.clone()]),
            Atom::Extreme(extreme, operands) if came_from(operands) => {
                let mut operands: Vec<Dim> = operands.iter().map(|operand| operand + &rest).collect();
                operands.sort();
                Atom::Extreme(*extreme, operands)
            }
            _ => return None,
        };
        folded.operands().iter().all(|operand| operand.fault().is_none()).then_some(folded)
    })
}

impl Display for Dim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(value) = self.as_constant() {
            return write!(f, "{value}");
        }
        if self.fault().is_some() {
            return f.write_str("?");
        }
        let mut parts = Part::all(self);
        parts.sort_by_key(|part| (part.factors.is_empty(), part.coefficient < 0));
        if let Some(first_positive) = parts.iter().position(|part| part.coefficient > 0) {
            parts[..=first_positive].rotate_right(1);
        }
        for (index, part) in parts.iter().enumerate() {
            let sign = match (index, part.coefficient < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            };
            f.write_str(sign)?;
            part.write(f, sign == "-")?;
        }
        Ok(())
    }
}

impl Debug for Dim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.fault() {
            Some(fault) => write!(f, "{fault:?}"),
            None => Display::fmt(self, f),
        }
    }
}

impl Display for DimFault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            DimFault::Overflow => "a size overflows 64 bits",
            DimFault::DivisionByZero => "a size is divided by zero",
            DimFault::TooComplex => "a size is too complex to follow",
        })
    }
}
