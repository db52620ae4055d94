"""Programs from conda-forge, installed under target/ when they are first needed."""

import shutil
import subprocess
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / "target"


def mlir_program(name: str) -> Path:
    program = TARGET / "mlir" / "bin" / name
    if not program.exists():
        assert shutil.which("micromamba"), f"micromamba is needed, to install {name}"
        subprocess.run(
            ["micromamba", "create", "-y", "-p", TARGET / "mlir", "-c", "conda-forge", "mlir=21"], check=True
        )
    return program
