//! What is known of one element, and its arithmetic.

use cg_types::{Condition, DType, Dim, Facts, Relation, Verdict};

use crate::{BinaryOp, UnaryOp};

/// The greatest denominator that is kept through a product or a sum.
const FINEST: i64 = 1 << 10;

/// It assumes that an `i32` or an `f32` holds any size exactly. Whoever relies on that has the run confirm it.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Unknown,
    Bool(bool),
    /// Of any element type.
    Whole(Dim),
    /// A constant that is no whole number, as its element type rounds it.
    Float(f64),
    /// A float that is one size over another, which is positive.
    Fraction(Dim, Dim),
}

impl Entry {
    pub fn float(value: f64) -> Entry {
        let whole = value as i64;
        let is_whole = (whole as f64).to_bits() == value.to_bits() && whole.unsigned_abs() < 1 << 53;
        if is_whole { Entry::Whole(whole.into()) } else { Entry::Float(value) }
    }

    fn fraction(top: Dim, bottom: Dim) -> Entry {
        top.exact_div(&bottom).map_or(Entry::Fraction(top, bottom), Entry::Whole)
    }

    pub fn as_dim(&self) -> Option<&Dim> {
        if let Entry::Whole(dim) = self { Some(dim) } else { None }
    }

    /// Whether it is known, and depends on no size.
    pub fn is_constant(&self) -> bool {
        matches!(self, Entry::Bool(_)) || self.as_float().is_some()
    }

    fn as_float(&self) -> Option<f64> {
        if let Entry::Float(value) = self { Some(*value) } else { Some(self.as_dim()?.as_constant()? as f64) }
    }

    /// As a whole number over a power of two, which a float holds with no rounding.
    fn as_exact_ratio(&self) -> Option<(Dim, i64)> {
        match self {
            Entry::Whole(dim) => Some((dim.clone(), 1)),
            Entry::Fraction(top, bottom) => Some((top.clone(), bottom.as_constant().filter(|it| FINEST % it == 0)?)),
            Entry::Float(value) => (0..=FINEST.ilog2())
                .find_map(|bits| Some((Entry::float(value * f64::from(1 << bits)).as_dim()?.clone(), 1 << bits))),
            Entry::Unknown | Entry::Bool(_) => None,
        }
    }

    /// What `cast` makes of it, unless that would wrap, saturate, or round in a way that dims cannot express.
    pub fn cast(self, to: DType, facts: &Facts) -> Entry {
        match (&self, to, self.as_float()) {
            (Entry::Whole(dim) | Entry::Fraction(dim, _), ..) if dim.fault().is_some() => Entry::Unknown,
            (Entry::Bool(_), DType::Bool, _) | (Entry::Whole(_), DType::I64, _) => self,
            (Entry::Bool(truth), ..) => Entry::Whole(i64::from(*truth).into()).cast(to, facts),
            (_, DType::Bool, _) => Entry::binary(BinaryOp::Ne, &self, &Entry::Whole(0.into()), false, facts),
            (Entry::Whole(_), DType::I32, None) | (_, DType::F32 | DType::F64, None) => self,
            (Entry::Fraction(top, bottom), DType::I32 | DType::I64, _)
                if facts.proves(top, Relation::Ge, &Dim::from(0)) =>
            {
                Entry::Whole(top.floor_div(bottom)).cast(to, facts)
            }
            (_, DType::F32, Some(value)) => Entry::float(f64::from(value as f32)),
            (_, DType::F64, Some(value)) => Entry::float(value),
            (_, _, Some(value)) if to.is_int() && to.holds(value.trunc()) && value.abs() < 2f64.powi(53) => {
                Entry::Whole((value as i64).into())
            }
            _ => Entry::Unknown,
        }
    }

