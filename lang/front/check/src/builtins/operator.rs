//! The operators.

use cg_ir::{BinaryOp, UnaryOp};
use cg_source::{Code, Diagnostic};
use cg_syntax::ast;
use cg_types::{Class, Relation, Storage};

use super::domain::{self, Domain};
use super::{broadcast, compare, elementwise, fold, matmul, text};
use crate::context::{Context, Inferred, Known, Number, Test, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("minimum", [a, b]) => arithmetic(cx, BinaryOp::Minimum, a, b),
        ("maximum", [a, b]) => arithmetic(cx, BinaryOp::Maximum, a, b),
        ("min" | "max", [a, b]) => lesser_or_greater(cx, name, a, b),
        _ => return None,
    })
}

/// The primitive for an operator, if it is elementwise.
fn elementwise_op(op: ast::BinaryOp) -> Option<BinaryOp> {
    Some(match op {
        ast::BinaryOp::Add => BinaryOp::Add,
        ast::BinaryOp::Sub => BinaryOp::Sub,
        ast::BinaryOp::Mul => BinaryOp::Mul,
        ast::BinaryOp::Div => BinaryOp::Div,
        ast::BinaryOp::FloorDiv => BinaryOp::FloorDiv,
        ast::BinaryOp::Mod => BinaryOp::Mod,
        ast::BinaryOp::Pow => BinaryOp::Pow,
        ast::BinaryOp::BitAnd | ast::BinaryOp::And => BinaryOp::And,
        ast::BinaryOp::BitOr | ast::BinaryOp::Or => BinaryOp::Or,
        ast::BinaryOp::BitXor => BinaryOp::Xor,
        ast::BinaryOp::ShiftLeft => BinaryOp::ShiftLeft,
        ast::BinaryOp::ShiftRight => BinaryOp::ShiftRight,
        ast::BinaryOp::Eq => BinaryOp::Eq,
        ast::BinaryOp::Ne => BinaryOp::Ne,
        ast::BinaryOp::Lt => BinaryOp::Lt,
        ast::BinaryOp::Le => BinaryOp::Le,
        ast::BinaryOp::Gt => BinaryOp::Gt,
        ast::BinaryOp::Ge => BinaryOp::Ge,
        ast::BinaryOp::MatMul => return None,
    })
}

pub(crate) fn relation(op: ast::BinaryOp) -> Option<Relation> {
    elementwise_op(op)?.relation()
}

pub(crate) fn binary(cx: &mut Context, written: ast::BinaryOp, left: &Value, right: &Value) -> Inferred {
    match elementwise_op(written) {
        None => matmul::matmul(cx, left, right),
        Some(BinaryOp::Add) if text::is_string(left) || text::is_string(right) => {
            text::concat(cx, &[left.clone(), right.clone()])
        }
        Some(op) if op.relation().is_some() => compare::compare(cx, op, left, right),
        Some(op) if matches!(written, ast::BinaryOp::And | ast::BinaryOp::Or) => logical(cx, op, left, right),
        Some(op) => arithmetic(cx, op, left, right),
    }
}

pub(crate) fn prefix(cx: &mut Context, op: ast::UnaryOp, operand: &Value) -> Inferred {
    match op {
        ast::UnaryOp::Neg => elementwise::unary(cx, UnaryOp::Neg, operand),
        ast::UnaryOp::Plus if operand.adapts => Ok(operand.clone()),
        ast::UnaryOp::Plus => {
            let plain = domain::tensor(cx, operand, Domain::Number)?;
            cx.retyped(operand, plain.ty())
        }
        ast::UnaryOp::Invert => elementwise::unary(cx, UnaryOp::Not, operand),
        ast::UnaryOp::Not => {
            if let Some(truth) = operand.as_bool().filter(|_| operand.ir.is_none()) {
                return Ok(Value::truth(!truth, cx.here));
            }
            domain::tensor(cx, operand, Domain::Bool)?;
            elementwise::unary(cx, UnaryOp::Not, operand)
        }
    }
}

