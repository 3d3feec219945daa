"""Each mapped op on cpu:0, against what TensorFlow's own kernel gives."""

# Arguments read best as keywords, and a run of op names as one string.
# ruff: noqa: C408, SIM905

import functools
import math
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from mortise.tensorflow import devices

F32, F64, I32, I64 = np.float32, np.float64, np.int32, np.int64
FLOATS = [F32, F64]
NUMBERS = [*FLOATS, I32, I64]
HALVES = [np.float16, tf.bfloat16.as_numpy_dtype]
NARROW = [np.int8, np.int16, np.uint8]
ANY = [*NUMBERS, np.bool_, *NARROW, *HALVES]
EDGES = F32([-np.inf, -7, -1, -0.0, 0, 0.5, 6, 7, np.inf, np.nan])
RANDOM = np.random.default_rng(8)


def values(*shape, dtype=F32):
    """Both signs, and no zero in a signed dtype."""
    sizes = RANDOM.uniform(1, 9, shape)
    signs = RANDOM.choice([-1, 1], shape)
    if dtype == np.bool_:
        return np.asarray(signs > 0)
    return np.asarray(sizes if dtype == np.uint8 else sizes * signs).astype(dtype)


def arithmetic():
    comparisons = "Equal NotEqual Less LessEqual Greater GreaterEqual"
    for op in f"Add AddV2 Sub Mul Div Minimum Maximum {comparisons}".split():
        for t in NUMBERS + NARROW:
            yield op, dict(x=values(4, 1, 3, dtype=t), y=values(5, 1, dtype=t))
    for op in ["FloorDiv", "FloorMod", "Mod", "TruncateMod"]:
        for t in NUMBERS:
            yield op, dict(x=values(9, 1, dtype=t) * t(3), y=values(9, dtype=t))
        yield op, dict(x=I32([[-(2**31)], [2**31 - 1], [0]]), y=I32([3, -3]))
    for t in NARROW:
        yield "Mul", dict(x=t([100, 127]), y=t([100, 3]))
        yield "FloorDiv", dict(x=values(9, 1, dtype=t), y=values(9, dtype=t))
    yield "Pow", dict(x=EDGES[:, None], y=EDGES)
    yield "Pow", dict(x=np.abs(values(3, 1)), y=values(4) / 4)
    for op in f"AddV2 Sub Mul RealDiv DivNoNan MulNoNan {comparisons}".split():
        yield op, dict(x=EDGES[:, None], y=EDGES)
    for op in ["Minimum", "Maximum", "SquaredDifference"]:
        yield op, dict(x=EDGES[:, None], y=EDGES)
    yield "TruncateDiv", dict(x=I32([7, -7, 7]), y=I32([2, 2, -2]))
    for op in ["Equal", "NotEqual", "LogicalAnd", "LogicalOr"]:
        yield op, dict(x=[[True], [False]], y=[True, False])
    yield "LogicalNot", dict(x=[True, False])
    yield "AddN", dict(inputs=[values(2, 3)])
    yield "AddN", dict(inputs=[values(2, 3, dtype=I64) for _ in range(3)])
    for op in (
        "Neg Abs Sign Square Reciprocal Exp Log Sqrt Rsqrt Tanh Sigmoid Log1p Expm1 "
        "Sin Cos Erf Floor Ceil Round Rint IsFinite IsInf IsNan"
    ).split():
        yield op, dict(x=np.abs(values(2, 3)))
        yield op, dict(x=EDGES)
        yield op, dict(x=values(2, 0))
        yield op, dict(x=np.abs(values(2, 3, dtype=F64)))
    yield "Round", dict(x=F32([-2.5, -1.5, 0.5, 1.5, 2.5]))
    yield "Erfc", dict(x=values(20) / 3)
    yield "Erfc", dict(x=EDGES)
    for op in ["Neg", "Abs", "Sign", "Square"]:
        yield op, dict(x=I32([-(2**31), -3, 0, 4]))
    for op in "ReciprocalGrad SqrtGrad RsqrtGrad TanhGrad SigmoidGrad".split():
        for t in FLOATS:
            yield op, dict(y=values(2, 3, dtype=t), dy=values(2, 3, dtype=t))
    for op in ["Relu", "Relu6"]:
        yield op, dict(features=EDGES)
        yield op, dict(features=I32([-1, 0, 3, 9]))
        yield op + "Grad", dict(gradients=values(9), features=EDGES[:9])
    for op in ["Elu", "Selu", "Softplus", "Softsign"]:
        yield op, dict(features=values(20) / 3)
        yield op, dict(features=EDGES)
        yield op, dict(features=values(20, dtype=F64))
        second = "outputs" if op.endswith("lu") else "features"
        yield op + "Grad", {"gradients": values(20), second: values(20) / 9}
    for alpha in [0.1, 3.0]:
        yield "LeakyRelu", dict(features=EDGES, alpha=alpha)
        yield "LeakyReluGrad", dict(gradients=values(10), features=EDGES, alpha=alpha)
    for shape in [(), (3,), (3, 3)]:
        where = values(*shape, dtype=np.bool_)
        yield "Select", dict(condition=where, x=values(3, 3), y=values(3, 3))
        yield "SelectV2", dict(condition=where, t=values(2, 1, 1), e=values(3))
    for source in ANY:
        for target in ANY:
            yield "Cast", dict(x=np.abs(values(5, dtype=source)), DstT=target)
    yield "Cast", dict(x=F32([-2.7, 2.7]), DstT=I32)
    yield "Cast", dict(x=I64([-1, 2**40 + 5]), DstT=np.uint8)


