"""ONNX's structural operators agree with onnxruntime, in old opsets too, however much the solver is told.

ROUNDS=20 draws twenty times as many calls, and other ones.
"""

import math

import numpy as np
from onnx_cases import CONSTANT, ROUNDS, RUN_TIME, SYMBOLIC, UNRANKED, Cases, Setting, agrees, cg, ints

FLOATS = ["float32", "float32", "float64", "float16"]
NUMBERS = [*FLOATS, "int64", "int32", "int32", "uint8", "int8"]
ANY = [*NUMBERS, "bool"]
FAR = [2**63 - 1, -(2**63), 2**31 - 1, 1000]


def with_settings(c, since, op, x, outputs=1, **settings):
    """Adds a call whose lists are inputs from the opset `since`, and attributes before it."""
    lists = {name: value for name, value in settings.items() if name in ("axes", "starts", "ends", "split")}
    if c.opset < since:
        c.add(op, x, outputs=outputs, **settings)
    else:
        others = {name: value for name, value in settings.items() if name not in lists}
        c.add(op, x, *(None if it is None else ints(it) for it in lists.values()), outputs=outputs, **others)


@agrees(rounds=16)
def test_elementwise(c):
    t, shape = c.pick(NUMBERS), c.shape()
    a, b = c.array(t, c.stretching(shape), -9, 9), c.array(t, c.stretching(shape), -9, 9)
    divisor = np.where(b == 0, np.ones_like(b), b)
    c.add(c.pick(["Add", "Sub", "Mul"]), a, b)
    c.add(c.pick(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]), a, b)
    c.add("Div", a, divisor)
    c.add("Div", a, Setting(np.array(3, t)))
    c.add("Mod", a, divisor, fmod=1 if t in FLOATS else c.between(0, 1))
    base = c.array(c.pick(["float32", "int32", "int64"]), shape, 1, 4)
    c.add("Pow", base, c.array(c.pick(["float32", "int64"]) if c.opset >= 12 else base.dtype, b.shape, 0, 3))
    p, q = c.array("bool", c.stretching(shape)), c.array("bool", shape)
    c.add("Where", p, a, b)
    c.add(c.pick(["And", "Or", "Xor"]), p, q)
    c.add(c.pick(["BitwiseAnd", "BitwiseOr", "BitwiseXor"]), a, b)
    c.add(
        "BitShift",
        c.array("uint8", shape, 0, 255),
        c.array("uint8", b.shape, 0, 7),
        direction=c.pick(["LEFT", "RIGHT"]),
    )
    parts = [c.array(t, shape if c.opset < 8 else c.stretching(shape)) for _ in range(c.between(1, 3))]
    c.add(c.pick(["Sum", "Mean", "Max", "Min"]), *parts)
    c.add(c.pick(["Abs", "Neg", "Sign", "Relu"]), a)
    x = c.array(c.pick(FLOATS), shape, 0.1, 4)
    c.add(c.pick(["Exp", "Log", "Sqrt", "Reciprocal", "Sin", "Cos", "Tanh", "Erf", "Floor", "Ceil", "Round"]), x)
    c.add("Gelu", x, approximate=c.pick(["none", "tanh"]))
    c.add(
        "IsInf",
        np.array([1, np.inf, -np.inf, np.nan], "float32"),
        detect_negative=c.between(0, 1),
        detect_positive=c.between(0, 1),
    )
    low, high = c.maybe(c.between(0, 3)), c.maybe(c.between(1, 5))
    if c.opset < 11:
        c.add("Clip", x, min=low and float(low) or None, max=high and float(high))
    else:
        c.add("Clip", a, *(None if it is None else ints(it, t) for it in (low, high)))
    c.add("Cast", x, to=np.dtype(c.pick(ANY)))
    c.add("CastLike", x, c.array(c.pick(ANY), [1]))
    c.add("Dropout", x)


