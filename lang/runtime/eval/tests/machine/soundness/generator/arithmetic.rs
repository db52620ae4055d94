//! Elementwise operations, reductions and products.

use cg_types::DType::{Bool, F32, I64};

use super::size::{Size, replaced};
use super::{Program, Rule, STORAGES, Step, Value};

pub const RULES: &[Rule] =
    &[unary, unary, binary, binary, binary, select, cast, create, reduce, reduce, scan, product, einsum];

fn unary(program: &mut Program, x: &Value) -> Option<Step> {
    const SMOOTH: [&str; 9] = [
        "tanh($x)",
        "sigmoid($x)",
        "gelu($x)",
        "silu($x)",
        "sin($x)",
        "erf($x)",
        "sqrt($x * $x + 1)",
        "$x / 3",
        "$x ** 2",
    ];
    let step = |text| Step::new(text, x.dtype, &x.shape);
    Some(match program.random.usize(..4) {
        _ if !x.is_number() => step("not $x"),
        0 | 1 if x.dtype.is_float() => step(program.pick(&SMOOTH)).rounding(),
        2 => step(program.pick(&["abs($x)", "relu($x)", "clip($x, 1, 3)"])).kinked(),
        _ => step(program.pick(&["$x * 1", "$x + 0", "1 - $x", "$x + $x", "$x * 2", "$x - N"])).rounding(),
    })
}

/// A partner that broadcasts with `x`, the axes at which it must agree, and the shape of the two together.
fn broadcast(program: &mut Program, x: &Value) -> Option<(Value, Vec<usize>, Vec<Size>)> {
    let skipped = if program.random.bool() { 0 } else { program.random.usize(..=x.rank()) };
    let (mut own, mut bound, mut both) = (Vec::new(), Vec::new(), x.shape.clone());
    for size in &mut both[skipped..] {
        if size.text == "1" {
            *size = program.size();
            own.push(size.clone());
        } else if program.random.usize(..4) == 0 {
            own.push(1.into());
        } else {
            bound.push(own.len());
            own.push(size.clone());
        }
    }
    Some((program.partner(x.dtype, &own)?, bound, both))
}

fn binary(program: &mut Program, x: &Value) -> Option<Step> {
    let (y, bound, shape) = broadcast(program, x)?;
    let step = |text| Step::new(text, x.dtype, &shape);
    let step = match program.random.usize(..4) {
        _ if !x.is_number() => step(program.pick(&["$x and $y", "$y or $x", "$x != $y"])),
        0 => step(program.pick(&["maximum($x, $y)", "minimum($y, $x)"])).kinked(),
        1 if x.dtype.is_int() => step(program.pick(&["$x // maximum($y, 1)", "$x % maximum($y, 2)"])),
        1 => step("$x / ($y * $y + 1)").rounding(),
        _ => step(program.pick(&["$x + $y", "$y - $x", "$x * $y", "$x * $y + $x"])).rounding(),
    };
    Some(step.with(y, bound))
}

fn select(program: &mut Program, x: &Value) -> Option<Step> {
    let (y, bound, shape) = broadcast(program, x).filter(|_| x.is_exact && x.is_number())?;
    let (text, dtype) = program.pick(&[("$x < $y", Bool), ("$y == $x", Bool), ("where($x > 0, $x, $y)", x.dtype)]);
    Some(Step::new(text, dtype, &shape).with(y, bound))
}

fn cast(program: &mut Program, x: &Value) -> Option<Step> {
    let dtype = program.pick(&STORAGES);
    // An integer that has wrapped would dwarf all other numbers.
    let source = if x.dtype.is_int() && dtype.is_float() { "$x % 7" } else { "$x" };
    (x.is_exact || dtype.is_float()).then(|| Step::new(format!("cast({source}, {})", dtype.name()), dtype, &x.shape))
}

fn create(program: &mut Program, x: &Value) -> Option<Step> {
    let (a, b) = (program.size(), program.size());
    Some(match program.random.usize(..5) {
        0 => Step::new(format!("arange({a}, {a} + {b})"), I64, &[b]),
        1 => Step::new(format!("eye({a}, {b})"), F32, &[a, b]),
        2 => Step::new(format!("uniform([{a}, {b}], seed = 1)"), F32, &[a, b]),
        3 => Step::new("ones_like($x)", x.dtype, &x.shape),
        _ => Step::new("shape($x)", I64, &[(x.rank() as i64).into()]),
    })
}

