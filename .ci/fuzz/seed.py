"""Fills corpus/ with a first set of inputs for each target. It needs the packages of tests/requirements.txt."""

import hashlib
import io
import json
import runpy
import struct
import warnings
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from onnx.backend.test.case.node import collect_testcases

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# Longer inputs slow a fuzzer down, and reach nothing that short ones cannot.
MOST_BYTES = 2048


def sources() -> Iterator[bytes]:
    for folder in ["examples", "tests/cases", "lang/library/std"]:
        for path in (ROOT / folder).rglob("*.cg"):
            yield path.read_bytes()
            yield from path.read_bytes().split(b"\n\n")


def types() -> Iterator[bytes]:
    sample = runpy.run_path(str(ROOT / "tests/interop/mlir_types.py"))["sample"]
    return (text.encode() for text in sample(seed=1, count=2000))


def models() -> Iterator[bytes]:
    with warnings.catch_warnings(action="ignore"):
        return (case.model.SerializeToString() for case in collect_testcases() if case.model)


def tensor_files() -> Iterator[bytes]:
    dtypes = ["?", "u1", "<i8", "<f2", ">f4", "<c8", "<U2", [("a", [("b", "<f4", (2,))]), ("c", "u1")]]
    arrays = [np.ones(shape, dtype, order="F") for dtype in dtypes for shape in [(), (0, 2), (2, 3)]]
    for array in arrays:
        for save in [np.save, np.savez, np.savez_compressed]:
            file = io.BytesIO()
            save(file, array)
            yield file.getvalue()
    for dtype, size in [("BOOL", 1), ("BF16", 2), ("F32", 4), ("F8_E5M2", 1)]:
        entries = {
            f"layers.{at}.w": {"dtype": dtype, "shape": [2, 3], "data_offsets": [6 * size * at, 6 * size * (at + 1)]}
            for at in range(2)
        }
        table = json.dumps({"__metadata__": {"format": "pt"}, **entries}).encode()
        yield len(table).to_bytes(8, "little") + table + bytes(12 * size)
    yield json.dumps({"metadata": {"total_size": 2}, "weight_map": {"w": "shard.safetensors"}}).encode()


def gguf_files() -> Iterator[bytes]:
    def text(value: str) -> bytes:
        return struct.pack("<Q", len(value)) + value.encode()

    entries = text("general.alignment") + struct.pack("<II", 4, 8) + text("tokenizer.ggml.model") + b"\x08\0\0\0"
    entries += text("gpt2") + text("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 2) + text("a") + text("b")
    for kind in range(32):
        tensor = text("blk.0.w") + struct.pack("<IQQIQ", 2, 256, 1, kind, 0)
        yield b"GGUF" + struct.pack("<IQQ", 3, 1, 3) + entries + tensor + bytes(1100)


def documents() -> Iterator[bytes]:
    yield (ROOT / "examples/data/penguins.csv").read_bytes()[:400]
    yield 'Title\r\n\r\nname;"size, cm";ok\r\n"a ""b""";1.234,5;TRUE\r\nTotal;NA;false\r\n'.encode("utf-8-sig")
    yield json.dumps({"n": 1, "rows": [[1, 2.5], [3, None]], "all": [{"a": "b"}, {"a": "c"}], "0": []}).encode()
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((2, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(64)))
    yield file.getvalue()


def fill(target: str, inputs: Iterable[bytes]) -> None:
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        if len(data) <= MOST_BYTES:
            (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    fill("source", sources())
    fill("mlir", types())
    fill("onnx", models())
    fill("formats", [*tensor_files(), *gguf_files(), *documents()])
