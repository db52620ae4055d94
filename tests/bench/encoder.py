"""The published ONNX export of MiniLM, as cg imports it, beside onnxruntime."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import RUNS, THREADS, Contest, Job, Row, agree, median_ms, onnx_session, peak_mib
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

OUTPUT = "last_hidden_state"


def checked_job(folder: Path, batch: int, length: int) -> Job:
    (folder / "model.onnx").symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    ids = np.random.default_rng(0).integers(1000, 30000, size=(batch, length), dtype=np.int64)
    tokens = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    job = Job(folder, "model.onnx", tokens)
    [expected] = onnx_session(folder / "model.onnx").run([OUTPUT], tokens)
    agree(job.outputs()[OUTPUT], expected, 1e-4)
    return job


def peer_command(runs: int) -> list[str]:
    """A fresh process that runs a job's model, and prints the milliseconds since just before it made its session."""
    script = f"""
import time, onnxruntime, safetensors.numpy
tokens = safetensors.numpy.load_file("in.safetensors")
start = time.perf_counter()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = {THREADS}
session = onnxruntime.InferenceSession("model.onnx", options)
for _ in range({runs}):
    session.run(None, tokens)
print(1000 * (time.perf_counter() - start))
"""
    return [sys.executable, "-c", script]


def speed(batch: int, length: int, folder: Path) -> Iterator[Contest]:
    job = checked_job(folder, batch, length)
    session, tokens = onnx_session(folder / "model.onnx"), load_file(folder / "in.safetensors")
    yield Contest(job.median_ms, lambda: median_ms(lambda: session.run(None, tokens)))


def memory(folder: Path) -> Iterator[Contest]:
    job = checked_job(folder, 1, 128)
    yield Contest(lambda: peak_mib(job.bench_command(), folder), lambda: peak_mib(peer_command(RUNS), folder))


ROWS = [
    *(
        Row(f"minilm-{b}x{t}", f"MiniLM from ONNX, {b}×{t} tokens", "onnxruntime", 1.0, partial(speed, b, t))
        for b, t in [(1, 16), (1, 128), (8, 64)]
    ),
    Row("memory", "peak memory over repeated runs of MiniLM, 1×128", "onnxruntime in Python", 1.0, memory, "MiB"),
]
