"""The examples that run on published weights, and the same models in plain NumPy. The benchmark uses them too."""

import shutil
from pathlib import Path

import numpy as np
from binary import run_in
from huggingface_hub import hf_hub_download
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

EXAMPLES = Path(__file__).parents[2] / "examples"
CHECKPOINTS = {
    "minilm.cg": "sentence-transformers/all-MiniLM-L6-v2",
    "resnet.cg": "timm/resnet18.a1_in1k",
    "gpt2.cg": "distilbert/distilgpt2",
}

Floats = NDArray[np.floating]
Weights = dict[str, Floats]


def install(example: str, folder: Path) -> Path:
    """Puts an example in `folder`, and its files in the cache. Gives the path of the weights."""
    shutil.copy(EXAMPLES / example, folder)
    assert run_in(folder, "fetch", example).returncode == 0
    return Path(hf_hub_download(CHECKPOINTS[example], "model.safetensors"))


def resnet_logits(images: Floats, weights: Weights) -> Floats:
    def windows(x: Floats, size: int, stride: int) -> Floats:
        padded = np.pad(x, [(0, 0), (0, 0), (size // 2, size // 2), (size // 2, size // 2)])
        return sliding_window_view(np.transpose(padded, (2, 3, 0, 1)), (size, size), (0, 1))[::stride, ::stride]

    def layer(x: Floats, conv: str, norm: str, stride: int = 1) -> Floats:
        filters = weights[f"{conv}.weight"]
        sums = np.tensordot(windows(x, filters.shape[-1], stride), filters, ([3, 4, 5], [1, 2, 3]))
        standard = (sums - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return np.transpose(standard * weights[f"{norm}.weight"] + weights[f"{norm}.bias"], (2, 3, 0, 1))

    # Nothing is negative here, so zeros will do for the pool's padding.
    x = windows(layer(images, "conv1", "bn1", 2).clip(min=0), 3, 2).max(axis=(4, 5)).transpose(2, 3, 0, 1)
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        descends = f"{block}.downsample.0.weight" in weights
        inner = layer(x, f"{block}.conv1", f"{block}.bn1", 2 if descends else 1).clip(min=0)
        shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if descends else x
        x = (layer(inner, f"{block}.conv2", f"{block}.bn2") + shortcut).clip(min=0)
    return np.asarray(x.mean(axis=(2, 3)) @ weights["fc.weight"].T + weights["fc.bias"])


def gpt2_logits(ids: NDArray[np.int64], weights: Weights) -> Floats:
    """The scores of the token after each of `ids`, with no cache."""

    def linear(x: Floats, name: str) -> Floats:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x: Floats, name: str) -> Floats:
        standard = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
        return np.asarray(standard * weights[f"{name}.weight"] + weights[f"{name}.bias"])

    table, count = weights["transformer.wte.weight"], len(ids)
    x = table[ids] + weights["transformer.wpe.weight"][:count]
    for layer in (f"transformer.h.{index}" for index in range(6)):
        mixed = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = mixed.reshape(count, 3, 12, 64).transpose(1, 2, 0, 3)
        scores = np.where(np.tri(count, dtype=bool), q @ k.swapaxes(1, 2) / 8, -np.inf)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        found = shares @ v / shares.sum(axis=-1, keepdims=True)
        x = x + linear(found.swapaxes(0, 1).reshape(count, -1), f"{layer}.attn.c_proj")
        h = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        x = x + linear(h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3))), f"{layer}.mlp.c_proj")
    return norm(x, "transformer.ln_f") @ table.T
