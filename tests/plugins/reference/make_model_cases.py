"""Prints model_cases.jsonl: the ops of transformers and of quantised models.

    python make_model_cases.py > model_cases.jsonl

make_reference_cases.py describes the format. An op that TensorFlow has no kernel
for is written here in TensorFlow's ops, as its usual formula.
"""

import itertools
import math
from fractions import Fraction
from functools import partial

from make_reference_cases import (
    ALL,
    FLOATS,
    INF,
    INTEGERS,
    NAN,
    NUMBERS,
    backward,
    below,
    case,
    drawn,
    extremes,
    listed,
    np,
    random,
    saturated,
    tf,
)

NEW_INTEGERS = ["int8", "int16"]
WIDE = [*NUMBERS, "bool"]


def casts():
    for old, new in itertools.product([*ALL, *NEW_INTEGERS], NEW_INTEGERS):
        wraps = [200, 255, -129, 2**15] if old in INTEGERS else []
        values = [0, 1, 100, *wraps, *([200] if old == "uint8" else [])]
        case("Cast", partial(tf.cast, dtype=new), [listed(values, old)], {"dtype": new})
    for old, new in itertools.product(NEW_INTEGERS, ALL):
        x = listed(extremes(old), old)
        case("Cast", partial(tf.cast, dtype=new), [x], {"dtype": new})
    for new in NEW_INTEGERS:
        case(
            "Cast",
            partial(saturated, dtype=new),
            [listed([NAN, INF, -INF, -1.75, 128, -4e4], "float32")],
            {"dtype": new},
            source="NumPy: TensorFlow leaves floats beyond the range undefined",
        )
        fill = partial(tf.fill, [2], listed(-7, new))
        case("Fill", fill, [], {"shape": [2], "dtype": new, "value": -7.0})
    for dtype in [*NUMBERS, "float16", "bfloat16", "uint8", *NEW_INTEGERS]:
        iota = partial(tf.cast, tf.range(300), dtype)
        case("Iota", iota, [], {"count": 300, "dtype": dtype}, every=37)
    for old, new in [("float32", "int32"), ("int64", "uint8"), ("uint8", "float32")]:
        case(
            "Bitcast",
            lambda x, new=new: x.numpy().view(new),
            [drawn((2, 4), old)],
            {"dtype": new},
            source="NumPy: TensorFlow adds or drops an axis",
        )
    for old in ["float64", "bool", "float16", "bfloat16", *NEW_INTEGERS]:
        as_bytes = lambda x: x.numpy().view("uint8")
        case("Bitcast", as_bytes, [drawn((2,), old)], {"dtype": "uint8"})


def functions():
    positive = {"Rsqrt": tf.math.rsqrt, "Log1p": tf.math.log1p}
    others = {
        "Erf": tf.math.erf,
        "Sin": tf.sin,
        "Cos": tf.cos,
        "Expm1": tf.math.expm1,
        "Silu": tf.nn.silu,
        "Floor": tf.floor,
        "Ceil": tf.math.ceil,
        "Round": tf.math.rint,
    }
    edges = [NAN, INF, 0, -0.0, 1e-20, -1e-3, -0.5, 0.5, 2.5, 30]
    for (op, function), dtype in itertools.product((positive | others).items(), FLOATS):
        x = drawn((2, 3), dtype)
        case(op, function, [abs(x) if op in positive else x])
        case(op, function, [listed(edges, dtype)], gradient=False)
    for dtype, approximate in itertools.product(FLOATS, [0, 1]):
        gelu = partial(tf.nn.gelu, approximate=bool(approximate))
        source = "NumPy's constants: TensorFlow rounds its own to float32"
        if dtype == "float64":
            gelu = partial(exact_gelu, approximate=approximate)
        attributes = {"approximate": approximate}
        case(
            "Gelu",
            gelu,
            [drawn((7,), dtype)],
            attributes,
            source=source * (dtype == "float64"),
        )
    for dtype in NUMBERS:
        case("Abs", tf.abs, [listed([-2, 0, 3], dtype)])
        case("Abs", tf.abs, [listed(extremes(dtype), dtype)], gradient=False)
        pair = [listed([[7], [-7], [5]], dtype), listed([3, -3, 4], dtype)]
        case("Mod", tf.math.floormod, pair)
        case("Mod", tf.truncatemod, pair, {"truncated": 1}, gradient=False)
    for dtype in FLOATS:
        case("Pow", tf.pow, [abs(drawn((2, 3), dtype)), drawn((3,), dtype)])
        pair = [listed([[-2], [0], [1], [INF]], dtype), listed([-1, 0, 0.5, 3], dtype)]
        case("Pow", tf.pow, pair, gradient=False)
    pair = [listed([[0], [1]], "bool"), listed([0, 1], "bool")]
    case("And", tf.logical_and, pair)
    case("Or", tf.logical_or, pair)
    case("Not", tf.logical_not, pair[:1])