pub(super) fn arithmetic(cx: &mut Context, op: BinaryOp, left: &Value, right: &Value) -> Inferred {
    let domain = match op {
        BinaryOp::Div => Domain::Fractional,
        BinaryOp::FloorDiv | BinaryOp::Mod => Domain::Real,
        BinaryOp::Minimum | BinaryOp::Maximum => Domain::Ordered,
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => Domain::Bits,
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => Domain::Integer,
        _ => Domain::Number,
    };
    let folds = |value: &Value| value.adapts && (domain.admits(&Storage::F32) || !fold::has_fraction(value));
    if folds(left)
        && folds(right)
        && let Some(folded) = fold::binary(cx, op, left, right)?
    {
        return Ok(folded);
    }
    if let Some(problem) = integer_mistake(cx, op, left, right) {
        return cx.fail(problem);
    }
    let [a, b] = domain::tensors(cx, [left, right], domain, None)?;
    let result = broadcast::binary(cx, op, &a, &b, &a.storage)?;
    let known = match a.storage {
        Storage::I64 if result.shape().is_some_and(|shape| shape.0.len() <= 1) => {
            fold::propagate_binary(cx, op, left, right)?
        }
        Storage::BOOL if result.is_scalar() && matches!(op, BinaryOp::And | BinaryOp::Or) => {
            Test::both(op == BinaryOp::And, left, right)
        }
        _ => Known::Nothing,
    };
    Ok(result.with_known(known))
}

fn logical(cx: &mut Context, op: BinaryOp, left: &Value, right: &Value) -> Inferred {
    let (a, b) = (domain::tensor(cx, left, Domain::Bool)?, domain::tensor(cx, right, Domain::Bool)?);
    let result = broadcast::binary(cx, op, &a, &b, &Storage::BOOL)?;
    Ok(if result.is_scalar() { result.with_known(Test::both(op == BinaryOp::And, left, right)) } else { result })
}

/// The error for an operation on integers whose result would be a fraction.
fn integer_mistake(cx: &Context, op: BinaryOp, left: &Value, right: &Value) -> Option<Diagnostic> {
    let is_integer = |value: &Value| value.storage().is_some_and(|storage| storage.is(Class::Int));
    let typed = [left, right].into_iter().find(|value| !value.adapts)?;
    if !is_integer(left) || !is_integer(right) {
        return None;
    }
    match op {
        BinaryOp::Div => {
            let mut problem = domain::refusal(cx, typed, Domain::Fractional);
            problem.fix = None;
            let problem = problem.help("`//` divides integers, rounding down; for a fraction, `cast` to a float first");
            let to_cast = [left, right].into_iter().filter(|value| cx.is_written_here() && !value.adapts);
            Some(to_cast.fold(problem, |problem, value| problem.surround(cx.span_of(value.span), "cast(", ", f32)")))
        }
        BinaryOp::Pow if right.adapts && right.as_number()?.as_integer()? < 0 => {
            let problem = cx.problem(Code::StorageMismatch, "an integer has no negative powers");
            Some(cx.offer_conversion(cx.cite_storage(problem, left), left, &Storage::F32))
        }
        _ => None,
    }
}

/// `min(a, b)` and `max(a, b)` are for dims and other scalars; with a tensor, `b` would read as an axis.
pub(super) fn lesser_or_greater(cx: &mut Context, name: &str, a: &Value, b: &Value) -> Inferred {
    if !a.is_scalar() || !b.is_scalar() {
        let problem = cx.diagnostic(Code::BadArguments, b.span, format!("the `axis` of `{name}` must be named"));
        let problem = problem.help(format!("write `axis = …`; to compare element by element, use `{name}imum`"));
        return cx.fail(if b.is_scalar() { problem.surround(cx.span_of(b.span), "axis = ", "") } else { problem });
    }
    if let (Some(Number::Int(x)), Some(Number::Int(y))) = (a.as_number(), b.as_number()) {
        let dim = if name == "min" { x.minimum(y) } else { x.maximum(y) };
        if dim.fault().is_none() {
            let value = Value::dim(dim, cx.here);
            return if a.adapts && b.adapts { Ok(value) } else { cx.materialise(&value) };
        }
    }
    arithmetic(cx, if name == "min" { BinaryOp::Minimum } else { BinaryOp::Maximum }, a, b)
}
