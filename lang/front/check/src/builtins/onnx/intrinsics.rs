//! The intrinsics that an operator's body calls while it is checked. `library/onnx/template.cg` describes each.

use cg_ir::Reduction;
use cg_source::{Code, limits};
use cg_types::{Class, Condition, DType, Dim, Relation, Storage, Type, Verdict};

use super::{given, rank};
use crate::builtins::domain::{self, Domain};
use crate::builtins::{argument, broadcast, convert, reduce, reshape, slice};
use crate::context::propagate;
use crate::context::{Context, Inferred, Known, Number, Operand, Value, listed};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("_rank", [x]) => rank_of(cx, x),
        ("_with_rank", [x, rank]) => with_rank(cx, x, rank),
        ("_with_axes", [x, axes]) => with_listed_axes(cx, x, axes),
        ("_stretching_to", [x, model]) => stretching_to(cx, x, model),
        ("_shaped_like", [x, model]) => shaped_like(cx, x, model),
        ("_opaque", [x]) => opaque(cx, x),
        ("_axis", [x, axis]) => normalised_axis(cx, x, axis),
        ("_length", [list]) => length(cx, list),
        ("_is_list", [x]) => Ok(Value::truth(matches!(x.ty, Type::List(..)), cx.here)),
        ("_dtype", [x]) => dtype(cx, x),
        ("_is", [x, class]) => is(cx, x, class),
        ("_lowest" | "_highest" | "_bits", [x]) => limit(cx, name, x),
        ("_proves", [condition]) => Ok(proves(cx, condition)),
        ("_is_constant", [x]) => Ok(is_constant(cx, x)),
        ("_constant", [x]) => Ok(constant(cx, x)),
        ("_integers", [x]) => integers(cx, x),
        ("_list", [x]) => list(cx, x),
        ("_slice", [x, axis, start, count, step]) => slice(cx, x, axis, [start, count, step]),
        ("_require", [condition, message @ ..]) => require(cx, condition, message),
        ("_refuse", message) => refuse(cx, message),
        ("_unsupported", message) => unsupported(cx, message),
        ("_as_given", [sizes]) => given::as_given(cx, sizes),

        _ => return None,
    })
}

fn rank_of(cx: &mut Context, x: &Value) -> Inferred {
    let shape = rank::shape_of(cx, x)?;
    let rank = match shape.rank() {
        Some(rank) => Dim::from(rank as i64),
        None => cx.operand(&Value::sizes(shape, cx.here))?.shape.count(),
    };
    Ok(Value::dim(rank, cx.here))
}

fn with_rank(cx: &mut Context, x: &Value, rank: &Value) -> Inferred {
    match cx.integer(rank)?.as_constant() {
        Some(rank) => rank::of_rank(cx, x, rank.clamp(0, limits::RANK as i64 + 1) as usize),
        None => Ok(x.clone()),
    }
}

fn with_listed_axes(cx: &mut Context, x: &Value, axes: &Value) -> Inferred {
    if rank::shape_of(cx, x)?.rank().is_some() {
        return Ok(x.clone());
    }
    let axes = integers(cx, axes)?;
    let axes = argument::constants(cx, &axes, "each axis")?;
    rank::with_axes(cx, x, &axes)
}

fn stretching_to(cx: &mut Context, x: &Value, model: &Value) -> Inferred {
    let (own, model) = (domain::as_declared(cx, x)?, domain::as_declared(cx, model)?);
    broadcast::stretches_to(cx, &own, &model.shape, &model)?;
    Ok(x.clone())
}

fn shaped_like(cx: &mut Context, x: &Value, model: &Value) -> Inferred {
    let (x, model) = (domain::as_declared(cx, x)?, domain::as_declared(cx, model)?);
    Ok(reshape::to(cx, &x, model.shape)?.value())
}

fn opaque(cx: &mut Context, x: &Value) -> Inferred {
    let plain = domain::tensor(cx, x, Domain::Integer)?.value();
    Ok(Value::dim(cx.integer(&plain)?, cx.here))
}

