"""Runs many expressions in one cg program, and holds each result and its inferred type against NumPy's."""

import json
import math
import os
import subprocess
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import ml_dtypes
import numpy as np
import pytest
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")

DTYPES: dict[str, Any] = {
    "bool": np.bool_,
    **{f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}").type for bits in (16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
    "c64": np.complex64,
    "c128": np.complex128,
}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
INTS = [name for name in DTYPES if name[0] in "iu"]
FLOATS = ["f16", "bf16", "f32", "f64"]
COMPLEX = ["c64", "c128"]
REALS = INTS + FLOATS
NUMBERS = REALS + COMPLEX
ALL = ["bool", *NUMBERS]
TOLERANCE = {
    "f16": 2e-3,
    "bf16": 1.6e-2,
    "f32": 2e-5,
    "f64": 1e-11,
    "c64": 2e-5,
    "c128": 1e-11,
}


@dataclass
class Case:
    source: str
    inputs: dict[str, Array]
    expected: Array
    # Whether it also checks with a name for each size of its inputs.
    generic: bool
    # Whether the data decide one of its sizes.
    data_sized: bool

    def __str__(self) -> str:
        ports = ", ".join(f"{name}: {type_of(value)}" for name, value in self.inputs.items())
        return f"{self.source} with {ports}"


def type_of(value: Array, size: Callable[[int], str] = str) -> str:
    return NAMES[value.dtype] + (f"[{', '.join(map(size, value.shape))}]" if value.ndim else "")


def widened(value: Array) -> Array:
    """In the precision that the expected results are computed in."""
    name = NAMES[value.dtype]
    return value.astype(np.float64 if name in FLOATS else np.complex128 if name in COMPLEX else value.dtype)