def reductions():
    for axis in [1, [-1, 0], I64([[0], [1]]), I32([])]:
        for keep in [False, True]:
            over = dict(axis=axis, keep_dims=keep)
            for op in ["Sum", "Mean", "Max", "Min", "Prod"]:
                for t in [F32, I32, np.int8]:
                    yield op, dict(input=values(3, 4, 2, dtype=t), **over)
            for op in ["Any", "All"]:
                yield op, dict(input=values(2, 2, 9, dtype=np.bool_), **over)
    for op in ["Sum", "Mean", "Max", "Min", "Prod"]:
        yield op, dict(input=values(0, 2), axis=0)
    for op in ["Max", "Min"]:
        yield op, dict(input=I32([[-(2**31), 0], [5, 2**31 - 1]]), axis=0)
        yield op, dict(input=values(0, 2, dtype=I32), axis=0)
    for op in ["Any", "All"]:
        yield op, dict(input=values(0, 2, dtype=np.bool_), axis=0)
    for op in ["ArgMax", "ArgMin"]:
        yield op, dict(input=values(3, 4), dimension=-1)
        ties = I32([[2, -(2**31), 2, -(2**31)]])
        yield op, dict(input=ties, dimension=1, output_type=I32)
        for t in [np.uint8, np.int8]:
            yield op, dict(input=I32([[5, 0, 255, 128, 127]]).astype(t), dimension=1)
    yield "L2Loss", dict(t=values(3, 4))
    for exclusive, reverse in [(False, False), (False, True), (True, False)]:
        for t, axis in [(F32, 1), (I64, -3), (np.int16, 2)]:
            how = dict(axis=axis, exclusive=exclusive, reverse=reverse)
            yield "Cumsum", dict(x=values(2, 3, 4, dtype=t), **how)
    yield "TopKV2", dict(input=values(3, 9), k=4)
    yield "TopKV2", dict(input=values(2, 40, dtype=I32), k=30, index_type=I64)
    yield "TopKV2", dict(input=values(3), k=0)


def layers():
    for a, b in [(False, False), (False, True), (True, False), (True, True)]:
        left, right = (3, 2) if a else (2, 3), (4, 3) if b else (3, 4)
        for t in NUMBERS:
            x, y = values(*left, dtype=t), values(*right, dtype=t)
            yield "MatMul", dict(a=x, b=y, transpose_a=a, transpose_b=b)
        flags = dict(adj_x=a, adj_y=b)
        yield "BatchMatMul", dict(x=values(2, *left), y=values(2, *right), **flags)
        spread = dict(x=values(2, 1, *left), y=values(3, *right), **flags)
        yield "BatchMatMulV2", spread
        yield "BatchMatMulV3", dict(spread, Tout=F32)
        x, y = (I32(spread[key] * 14).astype(np.int8) for key in "xy")
        yield "BatchMatMulV3", dict(x=x, y=y, Tout=I32, **flags)
    for equation, *shapes in [
        ("bthd,bshd->bhts", (2, 3, 4, 5), (2, 6, 4, 5)),
        ("abc,cde->abde", (2, 3, 4), (4, 5, 2)),
        ("...ij,...jk->...ki", (3, 1, 2, 4), (5, 4, 3)),
        ("i...,j->j...", (2, 3, 4), (5,)),
        ("ab,cb->", (2, 3), (4, 3)),
        (",a->a", (), (3,)),
        ("ab,bc->ac", (2, 0), (0, 3)),
        ("a...b->b...", (2, 3, 4)),
    ]:
        inputs = [values(*shape) / 9 for shape in shapes]
        yield "Einsum", dict(inputs=inputs, equation=equation)
    yield "MatMul", dict(a=values(2, 0), b=values(0, 3))
    for layout, channels in [("NHWC", 5), ("NCHW", 3)]:
        x = values(2, 3, 4, 5)
        yield "BiasAdd", dict(value=x, bias=values(channels), data_format=layout)
        yield "BiasAddGrad", dict(out_backprop=x, data_format=layout)
    for op in ["Softmax", "LogSoftmax"]:
        yield op, dict(logits=values(2, 3, 4))
        yield op, dict(logits=F64([1000, 0, -np.inf]))
    logits = values(3, 4)
    soft = np.abs(values(3, 4)) / 20
    yield "SoftmaxCrossEntropyWithLogits", dict(features=logits, labels=soft)
    for t in [I32, I64]:
        labels = t([3, 0, 1])
        yield (
            "SparseSoftmaxCrossEntropyWithLogits",
            dict(features=logits, labels=labels),
        )


