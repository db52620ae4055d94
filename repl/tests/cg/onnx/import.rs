//! `cg import`.

use std::fs;

use cg_onnx::Message;
use cg_onnx::proto::{RawEntry, Tensor};

use super::build::{floats, graph, int, integers, model, node, ramp, saved, scripted};
use super::dense;
use crate::support::{Sandbox, assert_holds};

fn imported(sandbox: &Sandbox) -> String {
    sandbox.cg(&["import", "m.onnx", "-o", "m.cg"]).output();
    assert_eq!(sandbox.cg(&["check", "m.cg"]).stderr, "");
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

const IMPORT: [&str; 4] = ["import", "m.onnx", "-o", "m.cg"];

fn files(sandbox: &Sandbox) -> [Vec<u8>; 2] {
    ["m.cg", "m.safetensors"].map(|name| fs::read(sandbox.path(name)).unwrap())
}

fn replace_model(sandbox: &Sandbox) {
    let other = scripted(&["x f32 N 4"], "y = MatMul x w", &["y"], vec![ramp("w", &[4, 5])]);
    sandbox.write("m.onnx", other.encode_to_vec());
}

#[test]
fn work_is_replaced_only_by_force() {
    let edit = |sandbox: &Sandbox| sandbox.write("m.cg", [&files(sandbox)[0][..], b"# mine\n"].concat());
    let train = |sandbox: &Sandbox| {
        sandbox.pipe(&["m.cg"], "save(\"m.safetensors\", weights + tangent(weights))").output();
    };
    let overwrite = |sandbox: &Sandbox| sandbox.write("m.cg", b"\xff");
    let changes: [(fn(&Sandbox), _); 3] =
        [(edit, "m.cg has been edited"), (train, "m.safetensors has changed"), (overwrite, "m.cg is there")];
    for (change, complaint) in changes {
        let sandbox = saved(&dense());
        imported(&sandbox);
        change(&sandbox);
        let work = files(&sandbox);
        sandbox.cg(&IMPORT).fails(1, &[complaint, "--force"]);
        assert_eq!(files(&sandbox), work);
        sandbox.cg(&[&IMPORT[..], &["--force"]].concat()).output();
        assert_ne!(files(&sandbox), work);
        replace_model(&sandbox);
        assert_holds(&imported(&sandbox), &["f32[N, 5]"]);
    }
}

#[test]
fn both_files_are_written_or_neither() {
    for name in ["m.cg", "m.safetensors"] {
        let sandbox = saved(&dense());
        imported(&sandbox);
        let (before, mut permissions) = (files(&sandbox), fs::metadata(sandbox.path(name)).unwrap().permissions());
        permissions.set_readonly(true);
        fs::set_permissions(sandbox.path(name), permissions).unwrap();
        replace_model(&sandbox);
        sandbox.cg(&IMPORT).fails(1, &[&format!("cannot write {name}: it is read-only")]);
        assert_eq!(files(&sandbox), before);
    }
}

/// Asserts what the output `y` of a model is printed as, both directly and imported.
#[track_caller]
fn assert_gives(ports: &[&str], nodes: &str, tensors: Vec<Tensor>, inputs: &str, expected: &str) -> String {
    let sandbox = saved(&scripted(ports, nodes, &["y"], tensors));
    let source = imported(&sandbox);
    sandbox.save_inputs(inputs);
    for file in ["m.onnx", "m.cg"] {
        assert_holds(&sandbox.cg(&["run", file, "--inputs", "in.npz"]).output(), &[expected]);
    }
    source
}

#[test]
fn a_size_keeps_the_integer_that_a_run_gives() {
    let nodes = "s = Shape x; e = Sub t s; p = Concat [0] e axis=0; y = Pad x p";
    assert_gives(&["x f32 N", "t i64 1"], nodes, Vec::new(), "x = [1.0, 2.0], t = [3]", "[1.0, 2.0, 0.0]");
}

#[test]
fn native_spellings_keep_the_meaning() {
    let gives =
        |port, nodes, x: &str, expected| assert_gives(&[port], nodes, Vec::new(), &format!("x = {x}"), expected);
    gives("x f32 1 1 3", "y = Conv x x auto_pad=", "[[[1.0, 2.0, 3.0]]]", "f32[1, 1, 1]");
    gives("x f32 1 1", "c = Log x; y = Gemm x x c beta=0.0", "[[-2.0]]", "4.0");
    gives("x f32 1 1 N", "y = GlobalMaxPool x", "zeros([1, 1, 0])", "-inf");
    gives("x f32 3", "s = Shape x; e = Slice s [0] [0]; y = Less e [0]", "ones([3])", "bool[0]");
    gives("x f32 1", "a = Add 16777216.0 1.0; b = Sub a 16777216.0; y = Add x b", "[0.0]", "[0.0]");
    gives("x f32 1", "g = Sigmoid x; a = Mul x g; y = Mul a 1.00003", "[100.0]", "100.003");
    gives("x f32 N", "s = Shape x; y = Gather [1.0,2.0] s", "[0.0]", "[2.0]");
}

#[test]
fn an_input_with_an_initialiser_is_a_port_with_a_default() {
    let ports = ["x f32 3", "k i64 1", "s f32 ?", "fc.weight f32 3 4"];
    let nodes = "a = Mul x s; b = MatMul a fc.weight; y i = TopK b k";
    let tensors = || vec![integers("k", &[1]), floats("s", &[1], [1.0]), ramp("fc.weight", &[3, 4])];
    assert_gives(&ports, nodes, tensors(), "x = ones([3])", "[21.0]");
    assert_gives(&ports, nodes, tensors(), "x = ones([3]), k = [2], s = [0.0, 0.0, 2.0]", "[22.0, 20.0]");
    assert_gives(&ports, nodes, tensors(), "x = ones([3]), `fc.weight` = ones([3, 4])", "[3.0]");

    let sandbox = saved(&scripted(&ports, nodes, &["y"], tensors()));
    imported(&sandbox);
    sandbox.pipe(&["m.cg"], "let p = weights\nassert(sum(grad(sum(main(ones([3]), p)), p).fc.weight) == 3)").output();
}

#[test]
fn each_given_tensor_goes_to_one_port_or_is_named() {
    let nodes = "a = Sub input input.1; b = Mul a p.1; y = Mul b w";
    let sandbox =
        saved(&scripted(&["input f32 1", "input.1 f32 1", "p.1 f32 1"], nodes, &["y"], vec![ramp("w", &[2])]));
    imported(&sandbox);
    sandbox.save_inputs("input = [1.0]");
    fs::rename(sandbox.path("in.npz"), sandbox.path("first.npz")).unwrap();
    sandbox.save_inputs("`input.1` = [5.0], `p.1` = [2.0], w = ones([2])");
    for file in ["m.onnx", "m.cg"] {
        let ran = sandbox.cg(&["run", file, "--inputs", "first.npz", "--inputs", "in.npz"]);
        assert_holds(&ran.stderr, &["`main` has no port for `w` in in.npz"]);
        assert_holds(&ran.output(), &["-8.0"]);
    }
}

/// The names of the tensors that a gradient moves.
fn trained(sandbox: &Sandbox) -> Vec<String> {
    imported(sandbox);
    sandbox.pipe(&["m.cg"], "save(\"tangent.npz\", tangent(weights))").output();
    let cg_types::Header::Named(tensors) = cg_formats::read_header(&sandbox.path("tangent.npz")).unwrap() else {
        panic!("an npz file has names");
    };
    tensors.into_keys().collect()
}

#[test]
fn equal_weights_are_parted_and_shared_ones_are_not() {
    let nodes = "n2.weight = Identity n1.weight; n2.running_var = Identity n1.weight; w/read:0 = Identity n1.weight;
        onnx::MatMul_2 = Identity onnx::MatMul_1; onnx::MatMul_3 = Identity onnx::MatMul_1;
        a = Mul x n1.weight; b = Mul a n2.weight; c = Div b n2.running_var; d = Mul c w/read:0;
        /fc/MatMul_output_0 = MatMul d onnx::MatMul_1;
        /fc_1/MatMul_output_0 = MatMul /fc/MatMul_output_0 onnx::MatMul_2;
        /head/MatMul_output_0 = MatMul /fc_1/MatMul_output_0 onnx::MatMul_3;
        y = Mul /head/MatMul_output_0 n1.weight";
    let tensors = vec![floats("n1.weight", &[4], [1.0; 4]), ramp("onnx::MatMul_1", &[4, 4])];
    let sandbox = saved(&scripted(&["x f32 N 4"], nodes, &["y"], tensors));
    assert_eq!(trained(&sandbox), ["fc.weight", "head.weight", "n1.weight", "n2.weight"]);
}

#[test]
fn a_transposed_copy_of_a_weight_is_tied_to_it() {
    let tensors = vec![
        floats("emb.weight", &[3, 2], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]),
        floats("onnx::MatMul_5", &[2, 3], [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]),
    ];
    let nodes = "e = Gather emb.weight ids; y = MatMul e onnx::MatMul_5";
    assert_eq!(trained(&saved(&scripted(&["ids i64 N"], nodes, &["y"], tensors))), ["emb.weight"]);
}