def exact_gelu(x, approximate):
    if approximate:
        return x * (1 + tf.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return x * (1 + tf.math.erf(x / np.sqrt(2))) / 2


def reductions():
    for dtype in NUMBERS:
        for op, function in {"Min": tf.reduce_min, "Prod": tf.reduce_prod}.items():
            rows = partial(function, axis=1)
            case(op, function, [drawn((2, 3), dtype, 3)])
            case(op, rows, [listed([[0, 2, 3], [0, 0, 4]], dtype)], {"axes": [1]})
            case(op, rows, [drawn((2, 0), dtype)], {"axes": [1]}, gradient=False)
        for exclusive, reverse in itertools.product([0, 1], [0, 1]):
            given = {"axis": 1, "exclusive": exclusive, "reverse": reverse}
            flags = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
            sums = partial(tf.cumsum, axis=1, **flags)
            case("CumSum", sums, [drawn((2, 3, 2), dtype)], given)
        x = drawn((2, 7), dtype, 3)
        case("TopK", partial(top, k=4, sign=1), [x], {"k": 4})
        case("TopK", partial(top, k=7, sign=-1), [x], {"k": 7, "smallest": 1})
    for dtype in FLOATS:
        moments = partial(tf.nn.moments, axes=[0, 2])
        case("Moments", moments, [drawn((2, 3, 2), dtype)], {"axes": [0, 2]})
        case("LogSoftmax", tf.nn.log_softmax, [drawn((2, 4), dtype)])


def top(x, k, sign):
    values, indices = tf.math.top_k(sign * x, k)
    return sign * values, tf.cast(indices, "int64")


def layer_norm(x, scale, bias):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    y = tf.nn.batch_normalization(x, mean, variance, bias, scale, 0.25)
    return y, mean, tf.math.rsqrt(variance + 0.25)


def rms_norm(x, scale):
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 0.25) * scale


def batch_norm(x, scale, bias, mean, variance):
    return tf.nn.batch_normalization(x, mean, variance, bias, scale, 0.25)


