"""Fills corpus/ with a first set of inputs for each target. It needs the packages of tests/requirements.txt."""

import hashlib
import runpy
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from onnx.backend.test.case.node import collect_testcases

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# Longer inputs slow a fuzzer down, and reach nothing that short ones cannot.
MOST_BYTES = 2048


def sources() -> Iterator[bytes]:
    for folder in ["examples", "tests/cases", "lang/check/std"]:
        for path in (ROOT / folder).rglob("*.cg"):
            yield path.read_bytes()
            yield from path.read_bytes().split(b"\n\n")


def types() -> Iterator[bytes]:
    sample = runpy.run_path(str(ROOT / "tests/interop/mlir_types.py"))["sample"]
    return (text.encode() for text in sample(seed=1, count=2000))


def models() -> Iterator[bytes]:
    with warnings.catch_warnings(action="ignore"):
        return (case.model.SerializeToString() for case in collect_testcases() if case.model)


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
