//! Reductions.

use std::sync::Arc;

use cg_ir::{Primitive, Reduction, ops};
use cg_types::{Dim, Storage};

use super::domain::{self, Domain};
use super::rule::{self, Argument};
use super::{argument, convert};
use crate::context::{Context, Inferred, Known, Number, Operand, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("sum", [x, axis, keepdims, dtype]) => total(cx, Reduction::Sum, [x, axis, keepdims, dtype]),
        ("prod", [x, axis, keepdims, dtype]) => total(cx, Reduction::Prod, [x, axis, keepdims, dtype]),
        ("mean", [x, axis, keepdims, dtype]) => total(cx, Reduction::Mean, [x, axis, keepdims, dtype]),
        ("max", [x, axis, keepdims]) => reduce(cx, Reduction::Max, x, axis, keepdims),
        ("min", [x, axis, keepdims]) => reduce(cx, Reduction::Min, x, axis, keepdims),
        ("any", [x, axis, keepdims]) => reduce(cx, Reduction::Any, x, axis, keepdims),
        ("all", [x, axis, keepdims]) => reduce(cx, Reduction::All, x, axis, keepdims),
        ("argmax", [x, axis, keepdims]) => reduce(cx, Reduction::ArgMax, x, axis, keepdims),
        ("argmin", [x, axis, keepdims]) => reduce(cx, Reduction::ArgMin, x, axis, keepdims),
        ("_count", [x, axis]) => count(cx, x, axis),
        _ => return None,
    })
}

/// `sum`, `prod` or `mean`.
fn total(cx: &mut Context, kind: Reduction, [x, axis, keepdims, dtype]: [&Value; 4]) -> Inferred {
    if !dtype.is_none() {
        let x = convert::cast(cx, x, dtype)?;
        return reduce(cx, kind, &x, axis, keepdims);
    }
    if kind != Reduction::Mean && x.storage().map(Storage::base) == Some(&Storage::BOOL) {
        let counts = convert::converted(cx, x, &Storage::I64)?;
        return reduce(cx, kind, &counts, axis, keepdims);
    }
    let is_whole = axis.is_none() && keepdims.as_bool() == Some(false);
    if let Some(total) = exact_total(kind, x).filter(|_| is_whole && x.adapts) {
        cx.refuse_fault(&total)?;
    }
    match known_total(kind, x).filter(|_| is_whole) {
        Some(dim) if x.adapts => Ok(Value::dim(dim, cx.here)),
        Some(dim) => Ok(reduce(cx, kind, x, axis, keepdims)?.with_known(Known::Numbers(Arc::new([Number::Int(dim)])))),
        None => reduce(cx, kind, x, axis, keepdims),
    }
}

/// The sum or product of an `i64` vector whose elements are known.
pub(super) fn known_total(kind: Reduction, x: &Value) -> Option<Dim> {
    exact_total(kind, x).filter(|total| total.fault().is_none())
}

fn exact_total(kind: Reduction, x: &Value) -> Option<Dim> {
    let mut numbers = x.numbers().filter(|_| x.storage() == Some(&Storage::I64))?.iter();
    let total = numbers.try_fold(Dim::from(i64::from(kind == Reduction::Prod)), |total, number| match (kind, number) {
        (Reduction::Sum, Number::Int(dim)) => Some(total + dim),
        (Reduction::Prod, Number::Int(dim)) => Some(total * dim),
        (Reduction::Prod, Number::Run(run)) => Some(total * Dim::product(run.clone())),
        _ => None,
    });
    total.filter(|_| kind != Reduction::Mean)
}

fn reduce(cx: &mut Context, kind: Reduction, x: &Value, axis: &Value, keepdims: &Value) -> Inferred {
    use Reduction::*;
    let x = match kind {
        Sum | Prod => domain::tensor(cx, x, Domain::Number)?,
        Mean => domain::tensor(cx, x, Domain::Fractional)?,
        Max | Min | ArgMax | ArgMin => domain::tensor(cx, x, Domain::Ordered)?,
        Any | All => convert::truth(cx, x)?,
    };
    let positions = match kind {
        _ if axis.is_none() => None,
        ArgMax | ArgMin => Some(vec![argument::axis(cx, &x, axis)?]),
        _ => Some(argument::axes(cx, &x, axis)?),
    };
    // An argument that the user wrote has its own span, and a default has the call's.
    if axis.span != cx.here && keepdims.span == cx.here && keepdims.as_bool() == Some(false) {
        cx.emitter.note_dropped_axis(cx.span(), axis.span);
    }
    let keepdims = argument::flag(cx, keepdims, "keepdims")?;
    Ok(over(cx, kind, &x, positions.as_deref(), keepdims)?.value())
}

/// Reduces the sizes at `positions`, or all of them.
pub(super) fn over(
    cx: &mut Context,
    kind: Reduction,
    x: &Operand,
    positions: Option<&[usize]>,
    keepdims: bool,
) -> Inferred<Operand> {
    let axes = positions.map(|positions| positions.iter().map(|&position| x.shape.axis(position)).collect());
    let storage = if matches!(kind, Reduction::ArgMax | Reduction::ArgMin) { &Storage::I64 } else { &x.storage };
    rule::apply(cx, Primitive::Reduce(ops::Reduce { kind, axes, keepdims }), &[Argument::Tensor(x)], storage)
}

/// How many elements a reduction over `axis` gathers into each result.
fn count(cx: &mut Context, x: &Value, axis: &Value) -> Inferred {
    let x = domain::as_declared(cx, x)?;
    let positions = if axis.is_none() { None } else { Some(argument::axes(cx, &x, axis)?) };
    let sizes = Value::sizes(&positions.map_or(x.shape.clone(), |positions| x.shape.permuted(&positions)), cx.here);
    let none = Value::none(cx.here);
    total(cx, Reduction::Prod, [&sizes, &none, &Value::truth(false, cx.here), &none])
}
