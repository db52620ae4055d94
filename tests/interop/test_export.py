"""What `cg export` writes passes ONNX's checker, and gives cg's numbers in onnxruntime."""

import itertools
import math
import os
import re
import shutil
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
import test_numpy
import test_numpy_networks
import test_numpy_science
from binary import run_in
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from operations import COMPLEX, NAMES, Batch, cg, fault, portable, type_of

REPOSITORY = Path(__file__).parents[2]
SEED = int(os.environ.get("CG_SEED", "0"))
ALLOW = "@allow(two-way-broadcast)\n@allow(reordering-reshape)\n@allow(unreached-gradient)\n"
OLDEST, DEFAULT, NEWEST_THAT_RUNS = 11, 20, 28


class Exported:
    def __init__(self, program, *flags, output=None):
        self.program, self.path = program, output or program.with_suffix(".onnx")
        cg("export", program, "-o", self.path, *flags)
        onnx.checker.check_model(self.path, full_check=True)
        self.model = onnx.load(self.path)
        self.operators = [node.op_type for node in self.model.graph.node]
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        self.session = onnxruntime.InferenceSession(self.path, options)

    def run(self, inputs):
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, inputs)))

    def faults(self, inputs, tolerance=1e-4):
        """How the model's outputs differ from those of `cg run`, by name."""
        given, written = self.path.with_name("in.npz"), self.path.with_name("out.npz")
        np.savez(given, **inputs)
        cg("run", self.program, "--inputs", given, "--output", written)
        ours, theirs = dict(np.load(written)), self.run(inputs)
        assert list(theirs) == list(ours)

        def agree(a, b):
            return type_of(a) == type_of(b) and np.allclose(a, b, tolerance, tolerance, equal_nan=True)

        return {name: (theirs[name], ours[name]) for name in ours if not agree(theirs[name], ours[name])}


def export(folder, source, opset=DEFAULT, *flags):
    (folder / "model.cg").write_text(source, encoding="utf-8")
    return Exported(folder / "model.cg", "--opset", str(opset), *flags)


def as_one_graph(cases, items=""):
    """Each case has ports, a body, and what to make of that `value`. Case 3 reads `x` from `x_3`, and gives `out_3`."""
    lines, ports, outputs = [items], [], []
    for index, (own, body, after) in enumerate(cases):
        header, names = ", ".join(f"{name}: {ty}" for name, ty in own), ", ".join(name for name, _ in own)
        lines.append(f"{ALLOW}graph body_{index}({header}) {{ {body} }}")
        lines.append(f"{ALLOW}graph case_{index}({header}) {{ let value = body_{index}({names}); {after} }}")
        ports += [f"{name}_{index}: {ty}" for name, ty in own]
        outputs.append(f"out_{index} = case_{index}({', '.join(f'{name}_{index}' for name, _ in own)})")
    return "\n".join([*lines, f"graph main({', '.join(ports)}) {{ ({', '.join(outputs)},) }}\n"])


TABLES = {
    name: test
    for module in (test_numpy, test_numpy_networks, test_numpy_science)
    for name, test in vars(module).items()
    if hasattr(test, "rounds") and name not in ("test_linear_algebra", "test_fourier")
}
# What each of these opsets is the first to have in full.
NEWER = {13: "bf16", 16: "conv_transpose|histogram|bincount|return_counts", 18: r"[&|^] |normal\(|uniform\("}


def numpy_cases(table, opset):
    batch = Batch(np.random.default_rng([SEED, zlib.crc32(table.encode()), opset]))
    for _ in range(math.ceil(TABLES[table].rounds / 4)):
        TABLES[table].add(batch)
    refused = "|".join([*COMPLEX, *(pattern for since, pattern in NEWER.items() if opset < since)])
    return [case for case in batch.cases if not re.search(refused, f"{case} {type_of(case.expected)}")]


