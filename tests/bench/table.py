"""Measures the rows and prints them as Markdown. run.py starts it, with the number of rounds and the rows' names."""

import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import batching
import decoding
import editing
import elementwise
import encoder
import growth
import startup
import tables
import training
import vision
from harness import Row

ROWS = [*encoder.ROWS, *vision.ROWS, *decoding.ROWS, *training.ROWS, *elementwise.ROWS, *startup.ROWS]
ROWS += [*batching.ROWS, *tables.ROWS, *editing.ROWS, *growth.ROWS]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def measure(row: Row, rounds: int) -> str:
    """The two sides take turns, so that a change in the machine's load falls on both."""
    with tempfile.TemporaryDirectory() as folder, contextmanager(row.contest)(Path(folder)) as contest:
        pairs = [(contest.ours(), contest.theirs()) for _ in range(rounds)]
    ours, theirs = (f"{figure(statistics.median(side))} {row.unit}" for side in zip(*pairs, strict=True))
    ratios = [a / b for a, b in pairs]
    ratio = statistics.median(ratios)
    spread = f"{figure(min(ratios))} to {figure(max(ratios))}"
    verdict = f"≤ {row.target:g}" + ("" if ratio <= row.target else ", **missed**")
    return (
        f"| `{row.name}` | {row.work} | {row.peer} | {ours} | {theirs} | **{figure(ratio)}** | {spread} | {verdict} |"
    )


def main(rounds: int, names: list[str]) -> None:
    for name in names:
        if not any(row.name.startswith(name) for row in ROWS):
            sys.exit(f"no row starts with {name}; they are {', '.join(row.name for row in ROWS)}")
    print("| row | work | peer | cg | the peer | ratio | range | target |\n|---|---|---|--:|--:|--:|---|---|")
    for row in ROWS:
        if not names or row.name.startswith(tuple(names)):
            print(measure(row, rounds), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
