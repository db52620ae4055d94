"""A checked source, and calls of its graphs."""

from os import PathLike
from typing import Any

from . import _native
from ._errors import Diagnostic, diagnostic
from ._values import Value, to_native


class Program:
    """Made by `cg.open` or `cg.compile`. Calls from several threads run side by side."""

    def __init__(self, native: _native.Program) -> None:
        self._native = native

    @property
    def warnings(self) -> list[Diagnostic]:
        return list(map(diagnostic, self._native.warnings()))

    def call(self, graph: str, /, **ports: object) -> Any:
        """Runs a graph. Its result is made of NumPy arrays, strings, dicts, tuples and lists."""
        return self.hold(graph, **ports).get()

    def hold(self, graph: str, /, **ports: object) -> Value:
        """As `call`, but the result stays inside cg, to be passed to another call with no copy."""
        arguments = [(port, to_native(value, self._native.port_type(graph, port))) for port, value in ports.items()]
        return Value(self._native.call(graph, arguments))


def open(path: str | PathLike[str], *, threads: int = 0) -> Program:
    """Checks a `.cg` or an `.onnx` file, and runs nothing. With 0 `threads`, a call uses every core."""
    return Program(_native.Program(path, None, threads))


def compile(text: str, *, path: str | PathLike[str] = "<python>", threads: int = 0) -> Program:
    """Checks `text` as if it were the file at `path`, in whose folder relative paths start."""
    return Program(_native.Program(path, text, threads))
