//! Comparisons. One of constants is decided when checking, and one of `i64` scalars tells a branch about its dims.

use std::cmp::Ordering;

use cg_ir::{BinaryOp, Primitive};
use cg_source::Code;
use cg_types::{Condition, Relation, Shape, Storage, Type};

use super::domain::{self, Domain};
use super::{broadcast, fold};
use crate::context::{Context, Inferred, Known, Number, Test, Value};

pub(super) fn compare(cx: &mut Context, op: BinaryOp, left: &Value, right: &Value) -> Inferred {
    let relation = op.relation().expect("a comparison");
    let is_equality = matches!(relation, Relation::Eq | Relation::Ne);
    if is_equality && (left.is_none() || right.is_none()) {
        return Ok(Value::truth((left.is_none() == right.is_none()) == (relation == Relation::Eq), cx.here));
    }
    if is_equality && (is_text(left) || is_text(right)) {
        return texts(cx, op, left, right);
    }
    let decided = constants(relation, left, right);
    if let Some(outcome) = decided.filter(|_| left.ir.is_none() && right.ir.is_none()) {
        return Ok(Value::truth(outcome, cx.here));
    }
    let context = (fold::has_fraction(left) || fold::has_fraction(right)).then_some(&Storage::F64);
    let [a, b] = domain::tensors(cx, [left, right], if is_equality { Domain::Any } else { Domain::Ordered }, context)?;
    let result = broadcast::binary(cx, op, &a, &b, &Storage::BOOL)?;
    cx.comparison = result.ir.map(|result| [result, a.ir, b.ir]);
    let known = match decided {
        Some(outcome) => Value::truth(outcome, cx.here).known,
        None if a.storage == Storage::I64 && result.is_scalar() => {
            Test::of(Condition::new(cx.integer(left)?, relation, cx.integer(right)?))
        }
        None => Known::Nothing,
    };
    Ok(result.with_known(known))
}

fn constants(relation: Relation, left: &Value, right: &Value) -> Option<bool> {
    let order = match (left.as_number()?, right.as_number()?) {
        (Number::Bool(a), Number::Bool(b)) => Some(a.cmp(b)),
        (a, b) => match a.as_integer().zip(b.as_integer()) {
            Some((a, b)) => Some(a.cmp(&b)),
            None => a.as_float()?.partial_cmp(&b.as_float()?),
        },
    };
    Some(order.map_or(relation == Relation::Ne, |order: Ordering| relation.holds(order as i64, 0)))
}

fn is_text(value: &Value) -> bool {
    matches!(value.storage().map(Storage::base), Some(Storage::String | Storage::Address))
}

fn texts(cx: &mut Context, op: BinaryOp, left: &Value, right: &Value) -> Inferred {
    let element = |value: &Value| value.ty.map_storages(&|storage| storage.base().clone());
    let (a, b): (Type, Type) = (element(left), element(right));
    if a != b {
        let message = format!("`{}` cannot compare {} with {}", cx.operation, left.described(), right.described());
        let problem = cx.problem(Code::StorageMismatch, message);
        return cx.fail(cx.cite_storage(cx.cite_storage(problem, left), right));
    }
    if let Some((a, b)) = left.as_text().zip(right.as_text()) {
        return Ok(Value::truth((a == b) == (op == BinaryOp::Eq), cx.here));
    }
    let (a, b) = (cx.ir(left)?, cx.ir(right)?);
    let result = cx.primitive(Primitive::Binary(op), vec![a, b], Storage::BOOL, Shape::default())?;
    cx.comparison = result.ir.map(|result| [result, a, b]);
    Ok(result)
}
