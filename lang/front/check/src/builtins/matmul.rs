//! The matrix product.

use cg_ir::Primitive;
use cg_source::Diagnostic;
use cg_types::{Extent, Relation};

use super::domain::{self, Domain};
use super::rule::{self, Argument};
use crate::context::{Context, Inferred, Operand, Value};

pub(super) fn matmul(cx: &mut Context, left: &Value, right: &Value) -> Inferred {
    let [a, b] = domain::tensors(cx, [left, right], Domain::Number, None)?;
    match rule::try_solve(cx, &Argument::tensors([&a, &b]), |inputs, solver| Primitive::MatMul.shape(inputs, solver)) {
        Ok(shape) => cx.primitive(Primitive::MatMul, vec![a.ir, b.ir], a.storage, shape),
        Err(problem) => cx.fail(with_transpose(cx, *problem, &a, &b)),
    }
}

/// Where the inner sizes differ, offers to transpose the side that would then fit.
fn with_transpose(cx: &Context, problem: Diagnostic, a: &Operand, b: &Operand) -> Diagnostic {
    let ([.., Extent::Dim(columns)], [Extent::Dim(rows)] | [.., Extent::Dim(rows), _]) =
        (&a.shape.0[..], &b.shape.0[..])
    else {
        return problem;
    };
    let (side, operand) = match (&a.shape.0[..], &b.shape.0[..]) {
        _ if cx.proves(columns, Relation::Eq, rows) => return problem,
        (_, [.., _, Extent::Dim(last)]) if last == columns => ("right", b),
        (_, [Extent::Dim(first), _, _, ..]) if first == columns => {
            return problem.help("`transpose` reverses all the axes; `swapaxes(…, -1, -2)` swaps only the last two");
        }
        ([.., Extent::Dim(own_rows), _], _) if own_rows == rows => ("left", a),
        _ => return problem,
    };
    let (before, after) =
        if operand.shape.rank() == Some(2) { ("transpose(", ")") } else { ("swapaxes(", ", -1, -2)") };
    let problem = problem.help(format!("the {side} side fits once it is transposed: `{before}…{after}`"));
    if operand.span == cx.here { problem } else { problem.surround(cx.span_of(operand.span), before, after) }
}
