//! The loop for each binary operation, in each type that arithmetic is done in.

use bytemuck::{Pod, cast_slice};
use cg_ir::BinaryOp::{self, *};
use cg_tensor::{Flag, ensure, maximum, minimum};
use cg_types::DType;
use num_complex::Complex64;
use num_traits::Float;

use super::{Loop, Tiles, each, zip_tiles};
use crate::{Element, Number, Result};

pub fn find(op: BinaryOp, domain: DType) -> Option<Loop> {
    match domain {
        DType::Bool => logical(op),
        DType::I64 => signed(op),
        DType::U64 => unsigned(op),
        DType::F32 => float::<f32>(op),
        DType::F64 => float::<f64>(op),
        DType::C128 => complex(op),
        _ => None,
    }
}

/// The loop for a float exponent that models often use, and that needs no logarithm.
pub fn small_power(exponent: Number, domain: DType) -> Option<Loop> {
    let Number::Float(exponent) = exponent else { return None };
    Some(match (domain, exponent) {
        (DType::F32, 1.0) => each!(|x: f32| -> f32 { x }),
        (DType::F64, 1.0) => each!(|x: f64| -> f64 { x }),
        (DType::F32, 2.0) => each!(|x: f32| -> f32 { x * x }),
        (DType::F64, 2.0) => each!(|x: f64| -> f64 { x * x }),
        (DType::F32, 3.0) => each!(|x: f32| -> f32 { f64::from(x).powi(3) as f32 }),
        (DType::F32, 4.0) => each!(|x: f32| -> f32 { f64::from(x).powi(4) as f32 }),
        _ => return None,
    })
}

fn ordered<T: Element + Pod + PartialOrd>(op: BinaryOp) -> Option<Loop> {
    Some(match op {
        Minimum => each!(|a, b: T| -> T { minimum(a, b) }),
        Maximum => each!(|a, b: T| -> T { maximum(a, b) }),
        Eq => each!(|a, b: T| -> Flag { (a == b).into() }),
        Ne => each!(|a, b: T| -> Flag { (a != b).into() }),
        Lt => each!(|a, b: T| -> Flag { (a < b).into() }),
        Le => each!(|a, b: T| -> Flag { (a <= b).into() }),
        Gt => each!(|a, b: T| -> Flag { (a > b).into() }),
        Ge => each!(|a, b: T| -> Flag { (a >= b).into() }),
        _ => return None,
    })
}

/// As in NumPy, a sum is `or` and a product `and`.
fn logical(op: BinaryOp) -> Option<Loop> {
    Some(match op {
        And | Mul => each!(|a, b: Flag| -> Flag { Flag(a.0 & b.0) }),
        Or | Add => each!(|a, b: Flag| -> Flag { Flag(a.0 | b.0) }),
        Xor => each!(|a, b: Flag| -> Flag { Flag(a.0 ^ b.0) }),
        _ => return ordered::<Flag>(op),
    })
}

/// What does not depend on whether the bits are signed. A shift that is negative or too long moves every bit out.
fn integer(op: BinaryOp) -> Option<Loop> {
    Some(match op {
        Add => each!(|a, b: i64| -> i64 { a.wrapping_add(b) }),
        Sub => each!(|a, b: i64| -> i64 { a.wrapping_sub(b) }),
        Mul => each!(|a, b: i64| -> i64 { a.wrapping_mul(b) }),
        And => each!(|a, b: i64| -> i64 { a & b }),
        Or => each!(|a, b: i64| -> i64 { a | b }),
        Xor => each!(|a, b: i64| -> i64 { a ^ b }),
        ShiftLeft => each!(scalar |a, b: i64| -> i64 { if (0..64).contains(&b) { a << b } else { 0 } }),
        _ => return None,
    })
}

fn signed(op: BinaryOp) -> Option<Loop> {
    /// Whether truncating the quotient rounds it up.
    fn rounds_up(a: i64, b: i64) -> bool {
        a.wrapping_rem(b) != 0 && (a < 0) != (b < 0)
    }
    Some(match op {
        FloorDiv => Loop::new::<i64, i64>(|tiles, output| {
            dividing::<i64>(tiles, output, |a, b| a.wrapping_div(b) - i64::from(rounds_up(a, b)))
        }),
        Mod => Loop::new::<i64, i64>(|tiles, output| {
            dividing::<i64>(tiles, output, |a, b| a.wrapping_rem(b) + if rounds_up(a, b) { b } else { 0 })
        }),
        Pow => Loop::new::<i64, i64>(|tiles, output| {
            let least = cast_slice::<u8, i64>(tiles[1]).iter().copied().min().unwrap_or(0);
            ensure!(least >= 0, FailedCheck, "an integer cannot be raised to the negative power {least}");
            zip_tiles(tiles, output, wrapping_power);
            Ok(())
        }),
        ShiftRight => each!(scalar |a, b: i64| -> i64 { a >> (b as u64).min(63) }),
        _ => return integer(op).or_else(|| ordered::<i64>(op)),
    })
}