    pub(crate) fn unary(&self, op: UnaryOp, is_float: bool, facts: &Facts) -> Entry {
        let is_exact = matches!(op, UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Round);
        let result = match (self, op) {
            (Entry::Bool(truth), UnaryOp::Not) => Some(Entry::Bool(!truth)),
            _ if let Some(value) = self.as_float().filter(|_| is_float) => {
                op.of_float(value).filter(|_| is_exact || op == UnaryOp::Sqrt).map(Entry::float)
            }
            (Entry::Whole(dim), _) => op.of_dim(dim).map(|dim| Entry::Whole(facts.simplify(&dim))),
            (Entry::Fraction(top, bottom), UnaryOp::Neg) => Some(Entry::Fraction(-top, bottom.clone())),
            (Entry::Fraction(top, bottom), UnaryOp::Floor) => Some(Entry::Whole(top.floor_div(bottom))),
            (Entry::Fraction(top, bottom), UnaryOp::Ceil) => {
                Some(Entry::Whole((top + bottom - Dim::from(1)).floor_div(bottom)))
            }
            _ => None,
        };
        result.unwrap_or(Entry::Unknown)
    }

    pub(crate) fn binary(op: BinaryOp, a: &Entry, b: &Entry, is_float: bool, facts: &Facts) -> Entry {
        let result = match (op.relation(), a, b) {
            (Some(relation), ..) => compared(relation, a, b, facts).map(Entry::Bool),
            (_, Entry::Bool(_), _) | (_, _, Entry::Bool(_)) => logical(op, a, b).map(Entry::Bool),
            _ if is_float => floats(op, a, b, facts),
            (_, Entry::Whole(a), Entry::Whole(b)) => op.of_dims(a, b).map(|dim| match op {
                BinaryOp::Minimum | BinaryOp::Maximum => Entry::Whole(facts.simplify(&dim)),
                _ => Entry::Whole(dim),
            }),
            _ => None,
        };
        result.unwrap_or(Entry::Unknown)
    }
}

fn compared(relation: Relation, a: &Entry, b: &Entry, facts: &Facts) -> Option<bool> {
    let (left, right) = match (a, b) {
        (Entry::Bool(a), Entry::Bool(b)) => (i64::from(*a).into(), i64::from(*b).into()),
        (Entry::Whole(a), Entry::Whole(b)) => (a.clone(), b.clone()),
        _ => return Some(relation.holds(a.as_float()?.partial_cmp(&b.as_float()?)? as i64, 0)),
    };
    let verdict = facts.prove(&Condition::new(left, relation, right));
    (verdict != Verdict::Unknown).then_some(verdict == Verdict::True)
}

fn logical(op: BinaryOp, a: &Entry, b: &Entry) -> Option<bool> {
    let decisive = match (op, a, b) {
        (BinaryOp::Xor, Entry::Bool(a), Entry::Bool(b)) => return Some(a != b),
        (BinaryOp::And | BinaryOp::Minimum, ..) => false,
        (BinaryOp::Or | BinaryOp::Maximum, ..) => true,
        _ => return None,
    };
    if [a, b].contains(&&Entry::Bool(decisive)) { Some(decisive) } else { (a == b).then_some(!decisive) }
}

fn floats(op: BinaryOp, a: &Entry, b: &Entry, facts: &Facts) -> Option<Entry> {
    if let Some((a, b)) = a.as_float().zip(b.as_float()) {
        return op.of_floats(a, b).filter(|_| op != BinaryOp::Pow).map(Entry::float);
    }
    let ((a, under_a), (b, under_b)) = (a.as_exact_ratio()?, b.as_exact_ratio()?);
    let (left, right, bottom) = (&a * Dim::from(under_b), &b * Dim::from(under_a), Dim::from(under_a * under_b));
    Some(match op {
        BinaryOp::Mul => Entry::fraction(a * b, bottom),
        BinaryOp::Div if facts.proves(&right, Relation::Gt, &Dim::from(0)) => Entry::fraction(left, right),
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Minimum | BinaryOp::Maximum => {
            Entry::fraction(op.of_dims(&left, &right)?, bottom)
        }
        _ => return None,
    })
}
