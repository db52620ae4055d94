"""A model that is exported again, directly or after `cg import`, keeps its operators and its numbers."""

import numpy as np
import onnx
import onnx.parser
import onnx_schemas
import onnxruntime
import pytest
from operations import cg
from test_export import DEFAULT, NEWEST_THAT_RUNS, OLDEST, SEED, Exported, export


def original_model(folder, text, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> original {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, folder / "original.onnx")
    return model


def round_trip(folder, is_imported, *flags):
    source = folder / "original.onnx"
    if is_imported:
        cg("import", source, "-o", folder / "imported.cg")
    return Exported(folder / "imported.cg" if is_imported else source, *flags, output=folder / "again.onnx")


def random_inputs(model):
    """Each open size is 4."""
    rng, types = np.random.default_rng(SEED), {port.name: port.type.tensor_type for port in model.graph.input}
    draws = {name: rng.uniform(0, 1, [size.dim_value or 4 for size in it.shape.dim]) for name, it in types.items()}
    dtypes = {name: onnx.helper.tensor_dtype_to_np_dtype(it.elem_type) for name, it in types.items()}
    return {name: np.asarray(it if dtypes[name].kind == "f" else it * 2, dtypes[name]) for name, it in draws.items()}


IMAGE = "(float[B,3,H,W] x) => (float[A,C,D,E] y)"
# The opset of a model, the model, and the operators of its export at the default opset.
OPERATORS = [
    (
        13,
        (
            "(float[N] x) => (float[N] y) <float s = {0.1}, int8 z = {3}, int8[1] b = {5}>"
            "{ q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) c = DequantizeLinear(b, s) y = Add(d, c) }"
        ),
        "QuantizeLinear DequantizeLinear DequantizeLinear Add",
    ),
    (
        17,
        "(float[N,4] x, uint8[4,2] w) => (int32[N,2] y) { q, s, z = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, z) }",
        "DynamicQuantizeLinear MatMulInteger",
    ),
    (10, IMAGE + "<float[4] s = {1,1,2,2}> { y = Resize(x, s) }", "Resize"),
    (9, IMAGE + "<float[4] s = {1,1,2,2}> { y = Upsample(x, s) }", "Resize"),
    (11, IMAGE + '<float[0] r = {}, float[4] s = {1,1,1.5,1.5}> { y = Resize<mode = "cubic">(x, r, s) }', "Resize"),
    (11, IMAGE + "{ y = ReduceL2<axes = [1]>(x) }", "ReduceL2"),
    (11, IMAGE + "{ y, z = Split<axis = 1, split = [1, 2]>(x) }", "Split"),
    (17, IMAGE + "{ y = ReduceMax<axes = [1]>(x) }", "ReduceMax"),
    (17, "(float[B,3] x) => (int64[B] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }", "ArgMax"),
    (17, "(float[N] x) => (uint8[N] y) { y = Cast<to = 2>(x) }", "Cast"),
    (17, "(int64[B,N] x) => (int64[1,1] y) <int64 d = {-3}> { q = Div(x, d) y = ReduceSum(q) }", "Div ReduceSum"),
    (
        17,
        "(float[N] x) => (uint8[N] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }",
        "DynamicQuantizeLinear",
    ),
    (17, IMAGE + "{ h = HardSwish(x) y = LeakyRelu<alpha = 0.2>(h) }", "HardSwish LeakyRelu"),
    (17, IMAGE + "<float[3] s = {1,2,3}> { y = InstanceNormalization(x, s, s) }", "InstanceNormalization"),
    (17, IMAGE + "<float[3] s = {1,2,3}> { y = BatchNormalization(x, s, s, s, s) }", "BatchNormalization"),
    (17, IMAGE + '<int64[8] p = {0,0,1,1,0,0,1,1}> { y = Pad<mode = "edge">(x, p) }', "Pad"),
    (
        16,
        '(float[1,3,8,8] x, float[1,4,4,2] g) => (float[1,3,4,4] y) { y = GridSample<mode = "bilinear">(x, g) }',
        "GridSample",
    ),
    (
        11,
        (
            "(float[2,3,8,8] x, float[5,4] r, int64[5] i) => (float[5,3,2,2] y)"
            "{ y = RoiAlign<output_height = 2, output_width = 2>(x, r, i) }"
        ),
        "RoiAlign",
    ),
    (
        17,
        (
            "(float[T,B,4] x, float[2,6,4] w, float[2,6,2] r) => (float[2,B,2] y)"
            '{ a, y = GRU<hidden_size = 2, direction = "bidirectional", linear_before_reset = 1>(x, w, r) }'
        ),
        "GRU",
    ),
    (
        17,
        (
            "(float[T,B,4] x, float[1,8,4] w, float[1,8,2] r) => (float[T,1,B,2] y)"
            '{ y = LSTM<hidden_size = 2, activations = ["Sigmoid", "Relu", "Tanh"]>(x, w, r) }'
        ),
        "LSTM",
    ),
    (
        17,
        (
            "(float[1,9,4] b, float[1,2,9] s) => (int64[K,3] y, int64[2] n) <int64[1] m = {5}, float[1] i = {0.4}>"
            "{ y = NonMaxSuppression(b, s, m, i) n = Shape(y) }"
        ),
        "NonMaxSuppression Shape",
    ),
]


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize(("opset", "text", "operators"), OPERATORS, ids=[row[2] for row in OPERATORS])
def test_an_operator_stays_itself(opset, text, operators, is_imported, tmp_path):
    inputs = random_inputs(original_model(tmp_path, text, opset))
    model = round_trip(tmp_path, is_imported, "--no-checks")
    assert sorted(model.operators) == sorted(operators.split())
    expected = onnxruntime.InferenceSession(tmp_path / "original.onnx").run(None, inputs)
    for ours, theirs in zip(model.run(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6)


@pytest.mark.parametrize("opset", [OLDEST, 13, 18, NEWEST_THAT_RUNS])
def test_an_operator_takes_the_form_of_the_opset(opset, tmp_path):
    """Literals take their types as in cg, and what the opset or the runtime lacks is written out."""
    steps = [
        "onnx.Resize(x, none, [1, 1, 2, 2])",
        "onnx.Split(x, axis = 2, outputs = 2)",
        "onnx.ReduceLogSumExp(x, [1], keepdims = 0)",
        "onnx.TopK(x, 2, outputs = 2)",
        "onnx.Elu(x, alpha = 2)",
        "onnx.Max(cast(x, f16), 0)",
        "onnx.Add(cast(x, f64), 0.1)",
        "onnx.Mish(cast(x, f64))",
        "onnx.Softmax(x, axis = 1, opset = 11)",
        "onnx.Softmax(x, axis = 1)",
        "onnx.HardSwish(x)",
        "onnx.RNN(x[0], x[1, :1], x[1, 1:2], hidden_size = 4, layout = 1)",
        "onnx.MaxPool(x, kernel_shape = [1, 1], strides = [2, 2], ceil_mode = 1)",
    ]
    model = export(tmp_path, f"graph main(x: f32[2, 3, 4, 4]) {{ ({', '.join(steps)}) }}", opset)
    assert {"Resize", "Split", "ReduceLogSumExp", "TopK", "Elu"} <= set(model.operators)
    assert ("HardSwish" in model.operators) == (opset >= 14) and "Mish" not in model.operators
    assert not model.faults({"x": np.random.default_rng(SEED).normal(size=[2, 3, 4, 4]).astype("f4")})


def test_the_table_of_operators_is_current():
    assert onnx_schemas.TABLE.read_text(encoding="utf-8") == onnx_schemas.table(), "run onnx_schemas.py"


def test_a_gradient_leaves_the_forward_operator(tmp_path):
    source = """
    graph main(x: f32[1, 2, 4, 4]) {
        var y = onnx.Tanh(onnx.Resize(x, none, [1.0, 1.0, 2.0, 2.0], mode = "linear"))
        for _i in range(3) { y = onnx.Softplus(y) }
        let slope = grad(sum(y * y), x)
        (y, slope, grad(sum(slope * slope), x))
    }
    """
    model = export(tmp_path, source)
    assert model.operators.count("Resize") == 1
    assert not model.faults({"x": np.random.default_rng(SEED).normal(size=[1, 2, 4, 4]).astype("f4")}, 1e-3)


@pytest.mark.parametrize("is_imported", [False, True])
def test_ports_and_metadata_stay_as_they_were(is_imported, tmp_path):
    weights = {name: np.ones([8, 8], "f4") for name in ["w", "v", "unread"]}
    text = "(float[B,8] x, float[8,8] v) => (float[B,8] y) { a = MatMul(x, w) y = MatMul(a, v) }"
    original = original_model(tmp_path, text, **weights)
    onnx.helper.set_model_props(original, {"names": '{0: "cat",\n1: `dog`}', "separator": "\\"})
    original.doc_string, original.domain, original.model_version = "A model.\nOf pets.", "org.pets", 3
    original.graph.doc_string, original.graph.input[0].doc_string = "Its graph.", "Features."
    original.graph.output[0].doc_string = "Scores."
    onnx.save(original, tmp_path / "original.onnx")
    model = round_trip(tmp_path, is_imported).model
    for field in ["metadata_props", "doc_string", "domain", "model_version"]:
        assert getattr(model, field) == getattr(original, field)
    for field in ["input", "output", "doc_string"]:
        assert getattr(model.graph, field) == getattr(original.graph, field)
    assert len(model.graph.initializer) == 2


@pytest.mark.parametrize("opset", [OLDEST, DEFAULT])
def test_random_operators_stay_random(opset, tmp_path):
    source = """
    graph main(x: f32[N]) {
        let dropped = onnx.Dropout(x, 0.5, true)
        (
            onnx.RandomNormal(shape = [64]),
            onnx.RandomNormal(shape = [64]),
            onnx.RandomUniform(shape = [N], high = sum(x)),
            onnx.Bernoulli(x / 2),
            dropped,
            grad(sum(dropped), x),
        )
    }
    """
    model, inputs = export(tmp_path, source, opset), {"x": np.ones(64, "f4")}
    first, second = (list(model.run(inputs).values()) for _ in range(2))
    assert not any(map(np.array_equal, first, second)) and not np.array_equal(first[0], first[1])
    assert np.array_equal(first[4], first[5])


@pytest.mark.parametrize("is_imported", [False, True])
def test_cg_draws_anew_at_each_step_and_in_each_node(is_imported, tmp_path):
    text = """(float[64] x) => (float[2,64] steps, float[64] a, float[64] b) <int64 n = {2}, float r = {0.5}, bool t = {1}> {
        steps = Loop(n, "") <body = f(int64 i, bool c) => (bool e, float[64] s) { e = Identity(c) s = RandomNormalLike(x) }>
        a = Dropout(x, r, t)
        b = Dropout(x, r, t)
    }"""
    original_model(tmp_path, text)
    model, inputs = round_trip(tmp_path, is_imported), {"x": np.ones(64, "f4")}
    np.savez(tmp_path / "in.npz", **inputs)
    cg("run", model.program, "--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz")
    for outputs in (np.load(tmp_path / "out.npz"), model.run(inputs)):
        assert not np.array_equal(*outputs["steps"]) and not np.array_equal(outputs["a"], outputs["b"])
        assert set(outputs["a"]) == {0, 2}
