"""What `cg export` writes as StableHLO gives cg's numbers: in XLA at fixed sizes, and in IREE at any."""

import json
import os
import re
import subprocess
from functools import partial

import numpy as np
import pytest
import test_export
from binary import run_in
from engines import iree, xla
from operations import cg
from published import install
from safetensors.numpy import load_file
from test_export import DEFAULT, GUARDED, REPOSITORY, SEED, SIZED, SIZED_PLAIN, TABLES


class Exported(test_export.Exported):
    def __init__(self, program, engine, *flags):
        self.program, self.path = program, program.with_suffix(".mlir")
        cg("export", program, "-o", self.path, *flags)
        self.text = self.path.read_text(encoding="utf-8")
        head = self.text[: self.text.index("\n  ) {")]
        self.inputs, self.outputs = (re.findall(r'cg\.name = "(.*?)"', part) for part in head.split(") -> ("))
        beside = re.search(r'cg\.weights = "(.*?)"', head)
        self.weights = load_file(self.path.with_name(beside[1])) if beside else {}
        self.function = engine(self.text)

    def run(self, inputs):
        given = self.weights | inputs
        return dict(zip(self.outputs, self.function([given[name] for name in self.inputs]), strict=True))


def export(folder, engine, source, **sizes):
    (folder / "model.cg").write_text(source, encoding="utf-8")
    return Exported(folder / "model.cg", engine, *(f"--dim={name}={size}" for name, size in sizes.items()))


def has_fixed_sizes(case):
    """Whether no size is read from the inputs' elements."""
    return not case.data_sized and not ("[" in case.source and any(it.dtype == bool for it in case.inputs.values()))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("table", TABLES)
def test_every_operation(table, tmp_path):
    cases = list(filter(has_fixed_sizes, test_export.numpy_cases(table, DEFAULT)))
    found = test_export.numpy_faults(partial(export, tmp_path, xla), cases, named=False)
    assert not found, "\n".join(found)


def test_every_derivative(tmp_path):
    """In f64, with the second derivatives."""
    items, cases = test_export.derivative_cases()
    cases = [
        case for case in cases if not re.search(r"arange\(a|unique|\[\w+ > 0\]|until|break|quantile|for j", case[1])
    ]
    assert len(cases) > 100
    found = test_export.derivative_faults(partial(export, tmp_path, xla), items, cases, "f64")
    assert not found, "\n".join(found)


# The data decide a size, or the number of steps that a gradient keeps.
LOOSE = r"\?|(?<!v)\[\w+(\[:, 0\])? > 0\]|nonzero|break|while"


def test_control_flow_and_lists_at_fixed_sizes(tmp_path):
    plain, differentiated = ([it for it in bodies if not re.search(LOOSE, it)] for bodies in (SIZED_PLAIN, SIZED))
    plain += [it for it in SIZED if re.search("break|while", it)]
    found = test_export.sized_faults(partial(export, tmp_path, xla, N=5, M=3), plain, differentiated, [(5, 3)])
    assert not found, "\n".join(found)


# IREE fails on a module that has them all, and gives wrong results through some branches and loops.
DIFFERENTIATED = r"reshape|cumsum|x\[::2|x\[x > 0|var v = z|pad|attention\(z, z|conv"
PLAIN = r"var seen|var parts|x \+ normal|var h = y; for row|if sum\(x\)|var rows"


@pytest.mark.parametrize("body", [it for it in SIZED_PLAIN + SIZED if re.match(f"{DIFFERENTIATED}|{PLAIN}", it)])
def test_one_module_serves_every_size(body, tmp_path):
    bodies = ([body], []) if re.match(PLAIN, body) else ([], [body])
    found = test_export.sized_faults(partial(export, tmp_path, iree), *bodies, [(1, 1), (1, 4), (5, 3)])
    assert not found, "\n".join(found)