def windows():
    x, w = values(2, 7, 6, 3) / 9, values(3, 2, 3, 4) / 9
    explicit = dict(padding="EXPLICIT", explicit_paddings=[0, 0, 2, 0, 0, 1, 0, 0])
    for padding in [dict(padding="VALID"), dict(padding="SAME"), explicit]:
        for strides in [[1, 1, 1, 1], [1, 2, 3, 1]]:
            how = dict(strides=strides, **padding)
            yield "Conv2D", dict(input=x, filter=w, **how)
            dy = values(*tf.raw_ops.Conv2D(input=x, filter=w, **how).shape) / 9
            back = dict(out_backprop=dy, **how)
            yield "Conv2DBackpropInput", dict(input_sizes=x.shape, filter=w, **back)
            yield "Conv2DBackpropFilter", dict(input=x, filter_sizes=w.shape, **back)

            how["ksize"] = [1, 3, 2, 1]
            y = tf.raw_ops.MaxPool(input=x, **how).numpy()
            back = dict(orig_input=x, orig_output=y, grad=values(*y.shape), **how)
            yield "MaxPool", dict(input=x, **how)
            yield "MaxPoolGrad", back
            if padding is explicit:
                continue
            yield "MaxPoolV2", dict(input=x, **how)
            yield "MaxPoolGradV2", back
            for whole in [False, True]:
                where = dict(include_batch_in_index=whole, **how)
                yield "MaxPoolWithArgmax", dict(input=x, **where)
            yield "AvgPool", dict(value=x, **how)
            yield "AvgPoolGrad", dict(orig_input_shape=x.shape, grad=y, **how)
    dilated = dict(strides=[1] * 4, padding="SAME", dilations=[1, 2, 3, 1])
    yield "Conv2D", dict(input=x, filter=w, **dilated)
    how = dict(strides=[1, 2, 2, 1], padding="SAME")
    yield "Conv2D", dict(input=x, filter=values(3, 2, 1, 6) / 9, **how)
    op = "DepthwiseConv2dNative"
    for channels, multiplier in [(3, 1), (3, 2), (1, 4)]:
        x, w = values(2, 7, 6, channels) / 9, values(3, 2, channels, multiplier) / 9
        back = dict(out_backprop=values(2, 4, 3, channels * multiplier) / 9, **how)
        yield op, dict(input=x, filter=w, **how)
        yield op + "BackpropInput", dict(input_sizes=x.shape, filter=w, **back)
        yield op + "BackpropFilter", dict(input=x, filter_sizes=w.shape, **back)


def images():
    x = values(2, 5, 4, 3)
    for flags in [{}, dict(align_corners=True), dict(half_pixel_centers=True)]:
        for size in [[10, 12], [3, 7], [1, 1]]:
            dy = values(2, *size, 3)
            yield "ResizeBilinear", dict(images=x, size=size, **flags)
            yield "ResizeBilinearGrad", dict(grads=dy, original_image=x, **flags)
            yield "ResizeNearestNeighbor", dict(images=x, size=size, **flags)
            yield "ResizeNearestNeighborGrad", dict(grads=dy, size=[5, 4], **flags)
    for op in ["ResizeBilinear", "ResizeNearestNeighbor"]:
        yield op, dict(images=values(1, 2, 3, 1, dtype=np.uint8), size=[4, 5])
    for block, edges in [([2, 3], [[1, 0], [1, 1]]), ([5], [[0, 0]])]:
        y = tf.space_to_batch(x, block, edges).numpy()
        yield "SpaceToBatchND", dict(input=x, block_shape=block, paddings=edges)
        yield "BatchToSpaceND", dict(input=y, block_shape=block, crops=edges)


