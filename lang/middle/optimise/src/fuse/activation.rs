//! Recognises a GELU or a SiLU that is spelled out, in whatever order its factors come.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use cg_ir::BinaryOp::{Add, Div, Mul, Pow};
use cg_ir::{Native, Primitive, UnaryOp, ValueId};

use super::{Fusion, Region};

/// The coefficients of a cubic, from the constant up.
type Cubic = [f64; 4];

const TANH_SLOPE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const INSIDE_TANH: Cubic = [0.0, TANH_SLOPE, 0.0, TANH_SLOPE * 0.044715];
const INSIDE_ERF: Cubic = [0.0, FRAC_1_SQRT_2, 0.0, 0.0];
/// How far a coefficient may be from the true one: a few roundings to `f32`.
const TOLERANCE: f64 = 5e-7;
/// The most operations that stand one above another in a cubic.
const DEPTH: usize = 6;

pub fn recognise(region: &mut Region, result: ValueId) -> Option<Fusion> {
    let (kernel, x) = silu(region, result).or_else(|| gelu(region, result))?;
    let parts = region.between(&[x], result)?;
    (region.is_f32(x) && region.values.have_same_shape(x, result)).then(|| Fusion { parts, kernel, inputs: vec![x] })
}

fn silu(region: &Region, result: ValueId) -> Option<(Native, ValueId)> {
    let is_gated = |&(x, gate): &(ValueId, ValueId)| region.native(gate) == Some((&Native::Sigmoid, &[x]));
    region.either_way(Mul, result).find(is_gated).map(|(x, _)| (Native::Silu, x))
}

/// `0.5 * x * gate`, where the gate is `1 + curve(cubic(x))`.
fn gelu(region: &Region, result: ValueId) -> Option<(Native, ValueId)> {
    let operands =
        |value: ValueId| region.binary(Mul, value).or(region.binary(Div, value)).into_iter().flat_map(<[_; 2]>::from);
    let factors = || operands(result).flat_map(|factor| operands(factor).chain([factor]));
    let (gate, inside, approximate) = factors().find_map(|gate| {
        let (curve, _) = region.either_way(Add, gate).find(|&(_, one)| region.values.number(one) == Some(1.0))?;
        let exact = region.unary(UnaryOp::Erf, curve).map(|inside| (gate, inside, false));
        exact.or_else(|| region.unary(UnaryOp::Tanh, curve).map(|inside| (gate, inside, true)))
    })?;
    let x = factors().find(|&x| {
        let is = |value: ValueId, gate_value: f64, expected: Cubic| {
            let found = Reading { region, x, gate, gate_value }.cubic(value, DEPTH);
            found.is_some_and(|found| found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= TOLERANCE * b.abs()))
        };
        // The result has to be in proportion to the gate.
        is(inside, 0.0, if approximate { INSIDE_TANH } else { INSIDE_ERF })
            && is(result, 1.0, [0.0, 0.5, 0.0, 0.0])
            && is(result, 2.0, [0.0, 1.0, 0.0, 0.0])
    })?;
    Some((Native::Gelu { approximate }, x))
}

/// Reads values as polynomials in `x`, with a number in the place of the gate.
struct Reading<'s, 'a, 'c> {
    region: &'s Region<'a, 'c>,
    x: ValueId,
    gate: ValueId,
    gate_value: f64,
}

impl Reading<'_, '_, '_> {
    fn cubic(&self, value: ValueId, depth: usize) -> Option<Cubic> {
        let number = |value: ValueId| self.region.values.number(value);
        if value == self.x {
            return Some([0.0, 1.0, 0.0, 0.0]);
        }
        if let Some(constant) = if value == self.gate { Some(self.gate_value) } else { number(value) } {
            return Some([constant, 0.0, 0.0, 0.0]);
        }
        let (Primitive::Binary(op), &[a, b]) = self.region.primitive(value)? else { return None };
        let operand = |value: ValueId| self.cubic(value, depth.checked_sub(1)?);
        match op {
            Add => operand(a).zip(operand(b)).map(|(a, b)| std::array::from_fn(|power| a[power] + b[power])),
            Mul => product(operand(a)?, operand(b)?),
            Div => product(operand(a)?, [number(b)?.recip(), 0.0, 0.0, 0.0]),
            Pow if a == self.x && number(b)? == 3.0 => Some([0.0, 0.0, 0.0, 1.0]),
            _ => None,
        }
    }
}

fn product(a: Cubic, b: Cubic) -> Option<Cubic> {
    let degree = |cubic: Cubic| cubic.iter().rposition(|&coefficient| coefficient != 0.0);
    let coefficient = |power: usize| (0..=power).map(|own| a[own] * b[power - own]).sum();
    (degree(a)? + degree(b)? <= 3).then(|| std::array::from_fn(coefficient))
}
