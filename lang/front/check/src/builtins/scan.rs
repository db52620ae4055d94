//! Operations along one axis: running sums, orders, and picking by position.

use cg_ir::{Primitive, ops};
use cg_source::Name;
use cg_types::Storage;

use super::domain::{self, Domain};
use super::rule::{self, Argument};
use super::{argument, convert, index, reshape};
use crate::infer::{Checker, Inferred, Operand, Value};

/// `x` and the position of `axis` in it; or, as NumPy has it where there is no axis, `x` flattened.
pub(super) fn along(cx: &mut Checker, x: Operand, axis: &Value) -> Inferred<(Operand, usize)> {
    if axis.is_none() {
        return Ok((reshape::flattened(cx, &x)?, 0));
    }
    let position = argument::axis(cx, &x, axis)?;
    Ok((x, position))
}

pub(super) fn cumsum(cx: &mut Checker, x: &Value, axis: &Value) -> Inferred {
    let mut x = domain::tensor(cx, x, Domain::Any)?;
    if x.storage == Storage::BOOL {
        x = convert::to(cx, x, &Storage::I64)?;
    }
    let (x, position) = along(cx, x, axis)?;
    Ok(rule::apply_to(cx, Primitive::CumSum(ops::CumSum { axis: x.shape.axis(position) }), &x)?.value())
}

pub(super) fn argsort(cx: &mut Checker, x: &Value, axis: &Value, descending: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Ordered)?;
    let (x, position) = along(cx, x, axis)?;
    let descending = argument::flag(cx, descending, "descending")?;
    let sort = Primitive::ArgSort(ops::ArgSort { axis: x.shape.axis(position), descending });
    Ok(rule::apply(cx, sort, &[Argument::Tensor(&x)], &Storage::I64)?.value())
}

pub(super) fn top_k(cx: &mut Checker, x: &Value, k: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Ordered)?;
    let k = argument::size(cx, k, "`k`")?;
    let arguments = [Argument::Tensor(&x), Argument::integer(cx.dim_ir(&k), k)];
    let indices = rule::apply(cx, Primitive::TopK, &arguments, &Storage::I64)?;
    let take = Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis: -1 });
    let values = rule::apply(cx, take, &Argument::tensors([&x, &indices]), &x.storage)?.value();
    cx.tuple(vec![(Some(Name::new("values")), values), (Some(Name::new("indices")), indices.value())])
}

pub(super) fn nonzero(cx: &mut Checker, x: &Value) -> Inferred {
    let x = convert::truth(cx, x)?;
    Ok(rule::apply(cx, Primitive::NonZero, &[Argument::Tensor(&x)], &Storage::I64)?.value())
}

pub(super) fn take_along_axis(cx: &mut Checker, x: &Value, indices: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (x, position) = along(cx, x, axis)?;
    let positions = domain::tensor(cx, indices, Domain::Integer)?;
    index::require_known_positions(cx, &x, position, indices)?;
    let take = Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis: x.shape.axis(position) });
    Ok(rule::apply(cx, take, &Argument::tensors([&x, &positions]), &x.storage)?.value())
}
