"""Models that are exported, quantised and optimised by the usual tools: run, imported and exported again."""

import numpy as np
import onnxruntime
import pytest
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
            assert found[name].shape == value.shape and np.mean(found[name] == value) > 0.999, name


@pytest.mark.parametrize("name", NAMES)
def test_cg_agrees_with_onnxruntime(name, zoo, cg):
    model = zoo[name]
    cg("import", model.path, "-o", "model.cg")
    has_strings = name in ("logistic", "forest", "mixed")
    if has_strings:
        assert "string" in cg.attempt("export", "model.cg", "-o", "again.onnx").stderr
    else:
        cg("export", "model.cg", "-o", "again.onnx")
    for inputs, file in zip(model.inputs, (model.path, "model.cg"), strict=True):
        expected = reference(model.path, inputs)
        np.savez("in.npz", **inputs)
        cg("run", file, "--inputs", "in.npz", "--output", "out.npz")
        assert_agree(dict(np.load("out.npz")), expected, tolerance(name))
        if not has_strings:
            assert_agree(reference("again.onnx", inputs), expected, tolerance(name))
