"""Gradients, pushforwards and Hessian-vector products agree with JAX."""

import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

jax.config.update("jax_enable_x64", True)

DRIVER = """
let p: Model = load("p.safetensors")
let v: Model = load("v.safetensors")
let y = loss(p)
let first = grad(y, p)
save("out.safetensors", (y = y, first = first, pushed = jvp(y, p, tangent(v)), second = jvp(first, p, tangent(v))))
"""


def mlp(p):
    hidden = jax.nn.relu(p["x"] @ p["w1"] + p["b1"])
    logits = jnp.tanh(hidden @ p["w2"]) @ p["w3"] + p["b3"]
    return -jnp.mean(jax.nn.log_softmax(logits)[jnp.arange(48), jnp.arange(48) % 10])


MLP = """
let hidden = relu(p.x @ p.w1 + p.b1)
cross_entropy(tanh(hidden @ p.w2) @ p.w3 + p.b3, arange(48) % 10)
"""


def convolution(p):
    conv = jax.lax.conv_general_dilated
    h = conv(p["x"], p["w1"], (1, 1), [(1, 1)] * 2) + p["b1"][:, None, None]
    windows = jax.nn.silu(h).reshape(4, 8, 7, 2, 6, 2)
    h = conv(
        windows.max(axis=(3, 5)),
        p["w2"],
        (2, 1),
        [(2, 2), (0, 0)],
        rhs_dilation=(1, 2),
        feature_group_count=2,
    )
    return jnp.sum(jnp.sin(h[:, :, :4].reshape(4, 6, 2, 2, 1, 2).mean(axis=(3, 5))))


CONVOLUTION = """
let h = conv(p.x, p.w1, p.b1, padding = 1) |> silu |> max_pool(2)
sum(sin(conv(h, p.w2, stride = [2, 1], padding = [2, 0], dilation = [1, 2], groups = 2) |> avg_pool(2)))
"""


def attention(p):
    def heads(w):
        return (h @ w).reshape(2, 9, 4, 8).transpose(0, 2, 1, 3)

    h = jax.nn.standardize(p["x"], epsilon=1e-5) * p["scale"] + p["bias"]
    scores = heads(p["q"]) @ heads(p["k"]).swapaxes(-1, -2) / 8**0.5
    weights = jax.nn.softmax(jnp.where(np.tri(9, dtype=bool), scores, -jnp.inf))
    mixed = (weights @ heads(p["v"])).transpose(0, 2, 1, 3).reshape(2, 9, 32)
    return jnp.mean(jax.nn.gelu(p["x"] + mixed @ p["o"], approximate=False) ** 2)


ATTENTION = """
let h = layer_norm(p.x, p.scale, p.bias)
let q = transpose(reshape(h @ p.q, [2, 9, 4, 8]), [0, 2, 1, 3])
let k = transpose(reshape(h @ p.k, [2, 9, 4, 8]), [0, 2, 1, 3])
let v = transpose(reshape(h @ p.v, [2, 9, 4, 8]), [0, 2, 1, 3])
let mixed = reshape(transpose(attention(q, k, v, causal = true), [0, 2, 1, 3]), [2, 9, 32])
mean(gelu(p.x + mixed @ p.o) ** 2)
"""


def algebra(p):
    la, a, b = jnp.linalg, p["a"] + 2 * jnp.eye(5), p["b"]
    gram = a @ a.T
    (values, vectors), (u, s, vh), (q, r) = la.eigh(gram), la.svd(b, full_matrices=False), la.qr(b)
    parts = [la.solve(a, b), la.inv(a), la.det(a) / 32, la.slogdet(gram)[1], la.cholesky(gram), values, vectors**2]
    parts += [s, u @ vh, q, r, la.lstsq(b, a)[0], la.norm(b), jnp.trace(a) * jnp.outer(jnp.diag(a), s)]
    return sum(jnp.sum(jnp.sin(part)) for part in parts)


ALGEBRA = """
let (a, b) = (p.a + 2 * eye(5), p.b)
let gram = a @ transpose(a)
let (values, vectors) = eigh(gram)
let (u, s, vh) = svd(b)
let (q, r) = qr(b)
let all = concat([
    flatten(solve(a, b)), flatten(inv(a)), [det(a) / 32, slogdet(gram).logabsdet, norm(b)], flatten(cholesky(gram)),
    values, flatten(vectors ** 2), s, flatten(u @ vh), flatten(q), flatten(r), flatten(lstsq(b, a)),
    flatten(trace(a) * outer(diag(a), s)),
])
sum(sin(all))
"""


