"""ONNX's composite operators agree with onnxruntime, in old opsets too, however much the solver is told.

ROUNDS=20 draws twenty times as many calls, and other ones.
"""

import math

import numpy as np
from onnx_cases import CONSTANT, RUN_TIME, SYMBOLIC, Setting, agrees, ints

F32 = "float32"
RANKED = (CONSTANT, SYMBOLIC, RUN_TIME)


def floats(values):
    return Setting(np.array(values, F32))


def flag(c):
    return c.between(0, 1)


@agrees(rounds=4)
def test_activations(c):
    x = c.array(F32, c.shape())
    for op in ("Tan", "Atan", "Sinh", "Cosh", "Asinh", "Softplus", "Softsign", "Mish", "HardSwish"):
        c.add(op, x)
    for op in ("Asin", "Acos", "Atanh"):
        c.add(op, c.array(F32, x.shape, -1, 1))
    c.add("Acosh", c.array(F32, x.shape, 1, 1e10))
    for op in ("LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "HardSigmoid", "Shrink"):
        c.add(op, x, alpha=c.maybe(0.7), beta=c.maybe(0.3), gamma=c.maybe(2.0), bias=c.maybe(0.2), lambd=c.maybe(1.5))
    c.add("PRelu", x, c.array(F32, c.stretching(x.shape)))


@agrees(rounds=8)
def test_normalizations(c):
    x = c.array(F32, [c.between(1, 2), 4, *c.each(2, 2, 3)])
    scale, bias = c.array(F32, [4]), c.array(F32, [4])
    c.add("InstanceNormalization", x, scale, bias, epsilon=c.maybe(0.1))
    c.add("LRN", x, size=c.pick([1, 3, 5]), alpha=0.5, beta=c.maybe(0.5), bias=c.maybe(2.0))
    c.add("LpNormalization", x, axis=c.axis(4), p=c.between(1, 2))
    c.add("MeanVarianceNormalization", x, axes=c.maybe([2, 3]))
    labels = c.array("int64", [x.shape[0], *x.shape[2:]], 0, 4)
    loss = {"reduction": c.pick(["none", "sum", "mean"]), "ignore_index": c.maybe(1)}
    c.add("SoftmaxCrossEntropyLoss", x, labels, c.maybe(abs(scale)), outputs=2, **loss)
    c.opset = 23
    c.add("GroupNormalization", x, scale, bias, num_groups=c.pick([1, 2, 4]))
    axis = c.between(-3, -1)
    c.add("RMSNormalization", x, c.array(F32, x.shape[axis:]), axis=axis)


@agrees(rounds=12, modes=RANKED)
def test_resize(c):
    x = c.array(F32, [c.between(1, 2), c.between(1, 2), *c.each(2, 2, 7)])
    factors = [1, 1, *(c.pick([1, 1.5, 2, 3]) for _ in range(2))]
    mode = c.pick(["nearest", "linear"])
    if c.opset < 9:
        c.add("Upsample", x, scales=[float(it) for it in factors], mode=mode)
    elif c.opset == 9:
        c.add("Upsample", x, floats(factors), mode=mode)
    factors[2] = c.pick([0.5, 0.75, 2.5])
    opset, c.opset = max(c.opset, 11), 10
    c.add("Resize", x, floats(factors), mode=mode)
    c.opset, mode = opset, c.pick(["nearest", "linear", "cubic"])
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    transforms += ["tf_half_pixel_for_nn"] * (opset < 13) + ["half_pixel_symmetric"] * (opset >= 19)
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": c.pick(transforms),
        "nearest_mode": c.pick(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "exclude_outside": flag(c) if mode == "cubic" else None,
        "cubic_coeff_a": c.maybe(-0.5),
    }
    absent, sizes = floats([]) if opset < 13 else None, ints([*x.shape[:2], *c.each(2, 1, 9)])
    c.add("Resize", x, absent, floats(factors), **attributes)
    c.add("Resize", x, absent, absent, sizes, **attributes)
    # onnxruntime does not crop an axis that keeps its size.
    roi, sizes = floats([0, 0, 0.1, -0.2, 1, 1, 0.83, 0.9]), ints([*x.shape[:2], *c.each(2, 8, 11)])
    c.add("Resize", x, roi, absent, sizes, mode="linear", coordinate_transformation_mode="tf_crop_and_resize")


@agrees(rounds=4, modes=[CONSTANT, RUN_TIME])
def test_nearest_ties(c):
    c.opset = 19
    for transform in ["half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]:
        for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
            # An even size and an odd one put some coordinates just on a pixel, or halfway between two.
            x, size = np.arange(2 * c.between(3, 15), dtype=F32), c.pick([6, 13, 19, 26])
            c.add(
                "Resize", x, None, None, ints([size]), coordinate_transformation_mode=transform, nearest_mode=rounding
            )


@agrees(rounds=9, modes=RANKED)
def test_recurrent(c):
    steps, batch, width, hidden = c.each(4, 1, 3)
    direction = c.pick(["forward", "reverse", "bidirectional"])
    ways = 1 + (direction == "bidirectional")
    x, lengths = c.array(F32, [steps, batch, width]), c.maybe(c.array("int32", [batch], 1, steps + 1))
    for op, gates, roles in [("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)]:
        w, r = (c.array(F32, [ways, gates * hidden, size], -1, 1) for size in (width, hidden))
        inputs = [x, w, r, c.maybe(c.array(F32, [ways, 2 * gates * hidden], -1, 1)), lengths]
        inputs += [c.maybe(c.array(F32, [ways, batch, hidden], -1, 1)) for _ in range(1 + (op == "LSTM"))]
        inputs += [c.maybe(c.array(F32, [ways, 3 * hidden], -1, 1))] * (op == "LSTM")
        names = c.maybe([c.pick(["Sigmoid", "Tanh", "HardSigmoid", "Softsign"]) for _ in range(ways * roles)])
        slopes = [0.3, 0.1, 0.4, 0.2, 0.5, 0.6][: ways * roles] if names else None
        if op == "RNN" and names:
            slopes = slopes[:1] * ways
        c.add(
            op,
            *inputs,
            outputs=2 + (op == "LSTM"),
            hidden_size=hidden,
            direction=direction,
            activations=names,
            activation_alpha=slopes,
            activation_beta=slopes,
            clip=c.maybe(0.8),
            linear_before_reset=flag(c),
            input_forget=flag(c),
        )


@agrees(rounds=6, modes=RANKED)
def test_quantization(c):
    c.opset = max(c.opset, 10)
    t, x = c.pick(["uint8", "int8"]), c.array(F32, c.shape(least_rank=2), -40, 40)
    axis = c.axis(x.ndim)
    each = [x.shape[axis]] if c.opset >= 13 and flag(c) else []
    scale, zero = c.array(F32, each, 0.1, 1), c.array(t, each, -50, 50)
    c.add("QuantizeLinear", x, scale, zero, axis=axis)
    c.add("DequantizeLinear", c.array(t, x.shape, -128, 127), scale, c.maybe(zero), axis=axis)
    c.add("DynamicQuantizeLinear", x, outputs=3)

    def quantized(shape, each=()):
        return c.array("uint8", shape, 0, 256), c.array(F32, each, 0.01, 0.02), c.array("uint8", each, 100, 150)

    depth = c.pick([3, 1100])
    a, b = quantized([2, 3, depth]), quantized([depth, 4], c.pick([[], [4]]))
    y = c.array(F32, [], 0.2, 0.9), c.array("uint8", [], 100, 150)
    c.add("MatMulInteger", a[0], b[0], c.maybe(a[2]), c.maybe(b[2]))
    c.add("QLinearMatMul", *a, *b, *y)
    image, weight = quantized([2, 4, 5, 4]), quantized([6, 2, 3, 2])
    window = {"group": 2, "pads": c.each(4, 0, 1), "strides": c.each(2, 1, 2)}
    c.add("ConvInteger", image[0], weight[0], c.maybe(image[2]), c.maybe(weight[2]), **window)
    c.add("QLinearConv", *image, *weight, *y, c.maybe(c.array("int32", [6], -99, 99)), **window)


@agrees(rounds=9, modes=RANKED)
def test_positions(c):
    t = c.pick([F32, F32, "int64"])
    x = c.array(t, c.shape(least_rank=1))
    axis, least = c.axis(x.ndim), -1 if c.opset >= 11 else 0
    size = x.shape[axis]
    part = [c.between(1, it) for it in x.shape]
    c.add("GatherElements", x, c.array("int32", part, least * size, size), axis=axis)
    reduction = c.pick(["none", "add", "mul", "max", "min"][: 1 + 2 * (c.opset >= 16) + 2 * (c.opset >= 18)])
    distinct = np.argsort(c.array(F32, part), axis)
    indices = distinct if reduction == "none" else c.array("int64", part, least * size, size)
    c.add(
        "ScatterElements" if c.opset >= 11 else "Scatter", x, indices, c.array(t, part), axis=axis, reduction=reduction
    )
    depth = c.between(1, x.ndim)
    rows = np.stack([c.array("int64", [1 if reduction == "none" else 5], -it, it) for it in x.shape[:depth]], -1)
    # The width of the rows decides the rank, so a name for it would leave that open.
    rows = Setting(rows)
    c.add("GatherND", x, rows)
    c.add("ScatterND", x, rows, c.array(t, [len(rows.value), *x.shape[depth:]]), reduction=reduction)
    if c.opset >= 12 and x.ndim > 1:
        c.add("GatherND", x, Setting(c.array("int64", [x.shape[0], 3, 1], 0, x.shape[1])), batch_dims=1)
    k = c.between(1, size)
    c.add("TopK", x, ints([k]) if c.opset >= 10 else None, outputs=2, axis=axis, k=k, largest=flag(c))
    c.add("CumSum", x, ints(axis, "int32"), exclusive=flag(c), reverse=flag(c))
    c.add("OneHot", indices, ints(size), c.array(F32, [2]), axis=axis)
    lines = c.array(t, [3, 2, 2])
    c.add("ReverseSequence", lines, c.array("int64", [2], 1, 4))
    c.add("Trilu", lines, c.maybe(ints(c.between(-2, 2))), upper=flag(c))
    c.add("EyeLike", c.array(F32, c.each(2, 1, 4)), k=c.between(-1, 1))
    c.add("Det", c.array(F32, [2, size, size]))
    c.add("Einsum", c.array(F32, [2, 3, size]), c.array(F32, [size, 2]), equation="...j,jk->...k")


@agrees(rounds=8, modes=[RUN_TIME])
def test_sizes_from_data(c):
    c.opset = max(c.opset, 11)
    x = c.array("int64", c.shape(least_rank=1), 0, 2)
    axis = c.axis(x.ndim)
    c.add("NonZero", x)
    c.add("Compress", x, c.array("bool", [c.between(1, x.shape[axis])]), axis=c.maybe(axis))
    c.add("Unique", x, outputs=4, axis=c.maybe(axis), sorted=flag(c))
    limits = ints([c.between(1, 20)]), floats([0.2]), c.maybe(floats([0.3]))
    boxes, scores = c.array(F32, [2, 20, 4], 0, 1), c.array(F32, [2, 3, 20], 0, 1)
    c.add("NonMaxSuppression", boxes, scores, *limits, center_point_box=flag(c))


@agrees(rounds=6, modes=RANKED)
def test_images(c):
    x = c.array(F32, [2, 4, *(2 * it for it in c.each(2, 1, 3))])
    c.add("DepthToSpace", x, blocksize=2, mode=c.pick(["DCR", "CRD"]))
    c.add("SpaceToDepth", x, blocksize=2)
    c.add("CenterCropPad", x, ints(c.each(2, 1, 7)), axes=[-1, 2])
    rois = np.sort(c.array(F32, [3, 2, 2], -2, 12), 1).reshape(3, 4)
    c.add("MaxRoiPool", x, np.concatenate([np.ones([3, 1], F32), rois], 1), pooled_shape=[2, 3], spatial_scale=0.5)
    pooling = {"output_height": 2, "output_width": 3, "sampling_ratio": c.between(0, 2), "spatial_scale": 0.5}
    c.add("RoiAlign", x, rois, c.array("int64", [3], 0, 2), mode=c.pick(["avg", "max"]), **pooling)
    c.opset = max(c.opset, 16)
    mode = c.pick(["nearest", *(["linear", "cubic"] if c.opset >= 20 else ["bilinear", "bicubic"])])
    padding = c.pick(["zeros", "border", "reflection"])
    c.add("GridSample", x, c.array(F32, [2, 3, 2, 2], -2, 2), mode=mode, padding_mode=padding, align_corners=flag(c))
    c.opset, axes = 22, c.between(2, 3)
    c.add("AffineGrid", c.array(F32, [2, axes, axes + 1]), ints([2, 1, *c.each(axes, 2, 4)]), align_corners=flag(c))
    window = {"pads": c.each(4, 0, 1), "strides": c.each(2, 1, 2)}
    counts = [(x.shape[2 + i] + sum(window["pads"][i::2]) - 2) // window["strides"][i] + 1 for i in range(2)]
    c.add("Col2Im", c.array(F32, [2, 8, math.prod(counts)]), ints(x.shape[2:]), ints([2, 2]), **window)
    weights = c.array(F32, [2, 2, 2, 2]), c.array(F32, [2, 16, *counts], -2, 2), c.maybe(c.array(F32, [2]))
    c.add("DeformConv", x, *weights, c.maybe(c.array(F32, [2, 8, *counts])), group=2, offset_group=2, **window)


@agrees(rounds=6, modes=RANKED)
def test_signals(c):
    c.opset = max(c.opset, 17)
    x = c.array("float64", [2, c.pick([6, 7, 1100]), c.between(1, 2)])
    inverse = flag(c)
    sides = {"inverse": inverse, "onesided": flag(c) if x.shape[2] == 1 and not inverse else 0}
    c.add("DFT", x, c.maybe(ints(x.shape[1] + 3)), ints(1) if c.opset >= 20 else None, **sides)
    c.add("STFT", c.array(F32, [2, 20, 1]), ints(3), c.maybe(c.array(F32, [8])), ints(8), onesided=flag(c))
    c.add(c.pick(["HannWindow", "HammingWindow", "BlackmanWindow"]), ints(c.between(2, 9)), periodic=flag(c))
    c.add("MelWeightMatrix", ints(c.between(3, 9)), ints(64), ints(16000), floats(20), floats(7600))


@agrees(rounds=6, modes=RANKED)
def test_attention(c):
    c.opset = 23
    q, (k, v) = c.array(F32, [2, 4, 3, 4], -1, 1), (c.array(F32, [2, 2, 3, 4], -1, 1) for _ in range(2))
    past = c.pick([[], [c.array(F32, [2, 2, 2, 4], -1, 1) for _ in range(2)]])
    mask = c.maybe(c.array(F32, [3, 5 if past else 3]))
    c.add("Attention", q, k, v, mask, *past, outputs=3 if past else 1, is_causal=flag(c), scale=c.maybe(0.3))
    caches, positions = (c.array(F32, [6, 2]) for _ in range(2)), c.array("int64", [2, 3], 0, 6)
    c.add("RotaryEmbedding", q, *caches, positions, interleaved=flag(c))
