"""Trains the model of distributed.cg on XLA, with each batch sharded over two processes, and saves its weights.

    pip install '.[jax]'
    python examples/distributed.py trained.npz

On a cluster, start `train` once on each machine, with the address of the first.
"""

import multiprocessing
import socket
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cg
import jax
import numpy as np

PROCESSES = 2


def train(address: str, weights: str, process: int) -> None:
    jax.distributed.initialize(address, PROCESSES, process, coordinator_bind_address=address)
    mesh = jax.make_mesh((jax.device_count(),), ("batch",))

    def placed(tree: Any, *axes: str) -> Any:
        """Every process has all of `tree`, and keeps the part that belongs on its devices."""
        sharding = jax.NamedSharding(mesh, jax.P(*axes))
        return jax.tree.map(lambda whole: jax.make_array_from_callback(whole.shape, sharding, whole.__getitem__), tree)

    program = cg.open(Path(__file__).with_suffix(".cg"))
    step = jax.jit(cg.jax.function(program, "step"))
    start = program.call("start")
    state = placed(start["state"])
    for number in range(start["steps"]):
        result = step(state, **placed(program.call("batch", seed=number), "batch"))
        state, loss = result["state"], np.asarray(result["loss"])
        if process == 0:
            print("step", number, "loss", loss)

    if process == 0:
        tensors = jax.tree.leaves_with_path(state["model"])
        np.savez(weights, **{jax.tree_util.keystr(path, simple=True, separator="."): it for path, it in tensors})
    jax.distributed.shutdown()


def main(weights: str = "distributed.npz") -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(train, address, weights), range(PROCESSES)))


if __name__ == "__main__":
    main(*sys.argv[1:])
