"""examples/gpt2.cg, beside the time that merely reading its weights takes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import THREADS, Contest, Job, Row, agree, median_ms
from published import gpt2_logits, install
from safetensors.numpy import load_file

PROMPT = np.array([464, 3139, 286, 4881, 318])
# A token reads one row of the positions, and nothing of the stored causal masks.
UNREAD = (".wpe.weight", ".attn.bias")


def gpt2(folder: Path) -> Iterator[Contest]:
    weights = load_file(install("gpt2.cg", folder))
    job = Job(folder, "gpt2.cg", {"prompt": PROMPT})
    tokens = job.outputs()["tokens"]
    logits = gpt2_logits(np.concatenate([PROMPT, tokens[:-1]]), weights)
    agree(tokens, logits[len(PROMPT) - 1 :].argmax(axis=-1), 0)

    read = np.concatenate([tensor.ravel() for name, tensor in weights.items() if not name.endswith(UNREAD)])
    matrix = read.reshape(-1, 768)
    with ThreadPoolExecutor(THREADS) as pool:
        # The bandwidth is that of whichever way is quicker: a plain scan on each thread, or BLAS.
        ways = [lambda: list(pool.map(np.max, np.array_split(read, THREADS))), lambda: matrix @ matrix[0]]
        yield Contest(lambda: job.median_ms() / len(tokens), lambda: min(median_ms(way, runs=10) for way in ways))


ROWS = [Row("gpt2", "DistilGPT2 in cg, greedy with a KV cache, a token", "reading the weights once", 1.3, gpt2)]
