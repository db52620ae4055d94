"""The `cg` under test, which the environment variable CG names."""

import os
import subprocess
from pathlib import Path


def run_in(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(Path(os.environ["CG"]).resolve()), *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
