//! Affine expressions. MLIR simplifies each as it is built and compares layouts by the result, so these are exactly
//! its rewrites, in its order. Each returns `None` if a constant overflows.

use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

use Expr::{Constant, Dim, Symbol};
use Operator::{Add, CeilDiv, FloorDiv, Mod, Mul};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    Dim(usize),
    Symbol(usize),
    Constant(i64),
    Binary(Operator, Rc<(Expr, Expr)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Mul,
    FloorDiv,
    CeilDiv,
    Mod,
}

impl Operator {
    pub fn spelling(self) -> &'static str {
        ["+", "*", "floordiv", "ceildiv", "mod"][self as usize]
    }

    pub fn apply(self, left: &Expr, right: &Expr) -> Option<Expr> {
        match (self, right) {
            (Add, _) => add(left, right),
            (Mul, _) => multiply(left, right),
            (FloorDiv | CeilDiv, &Constant(divisor)) if divisor != 0 => divide(self, left, divisor),
            (Mod, &Constant(modulus @ 1..)) => Some(remainder(left, modulus)),
            _ => Some(self.node(left, right)),
        }
    }

    fn node(self, left: &Expr, right: &Expr) -> Expr {
        let is_reversed = matches!((left, right), (Dim(a), Dim(b)) | (Symbol(a), Symbol(b)) if a > b);
        let (left, right) = if is_reversed && matches!(self, Add | Mul) { (right, left) } else { (left, right) };
        Expr::Binary(self, Rc::new((left.clone(), right.clone())))
    }
}

impl Expr {
    pub fn has_dim(&self) -> bool {
        match self {
            Expr::Binary(_, operands) => operands.0.has_dim() || operands.1.has_dim(),
            leaf => matches!(leaf, Dim(_)),
        }
    }

    fn operands(&self, operator: Operator) -> Option<(&Expr, &Expr)> {
        match self {
            Expr::Binary(own, operands) if *own == operator => Some((&operands.0, &operands.1)),
            _ => None,
        }
    }

    /// The operands, if the right one is a constant.
    fn with_constant(&self, operator: Operator) -> Option<(&Expr, i64)> {
        if let (left, &Constant(right)) = self.operands(operator)? { Some((left, right)) } else { None }
    }

    /// The greatest number that plainly divides it.
    fn known_divisor(&self) -> i64 {
        match self {
            Dim(_) | Symbol(_) => 1,
            Constant(value) => value.checked_abs().unwrap_or(1),
            Expr::Binary(operator, operands) => match (operator, operands.0.known_divisor(), &operands.1) {
                (Mul, left, right) => left.checked_mul(right.known_divisor()).unwrap_or(1),
                (Add | Mod, left, right) => gcd(left, right.known_divisor()),
                (_, left, &Constant(divisor)) if left.checked_rem(divisor) == Some(0) => (left / divisor).abs(),
                _ => 1,
            },
        }
    }

