"""From the start of a process to its first result, with the files already in the system's cache."""

import sys
from collections.abc import Iterator
from pathlib import Path

import encoder
from harness import CG, Contest, Row, agree, elapsed_ms, output_of


def model(folder: Path) -> Iterator[Contest]:
    """The peer is not charged for starting Python, for its imports or for writing a file."""
    job = encoder.checked_job(folder, 1, 16)
    yield Contest(
        lambda: elapsed_ms(lambda: output_of(job.run_command(), folder)),
        lambda: float(output_of(encoder.peer_command(runs=1), folder)),
    )


def script(folder: Path) -> Iterator[Contest]:
    (folder / "first.cg").write_text("print(sum(tanh([[1.0, 2.0], [3.0, 4.0]] @ [0.5, -0.25])))\n", encoding="utf-8")
    ours = [CG, "run", "first.cg"]
    theirs = [sys.executable, "-c", "import numpy as np; print(np.tanh(np.dot([[1, 2], [3, 4]], [0.5, -0.25])).sum())"]
    agree(float(output_of(ours, folder).split()[-1]), float(output_of(theirs, folder)), 1e-6)
    yield Contest(
        lambda: elapsed_ms(lambda: output_of(ours, folder)),
        lambda: elapsed_ms(lambda: output_of(theirs, folder)),
    )


ROWS = [
    Row("start-model", "process start to MiniLM's output file, 1×16", "onnxruntime's session and one run", 0.5, model),
    Row("start-script", "process start to a first printed result", "Python with NumPy", 0.1, script),
]
