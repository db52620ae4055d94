"""Every operation agrees with NumPy on random shapes, values and element types."""

import itertools
import operator

import numpy as np
from operations import (
    ALL,
    COMPLEX,
    FLOATS,
    INTS,
    NUMBERS,
    REALS,
    agrees,
    erf,
    logsumexp,
    named,
)


@agrees(rounds=4)
def test_functions(b):
    def add(name, reference, types, result=lambda t: t):
        t = b.pick(types)
        b.add(f"{name}(x)", reference, result(t), x=b.spiked(b.array(t, b.shape())))

    for name in ["exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh"]:
        add(name, getattr(np, name), FLOATS + COMPLEX)
    for name in ["floor", "ceil", "round"]:
        add(name, getattr(np, name), REALS)
    for name in ["abs", "real", "imag"]:
        add(
            name,
            getattr(np, name),
            NUMBERS,
            lambda t: {"c64": "f32", "c128": "f64"}.get(t, t),
        )
    for name in ["isnan", "isinf"]:
        add(name, getattr(np, name), NUMBERS, lambda _: "bool")
    for name, reference in [
        ("-", np.negative),
        ("+", np.positive),
        ("sign", np.sign),
        ("conj", np.conj),
    ]:
        add(name, reference, NUMBERS)
    add("rsqrt", lambda x: 1 / np.sqrt(x), FLOATS)
    add("erf", erf, FLOATS)
    add("~", np.invert, ["bool", *INTS])
    add("not ", np.logical_not, ["bool"])
    add("stop_gradient", np.copy, ALL)


@agrees(rounds=6)
def test_operators(b):
    def add(source, reference, types, result=None, right=(None, None)):
        t, shape = b.pick(types), b.shape()
        x, y = (
            b.array(t, b.stretchable(shape)),
            b.array(t, b.stretchable(shape), *right),
        )
        b.add(source, reference, result or t, x=x, y=y)

    for symbol, reference in [("+", np.add), ("-", np.subtract), ("*", np.multiply)]:
        add(f"x {symbol} y", reference, NUMBERS)
    add("x / y", np.divide, FLOATS + COMPLEX)
    for right in [(1, 9), (-9, -1)]:
        types = [t for t in REALS if right[0] > 0 or t[0] != "u"]
        add("x // y", np.floor_divide, types, right=right)
        add("x % y", np.mod, types, right=right)
    add("x ** y", np.power, NUMBERS, right=(0, 3))
    for symbol, name in [("&", "and_"), ("|", "or_"), ("^", "xor")]:
        add(f"x {symbol} y", getattr(operator, name), ["bool", *INTS])
    add("x << y", np.left_shift, INTS, right=(0, 7))
    add("x >> y", np.right_shift, INTS, right=(0, 7))
    add("x and y", np.logical_and, ["bool"])
    add("x or y", np.logical_or, ["bool"])
    for symbol, name in [
        ("<", "lt"),
        ("<=", "le"),
        (">", "gt"),
        (">=", "ge"),
        ("==", "eq"),
        ("!=", "ne"),
    ]:
        add(
            f"x {symbol} y",
            getattr(operator, name),
            ALL if name in ("eq", "ne") else ["bool", *REALS],
            "bool",
        )
    add("minimum(x, y)", np.minimum, REALS)
    add("maximum(x, y)", np.maximum, REALS)
    add("clip(x, 1, y)", lambda x, y: np.clip(x, 1, y), REALS)
    t, shape = b.pick(ALL), b.shape()
    c, x, y = (b.array(name, b.stretchable(shape)) for name in ("bool", t, t))
    b.add("where(c, x, y)", np.where, t, c=c, x=x, y=y)


@agrees(rounds=1)
def test_conversions(b):
    for source, target in itertools.product(ALL, ALL):
        x = b.array(source, b.shape(1, 2), 0, 100)
        reference = np.real if source in COMPLEX and target in REALS else np.copy
        b.add(f"cast(x, {target})", reference, target, x=x)
    for source, target in [
        ("f16", "f32"),
        ("u8", "i16"),
        ("i32", "f64"),
        ("bool", "u8"),
        ("f32", "c64"),
    ]:
        b.add(f"promote(x, {target})", np.copy, target, x=b.array(source, b.shape()))


