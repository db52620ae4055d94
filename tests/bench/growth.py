"""cg beside itself at a tenth of the work: how time and memory grow, and where memory must not."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import CG, Contest, Row, elapsed_ms, output_of, peak_mib
from language_server import serving
from sources import LAYER, cg_graph, many_graphs

# Writes a program of some size in a folder, and gives the command that does its work.
Work = Callable[[Path, int], list[str]]

PEER = "cg, at a tenth"
ABOUT_TENFOLD, FLAT = 12.0, 1.25

TRAINING = """
schema Mlp {{ hidden: f32[64, 64], out: f32[64, 10] }}
let x = normal([32, 64], seed = 1)
let y = arange(32) % 10
var p = Mlp(hidden = normal([64, 64], seed = 2) * 0.1, out = normal([64, 10], seed = 3) * 0.1)
for _ in range({steps}) {{
    p = p - 0.1 * grad(cross_entropy(relu(x @ p.hidden) @ p.out, y), p)
}}
assert(cross_entropy(relu(x @ p.hidden) @ p.out, y) < 0.1)
"""


def written(folder: Path, size: int, text: str) -> str:
    path = folder / f"{size}.cg"
    path.write_text(text, encoding="utf-8")
    return str(path)


def graphs(folder: Path, lines: int) -> list[str]:
    return [CG, "check", written(folder, lines, many_graphs(lines)[0])]


def statements(folder: Path, count: int) -> list[str]:
    return [CG, "check", written(folder, count, "\n".join(cg_graph("main", LAYER * (count // len(LAYER)))))]


def training(folder: Path, steps: int) -> list[str]:
    return [CG, "run", written(folder, steps, TRAINING.format(steps=steps))]


def tensor(folder: Path, rows: int) -> list[str]:
    text = f"let p = softmax(tanh(normal([{rows}, 256], seed = 1)) @ eye(256))\nassert_close(mean(p), 1 / 256)"
    return [CG, "run", written(folder, rows, text)]


def rebindings(folder: Path, count: int) -> list[str]:
    entries = "".join(f"let x = tanh(x @ x) + {index % 7}\n" for index in range(count))
    script = written(folder, count, f"let x = normal([128, 128], seed = 1)\n{entries}assert(max(x) <= 7)\n")
    return ["sh", "-c", f"exec {shlex.quote(CG)} < {shlex.quote(script)}"]


def wall_ms(command: list[str], folder: Path) -> float:
    return elapsed_ms(lambda: output_of(command, folder))


def tenfold(work: Work, size: int, measure: Callable[[list[str], Path], float], folder: Path) -> Iterator[Contest]:
    yield Contest(partial(measure, work(folder, size), folder), partial(measure, work(folder, size // 10), folder))


def edits(folder: Path) -> Iterator[Contest]:
    def resident_mib(count: int) -> float:
        with serving([CG, "lsp"], folder / "long.cg") as server:
            server.open(many_graphs(1_000)[0])
            for _ in range(count // 2):
                server.break_and_mend()
            return server.resident_mib()

    yield Contest(partial(resident_mib, 10_000), partial(resident_mib, 1_000))


def rows(name: str, described: str, work: Work, size: int, memory: float) -> list[Row]:
    return [
        Row(f"growth-{name}-time", described, PEER, ABOUT_TENFOLD, partial(tenfold, work, size, wall_ms)),
        Row(f"growth-{name}-memory", described, PEER, memory, partial(tenfold, work, size, peak_mib), "MiB"),
    ]


ROWS = [
    *rows("graphs", "checking 100,000 lines, in graphs of 20", graphs, 100_000, ABOUT_TENFOLD),
    *rows("statements", "checking one graph of 100,000 statements", statements, 100_000, ABOUT_TENFOLD),
    *rows("tensor", "a product and a softmax on 25M floats", tensor, 100_000, ABOUT_TENFOLD),
    *rows("training", "a loop of 10,000 training steps", training, 10_000, FLAT),
    *rows("repl", "10,000 rebindings in the REPL", rebindings, 10_000, FLAT),
    Row("growth-edits-memory", "the server after 10,000 edits", PEER, FLAT, edits, "MiB"),
]
