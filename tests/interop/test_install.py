"""The release archive, unpacked and used far from the checkout."""

import subprocess
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    archive = subprocess.check_output([ROOT / "scripts/package"], text=True).strip()
    folder = tmp_path_factory.mktemp("far away")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    (top,) = folder.iterdir()
    return top


def cg(top, *arguments):
    return subprocess.check_output([top / "bin/cg", *arguments], cwd=top.parent, env={}, text=True)


def test_the_binary_brings_its_library_and_pages(unpacked):
    assert 'import "std/' in (unpacked / "examples/search.cg").read_text()
    cg(unpacked, "run", unpacked / "examples/search.cg")
    assert "keepdims" in cg(unpacked, "explain", "shape-mismatch")


def test_bash_completes_commands_and_flags(unpacked):
    def complete(*words):
        script = (
            'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cg cg "${@: -1}" "${@: -2:1}"; echo $COMPREPLY'
        )
        command = ["bash", "-c", script, unpacked / "completions/cg.bash", "cg", *words]
        return subprocess.check_output(command, text=True).strip()

    assert complete("vali") == "validate"
    assert complete("run", "--trap") == "--trap-nan"
