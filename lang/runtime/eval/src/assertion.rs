//! `assert` and `assert_close`.

use cg_ir::Primitive;
use cg_kernels::{Context, Number, Tensor};
use cg_source::Code;
use cg_types::{DType, spelled_type};
use smallvec::smallvec;

use crate::Value;
use crate::failure::{Failure, Outcome};
use crate::value::index_of;

/// `details` are the further inputs of [`cg_ir::Effect::Assert`].
pub(crate) fn all_true(condition: &Tensor, details: &[Value]) -> Outcome<()> {
    let mut failures = condition.numbers().enumerate().filter(|(_, truth)| *truth == Number::Bool(false));
    let Some((first, _)) = failures.next() else { return Ok(()) };
    let message = details.first().and_then(|message| message.as_text().ok());
    let mut text = message.map_or("assertion failed".to_owned(), |message| format!("assertion failed: {message}"));
    if condition.rank() > 0 {
        let (count, position) = (1 + failures.count(), index_of(first, condition.shape()));
        text += &format!(" (false in {count} of {} places, first at {position:?})", condition.len());
    }
    if let [_, left, right] = details
        && let [Some(left), Some(right)] = [left, right].map(|it| element_at(it, &index_of(first, condition.shape())))
    {
        text += &format!("; it compared {left} with {right}");
    }
    Err(Failure::new(Code::AssertionFailed, text))
}

/// What an operand has at an index of the shape that it was broadcast to.
fn element_at(operand: &Value, index: &[usize]) -> Option<String> {
    let Value::Tensor(tensor) = operand else { return operand.as_text().ok().map(|text| format!("{text:?}")) };
    let own = index.get(index.len().checked_sub(tensor.rank())?..)?.iter().zip(tensor.shape());
    Some(shown(tensor.get(&Vec::from_iter(own.map(|(&at, &size)| at.min(size - 1))))?, tensor.dtype()))
}

/// As NumPy's `assert_allclose`: `|actual - expected| <= atol + rtol * |expected|`, and NaN is close to NaN.
pub(crate) fn all_close(context: &Context, actual: Tensor, expected: Tensor, rtol: f64, atol: f64) -> Outcome<()> {
    let (actual, expected) = broadcast(context, actual, expected)?;
    let mut count = 0;
    let mut worst: Option<(f64, usize, Number, Number)> = None;
    for (index, (a, b)) in actual.numbers().zip(expected.numbers()).enumerate() {
        let (difference, scale) = distance(a, b);
        if difference == 0.0 || (difference.is_finite() && difference <= atol + rtol * scale) {
            continue;
        }
        count += 1;
        if worst.is_none_or(|(greatest, ..)| difference > greatest) {
            worst = Some((difference, index, a, b));
        }
    }
    let Some((_, index, a, b)) = worst else { return Ok(()) };
    let values = format!("found {}, but expected {}", shown(a, actual.dtype()), shown(b, expected.dtype()));
    let place = match (actual.rank(), count) {
        (0, _) => String::new(),
        (_, 1) => format!(" at {:?}", index_of(index, actual.shape())),
        _ => format!(" in {count} of {} places, most at {:?}", actual.len(), index_of(index, actual.shape())),
    };
    let message = format!("the values differ{place}: {values} (rtol = {rtol:?}, atol = {atol:?})");
    Err(Failure::new(Code::AssertionFailed, message))
}

fn broadcast(context: &Context, a: Tensor, b: Tensor) -> Outcome<(Tensor, Tensor)> {
    let size =
        |tensor: &Tensor, from_end: usize| tensor.shape().iter().rev().nth(from_end).map_or(1, |&size| size as i64);
    let sizes = (0..a.rank().max(b.rank())).rev().map(|from_end| match (size(&a, from_end), size(&b, from_end)) {
        (1, size) | (size, 1) => Some(size),
        (size, other) => (size == other).then_some(size),
    });
    let Some(sizes) = sizes.collect::<Option<Vec<i64>>>() else {
        let (found, expected) = (spelled_type(a.dtype(), a.shape()), spelled_type(b.dtype(), b.shape()));
        let message = format!("the shapes differ: found `{found}`, but expected `{expected}`");
        return Err(Failure::new(Code::AssertionFailed, message));
    };
    let shape = Tensor::from_slice(&[sizes.len()], &sizes)?;
    let stretch = |tensor: Tensor| {
        let dtype = tensor.dtype();
        cg_kernels::run(context, &Primitive::Broadcast, smallvec![tensor, shape.clone()], dtype)
    };
    Ok((stretch(a)?, stretch(b)?))
}

/// How far `actual` is from `expected`, which is never NaN, and the magnitude of `expected`.
fn distance(actual: Number, expected: Number) -> (f64, f64) {
    let real = |a: f64, b: f64| match (a.is_nan(), b.is_nan()) {
        (false, false) if a != b => (a - b).abs(),
        (a_is_nan, b_is_nan) if a_is_nan != b_is_nan => f64::INFINITY,
        _ => 0.0,
    };
    match (actual, expected) {
        (Number::Int(a), Number::Int(b)) => (a.abs_diff(b) as f64, b.unsigned_abs() as f64),
        (Number::Complex(a, i), Number::Complex(b, j)) => (real(a, b).hypot(real(i, j)), b.hypot(j)),
        (a, b) => (real(a.to_f64(), b.to_f64()), b.to_f64().abs()),
    }
}

/// With the fewest digits that tell it from its neighbours.
fn shown(number: Number, dtype: DType) -> String {
    let float = |value: f64| {
        if dtype.real() == DType::F64 { format!("{value:?}") } else { format!("{:?}", value as f32) }.to_lowercase()
    };
    match number {
        Number::Bool(value) => value.to_string(),
        Number::Int(value) => value.to_string(),
        Number::Float(value) => float(value),
        Number::Complex(real, imaginary) => {
            format!("{}{}{}j", float(real), if imaginary < 0.0 { "-" } else { "+" }, float(imaginary.abs()))
        }
    }
}
