//! Arithmetic on literals and dims, which is done when checking so that the result still adapts to its context.
//!
//! Integers are exact and floats are `f64`. What cannot be folded becomes a scalar node, and adapts all the same.

use cg_ir::{BinaryOp, Primitive, UnaryOp, ValueId};
use cg_source::{Code, limits};
use cg_types::{Condition, DType, Dim, DimFault, Relation, Shape, Storage};

use crate::context::{Context, Inferred, Known, Number, Value};

/// `op` on two values that adapt, or `None` where the kernel has to do it.
pub(super) fn binary(cx: &mut Context, op: BinaryOp, left: &Value, right: &Value) -> Inferred<Option<Value>> {
    let Some((pairs, shape)) = paired(left, right) else { return Ok(None) };
    let negative_power = op == BinaryOp::Pow && pairs.iter().any(|(_, b)| b.as_integer().is_some_and(|b| b < 0));
    let float = Value::default_float([left, right]).or((op == BinaryOp::Div || negative_power).then_some(Storage::F32));
    let is_float = float.is_some();
    if is_float && matches!(op, BinaryOp::FloorDiv | BinaryOp::Mod) && !shape.is_scalar() {
        return Ok(None);
    }
    let fold = |&(a, b): &(&Number, &Number)| if is_float { floats(cx, op, a, b) } else { integers(cx, op, a, b) };
    let numbers = pairs.iter().map(fold).collect::<Inferred<_>>()?;
    Ok(literal(cx, numbers, shape, float.unwrap_or(Storage::I64)))
}

/// `op` on a value that adapts, or `None` where the kernel has to do it.
pub(super) fn unary(cx: &mut Context, op: UnaryOp, x: &Value) -> Inferred<Option<Value>> {
    let (Some(numbers), Some(shape)) = (plain_numbers(x), x.shape()) else { return Ok(None) };
    if !has_fraction(x) {
        let whole = |number: &Number| match number {
            Number::Int(dim) if dim.as_constant().is_none() => op.of_dim(dim).map(Number::Int),
            constant => op.of_integer(constant.as_integer()?).map(Number::integer),
        };
        if let Some(numbers) = numbers.iter().map(whole).collect() {
            return Ok(literal(cx, numbers, shape, Storage::I64));
        }
    }
    // A minus sign is part of a literal.
    let is_kept = cx.is_under_nofold() && op != UnaryOp::Neg;
    let folded = |value: f64| op.of_float(value).filter(|&result| !is_kept && !is_trapped(result, &[value]));
    let fold = |number: &Number| match number.as_float().and_then(folded) {
        Some(result) => Ok(Number::Float(result)),
        None => Ok(Number::Real(scalar_node(cx, Primitive::Unary(op), &[number], &Storage::F64)?.1)),
    };
    match op {
        UnaryOp::Not | UnaryOp::IsNan | UnaryOp::IsInf | UnaryOp::Real | UnaryOp::Imag | UnaryOp::Conj => Ok(None),
        UnaryOp::Erf if !x.is_scalar() => Ok(None),
        _ => numbers
            .iter()
            .map(fold)
            .collect::<Inferred<_>>()
            .map(|numbers| literal(cx, numbers, shape, Value::default_float([x]).unwrap_or(Storage::F32))),
    }
}

/// The known elements of `op` on two `i64` values, at least one of which is in the IR.
pub(super) fn propagate_binary(cx: &mut Context, op: BinaryOp, left: &Value, right: &Value) -> Inferred<Known> {
    let (left, right) = (symbolic(cx, left)?, symbolic(cx, right)?);
    let Some((pairs, _)) = paired(&left, &right) else { return Ok(Known::Nothing) };
    Ok(known(pairs.into_iter().map(|pair| match pair {
        (Number::Int(a), Number::Int(b)) => op.of_dims(a, b),
        _ => None,
    })))
}

pub(super) fn propagate_unary(cx: &mut Context, op: UnaryOp, x: &Value) -> Inferred<Known> {
    let x = symbolic(cx, x)?;
    let Some(numbers) = plain_numbers(&x) else { return Ok(Known::Nothing) };
    Ok(known(numbers.iter().map(|number| if let Number::Int(dim) = number { op.of_dim(dim) } else { None })))
}

/// `value`, with a variable for its number if it is a scalar computed from data.
fn symbolic(cx: &mut Context, value: &Value) -> Inferred {
    if value.is_scalar() && value.numbers().is_none() {
        return Ok(Value::dim(cx.integer(value)?, value.span));
    }
    Ok(value.clone())
}

pub(super) fn known(dims: impl ExactSizeIterator<Item = Option<Dim>>) -> Known {
    if dims.len() > limits::RANK {
        return Known::Nothing;
    }
    let numbers: Option<_> = dims.map(|dim| dim.filter(|dim| dim.fault().is_none()).map(Number::Int)).collect();
    numbers.map_or(Known::Nothing, Known::Numbers)
}

