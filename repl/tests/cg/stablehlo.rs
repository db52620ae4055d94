//! `cg export -o m.mlir`. That its modules run in XLA and IREE is for `tests/interop/test_stablehlo.py`.

use crate::support::{Sandbox, assert_holds};

fn exported(source: &str, flags: &[&str]) -> (String, String) {
    let sandbox = Sandbox::with(&[("m.cg", source)]);
    let ran = sandbox.cg(&[&["export", "m.cg", "-o", "m.mlir"], flags].concat()).fails(0, &[]);
    (sandbox.read("m.mlir"), ran.stderr)
}

const WEIGHED: &str = "let table = normal([40, 40], seed = 1)\ngraph main(x: f32[40]) { table @ x }";

#[test]
fn ports_are_flattened_in_order_and_operations_have_their_lines() {
    let source = "schema Dense<I> { w: f32[I, 2], b: f32[2] }
graph main(p: Dense<I>, x: f32[B, I]) -> (y: f32[B, 2]) {
    @nofold let h = x @ p.w
    tanh(h + p.b)
}";
    let (text, warnings) = exported(source, &["--dim", "I=3"]);
    let ports = "%0: tensor<3x2xf32> {cg.name = \"p.w\"},
    %1: tensor<2xf32> {cg.name = \"p.b\"},
    %2: tensor<?x3xf32> {cg.name = \"x\"}";
    assert_holds(&text, &["func.func public @main(", ports, "tensor<?x2xf32> {cg.name = \"y\"}"]);
    let line_of = |operation: &str| text.lines().find(|line| line.contains(operation)).unwrap();
    assert_holds(line_of("stablehlo.optimization_barrier"), &["loc(\"m.cg\":3:"]);
    assert_holds(line_of("stablehlo.tanh"), &["loc(\"m.cg\":4:5)"]);
    assert_eq!(warnings, "");
}

#[test]
fn large_weights_go_beside_the_module_and_replace_only_its_own() {
    let sandbox = Sandbox::with(&[("m.cg", WEIGHED), ("m.safetensors", "trained")]);
    for _ in 0..2 {
        sandbox.cg(&["export", "m.cg", "-o", "m.mlir"]).fails(0, &["m-2.safetensors"]);
    }
    assert_eq!(sandbox.read("m.safetensors"), "trained");
    let first = "@main(\n    %1: tensor<40x40xf32> {cg.name = \"table\"}";
    assert_holds(&sandbox.read("m.mlir"), &["cg.weights = \"m-2.safetensors\"", first]);
    sandbox.run("assert(load(\"m-2.safetensors\") == normal([40, 40], seed = 1))").output();
}

#[test]
fn a_check_that_is_not_proved_is_named_at_its_line() {
    let source = "graph main(x: f32[4], i: i64[2]) {\n    x[i]\n}";
    assert_holds(&exported(source, &[]).1, &["every result is NaN", "m.cg:2: a position is out of bounds"]);
    assert_eq!(exported(source, &["--no-checks"]).1, "");
}

#[test]
fn a_size_that_xla_cannot_have_is_named_at_its_line() {
    assert_holds(&exported("graph main(x: f32[4]) {\n    x[x > 0]\n}", &[]).1, &["XLA cannot compile", "m.cg:2"]);
    for body in [
        "var h = x; for _i in range(n) { h = sin(h); if h[0] > 0 { return h } }; x",
        "var (h, k) = (x, 0); while k < 3 { h = sin(h); k += 1 }; grad(sum(h), x)",
    ] {
        let (text, _) = exported(&format!("graph main(x: f32[4], n: i64) {{ {body} }}"), &[]);
        assert!(!text.contains('?'), "{body}");
    }
}

#[test]
fn all_that_cannot_be_exported_is_listed_and_nothing_is_written() {
    let sandbox = Sandbox::with(&[("m.cg", "graph main(x: f32[2, 2]) {\n    print(x)\n    inv(x) * 2\n}")]);
    sandbox.cg(&["export", "m.cg", "-o", "m.mlir"]).fails(1, &["m.cg:2:", "m.cg:3:", "StableHLO"]);
    assert!(!sandbox.path("m.mlir").exists());
    let ran = sandbox.cg(&["validate", "m.cg", "--target", "stablehlo"]);
    assert_holds(&(ran.stdout + &ran.stderr), &["cannot be exported to StableHLO"]);
}
