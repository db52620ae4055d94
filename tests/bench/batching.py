"""Comprehensions, beside the same work written for a batch, and beside JAX's `vmap`."""

from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import training
from harness import Contest, Job, Row, agree, median_ms

MODEL = """
schema Mlp { w1: f32[784, 256], b1: f32[256], w2: f32[256, 10], b2: f32[10] }
graph net(x: f32[..S, 784], p: Mlp) -> f32[..S, 10] { relu(x @ p.w1 + p.b1) @ p.w2 + p.b2 }
graph loss(p: Mlp, x: f32[784], y: i32) -> f32 { -log_softmax(net(x, p))[y] }
"""
BATCH = 128

random = np.random.default_rng(0)
WEIGHTS = {name: 0.05 * random.standard_normal(shape, np.float32) for name, shape in training.SHAPES.items()}
X, Y = random.random((BATCH, 784), np.float32), random.integers(10, size=BATCH, dtype=np.int32)


def job(folder: Path, name: str, body: str) -> Job:
    main = f"graph main(p: Mlp, xs: f32[B, 784], ys: i32[B]) {{ {body} }}"
    (folder / name).write_text(MODEL + main, encoding="utf-8")
    return Job(folder, name, {f"p.{name}": value for name, value in WEIGHTS.items()} | {"xs": X, "ys": Y})


def forward(folder: Path) -> Iterator[Contest]:
    each, whole = job(folder, "each.cg", "stack([net(x, p) for x in xs])"), job(folder, "whole.cg", "net(xs, p)")
    agree(each.outputs()["result"], whole.outputs()["result"], 1e-5)
    yield Contest(each.median_ms, whole.median_ms)


def gradients(folder: Path) -> Iterator[Contest]:
    ours = job(folder, "each.cg", "stack([grad(loss(p, xs[i], ys[i]), p) for i in range(B)])")
    each = jax.jit(jax.vmap(jax.grad(lambda p, x, y: training.loss(p, x[None], y[None])), (None, 0, 0)))
    inputs = jax.device_put((WEIGHTS, X, Y))
    found = ours.outputs()
    for name, expected in each(*inputs).items():
        agree(found[name], expected, 1e-4)
    yield Contest(ours.median_ms, lambda: median_ms(lambda: [it.block_until_ready() for it in each(*inputs).values()]))


ROWS = [
    Row("batch-forward", "an MLP 784-256-10 on each of 128 rows", "cg, on the batch", 1.25, forward),
    Row("batch-gradients", "its gradient for each of 128 rows", "jitted `jax.vmap`", 1.0, gradients),
]
