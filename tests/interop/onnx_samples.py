"""Small models of several architectures, each with inputs at two sizes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper, parser

Tensors = dict[str, NDArray[Any]]
RANDOM = np.random.default_rng(0)


@dataclass
class Sample:
    model: onnx.ModelProto
    inputs: list[Tensors]


def floats(*shape: int) -> NDArray[np.float32]:
    return RANDOM.normal(size=shape).astype(np.float32)


def model(text: str, weights: dict[str, tuple[int, ...]] | None = None, opset: int = 17) -> onnx.ModelProto:
    """From ONNX's own text format, with random weights of these shapes."""
    parsed = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')
    for name, shape in (weights or {}).items():
        parsed.graph.initializer.append(numpy_helper.from_array(floats(*shape) / 3, name))
    return parsed


SAMPLES = {
    "convolutional": Sample(
        model(
            """g (float[N, 3, H, W] image) => (float[N, 5] probs) {
                a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(image, "stem.weight", "stem.bias")
                variance = Abs("norm.running_var")
                b = BatchNormalization(a, "norm.weight", "norm.bias", "norm.running_mean", variance)
                c = Relu(b)
                d = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(c)
                e = Conv<auto_pad = "SAME_UPPER", group = 2>(d, "block.weight")
                f = Add(d, e)
                g = GlobalAveragePool(f)
                h = Flatten(g)
                logits = Gemm<transB = 1>(h, "fc.weight", "fc.bias")
                probs = Softmax(logits)
            }""",
            {"stem.weight": (8, 3, 3, 3), "stem.bias": (8,), "block.weight": (8, 4, 3, 3)}
            | {f"norm.{part}": (8,) for part in ("weight", "bias", "running_mean", "running_var")}
            | {"fc.weight": (5, 8), "fc.bias": (5,)},
        ),
        [{"image": floats(2, 3, 16, 16)}, {"image": floats(1, 3, 9, 13)}],
    ),
    "recurrent": Sample(
        model(
            """g (float[T, N, 6] x) => (float[N, 3] last, float[2, N, 4] cell) {
                both, hidden, cell = LSTM<hidden_size = 4, direction = "bidirectional">(x, w, r, b)
                moved = Transpose<perm = [0, 2, 1, 3]>(both)
                sizes = Constant<value = int64[3] {0, 0, -1}>()
                joined = Reshape(moved, sizes)
                all, final = GRU<hidden_size = 3, linear_before_reset = 1>(joined, gw, gr)
                zero = Constant<value = int64[1] {0}>()
                last = Squeeze(final, zero)
            }""",
            {"w": (2, 16, 6), "r": (2, 16, 4), "b": (2, 32), "gw": (1, 9, 8), "gr": (1, 9, 3)},
        ),
        [{"x": floats(5, 2, 6)}, {"x": floats(1, 3, 6)}],
    ),
    "transformer": Sample(
        model(
            """g (float[B, T, 12] x) => (float[B, T, 12] y) <
                float two = {2}, float eps = {1e-6}, float root = {1.4142135}, float one = {1}, float half = {0.5},
                float cubic = {0.044715}, float gain = {0.7978846}, float three = {3},
                int64[2] heads = {3, 4}, int64[1] zero = {0}, int64[1] end = {2}
            > {
                mean = ReduceMean<axes = [-1]>(x)
                centred = Sub(x, mean)
                square = Pow(centred, two)
                variance = ReduceMean<axes = [-1]>(square)
                safe = Add(variance, eps)
                deviation = Sqrt(safe)
                unit = Div(centred, deviation)
                scaled = Mul(unit, "norm.weight")
                normed = Add(scaled, "norm.bias")
                sizes = Shape(x)
                leading = Slice(sizes, zero, end)
                wanted = Concat<axis = 0>(leading, heads)
                split = Reshape(normed, wanted)
                q = Transpose<perm = [0, 2, 1, 3]>(split)
                k = Transpose<perm = [0, 2, 3, 1]>(split)
                scores = MatMul(q, k)
                shares = Softmax(scores)
                mixed = MatMul(shares, q)
                back = Transpose<perm = [0, 2, 1, 3]>(mixed)
                merged = Reshape(back, sizes)
                h = MatMul(merged, "dense.weight")
                g1 = Div(h, root)
                g2 = Erf(g1)
                g3 = Add(g2, one)
                g4 = Mul(h, g3)
                exact = Mul(g4, half)
                t1 = Mul(exact, half)
                t2 = Pow(exact, three)
                t3 = Mul(t2, cubic)
                t4 = Add(exact, t3)
                t5 = Mul(t4, gain)
                t6 = Tanh(t5)
                t7 = Add(t6, one)
                y = Mul(t1, t7)
            }""",
            {"norm.weight": (12,), "norm.bias": (12,), "dense.weight": (12, 12)},
        ),
        [{"x": floats(2, 5, 12)}, {"x": floats(1, 1, 12)}],
    ),
    "old_softmax": Sample(
        model("g (float[N, 2, 3] x) => (float[N, 2, 3] y) { y = Softmax(x) }", opset=11),
        [{"x": floats(2, 2, 3)}, {"x": floats(1, 2, 3)}],
    ),
    "data_dependent": Sample(
        model(
            """g (float[N] x) => (float[K] kept, int64[1] count, float[M] ramp) <float zero = {0}, float one = {1}> {
                positive = Greater(x, zero)
                where = NonZero(positive)
                column = Transpose(where)
                found = GatherND(x, column)
                kept = Mul(found, found)
                count = Shape(kept)
                total = ReduceSum<keepdims = 0>(kept)
                ramp = Range(zero, total, one)
            }"""
        ),
        [{"x": floats(9)}, {"x": -abs(floats(2))}],
    ),
    "branch": Sample(
        model(
            """g (float[N, 2] x, bool[1] flag) => (float[M, 2] y, float z) {
                y, z = If(flag) <
                    then_branch = a () => (float[?, 2] twice, float most) {
                        twice = Concat<axis = 0>(x, x)
                        most = ReduceMax<keepdims = 0>(x)
                    },
                    else_branch = b () => (float[?, 2] twice, float seven) {
                        twice = Neg(x)
                        seven = Constant<value_float = 7.0>()
                    }
                >
            }"""
        ),
        [{"x": floats(3, 2), "flag": np.array([True])}, {"x": floats(1, 2), "flag": np.array([False])}],
    ),
    "known_branch": Sample(
        model(
            """g (float[N, 1, 3] x) => (float[N, 3] y) <int64[1] one = {1}> {
                sizes = Shape(x)
                middle = Gather(sizes, one)
                is_one = Equal(middle, one)
                flat = If(is_one) <
                    then_branch = a () => (float[N, 3] squeezed) { squeezed = Squeeze(x, one) },
                    else_branch = b () => (float[N, ?, 3] same) { same = Identity(x) }
                >
                y = Softmax<axis = 1>(flat)
            }"""
        ),
        [{"x": floats(2, 1, 3)}, {"x": floats(1, 1, 3)}],
    ),
    "counted_loop": Sample(
        model(
            """g (float[N, 4] x, int64 steps) => (float[N, 4] y, float[S, N, 4] history) <bool go = {1}> {
                y, history = Loop(steps, go, x) <
                    body = b (int64 i, bool c, float[N, 4] h) => (bool d, float[N, 4] next, float[N, 4] row) {
                        d = Identity(c)
                        product = MatMul(h, w)
                        next = Tanh(product)
                        factor = Cast<to = 1>(i)
                        row = Mul(next, factor)
                    }
                >
            }""",
            {"w": (4, 4)},
        ),
        [{"x": floats(2, 4), "steps": np.array(5)}, {"x": floats(3, 4), "steps": np.array(1)}],
    ),
    "growing_loop": Sample(
        model(
            """g (float[1] x, float limit) => (float[K] all, float[S] sums) <bool go = {1}, int64 most = {50}> {
                all, sums = Loop(most, go, x) <
                    body = b (int64 i, bool c, float[?] old) => (bool d, float[?] new, float total) {
                        total = ReduceSum<keepdims = 0>(old)
                        d = Less(total, limit)
                        new = Concat<axis = 0>(old, x)
                    }
                >
            }"""
        ),
        [{"x": np.ones(1, np.float32), "limit": np.array(limit, np.float32)} for limit in (6.5, 0)],
    ),
    "scan": Sample(
        model(
            """g (float[N, 3] start, float[N, T, 3] a, float[T, 3] b) => (float[N, 3] end, float[N, 3, T] all) {
                end, all = Scan(start, a, b) <
                    num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [0, 1],
                    scan_output_axes = [-1], scan_output_directions = [1],
                    body = s (float[N, 3] h, float[N, 3] p, float[3] q) => (float[N, 3] next, float[N, 3] row) {
                        product = Mul(h, q)
                        next = Add(product, p)
                        row = Sin(next)
                    }
                >
            }"""
        ),
        [{"start": floats(n, 3), "a": floats(n, t, 3), "b": floats(t, 3)} for n, t in ((2, 4), (1, 1))],
    ),
    "batched_scan": Sample(
        model(
            """g (int64[N] lengths, float[N, 2] start, float[N, T, 2] x) => (float[N, 2] end, float[N, T, 2] all) {
                end, all = Scan(lengths, start, x) <
                    num_scan_inputs = 1, directions = [1],
                    body = s (float[2] h, float[2] p) => (float[2] next, float[2] row) {
                        next = Add(h, p)
                        row = Identity(next)
                    }
                >
            }""",
            opset=8,
        ),
        [{"lengths": np.array(n), "start": floats(len(n), 2), "x": floats(len(n), 3, 2)} for n in ([3, 2], [3])],
    ),
    "functions": Sample(
        model(
            """g (float[N, 3] x) => (float[N, 3] y) {
                a = local.Twice<slope = 0.5>(x)
                y = local.Twice(a)
            }
            <domain: "local", opset_import: ["": 17, "local": 1]>
            Twice <slope: float = 0.25> (p) => (r) {
                q = local.Leaky<by = @slope>(p)
                r = Add(q, p)
            }
            <domain: "local", opset_import: ["": 17]>
            Leaky <by> (p) => (q) { q = LeakyRelu<alpha: float = @by>(p) }"""
        ),
        [{"x": floats(2, 3)}, {"x": floats(1, 3)}],
    ),
    "odd_names": Sample(
        model(
            """g (float["batch size", 2] "input.1", float["batch size", 2] "if", float[f32] f32)
                => (float[?, 2] "a`b", float[?, 2] "input.1", float[2] bias, float[?, 2] "out.0") {
                onnx = Add("input.1", "if")
                "a`b" = Cast<to = 1>(onnx)
                "batch size" = ReduceSum(f32)
                "out.0" = Mul("a`b", "batch size")
            }""",
            {"bias": (2,)},
        ),
        [{"input.1": floats(n, 2), "if": floats(n, 2), "f32": floats(3)} for n in (2, 1)],
    ),
}