#[test]
fn the_dynamo_exporters_metadata_decides_what_is_trained() {
    let nodes = "a = LayerNormalization x a.weight a.bias; b = LayerNormalization a a.weight a.bias;
        c = LayerNormalization b a.weight; d = Sub c mu; y = Add d log_std";
    let calls = ["%x, %p_0, %p_1", "%a, %p_2, %p_3", "%b, None, None", "%c, %b_0", "%d, %p_4"];
    let ones = floats("a.weight", &[4], [1.0; 4]);
    let tensors = vec![ones, floats("a.bias", &[4], [0.0; 4]), ramp("mu", &[4]), ramp("log_std", &[4])];
    let mut model = scripted(&["x f32 N 4"], nodes, &["y"], tensors);
    let entry = |key: &'static str, value: String| vec![RawEntry { key: key.into(), value: value.into() }];
    let (graph, parameters) = (model.graph.as_mut().unwrap(), ["a.weight", "a.bias", "b.weight", "b.bias", "log_std"]);
    let lines = parameters.iter().enumerate().map(|(at, name)| format!("p_{at}: PARAMETER target='{name}'\n"));
    let signature = lines.collect::<String>() + "b_0: BUFFER target='mu' persistent=True\nx: USER_INPUT";
    graph.metadata_props = entry("pkg.torch.export.ExportedProgram.graph_signature", signature);
    for (node, arguments) in graph.node.iter_mut().zip(calls) {
        node.metadata_props = entry("pkg.torch.onnx.fx_node", format!("%{} : f(args = ({arguments}))", node.name));
    }
    assert_eq!(trained(&saved(&model)), ["a.bias", "a.weight", "b.bias", "b.weight", "log_std"]);
}

