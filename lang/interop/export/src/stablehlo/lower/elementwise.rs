//! Elementwise functions and operators.

use std::f64::consts::FRAC_2_SQRT_PI;

use cg_ir::BinaryOp::{self, *};
use cg_ir::UnaryOp::{self, *};
use cg_transform::net::Wire;
use cg_types::DType;

use super::{Lowering, Named, set};
use crate::expand::{Arithmetic, Basis};
use crate::stablehlo::is_signed;

impl Lowering<'_> {
    /// Broadcasts its operands, and gives `dtype`.
    pub(super) fn map(&self, op: &str, operands: &[Wire], attributes: &[Named], dtype: DType) -> Wire {
        let shape = self.broadcast_shape(operands.iter().map(|&operand| self.shape(operand)));
        // IREE fails on scalars of `u64`, which random numbers start from. These give the same bits with a sign.
        if shape.is_empty() && dtype == DType::U64 && ["add", "multiply", "xor", "shift_right_logical"].contains(&op) {
            let signed = Vec::from_iter(operands.iter().map(|&operand| self.convert(operand, DType::I64)));
            return self.convert(self.map(op, &signed, attributes, DType::I64), dtype);
        }
        let operands =
            Vec::from_iter(operands.iter().map(|&operand| self.keeping(false, || self.stretched(operand, &shape))));
        self.op(op, &operands, attributes, dtype, &shape)
    }

    pub(super) fn conversion(&self, x: Wire, dtype: DType) -> Wire {
        match dtype {
            DType::Bool => self.lower_binary(Ne, x, self.integer(x.dtype, 0)),
            _ => self.op("convert", &[x], &[], dtype, &self.shape(x)),
        }
    }

    pub(super) fn lower_unary(&self, op: UnaryOp, x: Wire) -> Wire {
        let (is_exact, is_natural) = (!x.dtype.is_float(), !x.dtype.is_float() && !is_signed(x.dtype));
        let name = match op {
            Real | Conj => return x,
            Floor | Ceil | Round if is_exact => return x,
            Imag => return self.zeros(x.dtype, &self.shape(x)),
            IsNan | IsInf if is_exact => return self.zeros(DType::Bool, &self.shape(x)),
            IsNan => return self.lower_binary(Ne, x, x),
            IsInf => return self.with(Eq, self.unary(Abs, x), f64::INFINITY),
            Abs if is_natural => return x,
            Sign if is_natural => return self.with(Minimum, x, 1.0),
            Neg if is_natural => return self.sub(self.integer(x.dtype, 0), x),
            Erf if x.dtype == DType::F64 => return self.double_erf(x),
            Erf => return self.widened([x], |[x]| self.single_erf(x)),
            Atan => return self.map("atan2", &[x, self.number(x.dtype, 1.0)], &[], x.dtype),
            Not => "not",
            Neg => "negate",
            Abs => "abs",
            Sign => "sign",
            Exp => "exponential",
            Expm1 => "exponential_minus_one",
            Log => "log",
            Log1p => "log_plus_one",
            Sqrt => "sqrt",
            Rsqrt => "rsqrt",
            Sin => "sine",
            Cos => "cosine",
            Tanh => "tanh",
            Floor => "floor",
            Ceil => "ceil",
            Round => "round_nearest_even",
        };
        self.op(name, &[x], &[], x.dtype, &self.shape(x))
    }

    /// Near 0 by Taylor's series, and elsewhere by formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
    fn single_erf(&self, x: Wire) -> Wire {
        const SERIES: [f64; 6] = [1.0, -1.0 / 3.0, 1.0 / 10.0, -1.0 / 42.0, 1.0 / 216.0, -1.0 / 1320.0];
        const TAIL: [f64; 6] = [0.0, 0.254_829_592, -0.284_496_736, 1.421_413_741, -1.453_152_027, 1.061_405_429];
        let polynomial = |[lower @ .., top]: [f64; 6], x: Wire| {
            lower.iter().rfold(self.number(x.dtype, top), |sum, &next| self.with(Add, self.mul(sum, x), next))
        };
        let (one, size, square) = (self.number(x.dtype, 1.0), self.unary(Abs, x), self.mul(x, x));
        let near = self.mul(self.with(Mul, x, FRAC_2_SQRT_PI), polynomial(SERIES, square));
        let share = self.div(one, self.add(one, self.with(Mul, size, 0.327_591_1)));
        let far = self.sub(one, self.mul(polynomial(TAIL, share), self.unary(Exp, self.unary(Neg, square))));
        self.select(self.with(Lt, size, 0.5), near, self.mul(self.unary(Sign, x), far))
    }

    /// `Div` of integers truncates.
    pub(super) fn lower_binary(&self, op: BinaryOp, a: Wire, b: Wire) -> Wire {
        let is_bool = a.dtype == DType::Bool;
        let compare = |direction: &str| {
            let operands = [a, b].map(|it| if is_bool { self.convert(it, DType::I8) } else { it });
            let direction = set("comparison_direction", format!("#stablehlo<comparison_direction {direction}>"));
            self.map("compare", &operands, &[direction], DType::Bool)
        };
        let name = match op {
            Eq => return compare("EQ"),
            Ne => return compare("NE"),
            Lt => return compare("LT"),
            Le => return compare("LE"),
            Gt => return compare("GT"),
            Ge => return compare("GE"),
            Mul | Minimum if is_bool => "and",
            Add | Maximum if is_bool => "or",
            _ if let Some(formula) = self.formula(op, a, b) => return formula,
            MulOrZero | DivOrZero => unreachable!("each has a formula"),
            FloorDiv | Mod => return self.floored(op == Mod, a, b),
            ShiftLeft | ShiftRight => return self.shift(op == ShiftLeft, a, b),
            Add => "add",
            Sub => "subtract",
            Mul => "multiply",
            Div => "divide",
            Pow => "power",
            Minimum => "minimum",
            Maximum => "maximum",
            And => "and",
            Or => "or",
            Xor => "xor",
        };
        self.map(name, &[a, b], &[], a.dtype)
    }

    /// Python's quotient or remainder of integers. A divisor of 0 or -1 may trap, so neither reaches the division.
    fn floored(&self, is_remainder: bool, a: Wire, b: Wire) -> Wire {
        let is_at_least =
            |it, least| self.followed(it).is_some_and(|dims| dims.iter().all(|dim| self.is_at_least(dim, least)));
        let is_negating = is_signed(a.dtype).then(|| self.with(Eq, b, -1.0)).filter(|_| !is_at_least(b, 0));
        let b = if is_at_least(b, 1) { b } else { self.unless(self.with(Eq, b, 0.0), 1.0, b) };
        let b = is_negating.map_or(b, |is_negating| self.unless(is_negating, 1.0, b));
        let truncated = if is_remainder { self.remainder(a, b) } else { self.map("divide", &[a, b], &[], a.dtype) };
        if !is_signed(a.dtype) || is_at_least(a, 0) && is_at_least(b, 0) {
            return truncated;
        }
        let (_, rounds_up) = self.truncated(a, b);
        if is_remainder {
            return self.select(rounds_up, self.add(truncated, b), truncated);
        }
        let quotient = self.sub(truncated, self.convert(rounds_up, a.dtype));
        is_negating.map_or(quotient, |is_negating| self.select(is_negating, self.unary(Neg, a), quotient))
    }

    /// A shift that is negative or too long moves every bit out, which StableHLO leaves open.
    fn shift(&self, is_left: bool, x: Wire, distance: Wire) -> Wire {
        let last = (8 * x.dtype.size() - 1) as f64;
        let is_far = self.binary(Or, self.with(Lt, distance, 0.0), self.with(Gt, distance, last));
        let shifted = |op| self.map(op, &[x, self.unless(is_far, last, distance)], &[], x.dtype);
        match (is_left, is_signed(x.dtype)) {
            (false, true) => shifted("shift_right_arithmetic"),
            _ => self.unless(is_far, 0.0, shifted(if is_left { "shift_left" } else { "shift_right_logical" })),
        }
    }
}