@agrees(rounds=10)
def test_creation(b):
    t, shape = b.pick(ALL), b.shape()
    for name in ["zeros", "ones"]:
        b.add(
            f"{name}({list(shape)}, dtype = {t})",
            lambda name=name: getattr(np, name)(shape),
            t,
        )
        b.add(f"{name}_like(x)", getattr(np, f"{name}_like"), t, x=b.array(t, shape))
    b.add(
        "full(shape(x), v)",
        lambda x, v: np.full(x.shape, v),
        t,
        x=b.array("u8", shape),
        v=b.array(t, ()),
    )
    b.add(
        "zeros(s)",
        np.zeros,
        "f32",
        generic=False,
        data_sized=True,
        s=np.array(shape, np.int32),
    )
    start, stop, step = b.between(-9, 9), b.between(-9, 9), b.pick([-3, -1, 1, 2, 5])
    b.add(f"arange({start}, {stop}, {step})", lambda: np.arange(start, stop, step), "i64")
    b.add(
        f"arange({start}, {stop}, {step * 0.3})",
        lambda: np.arange(start, stop, step * 0.3),
        "f32",
    )
    b.add(
        f"arange(a, z, {step})",
        lambda a, z: np.arange(a, z, step),
        "i64",
        True,
        True,
        a=np.array(start),
        z=np.array(stop),
    )
    b.add(
        "arange(a, z, 0.5)",
        lambda a, z: np.arange(a, z, 0.5),
        "f64",
        True,
        True,
        a=b.array("f64", ()),
        z=b.array("f64", ()),
    )
    f, num, endpoint = b.pick(FLOATS), b.between(0, 9), b.flag()
    b.add(
        f"linspace({start}, {stop}, {num}{named(endpoint=endpoint)}, dtype = {f})",
        lambda: np.linspace(start, stop, num, endpoint),
        f,
    )
    rows, columns, k = b.between(0, 5), b.between(1, 5), b.between(-3, 3)
    b.add(f"eye({rows}, {columns}, {k}, dtype = {t})", lambda: np.eye(rows, columns, k), t)
    ids = b.array(b.pick(INTS), shape, 0, columns - 1)
    b.add(f"one_hot(ids, {columns})", lambda ids: np.eye(columns)[ids], "f32", ids=ids)


@agrees(rounds=10)
def test_reductions(b):
    def add(
        name,
        reference,
        types,
        result=None,
        empty=True,
        one_axis=False,
        bounds=(None, None),
    ):
        t, shape, keepdims = b.pick(types), b.shape(empty=empty), b.flag()
        axis = b.pick([None, b.axis(len(shape))] + [b.axes(len(shape))] * (not one_axis)) if shape else None
        options = {
            "axis": tuple(axis) if isinstance(axis, list) else axis,
            "keepdims": keepdims,
        }
        x = b.array(t, shape, *bounds)
        b.add(
            f"{name}(x{named(**options)})",
            lambda x: reference(x, **options),
            result or t,
            x=x if empty else b.spiked(x),
        )

    add("sum", np.sum, NUMBERS)
    add("sum", np.sum, ["bool"], "i64")
    add("prod", np.prod, REALS, bounds=(0.9, 1.1))
    add("mean", np.mean, FLOATS + COMPLEX)
    add("variance", np.var, FLOATS)
    add("logsumexp", logsumexp, FLOATS)
    add("logsumexp", logsumexp, FLOATS, empty=False)
    for name in ["any", "all"]:
        add(
            name,
            getattr(np, name),
            ["bool", "bool", "u8", "f32"],
            "bool",
            bounds=(0, 1),
        )
    for name in ["max", "min"]:
        add(name, getattr(np, name), ["bool", *REALS], empty=False)
        add(
            f"arg{name}",
            getattr(np, f"arg{name}"),
            REALS,
            "i64",
            empty=False,
            one_axis=True,
            bounds=(0, 3),
        )


@agrees(rounds=12)
def test_orders(b):
    t, shape = b.pick(REALS), b.shape(1)
    x, axis = b.spiked(b.array(t, shape, -4, 4)), b.axis(len(shape))
    either = b.pick([None, axis])
    b.add(f"cumsum(x{named(axis=either)})", lambda x: np.cumsum(x, either), t, x=x)
    b.add(f"sort(x, axis = {axis})", lambda x: np.sort(x, axis), t, x=x)
    b.add(
        f"sort(x, {axis}, descending = true)",
        lambda x: np.flip(np.sort(x, axis), axis),
        t,
        x=x,
    )
    b.add(
        f"argsort(x, axis = {axis})",
        lambda x: np.argsort(x, axis, kind="stable"),
        "i64",
        x=x,
    )
    b.add("nonzero(x)", np.argwhere, "i64", data_sized=True, x=x)
    x, k = b.array(t, shape, -4, 4), b.between(0, shape[-1])
    b.add(f"top_k(x, {k}).values", lambda x: np.flip(np.sort(x), -1)[..., :k], t, x=x)
    b.add(
        f"top_k(x, {k}).indices",
        lambda x: np.argsort(-x.astype(float), kind="stable")[..., :k],
        "i64",
        x=x,
    )


