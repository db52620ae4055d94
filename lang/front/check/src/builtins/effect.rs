//! The operations that have an effect and no result.

use cg_ir::{Check, Effect, Op, rules};
use cg_types::{Class, DType, Storage};

use super::argument::Target;
use super::domain::{self, Domain};
use super::rule::{self, Argument};
use super::{convert, grow, text};
use crate::context::{Context, Inferred, Known, Number, Operand, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("print", [end, ..]) => text::string(cx, end, "its `end`").and_then(|_| effect(cx, Effect::Print, args)),
        ("assert", [condition, message]) => assert(cx, condition, message),
        ("assert_close", [a, b, rtol, atol, message]) => assert_close(cx, a, b, [rtol, atol], message),
        _ => return None,
    })
}

fn effect(cx: &mut Context, effect: Effect, values: &[Value]) -> Inferred {
    let inputs = values.iter().map(|value| cx.ir(value)).collect::<Inferred<_>>()?;
    Ok(cx.effect(Op::Effect(effect), inputs))
}

fn assert(cx: &mut Context, condition: &Value, message: &Value) -> Inferred {
    let condition = domain::tensor(cx, condition, Domain::Bool)?.value();
    let compared = cx.comparison.filter(|[result, ..]| cx.is_written_here() && Some(*result) == condition.ir);
    let mut inputs = vec![cx.ir(&condition)?];
    if !message.is_none() || compared.is_some() {
        inputs.push(message_ir(cx, message)?);
    }
    inputs.extend(compared.iter().flat_map(|[_, operands @ ..]| operands));
    Ok(cx.effect(Op::Effect(Effect::Assert), inputs))
}

fn message_ir(cx: &mut Context, message: &Value) -> Inferred<cg_ir::ValueId> {
    if message.is_none() { cx.ir(message) } else { text::string(cx, message, "its message") }
}

fn assert_close(
    cx: &mut Context,
    actual: &Value,
    expected: &Value,
    tolerances: [&Value; 2],
    message: &Value,
) -> Inferred {
    if actual.shape().is_none()
        && let Some((actual, expected)) = cx.parts(actual)?.zip(cx.parts(expected)?)
        && actual.len() == expected.len()
    {
        for (actual, expected) in actual.iter().zip(&expected) {
            assert_close(cx, actual, expected, tolerances, message)?;
        }
        return Ok(Value::unit(cx.here));
    }
    let [a, b] = domain::tensors(cx, [actual, expected], Domain::Any, Some(&exact_storage([actual, expected])))?;
    let (a, b) = (shaped_like(cx, &a, &b)?, shaped_like(cx, &b, &a)?);
    if a.shape != b.shape && (a.shape.is_unranked() || b.shape.is_unranked()) {
        let inputs = vec![a.ir, cx.shape_ir(&b.shape)?];
        cx.effect(Op::Check(Check::Shape { run: None, wanted: b.ty().to_string() }), inputs);
    } else {
        rule::solve(cx, &Argument::tensors([&a, &b]), |inputs, solver| rules::common(inputs, None, solver))?;
    }
    let [rtol, atol] = tolerances;
    let (rtol, atol) = (convert::scalar(cx, rtol, &Storage::F64)?, convert::scalar(cx, atol, &Storage::F64)?);
    let mut inputs = vec![a.ir, b.ir, cx.ir(&rtol)?, cx.ir(&atol)?];
    inputs.extend((!message.is_none()).then(|| message_ir(cx, message)).transpose()?);
    Ok(cx.effect(Op::Effect(Effect::AssertClose), inputs))
}

/// The storage in which two literals keep all their digits, or else the most.
fn exact_storage(literals: [&Value; 2]) -> Storage {
    let holds = |dtype: DType| {
        let fits = |number: &Number| match number {
            Number::Big(integer) => dtype == DType::U64 && u64::try_from(*integer).is_ok(),
            Number::Int(dim) => dtype == DType::I64 || dim.as_constant().is_some_and(|integer| integer >= 0),
            _ => true,
        };
        literals.iter().all(|literal| match &literal.known {
            _ if !literal.storage().is_some_and(|storage| storage.is(Class::Int)) => false,
            Known::Numbers(numbers) => numbers.iter().all(fits),
            _ => true,
        })
    };
    Storage::Element([DType::I64, DType::U64].into_iter().find(|&dtype| holds(dtype)).unwrap_or(DType::F64))
}

/// A scalar, which stands for every element, in the shape of `other`; any other tensor as it is.
fn shaped_like(cx: &mut Context, x: &Operand, other: &Operand) -> Inferred<Operand> {
    if !x.shape.is_scalar() || other.shape.is_scalar() {
        return Ok(x.clone());
    }
    grow::stretched(cx, x, Target { shape: other.shape.clone(), vector: None })
}
