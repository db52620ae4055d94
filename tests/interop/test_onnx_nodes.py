"""ONNX's own node tests: each case passes, or is refused with the name of what cg lacks.

CG_OPERATORS=Resize,TopK runs only those operators' cases. CG_WRITE_TABLE=1 rewrites docs/onnx-operators.md.
"""

import json
import os
import re
import subprocess
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.test_case import TestCase as NodeCase
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from operations import NAMES, Array, type_of
from safetensors.numpy import load_file, save_file

TABLE = Path(__file__).parents[2] / "docs" / "onnx-operators.md"
ONLY = set(filter(None, os.environ.get("CG_OPERATORS", "").split(",")))
# What holds the elements of a type that cg does not have.
CARRIERS = {"int": np.int8, "uint": np.uint8, "float8_e8m0": np.float32, "float": np.float16}
REMARKS = {
    "refused": "are refused by name",
    "random": "draw random numbers, so only their types are compared",
    "noisy": "expect 1.9e-7 of `f32` rounding where the answer is 0, and are held to NumPy's `f64` result instead",
    "unfed": "need an empty sequence or an absent value as an input, which a file cannot hold",
    "inexact": "expect more digits than the operators that they are expanded to keep",
}
UNFED = {"test_loop13_seq", "test_optional_has_element_empty_optional_input"}
INEXACT = re.compile("test_(logsoftmax_small_log_probability_.*|attention_4d_causal_fp16)_expanded.*")
NOISY = {"test_dft_inverse", "test_dft_inverse_opset19"}
whole_run = pytest.mark.skipif(bool(ONLY), reason="CG_OPERATORS leaves cases out")


@dataclass
class Outcome:
    case: NodeCase
    # "passed", "failed", or one of REMARKS.
    verdict: str
    reason: str = ""


def operator(case: NodeCase) -> str:
    node, *others = case.model.graph.node
    return "(expanded)" if "expanded" in case.name else "(several)" if others else node.op_type


def is_random(case: NodeCase) -> bool:
    """Whether ONNX leaves the values open. Dropout draws only when it is training with a ratio above zero."""
    inputs = case.data_sets[0][0]
    drops = operator(case) == "Dropout" and len(inputs) == 3 and bool(inputs[1]) and bool(inputs[2])
    return drops or "bernoulli" in case.name


def array(value: object) -> Array:
    found = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value, order="C")
    if found.dtype in NAMES or found.dtype.kind in "OU":
        return found.astype(str) if found.dtype == object else found
    return found.astype(next(carrier for start, carrier in CARRIERS.items() if found.dtype.name.startswith(start)))


def flattened(ports: list[onnx.ValueInfoProto], values: list[object]) -> dict[str, Array]:
    """With a numbered name for each tensor of a sequence."""
    parts = {}
    for port, value in zip(ports, values, strict=True):
        if isinstance(value, list):
            parts |= {f"{port.name}.{at}": array(part) for at, part in enumerate(value)}
        elif value is not None:
            parts[port.name] = array(value)
    return parts


def expectations(case: NodeCase, inputs: list[object], outputs: list[object]) -> list[object]:
    if case.name not in NOISY:
        return outputs
    exact = np.fft.ifft(array(inputs[0]).astype(np.float64) @ [1, 1j], axis=1)
    return [np.stack([exact.real, exact.imag], -1).astype(np.float32)]


