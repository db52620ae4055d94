"""The operators of `com.microsoft` and `ai.onnx.ml`, one at a time: run with open sizes, and exported again."""

import numpy as np
import onnx
import onnxruntime
import pytest
from binary import run_in
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)
B, T, W = 3, 5, 32


def real(*shape, scale=1.0):
    return RANDOM.standard_normal(shape, np.float32) * np.float32(scale)


def positive(*shape):
    return np.abs(real(*shape, scale=0.02)) + np.float32(0.01)


def codes(*shape, dtype=np.uint8):
    """Signed ones have 7 bits, since onnxruntime's products of bytes saturate on some processors."""
    return RANDOM.integers(*((0, 256) if dtype == np.uint8 else (-64, 64)), shape).astype(dtype)


def signed(*shape):
    return codes(*shape, dtype=np.int8)


def i32(values):
    return np.array(values, np.int32)


def grid(scale, zero):
    return np.array(scale, np.float32), np.array(zero, np.uint8)


def node(op, *inputs, outputs=1, **attributes):
    return op, inputs, outputs, attributes


def gqa(new, past, lengths, packed=False, **attributes):
    batch = len(lengths)
    qkv = (real(batch, new, 128), None, None) if packed else (real(batch, new, 64), *real(2, batch, new, 32))
    angles = real(20, 8)
    tables = (np.cos(angles), np.sin(angles)) if attributes.get("do_rotary") else ()
    rest = (*real(2, batch, 2, past, 16), i32(lengths) - 1, i32(past + new), *tables)
    return node("GroupQueryAttention", *qkv, *rest, outputs=3, num_heads=4, kv_num_heads=2, **attributes)


