//! Elementwise functions of one tensor. (x)

use std::f64::consts::FRAC_2_SQRT_PI;

use UnaryOp::*;

use crate::BinaryOp::{Add, Div, Mul, Sub};
use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    /// Logical on `bool`, bitwise on integers.
    Not,
    /// Real for a complex operand, as are `Real` and `Imag`.
    Abs,
    Sign,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    /// Of floats.
    Atan,
    Tanh,
    Erf,
    /// The identity on integers, as are `Ceil` and `Round`.
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    IsNan,
    IsInf,
    Real,
    Imag,
    Conj,
}

impl UnaryOp {
    /// Exactly, and so `None` on overflow.
    pub fn of_integer(self, x: i128) -> Option<i128> {
        match self {
            Neg => x.checked_neg(),
            Not => Some(!x),
            Abs => x.checked_abs(),
            Sign => Some(x.signum()),
            Floor | Ceil | Round => Some(x),
            _ => None,
        }
    }

    /// `None` where the algebra of dims lacks it.
    pub fn of_dim(self, x: &Dim) -> Option<Dim> {
        match self {
            Neg => Some(-x),
            Not => Some(Dim::from(-1) - x),
            Abs => Some(x.maximum(&-x)),
            Sign => Some(x.minimum(&Dim::from(1)).maximum(&Dim::from(-1))),
            Floor | Ceil | Round => Some(x.clone()),
            _ => None,
        }
    }

    /// `None` where only the kernel has it.
    pub fn of_float(self, x: f64) -> Option<f64> {
        Some(match self {
            Neg => -x,
            Abs => x.abs(),
            Sign if x == 0.0 => 0.0,
            Sign => x.signum(),
            Exp => x.exp(),
            Expm1 => x.exp_m1(),
            Log => x.ln(),
            Log1p => x.ln_1p(),
            Sqrt => x.sqrt(),
            Rsqrt => x.sqrt().recip(),
            Sin => x.sin(),
            Cos => x.cos(),
            Atan => x.atan(),
            Tanh => x.tanh(),
            Floor => x.floor(),
            Ceil => x.ceil(),
            Round => x.round_ties_even(),
            _ => return None,
        })
    }
}

impl Operation for UnaryOp {
    fn name(&self) -> String {
        variant(self)
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        let x = fold.input(0)?;
        Some(x.entries.iter().map(|entry| entry.unary(*self, x.is_float, fold.facts)).collect())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::None
    }

    fn pull_back(&self, back: &mut Pullback) {
        let (x, y, cotangent) = (back.inputs[0], back.output, back.cotangent);
        match self {
            Real => back.give(x, |back| back.build.cast(cotangent, back.build.storage(x))),
            Conj => back.give(x, |back| back.build.unary(Conj, cotangent)),
            Imag if back.build.is_complex(x) => back.give(x, |back| {
                let (wide, minus_one) = (back.build.cast(cotangent, back.build.storage(x)), back.build.number(-1.0, x));
                let i = back.build.unary(Sqrt, minus_one);
                let minus_i = back.build.unary(Conj, i);
                back.build.times(wide, minus_i)
            }),
            Abs if back.build.is_complex(x) => back.give(x, |back| {
                let [wide, size] = [cotangent, y].map(|it| back.build.cast(it, back.build.storage(x)));
                let turned = back.build.unary(Conj, x);
                let scaled = back.build.times(wide, turned);
                back.build.over(scaled, size)
            }),
            Neg => back.give(x, |back| back.build.unary(Neg, cotangent)),
            Log => over(back, |_| x),
            Log1p => over(back, |build| build.with_number(Add, x, 1.0)),
            Sqrt => over(back, |build| build.binary(Add, y, y)),
            Atan => over(back, |build| {
                let square = build.binary(Mul, x, x);
                build.with_number(Add, square, 1.0)
            }),
            Abs => times(back, |build| build.unary(Sign, x)),
            Exp => times(back, |_| y),
            Expm1 => times(back, |build| build.unary(Exp, x)),
            Rsqrt => times(back, |build| {
                let ratio = build.binary(Div, y, x);
                build.with_number(Mul, ratio, -0.5)
            }),
            Sin => times(back, |build| build.unary(Cos, x)),
            Cos => times(back, |build| {
                let sine = build.unary(Sin, x);
                build.unary(Neg, sine)
            }),
            Tanh => times(back, |build| {
                let (one, square) = (build.number(1.0, y), build.binary(Mul, y, y));
                build.binary(Sub, one, square)
            }),
            Erf => times(back, |build| {
                let square = build.binary(Mul, x, x);
                let exponent = build.unary(Neg, square);
                let bell = build.unary(Exp, exponent);
                build.with_number(Mul, bell, FRAC_2_SQRT_PI)
            }),
            Not | Sign | Floor | Ceil | Round | IsNan | IsInf | Imag => {}
        }
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        Some(match self {
            Round => "`round`",
            Floor => "`floor`",
            Ceil => "`ceil`",
            Sign => "`sign`",
            IsNan => "`isnan`",
            IsInf => "`isinf`",
            _ => return None,
        })
    }
}

fn times(back: &mut Pullback, slope: impl FnOnce(&mut Builder) -> ValueId) {
    back.give(back.inputs[0], |back| {
        let slope = slope(back.build);
        back.build.times(back.cotangent, slope)
    });
}

fn over(back: &mut Pullback, divisor: impl FnOnce(&mut Builder) -> ValueId) {
    back.give(back.inputs[0], |back| {
        let divisor = divisor(back.build);
        back.build.over(back.cotangent, divisor)
    });
}
