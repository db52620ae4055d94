"""Times cg beside its peers, and prints the table of ratios.

    python3 tests/bench/run.py [--rounds N] [ROW ...]

It installs the peers under target/, and builds cg unless the variable CG names a binary. Each ROW selects the rows
whose names start with it. It runs on Linux, and needs GNU time for the peaks of memory, and micromamba to
install mlir-lsp-server.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
THREADS = 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--rounds", type=int, default=9, metavar="N", help="how often each side is timed (9)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("it takes at least one round")

    python = ROOT / "target" / "venv" / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], with_pip=True, symlinks=True)
    requirements = ROOT / "tests" / "requirements.txt"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--requirement", requirements], check=True)
    if "CG" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--target-dir", "target"], cwd=ROOT, check=True)
    binary = Path(os.environ.get("CG", ROOT / "target" / "release" / "cg")).resolve()

    # Not every peer can be told how many threads to use, but each counts the cores that it may run on.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    environment = os.environ | {"CG": str(binary), "PYTHONPATH": str(ROOT / "tests" / "interop")}
    table = [str(python), str(Path(__file__).with_name("table.py")), str(arguments.rounds), *arguments.rows]
    return subprocess.run(table, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
