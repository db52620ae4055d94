"""Writes models for round_trip.py into a folder, with both of PyTorch's exporters. Each has its inputs beside it.

It needs torch, torchvision and onnxscript, which the other benchmarks do not. The weights are random.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch  # type: ignore[import-not-found]
import torchvision  # type: ignore[import-not-found]
from onnxruntime import quantization  # type: ignore[import-untyped]

nn, functional = torch.nn, torch.nn.functional
# A module, its input, and the axes of that which stay open.
Example = tuple[Any, Any, dict[int, str]]


class Steps(nn.Module):  # type: ignore[misc, name-defined]
    """`run(x, *layers)`"""

    def __init__(self, run: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.run, self.layers = run, nn.ModuleList(layers)

    def forward(self, x: Any) -> Any:
        return self.run(x, *self.layers)


def unet(x: Any, down: Any, middle: Any, up: Any) -> Any:
    skip = down(x)
    wide = functional.interpolate(middle(functional.max_pool2d(skip, 2)), scale_factor=2.0, mode="bilinear")
    return up(torch.cat([skip, wide], 1)).argmax(1)


def warp(x: Any, flow: Any, head: Any) -> Any:
    return head(functional.grid_sample(x, flow(x).tanh().permute(0, 2, 3, 1), align_corners=False))


def decoder(ids: Any, table: Any, norm: Any, project: Any, head: Any) -> Any:
    x = table(ids)
    q, k, v = (it.unflatten(-1, (4, -1)).transpose(1, 2) for it in project(norm(x)).chunk(3, -1))
    return head(x + functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))


def detector(x: Any, backbone: Any, head: Any, classify: Any) -> Any:
    features = backbone(x)
    rows = head(features)[0].flatten(1).T.sigmoid()
    boxes, scores = torch.cat([rows[:, :2], rows[:, :2] + rows[:, 2:4]], 1) * 20, rows[:, 4:].max(1).values
    scores, best = scores.topk(50)
    boxes = boxes[best][torchvision.ops.nms(boxes[best], scores, 0.7)]
    regions = torch.cat([torch.zeros_like(boxes[:, :1]), boxes], 1)
    return classify(torchvision.ops.roi_align(features, regions, 7, sampling_ratio=2).flatten(1))


def examples(is_tiny: bool) -> Iterator[tuple[str, Example]]:
    width, side, length = (16, 32, 8) if is_tiny else (256, 224, 128)
    images, steps = torch.randn(2, 3, side, side), torch.randn(2, length, width)
    batch, sequence = {0: "batch"}, {0: "batch", 1: "length"}

    def block(inputs: int, outputs: int, stride: int = 1) -> Any:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.InstanceNorm2d(outputs), nn.LeakyReLU())

    yield "resnet", (torchvision.models.resnet18(), images, {**batch, 2: "height", 3: "width"})
    yield "mobilenet", (torchvision.models.mobilenet_v3_small(), images, batch)
    yield "shufflenet", (torchvision.models.shufflenet_v2_x0_5(), images, batch)
    yield "unet", (Steps(unet, block(3, 16), block(16, 32), nn.Conv2d(48, 5, 1)), images, batch)
    yield "warp", (Steps(warp, block(3, 2), block(3, 16)), images, batch)
    for name, kind in {"lstm": nn.LSTM, "gru": nn.GRU}.items():
        layers = kind(width, width, 2, batch_first=True, bidirectional=True), nn.Linear(2 * width, 10)
        yield name, (Steps(lambda x, cell, head: head(cell(x)[0]), *layers), steps, batch)
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, activation="gelu", batch_first=True)
    yield "encoder", (nn.TransformerEncoder(layer, 2, enable_nested_tensor=False), steps, batch)
    parts = nn.Embedding(1000, width), nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, 1000)
    yield "decoder", (Steps(decoder, *parts), torch.randint(1000, (2, length)), sequence)
    yield "vit", (torchvision.models.VisionTransformer(side, 16, 2, 4, width, 4 * width), images, batch)
    heads = nn.Conv2d(32, 12, 1), nn.Linear(32 * 49, 10)
    yield "detector", (Steps(detector, nn.Sequential(block(3, 16, 2), block(16, 32, 2)), *heads), images[:1], {})


def export(path: Path, example: Example, is_dynamo: bool) -> None:
    module, x, axes = example
    dynamic = {"dynamic_shapes": (axes,)} if is_dynamo else {"dynamic_axes": {"x": axes}, "opset_version": 17}
    torch.onnx.export(module.eval(), (x,), path, input_names=["x"], dynamo=is_dynamo, verbose=False, **dynamic)
    np.savez(path.with_suffix(".npz"), x=x.numpy())


def quantise(path: Path, form: str) -> None:
    output, inputs = path.with_stem(f"{path.stem}-{form}"), dict(np.load(path.with_suffix(".npz")))
    if form == "dynamic":
        quantization.quantize_dynamic(path, output, op_types_to_quantize=["MatMul"])
    else:
        samples = iter([inputs])
        quantization.quantize_static(path, output, SimpleNamespace(get_next=lambda: next(samples, None)))
    np.savez(output.with_suffix(".npz"), **inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tiny", action="store_true", help="small enough only to compare the nodes")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    forms = {"resnet": "qdq", "mobilenet": "qdq", "encoder": "dynamic", "decoder": "dynamic"}
    for name, example in examples(arguments.tiny):
        for exporter in ("script", "dynamo"):
            path = arguments.folder / f"{name}-{exporter}.onnx"
            try:
                export(path, example, exporter == "dynamo")
                if name in forms:
                    quantise(path, forms[name])
            except (RuntimeError, ValueError) as error:
                print(f"{path.stem} is left out: {str(error)[:200]}")


if __name__ == "__main__":
    main()
