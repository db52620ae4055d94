"""From a text, or an edit of one character, to its diagnostics, beside mlir-lsp-server."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from conda import mlir_program
from harness import CG, Contest, Row, output_of
from language_server import serving
from sources import many_graphs, one_graph

PEER = "mlir-lsp-server"
EDITS = 3


def servers(folder: Path) -> list[tuple[list[str | Path], Path]]:
    return [([CG, "lsp"], folder / "long.cg"), ([mlir_program(PEER), "--log=error"], folder / "long.mlir")]


def opening(lines: int, folder: Path) -> Iterator[Contest]:
    def open_ms(server: tuple[list[str | Path], Path], text: str) -> float:
        with serving(*server) as fresh:
            return fresh.open(text)

    yield Contest(*(partial(open_ms, *side) for side in zip(servers(folder), many_graphs(lines), strict=True)))


def editing(ours: str, theirs: str, folder: Path) -> Iterator[Contest]:
    with serving(*servers(folder)[0]) as cg, serving(*servers(folder)[1]) as peer:
        cg.open(ours)
        peer.open(theirs)
        yield Contest(
            lambda: statistics.median(cg.break_and_mend() for _ in range(EDITS)),
            lambda: statistics.median(peer.break_and_mend() for _ in range(EDITS)),
        )


def editing_many(lines: int, folder: Path) -> Iterator[Contest]:
    yield from editing(*many_graphs(lines), folder)


def editing_imported(folder: Path) -> Iterator[Contest]:
    theirs = one_graph(10_000, folder / "long.onnx")
    output_of([CG, "import", "long.onnx", "-o", "long.cg"], folder)
    yield from editing((folder / "long.cg").read_text(encoding="utf-8"), theirs, folder)


ROWS = [
    Row("open-10k", "opening 10,000 lines, in graphs of 20", PEER, 0.4, partial(opening, 10_000)),
    Row("open-100k", "opening 100,000 lines", PEER, 0.4, partial(opening, 100_000)),
    Row("edit-10k", "an edit in 10,000 lines, to its diagnostics", PEER, 1 / 20, partial(editing_many, 10_000)),
    Row("edit-100k", "an edit in 100,000 lines", PEER, 1 / 50, partial(editing_many, 100_000)),
    Row("edit-imported", "an edit in one imported graph of 10,000 statements", PEER, 0.1, editing_imported),
]
