//! Arithmetic on unboxed scalars. It covers what is exact, and so agrees with the kernels to the bit. Anything else,
//! and anything that fails, is left to them.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Sub};

use cg_ir::{BinaryOp, Primitive, UnaryOp};
use cg_kernels::Element;
use cg_types::DType;

use crate::held::Bare::{self, Bool, F32, F64, I64, Narrow};

/// `input` gives the input at a position, if it is unboxed.
#[inline]
pub(crate) fn apply(primitive: &Primitive, dtype: DType, input: impl Fn(usize) -> Option<Bare>) -> Option<Bare> {
    match primitive {
        Primitive::Binary(op) => binary(*op, input(0)?, input(1)?),
        Primitive::Unary(op) => unary(*op, input(0)?),
        Primitive::Cast => Bare::from_number(dtype, input(0)?.to_number()),
        Primitive::Select => match (input(0)?, input(1)?, input(2)?) {
            (Bool(condition), a, b) => Some(if condition { a } else { b }),
            _ => None,
        },
        _ => None,
    }
}

fn unary(op: UnaryOp, x: Bare) -> Option<Bare> {
    Some(match (op, x) {
        (UnaryOp::Not, Bool(x)) => Bool(!x),
        (UnaryOp::Neg, I64(x)) => I64(x.wrapping_neg()),
        (UnaryOp::Neg, F32(x)) => F32(-x),
        (UnaryOp::Neg, F64(x)) => F64(-x),
        (UnaryOp::Abs, I64(x)) => I64(x.wrapping_abs()),
        (UnaryOp::Abs, F32(x)) => F32(x.abs()),
        (UnaryOp::Abs, F64(x)) => F64(x.abs()),
        (UnaryOp::Sqrt, F32(x)) => F32(x.sqrt()),
        (UnaryOp::Sqrt, F64(x)) => F64(x.sqrt()),
        _ => return None,
    })
}

fn binary(op: BinaryOp, a: Bare, b: Bare) -> Option<Bare> {
    match (a, b) {
        (I64(a), I64(b)) => integer(op, a, b).map(I64).or_else(|| compare(op, a.partial_cmp(&b))),
        (Narrow(dtype, a), Narrow(_, b)) => match integer(op, a, b) {
            Some(wide) => Bare::from_number(dtype, wide.to_number()),
            None => compare(op, a.partial_cmp(&b)),
        },
        (F32(a), F32(b)) => float(op, a, b).map(F32).or_else(|| compare(op, a.partial_cmp(&b))),
        (F64(a), F64(b)) => float(op, a, b).map(F64).or_else(|| compare(op, a.partial_cmp(&b))),
        (Bool(a), Bool(b)) => match op {
            BinaryOp::And => Some(Bool(a & b)),
            BinaryOp::Or => Some(Bool(a | b)),
            BinaryOp::Xor | BinaryOp::Ne => Some(Bool(a != b)),
            BinaryOp::Eq => Some(Bool(a == b)),
            _ => None,
        },
        _ => None,
    }
}

fn integer(op: BinaryOp, a: i64, b: i64) -> Option<i64> {
    Some(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::FloorDiv if b > 0 => a.div_euclid(b),
        BinaryOp::Mod if b > 0 => a.rem_euclid(b),
        BinaryOp::Minimum => a.min(b),
        BinaryOp::Maximum => a.max(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::ShiftLeft if (0..64).contains(&b) => a << b,
        BinaryOp::ShiftRight if (0..64).contains(&b) => a >> b,
        _ => return None,
    })
}

fn float<T: Default + PartialEq + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>>(
    op: BinaryOp,
    a: T,
    b: T,
) -> Option<T> {
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::MulOrZero if a == T::default() || b == T::default() => T::default(),
        BinaryOp::DivOrZero if a == T::default() => T::default(),
        BinaryOp::MulOrZero => a * b,
        BinaryOp::DivOrZero => a / b,
        _ => return None,
    })
}

fn compare(op: BinaryOp, order: Option<Ordering>) -> Option<Bare> {
    Some(Bool(match op {
        BinaryOp::Eq => order.is_some_and(Ordering::is_eq),
        BinaryOp::Ne => !order.is_some_and(Ordering::is_eq),
        BinaryOp::Lt => order.is_some_and(Ordering::is_lt),
        BinaryOp::Le => order.is_some_and(Ordering::is_le),
        BinaryOp::Gt => order.is_some_and(Ordering::is_gt),
        BinaryOp::Ge => order.is_some_and(Ordering::is_ge),
        _ => return None,
    }))
}

#[cfg(test)]
mod tests {
    use cg_kernels::Context;

    use super::*;
    use crate::held::Held;

    #[test]
    fn it_agrees_with_the_kernels() {
        use BinaryOp::*;
        let floats = [0.0, -0.0, 0.1, -2.5, 1e30, f64::INFINITY, f64::NAN];
        let mut kinds: Vec<Vec<Bare>> =
            vec![vec![Bool(false), Bool(true)], floats.map(|x| F32(x as f32)).into(), floats.map(F64).into()];
        let integers = [0, 1, -1, 7, -7, 8, 31, 32, 63, 64, 128, i32::MIN.into(), i64::MIN, i64::MAX];
        for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_int()) {
            kinds.push(integers.iter().filter_map(|value| Bare::from_number(dtype, value.to_number())).collect());
        }
        let arithmetic = [Add, Sub, Mul, Div, FloorDiv, Mod, Minimum, Maximum, And, Or, Xor, ShiftLeft, ShiftRight];
        let binary = arithmetic
            .into_iter()
            .chain([MulOrZero, DivOrZero, Eq, Ne, Lt, Le, Gt, Ge])
            .map(|op| (Primitive::Binary(op), 2));
        let unary = [UnaryOp::Not, UnaryOp::Neg, UnaryOp::Abs, UnaryOp::Sqrt].map(|op| (Primitive::Unary(op), 1));
        let context = Context::reference();
        let mut compared = 0;
        for (primitive, arity) in binary.chain(unary).chain([(Primitive::Cast, 1)]) {
            for pair in kinds.iter().flat_map(|kind| kind.iter().flat_map(|&a| kind.iter().map(move |&b| [a, b]))) {
                let Some(fast) = apply(&primitive, DType::I64, |position| Some(pair[position])) else { continue };
                let inputs = pair[..arity].iter().map(|bare| bare.to_tensor()).collect();
                let slow = Held::from(cg_kernels::run(&context, &primitive, inputs, fast.to_tensor().dtype()).unwrap());
                assert_eq!(format!("{:?}", Held::Scalar(fast)), format!("{slow:?}"), "{primitive:?} of {pair:?}");
                compared += 1;
            }
        }
        assert!(compared > 2000);
    }
}
