//! `cg export`. That its models run in onnxruntime is for `tests/interop/test_export.py`.

use cg_onnx::{Message, proto};

use crate::support::Sandbox;

fn exported(source: &str, flags: &[&str]) -> proto::Model {
    let sandbox = Sandbox::with(&[("m.cg", source)]);
    sandbox.cg(&[&["export", "m.cg", "-o", "m.onnx"], flags].concat()).output();
    proto::Model::decode(&std::fs::read(sandbox.path("m.onnx")).unwrap()[..]).unwrap()
}

fn operators(model: &proto::Model) -> Vec<&str> {
    model.graph.iter().flat_map(|graph| &graph.node).map(|node| node.op_type.as_str()).collect()
}

const LAYERS: &str = "
schema Dense<I, O> { w: f32[I, O], b: f32[O] }
contract Layer<D> { graph forward(x: f32[B, D]) -> f32[B, D] }
impl<D> Layer<D> for Dense<D, D> { graph forward(x) { relu(x @ self.w + self.b) } }
graph apply(layer: Layer<D>, x: f32[B, D]) { layer.forward(x) }
let layers = [Dense(w = normal([3, 3], seed = 1), b = ones([3])), Dense(w = eye(3), b = zeros([3]))]
graph main(x: f32[B, 3]) -> (y: f32[B, 3]) {
    var h = x
    for layer in layers { h = apply(layer, h) }
    h
}
";

#[test]
fn slots_are_bound_and_weights_keep_their_names() {
    let model = exported(LAYERS, &[]);
    assert_eq!(operators(&model), ["Gemm", "Relu", "Gemm", "Relu"]);
    let graph = model.graph.unwrap();
    let weights: Vec<&str> = graph.initializer.iter().map(|tensor| tensor.name.as_str()).collect();
    assert_eq!(weights, ["layers.0.w", "layers.0.b", "layers.1.w", "layers.1.b"]);
    assert_eq!([&graph.input[0].name, &graph.output[0].name], ["x", "y"]);
    assert_eq!(graph.node[0].doc_string, "m.cg:4: x @ self.w + self.b");
}

#[test]
fn the_opset_decides_what_is_written_out() {
    let source = "graph main(x: f32[N]) { gelu(x) }";
    assert_eq!(operators(&exported(source, &[])), ["Gelu"]);
    let older = exported(source, &["--opset", "13"]);
    assert_eq!((older.opset_import[0].version, older.ir_version), (13, 7));
    assert!(operators(&older).contains(&"Erf"));
}

#[test]
fn a_loop_stays_a_loop_and_sizes_are_folded() {
    let source = "graph main(x: f32[B, T, 6]) {
        var h = x
        for _i in range(1000000) { h = sin(h) }
        reshape(h, [B, T, 2, 6 // 2])
    }";
    assert_eq!(operators(&exported(source, &[])), ["Loop", "Reshape"]);
}

#[test]
fn cg_reads_back_the_numbers_of_a_gradient() {
    let source = "
graph main(x: f32[N, 2], w: f32[2, 2]) {
    var h = x
    for _i in range(3) { h = if sum(h) > 0 { sin(h @ w) } else { h * h } }
    grad(sum(h[1:] * h[1:]), w)
}";
    let check = r#"
import "m.cg" as ours
import "m.onnx" as theirs
let (x, w) = (normal([4, 2], seed = 1), normal([2, 2], seed = 2))
assert_close(theirs.main(x, w), ours.main(x, w), rtol = 1e-4)
"#;
    let sandbox = Sandbox::with(&[("m.cg", source), ("check.cg", check)]);
    sandbox.cg(&["export", "m.cg", "-o", "m.onnx"]).output();
    sandbox.cg(&["run", "check.cg"]).output();
}

#[test]
fn all_that_cannot_be_written_is_listed_and_the_old_file_stays() {
    let source = "graph main(x: f32[N], n: i32[N]) {
    print(x)
    let z = cast(x, c64)
    (abs(z),
    n & n)
}";
    let sandbox = Sandbox::with(&[("m.cg", source), ("m.onnx", "old")]);
    let ran = sandbox.cg(&["export", "m.cg", "-o", "m.onnx", "--opset", "17"]);
    ran.fails(1, &["m.cg:2:", "`print`", "m.cg:3:", "`c64`", "m.cg:4:", "m.cg:5:", "--opset 18"]);
    assert_eq!(std::fs::read(sandbox.path("m.onnx")).unwrap(), b"old");
}

#[test]
fn branches_nest_no_deeper_than_protobuf_reads() {
    let chain = |arms: usize| {
        let tests: String = (0..arms).map(|arm| format!("if k == {arm} {{ x * {arm}.5 }} else ")).collect();
        Sandbox::with(&[("m.cg", &format!("graph main(x: f32[N], k: i64) {{ {tests} {{ x }} }}"))])
    };
    let deepest = chain(31);
    deepest.cg(&["export", "m.cg", "-o", "m.onnx"]).output();
    deepest.cg(&["check", "m.onnx"]).output();
    chain(32).cg(&["export", "m.cg", "-o", "m.onnx"]).fails(1, &["m.cg:1:", "31 deep"]);
}

#[test]
fn ports_have_to_be_decided() {
    let source = "contract C { graph f() -> f32 }\ngraph main(c: C, x: float[3], y: f32[..S]) { (c.f(), x, y) }";
    let sandbox = Sandbox::with(&[("m.cg", source)]);
    sandbox.cg(&["export", "m.cg", "-o", "m.onnx"]).fails(1, &["no schema is bound", "element type", "need a rank"]);
    assert!(!sandbox.path("m.onnx").exists());
}

#[test]
fn a_requirement_is_guarded_or_said_to_be_unchecked() {
    let source = "graph main(x: f32[N]) { x[:5] }";
    let nodes = exported(source, &[]).graph.unwrap().node;
    assert!(nodes.iter().any(|node| node.name.ends_with("check: requires N >= 5")));
    assert_eq!(operators(&exported(source, &["--no-checks"])), ["Slice"]);
    let sandbox = Sandbox::with(&[("m.cg", source)]);
    sandbox.cg(&["export", "m.cg", "-o", "m.onnx", "--no-checks"]).fails(0, &["N >= 5", "does not check"]);
}

#[test]
fn wrong_usage_is_refused() {
    let sandbox = Sandbox::with(&[("m.cg", LAYERS)]);
    sandbox.cg(&["export", "m.cg", "-o", "m.cg"]).fails(2, &["must end in .onnx"]);
    sandbox.cg(&["export", "m.cg", "-o", "m.onnx", "--opset", "6"]).fails(2, &["11 to 29"]);
    sandbox.cg(&["export", "m.cg", "-o", "m.onnx", "--graph", "mian"]).fails(2, &["did you mean `main`"]);
    sandbox.cg(&["export", "m.cg", "-o", "absent/m.onnx"]).fails(1, &["folder does not exist"]);
}
