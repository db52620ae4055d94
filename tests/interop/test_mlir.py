"""`mlir"…"` against mlir-opt: the same types are accepted, and they print the same."""

import json
import os
import re
import subprocess

import pytest
from conda import mlir_program
from mlir_types import sample

TYPES = sample(seed=1, count=6000)


def literal(text):
    return "mlir" + json.dumps(text, ensure_ascii=False)


def run(command, text):
    ran = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="replace", check=False)
    assert ran.returncode in (0, 1), ran.stderr[-2000:]
    return ran.stdout


def cg(*arguments, script=""):
    return run([os.environ["CG"], *arguments], script)


def errors(tmp_path, lines):
    """The code of the error on each line that has one, by its index."""
    (tmp_path / "types.cg").write_text("\n".join(lines), encoding="utf-8")
    rows = map(json.loads, cg("check", tmp_path / "types.cg", "--format", "json").splitlines())
    return {row["line"] - 1: row["code"] for row in rows if row["severity"] == "error"}


@pytest.fixture(scope="module")
def mlir_opt():
    return mlir_program("mlir-opt")


def print_all(mlir_opt, types):
    """What mlir-opt prints for each type that it accepts. An alias takes one type, and nothing after it."""
    chunks = (f'!case = {text}\n"my.case{index}"() {{type = !case}} : () -> ()' for index, text in enumerate(types))
    options = ["--split-input-file", "--allow-unregistered-dialect", "--mlir-print-local-scope"]
    output = run([mlir_opt, *options], "\n// -----\n".join(chunks))
    cases = re.findall(r'"my\.case(\d+)"\(\) \{type = (.*)\} : \(\) -> \(\)', output)
    return {types[int(index)]: text for index, text in cases}


@pytest.fixture(scope="module")
def printed(mlir_opt):
    return print_all(mlir_opt, TYPES)


@pytest.fixture(scope="module")
def described(printed):
    """Both of cg's spellings for each type that mlir-opt accepts."""
    divider = ':info mlir"!end.here"\n'
    script = "".join(f":info {literal(text)}\n{divider}" for text in printed)
    answers = cg(script=script).split(cg(script=divider))[:-1]
    facts = (dict(re.findall(r"^# (cg|mlir): (.*)$", answer, re.MULTILINE)) for answer in answers)
    return dict(zip(printed, facts, strict=True))


def test_the_same_types_are_refused(printed, tmp_path):
    assert len(printed) > 2000 and len(TYPES) - len(printed) > 1000
    refused = errors(tmp_path, [f"graph g{index}(x: {literal(text)}) {{}}" for index, text in enumerate(TYPES)])
    assert [text for index, text in enumerate(TYPES) if (index in refused) == (text in printed)] == []
    assert set(refused.values()) <= {"invalid-type", "limit-exceeded"}


def test_types_print_the_same(printed, described):
    ours = {text: facts.get("mlir") for text, facts in described.items()}
    assert [(text, ours[text], theirs) for text, theirs in printed.items() if ours[text] != theirs] == []


def test_a_type_is_itself_in_either_spelling(mlir_opt, printed, described, tmp_path):
    # MLIR prints a few affine maps in a form that it reads back as another map.
    again = print_all(mlir_opt, list(printed.values()))
    stable = [text for text, once in printed.items() if again[once] == once]
    assert len(stable) > 0.95 * len(printed)
    spellings = [(literal(text), described[text]["cg"]) for text in stable]
    lines = [
        f"graph a{index}(x: {theirs}) {{ b{index}(x) }}; graph b{index}(x: {ours}) {{}}"
        for index, (theirs, ours) in enumerate(spellings)
    ]
    assert [lines[index] for index in errors(tmp_path, lines)] == []
