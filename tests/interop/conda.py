"""Programs from conda-forge, installed under target/ when they are first needed."""

import shutil
import subprocess
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / "target"


def environment(name: str, packages: list[str], programs: list[str]) -> Path:
    """The folder `name`, with `packages` installed in it unless it has the `programs` already."""
    prefix = TARGET / name
    if not all((prefix / "bin" / program).exists() for program in programs):
        assert shutil.which("micromamba"), f"micromamba is needed, to install {', '.join(programs)}"
        subprocess.run(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages], check=True)
    return prefix


def mlir_program(name: str) -> Path:
    return environment("mlir", ["mlir=21"], [name]) / "bin" / name
