"""Long programs in cg and in MLIR, which match statement for statement."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH = 96
ROWS, HEADS = f"tensor<?x{WIDTH}xf32>", "tensor<?x6x16xf32>"
SQUARE, VECTOR = f"tensor<{WIDTH}x{WIDTH}xf32>", f"tensor<{WIDTH}xf32>"
SPLIT = "[[0], [1, 2]]"


@dataclass(frozen=True)
class Step:
    """A statement on the value `{a}`: in cg, in MLIR, and as an ONNX operator with its further inputs."""

    cg: str
    mlir: str
    operator: str = ""
    inputs: list[str] = field(default_factory=list)


def binary(sign: str, mlir: str, operator: str) -> Step:
    return Step(f"{{a}} {sign} x", f"{mlir} %{{a}}, %x : {ROWS}", operator, ["x"])


ADD, MULTIPLY = binary("+", "arith.addf", "Add"), binary("*", "arith.mulf", "Mul")
MATMUL = Step(
    "{a} @ w", f"linalg.matmul ins(%{{a}}, %w : {ROWS}, {SQUARE}) outs(%x : {ROWS}) -> {ROWS}", "MatMul", ["w"]
)
# MLIR has no such operation.
MLIR_NORM = f"func.func private @layer_norm({ROWS}, {VECTOR}, {VECTOR}) -> {ROWS}"
NORM = Step(
    "layer_norm({a}, scale, bias)",
    f"func.call @layer_norm(%{{a}}, %scale, %bias) : ({ROWS}, {VECTOR}, {VECTOR}) -> {ROWS}",
    "LayerNormalization",
    ["scale", "bias"],
)
LAYER = [
    NORM,
    MATMUL,
    ADD,
    Step(
        "reshape({a}, [N, 6, 16])",
        f"tensor.expand_shape %{{a}} {SPLIT} output_shape [%n, 6, 16] : {ROWS} into {HEADS}",
        "Reshape",
        ["heads"],
    ),
    Step(
        "softmax({a})",
        f"linalg.softmax dimension(2) ins(%{{a}} : {HEADS}) outs(%{{a}} : {HEADS}) -> {HEADS}",
        "Softmax",
    ),
    Step(
        f"reshape({{a}}, [N, {WIDTH}])",
        f"tensor.collapse_shape %{{a}} {SPLIT} : {HEADS} into {ROWS}",
        "Reshape",
        ["rows"],
    ),
    MULTIPLY,
    MATMUL,
    ADD,
    Step("tanh({a})", f"math.tanh %{{a}} : {ROWS}", "Tanh"),
    MULTIPLY,
    MATMUL,
    Step("relu({a})", f"arith.maximumf %{{a}}, %x : {ROWS}", "Relu"),
    binary("-", "arith.subf", "Sub"),
    Step("exp({a})", f"math.exp %{{a}} : {ROWS}", "Exp"),
    ADD,
]


def name(number: int) -> str:
    """Of the value that this many statements have made."""
    return f"v{number}" if number else "x"


def cg_graph(title: str, steps: list[Step]) -> list[str]:
    ports = f"x: f32[N, {WIDTH}], w: f32[{WIDTH}, {WIDTH}], scale: f32[{WIDTH}], bias: f32[{WIDTH}]"
    body = [f"    let {name(n + 1)} = {step.cg.format(a=name(n))}" for n, step in enumerate(steps)]
    return [f"graph {title}({ports}) -> f32[N, {WIDTH}] {{", *body, f"    {name(len(steps))}", "}"]


def mlir_graph(title: str, steps: list[Step]) -> list[str]:
    ports = f"%x: {ROWS}, %w: {SQUARE}, %scale: {VECTOR}, %bias: {VECTOR}, %n: index"
    body = [f"  %{name(n + 1)} = {step.mlir.format(a=name(n))}" for n, step in enumerate(steps)]
    return [f"func.func @{title}({ports}) -> {ROWS} {{", *body, f"  return %{name(len(steps))} : {ROWS}", "}"]


def many_graphs(lines: int) -> tuple[str, str]:
    """Graphs of 20 lines, in cg and in MLIR. Each ends by calling an earlier one, so that the calls make a tree."""
    ours, theirs = [], [MLIR_NORM]
    for index in range(lines // 20):
        callee, ports = f"layer{(index - 1) // 2}", f"({ROWS}, {SQUARE}, {VECTOR}, {VECTOR}, index)"
        call = Step(
            f"{callee}({{a}}, w, scale, bias)",
            f"func.call @{callee}(%{{a}}, %w, %scale, %bias, %n) : {ports} -> {ROWS}",
        )
        steps = [*LAYER, call if index else NORM]
        ours += cg_graph(f"layer{index}", steps)
        theirs += mlir_graph(f"layer{index}", steps)
    return "\n".join(ours), "\n".join(theirs)


def one_graph(statements: int, model: Path) -> str:
    """Writes a model of that many nodes, each with weights of its own, and gives the same graph in MLIR."""
    steps = LAYER * (statements // len(LAYER))
    shapes = {"w": (WIDTH, WIDTH), "scale": (WIDTH,), "bias": (WIDTH,)}
    tensors = {"heads": np.array([0, 6, 16]), "rows": np.array([0, WIDTH])}
    nodes = []
    for n, step in enumerate(steps):
        inputs = [f"layers.{n}.{input}" if input in shapes else input for input in step.inputs]
        tensors |= {own: np.zeros(shapes[kind], np.float32) for own, kind in zip(inputs, step.inputs) if kind in shapes}
        nodes.append(helper.make_node(step.operator, [name(n), *inputs], [name(n + 1)]))
    x, y = (helper.make_tensor_value_info(name(n), onnx.TensorProto.FLOAT, ["N", WIDTH]) for n in (0, len(steps)))
    graph = helper.make_graph(
        nodes, "main", [x], [y], [numpy_helper.from_array(it, key) for key, it in tensors.items()]
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), model)
    return "\n".join([MLIR_NORM, *mlir_graph("main", steps)])
