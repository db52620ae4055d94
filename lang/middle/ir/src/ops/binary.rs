//! Elementwise operators, which broadcast. (a, b)

use BinaryOp::*;

use crate::UnaryOp;
use crate::rules::*;

/// Integers wrap. Comparisons give `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    /// Of floats: zero where either is, even if the other is infinite or NaN.
    MulOrZero,
    /// Of floats: zero where the dividend is.
    DivOrZero,
    /// As Python's, like `Mod`; an integer divisor of zero is an error.
    FloorDiv,
    Mod,
    /// A negative integer exponent is an error.
    Pow,
    /// NaN wins, as in `Maximum`.
    Minimum,
    Maximum,
    /// Logical on `bool` and bitwise on integers, like `Or` and `Xor`.
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    /// `None` unless it is a comparison.
    pub fn relation(self) -> Option<Relation> {
        Some(match self {
            Eq => Relation::Eq,
            Ne => Relation::Ne,
            Lt => Relation::Lt,
            Le => Relation::Le,
            Gt => Relation::Gt,
            Ge => Relation::Ge,
            _ => return None,
        })
    }

    /// Exactly, and so `None` on overflow.
    pub fn of_integers(self, a: i128, b: i128) -> Option<i128> {
        let floor = || Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0)));
        match self {
            Add => a.checked_add(b),
            Sub => a.checked_sub(b),
            Mul => a.checked_mul(b),
            FloorDiv => floor(),
            Mod => a.checked_sub(floor()?.checked_mul(b)?),
            Pow => a.checked_pow(b.try_into().ok()?),
            Minimum => Some(a.min(b)),
            Maximum => Some(a.max(b)),
            And => Some(a & b),
            Or => Some(a | b),
            Xor => Some(a ^ b),
            ShiftLeft => a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?),
            ShiftRight => Some(a >> b.min(127)),
            _ => None,
        }
    }

    /// `None` where the algebra of dims lacks it.
    pub fn of_dims(self, a: &Dim, b: &Dim) -> Option<Dim> {
        let small = |most: usize| b.as_constant().filter(|b| (0..=most as i64).contains(b));
        Some(match self {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            FloorDiv => a.floor_div(b),
            Mod => a.modulo(b),
            Minimum => a.minimum(b),
            Maximum => a.maximum(b),
            Pow => (0..small(62)?).fold(Dim::from(1), |power, _| power * a),
            ShiftLeft => a * Dim::from(1 << small(62)?),
            ShiftRight => a.floor_div(&Dim::from(1 << small(62)?)),
            _ => return None,
        })
    }

    /// `None` where only the kernel has it.
    pub fn of_floats(self, a: f64, b: f64) -> Option<f64> {
        Some(match self {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Pow => a.powf(b),
            Minimum if a < b || a.is_nan() => a,
            Maximum if a > b || a.is_nan() => a,
            Minimum | Maximum => b,
            _ => return None,
        })
    }
}

impl Operation for BinaryOp {
    fn name(&self) -> String {
        match self {
            MulOrZero => "mul_or_zero".into(),
            DivOrZero => "div_or_zero".into(),
            _ => variant(self),
        }
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        elementwise(inputs, solver)
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        let (is_float, pairs) = (fold.input(0)?.is_float, fold.stretched(0)?.into_iter().zip(fold.stretched(1)?));
        Some(pairs.map(|(a, b)| Entry::binary(*self, &a, &b, is_float, fold.facts)).collect())
    }

    fn effects(&self, site: &Site) -> Effects {
        let right = &site.inputs[1];
        let is_total = !matches!(self, FloorDiv | Mod | Pow | ShiftLeft | ShiftRight)
            || right.dtype.is_some_and(|dtype| !dtype.is_int())
            || right.number.is_some_and(|number| number > 0.0);
        Effects::none_if(is_total && site.fits())
    }

    fn pull_back(&self, back: &mut Pullback) {
        let (a, b, y, cotangent) = (back.inputs[0], back.inputs[1], back.output, back.cotangent);
        let mut give =
            |input, term: &dyn Fn(&mut Builder) -> ValueId| back.give_broadcast(input, |back| term(back.build));
        let minus_times = |build: &mut Builder, factor| {
            let term = build.times(cotangent, factor);
            build.unary(UnaryOp::Neg, term)
        };
        match *self {
            Add => {
                give(a, &|_| cotangent);
                give(b, &|_| cotangent);
            }
            Sub => {
                give(a, &|_| cotangent);
                give(b, &|build| build.unary(UnaryOp::Neg, cotangent));
            }
            Mul | MulOrZero => {
                give(a, &|build| build.times(cotangent, b));
                give(b, &|build| build.times(cotangent, a));
            }
            Div | DivOrZero => {
                give(a, &|build| build.over(cotangent, b));
                give(b, &|build| {
                    let ratio = build.over(y, b);
                    minus_times(build, ratio)
                });
            }
            Mod => {
                give(a, &|_| cotangent);
                give(b, &|build| {
                    let quotient = build.binary(FloorDiv, a, b);
                    minus_times(build, quotient)
                });
            }
            Pow => {
                give(a, &|build| through_base(build, cotangent, a, b));
                give(b, &|build| through_exponent(build, cotangent, a, y));
            }
            op @ (Minimum | Maximum) => {
                give(a, &|build| share(build, op, cotangent, a, b));
                give(b, &|build| share(build, op, cotangent, b, a));
            }
            FloorDiv | And | Or | Xor | ShiftLeft | ShiftRight | Eq | Ne | Lt | Le | Gt | Ge => {}
        }
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        if *self == FloorDiv { Some("`//`") } else { self.relation().map(|_| "a comparison") }
    }
}

/// With an exponent of 0 the slope is 0, even at 0.
fn through_base(build: &mut Builder, cotangent: ValueId, base: ValueId, exponent: ValueId) -> ValueId {
    let lower = build.with_number(Sub, exponent, 1.0);
    let power = build.binary(Pow, base, lower);
    let slope = build.binary(MulOrZero, power, exponent);
    build.times(cotangent, slope)
}

/// A base of 0 gives a slope of 0.
fn through_exponent(build: &mut Builder, cotangent: ValueId, base: ValueId, power: ValueId) -> ValueId {
    let (is_zero, one) = (build.with_number(Eq, base, 0.0), build.number(1.0, base));
    let base = build.like(Primitive::Select, vec![is_zero, one, base], base);
    let logarithm = build.unary(UnaryOp::Log, base);
    let slope = build.times(power, logarithm);
    build.times(cotangent, slope)
}

/// All of the cotangent where `own` wins, and half where it ties.
fn share(build: &mut Builder, op: BinaryOp, cotangent: ValueId, own: ValueId, other: ValueId) -> ValueId {
    let wins = build.binary(if op == Maximum { Gt } else { Lt }, own, other);
    let (ties, half) = (build.binary(Eq, own, other), build.with_number(Mul, cotangent, 0.5));
    let tied = build.masked(half, ties, true);
    build.like(Primitive::Select, vec![wins, cotangent, tied], cotangent)
}
