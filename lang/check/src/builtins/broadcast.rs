//! Holding shapes against each other: equal sizes, and NumPy's broadcasting.

use cg_source::{Code, Diagnostic};
use cg_types::{Dim, Extent, Relation, Shape};

use super::onnx;
use crate::infer::{Checker, Inferred, Operand, listed, unknown_run, unknown_size};

const RUNS: &str = "a run broadcasts only against itself, or against nothing";

/// One of two sizes that have to be equal, and the tensor that it belongs to.
pub(super) type Side<'a> = (&'a Operand, &'a Dim);

/// Makes two sizes equal. `message` is as for [`Checker::require`].
pub(super) fn same_size(cx: &mut Checker, left: Side, right: Side, message: &str) -> Inferred<Dim> {
    try_same_size(cx, left, right, message).map_err(|problem| cx.report(*problem))
}

/// As [`same_size`], but gives the error back, for better help to be added.
pub(super) fn try_same_size(cx: &mut Checker, left: Side, right: Side, message: &str) -> Result<Dim, Box<Diagnostic>> {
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

/// The shape that two tensors must share, but for the size at `except`, which is left as `a` has it.
pub(super) fn same_shape(cx: &mut Checker, a: &Operand, b: &Operand, except: Option<usize>) -> Inferred<Shape> {
    let what = if except.is_some() { "the other sizes to agree" } else { "equal shapes" };
    let found = format!("`{}` needs {what}, found {} and {}", cx.operation, a.shape, b.shape);
    if a.shape.0.len() != b.shape.0.len() || a.shape.run() != b.shape.run() {
        let differ = if a.shape.run().or(b.shape.run()).is_some() { "may differ" } else { "differ" };
        let problem = cx.problem(Code::RankMismatch, format!("{found}, whose ranks {differ}"));
        return cx.fail(cx.cite_type(cx.cite_type(problem, &a.value()), &b.value()));
    }
    let mut shape = a.shape.clone();
    for (position, (left, right)) in shape.0.iter_mut().zip(&b.shape.0).enumerate() {
        if let (Extent::Dim(p), Extent::Dim(q), false) = (left, right, except == Some(position)) {
            *p = same_size(cx, (a, p), (b, q), &format!("{found}: {{left}} is not {{right}}"))?;
        }
    }
    Ok(shape)
}

pub(super) fn is_one(cx: &Checker, extent: &Extent) -> bool {
    extent.as_dim().is_some_and(|dim| cx.proves(dim, Relation::Eq, &Dim::from(1)))
}

fn is_unranked(extent: &Extent) -> bool {
    matches!(extent, Extent::Run(run) if run.name.is_none())
}

/// The shape of an elementwise result.
pub(super) fn elementwise(cx: &mut Checker, operands: &[&Operand]) -> Inferred<Shape> {
    if let [first, rest @ ..] = operands
        && rest.iter().all(|other| other.shape == first.shape || other.shape.is_scalar())
    {
        return Ok(first.shape.clone());
    }
    let shape = common(cx, &operands.iter().map(|operand| (*operand, &operand.shape.0[..])).collect::<Vec<_>>())?;
    if cx.is_written_here() {
        warn_if_all_grow(cx, operands, &shape);
    }
    Ok(shape)
}

/// Broadcasts some of the sizes of each tensor, aligned at their ends.
pub(super) fn common(cx: &mut Checker, parts: &[(&Operand, &[Extent])]) -> Inferred<Shape> {
    let rank = parts.iter().map(|(_, extents)| extents.len()).max().unwrap_or(0);
    let mut reversed = Vec::with_capacity(rank);
    for depth in 1..=rank {
        let mut column = (parts.iter())
            .filter_map(|(owner, extents)| Some((*owner, extents[extents.len().checked_sub(depth)?].clone())));
        let Some((mut a, mut extent)) = column.next() else { break };
        for (b, other) in column {
            match (&extent, &other) {
                _ if extent == other => {}
                (Extent::Dim(_), Extent::Dim(_)) if is_one(cx, &other) => {}
                (Extent::Dim(_), Extent::Dim(_)) if is_one(cx, &extent) => (a, extent) = (b, other),
                (Extent::Dim(p), Extent::Dim(q)) => {
                    let message = format!("{}: {{left}} is not {{right}}", refusal(cx, a, b));
                    let stretched = cx.is_lenient().then(|| onnx::stretched_size(cx, p, q, &message)).flatten();
                    let size = stretched.map_or_else(|| try_same_size(cx, (a, p), (b, q), &message), Ok);
                    extent = Extent::Dim(size.map_err(|problem| cx.report(with_advice(cx, *problem, a, b)))?);
                }
                // From here to the front, only the kernel can line the sizes up.
                _ if is_unranked(&extent) || is_unranked(&other) => {
                    reversed.push(Extent::Run(unknown_run()));
                    return Ok(Shape(reversed.into_iter().rev().collect()));
                }
                _ => {
                    let message = format!("{}: `{extent}` would have to line up with `{other}`", refusal(cx, a, b));
                    let problem = cx.problem(Code::ShapeMismatch, message).help(RUNS);
                    let problem = cx.cite_type(cx.cite_type(problem, &a.value()), &b.value());
                    return cx.fail(with_advice(cx, problem, a, b));
                }
            }
        }
        reversed.push(extent);
    }
    Ok(Shape(reversed.into_iter().rev().collect()))
}

fn refusal(cx: &Checker, a: &Operand, b: &Operand) -> String {
    format!("`{}` cannot broadcast {} against {}", cx.operation, a.shape, b.shape)
}

/// Recognises the usual causes of a mismatch: a dropped axis, and a missing transpose.
fn with_advice(cx: &Checker, problem: Diagnostic, a: &Operand, b: &Operand) -> Diagnostic {
    let (short, long) = if a.shape.0.len() < b.shape.0.len() { (a, b) } else { (b, a) };
    let missing = long.shape.0.len() - short.shape.0.len();
    let mut rest = long.shape.0.iter();
    if missing > 0 && short.shape.0.iter().all(|extent| rest.any(|other| other == extent)) {
        if let Some(&axis) = cx.dropped_axes.get(&cx.made_at(short.ir)) {
            let help = "the reduction dropped an axis: with `keepdims = true` it stays, as 1, and broadcasts";
            return problem.help(help).surround(cx.place(axis), "", ", keepdims = true");
        }
        let help = "shapes line up at their ends: add the missing axis with `none` or `unsqueeze`, \
                    or keep a reduced one with `keepdims = true`";
        let problem = problem.help(help);
        return match long.shape.0.starts_with(&short.shape.0) && short.span != cx.here {
            true => problem.surround(cx.place(short.span), "(", format!(")[...{}]", ", none".repeat(missing))),
            false => problem,
        };
    }
    if missing == 0 && a.shape.0.iter().eq(b.shape.0.iter().rev()) && a.shape.run().is_none() {
        let problem = problem.help("one is the other's transpose");
        return if b.span == cx.here { problem } else { problem.surround(cx.place(b.span), "transpose(", ")") };
    }
    problem
}

/// `[N, 1] - [N]` is seldom meant to be `[N, N]`.
fn warn_if_all_grow(cx: &mut Checker, operands: &[&Operand], result: &Shape) {
    let tensors: Vec<&Operand> = operands.iter().copied().filter(|it| !it.shape.is_scalar()).collect();
    let grows = |operand: &&Operand| {
        let mut own = operand.shape.0.iter().rev();
        result.0.iter().rev().any(|full| own.next().is_none_or(|extent| is_one(cx, extent)) && !is_one(cx, full))
    };
    let ranks_differ = tensors.windows(2).any(|pair| pair[0].shape.0.len() != pair[1].shape.0.len());
    if !ranks_differ || result.0.iter().any(is_unranked) || !tensors.iter().all(grows) {
        return;
    }
    let shapes = listed(tensors.iter().map(|operand| &operand.shape));
    let message = format!("`{}` stretches each of {shapes}, to give {result}", cx.operation);
    let warning = cx.problem(Code::TwoWayBroadcast, message);
    let warning = tensors.iter().fold(warning, |warning, operand| cx.cite_type(warning, &operand.value()));
    cx.warn(warning.help("if that is meant, give them equal ranks with `none`; if not, `squeeze` the axis of size 1"));
}

/// Requires that `x` broadcasts to `target`, which does not stretch. `owner` is the tensor that has its sizes, if any.
pub(super) fn stretches_to(cx: &mut Checker, x: &Operand, target: &Shape, owner: Option<&Operand>) -> Inferred<()> {
    let refusal = format!("`{}` cannot broadcast {} to {target}", cx.operation, x.shape);
    let mut wanted = target.0.iter().rev();
    for extent in x.shape.0.iter().rev() {
        let problem = match (extent, wanted.next()) {
            (_, Some(other)) if extent == other => continue,
            (_, other) if is_unranked(extent) || other.is_some_and(is_unranked) => break,
            (Extent::Dim(_), Some(Extent::Dim(q))) if is_one(cx, extent) || *q == unknown_size() => continue,
            (Extent::Dim(p), Some(Extent::Dim(q))) => {
                let message = format!("{refusal}: {{left}} is not {{right}}");
                let stretches = cx.is_lenient() && onnx::stretch_to(cx, p, q, &message);
                if stretches || cx.equate(p, q, Code::ShapeMismatch, &message).is_some() {
                    continue;
                }
                let problem = cx.problem(Code::ShapeMismatch, format!("{refusal}: {p} is not {q}"));
                let problem = cx.cite_size(problem, &x.value(), p);
                owner.into_iter().fold(problem, |problem, owner| cx.cite_size(problem, &owner.value(), q))
            }
            (_, Some(other)) => {
                let message = format!("{refusal}: `{extent}` would have to line up with `{other}`");
                cx.problem(Code::ShapeMismatch, message).help(RUNS)
            }
            (_, None) => cx.problem(Code::RankMismatch, format!("{refusal}, which has fewer axes")),
        };
        return cx.fail(cx.cite_type(problem, &x.value()));
    }
    Ok(())
}
