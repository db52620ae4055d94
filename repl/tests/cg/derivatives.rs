//! Every operation's derivatives, in both modes and up to the third order, against finite differences in `f64`.
//! Each also runs batched, against one element at a time.

mod table;
mod top_level;

use std::fs;

use table::{CASES, WITHOUT_SLOPE};

use crate::support::{Sandbox, assert_faultless, repository};

/// `f` maps one vector to another. The point and the directions are generic, so no tie or kink is near.
const CHECKS: &str = "
graph noise(N: dim, seed: i64) -> f64[N] { uniform([N], seed = seed) - 0.5 }
graph loss(p: f64[SIZE]) -> f64 { let y = f(p); sum(sin(y) * noise(shape(y)[0], 1)) }
graph first(p: f64[SIZE]) -> f64[SIZE] { grad(loss(p), p) }
graph second(p: f64[SIZE]) -> f64[SIZE] { grad(sum(first(p) * noise(SIZE, 2)), p) }

test \"derivatives\" {
    let p = noise(SIZE, 3) * 2
    let (u, v) = (noise(SIZE, 2), noise(SIZE, 4))
    let h: f64 = 1e-6
    var slopes: f64[SIZE] = zeros([SIZE])
    for i in range(SIZE) {
        let step = h * one_hot(i, SIZE, dtype = f64)
        slopes[i] = (loss(p + step) - loss(p - step)) / (2 * h)
    }
    assert(any(slopes != 0))
    assert_close(first(p), slopes, rtol = 1e-6, atol = 1e-8)
    assert_close(jvp(f(p), p, v), (f(p + h * v) - f(p - h * v)) / (2 * h), rtol = 1e-6, atol = 1e-8)
    assert_close(second(p), (first(p + h * u) - first(p - h * u)) / (2 * h), rtol = 1e-5, atol = 1e-7)
    assert_close(jvp(first(p), p, u), second(p), rtol = 1e-9, atol = 1e-11)
    assert_close(jvp(second(p), p, v), (second(p + h * v) - second(p - h * v)) / (2 * h), rtol = 1e-4, atol = 1e-6)
}

test \"batched\" {
    let ps = reshape(noise(3 * SIZE, 3) * 2, [3, SIZE])
    let (ys, slopes) = stack([(f(p), first(p)) for p in ps])
    for i in range(3) {
        assert_close(ys[i], f(ps[i]), rtol = 1e-10, atol = 1e-12)
        assert_close(slopes[i], first(ps[i]), rtol = 1e-9, atol = 1e-11)
    }
}

test \"in f32\" {
    let p = cast(noise(SIZE, 3) * 2, f32)
    let y = f(p)
    let wide = first(cast(p, f64))
    let narrow = grad(sum(sin(y) * cast(noise(shape(y)[0], 1), f32)), p)
    assert_close(cast(narrow, f64), wide, rtol = 1e-3, atol = 1e-4 * max(abs(wide)))
}
";

/// `operands` are such as `x[2, 3] s[]`. Each is cut from the one vector.
fn program(operands: &str, body: &str) -> String {
    let (mut size, mut cuts) = (0, String::new());
    for (name, shape) in operands.split_terminator(']').map(|operand| operand.trim().split_once('[').unwrap()) {
        let end = size + shape.split_terminator(',').map(|it| it.trim().parse::<usize>().unwrap()).product::<usize>();
        cuts += &match shape {
            "" => format!("    let {name} = p[{size}]\n"),
            _ => format!("    let {name} = reshape(p[{size}:{end}], [{shape}])\n"),
        };
        size = end;
    }
    let (statements, result) = body.rsplit_once("; ").unwrap_or(("", body));
    let f = format!("graph f<T: float>(p: T[SIZE]) {{\n{cuts}    {statements}\n    reshape({result}, [-1])\n}}");
    format!("dim SIZE = {size}\n{}\n{f}\n{CHECKS}", table::ITEMS)
}

#[test]
fn derivatives_agree_with_finite_differences() {
    let cases: Vec<_> =
        CASES.iter().map(|(operands, body)| (format!("{operands}: {body}"), program(operands, body))).collect();
    assert_faultless(&cases, |_, program| {
        let ran = Sandbox::with(&[("case.cg", program)]).cg(&["test", "case.cg"]);
        (!ran.stdout.contains("3 passed, 0 failed")).then(|| ran.stdout + &ran.stderr).into_iter().collect()
    });
}

#[test]
fn every_operation_has_a_case_or_no_slope() {
    let is_used = |spelling: &str| {
        let starts_word = |body: &str, at: usize| !body[..at].ends_with(|it: char| it.is_alphanumeric() || it == '_');
        CASES.iter().any(|(_, body)| body.match_indices(spelling).any(|(at, _)| starts_word(body, at)))
    };
    let mut operations = Vec::new();
    for file in fs::read_dir(repository().join("lang/library/prelude")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let names = text.lines().filter_map(|line| line.strip_prefix("graph ")?.split(['(', '<']).next());
        operations
            .extend(names.filter(|name| !name.starts_with('_')).map(|name| (name.to_owned(), format!("{name}("))));
    }
    let manual = fs::read_to_string(repository().join("docs/operations.md")).unwrap().replace("\\|", "|");
    let rows = manual.lines().skip_while(|line| !line.starts_with("| operator")).skip(2);
    for row in rows.take_while(|line| line.starts_with('|')) {
        operations.extend(row.split('`').nth(1).unwrap().split(' ').map(|it| (it.to_owned(), format!("{it} "))));
    }
    assert!(operations.iter().any(|(name, _)| name == "**") && operations.iter().any(|(name, _)| name == "conv"));
    let is_covered = |(name, spelling): &&(String, String)| {
        WITHOUT_SLOPE.split_whitespace().any(|it| it == name) || is_used(spelling)
    };
    let missing: Vec<_> = operations.iter().filter(|it| !is_covered(it)).map(|(name, _)| name).collect();
    assert!(missing.is_empty(), "add a case for each of {missing:?} to the table, or list it as having no slope");
}
