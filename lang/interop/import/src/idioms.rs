//! Operations that exporters spell out in several nodes. Each is found from its last node.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use cg_onnx::{Element, ValueId};
use cg_types::DType;

use crate::call::Call;
use crate::known::Known;
use crate::operand::dtype_argument;
use crate::term::Term;

/// How many nodes deep a product is followed.
const DEPTH: usize = 4;
const GELU_GAIN: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const GELU_CUBIC: f64 = 0.044715;

pub fn idiom(call: Call) -> Option<Term> {
    let is_arithmetic = matches!(call.operator.name.as_str(), "Add" | "Mul" | "Div") && call.is_float();
    let finder = Finder { known: call.known, result: call.output() };
    is_arithmetic.then(|| finder.normalisation(call).or_else(|| finder.activation()))?
}

/// `layer_norm` or `rms_norm`, if the scale and the bias that it has are vectors along the last axis.
pub fn norm(call: Call, is_centred: bool, x: ValueId, affine: [Option<ValueId>; 2], eps: String) -> Option<Term> {
    let known = call.known;
    let (last, dtype) = ([known.shape(x)?.pop()?], known.dtype(x)?);
    let vector = |given: Option<ValueId>, neutral| match given {
        Some(given) => (known.shape(given)? == last).then(|| known.operand(given)),
        None => Some(Term::call(neutral, [call.sizes(&last)?].into_iter().chain(dtype_argument(dtype)))),
    };
    let bias = if is_centred { Some(vector(affine[1], "zeros")?) } else { None };
    let eps = (eps != "1e-5").then(|| Term::named("eps", eps));
    let arguments = [Some(known.operand(x)), Some(vector(affine[0], "ones")?), bias, eps];
    Some(Term::call(if is_centred { "layer_norm" } else { "rms_norm" }, arguments.into_iter().flatten()))
}

struct Finder<'a> {
    known: &'a Known<'a>,
    result: ValueId,
}

/// `coefficient * x ** power`, times the others.
struct Product {
    coefficient: f64,
    power: usize,
    others: Vec<ValueId>,
}

