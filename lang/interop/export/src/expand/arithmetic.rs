//! Elementwise operations that formats round, truncate or leave undefined in ways of their own.

use std::f64::consts::FRAC_2_SQRT_PI;

use cg_ir::BinaryOp::{self, *};
use cg_ir::UnaryOp::*;
use cg_transform::net::Wire;
use cg_types::{DType, Dim};

use super::Basis;

pub trait Arithmetic: Basis {
    /// Computes a formula of several steps on halves in `f32`, so that it rounds once.
    fn widened<const N: usize>(&self, operands: [Wire; N], formula: impl FnOnce([Wire; N]) -> Wire) -> Wire {
        self.convert(formula(operands.map(|it| self.convert(it, it.dtype.wide()))), operands[0].dtype)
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

    /// By squaring, which wraps and loses no digits.
    fn integer_power(&self, base: Wire, exponent: Wire) -> Wire {
        let shape = self.broadcast_shape([self.shape(base), self.shape(exponent)]);
        let ones = self.broadcast(self.integer(base.dtype, 1), &shape);
        if let Some(exponent @ 0.0..=1024.0) = self.uniform(exponent) {
            let bits = (0..=10).rev().map(|bit| exponent as u32 >> bit & 1 == 1).skip_while(|is_set| !is_set);
            let step = |power: Option<Wire>, is_set| {
                let square = power.map(|power| self.mul(power, power));
                if is_set { Some(square.map_or(base, |square| self.mul(square, base))) } else { square }
            };
            return bits.fold(None, step).map_or(ones, |power| self.broadcast(power, &shape));
        }
        let bits = Dim::from(8 * base.dtype.size() as i64);
        self.iterate(&bits, &[ones, base, exponent], |_, carried| {
            let (power, base, exponent) = (carried[0], carried[1], carried[2]);
            let is_odd = self.with(Eq, self.with(Mod, exponent, 2.0), 1.0);
            vec![self.select(is_odd, self.mul(power, base), power), self.mul(base, base), self.with(Div, exponent, 2.0)]
        })[0]
    }

    /// A float in an integer type, with NaN as 0. `None` for any other cast.
    fn saturated(&self, x: Wire, dtype: DType) -> Option<Wire> {
        let (least, greatest) = dtype.int_range().filter(|_| x.dtype.is_float() && dtype.is_int())?;
        let x = self.convert(x, x.dtype.wide());
        let above = self.with(Maximum, self.unless(self.unary(IsNan, x), 0.0, x), least as f64);
        if dtype.promotes_to(x.dtype) {
            return Some(self.convert(self.with(Minimum, above, greatest as f64), dtype));
        }
        // No float is the greatest integer, but the next integer is a power of two.
        let overflows = self.with(Ge, above, (greatest + 1) as f64);
        Some(self.select(
            overflows,
            self.integer(dtype, greatest),
            self.convert(self.unless(overflows, 0.0, above), dtype),
        ))
    }

    /// The remainder of a truncating division, and where that division rounds up.
    fn truncated(&self, a: Wire, b: Wire) -> (Wire, Wire) {
        let rest = self.remainder(a, b);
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

    /// The operators that no format has as cg means them.
    fn formula(&self, op: BinaryOp, a: Wire, b: Wire) -> Option<Wire> {
        Some(match op {
            MulOrZero => {
                self.unless(self.binary(Or, self.with(Eq, a, 0.0), self.with(Eq, b, 0.0)), 0.0, self.mul(a, b))
            }
            DivOrZero => self.unless(self.with(Eq, a, 0.0), 0.0, self.div(a, b)),
            FloorDiv if a.dtype.is_float() => self.widened([a, b], |[a, b]| self.floored_quotient(a, b)),
            Mod if a.dtype.is_float() => self.widened([a, b], |[a, b]| self.floored_remainder(a, b)),
            Pow if a.dtype.is_int() => self.integer_power(a, b),
            _ => return None,
        })
    }
}

impl<T: Basis> Arithmetic for T {}
