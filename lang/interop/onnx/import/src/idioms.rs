//! Writes a norm or an activation that the exporter spelled out as one call.

use cg_ir::idioms::{Graph, Norm, Step};
use cg_ir::{Activation, BinaryOp, UnaryOp};
use cg_onnx::{Element, ValueId};

use crate::call::Call;
use crate::known::Known;
use crate::operand::dtype_argument;
use crate::term::Term;

pub fn idiom(call: Call) -> Option<Term> {
    let (known, result) = (call.known, call.output());
    let dtype = known.dtype(result).filter(|dtype| dtype.is_float())?;
    let is_not_broadcast = |x| known.ty(x) == known.ty(result);
    let normalised = known.norms(result).filter(|it| is_not_broadcast(it.x)).find_map(|found| {
        let Norm { x, is_centred, eps, scale, bias } = found;
        norm(call, is_centred, x, [scale, bias], Element::Float(known.number(eps)?).spelled(dtype))
    });
    normalised.or_else(|| {
        let (activation, x) = known.activation(result, dtype).filter(|&(_, x)| is_not_broadcast(x))?;
        let setting =
            (activation == Activation::Gelu { approximate: true }).then(|| Term::named("approximate", "true"));
        let name = if activation == Activation::Silu { "silu" } else { "gelu" };
        Some(Term::call(name, [known.operand(x)].into_iter().chain(setting)))
    })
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

impl Graph<ValueId> for Known<'_> {
    fn step(&self, value: ValueId) -> Option<Step<ValueId>> {
        let call = self.call(self.maker(value)?)?;
        let x = call.input(0)?;
        let binary = |op| Some(Step::Binary(op, x, call.input(1)?));
        match call.operator.name.as_str() {
            "Add" => binary(BinaryOp::Add),
            "Sub" => binary(BinaryOp::Sub),
            "Mul" => binary(BinaryOp::Mul),
            "Div" => binary(BinaryOp::Div),
            "Pow" => binary(BinaryOp::Pow),
            "Sqrt" => Some(Step::Unary(UnaryOp::Sqrt, x)),
            "Erf" => Some(Step::Unary(UnaryOp::Erf, x)),
            "Tanh" => Some(Step::Unary(UnaryOp::Tanh, x)),
            "Reciprocal" => Some(Step::Reciprocal(x)),
            "Sigmoid" => Some(Step::Sigmoid(x)),
            "ReduceMean" if call.int("keepdims", 1) != 0 => {
                matches!(call.constants("axes", 1)?[..], [axis] if call.is_last(axis)).then_some(Step::Mean(x))
            }
            _ => None,
        }
    }

    fn number(&self, value: ValueId) -> Option<f64> {
        Known::number(self, value)
    }
}
