"""Between Python's values and cg's."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native

DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind, size in zip("fffcc", (2, 4, 8, 8, 16))},
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


class Value:
    """A value inside cg. Making one copies it in once; passing it, or a part of it, to a call copies nothing."""

    def __init__(self, value: object) -> None:
        self._native = to_native(value)

    def get(self) -> Any:
        """A copy, as `Program.call` would give it."""
        return from_native(self._native)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.get(), dtype)

    def __getitem__(self, key: str | int) -> "Value":
        parts, names = self._native.parts(), self._native.names() or []
        if parts is None:
            raise TypeError("this value has no parts; `get()` gives its array")
        if isinstance(key, str) and key not in names:
            raise KeyError(key)
        return Value(parts[names.index(key) if isinstance(key, str) else key])

    def __iter__(self) -> Iterator["Value"]:
        parts = self._native.parts()
        if parts is None:
            raise TypeError("this value has no parts; `get()` gives its array")
        return map(Value, parts)

    def __repr__(self) -> str:
        return repr(self._native)


class Component(Value):
    """An object that keeps a contract. Each of its public methods is a graph, whose parameters name the ports."""

    def __init__(self, target: object, contract: str) -> None:
        graphs = [
            (name, list(inspect.signature(method).parameters), self._body(method, target))
            for name, method in inspect.getmembers(target, inspect.ismethod)
            if not name.startswith("_")
        ]
        super().__init__(_native.Value.component(type(target).__name__, contract, graphs))

    def _body(self, method: Callable[..., object], target: object) -> Callable[[list[_native.Value]], _native.Value]:
        def body(inputs: list[_native.Value]) -> _native.Value:
            result = method(*map(from_native, inputs))
            return self._native if result is target else to_native(() if result is None else result)

        return body


def to_native(value: object, wanted: str | None = None) -> _native.Value:
    """A plain number takes the type that is `wanted`, as a literal does in source."""
    if isinstance(value, _native.Value):
        return value
    if isinstance(value, Value):
        return value._native
    if value is None or isinstance(value, str):
        return _native.Value.text(value)
    if isinstance(value, Mapping):
        return from_mapping(value)
    if isinstance(value, list | tuple) and not (isinstance(value, list) and (wanted or "").split("[")[0] in DTYPES):
        return _native.Value.sequence([to_native(part) for part in value], isinstance(value, tuple))
    array = array_of(value, DTYPES.get((wanted or "").split("[")[0]))
    dtype = array.dtype.newbyteorder("=") if array.dtype.byteorder in "<>" else array.dtype
    if dtype not in NAMES:
        raise TypeError(f"cg has no element type for {array.dtype}")
    return _native.Value.tensor(NAMES[dtype], array.shape, array.astype(dtype, copy=False).tobytes())


def from_mapping(slots: Mapping[str, object]) -> _native.Value:
    parts = nested(slots)
    if isinstance(parts, list):
        return to_native(parts)
    return _native.Value.record([(name, to_native(part)) for name, part in parts.items()])


def nested(slots: Mapping[str, object]) -> dict[str, object] | list[object]:
    """Dotted keys nest, as in a `state_dict`, and those that count from 0 make a list."""
    groups: dict[str, dict[str, object]] = {}
    for key, value in slots.items():
        head, _, rest = key.partition(".")
        groups.setdefault(head, {})[rest] = value
    parts = {head: group[""] if list(group) == [""] else group for head, group in groups.items()}
    numbers = [str(at) for at in range(len(parts))]
    return [parts[number] for number in numbers] if parts and parts.keys() == set(numbers) else parts


def array_of(value: Any, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if isinstance(value, bool | int | float | list):
        array = np.array(value)
        is_fraction = array.dtype.kind == "f" and array.size > 0
        if wanted is not None and wanted.kind != "b" and not (is_fraction and wanted.kind in "iu"):
            return np.array(value, wanted)
        return array.astype(np.float32) if is_fraction else array
    if not hasattr(value, "__dlpack__"):
        raise TypeError(
            f"cg cannot take a {type(value).__name__}; to pass it to a contract port, wrap it in `cg.Component`"
        )
    # PyTorch does not lend a tensor that has a gradient, and NumPy does not borrow one of `bfloat16`.
    value = value.detach() if hasattr(value, "detach") else value
    if str(getattr(value, "dtype", "")).endswith("bfloat16"):
        return np.asarray(value.float() if hasattr(value, "float") else value).astype(DTYPES["bf16"])
    return np.from_dlpack(value)


def from_native(value: _native.Value, arrays: Iterator[Any] | None = None) -> Any:
    """With `arrays`, each tensor is replaced by the next of them."""
    if arrays is not None and value.tensor_type():
        return next(arrays)
    if tensor := value.as_tensor():
        element_type, shape, data = tensor
        return np.frombuffer(data, DTYPES[element_type]).reshape(shape)
    parts, names = value.parts(), value.names()
    if parts is None:
        return None if value.is_none() else value.as_text() if value.as_text() is not None else Value(value)
    found = [from_native(part, arrays) for part in parts]
    if names is None:
        return found
    return dict(zip(names, found, strict=True)) if names and None not in names else tuple(found)
