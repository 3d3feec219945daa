"""Prints reference_cases.jsonl: ops on small inputs, with TensorFlow's results.

    python make_reference_cases.py > reference_cases.jsonl

A line has the op, its attributes, inputs and outputs, and perhaps `weights` on
one output with the `gradients` that they give each float input. A tensor is
text, "float32 2,1: 0.5 nan", since JSON has no NaN. With `every`, only each
n-th element of the output is kept. Where TensorFlow has no such kernel, or has
a fault that we do not inherit, `source` says what was used instead, and why.
"""

import itertools
import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import numpy as np
import tensorflow as tf

# On more threads, multinomial draws depend on how the rows are shared out.
tf.config.threading.set_intra_op_parallelism_threads(1)

Function = Callable[..., Any]
Shape = Sequence[int]
Attributes = dict[str, Any]

FLOATS = ["float32", "float64"]
INTEGERS = ["int32", "int64"]
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, "bool", "float16", "bfloat16", "uint8"]
NAN, INF = float("nan"), float("inf")
random = np.random.default_rng(1)


def listed(values: Any, dtype: str) -> tf.Tensor:
    return tf.constant(np.asarray(values, tf.as_dtype(dtype).as_numpy_dtype))


def drawn(shape: Shape, dtype: str = "float64", most: int = 12) -> tf.Tensor:
    """Short to write, and never zero. With a small `most`, many are tied."""
    whole = random.integers(1, most + 1, shape)
    if dtype == "bool":
        return listed(whole % 2, dtype)
    if dtype != "uint8":
        whole = whole * random.choice([-1, 1], shape)
    return listed(whole / 4 if "float" in dtype else whole, dtype)


def below(bound: int, shape: Shape, dtype: str = "int32") -> tf.Tensor:
    return listed(random.integers(0, bound, shape), dtype)


def extremes(dtype: str) -> list[Any]:
    if "float" in dtype:
        return [NAN, INF, -INF, 0, 1.5]
    return [np.iinfo(dtype).max, np.iinfo(dtype).min, -1, 7]


def text(tensor: Any, every: int = 1) -> str:
    tensor = tf.convert_to_tensor(tensor)
    values = tensor.numpy()
    if tensor.dtype.size < 4:
        values = np.asarray(values, "float32")
    words = [str(value).removesuffix(".0") for value in np.ravel(values)[::every]]
    return f"{tensor.dtype.name} {','.join(map(str, tensor.shape))}: {' '.join(words)}"


