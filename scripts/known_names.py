"""Prints lang/front/check/src/infer/known_names.txt: the functions that cg never takes for a slip of another name.

It needs numpy, onnx and torch.
"""

import textwrap

import numpy
import onnx.defs
import torch  # type: ignore[import-not-found]

SPACES = [
    *(numpy, numpy.linalg, numpy.fft, numpy.random, numpy.ndarray),
    *(torch, torch.Tensor, torch.linalg, torch.fft, torch.special),
    *(torch.nn, torch.nn.functional, torch.nn.init, torch.optim),
]
# Longer names are internals that nobody types.
LONGEST = 18


def main() -> None:
    names = {name for space in SPACES for name in dir(space) if name[0] != "_" and callable(getattr(space, name, None))}
    names |= {schema.name for schema in onnx.defs.get_all_schemas()}
    folded = {name.replace("_", "").lower() for name in names}
    print(textwrap.fill(" ".join(sorted(name for name in folded if 3 <= len(name) <= LONGEST)), 120))


if __name__ == "__main__":
    main()
