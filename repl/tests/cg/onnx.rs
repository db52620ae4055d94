//! Whole ONNX models. The interop suites hold their numbers against onnxruntime.

pub mod build;
mod corners;
mod files;
mod import;
mod random;

use build::{graph, int, integers, model, node, port, ramp, saved, subgraph};
use cg_onnx::proto::{Attribute, Function, Model};

use crate::support::assert_holds;

/// With its nodes out of order.
pub fn dense() -> Model {
    let nodes = vec![node("y = Relu h", []), node("h = MatMul x fc.weight", [])];
    model(graph(&["x f32 N 4"], nodes, &["y f32 N 3"], vec![ramp("fc.weight", &[4, 3])]))
}

#[test]
fn every_command_takes_a_model() {
    let sandbox = saved(&dense());
    assert_eq!(sandbox.model_types(), ["x: f32[N, 4]", "fc.weight: f32[4, 3]", "h: f32[N, 3]", "y: f32[N, 3]"]);
    assert_holds(&sandbox.cg(&["check", ".", "--types"]).output(), &["m.onnx", "y: f32[N, 3]"]);
    sandbox.with_model("assert_close(m.main(ones([1, 4])), [[18.0, 22.0, 26.0]])");
    assert_holds(&sandbox.pipe(&["m.onnx"], "main(ones([1, 4]))").output(), &["22.0"]);
    assert_holds(&sandbox.pipe(&[], ":load m.onnx\nmain(ones([1, 4]))").output(), &["22.0"]);
    sandbox.cg(&["draw", "m.onnx", "-o", "m.svg"]).output();
    let picture = std::fs::read_to_string(sandbox.path("m.svg")).unwrap();
    assert_holds(&picture, &["onnx.MatMul", "fc.weight: f32[4, 3]"]);
    assert!(!picture.contains("_declared"));
    sandbox.cg(&["run", "m.onnx"]).fails(1, &["no input for `x"]);
    sandbox.cg(&["fmt", "m.onnx"]).fails(1, &["cg import"]);

    sandbox.save_inputs("x = -ones([1, 4])");
    assert_holds(&sandbox.cg(&["run", "m.onnx", "--inputs", "in.npz", "--keep", "h"]).output(), &["y:", "h:", "-22.0"]);
    sandbox.cg(&["run", "m.onnx", "--keep", "fc.weigth"]).fails(2, &["did you mean `fc.weight`"]);
    sandbox.cg(&["bench", "m.onnx", "--inputs", "in.npz"]).output();
}

#[test]
fn any_text_is_only_a_name() {
    let (input, output) = ("a`\n\"#\\u{60}=b", "print(1)`;");
    let mut odd = graph(&["x f32 1"], vec![node("y = Neg x", [])], &["y f32 1"], Vec::new());
    (odd.input[0].name, odd.node[0].input[0]) = (input.into(), input.into());
    (odd.output[0].name, odd.node[0].output[0], odd.node[0].name) = (output.into(), output.into(), "\n}".into());
    let sandbox = saved(&model(odd));
    assert_eq!(sandbox.model_types(), [format!("{input}: f32[1]"), format!("{output}: f32[1]")]);
    sandbox.save_inputs(&format!("{} = [2.0]", cg_source::quoted(input)));
    sandbox.cg(&["import", "m.onnx", "-o", "m.cg"]).output();
    for file in ["m.onnx", "m.cg"] {
        sandbox.cg(&["run", file, "--inputs", "in.npz", "--output", "out.npz"]).output();
        let name = cg_source::quoted(output);
        sandbox
            .pipe(&[], &format!("let out: ({name}: f32[1], ) = load(\"out.npz\")\nassert(out.{name}[0] == -2)"))
            .output();
    }
}

#[test]
fn an_input_with_an_initialiser_may_be_left_out() {
    let sandbox =
        saved(&model(graph(&["w f32 12", "x f32"], vec![node("y = Mul x w", [])], &["y"], vec![ramp("w", &[12])])));
    sandbox.with_model("assert(sum(m.main(2.0)) == 132)\nassert(sum(m.main(2.0, w = ones([12]))) == 24)");
    for (inputs, last) in [("x = 2.0", "22.0"), ("x = 2.0, w = full([12], 3.5)", "7.0")] {
        sandbox.save_inputs(inputs);
        assert_holds(&sandbox.cg(&["run", "m.onnx", "--inputs", "in.npz"]).output(), &[last]);
    }
}

#[test]
fn a_change_of_opset_keeps_the_weights_names() {
    let sandbox = saved(&dense());
    sandbox.cg(&["export", "m.onnx", "--opset", "13", "-o", "n.onnx"]).output();
    assert_holds(&sandbox.cg(&["check", "n.onnx", "--types"]).output(), &[" `fc.weight`: f32[4, 3]"]);
}

