"""What a row of the table is, and the ways of measuring that rows share."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import ArrayLike, NDArray
from safetensors.numpy import load_file, save_file

CG = os.environ["CG"]
THREADS = len(os.sched_getaffinity(0))
# As in `cg bench`.
WARM_UPS = 5
RUNS = 30


@dataclass(frozen=True)
class Contest:
    """Each side measures one round, in the row's unit."""

    ours: Callable[[], float]
    theirs: Callable[[], float]


@dataclass(frozen=True)
class Row:
    """`contest` sets up in an empty folder, checks that the sides agree, yields once, and then cleans up."""

    name: str
    work: str
    peer: str
    target: float
    contest: Callable[[Path], Iterator[Contest]]
    unit: str = "ms"


class Job:
    """The graph `main` of a file in `folder`, and its inputs."""

    def __init__(self, folder: Path, file: str, inputs: Mapping[str, NDArray[Any]]) -> None:
        self.folder = folder
        self.arguments = [file, "--inputs", "in.safetensors", "--threads", str(THREADS)]
        save_file(dict(inputs), folder / "in.safetensors")

    def run_command(self) -> list[str]:
        return [CG, "run", *self.arguments, "--output", "out.safetensors"]

    def bench_command(self) -> list[str]:
        return [CG, "bench", *self.arguments, "--format", "json"]

    def outputs(self) -> dict[str, NDArray[Any]]:
        output_of(self.run_command(), self.folder)
        return load_file(self.folder / "out.safetensors")

    def median_ms(self) -> float:
        return float(json.loads(output_of(self.bench_command(), self.folder).splitlines()[-1])["median_ms"])


def output_of(command: list[str], folder: Path) -> str:
    return subprocess.check_output(command, cwd=folder, encoding="utf-8")


def agree(ours: ArrayLike, theirs: ArrayLike, tolerance: float) -> None:
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=0, atol=tolerance, equal_nan=False)


def elapsed_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def median_ms(work: Callable[[], object], runs: int = RUNS) -> float:
    times = [elapsed_ms(work) for _ in range(WARM_UPS + runs)]
    # A peer's threads spin for a while after their work, which would take the cores from cg.
    time.sleep(0.3)
    return statistics.median(times[WARM_UPS:])


def peak_mib(command: list[str], folder: Path) -> float:
    """The most that a process has resident, mapped pages included."""
    # Linux counts a child's peak from its parent's size, so a small process has to stand between the two.
    output_of(["time", "--format=%M", "--output=peak", *command], folder)
    return int((folder / "peak").read_text(encoding="utf-8")) / 1024


def onnx_session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(model, options)
