//! The primitives that only ONNX's operators reach. Each is described where `onnx/` declares it.

use cg_ir::{Primitive, Subscript};

use crate::builtins::domain::{self, Domain};
use crate::builtins::{broadcast, convert};
use crate::infer::{Checker, Inferred, Value};

pub(super) fn bit_cast(cx: &mut Checker, x: &Value, dtype: &Value) -> Inferred {
    let (x, storage) = (domain::tensor(cx, x, Domain::Any)?, convert::element_type(cx, dtype)?);
    cx.primitive(Primitive::BitCast, vec![x.ir], storage, x.shape)
}

pub(super) fn add_at(cx: &mut Checker, x: &Value, positions: &Value, value: &Value) -> Inferred {
    let [x, value] = domain::tensors(cx, [x, value], Domain::Real, None)?;
    let positions = domain::tensor(cx, positions, Domain::Integer)?;
    let mut rows = x.shape.clone();
    rows.0.splice(..1, positions.shape.0);
    broadcast::stretches_to(cx, &value, &rows, Some(&x))?;
    cx.primitive(Primitive::AddAt(vec![Subscript::Positions]), vec![x.ir, value.ir, positions.ir], x.storage, x.shape)
}

pub(super) fn place_seed(cx: &Checker) -> Value {
    let place = cx.place(cx.here);
    Value::dim((i64::from(place.item.0) << 32 | i64::from(place.span.start)).into(), cx.here)
}