def batch_norms():
    for version in ["", "V2", "V3"]:
        for training, rate, layout in [
            (True, 1.0, "NHWC"),
            (True, 0.25, "NCHW"),
            (False, 1.0, "NHWC"),
        ]:
            x, mean, variance = values(2, 3, 4, 3), values(3), np.abs(values(3))
            how = dict(x=x, scale=values(3) / 9, epsilon=0.01, data_format=layout)
            how["is_training"] = training
            forward = dict(offset=values(3), mean=mean, variance=variance, **how)
            forward["exponential_avg_factor"] = rate
            yield "FusedBatchNorm" + version, forward
            kept = run("FusedBatchNorm" + version, forward)[3:]
            if not training:
                kept[:2] = tf.constant([mean, variance])
            how |= {f"reserve_space_{i + 1}": t.numpy() for i, t in enumerate(kept)}
            dy = values(*x.shape) / 9
            yield "FusedBatchNormGrad" + version, dict(y_backprop=dy, **how)


def shapes():
    x = values(2, 1, 3)
    for op in "Identity Snapshot StopGradient PreventGradient Shape Size Rank".split():
        yield op, dict(input=x)
        yield op, dict(input=F32(1))
    yield "Size", dict(input=x, out_type=I64)
    yield "ShapeN", dict(input=[x, values(0)], out_type=I64)
    yield "IdentityN", dict(input=[x, I32([1])])
    yield "Reshape", dict(tensor=x, shape=I64([-1, 2]))
    yield "Reshape", dict(tensor=values(1), shape=I32([]))
    for axis in [0, 3, -1, -4]:
        yield "ExpandDims", dict(input=x, axis=axis)
    for axes in [[], [-1], [0, 0]]:
        yield "Squeeze", dict(input=values(1, 2, 1), axis=axes)
    for t in ANY:
        x = values(2, 1, 3, dtype=t)
        yield "Transpose", dict(x=x, perm=[2, 0, 1])
        yield "ReverseV2", dict(tensor=x, axis=[-1, 0])
        yield "ZerosLike", dict(x=x)
        yield "OnesLike", dict(x=x)
        yield "Fill", dict(dims=[2, 3], value=values(dtype=t))
        yield "BroadcastTo", dict(input=x, shape=[2, 2, 4, 3])
        yield "Tile", dict(input=x, multiples=[2, 3, 1])
    for t in NUMBERS:
        for bounds in [(0, 40, 1), (50, -31, -4), (2, 9, 3), (3, 3, 1)]:
            start, limit, delta = tf.constant(bounds, t)
            yield "Range", dict(start=start, limit=limit, delta=delta)
    yield "Range", dict(start=tf.constant(0.5), limit=3.0, delta=0.3)
    yield "Fill", dict(dims=[2], value=I64(2**62 + 1))
    yield "Tile", dict(input=values(2, 3), multiples=[0, 2])
    for axis in [-1, 0, 1]:
        hot = dict(depth=3, on_value=5.0, off_value=-1.0, axis=axis)
        yield "OneHot", dict(indices=[[0, 2], [-1, 3]], **hot)


def strided(shape):
    """Arguments of StridedSlice that are valid for any shape of rank 3."""
    count = RANDOM.integers(1, 4)
    kinds = RANDOM.choice(["range", "range", "shrink_axis", "new_axis"], count)
    kinds = kinds.astype(object)
    if RANDOM.random() < 0.3:
        kinds[RANDOM.integers(count)] = "ellipsis"
    picks = kinds == "shrink_axis"
    begin, end = RANDOM.integers(-6, 7, (2, count))
    least = min(shape)
    return dict(
        begin=np.where(picks, RANDOM.integers(-least, least, count), begin),
        end=end,
        strides=np.where(picks, 1, RANDOM.choice([1, -1, 2, -2, 3, -7], count)),
        begin_mask=RANDOM.integers(8),
        end_mask=RANDOM.integers(8),
        **{
            f"{kind}_mask": sum(1 << i for i in range(count) if kinds[i] == kind)
            for kind in ["shrink_axis", "new_axis", "ellipsis"]
        },
    )


