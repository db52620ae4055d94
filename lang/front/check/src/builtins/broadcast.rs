//! What the checker adds to the rules for equal sizes and broadcasting: labels, advice and a warning.

use cg_ir::{Primitive, rules};
use cg_source::{Code, Diagnostic};
use cg_types::{Dim, Extent, Relation, Shape, Storage};

use super::rule::{self, Argument};
use crate::context::{Context, Inferred, Operand, listed};

/// One of two sizes that have to be equal, and the tensor that it belongs to.
pub(super) type Side<'a> = (&'a Operand, &'a Dim);

/// Makes two sizes equal. `message` is as for [`Context::require`].
pub(super) fn same_size(cx: &mut Context, left: Side, right: Side, message: &str) -> Inferred<Dim> {
    try_same_size(cx, left, right, message).map_err(|problem| cx.report(*problem))
}

/// As [`same_size`], but gives the error back, for better help to be added.
pub(super) fn try_same_size(cx: &mut Context, left: Side, right: Side, message: &str) -> Result<Dim, Box<Diagnostic>> {
    let ((a, p), (b, q)) = (left, right);
    if let Some(size) = cx.equate(p, q, Code::ShapeMismatch, message) {
        return Ok(size);
    }
    let message = message.replace("{left}", &p.to_string()).replace("{right}", &q.to_string());
    let problem = cx.cite_size(cx.problem(Code::ShapeMismatch, message), &a.value(), p);
    let problem = cx.cite_size(problem, &b.value(), q);
    Err(Box::new(match cx.proves(p, Relation::Ne, q) {
        true => problem,
        false => problem.help(format!(
            "a graph is checked for all sizes: if these are always equal, write them alike or add `requires {p} == {q}`"
        )),
    }))
}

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

/// Recognises the usual causes of a mismatch: a dropped axis, and a missing transpose.
pub(super) fn with_advice(cx: &Context, problem: Diagnostic, a: &Operand, b: &Operand) -> Diagnostic {
    let (short, long) = if a.shape.0.len() < b.shape.0.len() { (a, b) } else { (b, a) };
    let missing = long.shape.0.len() - short.shape.0.len();
    let mut rest = long.shape.0.iter();
    if missing > 0 && short.shape.0.iter().all(|extent| rest.any(|other| other == extent)) {
        if let Some(axis) = cx.emitter.dropped_axis(short.ir) {
            let help = "the reduction dropped an axis: with `keepdims = true` it stays, as 1, and broadcasts";
            return problem.help(help).surround(cx.span_of(axis), "", ", keepdims = true");
        }
        let help = "shapes line up at their ends: add the missing axis with `none` or `unsqueeze`, \
                    or keep a reduced one with `keepdims = true`";
        let problem = problem.help(help);
        return match long.shape.0.starts_with(&short.shape.0) && short.span != cx.here {
            true => problem.surround(cx.span_of(short.span), "(", format!(")[...{}]", ", none".repeat(missing))),
            false => problem,
        };
    }
    if missing == 0 && a.shape.0.iter().eq(b.shape.0.iter().rev()) && a.shape.run().is_none() {
        let problem = problem.help("one is the other's transpose");
        return if b.span == cx.here { problem } else { problem.surround(cx.span_of(b.span), "transpose(", ")") };
    }
    problem
}

/// `[N, 1] - [N]` is seldom meant to be `[N, N]`.
fn warn_if_all_grow(cx: &mut Context, operands: &[&Operand], result: &Shape) {
    let tensors: Vec<&Operand> = operands.iter().copied().filter(|it| !it.shape.is_scalar()).collect();
    let grows = |operand: &&Operand| {
        let mut own = operand.shape.0.iter().rev();
        result.0.iter().rev().any(|full| own.next().is_none_or(|extent| is_one(cx, extent)) && !is_one(cx, full))
    };
    let ranks_differ = tensors.windows(2).any(|pair| pair[0].shape.0.len() != pair[1].shape.0.len());
    if !ranks_differ || result.is_unranked() || !tensors.iter().all(grows) {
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
