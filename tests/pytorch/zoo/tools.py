"""What onnxruntime's quantisers, optimisers and model builder make of a network."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from onnxruntime import quantization
from onnxruntime.quantization import matmul_nbits_quantizer  # type: ignore[import-untyped]
from onnxruntime.transformers import float16, optimizer  # type: ignore[import-untyped]

from .model import Inputs, Model

FLOAT = {"DefaultTensorType": onnx.TensorProto.FLOAT}


# Weights have 7 bits where onnxruntime's products would otherwise saturate, on processors without VNNI.
def dynamic(model: Model, output: Path) -> None:
    kinds = ["MatMul", "Gather", "LSTM", "Attention", "EmbedLayerNormalization"]
    quantization.quantize_dynamic(model.path, output, kinds, reduce_range=True, extra_options=FLOAT)


def static(model: Model, output: Path, form: str, per_channel: bool) -> None:
    samples = iter(model.inputs[:1])
    reader = SimpleNamespace(get_next=lambda: next(samples, None))
    options = {"per_channel": per_channel, "reduce_range": True, "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(model.path, output, reader, quantization.QuantFormat[form], **options)


def four_bits(model: Model, output: Path, form: str) -> None:
    options = {"quant_format": quantization.QuantFormat[form], "op_types_to_quantize": ("MatMul", "Gather")}
    if form == "QDQ":
        options["op_types_to_quantize"] = ("MatMul",)
    quantiser = matmul_nbits_quantizer.MatMulNBitsQuantizer(onnx.load(model.path), block_size=32, **options)
    quantiser.process()
    quantiser.model.save_model_to_file(str(output))


def fused(model: Model, output: Path) -> None:
    kind = "gpt2" if model.path.stem.startswith("gpt2") else "bert"
    optimizer.optimize_model(str(model.path), kind, opt_level=1).save_model_to_file(str(output))


def extended(model: Model, output: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(output), 3
    onnxruntime.InferenceSession(model.path, options)


def halved(model: Model, output: Path) -> None:
    onnx.save(float16.convert_float_to_float16(onnx.load(model.path), keep_io_types=True), output)


TOOLS: dict[str, Callable[[Model, Path], None]] = {
    "dynamic": dynamic,
    "qdq": partial(static, form="QDQ", per_channel=True),
    "qlinear": partial(static, form="QOperator", per_channel=False),
    "nbits": partial(four_bits, form="QOperator"),
    "int4": partial(four_bits, form="QDQ"),
    "fused": fused,
    "extended": extended,
    "f16": halved,
}


def generative(path: Path, precision: str, is_tiny: bool) -> Model:
    """A Llama from the generative model builder: a prompt with no past, and a token after one."""
    torch.manual_seed(0)
    width, depth, length = (64, 2, 7) if is_tiny else (512, 4, 128)
    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": depth, "vocab_size": 1024}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
    source, built = path.with_suffix(".source"), path.with_suffix(".built")
    transformers.LlamaForCausalLM(config).save_pretrained(source)
    transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct").save_pretrained(source)
    # PyTorch has to load its own C++ library before the builder loads the system's.
    start = "import runpy, torch; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"
    command = ["-c", start, "-i", source, "-o", built, "-c", built, "-e", "cpu", "-p"]
    subprocess.run([sys.executable, *map(str, command), precision], check=True, capture_output=True)
    onnx.save(onnx.load(built / "model.onnx"), path)
    random = np.random.default_rng(0)

    def inputs(batch: int, past: int, new: int) -> Inputs:
        names = [f"past_key_values.{layer}.{part}" for layer in range(depth) for part in ("key", "value")]
        cache = {name: random.standard_normal((batch, 2, past, width // 4), np.float32) for name in names}
        ids, mask = random.integers(1024, size=(batch, new)), np.ones((batch, past + new), np.int64)
        return {"input_ids": ids, "attention_mask": mask, **cache}

    return Model(path, [inputs(1, 0, length), inputs(2, 5, 1)])
