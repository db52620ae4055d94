"""Linear algebra, Fourier transforms, statistics and the rarer functions agree with NumPy."""

import numpy as np
from operations import FLOATS, INTS, agrees, named

WIDE = ["f32", "f64"]
COMPLEX_OF = {"f32": "c64", "f64": "c128"}


def regular(b, t, batch, rows, columns):
    """Matrices whose singular values are apart from zero and from each other."""
    ladder = np.eye(rows, columns) * (4 + 3 * np.arange(columns))
    return (b.array("f64", (*batch, rows, columns), -0.4, 0.4) + ladder).astype(b.array(t, ()).dtype)


@agrees(rounds=4)
def test_trigonometry(b):
    ranges = {"arcsin": (-1, 1), "arccos": (-1, 1), "arctanh": (-0.9, 0.9), "arccosh": (1, 9), "tan": (-1.4, 1.4)}
    for name in [*ranges, "arctan", "sinh", "cosh", "arcsinh", "log2", "log10"]:
        t = b.pick(FLOATS)
        b.add(f"{name}(x)", getattr(np, name), t, x=b.spiked(b.array(t, b.shape(), *ranges.get(name, (-3, 3)))))
    t, shape = b.pick(FLOATS), b.shape()
    b.add("arctan2(y, x)", np.arctan2, t, y=b.spiked(b.array(t, shape)), x=b.spiked(b.array(t, b.stretchable(shape))))
    digits = b.between(-1, 3)
    b.add(f"round(x, {digits})", lambda x: np.round(x, digits), "f64", x=b.array("f64", b.shape(), -99, 99))
    x = b.spiked(b.array("f64", shape))
    y = np.asarray(x * (1 + b.array("f64", shape, 0, 2e-5)))
    b.add("isclose(x, y)", np.isclose, "bool", x=x, y=y)


@agrees(rounds=6)
def test_statistics(b):
    t, shape = b.pick(WIDE), b.shape(1, 3, empty=False)
    axis, keepdims, share = b.pick([None, b.axis(len(shape))]), b.flag(), b.pick([0.0, 0.25, 1.0, [0.5, 0.125]])
    x, how = b.array(t, shape), {"axis": axis, "keepdims": keepdims}
    b.add(f"std(x{named(**how)})", lambda x: np.std(x, **how), t, x=x)
    gaps = np.where(b.rng.random(shape) < 0.1, np.nan, x).astype(x.dtype)
    b.add(f"median(x{named(**how)})", lambda x: np.median(x, **how), t, x=gaps)
    b.add(f"quantile(x, {share}{named(**how)})", lambda x: np.quantile(x, share, **how), t, x=x)
    b.add(f"cumprod(x{named(axis=axis)})", lambda x: np.cumprod(x, axis), t, x=b.array(t, shape, -1.2, 1.2))
    bins = b.between(1, 6)
    b.add(f"histogram(x, {bins}).counts", lambda x: np.histogram(x, bins)[0], "i64", x=x)
    b.add(f"histogram(x, {bins}, [-1, 2]).edges", lambda x: np.histogram(x, bins, (-1, 2))[1], t, x=x)
    b.add("histogram(x, [-2.0, 0.0, 0.5]).counts", lambda x: np.histogram(x, [-2, 0, 0.5])[0], "i64", x=x)

    i, side = b.pick(INTS[:4]), b.pick(["left", "right"])
    few = b.array(i, (b.pick([1, 5, 33]),), 0, 6)
    b.add("bincount(x)", np.bincount, "i64", data_sized=True, x=few)
    b.add("bincount(x, w)", np.bincount, t, data_sized=True, x=few, w=b.array(t, few.shape))
    b.add("unique(x)", np.unique, i, data_sized=True, x=b.array(i, shape, 0, 6))
    counts = "unique(x, return_counts = true).counts"
    b.add(counts, lambda x: np.unique(x, return_counts=True)[1], "i64", data_sized=True, x=few)
    b.add("unique(x, return_inverse = true).inverse", lambda x: np.unique(x, return_inverse=True)[1], "i64", x=few)
    wanted = b.array(i, shape, -1, 7)
    b.add(
        f"searchsorted(a, v{named(side=side)})",
        lambda a, v: np.searchsorted(a, v, side),
        "i64",
        a=np.sort(few),
        v=wanted,
    )