@agrees(rounds=12)
def test_shapes(b):
    t, shape = b.pick(ALL), b.shape(1)
    x, rank = b.array(t, shape), len(shape)
    axis, other, axes, new = b.axis(rank), b.axis(rank), b.axes(rank), b.axis(rank + 1)
    order, either = b.rng.permutation(rank).tolist(), b.pick([None, axis])

    def add(source, reference, generic=True, data_sized=False, **others):
        b.add(source, reference, t, generic, data_sized, x=x, **others)

    b.add("shape(x)", lambda x: np.array(x.shape), "i64", x=x)
    sizes = [shape[position] for position in order]
    opened = [-1, *sizes[1:]] if x.size else sizes
    add(f"reshape(x, {opened})", lambda x: x.reshape(opened), generic=x.size > 0)
    add("reshape(x, s)", np.reshape, False, True, s=np.array(opened))
    add("reshape(transpose(x), shape(x))", lambda x: x.T.reshape(x.shape))
    add(f"transpose(x, {order})", lambda x: x.transpose(order))
    add(f"swapaxes(x, {axis}, {other})", lambda x: x.swapaxes(axis, other))
    add(f"unsqueeze(x, {new})", lambda x: np.expand_dims(x, new))
    add("unsqueeze(x, [-1, 1])", lambda x: np.expand_dims(x, [-1, 1]))
    b.add(f"squeeze(x, {new})", lambda x: x.squeeze(new), t, x=np.expand_dims(x, new))
    add(f"flip(x, {axes})", lambda x: np.flip(x, axes))
    add("flip(x)", np.flip)
    longer = b.array(
        t,
        [b.between(0, 6) if position == axis % rank else size for position, size in enumerate(shape)],
    )
    add(
        f"concat([x, y, x], axis = {axis})",
        lambda x, y: np.concatenate([x, y, x], axis),
        y=longer,
    )
    add(
        f"stack((x, y), axis = {new})",
        lambda x, y: np.stack([x, y], new),
        y=b.array(t, shape),
    )
    parts = b.pick([count for count in (1, 2, 3, 5) if shape[axis] % count == 0])
    add(f"split(x, {parts}, {axis}).{parts - 1}", lambda x: np.split(x, parts, axis)[-1])
    cuts = sorted(b.between(0, shape[axis]) for _ in range(2))
    add(f"split(x, {cuts}, {axis}).1", lambda x: np.split(x, cuts, axis)[1])
    add(
        "broadcast_to(y, shape(x))",
        lambda x, y: np.broadcast_to(y, x.shape),
        y=b.array(t, b.stretchable(shape)),
    )
    reps = [b.between(0, 3) for _ in range(b.between(1, 3))]
    add(f"tile(x, {reps})", lambda x: np.tile(x, reps))
    add(
        f"repeat(x, {reps[0]}{named(axis=either)})",
        lambda x: np.repeat(x, reps[0], either),
    )
    counts = b.array("i32", [shape[axis]], 0, 3)
    add(
        f"repeat(x, n, {axis})",
        lambda x, n: np.repeat(x, n, axis),
        data_sized=True,
        n=counts,
    )
    low, high = ([b.between(0, 2) for _ in shape] for _ in range(2))
    add(
        f"pad(x, {low}, {high}, v)",
        lambda x, v: np.pad(x, list(zip(low, high)), constant_values=v),
        v=b.array(t, ()),
    )
    add("pad(x, 1, 0)", lambda x: np.pad(x, (1, 0)))
    k = b.between(-3, 3)
    for name in ["tril", "triu"]:
        b.add(
            f"{name}(x, {k})",
            lambda x, name=name: getattr(np, name)(x, k),
            t,
            x=b.array(t, b.shape(2)),
        )
    if x.size:
        size = shape[axis]
        ids = b.array(b.pick(INTS), b.shape(0, 2), -size, size - 1)
        add(
            f"take(x, ids{named(axis=either)})",
            lambda x, ids: np.take(x, ids.astype(int), either),
            ids=ids,
        )
        ids = b.array(
            "i64",
            [b.between(0, 4) if at == axis % rank else b.pick([n, 1]) for at, n in enumerate(shape)],
            -size,
            size - 1,
        )
        add(
            f"take_along_axis(x, ids, {axis})",
            lambda x, ids: np.take_along_axis(x, ids, axis),
            ids=ids,
        )


