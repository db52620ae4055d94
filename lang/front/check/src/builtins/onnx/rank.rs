//! Giving an unranked tensor the axes that an operator needs. The rank is then checked at run time.

use cg_source::limits;
use cg_types::{Dim, Extent, Shape, Type};

use crate::builtins::domain;
use crate::context::{Context, Inferred, Value, counted};

pub(super) fn shape_of<'a>(cx: &mut Context, x: &'a Value) -> Inferred<&'a Shape> {
    x.shape().ok_or_else(|| cx.expected("a tensor", x))
}

/// `x`, which must have this rank. Where its type does not say, it is checked at run time.
pub(in crate::builtins) fn of_rank(cx: &mut Context, x: &Value, rank: usize) -> Inferred {
    match shape_of(cx, x)?.rank() {
        Some(own) if own == rank => Ok(x.clone()),
        Some(_) => {
            let x = domain::as_declared(cx, x)?;
            Err(domain::wrong_rank(cx, &x, &format!("a tensor with {}", counted(rank, "axis", "axes"))))
        }
        None => with_checked_shape(cx, x, Shape::of((0..rank).map(|_| Dim::wildcard()))),
    }
}

/// `x`, in a type that has these axes if its rank is unknown.
pub(super) fn with_axes(cx: &mut Context, x: &Value, axes: &[i64]) -> Inferred {
    let shape = shape_of(cx, x)?;
    if !shape.is_unranked() || axes.iter().all(|&axis| shape.position(axis).is_some()) {
        return Ok(x.clone());
    }
    let (front, back) =
        axes.iter().fold((0, 0), |(front, back), &axis| (axis.saturating_add(1).max(front), axis.min(back)));
    if front > 0 && back < 0 {
        return cx.unsupported(cx.here, "axes counted from both ends of a tensor whose rank only the run knows");
    }
    with_ends(cx, x, front.unsigned_abs(), back.unsigned_abs())
}

/// `x`, of unknown rank, in a type that has so many axes before its run and after it.
pub(in crate::builtins) fn with_ends(cx: &mut Context, x: &Value, front: u64, back: u64) -> Inferred {
    let sizes = |count: u64| (0..count.min(limits::RANK as u64)).map(|_| Extent::Dim(Dim::wildcard()));
    with_checked_shape(cx, x, Shape(sizes(front).chain([Extent::wildcard()]).chain(sizes(back)).collect()))
}

/// `x` at `shape`, which is checked at run time.
fn with_checked_shape(cx: &mut Context, x: &Value, shape: Shape) -> Inferred {
    let x = domain::as_declared(cx, x)?;
    let ty = Type::tensor(x.storage.clone(), shape.clone());
    cx.check_shape(&x.value(), &shape, &ty)?;
    cx.retyped(&x.value(), ty)
}
