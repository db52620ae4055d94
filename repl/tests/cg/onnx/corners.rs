//! What the format allows and few models do, and sizes of 0 and 1.

use cg_onnx::proto::{Attribute, AttributeKind, Function, Graph, Model, Node, Tensor};
use cg_types::DType;

use super::build::{graph, int, integers, model, node, ramp, saved, subgraph, tensor};
use crate::support::assert_holds;

/// What `cg run` prints for these inputs, which are the parts of a named tuple.
#[track_caller]
fn run(model: &Model, inputs: &str) -> String {
    let sandbox = saved(model);
    sandbox.save_inputs(inputs);
    sandbox.cg(&["run", "m.onnx", "--inputs", "in.npz"]).output()
}

fn of_x(nodes: Vec<Node>, initializers: Vec<Tensor>) -> Model {
    model(graph(&["x f32 N M"], nodes, &["y"], initializers))
}

fn branch(then: Graph) -> Node {
    let otherwise = graph(&[], vec![node("n = Neg x", [])], &["n"], Vec::new());
    node("y = If c", [subgraph("then_branch", then), subgraph("else_branch", otherwise)])
}

#[test]
fn one_stretches_to_zero() {
    let sum = model(graph(&["a f32 N 2", "b f32 M 2"], vec![node("y = Add a b", [])], &["y"], Vec::new()));
    assert_holds(&run(&sum, "a = ones([1, 2]), b = ones([0, 2])"), &["f32[0, 2]"]);
    assert_holds(&run(&sum, "a = ones([0, 2]), b = ones([1, 2])"), &["f32[0, 2]"]);
}

#[test]
fn a_computed_size_that_is_zero_copies_and_one_that_is_minus_one_is_worked_out() {
    let nodes = vec![node("s = Shape x", []), node("t = Sub s less", []), node("y = Reshape x t", [])];
    let shrunk = of_x(nodes, vec![integers("less", &[2, 4])]);
    assert_holds(&run(&shrunk, "x = ones([2, 3])"), &["f32[2, 3]"]);
    assert_holds(&run(&shrunk, "x = ones([1, 6])"), &["f32[3, 2]"]);
}

#[test]
fn a_run_knows_the_rank_that_squeeze_leaves() {
    let nodes = vec![node("s = Squeeze x", []), node("y = ReduceSum s ends", [])];
    assert_holds(&run(&of_x(nodes, vec![integers("ends", &[0, -1])]), "x = ones([2, 3])"), &["f32[1, 1]", "6.0"]);
}

#[test]
fn a_loop_obeys_a_condition_that_replaces_its_initialiser() {
    let body = graph(&["i i64", "go bool", "old"], vec![node("new = Add old old", [])], &["go", "new"], Vec::new());
    let yes = Tensor { int32_data: vec![1], ..tensor("c", DType::Bool, &[]) };
    let nodes = vec![node("y = Loop n c x", [subgraph("body", body)])];
    let doubling = model(graph(&["x f32", "c bool"], nodes, &["y"], vec![integers("n", &[5]), yes]));
    assert_holds(&run(&doubling, "x = 3.0, other = 0"), &["96.0"]);
    assert_holds(&run(&doubling, "x = 3.0, c = false"), &["3.0"]);
}

#[test]
fn a_subgraph_may_list_its_initialisers_as_inputs() {
    let then = graph(&["w f32 2"], vec![node("a = Add x w", [])], &["a"], vec![ramp("w", &[2])]);
    let old = Model { ir_version: 3, ..model(graph(&["x f32 2", "c bool"], vec![branch(then)], &["y"], Vec::new())) };
    assert_holds(&run(&old, "x = [5.0, 5.0], c = true"), &["[5.0, 6.0]"]);
}

#[test]
fn what_onnxruntime_lets_pass_is_read() {
    let check = |model: &Model| saved(model).cg(&["check", "m.onnx"]).output();
    check(&of_x(vec![node("y = Split x", [])], Vec::new()));
    check(&of_x(vec![node("y = Relu x", [int("__tag", 1)])], Vec::new()));

    let mut early = of_x(vec![node("y = LayerNormalization x g", [])], vec![ramp("g", &[3])]);
    early.opset_import[0].version = 14;
    check(&early);

    let (input, output, body) = (vec!["p".into()], vec!["q".into()], vec![node("q = Relu p", [])]);
    let function =
        Function { name: "F".into(), domain: "own".into(), input, output, node: body, ..Function::default() };
    check(&Model { functions: vec![function], ..of_x(vec![node("y = own.F x", [int("inplace", 0)])], Vec::new()) });

    let (name, kind) = ("activations".into(), AttributeKind::Strings.into());
    let lower_case = Attribute { name, kind, strings: vec!["relu".into()], ..Attribute::default() };
    let layer = model(graph(&["x f32 1 1 1"], vec![node("y = RNN x x x", [lower_case])], &["y"], Vec::new()));
    assert_holds(&run(&layer, "x = full([1, 1, 1], 3.0), other = 0"), &["9.0"]);
}

#[test]
fn subgraphs_nest_to_the_limit_and_no_further() {
    let nested = |depth: usize| {
        let innermost = graph(&[], vec![node("y = Neg x", [])], &["y f32 2"], Vec::new());
        let inner = (1..depth).fold(innermost, |inner, _| graph(&[], vec![branch(inner)], &["y f32 2"], Vec::new()));
        saved(&model(graph(&["x f32 2", "c bool"], vec![branch(inner)], &["y"], Vec::new()))).cg(&["check", "m.onnx"])
    };
    nested(31).output();
    nested(32).fails(1, &["nested past the limit of 31"]);
}
