"""Times a training step beside PyTorch, and takes the peak memory of each in a process of its own.

PYTHONPATH=tests/pytorch target/torch/bin/python -m zoo models resnet-script mobilenet2-script
CG=target/release/cg target/torch/bin/python tests/bench/training_steps.py models
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch  # type: ignore[import-not-found]
import torchvision  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from harness import CG, THREADS, Job, elapsed_ms, output_of, peak_mib

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LORA = f"""import "{EXAMPLES}/finetune.cg"
let state = finetune.new_state()
graph main(ids: i64[B, T]) {{ finetune.step(state, ids) }}
"""
RECOMPUTED = f"""import "{EXAMPLES}/finetune.cg"
import "{EXAMPLES}/llama.cg"
let state = finetune.new_state()
@recompute
graph layer(x: f32[B, T, llama.Hidden], p: llama.Layer<F, f32>) -> f32[B, T, llama.Hidden] {{
    let (q, k, v) = llama.project(x, p, Past = 0)
    llama.finish(x, attention(q, k, v, causal = true), p)
}}
graph main(ids: i64[B, T]) {{
    let model = finetune.adapted(state.lora)
    var x = model.embed_tokens.weight[ids[:, : T - 1]]
    for p in model.layers {{ x = layer(x, p) }}
    grad(cross_entropy(llama.linear(llama.norm(x, model.norm), model.embed_tokens), ids[:, 1:]), state.lora)
}}
"""
NETWORK = """import "net.cg"
graph main(x: f32[8, 3, 224, 224], y: i64[8]) {
    let p = net.weights
    p - 0.01 * grad(cross_entropy(net.main(x, p), y), p)
}
"""
TOKENS = {"lora": (4, 129), "lora-long": (1, 1025), "lora-recomputed": (1, 1025)}
SOURCES = {"lora": LORA, "lora-long": LORA, "lora-recomputed": RECOMPUTED}
NETWORKS = {"resnet": torchvision.models.resnet18, "mobilenet2": torchvision.models.mobilenet_v2}


def lora(shape: tuple[int, int], checkpoints: bool) -> Callable[[], None]:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
    if checkpoints:
        model.train().gradient_checkpointing_enable({"use_reentrant": False})
    updates, ids = torch.nn.ModuleList(), torch.randint(1000, shape)
    for layer in model.model.layers:
        for base in (layer.self_attn.q_proj, layer.self_attn.v_proj):
            sizes = (base.in_features, 8), (8, base.out_features)
            updates.append(torch.nn.Sequential(*(torch.nn.Linear(*it, bias=False) for it in sizes)))
            base.register_forward_hook(lambda _, x, y, update=updates[-1]: y + update(x[0]))
    optimizer = torch.optim.AdamW(updates.parameters())
    return stepper(optimizer, lambda: model(ids[:, :-1], use_cache=False).logits.flatten(0, 1), ids[:, 1:].flatten())


def network(name: str) -> Callable[[], None]:
    """Its batch norms keep their statistics, as those of the imported model do."""
    model, x = NETWORKS[name]().eval(), torch.randn(8, 3, 224, 224)
    return stepper(torch.optim.SGD(model.parameters(), 0.01), lambda: model(x), torch.arange(8))


def stepper(optimizer: torch.optim.Optimizer, scores: Callable[[], object], labels: object) -> Callable[[], None]:
    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(scores(), labels).backward()
        optimizer.step()

    return step


def peer(name: str) -> Callable[[], None]:
    torch.set_num_threads(THREADS)
    return lora(TOKENS[name], name == "lora-recomputed") if name in TOKENS else network(name)


def compared(name: str, models: Path, folder: Path) -> None:
    random = np.random.default_rng(0)
    (folder / "job.cg").write_text(SOURCES.get(name, NETWORK), encoding="utf-8")
    if name in TOKENS:
        job = Job(folder, "job.cg", {"ids": random.integers(1000, size=TOKENS[name])})
    else:
        output_of([CG, "import", str(models / f"{name}-script.onnx"), "-o", "net.cg"], folder)
        job = Job(folder, "job.cg", {"x": random.standard_normal((8, 3, 224, 224), np.float32), "y": np.arange(8)})
    if name.startswith("lora-"):
        alone = [sys.executable, str(Path(__file__).resolve()), "--alone", str(models), name]
        ours, theirs, unit = peak_mib(job.run_command(), folder), peak_mib(alone, folder), "MiB"
    else:
        ours, step, unit = job.median_ms(), peer(name), "ms"
        theirs = statistics.median([elapsed_ms(step) for _ in range(4)][1:])
    print(f"{name:16} {ours:7.0f} {unit} {theirs:7.0f} {unit} {ours / theirs:5.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*TOKENS, *NETWORKS])
    parser.add_argument("--alone", action="store_true", help="only take one of PyTorch's steps")
    arguments = parser.parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            peer(name)() if arguments.alone else compared(name, arguments.folder.resolve(), Path(folder))


if __name__ == "__main__":
    main()