def random_slice(b, size):
    """One whose bounds are in range and in order, as text and as a value."""
    step = b.pick([None, 1, 2, 3, -1, -2])
    backwards = (step or 1) < 0
    if backwards and size == 0:
        return f"::{step}", slice(None, None, step)
    bounds = sorted((b.between(0, size - backwards) for _ in range(2)), reverse=backwards)
    start, stop = (b.pick([None, bound, bound - size if bound < size else bound]) for bound in bounds)
    return ":".join("" if part is None else str(part) for part in (start, stop, step)), slice(start, stop, step)


@agrees(rounds=120)
def test_indexing(b):
    t, shape = b.pick(ALL), b.shape(1)
    texts, keys, inputs = [], [], {}
    picked, has_mask, has_ellipsis, position = b.shape(1, 2), False, False, 0
    while position < len(shape) and b.between(0, 7):
        size, name, kind = (
            shape[position],
            f"i{position}_",
            b.pick(["at", "slice", "slice", "none", "...", "ids", "mask"]),
        )
        if kind == "none":
            text, key, width = "none", None, 0
        elif kind == "..." and not has_ellipsis:
            text, key, width, has_ellipsis = (
                "...",
                ...,
                b.between(0, len(shape) - position),
                True,
            )
        elif kind == "at" and size:
            key = b.between(-size, size - 1)
            text, width = str(key), 1
        elif kind == "ids" and size and not has_mask:
            key = inputs[name] = b.array(b.pick(["i64", "i32", "u8"]), b.stretchable(picked), 0, size - 1)
            text, width = name, 1
        elif kind == "mask" and not inputs:
            key = inputs[name] = b.array("bool", shape[position : position + b.between(1, 2)])
            text, width, has_mask = name, key.ndim, True
        else:
            (text, key), width = random_slice(b, size), 1
        texts.append(text)
        keys.append(key)
        position += width
    whole = [slice(None)] * (len(shape) - position) if has_ellipsis or not keys else []
    subscripts, key = ", ".join(texts + [":"] * len(whole)), (*keys, *whole)
    x = b.array(t, shape)
    b.add(f"x[{subscripts}]", lambda x, *_: x[key], t, data_sized=has_mask, x=x, **inputs)

    def updated(x, part, *_):
        x = x.copy()
        x[key] = part
        return x

    # Where positions repeat, which of several values is kept is NumPy's own affair.
    part = b.array(t, () if inputs else b.stretchable(x[key].shape))
    b.add(
        f"var y = x; y[{subscripts}] = part; y",
        updated,
        t,
        not part.ndim,
        x=x,
        part=part,
        **inputs,
    )


@agrees(rounds=30)
def test_products(b):
    t, batch = b.pick(NUMBERS), b.shape(0, 2)
    batch = tuple(min(size, 5) for size in batch)
    (m,), (k,), (n,) = b.shape(1, 1), b.shape(1, 1), b.shape(1, 1)
    left = b.pick([(k,), *[(*b.stretchable(batch), m, k)] * 3])
    right = b.pick([(k,), *[(*b.stretchable(batch), k, n)] * 3])
    b.add("x @ y", np.matmul, t, x=b.array(t, left, -1, 1), y=b.array(t, right, -1, 1))
    for _ in range(3):
        sizes = dict(zip("abcdE", b.shape(5, 5)))
        terms = ["".join(b.pick("abcdE") for _ in range(b.between(0, 3))) for _ in range(b.between(1, 4))]
        ellipsis = b.pick(["", "", "..."])
        letters = sorted(set("".join(terms)))
        output = "".join(b.rng.permutation(letters)[: b.between(0, len(letters))]) if letters else ""
        equation = ",".join(ellipsis + term for term in terms) + b.pick(["", *[f"->{output}{ellipsis}"] * 3])
        shapes = [(b.stretchable(batch) if ellipsis else ()) + tuple(map(sizes.get, term)) for term in terms]
        inputs = {name: b.array(t, shape, -1, 1) for name, shape in zip("wxyz", shapes)}
        b.add(
            f'einsum("{equation}", {", ".join(inputs)})',
            lambda *all, e=equation: np.einsum(e, *all),
            t,
            **inputs,
        )