fn reduce(program: &mut Program, x: &Value) -> Option<Step> {
    let (axis, written) = program.axis(x)?;
    let (axes, argument) = match program.random.usize(..4) {
        0 => ((0..x.rank()).collect(), "none".to_owned()),
        1 if axis > 0 => (vec![0, axis], format!("[{written}, 0]")),
        _ => (vec![axis], written.to_string()),
    };
    let keeps = program.random.bool();
    let left =
        |(axis, size): (usize, &Size)| if axes.contains(&axis) { keeps.then(|| 1.into()) } else { Some(size.clone()) };
    let shape: Vec<Size> = x.shape.iter().enumerate().filter_map(left).collect();
    let step = |name, dtype| Step::new(format!("{name}($x, axis = {argument}, keepdims = {keeps})"), dtype, &shape);
    let is_filled = axes.iter().all(|&axis| x.shape[axis].least() > 0);
    Some(match program.random.usize(..5) {
        _ if !x.is_number() => step(program.pick(&["any", "all"]), Bool),
        0 if is_filled => step(program.pick(&["max", "min"]), x.dtype).kinked(),
        1 if is_filled && x.is_exact && axes.len() == 1 => step(program.pick(&["argmax", "argmin"]), I64),
        2 if is_filled && x.dtype.is_float() => {
            step(program.pick(&["mean", "variance", "logsumexp"]), x.dtype).rounding()
        }
        _ => step("sum", x.dtype).rounding(),
    })
}

fn scan(program: &mut Program, x: &Value) -> Option<Step> {
    let (_, axis) = program.axis(x).filter(|_| x.is_number())?;
    let step = |name, dtype| Step::new(format!("{name}($x, axis = {axis})"), dtype, &x.shape);
    Some(match program.random.usize(..5) {
        0 => step("sort", x.dtype).kinked(),
        1 if x.is_exact => step("argsort", I64),
        2 => {
            let k = x.shape.last()?.min(&program.size());
            Step::new(format!("top_k($x, {k}).0"), x.dtype, &replaced(&x.shape, x.rank() - 1, &[k])).kinked()
        }
        3 if x.dtype.is_float() => step(program.pick(&["softmax", "log_softmax"]), x.dtype).rounding(),
        _ => step("cumsum", x.dtype).rounding(),
    })
}

fn product(program: &mut Program, x: &Value) -> Option<Step> {
    let (inner, outer) = x.shape.split_last().filter(|_| x.is_number())?;
    let (inner, columns) = (inner.clone(), program.size());
    let wide = [outer, std::slice::from_ref(&columns)].concat();
    let (text, own, bound, shape) = match program.random.usize(..4) {
        0 => ("$x @ $y", vec![inner], 0, outer.to_vec()),
        1 => ("$x @ transpose($y)", vec![columns, inner], 1, wide),
        2 if x.rank() > 2 => ("$x @ $y", [&outer[..x.rank() - 2], &[inner, columns]].concat(), x.rank() - 2, wide),
        _ => ("$x @ $y", vec![inner, columns], 0, wide),
    };
    Some(Step::new(text, x.dtype, &shape).rounding().with(program.partner(x.dtype, &own)?, [bound]))
}

fn einsum(program: &mut Program, x: &Value) -> Option<Step> {
    let (axis, _) = program.axis(x).filter(|_| x.is_number())?;
    let (letters, new) = (&"abcde"[..x.rank()], program.size());
    let y = program.partner(x.dtype, &[new.clone(), x.shape[axis].clone()])?;
    let mut kept: Vec<(char, Size)> = letters.chars().zip(x.shape.clone()).chain([('z', new)]).collect();
    kept.retain(|_| program.random.usize(..3) > 0);
    program.random.shuffle(&mut kept);
    let (output, shape): (String, Vec<Size>) = kept.into_iter().unzip();
    let equation = format!("\"{letters},z{}->{output}\"", &letters[axis..=axis]);
    Some(Step::new(format!("einsum({equation}, $x, $y)"), x.dtype, &shape).rounding().with(y, [1]))
}