def signal(p):
    x, k = p["x"], p["k"]
    filtered = jnp.fft.irfft(jnp.fft.rfft(x) * jnp.conj(jnp.fft.rfft(k, 12)))
    parts = [filtered, jnp.abs(jnp.fft.ifft(jnp.fft.fft(x, axis=0) ** 2)), jnp.cumprod(x + 1, 1), jnp.roll(x, 5, 1) * x]
    parts += [jnp.std(x, 1), jnp.median(x, 1), jnp.quantile(x, 0.3, 0), jnp.pad(x, [(0, 1), (2, 3)], "reflect")]
    parts += [jnp.arctan2(x, filtered), jnp.tan(k), jnp.arcsin(k / 2), jnp.arccos(k / 2), jnp.arctan(k), jnp.sinh(k)]
    parts += [jnp.cosh(k), jnp.arcsinh(k), jnp.arccosh(k + 3), jnp.arctanh(k / 2), jnp.log2(k + 2), jnp.log10(k + 2)]
    parts += [jax.nn.softplus(x), jax.nn.leaky_relu(x), jax.nn.elu(x), jax.image.resize(x, (6, 24), "linear")]
    return sum(jnp.sum(jnp.sin(part)) for part in parts)


SIGNAL = """
let (x, k) = (p.x, p.k)
let filtered = irfft(rfft(x) * conj(rfft(k, 12)))
let all = concat([
    flatten(filtered), flatten(abs(ifft(fft(x, axis = 0) ** 2))), flatten(cumprod(x + 1, axis = 1)),
    flatten(roll(x, 5, axis = 1) * x), std(x, axis = 1), median(x, axis = 1), quantile(x, 0.3, axis = 0),
    flatten(pad(x, [0, 2], [1, 3], mode = "reflect")), flatten(atan2(x, filtered)), tan(k), asin(k / 2), acos(k / 2),
    atan(k), sinh(k), cosh(k), asinh(k), acosh(k + 3), atanh(k / 2), log2(k + 2), log10(k + 2),
    flatten([softplus(x), leaky_relu(x), elu(x)] |> stack), flatten(resize(x[none, none], [6, 24], mode = "linear")),
])
sum(sin(all))
"""


def each_example(p):
    slopes = jax.vmap(jax.grad(lambda w, x: jnp.sum(jnp.tanh(x @ w) ** 2)), (None, 0))(p["w"], p["x"])
    return jnp.sum(jnp.sqrt(jnp.sum(slopes**2, (1, 2))))


EACH_EXAMPLE = "sum([norm(grad(sum(tanh(x @ p.w) ** 2), p.w)) for x in p.x])"

MODELS = {
    "algebra": (algebra, ALGEBRA, {"a": [5, 5], "b": [5, 3]}),
    "signal": (signal, SIGNAL, {"x": [3, 12], "k": [5]}),
    "each example": (each_example, EACH_EXAMPLE, {"x": [7, 4], "w": [4, 3]}),
    "mlp": (
        mlp,
        MLP,
        {
            "x": [48, 20],
            "w1": [20, 40],
            "b1": [40],
            "w2": [40, 24],
            "w3": [24, 10],
            "b3": [10],
        },
    ),
    "convolution": (
        convolution,
        CONVOLUTION,
        {"x": [4, 3, 14, 12], "w1": [8, 3, 3, 3], "b1": [8], "w2": [6, 4, 3, 3]},
    ),
    "attention": (
        attention,
        ATTENTION,
        {"x": [2, 9, 32], "scale": [32], "bias": [32]} | {w: [32, 32] for w in "qkvo"},
    ),
}


@pytest.mark.parametrize("flags", [[], ["--no-opt", "--reference-kernels"]], ids=["fast", "reference"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f32", 1e-4), ("f64", 1e-11)])
@pytest.mark.parametrize("model", MODELS)
def test_derivatives(tmp_path, model, dtype, tolerance, flags):
    loss, body, shapes = MODELS[model]
    random = np.random.default_rng(0)

    def sample(name):
        arrays = {key: 0.3 * random.normal(size=shape) for key, shape in shapes.items()}
        arrays = {key: it.astype(f"float{dtype[1:]}") for key, it in arrays.items()}
        save_file(arrays, tmp_path / f"{name}.safetensors")
        return {key: jnp.asarray(it, "float64") for key, it in arrays.items()}

    p, v = sample("p"), sample("v")
    slots = ", ".join(f"{key}: {dtype}{shape}" for key, shape in shapes.items())
    script = tmp_path / "model.cg"
    script.write_text(f"schema Model {{ {slots} }}\ngraph loss(p: Model) {{{body}}}\n{DRIVER}")
    subprocess.run([os.environ["CG"], "run", str(script), *flags], check=True)

    (y, first), (pushed, second) = jax.jvp(jax.value_and_grad(loss), (p,), (v,))
    expected = {"y": y, "pushed": pushed}
    for key in shapes:
        expected |= {f"first.{key}": first[key], f"second.{key}": second[key]}
    found = load_file(tmp_path / "out.safetensors")
    assert found.keys() == expected.keys()
    for key, wanted in expected.items():
        atol = tolerance * float(jnp.abs(wanted).max())
        np.testing.assert_allclose(found[key], wanted, tolerance, atol, err_msg=key)
