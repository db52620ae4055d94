"""A model's file, and what it is run on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]


@dataclass
class Model:
    path: Path
    # At two sizes. The first is the one to time.
    inputs: list[Inputs]

    def save_inputs(self) -> None:
        for suffix, inputs in zip((".npz", ".other.npz"), self.inputs, strict=True):
            np.savez(self.path.with_suffix(suffix), allow_pickle=False, **inputs)
