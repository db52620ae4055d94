//! Calls of generic graphs, loops and branches.

use std::ops::Range;

use cg_types::DType::F32;
use cg_types::Relation;

use super::size::{Size, listed, replaced};
use super::{Program, Rule, Step, Value};

pub const RULES: &[Rule] = &[call, call, for_loop, for_loop, growing_loop, branch, branch, assign, layers, forget];

pub const LIBRARY: &str = "\
storage Score: f32
schema Layer<D> { scale: f32[D], shift: f32[D] }
graph blend<T: num>(a: T[..S], b: T[..S]) -> T[..S] { a * 2 - b }
graph dense<T: num>(x: T[..S, I], w: T[I, O]) -> T[..S, O] { x @ w }
graph joined<T: num>(a: T[..S, A], b: T[..S, B]) { concat([a, blend(b, b)], axis = -1) }
graph heads<T: num>(x: T[..S, D], H: dim) { reshape(x, [..S, H, D // H]) }
graph margin(a: Score[..S], b: f32[..S]) { a - b }
";

fn call(program: &mut Program, x: &Value) -> Option<Step> {
    let last = x.rank().checked_sub(1).filter(|_| x.is_number())?;
    let (size, other) = (x.shape[last].clone(), program.size());
    let ending = |sizes: &[_]| replaced(&x.shape, last, sizes);
    let (text, own, bound, shape) = match program.random.usize(..5) {
        0 => ("dense($x, $y)", vec![size, other.clone()], 0..1, ending(&[other])),
        1 => ("joined($x, $y)", ending(std::slice::from_ref(&other)), 0..last, ending(&[size + other])),
        2 => ("heads(joined($x, $y), H = 3)", ending(&[size.clone() * 2]), 0..last, ending(&[3.into(), size])),
        3 if x.dtype == F32 => ("margin(Score($x), $y)", x.shape.clone(), 0..x.rank(), x.shape.clone()),
        _ => ("blend($x, $y)", x.shape.clone(), 0..x.rank(), x.shape.clone()),
    };
    Some(Step::new(text, x.dtype, &shape).rounding().with(program.partner(x.dtype, &own)?, bound))
}

fn for_loop(program: &mut Program, x: &Value) -> Option<Step> {
    let (rows, count) = (x.shape.first().filter(|_| x.is_number())?, program.size());
    let (setup, own) = match program.random.usize(..4) {
        0 => (format!("for i in range({count}) {{ state = $y - state }}"), &x.shape[..]),
        1 => (format!("for i in range({rows}) {{ state[i] = state[{rows} - 1 - i] + $y }}"), &x.shape[1..]),
        2 => (
            format!("for i in range({rows}) {{ if i % 2 == 0 {{ state += sum($x[:i], axis = 0) * $y }} }}"),
            &x.shape[1..],
        ),
        _ => (format!("var n = {count}; while n > 0 {{ state = blend($y, state); n = n // 2 }}"), &x.shape[..]),
    };
    let step = Step::new("state", x.dtype, &x.shape).after(format!("var state = $x; {setup}"));
    Some(step.rounding().with(program.partner(x.dtype, own)?, bound_axes(own, rows.most() > 0 && count.most() > 0)))
}

fn growing_loop(program: &mut Program, x: &Value) -> Option<Step> {
    let ((rows, rest), count) = (x.shape.split_first()?, program.size());
    let (storage, shape) = (x.dtype.name(), replaced(&x.shape, 0, &[rows.clone() + count.clone()]));
    let declared = listed(["?"].into_iter().chain(rest.iter().map(|size| size.text.as_str())));
    let setup = format!(
        "var grown: {storage}[{declared}] = $x; for i in range({count}) {{ grown = concat([grown, $y[none]]) }}"
    );
    let step = Step::new(format!("grown as {storage}[{}]", listed(&shape)), x.dtype, &shape).after(setup);
    Some(Step {
        stops_gradients: true,
        ..step.with(program.partner(x.dtype, rest)?, bound_axes(rest, count.most() > 0))
    })
}

/// `x` must not see the change.
fn assign(program: &mut Program, x: &Value) -> Option<Step> {
    let (axis, _) = program.axis(x).filter(|_| x.is_number())?;
    let (size, before) = (x.shape[axis].clone(), ":, ".repeat(axis));
    let (range, length) =
        program.pick(&[("::2".to_owned(), (size.clone() + 1) / 2), (format!(":{size} // 2"), size / 2)]);
    let y = program.partner(x.dtype, &replaced(&x.shape, axis, &[length]))?;
    let setup = format!("var state = $x; state[{before}{range}] {} $y", program.pick(&["=", "+=", "*="]));
    Some(Step::new("state - $x", x.dtype, &x.shape).after(setup).rounding().with(y, 0..x.rank()))
}

fn layers(program: &mut Program, x: &Value) -> Option<Step> {
    let width = x.shape.last().filter(|_| x.dtype == F32)?;
    let [y, other] = [(); 2].map(|()| program.partner(F32, std::slice::from_ref(width)));
    let list = format!("[Layer({0}, $y), Layer(-{0}, {0})]", other?.name);
    let setup = format!("var state = $x; for layer in {list} {{ state = tanh(state * layer.scale + layer.shift) }}");
    Some(Step::new("state", F32, &x.shape).after(setup).rounding().with(y?, [0]))
}

/// Goes by way of sizes that only the run knows.
fn forget(program: &mut Program, x: &Value) -> Option<Step> {
    let (storage, unknown) = (x.dtype.name(), program.pick(&["..".to_owned(), listed(vec!["?"; x.rank()])]));
    let text = format!("minimum(vague, vague * 2) as {storage}[{}]", listed(&x.shape));
    x.is_number()
        .then(|| Step::new(text, x.dtype, &x.shape).after(format!("let vague = $x as {storage}[{unknown}]")).kinked())
}

fn branch(program: &mut Program, x: &Value) -> Option<Step> {
    let (a, b) = (program.size(), program.size());
    let (symbol, relation) = program.pick(&[("<", Relation::Lt), ("==", Relation::Eq), (">=", Relation::Ge)]);
    let outcomes: Vec<bool> = a.values.iter().zip(b.values).map(|(&a, b)| relation.holds(a, b)).collect();
    let (text, shape, is_reached) = match (program.random.usize(..3), x.shape.split_first()) {
        // The branch may assume its condition.
        (0, Some((rows, rest))) if rows.most() > 1 => {
            (format!("if {rows} > 1 {{ $x[1] }} else {{ $y }}"), rest, rows.least() <= 1)
        }
        (1, _) if x.is_exact && x.is_number() => ("if any($x > 1) { $y } else { $x }".to_owned(), &x.shape[..], true),
        _ => {
            let goes_both_ways = outcomes.contains(&true) && outcomes.contains(&false);
            (format!("if {a} {symbol} {b} {{ $x }} else {{ $y }}"), &x.shape[..], goes_both_ways)
        }
    };
    Some(Step::new(text, x.dtype, shape).with(program.partner(x.dtype, shape)?, bound_axes(shape, is_reached)))
}

/// Any sizes agree in code that provably never runs.
fn bound_axes(shape: &[Size], is_reached: bool) -> Range<usize> {
    0..if is_reached { shape.len() } else { 0 }
}
