//! Operations that move elements and compute none.

use cg_types::DType::{Bool, I64};

use super::size::{Size, listed, replaced};
use super::{Program, Rule, Step, Value};

pub const RULES: &[Rule] = &[reshape, refold, transpose, stretch, slice, slice, index, join, join];

fn reshape(program: &mut Program, x: &Value) -> Option<Step> {
    let (start, written) = program.axis(x)?;
    let end = program.random.usize(start..=x.rank());
    let merged = [&x.shape[..start], &[Size::product(&x.shape[start..end])], &x.shape[end..]].concat();
    let mut sizes: Vec<String> = merged.iter().map(Size::to_string).collect();
    if program.random.bool() && Size::product(&replaced(&merged, start, &[])).least() > 0 {
        sizes[start] = "-1".to_owned();
    }
    Some(match x.shape[start].text == "1" {
        true => Step::new(format!("squeeze($x, {written})"), x.dtype, &replaced(&x.shape, start, &[])),
        false => Step::new(format!("reshape($x, [{}])", sizes.join(", ")), x.dtype, &merged),
    })
}

/// Gives a flat partner the shape of `x`, whose count is written in another order.
fn refold(program: &mut Program, x: &Value) -> Option<Step> {
    let mut sizes = x.shape.clone();
    program.random.shuffle(&mut sizes);
    let y = program.partner(x.dtype, &[Size::product(&sizes)])?;
    let shape = [&[2.into()], &x.shape[..]].concat();
    Some(Step::new("stack([$x, reshape($y, shape($x))])", x.dtype, &shape).with(y, [0]))
}

fn transpose(program: &mut Program, x: &Value) -> Option<Step> {
    let mut axes: Vec<usize> = (0..x.rank()).collect();
    program.random.shuffle(&mut axes);
    let shape: Vec<Size> = axes.iter().map(|&axis| x.shape[axis].clone()).collect();
    (x.rank() > 1).then(|| Step::new(format!("transpose($x, [{}])", listed(axes)), x.dtype, &shape))
}

fn stretch(program: &mut Program, x: &Value) -> Option<Step> {
    let ((axis, written), by) = (program.axis(x)?, program.size());
    let along =
        |size: &Size, other: i64| listed(replaced(&vec![other.into(); x.rank()], axis, std::slice::from_ref(size)));
    let size = x.shape[axis].clone();
    let (text, sizes) = match program.random.usize(..6) {
        0 => (format!("tile($x, [{}])", along(&by, 1)), vec![size * by]),
        1 => (format!("repeat($x, {by}, axis = {written})"), vec![by * size]),
        2 if x.is_number() => {
            (format!("pad($x, [{}], [{}], 1)", along(&by, 0), along(&1.into(), 0)), vec![by + size + 1])
        }
        3 => (format!("flip($x, {written})"), vec![size]),
        4 if x.rank() > 1 => (program.pick(&["tril($x)", "triu($x, 1)"]).to_owned(), vec![size]),
        _ => {
            let sizes = vec![by, size];
            (format!("broadcast_to(unsqueeze($x, {axis}), [{}])", listed(replaced(&x.shape, axis, &sizes))), sizes)
        }
    };
    Some(Step::new(text, x.dtype, &replaced(&x.shape, axis, &sizes)))
}

fn slice(program: &mut Program, x: &Value) -> Option<Step> {
    let ((axis, _), other, step) = (program.axis(x)?, program.size(), program.random.i64(1..4));
    let size = x.shape[axis].clone();
    let (half, cut) = (size.clone() / 2, size.min(&other));
    let (range, length) = match program.random.usize(..7) {
        0 => (format!("::{step}"), (size + (step - 1)) / step),
        1 => (format!("::-{step}"), (size + (step - 1)) / step),
        2 => (format!("{half}:"), size - half),
        3 => (format!(":{cut}"), cut),
        4 => (format!("{other}:"), size - other),
        5 if size.least() > 1 => ("1:-1".to_owned(), size - 2),
        _ => (format!("{cut}:{size}:{step}"), (size - cut + (step - 1)) / step),
    };
    Some(Step::new(format!("$x[{}{range}]", ":, ".repeat(axis)), x.dtype, &replaced(&x.shape, axis, &[length])))
}

fn index(program: &mut Program, x: &Value) -> Option<Step> {
    let (axis, written) = program.axis(x)?;
    let (size, before) = (&x.shape[axis], ":, ".repeat(axis));
    let (text, sizes) = match program.random.usize(..4) {
        0 if x.is_number() => {
            let mask = program.partner(Bool, &x.shape[..1])?.name;
            return Some(Step::new(format!("sum($x[{mask}], axis = 0)"), x.dtype, &x.shape[1..]).rounding());
        }
        _ if size.least() == 0 => (format!("$x[{before}none]"), vec![1.into(), size.clone()]),
        1 => (
            format!("$x[{before}{}]", program.pick(&["0".to_owned(), "-1".to_owned(), format!("{size} // 2")])),
            vec![],
        ),
        _ => {
            let sizes = vec![program.size()];
            (format!("take($x, {} % {size}, axis = {written})", program.partner(I64, &sizes)?.name), sizes)
        }
    };
    Some(Step::new(text, x.dtype, &replaced(&x.shape, axis, &sizes)))
}

fn join(program: &mut Program, x: &Value) -> Option<Step> {
    let ((axis, written), other) = (program.axis(x)?, program.size());
    let size = x.shape[axis].clone();
    if program.random.usize(..4) == 0 {
        let (y, shape) = (program.partner(x.dtype, &x.shape)?, replaced(&x.shape, axis, &[3.into(), size]));
        return Some(Step::new(format!("stack([$x, $y, $x], axis = {axis})"), x.dtype, &shape).with(y, 0..x.rank()));
    }
    let y = program.partner(x.dtype, &replaced(&x.shape, axis, std::slice::from_ref(&other)))?;
    let text = match program.random.bool() {
        true => format!("concat([$x, $y], axis = {written})"),
        false => format!("split(concat([$y, $y, $x, $x], axis = {written}), 2, axis = {written}).1"),
    };
    let step = Step::new(text, x.dtype, &replaced(&x.shape, axis, &[size + other]));
    Some(step.with(y, (0..x.rank()).filter(|&other| other != axis)))
}
