"""Writes the models at their real sizes into a folder, for the benchmarks. Each has its inputs beside it."""

import argparse
from pathlib import Path

from . import NAMES, Zoo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("names", nargs="*", default=NAMES)
arguments = parser.parse_args()
arguments.folder.mkdir(exist_ok=True)
zoo = Zoo(arguments.folder, is_tiny=False)
for name in arguments.names:
    print(zoo[name].path, flush=True)