def slicing():
    x = values(3, 4, 5)
    yield "Slice", dict(input=x, begin=[1, 0, 2], size=[-1, 2, 0])
    yield "Slice", dict(input=x, begin=[1, 0, 2], size=[2, -1, 2])
    for _ in range(100):
        how = strided(x.shape)
        yield "StridedSlice", dict(input=x, **how)
        dy = tf.raw_ops.StridedSlice(input=x, **how).numpy()
        yield "StridedSliceGrad", dict(shape=I64(x.shape), dy=dy, **how)
        value = -dy[..., :1] if dy.ndim and RANDOM.random() < 0.3 else -dy
        yield "TensorStridedSliceUpdate", dict(input=x, value=value, **how)
    yield "Split", dict(axis=-2, value=x, num_split=2)
    for sizes in [[1, -1, 2], [0, 4, 1]]:
        yield "SplitV", dict(value=x, size_splits=sizes, axis=2, num_split=3)
    yield "Unpack", dict(value=x, num=4, axis=-2)
    for axis in [0, 2, -1]:
        yield "Pack", dict(values=[x, -x], axis=axis)
        yield "ConcatV2", dict(values=[x, -x, x], axis=axis)
    paddings = [[0, 1], [2, 0], [1, 3]]
    yield "Pad", dict(input=x, paddings=paddings)
    yield "PadV2", dict(input=x, paddings=paddings, constant_values=-np.inf)
    for mode in ["REFLECT", "SYMMETRIC"]:
        yield "MirrorPad", dict(input=x, paddings=paddings, mode=mode)
        yield "MirrorPadGrad", dict(input=values(4, 6, 9), paddings=paddings, mode=mode)
    indices = [[2, 0], [1, 1], [0, 2]]
    for axis, batch in [(0, 0), (-1, 0), (1, 1), (2, 1)]:
        yield "GatherV2", dict(params=x, indices=indices, axis=axis, batch_dims=batch)
    yield "GatherNd", dict(params=x, indices=I64(indices))
    yield "InvertPermutation", dict(x=[2, 0, 3, 1])


def scatters():
    repeated, apart = [[2, 0], [1, 3], [2, 0]], I64([[[2], [0]]])
    for t in [F32, I32]:
        x = values(3, 4, 2, dtype=t)
        for indices, shape in [(repeated, (3, 2)), (apart, (1, 2, 4, 2))]:
            how = dict(indices=indices, updates=values(*shape, dtype=t))
            for op in ["Update", "Add", "Sub"]:
                yield "TensorScatter" + op, dict(tensor=x, **how)
            yield "ScatterNd", dict(shape=x.shape, **how)
        for ids in [[4, -1, 4], I64([[0, 1, -2, 1]] * 3), 2]:
            yield "UnsortedSegmentSum", dict(data=x, segment_ids=ids, num_segments=5)


def variates():
    seeded = ("", dict(seed=[1, 2]))
    # Any key and any high half of the counter have a seed.
    words = RANDOM.integers(2**64, size=(2, 2), dtype=np.uint64)
    keyed = [
        ("V2", dict(key=row[:1], counter=row * np.uint64([0, 1]), alg=alg))
        for row, alg in zip(tf.constant(words), [1, 3], strict=True)
    ]
    for version, source in [seeded, *keyed]:
        draw = dict(shape=[3, 5], **source)
        for op in ["RandomUniform", "RandomNormal", "TruncatedNormal"]:
            for t in FLOATS + HALVES:
                yield f"Stateless{op}{version}", dict(dtype=t, **draw)
        for t in [I32, I64]:
            bounds = dict(minval=t(-5), maxval=t(90))
            yield "StatelessRandomUniformInt" + version, dict(bounds, **draw)
            for shape in [[], [0], [3, 5], [4, 2]]:
                full = dict(draw, shape=I32(shape), dtype=t)
                yield "StatelessRandomUniformFullInt" + version, full
    for seed in [[-7, 99], I64([2**62 + 3, -(2**40)])]:
        yield "StatelessRandomGetKeyCounter", dict(seed=seed)
        draws = dict(logits=values(1, 7) / 4, num_samples=50, seed=seed)
        yield "StatelessMultinomial", draws


def run(op, arguments):
    outputs = getattr(tf.raw_ops, op)(**arguments)
    return [] if outputs is None else tf.nest.flatten(outputs)


CASES = {}
for group in [
    *(arithmetic, reductions, layers, windows, images, batch_norms),
    *(shapes, slicing, scatters, variates),
]:
    for name, arguments in group():
        CASES.setdefault(name, []).append(arguments)

