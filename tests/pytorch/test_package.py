"""The Python package, from a wheel that is installed outside the checkout: its pages, and a notebook."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The variables for a Python that has the wheel, and this one's other packages. CG_WHEEL may name a built one."""
    folder = tmp_path_factory.mktemp("installed")
    maturin = [
        sys.executable,
        "-m",
        "maturin",
        "build",
        "--profile",
        "dev",
        "--compatibility",
        "linux",
        "--out",
        folder,
    ]
    if not (wheel := os.environ.get("CG_WHEEL")):
        subprocess.run(maturin, cwd=ROOT, check=True)
    venv.create(folder, system_site_packages=True, symlinks=True)
    install = ["-m", "pip", "install", "--quiet", "--no-deps", wheel or next(folder.glob("*.whl"))]
    subprocess.run([folder / "bin" / "python", *install], check=True)
    # conda's PyTorch needs conda's C++ library, which has to be loaded before the system's.
    library = Path(sysconfig.get_config_var("LIBDIR")) / "libstdc++.so.6"
    return {**os.environ, "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "LD_PRELOAD": str(library)}


@pytest.fixture
def python(environment, tmp_path):
    def run(script):
        (tmp_path / "script.py").write_text(script, encoding="utf-8")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        ran = subprocess.run(["python", "script.py"], cwd=tmp_path, env=environment, check=False, timeout=600, **pipes)
        assert ran.returncode == 0, ran.stdout[-4000:]
        return ran.stdout

    return run


def script_of(page):
    blocks = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    shell = "__import__('subprocess').run(['sh', '-ec', {!r}], check=True)\n"
    return "".join(code if kind == "python" else shell.format(code) for kind, code in blocks)


def test_the_page_on_python(python):
    python(script_of("python.md"))


def test_the_page_on_pytorch_finds_the_planted_mistake(python, tmp_path):
    output = python(script_of("pytorch.md"))
    lines = (tmp_path / "wrong.cg").read_text(encoding="utf-8").splitlines()
    planted = next(number for number, line in enumerate(lines, 1) if "relu(" in line)
    assert "they differ" in output and f"wrong.cg:{planted}:" in output
    assert len(lines) <= 100


def test_a_warning_is_at_its_line_of_python(python):
    python("""import cg, torch
class Merge(torch.nn.Module):
    def forward(self, x):
        return x.reshape(x.shape[0], x.shape[2], 64)
(found,) = cg.torch.check(Merge(), (torch.ones(2, 4, 7, 16),), dynamic_shapes=({0: "batch", 2: "length"},))
assert (found.code, found.file, found.line) == ("reordering-reshape", __file__, 4), found
""")


def test_values_errors_and_ctrl_c(python):
    python("""import os, signal, threading
import cg, numpy as np, pytest, torch
program = cg.compile('''
schema Linear { weight: f32[2, 2], bias: f32[2] }
graph apply(p: [Linear; 2], x: f32[2]) { var y = x; for l in p { y = l.weight @ y + l.bias }; y }
graph same(x: tensor[..]) { (x, "text") }
graph spin() { var x = 0.0; while x >= 0 { x = 1 - x }; x }
contract Source { graph next() -> f32 }
graph draw(source: Source) { source.next() }
''')
net, x = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)), torch.ones(2, requires_grad=True)
np.testing.assert_allclose(program.call("apply", p=net.state_dict(), x=x), net(x).detach(), 1e-5, 1e-6)
for array in (np.arange(6, dtype=">i2").reshape(2, 3).T, np.zeros((0, 3), bool), np.complex64([1j])):
    assert (program.call("same", x=array)[0] == array).all()
assert program.call("same", x=torch.ones(1, dtype=torch.bfloat16))[0].dtype.name == "bfloat16"

class Broken:
    def next(self):
        raise LookupError
with pytest.raises(cg.Error) as raised:
    program.call("draw", source=cg.Component(Broken(), "Source"))
assert isinstance(raised.value.__cause__, LookupError) and raised.value.diagnostics[0].line == 7

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
with pytest.raises(KeyboardInterrupt):
    program.call("spin")
assert program.call("same", x=1)[1] == "text"
""")


def test_a_notebook(python):
    python(r"""import nbformat, time
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient
cells = ["let x = cast(arange(5), f32)\nsum(x)", "plot(x)", "graph f(a: f32[N]) { tanh(a) }\n:draw f", "x @ [1.0]"]
notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
NotebookClient(notebook, kernel_name="cg", allow_errors=True, timeout=60).execute()
total, plot, picture, mistake = (cell.outputs for cell in notebook.cells)
assert "10.0" in total[0].text and "image/png" in plot[0].data and "tanh" in picture[0].data["image/svg+xml"]
assert "shape-mismatch" in mistake[0].text and mistake[-1].output_type == "error"

manager, client = start_new_kernel(kernel_name="cg")
client.execute("var étape = 0.0", reply=True)
assert "softmax" in client.complete("étape + softm", reply=True)["content"]["matches"]
assert "graph softmax" in client.inspect("softmax([étape])", 3, reply=True)["content"]["data"]["text/plain"]
client.execute("while étape >= 0 { étape = 1 - étape }", stop_on_error=False)
time.sleep(1)
manager.interrupt_kernel()
assert client.get_shell_msg(timeout=30)["content"]["status"] == "error"
assert client.execute("étape", reply=True, timeout=30)["content"]["status"] == "ok"
manager.shutdown_kernel(now=True)
""")


def test_the_page_on_xla(python):
    python(script_of("xla.md"))


def test_a_jax_function_under_every_transformation(python):
    python("""import jax, jax.numpy as jnp
jax.config.update("jax_num_cpu_devices", 2)
import cg, numpy as np, pytest
program = cg.compile('''
schema Dense<I, O> { w: f32[I, O], b: f32[O] }
graph loss(p: Dense<I, O>, x: f32[B, I], y: i64[B]) { cross_entropy(tanh(x @ p.w + p.b), y) }
graph descend(g: Tangent<Dense<I, O>>, p: Dense<I, O>, rate: f32 = 0.5) { p - rate * g }
graph heads(x: f32[B, D], H: dim) { reshape(x, [B, H, D // H]) }
storage Logits: f32
graph best(x: [Logits[2]; 2]) { argmax(x[1]) }
graph millions(n: i64) { n * 1000000 }
graph positive(x: f32[N]) { x[x > 0] }
''')
loss, descend, heads, millions, positive = (
    cg.jax.function(program, name) for name in ("loss", "descend", "heads", "millions", "positive")
)
rng = np.random.default_rng(0)
p = {"w": rng.normal(size=(3, 4)).astype("f4"), "b": np.ones(4, "f4")}
x, y = rng.normal(size=(6, 3)).astype("f4"), np.arange(6) % 4

def reference(p, x, y):
    return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(jnp.tanh(x @ p["w"] + p["b"])), y[:, None], 1))

def assert_close(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, 1e-6), found, expected)

for transformed in (
    lambda f: f(p, x, y=y),
    lambda f: jax.jit(jax.value_and_grad(f, (0, 1)))(p, x, y),
    lambda f: jax.grad(lambda p: jnp.sum(jax.grad(f)(p, x, y)["w"] ** 2))(p),
    lambda f: jax.vmap(jax.grad(f), (None, 0, 0))(p, x[:, None], y[:, None]),
):
    assert_close(transformed(loss), transformed(reference))
slopes = jax.grad(reference, (0, 1))(p, x, y)
for kind in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
    mesh = jax.make_mesh((2,), ("batch",), (kind,))
    shards = jax.device_put((x, y), jax.NamedSharding(mesh, jax.P("batch")))
    assert_close(jax.jit(jax.grad(loss, (0, 1)))(p, *shards), slopes)
    assert "all-reduce" in jax.jit(loss).lower(p, *shards).compile().as_text()
specs = {"in_specs": (jax.P(), jax.P("batch"), jax.P("batch")), "out_specs": jax.P()}
by_hand = jax.shard_map(lambda *ports: jax.lax.pmean(loss(*ports), "batch"), mesh=mesh, **specs)
with jax.set_mesh(mesh):
    assert_close(jax.jit(jax.grad(by_hand))(p, *shards), slopes[0])

assert_close(jax.jit(descend)(slopes[0], p, 1), program.call("descend", g=slopes[0], p=p, rate=1))
assert jax.jit(heads, static_argnames="H")(x, H=3).shape == (6, 3, 1) and millions(3) == 3000000
for call, message in [
    (lambda: heads(x, 2), "D % H == 0"),
    (lambda: loss(p, x, y + 1), "out of bounds"),
    (lambda: jax.grad(loss)(p, x, y + 1), "out of bounds"),
    (lambda: millions(3000), "64 bits"),
    (lambda: millions(2**32), "64 bits"),
    (lambda: positive(x[0]), "XLA needs fixed sizes"),
]:
    with pytest.raises(cg.Error, match=message):
        call()
assert jnp.isnan(jax.jit(jax.grad(loss))(p, shards[0], shards[1] + 1)["b"]).all()
pair = (np.float32([1, 2]), np.float32([3, 4]))
assert cg.jax.function(program, "best")(pair) == program.call("best", x=pair) == 1
assert jnp.isnan(jax.jit(cg.jax.function(program, "loss", raises=False))(p, x, y + 1))
""")


def test_a_check_fails_a_compiled_call_on_one_device(python):
    python("""import cg, jax, numpy as np, pytest
pick = jax.jit(cg.jax.function(cg.compile("graph main(x: f32[N], i: i64) { x[i] }")))
assert pick(np.float32([1, 2]), 1) == 2
with pytest.raises(jax.errors.JaxRuntimeError, match="out of bounds"):
    pick(np.float32([1, 2]), 2).block_until_ready()
""")


def test_two_processes_train_as_cg_does(environment, cg):
    def losses(printed):
        return [float(it) for it in re.findall(r"^step \d+ loss (.*)", printed, re.MULTILINE)]

    example = ROOT / "examples" / "distributed.cg"
    command = ["python", example.with_suffix(".py"), "trained.npz"]
    printed = subprocess.check_output(command, env=environment, encoding="utf-8", timeout=600)
    assert len(losses(printed)) == 40 and losses(printed) == pytest.approx(losses(cg("run", example)), rel=1e-4)
    assert float(cg("run", example, "--graph", "accuracy", "--input", "model=trained.npz").split()[-1]) > 0.9
