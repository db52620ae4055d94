"""Networks with random weights, as PyTorch's two exporters write them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
import torchvision  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]

from .model import Model

nn, functional, vision = torch.nn, torch.nn.functional, torchvision.models
# A module, its inputs at two sizes, and their axes that stay open.
Example = tuple[Any, list[Any], dict[int, str]]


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


def pieces(x: Any, mix: Any) -> Any:
    total = torch.zeros_like(x[:, 0])
    for step in x.unbind(1):
        total = mix(total) + step
    return torch.stack([part.flip(-1) for part in total.chunk(2, -1)])


def block(inputs: int, outputs: int, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.InstanceNorm2d(outputs), nn.LeakyReLU())


def settled(module: Any) -> Any:
    """With the statistics of real activations in its batch norms. Otherwise its outputs would fade to nothing."""
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(8, 3, 64, 64))
    return module


def examples(is_tiny: bool) -> dict[str, Callable[[], Example]]:
    width, side, length, depth = (64, 64, 8, 2) if is_tiny else (384, 224, 128, 6)
    images = [torch.randn(2 if is_tiny else 1, 3, side, side), torch.randn(3, 3, side, side)]
    steps = [torch.randn(2, length, width), torch.randn(3, length, width)]
    ids = [torch.randint(1000, (2, length)), torch.randint(1000, (3, 5))]
    batch, sequence = {0: "batch"}, {0: "batch", 1: "length"}

    def recurrent(kind: Any) -> Example:
        layers = kind(width, width, 2, batch_first=True, bidirectional=True), nn.Linear(2 * width, 10)
        return Steps(lambda x, cell, head: head(cell(x)[0]), *layers), steps, batch

    def encoder() -> Example:
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, activation="gelu", batch_first=True)
        return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False), steps, batch

    def text(kind: str, **sizes: int) -> Example:
        shared = {"vocab_size": 1000, "hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": 4}
        config = transformers.AutoConfig.for_model(kind, **shared, **sizes, use_cache=False)
        model = transformers.AutoModel.from_config(config, attn_implementation="eager")
        return Steps(lambda x, model: model(x, attention_mask=(x >= 0).long())[0], model), ids, sequence

    def whisper() -> Example:
        sizes = {"d_model": width, "encoder_layers": 2, "encoder_attention_heads": 4, "encoder_ffn_dim": 4 * width}
        config = transformers.WhisperConfig(**sizes, max_source_positions=4 * length, decoder_attention_heads=4)
        model = transformers.models.whisper.modeling_whisper.WhisperEncoder(config)
        return Steps(lambda x, model: model(x)[0], model), [torch.randn(n, 80, 8 * length) for n in (2, 3)], batch

    def segmenter() -> Example:
        model = settled(vision.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None))
        return Steps(lambda x, model: model(x)["out"], model), images, batch

    def vit() -> Example:
        model = vision.VisionTransformer(side, 16, 2, 4, width, 4 * width)
        model.heads.head.reset_parameters()
        return model, images, batch

    def boxes() -> Example:
        parts = nn.Sequential(block(3, 16, 2), block(16, 32, 2)), nn.Conv2d(32, 12, 1), nn.Linear(32 * 49, 10)
        return Steps(detector, *parts), [images[0][:1], images[1][:1]], {}

    tables = nn.Embedding(1000, width), nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, 1000)
    odd = [images[0], torch.randn(3, 3, 45, 70)]
    return {
        "resnet": lambda: (settled(vision.resnet18()), odd, {**batch, 2: "height", 3: "width"}),
        "mobilenet2": lambda: (settled(vision.mobilenet_v2(width_mult=0.25 if is_tiny else 1)), images, batch),
        "mobilenet3": lambda: (settled(vision.mobilenet_v3_small()), images, batch),
        "efficientnet": lambda: (settled(vision.efficientnet_b0()), images, batch),
        "shufflenet": lambda: (settled(vision.shufflenet_v2_x0_5()), images, batch),
        "squeezenet": lambda: (vision.squeezenet1_1(), images, batch),
        "segmenter": segmenter,
        "unet": lambda: (Steps(unet, block(3, 16), block(16, 32), nn.Conv2d(48, 5, 1)), images, batch),
        "warp": lambda: (Steps(warp, block(3, 2), block(3, 16)), images, batch),
        "detector": boxes,
        "lstm": lambda: recurrent(nn.LSTM),
        "gru": lambda: recurrent(nn.GRU),
        "pieces": lambda: (Steps(pieces, nn.Linear(width, width)), steps, batch),
        "encoder": encoder,
        "decoder": lambda: (Steps(decoder, *tables), ids, sequence),
        "vit": vit,
        "bert": lambda: text("bert", intermediate_size=4 * width),
        "gpt2": lambda: text("gpt2", bos_token_id=0, eos_token_id=0),
        "llama": lambda: text("llama", intermediate_size=2 * width, num_key_value_heads=2),
        "whisper": whisper,
    }


def exported(path: Path, name: str, is_dynamo: bool, is_tiny: bool) -> Model:
    torch.manual_seed(0)
    module, inputs, axes = examples(is_tiny)[name]()
    dynamic = {"dynamic_shapes": (axes,)} if is_dynamo else {"dynamic_axes": {"x": axes}, "opset_version": 17}
    # The exporter would fix an axis of size 1.
    traced = inputs[len(inputs[0]) == 1]
    torch.onnx.export(module.eval(), (traced,), path, input_names=["x"], dynamo=is_dynamo, verbose=False, **dynamic)
    return Model(path, [{"x": x.numpy()} for x in inputs])