X = values(3, 4)
ON_VARIABLES = {
    "ReadVariableOp": dict(dtype=F32),
    "AssignVariableOp": dict(value=values(2)),
    "AssignAddVariableOp": dict(value=values(3, 4)),
    "AssignSubVariableOp": dict(value=values(3, 4)),
    "ResourceGather": dict(indices=[[2], [0]], dtype=F32),
    "ResourceStridedSliceAssign": dict(
        begin=[2, 0], end=[0, 4], strides=[-1, 2], value=values(2)
    ),
    "ResourceScatterUpdate": dict(indices=[2, 0], updates=values(2, 4)),
    "ResourceScatterAdd": dict(indices=[[2, 2]], updates=F32(3)),
    "ResourceScatterSub": dict(indices=I64([1]), updates=values(1, 4)),
    "ResourceScatterNdUpdate": dict(indices=[[2, 3]], updates=values(1)),
    "ResourceScatterNdAdd": dict(indices=[[1], [1]], updates=values(2, 4)),
    "ResourceScatterNdSub": dict(indices=[[1, 0], [0, 3]], updates=values(2)),
    "VarIsInitializedOp": {},
    "VariableShape": {},
    "DisableCopyOnRead": {},
}

IMAGE = dict(input=values(1, 4, 4, 4), strides=[1] * 4, padding="VALID")
KEYED = dict(shape=[3], key=np.uint64([9]), counter=np.uint64([0, 7]), alg=1)
# Uses of mapped ops that ours do not match.
DECLINED = [
    ("AddV2", dict(x=np.complex64([1j]), y=np.complex64([2]))),
    ("AddV2", dict(x=np.uint16([1]), y=np.uint16([2]))),
    ("Add", dict(x=["a"], y=["b"])),
    ("Equal", dict(x=[1, 2], y=[1, 2, 3], incompatible_shape_error=False)),
    ("Cast", dict(x=F64([1 + 2**-24 + 2**-30]), DstT=F32, Truncate=True)),
    ("Cast", dict(x=[1.5], DstT=np.uint16)),
    ("Pow", dict(x=[2], y=[3])),
    ("Erfc", dict(x=F64([6]))),
    ("Einsum", dict(inputs=[values(3, 3)], equation="aa->a")),
    ("ResizeNearestNeighbor", dict(images=values(1, 2, 2, 1), size=[82, 2])),
    ("MaxPool", dict(IMAGE, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2])),
    ("Reshape", dict(tensor=values(0, 3), shape=[-1, 0])),
    ("Reshape", dict(tensor=X, shape=[1] * 16 + [12])),
    ("PadV2", dict(input=I64([1]), paddings=[[1, 0]], constant_values=I64(2**62 + 1))),
    ("GatherV2", dict(params=values(2, 0), indices=[5], axis=0)),
    ("StatelessRandomUniformV2", dict(KEYED, counter=np.uint64([5, 7]))),
    ("StatelessRandomUniformFullIntV2", dict(KEYED, dtype=np.uint32)),
    ("StatelessRandomGammaV3", dict(KEYED, alpha=2.0)),
    ("StatelessMultinomial", dict(logits=X, num_samples=3, seed=[1, 2])),
]

