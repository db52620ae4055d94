"""A chain of elementwise operations on tensors far larger than the caches, beside jitted JAX."""

from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from harness import Contest, Job, Row, agree, median_ms

SOURCE = "graph main(x: f32[N], y: f32[N]) -> f32[N] { tanh(maximum(x * 1.5 + y, -1.0) * x) - abs(y) / 3 }\n"


@jax.jit
def formula(x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.tanh(jnp.maximum(x * 1.5 + y, -1.0) * x) - jnp.abs(y) / 3


def chain(folder: Path) -> Iterator[Contest]:
    x, y = np.random.default_rng(0).standard_normal((2, 1 << 24), np.float32)
    (folder / "chain.cg").write_text(SOURCE, encoding="utf-8")
    job, operands = Job(folder, "chain.cg", {"x": x, "y": y}), jax.device_put((x, y))
    agree(job.outputs()["result"], formula(*operands), 1e-5)
    yield Contest(job.median_ms, lambda: median_ms(lambda: formula(*operands).block_until_ready()))


ROWS = [Row("chain", "8 elementwise operations on 16M floats", "jitted JAX", 1.0, chain)]
