"""examples/resnet.cg, beside onnxruntime on cg's export of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import CG, Contest, Job, Row, agree, median_ms, onnx_session, output_of
from published import install


def resnet(folder: Path) -> Iterator[Contest]:
    install("resnet.cg", folder)
    # At fixed sizes and with no checks, the export holds nothing but the network, which onnxruntime runs best.
    with (folder / "resnet.cg").open("a", encoding="utf-8") as example:
        example.write("graph one(images: f32[1, 3, 224, 224]) -> f32[1, Classes] { main(images) }\n")
    output_of([CG, "export", "resnet.cg", "--graph", "one", "--no-checks", "-o", "resnet.onnx"], folder)
    inputs = {"images": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}
    job, session = Job(folder, "resnet.cg", inputs), onnx_session(folder / "resnet.onnx")
    agree(job.outputs()["logits"], session.run(None, inputs)[0], 1e-4)
    yield Contest(job.median_ms, lambda: median_ms(lambda: session.run(None, inputs)))


ROWS = [Row("resnet", "ResNet-18 in cg, 1×3×224×224", "onnxruntime, on cg's export", 1.2, resnet)]