@agrees(rounds=32)
def test_layouts(c):
    t, shape = c.pick(ANY), c.shape(1)
    x, rank = c.array(t, shape, -99, 99), len(shape)
    c.add("Shape", x, start=c.maybe(c.between(-5, 5)), end=c.maybe(c.between(-5, 5)))
    c.add("Size", x)
    cut = c.between(0, rank)
    sizes = [*(c.pick([0, size]) for size in shape[:cut]), math.prod(shape[cut:]), 1]
    sizes[c.between(0, len(sizes) - 1)] = -1
    c.add("Reshape", x, ints(sizes))
    c.add("Flatten", x, axis=c.between(-rank if c.opset >= 11 else 0, rank))
    axes = c.axes(rank + 2, 2)
    with_settings(c, 13, "Unsqueeze", x, axes=axes)
    with_settings(c, 13, "Squeeze", np.expand_dims(x, axes), axes=c.maybe(axes))
    order = c.random.permutation(rank).tolist()
    c.add("Transpose", x, perm=order if c.mode == UNRANKED else c.maybe(order))
    axis = c.axis(rank)
    parts = [x.take(range(c.between(0, shape[axis])), axis) for _ in range(c.between(1, 3))]
    c.add("Concat", *parts, axis=axis)
    with_settings(
        c, 13, "Split", np.concatenate(parts, axis), len(parts), split=[it.shape[axis] for it in parts], axis=axis
    )
    uneven = c.opset >= 18 and shape[axis] > 1
    c.add("Split", np.concatenate([x] * (1 if uneven else 2), axis), outputs=2, axis=axis, num_outputs=2)
    indices = c.array(c.pick(["int32", "int64"]), c.shape()[:2], -shape[axis] if c.opset >= 11 else 0, shape[axis])
    c.add("Gather", x, Setting(indices) if c.mode == UNRANKED else c.pick([indices, Setting(indices)]), axis=axis)
    c.add("Expand", c.array(t, c.stretching(shape)), ints(c.stretching(shape)))
    c.add("Tile", x, ints(c.each(rank, 0, 3)))
    c.add("ConstantOfShape", ints(c.shape(0, 0)), value=c.maybe(c.array(t, [1])))
    kind = c.pick(["int64", "int32", "float32", "float64"])
    c.add("Range", ints(c.between(-5, 5), kind), ints(c.between(-9, 9), kind), ints(c.pick([-3, -1, 1, 1, 2.5]), kind))


@agrees(rounds=100)
def test_slices(c):
    shape = c.shape(1, 0)
    x, count = c.array(c.pick(ANY), shape, -99, 99), c.between(1, len(shape))
    starts, ends = ([c.pick([c.between(-6, 6), c.between(-2, 2), c.pick(FAR)]) for _ in range(count)] for _ in "se")
    axes = c.maybe(c.axes(len(shape), count))
    if c.opset < 10:
        c.add("Slice", x, starts=starts, ends=ends, axes=axes)
        return
    steps = c.maybe([c.pick([1, 2, 3, -1, -2]) for _ in range(count)])
    # onnxruntime takes these ends for the front when it steps back, which ONNX does not.
    ends = [min(end, 1000) if step < 0 else end for end, step in zip(ends, steps or [1] * count, strict=True)]
    c.add("Slice", x, ints(starts), ints(ends), axes and ints(axes), steps and ints(steps))


@agrees(rounds=60)
def test_pads(c):
    t, shape = c.pick(["float32", "float64", "int32"]), c.shape(1, 3)
    mode = c.pick(["constant", "edge", "reflect", "wrap"][: 4 if c.opset >= 19 else 3])
    axes = c.maybe(c.axes(len(shape), c.between(1, len(shape)))) if c.opset >= 18 and c.mode != UNRANKED else None
    x, pads = c.array(t, shape, -99, 99), c.each(2 * len(axes or shape), -1 if mode == "constant" else 0, 2)
    if c.opset < 11:
        c.add("Pad", x, pads=pads, mode=mode, value=c.maybe(1.5))
    else:
        c.add("Pad", x, ints(pads), c.maybe(ints(7, t)), axes and ints(axes), mode=mode)


