"""examples/resnet.cg and examples/gpt2.cg, on the published weights, against the same models in NumPy."""

from pathlib import Path

import numpy as np
from binary import run_in
from published import gpt2_logits, install, resnet_logits
from safetensors.numpy import load_file, save_file

PROMPT = np.array([464, 3139, 286, 4881, 318])


def cg(folder: Path, *arguments: str) -> str:
    ran = run_in(folder, *arguments)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


def call(folder, example, graph, **inputs):
    save_file(inputs, folder / "in.safetensors")
    cg(folder, "run", example, "--graph", graph, "--inputs", "in.safetensors", "--output", "out.safetensors")
    return load_file(folder / "out.safetensors")


def test_resnet_matches_numpy_at_odd_sizes(tmp_path):
    weights = load_file(install("resnet.cg", tmp_path))
    images = np.random.default_rng(0).standard_normal((2, 3, 97, 130), np.float32)
    found = call(tmp_path, "resnet.cg", "main", images=images)
    np.testing.assert_allclose(found["logits"], resnet_logits(images, weights), rtol=0, atol=1e-4)


def test_gpt2_with_its_cache_matches_numpy_without(tmp_path):
    weights = load_file(install("gpt2.cg", tmp_path))
    with (tmp_path / "gpt2.cg").open("a", encoding="utf-8") as example:
        example.write("""
graph probe(prompt: i64[5]) -> (tokens: i64[32], logits: f32[Vocabulary]) {
    let (_, cache) = read(prompt[:3], Past = 0, cache = nn.new_cache(Layers, Heads, 5, Head), p = gpt2.transformer)
    (main(prompt), read(prompt[3:], Past = 3, cache = cache, p = gpt2.transformer).0)
}
""")
    found = call(tmp_path, "gpt2.cg", "probe", prompt=PROMPT)
    logits = gpt2_logits(np.concatenate([PROMPT, found["tokens"][:-1]]), weights)[len(PROMPT) - 1 :]
    np.testing.assert_allclose(found["logits"], logits[0], rtol=0, atol=1e-3)
    np.testing.assert_array_equal(found["tokens"], logits.argmax(axis=-1))