impl Finder<'_> {
    fn only_input(&self, id: ValueId, name: &str) -> Option<ValueId> {
        self.known.made_by(id, name)?.input(0)
    }

    fn inputs(&self, id: ValueId, name: &str) -> Option<(ValueId, ValueId)> {
        self.known.made_by(id, name).and_then(|call| call.input(0).zip(call.input(1)))
    }

    fn either_way(&self, id: ValueId, name: &str) -> impl Iterator<Item = (ValueId, ValueId)> + use<> {
        self.inputs(id, name).into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
    }

    /// Whether `found` is `wanted`, but for rounding to the element type.
    fn is_rounded(&self, found: f64, wanted: f64) -> bool {
        let epsilon = match self.known.dtype(self.result) {
            _ if wanted == 1.0 || wanted == 0.5 => 0.0,
            Some(DType::BF16) => 2f64.powi(-7),
            Some(DType::F16) => 2f64.powi(-10),
            Some(DType::F32) => f32::EPSILON.into(),
            _ => f64::EPSILON,
        };
        (found / wanted - 1.0).abs() <= epsilon
    }

    /// Whether nothing on the way from `x` has broadcast it.
    fn keeps_type(&self, x: ValueId) -> bool {
        self.known.ty(x) == self.known.ty(self.result)
    }

    fn normalisation(&self, last: Call) -> Option<Term> {
        let scaled = |id, bias| self.either_way(id, "Mul").map(move |(unit, scale)| (unit, [Some(scale), bias]));
        let shifted = self.either_way(self.result, "Add").flat_map(|(rest, bias)| scaled(rest, Some(bias)));
        let mut readings = shifted.chain(scaled(self.result, None)).chain([(self.result, [None, None])]);
        readings.find_map(|(unit, affine)| {
            let (x, is_centred, eps) = self.unit(unit).filter(|&(x, ..)| self.keeps_type(x))?;
            let eps = Element::Float(eps).spelled(self.known.dtype(x)?);
            norm(last, is_centred, x, affine, eps).filter(|_| is_centred || affine[1].is_none())
        })
    }

    /// What `id` is the normalised form of, whether that is centred first, and the epsilon.
    fn unit(&self, id: ValueId) -> Option<(ValueId, bool, f64)> {
        let inverted = |id| {
            let quotient = self.inputs(id, "Div").filter(|&(one, _)| self.known.number(one) == Some(1.0));
            self.only_input(id, "Reciprocal").or(quotient.map(|(_, divisor)| divisor))
        };
        let products = self.either_way(id, "Mul").filter_map(|(top, factor)| Some((top, inverted(factor)?)));
        self.inputs(id, "Div").into_iter().chain(products).find_map(|(top, deviation)| {
            let mut sums = self.either_way(self.only_input(deviation, "Sqrt")?, "Add");
            let (square, eps) = sums.find_map(|(mean, eps)| self.averaged(mean).zip(self.known.number(eps)))?;
            let power = self.inputs(square, "Pow").filter(|&(_, two)| self.known.number(two) == Some(2.0));
            let (base, _) = power.or(self.inputs(square, "Mul").filter(|(a, b)| a == b))?;
            // Some exporters centre twice.
            match self.centred(top).filter(|&x| self.centred(base) == Some(x)) {
                Some(x) => Some((x, true, eps)),
                None => (base == top).then_some((top, false, eps)),
            }
        })
    }

    /// What `id` is the mean of, along the last axis.
    fn averaged(&self, id: ValueId) -> Option<ValueId> {
        let call = self.known.made_by(id, "ReduceMean").filter(|call| call.int("keepdims", 1) != 0)?;
        call.input(0).filter(|_| matches!(call.constants("axes", 1).as_deref(), Some(&[axis]) if call.is_last(axis)))
    }

    fn centred(&self, id: ValueId) -> Option<ValueId> {
        self.inputs(id, "Sub").filter(|&(x, mean)| self.averaged(mean) == Some(x)).map(|(x, _)| x)
    }

    fn activation(&self) -> Option<Term> {
        let factors = |id| self.either_way(id, "Mul").chain(self.inputs(id, "Div")).map(|(factor, _)| factor);
        let candidates = factors(self.result).flat_map(|factor| [factor].into_iter().chain(factors(factor)));
        candidates.filter(|&x| self.keeps_type(x)).find_map(|x| {
            let (operand, gate) = (self.known.operand(x), |coefficient| self.gate(self.result, x, coefficient, 1));
            if gate(1.0).and_then(|gate| self.only_input(gate, "Sigmoid")) == Some(x) {
                return Some(Term::call("silu", [operand]));
            }
            let curve = self.above_one(gate(0.5)?)?;
            match self.only_input(curve, "Erf") {
                Some(inner) => self.is_power(inner, x, FRAC_1_SQRT_2, 1).then(|| Term::call("gelu", [operand])),
                None => (self.is_cubic(self.only_input(curve, "Tanh")?, x))
                    .then(|| Term::call("gelu", [operand, Term::named("approximate", "true")])),
            }
        })
    }

    /// `gain * (x + cubic * x ** 3)`, or the same with `x` taken out.
    fn is_cubic(&self, id: ValueId, x: ValueId) -> bool {
        let mut terms = self.gate(id, x, GELU_GAIN, 0).into_iter().flat_map(|sum| self.either_way(sum, "Add"));
        let factored = self.gate(id, x, GELU_GAIN, 1).and_then(|sum| self.above_one(sum));
        terms.any(|(linear, cubic)| linear == x && self.is_power(cubic, x, GELU_CUBIC, 3))
            || factored.is_some_and(|square| self.is_power(square, x, GELU_CUBIC, 2))
    }

    /// The `y` of `1 + y`.
    fn above_one(&self, id: ValueId) -> Option<ValueId> {
        self.either_way(id, "Add").find(|&(one, _)| self.known.number(one) == Some(1.0)).map(|(_, other)| other)
    }

    /// The `y` of `coefficient * x ** power * y`.
    fn gate(&self, id: ValueId, x: ValueId, coefficient: f64, power: usize) -> Option<ValueId> {
        if let [only] = self.other_factors(id, x, coefficient, power)?[..] { Some(only) } else { None }
    }

    fn is_power(&self, id: ValueId, x: ValueId, coefficient: f64, power: usize) -> bool {
        self.other_factors(id, x, coefficient, power).is_some_and(|others| others.is_empty())
    }

    fn other_factors(&self, id: ValueId, x: ValueId, coefficient: f64, power: usize) -> Option<Vec<ValueId>> {
        let mut product = Product { coefficient: 1.0, power: 0, others: Vec::new() };
        self.multiply(&mut product, id, x, DEPTH);
        (product.power == power && self.is_rounded(product.coefficient, coefficient)).then_some(product.others)
    }

    fn multiply(&self, product: &mut Product, id: ValueId, x: ValueId, depth: usize) {
        let by_number = |name| self.inputs(id, name).and_then(|(a, b)| Some((a, self.known.number(b)?)));
        match (self.known.number(id), self.inputs(id, "Mul"), by_number("Div"), by_number("Pow")) {
            _ if id == x => product.power += 1,
            (Some(number), ..) => product.coefficient *= number,
            (_, Some((a, b)), ..) if depth > 0 => {
                [a, b].into_iter().for_each(|it| self.multiply(product, it, x, depth - 1))
            }
            (_, _, Some((dividend, divisor)), _) if depth > 0 => {
                product.coefficient /= divisor;
                self.multiply(product, dividend, x, depth - 1);
            }
            (.., Some((base, power @ (2.0 | 3.0)))) if base == x => product.power += power as usize,
            _ => product.others.push(id),
        }
    }
}
