//! `cg draw` and `:draw`.

use std::fs;

use crate::support::{Sandbox, assert_holds};

const MODEL: &str = "\
schema Dense<I, O> { w: f32[I, O], fixed b: f32[O] }
graph main(x: f32[B, 8], p: Dense<8, 4>, aux y: i64[B]) {
    let h = relu(x @ p.w + p.b)
    cross_entropy(h * 2, y)
}
graph odd(`<b>\"&`: f32[N]) { -`<b>\"&` }
";

const BROKEN: &str = "graph broken(x: f32[B, 8], p: Dense<5, 4>) { softmax(x @ p.w, axis = -1) }\n";

fn drawn(graph: &str, output: &str, status: i32) -> String {
    let sandbox = Sandbox::with(&[("model.cg", &format!("{MODEL}{}", if graph == "broken" { BROKEN } else { "" }))]);
    assert_eq!(sandbox.cg(&["draw", "model.cg", "--graph", graph, "-o", output]).status, Some(status));
    fs::read_to_string(sandbox.path(output)).unwrap()
}

#[test]
fn edges_have_types_and_ports_have_roles() {
    let parts = ["f32[B, 8]", "h: f32[B, 4]", "aux y", "diff p.w", "fixed p.b", "relu", "· * 2"];
    for output in ["g.svg", "g.dot"] {
        let picture = drawn("main", output, 0);
        assert_holds(&picture, &parts);
        assert!(!picture.contains("#cf222e\" marker-end") && !picture.contains("#ffebe9"));
    }
    assert_holds(&drawn("main", "g.mmd", 0), &["flowchart TD", "-->|\"h: f32[B, 4]\"|"]);
}

#[test]
fn a_mismatch_is_red_and_the_rest_is_still_drawn() {
    let dot = drawn("broken", "g.dot", 1);
    let red: Vec<&str> = dot.lines().filter(|line| line.contains("#cf222e")).collect();
    assert_eq!(red.len(), 3, "{dot}");
    assert_holds(&red.concat(), &["label=\"@\\n", "f32[B, 8]", "f32[5, 4]"]);
    assert_holds(&dot, &["softmax\\naxis = -1"]);
}

#[test]
fn names_stay_text() {
    assert_holds(&drawn("odd", "g.svg", 0), &["diff &lt;b&gt;\"&amp;<"]);
    assert_holds(&drawn("odd", "g.dot", 0), &["diff <b>\\\"&amp;\""]);
    assert_holds(&drawn("odd", "g.mmd", 0), &["diff #60;b#62;#34;#38;\""]);
}

#[test]
fn no_picture_holds_a_character_that_xml_lacks() {
    let name = "`a\\u{fffe}\\u{ffff}\\u{1}`";
    let sandbox = Sandbox::new();
    sandbox.write("a.cg", format!("graph main({name}: f32) {{ {name} * `b\u{ffff}` }}"));
    sandbox.cg(&["draw", "a.cg", "-o", "g.svg"]).fails(1, &["unknown-name"]);
    assert!(!fs::read_to_string(sandbox.path("g.svg")).unwrap().contains(['\u{fffe}', '\u{ffff}', '\x01']));
}

#[test]
fn wrong_usage_writes_nothing() {
    let sandbox = Sandbox::with(&[("model.cg", MODEL)]);
    sandbox.cg(&["draw", "model.cg", "-o", "g.png"]).fails(2, &[".html, .svg, .dot or .mmd"]);
    sandbox.cg(&["draw", "model.cg", "--graph", "mian", "-o", "g.svg"]).fails(2, &["did you mean `main`"]);
    assert!(!sandbox.path("g.png").exists() && !sandbox.path("g.svg").exists());
}

#[test]
fn the_repl_draws_too() {
    let sandbox = Sandbox::new();
    sandbox.pipe(&[], "graph f(x: f32[N]) { tanh(x) }\n:draw f\n:draw f my picture.dot\n").output();
    assert_holds(&fs::read_to_string(sandbox.path("f.svg")).unwrap(), &[">tanh<"]);
    assert_holds(&fs::read_to_string(sandbox.path("my picture.dot")).unwrap(), &["digraph \"f\""]);
}

#[test]
fn residual_connections_do_not_stall_the_layout() {
    let source = format!("graph main(x: f32[4]) {{\n{}x\n}}", "let x = x + relu(x)\n".repeat(120));
    let sandbox = Sandbox::with(&[("deep.cg", &source)]);
    sandbox.cg(&["draw", "deep.cg", "-o", "deep.svg"]).output();
    assert_eq!(std::fs::read_to_string(sandbox.path("deep.svg")).unwrap().matches(">relu<").count(), 120);
}
