"""Pools over two dimensions. PyTorch makes those over one dimension of these."""

import functools
import math
from collections.abc import Sequence

import torch

from .._values import Value
from .checks import each_of, require, require_floats
from .formulas import div, each, mul, run, select, total
from .layouts import is_channels_last, laid_out, suggested_order
from .promotion import wide, widened
from .table import aten, lowers


class _Windows:
    """The windows of a pool over `x`, which is an image or a batch of them."""

    def __init__(
        self,
        x: Value,
        window: Sequence[int],
        strides: Sequence[int],
        padding: Sequence[int],
        ceil_mode: bool,
    ) -> None:
        require_floats(x)
        require(x.ndim in (3, 4) and all(x.shape[-3:]), "images with elements")
        self._is_batch = x.ndim == 4
        self.is_last = is_channels_last(x)
        self._order = suggested_order(x) if self._is_batch else [0, 1, 2, 3]
        self._sizes = x.shape[-2:]
        self._window, self._strides, self._padding = (
            each_of(given, 2) for given in (window, strides or window, padding)
        )
        self._counts, paddings = [], []
        for size, span, step, before in self._axes():
            require(span > 0 and step > 0 and 0 <= before <= span // 2, "valid windows")
            count = (size + 2 * before - span + (step - 1) * ceil_mode) // step + 1
            if (count - 1) * step >= size + before:  # It would start in the padding.
                count -= 1
            require(count > 0, "a result with elements")
            self._counts.append(count)
            paddings += [before, max((count - 1) * step + span - size - before, 0)]
        self.attributes = {
            "window": self._window,
            "strides": self._strides,
            "padding": "EXPLICIT",
            "paddings": paddings,
            "data_format": "NHWC" if self.is_last else "NCHW",
        }

    def _axes(self) -> list[tuple[int, ...]]:
        lists = self._sizes, self._window, self._strides, self._padding
        return list(zip(*lists, strict=True))

    def image(self, x: Value) -> Value:
        return (x if self._is_batch else x.unsqueeze(0)).permute(self._order)

    def tensor(self, image: Value) -> Value:
        return image.unpermute(self._order) if self._is_batch else image.squeeze(0)

    def rescaled(self, y: Value, counts_padding: bool, divisor: int | None) -> Value:
        """Turns means over the elements of x alone into those that PyTorch gives."""
        require(divisor != 0, "a divisor that is not 0")
        if divisor is None and not (counts_padding and any(self._padding)):
            return y
        factors = []
        for (size, span, step, before), count in zip(
            self._axes(), self._counts, strict=True
        ):
            starts = range(-before, count * step - before, step)
            inside = [min(at + span, size) - max(at, 0) for at in starts]
            padded = [1 if divisor else min(span, size + before - at) for at in starts]
            ratios = [a / b for a, b in zip(inside, padded, strict=True)]
            factors.append(y.place.constant(ratios, wide(y.dtype)))
        factor = div(mul(factors[0].unsqueeze(1), factors[1]), divisor or 1)
        return mul(widened(y), factor).to(y.dtype)


@lowers(aten.max_pool2d_with_indices.default)
def max_pool(
    x: Value,
    window: Sequence[int],
    strides: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilations: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    require(each_of(dilations, 2) == [1, 1], "windows without gaps")
    windows = _Windows(x, window, strides, padding, ceil_mode)
    y, at = x.place.run("MaxPoolWithArgmax", windows.image(x), **windows.attributes)
    # Mortise counts through all channels of an image, and PyTorch within one.
    if windows.is_last:
        at = div(at, x.shape[-3])
    else:
        at = each("Mod", at, math.prod(x.shape[-2:]))
    return windows.tensor(y), windows.tensor(at)


def max_pool_backward(rank: int, dy: Value, x: Value, *rest: Value) -> Value:
    """The indices, which come last, say all that the other arguments would."""
    require_floats(dy, x)
    at, planes = rest[-1], x.shape[:-rank]
    require(dy.shape == at.shape and dy.shape[:-rank] == planes, "shapes that agree")
    zeros = x.place.full([*planes, math.prod(x.shape[-rank:])], 0, x.dtype)
    at, dy = (v.reshape([*planes, math.prod(dy.shape[-rank:])]) for v in (at, dy))
    dx = run("ScatterElements", zeros, at, dy, axis=-1, reduction="add")
    return laid_out(dx.reshape(x.shape), suggested_order(x))


lowers(
    aten.max_pool2d_with_indices_backward.default,
    aten.adaptive_max_pool2d_backward.default,
)(functools.partial(max_pool_backward, 2))


@lowers(aten.avg_pool2d.default)
def avg_pool(
    x: Value,
    window: Sequence[int],
    strides: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    windows = _Windows(x, window, strides, padding, ceil_mode)
    y = run("AvgPool", windows.image(x), **windows.attributes)
    return windows.rescaled(windows.tensor(y), counts_padding, divisor)


@lowers(aten.avg_pool2d_backward.default)
def avg_pool_backward(
    dy: Value,
    x: Value,
    window: Sequence[int],
    strides: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    require(
        dy.ndim == x.ndim and dy.dtype == x.dtype, "a gradient of the result's type"
    )
    windows = _Windows(x, window, strides, padding, ceil_mode)
    image = windows.image(windows.rescaled(dy, counts_padding, divisor))
    shape = windows.image(x).shape
    dx = run("AvgPoolGrad", image, input_shape=shape, **windows.attributes)
    return windows.tensor(dx)


def _even_window(x: Value, counts: Sequence[int]) -> list[int] | None:
    """The window of an adaptive pool, if all of its windows have one size."""
    require_floats(x)
    require(x.ndim in (3, 4) and all(x.shape[-3:]), "images with elements")
    require(len(counts) == 2 and min(counts) > 0, "a result with elements")
    pairs = list(zip(x.shape[-2:], counts, strict=True))
    return None if any(s % c for s, c in pairs) else [s // c for s, c in pairs]


def _uneven_windows(x: Value, axis: int, count: int) -> tuple[Value, Value, Value]:
    """The taps of each window as [count, longest], which of those count, and how many.

    The last two broadcast against what Gather gives for the taps.
    """
    size, constant = x.shape[axis], x.place.constant
    spans = [
        range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)
    ]
    longest, after = max(map(len, spans)), [1] * (x.ndim - 1 - axis)
    taps = [span[min(i, len(span) - 1)] for span in spans for i in range(longest)]
    real = [i < len(span) for span in spans for i in range(longest)]
    return (
        constant(taps, torch.int64).reshape([count, longest]),
        constant(real, torch.bool).reshape([count, longest, *after]),
        constant(list(map(len, spans)), wide(x.dtype)).reshape([count, 1, *after]),
    )


@lowers(aten._adaptive_avg_pool2d.default)
def _adaptive_avg_pool(x: Value, counts: Sequence[int]) -> Value:
    if window := _even_window(x, counts):
        return avg_pool(x, window)
    y = widened(x)
    for axis, count in enumerate(counts, x.ndim - 2):
        taps, real, lengths = _uneven_windows(x, axis, count)
        windows = select(real, run("Gather", y, taps, axis=axis), 0)
        y = div(total(windows, [axis + 1]), lengths).squeeze(axis + 1)
    return laid_out(y.to(x.dtype), suggested_order(x))


@lowers(aten._adaptive_avg_pool2d_backward.default)
def _adaptive_avg_pool_backward(dy: Value, x: Value) -> Value:
    require(dy.shape[:-2] == x.shape[:-2], "a gradient of the result's shape")
    if window := _even_window(x, dy.shape[-2:]):
        return avg_pool_backward(dy, x, window)
    dx = widened(dy)
    for axis in (x.ndim - 2, x.ndim - 1):
        taps, real, lengths = _uneven_windows(x, axis, dy.shape[axis])
        shares = select(real, div(dx.unsqueeze(axis + 1), lengths), 0)
        shape = [*x.shape[: axis + 1], *dx.shape[axis + 1 :]]
        dx = run("GatherGrad", shares, taps, axis=axis, shape=shape)
    return laid_out(dx.to(x.dtype), suggested_order(x))


@lowers(aten.adaptive_max_pool2d.default)
def _adaptive_max_pool(x: Value, counts: Sequence[int]) -> tuple[Value, Value]:
    window = _even_window(x, counts)
    require(window, "sizes that the result's sizes divide")
    return max_pool(x, window or [])
