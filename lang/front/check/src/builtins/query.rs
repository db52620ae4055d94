//! What the prelude's bodies ask about their arguments while they are checked.

use cg_source::Code;
use cg_types::{Class, Extent, Relation};

use crate::context::{Context, Inferred, Number, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    let answer = match (name, args) {
        ("_has_rank", [x, rank]) => {
            x.shape().and_then(|shape| shape.rank()).map(|rank| rank as i128)
                == rank.as_number().and_then(Number::as_integer)
        }
        ("_holds_floats", [x]) => x.storage().is_some_and(|storage| storage.is(Class::Float)),
        ("_is_grouped", [q, k]) => match [q, k].map(|it| it.shape().and_then(|shape| shape.0.iter().nth_back(2))) {
            [Some(Extent::Dim(heads)), Some(Extent::Dim(groups))] => !cx.proves(heads, Relation::Eq, groups),
            _ => false,
        },
        ("_refused", [reason]) => {
            return Some(cx.error(Code::BadArguments, format!("`{}` {}", cx.operation, reason.as_text()?)));
        }
        _ => return None,
    };
    Some(Ok(Value::truth(answer, cx.here)))
}