def nbits(bits, block, k, zeros=None, bias=None):
    blocks = -(-k // block)
    zero = {None: None, "u8": codes(7, -(-blocks * bits // 8)), "f32": real(7, blocks) + 8}[zeros]
    tensors = real(B, T, k), codes(7, blocks, block * bits // 8), positive(7, blocks), zero, None, bias
    return node("MatMulNBits", *tensors, K=k, N=7, bits=bits, block_size=block)


def tree(**more):
    links = {"nodes_truenodeids": [1, 0, 3, 0, 0], "nodes_falsenodeids": [2, 0, 4, 0, 0], "nodes_treeids": [0] * 5}
    tests = {"nodes_featureids": [0, 0, 1, 0, 0], "nodes_values": [0.0, 0.0, 1.0, 0.0, 0.0]}
    return {
        "nodes_nodeids": list(range(5)),
        "nodes_missing_value_tracks_true": [1, 0, 0, 0, 0],
        **links,
        **tests,
        **more,
    }


def regressor(first, second, **more):
    leaves = {"target_treeids": [0] * 6, "target_nodeids": [1, 1, 3, 3, 4, 4], "target_ids": [0, 1] * 3, "n_targets": 2}
    modes = [f"BRANCH_{first}", "LEAF", f"BRANCH_{second}", "LEAF", "LEAF"]
    return node("TreeEnsembleRegressor", EDGES, **tree(nodes_modes=modes, target_weights=real(6)), **leaves, **more)


def classifier(ids, weights, labels, **more):
    leaves = {"class_treeids": [0] * 3, "class_nodeids": [1, 3, 4], "class_ids": ids, "class_weights": weights}
    modes = ["BRANCH_LEQ", "LEAF", "BRANCH_LT", "LEAF", "LEAF"]
    return node(
        "TreeEnsembleClassifier",
        EDGES,
        outputs=2,
        classlabels_int64s=labels,
        **tree(nodes_modes=modes),
        **leaves,
        **more,
    )


def svm(kernel, classes, **more):
    vectors = {"support_vectors": real(2 * classes * W, scale=0.3), "vectors_per_class": [2] * classes}
    numbers = {"coefficients": real(2 * classes * (classes - 1)), "rho": real(classes * (classes - 1) // 2)}
    settings = {
        "kernel_type": kernel,
        "kernel_params": [0.1, 0.5, 2.0],
        "classlabels_ints": list(range(4, 4 + classes)),
    }
    return node("SVMClassifier", ROWS, outputs=2, **vectors, **numbers, **settings, **more)


X, ROWS, BYTES, IMAGE = real(B, T, W), real(9, W), codes(B, T, W), codes(2, 4, 7, 6)
EDGES = np.float32([[a, b] for a in (-1, 0, 1, np.nan) for b in (0, 1, 2, np.nan)])
IN, OTHER, OUT = grid(0.03, 120), grid(0.02, 90), grid(0.05, 110)
MASK, IDS = i32(np.arange(T) < [[5], [2], [4]]), i32(RANDOM.integers(9, size=(B, T)))
PROJECTION, ANGLES = (real(W, 3 * W, scale=0.2), real(3 * W)), real(12, 4)
TABLES = np.cos(ANGLES), np.sin(ANGLES)
LSTM = real(T, B, 6), signed(2, 6, 16), signed(2, 4, 16), real(2, 32), None, real(2, B, 4), None, None
MICROSOFT = [
    node("Attention", X, *PROJECTION, num_heads=4),
    node("Attention", X, *PROJECTION, MASK, None, real(1, 4, T, T), num_heads=4, scale=0.3),
    node("Attention", X, *PROJECTION, i32([5, 2, 4]), num_heads=2),
    node("Attention", X, *PROJECTION, i32([5, 3, 4, 1, 0, 2]), num_heads=2),
    node("Attention", X, *PROJECTION, None, real(2, B, 4, 2, 8), outputs=2, num_heads=4, unidirectional=1),
    node("Attention", X, real(W, 40, scale=0.2), real(40), num_heads=4, qkv_hidden_sizes=[16, 16, 8]),
    node("QAttention", BYTES, signed(W, 96), real(96), IN[0], positive(), MASK, IN[1], signed(), num_heads=4),
    node("MultiHeadAttention", X, real(B, 7, W), real(B, 7, 16), real(80), num_heads=4),
    node("MultiHeadAttention", X, X, X, None, MASK, real(B, 4, T, T), num_heads=4),
    node("MultiHeadAttention", X, *real(2, B, 4, 7, 8), num_heads=4),
    node("MultiHeadAttention", X, X, X, None, None, None, *real(2, B, 4, 2, 8), outputs=3, num_heads=4),
    node("MultiHeadAttention", X, X, X, num_heads=4, unidirectional=1),
    gqa(5, 0, [5, 5]),
    gqa(1, 6, [7, 4], do_rotary=1),
    gqa(3, 4, [7], packed=True, do_rotary=1, rotary_interleaved=1),
    gqa(6, 0, [6], local_window_size=2, softcap=2.0, scale=0.4),
    gqa(1, 3, [4], smooth_softmax=1),
    node("RotaryEmbedding", X, IDS.astype(np.int64), *TABLES),
    node(
        "RotaryEmbedding", real(B, 2, T, 16), np.array([3]), *TABLES, interleaved=1, rotary_embedding_dim=8, num_heads=2
    ),
    node("SkipLayerNormalization", X, real(B, T, W), *real(3, W)),
    node("SkipLayerNormalization", X, real(T, W), real(W), epsilon=0.1),
    node("SkipSimplifiedLayerNormalization", X, real(B, T, W), *real(2, W)),
    node("EmbedLayerNormalization", IDS, MASK, real(9, W), real(8, W), real(2, W), *real(2, W), MASK, outputs=3),
    node("Gelu", X),
    node("BiasGelu", X, real(W)),
    node("FastGelu", X, real(W)),
    node("QuickGelu", X, alpha=1.3),
    node("FusedMatMul", X, real(B, 4, W), transB=1, alpha=0.5),
    node("FusedMatMul", real(T, B, W), real(W, B, 4), transBatchA=1, transBatchB=1),
    node("FusedGemm", ROWS, real(4, W), real(4), transB=1, activation="LeakyRelu", activation_alpha=0.2),
    node("FusedConv", real(2, 3, 6, 6), real(4, 3, 3, 3), real(4), activation="Clip", activation_params=[0.0, 6.0]),
    node("FusedConv", real(2, 3, 6, 6), real(4, 3, 3, 3), real(4), real(2, 4, 6, 6), pads=[1] * 4, activation="Relu"),
    node("CDist", ROWS, real(4, W), metric="euclidean"),
    nbits(4, 32, 96),
    nbits(4, 16, 40, "u8", real(7)),
    nbits(4, 128, 256, "f32"),
    nbits(8, 32, 64, "u8"),
    nbits(2, 32, 64),
    node("GatherBlockQuantized", codes(9, W), IDS, positive(9, 2), block_size=32),
    node("GatherBlockQuantized", codes(9, 64), IDS, positive(9, 4), codes(9, 4), block_size=16, bits=8),
    node("MatMulIntegerToFloat", BYTES, signed(W, 7), IN[0], positive(7), IN[1], signed(7), real(7)),
    node("DynamicQuantizeMatMul", X, signed(W, 7), positive(), signed(), real(7)),
    node(
        "DynamicQuantizeLSTM",
        *LSTM,
        positive(2),
        signed(2) * 0,
        positive(2),
        signed(2) * 0,
        outputs=3,
        hidden_size=4,
        direction="bidirectional",
    ),
    node("QGemm", BYTES[0], *IN, signed(7, W), positive(7), signed(7) * 0, i32(real(7, scale=99)), transB=1),
    node("QGemm", BYTES[0], *IN, signed(W, 7), positive(), signed() * 0, None, *grid(0.3, 128)),
    node("QLinearAdd", BYTES, *IN, codes(W), *OTHER, *OUT),
    node("QLinearMul", BYTES, *IN, codes(T, 1), *OTHER, *OUT),
    node("QLinearSigmoid", BYTES, *IN, *grid(1 / 256, 0)),
    node("QLinearLeakyRelu", BYTES, *IN, *OUT, alpha=0.1),
    node("QLinearSoftmax", BYTES, *IN, *grid(1 / 256, 0), axis=1, opset=13),
    node("QLinearWhere", X > 0, BYTES, *IN, codes(W), *OTHER, *OUT),
    node("QLinearConcat", *OUT, BYTES, *IN, codes(B, 2, W), *OTHER, axis=1),
    node("QLinearGlobalAveragePool", IMAGE, *IN, *OUT, channels_last=1),
    node("QLinearAveragePool", IMAGE, *IN, *OUT, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    node("NhwcMaxPool", IMAGE, kernel_shape=[2, 2]),
    node("QuantizeLinear", X, *OUT),
    node("DequantizeLinear", BYTES, *IN),
]
LINES = {"coefficients": real(3 * W), "intercepts": real(3)}
CLASSICAL = [
    node("Scaler", ROWS, offset=real(W), scale=real(W)),
    *(node("Normalizer", ROWS, norm=norm) for norm in ("MAX", "L1", "L2")),
    node("Binarizer", ROWS, threshold=0.3),
    node("Imputer", EDGES, imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan),
    node("ArrayFeatureExtractor", ROWS, np.array([3, 0, 3])),
    node("FeatureVectorizer", ROWS, real(9, 2), inputdimensions=[W, 2]),
    node("OneHotEncoder", IDS.astype(np.int64), cats_int64s=[7, 1, 3]),
    node(
        "LabelEncoder", IDS.astype(np.int64), keys_int64s=[7, 1, 3], values_floats=[0.5, 2.0, 3.0], default_float=-4.0
    ),
    node("LinearRegressor", ROWS, **LINES, targets=3),
    *(
        node("LinearClassifier", ROWS, outputs=2, **LINES, classlabels_ints=[5, 2, 9], post_transform=transform)
        for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
    ),
    node("LinearClassifier", ROWS, outputs=2, coefficients=real(W), intercepts=[0.2], classlabels_ints=[0, 1]),
    *(regressor(*modes) for modes in (("LEQ", "LT"), ("GTE", "GT"), ("EQ", "NEQ"))),
    *(regressor("LEQ", "GT", aggregate_function=it, base_values=[0.5, 1.5]) for it in ("AVERAGE", "MIN", "MAX")),
    classifier([0, 1, 2], [0.5, 0.7, 0.2], [4, 5, 6], post_transform="SOFTMAX"),
    classifier([0, 0, 0], [0.3, 0.7, 0.9], [0, 1]),
    classifier([0, 0, 0], [-0.3, 0.7, -1.0], [0, 1], post_transform="LOGISTIC", base_values=[0.1]),
    *(svm(kernel, 3) for kernel in ("LINEAR", "RBF", "POLY", "SIGMOID")),
    svm("RBF", 2),
    svm("RBF", 3, prob_a=real(3), prob_b=real(3)),
    node("SVMRegressor", ROWS, coefficients=real(W), rho=[0.3], kernel_params=[0.0] * 3, n_supports=0),
]
DEFAULT = [
    node("SimplifiedLayerNormalization", X, real(W), epsilon=0.01),
    node("ScaledTanh", X, alpha=2.0, beta=0.5),
    node("Affine", X, alpha=2.0, beta=0.5),
]
CASES = [
    pytest.param(domain, *case, id=f"{case[0]}-{at}")
    for domain, cases in {"com.microsoft": MICROSOFT, "ai.onnx.ml": CLASSICAL, "": DEFAULT}.items()
    for at, case in enumerate(cases)
]


def reference(path, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    return onnxruntime.InferenceSession(path, options).run(None, feed)


@pytest.mark.parametrize(("domain", "op", "inputs", "outputs", "attributes"), CASES)
def test_it_agrees_with_onnxruntime(domain, op, inputs, outputs, attributes, tmp_path):
    """The first tensor with axes is fed, and its first size is open. The others are weights."""
    names, results = [f"x{at}" * (it is not None) for at, it in enumerate(inputs)], [f"y{at}" for at in range(outputs)]
    given = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    port = next(name for name, value in given.items() if value.ndim)
    feed = {port: given.pop(port)}
    dtype, shape = helper.np_dtype_to_tensor_dtype(feed[port].dtype), ["N", *feed[port].shape[1:]]
    lists = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in attributes.items()}
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **lists)],
        op,
        [helper.make_tensor_value_info(port, dtype, shape)],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(value, name) for name, value in given.items()],
    )
    opsets = [helper.make_opsetid(*it) for it in {"": 17 if domain else 9, "com.microsoft": 1, "ai.onnx.ml": 3}.items()]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", **feed)
    expected = reference(tmp_path / "m.onnx", feed)
    for command in (
        "run m.onnx --inputs in.npz --output out.npz",
        "import m.onnx -o m.cg",
        "export m.cg -o again.onnx",
    ):
        ran = run_in(tmp_path, *command.split())
        assert ran.returncode == 0, ran.stderr
    ours = np.load(tmp_path / "out.npz")
    for found in ([ours[name] for name in results], reference(tmp_path / "again.onnx", feed)):
        for actual, value in zip(found, expected, strict=True):
            if value.dtype == np.uint8:
                # A tie may be rounded either way.
                assert np.abs(actual - value.astype(int)).max() <= 1 and np.mean(actual == value) > 0.9
            else:
                share = 5e-3 if op == "DynamicQuantizeLSTM" else 2e-4
                np.testing.assert_allclose(actual, value, 0, share * np.abs(value).max(), strict=True)


def result_of(op, x, weights, folder, domain="", **attributes):
    names = [f"w{at}" for at in range(len(weights))]
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], ["y"], domain=domain, **attributes)],
        op,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(value, name) for name, value in zip(names, weights, strict=True)],
    )
    opsets = [helper.make_opsetid(*it) for it in {"": 17, "com.microsoft": 1}.items()]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "m.onnx")
    np.save(folder / "x.npy", x)
    ran = run_in(folder, "run", "m.onnx", "--input", "x=x.npy", "--output", "y.npz")
    assert ran.returncode == 0, ran.stderr
    return np.load(folder / "y.npz")["y"]


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("level", [0, 1])
def test_a_small_activation_survives_beside_a_large_one(rows, level, tmp_path):
    x, weights = np.zeros((rows, 32), np.float32), np.full((1, 1, 16), 0x88, np.uint8)
    x[:, :2], weights[0, 0, 0] = (1000, 0.01), 0x98
    settings = {"K": 32, "N": 1, "block_size": 32, "accuracy_level": level}
    found = result_of("MatMulNBits", x, [weights, np.ones(1, np.float32)], tmp_path, "com.microsoft", **settings)
    np.testing.assert_array_equal(found, x[:, 1:2])


def test_a_quantised_convolution_adds_exactly(tmp_path):
    x, w = np.full((1, 4001, 1), 255, np.uint8), np.full((1, 4001, 1), 127, np.int8)
    one, bias = np.float32(1), i32([100 - 4001 * 255 * 127])
    weights = [np.array(it) for it in (one, np.uint8(0), w, one, np.int8(0), one, np.uint8(0), bias)]
    assert result_of("QLinearConv", x, weights, tmp_path).item() == 100
