"""Views, and the ops that write into a view of a copy, as gradients of views do."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._values import DTYPES, Value
from .checks import axes_of, axis_of, require
from .formulas import run
from .layouts import common_order
from .table import GRAPH_LOWERINGS, aten, lowers

_view = functools.partial(lowers, table=GRAPH_LOWERINGS)

# Tracing has checked the arguments of these, so they need not.
_view(aten.view.default, aten._unsafe_view.default)(Value.reshape)
_view(aten.permute.default)(Value.permute)
_view(aten.unsqueeze.default)(Value.unsqueeze)
_view(aten.as_strided.default)(Value.as_strided)
_view(aten.alias.default, aten.detach.default)(lambda x: x)
_view(aten.expand.default)(lambda x, size, implicit=False: x.expand(size))
_view(aten.t.default)(lambda x: x.permute(range(x.ndim)[::-1]))
_view(aten.transpose.int)(lambda x, a, b: x.transpose(a, b) if x.shape else x)


@_view(aten.view.dtype)
def _view_as_dtype(x: Value, dtype: torch.dtype) -> Value:
    require(x.shape or dtype.itemsize == x.dtype.itemsize, "a last dimension")
    require(dtype in DTYPES, "a dtype that Mortise has")
    return run("Bitcast", x, dtype=dtype)


@_view(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims)
def _squeeze(x: Value, dims: Sequence[int] | int | None = None) -> Value:
    dims = [dims] if isinstance(dims, int) else range(x.ndim) if dims is None else dims
    axes = axes_of(dims, x.ndim)
    return x.permute([a for a in range(x.ndim) if a not in axes or x.shape[a] != 1])


@_view(aten.slice.Tensor)
def _slice(
    x: Value,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    require(x.shape and step > 0, "a dimension, and a step above 0")
    axis = axis_of(dim, x.ndim)
    taken = range(x.shape[axis])[start:end:step]
    return x.narrow(axis, taken.start, len(taken), step)


@_view(aten.select.int)
def _select(x: Value, dim: int, index: int) -> Value:
    axis = axis_of(dim, x.ndim)
    require(x.shape and -x.shape[axis] <= index < x.shape[axis], "an index in range")
    return x.select(axis, index % x.shape[axis])


@_view(aten.diagonal.default)
def _diagonal(x: Value, offset: int = 0, first: int = 0, second: int = 1) -> Value:
    rows, columns = axis_of(first, x.ndim), axis_of(second, x.ndim)
    require(rows != columns, "two dimensions")
    x = _slice(_slice(x, rows, max(-offset, 0)), columns, max(offset, 0))
    rest = [axis for axis in range(x.ndim) if axis not in (rows, columns)]
    return x.as_strided(
        [*(x.shape[axis] for axis in rest), min(x.shape[rows], x.shape[columns])],
        [*(x.strides[axis] for axis in rest), x.strides[rows] + x.strides[columns]],
    )


@_view(aten.unfold.default)
def unfold(x: Value, dim: int, size: int, step: int) -> Value:
    if not x.shape:
        return x.unsqueeze(0).narrow(0, 0, size)
    starts = x.narrow(dim, 0, (x.shape[dim] - size) // step + 1, step)
    return x.as_strided([*starts.shape, size], [*starts.strides, x.strides[dim]])


@_view(aten.split_with_sizes.default, aten.unsafe_split_with_sizes.default)
def _split_with_sizes(x: Value, sizes: Sequence[int], dim: int = 0) -> list[Value]:
    return [x.narrow(dim, sum(sizes[:at]), size) for at, size in enumerate(sizes)]


@_view(aten.split.Tensor, aten.unsafe_split.Tensor)
def _split(x: Value, size: int, dim: int = 0) -> list[Value]:
    starts = range(0, x.shape[dim] or 1, size or 1)
    return [_slice(x, dim, start, start + size) for start in starts]


@_view(aten.unbind.int)
def _unbind(x: Value, dim: int = 0) -> list[Value]:
    return [x.select(dim, index) for index in range(x.shape[dim])]


def _scatter(
    view: Callable[..., Value], x: Value, source: Value, *args: Any, **kwargs: Any
) -> Value:
    """A copy of `x` in which `view(copy, *args)` has the elements of `source`."""
    order = common_order(x)
    base = x.permute(order).dense()
    part = view(base.unpermute(order), *args, **kwargs)
    require(part.shape == source.shape, "a source of the view's shape")
    return part.overwritten(source).dense().unpermute(order)


def _view_backward(
    view: Callable[..., Value], dy: Value, size: Sequence[int], *args: Any
) -> Value:
    return _scatter(view, dy.place.full(size, 0, dy.dtype), dy, *args)


_PARTS: dict[str, Callable[..., Value]] = {
    "slice": _slice,
    "select": _select,
    "diagonal": _diagonal,
}
for _name, _function in _PARTS.items():
    lowers(getattr(aten, f"{_name}_scatter").default)(
        functools.partial(_scatter, _function)
    )
    lowers(getattr(aten, f"{_name}_backward").default)(
        functools.partial(_view_backward, _function)
    )


@_view(aten.as_strided_scatter.default)
def _as_strided_scatter(
    x: Value,
    source: Value,
    size: Sequence[int],
    strides: Sequence[int],
    offset: int | None = None,
) -> Value:
    base = x.as_strided(size, strides, offset).overwritten(source).dense()
    return base.as_strided(x.shape, x.strides, x.offset)