#[test]
fn parameters_are_trained_and_constants_are_not() {
    let nodes = "angles = MatMul positions unsqueeze_13; c = Cos angles; q = MatMul x val_7; r = Mul q c;
        a = Mul r [0.35]; b = Add a val_8; d = Mul b val_9; e = Add d attn.bias; f = Sub e mean; g = Add f position;
        h = Mul g onnx::Mul_5; y = Add h onnx::Add_6";
    let causal =
        |name, above, below| floats(name, &[4, 4], (0..16).map(|at| if at % 4 > at / 4 { above } else { below }));
    let tensors = vec![
        floats("unsqueeze_13", &[1, 4], [1.0, 0.1, 0.02, 0.001]),
        ramp("val_7", &[4, 4]),
        causal("val_8", f32::NEG_INFINITY, 0.0),
        ramp("val_9", &[4, 4]),
        causal("attn.bias", 0.0, 1.0),
        ramp("mean", &[4]),
        ramp("position", &[4, 4]),
        ramp("onnx::Mul_5", &[4, 1]),
        floats("onnx::Add_6", &[4, 4], (0..16).map(|at| (at / 4 * at % 4) as f32).map(f32::cos)),
    ];
    let sandbox = saved(&scripted(&["x f32 4 4", "positions f32 4 1"], nodes, &["y"], tensors));
    assert_eq!(trained(&sandbox), ["mat_mul1.weight", "mul2.scale", "position"]);
}
