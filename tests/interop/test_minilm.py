"""examples/minilm.cg, on the published weights, against onnxruntime on the published ONNX export."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import pytest
from binary import run_in
from huggingface_hub import hf_hub_download
from published import install
from safetensors.numpy import load_file, save_file
from tokenizers import Padding, Tokenizer

EXAMPLE = Path(__file__).parents[2] / "examples" / "minilm.cg"
EXPORT = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The cat sat on the mat.",
    "Hello!",
    "A graph is checked once, for all sizes, so a mismatch between two shapes is found before anything runs.",
    "Zürich's cafés sold 1,204 naïve-looking croissants on 3 May.",
]


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """Holds the example and a padded batch of tokens."""
    install("minilm.cg", tmp_path)
    tokenizer = Tokenizer.from_file(hf_hub_download(EXPORT, "tokenizer.json")).compile()
    batch = tokenizer.encode_batch(SENTENCES, padding=Padding())
    tokens = {
        "input_ids": np.array([sentence.ids for sentence in batch], np.int64),
        "attention_mask": np.array([sentence.attention_mask for sentence in batch], np.int64),
        "token_type_ids": np.array([sentence.type_ids for sentence in batch], np.int64),
    }
    save_file(tokens, tmp_path / "tokens.safetensors")
    return tmp_path


def embed(folder: Path) -> subprocess.CompletedProcess[str]:
    return run_in(
        folder,
        "run",
        "minilm.cg",
        "--inputs",
        "tokens.safetensors",
        "--output",
        "out.safetensors",
    )


def test_embeddings_match_onnxruntime(folder):
    tokens = load_file(folder / "tokens.safetensors")
    assert not tokens["attention_mask"].all()
    session = onnxruntime.InferenceSession(hf_hub_download(EXPORT, "onnx/model.onnx"))
    [states] = session.run(["last_hidden_state"], tokens)
    mask = tokens["attention_mask"][..., None]
    mean = (states * mask).sum(axis=1) / mask.sum(axis=1)

    ran = embed(folder)
    assert (ran.returncode, ran.stderr) == (0, "")
    found = load_file(folder / "out.safetensors")
    np.testing.assert_allclose(found["last_hidden_state"], states, rtol=0, atol=1e-4)
    unit = mean / np.linalg.norm(mean, axis=1, keepdims=True)
    np.testing.assert_allclose(found["sentence_embedding"], unit, rtol=0, atol=1e-4)


def test_the_script_runs_by_itself(folder):
    ran = run_in(folder, "run", "minilm.cg")
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "f32[3, 3]" in ran.stdout


@pytest.mark.parametrize(
    ("size", "wrong", "tensor"),
    [
        (
            "Vocabulary = 30522",
            "Vocabulary = 30000",
            "embeddings.word_embeddings.weight",
        ),
        (
            "Intermediate = 1536",
            "Intermediate = 1024",
            "encoder.layer.0.intermediate.dense.weight",
        ),
        ("Layers = 6", "Layers = 7", "encoder.layer.6."),
    ],
)
def test_a_wrong_size_names_the_tensor_and_nothing_runs(folder, size, wrong, tensor):
    source = EXAMPLE.read_text(encoding="utf-8")
    assert size in source
    (folder / "minilm.cg").write_text('print("running")\n' + source.replace(size, wrong), encoding="utf-8")

    ran = run_in(folder, "run", "minilm.cg")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert tensor in ran.stderr
    assert embed(folder).returncode == 1
    assert not (folder / "out.safetensors").exists()
    reports = [
        json.loads(line) for line in run_in(folder, "check", "minilm.cg", "--format", "json").stdout.splitlines()
    ]
    assert {report["code"] for report in reports if report["severity"] == "error"} == {"checkpoint-mismatch"}