@agrees(rounds=6)
def test_arrangements(b):
    t, shape = b.pick(WIDE + INTS), b.shape(1, 3, empty=False)
    x, shift, axis = b.array(t, shape, 0, 9), b.between(-9, 9), b.axis(len(shape))
    along = b.pick([None, axis])
    b.add(f"roll(x, {shift}{named(axis=along)})", lambda x: np.roll(x, shift, along), t, x=x)
    b.add("flatten(x)", np.ravel, t, x=x)
    mode, widths = b.pick(["edge", "reflect", "symmetric", "wrap"]), b.rng.integers(0, 5, (len(shape), 2))
    low, high = widths.T.tolist()
    b.add(f"pad(x, {low}, {high}{named(mode=mode)})", lambda x: np.pad(x, widths, mode), t, x=x)
    u, v = (b.array(t, b.shape(1, 1), 0, 9) for _ in range(2))
    indexing, part = b.pick(["xy", "ij"]), b.between(0, 1)
    grid = f"meshgrid(u, v{named(indexing=indexing)}).{part}"
    b.add(grid, lambda u, v: np.meshgrid(u, v, indexing=indexing)[part], t, u=u, v=v)
    b.add("outer(u, v)", np.outer, t, u=u, v=v)
    k, matrix = b.between(-2, 2), b.array(t, b.shape(2, 2), 0, 9)
    b.add(f"diag(u, {k})", lambda u: np.diag(u, k), t, u=u)
    b.add(f"diag(m, {k})", lambda m: np.diag(m, k), t, m=matrix)
    b.add(f"trace(m, {k})", lambda m: np.trace(m, k), t, m=matrix)

    def put(x, at, values):
        x = x.copy()
        np.put_along_axis(x, at, values, axis)
        return x

    at = np.argsort(b.rng.random(shape), axis)
    b.add(f"put_along_axis(x, at, v, {axis})", put, t, x=x, at=at, v=b.array(t, shape, 0, 9))


@agrees(rounds=5)
def test_linear_algebra(b):
    t, batch, m, n = b.pick(WIDE), b.shape(0, 2)[:1], b.between(1, 6), b.between(1, 6)
    square, oblong = regular(b, t, batch, n, n), regular(b, t, batch, m, n)
    symmetric = (square + square.swapaxes(-1, -2)) / 2
    la = np.linalg
    b.add("solve(a, y)", la.solve, t, a=square, y=b.array(t, b.pick([(n,), (*batch, n, m), (n, m)])))
    b.add("lstsq(a, y)", lambda a, y: la.lstsq(a, y)[0], t, a=regular(b, t, (), m, n), y=b.array(t, (m,)))
    for name in ["inv", "det"]:
        b.add(f"{name}(a)", getattr(la, name), t, a=b.pick([square, -square]))
    b.add("pinv(a)", la.pinv, t, a=oblong)
    b.add("cholesky(a)", la.cholesky, t, a=symmetric)
    for part in range(2):
        b.add(f"slogdet(a).{part}", lambda a, part=part: la.slogdet(a)[part], t, a=square[..., ::-1].copy())
        b.add(f"qr(a).{part}", lambda a, part=part: la.qr(a)[part], t, a=b.pick([oblong, -oblong]))
        # The sign of each vector is arbitrary.
        b.add(f"abs(eigh(a).{part})", lambda a, part=part: abs(la.eigh(a)[part]), t, a=square)
    for part in range(3):
        b.add(f"abs(svd(a).{part})", lambda a, part=part: abs(la.svd(a, full_matrices=False)[part]), t, a=oblong)
    order = b.pick([0, 1, 2, 3, np.inf, -np.inf])
    b.add(f"norm(a, {order}, axis = -1)", lambda a: la.norm(a, order, axis=-1), t, a=oblong)
    b.add("norm(a)", la.norm, t, a=oblong)


@agrees(rounds=6)
def test_fourier(b):
    t, shape = b.pick(WIDE), b.shape(1, 3, empty=False)
    how = {"n": b.pick([None, 2, 5, 12]), "axis": b.axis(len(shape))}
    for name, takes, gives in [
        ("fft", b.pick([t, COMPLEX_OF[t]]), COMPLEX_OF[t]),
        ("ifft", COMPLEX_OF[t], COMPLEX_OF[t]),
        ("rfft", t, COMPLEX_OF[t]),
        ("irfft", COMPLEX_OF[t], t),
    ]:
        if name != "irfft" or how["n"] or shape[how["axis"]] > 1:
            reference = getattr(np.fft, name)
            b.add(f"{name}(x{named(**how)})", lambda x, f=reference: f(x, **how), gives, x=b.array(takes, shape))
