"""Times onnxruntime on each model of a folder, before and after `cg import` and then `cg export`.

    PYTHONPATH=tests/pytorch target/torch/bin/python -m zoo models
    CG=target/release/cg python tests/bench/round_trip.py models

The target is at most 1.05 times the original's time on average, and 1.25 at worst.
"""

import argparse
import statistics
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from harness import CG, THREADS, elapsed_ms, output_of

MEAN, WORST = 1.05, 1.25
PAIRS = 41


def loaded(path: Path, folder: Path) -> tuple[Any, Counter[str]]:
    """A session, and the operators that are left once onnxruntime has optimised the model."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, THREADS
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    # The threads of the sessions that are not being timed must not take the cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options)
    nodes = onnx.load(folder / "optimised.onnx", load_external_data=False).graph.node
    return session, Counter(node.op_type for node in nodes)


def compared(model: Path, folder: Path, is_timed: bool) -> float:
    """Prints how the nodes differ, and gives the ratio of the times."""
    cg = str(Path(CG).resolve())
    output_of([cg, "import", str(model), "-o", "model.cg"], folder)
    output_of([cg, "export", "model.cg", "-o", "again.onnx"], folder)
    inputs = dict(np.load(model.with_suffix(".npz")))
    (original, before), (session, after) = loaded(model, folder), loaded(folder / "again.onnx", folder)
    runs = [partial(it.run, None, inputs) for it in (session, original)]
    for ours, theirs in zip(runs[0](), runs[1](), strict=True):
        assert np.mean(np.isclose(ours, theirs, 1e-3, 1e-3)) > 0.99, f"{model.stem}: the outputs differ"
    # The two take turns, so that a busy moment slows both.
    ratio = statistics.median(elapsed_ms(runs[0]) / elapsed_ms(runs[1]) for _ in range(PAIRS)) if is_timed else 1.0
    changes = " ".join(f"{op}{after[op] - before[op]:+}" for op in sorted(before | after) if after[op] != before[op])
    print(f"{model.stem:24} {f'{ratio:.2f}' if is_timed else ''} {changes}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[""], help="only the models whose names have one of these")
    parser.add_argument("--nodes", action="store_true", help="only compare the nodes that onnxruntime runs")
    arguments, found = parser.parse_args(), []
    for model in sorted(arguments.folder.resolve().glob("*.onnx")):
        if any(name in model.stem for name in arguments.names):
            with tempfile.TemporaryDirectory() as folder:
                found.append(compared(model, Path(folder), not arguments.nodes))
    if found and not arguments.nodes:
        mean = statistics.geometric_mean(found)
        print(f"geometric mean {mean:.2f}, worst {max(found):.2f}")
        sys.exit(mean > MEAN or max(found) > WORST)


if __name__ == "__main__":
    main()
