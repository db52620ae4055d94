"""cg against the libraries that its users come from: PyTorch, torchvision, transformers, Pillow and pandas."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray

EXAMPLES = Path(__file__).parents[2] / "examples"


class Cg:
    """The `cg` that the environment variable CG names, in a folder of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def attempt(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [Path(os.environ["CG"]).resolve(), *arguments]
        return subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, encoding="utf-8", check=False)

    def __call__(self, *arguments: str | Path, stdin: str = "") -> str:
        ran = self.attempt(*arguments, stdin=stdin)
        assert ran.returncode == 0 and "warning" not in ran.stderr, ran.stderr
        return ran.stdout

    def example(self, name: str, stdin: str = "", **inputs: object) -> str:
        return self("run", EXAMPLES / name, *(f"--input={port}={value}" for port, value in inputs.items()), stdin=stdin)

    def run(self, source: str) -> str:
        (self.folder / "main.cg").write_text(source, encoding="utf-8")
        return self("run", "main.cg")

    def values(self, expression: str, statements: str = "") -> dict[str, NDArray[np.generic]]:
        """The tensors of a value, by their dotted names."""
        self.run(f'{statements}\nsave("values.npz", {expression})\n')
        return dict(np.load(self.folder / "values.npz"))

    def value(self, expression: str, statements: str = "") -> NDArray[np.generic]:
        return self.values(expression, statements)["result"]

    def refusal(self, source: str) -> str:
        (self.folder / "main.cg").write_text(source, encoding="utf-8")
        ran = self.attempt("run", "main.cg")
        assert ran.returncode == 1, ran.stdout + ran.stderr
        return ran.stderr


@pytest.fixture
def cg(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Cg:
    monkeypatch.setenv("CG", str(Path(os.environ["CG"]).resolve()))
    monkeypatch.chdir(tmp_path)
    return Cg(tmp_path)
