"""Tables against pandas, and f-strings against Python's."""

import csv
import itertools

import numpy as np
import pandas
import pytest

RNG = np.random.default_rng(0)
WORDS = ["plain", "with, comma", 'a "quote"', "two\nlines", "Zürich", "semi;colon", " padded "]


def frame(rows):
    numbers = RNG.normal(size=rows) * 10.0 ** RNG.integers(-9, 9, rows)
    return pandas.DataFrame(
        {
            "count": RNG.integers(-(2**62), 2**62, rows),
            "size (cm)": np.where(RNG.random(rows) < 0.1, np.nan, numbers),
            "flag": RNG.random(rows) < 0.5,
            "word": RNG.choice(WORDS, rows),
        }
    )


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("a.csv", 50, {}),
        ("a.csv", 200_000, {}),
        ("a.CSV", 50, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("a.tsv", 50, {"sep": "\t", "encoding": "utf-16", "na_rep": "NA"}),
        ("a.csv", 50, {"quoting": csv.QUOTE_ALL}),
    ],
)
def test_what_pandas_writes_loads_and_saves_exactly(name, rows, options, cg):
    table = frame(rows)
    table.to_csv(name, index=False, **options)
    cg.run(f'let t = load("{name}")\nlet size: f64[{rows}] = t.`size (cm)`\nsave("b.csv", t)')
    pandas.testing.assert_frame_equal(pandas.read_csv("b.csv"), table, check_exact=True)


def test_numpys_text_files_are_matrices(cg):
    matrix = RNG.normal(size=[4, 3])
    np.savetxt("a.csv", matrix, delimiter=",")
    np.savetxt("b.csv", matrix, delimiter=",", header="x,y,z")
    found = cg.values('(load("a.csv") as f32[?, 3], load("b.csv").x)', 'save("c.csv", load("b.csv") as f64[4, 3])')
    assert np.array_equal(found["0"], matrix.astype("f4")) and np.array_equal(found["1"], matrix[:, 0])
    assert np.array_equal(np.loadtxt("c.csv", delimiter=","), matrix)


def test_formats_are_pythons(cg):
    floats = [0.0, -0.5, 2.5, 1234567.891, 1e-7, 0.00012345, 99999.95, float("inf"), float("nan")]
    frames = ["", "12", "<12", "*^13", "+", " ", "012", "+014,", "_"]
    cases = [
        (x, a + b) for x, a, b in itertools.product(floats, frames, [".0f", ".3f", ".2e", "g", ".3g", ".1%", ".4"])
    ]
    cases += [(x, a + b) for x, a, b in itertools.product([0, -7, 1234567], frames[:-1], ["", "d", ".1f"])]
    cases += [(255, "x"), (-5, "08b"), ("héllo", ">8"), ("héllo", ".2"), ("a", "-^4s")]
    spelled = [f'"{value}"' if isinstance(value, str) else value for value, _ in cases]
    printed = cg.run("".join(f'print(f"{{{value}:{spec}}}")\n' for value, (_, spec) in zip(spelled, cases)))
    assert list(zip(cases, printed.splitlines())) == [(case, format(*case)) for case in cases]