REFUSED = [
    ("AddV2", dict(x=values(2), y=values(3))),
    ("AddV2", dict(x=tf.constant(1.0), y=tf.constant(1))),
    ("AddN", dict(inputs=[values(2), values(1)])),
    ("Div", dict(x=[1], y=[0])),
    ("TanhGrad", dict(y=values(2), dy=values(1))),
    ("Select", dict(condition=[True] * 4, x=X, y=X)),
    ("MatMul", dict(a=X, b=X)),
    ("MatMul", dict(a=values(1, 2, 2), b=values(1, 2, 2))),
    ("BatchMatMul", dict(x=values(1, 2, 2), y=values(3, 2, 2))),
    ("BiasAdd", dict(value=X, bias=values(3))),
    ("Sum", dict(input=X, axis=2)),
    ("Sum", dict(input=X, axis=[0, 0])),
    ("ArgMax", dict(input=values(0), dimension=0)),
    ("Conv2D", dict(IMAGE, filter=values(2, 2, 3, 1))),
    ("Conv2D", dict(IMAGE, filter=values(2, 2, 4, 1), strides=[1, 1])),
    ("SparseSoftmaxCrossEntropyWithLogits", dict(features=X, labels=[0, 4, 1])),
    ("Reshape", dict(tensor=X, shape=[5])),
    ("ExpandDims", dict(input=X, axis=3)),
    ("Squeeze", dict(input=X, axis=[0])),
    ("Transpose", dict(x=X, perm=[0, 0])),
    ("Fill", dict(dims=[-1], value=1.0)),
    ("BroadcastTo", dict(input=X, shape=[1, 4])),
    ("Tile", dict(input=X, multiples=[-1, 1])),
    ("Slice", dict(input=X, begin=[2, 0], size=[2, 1])),
    (
        "StridedSlice",
        dict(input=X, begin=[3], end=[4], strides=[1], shrink_axis_mask=1),
    ),
    ("Split", dict(axis=0, value=X, num_split=2)),
    ("SplitV", dict(value=X, size_splits=[1, 1], axis=0, num_split=2)),
    ("Pack", dict(values=[X, X.T])),
    ("ConcatV2", dict(values=[X, X.T], axis=0)),
    ("Pad", dict(input=X, paddings=[[-1, 0], [0, 0]])),
    ("GatherV2", dict(params=X, indices=[3], axis=0)),
    ("GatherNd", dict(params=X, indices=[[0, 4]])),
    ("FloorMod", dict(x=[1], y=[0])),
    ("Range", dict(start=0, limit=3, delta=0)),
    ("Range", dict(start=0, limit=3, delta=-1)),
    ("TopKV2", dict(input=X, k=5)),
    ("Cumsum", dict(x=X, axis=2)),
    ("Einsum", dict(inputs=[X, X], equation="ab,bc->ac")),
    ("StridedSlice", dict(input=X, begin=[0], end=[3], strides=[0])),
    ("TensorScatterAdd", dict(tensor=X, indices=[[3, 0]], updates=[1.0])),
    ("UnsortedSegmentSum", dict(data=X, segment_ids=[0, 2, 1], num_segments=2)),
    ("ResizeBilinear", dict(images=IMAGE["input"], size=[0, 2])),
    ("SpaceToBatchND", dict(input=X, block_shape=[3], paddings=[[0, 0]])),
    ("StatelessRandomUniformV2", dict(KEYED, alg=2)),
    ("StatelessRandomGetKeyCounter", dict(seed=[1, 2, 3])),
]


ERRORS = dict(float64=1e-12, float32=1e-5, float16=2**-10, bfloat16=2**-7)


def assert_same(got, expected, arguments, exact=False):
    for ours, theirs in zip(got, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), arguments
        a, b = ours.numpy(), theirs.numpy()
        if theirs.dtype.is_floating and not exact:
            error = ERRORS[theirs.dtype.name]
            np.testing.assert_allclose(
                a.astype(F64), b.astype(F64), error, error, err_msg=str(arguments)
            )
        else:
            assert np.array_equal(a, b), arguments


def run_counted(op, arguments):
    name = devices.register("cpu:0")
    before = devices.counts(name)
    with tf.device(name):
        outputs = run(op, arguments)
    return outputs, devices.counts(name) - before


def test_every_mapped_op_has_a_case():
    # The cases make their inputs with _EagerConst, and nothing may fall back.
    assert sorted([*CASES, *ON_VARIABLES, "_EagerConst"]) == devices.mapped_ops()


@pytest.mark.parametrize("op", CASES)
def test_op_runs_on_the_plugin_and_matches(op):
    for arguments in CASES[op]:
        got, counts = run_counted(op, arguments)
        assert counts.on_device[op] == 1, arguments
        assert not counts.in_tensorflow and not counts.in_fallback
        assert counts.bytes_out == 0
        where = {output.device for output in got if output.dtype != tf.uint64}
        assert where <= {devices.register("cpu:0")}
        expected = run(op, arguments)
        if op.startswith("FusedBatchNorm"):  # The later outputs hold nothing.
            assert len(got) == len(expected)
            del expected[3 if "Grad" in op else 5 if arguments["is_training"] else 1 :]
        exact = op == "Cast" or op.startswith("StatelessRandomUniform")
        assert_same(got[: len(expected)], expected, arguments, exact)


@pytest.mark.parametrize("dtype", HALVES)
def test_a_16_bit_float_is_computed_in_float32_and_rounded_once(dtype):
    def converted(arguments, *dtypes):
        def convert(item):
            if getattr(item, "dtype", None) != F32:
                return item
            return functools.reduce(tf.cast, dtypes, item)

        return tf.nest.map_structure(convert, arguments)

    # These name a dtype, or keep some of their tensors in float32.
    others = ("Cast", "BatchMatMulV3", "FusedBatchNorm", "ResizeBilinear", "Range")
    for op, cases in CASES.items():
        floats = [
            case
            for case in cases
            if any(getattr(x, "dtype", None) == F32 for x in tf.nest.flatten(case))
        ]
        if not floats or op.startswith((*others, "PadV2")):
            continue
        got, counts = run_counted(op, converted(floats[0], dtype))
        assert not counts.in_tensorflow, op
        expected = [
            tf.cast(output, dtype) if output.dtype == F32 else output
            for output in run(op, converted(floats[0], dtype, F32))
        ]
        assert_same(got, expected, op)


