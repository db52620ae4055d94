"""Checks and runs cg graphs and ONNX models. `cg.torch` brings a PyTorch module over, and `cg.jax` runs a graph on XLA.

>>> program = cg.compile("graph double(x: f32[N]) { 2 * x }")
>>> program.call("double", x=np.float32([1, 2]))
array([2., 4.], dtype=float32)
"""

from . import jax as jax
from . import torch as torch
from ._errors import Diagnostic, Error
from ._program import Program, compile, open
from ._values import Component, Value

__all__ = ["Component", "Diagnostic", "Error", "Program", "Value", "compile", "open"]