fn unsigned(op: BinaryOp) -> Option<Loop> {
    Some(match op {
        FloorDiv => Loop::new::<u64, u64>(|tiles, output| dividing::<u64>(tiles, output, |a, b| a / b)),
        Mod => Loop::new::<u64, u64>(|tiles, output| dividing::<u64>(tiles, output, |a, b| a % b)),
        Pow => each!(scalar |a, b: u64| -> u64 { wrapping_power(a, b) }),
        ShiftRight => each!(scalar |a, b: u64| -> u64 { if b < 64 { a >> b } else { 0 } }),
        _ => return integer(op).or_else(|| ordered::<u64>(op)),
    })
}

fn dividing<T: Pod>(tiles: Tiles, output: &mut [u8], function: impl Fn(T, T) -> T) -> Result<()> {
    ensure!(!cast_slice::<u8, u64>(tiles[1]).contains(&0), DivisionByZero, "integer division by zero");
    zip_tiles(tiles, output, function);
    Ok(())
}

fn wrapping_power(mut base: u64, mut exponent: u64) -> u64 {
    let mut power = 1u64;
    while exponent > 0 {
        if exponent & 1 == 1 {
            power = power.wrapping_mul(base);
        }
        (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
    }
    power
}

fn float<T: Element + Pod + Float>(op: BinaryOp) -> Option<Loop> {
    Some(match op {
        Add => each!(|a, b: T| -> T { a + b }),
        Sub => each!(|a, b: T| -> T { a - b }),
        Mul => each!(|a, b: T| -> T { a * b }),
        Div => each!(|a, b: T| -> T { a / b }),
        MulOrZero => each!(|a, b: T| -> T { if a.is_zero() | b.is_zero() { T::zero() } else { a * b } }),
        DivOrZero => each!(|a, b: T| -> T { if a.is_zero() { T::zero() } else { a / b } }),
        FloorDiv => each!(scalar |a, b: T| -> T { floored_quotient(a, b) }),
        Mod => each!(scalar |a, b: T| -> T { floored_remainder(a, b) }),
        Pow => each!(scalar |a, b: T| -> T { a.powf(b) }),
        _ => return ordered::<T>(op),
    })
}

/// It has the divisor's sign.
fn floored_remainder<T: Float>(a: T, b: T) -> T {
    match a % b {
        rest if rest == T::zero() => T::zero().copysign(b),
        rest if (rest < T::zero()) != (b < T::zero()) => rest + b,
        rest => rest,
    }
}

/// Not `floor(a / b)`, whose division can round up to an integer: `1 // 0.1` is 9.
fn floored_quotient<T: Float>(a: T, b: T) -> T {
    if b == T::zero() {
        return a / b;
    }
    let rest = a % b;
    let truncated = ((a - rest) / b).round();
    if rest != T::zero() && (rest < T::zero()) != (b < T::zero()) {
        truncated - T::one()
    } else {
        truncated.copysign(a / b)
    }
}

fn complex(op: BinaryOp) -> Option<Loop> {
    type C = Complex64;
    Some(match op {
        Add => each!(scalar |a, b: C| -> C { a + b }),
        Sub => each!(scalar |a, b: C| -> C { a - b }),
        Mul => each!(scalar |a, b: C| -> C { a * b }),
        Div => each!(scalar |a, b: C| -> C { divide(a, b) }),
        MulOrZero => each!(scalar |a, b: C| -> C { if a == C::ZERO || b == C::ZERO { C::ZERO } else { a * b } }),
        DivOrZero => each!(scalar |a, b: C| -> C { if a == C::ZERO { C::ZERO } else { divide(a, b) } }),
        Pow => each!(scalar |a, b: C| -> C { complex_power(a, b) }),
        Eq => each!(scalar |a, b: C| -> Flag { (a == b).into() }),
        Ne => each!(scalar |a, b: C| -> Flag { (a != b).into() }),
        _ => return None,
    })
}

/// Smith's method, which does not square the divisor and so does not overflow early.
pub fn divide(a: Complex64, b: Complex64) -> Complex64 {
    if b == Complex64::ZERO {
        a.unscale(0.0)
    } else if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex64::new(a.re + a.im * ratio, a.im - a.re * ratio).unscale(b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex64::new(a.re * ratio + a.im, a.im * ratio - a.re).unscale(b.re * ratio + b.im)
    }
}

/// Small whole powers are multiplied out, so that `i ** 2` is exactly -1.
fn complex_power(base: Complex64, exponent: Complex64) -> Complex64 {
    if exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() < 100.0 {
        let power = base.powu(exponent.re.abs() as u32);
        if exponent.re < 0.0 { divide(Complex64::ONE, power) } else { power }
    } else if base == Complex64::ZERO && exponent.re > 0.0 {
        Complex64::ZERO
    } else {
        base.powc(exponent)
    }
}