#[test]
fn invented_names_unify_and_still_stretch_in_a_run() {
    let nodes = vec![node("s = Add a b", []), node("y = Add s c", []), node("z = Neg d", [])];
    let inputs = ["a f32 unk__6 3", "b f32 unk__7 3", "c f32 ? 3", "d f32 ?"];
    let sandbox = saved(&model(graph(&inputs, nodes, &["y f32 unk__8 3", "z f32 count"], Vec::new())));
    assert_holds(&sandbox.model_types().join("\n"), &["b: f32[unk__6, 3]", "y: f32[unk__6, 3]", "d: f32[count]"]);
    for dims in ["unk__6=2,count=3", "unk__6=1,unk__7=2,c_dim0=2,d_dim0=3"] {
        assert_holds(&sandbox.cg(&["validate", "m.onnx", "--dim", dims]).output(), &["9 of 9 output elements"]);
    }
    sandbox.save_inputs("a = ones([1, 3]), b = ones([2, 3]), c = ones([2, 3]), d = ones([1])");
    assert_holds(&sandbox.cg(&["run", "m.onnx", "--inputs", "in.npz"]).output(), &["y: f32[2, 3]"]);
    sandbox.save_inputs("a = ones([4, 3]), b = ones([2, 3]), c = ones([2, 3]), d = ones([1])");
    sandbox.cg(&["run", "m.onnx", "--inputs", "in.npz"]).fails(1, &["node `s_node` (Add)", "4", "2"]);
}

#[test]
fn a_model_that_is_read_again_has_the_names_of_its_new_version() {
    let named = |size| model(graph(&["x f32 ?"], vec![node("y = Neg x", [])], &[&format!("y f32 {size}")], Vec::new()));
    let sandbox = saved(&named("count"));
    for size in ["count", "count", "total"] {
        sandbox.write("m.onnx", cg_onnx::Message::encode_to_vec(&named(size)));
        assert_holds(&cg_driver::read_source(&sandbox.path("m.onnx")).unwrap().text, &[&format!("x: f32[{size}]")]);
    }
}

#[test]
fn a_diagnostic_names_the_node_the_operator_and_the_sizes() {
    let reshape = |input, sizes: &[i64]| {
        saved(&model(graph(&[input], vec![node("y = Reshape x to", [])], &["y"], vec![integers("to", sizes)])))
    };
    let conv =
        |input| saved(&model(graph(&[input], vec![node("y = Conv x w", [])], &["y"], vec![ramp("w", &[1, 5, 5, 5])])));
    for (sandbox, severity, parts) in [
        (reshape("x f32 10 1536", &[10, 1530]), "error", ["(Reshape)", "15360", "15300"]),
        (conv("x f32 1 3 8 8"), "error", ["(Conv)", "3", "5"]),
        (conv("x f32 1 5 2 2"), "error", ["(Conv)", "2", "5"]),
        (reshape("x f32 N 16 4 4", &[1, 256]), "warning", ["(Reshape)", "N == 1", "N"]),
    ] {
        let [row] = &sandbox.cg(&["check", "m.onnx", "--format", "json"]).rows("diagnostic")[..] else {
            panic!("{parts:?}")
        };
        assert_eq!(row["severity"], severity);
        assert_holds(row["message"].as_str().unwrap(), &[&["node `y_node`"], &parts[..]].concat());
    }
}

#[test]
fn a_declaration_that_the_nodes_contradict_is_a_warning() {
    let mut stale = dense();
    stale.graph.as_mut().unwrap().value_info.push(port("h f32 1 5"));
    let ran = saved(&stale).cg(&["check", "m.onnx"]);
    assert_holds(&ran.stderr, &["warning[contradicted-type]", "`h` as `f32[1, 5]`, but it is `f32[N, 3]`"]);
    ran.output();
}

#[test]
fn all_that_is_unsupported_is_listed_once() {
    let nodes = vec![
        node("a = com.microsoft.BeamSearch x x", []),
        node("b = com.microsoft.BeamSearch a a", []),
        node("c = Imagined b", []),
        node("d = Relu c", [int("slope", 1), int("tilt", 1)]),
    ];
    let odd = graph(&["x f32 2"], nodes, &["d"], Vec::new());
    let parts = ["com.microsoft.BeamSearch", "`Imagined`", "`slope`", "`tilt`", "4 errors"];
    saved(&model(odd)).cg(&["check", "m.onnx"]).fails(1, &parts);
}