@pytest.fixture(scope="module")
def random_program(tmp_path_factory):
    """The generator that the optimiser is tested with."""
    folder, generator = tmp_path_factory.mktemp("generator"), REPOSITORY / "repl/tests/cg/optimiser/programs.rs"
    (folder / "main.rs").write_text(f"""#[path = {json.dumps(str(generator))}] mod programs;
        fn main() {{
            let seed: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
            let kind = [programs::Kind::Rounded, programs::Kind::Exact("f32")][seed as usize % 2];
            print!("{{}}", programs::program(seed, kind));
        }}""")
    subprocess.run(["rustc", "--edition=2024", folder / "main.rs", "-o", folder / "main"], check=True)
    return lambda seed: subprocess.check_output([folder / "main", str(seed)], encoding="utf-8")


def is_wrong(folder):
    return run_in(folder, "check", "model.cg").returncode


@pytest.mark.parametrize("seed", range(SEED, SEED + 2 * int(os.environ.get("CG_ROUNDS", "1"))))
def test_random_programs(seed, random_program, tmp_path):
    graphs = re.sub(
        r"@allow\(unreached-gradient\)\ntest .*?\n}\n|print\([^\n]*", "", random_program(seed), flags=re.DOTALL
    )
    # A risk that is sure to fail at these sizes would be an error in every graph.
    graphs = re.sub(r"let _\w+ = .*\[n \+ .*shape.*", "", graphs)
    rng, compared = np.random.default_rng(seed), 0
    inputs = {
        name: rng.uniform(-1, 1, shape).astype("f4") for name, shape in {"x": [3, 4], "v": [4], "w": [4, 4]}.items()
    }
    for number in range(graphs.count("\ngraph g")):
        main = "@allow(unreached-gradient)\ngraph main(x: f32[3, 4], v: f32[4], w: f32[4, 4], n: i64)"
        call, inputs["n"] = f"let y = g{number}(x, v, w, n)", rng.integers(4, size=())
        np.savez(tmp_path / "in.npz", **inputs)
        for results in ("(y, grad(sum(y * y), x), grad(sum(y), w))", "y"):
            (tmp_path / "model.cg").write_text(f"{graphs}{main} {{ {call}; {results} }}\n", encoding="utf-8")
            exported = run_in(tmp_path, "export", "model.cg", "-o", "model.mlir")
            if exported.returncode == 0 and "XLA cannot" not in exported.stderr:
                break
        else:
            assert exported.returncode == 0 or "error[unsupported]" in exported.stderr or is_wrong(tmp_path)
            continue
        model, compared = Exported(tmp_path / "model.cg", xla), compared + 1
        if run_in(tmp_path, "run", "model.cg", "--inputs", "in.npz").returncode:
            assert all(np.isnan(result).all() for result in model.run(inputs).values()), number
        else:
            assert not model.faults(inputs, 2e-3), number
    assert compared >= 8


PORTS = "x: f32[N], y: f32[N], i: i64, n: i64[2]"


# Where onnxruntime would fail by itself.
CHECKED = GUARDED + [
    ("let _unread = zeros(n - i + 1); x", {"i": 3}, "negative"),
    ("let _unread = reshape(x, n - i + [2, 1]); x", {"i": 1}, "number of elements"),
    ("let _unread = (x as f32[..]) * (y[: i + 1] as f32[..]); x", {"i": 1}, "do not broadcast"),
]


@pytest.mark.parametrize(("body", "changes", "name"), CHECKED, ids=[row[0] for row in CHECKED])
def test_a_failed_check_spoils_every_result(body, changes, name, tmp_path):
    source = f"graph body({PORTS}) {{ {body} }}\ngraph main({PORTS}) {{ (y, i, body(x, y, i, n)) }}"
    is_loose = {"x", "y"} & changes.keys() or ":i" in body
    model = export(tmp_path, iree, source) if is_loose else export(tmp_path, xla, source, N=3)
    good = {"x": np.array([1, 2, 3], "f4"), "y": np.array([1, 2, 3], "f4"), "i": np.array(2), "n": np.array([1, 4])}
    assert not model.faults(good)
    spoiled = model.run(good | {port: np.array(value, good[port].dtype) for port, value in changes.items()})
    assert np.isnan(spoiled["result.0"]).all() and spoiled["result.1"] == np.iinfo(np.int64).min
    warning = run_in(tmp_path, "export", "model.cg", "-o", "model.mlir").stderr
    assert re.search(f"model.cg:[12]: .*({re.escape(name)}|for a list)", warning)


