"""Times cg beside onnxruntime on each model of a folder.

    PYTHONPATH=tests/pytorch target/torch/bin/python -m zoo models
    CG=target/release/cg python tests/bench/models.py models

The target is at most 0.85 times onnxruntime's time as a geometric mean, and 1.15 at worst.
"""

import argparse
import json
import statistics
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from harness import CG, THREADS, median_ms, onnx_session, output_of


def compared(model: Path, rounds: int, profiles: bool) -> float:
    inputs = model.with_suffix(".npz")
    session, feed = onnx_session(model), dict(np.load(inputs))
    command = [CG, "bench", str(model), "--inputs", str(inputs), "--threads", str(THREADS), "--format", "json"]
    pairs = []
    for _ in range(rounds):
        rows = [json.loads(line) for line in output_of(command + ["--profile"] * profiles, Path()).splitlines()]
        ours = next(row["median_ms"] for row in rows if row["kind"] == "bench")
        pairs.append((ours, median_ms(lambda: session.run(None, feed))))
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    ratio: float = statistics.median(ours / theirs for ours, theirs in pairs)
    costs = [f"{row['name']} {row['share']:.0%}" for row in rows if row["kind"] == "profile-operation"]
    print(f"{model.stem:30} {ours:8.2f} ms {theirs:8.2f} ms {ratio:6.2f}  {', '.join(costs[:5])}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[""], help="only the models whose names have one of these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--profile", action="store_true", help="also show cg's costliest operations")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    models = [it for it in sorted(arguments.folder.glob("*.onnx")) if any(name in it.stem for name in arguments.names)]
    ratios = [compared(model, arguments.rounds, arguments.profile) for model in models]
    print(f"{len(ratios)} models: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
