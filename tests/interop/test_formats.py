"""Files go from NumPy and the safetensors library through cg and back, bit for bit."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from binary import run_in
from numpy.typing import DTypeLike, NDArray
from safetensors.numpy import load_file, save_file

Arrays = dict[str, NDArray[Any]]

COMMON = [
    "bool",
    "i1",
    "i2",
    "i4",
    "i8",
    "u1",
    "u2",
    "u4",
    "u8",
    "f2",
    "f4",
    "f8",
    "c8",
]
SHAPES = [(), (0,), (2, 0, 3), (1,), (3, 4, 5)]


def cg(folder: Path, *arguments: str, status: int = 0) -> str:
    ran = run_in(folder, *arguments)
    assert ran.returncode == status, ran.stderr
    return ran.stderr if status else ran.stdout


def run(folder: Path, source: str, status: int = 0) -> str:
    (folder / "main.cg").write_text(source, encoding="utf-8")
    return cg(folder, "run", "main.cg", status=status)


def noise(dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """Random bits, so that NaNs and subnormals are among the floats."""
    kind = np.dtype(dtype)
    count = int(np.prod(shape)) * kind.itemsize
    bits = np.random.default_rng(count).integers(2 if kind == np.bool_ else 256, size=count, dtype=np.uint8)
    return np.frombuffer(bits.tobytes(), kind).reshape(shape)


def assert_same(found: Arrays, expected: Arrays) -> None:
    def bits(arrays: Arrays) -> dict[str, object]:
        return {name: (array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()}

    assert bits(found) == bits(expected)


def copy_by_schema(folder: Path, source: str, target: str) -> str:
    """Loads `source` with the schema that cg writes for it, which is returned, and saves it as `target`."""
    schemas = cg(folder, "schema", source)
    root = re.findall(r"^schema (\w+)", schemas, re.MULTILINE)[-1]
    run(
        folder,
        f'{schemas}\nlet data: {root} = load("{source}")\nsave("{target}", data)\n',
    )
    return schemas


@pytest.mark.parametrize("dtype", [*COMMON, "c16"])
def test_npy_in_every_order_and_endianness(tmp_path: Path, dtype: str) -> None:
    expected: Arrays = {}
    for shape in SHAPES:
        array = noise(dtype, shape)
        swapped = array.byteswap().view(array.dtype.newbyteorder())
        for variant in [array, array.copy(order="F"), swapped, swapped.copy(order="F")]:
            np.save(tmp_path / f"in{len(expected)}.npy", variant)
            expected[str(len(expected))] = array
    run(
        tmp_path,
        "".join(f'save("out{name}.npy", load("in{name}.npy"))\n' for name in expected),
    )
    assert_same({name: np.load(tmp_path / f"out{name}.npy") for name in expected}, expected)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(tmp_path: Path, version: tuple[int, int]) -> None:
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.arange(3, dtype="i2"), version=version)
    assert run(tmp_path, 'load("x.npy")') == "i16[3] = [0, 1, 2]\n"


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(tmp_path: Path, write: Callable[..., None]) -> None:
    arrays = {
        f"{dtype}.{index}": noise(dtype, shape) for dtype in [*COMMON, "c16"] for index, shape in enumerate(SHAPES)
    }
    write(
        tmp_path / "in.npz",
        **{name: array.copy(order="F") for name, array in arrays.items()},
    )
    copy_by_schema(tmp_path, "in.npz", "out.npz")
    assert_same(dict(np.load(tmp_path / "out.npz")), arrays)


def test_safetensors(tmp_path: Path) -> None:
    dtypes = [np.dtype(dtype) for dtype in COMMON] + [np.dtype(ml_dtypes.bfloat16)]
    arrays = {f"{dtype}.{index}": noise(dtype, shape) for dtype in dtypes for index, shape in enumerate(SHAPES)}
    save_file(arrays, tmp_path / "in.safetensors", metadata={"format": "np"})
    copy_by_schema(tmp_path, "in.safetensors", "out.safetensors")
    assert_same(load_file(tmp_path / "out.safetensors"), arrays)


def test_the_schema_of_awkward_names_loads_them_all(tmp_path: Path) -> None:
    names = [
        "a",
        "a.b",
        "c..d",
        ".e",
        "f.",
        "onnx::Add_7",
        "naïve 🦀",
        "x/y",
        "_",
        "0",
        "gap.0",
        "gap.2",
        "pad.00",
    ]
    names += [
        f"words.{word}"
        for word in [
            "self",
            "if",
            "let",
            "graph",
            "aux",
            "none",
            "true",
            "return",
            "def",
            "True",
        ]
    ]
    names += [f"{name}.w" for name in ["f32", "none", "self", "any_tensor"]]
    arrays = {name: noise("f4", (index + 1,)) for index, name in enumerate(names)}
    arrays |= {f"grid.{row}.{column}.w": noise("f2", (2,)) for row in range(11) for column in range(3)}
    save_file(arrays, tmp_path / "in.safetensors")
    assert "; 3]; 11]" in copy_by_schema(tmp_path, "in.safetensors", "out.safetensors")
    assert_same(load_file(tmp_path / "out.safetensors"), arrays)


def test_a_graph_takes_and_gives_files(tmp_path: Path) -> None:
    x, w = (
        np.arange(6, dtype="f4").reshape(2, 3),
        np.arange(12, dtype="f4").reshape(3, 4),
    )
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    save_file({"p.w": w}, tmp_path / "p.safetensors")
    source = "schema P<I, O> { w: f32[I, O] }\ngraph main(x: f32[B, I], p: P<I, O>) { x @ p.w }\n"
    (tmp_path / "main.cg").write_text(source, encoding="utf-8")
    cg(
        tmp_path,
        "run",
        "main.cg",
        "--input",
        "x=x.npy",
        "--inputs",
        "p.safetensors",
        "--output",
        "y.npz",
    )
    assert_same(dict(np.load(tmp_path / "y.npz")), {"result": x @ w})


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{"a": 1}], dtype=object), "pickle"),
        (np.array([b"bytes"]), "strings"),
        (np.zeros(2, dtype=[("a", "f4"), ("b", "i4", (2,))]), "structured"),
    ],
)
def test_arrays_that_are_not_tensors_are_refused(tmp_path: Path, array: NDArray[Any], words: str) -> None:
    np.save(tmp_path / "x.npy", array)
    assert words in run(tmp_path, 'load("x.npy")', status=1)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_table_of_strings_is_a_list_of_rows(tmp_path: Path, order: Any) -> None:
    np.savez(tmp_path / "x.npz", t=np.array([["a", "bb", "é"], ["", "e", "f"]], order=order), o=np.array(["a"], object))
    assert '[["a", "bb", "é"], ["", "e", "f"]]' in run(tmp_path, 'print(load("x.npz").t)')
    assert "astype(str)" in run(tmp_path, 'let x: (o: [string; ?]) = load("x.npz")', status=1)
