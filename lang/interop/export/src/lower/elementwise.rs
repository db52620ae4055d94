//! Elementwise functions and operators, but for those that only integers have.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2};

use cg_ir::BinaryOp::{self, *};
use cg_ir::Primitive;
use cg_ir::UnaryOp::{self, *};
use cg_types::{DType, Dim};

use super::is;
use crate::net::{Attribute, Net, Wire};

/// The steps of other lowerings.
impl Net {
    pub(super) fn unary(&self, op: UnaryOp, x: Wire) -> Wire {
        self.apply(Primitive::Unary(op), &[x], if matches!(op, IsNan | IsInf) { DType::Bool } else { x.dtype })
    }

    pub fn binary(&self, op: BinaryOp, a: Wire, b: Wire) -> Wire {
        self.apply(Primitive::Binary(op), &[a, b], if op.relation().is_some() { DType::Bool } else { a.dtype })
    }

    pub(super) fn with(&self, op: BinaryOp, x: Wire, number: f64) -> Wire {
        self.binary(op, x, self.number(x.dtype, number))
    }

    pub(super) fn add(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Add, a, b)
    }

    pub(super) fn sub(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Sub, a, b)
    }

    pub(super) fn mul(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Mul, a, b)
    }

    pub(super) fn div(&self, a: Wire, b: Wire) -> Wire {
        self.binary(Div, a, b)
    }

    pub(super) fn select(&self, condition: Wire, a: Wire, b: Wire) -> Wire {
        self.apply(Primitive::Select, &[condition, a, b], a.dtype)
    }

    /// `x`, but `number` where the condition holds.
    pub(super) fn unless(&self, condition: Wire, number: f64, x: Wire) -> Wire {
        self.select(condition, self.number(x.dtype, number), x)
    }

    /// Computes a formula of several steps on halves in `f32`, so that it rounds once.
    pub(super) fn widened<const N: usize>(&self, operands: [Wire; N], formula: impl FnOnce([Wire; N]) -> Wire) -> Wire {
        self.convert(formula(operands.map(|it| self.convert(it, it.dtype.wide()))), operands[0].dtype)
    }

    /// What shapes broadcast to. `undecided` gives a size where only the run knows which of two is 1, if either is.
    pub(super) fn common_shape(&self, a: &[Dim], b: &[Dim], undecided: impl Fn(&Dim, &Dim) -> Dim) -> Vec<Dim> {
        let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let common = |(a, b): (&Dim, &Dim)| match (a.as_constant(), b.as_constant()) {
            _ if is(a, 1) => b.clone(),
            (Some(_), _) | (_, Some(1)) => a.clone(),
            (_, Some(_)) => b.clone(),
            _ if self.are_equal(a, b) => a.clone(),
            _ => undecided(a, b),
        };
        let (own, shared) = long.split_at(long.len() - short.len());
        own.iter().cloned().chain(shared.iter().zip(short).map(common)).collect()
    }

    /// For the output of a node that broadcasts its operands itself.
    pub(super) fn elementwise_shape(&self, operands: &[Wire]) -> Vec<Dim> {
        operands.iter().fold(Vec::new(), |shape, &it| self.common_shape(&shape, &self.shape(it), |_, _| self.unknown()))
    }

    /// The same, in sizes that can be computed before there is such a node.
    pub(super) fn broadcast_shape(&self, a: &[Dim], b: &[Dim]) -> Vec<Dim> {
        self.common_shape(a, b, |a, b| a.maximum(b) * a.minimum(b).minimum(&Dim::from(1)))
    }

    pub(super) fn map(&self, op: &'static str, operands: &[Wire]) -> Wire {
        self.op(op, operands, &[], self.elementwise_shape(operands))
    }

    fn test(&self, op: &'static str, operands: &[Wire]) -> Wire {
        self.query(op, operands, &[], DType::Bool, self.elementwise_shape(operands))
    }
}

impl Net {
    pub(super) fn lower_unary(&self, op: UnaryOp, x: Wire) -> Wire {
        let is_exact = !x.dtype.is_float();
        let name = match op {
            Real | Conj => return x,
            Floor | Ceil | Round if is_exact => return x,
            Imag => return self.zeros(x.dtype, &self.shape(x)),
            IsNan | IsInf if is_exact => return self.zeros(DType::Bool, &self.shape(x)),
            IsNan => return self.test("IsNaN", &[x]),
            IsInf => return self.test("IsInf", &[x]),
            Not if x.dtype.is_int() && !self.has("BitwiseNot", x.dtype) => {
                return self.sub(self.integer(x.dtype, -1), x);
            }
            Rsqrt => return self.widened([x], |[x]| self.map("Reciprocal", &[self.map("Sqrt", &[x])])),
            Expm1 => return self.widened([x], |[x]| self.expm1(x)),
            Log1p => return self.widened([x], |[x]| self.log1p(x)),
            Erf if x.dtype == DType::F64 => return self.double_erf(x),
            Atan if x.dtype == DType::F64 => return self.double_atan(x),
            Not if x.dtype.is_int() => "BitwiseNot",
            Not => "Not",
            Neg => "Neg",
            Abs => "Abs",
            Sign => "Sign",
            Exp => "Exp",
            Log => "Log",
            Sqrt => "Sqrt",
            Sin => "Sin",
            Cos => "Cos",
            Atan => "Atan",
            Tanh => "Tanh",
            Erf => "Erf",
            Floor => "Floor",
            Ceil => "Ceil",
            Round => "Round",
        };
        self.map(name, &[x])
    }

