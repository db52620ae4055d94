//! Recognises the operations that models spell out: GELU, SiLU, layer norm and RMS norm.
//!
//! The optimiser looks for them in the IR, and `cg import` in ONNX's nodes. Each finds one from its last step.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use cg_types::DType;

use crate::BinaryOp::{Add, Div, Mul, Pow, Sub};
use crate::UnaryOp::{Erf, Rsqrt, Sqrt, Tanh};
use crate::{Activation, BinaryOp, UnaryOp};

/// How a value is made, as far as that matters here.
pub enum Step<V> {
    Unary(UnaryOp, V),
    Binary(BinaryOp, V, V),
    Reciprocal(V),
    Sigmoid(V),
    /// Along the last axis, which it keeps.
    Mean(V),
}

/// `x / sqrt(mean(x * x) + eps) * scale + bias` along the last axis, perhaps after taking the mean from `x`.
#[derive(Clone, Copy)]
pub struct Norm<V> {
    pub x: V,
    pub is_centred: bool,
    pub eps: V,
    pub scale: Option<V>,
    pub bias: Option<V>,
}

/// The coefficients of a cubic, from the constant up.
type Cubic = [f64; 4];

const TANH_SLOPE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const INSIDE_TANH: Cubic = [0.0, TANH_SLOPE, 0.0, TANH_SLOPE * 0.044715];
const INSIDE_ERF: Cubic = [0.0, FRAC_1_SQRT_2, 0.0, 0.0];
/// The most operations that stand one above another in a cubic.
const DEPTH: usize = 6;

/// Arithmetic on floats. The caller checks shapes: a match says nothing of how its operands broadcast.
pub trait Graph<V: Copy + PartialEq> {
    fn step(&self, value: V) -> Option<Step<V>>;

    /// The one number in a constant.
    fn number(&self, value: V) -> Option<f64>;

    /// The activation that gives `result`, and its input.
    fn activation(&self, result: V, dtype: DType) -> Option<(Activation, V)> {
        let is_gated = |&(x, gate): &(V, V)| matches!(self.step(gate), Some(Step::Sigmoid(input)) if input == x);
        let silu = self.either_way(Mul, result).find(is_gated).map(|(x, _)| (Activation::Silu, x));
        silu.or_else(|| gelu(self, result, dtype))
    }

    /// Each way to read `result` as a norm, the longest first. An RMS norm has no bias.
    fn norms(&self, result: V) -> impl Iterator<Item = Norm<V>> {
        let scaled = move |value, bias| {
            let factors = self.either_way(Mul, value).map(|(unit, scale)| (unit, Some(scale)));
            let readings = factors.chain([(value, None)]);
            readings.filter_map(move |(value, scale)| Some(Norm { scale, bias, ..unit(self, value)? }))
        };
        let shifted = self.either_way(Add, result).flat_map(move |(rest, bias)| scaled(rest, Some(bias)));
        shifted.filter(|norm| norm.is_centred).chain(scaled(result, None))
    }

    fn unary(&self, op: UnaryOp, value: V) -> Option<V> {
        let Step::Unary(own, x) = self.step(value)? else { return None };
        (own == op).then_some(x)
    }

    fn binary(&self, op: BinaryOp, value: V) -> Option<(V, V)> {
        let Step::Binary(own, a, b) = self.step(value)? else { return None };
        (own == op).then_some((a, b))
    }

    /// The operands of a sum or a product, in both orders.
    fn either_way(&self, op: BinaryOp, value: V) -> impl Iterator<Item = (V, V)> {
        self.binary(op, value).into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
    }
}