    fn is_multiple_of(&self, divisor: i64) -> bool {
        self.known_divisor() % divisor == 0
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Constants go to the right of symbols, and those to the right of dimensions.
fn belongs_after(left: &Expr, right: &Expr) -> bool {
    matches!(left, Constant(_)) || (!left.has_dim() && right.has_dim())
}

fn add(left: &Expr, right: &Expr) -> Option<Expr> {
    let [(term, factor), (other_term, other_factor)] = [left, right].map(|it| it.with_constant(Mul).unwrap_or((it, 1)));
    match (left, right, left.with_constant(Add)) {
        (Constant(a), Constant(b), _) => a.checked_add(*b).map(Constant),
        _ if belongs_after(left, right) => add(right, left),
        (_, Constant(0), _) => Some(left.clone()),
        (_, Constant(b), Some((rest, a))) => add(rest, &Constant(a.checked_add(*b)?)),
        _ if term == other_term => multiply(term, &Constant(factor.checked_add(other_factor)?)),
        (_, _, Some((rest, constant))) => add(&add(rest, right)?, &Constant(constant)),
        _ => add_scaled_quotient(left, right),
    }
}

/// Finds `e - (e floordiv q) * q`, which is `e mod q`, also where `e` is only the last term of `left`.
fn add_scaled_quotient(left: &Expr, right: &Expr) -> Option<Expr> {
    let Some((scaled, factor)) = right.operands(Mul) else { return Some(Add.node(left, right)) };
    let negated = scaled.operands(Mul).filter(|_| *factor == Constant(-1));
    match (negated, scaled.operands(FloorDiv), left.operands(Add)) {
        (Some((quotient, modulus)), ..) if quotient.operands(FloorDiv) == Some((left, modulus)) => {
            Mod.apply(left, modulus)
        }
        (_, Some((dividend, &Constant(modulus @ 1..))), _) if dividend == left && *factor == Constant(-modulus) => {
            Some(remainder(left, modulus))
        }
        (_, Some(_), Some((first, last))) => match add(last, right)? {
            unchanged if unchanged.operands(Add) == Some((last, right)) => Some(Add.node(left, right)),
            rewritten => add(first, &rewritten),
        },
        _ => Some(Add.node(left, right)),
    }
}

fn multiply(left: &Expr, right: &Expr) -> Option<Expr> {
    match (left, right, left.with_constant(Mul)) {
        (Constant(a), Constant(b), _) => a.checked_mul(*b).map(Constant),
        _ if belongs_after(left, right) => multiply(right, left),
        (_, Constant(1), _) => Some(left.clone()),
        (_, Constant(0), _) => Some(Constant(0)),
        (_, Constant(b), Some((rest, a))) => multiply(rest, &Constant(a.checked_mul(*b)?)),
        (_, _, Some((rest, constant))) => multiply(&multiply(rest, right)?, &Constant(constant)),
        _ => Some(Mul.node(left, right)),
    }
}

fn divide(operator: Operator, left: &Expr, divisor: i64) -> Option<Expr> {
    match (left, left.with_constant(Mul), left.operands(Add)) {
        (&Constant(dividend), ..) => {
            let (truncated, rest) = (dividend.checked_div(divisor)?, dividend % divisor);
            let side = rest.signum() * divisor.signum();
            Some(Constant(truncated + if operator == FloorDiv { side.min(0) } else { side.max(0) }))
        }
        _ if divisor == 1 => Some(left.clone()),
        (_, Some((rest, factor)), _) if factor.checked_rem(divisor)? == 0 => {
            multiply(rest, &Constant(factor / divisor))
        }
        (_, _, Some((a, b))) if operator == FloorDiv && (a.is_multiple_of(divisor) || b.is_multiple_of(divisor)) => {
            add(&divide(FloorDiv, a, divisor)?, &divide(FloorDiv, b, divisor)?)
        }
        _ => Some(operator.node(left, &Constant(divisor))),
    }
}

fn remainder(left: &Expr, modulus: i64) -> Expr {
    match (left, left.operands(Add), left.with_constant(Mod)) {
        (Constant(dividend), ..) => Constant(dividend.rem_euclid(modulus)),
        _ if left.is_multiple_of(modulus) => Constant(0),
        (_, Some((a, b)), _) if a.is_multiple_of(modulus) => remainder(b, modulus),
        (_, Some((a, b)), _) if b.is_multiple_of(modulus) => remainder(a, modulus),
        (_, _, Some((inner, earlier @ 1..))) if earlier % modulus == 0 => remainder(inner, modulus),
        _ => Mod.node(left, &Constant(modulus)),
    }
}

/// In parentheses, unless it is a leaf.
struct Tight<'a>(&'a Expr);

impl Display for Tight<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Expr::Binary(..) = self.0 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (operator, (left, right)) = match self {
            Dim(position) => return write!(f, "d{position}"),
            Symbol(position) => return write!(f, "s{position}"),
            Constant(value) => return value.fmt(f),
            Expr::Binary(operator, operands) => (operator, &**operands),
        };
        match (operator, right, right.with_constant(Mul)) {
            (Add, _, Some((term, -1))) if term.operands(Add).is_some() => write!(f, "{left} - ({term})"),
            (Add, _, Some((term, -1))) => write!(f, "{left} - {term}"),
            (Add, _, Some((term, factor @ ..0))) => write!(f, "{left} - {} * {}", Tight(term), factor.unsigned_abs()),
            (Add, Constant(value @ ..0), _) => write!(f, "{left} - {}", value.unsigned_abs()),
            (Add, ..) => write!(f, "{left} + {right}"),
            (Mul, Constant(-1), _) => write!(f, "-{}", Tight(left)),
            _ => write!(f, "{} {} {}", Tight(left), operator.spelling(), Tight(right)),
        }
    }
}