    /// `tanh(x / 2) * (exp(x) + 1)`, in which nothing cancels.
    fn expm1(&self, x: Wire) -> Wire {
        self.mul(self.unary(Tanh, self.with(Mul, x, 0.5)), self.with(Add, self.unary(Exp, x), 1.0))
    }

    /// The logarithm of the rounded sum, corrected for what was rounded off.
    fn log1p(&self, x: Wire) -> Wire {
        let sum = self.with(Add, x, 1.0);
        let excess = self.div(self.sub(self.with(Sub, sum, 1.0), x), sum);
        self.sub(self.unary(Log, sum), self.unless(self.unary(IsNan, excess), 0.0, excess))
    }

    /// By the series `exp(-x²) Σ x (2x²)ⁿ / (2n + 1)!!`, whose terms all have one sign. Past 6, the value is 1.
    fn double_erf(&self, x: Wire) -> Wire {
        const TERMS: i64 = 120;
        let x = self.with(Maximum, self.with(Minimum, x, 6.0), -6.0);
        let square = self.mul(x, x);
        let sums = self.iterate(&Dim::from(TERMS), &[x, x], |step, carried| {
            let half_odd = self.with(Add, self.convert(self.scalar(step), x.dtype), 1.5);
            let term = self.div(self.mul(carried[0], square), half_odd);
            vec![term, self.add(carried[1], term)]
        });
        self.with(Mul, self.mul(sums[1], self.unary(Exp, self.unary(Neg, square))), FRAC_2_SQRT_PI)
    }

    /// The `f32` angle, plus the tangent of what that leaves over.
    fn double_atan(&self, x: Wire) -> Wire {
        let angle = self.convert(self.unary(Atan, self.convert(x, DType::F32)), x.dtype);
        let (sine, cosine) = (self.unary(Sin, angle), self.unary(Cos, angle));
        let rest = self.div(self.sub(self.mul(x, cosine), sine), self.add(cosine, self.mul(x, sine)));
        self.select(self.unary(IsInf, x), self.with(Mul, self.unary(Sign, x), FRAC_PI_2), self.add(angle, rest))
    }

    /// `Div` of integers truncates, as ONNX's does.
    pub fn lower_binary(&self, op: BinaryOp, a: Wire, b: Wire) -> Wire {
        let (dtype, both) = (a.dtype, &[a, b]);
        let is_bool = dtype == DType::Bool;
        let name = match op {
            And | Mul | Minimum if is_bool => "And",
            Or | Add | Maximum if is_bool => "Or",
            Xor | Ne if is_bool => "Xor",
            Eq => return self.test("Equal", both),
            Ne => return self.map("Not", &[self.test("Equal", both)]),
            Lt => return self.test("Less", both),
            Gt => return self.test("Greater", both),
            Le if self.has("LessOrEqual", dtype) => return self.test("LessOrEqual", both),
            Ge if self.has("GreaterOrEqual", dtype) => return self.test("GreaterOrEqual", both),
            Le | Ge => {
                let strictly = self.lower_binary(if op == Le { Lt } else { Gt }, a, b);
                return self.map("Or", &[strictly, self.test("Equal", both)]);
            }
            Minimum | Maximum if !self.has("Max", dtype) => {
                let wins = self.lower_binary(if op == Minimum { Lt } else { Gt }, a, b);
                return self.map("Where", &[wins, a, b]);
            }
            MulOrZero => {
                let is_zero = self.binary(Or, self.with(Eq, a, 0.0), self.with(Eq, b, 0.0));
                return self.unless(is_zero, 0.0, self.mul(a, b));
            }
            DivOrZero => return self.unless(self.with(Eq, a, 0.0), 0.0, self.div(a, b)),
            FloorDiv if dtype.is_float() => return self.widened([a, b], |[a, b]| self.floored_quotient(a, b)),
            Mod if dtype.is_float() => return self.widened([a, b], |[a, b]| self.floored_remainder(a, b)),
            FloorDiv => return self.integer_quotient(a, b),
            Pow if dtype.is_int() => return self.integer_power(a, b),
            ShiftLeft | ShiftRight => return self.shift(op == ShiftLeft, a, b),
            Add => "Add",
            Sub => "Sub",
            Mul => "Mul",
            Div => "Div",
            Mod => "Mod",
            Pow => "Pow",
            Minimum => "Min",
            Maximum => "Max",
            And => "BitwiseAnd",
            Or => "BitwiseOr",
            Xor => "BitwiseXor",
        };
        self.map(name, both)
    }

    /// The remainder of a truncating division, and where that division rounds up.
    pub(super) fn truncated(&self, a: Wire, b: Wire) -> (Wire, Wire) {
        let rest = self.op("Mod", &[a, b], &[("fmod", Attribute::Int(1))], self.elementwise_shape(&[a, b]));
        (rest, self.with(Lt, self.mul(rest, self.unary(Sign, b)), 0.0))
    }

    fn floored_remainder(&self, a: Wire, b: Wire) -> Wire {
        let (rest, rounds_up) = self.truncated(a, b);
        self.select(rounds_up, self.add(rest, b), rest)
    }

    /// Not `floor(a / b)`, whose division can round up to an integer.
    fn floored_quotient(&self, a: Wire, b: Wire) -> Wire {
        let (rest, rounds_up) = self.truncated(a, b);
        let truncated = self.unary(Round, self.div(self.sub(a, rest), b));
        self.select(self.with(Eq, b, 0.0), self.div(a, b), self.sub(truncated, self.convert(rounds_up, a.dtype)))
    }
}
