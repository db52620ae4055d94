"""A step of gradient descent on a small classifier, beside jitted JAX."""

from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from harness import Contest, Job, Row, agree, median_ms

STEPS = 20
SHAPES = {"w1": (784, 256), "b1": (256,), "w2": (256, 10), "b2": (10,)}
SOURCE = f"""
schema Mlp {{ w1: f32[784, 256], b1: f32[256], w2: f32[256, 10], b2: f32[10] }}

graph step(p: Mlp, aux x: f32[B, 784], y: i32[B]) -> Mlp {{
    let loss = cross_entropy(relu(x @ p.w1 + p.b1) @ p.w2 + p.b2, y)
    p - 0.1 * grad(loss, p)
}}

graph main(p: Mlp, aux x: f32[S, B, 784], y: i32[S, B]) -> (trained: Mlp) {{
    var p = p
    for i in range({STEPS}) {{
        p = step(p, x[i], y[i])
    }}
    p
}}
"""

Parameters = dict[str, jax.Array]


def loss(p: Parameters, x: jax.Array, y: jax.Array) -> jax.Array:
    logits = jax.nn.relu(x @ p["w1"] + p["b1"]) @ p["w2"] + p["b2"]
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], axis=1).mean()


@jax.jit
def step(p: Parameters, x: jax.Array, y: jax.Array) -> Parameters:
    return {name: p[name] - 0.1 * slope for name, slope in jax.grad(loss)(p, x, y).items()}


def mlp(folder: Path) -> Iterator[Contest]:
    """Each step has new weights and a new batch, so that neither side can keep anything from the step before."""
    random = np.random.default_rng(0)
    start = {name: 0.05 * random.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}
    x, y = random.random((STEPS, 128, 784), np.float32), random.integers(10, size=(STEPS, 128), dtype=np.int32)
    (folder / "mlp.cg").write_text(SOURCE, encoding="utf-8")
    job = Job(folder, "mlp.cg", {f"p.{name}": value for name, value in start.items()} | {"x": x, "y": y})
    first, batches = jax.device_put((start, list(zip(x, y, strict=True))))

    def train() -> Parameters:
        p: Parameters = first
        for batch in batches:
            p = step(p, *batch)
        return {name: value.block_until_ready() for name, value in p.items()}

    found = job.outputs()
    for name, expected in train().items():
        agree(found[f"trained.{name}"], expected, 1e-3)
    yield Contest(lambda: job.median_ms() / STEPS, lambda: median_ms(train) / STEPS)


ROWS = [Row("training", "a step of SGD on an MLP 784-256-10, batch 128", "jitted JAX", 1.0, mlp)]
