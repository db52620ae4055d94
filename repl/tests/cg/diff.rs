//! `cg diff`, `cg run --record`, `--keep` on source, and `cg info`.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_holds};

const STACK: &str = "let w = normal([4, 16, 16], seed = 1) / 4
graph block(x: f32[B, 16], m: f32[16, 16], i: i64) {
    let mixed = x @ m
    let bent = tanh(mixed)
    x + bent
}
graph main(n: dim = 5) {
    var h = normal([n, 16], seed = 2)
    for i in range(4) { h = block(h, w[i], i) }
    h
}
";

/// One side has `from` changed to `to`, and the other has other names.
fn sandbox(from: &str, to: &str) -> Sandbox {
    let other = STACK.replace("mixed", "product").replace("bent", "active");
    Sandbox::with(&[("a.cg", &STACK.replace(from, to)), ("b.cg", &other)])
}

fn first_departure(sandbox: &Sandbox, other: &str) -> Value {
    let rows = sandbox.cg(&["diff", "a.cg", other, "--format", "json"]).fails(1, &[]).rows("diff");
    let first = rows.into_iter().find(|row| row["agrees"] == false).unwrap();
    json!([first["name"], first["line"], first["steps"]])
}

#[test]
fn programs_that_only_take_other_steps_agree() {
    let sandbox = sandbox("let bent = tanh(mixed)", "let half = sigmoid(2 * mixed); let bent = 2 * half - 1");
    assert_holds(&sandbox.cg(&["diff", "a.cg", "b.cg"]).output(), &["mixed[3] = product[3]", "pairs agree"]);
}

#[test]
fn a_slight_mistake_is_found_in_its_step() {
    let sandbox = sandbox("tanh(mixed)", "tanh(mixed) * where(i == 2, 1.01, 1.0)");
    assert_eq!(first_departure(&sandbox, "b.cg"), json!(["bent", 4, [2]]));
    sandbox.cg(&["diff", "a.cg", "b.cg"]).fails(1, &["values-differ", "`bent[2]`", "in `block`, called here"]);
    for recording in ["b.npz", "b.safetensors"] {
        sandbox.cg(&["run", "b.cg", "--record", recording]).output();
        assert_eq!(first_departure(&sandbox, recording), json!(["bent", 4, [2]]));
    }
}

#[test]
fn a_gross_mistake_is_found_though_its_value_is_like_no_other() {
    assert_eq!(first_departure(&sandbox("x @ m", "x @ transpose(m)"), "b.cg"), json!(["mixed", 3, [0]]));
}

#[test]
fn a_mistake_is_found_though_later_values_are_within_the_tolerance() {
    let sandbox = sandbox("tanh(mixed)", "tanh(mixed) * where(i == 3, 1.0002, 1.0)");
    assert_eq!(first_departure(&sandbox, "b.cg"), json!(["bent", 4, [3]]));
}

#[test]
fn an_output_that_equals_an_inner_value_of_the_other_side_differs() {
    let sandbox = sandbox("range(4)", "range(3)");
    assert_eq!(first_departure(&sandbox, "b.cg")[0], "result");
}

#[test]
fn the_report_names_what_lies_between_the_last_agreement_and_the_departure() {
    let sandbox = sandbox("tanh(mixed)", "tanh(mixed) + 0 * root");
    sandbox.write("a.cg", sandbox.read("a.cg").replace("let bent", "let root = sqrt(mixed[0]); let bent"));
    sandbox.cg(&["diff", "a.cg", "b.cg"]).fails(1, &["holds NaN", "`mixed[0]` is the last", "`root[0]`", "first NaN"]);
}

#[test]
fn the_tolerance_follows_the_narrowest_type() {
    let half = "cast(cast(x, f16) @ cast(m, f16), f32)";
    sandbox("x @ m", half).cg(&["diff", "a.cg", "b.cg"]).output();
    assert_eq!(first_departure(&sandbox("x @ m", &format!("1.1 * {half}")), "b.cg"), json!(["mixed", 3, [0]]));
}

#[test]
fn a_let_is_kept_at_each_step() {
    let source = "graph main(x: f32 = 1) { var y = x; for _ in range(2) { let z = 3 * y; y = z + 1 }; y }";
    let sandbox = Sandbox::with(&[("a.cg", source)]);
    let shown = sandbox.cg(&["run", "a.cg", "--input", "x=2", "--keep", "z"]).output();
    assert_holds(&shown, &["result: f32 = 22.0", "`z[0]`: f32 = 6.0", "`z[1]`: f32 = 21.0"]);
    sandbox.cg(&["run", "a.cg", "--keep", "zz"]).fails(2, &["no tensor `zz`"]);
}

#[test]
fn info_gives_formulas_or_numbers_for_the_whole_and_for_each_graph() {
    let source = "schema Net { layers: [f32[8, 8]; 3] }
graph linear(x: f32[..S, I], w: f32[I, O]) { x @ w }
graph main(x: f32[B, 8], p: Net) { var h = x; for w in p.layers { h = linear(h, w) }; h }
let net = Net(layers = [ones([8, 8]), ones([8, 8]), ones([8, 8])])
graph given(x: f32[8], p: Net = net) { x @ p.layers[0] }
graph each(x: f32[2, 4]) { stack([sin(row) for row in x]) }
graph open(x: f32[4]) { var y = x; while y[0] < 9 { y = y + 1 }; y }";
    let sandbox = Sandbox::with(&[("a.cg", source)]);
    let info = |more: &[&str]| sandbox.cg(&[&["info", "a.cg", "--format", "json"], more].concat()).rows("info");
    assert_eq!(info(&[])[0]["flops"], "384 * B");
    let rows = info(&["--dim", "B=2"]);
    // At the peak: the weights, `x`, one product, and the sizes that `..S` stands for.
    let whole =
        json!({"kind": "info", "name": "main", "parameters": 192, "bytes": 768, "flops": 768, "peak_bytes": 904});
    assert_eq!((&rows[0], &rows[1]["name"], &rows[1]["flops"]), (&whole, &json!("linear"), &json!(768)));
    assert_eq!(info(&["--graph", "given"])[0]["parameters"], 192);
    assert_eq!(info(&["--graph", "each"])[0]["flops"], 8);
    assert_eq!(info(&["--graph", "open"])[0]["flops"], Value::Null);
    sandbox.cg(&["info", "a.cg", "--dim", "N=2"]).fails(2, &["no dim `N`", "`B`"]);
}
