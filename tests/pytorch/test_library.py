"""The layers, losses, optimisers and samplers of the standard library, against PyTorch's and transformers'."""

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch.nn import functional as F
from transformers.models.llama.modeling_llama import rotate_half

IMPORTS = "".join(f'import "std/{name}"\n' for name in ["nn", "loss", "optim", "sample"])
SHAPES = {"x": [2, 4, 5, 6], "y": [2, 4, 5, 6], "k": [2, 2, 7, 6], "m": [5, 7], "g": [4], "b": [4], "v": [12]}


@pytest.fixture
def given(cg):
    generator = torch.Generator().manual_seed(0)
    tensors = {name: torch.randn(shape, generator=generator) for name, shape in SHAPES.items()}
    save_file(tensors, "given.safetensors")
    return tensors


def value(cg, expression, statements=""):
    names = "".join(f"let {name} = given.{name}\n" for name in SHAPES)
    return cg.value(expression, f'{IMPORTS}let given = load("given.safetensors")\n{names}{statements}')


def rope(x, past):
    angles = torch.outer(past + torch.arange(5.0), 500 ** (-torch.arange(0, 6, 2) / 6)).repeat(1, 2)
    return x * angles.cos() + rotate_half(x) * angles.sin()


def running_variance(x, **_):
    norm = torch.nn.BatchNorm2d(4)
    norm(x)
    return norm.running_var


CASES = {
    "group_norm(x, 2, g, b)": lambda x, g, b, **_: F.group_norm(x, 2, g, b),
    "resize(x, [8, 4])": lambda x, **_: F.interpolate(x, [8, 4]),
    'resize(x, [8, 4], mode = "linear")': lambda x, **_: F.interpolate(x, [8, 4], mode="bilinear"),
    'resize(x, [9, 7], "cubic", true)': lambda x, **_: F.interpolate(x, [9, 7], mode="bicubic", align_corners=True),
    "softplus(40 * x) + leaky_relu(x, 0.2) + elu(x)": lambda x, **_: (
        F.softplus(40 * x) + F.leaky_relu(x, 0.2) + F.elu(x)
    ),
    "attention(x, k, k, mask = m, scale = 0.3)": lambda x, k, m, **_: F.scaled_dot_product_attention(
        x, k, k, m, scale=0.3, enable_gqa=True
    ),
    "scatter_add(x, cast(abs(y), i64), y)": lambda x, y, **_: x.scatter_add(-1, y.abs().long(), y),
    "nn.rope(x, 3, 500)": lambda x, **_: rope(x, 3),
    "nn.batch_norm_train(x, nn.new_batch_norm(4)).y": lambda x, **_: torch.nn.BatchNorm2d(4)(x).detach(),
    "nn.batch_norm_train(x, nn.new_batch_norm(4)).norm.variance": running_variance,
    "loss.l1(x, y)": lambda x, y, **_: F.l1_loss(x, y),
    "loss.huber(x, y, 0.5)": lambda x, y, **_: F.huber_loss(x, y, delta=0.5),
    "loss.binary_cross_entropy(x, sigmoid(y))": lambda x, y, **_: F.binary_cross_entropy_with_logits(x, y.sigmoid()),
    "loss.soft_cross_entropy(m, softmax(m * m))": lambda m, **_: F.cross_entropy(m, (m * m).softmax(-1)),
    "loss.kl_divergence(m, softmax(m * m))": lambda m, **_: F.kl_div(
        m.log_softmax(-1), (m * m).softmax(-1), reduction="batchmean"
    ),
    "loss.cosine_similarity(x, y)": lambda x, y, **_: F.cosine_similarity(x, y, -1),
}


@pytest.mark.parametrize("expression", CASES)
def test_layers_and_losses(expression, given, cg):
    np.testing.assert_allclose(value(cg, expression), CASES[expression](**given), 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs", "settings"),
    [
        ("new_adamw(p, 0.1, decay = 0.2)", torch.optim.AdamW, {"weight_decay": 0.2}),
        ("new_momentum(p, 0.1)", torch.optim.SGD, {"momentum": 0.9}),
        ("new_momentum(p, 0.1, 0.5, nesterov = true)", torch.optim.SGD, {"momentum": 0.5, "nesterov": True}),
    ],
)
def test_optimisers(ours, theirs, settings, given, cg):
    w = given["v"].requires_grad_()
    optimizer = theirs([w], 0.1, **settings)
    for _ in range(6):
        optimizer.zero_grad()
        w.sin().sum().backward()
        optimizer.step()
    loop = f"""schema P {{ w: f32[12] }}
var p = P(v)
var o = optim.{ours}
for _ in range(6) {{ (p, o) = o.step(p, grad(sum(sin(p.w)), p)) }}"""
    np.testing.assert_allclose(value(cg, "p.w", loop), w.detach(), 1e-4, 1e-5)


@pytest.mark.parametrize("name", ["linear", "cosine"])
def test_schedules(name, given, cg):
    schedule = transformers.get_scheduler(name, torch.optim.SGD([given["v"]], 1), 3, 10).lr_lambdas[0]
    found = value(cg, f"[optim.{name}(i, 10, 3) for i in range(11)]")
    np.testing.assert_allclose(found, [schedule(i) for i in range(11)], atol=1e-6)


def test_a_sampler_draws_with_transformers_chances(given, cg):
    scores = given["v"][None] / 0.7
    for warper in [transformers.TopKLogitsWarper(6), transformers.TopPLogitsWarper(0.8)]:
        scores = warper(None, scores)
    chances = scores.softmax(-1)[0].numpy()
    draws = value(cg, "[sample.Random(0.7, 6, 0.8).pick(v, seed) for seed in range(4000)]")
    shares = np.bincount(draws, minlength=12) / 4000
    assert ((shares > 0) == (chances > 0)).all()
    np.testing.assert_allclose(shares, chances, atol=0.03)
