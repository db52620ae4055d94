"""Random calls of ONNX's operators, run in onnxruntime and written as cg tests."""

import json
import math
import os
import subprocess
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
T = TypeVar("T")

ROUNDS = int(os.environ.get("CG_ROUNDS", "1"))
NEWEST = 23
"""The newest opset in which onnxruntime has every operator here."""

# How much of a call the solver is told.
CONSTANT, SYMBOLIC, RUN_TIME, UNRANKED = MODES = ("constant", "symbolic", "run time", "unranked")


@dataclass
class Setting:
    """An input that is not data: axes, a shape, pads."""

    value: Array


def ints(values: Any, dtype: str = "int64") -> Setting:
    return Setting(np.array(values, dtype))


def storage(dtype: Any) -> str:
    kind = np.dtype(dtype)
    return "bool" if kind.kind == "b" else f"{kind.kind}{8 * kind.itemsize}"


def literal(value: Any) -> str:
    if isinstance(value, np.dtype):
        return storage(value)
    if isinstance(value, np.ndarray):
        return f"cast({json.dumps(value.tolist())}, {storage(value.dtype)})"
    return json.dumps(value)


def attribute(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value


def expected(op: str, opset: int, inputs: Sequence[Array | None], outputs: int, attributes: dict[str, Any]) -> Any:
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    feeds = {name: array for name, array in zip(names, inputs, strict=True) if array is not None}
    results = [f"y{index}" for index in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **{name: attribute(value) for name, value in attributes.items()})],
        op,
        [helper.make_tensor_value_info(name, attribute(array.dtype), array.shape) for name, array in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


class Cases:
    """Draws calls, and gathers them as one cg file."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.random = folder, np.random.default_rng(seed)
        self.opset, self.mode = NEWEST, CONSTANT
        self.lines: list[str] = []
        self.exact: set[str] = set()
        self.files = self.lacking = 0

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def each(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def maybe(self, value: T) -> T | None:
        return self.pick([value, None])

    def shape(self, least_rank: int = 0, least_size: int = 1) -> list[int]:
        return self.each(self.between(least_rank, 4), least_size, 4)

    def stretching(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `shape`."""
        return [self.pick([size, size, 1]) for size in shape[self.between(0, len(shape)) :]]

    def axes(self, rank: int, count: int) -> list[int]:
        from_end = self.opset >= 11 and self.pick([True, False])
        mixed = self.mode != UNRANKED and self.opset >= 11
        chosen = self.random.permutation(rank)[:count].tolist()
        return [axis - rank * (self.pick([True, False]) if mixed else from_end) for axis in chosen]

    def axis(self, rank: int) -> int:
        return self.axes(rank, 1)[0]

    def array(self, dtype: str, shape: Sequence[int], low: float = -4, high: float = 4) -> Array:
        kind = np.dtype(dtype).kind
        values = self.random.uniform(max(low, 0) if kind == "u" else low, high, shape)
        return np.asarray(values > 0 if kind == "b" else values).astype(dtype)

    def saved(self, array: Array) -> str:
        self.files += 1
        np.save(self.folder / f"{self.files}.npy", array)
        return f'load("{self.files}.npy")'

    def port(self, name: str, array: Array, is_setting: bool) -> str:
        if self.mode == CONSTANT or is_setting:
            sizes = [str(size) for size in array.shape]
        elif self.mode == SYMBOLIC:
            sizes = [f"{name.upper()}_{axis}" for axis in range(array.ndim)]
        else:
            sizes = ["?"] * array.ndim if self.mode == RUN_TIME else [".."]
        return f"{name}: {storage(array.dtype)}[{', '.join(sizes)}]"

    def add(self, op: str, *inputs: Array | Setting | None, outputs: int = 1, **given: Any) -> None:
        if not onnx.defs.has(op, self.opset):
            return
        known = onnx.defs.get_schema(op, self.opset).attributes
        attributes = {name: value for name, value in given.items() if value is not None and name in known}
        while inputs[-1] is None:
            inputs = inputs[:-1]
        arrays = [it.value if isinstance(it, Setting) else it for it in inputs]
        try:
            results = expected(op, self.opset, arrays, outputs, attributes)
        except Exception as error:
            # It lacks many element types in old opsets, and ONNX itself lacks some.
            if not any(words in str(error) for words in ("NOT_IMPLEMENTED", "Type Error")):
                raise
            self.lacking += 1
            return
        name, ports, values, arguments = f"case_{len(self.lines)}", [], [], []
        for index, (written, array) in enumerate(zip(inputs, arrays, strict=True)):
            if array is None:
                arguments.append("none")
            elif isinstance(written, Setting) and self.mode != RUN_TIME:
                arguments.append(literal(array))
            else:
                ports.append(self.port(f"x{index}", array, isinstance(written, Setting)))
                values.append(self.saved(array))
                arguments.append(f"x{index}")
        arguments += [f"{key} = {literal(value)}" for key, value in attributes.items()]
        call = f"onnx.{op}({', '.join(arguments)}, outputs = {outputs}, opset = {self.opset})"
        checks = []
        for index, result in enumerate(results):
            found = "y" if outputs == 1 else f"y.{index}"
            tolerance = 1e-2 if result.dtype == np.float16 else 1e-4
            checks.append(f"assert(all(shape({found}) == {list(result.shape)}))")
            checks.append(f"assert_close({found}, {self.saved(result)}, rtol = {tolerance}, atol = {tolerance})")
        if self.mode in (CONSTANT, SYMBOLIC) and not (op == "Squeeze" and len(inputs) == 1):
            self.exact.add(f"{name}_result")
        self.lines.append(
            f"@allow(pinned-size) graph {name}({', '.join(ports)}) {{ let {name}_result = {call}; {name}_result }}\n"
            f'test "{name}" {{ let y = {name}({", ".join(values)}); {"; ".join(checks)} }}\n'
        )


def cg(*arguments: str | Path) -> str:
    done = subprocess.run([os.environ["CG"], *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:6000]
    return done.stdout


def agrees(rounds: int, modes: Sequence[str] = MODES) -> Callable[[Callable[[Cases], None]], Callable[[Path], None]]:
    """Makes a test that cg agrees with onnxruntime on what `draw` adds, and knows every size that constants decide."""

    def decorate(draw: Callable[[Cases], None]) -> Callable[[Path], None]:
        def test(tmp_path: Path) -> None:
            cases = Cases(tmp_path, zlib.crc32(draw.__name__.encode()) + ROUNDS)
            for turn in range(math.ceil(rounds * ROUNDS)):
                cases.opset, cases.mode = cases.between(7, NEWEST), modes[turn % len(modes)]
                draw(cases)
            assert len(cases.lines) > cases.lacking
            source = tmp_path / "cases.cg"
            source.write_text("".join(cases.lines))
            reports = map(json.loads, cg("check", source, "--types", "--format", "json").splitlines())
            types = {report["name"]: report["type"] for report in reports if report["kind"] == "type"}
            assert not {name: types[name] for name in cases.exact if "?" in types[name] or ".." in types[name]}
            cg("test", source)

        return test

    return decorate
