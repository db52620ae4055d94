"""Loading a table of 100 MB, from the system's cache."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import CG, Contest, Row, agree, elapsed_ms, output_of

COLUMNS = "id,price,weight,score,city,paid"
PEER = """
import time, pandas
start = time.perf_counter()
table = pandas.read_csv("orders.csv")
print(1000 * (time.perf_counter() - start), table.price.mean() + table.id.max())
"""


def orders(folder: Path) -> Iterator[Contest]:
    """cg is timed as a whole process, which checks the file and then loads it. pandas is timed for the one call."""
    random, rows = np.random.default_rng(0), 1_900_000
    cities = random.choice(["Lima", "Oslo", '"Washington, D.C."', "Zürich"], rows)
    columns = zip(random.uniform(0, 1000, rows), random.normal(size=rows), random.random(rows), cities, strict=True)
    lines = (f"{at},{a:.2f},{b:.6f},{c!s},{city},{c < 0.5}\n" for at, (a, b, c, city) in enumerate(columns))
    (folder / "orders.csv").write_text(COLUMNS + "\n" + "".join(lines), encoding="utf-8")
    assert (folder / "orders.csv").stat().st_size >= 10**8
    source = 'let t = load("orders.csv")\nprint(f"{mean(t.price) + cast(max(t.id), f64):.6f}")\n'
    (folder / "orders.cg").write_text(source, encoding="utf-8")
    ours, theirs = [CG, "run", "orders.cg"], [sys.executable, "-c", PEER]
    agree(float(output_of(ours, folder)), float(output_of(theirs, folder).split()[1]), 1e-5)
    yield Contest(
        lambda: elapsed_ms(lambda: output_of(ours, folder)), lambda: float(output_of(theirs, folder).split()[0])
    )


ROWS = [Row("table", "loading a CSV file of 100 MB", "pandas", 1, orders)]