def cg(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [os.environ["CG"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def checked(paths: list[Path]) -> dict[str, list[dict]]:
    """What `cg check --types` says, by file name."""
    ran = cg("check", "--types", "--format", "json", *paths)
    assert ran.returncode in (0, 1) and "panicked" not in ran.stderr, ran.stderr
    rows = defaultdict(list)
    for row in map(json.loads, ran.stdout.splitlines()):
        rows[Path(row["file"]).stem].append(row)
    return rows


def assert_describes(inferred: str, value: Array) -> None:
    """The rank has to be known. A size that is not a number is one that only the run knows."""
    element, _, sizes = inferred.removesuffix("]").partition("[")
    dims = re.split(r", (?![^(]*\))", sizes) if sizes else []
    fits = element == NAMES[value.dtype] and len(dims) == value.ndim and ".." not in sizes
    fits = fits and all(int(dim) == size for dim, size in zip(dims, value.shape) if dim.isdigit())
    assert fits, f"inferred {inferred}, but the result is {type_of(value)}"


def assert_runs(case: NodeCase, path: Path, types: dict[str, str]) -> None:
    graph = case.model.graph
    for inputs, outputs in case.data_sets:
        fed, wanted = flattened(graph.input, inputs), flattened(graph.output, expectations(case, inputs, outputs))
        has_strings = any(value.dtype.kind == "U" for value in [*fed.values(), *wanted.values()])
        given, made = (path.with_suffix(f".{end}.{'npz' if has_strings else 'safetensors'}") for end in ("in", "out"))
        np.savez(given, **fed) if has_strings else save_file(fed, given)
        ran = cg("run", path, "--inputs", given, "--output", made, "--threads", 1)
        assert ran.returncode == 0, f"exit status {ran.returncode}: {ran.stderr}"
        results = dict(np.load(made)) if has_strings else load_file(made)
        assert results.keys() == wanted.keys(), f"gave {list(results)}"
        for name, expected in wanted.items():
            actual = results[name]
            if expected.dtype.kind == "U":
                np.testing.assert_array_equal(actual, expected.ravel())
                continue
            assert type_of(actual) == type_of(expected), f"gave {type_of(actual)} for {type_of(expected)}"
            if name in types and "expanded" not in case.name:
                assert_describes(types[name], actual)
            if expected.dtype.kind in "biu" and not is_random(case):
                np.testing.assert_array_equal(actual, expected)
            elif not is_random(case):
                Runner.assert_similar_outputs([expected], [actual], case.rtol, case.atol)


def judged(case: NodeCase, path: Path, rows: list[dict]) -> Outcome:
    if errors := [row for row in rows if row.get("severity") == "error"]:
        is_named = all(row["code"] == "unsupported" for row in errors)
        return Outcome(case, "refused" if is_named else "failed", errors[0]["message"])
    if case.name in UNFED or INEXACT.fullmatch(case.name):
        return Outcome(case, "unfed" if case.name in UNFED else "inexact")
    try:
        assert_runs(case, path, {row["name"]: row["type"] for row in rows if row["kind"] == "type"})
    except (AssertionError, KeyError, subprocess.TimeoutExpired) as failure:
        return Outcome(case, "failed", " ".join(str(failure).split())[:400])
    return Outcome(case, "random" if is_random(case) else "noisy" if case.name in NOISY else "passed")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory: pytest.TempPathFactory) -> list[Outcome]:
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    cases = [case for case in cases if not ONLY or operator(case) in ONLY]
    folder = tmp_path_factory.mktemp("nodes")
    paths = [folder / f"{case.name}.onnx" for case in cases]
    for case, path in zip(cases, paths):
        onnx.save(case.model, path)
    with ThreadPoolExecutor(2) as pool:
        batches = pool.map(checked, [paths[start : start + 100] for start in range(0, len(paths), 100)])
        rows = {name: found for batch in batches for name, found in batch.items()}
        return list(pool.map(judged, cases, paths, [rows.get(case.name, []) for case in cases]))


def count(outcomes: list[Outcome], verdict: str) -> int:
    return sum(outcome.verdict == verdict for outcome in outcomes)


def remark(outcomes: list[Outcome]) -> str:
    return "; ".join(f"{count(outcomes, it)} {why}" for it, why in REMARKS.items() if count(outcomes, it))


def table(outcomes: list[Outcome], untested: list[str], missing: list[str]) -> str:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[operator(outcome.case)].append(outcome)
    passed = count(outcomes, "passed")
    lines = [
        "# ONNX operators",
        "",
        f"cg passes **{passed:,} of {len(outcomes):,}** node tests ({passed / len(outcomes):.1%}).",
        f"That is all those of `onnx` {onnx.__version__}, of every type and domain. Each is held to its own tolerance,",
        "and its inferred types to its results. [ONNX models](onnx.md) lists the operators of other domains.",
        "",
        "This page is generated: `CG=target/debug/cg CG_WRITE_TABLE=1 pytest tests/interop/test_onnx_nodes.py`.",
        "",
        "| operator | cases | pass | the others |",
        "|---|--:|--:|---|",
        *(f"| {name} | {len(of)} | {count(of, 'passed')} | {remark(of)} |" for name, of in sorted(groups.items())),
        "",
        f"Supported, with no such case: {', '.join(untested)}.",
        "",
        f"Not supported, with no such case: {', '.join(missing)}.",
    ]
    return "\n".join(lines) + "\n"


def test_no_wrong_number_and_no_crash(outcomes: list[Outcome]) -> None:
    failures = [f"{outcome.case.name}: {outcome.reason}" for outcome in outcomes if outcome.verdict == "failed"]
    assert outcomes
    if failures:
        pytest.fail("\n".join([f"{len(failures)} of {len(outcomes)} fail", *failures]), pytrace=False)


@whole_run
def test_nine_in_ten_pass(outcomes: list[Outcome]) -> None:
    assert len(outcomes) > 1900
    assert count(outcomes, "passed") >= 0.9 * len(outcomes)


@whole_run
def test_the_table_is_current(outcomes: list[Outcome], tmp_path: Path) -> None:
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    others = sorted(names - {operator(outcome.case) for outcome in outcomes})
    (tmp_path / "calls.cg").write_text("".join(f"onnx.{name}()\n" for name in others), encoding="utf-8")
    unknown = {row["line"] for row in checked([tmp_path / "calls.cg"])["calls"] if row.get("code") == "unsupported"}
    missing = [name for line, name in enumerate(others, 1) if line in unknown]
    text = table(outcomes, [name for name in others if name not in missing], missing)
    if os.environ.get("CG_WRITE_TABLE"):
        TABLE.write_text(text, encoding="utf-8")
    assert TABLE.read_text(encoding="utf-8") == text, "the table is stale: run this with CG_WRITE_TABLE=1"
