"""Rearranging, indexing, reductions and arithmetic, on seeded draws beside the CPU provider."""

import numpy as np
import pytest
from onnx_nodes import Node, assert_close, compare_draws, int64s, on_mortise, rounds

FAR = [-(2**63), -99, 99, 2**62]


def slice_(d):
    x = d.reals(*d.shape(least=0))
    axes = d.axes(x.ndim)
    starts, ends = (d.choices([*range(-6, 7), *FAR], k=len(axes)) for _ in range(2))
    if d.random() < 0.2:
        axes = [axis % x.ndim for axis in axes]
        return Node("Slice", 9, [x], {"starts": starts, "ends": ends, "axes": axes})
    steps = d.maybe(d.choices([-99, -3, -2, -1, 1, 2, 3, 99], k=len(axes)))
    return Node("Slice", 13, [x, *map(int64s, (starts, ends, d.maybe(axes), steps))])


def pad(d):
    x = d.reals(*d.ints(d.randint(1, 3), 4, 6))
    mode = d.choice(["constant", "reflect", "edge", "wrap"])
    if mode != "wrap" and d.random() < 0.3:
        attributes = {"mode": mode, "pads": d.ints(2 * x.ndim, 0, 3), "value": 1.5}
        return Node("Pad", 10, [x], attributes)
    axes = d.maybe(d.axes(x.ndim))
    pads = d.ints(2 * len(axes or x.shape), 0 if mode == "wrap" else -1, 2)
    value = d.maybe(d.reals())
    if mode == "constant" and d.flag():
        x, value = d.integers(x.shape), d.integers(())
    return Node("Pad", 19, [x, int64s(pads), value, int64s(axes)], {"mode": mode})


def split(d):
    sizes, shape = d.ints(d.randint(1, 3), 0, 3), d.shape()
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes)
    x, outputs = d.reals(*shape), (True,) * len(sizes)
    return d.choice(
        [
            Node("Split", 11, [x], {"axis": axis, "split": d.maybe(sizes)}, outputs),
            Node("Split", 13, [x, int64s(sizes)], {"axis": axis}, outputs),
            Node("Split", 18, [x], {"axis": axis, "num_outputs": len(sizes)}, outputs),
        ]
    )


def shapes(d):
    x = d.reals(*d.shape(1, 4, least=0))
    ones = [axis for axis, size in enumerate(x.shape) if size == 1] or None
    wider = d.ints(d.flag(), 1, 2) + [
        d.choice([1, n]) if n != 1 else 3 for n in x.shape
    ]
    added = d.sample(range(x.ndim + 2), 2)
    return d.choice(
        [
            Node("Squeeze", 11, [x], {"axes": d.maybe(ones)}),
            Node("Squeeze", 13, [x, int64s(ones)]),
            Node("Unsqueeze", 11, [x], {"axes": added}),
            Node("Unsqueeze", 13, [x, int64s(added) - x.ndim - 2]),
            Node("Flatten", 13, [x], {"axis": d.randint(-x.ndim, x.ndim)}),
            Node("Reshape", 14, [x, int64s(d.choice([[0, -1], [-1], [1, -1, 1]]))]),
            Node("Expand", 13, [x, int64s(wider[d.flag() :])]),
            Node("Tile", 13, [x, int64s(d.ints(x.ndim, 0, 3))]),
            Node(
                "Shape",
                15,
                [x],
                {"start": d.randint(-5, 5), "end": d.maybe(d.randint(-5, 5))},
            ),
            Node(
                "Transpose", 13, [x], {"perm": d.maybe(d.sample(range(x.ndim), x.ndim))}
            ),
            Node("Concat", 13, [x, x + 1], {"axis": d.axis(x.ndim)}),
            Node("NonZero", 13, [x > 0]),
        ]
    )


def indexing(d):
    x = d.reals(*d.shape(2, 4))
    axis, dtype = d.axis(x.ndim), d.choice([np.int32, np.int64])
    length = x.shape[axis]
    each = d.integers(x.shape, -length, length - 1, dtype)
    some = d.integers(d.choice([(), (1,), (0,), (2, 3)]), -length, length - 1, dtype)
    pairs = np.stack([d.integers((3,), -n, n - 1) for n in x.shape[:2]], -1)
    adds = {"reduction": "add"}
    return d.choice(
        [
            Node("Gather", 13, [x, some], {"axis": axis}),
            Node("GatherElements", 13, [x, each], {"axis": axis}),
            Node("GatherND", 13, [x, pairs]),
            Node("ScatterElements", 18, [x, each, x * 3], adds | {"axis": axis}),
            Node("ScatterND", 18, [x, pairs, d.reals(3, *x.shape[2:])], adds),
            Node("Compress", 11, [x, d.reals(length) > 0], {"axis": axis}),
            Node("Trilu", 14, [x, d.integers((), -3, 3)], {"upper": d.flag()}),
            Node(
                "OneHot",
                11,
                [d.integers((2, 3), -5, 5), int64s(4), d.reals(2)],
                {"axis": d.axis(3)},
            ),
            Node("ReverseSequence", 10, [x, d.integers(x.shape[1:2], 1, len(x))]),
        ]
    )