def numpy_faults(export, cases, named):
    """onnxruntime's Python API has no bf16, so that passes as f32."""

    def written(case):
        def size(size):
            return f"N{size}" if named and case.generic and size != 1 else str(size)

        ports = [(name, type_of(portable(value), size)) for name, value in case.inputs.items()]
        casts = "".join(f"let {name} = cast({name}, {NAMES[value.dtype]}); " for name, value in case.inputs.items())
        return ports, casts + case.source, f"cast(value, {NAMES[portable(case.expected).dtype]})"

    inputs = {f"{name}_{i}": portable(value) for i, case in enumerate(cases) for name, value in case.inputs.items()}
    outputs = export(as_one_graph(map(written, cases))).run(inputs)
    found = [(case, fault(case, type_of(case.expected), output)) for case, output in zip(cases, outputs.values())]
    return [f"{case}: {problem}" for case, problem in found if problem]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("opset", "named"), [(OLDEST, True), (13, False), (DEFAULT, True), (NEWEST_THAT_RUNS, True)])
@pytest.mark.parametrize("table", TABLES)
def test_every_operation(table, opset, named, tmp_path):
    """On the random cases that hold cg against NumPy: every element type, empty axes, NaN and integers that wrap."""
    found = numpy_faults(partial(export, tmp_path, opset=opset), numpy_cases(table, opset), named)
    assert not found, "\n".join(found)


def derivative_cases():
    """The table that holds every operation's derivative against finite differences."""
    text = (REPOSITORY / "repl/tests/cg/derivatives/table.rs").read_text(encoding="utf-8")
    items = re.search(r'ITEMS: &str = "(.*?)";', text, re.DOTALL)[1]
    rows = re.findall(r'^    \("(.*?)", "(.*)"\),$', text, re.MULTILINE)
    rows = [row for row in rows if not re.search(r"\b(solve|lstsq|pinv|det|cholesky|qr|eigh|svd|r?fft)\(", row[1])]
    return items, [(re.findall(r"(\w+)\[(.*?)\]", operands), body.replace('\\"', '"')) for operands, body in rows]


def derivative_faults(export, items, cases, dtype):
    def written(operands, body):
        gradients = [f"grad(loss, {name})" for name, _ in operands]
        slope = " + ".join(f"sum(sin({gradient}))" for gradient in gradients)
        seconds = [f"grad(slope, {name})" for name, _ in operands] * (dtype == "f64")
        steps = f"let loss = sum(sin(value)); let slope = {slope}"
        ports = [(name, f"{dtype}[{sizes}]") for name, sizes in operands]
        return ports, re.sub(r"\bT\b", dtype, body), f"{steps}; (value, slope, {', '.join(gradients + seconds)})"

    rng = np.random.default_rng(SEED)
    inputs = {
        f"{name}_{index}": np.asarray(
            rng.uniform(-1, 1, [int(it) for it in sizes.split(",") if it]), f"f{int(dtype[1:]) // 8}"
        )
        for index, (operands, _) in enumerate(cases)
        for name, sizes in operands
    }
    model = export(as_one_graph([written(*case) for case in cases], items))
    found = model.faults(inputs, 1e-9 if dtype == "f64" else 1e-4)
    return [f"{cases[int(name[4:].split('.')[0])][1]}: {name} {values}" for name, values in found.items()]


@pytest.mark.parametrize(("dtype", "opset"), [("f32", DEFAULT), ("f64", 16)])
def test_every_derivative(dtype, opset, tmp_path):
    """In f64, the second derivatives too."""
    items, cases = derivative_cases()
    assert len(cases) > 100
    found = derivative_faults(partial(export, tmp_path, opset=opset), items, cases, dtype)
    assert not found, "\n".join(found)


SIZED_ITEMS = """
schema Dense<I, O> { w: f32[I, O], b: f32[O] }
contract Layer<D> { graph forward(x: f32[B, D]) -> f32[B, D] }
impl<D> Layer<D> for Dense<D, D> { graph forward(x) { tanh(x @ self.w + self.b) } }
graph twice(layer: Layer<D>, x: f32[B, D]) { layer.forward(layer.forward(x)) }
graph mapped(f: graph(f32[N]) -> f32[N], x: f32[N]) { f(f(x)) }
graph halved(x: f32[N]) -> f32[N] { x / 2 }
graph loose(x: f32[..], y: f32[..]) -> f32[..] { x * y }
let layers = [Dense(w = normal([3, 3], seed = 1), b = ones([3])), Dense(w = normal([3, 3], seed = 2), b = zeros([3]))]
"""

