//! Hover beyond types: where dims come from, parameter counts and the docs of members.

use super::{ask, check_hover};
use crate::hover;

#[test]
fn a_dim_has_its_origin() {
    check_hover(&[
        ("graph f(a: f32[3, $N], b: f32[N]) { a }", "N => dim N  # axis 1 of a: f32[3, N]"),
        ("graph f(a: f32[..S, N]) { a / $N }", "N => dim N  # axis -1 of a: f32[..S, N]"),
        ("graph f(a: f32[..$S, N]) { a }", "S => dim ..S  # any number of axes of a: f32[..S, N]"),
        ("graph f(p: layers.Dense<I, 2>) -> f32[$I] { zeros([I]) }", "I => dim I  # from p: Dense<I, 2>"),
        ("graph f(H: dim) { zeros([$H]) }", "H => dim H  # given at each call"),
        ("schema S<N> { w: f32[$N] }", "N => dim N  # a parameter of S"),
        ("graph f(a: f32[N]) { let hits: f32[K] = a[a > 0]; $K }", "K => dim K  # axis 0 of hits: f32[K]"),
        ("graph f(a: f32[N]) { let N = 0.5; $N }", "N => N: f32"),
    ]);
}

#[test]
fn a_schema_has_its_parameter_count_and_bytes() {
    let last_line = |fixture| ask(fixture, hover).unwrap().description.code.lines().last().unwrap().to_owned();
    assert_eq!(last_line("graph f(n: $Net) { n }"), "# 148 parameters (131 diff), 596 bytes");
    assert_eq!(last_line("graph f(n: Net) { $n }"), "# 148 parameters (131 diff), 596 bytes");
    assert_eq!(last_line("schema $S { w: f16[1000, 1024] }"), "# 1,024,000 parameters, 2,048,000 bytes (2.0 MiB)");
    assert_eq!(last_line("schema $S<N> { w: [f32[N]; 3] }"), "# 3 * N parameters, 12 * N bytes");
    assert_eq!(last_line("schema $S<T: float> { w: T[5] }"), "# 5 parameters");
    assert_eq!(last_line("schema $S { w: f32[?] }"), "schema S { w: f32[?] }");
}

#[test]
fn slots_and_contract_graphs_have_their_docs() {
    let schema = "schema S {\r\n    ## Two\r\n    ## lines.\r\n    aux w: f32\r\n    n: i64\r\n}\r\n";
    let contract = "contract C {\n    ## Scores.\n    graph g() -> f32\n}\n";
    check_hover(&[
        (&schema.replace("w:", "$w:"), "w => aux w: f32\n\nTwo\nlines."),
        (&schema.replace("n:", "$n:"), "n => fixed n: i64"),
        (&format!("{schema}graph f(s: S) {{ s.$w }}"), "w => aux w: f32\n\nTwo\nlines."),
        (&format!("{contract}graph f(c: C) {{ c.$g() }}"), "g => graph g() -> f32\n\nScores."),
        (&format!("{contract}impl C for Net {{ graph $g() {{ 1.0 }} }}"), "g => graph g() -> f32\n\nScores."),
    ]);
}

#[test]
fn an_operation_has_its_example() {
    assert!(ask("$relu(input)", hover).unwrap().description.doc.contains("```cg\nassert(relu("));
}