pub(super) fn has_fraction(value: &Value) -> bool {
    Value::default_float([value]).is_some()
}

fn plain_numbers(value: &Value) -> Option<&[Number]> {
    value.numbers().filter(|numbers| !numbers.iter().any(|number| matches!(number, Number::Run(_))))
}

/// The numbers of two values side by side, where their shapes are equal or one is a scalar.
fn paired<'a>(left: &'a Value, right: &'a Value) -> Option<(Vec<(&'a Number, &'a Number)>, &'a Shape)> {
    match (plain_numbers(left)?, plain_numbers(right)?) {
        (all, [one]) if right.is_scalar() => Some((all.iter().map(|each| (each, one)).collect(), left.shape()?)),
        ([one], all) if left.is_scalar() => Some((all.iter().map(|each| (one, each)).collect(), right.shape()?)),
        (a, b) if left.shape() == right.shape() => Some((a.iter().zip(b).collect(), left.shape()?)),
        _ => None,
    }
}

/// `None` for a tensor that has outgrown its type: it overflows in the kernel, as any other tensor would.
fn literal(cx: &Context, numbers: Vec<Number>, shape: &Shape, storage: Storage) -> Option<Value> {
    let overflows = |number: &Number| matches!(number, Number::Float(value) if !DType::F32.holds(*value));
    if !shape.is_scalar() && storage == Storage::F32 && numbers.iter().any(overflows) {
        return None;
    }
    Some(Value::literal(numbers.into(), shape.clone(), cx.here).defaulting_to(storage))
}

fn scalar_node(cx: &mut Context, op: Primitive, numbers: &[&Number], storage: &Storage) -> Inferred<(Value, ValueId)> {
    let mut inputs = Vec::new();
    for &number in numbers {
        let input = cx.adapt(&Value::number(number.clone(), cx.here), storage)?;
        inputs.push(cx.ir(&input)?);
    }
    let result = cx.primitive(op, inputs, storage.clone(), Shape::default())?;
    let ir = cx.ir(&result)?;
    Ok((result, ir))
}

fn floats(cx: &mut Context, op: BinaryOp, left: &Number, right: &Number) -> Inferred<Number> {
    let folded = |(a, b)| op.of_floats(a, b).filter(|&result| !is_trapped(result, &[a, b]));
    match left.as_float().zip(right.as_float()).and_then(folded).filter(|_| !cx.is_under_nofold()) {
        Some(result) => Ok(Number::Float(result)),
        None => Ok(Number::Real(scalar_node(cx, Primitive::Binary(op), &[left, right], &Storage::F64)?.1)),
    }
}

/// An operation that makes a NaN or an infinity out of finite numbers is left to the run, where `--trap-nan` sees it.
fn is_trapped(result: f64, operands: &[f64]) -> bool {
    !result.is_finite() && operands.iter().all(|operand| operand.is_finite())
}

fn integers(cx: &mut Context, op: BinaryOp, left: &Number, right: &Number) -> Inferred<Number> {
    if let (BinaryOp::FloorDiv | BinaryOp::Mod, Number::Int(divisor)) = (op, right) {
        let nonzero = Condition::new(divisor.clone(), Relation::Ne, Dim::from(0));
        cx.require(nonzero, Code::DivisionByZero, "division by zero")?;
    }
    let undecided = right.as_integer().is_some_and(|b| match op {
        BinaryOp::FloorDiv | BinaryOp::Mod => b == 0,
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => b < 0,
        _ => false,
    });
    if let (Some(a), Some(b), false) = (left.as_integer(), right.as_integer(), undecided) {
        let overflow = || cx.problem(Code::LiteralOutOfRange, "this arithmetic overflows every integer type");
        let result = op.of_integers(a, b).ok_or_else(overflow).map_err(|problem| cx.report(problem))?;
        // The operation is kept, though types may need its result now.
        if cx.is_under_nofold() && [a, b, result].iter().all(|&number| i64::try_from(number).is_ok()) {
            scalar_node(cx, Primitive::Binary(op), &[left, right], &Storage::I64)?;
        }
        return Ok(Number::integer(result));
    }
    if let (Number::Int(a), Number::Int(b)) = (left, right)
        && let Some(dim) = op.of_dims(a, b)
    {
        match dim.fault() {
            None => return Ok(Number::Int(dim)),
            Some(DimFault::Overflow) => cx.refuse_fault(&dim)?,
            Some(DimFault::TooComplex | DimFault::DivisionByZero) => {}
        }
    }
    if let (Number::Int(a), Number::Int(b)) = (left, right)
        && matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Pow | BinaryOp::ShiftLeft)
        && cx.is_written_here()
    {
        return cx.unchecked_integer(op, a, b).map(Number::Int);
    }
    let (result, _) = scalar_node(cx, Primitive::Binary(op), &[left, right], &Storage::I64)?;
    Ok(Number::Int(cx.integer(&result)?))
}