PORTS = [("x", "f32[N, M]"), ("y", "f32[M]"), ("z", "f32[N, 3]")]
# Each is differentiated as well.
SIZED = [
    "reshape(x, [N * M]) * 2",
    "reshape(x, [M, N])",
    "transpose(reshape(z, [3 * N, 1]))",
    "mean(x, axis = 0) + sum(x, axis = 0) * prod(x, axis = 0) + variance(z)",
    "logsumexp(x, axis = 1)",
    "softmax(x) * log_softmax(x, axis = 0)",
    "cumsum(x, axis = 0) * sort(x) * flip(x)",
    "x[::2, ::-1]",
    "x[::-2, M // 2:]",
    "x[: N // 2] * x[N - N // 2 :]",
    "x[x > 0]",
    "x[z[:, 0] > 0] @ y",
    "z[nonzero(z[:, 1] > 0)[:, 0], 1:]",
    "var v = x; v[x > 0] = 1; v[::2] = y; v * x",
    "var v = z; v[:, [2, 0, 2]] = z * z; v * z",
    "concat([x, z], axis = 1) * (N + M) / (1 + N // 2 + M % 3)",
    "pad(x, [1, M], [N, 0], 2.0)",
    "tile(x, [2, 1]) * repeat(x, 2, axis = 0)",
    "tril(x) + eye(N, M) + linspace(0, 1, M) + arange(M, dtype = f32)",
    'einsum("nm,nk->mk", x, z)',
    "attention(z, z, x, causal = true)",
    "attention(z[: N // 2], z, x, mask = z[:, 0] > 0)",
    "layer_norm(z, ones([3]), zeros([3])) * rms_norm(z, ones([3])) + gelu(z)",
    "conv(pad(x, [1, 1], [1, 1])[none, none], ones([2, 1, 2, 2]) * mean(layers[0].w), stride = 2)",
    "max_pool(pad(x, [2, 2], [1, 1], -2.0)[none, none], 2, ceil_mode = true)",
    "avg_pool(pad(x, [2, 2], [1, 1])[none, none], [N + 1, 2], stride = M + 1)",
    "loose(x, y) * loose(x[:, : min(M, 1)], x[:, : min(M, 1)] * 2) as f32[N, M]",
    "twice(layers[0], z)",
    "[softmax(row * y) @ row for row in x]",
    "[if sum(row) > 0 { sum(row[row > 0]) } else { 1.0 } for row in x]",
    "var s = 0.0; for row in z { if row[0] < 0 { continue }; s += row[1]; if s > 0.5 { break } }; s",
    'rearrange(z, "n c -> (c n) r", r = 2)',
    "mapped(halved, y)",
    "var h = z; for layer in layers { h = layer.forward(h) }; h",
    "var h = z; for i in range(M) { h = layers[i % 2].forward(h) * y[i] }; h",
    "var h = y; for row in x { h = tanh(h + row) }; h",
    "var v = x; for i in range(N - 1, 0, -1) { v[i - 1] = v[i] * v[i - 1] }; v",
    "var s = 0.5; for i in range(N) { for j in range(M) { s = sin(s + x[i, j]) } }; s",
    "var s = 0.5; for i in range(N) { for j in range(i) { s = sin(s + sum(z[: j + 1] * z[i])) } }; s",
    "var h = y; var n = 0; while sum(abs(h)) < 9 and n < 6 { h = h * 1.5 + sin(h); n += 1 }; h",
    "if sum(x) > 0 { exp(x) * y } else if N > 1 { x * x } else { x }",
    "var h = y; for i in range(N) { if z[i, 0] > 0 { h = sin(h) * x[i] } else { h += 1 } }; h",
    "var rows = [y; N + 1]; for i in range(N) { rows[i + 1] = rows[i] * x[i] }; concat(rows)",
]
# These have no derivative.
SIZED_PLAIN = [
    "var seen: f32[?] = y; for i in range(N) { seen = concat([seen, z[i]]) }; seen",
    "if sum(y) > 0 { y as f32[?] } else { z[:, 0] as f32[?] }",
    "if sum(y) > 0 { 0.0 as f32[..] } else { sum(y) as f32[..] }",
    "var parts = [y; 2]; for i in range(N) { parts[i % 2] = parts[0] * x[i] }; parts",
    "(shape(x) * 2 - 3) // 2",
    "(argsort(x, axis = 0), argmax(z, axis = 1), any(x > 0, axis = 0), all(x > 0), sum(cast(x > 0, i64)))",
    "x + normal([N, M], seed = 7) * uniform([M], seed = N)",
]


