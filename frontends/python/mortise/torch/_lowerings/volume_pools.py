"""Pools over three dimensions: over each plane, and then through the planes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from .._values import Value
from .checks import each_of, require
from .formulas import add, div, mul, run
from .layouts import laid_out, suggested_order
from .pools import avg_pool, avg_pool_backward, max_pool, max_pool_backward
from .promotion import widened
from .table import aten, lowers


def _passes(
    x: Value, window: Sequence[int], strides: Sequence[int], padding: Sequence[int]
) -> tuple[list[Any], list[Any]]:
    """The window, strides and padding of each of the two pools."""
    require(x.ndim in (4, 5) and x.numel, "volumes with elements")
    lists = [each_of(given, 3) for given in (window, strides or window, padding)]
    through = [[given[0], other] for given, other in zip(lists, (1, 1, 0), strict=True)]
    return [given[1:] for given in lists], through


def _planes(x: Value) -> Value:
    return x.reshape([-1, *x.shape[-2:]])


def _stacked(planes: Value, depth: int) -> Value:
    """Each volume as an image whose rows are its planes."""
    return planes.reshape([-1, depth, math.prod(planes.shape[1:])])


def _volumes(stacked: Value, x: Value, planes: Value) -> Value:
    result = stacked.reshape([*x.shape[:-3], -1, *planes.shape[1:]])
    return laid_out(result, suggested_order(x)) if x.ndim == 5 else result


@lowers(aten.max_pool3d_with_indices.default)
def _max_pool(
    x: Value,
    window: Sequence[int],
    strides: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilations: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    require(each_of(dilations, 3) == [1, 1, 1], "windows without gaps")
    (over, through), depth = _passes(x, window, strides, padding), x.shape[-3]
    over, through = ([*each, [1], ceil_mode] for each in (over, through))
    planes, in_plane = max_pool(_planes(x), *over)
    y, at = max_pool(_stacked(planes, depth), *through)
    at = at.reshape([y.shape[0], -1])
    within = run("GatherElements", in_plane.reshape([y.shape[0], -1]), at, axis=1)
    index = add(mul(div(at, y.shape[2]), math.prod(x.shape[-2:])), within)
    return _volumes(y, x, planes), _volumes(index, x, planes)


lowers(aten.max_pool3d_with_indices_backward.default)(
    functools.partial(max_pool_backward, 3)
)


def _averaging(
    x: Value,
    window: Sequence[int],
    strides: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> tuple[list[Any], list[Any]]:
    """The arguments of the two passes. If there is a divisor, the second only sums."""
    over, through = _passes(x, window, strides, padding)
    fits = map(int.__ge__, x.shape[-3:], each_of(window, 3))
    require(all(fits), "volumes as large as the window")
    flags = ceil_mode, counts_padding
    return [*over, *flags, divisor], [*through, *flags, divisor and 1]


@lowers(aten.avg_pool3d.default)
def _avg_pool(x: Value, *arguments: Any) -> Value:
    over, through = _averaging(x, *arguments)
    planes = avg_pool(_planes(widened(x)), *over)
    y = avg_pool(_stacked(planes, x.shape[-3]), *through)
    return _volumes(y.to(x.dtype), x, planes)


@lowers(aten.avg_pool3d_backward.default)
def _avg_pool_backward(dy: Value, x: Value, *arguments: Any) -> Value:
    (over, through), depth = _averaging(x, *arguments), x.shape[-3]
    require(
        dy.ndim == x.ndim and dy.dtype == x.dtype, "a gradient of the result's type"
    )
    dy = widened(dy)
    like_x = _planes(x.place.full(x.shape, 0, dy.dtype))
    between = x.place.full([like_x.shape[0], *dy.shape[-2:]], 0, dy.dtype)
    stacked = _stacked(_planes(dy), dy.shape[-3])
    dplanes = avg_pool_backward(stacked, _stacked(between, depth), *through)
    dx = avg_pool_backward(dplanes.reshape(between.shape), like_x, *over)
    return _volumes(dx.to(x.dtype), x, like_x)