def attention(q, k, v, mask, position, causal):
    k, v = (tf.repeat(each, q.shape[1] // k.shape[1], axis=1) for each in (k, v))
    scores = tf.matmul(q, k, transpose_b=True) / np.sqrt(q.shape[3])
    scores = tf.where(mask, scores, -INF) if mask.dtype.is_bool else scores + mask
    if causal:
        seen = np.tri(q.shape[2], k.shape[2], int(position), bool)
        scores = tf.where(seen, scores, -INF)
    return tf.nn.softmax(scores) @ v


def layers():
    for dtype in FLOATS:
        x, scale, bias, mean = (drawn(s, dtype) for s in [(2, 3, 4), (4,), (4,), (4,)])
        given = {"epsilon": 0.25}
        case("LayerNorm", layer_norm, [x, scale, bias], given)
        case("RmsNorm", rms_norm, [x, scale], given)
        case("BatchNorm", batch_norm, [x, scale, bias, mean, abs(bias)], given)
        qkv = [drawn(s, dtype, 4) for s in [(1, 4, 2, 4), (1, 2, 3, 4), (1, 2, 3, 2)]]
        masks = [listed([1, 0, 1], "bool"), drawn((4, 1, 3), dtype)]
        for mask, causal in itertools.product(masks, [0, 1]):
            inputs = [*qkv, mask, listed(1, "int32")]
            attend = partial(attention, causal=causal)
            case("Attention", attend, inputs, {"causal": causal})


def grouped(x, kernel):
    parts = zip(tf.split(x, 2, axis=3), tf.split(kernel, 2, axis=3), strict=True)
    return tf.concat([tf.nn.conv2d(a, b, [2, 1], "SAME") for a, b in parts], 3)


def bicubic(x, size):
    """Keys' cubic, since TensorFlow's kernel takes its weights from a coarse table."""
    for axis in (1, 2):
        old, new = x.shape[axis], size[axis - 1]
        weights = np.zeros((new, old))
        for i in range(new):
            centre = Fraction((2 * i + 1) * old - new, 2 * new)
            for pixel in range(math.floor(centre) - 1, math.floor(centre) + 3):
                d = abs(centre - pixel)
                near, far = [5, -9, 0, 4], [-3, 15, -24, 12]
                weight = float(np.polyval(near if d <= 1 else far, d) / 4)
                weights[i, np.clip(pixel, 0, old - 1)] += weight
        formula = "ih,nhwc->niwc" if axis == 1 else "iw,nhwc->nhic"
        x = tf.einsum(formula, listed(weights, x.dtype.name), x)
    return x


def windows():
    given = {"groups": 2, "strides": [2, 1], "padding": "SAME"}
    for dtype in FLOATS:
        x, kernel = drawn((1, 4, 3, 4), dtype), drawn((2, 2, 2, 6), dtype)
        dy = drawn(grouped(x, kernel).shape, dtype)
        case("GroupedConv2D", grouped, [x, kernel], given)
        case(
            "GroupedConv2DBackpropInput",
            lambda k, dy, x=x: backward(lambda x: grouped(x, k), x, dy),
            [kernel, dy],
            given | {"input_shape": list(x.shape)},
        )
        case(
            "GroupedConv2DBackpropFilter",
            lambda x, dy, k=kernel: backward(lambda k: grouped(x, k), k, dy),
            [x, dy],
            given | {"filter_shape": list(kernel.shape)},
        )
        cubic = {"size": [5, 2], "method": "cubic"}
        case("Resize", partial(bicubic, size=[5, 2]), [x], cubic)
    kernels = {
        "nearest": tf.raw_ops.ResizeNearestNeighbor,
        "linear": tf.raw_ops.ResizeBilinear,
    }
    flags = {
        "half_pixel": {"half_pixel_centers": True},
        "align_corners": {"align_corners": True},
        "asymmetric": {},
    }
    for method, coordinates in itertools.product(kernels, flags):
        resize = partial(kernels[method], size=[5, 3], **flags[coordinates])
        case(
            "Resize",
            lambda x, resize=resize: resize(images=x),
            [drawn((1, 3, 4, 1), "float32")],
            {"size": [5, 3], "method": method, "coordinates": coordinates},
        )


def places(indices, axis):
    """The whole index of each element that torch.gather would pick."""
    whole = np.moveaxis(np.indices(indices.shape), 0, -1)
    whole[..., axis] = indices
    return whole


def update_slice(x, update, start):
    whole = np.moveaxis(np.indices(update.shape), 0, -1) * [1, 2] + start.numpy()
    return tf.tensor_scatter_nd_update(x, whole, update)


def indexing():
    scatters = {"set": tf.tensor_scatter_nd_update, "add": tf.tensor_scatter_nd_add}
    for dtype in WIDE:
        x = drawn((3, 5), dtype)
        broadcast = partial(tf.broadcast_to, shape=[2, 3, 2])
        case("BroadcastTo", broadcast, [x[:, :1]], {"shape": [2, 3, 2]})
        given = {"begin": [2, 0], "size": [2, 3], "strides": [-2, 2]}
        case("StridedSlice", lambda x: x[::-2, ::2], [x], given)
        inputs = [x, drawn((2, 2), dtype), listed([1, 2], "int32")]
        case("UpdateSlice", update_slice, inputs, {"strides": [1, 2]})
        case(
            "GatherElements",
            lambda x, indices: tf.gather_nd(x, places(indices, 1)),
            [x, below(5, (2, 4))],
            {"axis": 1},
        )
        for reduction in ["set"] if dtype == "bool" else scatters:
            scatter = scatters[reduction]
            picks = [[2], [0]] if reduction == "set" else [[1], [1]]
            inputs = [x, listed(picks, "int64"), drawn((2, 5), dtype)]
            case("ScatterNd", scatter, inputs, {"reduction": reduction})
            case(
                "ScatterElements",
                lambda x, i, new, scatter=scatter: scatter(x, places(i, 0), new),
                [x, listed(np.tile(picks, 3), "int32"), drawn((2, 3), dtype)],
                {"reduction": reduction},
            )


def any_bytes(shape, dtype):
    limits = np.iinfo(dtype)
    return listed(random.integers(limits.min, limits.max + 1, shape), dtype)


def quantize(x, scale, zero):
    limits = np.iinfo(zero.dtype.name)
    steps = np.nan_to_num(np.rint(x / scale)) + zero.numpy()
    return listed(np.clip(steps, limits.min, limits.max), zero.dtype.name)


def centred(q, zero, dtype):
    return tf.cast(q, dtype) - tf.cast(zero, dtype)


def block_product(x, packed, scales, zeros, bits):
    if bits == 4:
        pairs = np.stack([packed.numpy() & 15, packed.numpy() >> 4], -1)
        packed = pairs.reshape(*packed.shape[:2], -1)
    weights = centred(packed, zeros[..., None], x.dtype) * scales[..., None]
    rows = tf.reshape(weights, [weights.shape[0], -1])[:, : x.shape[-1]]
    return tf.matmul(x, rows, transpose_b=True)


def quantisation():
    for dtype, small in itertools.product(FLOATS, ["uint8", *NEW_INTEGERS]):
        x = listed([[-1e6, -2.5, -0.25, 0.75], [1.25, 40, INF, NAN]], dtype)
        scale, zero = listed([[0.5], [0.1]], dtype), listed([[3], [20]], small)
        case("Quantize", quantize, [x, scale, zero])
        case(
            "Dequantize",
            lambda q, scale, zero: centred(q, zero, scale.dtype) * scale,
            [any_bytes((2, 3), small), listed([[0.5], [0.125]], dtype), zero],
        )
    for left, right in itertools.product(["int8", "uint8"], repeat=2):
        shapes = [((2, 2, 3), left), ((3, 4), right), ((), left), ((4,), right)]
        case(
            "IntegerMatMul",
            lambda a, b, az, bz: centred(a, az, "int32") @ centred(b, bz, "int32"),
            [any_bytes(*each) for each in shapes],
        )
    for dtype, (bits, small) in itertools.product(FLOATS, [(4, "uint8"), (8, "int8")]):
        weights = any_bytes((3, 2, bits // 2), small)
        scales, zeros = drawn((3, 2), dtype), below(16, (3, 2), small)
        inputs = [drawn((2, 7), dtype), weights, scales, zeros]
        multiply = partial(block_product, bits=bits)
        case("BlockQuantizedMatMul", multiply, inputs, {"bits": bits})


if __name__ == "__main__":
    np.seterr(all="ignore")
    casts()
    functions()
    reductions()
    layers()
    windows()
    indexing()
    quantisation()