def sized_faults(export, plain, differentiated, sizes=((0, 0), (0, 2), (3, 0), (1, 1), (1, 4), (5, 3))):
    derive = "let loss = sum(sin(value)); (value, grad(loss, x), grad(loss, y), grad(loss, z))"
    cases = [(PORTS, body, "value") for body in plain] + [(PORTS, body, derive) for body in differentiated]
    model, bodies = export(as_one_graph(cases, SIZED_ITEMS)), plain + differentiated
    rng, found = np.random.default_rng(SEED), []
    for n, m in sizes:
        shapes = {"x": [n, m], "y": [m], "z": [n, 3]}
        inputs = {
            f"{name}_{i}": rng.uniform(-1, 1, shape).astype("f4")
            for i in range(len(bodies))
            for name, shape in shapes.items()
        }
        found += [
            f"{bodies[int(name[4:].split('.')[0])]} at {n, m}: {name} {it}" for name, it in model.faults(inputs).items()
        ]
    return found


@pytest.mark.parametrize("opset", [13, DEFAULT])
def test_one_model_serves_every_size(opset, tmp_path):
    older = [it for it in SIZED + SIZED_PLAIN if not re.search("rows|parts|seed", it)]
    bodies = (SIZED_PLAIN, SIZED) if opset >= DEFAULT else (older, [])
    found = sized_faults(partial(export, tmp_path, opset=opset), *bodies)
    assert not found, "\n".join(found)


def test_the_newest_opset_passes_the_checker(tmp_path):
    program = tmp_path / "model.cg"
    program.write_text(as_one_graph([(PORTS, body, "value") for body in SIZED], SIZED_ITEMS))
    cg("export", program, "-o", tmp_path / "model.onnx", "--opset", str(onnx.defs.onnx_opset_version()))
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)


def test_ports_have_the_names_that_run_gives_them(tmp_path):
    source = """
    schema Dense<I, O> { w: f32[I, O], b: f32[O] }
    graph main(x: f32[B, D], p: [Dense<D, D>; 2], H: dim, K: dim = 2, scale: f32 = 0.5, shift: f32[B, D] = x) {
        let y = (x @ p[0].w + p[1].b) * scale + shift
        (heads = reshape(y, [B, H, D // H]), same = x, count = K, slope = grad(sum(y * y), p))
    }
    """
    model = export(tmp_path, source)
    sizes = [size.dim_param for size in model.model.graph.input[0].type.tensor_type.shape.dim]
    assert sizes == ["B", "D"] and "requires D % H == 0" in model.model.doc_string
    assert [port.name for port in model.session.get_inputs()] == ["x", "p.0.w", "p.0.b", "p.1.w", "p.1.b", "H"]
    rng = np.random.default_rng(SEED)
    shapes = {"x": [2, 6], "p.0.w": [6, 6], "p.0.b": [6], "p.1.w": [6, 6], "p.1.b": [6]}
    inputs = {name: rng.normal(size=shape).astype("f4") for name, shape in shapes.items()}
    assert not model.faults({**inputs, "H": np.array(3)})
    assert not model.faults({**inputs, "H": np.array(2), "scale": np.array(3, "f4")})


def test_an_output_gives_way_to_an_input_of_its_name(tmp_path):
    model = export(tmp_path, "graph main(x: f32[N], y: f32[N]) { (x = x * 2, y = y) }")
    outputs = model.run({"x": np.ones(1, "f4"), "y": np.zeros(1, "f4")})
    assert outputs == {"x_out": 2, "y": 0}


