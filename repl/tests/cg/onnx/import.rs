//! `cg import`.

use std::fs;

use super::build::{graph, int, integers, model, node, ramp, saved};
use super::dense;
use crate::support::{Sandbox, assert_holds};

fn imported(sandbox: &Sandbox) -> String {
    sandbox.cg(&["import", "m.onnx", "-o", "m.cg"]).output();
    assert_eq!(sandbox.cg(&["check", "m.cg", "--format", "json"]).output(), "");
    sandbox.cg(&["fmt", "--check", "m.cg"]).output();
    fs::read_to_string(sandbox.path("m.cg")).unwrap()
}

#[test]
fn the_weights_are_a_port_that_has_a_gradient() {
    let sandbox = saved(&dense());
    assert_holds(&imported(&sandbox), &["load(\"m.safetensors\")", "-> (y: f32[N, 3])", "x @ p.fc.weight", "relu(h)"]);
    let statements = "let p = weights\nassert_close(grad(sum(main(ones([2, 4]), p)), p).fc.weight, full([4, 3], 2.0))";
    sandbox.pipe(&["m.cg"], statements).output();
}

#[test]
fn sizes_are_folded_and_requirements_stated() {
    let nodes = vec![
        node("sizes = Shape x", []),
        node("rows = Gather sizes zero", []),
        node("wanted = Concat rows rest", [int("axis", 0)]),
        node("heads = Reshape x wanted", []),
        node("y = Add heads bias", []),
    ];
    let tensors = vec![integers("zero", &[0]), integers("rest", &[-1, 4]), ramp("bias", &[4])];
    let sandbox = saved(&model(graph(&["x f32 N D"], nodes, &["y"], tensors)));
    assert_holds(&sandbox.cg(&["check", "m.onnx"]).output(), &["main requires", "D % 4 == 0"]);
    let source = imported(&sandbox);
    assert_holds(&source, &["reshape(x, [N, D // 4, 4])", "requires", "D % 4 == 0"]);
    assert!(!source.contains("onnx.Reshape") && !source.contains("concat"), "{source}");
}

#[test]
fn an_operators_own_name_is_not_taken_for_an_authors() {
    let nodes = vec![node("net/Relu_1:0 = Relu x", []), node("y = Mul net/Relu_1:0 net/Relu_1:0", [])];
    assert_holds(&imported(&saved(&model(graph(&["x f32 N"], nodes, &["y"], Vec::new())))), &["relu * relu"]);
}

#[test]
fn what_may_stretch_keeps_its_onnx_form() {
    let sandbox = saved(&model(graph(&["a f32 N", "b f32 M"], vec![node("y = Add a b", [])], &["y"], Vec::new())));
    assert_holds(&imported(&sandbox), &["onnx.Add(a, b"]);
    sandbox.pipe(&["m.cg"], "assert_close(main([1.0], [1.0, 2.0]), [2.0, 3.0])").output();
}

#[test]
fn only_an_earlier_imports_checkpoint_is_written_over() {
    let sandbox = saved(&dense());
    sandbox.write("m.safetensors", "mine");
    for _ in 0..2 {
        assert_holds(&imported(&sandbox), &["load(\"m-2.safetensors\")"]);
    }
    assert_eq!(fs::read(sandbox.path("m.safetensors")).unwrap(), b"mine");
    sandbox.cg(&["import", "m.onnx", "-o", "m.onnx"]).fails(2, &[".cg"]);
}

#[test]
fn a_faulty_model_writes_nothing() {
    let sandbox = saved(&model(graph(&["a f32 2", "b f32 3"], vec![node("y = Add a b", [])], &["y"], Vec::new())));
    sandbox.cg(&["import", "m.onnx", "-o", "m.cg"]).fails(1, &["node `y_node` (Add)"]);
    assert!(!sandbox.path("m.cg").exists());
}
