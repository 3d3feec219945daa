"""Joining, repeating, flipping and padding."""

import functools
from collections.abc import Callable, Sequence

import torch

from .._values import Number, Value
from .checks import axes_of, axis_of, fitting, require, require_floats
from .formulas import add, each, iota, mul, run, select, sub
from .layouts import (
    channels_last,
    common_order,
    contiguous,
    is_channels_last,
    laid_out,
    moved,
    suggested_order,
)
from .table import aten, lowers


@lowers(aten.cat.default)
def cat(tensors: Sequence[Value], dim: int = 0) -> Value:
    require(tensors and all(x.shape for x in tensors), "tensors with dimensions")
    dtype = functools.reduce(torch.promote_types, (x.dtype for x in tensors))
    # PyTorch lets a vector of no elements stand beside tensors of any shape.
    parts = [x.to(dtype) for x in tensors if x.shape != (0,)]
    if not parts:
        return tensors[0].to(dtype)
    rank = parts[0].ndim
    require(all(x.ndim == rank for x in parts), "tensors of one rank")
    is_last = all(is_channels_last(x) for x in tensors)
    order = channels_last(rank) if is_last else list(range(rank))
    axis = order.index(axis_of(dim, rank))
    return run("Concat", *(x.permute(order) for x in parts), axis=axis).unpermute(order)


@lowers(aten.stack.default)
def _stack(tensors: Sequence[Value], dim: int = 0) -> Value:
    require(len({x.shape for x in tensors}) == 1, "tensors of one shape")
    axis = axis_of(dim, tensors[0].ndim + 1)
    shape = tensors[0].shape
    if axis == len(shape):
        return cat([x.unsqueeze(axis) for x in tensors], axis)
    return cat(tensors, axis).reshape([*shape[:axis], len(tensors), *shape[axis:]])


@lowers(aten.repeat.default)
def _repeat(x: Value, counts: Sequence[int]) -> Value:
    require(
        len(counts) >= x.ndim and min(counts, default=0) >= 0, "a count for each axis"
    )
    for _ in range(len(counts) - x.ndim):
        x = x.unsqueeze(0)
    shape = [count * size for count, size in zip(counts, x.shape, strict=True)]
    for axis in reversed(range(x.ndim)):
        if counts[axis] != 1:
            x = x.unsqueeze(axis)
            x = x.expand([counts[axis] if a == axis else -1 for a in range(x.ndim)])
    return contiguous(x.reshape(shape))


@lowers(aten.flip.default)
def _flip(x: Value, dims: Sequence[int]) -> Value:
    order = common_order(x)
    axes = [order.index(axis) for axis in axes_of(dims, x.ndim)]
    return run("Reverse", x.permute(order), axes=axes).unpermute(order) if axes else x


