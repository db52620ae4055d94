"""A graph as a JAX function. JAX is imported only when one is made."""

from collections.abc import Callable
from typing import Any

from ._program import Program


def function(program: Program, graph: str = "main", *, raises: bool = True) -> Callable[..., Any]:
    """`graph` as a function of its ports, by position or by name, that `jit`, `grad`, `vmap` and sharding accept.

    It takes and gives what `Program.call` does, with JAX's arrays. A `dim` is a plain `int`, static under `jit`.
    A check that fails spoils the results. With `raises` it is also an error, which is only logged under `jit` if there
    are several devices.
    """
    from ._xla import Function

    return Function(program._native, graph, raises)
