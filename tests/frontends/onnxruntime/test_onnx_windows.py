"""Convolutions, pools and resizing, on seeded draws beside the CPU provider."""

import numpy as np
import pytest
from onnx_nodes import Node, compare_draws, int64s, rounds


def window(d, axes):
    taps = d.ints(axes, 1, 3)
    attributes = {"kernel_shape": taps, "strides": d.maybe(d.ints(axes, 1, 3))}
    if d.random() < 0.3:
        # With SAME, the CPU provider's padding is negative if a stride passes its window.
        attributes["strides"] = [d.randint(1, size) for size in taps]
        return attributes | {
            "auto_pad": d.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
        }
    attributes["pads"] = d.maybe([d.randrange(size) for size in taps * 2])
    return attributes | {"dilations": d.maybe(d.ints(axes, 1, 2))}


def convolution_shapes(d):
    axes, groups = d.choice([1, 2, 2, 3]), d.choice([1, 1, 2, 3])
    attributes = window(d, axes) | {"group": groups}
    if attributes.get("pads") and d.flag():
        attributes["pads"] = d.ints(2 * axes, 0, 4)
    inputs, outputs = d.ints(2, 1, 3)
    x = [d.randint(1, 2), groups * inputs, *d.ints(axes, 5, 8)]
    return x, [groups * outputs, inputs, *attributes["kernel_shape"]], attributes


def conv(d):
    x, w, attributes = convolution_shapes(d)
    inputs = [d.reals(*x), d.reals(*w), d.maybe(d.reals(w[0]))]
    return Node("Conv", d.choice([9, 11, 22]), inputs, attributes)


def conv_transpose(d):
    x, w, attributes = convolution_shapes(d)
    x[1], axes = w[0], len(w) - 2
    strides = attributes["strides"] or [1] * axes
    attributes["output_padding"] = d.maybe([d.randrange(stride) for stride in strides])
    if not attributes.get("pads") and d.flag():
        attributes["output_shape"] = [n * s - d.flag() for n, s in zip(x[2:], strides)]
    bias = d.maybe(d.reals(w[1] * attributes["group"]))
    return Node(
        "ConvTranspose",
        d.choice([11, 22]),
        [d.reals(*x), d.reals(*w), bias],
        attributes,
    )


def conv_integer(d):
    x, w, attributes = convolution_shapes(d)
    if attributes["group"] == 1 and d.flag():
        x[1] = w[1] = 300  # The sums are then too long for float32.
    inputs = [d.integers(shape, dtype=np.uint8) for shape in (x, w, (), ())]
    return Node("ConvInteger", 10, inputs[: d.randint(2, 4)], attributes)


def qlinear_conv(d):
    x, w, attributes = convolution_shapes(d)
    each = d.choice([(), (w[0],)])
    inputs = [
        d.integers(x, 0, 127, np.uint8),
        d.scales(),
        d.integers((), 0, 127, np.uint8),
    ]
    inputs += [d.integers(w, dtype=np.int8), d.scales(*each), np.zeros(each, np.int8)]
    inputs += [d.scales() * 10, d.integers((), dtype=np.uint8)]
    bias = d.maybe(d.integers(w[:1], -999, 999, np.int32))
    return Node("QLinearConv", 10, [*inputs, bias], attributes, slack=1)


def pool(d, op, opset, **more):
    axes = d.choice([1, 2, 2, 3])
    attributes = window(d, axes) | more
    if "auto_pad" not in attributes:
        attributes["ceil_mode"] = d.flag()
    return Node(op, opset, [d.reals(*d.ints(2, 1, 2), *d.ints(axes, 5, 9))], attributes)


def max_pool(d):
    node = pool(d, "MaxPool", 22, storage_order=d.flag())
    if d.flag():
        node.inputs = [d.integers(node.inputs[0].shape, -3, 3, np.int8)]
    node.outputs = (True,) * d.randint(1, 2)
    return node


def average_pool(d):
    node = pool(d, "AveragePool", 22, count_include_pad=d.flag())
    if node.attributes["count_include_pad"] and node.attributes.get("ceil_mode"):
        node.attributes["dilations"] = None
    return node


def lp_pool(d):
    return pool(d, "LpPool", 22, p=d.randint(1, 3))


def resize(d):
    axes, mode = d.choice([1, 2, 2, 2, 3]), d.choice(["nearest", "linear", "cubic"])
    axes = 2 if mode == "cubic" else axes
    x = d.reals(*d.ints(2, 1, 2), *d.ints(axes, 2, 7))
    ways = [
        "half_pixel",
        "pytorch_half_pixel",
        "half_pixel_symmetric",
        "align_corners",
        "asymmetric",
    ]
    way = d.choice([*ways, "tf_crop_and_resize"])
    attributes = {"mode": mode, "coordinate_transformation_mode": way}
    if mode == "nearest":
        attributes["nearest_mode"] = d.choice(
            ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        )
    elif mode == "cubic":
        attributes |= {"cubic_coeff_a": d.maybe(-0.5), "exclude_outside": d.flag()}
    roi = None
    if way == "tf_crop_and_resize":
        starts, ends = (
            d.arrays.uniform(-0.2, 0.4, axes),
            d.arrays.uniform(0.6, 1.2, axes),
        )
        roi = np.float32([0, 0, *starts, 1, 1, *ends])
        attributes["extrapolation_value"] = 7.0
    # The CPU provider leaves an axis as it is if its size stays, whatever else is asked.
    if d.flag():
        scales = np.float32([1, 1, *d.choices([0.5, 0.75, 1.5, 2, 2.7, 3], k=axes)])
        return Node("Resize", 19, [x, roi, scales], attributes)
    sizes = [d.choice([n for n in range(1, 12) if n != size]) for size in x.shape[2:]]
    return Node(
        "Resize", 19, [x, roi, None, int64s([*x.shape[:2], *sizes])], attributes
    )


def old_resize(d):
    x, mode = d.reals(1, 2, *d.ints(2, 2, 7)), {"mode": d.choice(["nearest", "linear"])}
    if d.flag():
        return Node(
            "Resize",
            10,
            [x, np.float32([1, 1, *d.choices([0.6, 1, 1.5, 2], k=2)])],
            mode,
        )
    scales = [1.0, 1.0, *d.choices([1.0, 1.5, 2.0, 3.0], k=2)]
    if d.flag():
        return Node("Upsample", 7, [x], mode | {"scales": scales})
    return Node("Upsample", 9, [x, np.float32(scales)], mode)


def grid_sample(d):
    mode = d.choice(["nearest", "linear", "cubic"])
    axes = 2 if mode == "cubic" else d.randint(2, 3)
    attributes = {"mode": mode, "align_corners": d.flag()}
    attributes["padding_mode"] = d.choice(["zeros", "border", "reflection"])
    inputs = [d.reals(2, 3, *d.ints(axes, 2, 5)), d.reals(2, *d.ints(axes, 1, 4), axes)]
    return Node("GridSample", 20, inputs, attributes)


@pytest.mark.parametrize(
    "make",
    [conv, conv_transpose, conv_integer, qlinear_conv, max_pool, average_pool, lp_pool]
    + [resize, old_resize, grid_sample],
)
@rounds
def test_matches_the_cpu_provider(make, rounds):
    compare_draws(make, 30 * rounds)
