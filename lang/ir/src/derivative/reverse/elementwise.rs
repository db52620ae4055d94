//! The rules of elementwise operations. A zero cotangent stays zero through each, whatever the slope there.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::{Builder, Reverse, Site};
use crate::BinaryOp::{self, *};
use crate::UnaryOp::{self, *};
use crate::{Primitive, ValueId};

impl Reverse<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, site: Site) {
        self.give_to(site.inputs[0], |this| unary(this.build, op, site));
    }

    pub(super) fn binary(&mut self, op: BinaryOp, site: Site) {
        self.operand(site, 0, |build| left(build, op, site));
        self.operand(site, 1, |build| right(build, op, site));
    }

    pub(super) fn select(&mut self, site: Site) {
        self.operand(site, 1, |build| build.masked(site.cotangent, site.inputs[0], true));
        self.operand(site, 2, |build| build.masked(site.cotangent, site.inputs[0], false));
    }

    /// `term` has the shape of the output.
    fn operand(&mut self, site: Site, position: usize, term: impl FnOnce(&mut Builder) -> ValueId) {
        let input = site.inputs[position];
        self.give_to(input, |this| {
            let term = term(this.build);
            if this.build.have_same_shape(input, site.output) { term } else { this.summed_to(term, input) }
        });
    }
}

fn unary(build: &mut Builder, op: UnaryOp, Site { inputs, output: y, cotangent }: Site) -> ValueId {
    let x = inputs[0];
    let slope = match op {
        Real | Conj => return cotangent,
        Neg => return build.unary(Neg, cotangent),
        Log => return build.over(cotangent, x),
        Log1p | Sqrt => {
            let divisor = if op == Sqrt { build.binary(Add, y, y) } else { build.with_number(Add, x, 1.0) };
            return build.over(cotangent, divisor);
        }
        Atan => {
            let square = build.binary(Mul, x, x);
            let divisor = build.with_number(Add, square, 1.0);
            return build.over(cotangent, divisor);
        }
        Abs => build.unary(Sign, x),
        Exp => y,
        Expm1 => build.unary(Exp, x),
        Rsqrt => {
            let ratio = build.binary(Div, y, x);
            build.with_number(Mul, ratio, -0.5)
        }
        Sin => build.unary(Cos, x),
        Cos => {
            let sine = build.unary(Sin, x);
            build.unary(Neg, sine)
        }
        Tanh => {
            let (one, square) = (build.number(1.0, y), build.binary(Mul, y, y));
            build.binary(Sub, one, square)
        }
        Erf => {
            let square = build.binary(Mul, x, x);
            let exponent = build.unary(Neg, square);
            let bell = build.unary(Exp, exponent);
            build.with_number(Mul, bell, FRAC_2_SQRT_PI)
        }
        Not | Sign | Floor | Ceil | Round | IsNan | IsInf | Imag => unreachable!("{op:?} has no slope"),
    };
    build.times(cotangent, slope)
}

fn left(build: &mut Builder, op: BinaryOp, Site { inputs, cotangent, .. }: Site) -> ValueId {
    let (a, b) = (inputs[0], inputs[1]);
    match op {
        Add | Sub | Mod => cotangent,
        Mul | MulOrZero => build.times(cotangent, b),
        Div | DivOrZero => build.over(cotangent, b),
        // With an exponent of 0 the slope is 0, even at 0.
        Pow => {
            let exponent = build.with_number(Sub, b, 1.0);
            let power = build.binary(Pow, a, exponent);
            let slope = build.binary(MulOrZero, power, b);
            build.times(cotangent, slope)
        }
        Minimum | Maximum => share(build, op, cotangent, a, b),
        _ => unreachable!("{op:?} has no slope"),
    }
}

fn right(build: &mut Builder, op: BinaryOp, Site { inputs, output: y, cotangent }: Site) -> ValueId {
    let (a, b) = (inputs[0], inputs[1]);
    let negated = match op {
        Add => return cotangent,
        Mul | MulOrZero => return build.times(cotangent, a),
        Minimum | Maximum => return share(build, op, cotangent, b, a),
        // A base of 0 gives a slope of 0.
        Pow => {
            let (is_zero, one) = (build.with_number(Eq, a, 0.0), build.number(1.0, a));
            let base = build.like(Primitive::Select, vec![is_zero, one, a], a);
            let logarithm = build.unary(Log, base);
            let slope = build.times(y, logarithm);
            return build.times(cotangent, slope);
        }
        Sub => cotangent,
        Div | DivOrZero => {
            let ratio = build.over(y, b);
            build.times(cotangent, ratio)
        }
        Mod => {
            let quotient = build.binary(FloorDiv, a, b);
            build.times(cotangent, quotient)
        }
        _ => unreachable!("{op:?} has no slope"),
    };
    build.unary(Neg, negated)
}

/// All of the cotangent where `own` wins, and half where it ties.
fn share(build: &mut Builder, op: BinaryOp, cotangent: ValueId, own: ValueId, other: ValueId) -> ValueId {
    let wins = build.binary(if op == Maximum { Gt } else { Lt }, own, other);
    let (ties, half) = (build.binary(Eq, own, other), build.with_number(Mul, cotangent, 0.5));
    let tied = build.masked(half, ties, true);
    build.like(Primitive::Select, vec![wins, cotangent, tied], cotangent)
}