/// A norm with no scale and no bias.
fn unit<V: Copy + PartialEq>(graph: &(impl Graph<V> + ?Sized), value: V) -> Option<Norm<V>> {
    let averaged = |mean| if let Step::Mean(x) = graph.step(mean)? { Some(x) } else { None };
    let uncentred = |value| graph.binary(Sub, value).filter(|&(x, mean)| averaged(mean) == Some(x)).map(|(x, _)| x);
    let squared = |square| match graph.step(square)? {
        Step::Binary(Mul, a, b) if a == b => Some(a),
        Step::Binary(Pow, base, two) if graph.number(two) == Some(2.0) => Some(base),
        _ => None,
    };
    let under_inverse_root = |factor| match graph.step(factor)? {
        Step::Unary(Rsqrt, power) => Some(power),
        Step::Reciprocal(root) => graph.unary(Sqrt, root),
        Step::Binary(Div, one, root) if graph.number(one) == Some(1.0) => graph.unary(Sqrt, root),
        _ => None,
    };
    let quotient = graph.binary(Div, value).and_then(|(top, root)| Some((top, graph.unary(Sqrt, root)?)));
    let products = graph.either_way(Mul, value).filter_map(|(top, factor)| Some((top, under_inverse_root(factor)?)));
    quotient.into_iter().chain(products).find_map(|(top, power)| {
        let mut terms = graph.either_way(Add, power);
        let (base, eps) = terms.find_map(|(mean, eps)| Some((squared(averaged(mean)?)?, eps)))?;
        // Some exporters centre twice.
        let x = uncentred(top).filter(|&x| uncentred(base) == Some(x));
        let norm = Norm { x: x.unwrap_or(top), is_centred: x.is_some(), eps, scale: None, bias: None };
        (norm.is_centred || base == top).then_some(norm)
    })
}

/// `0.5 * x * gate` with its factors in any order, where the gate is `1 + curve(cubic(x))`.
fn gelu<V: Copy + PartialEq>(graph: &(impl Graph<V> + ?Sized), result: V, dtype: DType) -> Option<(Activation, V)> {
    let operands = |value| graph.binary(Mul, value).or(graph.binary(Div, value)).into_iter().flat_map(<[_; 2]>::from);
    let factors = || operands(result).flat_map(|factor| operands(factor).chain([factor]));
    let (gate, inside, approximate) = factors().find_map(|gate| {
        let (curve, _) = graph.either_way(Add, gate).find(|&(_, one)| graph.number(one) == Some(1.0))?;
        let exact = graph.unary(Erf, curve).map(|inside| (gate, inside, false));
        exact.or_else(|| graph.unary(Tanh, curve).map(|inside| (gate, inside, true)))
    })?;
    // A coefficient may have been rounded to the element type four times.
    let tolerance = 2.0
        * match dtype {
            DType::BF16 => 2f64.powi(-7),
            DType::F16 => 2f64.powi(-10),
            DType::F32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        };
    let is_near = |(found, wanted): (&f64, f64)| (found - wanted).abs() <= tolerance * wanted;
    let x = factors().find(|&x| {
        let read = |value, gate_value| cubic(graph, value, x, (gate, gate_value), DEPTH);
        let wanted = if approximate { INSIDE_TANH } else { INSIDE_ERF };
        // The result has to be in proportion to the gate.
        read(inside, 0.0).is_some_and(|found| found.iter().zip(wanted).all(is_near))
            && [0.0, 1.0, 2.0].into_iter().all(|gate| read(result, gate) == Some([0.0, gate / 2.0, 0.0, 0.0]))
    })?;
    Some((Activation::Gelu { approximate }, x))
}

/// `value` as a polynomial in `x`, with a number in the place of the gate.
fn cubic<V: Copy + PartialEq>(
    graph: &(impl Graph<V> + ?Sized),
    value: V,
    x: V,
    gate: (V, f64),
    depth: usize,
) -> Option<Cubic> {
    if value == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(constant) = if value == gate.0 { Some(gate.1) } else { graph.number(value) } {
        return Some([constant, 0.0, 0.0, 0.0]);
    }
    let Step::Binary(op, a, b) = graph.step(value)? else { return None };
    let operand = |value| cubic(graph, value, x, gate, depth.checked_sub(1)?);
    match op {
        Add => operand(a).zip(operand(b)).map(|(a, b)| std::array::from_fn(|power| a[power] + b[power])),
        Mul => product(operand(a)?, operand(b)?),
        Div => product(operand(a)?, [graph.number(b)?.recip(), 0.0, 0.0, 0.0]),
        Pow if a == x && graph.number(b)? == 2.0 => Some([0.0, 0.0, 1.0, 0.0]),
        Pow if a == x && graph.number(b)? == 3.0 => Some([0.0, 0.0, 0.0, 1.0]),
        _ => None,
    }
}

fn product(a: Cubic, b: Cubic) -> Option<Cubic> {
    let degree = |cubic: Cubic| cubic.iter().rposition(|&coefficient| coefficient != 0.0).unwrap_or(0);
    let coefficient = |power: usize| (0..=power).map(|own| a[own] * b[power - own]).sum();
    (degree(a) + degree(b) <= 3).then(|| std::array::from_fn(coefficient))
}
