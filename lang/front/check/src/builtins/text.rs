//! Strings: `+`, f-strings and `len`.

use cg_ir::{Extern, Op, TextOp};
use cg_source::Code;
use cg_types::{Class, FormatSpec, Storage, Type};

use crate::context::{Context, Inferred, Known, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    match (name, args) {
        ("len", [x]) => Some(length(cx, x)),
        _ => None,
    }
}

pub(super) fn is_string(value: &Value) -> bool {
    value.storage().map(Storage::base) == Some(&Storage::String)
}

/// The IR of an argument that has to be a string. `what` says what it is for.
pub(super) fn string(cx: &mut Context, value: &Value, what: &str) -> Inferred<cg_ir::ValueId> {
    if is_string(value) { cx.ir(value) } else { Err(cx.expected(&format!("a string as {what}"), value)) }
}

fn apply(cx: &mut Context, op: TextOp, args: &[Value], result: Storage) -> Inferred {
    let inputs = args.iter().map(|arg| cx.ir(arg)).collect::<Inferred<_>>()?;
    Ok(cx.emit(Op::Extern(Extern::Text(op)), inputs, Type::scalar(result)))
}

pub(crate) fn concat(cx: &mut Context, pieces: &[Value]) -> Inferred {
    if let Some(other) = pieces.iter().find(|piece| !is_string(piece)) {
        let message = format!("`+` joins a string only to another, found {}", other.described());
        let problem = cx.diagnostic(Code::TypeMismatch, other.span, message);
        return cx.fail(problem.help(r#"an f-string writes any value into a string, as in `f"step {i}"`"#));
    }
    match pieces.iter().map(|piece| Some(piece.as_text()?.as_str())).collect::<Option<Vec<_>>>() {
        // A literal that is doubled again and again must not fill the checker's memory.
        Some(texts) if texts.iter().map(|text| text.len()).sum::<usize>() < 1 << 12 => {
            Ok(Value::text(texts.concat().into(), cx.here))
        }
        _ => apply(cx, TextOp::Concat, pieces, Storage::String),
    }
}

/// A hole of an f-string.
pub(crate) fn formatted(cx: &mut Context, value: &Value, spec: &str) -> Inferred {
    let parsed: FormatSpec = match spec.parse() {
        Ok(parsed) => parsed,
        Err(reason) => {
            let help = "formats are Python's, such as `.3f`, `>8`, `04d`, `.1%` or `,`";
            return cx.fail(cx.diagnostic(Code::SyntaxError, value.span, reason).help(help));
        }
    };
    if spec.is_empty() && is_string(value) {
        return Ok(value.clone());
    }
    // A literal keeps all its digits.
    let is_fraction = value.adapts && value.storage().is_some_and(|storage| storage.is(Class::Float));
    let value = if is_fraction { cx.adapt(value, &Storage::F64)? } else { cx.materialise(value)? };
    let element =
        std::iter::successors(Some(&value.ty), |ty| if let Type::List(it, _) = ty { Some(it) } else { None }).last();
    let is_shown = |it: &&Storage| it.is(Class::Tensor) || matches!(it.base(), Storage::String | Storage::Address);
    let message = match element.and_then(Type::as_tensor).map(|tensor| &tensor.storage).filter(is_shown) {
        None => format!("an f-string takes tensors, strings and lists of them, found {}", value.described()),
        Some(storage) if let Some(meant) = parsed.refuses(storage) => {
            format!("the format `{spec}` is for {meant}, found {}", value.described())
        }
        Some(_) => return apply(cx, TextOp::Format(parsed), &[value], Storage::String),
    };
    cx.error_at(Code::TypeMismatch, value.span, message)
}

fn length(cx: &mut Context, x: &Value) -> Inferred {
    if let Some(text) = x.as_text() {
        return Ok(Value::dim((text.chars().count() as i64).into(), cx.here));
    }
    if is_string(x) {
        return apply(cx, TextOp::Length, std::slice::from_ref(x), Storage::I64);
    }
    let x = if matches!(x.known, Known::Parts(_)) { x.clone() } else { cx.materialise(x)? };
    let length = match &x.ty {
        Type::List(_, length) => Some(length.clone()),
        Type::Record(tuple)
            if tuple.schema.is_none() && matches!(x.known, Known::Parts(_)) && !x.ty.is_named_tuple() =>
        {
            Some((tuple.slots.len() as i64).into())
        }
        other => other.as_tensor().and_then(|tensor| tensor.shape.0.first()?.as_dim().cloned()),
    };
    length
        .map(|length| Value::dim(length, cx.here))
        .ok_or_else(|| cx.expected("a string, a list or a tensor with rows", &x))
}
