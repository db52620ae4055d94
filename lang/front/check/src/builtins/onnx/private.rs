//! The primitives that only ONNX's operators reach. Each is described where `onnx/` declares it.

use cg_ir::{Primitive, Subscript, ops};

use crate::builtins::convert;
use crate::builtins::domain::{self, Domain};
use crate::builtins::rule::{self, Argument};
use crate::infer::{Checker, Inferred, Value};

pub(super) fn bit_cast(cx: &mut Checker, x: &Value, dtype: &Value) -> Inferred {
    let (x, storage) = (domain::tensor(cx, x, Domain::Any)?, convert::element_type(cx, dtype)?);
    cx.primitive(Primitive::BitCast, vec![x.ir], storage, x.shape)
}

pub(super) fn add_at(cx: &mut Checker, x: &Value, positions: &Value, value: &Value) -> Inferred {
    let [x, value] = domain::tensors(cx, [x, value], Domain::Real, None)?;
    let positions = domain::tensor(cx, positions, Domain::Integer)?;
    let add = Primitive::AddAt(ops::AddAt(vec![Subscript::Positions]));
    Ok(rule::apply(cx, add, &Argument::tensors([&x, &value, &positions]), &x.storage)?.value())
}

pub(super) fn place_seed(cx: &Checker) -> Value {
    let span = cx.span_of(cx.here);
    Value::dim((i64::from(span.item.0) << 32 | i64::from(span.tokens.start)).into(), cx.here)
}
