//! Elementwise functions of one tensor, and `where`.

use std::sync::Arc;

use cg_ir::{Primitive, UnaryOp};
use cg_source::Code;
use cg_types::{Class, Storage};

use super::domain::{self, Domain};
use super::{broadcast, fold};
use crate::context::{Context, Inferred, Known, Number, Test, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value], context: Option<&Storage>) -> Option<Inferred> {
    Some(match (name, args) {
        ("where", [condition, a, b]) => select(cx, condition, a, b, context),
        (name, [x]) if let Some(op) = function(name) => unary(cx, op, x),
        ("stop_gradient", [x]) => stop_gradient(cx, x),
        _ => return None,
    })
}

pub(super) fn unary(cx: &mut Context, op: UnaryOp, value: &Value) -> Inferred {
    use UnaryOp::*;
    if value.adapts
        && let Some(folded) = fold::unary(cx, op, value)?
    {
        return Ok(folded);
    }
    let domain = match op {
        Not => Domain::Bits,
        Neg | Abs | Sign | IsNan | IsInf | Real | Imag | Conj => Domain::Number,
        Exp | Expm1 | Log | Log1p | Sqrt | Rsqrt | Sin | Cos | Tanh => Domain::Fractional,
        Atan | Erf => Domain::Float,
        Floor | Ceil | Round => Domain::Real,
    };
    let x = domain::tensor(cx, value, domain)?;
    let storage = match (op, &x.storage) {
        (IsNan | IsInf, _) => Storage::BOOL,
        (Abs | Real | Imag, Storage::Element(dtype)) => Storage::Element(dtype.real()),
        (Abs | Real | Imag, variable) if variable.is(Class::Complex) => {
            let message = format!("`{}` of `{variable}` has no one type: it may be `f32` or `f64`", cx.operation);
            let problem = cx.cite_storage(cx.problem(Code::AbstractStorage, message), value);
            return cx.fail(problem.help("`cast` it to `c64` or `c128` first"));
        }
        (_, same) => same.clone(),
    };
    let known = match (&x.storage, &value.known) {
        (&Storage::I64, _) => fold::propagate_unary(cx, op, value)?,
        (_, Known::Test(test)) => {
            Known::Test(Arc::new(Test { when_true: test.when_false.clone(), when_false: test.when_true.clone() }))
        }
        _ => value.as_bool().map_or(Known::Nothing, |truth| Known::Numbers(Arc::new([Number::Bool(!truth)]))),
    };
    Ok(cx.primitive(Primitive::Unary(op), vec![x.ir], storage, x.shape)?.with_known(known))
}

pub(super) fn select(cx: &mut Context, condition: &Value, a: &Value, b: &Value, context: Option<&Storage>) -> Inferred {
    let condition = domain::tensor(cx, condition, Domain::Bool)?;
    let [a, b] = domain::tensors(cx, [a, b], Domain::Any, context)?;
    broadcast::elementwise(cx, Primitive::Select, &[&condition, &a, &b], &a.storage)
}

fn stop_gradient(cx: &mut Context, x: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    cx.primitive(Primitive::StopGradient, vec![x.ir], x.storage, x.shape)
}

/// The elementwise function of one tensor that has this name.
fn function(name: &str) -> Option<UnaryOp> {
    Some(match name {
        "abs" => UnaryOp::Abs,
        "sign" => UnaryOp::Sign,
        "exp" => UnaryOp::Exp,
        "expm1" => UnaryOp::Expm1,
        "log" => UnaryOp::Log,
        "log1p" => UnaryOp::Log1p,
        "sqrt" => UnaryOp::Sqrt,
        "rsqrt" => UnaryOp::Rsqrt,
        "sin" => UnaryOp::Sin,
        "cos" => UnaryOp::Cos,
        "tanh" => UnaryOp::Tanh,
        "erf" => UnaryOp::Erf,
        "floor" => UnaryOp::Floor,
        "ceil" => UnaryOp::Ceil,
        "_round" => UnaryOp::Round,
        "isnan" => UnaryOp::IsNan,
        "isinf" => UnaryOp::IsInf,
        "real" => UnaryOp::Real,
        "imag" => UnaryOp::Imag,
        "conj" => UnaryOp::Conj,
        _ => return None,
    })
}
