//! ONNX's slices, whose bounds are clamped to the axis.

use cg_source::Code;
use cg_types::{Condition, Dim, Relation, VarKind};

use crate::builtins::argument;
use crate::builtins::domain::{self, Domain};
use crate::builtins::slice::{self, Range};
use crate::context::{Context, Inferred, Number, Value};

/// One axis of `Slice`, if the bounds and the direction are known; otherwise `none`.
pub(super) fn clamped(cx: &mut Context, x: &Value, axis: &Value, bounds: [&Value; 3]) -> Inferred {
    let zero = Dim::from(0);
    let has_sign = |dim: &Dim| cx.proves(dim, Relation::Ge, &zero) || cx.proves(dim, Relation::Lt, &zero);
    let dims = bounds.map(|bound| match bound.as_number() {
        Some(Number::Int(dim)) if is_of_sizes(dim) || has_sign(dim) => Some(dim),
        _ => None,
    });
    let [Some(start), Some(end), Some(step)] = dims else { return Ok(Value::none(cx.here)) };
    if !has_sign(step) && !cx.proves(step, Relation::Le, &zero) {
        return Ok(Value::none(cx.here));
    }
    let x = domain::tensor(cx, x, Domain::Any)?;
    let position = argument::axis(cx, &x, axis)?;
    let (size, backwards) = (x.shape.size(position), slice::descends(cx, step)?);
    let step = match step.as_constant() {
        // Any step that is as long as the axis takes one entry at most.
        Some(far) if far.saturating_abs() > FAR && spans(cx, FAR, size) => Dim::from(far.signum() * FAR),
        _ => step.clone(),
    };
    let (from, end) = (located(cx, start, size), located(cx, end, size));
    let (one, first) = (Dim::from(1), from.maximum(&zero));
    // Each way that the two ends may be clamped bounds the distance between them.
    let (start, distances) = match backwards {
        true => (first.minimum(&(size - &one)), [&first - &end, &first + &one, size - &one - &end]),
        false => (first, [&end - &from, end, size - &from]),
    };
    let distance = distances.iter().fold(size.clone(), |least, distance| least.minimum(distance));
    let stride = if backwards { -&step } else { step.clone() };
    let count = slice::count(cx, &zero, &cx.facts().simplify(&distance), &stride)?;
    let range = Range { count: cx.facts().simplify(&count), start: cx.facts().simplify(&start), step };
    if range.start == zero && range.count == *size && range.step.as_constant() == Some(1) {
        return Ok(x.value());
    }
    if range.count.fault().or(range.start.fault()).is_some() {
        return Ok(Value::none(cx.here));
    }
    Ok(range.of(cx, &x, position)?.value())
}

/// Exporters write this, or more, for "as far as the axis goes".
const FAR: i64 = i32::MAX as i64;

/// Whether an axis of this size has at most `length` entries. For a `length` of about `FAR` or more, that is assumed
/// and checked at run time, which keeps the result's size simple.
fn spans(cx: &mut Context, length: i64, size: &Dim) -> bool {
    if let Some(size) = size.as_constant() {
        return size <= length;
    }
    if (FAR - 1..i64::MAX / 2).contains(&length) {
        let message = format!("`{}` takes {{right}} for the end of an axis, but this one has {{left}}", cx.operation);
        cx.check_in_run(Condition::new(size.clone(), Relation::Le, length.into()), Code::LimitExceeded, &message);
    }
    length >= FAR - 1
}

/// Where `bound` is on an axis of this size, counted from the front. It may be past either end.
fn located(cx: &mut Context, bound: &Dim, size: &Dim) -> Dim {
    let zero = Dim::from(0);
    match bound.as_constant() {
        Some(at) if at > 0 && spans(cx, at, size) => return size.clone(),
        Some(at) if at < 0 && spans(cx, -1 - at, size) => return Dim::from(-1),
        _ if cx.proves(bound, Relation::Ge, &zero) => return bound.clone(),
        _ if cx.proves(bound, Relation::Lt, &zero) => return bound + size,
        _ => {}
    }
    // `T - 1` is negative only where `T` is 0, and on an axis of size `T` it then makes no difference.
    for (relation, position) in [(Relation::Lt, bound.clone()), (Relation::Ge, bound + size)] {
        let mut facts = cx.facts().clone();
        facts.assume(Condition::new(bound.clone(), relation, zero.clone()));
        if facts.proves(size, Relation::Eq, &zero) {
            return position;
        }
    }
    bound - size * bound.maximum(&Dim::from(-1)).minimum(&zero)
}

/// Whether `dim` is made of sizes and constants, and of nothing that data decides.
pub(super) fn is_of_sizes(dim: &Dim) -> bool {
    dim.vars().iter().all(|var| var.kind != VarKind::Integer)
}
