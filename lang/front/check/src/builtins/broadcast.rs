//! Elementwise operations and broadcasting, with a warning where every operand grows.

use cg_ir::{BinaryOp, Primitive, rules};
use cg_source::Code;
use cg_types::{Dim, Extent, Relation, Shape, Storage};

use super::rule::{self, Argument};
use crate::context::{Context, Inferred, Operand, listed};

pub(super) fn is_one(cx: &Context, extent: &Extent) -> bool {
    extent.as_dim().is_some_and(|dim| cx.proves(dim, Relation::Eq, &Dim::from(1)))
}

/// Adds an elementwise primitive.
pub(super) fn elementwise(cx: &mut Context, op: Primitive, operands: &[&Operand], storage: &Storage) -> Inferred {
    let result = rule::apply(cx, op, &Argument::tensors(operands.iter().copied()), storage)?;
    if cx.is_written_here() && operands.iter().all(|operand| operand.shape != result.shape) {
        warn_if_all_grow(cx, operands, &result.shape);
    }
    Ok(result.value())
}

pub(super) fn binary(cx: &mut Context, op: BinaryOp, a: &Operand, b: &Operand, storage: &Storage) -> Inferred {
    elementwise(cx, Primitive::Binary(op), &[a, b], storage)
}

/// Broadcasts some of the extents of each tensor.
pub(super) fn common(cx: &mut Context, parts: &[(&Operand, &[Extent])]) -> Inferred<Shape> {
    let extents = Vec::from_iter(parts.iter().map(|(_, extents)| *extents).enumerate());
    let arguments = Argument::tensors(parts.iter().map(|(operand, _)| *operand));
    rule::solve(cx, &arguments, |inputs, solver| rules::broadcast(inputs, &extents, solver))
}

/// Requires that `x` broadcasts to `target`, whose sizes are those of `owner`.
pub(super) fn stretches_to(cx: &mut Context, x: &Operand, target: &Shape, owner: &Operand) -> Inferred<()> {
    rule::solve(cx, &Argument::tensors([x, owner]), |inputs, solver| rules::stretch(inputs, 0, target, Some(1), solver))
}

/// `[N, 1] - [N]` is seldom meant to be `[N, N]`.
fn warn_if_all_grow(cx: &mut Context, operands: &[&Operand], result: &Shape) {
    let tensors: Vec<&Operand> = operands.iter().copied().filter(|it| !it.shape.is_scalar()).collect();
    let grows = |operand: &&Operand| {
        let mut own = operand.shape.0.iter().rev();
        result.0.iter().rev().any(|full| own.next().is_none_or(|extent| is_one(cx, extent)) && !is_one(cx, full))
    };
    let ranks_differ = tensors.windows(2).any(|pair| pair[0].shape.0.len() != pair[1].shape.0.len());
    // Whoever writes `a[:, none] * b` means it.
    let is_spelt = |operand: &&Operand| cx.spells(operand.span, cg_syntax::TokenKind::None);
    if tensors.iter().any(is_spelt) || !ranks_differ || result.is_unranked() || !tensors.iter().all(grows) {
        return;
    }
    let shapes = listed(tensors.iter().map(|operand| &operand.shape));
    let message = format!("`{}` stretches each of {shapes}, to give {result}", cx.operation);
    let warning = cx.problem(Code::TwoWayBroadcast, message);
    let warning = tensors.iter().fold(warning, |warning, operand| cx.cite_type(warning, &operand.value()));
    cx.diagnostics.warn(
        warning.help("if that is meant, give them equal ranks with `none`; if not, `squeeze` the axis of size 1"),
    );
}