def test_nan_is_the_greatest(tmp_path):
    steps = "argsort(x), argsort(x, descending = true), top_k(x, 3).indices, argmin(x, axis = 1), min(x, axis = 0)"
    x = np.random.default_rng(SEED).choice([0, 1, np.nan, np.inf, -np.inf], [3, 70]).astype("f4")
    assert not export(tmp_path, f"graph main(x: f32[N, M]) {{ ({steps}) }}").faults({"x": x})


@pytest.mark.parametrize(
    "step",
    [
        "softmax(x)",
        "log_softmax(x)",
        "sort(x)",
        "max_pool(x[:, none], 2, stride = 1)",
        "max_pool(x[:, none, none], [1, 2], padding = [0, 1])",
        "attention(ones([N, 1, 1]), x[:, :, none], ones([N, 3, 1]))",
        "attention(ones([N, 3, 1]), ones([N, 3, 1]), x[:, :, none], causal = true)",
    ],
)
def test_infinities_and_nan_give_what_cg_gives(step, tmp_path):
    model = export(tmp_path, f"graph main(x: f32[N, 3]) {{ {step} }}")
    for values in ([1, 2], [1, -np.inf], [1, 2, np.nan, np.inf, -np.inf]):
        assert not model.faults({"x": np.array(list(itertools.product(values, repeat=3)), "f4")})


def test_a_training_loop(tmp_path):
    source = """
import "std/nn"
import "std/optim"
let start = nn.new_mlp(I = 3, H = 4, O = 2, seed = 1)
graph main(x: f32[B, 3], y: i64[B], steps: i32) {
    var (model, adam) = (start, optim.new_adam(start, rate = 0.1))
    for _step in range(steps) {
        let loss = cross_entropy(model.forward(x), y)
        (model, adam) = adam.step(model, grad(loss, model))
    }
    model
}
"""
    model, rng = export(tmp_path, source), np.random.default_rng(SEED)
    for count, steps in [(1, 0), (5, 10)]:
        inputs = {"x": rng.normal(size=[count, 3]).astype("f4"), "y": np.arange(count) % 2}
        assert not model.faults({**inputs, "steps": np.array(steps, "i4")}, 1e-3)


def test_nofold_keeps_what_changes_nothing(tmp_path):
    steps = "let a = pad(x, [0], [0]); let b = a * 1; let c = reshape(b, [N]); let _unread = exp(c); c"
    assert export(tmp_path, f"graph main(x: f32[N]) {{ {steps} }}").operators == ["Identity"]
    model = export(tmp_path, f"graph main(x: f32[N]) {{ {steps.replace('let', '@nofold let')} }}")
    assert model.operators == ["Pad", "Mul", "Reshape", "Exp"]
    assert not model.faults({"x": np.arange(3, dtype="f4")})


def test_a_convolutional_network_is_as_pytorch_would_write_it(tmp_path):
    source = """
    let (w, v, table) = (normal([4, 3, 3, 3], seed = 1), uniform([4], seed = 2), normal([4, 4], seed = 3))
    graph main(x: f32[B, 3, H, W]) {
        let features = x |> conv(w, padding = 1) |> batch_norm(v, v, v, v) |> relu |> max_pool(2)
        softmax(mean(features, axis = [2, 3]) @ transpose(table) + v)
    }
    """
    model = export(tmp_path, source, DEFAULT, "--no-checks")
    expected = ["Conv", "BatchNormalization", "Relu", "MaxPool", "GlobalAveragePool", "Squeeze", "Gemm", "Softmax"]
    assert model.operators == expected
    assert not model.faults({"x": np.random.default_rng(SEED).normal(size=[2, 3, 9, 6]).astype("f4")})


