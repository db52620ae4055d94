"""Long programs in cg and in MLIR, which match line for line."""

from dataclasses import dataclass

ROWS, SQUARE, VECTOR, HEADS = "tensor<?x64xf32>", "tensor<64x64xf32>", "tensor<64xf32>", "tensor<?x4x16xf32>"
PORTS = f"{ROWS}, {SQUARE}, {VECTOR}, {VECTOR}"
SPLIT = "[[0], [1, 2]]"


@dataclass(frozen=True)
class Step:
    """One statement, from rows `{a}` and `{b}`: as it is written by hand, as an import writes it, and in MLIR."""

    written: str
    imported: str
    mlir: str


def binary(sign: str, operator: str, mlir: str) -> Step:
    return Step(f"{{a}} {sign} {{b}}", f"onnx.{operator}({{a}}, {{b}}, opset = 17)", f"{mlir} %{{a}}, %{{b}} : {ROWS}")


def unary(function: str, operator: str, mlir: str) -> Step:
    return Step(f"{function}({{a}})", f"onnx.{operator}({{a}}, opset = 17)", mlir)


ADD, MULTIPLY = binary("+", "Add", "arith.addf"), binary("*", "Mul", "arith.mulf")
MATMUL = Step(
    "{a} @ w",
    "onnx.MatMul({a}, w, opset = 17)",
    f"linalg.matmul ins(%{{a}}, %w : {ROWS}, {SQUARE}) outs(%x : {ROWS}) -> {ROWS}",
)
# MLIR has no such operation.
NORM = Step(
    "layer_norm({a}, scale, bias)",
    "onnx.LayerNormalization({a}, scale, bias, axis = -1, opset = 17)",
    f"func.call @layer_norm(%{{a}}, %scale, %bias) : ({ROWS}, {VECTOR}, {VECTOR}) -> {ROWS}",
)
LAYER = [
    NORM,
    MATMUL,
    ADD,
    Step(
        "reshape({a}, [N, 4, 16])",
        "onnx.Reshape({a}, [0, 4, 16], opset = 17)",
        f"tensor.expand_shape %{{a}} {SPLIT} output_shape [%n, 4, 16] : {ROWS} into {HEADS}",
    ),
    Step(
        "softmax({a}, axis = -1)",
        "onnx.Softmax({a}, axis = -1, opset = 17)",
        f"linalg.softmax dimension(2) ins(%{{a}} : {HEADS}) outs(%{{a}} : {HEADS}) -> {HEADS}",
    ),
    Step(
        "reshape({a}, [N, 64])",
        "onnx.Reshape({a}, [0, 64], opset = 17)",
        f"tensor.collapse_shape %{{a}} {SPLIT} : {HEADS} into {ROWS}",
    ),
    MULTIPLY,
    MATMUL,
    ADD,
    unary("tanh", "Tanh", f"math.tanh %{{a}} : {ROWS}"),
    MULTIPLY,
    MATMUL,
    unary("relu", "Relu", f"arith.maximumf %{{a}}, %x : {ROWS}"),
    binary("-", "Sub", "arith.subf"),
    unary("exp", "Exp", f"math.exp %{{a}} : {ROWS}"),
    ADD,
]


@dataclass(frozen=True)
class Program:
    """A text, in whose middle line the last use of the port `x` can be overtyped to break it."""

    lines: list[str]
    extension: str

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def weak_spot(self) -> tuple[int, int]:
        use = {"cg": (" + x", ", x,"), "mlir": (", %x :",)}[self.extension]
        for line in range(len(self.lines) // 2, len(self.lines)):
            for spelling in use:
                if spelling in self.lines[line]:
                    return line, self.lines[line].index(spelling) + spelling.index("x")
        raise ValueError("nothing uses `x`")


def cg_graph(name: str, steps: list[str]) -> list[str]:
    """Its statements are numbered from 1, and each reads the one above."""
    body = [f"    let v{n + 1} = " + step.format(a=f"v{n}" if n else "x", b="x") for n, step in enumerate(steps)]
    header = f"graph {name}(x: f32[N, 64], w: f32[64, 64], scale: f32[64], bias: f32[64]) -> f32[N, 64] {{"
    return [header, *body, f"    v{len(steps)}", "}"]


def mlir_graph(name: str, steps: list[str]) -> list[str]:
    body = [f"  %v{n + 1} = " + step.format(a=f"v{n}" if n else "x", b="x") for n, step in enumerate(steps)]
    ports = f"%x: {ROWS}, %w: {SQUARE}, %scale: {VECTOR}, %bias: {VECTOR}, %n: index"
    return [f"func.func @{name}({ports}) -> {ROWS} {{", *body, f"  return %v{len(steps)} : {ROWS}", "}"]


MLIR_PRELUDE = f"func.func private @layer_norm({ROWS}, {VECTOR}, {VECTOR}) -> {ROWS}"


def many_graphs(lines: int) -> tuple[Program, Program]:
    """Graphs of 20 lines. Each ends with a call of an earlier one, so that the calls make a tree."""
    ours, theirs = [], [MLIR_PRELUDE]
    for index in range(lines // 20):
        callee = f"layer{(index - 1) // 2}"
        call = Step(
            f"{callee}({{a}}, w, scale, bias)",
            "",
            f"func.call @{callee}(%{{a}}, %w, %scale, %bias, %n) : ({PORTS}, index) -> {ROWS}",
        )
        steps = [*LAYER, call if index else NORM]
        ours += cg_graph(f"layer{index}", [step.written for step in steps])
        theirs += mlir_graph(f"layer{index}", [step.mlir for step in steps])
    return Program(ours, "cg"), Program(theirs, "mlir")


def imported_graph(statements: int) -> tuple[Program, Program]:
    """One graph, in the `onnx.` operators that `cg import` writes."""
    steps = LAYER * (statements // len(LAYER))
    ours = cg_graph("main", [step.imported for step in steps])
    return Program(ours, "cg"), Program([MLIR_PRELUDE, *mlir_graph("main", [step.mlir for step in steps])], "mlir")