def reduction(d):
    kinds = [
        "Sum",
        "Mean",
        "Max",
        "Min",
        "Prod",
        "L1",
        "L2",
        "SumSquare",
        "LogSum",
        "LogSumExp",
    ]
    op, shape = "Reduce" + d.choice(kinds), d.shape(0, 4)
    x = np.abs(d.reals(*shape)) if "Log" in op else d.reals(*shape)
    if "Log" not in op and "Prod" not in op and d.flag():
        x = d.integers(shape, -9, 9, np.int32)
    axes, attributes = d.axes(x.ndim, least=0), {"keepdims": d.flag()}
    if d.flag():
        return Node(op, 11, [x], attributes | {"axes": axes or None})
    return Node(
        op, 18, [x, int64s(axes)], attributes | {"noop_with_empty_axes": d.flag()}
    )


def along_an_axis(d):
    x = d.reals(*d.shape())
    ties, axis = d.integers(x.shape, -2, 2, np.int32), d.axis(x.ndim)
    last = {"axis": axis, "keepdims": d.flag(), "select_last_index": d.flag()}
    k = int64s([d.randint(1, x.shape[axis])])
    softmax = d.choice(["Softmax", "LogSoftmax", "Hardmax"])
    return d.choice(
        [
            Node(d.choice(["ArgMax", "ArgMin"]), 13, [ties], last),
            Node(
                "TopK", 11, [ties, k], {"axis": axis, "largest": d.flag()}, (True, True)
            ),
            Node("TopK", 9, [x], {"axis": axis, "k": int(k[0])}, (True, True)),
            Node(
                "CumSum",
                14,
                [x, int64s(axis)],
                {"exclusive": d.flag(), "reverse": d.flag()},
            ),
            Node(softmax, 11, [x], {"axis": axis}),
            Node(softmax, 13, [x], {"axis": axis}),
            Node("LpNormalization", 13, [x], {"axis": axis, "p": d.randint(1, 2)}),
        ]
    )


def integer_arithmetic(d):
    op = d.choice(
        [
            "Add",
            "Sub",
            "Mul",
            "Div",
            "Mod",
            "Max",
            "Min",
            "Less",
            "GreaterOrEqual",
            "Equal",
        ]
        + ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]
    )
    dtypes = [
        np.int8,
        np.uint8,
        np.int16,
        np.uint16,
        np.int32,
        np.uint32,
        np.int64,
        np.uint64,
    ]
    dtype = d.choice(dtypes[:-1] if op in ("Div", "Mod") else dtypes)
    a, b = (
        d.integers((3, 1), dtype=dtype),
        d.integers(d.choice([(), (4,)]), dtype=dtype),
    )
    return Node(op, 18, [a, np.asarray(b // 4 * 2 + 1) if op in ("Div", "Mod") else b])


def cast(d):
    dtypes = [
        np.int8,
        np.uint8,
        np.int16,
        np.uint16,
        np.int32,
        np.uint32,
        np.int64,
        np.bool_,
    ]
    if d.flag():
        x = d.integers((9,), dtype=d.choice(dtypes[:-1]))
    else:
        x = (
            np.abs(d.reals(9, dtype=d.choice([np.float16, np.float32, np.float64])))
            * 20
        )
    return Node("Cast", 13, [x], {"to": d.choice([1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12])})


def power(d):
    x = np.abs(d.reals(2, 3, dtype=d.choice([np.float16, np.float32, np.float64])))
    exponent = np.array(
        d.choice([2, 3, 0.5, -1, 4]), d.choice([x.dtype, np.float32, np.int64])
    )
    if d.random() < 0.3:
        x, exponent = d.integers((2, 3), -5, 5), d.integers((3,), 0, 9, np.int32)
    return Node(
        "Pow", 15, [x, exponent.reshape(-1, *[1] * d.flag() * (exponent.size == 1) * 2)]
    )


def clip(d):
    x, (low, high) = d.reals(9), d.choice([(0.0, 1.0), (-0.5, 0.25), (1.0, -1.0)])
    if low < high and d.flag():
        return Node("Clip", 10, [x], {"min": d.maybe(low), "max": d.maybe(high)})
    return Node("Clip", 13, [x, d.maybe(np.float32(low)), d.maybe(np.float32(high))])


def range_(d):
    dtype = d.choice([np.int32, np.int64, np.float32])
    numbers = [d.uniform(-9, 9), d.uniform(-9, 9), d.choice([-2.5, -1, 1, 3.5])]
    return Node("Range", 11, [np.array(number).astype(dtype) for number in numbers])


@pytest.mark.parametrize(
    "make",
    [slice_, pad, split, shapes, indexing, reduction, along_an_axis, integer_arithmetic]
    + [cast, power, clip, range_],
)
@rounds
def test_matches_the_cpu_provider(make, rounds):
    compare_draws(make, 30 * rounds)


FUNCTIONS = {
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Sign": np.sign,
    "Softplus": lambda x: np.logaddexp(x, 0),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", FUNCTIONS)
def test_a_formula_is_precise_over_its_whole_range(op, dtype):
    sizes = [
        0,
        1e-30,
        1e-8,
        0.3,
        0.7,
        0.999,
        1,
        1.001,
        3,
        21,
        80,
        1e10,
        1e30,
        np.inf,
        np.nan,
    ]
    x = np.array(sizes + [-size for size in sizes], dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[op](x.astype(np.float64)).astype(dtype)
    [actual] = on_mortise(Node(op, 22, [x]))
    np.testing.assert_allclose(actual, expected, rtol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_pad_goes_on_past_the_length_of_its_input(mode):
    x = np.float32([[1, 2, 3]])
    actual = on_mortise(Node("Pad", 19, [x, int64s([2, 7, 0, 8])], {"mode": mode}))
    assert_close(actual, [np.pad(x, [(2, 0), (7, 8)], mode)])