@dataclass
class Batch:
    rng: np.random.Generator
    cases: list[Case] = field(default_factory=list)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def flag(self) -> bool:
        return self.pick([False, True])

    def shape(self, least_rank: int = 0, most_rank: int = 4, empty: bool = True) -> tuple[int, ...]:
        rank = self.between(least_rank, most_rank)
        sizes = [0] * empty + [1, 1, 2, 2, 3, 3, 4, 5, 7] + [17, 33] * (rank <= 2)
        return tuple(self.pick(sizes) for _ in range(rank))

    def stretchable(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """A shape that broadcasts to `shape`."""
        return tuple(self.pick([size, size, 1]) for size in shape[self.between(0, len(shape)) :])

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        return [int(axis) - rank * self.flag() for axis in self.rng.permutation(rank)[: self.between(1, rank)]]

    def array(
        self,
        name: str,
        shape: Sequence[int],
        low: float | None = None,
        high: float | None = None,
    ) -> Array:
        """With no bounds, integers span their whole type."""
        dtype = DTYPES[name]
        if name == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if name in INTS:
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
            least, most = (
                max(least, least if low is None else int(low)),
                min(most, most if high is None else int(high)),
            )
            return np.asarray(self.rng.integers(least, most, shape, dtype, endpoint=True))
        real, imaginary = self.rng.uniform(-3 if low is None else low, 3 if high is None else high, (2, *shape))
        return np.asarray(real + 1j * imaginary if name in COMPLEX else real).astype(dtype)

    def spiked(self, x: Array) -> Array:
        """With a few zeros, infinities and NaNs, if it holds floats."""
        if NAMES[x.dtype] not in FLOATS:
            return x
        special = self.rng.choice([0.0, np.inf, -np.inf, np.nan], x.shape)
        return np.where(self.rng.random(x.shape) < 0.15, special, widened(x)).astype(x.dtype)

    def add(
        self,
        source: str,
        reference: Callable[..., Any],
        dtype: str,
        generic: bool = True,
        data_sized: bool = False,
        **inputs: Array,
    ) -> None:
        """`source` should give what `reference` does for the same inputs, as `dtype`."""
        with np.errstate(all="ignore"):
            expected = np.asarray(reference(*map(widened, inputs.values()))).astype(DTYPES[dtype])
        self.cases.append(Case(source, inputs, expected, generic, data_sized))


erf = np.vectorize(math.erf, otypes=[float])


def logsumexp(x: Array, axis: Any, keepdims: bool) -> Any:
    return np.log(np.sum(np.exp(x), axis=axis, keepdims=keepdims))


def named(**arguments: object) -> str:
    """As cg spells them, each after a comma. `None` is left to its default."""
    return "".join(f", {name} = {json.dumps(value)}" for name, value in arguments.items() if value is not None)


def cg(*arguments: str | Path) -> str:
    ran = subprocess.run(
        [os.environ["CG"], *arguments],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert ran.returncode == 0, (ran.stderr or ran.stdout)[-4000:]
    return ran.stdout


def portable(value: Array) -> Array:
    """An .npy file cannot hold bf16, but f32 keeps every value of it."""
    return value.astype(np.float32) if NAMES[value.dtype] == "bf16" else value


def lines(index: int, case: Case, folder: Path, generic: bool) -> list[str]:
    arguments = []
    for name, value in case.inputs.items():
        np.save(folder / f"{name}{index}.npy", portable(value))
        arguments.append(f'cast(load("{name}{index}.npy"), {NAMES[value.dtype]})')
    size: Callable[[int], str] = (lambda size: "1" if size == 1 else f"N{size}") if generic and case.generic else str
    ports = ", ".join(f"{name}: {type_of(value, size)}" for name, value in case.inputs.items())
    saved = f"cast(result{index}, f32)" if NAMES[case.expected.dtype] == "bf16" else f"result{index}"
    return [
        f"@allow(two-way-broadcast)\n@allow(reordering-reshape)\ngraph case{index}({ports}) {{ {case.source} }}",
        f"let result{index} = case{index}({', '.join(arguments)})",
        f'save("result{index}.npy", {saved})',
    ]


def fault(case: Case, inferred: str, actual: Array) -> str | None:
    expected, wanted = portable(case.expected), type_of(case.expected)
    parts = [text.replace("[", ", ").removesuffix("]").split(", ") for text in (inferred, wanted)]
    if len(parts[0]) != len(parts[1]) or any(a != b and not (a == "?" and case.data_sized) for a, b in zip(*parts)):
        return f"inferred {inferred}, but NumPy gives {wanted}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"gave {type_of(actual)}, but NumPy gives {wanted}"
    tolerance = TOLERANCE.get(NAMES[case.expected.dtype])
    if tolerance is None:
        agrees = np.asarray(actual == expected)
    else:
        agrees = np.isclose(widened(actual), widened(expected), tolerance, tolerance, equal_nan=True)
    return None if agrees.all() else f"gave {actual[~agrees][:4]} where NumPy gives {expected[~agrees][:4]}"


def faults(batch: Batch, folder: Path, generic: bool, flags: Sequence[str]) -> list[str]:
    program = folder / "cases.cg"
    text = [line for index, case in enumerate(batch.cases) for line in lines(index, case, folder, generic)]
    program.write_text("\n".join(text) + "\n", encoding="utf-8")
    cg("run", program, *flags)
    rows = map(json.loads, cg("check", "--types", "--format", "json", program).splitlines())
    types = {row["name"]: row["type"] for row in rows if row["kind"] == "type"}
    found = [
        (
            case,
            fault(case, types[f"result{index}"], np.load(folder / f"result{index}.npy")),
        )
        for index, case in enumerate(batch.cases)
    ]
    return [f"{case}: {problem}" for case, problem in found if problem]


def agrees(rounds: int) -> Callable[[Callable[[Batch], None]], Any]:
    """Makes a test of a function that adds a few random cases, by calling it this many times.

    The test runs with constant sizes and with named ones, on the fast kernels and on the
    plain ones. The environment variable CG_SEED chooses other cases.
    """

    def make(add: Callable[[Batch], None]) -> Any:
        @pytest.mark.filterwarnings("ignore::RuntimeWarning")
        @pytest.mark.parametrize("flags", [[], ["--no-opt", "--reference-kernels"]], ids=["fast", "plain"])
        @pytest.mark.parametrize("generic", [False, True], ids=["constant", "named"])
        def test(generic: bool, flags: list[str], tmp_path: Path) -> None:
            seed = [
                int(os.environ.get("CG_SEED", "0")),
                zlib.crc32(add.__name__.encode()),
                generic,
                len(flags),
            ]
            batch = Batch(np.random.default_rng(seed))
            for _ in range(rounds):
                add(batch)
            found = faults(batch, tmp_path, generic, flags)
            assert batch.cases and not found, "\n".join(found)

        test.add, test.rounds = add, rounds  # type: ignore[attr-defined]
        return test

    return make