def case(
    op: str,
    function: Function,
    inputs: Sequence[tf.Tensor],
    attributes: Attributes | None = None,
    *,
    gradient: bool = True,
    source: str = "",
    every: int = 1,
) -> None:
    floats = [x for x in inputs if x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        result = function(*inputs)
    outputs = list(result) if isinstance(result, tuple) else [result]
    line: dict[str, Any] = {
        "op": op,
        "attributes": attributes or {},
        "inputs": [text(x) for x in inputs],
        "outputs": [text(y, every) for y in outputs],
    }
    y = outputs[0]
    if gradient and floats and tf.is_tensor(y) and y.dtype.name in FLOATS:
        weights = drawn(y.shape, y.dtype.name)
        gradients = tape.gradient(y, floats, weights, unconnected_gradients="zero")
        line |= {"weights": text(weights), "gradients": [text(g) for g in gradients]}
    if source:
        line["source"] = source
    if every > 1:
        line["every"] = every
    print(json.dumps(line, separators=(",", ":")))


def backward(function: Function, x: tf.Tensor, dy: tf.Tensor) -> tf.Tensor:
    """Runs the kernel with which TensorFlow takes the function's gradient."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tf.convert_to_tensor(tape.gradient(y, x, dy))


def arithmetic() -> None:
    binary = {
        "Add": tf.add,
        "Sub": tf.subtract,
        "Mul": tf.multiply,
        "Div": lambda a, b: a / b if a.dtype.is_floating else tf.truncatediv(a, b),
        "Minimum": tf.minimum,
        "Maximum": tf.maximum,
        "Equal": tf.equal,
        "NotEqual": tf.not_equal,
        "Less": tf.less,
        "LessEqual": tf.less_equal,
        "Greater": tf.greater,
        "GreaterEqual": tf.greater_equal,
    }
    for op, function in binary.items():
        for shapes in [((), ()), ((1, 3), (0, 1)), ((7,), (7,))]:
            case(op, function, [drawn(shape, most=2) for shape in shapes])
        for dtype in NUMBERS:
            case(op, function, [drawn((2, 1, 3), dtype, 3), drawn((2, 1), dtype, 3)])
            edges = listed(extremes(dtype), dtype)
            # The least integer divided by -1 is a case of its own.
            others = edges[:2] if op == "Div" and dtype in INTEGERS else edges
            case(op, function, [edges[:, None], others], gradient=False)
    for op in ["Equal", "NotEqual"]:
        case(op, binary[op], [listed([[0], [1]], "bool"), listed([0, 1], "bool")])
    for dtype in INTEGERS:
        case(
            "Div",
            lambda a, b: a.numpy() * b.numpy(),
            [listed(extremes(dtype), dtype), listed(-1, dtype)],
            source="NumPy: in TensorFlow, the least integer over -1 is undefined",
        )
    for dtype in ALL:
        inputs = [listed([[1], [0]], "bool"), drawn((3,), dtype), drawn((), dtype)]
        case("Select", tf.where, inputs)


def functions() -> None:
    real = {"Exp": tf.exp, "Log": tf.math.log, "Sqrt": tf.sqrt, "Tanh": tf.tanh}
    signed = {"Neg": tf.negative, "Relu": tf.nn.relu}
    for op, function in (real | {"Sigmoid": tf.sigmoid} | signed).items():
        for dtype in NUMBERS if op in signed else FLOATS:
            x = drawn((2, 3), dtype)
            case(op, function, [abs(x) if op in ["Log", "Sqrt"] else x])
            wide = [-1000, -80, -1e-20, 1e-3, 30] if dtype in FLOATS else []
            case(op, function, [listed(extremes(dtype) + wide, dtype)], gradient=False)
    case("Relu", tf.nn.relu, [listed([-1, 0, 1], "float64")])
    # TensorFlow multiplies dy by 0, so a negative dy would give it -0.
    for dtype in FLOATS:
        case(
            "ReluGrad",
            lambda dy, x: tf.raw_ops.ReluGrad(gradients=dy, features=x),
            [listed([3, 1, -2, 1.5], dtype), listed([-1, 0, 1, 2], dtype)],
        )


def saturated(x: tf.Tensor, dtype: str) -> np.ndarray:
    limits = np.iinfo(dtype)
    numbers = np.nan_to_num(x.numpy().astype("float64")).tolist()
    return np.array([min(max(int(n), limits.min), limits.max) for n in numbers], dtype)


def casts() -> None:
    for old, new in itertools.product(ALL, ALL):
        values: list[Any] = [0, 1, 200, 255]
        if "float" in old and new in [*INTEGERS, "uint8"]:
            values += [0.5, -0.5, 2.5, 254.75]
        elif "float" in old:
            # Ties, overflow, float16's subnormals, and one that rounds twice.
            values += [-0.0, 0.1, 257, 259, 2049, 2051, 65519, 65520, 6e-8, 2e-8]
            values += [1 + 2**-11 + 2**-40, NAN, -INF]
        elif old in INTEGERS:
            values += [*extremes(old), 256, -129, 2049, 2**24 + 1]
            values += [2**60 + 2**36 + 1, 2**53 + 1] if old == "int64" else []
        cast = partial(tf.cast, dtype=new)
        case(
            "Cast", cast, [listed(values, old)], {"dtype": new}, gradient=old in FLOATS
        )
    for old, new in itertools.product(FLOATS, [*INTEGERS, "uint8"]):
        case(
            "Cast",
            partial(saturated, dtype=new),
            [listed([NAN, INF, -INF, -1.75, 256, 3e9, -3e9, 1e19], old)],
            {"dtype": new},
            source="NumPy: TensorFlow leaves floats beyond the range undefined",
        )


def reductions() -> None:
    ops = {"Sum": tf.reduce_sum, "Mean": tf.reduce_mean, "Max": tf.reduce_max}
    for op, function in ops.items():
        for axes, keep in [([0], 0), ([-1], 1), ([2, 0], 0), ([], 0)]:
            over = partial(function, axis=axes, keepdims=bool(keep))
            case(
                op, over, [drawn((2, 3, 2), most=2)], {"axes": axes, "keep_dims": keep}
            )
        for dtype in NUMBERS:
            rows = partial(function, axis=1)
            case(op, function, [drawn((2, 5), dtype)])
            case(op, rows, [drawn((3, 3), dtype)], {"axes": [1]})
            case(op, rows, [drawn((2, 0), dtype)], {"axes": [1]}, gradient=False)
            pairs = list(itertools.combinations_with_replacement(extremes(dtype), 2))
            case(op, rows, [listed(pairs, dtype)], {"axes": [1]}, gradient=False)
    for dtype, axis in zip(NUMBERS, [0, 1, -1, 1], strict=True):
        x = drawn((2, 4, 3), dtype, 2)
        case("ArgMax", partial(tf.argmax, axis=axis), [x], {"axis": axis})
    case("ArgMax", tf.argmax, [listed([2**60, 2**60 + 1, 3], "int64")])
    case(
        "ArgMax",
        lambda x: np.argmax(x.numpy()),
        [listed([1, INF, NAN, NAN], "float32")],
        source="NumPy: TensorFlow's answer with NaN is unspecified",
    )


def layers() -> None:
    for flip_a, flip_b in itertools.product([0, 1], repeat=2):
        flips = {"transpose_a": flip_a, "transpose_b": flip_b}
        product = partial(tf.matmul, **{k: bool(v) for k, v in flips.items()})
        a, b = (3, 2) if flip_a else (2, 3), (4, 3) if flip_b else (3, 4)
        case("MatMul", product, [drawn((2, 1, *a)), drawn((2, *b))], flips)
        dtype = NUMBERS[2 * flip_a + flip_b]
        case("MatMul", product, [drawn(a, dtype), drawn(b, dtype)], flips)
    for shapes in [((2, 0), (0, 3)), ((0, 2), (2, 3)), ((1, 3), (3, 1))]:
        case("MatMul", tf.matmul, [drawn(shape) for shape in shapes])
    for dtype in NUMBERS:
        edges = listed(extremes(dtype), dtype)
        case("MatMul", tf.matmul, [edges[:, None], edges[None]], gradient=False)
        for layout, channels in [("NHWC", 2), ("NCHW", 3)]:
            case(
                "BiasAdd",
                partial(tf.nn.bias_add, data_format=layout),
                [drawn((2, 3, 1, 2), dtype), drawn((channels,), dtype)],
                {"data_format": layout},
            )
    for dtype, indices in zip(FLOATS, INTEGERS, strict=True):
        large = listed([[800, 799, 0], [-800, -801, -802]], dtype)
        for x in [drawn((2, 2, 3), dtype), large, drawn((0, 3), dtype)]:
            case("Softmax", tf.nn.softmax, [x])
        masked = listed([[-INF, 0, 1], [NAN, 0, 1]], dtype)
        case("Softmax", tf.nn.softmax, [masked], gradient=False)
        for x in [drawn((4, 3), dtype), large]:
            case(
                "SparseSoftmaxCrossEntropyWithLogits",
                lambda x, labels: tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(
                    features=x, labels=labels
                ),
                [x, below(3, x.shape[:1], indices)],
            )


def padding_of(attributes: Attributes) -> Any:
    if attributes.get("padding") != "EXPLICIT":
        return attributes.get("padding", "VALID")
    return [[0, 0], attributes["paddings"][:2], attributes["paddings"][2:], [0, 0]]


def in_layout(attributes: Attributes, function: Function, x: tf.Tensor) -> tf.Tensor:
    """TensorFlow's CPU kernels take only NHWC, so this transposes around them."""
    if attributes.get("data_format") != "NCHW":
        return function(x)
    return tf.transpose(function(tf.transpose(x, [0, 2, 3, 1])), [0, 3, 1, 2])


def spread(w: tf.Tensor, dilations: Shape) -> tf.Tensor:
    """The filter with zeros between its taps."""
    down, across = (
        np.eye((size - 1) * step + 1, dtype=w.dtype.name)[::step]
        for size, step in zip(w.shape[:2], dilations, strict=True)
    )
    return tf.einsum("hwio,hr,wc->rcio", w, down, across)


def convolution(images: Shape, kernel: Shape, dtype: str, **attributes: Any) -> None:
    dilations = attributes.get("dilations")
    conv2d = partial(
        tf.nn.conv2d,
        strides=attributes.get("strides", 1),
        padding=padding_of(attributes),
    )

    def convolve(x: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        filters = spread(w, dilations) if dilations else w
        return in_layout(attributes, partial(conv2d, filters=filters), x)

    x, w = drawn(images, dtype), drawn(kernel, dtype)
    dy = drawn(convolve(x, w).shape, dtype)
    source = ""
    if dilations:
        dilated = partial(conv2d, dilations=dilations)
        case("Conv2D", dilated, [x, w], attributes, gradient=False)
        source = (
            "TensorFlow with zeros in the filter: dilation has no gradient on a CPU"
        )
    case("Conv2D", convolve, [x, w], attributes, source=source)
    case(
        "Conv2DBackpropInput",
        lambda w, dy: backward(lambda x: convolve(x, w), x, dy),
        [w, dy],
        attributes | {"input_shape": images},
        source=source,
    )
    case(
        "Conv2DBackpropFilter",
        lambda x, dy: backward(partial(convolve, x), w, dy),
        [x, dy],
        attributes | {"filter_shape": kernel},
        source=source,
    )


def numpy_max_pool(attributes: Attributes, x: tf.Tensor) -> tuple[Any, Any]:
    """The maxima and their indices in each image, for VALID or EXPLICIT."""
    top, bottom, left, right = attributes.get("paddings", [0] * 4)
    order = [0, 1, 2, 3] if attributes.get("data_format") == "NCHW" else [0, 3, 1, 2]
    down, across = attributes.get("strides", [1, 1])

    def windows(array: np.ndarray, margin: float) -> np.ndarray:
        widths = [(0, 0), (0, 0), (top, bottom), (left, right)]
        padded = np.pad(array.transpose(order), widths, constant_values=margin)
        every = np.lib.stride_tricks.sliding_window_view(
            padded, attributes["window"], (2, 3)
        )[:, :, ::down, ::across]
        return every.reshape(*every.shape[:4], -1)

    values = x.numpy()
    numbers = np.arange(values.size).reshape(values.shape) % values[0].size
    best = windows(values, -INF).argmax(-1)[..., None]
    maxima, indices = (
        np.take_along_axis(each, best, -1)[..., 0].transpose(np.argsort(order))
        for each in (windows(values, -INF), windows(numbers, -1))
    )
    return maxima, indices


def pooling(images: Shape, dtype: str, **attributes: Any) -> None:
    padding = padding_of(attributes)
    explicit = isinstance(padding, list)
    sliding = {"ksize": attributes["window"], "strides": attributes.get("strides", 1)}

    def mean(x: tf.Tensor) -> tf.Tensor:
        if not explicit:
            return tf.nn.avg_pool2d(x, padding=padding, **sliding)
        total, count = (
            tf.nn.avg_pool2d(tf.pad(each, padding), padding="VALID", **sliding)
            for each in (x, tf.ones_like(x))
        )
        return total / count

    greatest = partial(tf.nn.max_pool2d, padding=padding, **sliding)
    max_pool = partial(in_layout, attributes, greatest)
    avg_pool = partial(in_layout, attributes, mean)
    x = drawn(images, dtype, 3)
    dy = drawn(max_pool(x).shape, dtype)
    case("MaxPool", max_pool, [x], attributes)
    # TensorFlow has no second derivative with explicit padding.
    max_pool_grad = partial(backward, max_pool)
    case("MaxPoolGrad", max_pool_grad, [x, dy], attributes, gradient=not explicit)
    source = "TensorFlow's Pad and AvgPool: it has no explicit padding" * explicit
    case("AvgPool", avg_pool, [x], attributes, source=source)
    shaped = attributes | {"input_shape": images}
    case("AvgPoolGrad", partial(backward, avg_pool, x), [dy], shaped, source=source)
    if explicit or "data_format" in attributes:
        source = "NumPy: TensorFlow's takes neither NCHW nor explicit padding"
        function = partial(numpy_max_pool, attributes)
        case("MaxPoolWithArgmax", function, [x], attributes, source=source)
        return
    for batch in [0, 1]:
        function = partial(
            tf.nn.max_pool_with_argmax,
            padding=padding,
            include_batch_in_index=bool(batch),
            **sliding,
        )
        flag = {"include_batch_in_index": batch}
        case("MaxPoolWithArgmax", function, [x], attributes | flag)


def depthwise(x: tf.Tensor, axis: int) -> tf.Tensor:
    """Pools threes of channels as a width, for which there is a gradient."""
    last = tf.experimental.numpy.moveaxis(x, axis, -1)
    pooled = tf.nn.max_pool2d(tf.reshape(last, [-1, 1, 3, 1]), [1, 3], 1, "VALID")
    shape = [*last.shape[:-1], last.shape[-1] // 3]
    return tf.experimental.numpy.moveaxis(tf.reshape(pooled, shape), -1, axis)


def windows() -> None:
    same = {"padding": "SAME"}
    nchw = {"data_format": "NCHW"}
    explicit = {"padding": "EXPLICIT", "strides": [2, 1]}
    convolution((1, 4, 4, 2), (3, 2, 2, 2), "float32")
    convolution((2, 4, 5, 2), (3, 2, 2, 3), "float64", strides=[2, 2], **same)
    convolution((2, 2, 3, 4), (2, 3, 2, 1), "float64", strides=[1, 2], **same, **nchw)
    convolution(
        (1, 3, 4, 2), (2, 2, 2, 1), "float64", paddings=[3, 0, 1, 2], **explicit
    )
    convolution((1, 6, 5, 1), (2, 2, 1, 2), "float64", dilations=[3, 2], **same)
    convolution((1, 6, 6, 1), (2, 2, 1, 1), "float32", strides=[3, 3])
    convolution((0, 3, 3, 2), (2, 2, 2, 2), "float32")
    pooling((2, 4, 4, 2), "float32", window=[2, 2], strides=[2, 2])
    pooling((1, 4, 5, 1), "float64", window=[3, 2])
    pooling((2, 5, 4, 1), "float64", window=[2, 3], strides=[2, 2], **same)
    pooling((1, 3, 3, 1), "float64", window=[4, 4], **same)
    pooling((2, 2, 3, 4), "float64", window=[2, 2], strides=[1, 2], **nchw)
    pooling((1, 3, 4, 2), "float32", window=[3, 2], paddings=[2, 0, 1, 1], **explicit)

    pairs = {"window": [1, 2]}
    x = listed(np.reshape([1, NAN, 2, NAN, NAN, -INF, -INF], (1, 1, 7, 1)), "float32")
    source = "NumPy: TensorFlow drops NaN"
    case("MaxPool", lambda x: numpy_max_pool(pairs, x)[0], [x], pairs, source=source)
    case("MaxPoolWithArgmax", partial(numpy_max_pool, pairs), [x], pairs, source=source)
    case(
        "MaxPool",
        lambda _: np.zeros((1, 3, 0, 1)),
        [drawn((1, 3, 3, 1))],
        {"window": [1, 4]},
        source="NumPy: TensorFlow can die of SIGFPE where no window fits",
    )

    threes = [1, 1, 1, 3]
    for dtype in FLOATS:
        function = partial(
            tf.nn.max_pool2d, ksize=threes, strides=threes, padding="VALID"
        )
        x = drawn((1, 2, 2, 6), dtype)
        case("DepthwiseMaxPool", function, [x], {"window": 3}, gradient=False)
    for axis, shape, layout in [(3, (2, 1, 2, 6), {}), (1, (2, 6, 1, 2), nchw)]:
        case(
            "DepthwiseMaxPool",
            partial(depthwise, axis=axis),
            [drawn(shape, most=2)],
            {"window": 3} | layout,
            source="TensorFlow's MaxPool over a width: the depthwise has no gradient",
        )


def rearranging() -> None:
    for dtype in ALL:
        x = drawn((2, 3, 2), dtype)
        value = tf.cast(tf.constant(7.1, tf.float64), dtype)
        filling = {"shape": [2, 1], "dtype": dtype, "value": 7.1}
        case("Fill", partial(tf.fill, [2, 1], value), [], filling)
        case("FillLike", tf.zeros_like, [x[0]])
        case("Reshape", partial(tf.reshape, shape=[3, -1]), [x], {"shape": [3, -1]})
        case("StopGradient", tf.stop_gradient, [x[0]])
        case(
            "Transpose", partial(tf.transpose, perm=[1, 2, 0]), [x], {"perm": [1, 2, 0]}
        )
        case("MatrixTranspose", tf.linalg.matrix_transpose, [x])
        parts = [drawn((2, size, 2), dtype) for size in [1, 0, 2]]
        case("Concat", lambda *parts: tf.concat(parts, -2), parts, {"axis": -2})
        bounds = {"begin": [1, 1, 0], "size": [1, -1, 1]}
        case("Slice", partial(tf.slice, **bounds), [x], bounds)
        case("Reverse", partial(tf.reverse, axis=[-1, 1]), [x], {"axes": [-1, 1]})
        pad = partial(tf.pad, paddings=[[1, 0], [0, 2]], constant_values=value)
        case("Pad", pad, [x[0]], {"paddings": [1, 0, 0, 2], "value": 7.1})
    case("Transpose", tf.transpose, [drawn((2, 1, 3))])
    case("Transpose", tf.transpose, [drawn((0, 3))])
    for mode, widths in [("REFLECT", [1, 1, 2, 1]), ("SYMMETRIC", [2, 1, 1, 3])]:
        pad = partial(tf.pad, paddings=np.reshape(widths, (2, 2)), mode=mode)
        for dtype in ["float64", "int32"]:
            case("Pad", pad, [drawn((2, 3), dtype)], {"paddings": widths, "mode": mode})


def gathering(op: str, x: tf.Tensor, indices: tf.Tensor, **attributes: int) -> None:
    gather = partial(tf.gather if op == "Gather" else tf.gather_nd, **attributes)
    case(op, gather, [x, indices], attributes)
    if x.dtype.name not in FLOATS:
        return
    case(
        f"{op}Grad",
        lambda dy, indices: backward(lambda x: gather(x, indices), x, dy),
        [drawn(gather(x, indices).shape, x.dtype.name), indices],
        attributes | {"shape": list(x.shape)},
    )


def indexing() -> None:
    for dtype, indices in zip(ALL, itertools.cycle(INTEGERS), strict=False):
        x = drawn((3, 2), dtype)
        gathering("Gather", x, below(3, (4,), indices))
        gathering("GatherNd", x, below(2, (5, 2), indices))
        case("Repeat", partial(tf.repeat, axis=0), [x, listed([2, 0, 1], indices)])
        case("BooleanMask", tf.boolean_mask, [x, listed([1, 0, 1], "bool")])
    x = drawn((2, 3, 3))
    gathering("Gather", x, below(3, (2, 2)), axis=-2)
    gathering("Gather", x, below(2, ()))
    gathering("Gather", x, below(2, (0,)))
    gathering("Gather", x, below(3, (2, 4)), batch_dims=1)
    gathering("Gather", x, below(3, (2, 2)), axis=2, batch_dims=1)
    gathering("GatherNd", x, below(2, (2, 1, 1)))
    case("GatherNd", tf.gather_nd, [x[0], below(2, (2, 0))], gradient=False)
    gathering("GatherNd", x, below(3, (2, 3, 2)), batch_dims=1)
    gathering("GatherNd", x, below(3, (2, 3, 2, 1)), batch_dims=2)
    for counts, axis in [(2, 1), ([2], -1), ([1, 0, 3], 1), (0, 0)]:
        repeat = partial(tf.repeat, axis=axis)
        case("Repeat", repeat, [x, listed(counts, "int32")], {"axis": axis})
    for mask, axis in [(np.eye(3), 1), ([0, 0], 0), ([0, 1, 1], 2), (np.eye(2, 3), 0)]:
        keep = partial(tf.boolean_mask, axis=axis)
        case("BooleanMask", keep, [x, listed(mask, "bool")], {"axis": axis})
    for dtype, size in zip(INTEGERS * 2, [7, 5, 0, 1], strict=True):
        permutation = listed(random.permutation(size), dtype)
        case("InvertPermutation", tf.math.invert_permutation, [permutation])


def random_numbers() -> None:
    seeds = [listed([1, 2], "int64"), listed([-7, 99], "int32")]
    seeds.append(listed([2**62 + 1, -(2**40)], "int64"))
    sizes = [([2, 5], 1), ([7], 1), ([65_537], 2048)]
    draws = {
        "StatelessRandomUniform": tf.random.stateless_uniform,
        "StatelessRandomNormal": tf.random.stateless_normal,
        "StatelessTruncatedNormal": tf.random.stateless_truncated_normal,
    }
    for seed, (shape, every) in zip(seeds, sizes, strict=True):
        for op, dtype in itertools.product(draws, [*FLOATS, "float16", "bfloat16"]):
            draw = partial(draws[op], shape, dtype=dtype)
            case(op, draw, [seed], {"shape": shape, "dtype": dtype}, every=every)
        for dtype in INTEGERS:
            limits = np.iinfo(dtype)
            for least, bound in [(-3, 100), (limits.min, limits.max)]:
                given = {
                    "shape": shape,
                    "dtype": dtype,
                    "minval": least,
                    "maxval": bound,
                }
                case(
                    "StatelessRandomUniformInt",
                    lambda seed, given=given: tf.random.stateless_uniform(
                        seed=seed, **given
                    ),
                    [seed],
                    given,
                    every=every,
                )
            case("StatelessFoldIn", tf.random.fold_in, [seed, listed(-5, dtype)])
        case("StatelessSplit", tf.random.split, [seed])
        case("StatelessSplit", partial(tf.random.split, num=5), [seed], {"num": 5})
        for dtype, classes in zip(FLOATS, INTEGERS, strict=True):
            rows = [[0.5, -1, 2, 0], [-INF, 800, NAN, 799], [0, INF, 0, 0]]
            case(
                "StatelessMultinomial",
                lambda x, seed, classes=classes: tf.random.stateless_categorical(
                    x, 11, seed, classes
                ),
                [listed(rows, dtype), seed],
                {"num_samples": 11, "dtype": classes},
            )


if __name__ == "__main__":
    np.seterr(all="ignore")
    arithmetic()
    functions()
    casts()
    reductions()
    layers()
    windows()
    rearranging()
    indexing()
    random_numbers()