#[test]
fn a_value_before_an_unsupported_node_can_be_kept() {
    let nodes = vec![node("h = Neg x", []), node("y = Imagined h", [])];
    let sandbox = saved(&model(graph(&["x f32 1"], nodes, &["y"], Vec::new())));
    sandbox.save_inputs("x = [2.0]");
    assert_holds(&sandbox.cg(&["run", "m.onnx", "--inputs", "in.npz", "--keep", "h"]).output(), &["-2.0"]);
    sandbox.cg(&["export", "m.onnx", "--keep", "h", "-o", "cut.onnx"]).output();
    assert_holds(&sandbox.cg(&["run", "cut.onnx", "--inputs", "in.npz"]).output(), &["-2.0"]);
}

#[test]
fn a_loop_carries_the_shapes_that_its_body_gives() {
    let nodes = vec![node("longer = Concat all x", [int("axis", 0)]), node("doubled = Add same same", [])];
    let body = graph(&["i i64", "go bool", "all", "same"], nodes, &["go", "longer", "doubled", "doubled"], Vec::new());
    let repeated = node("grown last each = Loop steps  x x", [subgraph("body", body)]);
    let sandbox =
        saved(&model(graph(&["x f32 N", "steps i64"], vec![repeated], &["grown", "last", "each"], Vec::new())));
    assert_holds(&sandbox.model_types().join("\n"), &["grown: f32[?]", "doubled: f32[N]", "each: f32[?, N]"]);
    let statements = "let out = m.main([1.0, 3.0], 2)
        assert_close(out.grown, [1.0, 3.0, 1.0, 3.0, 1.0, 3.0])
        assert_close(out.each, [[2.0, 6.0], [4.0, 12.0]])
        assert(all(shape(m.main([1.0, 3.0], -1).each) == [0, 2]))";
    sandbox.with_model(statements);
    sandbox.cg(&["import", "m.onnx", "-o", "m.cg"]).output();
    sandbox.pipe(&[], &format!("import \"m.cg\"\n{statements}")).output();
}

#[test]
fn a_gradient_passes_through_the_rows_of_a_counted_loop() {
    let body =
        graph(&["i i64", "go bool", "old"], vec![node("new = Add old old", [])], &["go", "new", "new"], Vec::new());
    let repeated = node("last each = Loop steps  x", [subgraph("body", body)]);
    saved(&model(graph(&["x f32 N", "steps i64"], vec![repeated], &["each"], Vec::new())))
        .with_model("let x = [1.0]\nassert_close(grad(sum(m.main(x, 3)), x), [14.0])");
}

#[test]
fn an_old_opset_is_read_where_its_operator_has_not_changed() {
    let at = |opset, text| {
        let mut old = model(graph(&["x f32 2"], vec![node(text, [])], &["y"], Vec::new()));
        old.opset_import[0].version = opset;
        saved(&old).cg(&["check", "m.onnx"])
    };
    at(6, "y = Relu x").output();
    at(6, "y = Add x x").fails(1, &["opset 6", "(Add)"]);
    at(30, "y = Relu x").fails(1, &["opset 30"]);
}

fn function(name: &str, nodes: Vec<cg_onnx::proto::Node>) -> Function {
    let (input, output) = (vec!["p".into()], vec!["q".into()]);
    Function { name: name.into(), domain: "own".into(), input, output, node: nodes, ..Function::default() }
}

#[test]
fn a_function_takes_attributes_and_cannot_grow_without_limit() {
    let by_reference = Attribute { name: "axis".into(), ref_attr_name: "along".into(), ..Attribute::default() };
    let twice =
        Function { attribute: vec!["along".into()], ..function("F0", vec![node("q = Concat p p", [by_reference])]) };
    let calling = |call, functions| Model { functions, ..model(graph(&["x f32 2 3"], vec![call], &["y"], Vec::new())) };
    let types = saved(&calling(node("y = own.F0 x", [int("along", 1)]), vec![twice])).model_types();
    assert_eq!(types, ["x: f32[2, 3]", "y_node/q: f32[2, 6]", "y: f32[2, 6]"]);

    let doubling = |level: usize| {
        let next = format!("own.F{}", level + 1);
        function(&format!("F{level}"), vec![node(&format!("h = {next} p"), []), node(&format!("q = {next} h"), [])])
    };
    saved(&calling(node("y = own.F0 x", []), (0..40).map(doubling).collect()))
        .cg(&["check", "m.onnx"])
        .fails(1, &["64 MiB"]);
    let endless = function("F0", vec![node("q = own.F0 p", [])]);
    saved(&calling(node("y = own.F0 x", []), vec![endless])).cg(&["check", "m.onnx"]).fails(1, &["calls itself"]);
}
