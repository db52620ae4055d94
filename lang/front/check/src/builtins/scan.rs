//! Operations along one axis: running sums, orders, and picking by position.

use cg_ir::{BinaryOp, Primitive, Subscript, ops};
use cg_source::Name;
use cg_types::{Dim, Storage};

use super::domain::{self, Domain};
use super::rule::{self, Argument};
use super::{argument, compare, convert, index, reshape};
use crate::context::{Context, Inferred, Operand, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("cumsum", [x, axis]) => cumsum(cx, x, axis),
        ("argsort", [x, axis, descending]) => argsort(cx, x, axis, descending),
        ("top_k", [x, k]) => top_k(cx, x, k),
        ("nonzero", [x]) => nonzero(cx, x),
        ("take_along_axis", [x, indices, axis]) => take_along_axis(cx, x, indices, axis),
        ("_add_along", [terms, positions, size]) => add_along(cx, terms, positions, size),
        ("take", [x, indices, axis]) => take(cx, x, indices, axis),
        _ => return None,
    })
}

/// `x` and the position of `axis` in it; or, as NumPy has it where there is no axis, `x` flattened.
pub(super) fn along(cx: &mut Context, x: Operand, axis: &Value) -> Inferred<(Operand, usize)> {
    if axis.is_none() {
        return Ok((reshape::flattened(cx, &x)?, 0));
    }
    let position = argument::axis(cx, &x, axis)?;
    Ok((x, position))
}

fn cumsum(cx: &mut Context, x: &Value, axis: &Value) -> Inferred {
    let mut x = domain::tensor(cx, x, Domain::Any)?;
    if x.storage == Storage::BOOL {
        x = convert::to(cx, x, &Storage::I64)?;
    }
    let (x, position) = along(cx, x, axis)?;
    Ok(rule::apply_to(cx, Primitive::CumSum(ops::CumSum { axis: x.shape.axis(position) }), &x)?.value())
}

fn argsort(cx: &mut Context, x: &Value, axis: &Value, descending: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Ordered)?;
    let (x, position) = along(cx, x, axis)?;
    let descending = argument::flag(cx, descending, "descending")?;
    let sort = Primitive::ArgSort(ops::ArgSort { axis: x.shape.axis(position), descending });
    Ok(rule::apply(cx, sort, &[Argument::Tensor(&x)], &Storage::I64)?.value())
}

fn top_k(cx: &mut Context, x: &Value, k: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Ordered)?;
    let k = argument::size(cx, k, "`k`")?;
    let arguments = [Argument::Tensor(&x), Argument::integer(cx.dim_ir(&k), k)];
    let indices = rule::apply(cx, Primitive::TopK, &arguments, &Storage::I64)?;
    let take = Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis: -1 });
    let values = rule::apply(cx, take, &Argument::tensors([&x, &indices]), &x.storage)?.value();
    cx.tuple(vec![(Some(Name::new("values")), values), (Some(Name::new("indices")), indices.value())])
}

fn nonzero(cx: &mut Context, x: &Value) -> Inferred {
    let x = convert::truth(cx, x)?;
    Ok(rule::apply(cx, Primitive::NonZero, &[Argument::Tensor(&x)], &Storage::I64)?.value())
}

fn take_along_axis(cx: &mut Context, x: &Value, indices: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (x, position) = along(cx, x, axis)?;
    let positions = domain::tensor(cx, indices, Domain::Integer)?;
    index::require_known_positions(cx, &x, position, indices)?;
    let take = Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis: x.shape.axis(position) });
    Ok(rule::apply(cx, take, &Argument::tensors([&x, &positions]), &x.storage)?.value())
}

/// A vector of zeros, with each term added at its position.
fn add_along(cx: &mut Context, terms: &Value, positions: &Value, size: &Value) -> Inferred {
    let (terms, shape) = (domain::tensor(cx, terms, Domain::Number)?, cg_types::Shape::of([cx.integer(size)?]));
    let of = Box::new(Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis: 0 }));
    let inputs = vec![terms.ir, cx.shape_ir(&shape)?, cx.ir(positions)?];
    Ok(domain::apply(cx, Primitive::Adjoint(ops::Adjoint { of, operand: 0 }), inputs, &terms.storage, shape)?.value())
}

fn take(cx: &mut Context, x: &Value, indices: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (x, position) = along(cx, x, axis)?;
    index::require_known_positions(cx, &x, position, indices)?;
    let positions = domain::tensor(cx, indices, Domain::Integer)?;
    Ok(index::gathered(cx, &x, position, &positions)?.value())
}

/// Each `i`, repeated `counts[i]` times. The running totals are sorted in among the output positions, and each position
/// then counts the totals before it.
pub(super) fn repeated_positions(cx: &mut Context, counts: &Operand, total: &Dim) -> Inferred<Operand> {
    let (int, length) = (&Storage::I64, Value::dim(counts.shape.count(), cx.here));
    let ends = cumsum(cx, &counts.value(), &Value::none(cx.here)).and_then(|ends| cx.operand(&ends))?;
    let positions = index::iota(cx, total)?;
    let merged =
        rule::apply(cx, Primitive::Concat(ops::Concat { axis: 0 }), &Argument::tensors([&ends, &positions]), int)?;
    let order = rule::apply_to(cx, Primitive::ArgSort(ops::ArgSort { axis: 0, descending: false }), &merged)?.value();
    let is_end = compare::compare(cx, BinaryOp::Lt, &order, &length)?;
    let is_position = compare::compare(cx, BinaryOp::Ge, &order, &length)?;
    let passed = cumsum(cx, &is_end, &Value::none(cx.here))?;
    let inputs = vec![cx.ir(&passed)?, cx.ir(&is_position)?];
    domain::apply(cx, Primitive::Index(ops::Index(vec![Subscript::Mask])), inputs, int, positions.shape)
}
