"""The weights that examples/digits.cg saves are as good in Python as they are in cg."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_saved_weights_classify_in_numpy(tmp_path):
    shutil.copytree(EXAMPLES / "data", tmp_path / "data")
    script = tmp_path / "digits.cg"
    source = (EXAMPLES / "digits.cg").read_text()
    script.write_text(source + 'save("held_out.npy", held_out)\n')
    command = [os.environ["CG"], "run", str(script)]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)

    weights = load_file(tmp_path / "digits.safetensors")
    digits = np.load(tmp_path / "data" / "digits.npz")
    rows = np.load(tmp_path / "held_out.npy")
    x = digits["images"].reshape(-1, 64)[rows] / 16
    hidden = np.maximum(x @ weights["hidden.w"] + weights["hidden.b"], 0)
    guesses = (hidden @ weights["out.w"] + weights["out.b"]).argmax(axis=1)
    accuracy = np.mean(guesses == digits["labels"][rows])

    assert len(set(rows)) == 1797 // 5
    assert accuracy >= 0.95
    assert abs(float(ran.stdout.split()[-1]) - accuracy) < 1e-6