@lowers(aten.roll.default)
def _roll(x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Value:
    if not dims:
        return _roll(x.reshape([x.numel]), shifts, [0]).reshape(x.shape)
    require(x.shape and len(shifts) == len(dims), "a shift for each dimension")
    for shift, dim in zip(shifts, dims, strict=True):
        axis = axis_of(dim, x.ndim)
        size = x.shape[axis]
        cut = -shift % (size or 1)
        x = cat([x.narrow(axis, cut, size - cut), x.narrow(axis, 0, cut)], axis)
    return x


def _triangle(keeps: str, x: Value, diagonal: int = 0) -> Value:
    require(x.ndim >= 2, "matrices")
    rows, columns = (iota(x.place, size) for size in x.shape[-2:])
    mask = each(keeps, sub(columns, rows.unsqueeze(1)), diagonal)
    return contiguous(select(mask, x, 0))


lowers(aten.tril.default)(functools.partial(_triangle, "LessEqual"))
lowers(aten.triu.default)(functools.partial(_triangle, "GreaterEqual"))


def _pairs(pads: Sequence[int], rank: int) -> dict[int, tuple[int, int]]:
    """What is added before and after each axis. PyTorch lists the last axis first."""
    require(len(pads) % 2 == 0 and len(pads) <= 2 * rank, "two pads for each axis")
    return {rank - 1 - i // 2: (pads[i], pads[i + 1]) for i in range(0, len(pads), 2)}


@lowers(aten.constant_pad_nd.default)
def pad(x: Value, pads: Sequence[int], value: Number = 0) -> Value:
    """A negative pad cuts."""
    order, added = suggested_order(x), [(0, 0)] * x.ndim
    for axis, (before, after) in _pairs(pads, x.ndim).items():
        size = x.shape[axis] + min(before, 0) + min(after, 0)
        require(size >= 0, "cuts within the tensor")
        x = x.narrow(axis, max(-before, 0), size)
        added[axis] = max(before, 0), max(after, 0)
    fitting(value, x.dtype)
    require(
        isinstance(value, float) or value == float(value), "a value that a float holds"
    )
    if not any(map(any, added)):
        return x
    paddings = [each for axis in order for each in added[axis]]
    padded = run("Pad", x.permute(order), paddings=paddings, value=float(value))
    return padded.unpermute(order)


def _reflected(index: Value, size: int, most: int) -> Value:
    require(most < size, "pads that are less than the size")
    return sub(size - 1, each("Abs", sub(size - 1, each("Abs", index))))


def _replicated(index: Value, size: int, most: int) -> Value:
    return each("Minimum", each("Maximum", index, 0), size - 1)


_Fold = Callable[[Value, int, int], Value]


def _sources(fold: _Fold, rank: int, x: Value, pads: Sequence[int]) -> dict[int, Value]:
    """For each padded axis, the index in `x` of each element of the result."""
    require(len(pads) == 2 * rank and x.ndim - rank in (1, 2), "a pad for each side")
    require(all(x.shape[-rank - 1 :]) and x.dtype != torch.bool, "numbers to pad with")
    sources = {}
    for axis, (before, after) in _pairs(pads, x.ndim).items():
        size = x.shape[axis]
        require(size + before + after > 0, "a result with elements")
        index = sub(iota(x.place, size + before + after), before)
        sources[axis] = fold(index, size, max(before, after))
    return sources


def _pad_from_inside(fold: _Fold, rank: int, x: Value, pads: Sequence[int]) -> Value:
    order = suggested_order(x)
    for axis, index in _sources(fold, rank, x, pads).items():
        x = run("Gather", x, index, axis=axis)
    return laid_out(x, order)


def _pad_from_inside_backward(
    fold: _Fold, rank: int, dy: Value, x: Value, pads: Sequence[int]
) -> Value:
    require_floats(dy, x)
    require(dy.ndim == x.ndim, "a gradient of the result's shape")
    for axis, index in _sources(fold, rank, x, pads).items():
        shape = [*dy.shape[:axis], *x.shape[axis:]]
        dy = run("GatherGrad", dy, index, axis=axis, shape=shape)
    return dy


for _name, _fold in {"reflection": _reflected, "replication": _replicated}.items():
    for _rank in (1, 2, 3):
        lowers(getattr(aten, f"{_name}_pad{_rank}d").default)(
            functools.partial(_pad_from_inside, _fold, _rank)
        )
        lowers(getattr(aten, f"{_name}_pad{_rank}d_backward").default)(
            functools.partial(_pad_from_inside_backward, _fold, _rank)
        )


def fold_windows(
    windows: Value, size: int, axis: int, step: int, gap: int = 1
) -> Value:
    """Adds up windows as Tensor.unfold lays them out, with `gap` between their taps."""
    starts = mul(iota(windows.place, windows.shape[axis]), step)
    index = add(starts.unsqueeze(1), mul(iota(windows.place, windows.shape[-1]), gap))
    shape = [*windows.shape[:axis], size, *windows.shape[axis + 1 : -1]]
    return run(
        "GatherGrad", moved(windows, -1, axis + 1), index, axis=axis, shape=shape
    )


@lowers(aten.unfold_backward.default)
def _unfold_backward(
    dy: Value, sizes: Sequence[int], dim: int, size: int, step: int
) -> Value:
    require(sizes and dy.ndim == len(sizes) + 1 and step > 0, "windows of a dimension")
    axis = axis_of(dim, len(sizes))
    return fold_windows(dy, sizes[axis], axis, step)
