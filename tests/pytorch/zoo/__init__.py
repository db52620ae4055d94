"""Models as people ship them. A name says how: `bert-script-fused-dynamic` is exported, optimised and quantised."""

from pathlib import Path

from . import classical, networks, tools
from .model import Model

NAMES = [
    *(f"{name}-script" for name in ("resnet", "mobilenet2", "efficientnet", "shufflenet", "squeezenet", "segmenter")),
    *(f"{name}-script" for name in ("unet", "detector", "lstm", "gru", "pieces", "vit", "bert", "whisper")),
    *(f"{name}-dynamo" for name in ("mobilenet3", "warp", "pieces", "encoder", "decoder", "gpt2", "llama")),
    *(f"resnet-script-{tool}" for tool in ("qdq", "qlinear", "extended", "f16")),
    *(f"mobilenet2-script-{tool}" for tool in ("qdq", "qlinear")),
    *(f"bert-script-{tools}" for tools in ("dynamic", "dynamic-extended", "fused", "fused-dynamic", "nbits", "f16")),
    *("lstm-script-dynamic", "unet-script-qlinear", "gpt2-script-fused", "llama-dynamo-extended"),
    *("llama-dynamo-int4", "generative-fp32", "generative-int4"),
    *classical.ESTIMATORS,
]


class Zoo:
    def __init__(self, folder: Path, is_tiny: bool) -> None:
        self.folder, self.is_tiny = folder, is_tiny
        self.made: dict[str, Model] = {}

    def __getitem__(self, name: str) -> Model:
        if name not in self.made:
            self.made[name] = self.make(self.folder / f"{name}.onnx", *name.split("-"))
            self.made[name].save_inputs()
        return self.made[name]

    def make(self, path: Path, kind: str, *steps: str) -> Model:
        if not steps:
            return classical.converted(path, kind, self.is_tiny)
        if kind == "generative":
            return tools.generative(path, steps[0], self.is_tiny)
        if len(steps) == 1:
            return networks.exported(path, kind, steps[0] == "dynamo", self.is_tiny)
        before = self["-".join([kind, *steps[:-1]])]
        tools.TOOLS[steps[-1]](before, path)
        return Model(path, before.inputs)
