//! The loop for each unary operation, in each type that arithmetic is done in.

use bytemuck::{Pod, cast_slice_mut};
use cg_ir::UnaryOp::{self, *};
use cg_tensor::Flag;
use cg_types::DType;
use num_complex::Complex64;
use num_traits::Float;

use super::binary::divide;
use super::{Loop, each};
use crate::{Element, math};

pub fn find(op: UnaryOp, domain: DType) -> Option<Loop> {
    match (domain, op) {
        (DType::Bool, Not) => Some(each!(|x: Flag| -> Flag { Flag(x.0 ^ 1) })),
        (DType::I64, Abs) => Some(each!(|x: i64| -> i64 { x.wrapping_abs() })),
        (DType::I64, Sign) => Some(each!(|x: i64| -> i64 { x.signum() })),
        (DType::U64, Abs) => Some(identity::<u64>()),
        (DType::U64, Sign) => Some(each!(|x: u64| -> u64 { x.min(1) })),
        (DType::I64 | DType::U64, _) => integer(op),
        (DType::F32, _) => single(op),
        (DType::F64, _) => double(op),
        (DType::C128, _) => complex(op),
        _ => None,
    }
}

fn identity<T: Element + Pod>() -> Loop {
    each!(scalar |x: T| -> T { x })
}

/// What does not depend on whether the bits are signed.
fn integer(op: UnaryOp) -> Option<Loop> {
    Some(match op {
        Neg => each!(|x: i64| -> i64 { x.wrapping_neg() }),
        Not => each!(|x: i64| -> i64 { !x }),
        Floor | Ceil | Round | Real | Conj => identity::<i64>(),
        Imag => each!(scalar |_x: i64| -> i64 { 0 }),
        IsNan | IsInf => each!(scalar |_x: i64| -> Flag { false.into() }),
        _ => return None,
    })
}

fn single(op: UnaryOp) -> Option<Loop> {
    macro_rules! in_place {
        ($function:path) => {
            Loop::new::<f32, f32>(|[x, ..], output| {
                output.copy_from_slice(x);
                $function(cast_slice_mut(output));
                Ok(())
            })
        };
    }
    Some(match op {
        Exp => in_place!(math::exp),
        Expm1 => in_place!(math::expm1),
        Log => in_place!(math::log),
        Log1p => in_place!(math::log1p),
        Sin => in_place!(math::sin),
        Cos => in_place!(math::cos),
        Tanh => in_place!(math::tanh),
        Erf => in_place!(math::erf),
        Round => each!(|x: f32| -> f32 { x.round_ties_even() }),
        _ => return float::<f32>(op),
    })
}

fn double(op: UnaryOp) -> Option<Loop> {
    Some(match op {
        Exp => each!(scalar |x: f64| -> f64 { x.exp() }),
        Expm1 => each!(scalar |x: f64| -> f64 { x.exp_m1() }),
        Log => each!(scalar |x: f64| -> f64 { x.ln() }),
        Log1p => each!(scalar |x: f64| -> f64 { x.ln_1p() }),
        Sin => each!(scalar |x: f64| -> f64 { x.sin() }),
        Cos => each!(scalar |x: f64| -> f64 { x.cos() }),
        Tanh => each!(scalar |x: f64| -> f64 { x.tanh() }),
        Erf => each!(scalar |x: f64| -> f64 { libm::erf(x) }),
        Round => each!(|x: f64| -> f64 { x.round_ties_even() }),
        _ => return float::<f64>(op),
    })
}

fn float<T: Element + Pod + Float>(op: UnaryOp) -> Option<Loop> {
    Some(match op {
        Neg => each!(|x: T| -> T { -x }),
        Abs => each!(|x: T| -> T { x.abs() }),
        Sign => each!(|x: T| -> T { if x == T::zero() { T::zero() } else { x.signum() } }),
        Sqrt => each!(|x: T| -> T { x.sqrt() }),
        Rsqrt => each!(|x: T| -> T { x.sqrt().recip() }),
        Atan => each!(scalar |x: T| -> T { x.atan() }),
        Floor => each!(|x: T| -> T { x.floor() }),
        Ceil => each!(|x: T| -> T { x.ceil() }),
        IsNan => each!(|x: T| -> Flag { x.is_nan().into() }),
        IsInf => each!(|x: T| -> Flag { x.is_infinite().into() }),
        Real | Conj => identity::<T>(),
        Imag => each!(scalar |_x: T| -> T { T::zero() }),
        _ => return None,
    })
}

fn complex(op: UnaryOp) -> Option<Loop> {
    type C = Complex64;
    Some(match op {
        Neg => each!(scalar |z: C| -> C { -z }),
        Abs => each!(scalar |z: C| -> f64 { z.norm() }),
        Sign => each!(scalar |z: C| -> C { if z == C::ZERO { C::ZERO } else { z.unscale(z.norm()) } }),
        Exp => each!(scalar |z: C| -> C { z.exp() }),
        Expm1 => each!(scalar |z: C| -> C { complex_expm1(z) }),
        Log => each!(scalar |z: C| -> C { z.ln() }),
        Log1p => each!(scalar |z: C| -> C { complex_log1p(z) }),
        Sqrt => each!(scalar |z: C| -> C { z.sqrt() }),
        Rsqrt => each!(scalar |z: C| -> C { divide(C::ONE, z.sqrt()) }),
        Sin => each!(scalar |z: C| -> C { z.sin() }),
        Cos => each!(scalar |z: C| -> C { z.cos() }),
        // The usual formula overflows long after the value has settled.
        Tanh => each!(scalar |z: C| -> C { if z.re.abs() > 300.0 { z.re.signum().into() } else { z.tanh() } }),
        Round => each!(scalar |z: C| -> C { C::new(z.re.round_ties_even(), z.im.round_ties_even()) }),
        IsNan => each!(scalar |z: C| -> Flag { z.is_nan().into() }),
        IsInf => each!(scalar |z: C| -> Flag { (z.re.is_infinite() || z.im.is_infinite()).into() }),
        Real => each!(scalar |z: C| -> f64 { z.re }),
        Imag => each!(scalar |z: C| -> f64 { z.im }),
        Conj => each!(scalar |z: C| -> C { z.conj() }),
        Not | Atan | Erf | Floor | Ceil => return None,
    })
}

fn complex_expm1(z: Complex64) -> Complex64 {
    if z.norm() > 0.5 {
        return z.exp() - 1.0;
    }
    Complex64::new(z.re.exp_m1() * z.im.cos() - 2.0 * (z.im / 2.0).sin().powi(2), z.re.exp() * z.im.sin())
}

fn complex_log1p(z: Complex64) -> Complex64 {
    if z.norm() > 0.5 {
        return (z + 1.0).ln();
    }
    Complex64::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, z.im.atan2(z.re + 1.0))
}
