//! Views that reorder, add or drop axes.

use cg_ir::{Primitive, Subscript, ops};
use cg_source::Code;
use cg_types::{Dim, Extent};

use super::domain::{self, Domain};
use super::{argument, reshape, rule, slice};
use crate::context::{Context, Inferred, Operand, Value, counted};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("transpose", [x, axes]) => transpose(cx, x, axes),
        ("swapaxes", [x, first, second]) => swapaxes(cx, x, first, second),
        ("squeeze", [x, axis]) => squeeze(cx, x, axis),
        ("unsqueeze", [x, axis]) => unsqueeze(cx, x, axis),
        ("flip", [x, axis]) => flip(cx, x, axis),
        _ => return None,
    })
}

fn transpose(cx: &mut Context, x: &Value, axes: &Value) -> Inferred {
    let x = domain::viewed(cx, x)?;
    let Some(rank) = x.shape.rank() else {
        return Err(domain::wrong_rank(cx, &x, "a tensor of known rank (`swapaxes` takes any)"));
    };
    let order = if axes.is_none() { (0..rank).rev().collect() } else { argument::axes(cx, &x, axes)? };
    if order.len() != rank {
        let (has, given) = (counted(rank, "axis", "axes"), order.len());
        let message = format!("`{}` needs an order for all of `{}`: it has {has}, not {given}", cx.operation, x.ty());
        let problem = cx.cite_type(cx.diagnostic(Code::InvalidAxis, axes.span, message), &x.value());
        return cx.fail(problem.help("`swapaxes(x, a, b)` exchanges just two"));
    }
    Ok(rule::apply_to(cx, Primitive::Transpose(ops::Transpose(Some(order))), &x)?.value())
}

/// `x`, which has no run, with its axes in `order`.
pub(super) fn permuted(cx: &mut Context, x: &Operand, order: Vec<usize>) -> Inferred<Operand> {
    if order.is_sorted() {
        return Ok(x.clone());
    }
    rule::apply_to(cx, Primitive::Transpose(ops::Transpose(Some(order))), x)
}

fn swapaxes(cx: &mut Context, x: &Value, first: &Value, second: &Value) -> Inferred {
    let x = domain::viewed(cx, x)?;
    let (first, second) = (argument::axis(cx, &x, first)?, argument::axis(cx, &x, second)?);
    Ok(rule::apply_to(cx, Primitive::SwapAxes(ops::SwapAxes(x.shape.axis(first), x.shape.axis(second))), &x)?.value())
}

fn squeeze(cx: &mut Context, x: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let positions = argument::axes(cx, &x, axis)?;
    for &position in &positions {
        let (size, axis) = (x.shape.size(position), x.shape.axis(position));
        let message = format!("`{}` drops only axes of size 1, but axis {axis} has size ", cx.operation);
        if cx.equate(size, &Dim::from(1), Code::ShapeMismatch, &format!("{message}{{left}}")).is_none() {
            let problem = cx.problem(Code::ShapeMismatch, format!("{message}{size}"));
            return cx.fail(cx.cite_size(problem, &x.value(), size));
        }
    }
    Ok(rule::index_at(cx, &x, &positions, &0.into())?.value())
}

fn unsqueeze(cx: &mut Context, x: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let numbers = argument::constants(cx, axis, "each axis")?;
    let (shape, positions) = argument::new_axes(cx, &x, &numbers, axis)?;
    let index = ops::Index(rule::subscripts(&shape, &positions, Subscript::NewAxis));
    Ok(rule::apply_to(cx, Primitive::Index(index), &x)?.value())
}

/// `x` with a new axis of size 1 at `position`.
pub(super) fn unsqueezed(cx: &mut Context, x: &Operand, position: usize) -> Inferred<Operand> {
    let mut shape = x.shape.clone();
    shape.0.insert(position, Extent::Dim(Dim::from(1)));
    rule::apply_to(cx, Primitive::Index(ops::Index(rule::subscripts(&shape, &[position], Subscript::NewAxis))), x)
}

fn flip(cx: &mut Context, x: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (mut flipped, positions) = match x.shape.rank() {
        _ if !axis.is_none() => (x.clone(), argument::axes(cx, &x, axis)?),
        Some(rank) => (x.clone(), (0..rank).collect()),
        None => (reshape::flattened(cx, &x)?, vec![0]),
    };
    for position in positions {
        let count = flipped.shape.size(position).clone();
        let backwards = slice::Range { start: &count - Dim::from(1), count, step: Dim::from(-1) };
        flipped = backwards.of(cx, &flipped, position)?;
    }
    Ok(reshape::to(cx, &flipped, x.shape)?.value())
}
