"""Times SmolLM2-135M from a GGUF file beside llama.cpp: a prompt of 128 tokens, and each token after a context.

CMAKE_ARGS=-DGGML_NATIVE=ON target/torch/bin/pip install llama-cpp-python
CG=target/release/cg PYTHONPATH=tests/pytorch target/torch/bin/python tests/bench/language_model.py
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import THREADS, Job, elapsed_ms, peak_mib
from llama_cpp import Llama  # type: ignore[import-not-found]
from smol_gguf import smol

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "chat_gguf.cg"
PROMPT, TOKENS = 128, 16
SOURCE = """
import "{example}"
let model: chat_gguf.Model = load("{file}")
let cache = chat_gguf.new_cache({past} + {count}, model)
graph main(ids: i64[Steps, T]) {{
    var (cache, best) = (cache, 0)
    for i in range(Steps) {{
        let (x, fuller) = chat_gguf.read(ids[i], {past} + i * T, cache, model)
        (best, cache) = (argmax(chat_gguf.scores(x[-1], model)), fuller)
    }}
    best
}}
"""
# With no arguments it only starts, and llama.cpp is not charged for that much memory.
ALONE = """
import sys, llama_cpp
if sys.argv[1:]:
    path, length, threads = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    llama_cpp.Llama(path, n_ctx=length, n_threads=threads, n_threads_batch=threads, verbose=False).eval([1000] * length)
"""


def compared(folder: Path, kind: str, past: int, steps: int, length: int, rounds: int) -> None:
    """Each step reads `length` tokens. The cache starts with `past` others."""
    ids = np.random.default_rng(0).integers(1000, 40000, (steps, length))
    source = SOURCE.format(example=EXAMPLE, file=smol(kind), past=past, count=ids.size)
    (folder / "job.cg").write_text(source, encoding="utf-8")
    job = Job(folder, "job.cg", {"ids": ids})
    peer = Llama(str(smol(kind)), n_ctx=past + ids.size, n_threads=THREADS, n_threads_batch=THREADS, verbose=False)
    peer.eval([1000] * past)

    def theirs() -> None:
        peer.n_tokens = past
        for step in ids.tolist():
            peer.eval(step)

    pairs = [(job.median_ms(), statistics.median(elapsed_ms(theirs) for _ in range(5))) for _ in range(rounds)]
    ours, other = (statistics.median(side) / steps for side in zip(*pairs, strict=True))
    work = f"{length} after {past}"
    print(f"{kind:7} {work:15} {ours:8.2f} ms {other:8.2f} ms {ours / other:5.2f}", end=" ")
    alone = [sys.executable, "-c", ALONE, str(smol(kind)), str(past + ids.size), str(THREADS)]
    memory, peer_memory = peak_mib(job.run_command(), folder), peak_mib(alone, folder) - peak_mib(alone[:3], folder)
    print(f"{memory:6.0f} MiB {peer_memory:6.0f} MiB {memory / peer_memory:5.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=["BF16", "Q8_0", "Q4_0", "Q4_K_M"])
    parser.add_argument("--context", type=int, default=0, help="how many tokens come before")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for kind in arguments.kinds:
            compared(Path(folder), kind, arguments.context, 1, PROMPT, arguments.rounds)
            compared(Path(folder), kind, arguments.context + PROMPT, TOKENS, 1, arguments.rounds)


if __name__ == "__main__":
    main()
