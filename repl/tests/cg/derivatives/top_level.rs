//! Gradients through statements that have run already.

use crate::support::Sandbox;

/// The output of a script, which has to be the same in the REPL.
#[track_caller]
fn output(script: &str) -> String {
    let sandbox = Sandbox::with(&[("script.cg", script)]);
    let printed = sandbox.cg(&["run", "script.cg"]).output();
    assert_eq!(sandbox.pipe(&[], script).output(), printed);
    printed
}

#[test]
fn no_effect_is_repeated() {
    let script = "
graph noisy(v: f32) -> f32 { print(\"graph\"); v * v }
graph both(v: f32) -> f32 { var y = v; for _ in range(2) { y = noisy(y) }; grad(grad(y, v), v) }
let x = 2.0
var gain = noisy(3.0)
let y = noisy(x) * gain
gain = 0.0
let dy = grad(y, x)
print(dy, grad(dy, x), jvp(y, x, 1.0))
print(both(1.0))
";
    assert_eq!(output(script), "graph\ngraph\n36.0 18.0 36.0\ngraph\ngraph\n12.0\n");
}

#[test]
fn a_gradient_passes_through_bindings_that_have_been_replaced() {
    let script = "
graph noisy(v: f32) -> f32 { print(v); v }
let rate = 0.25
var w = noisy(1.0)
let loss = w * w
w -= rate * grad(loss, w)
let loss = w * w
w -= rate * grad(loss, w)
let loss = 0.0
print(w, grad(w, rate))
";
    assert_eq!(output(script), "1.0\n0.25 -2.0\n");
}

#[test]
fn a_statement_is_differentiated_as_it_ran() {
    let entries = "
let x = 3.0
graph inner(v: f32) -> f32 { v * v }
graph outer(v: f32) -> f32 { inner(v) }
graph slope(v: f32) -> f32 { grad(outer(v), v) }
let y = outer(x)
print(slope(x))
graph inner(v: f32) -> f32 { v * v * v }
print(grad(y, x), grad(outer(x), x), slope(x))
";
    assert_eq!(Sandbox::new().pipe(&[], entries).output(), "6.0\n6.0 27.0 27.0\n");
}

#[test]
fn the_repl_remembers_what_was_computed_before_a_branch() {
    let entries =
        "var w = 3.0\nlet a = w * w\nlet b = a + 1\nlet a = 0\nif w > 5 { w = 1 }\nlet c = 0\ngrad(b + w, w)\n";
    Sandbox::new().pipe(&[], entries).fails(1, &["invalid-gradient"]);
}

#[test]
fn a_gradient_passes_through_complex_values() {
    let script = "let x = 3.0\nlet z = cast(x, c64)\nprint(grad(abs(z * z), x))";
    assert_eq!(Sandbox::with(&[("script.cg", script)]).cg(&["run", "script.cg"]).output(), "6.0\n");
}