@agrees(rounds=60)
def test_reductions(c):
    kind = c.pick(["Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
    t = c.pick(FLOATS if "Log" in kind else [*FLOATS, "int32", "int64"])
    shape = c.shape(1, 0 if kind in ("Sum", "Prod", "Max", "Min") and c.opset >= 18 and t == "float32" else 1)
    x, rank = c.array(t, shape, 0.1 if "Log" in kind else -1.5, 1.5), len(shape)
    axes, keepdims = c.maybe(c.axes(rank, c.between(1, rank))), c.maybe(0)
    with_settings(
        c,
        13 if kind == "Sum" else 18,
        f"Reduce{kind}",
        x,
        axes=axes,
        keepdims=keepdims,
        noop_with_empty_axes=c.maybe(1),
    )
    ties = c.array("int32", c.shape(rank)[:rank], 0, 3).astype("float32")
    c.add(c.pick(["ArgMax", "ArgMin"]), ties, axis=c.axis(rank), keepdims=keepdims, select_last_index=c.maybe(1))
    c.add(c.pick(["Softmax", "LogSoftmax", "Hardmax"]), ties, axis=c.axis(rank))


@agrees(rounds=24)
def test_products_and_norms(c):
    t, batch, (m, k, n) = c.pick(FLOATS[:3]), c.shape()[:2], c.each(3, 1, 4)
    right = [*c.stretching(batch), k, n] if c.mode == UNRANKED else c.pick([[*c.stretching(batch), k, n], [k]])
    left = [*c.stretching(batch), m, k] if c.mode == UNRANKED else c.pick([[*c.stretching(batch), m, k], [k]])
    c.add("MatMul", c.array(t, left), c.array(t, right))
    flip_a, flip_b, bias = c.between(0, 1), c.between(0, 1), c.array(t, c.stretching([m, n]))
    a, b = c.array(t, [k, m] if flip_a else [m, k]), c.array(t, [n, k] if flip_b else [k, n])
    bias = c.maybe(bias) if c.opset >= 11 else bias
    c.add("Gemm", a, b, bias, transA=flip_a, transB=flip_b, alpha=c.maybe(0.5), beta=c.pick([None, 0.0, 2.0]))
    shape = c.shape(2, 2)
    x, axis = c.array(t, shape), c.axis(len(shape))
    scale, bias = c.array(t, shape[axis:]), c.maybe(c.array(t, shape[axis:]))
    c.add("LayerNormalization", x, scale, bias, axis=axis, epsilon=c.maybe(0.1), outputs=c.pick([1, 3]))
    spatial, training = c.pick([1, 0]) if c.opset < 9 else 1, int(c.opset >= 14 and c.pick([True, False]))
    statistics = [c.array(t, shape[1:2] if spatial else shape[1:], 0.5, 2) for _ in range(4)]
    c.add("BatchNormalization", x, *statistics, spatial=spatial, training_mode=training, outputs=1 + 2 * training)


def window(c, axes, taps, dilates):
    auto_pad = c.pick([None, None, "VALID", "SAME_UPPER", "SAME_LOWER"])
    # onnxruntime pads wrongly where a window is dilated, or is narrower than its stride.
    is_same = auto_pad in ("SAME_UPPER", "SAME_LOWER")
    return {
        "auto_pad": auto_pad,
        "strides": c.maybe([c.between(1, size if is_same else 3) for size in taps]),
        "dilations": c.maybe(c.each(axes, 1, 2)) if dilates and not is_same else None,
        "pads": None if auto_pad else c.maybe([c.between(0, size - 1) for size in taps * 2]),
    }


@agrees(rounds=45, modes=[CONSTANT, SYMBOLIC, RUN_TIME])
def test_convolutions(c):
    axes, group = c.between(1, 3), c.between(1, 2)
    taps, (batch, taken, given) = c.each(axes, 1, 3), c.each(3, 1, 2)
    x, bias = (
        c.array("float32", [batch, taken * group, *c.each(axes, 5, 8)]),
        c.maybe(c.array("float32", [given * group])),
    )
    settings = {"group": group, "kernel_shape": c.maybe(taps), **window(c, axes, taps, True)}
    c.add("Conv", x, c.array("float32", [given * group, taken, *taps]), bias, **settings)
    strides = settings["strides"] or [1] * axes
    if not settings["auto_pad"] and not settings["pads"] and c.pick([True, False]):
        settings["output_shape"] = [(size - 1) * step + 1 for size, step in zip(x.shape[2:], strides, strict=True)]
    elif "SAME" not in (settings["auto_pad"] or ""):
        settings["output_padding"] = c.maybe([c.between(0, step - 1) for step in strides])
    c.add("ConvTranspose", x, c.array("float32", [taken * group, given, *taps]), bias, **settings)


@agrees(rounds=48)
def test_pools(c):
    axes = c.between(1, 3)
    x, taps = c.array("float32", [*c.each(2, 1, 2), *c.each(axes, 5, 8)]), c.each(axes, 1, 3)
    settings = {"kernel_shape": taps, "ceil_mode": c.maybe(1), **window(c, axes, taps, True)}
    outputs = c.between(1, 2) if c.opset >= 8 else 1
    c.add("MaxPool", x, **settings, outputs=outputs, storage_order=c.maybe(1))
    # There onnxruntime differs from ONNX's node tests, which cg follows.
    is_disputed = settings["ceil_mode"] and settings.get("dilations")
    c.add("AveragePool", x, **settings, count_include_pad=None if is_disputed else c.maybe(1))
    c.add("LpPool", x, **settings, p=c.maybe(c.between(1, 3)))
    c.add(c.pick(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]), x, p=c.maybe(3))
    positions = c.random.permutation(x.size).reshape(x.shape)
    c.add("MaxUnpool", x, positions, kernel_shape=taps, strides=c.each(axes, 1, 2))


def arithmetic(c, depth):
    """A random `i64[2]` that is computed from the sizes `s`."""
    if depth == 0:
        return c.pick(["s", "s", "onnx.Gather(s, [1, 0])", str(c.each(2, -4, 4))])
    a, b, divisor = arithmetic(c, depth - 1), arithmetic(c, c.between(0, depth - 1)), c.pick([1, 2, 3, -2])
    scaled = f"onnx.{c.pick(['Mul', 'Div', 'Add'])}(onnx.Cast({a}, to = f32), {c.pick([0.5, 1.5, 3.0, -0.25, 0.3])})"
    return c.pick(
        [
            f"onnx.{c.pick(['Add', 'Sub', 'Sub', 'Mul', 'Min', 'Max'])}({a}, {b})",
            f"onnx.{c.pick(['Neg', 'Abs', 'Sign'])}({a})",
            f"onnx.Div({a}, {divisor})",
            f"onnx.Mod({a}, {divisor}, fmod = {c.between(0, 1)})",
            f"onnx.Where(onnx.{c.pick(['Equal', 'Less'])}({a}, {divisor}), {b}, s)",
            f"onnx.Cast(onnx.{c.pick(['Floor', 'Ceil', 'Identity'])}({scaled}), to = i64)",
        ]
    )


def test_what_is_followed_is_what_the_run_finds(tmp_path):
    c, lines = Cases(tmp_path, ROUNDS), []
    for index in range(60 * ROUNDS):
        # Brackets take their scalars from the solver, where it follows them.
        body = (
            f"let v = {arithmetic(c, c.between(1, 3))}\n"
            f"let part = onnx.Slice(x, v[:1], v[1:], [0], [{c.pick([1, 1, 2, -1, -2])}])\n"
            f"concat([[v[0], v[1]], shape(part), reshape(part, [prod(shape(part))]), onnx.Range(v[0], v[1], {c.pick([1, 2, -3])})])"
        )
        lines.append(f"""
graph followed_{index}(x: i64[H, W]) -> i64[?] {{ let s = onnx.Shape(x)\n{body} }}
graph found_{index}(x: i64[?, ?], s: i64[2]) -> i64[?] {{ {body} }}
test "{index}" {{
    for i in range(24) {{
        let x = reshape(arange((i // 4) * (i % 4)), [i // 4, i % 4]) as i64[?, ?]
        assert(followed_{index}(x) == found_{index}(x, shape(x)))
    }}
}}""")
    (tmp_path / "cases.cg").write_text("".join(lines))
    cg("test", tmp_path / "cases.cg")
