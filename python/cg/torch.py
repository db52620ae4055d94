"""From a PyTorch module to cg, through PyTorch's ONNX exporter. PyTorch is imported only when one of these is called."""

from __future__ import annotations

import inspect
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _program
from ._errors import Diagnostic, Error

Arguments = tuple[Any, ...]
Keywords = Mapping[str, Any] | None


def check(module: Any, args: Arguments, kwargs: Keywords = None, *, dynamic_shapes: Any = None) -> list[Diagnostic]:
    """The errors and warnings of `module`, for every size of its dynamic axes, each at its line of Python."""
    with _exported(module, args, kwargs, dynamic_shapes) as model:
        try:
            return _program.open(model).warnings
        except Error as error:
            return error.diagnostics


def port(
    module: Any,
    args: Arguments,
    path: str | PathLike[str],
    kwargs: Keywords = None,
    *,
    dynamic_shapes: Any = None,
    force: bool = False,
) -> None:
    """Writes `module` as the source `path`, with its weights beside it. Only `force` replaces a source that was edited."""
    with _exported(module, args, kwargs, dynamic_shapes) as model:
        _program.open(model)
        command = [sys.executable, "-m", "cg", "import", str(model), f"--output={Path(path)}", *["--force"] * force]
        ran = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if ran.returncode != 0:
        raise RuntimeError(ran.stderr.strip())


def record(
    module: Any,
    args: Arguments,
    path: str | PathLike[str],
    kwargs: Keywords = None,
    *,
    inputs: str | PathLike[str] | None = None,
) -> None:
    """Runs `module`, and writes what each of its parts gives to an `.npz` file, for `cg diff`.

    With `inputs`, it also writes the arguments there, for `--inputs`.
    """
    import torch  # type: ignore[import-not-found, unused-ignore]

    values: dict[str, NDArray[Any]] = {}
    counts: Counter[str] = Counter()

    def note(name: str, _module: object, _inputs: object, output: object) -> None:
        for key, array in _arrays(name, output):
            counts[key] += 1
            values[key if counts[key] == 1 else f"{key}#{counts[key]}"] = array

    given = inspect.signature(module.forward).bind(*args, **(kwargs or {})).arguments
    arguments = {key: array for name, value in given.items() for key, array in _arrays(name, value)}
    with ExitStack() as hooks, _evaluating(module), torch.no_grad():
        for name, part in module.named_modules():
            hooks.enter_context(part.register_forward_hook(partial(note, name or "result")))
        module(*args, **(kwargs or {}))
    _save(path, values)
    if inputs is not None:
        _save(inputs, arguments)


def _arrays(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """Copies, since a later layer may work in place. NumPy's files have no `bfloat16`."""
    import torch  # type: ignore[import-not-found, unused-ignore]

    if isinstance(value, torch.Tensor):
        yield name, (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True).copy()
    elif isinstance(value, Mapping | tuple | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _arrays(f"{name}.{key}", part)


def _save(path: str | PathLike[str], arrays: dict[str, NDArray[Any]]) -> None:
    """Whole or not at all. Unlike `safetensors.numpy`, NumPy keeps the order."""
    path = Path(path)
    if path.suffix.lower() != ".npz":
        raise ValueError(f"{path} must end in .npz")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with zipfile.ZipFile(part := Path(folder) / path.name, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, array)
        part.replace(path)


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode


@contextmanager
def _exported(module: Any, args: Arguments, kwargs: Keywords, dynamic_shapes: Any) -> Iterator[Path]:
    import torch  # type: ignore[import-not-found, unused-ignore]

    with tempfile.TemporaryDirectory() as folder, _evaluating(module):
        path = Path(folder) / f"{type(module).__name__}.onnx"
        options = {"kwargs": dict(kwargs or {}), "dynamic_shapes": dynamic_shapes, "dynamo": True, "verbose": False}
        torch.onnx.export(module, args, path, **options)
        yield path
