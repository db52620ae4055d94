//! The prelude's private graphs that a model's translation calls.

use cg_source::Code;
use cg_types::{Dim, Shape, Type, VarKind};

use crate::builtins::reshape;
use crate::context::{Context, Inferred, Known, Number, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("_lacks", [what]) if let Some(what) = what.as_text() => cx.unsupported(cx.here, what),
        ("_declared", [x, name, dtype, shape]) if let Some(name) = name.as_text() => {
            compare_declared(cx, x, name, dtype, shape)
        }
        ("_given", [x, sizes]) => Ok(note_given(cx, x, sizes)),
        ("_trips", [x]) => trips(cx, x),
        ("_item", [x]) => only_element(cx, x),
        _ => return None,
    })
}

/// `_item(x)`
fn only_element(cx: &mut Context, x: &Value) -> Inferred {
    match x.numbers() {
        _ if x.is_scalar() => Ok(x.clone()),
        Some([only @ (Number::Bool(_) | Number::Int(_))]) => Ok(Value::number(only.clone(), x.span)),
        _ => reshape::reshape(cx, x, &Value::sizes(&Shape::default(), cx.here)),
    }
}

/// `_trips(x)`
fn trips(cx: &mut Context, x: &Value) -> Inferred {
    let stated = only_element(cx, x)?;
    let count = cx.integer(&stated)?.maximum(&Dim::from(0));
    let is_from_data = count.vars().iter().any(|var| var.kind == VarKind::Integer);
    Ok(Value::dim(if is_from_data { cx.opaque_size(&count) } else { count }, cx.here))
}

/// `_declared(x, name, dtype, shape)`
fn compare_declared(cx: &mut Context, x: &Value, name: &str, dtype: &Value, shape: &Value) -> Inferred {
    let (Some(found), Known::Storage(storage)) = (x.ty.as_tensor(), &dtype.known) else {
        return Ok(Value::unit(cx.here));
    };
    let size = |number: &Number| match number {
        Number::Int(size) if size.as_constant().is_some_and(|size| size >= 0) => size.clone(),
        _ => Dim::wildcard(),
    };
    let declared: Option<Vec<Dim>> = shape.numbers().map(|sizes| sizes.iter().map(size).collect());
    let differs = |(a, b): (&Dim, &Dim)| a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b);
    let misfits = declared
        .as_ref()
        .zip(found.shape.dims())
        .is_some_and(|(declared, found)| declared.len() != found.len() || declared.iter().zip(&found).any(differs));
    if misfits || found.storage != *storage {
        let declared = Type::tensor(storage.clone(), declared.map_or(found.shape.clone(), Shape::of));
        let message = format!("the model declares `{name}` as `{declared}`, but it is `{}`", x.ty);
        cx.diagnostics.warn(cx.problem(Code::ContradictedType, message));
    }
    Ok(Value::unit(cx.here))
}

/// `_given(x, sizes)`
fn note_given(cx: &mut Context, x: &Value, sizes: &Value) -> Value {
    let dims = x.shape().and_then(|shape| shape.dims()).unwrap_or_default();
    for (dim, size) in dims.iter().zip(sizes.numbers().unwrap_or_default()) {
        if let (Some(var), Number::Int(size)) = (dim.as_var(), size) {
            cx.dialect.give_size(var.clone(), size.clone());
        }
    }
    Value::unit(cx.here)
}
