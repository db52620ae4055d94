//! Views that reorder, add or drop axes.

use cg_ir::{Primitive, Subscript};
use cg_source::Code;
use cg_types::{Dim, Extent, Shape};

use super::argument::{self, size_at};
use super::domain::{self, Domain};
use super::{reshape, slice};
use crate::infer::{Checker, Inferred, Operand, Value, counted};

pub(super) fn transpose(cx: &mut Checker, x: &Value, axes: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let Some(rank) = x.shape.rank() else {
        return Err(argument::wrong_rank(cx, &x, "a tensor of known rank (`swapaxes` takes any)"));
    };
    let order = if axes.is_none() { (0..rank).rev().collect() } else { argument::axes(cx, &x, axes)? };
    if order.len() != rank {
        let (has, given) = (counted(rank, "axis", "axes"), order.len());
        let message = format!("`{}` needs an order for all of `{}`: it has {has}, not {given}", cx.operation, x.ty());
        let problem = cx.cite_type(cx.diagnostic(Code::InvalidAxis, axes.span, message), &x.value());
        return cx.fail(problem.help("`swapaxes(x, a, b)` exchanges just two"));
    }
    let shape = Shape(order.iter().map(|&position| x.shape.0[position].clone()).collect());
    cx.primitive(Primitive::Transpose(Some(order)), vec![x.ir], x.storage, shape)
}

/// `x`, which has no run, with its axes in `order`.
pub(super) fn permuted(cx: &mut Checker, x: &Operand, order: Vec<usize>) -> Inferred<Operand> {
    if order.is_sorted() {
        return Ok(x.clone());
    }
    let shape = Shape(order.iter().map(|&position| x.shape.0[position].clone()).collect());
    domain::apply(cx, Primitive::Transpose(Some(order)), vec![x.ir], &x.storage, shape)
}

pub(super) fn swapaxes(cx: &mut Checker, x: &Value, first: &Value, second: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (first, second) = (argument::axis(cx, &x, first)?, argument::axis(cx, &x, second)?);
    let mut shape = x.shape.clone();
    shape.0.swap(first, second);
    cx.primitive(Primitive::SwapAxes(x.shape.axis(first), x.shape.axis(second)), vec![x.ir], x.storage, shape)
}

/// A subscript for each entry of `shape`: `chosen` at `positions`, and elsewhere one that takes everything.
pub(super) fn subscripts(shape: &Shape, positions: &[usize], chosen: Subscript) -> Vec<Subscript> {
    let subscript = |(position, extent): (usize, &Extent)| match extent {
        _ if positions.contains(&position) => chosen,
        Extent::Dim(_) => Subscript::Whole,
        Extent::Run(_) => Subscript::Rest,
    };
    shape.0.iter().enumerate().map(subscript).collect()
}

pub(super) fn squeeze(cx: &mut Checker, x: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let positions = argument::axes(cx, &x, axis)?;
    for &position in &positions {
        let (size, axis) = (size_at(&x.shape, position), x.shape.axis(position));
        let message = format!("`{}` drops only axes of size 1, but axis {axis} has size ", cx.operation);
        if cx.equate(size, &Dim::from(1), Code::ShapeMismatch, &format!("{message}{{left}}")).is_none() {
            return cx.fail(cx.cite_size(
                cx.problem(Code::ShapeMismatch, format!("{message}{size}")),
                &x.value(),
                size,
            ));
        }
    }
    Ok(squeezed(cx, &x, &positions)?.value())
}

/// `x` without the axes at `positions`, whose sizes are 1.
pub(super) fn squeezed(cx: &mut Checker, x: &Operand, positions: &[usize]) -> Inferred<Operand> {
    let mut inputs = vec![x.ir];
    inputs.extend(positions.iter().map(|_| cx.dim_ir(&Dim::from(0))));
    let kept = x.shape.0.iter().enumerate().filter(|(position, _)| !positions.contains(position));
    let shape = Shape(kept.map(|(_, extent)| extent.clone()).collect());
    domain::apply(cx, Primitive::Index(subscripts(&x.shape, positions, Subscript::At)), inputs, &x.storage, shape)
}

pub(super) fn unsqueeze(cx: &mut Checker, x: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let numbers = argument::constants(cx, axis, "each axis")?;
    let (shape, positions) = argument::new_axes(cx, &x, &numbers, &Dim::from(1), axis)?;
    cx.primitive(Primitive::Index(subscripts(&shape, &positions, Subscript::NewAxis)), vec![x.ir], x.storage, shape)
}

/// `x` with a new axis of size 1 at `position`.
pub(super) fn unsqueezed(cx: &mut Checker, x: &Operand, position: usize) -> Inferred<Operand> {
    let mut shape = x.shape.clone();
    shape.0.insert(position, Extent::Dim(Dim::from(1)));
    let view = Primitive::Index(subscripts(&shape, &[position], Subscript::NewAxis));
    domain::apply(cx, view, vec![x.ir], &x.storage, shape)
}

pub(super) fn flip(cx: &mut Checker, x: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (mut flipped, positions) = match x.shape.rank() {
        _ if !axis.is_none() => (x.clone(), argument::axes(cx, &x, axis)?),
        Some(rank) => (x.clone(), (0..rank).collect()),
        None => (reshape::flattened(cx, &x)?, vec![0]),
    };
    for position in positions {
        let count = size_at(&flipped.shape, position).clone();
        let backwards = slice::Range { start: &count - Dim::from(1), count, step: Dim::from(-1) };
        flipped = backwards.of(cx, &flipped, position)?;
    }
    Ok(reshape::to(cx, &flipped, x.shape)?.value())
}
