"""Interpolation, by nearest neighbours and linear or cubic."""

import functools
import math
from array import array
from collections.abc import Sequence

import torch

from .._values import Value
from .checks import require
from .formulas import gradient, run
from .layouts import is_channels_last, laid_out, suggested_order
from .table import aten, lowers

Shape = Sequence[int]


def _steps(before: Shape, after: Shape, scales: Sequence[float | None]) -> list[float]:
    """The input pixels for each output pixel, along each spatial axis."""
    require(len(before) == len(after) and before[:2] == after[:2], "shapes that agree")
    require(min(*before[1:], *after[1:]) > 0, "images with elements")
    steps = []
    for axis, (old, new) in enumerate(zip(before[2:], after[2:], strict=True)):
        scale = scales[axis] if axis < len(scales) else None
        # PyTorch's CPU heeds such a scale in some of its kernels and not in others.
        is_odd = scale and new in (old, 2 * old) and scale != new / old
        require(not is_odd, "a scale that matches the sizes")
        steps.append(1 / scale if scale and scale > 0 else old / new)
    return steps


def _nearest_sources(old: int, new: int, step: float, shift: float) -> list[int]:
    """Which pixel each takes. PyTorch works that out in float32."""
    [rounded] = array("f", [step])
    centres = array("f", [(pixel + shift) * rounded for pixel in range(new)])
    return [min(math.floor(centre), old - 1) for centre in centres]


def _resized(
    x: Value, before: Shape, after: Shape, steps: Sequence[float], **attributes: str
) -> Value:
    """Resizes `x` from `before` to `after`. If it is `after`, this is the gradient."""
    is_gradient = attributes.pop("direction") == "backward"
    order = suggested_order(x) if x.ndim == 4 else [0, 1, 2, 3]
    layout = "NHWC" if x.ndim == 4 and is_channels_last(x) else "NCHW"

    def resize(image: Value, old: Shape, new: Shape, steps: Sequence[float]) -> Value:
        settings = attributes | {"data_format": layout}
        sizes = {"size": new, "height_step": steps[0], "width_step": steps[1]}
        if not is_gradient:
            result = run("Resize", image.permute(order), **settings, **sizes)
        else:
            like = x.place.full([*image.shape[:2], *old], 0, x.dtype).permute(order)
            result = gradient(
                "Resize", [like], image.permute(order), 0, **settings, **sizes
            )
        return result.unpermute(order)

    if x.ndim == 3:
        return resize(
            x.unsqueeze(2), [1, before[2]], [1, after[2]], [0.0, *steps]
        ).squeeze(2)
    if x.ndim == 4:
        return resize(x, before[2:], after[2:], steps)
    # A volume is resized plane by plane, then as an image whose rows are its planes.
    batch, channels, depth, *plane = x.shape
    planes = x.reshape([batch, channels * depth, *plane])
    planes = resize(planes, before[3:], after[3:], steps[1:])
    area = math.prod(planes.shape[2:])
    rows = planes.reshape([batch, channels, depth, area])
    rows = resize(rows, [before[2], area], [after[2], area], [steps[0], 0.0])
    return laid_out(rows.reshape(before if is_gradient else after), suggested_order(x))


def _nearest(
    shift: float, direction: str, x: Value, before: Shape, after: Shape, *scales: float
) -> Value:
    steps = _steps(before, after, scales)
    axes = list(zip(before[2:], after[2:], steps, strict=True))
    if x.dtype.is_floating_point and all(
        step in (1, 0.5, 0.25, 0.125, 2, 4) for step in steps
    ):
        coordinates = "half_pixel" if shift else "asymmetric"
        settings = {"method": "nearest", "coordinates": coordinates}
        return _resized(x, before, after, steps, direction=direction, **settings)
    # With other steps, Resize's float64 and PyTorch's float32 may pick other pixels.
    require(x.dtype.is_floating_point or x.dtype == torch.uint8, "floats or uint8")
    order = suggested_order(x)
    for axis, (old, new, step) in enumerate(axes, 2):
        index = x.place.constant(_nearest_sources(old, new, step, shift), torch.int64)
        if direction == "forward":
            x = run("Gather", x, index, axis=axis)
        else:
            shape = [*before[: axis + 1], *after[axis + 1 :]]
            x = run("GatherGrad", x, index, axis=axis, shape=shape)
    return laid_out(x, order)


def _smooth(
    method: str,
    direction: str,
    x: Value,
    before: Shape,
    after: Shape,
    align_corners: bool,
    *scales: float,
) -> Value:
    steps = _steps(before, after, () if align_corners else scales)
    return _resized(
        x,
        before,
        after,
        [0.0] * len(steps) if align_corners else steps,
        direction=direction,
        method=method,
        coordinates="align_corners" if align_corners else "half_pixel",
    )


def _forward(
    kind: "functools.partial[Value]", rank: int, x: Value, size: Shape, *rest: object
) -> Value:
    require(x.ndim - 2 == len(size) == rank, "a size for each spatial dimension")
    return kind("forward", x, x.shape, (*x.shape[:2], *size), *rest)


def _backward(
    kind: "functools.partial[Value]",
    dy: Value,
    size: Shape,
    shape: Shape,
    *rest: object,
) -> Value:
    require(dy.shape[2:] == tuple(size), "a gradient of the result's shape")
    return kind("backward", dy, tuple(shape), dy.shape, *rest)


_KINDS = {
    "upsample_linear1d": functools.partial(_smooth, "linear"),
    "upsample_bilinear2d": functools.partial(_smooth, "linear"),
    "upsample_trilinear3d": functools.partial(_smooth, "linear"),
    "upsample_bicubic2d": functools.partial(_smooth, "cubic"),
}
for _rank in (1, 2, 3):
    _KINDS[f"upsample_nearest{_rank}d"] = functools.partial(_nearest, 0.0)
    _KINDS[f"_upsample_nearest_exact{_rank}d"] = functools.partial(_nearest, 0.5)
for _name, _kind in _KINDS.items():
    lowers(getattr(aten, _name).default)(
        functools.partial(_forward, _kind, int(_name[-2]))
    )
    lowers(getattr(aten, f"{_name}_backward").default)(
        functools.partial(_backward, _kind)
    )