fn normalised_axis(cx: &mut Context, x: &Value, axis: &Value) -> Inferred {
    let (x, axis) = (domain::as_declared(cx, x)?, integers(cx, axis)?);
    let axis = match axis.numbers() {
        Some([only]) => Value::number(only.clone(), axis.span),
        _ => axis,
    };
    let position = argument::axis(cx, &x, &axis)?;
    Ok(Value::dim(x.shape.axis(position).into(), cx.here))
}

fn length(cx: &mut Context, list: &Value) -> Inferred {
    let length = match &list.ty {
        Type::None => Dim::from(0),
        Type::Record(record) => Dim::from(record.slots.len() as i64),
        Type::List(_, length) => length.clone(),
        Type::Tensor(tensor) if tensor.shape.count().as_constant().is_some() => tensor.shape.count(),
        _ => domain::as_declared(cx, list)?.shape.count(),
    };
    Ok(Value::dim(length, cx.here))
}

/// The element type of a tensor, or the one that an argument names.
fn element(cx: &mut Context, x: &Value) -> Inferred<Storage> {
    match (&x.known, x.storage()) {
        (Known::Storage(storage), _) | (_, Some(storage)) => Ok(storage.base().clone()),
        _ => Err(cx.expected("a tensor", x)),
    }
}

fn dtype(cx: &mut Context, x: &Value) -> Inferred {
    Ok(Value::storage_argument(element(cx, x)?, cx.here))
}

fn undecided<T>(cx: &mut Context, storage: &Storage) -> Inferred<T> {
    let message = format!("what `{}` does depends on the element type, and `{storage}` may be several", cx.operation);
    cx.fail(cx.problem(Code::AbstractStorage, message).help("bound it more tightly, or `cast` the value"))
}

fn is(cx: &mut Context, x: &Value, class: &Value) -> Inferred {
    let (own, class) = (element(cx, x)?, element(cx, class)?);
    if let Storage::Var(_, bound) | Storage::Wide(_, bound) = own
        && !own.flows_into(&class)
        && class.is(bound)
    {
        return undecided(cx, &own);
    }
    Ok(Value::truth(own.flows_into(&class), cx.here))
}

fn limit(cx: &mut Context, which: &str, x: &Value) -> Inferred {
    let storage = element(cx, x)?;
    let number = match (which, storage.dtype(), storage.dtype().and_then(DType::int_range)) {
        ("_bits", Some(dtype), _) => Number::integer(8 * dtype.size() as i128),
        ("_lowest" | "_highest", Some(DType::Bool), _) => Number::Bool(which == "_highest"),
        ("_lowest", _, Some((lowest, _))) => Number::integer(lowest),
        ("_highest", _, Some((_, highest))) => Number::integer(highest),
        ("_lowest", ..) if storage.is(Class::Float) => Number::Float(f64::NEG_INFINITY),
        ("_highest", ..) if storage.is(Class::Float) => Number::Float(f64::INFINITY),
        _ => return undecided(cx, &storage),
    };
    Ok(Value::number(number, cx.here))
}

/// The one condition on dims that `value` stands for, if there is one.
fn as_condition(value: &Value) -> Option<&Condition> {
    let Known::Test(test) = &value.known else { return None };
    let ([condition], [_]) = (&test.when_true[..], &test.when_false[..]) else { return None };
    Some(condition)
}

fn proves(cx: &Context, condition: &Value) -> Value {
    let is_proved = as_condition(condition).is_some_and(|condition| cx.facts().prove(condition) == Verdict::True);
    let is_true = |numbers: &[Number]| numbers.iter().all(|number| *number == Number::Bool(true));
    Value::truth(is_proved || condition.numbers().is_some_and(is_true), cx.here)
}

fn constants(cx: &Context, x: &Value) -> Option<Vec<Number>> {
    propagate::entries(cx, x)?.iter().map(|entry| propagate::number(entry).filter(|_| entry.is_constant())).collect()
}

fn is_constant(cx: &Context, x: &Value) -> Value {
    Value::truth(constants(cx, x).is_some(), cx.here)
}

