"""Compiles and runs a StableHLO module, with jaxlib where its sizes are fixed, and with IREE where they are not."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from iree import compiler, runtime  # type: ignore[import-untyped]
from jax.extend import backend
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]
Function = Callable[[Arrays], Arrays]

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]


def xla(text: str) -> Function:
    client = backend.get_backend("cpu")
    executable = client.compile_and_load(text, client.local_devices()[:1], backend.get_compile_options(1, 1))
    return lambda arguments: list(map(np.asarray, executable.execute(list(map(jax.device_put, arguments)))))


def iree(text: str) -> Function:
    flags = [
        "--iree-llvmcpu-target-cpu=host",
        "--iree-input-demote-f64-to-f32=false",
        "--iree-llvmcpu-link-embedded=false",
    ]
    binary = compiler.compile_str(text, input_type="stablehlo", target_backends=["llvm-cpu"], extra_args=flags)
    main = runtime.load_vm_flatbuffer(binary, driver="local-sync").main

    def run(arguments: Arrays) -> Arrays:
        results = main(*arguments)
        return [result.to_host().copy() for result in (results if isinstance(results, tuple) else [results])]

    return run
