"""Whole ONNX models, run directly and as `cg import` writes them, against onnxruntime."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
import pytest
from binary import run_in
from huggingface_hub import hf_hub_download
from onnx_samples import SAMPLES, Tensors, floats, model
from safetensors.numpy import load_file, save_file

MINILM = "Xenova/all-MiniLM-L6-v2"


def cg(folder: Path, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = run_in(folder, *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def check(folder: Path, file: str = "m.onnx", status: int = 0) -> tuple[dict[str, str], list[dict[str, Any]]]:
    """The types by name, and the diagnostics."""
    lines = cg(folder, "check", file, "--types", "--format", "json", status=status).stdout.splitlines()
    rows = [json.loads(line) for line in lines]
    types = {row["name"]: row["type"] for row in rows if row["kind"] == "type"}
    return types, [row for row in rows if row["kind"] == "diagnostic"]


def run(folder: Path, file: str, inputs: Tensors, *options: str) -> Tensors:
    save_file(inputs, folder / "in.safetensors")
    cg(folder, "run", file, "--inputs", "in.safetensors", "--output", "out.safetensors", *options)
    return load_file(folder / "out.safetensors")


def reference(path: Path, inputs: Tensors) -> Tensors:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return {port.name: value for port, value in zip(session.get_outputs(), session.run(None, inputs), strict=True)}


def assert_agree(found: Tensors, expected: Tensors, tolerance: float = 1e-4) -> None:
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=0, atol=tolerance, strict=True, err_msg=name)


def imported(folder: Path) -> str:
    cg(folder, "import", "m.onnx", "-o", "m.cg")
    assert check(folder, "m.cg")[1] == []
    cg(folder, "fmt", "--check", "m.cg")
    return (folder / "m.cg").read_text(encoding="utf-8")


def tokens(batch: int, length: int) -> Tensors:
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    mask = (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_model_runs(name: str, tmp_path: Path) -> None:
    onnx.save(SAMPLES[name].model, tmp_path / "m.onnx")
    assert check(tmp_path)[1] == []
    for inputs in SAMPLES[name].inputs:
        assert_agree(run(tmp_path, "m.onnx", inputs), reference(tmp_path / "m.onnx", inputs))


@pytest.mark.parametrize("name", SAMPLES)
def test_its_import_runs(name: str, tmp_path: Path) -> None:
    onnx.save(SAMPLES[name].model, tmp_path / "m.onnx")
    imported(tmp_path)
    for inputs in SAMPLES[name].inputs:
        assert_agree(run(tmp_path, "m.cg", inputs), reference(tmp_path / "m.onnx", inputs))


def test_an_import_has_native_operations_and_gradients(tmp_path: Path) -> None:
    onnx.save(SAMPLES["transformer"].model, tmp_path / "m.onnx")
    source = imported(tmp_path)
    assert "onnx." not in source
    for part in ("layer_norm(x, p.norm.weight, p.norm.bias, eps = 1e-6)", "gelu(h)", "gelu(exact, approximate = true)"):
        assert part in source
    slope = """