fn constant(cx: &Context, x: &Value) -> Value {
    let (Some(numbers), Some(tensor)) = (constants(cx, x), x.ty.as_tensor()) else { return x.clone() };
    let is_float = tensor.storage.is(Class::Float);
    let typed = |number: Number| number.as_float().filter(|_| is_float).map_or(number, Number::Float);
    Value::literal(numbers.into_iter().map(typed).collect(), tensor.shape.clone(), x.span)
}

fn slice(cx: &mut Context, x: &Value, axis: &Value, [start, count, step]: [&Value; 3]) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let position = argument::axis(cx, &x, axis)?;
    let count = argument::size(cx, count, "each size")?;
    let range = slice::Range { start: cx.integer(start)?, count, step: cx.integer(step)? };
    Ok(range.of(cx, &x, position)?.value())
}

/// The first of `parts`, with each `{}` in it replaced by the next.
fn message(parts: &[Value]) -> String {
    let shown = |value: &Value| match (&value.known, value.as_number()) {
        (Known::Text(text), _) => format!("{text:?}"),
        (Known::Storage(storage), _) => format!("`{storage}`"),
        (_, Some(number)) => number.to_string(),
        (Known::Numbers(numbers), _) => {
            format!("[{}]", numbers.iter().map(Number::to_string).collect::<Vec<_>>().join(", "))
        }
        (Known::Parts(parts), _) => listed(parts.iter().map(|part| message(std::slice::from_ref(part)))),
        _ => value.described(),
    };
    let Some(text) = parts[0].as_text() else { return shown(&parts[0]) };
    let mut pieces = text.split("{}");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.zip(&parts[1..]).fold(first, |text, (piece, value)| text + &shown(value) + piece)
}

fn require(cx: &mut Context, condition: &Value, parts: &[Value]) -> Inferred {
    let holds = condition.numbers().map(|numbers| !numbers.contains(&Number::Bool(false)));
    let condition = match (as_condition(condition), holds) {
        (_, Some(true)) => return Ok(Value::unit(cx.here)),
        (_, Some(false)) => Condition::new(0.into(), Relation::Eq, 1.into()),
        (Some(condition), _) => condition.clone(),
        (None, None) => {
            let elements: Operand = domain::tensor(cx, condition, Domain::Bool)?;
            let all = reduce::over(cx, Reduction::All, &elements, None, false)?;
            let all = convert::to(cx, all, &Storage::I64)?;
            Condition::new(cx.integer(&all.value())?, Relation::Eq, Dim::from(1))
        }
    };
    let message = format!("`{}` {}", cx.operation, message(parts));
    cx.require(condition, Code::ShapeMismatch, &message)?;
    Ok(Value::unit(cx.here))
}

fn refuse(cx: &mut Context, parts: &[Value]) -> Inferred {
    cx.error(Code::BadArguments, format!("`{}` {}", cx.operation, message(parts)))
}

fn unsupported(cx: &mut Context, parts: &[Value]) -> Inferred {
    cx.unsupported(cx.here, &format!("`{}` with {}", cx.operation, message(parts)))
}

pub(super) fn integers(cx: &mut Context, x: &Value) -> Inferred {
    if x.is_none() || x.storage() == Some(&Storage::I64) {
        return Ok(x.clone());
    }
    let operand = domain::tensor(cx, x, Domain::Integer)?;
    // The cast is emitted even if the elements are known, so that they are confirmed at run time.
    let wide = convert::to(cx, operand, &Storage::I64)?;
    match propagate::entries(cx, x).and_then(|entries| entries.iter().map(propagate::number).collect()) {
        Some(numbers) => Ok(Value { adapts: false, ..Value::literal(numbers, wide.shape, x.span) }),
        None => Ok(wide.value()),
    }
}

pub(super) fn list(cx: &mut Context, x: &Value) -> Inferred {
    let x = if rank::shape_of(cx, x)?.rank().is_none() { rank::of_rank(cx, x, 1)? } else { x.clone() };
    integers(cx, &x)
}
