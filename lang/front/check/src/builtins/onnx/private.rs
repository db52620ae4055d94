//! The primitives that only ONNX's operators reach. Each is described where `onnx/` declares it.

use cg_ir::{Primitive, Subscript, ops};

use crate::builtins::domain::{self, Domain};
use crate::builtins::rule::{self, Argument};
use crate::builtins::{convert, elementwise};
use crate::context::{Context, Inferred, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("_bit_cast", [x, dtype]) => bit_cast(cx, x, dtype),
        ("_add_at", [x, positions, value]) => add_at(cx, x, positions, value),
        ("_place_seed", []) => Ok(place_seed(cx)),
        ("_atan", [x]) => elementwise::unary(cx, cg_ir::UnaryOp::Atan, x),
        _ => return None,
    })
}

fn bit_cast(cx: &mut Context, x: &Value, dtype: &Value) -> Inferred {
    let (x, storage) = (domain::tensor(cx, x, Domain::Any)?, convert::element_type(cx, dtype)?);
    cx.primitive(Primitive::BitCast, vec![x.ir], storage, x.shape)
}

fn add_at(cx: &mut Context, x: &Value, positions: &Value, value: &Value) -> Inferred {
    let [x, value] = domain::tensors(cx, [x, value], Domain::Real, None)?;
    let positions = domain::tensor(cx, positions, Domain::Integer)?;
    let add = Primitive::AddAt(ops::AddAt(vec![Subscript::Positions]));
    Ok(rule::apply(cx, add, &Argument::tensors([&x, &value, &positions]), &x.storage)?.value())
}

fn place_seed(cx: &Context) -> Value {
    let span = cx.span();
    Value::dim((i64::from(span.item.0) << 32 | i64::from(span.tokens.start)).into(), cx.here)
}