def test_minilm(tmp_path):
    model = Exported(Path(shutil.copy(REPOSITORY / "examples" / "minilm.cg", tmp_path)))
    assert model.operators.count("LayerNormalization") == 13 and len(model.operators) < 260
    assert "bert.encoder.layer.5.output.dense.weight" in [tensor.name for tensor in model.model.graph.initializer]
    rng = np.random.default_rng(SEED)
    for batch, length in [(1, 1), (3, 20)]:
        ids = rng.integers(1000, 20000, [batch, length])
        mask = (np.arange(length) <= rng.integers(length, size=[batch, 1])).astype(np.int64)
        assert not model.faults({"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2})


def test_the_trained_digits_model(tmp_path):
    shutil.copytree(REPOSITORY / "examples" / "data", tmp_path / "data")
    program = Path(shutil.copy(REPOSITORY / "examples" / "digits.cg", tmp_path))
    cg("run", program)
    model, digits = Exported(program), np.load(tmp_path / "data" / "digits.npz")
    assert not any(model.faults({"images": digits["images"][:count]}) for count in [0, 1, 1797])
    assert np.mean(model.run({"images": digits["images"]})["logits"].argmax(axis=1) == digits["labels"]) > 0.95


@pytest.mark.parametrize("product", ["x @ w", "conv(x[:, :, none], w[:, :, none])[:, :, 0]"])
def test_the_branch_that_where_did_not_take_adds_nothing(product, tmp_path):
    steps = f"let loss = sum(where(x[:, :1] > 0, {product}, 0)); (grad(loss, w), grad(loss, x))"
    model = export(tmp_path, f"graph main(x: f32[N, 2], w: f32[2, 2]) {{ {steps} }}")
    w = np.array([[1, 2], [3, 4]], "f4")
    for x in ([[1, 2], [-1, 3]], [[1, 2], [-1, np.nan], [-np.inf, 0]], [[1, np.nan], [-1, np.inf]]):
        assert not model.faults({"x": np.array(x, "f4"), "w": w})
    for rows in ([[1, np.inf]], [[1, -np.inf]], [[1, np.inf], [2, -np.inf]], [[1, np.inf], [2, np.inf]]):
        assert not model.faults({"x": np.array([*rows, [-1, np.inf]], "f4"), "w": w})
    assert model.run({"x": np.array([[1, 2], [np.nan, np.nan]], "f4"), "w": w})["result.0"].sum() == 6


# A body, the inputs for which it fails in place of the usual ones, and a part of the guard's name.
GUARDED = [
    ("x[i - 1]", {"i": 0}, "negative"),
    ("x[:i]", {"i": 4}, "out of bounds"),
    ("x[:3]", {"x": [1, 2], "y": [1, 2]}, "requires N >= 3"),
    ("x + y", {"y": [1]}, "`y` must have the shape [N]"),
    ("x[:i] as f32[2]", {"i": 1}, "f32[2]"),
    ("[x, y][i - 2]", {"i": 1}, "negative"),
    ("n // (n - i)", {"i": 1}, "division by zero"),
    ("n % (n - i)", {"i": 1}, "division by zero"),
    ("n ** (n - i + 1)", {"i": 3}, "negative power"),
    ("max(x[x > 0])", {"x": [0, 0, 0]}, ""),
    ('assert(x > 0, "not positive"); x', {"x": [1, 0, 1]}, "assertion failed: not positive"),
    ("assert_close(x, y); i", {"y": [1, 2, 3.1]}, "the values differ"),
    ("if i > 2 { assert(false) }; x", {"i": 3}, "assertion failed"),
    ("for k in range(i) { if k > 0 { assert(x[k] < 3) } }; x", {"i": 3}, "assertion failed"),
    ("var k = 0; while x[k - 1 + i // 2] < 2 { k += 1 }; k", {"i": 0}, "negative"),
]


@pytest.mark.parametrize(("body", "changes", "name"), GUARDED, ids=[row[0] for row in GUARDED])
def test_a_model_fails_where_cg_would(body, changes, name, tmp_path):
    model = export(tmp_path, f"graph main(x: f32[N], y: f32[N], i: i64, n: i64[2]) {{ {body} }}")
    good = {"x": np.array([1, 2, 3], "f4"), "y": np.array([1, 2, 3], "f4"), "i": np.array(2), "n": np.array([1, 4])}
    assert not model.faults(good)
    bad = good | {port: np.array(value, good[port].dtype) for port, value in changes.items()}
    np.savez(tmp_path / "bad.npz", **bad)
    assert run_in(tmp_path, "run", "model.cg", "--inputs", "bad.npz").returncode
    with pytest.raises(InvalidArgument, match=f"check: .*{re.escape(name)}"):
        model.run(bad)
    assert b"check: " not in Exported(model.program, "--no-checks").model.SerializeToString()
