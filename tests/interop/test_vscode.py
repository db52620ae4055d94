"""The packaged extension works in real VS Code: code-server on loopback, seen through Chromium.

This file installs and starts things. What is asserted in the editor is in editors/vscode/test/editor.ts, which leaves
a screenshot of each step in target/vscode-screenshots.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
EXTENSION = ROOT / "editors" / "vscode"
PATIENCE_SECONDS = 900
SETTINGS = {
    "breadcrumbs.enabled": False,
    "chat.disableAIFeatures": True,
    "editor.hover.above": False,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "telemetry.telemetryLevel": "off",
    # Otherwise a terminal's text is on a canvas, where it cannot be read.
    "terminal.integrated.gpuAcceleration": "off",
    "terminal.integrated.localEchoEnabled": "off",
    "update.mode": "none",
    "workbench.colorTheme": "Dark Modern",
    "workbench.enableExperiments": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, cwd=EXTENSION, env=env, stdin=subprocess.DEVNULL, timeout=PATIENCE_SECONDS, check=True)


@pytest.fixture(scope="module")
def packages() -> None:
    run("npm", "ci")


@pytest.fixture(scope="module")
def vsix(packages: None) -> Path:
    run("npm", "run", "package")
    return EXTENSION / "cg.vsix"


@pytest.fixture(scope="module")
def chromium() -> str:
    if not shutil.which("chromium") and os.geteuid() == 0:
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update", env=env)
        run("apt-get", "install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core", env=env)
    found = shutil.which("chromium")
    assert found, "this test needs chromium on PATH"
    return found


@pytest.fixture(scope="module")
def code_server() -> Path:
    prefix = ROOT / "target" / "code-server"
    installed = prefix / "bin" / "code-server"
    if not installed.exists():
        assert shutil.which("micromamba"), "this test needs micromamba, to install code-server"
        run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "code-server=4.114")
    return installed


def write_settings(folder: Path, settings: object) -> None:
    folder.mkdir(parents=True)
    (folder / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


@contextmanager
def serving(code_server: Path, vsix: Path, home: Path) -> Iterator[str]:
    """Gives the address of an editor that has the extension, no marketplace, and all of its state under `home`."""
    env = {
        "HOME": str(home),
        "PATH": f"{code_server.parent}{os.pathsep}{os.environ['PATH']}",
        "EXTENSIONS_GALLERY": "{}",
    }
    write_settings(home / "data" / "User", SETTINGS)
    command = [str(code_server), f"--user-data-dir={home / 'data'}", "--disable-telemetry", "--disable-update-check"]
    run(*command, "--install-extension", vsix, env=env)

    command += ["--bind-addr=127.0.0.1:0", "--auth=none", "--disable-proxy", "--disable-workspace-trust"]
    log = home / "log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (address := re.search(rb"listening on (http://127\.0\.0\.1:\d+/)", log.read_bytes())):
            assert server.poll() is None and time.monotonic() < deadline, "code-server did not start"
            time.sleep(0.1)
        yield address[1].decode()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        print(log.read_text(encoding="utf-8", errors="replace"))


def test_lint(packages):
    run("npm", "run", "lint")


def test_in_the_editor(vsix, code_server, chromium, tmp_path):
    folder = shutil.copytree(EXTENSION / "test" / "models", tmp_path / "my models")
    np.save(folder / "weights.npy", np.zeros((2, 3), np.float32))
    write_settings(folder / ".vscode", {"cg.path": "no-such-cg"})
    with serving(code_server, vsix, tmp_path / "home") as address:
        given = {
            "CG": str(Path(os.environ["CG"]).resolve()),
            "CHROMIUM": chromium,
            "FOLDER": str(folder),
            "SCREENSHOTS": str(ROOT / "target" / "vscode-screenshots"),
            "WORKBENCH": f"{address}?folder={quote(str(folder))}",
        }
        run("npm", "test", env={**os.environ, **given})


def test_the_page_of_a_model_works_in_a_browser(packages, chromium, tmp_path):
    nodes = []
    for layer in range(4):
        for step, (module, op) in enumerate([("norm", "Abs"), ("norm", "Sqrt"), ("mlp", "Neg"), ("mlp", "Relu")]):
            at = 4 * layer + step
            nodes.append(onnx.helper.make_node(op, [f"x{at}"], [f"x{at + 1}"], f"/layers.{layer}/{module}/{op}"))
    ports = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N"])] for name in ("x0", "x16")]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "layers", *ports)), tmp_path / "m.onnx")
    run(Path(os.environ["CG"]).resolve(), "draw", tmp_path / "m.onnx", "--depth", "0", "-o", tmp_path / "m.html")
    run("npm", "run", "test:page", env={**os.environ, "CG_CHROMIUM": chromium, "CG_PAGE": str(tmp_path / "m.html")})
