"""Models that are exported, quantised and optimised by the usual tools: run, imported and exported again."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from zoo import NAMES, Zoo


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    return Zoo(tmp_path_factory.mktemp("zoo"), is_tiny=True)


def reference(path, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    session = onnxruntime.InferenceSession(path, options)
    found = dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs), strict=True))
    return {name: tensor_of(value) for name, value in found.items()}


def tensor_of(value):
    """A `ZipMap` gives a dictionary for each row. In cg it gives the matrix, whose columns are in the classes' order."""
    if isinstance(value, list):
        return np.float32([[row[label] for label in sorted(row)] for row in value])
    return value.astype(str) if value.dtype == object else value


def tolerance(name):
    """As a share of the largest value. Where activations are rounded, one of them may tip to the next step."""
    if any(step in name for step in ("qdq", "qlinear", "dynamic", "generative-int4")):
        return 0.15
    return 0.02 if "f16" in name else 2e-4


def assert_agree(found, expected, share):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        if value.dtype.kind == "f":
            assert np.ptp(value) > 0 or value.size == 1
            np.testing.assert_allclose(found[name], value, 0, share * np.abs(value).max(), strict=True, err_msg=name)
        else:
            assert found[name].shape == value.shape and np.mean(found[name] != value) < max(share / 3, 1e-3), name


@pytest.mark.parametrize("name", NAMES)
def test_cg_agrees_with_onnxruntime(name, zoo, cg):
    model = zoo[name]
    cg("import", model.path, "-o", "model.cg")
    cg("export", "model.cg", "-o", "again.onnx")
    for inputs, file in zip(model.inputs, (model.path, "model.cg"), strict=True):
        expected = reference(model.path, inputs)
        np.savez("in.npz", **inputs)
        cg("run", file, "--inputs", "in.npz", "--output", "out.npz")
        assert_agree(dict(np.load("out.npz")), expected, tolerance(name))
        # A column of strings is a list in cg, and so a vector in its export.
        inputs = {port: it.ravel() if it.dtype.kind in "OU" else it for port, it in inputs.items()}
        assert_agree(reference("again.onnx", inputs), expected, tolerance(name))


@pytest.mark.parametrize(("name", "lines"), [("bert-script", 100), ("llama-dynamo", 150), ("resnet-script", 121)])
def test_repeated_layers_are_imported_as_a_loop(name, lines, zoo, cg):
    cg("import", zoo[name].path, "-o", "model.cg")
    source = Path("model.cg").read_text(encoding="utf-8")
    assert "    graph apply_" in source and "    for " in source and source.count("\n") < lines


def test_info_counts_as_pytorch_does(cg):
    module, x = torchvision.models.VisionTransformer(32, 16, 2, 4, 32, 64).eval(), torch.ones(2, 3, 32, 32)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter)
    torch.onnx.export(module, (x,), "m.onnx", dynamo=False)
    rows = {row["name"]: row for row in map(json.loads, cg("info", "m.onnx", "--format", "json").splitlines())}
    assert rows["conv_proj"]["parameters"] == 32 * 3 * 16 * 16 + 32
    assert rows["conv_proj"]["flops"] == 2 * (2 * 32 * 2 * 2) * (3 * 16 * 16)
    # The exporter repeats the class token for each image.
    assert 0 <= rows["main"]["parameters"] - sum(it.numel() for it in module.parameters()) <= 32 + 8


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("is_dynamo", [False, True])
def test_a_fixed_batch_is_freed_and_fixed_again(batch, is_dynamo, cg):
    module = torch.nn.Sequential(torch.nn.TransformerEncoderLayer(32, 4, 16, batch_first=True)).eval()
    torch.onnx.export(module, (torch.ones(batch, 6, 32),), "m.onnx", input_names=["x"], dynamo=is_dynamo)
    cg("export", "m.onnx", "--free", "x:0=batch", "-o", "free.onnx")
    cg("export", "free.onnx", "--dim", "batch=5", "-o", "five.onnx")
    x = torch.randn(5, 6, 32)
    for path, size in {"free.onnx": "batch", "five.onnx": 5}.items():
        session = onnxruntime.InferenceSession(path)
        assert session.get_inputs()[0].shape == [size, 6, 32]
        np.testing.assert_allclose(session.run(None, {"x": x.numpy()})[0], module(x).detach(), atol=1e-5)


@pytest.mark.parametrize("tool", ["f16", "nbits", "dynamic"])
def test_a_narrowed_model_agrees_with_its_original(tool, zoo, cg):
    inputs = zoo["bert-script"].path.with_suffix(".npz")
    assert "pairs agree" in cg("diff", zoo[f"bert-script-{tool}"].path, zoo["bert-script"].path, "--inputs", inputs)
