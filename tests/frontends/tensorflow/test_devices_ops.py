"""Each mapped op on cpu:0, against what TensorFlow's own kernel gives."""

# Arguments read best as keywords, and a run of op names as one string.
# ruff: noqa: C408, SIM905

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from mortise.tensorflow import devices

F32, F64, I32, I64 = np.float32, np.float64, np.int32, np.int64
FLOATS = [F32, F64]
NUMBERS = [*FLOATS, I32, I64]
ANY = [*NUMBERS, np.bool_, np.uint8, np.float16, tf.bfloat16.as_numpy_dtype]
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
        for t in NUMBERS:
            yield op, dict(x=values(4, 1, 3, dtype=t), y=values(5, 1, dtype=t))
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
    for op in "Neg Abs Sign Square Reciprocal Exp Log Sqrt Rsqrt Tanh Sigmoid".split():
        yield op, dict(x=EDGES)
        yield op, dict(x=values(2, 0))
        yield op, dict(x=np.abs(values(2, 3, dtype=F64)))
    for op in ["Neg", "Abs", "Sign", "Square"]:
        yield op, dict(x=I32([-(2**31), -3, 0, 4]))
    for op in "ReciprocalGrad SqrtGrad RsqrtGrad TanhGrad SigmoidGrad".split():
        for t in FLOATS:
            yield op, dict(y=values(2, 3, dtype=t), dy=values(2, 3, dtype=t))
    for op in ["Relu", "Relu6"]:
        yield op, dict(features=EDGES)
        yield op, dict(features=I32([-1, 0, 3, 9]))
        yield op + "Grad", dict(gradients=values(9), features=EDGES[:9])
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
            for op in ["Sum", "Mean", "Max", "Min"]:
                for t in [F32, I32]:
                    yield op, dict(input=values(3, 4, 2, dtype=t), **over)
            for op in ["Any", "All"]:
                yield op, dict(input=values(2, 2, 9, dtype=np.bool_), **over)
    for op in ["Sum", "Mean", "Max", "Min"]:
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
    yield "L2Loss", dict(t=values(3, 4))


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
        strides=np.where(picks, 1, RANDOM.choice([1, -1], count)),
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
    indices = [[2, 0], [1, 1], [0, 2]]
    for axis, batch in [(0, 0), (-1, 0), (1, 1), (2, 1)]:
        yield "GatherV2", dict(params=x, indices=indices, axis=axis, batch_dims=batch)
    yield "GatherNd", dict(params=x, indices=I64(indices))
    yield "InvertPermutation", dict(x=[2, 0, 3, 1])


def variates():
    draw = dict(shape=[3, 5], seed=[1, 2])
    for op in ["RandomUniform", "RandomNormal", "TruncatedNormal"]:
        for t in FLOATS:
            yield "Stateless" + op, dict(dtype=t, **draw)
    for t in [I32, I64]:
        yield "StatelessRandomUniformInt", dict(minval=t(-5), maxval=t(90), **draw)


CASES = {}
for group in [arithmetic, reductions, layers, windows, shapes, slicing, variates]:
    for name, arguments in group():
        CASES.setdefault(name, []).append(arguments)

X = values(3, 4)
ON_VARIABLES = {
    "ReadVariableOp": dict(dtype=F32),
    "AssignVariableOp": dict(value=values(2)),
    "AssignAddVariableOp": dict(value=values(3, 4)),
    "AssignSubVariableOp": dict(value=values(3, 4)),
    "ResourceGather": dict(indices=[[2], [0]], dtype=F32),
    "VarIsInitializedOp": {},
    "VariableShape": {},
    "DisableCopyOnRead": {},
}

IMAGE = dict(input=values(1, 4, 4, 4), strides=[1] * 4, padding="VALID")
# Uses of mapped ops that ours do not match.
DECLINED = [
    ("AddV2", dict(x=np.complex64([1j]), y=np.complex64([2]))),
    ("AddV2", dict(x=np.float16([1]), y=np.float16([2]))),
    ("Add", dict(x=["a"], y=["b"])),
    ("Equal", dict(x=[1, 2], y=[1, 2, 3], incompatible_shape_error=False)),
    ("Cast", dict(x=F64([1 + 2**-24 + 2**-30]), DstT=F32, Truncate=True)),
    ("Cast", dict(x=[1.5], DstT=np.int8)),
    ("Conv2D", dict(IMAGE, filter=values(2, 2, 2, 6))),
    ("MaxPool", dict(IMAGE, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2])),
    ("StridedSlice", dict(input=X, begin=[0], end=[3], strides=[2])),
    ("Reshape", dict(tensor=values(0, 3), shape=[-1, 0])),
    ("Reshape", dict(tensor=X, shape=[1] * 16 + [12])),
    ("PadV2", dict(input=I64([1]), paddings=[[1, 0]], constant_values=I64(2**62 + 1))),
    ("GatherV2", dict(params=values(2, 0), indices=[5], axis=0)),
    ("Cumsum", dict(x=X, axis=1)),
    ("TopKV2", dict(input=X, k=2)),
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
]


def run(op, arguments):
    outputs = getattr(tf.raw_ops, op)(**arguments)
    return [] if outputs is None else tf.nest.flatten(outputs)


def assert_same(got, expected, arguments):
    for ours, theirs in zip(got, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), arguments
        a, b = ours.numpy(), theirs.numpy()
        if theirs.dtype in (tf.float32, tf.float64):
            error = 1e-5 if theirs.dtype == tf.float32 else 1e-12
            np.testing.assert_allclose(a, b, error, error, err_msg=str(arguments))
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
        assert {output.device for output in got} == {devices.register("cpu:0")}
        assert_same(got, run(op, arguments), arguments)


@pytest.mark.parametrize("op", ON_VARIABLES)
def test_variable_op_runs_on_the_plugin_and_matches(op):
    key = "input" if op == "VariableShape" else "resource"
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
