//! Random REPL sessions, held against the files that they `:save`.

use fastrand::Rng;

use crate::support::{Sandbox, assert_faultless, rounds};

const ENTRIES: usize = 60;

/// Gives every name a meaning, so that most entries succeed.
const START: &str = "\
dim N = 2
storage Score: f32
schema P { w: f32[N], b: f32 }
contract Scale { graph apply(x: f32) -> f32 }
impl Scale for P { graph apply(x: f32) -> f32 { x + self.b } }
let rate = 0.5
let a = 1.5
let b = 2.0
let data = [1.0, 2.0, 3.0]
let some = data[data > 1]
var u = 1.0
var v = [1.0, 2.0]
var p = P(ones([N]), 1.0)
let score = Score(1.0)
graph f(x: f32) { x * rate }
graph g(x: f32, by: f32 = rate) { f(x) + by }
graph h(q: P) { sum(q.w) * q.b }
graph through(m: Scale, x: f32) { m.apply(x) }
graph judge(s: Score) { cast(s, f32) * 2 }
";

/// In these, `$` is a scalar expression, `%` a scalar `let`, and `?` a small number.
const DEFINITIONS: &[&str] = &[
    "graph f(x: f32) { x * rate + ? }",
    "graph f(x: f32) { tanh(x) * % }",
    "graph f(x: f32) { x + sum(some) }",
    "graph f(x: f32) { g(x) }",
    "graph f(x: i64) { x }",
    "graph g(x: f32, by: f32 = %) { f(x) * by }",
    "graph g(x: f32) { grad(f(x) * x, x) + sum(ones([N])) }",
    "graph h(q: P) { q.apply(%) }",
    "graph h(q: P) { sum(q.w) + f(q.b) }",
    "dim N = 2  # As before.",
    "dim N = ?",
    "schema P { w: f32[N], b: f32 }",
    "# Laid out anew.\nschema P {\n    w: f32[N]\n    b: f32\n}",
    "schema P { w: f32[N], b: f32 = 1.0 }",
    "storage Score: f32  # As before.",
    "contract Scale { graph apply(x: f32) -> f32 }",
    "contract Scale { graph apply(x: f32) -> f32 { x - ? } }",
    "impl Scale for P { graph apply(x: f32) -> f32 { x * self.b + % } }",
    "impl Scale for P { graph apply(x: f32) -> f32 { f(x) } }",
    "impl Scale for P {}",
];

const STATEMENTS: &[&str] = &[
    "let % = $",
    "let % = $",
    "let % = ?.25",
    "let (a, rate) = ($, $)",
    "let rate = $; let b = f(1.0); let rate = f(b)",
    "let % = [1.0, ?.0]",
    "var % = ?.0",
    "let data = [?.0, 2.0, ?.0]",
    "let some = data[data > ?]",
    "let some: f32[K] = data[data > ?]",
    "var u = $",
    "u = $",
    "u -= 0.125 * grad($ * u, u)",
    "v[1] = $",
    "var p = P(ones([N]) * $, $)",
    "p.b = $",
    "let score = Score($)",
    "for i in range(?) { u = tanh(u + $) }",
    "for x in some { v[0] += x * % }",
    "while u < ? { u += 1 + abs(%) }",
];

const OTHERS: &[&str] = &[
    "$",
    "$",
    "print($, v, some)",
    "print(grad($, %))",
    "print(grad(h(p), p))",
    "let % = $; u = $; assert(false)",
    "let rate = 3.0; let a = f(1.0); graph f(x: f32) { x }; schema P { w: f32[N], b: f32 }; data[? + 3 * N]",
    "let % = nowhere",
    ":load one.cg",
    ":load two.cg",
    ":reload",
    ":type f($)",
];

const SCALARS: &[&str] = &[
    "%",
    "%",
    "u",
    "?.5",
    "f($)",
    "g($)",
    "h(p)",
    "p.apply($)",
    "through(p, $)",
    "judge(score)",
    "sum(some)",
    "sum(v)",
    "tanh($ * $)",
    "($ + $)",
];

fn filled(patterns: &[&str], random: &mut Rng) -> String {
    let pattern = patterns[random.usize(..patterns.len())];
    let fill = |character| match character {
        '$' => filled(SCALARS, random),
        '%' => ["a", "b", "rate"][random.usize(..3)].to_owned(),
        '?' => random.u8(1..4).to_string(),
        other => other.to_string(),
    };
    pattern.chars().map(fill).collect()
}

fn lines(kinds: &[&[&str]], count: usize, random: &mut Rng) -> String {
    (0..count).map(|_| filled(kinds[random.usize(..kinds.len())], random) + "\n").collect()
}

/// The file keeps an old version of a schema under a name such as `P_1`.
fn unnumbered(line: &str) -> String {
    line.split_once("<P_")
        .map_or(line.to_owned(), |(start, rest)| format!("{start}<P{}", rest.trim_start_matches(char::is_numeric)))
}

#[test]
fn a_random_session_gives_what_its_saved_file_gives() {
    let seeds: Vec<_> = (0..12 * rounds() as u64).map(|seed| (format!("seed {seed}"), seed)).collect();
    assert_faultless(&seeds, |_, &seed| {
        let random = &mut Rng::with_seed(seed);
        let (one, two) =
            (START.to_owned() + &lines(&[STATEMENTS], 2, random), lines(&[DEFINITIONS, STATEMENTS], 3, random));
        let sandbox = Sandbox::with(&[("one.cg", &one), ("two.cg", &two)]);
        let entries = lines(&[DEFINITIONS, STATEMENTS, STATEMENTS, OTHERS, OTHERS], ENTRIES, random);
        let input = format!("{START}f(a)\n{entries}:save saved.cg\n");
        let session = sandbox.pipe(&[], &input);
        let file = sandbox.cg(&["run", "saved.cg"]);
        // All that `:type` prints is a type with no value.
        let shown = session.stdout.lines().filter(|line| !matches!(*line, "f32" | "f32[2]" | "i64"));
        let fault = if !matches!(session.status, Some(0 | 1)) || session.stderr.contains("internal error") {
            format!("the session meets an internal error:\n{}", session.stderr)
        } else if file.status != Some(0) {
            format!("the file does not run:\n{}", file.stderr)
        } else if session.stdout.is_empty() || !shown.eq(file.stdout.lines().map(unnumbered)) {
            format!("the session gives\n{}but the file gives\n{}", session.stdout, file.stdout)
        } else {
            return Vec::new();
        };
        let saved = std::fs::read_to_string(sandbox.path("saved.cg")).unwrap_or_default();
        vec![format!("{fault}\nsession:\n{input}\none.cg:\n{one}\ntwo.cg:\n{two}\nsaved.cg:\n{saved}")]
    });
}
