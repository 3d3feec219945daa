"""Quantised ops, on seeded draws beside the CPU provider."""

import ml_dtypes
import numpy as np
import pytest
from onnx_nodes import Draw, Node, compare_draws, rounds
from sessions import compare, model_of


def quantised(d, shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return d.integers(shape, limits.min, limits.max).astype(dtype)


def quantize_and_dequantize(d):
    dtype = d.choice(
        [np.int8, np.uint8, np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint4]
    )
    shape = [2 * size for size in d.shape(1, 3)]
    axis = d.axis(len(shape))
    attributes, each = {"axis": axis}, d.choice([[], [shape[axis]], list(shape)])
    if len(each) > 1:
        attributes["block_size"] = d.randint(2, 4)
        each[axis] = -(-shape[axis] // attributes["block_size"])
    scale, zero = d.scales(*each), quantised(d, each, dtype)
    if d.flag():
        return Node(
            "QuantizeLinear", 21, [d.reals(*shape) * 4, scale, zero], attributes
        )
    return Node(
        "DequantizeLinear",
        21,
        [quantised(d, shape, dtype), scale, d.maybe(zero)],
        attributes,
    )


def dynamic_quantize(d):
    x = d.reals(3, 5)
    x = d.choice([x, np.abs(x), -np.abs(x), x * 0])
    return Node("DynamicQuantizeLinear", 11, [x], {}, (True,) * 3)


def integer_products(d):
    rows, depth, columns = d.ints(3, 1, 5)
    # Without VNNI, the CPU provider's sums of uint8 times int8 saturate at larger values.
    a, a_zero = (
        d.integers((*d.shape(0, 1), rows, depth), 0, 127, np.uint8),
        np.uint8(60),
    )
    dtype, each = d.choice([np.int8, np.uint8]), d.choice([(), (columns,)])
    b, b_zero = (
        d.integers((depth, columns), -63 * (dtype == np.int8), 63, dtype),
        d.integers(each, 0, 9, dtype),
    )
    a_scale, b_scale, bias = d.scales(), d.scales(*each), d.maybe(d.reals(columns))
    left, right, result = (
        [a, a_scale, a_zero],
        [b, b_scale, b_zero],
        [d.scales() * 9, np.uint8(99)],
    )
    matrix, sums = (
        a.reshape(-1, depth),
        d.maybe(d.integers((columns,), -99, 99, np.int32)),
    )
    floats = [a, b, a_scale, b_scale, d.maybe(a_zero), d.maybe(b_zero), bias]
    return d.choice(
        [
            Node("MatMulInteger", 10, [a, b, d.maybe(a_zero), d.maybe(b_zero)]),
            Node("QLinearMatMul", 10, left + right + result, slack=1),
            Node(
                "com.microsoft.QGemm",
                13,
                [matrix, *left[1:], *right, sums, *result],
                slack=1,
            ),
            Node(
                "com.microsoft.QGemm",
                13,
                [matrix, *left[1:], *right, sums],
                {"alpha": 0.5},
            ),
            Node("com.microsoft.MatMulIntegerToFloat", 13, floats),
            Node(
                "com.microsoft.DynamicQuantizeMatMul",
                13,
                [d.reals(*a.shape), *right, bias],
            ),
        ]
    )


def qlinear_ops(d):
    dtype = d.choice([np.int8, np.uint8])
    a, b = (
        [quantised(d, (2, 3, 4, 2), dtype), d.scales(), quantised(d, (), dtype)]
        for _ in range(2)
    )
    result = [d.scales(), quantised(d, (), dtype)]
    op, inputs, attributes = d.choice(
        [
            ("QLinearAdd", a + b + result, {}),
            ("QLinearMul", a + b + result, {}),
            ("QLinearSigmoid", a + result, {}),
            ("QLinearGlobalAveragePool", a + result, {"channels_last": d.flag()}),
            ("QuantizeLinear", [d.reals(5), *result], {}),
            ("DequantizeLinear", a, {}),
        ]
    )
    return Node(
        "com.microsoft." + op, 13, inputs, attributes, slack=op.startswith("QLinear")
    )


def blocks_of(d, rows, depth, bits):
    """Gives packed weights in blocks of 16, their scales and their packed zero points."""
    blocks = -(-depth // 16)
    weights = d.integers((rows, blocks, 2 * bits), dtype=np.uint8)
    zeros = d.integers((rows, -(-blocks * bits // 8)), dtype=np.uint8)
    return weights, d.scales(rows, blocks) / 4, d.maybe(zeros)


def matmul_n_bits(d):
    bits, depth, columns = (
        d.choice([4, 4, 8]),
        d.choice([16, 40, 48, 64]),
        d.randint(1, 9),
    )
    inputs = [d.reals(*d.shape(1, 2), depth), *blocks_of(d, columns, depth, bits)]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": 16}
    inputs += [None, d.maybe(d.reals(columns))]
    return Node("com.microsoft.MatMulNBits", 17, inputs, attributes, slack=1e-4)


def gather_block_quantized(d):
    bits, depth = d.choice([4, 8]), d.choice([32, 64])
    table, scales, zeros = blocks_of(d, 5, depth, bits)
    table = table.reshape(5, -1)
    if bits == 4 and d.flag():
        dtype = d.choice([ml_dtypes.int4, ml_dtypes.uint4])
        table, zeros = (
            quantised(d, (5, depth), dtype),
            quantised(d, scales.shape, dtype),
        )
    inputs = [table, d.integers(d.shape(1, 2), -5, 4), scales, zeros]
    return Node(
        "com.microsoft.GatherBlockQuantized",
        21,
        inputs,
        {"bits": bits, "block_size": 16},
    )


@pytest.mark.parametrize(
    "make",
    [
        quantize_and_dequantize,
        dynamic_quantize,
        integer_products,
        qlinear_ops,
        matmul_n_bits,
    ]
    + [gather_block_quantized],
)
@rounds
def test_matches_the_cpu_provider(make, rounds):
    compare_draws(make, 20 * rounds)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_dequantised_filter_is_right_for_each_node_that_reads_it(op, axis):
    d = Draw(f"{op} {axis}")
    model = model_of(
        f"""(float[1, 4, 5, 6] x) => (float[n, c, h, w] y, float[4, 4, 2, 4] z) {{
            filter = DequantizeLinear<axis = {axis}>(q, scale, zero)
            y = {op}(x, filter)
            z = Neg(filter)
        }}""",
        q=d.integers((4, 4, 2, 4), dtype=np.int8),
        scale=d.scales(4),
        zero=d.integers((4,), dtype=np.int8),
    )
    compare(model, {"x": d.reals(1, 4, 5, 6)})
