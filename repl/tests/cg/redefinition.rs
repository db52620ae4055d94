//! What binding a name again, or defining it again, does to the rest of a REPL session.

use crate::piped::saved;
use crate::support::{Sandbox, assert_holds};

/// What the session prints, which its saved file has to print too.
#[track_caller]
fn output(input: &str) -> String {
    let sandbox = Sandbox::new();
    saved(&sandbox, input, "s.cg");
    assert_eq!(sandbox.cg(&["check", "s.cg"]).stderr, "");
    sandbox.pipe(&[], input).output()
}

#[test]
fn a_size_that_only_the_run_knows_may_be_alive_at_an_assignment() {
    let input =
        "let y = [1.0, 2.0]\nlet big = y[y > 1]\nvar w = 1.0\nw = 2.0\nsum(ones([1000, 1000]) @ ones([1000]))\nw";
    assert_eq!(output(input), "f32 = 1000000.0\nf32 = 2.0\n");
}

#[test]
fn graphs_follow_a_binding_through_callers_defaults_impls_and_sizes() {
    let calls = "print(outer(1.0), scaled(1.0), through(S(1.0)), S(1.0).apply(), sized())\n";
    let input = format!(
        "\
let rate = 2.0
let count = 1
graph inner(x: f32) {{ x * rate }}
graph outer(x: f32) {{ inner(x) }}
graph scaled(x: f32, by: f32 = rate) {{ x * by }}
schema S {{ w: f32 }}
contract C {{ graph apply() -> f32 }}
impl C for S {{ graph apply() -> f32 {{ inner(self.w) }} }}
graph through(c: C) {{ c.apply() }}
graph sized() {{ ones([count]) }}
{calls}let (rate, count) = (3.0, 2)
{calls}"
    );
    assert_eq!(output(&input), "2.0 2.0 2.0 2.0 [1.0]\n3.0 3.0 3.0 3.0 [1.0, 1.0]\n");
}

#[test]
fn a_graph_follows_each_statement_of_an_entry_in_turn() {
    let input = "let k = 2.0\ngraph next() { k + 1 }\nlet k = next(); let k = next(); next()\nnext()";
    assert_eq!(output(input), "f32 = 5.0\nf32 = 5.0\n");
    let failing = "let k = 2.0\ngraph next() { k + 1 }\nlet k = 9.0; assert(next() == 0)\nnext()";
    assert_eq!(Sandbox::new().pipe(&[], failing).fails(1, &["assertion-failed"]).stdout, "f32 = 3.0\n");
}

#[test]
fn a_gradient_passes_through_the_binding_that_a_graph_read_when_it_ran() {
    let input =
        "let x = 1.0\nlet k = x * 2\ngraph f() { k * k }\nlet y = f()\nlet k = x * 3\nprint(grad(y, x), grad(f(), x))";
    assert_eq!(output(input), "8.0 18.0\n");
}

#[test]
fn a_binding_reports_the_graphs_that_it_breaks() {
    let input = "let k = 2.0\ngraph f() -> f32 { k }\nlet k = true\nk\nlet k = 3.0\nf()";
    let ran = Sandbox::new().pipe(&[], input).fails(1, &["`f` no longer checks"]);
    assert_eq!(ran.stdout, "bool = true\nf32 = 3.0\n");
}

#[test]
fn a_new_binding_takes_no_other_name_from_a_graph() {
    assert_eq!(output("dim N = 2\ngraph f() { ones([N]) }\nlet N = 3\nf()"), "f32[2] = [1.0, 1.0]\n");
}

#[test]
fn a_saved_session_keeps_each_impl_that_has_run() {
    let input = "\
schema S { w: f32 }
contract C { graph apply() -> f32 }
impl C for S { graph apply() -> f32 { self.w } }
let s = S(2.0)
s.apply()
impl C for S { graph apply() -> f32 { -self.w } }
s.apply()";
    assert_eq!(output(input), "f32 = 2.0\nf32 = -2.0\n");
}

#[test]
fn an_unchanged_declaration_keeps_its_values() {
    let library = "\
import \"std/nn\"
dim N = 1
storage Score: f32
schema Net { w: Score[N], b: f32 }
contract C { graph get() -> f32 }
impl C for Net { graph get() -> f32 { self.b } }
graph f(c: C, s: Score[N]) { c.get() }
";
    let typed = library
        .replace("{ w: Score[N], b: f32 }", "{\n  w : Score[ N ]  # Weights.\n  b: f32,\n}")
        .replace("dim", "# Size.\ndim");
    let sandbox = Sandbox::with(&[("lib.cg", library)]);
    let call = "f(net, net.w)\n";
    let input =
        format!(":load lib.cg\nvar net = Net(Score([1.0]), 1.5)\n{call}:reload\n{call}:load lib.cg\n{typed}{call}");
    assert_eq!(sandbox.pipe(&[], &input).output(), "f32 = 1.5\n".repeat(3));
    assert_eq!(saved(&sandbox, &input, "s.cg").matches("schema").count(), 1);
}

#[test]
fn a_changed_declaration_says_so_and_may_be_changed_back() {
    let (schema, call) = ("schema Net { w: f32 }\n", "f(net)\n");
    let input = format!(
        "{schema}graph f(p: Net) {{ p.w }}\nlet net = Net(1.5)\nschema Net {{ w: f32, b: f32 }}\n{call}{schema}{call}"
    );
    let ran = Sandbox::new().pipe(&[], &input);
    assert_holds(&ran.stderr, &["`Net` has changed, and `net` still holds the old one"]);
    assert_eq!(ran.fails(1, &["`Net` has changed since `net` was made"]).stdout, "f32 = 1.5\n");
    let input = "storage S: f32\ngraph f(s: S) { s }\nlet s = S(1.0)\nstorage S: f64\nf(s)";
    Sandbox::new().pipe(&[], input).fails(1, &["`S` has changed since `s` was made"]);
}

#[test]
fn a_cycle_that_is_refused_leaves_no_trace() {
    let input = "graph f() { 1.0 }\ngraph g() { f() }\n1\ngraph f() { g() }\ng()";
    assert_eq!(Sandbox::new().pipe(&[], input).fails(1, &["cycle"]).stdout, "i64 = 1\nf32 = 1.0\n");
}
