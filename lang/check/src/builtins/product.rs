//! The matrix product.

use cg_ir::Primitive;
use cg_source::Diagnostic;
use cg_types::{Dim, Extent, Shape};

use super::domain::{self, Domain};
use super::{argument, broadcast};
use crate::infer::{Checker, Inferred, Operand, Value};

pub(super) fn matmul(cx: &mut Checker, left: &Value, right: &Value) -> Inferred {
    const NEEDED: &str = "a vector, a matrix, or a batch of matrices";
    let [a, b] = domain::tensors(cx, [left, right], Domain::Number, None)?;
    let [outer @ .., Extent::Dim(columns)] = &a.shape.0[..] else { return Err(argument::wrong_rank(cx, &a, NEEDED)) };
    let (batch, rows, last) = match &b.shape.0[..] {
        [Extent::Dim(rows)] => (&[][..], rows, None),
        [batch @ .., Extent::Dim(rows), last @ Extent::Dim(_)] => (batch, rows, Some(last)),
        _ => return Err(argument::wrong_rank(cx, &b, NEEDED)),
    };
    if columns != rows {
        let message = format!(
            "`{}` cannot multiply {} by {}: the inner sizes are {{left}} and {{right}}",
            cx.operation, a.shape, b.shape
        );
        if let Err(problem) = broadcast::try_same_size(cx, (&a, columns), (&b, rows), &message) {
            return cx.fail(with_transpose(cx, *problem, (&a, columns), (&b, rows)));
        }
    }
    let mut shape = match outer {
        // With no batch on the right, it makes no difference whether the left is a vector, a matrix or a batch.
        _ if batch.is_empty() => Shape::new(outer.to_vec()),
        [] => Shape::new(batch.to_vec()),
        [own_batch @ .., own_rows @ Extent::Dim(_)] => {
            let mut shape = broadcast::common(cx, &[(&a, own_batch), (&b, batch)])?;
            shape.0.push(own_rows.clone());
            shape
        }
        _ => return Err(argument::wrong_rank(cx, &a, "a matrix, or a batch of them, before a batch")),
    };
    shape.0.extend(last.cloned());
    cx.primitive(Primitive::MatMul, vec![a.ir, b.ir], a.storage, shape)
}

/// Offers to transpose the side that would then fit.
fn with_transpose(cx: &Checker, problem: Diagnostic, left: (&Operand, &Dim), right: (&Operand, &Dim)) -> Diagnostic {
    let ((a, columns), (b, rows)) = (left, right);
    let (side, operand) = match (&a.shape.0[..], &b.shape.0[..]) {
        (_, [.., _, Extent::Dim(last)]) if last == columns => ("right", b),
        ([.., Extent::Dim(own_rows), _], _) if own_rows == rows => ("left", a),
        _ => return problem,
    };
    let (before, after) =
        if operand.shape.rank() == Some(2) { ("transpose(", ")") } else { ("swapaxes(", ", -1, -2)") };
    let problem = problem.help(format!("the {side} side fits once it is transposed: `{before}…{after}`"));
    if operand.span == cx.here { problem } else { problem.surround(cx.place(operand.span), before, after) }
}
