//! What the REPL offers beside evaluation: the last value, help, costs and comparisons.

use crate::support::{Sandbox, assert_holds};

#[test]
fn the_last_value_is_kept_and_saved() {
    let sandbox = Sandbox::new();
    let shown =
        sandbox.pipe(&[], "1.5\n[1.0, 2.0]\nprint(7)\nlet a = 3.0\n_ * a\nsum(_)\n:vars\n:save s.cg\n").output();
    assert_eq!(shown, "f32 = 1.5\nf32[2] = [1.0, 2.0]\n7\nf32[2] = [3.0, 6.0]\nf32 = 9.0\nlet a: f32\n");
    assert_eq!(sandbox.cg(&["run", "s.cg"]).output() + "let a: f32\n", shown);
    assert_holds(&sandbox.pipe(&[], "4\nnowhere\n_ + 1\n").stdout, &["i64 = 5"]);
}

#[test]
fn a_name_gives_its_documentation_and_a_module_its_members() {
    let ask = |line: &str| Sandbox::new().pipe(&[], line).output();
    assert_holds(&ask("sum?"), &["graph sum(", "assert"]);
    assert_eq!(ask(":help grad"), ask("?grad"));
    assert_holds(&ask(":info nn"), &["new_dense ", "Embedding "]);
    assert_holds(&ask("nn.embed?"), &["graph embed("]);
    assert_holds(&ask(":help shape-mismatch"), &["keepdims"]);
}

#[test]
fn costs_schemas_and_differences_are_given() {
    let sandbox = Sandbox::with(&[("a.cg", "graph main() { let y = exp(ones([3])); y }")]);
    let start = "let w = ones([4, 8])\ngraph f(x: f32[B, 4]) { x @ w }\nsave(\"w.npz\", (w = w))\n";
    let after = |line: &str| sandbox.pipe(&[], &format!("{start}{line}\n"));
    assert_holds(&after(":cost f").output(), &["64 * B"]);
    assert_holds(&after(":cost f --dim B=100").output(), &["6,400"]);
    assert_holds(&after(":cost f(ones([3, 4]))").output(), &["192"]);
    assert_holds(&after(":schema w.npz").output(), &["w: f32[4, 8]"]);
    assert_holds(&after(":diff w, w + 1e-7").output(), &["agrees"]);
    assert_holds(
        &after(":diff (a = w, b = w), (a = w, b = 2 * w)").fails(1, &[]).stdout,
        &["agrees     0.0e0  a", "DIFFERS   5.0e-1  b"],
    );
    assert_holds(&after(":diff a.cg a.cg").output(), &["agree"]);
}