def tokens(batch, length):
    ids = np.random.default_rng(SEED).integers(1000, 20000, [batch, length])
    mask = (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}


def images(*shape):
    return {"images": np.random.default_rng(SEED).normal(size=shape).astype("f4")}


@pytest.mark.parametrize(
    ("example", "engine", "sizes", "calls"),
    [
        ("minilm.cg", xla, "B=3 T=20", [tokens(3, 20)]),
        ("minilm.cg", iree, "", [tokens(1, 1), tokens(3, 20)]),
        ("resnet.cg", xla, "B=2 H=97 W=130", [images(2, 3, 97, 130)]),
        ("resnet.cg", iree, "H=32 W=32", [images(1, 3, 32, 32), images(3, 3, 32, 32)]),
    ],
)
def test_published_models(example, engine, sizes, calls, tmp_path):
    install(example, tmp_path)
    model = Exported(tmp_path / example, engine, *(f"--dim={size}" for size in sizes.split()))
    assert set(model.inputs[: -len(calls[0])]) == model.weights.keys() != set()
    assert not any(model.faults(it, 1e-3) for it in calls)


DECODER = """
let (table, mix) = (normal([50, 32], seed = 1), normal([32, 50], seed = 2))
graph main(prompt: i64[T], seed: i64) requires T > 0 {
    var tokens: i64[?] = prompt
    for step in range(8) {
        let seen = table[tokens]
        let scores = (softmax(seen @ seen[-1]) @ seen) @ mix
        let next = argmax(scores + 8 * uniform([50], seed = seed + step))
        if next == 0 { break }
        tokens = concat([tokens, [next]])
    }
    tokens
}
"""


def test_a_decoding_loop_of_any_length(tmp_path):
    model = export(tmp_path, iree, DECODER)
    assert not any(model.faults({"prompt": np.arange(count) + 3, "seed": np.array(count)}) for count in (1, 2, 7))


def test_a_decoding_loop_with_a_buffer(tmp_path):
    source = """
    let (table, mix) = (normal([50, 32], seed = 1), normal([32, 50], seed = 2))
    graph main(prompt: i64[3], most: i64) {
        var tokens = pad(prompt, [0], [9])
        for step in range(3, most) {
            let seen = table[tokens]
            let scores = where(arange(12) < step, seen @ seen[step - 1], -inf)
            tokens[step] = argmax((softmax(scores) @ seen) @ mix + 8 * uniform([50], seed = step))
            if tokens[step] == 0 { return tokens }
        }
        tokens
    }
    """
    model = export(tmp_path, xla, source)
    assert not any(model.faults({"prompt": np.arange(3) + most, "most": np.array(most)}) for most in (0, 5, 12))


@pytest.mark.parametrize(("engine", "sizes", "counts"), [(xla, {"B": 5}, [5]), (iree, {}, [1, 5])])
def test_a_training_step(engine, sizes, counts, tmp_path):
    source = """
    import "std/nn"
    import "std/optim"
    graph main(model: nn.Mlp<3, 4, 2>, x: f32[B, 3], y: i64[B]) {
        let loss = cross_entropy(model.forward(x), y)
        (loss, optim.new_adam(model, rate = 0.1).step(model, grad(loss, model)))
    }
    """
    model, rng = export(tmp_path, engine, source, **sizes), np.random.default_rng(SEED)
    for count in counts:
        shapes = {"model.hidden.w": [3, 4], "model.hidden.b": [4], "model.out.w": [4, 2], "model.out.b": [2]}
        inputs = {name: rng.normal(size=shape).astype("f4") for name, shape in (shapes | {"x": [count, 3]}).items()}
        assert model.inputs == [*inputs, "y"] and not model.faults({**inputs, "y": np.arange(count) % 2})