def test_erfc_keeps_its_digits_in_the_tail():
    x = np.linspace(-3, 9, 500, dtype=F32)
    (got,), _ = run_counted("Erfc", dict(x=x))
    np.testing.assert_allclose(got, [math.erfc(each) for each in x], 1e-5)


def test_nearest_pixels_are_tensorflows_at_every_size():
    for flags in [{}, dict(align_corners=True), dict(half_pixel_centers=True)]:
        for old, new in RANDOM.integers(1, 100, (60, 2)):
            ramp = np.arange(old, dtype=F32).reshape(1, -1, 1, 1)
            how = dict(images=ramp, size=I32([new, 1]), **flags)
            got, _ = run_counted("ResizeNearestNeighbor", how)
            assert_same(got, run("ResizeNearestNeighbor", how), how, exact=True)


@pytest.mark.parametrize("op", ON_VARIABLES)
def test_variable_op_runs_on_the_plugin_and_matches(op):
    key = "ref" if "Nd" in op or "Strided" in op else "resource"
    key = "input" if op == "VariableShape" else key
    theirs = tf.Variable(X, shape=tf.TensorShape(None))
    with tf.device(devices.register("cpu:0")):
        ours = tf.Variable(X, shape=tf.TensorShape(None))
    got, counts = run_counted(op, {key: ours.handle, **ON_VARIABLES[op]})
    assert counts.on_device[op] == 1 and not counts.in_tensorflow
    expected = run(op, {key: theirs.handle, **ON_VARIABLES[op]})
    assert_same([*got, ours.value()], [*expected, theirs.value()], op)


@pytest.mark.parametrize(("op", "arguments"), DECLINED)
def test_other_meaning_falls_back(op, arguments):
    got, counts = run_counted(op, arguments)
    assert counts.in_tensorflow[op] == 1 and op not in counts.on_device
    assert_same(got, run(op, arguments), arguments)


@pytest.mark.parametrize(("op", "arguments"), REFUSED)
def test_mistake_raises_what_tensorflow_would(op, arguments):
    with pytest.raises(tf.errors.OpError) as expected:
        run(op, arguments)
    with pytest.raises(expected.type, match=op):
        run_counted(op, arguments)


def test_ours_decide_where_tensorflow_has_no_one_answer():
    with tf.device(devices.register("cpu:0")):
        assert int(tf.argmax([1, np.nan, 2])) == 1
        assert list(tf.cast([np.nan, 1e20], tf.int32).numpy()) == [0, 2**31 - 1]
        assert float(tf.raw_ops.ReluGrad(gradients=np.inf, features=-1.0)) == 0
        image = tf.reshape([1, np.nan], [1, 1, 2, 1])
        assert np.isnan(tf.nn.max_pool2d(image, [1, 2], 1, "VALID")).all()


def test_channels_first_matches_channels_last():
    """TensorFlow's CPU kernels may lack NCHW, so its answer is transposed."""
    x, w = values(2, 7, 6, 3) / 9, values(3, 2, 3, 4) / 9

    def gradients(image, layout, paddings):
        inputs = [tf.constant(image), tf.constant(w)]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = tf.nn.conv2d(*inputs, [2, 1], paddings, layout)
            y = tf.nn.max_pool2d(y, [2, 3], [1, 2], "SAME", layout)
            y = tf.nn.avg_pool2d(y, [3, 2], [2, 1], "SAME", layout)
            loss = tf.nn.l2_loss(y)
        return tape.gradient(loss, inputs)

    expected = gradients(x, "NHWC", [[0, 0], [2, 0], [0, 1], [0, 0]])
    with tf.device(devices.register("cpu:0")):
        first = x.transpose(0, 3, 1, 2)
        dx, dw = gradients(first, "NCHW", [[0, 0], [0, 0], [2, 0], [0, 1]])
    assert_same([tf.transpose(dx, [0, 2, 3, 1]), dw], expected, "NCHW")


def test_the_manual_lists_every_mapped_op():
    page = Path(__file__).parents[3] / "docs/tensorflow-devices.md"
    table = page.read_text().split("| Kind | Ops |")[1].split("\n\n")[0]
    assert sorted(table.split("`")[1::2]) == devices.mapped_ops()