graph slope(x: f32[B, T, 12]) -> (slope: f32[12, 12]) {
    let p = weights
    grad(sum(main(x, p)), p).dense.weight
}
"""
    (tmp_path / "m.cg").write_text(source + slope)
    inputs, step = SAMPLES["transformer"].inputs[0], floats(12, 12) / 500

    def total(sign: int) -> float:
        moved = onnx.load(tmp_path / "m.onnx")
        weight = next(tensor for tensor in moved.graph.initializer if tensor.name == "dense.weight")
        weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight) + sign * step, weight.name))
        onnx.save(moved, tmp_path / "moved.onnx")
        return float(reference(tmp_path / "moved.onnx", inputs)["y"].sum(dtype=np.float64))

    found = run(tmp_path, "m.cg", inputs, "--graph", "slope")["slope"]
    assert (found * step).sum() == pytest.approx((total(1) - total(-1)) / 2, rel=1e-2)


def test_external_data_as_onnx_saves_it(tmp_path: Path) -> None:
    sample = SAMPLES["convolutional"]
    onnx.save(sample.model, tmp_path / "whole.onnx")
    onnx.save(onnx.load(tmp_path / "whole.onnx"), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert_agree(run(tmp_path, "m.onnx", sample.inputs[0]), reference(tmp_path / "whole.onnx", sample.inputs[0]))


@pytest.mark.parametrize(
    ("text", "weights", "status", "words"),
    [
        ("(float[10, 1536] x) => (float[?, ?] y) <int64[2] s = {10, 1530}> { [n] y = Reshape(x, s) }", {}, 1, "15300"),
        ("(float[1, 3, 8, 8] x) => (float[?, ?, ?, ?] y) { [n] y = Conv(x, w) }", {"w": (4, 5, 3, 3)}, 1, "channels"),
        ("(float[1, 3, 2, 2] x) => (float[?, ?, ?, ?] y) { [n] y = Conv(x, w) }", {"w": (4, 3, 5, 5)}, 1, "5"),
        (
            "(float[N, 16, 4, 4] x) => (float[?, ?] y) <int64[2] s = {1, 256}> { [n] y = Reshape(x, s) }",
            {},
            0,
            "N == 1",
        ),
    ],
)
def test_what_strict_inference_lets_through(
    text: str, weights: dict[str, tuple[int, ...]], status: int, words: str, tmp_path: Path
) -> None:
    broken = model(f"g {text}", weights)
    onnx.shape_inference.infer_shapes(broken, strict_mode=True)
    onnx.save(broken, tmp_path / "m.onnx")
    [diagnostic] = check(tmp_path, status=status)[1]
    assert diagnostic["message"].startswith(f"node `n` ({broken.graph.node[0].op_type})")
    assert words in diagnostic["message"]


def test_minilm_is_typed_and_agrees_in_each_form(tmp_path: Path) -> None:
    (tmp_path / "m.onnx").symlink_to(hf_hub_download(MINILM, "onnx/model.onnx"))
    types, diagnostics = check(tmp_path)
    values = {name for node in onnx.load(tmp_path / "m.onnx").graph.node for name in node.output}
    assert diagnostics == [] and values <= types.keys()
    assert not [ty for ty in types.values() if "?" in ty or ".." in ty]
    assert types["main"].endswith("requires sequence_length <= 512")

    save_file(tokens(1, 513), tmp_path / "long.safetensors")
    assert "sequence_length <= 512" in cg(tmp_path, "run", "m.onnx", "--inputs", "long.safetensors", status=1).stderr

    source = imported(tmp_path)
    assert "requires sequence_length <= 512" in source and "[batch_size, sequence_length, 12, 32]" in source
    assert (source.count("layer_norm("), source.count("gelu("), source.count("onnx.")) == (3, 1, 0)
    assert source.count("\n") <= 100

    inputs = tokens(2, 11)
    expected = reference(tmp_path / "m.onnx", inputs)
    assert_agree(run(tmp_path, "m.onnx", inputs), expected)
    assert_agree(run(tmp_path, "m.cg", inputs), expected)
    cg(tmp_path, "export", "m.cg", "-o", "again.onnx")
    assert_agree(reference(tmp_path / "again.onnx", inputs), expected)


def test_minilm_in_int8(tmp_path: Path) -> None:
    (tmp_path / "m.onnx").symlink_to(hf_hub_download(MINILM, "onnx/model_quantized.onnx"))
    imported(tmp_path)
    inputs = tokens(2, 11)
    expected = reference(tmp_path / "m.onnx", inputs)["last_hidden_state"]
    for file in ("m.onnx", "m.cg"):
        # A last-bit difference can change what an activation is rounded to, and later layers spread that.
        found = run(tmp_path, file, inputs)["last_hidden_state"]
        assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)
