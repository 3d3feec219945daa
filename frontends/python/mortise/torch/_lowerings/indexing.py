"""Reading and writing by index and by mask.

An index that is out of range is refused by the kernel. PyTorch's CPU then runs the op,
and raises its own error.
"""

import functools
import math
from collections.abc import Sequence

import torch

from .._values import Number, Value
from .checks import INDEX_DTYPES, axis_of, fitting, require, require_one_dtype
from .formulas import (
    Operand,
    add,
    div,
    each,
    equal,
    iota,
    less,
    mul,
    run,
    scaled,
    select,
    sub,
)
from .layouts import broadcast_shape, common_order, contiguous, laid_out, moved
from .logic import filler
from .promotion import HALVES, widened
from .table import aten, lowers


def _with_rank(x: Value) -> Value:
    """Indexing takes a tensor of rank 0 for a vector."""
    return x if x.shape else x.unsqueeze(0)


def _vector(index: Value) -> Value:
    require(index.ndim <= 1 and index.dtype in INDEX_DTYPES, "a vector of indices")
    return _with_rank(index)


def _from_start(index: Value, size: int) -> Value:
    """Counts negative indices from the end. One that is out of range stays so."""
    require(index.dtype in INDEX_DTYPES, "indices of int32 or int64")
    index = index.to(torch.int64)
    return select(less(index, 0), add(index, size), index)


def _scattered(op: str, x: Value, *rest: Value, adds: bool, **attributes: int) -> Value:
    index, updates = rest
    if adds and x.dtype == torch.bool:
        counts = x.to(torch.int32), index, updates.to(torch.int32)
        return run(op, *counts, reduction="add", **attributes).to(torch.bool)
    return run(op, x, index, updates, reduction="add" if adds else "set", **attributes)


@lowers(aten.embedding.default)
def _embedding(weight: Value, indices: Value, *_for_the_gradient: object) -> Value:
    require(weight.ndim == 2, "a matrix of weights")
    return run("Gather", weight, indices, axis=0)


@lowers(aten.embedding_dense_backward.default)
def _embedding_backward(
    dy: Value, indices: Value, count: int, padding: int, by_frequency: bool
) -> Value:
    rows = dy
    if by_frequency:
        ones = dy.place.full(indices.shape, 1, widened(dy).dtype)
        uses = run("GatherGrad", ones, indices, axis=0, shape=[count])
        rows = div(widened(dy), run("Gather", uses, indices, axis=0).unsqueeze(-1))
    if padding >= 0:
        rows = select(equal(indices, padding).unsqueeze(-1), 0, rows)
    shape = [count, dy.shape[-1]]
    return run("GatherGrad", rows, indices, axis=0, shape=shape).to(dy.dtype)


@lowers(aten.index_select.default)
def _index_select(x: Value, dim: int, index: Value) -> Value:
    taken = run("Gather", _with_rank(x), _vector(index), axis=axis_of(dim, x.ndim))
    return taken if x.shape else taken.reshape([])


@lowers(aten.take.default)
def _take(x: Value, index: Value) -> Value:
    require(index.dtype == torch.int64, "indices of int64")
    return run("Gather", x.reshape([x.numel]), _from_start(index, x.numel), axis=0)


@lowers(aten.gather.default)
def _gather(x: Value, dim: int, index: Value, *, sparse_grad: bool = False) -> Value:
    axis = axis_of(dim, x.ndim)
    if not index.numel:
        return x.place.full(index.shape, 0, x.dtype)
    taken = run("GatherElements", _with_rank(x), _with_rank(index), axis=axis)
    return taken.reshape(index.shape)


def _scatter(x: Value, dim: int, index: Value, source: Operand, *, adds: bool) -> Value:
    axis, index = axis_of(dim, x.ndim), _with_rank(index)
    if not isinstance(source, Value):
        source = filler(source, x).expand(index.shape)
    require_one_dtype(x, source)
    if not index.numel:
        return contiguous(x)
    source = _with_rank(source)
    require(source.ndim == index.ndim, "a source of the indices' rank")
    require(all(map(int.__ge__, source.shape, index.shape)), "enough of the source")
    used = source.as_strided(index.shape, source.strides)
    result = _scattered(
        "ScatterElements", _with_rank(x), index, used, adds=adds, axis=axis
    )
    return result.reshape(x.shape)


lowers(aten.scatter.src, aten.scatter.value)(functools.partial(_scatter, adds=False))
lowers(aten.scatter_add.default)(functools.partial(_scatter, adds=True))


def _put_slices(x: Value, dim: int, index: Value, source: Value, adds: bool) -> Value:
    axis, index = axis_of(dim, x.ndim), _vector(index)
    require_one_dtype(x, source)
    require(source.ndim == x.ndim, "a source of the tensor's rank")
    rows, updates = (moved(_with_rank(each), axis, 0) for each in (x, source))
    result = _scattered("ScatterNd", rows, index.unsqueeze(1), updates, adds=adds)
    return moved(result, 0, axis).reshape(x.shape)


@lowers(aten.index_add.default)
def _index_add(
    x: Value, dim: int, index: Value, source: Value, *, alpha: Number = 1
) -> Value:
    require_one_dtype(x, source)
    if fitting(alpha, x.dtype) != 1:
        source = scaled(widened(source), alpha).to(x.dtype)
    return contiguous(_put_slices(x, dim, index, source, adds=True))


def _with_slices(x: Value, axis: int, index: Value, source: Value) -> Value:
    """Replaces the slices at an int64 vector of indices. `source` has elements.

    This writes a static key-value cache. It does not permute `x`, so that a compiled
    graph can write in place.
    """
    if index.numel == 1:
        unit = x.place.constant([int(a == axis) for a in range(x.ndim)], torch.int64)
        return run("UpdateSlice", x, source, mul(index, unit))
    shape = source.shape[: axis + 1]
    before = (
        iota(x.place, size).reshape([size] + [1] * (axis - at))
        for at, size in enumerate(shape[:-1])
    )
    columns = [each.expand(shape).unsqueeze(-1) for each in (*before, index)]
    vectors = run("Concat", *columns, axis=-1) if axis else columns[0]
    return run("ScatterNd", x, vectors, source)


@lowers(aten.index_copy.default)
def _index_copy(x: Value, dim: int, index: Value, source: Value) -> Value:
    require(index.dtype == torch.int64, "indices of int64")
    axis, index = axis_of(dim, x.ndim), _vector(index)
    if not x.shape or not source.numel:
        return contiguous(_put_slices(x, dim, index, source, adds=False))
    require_one_dtype(x, source)
    shape = (*x.shape[:axis], index.numel, *x.shape[axis + 1 :])
    require(source.shape == shape, "a slice of the source for each index")
    return _with_slices(x, axis, index, source)


@lowers(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def _index_fill(x: Value, dim: int, index: Value, value: Operand) -> Value:
    require(index.dtype == torch.int64, "indices of int64")
    axis, index = axis_of(dim, x.ndim), _vector(index)
    size = _with_rank(x).shape[axis]
    marks = x.place.full([size], False, torch.bool)
    trues = x.place.full(index.shape, True, torch.bool)
    marks = run("ScatterNd", marks, _from_start(index, size).unsqueeze(1), trues)
    mask = marks.reshape([size if a == axis else 1 for a in range(x.ndim)])
    return laid_out(select(mask, filler(value, x), x), common_order(x))


@lowers(aten.masked_select.default)
def _masked_select(x: Value, mask: Value) -> Value:
    require(mask.dtype == torch.bool, "a mask of bools")
    shape = broadcast_shape(x, mask)
    x, mask = (each.expand(shape).reshape([math.prod(shape)]) for each in (x, mask))
    return run("BooleanMask", x, mask)


def _coordinates(mask: Value) -> list[Value]:
    """For each axis, the indices of the elements where `mask` holds."""
    flat = _masked_select(iota(mask.place, mask.numel), mask.reshape([mask.numel]))
    if mask.ndim == 1:
        return [flat]
    return [
        each("Mod", div(flat, math.prod(mask.shape[axis + 1 :]) or 1), size or 1)
        for axis, size in enumerate(mask.shape)
    ]


@lowers(aten.nonzero.default)
def _nonzero(x: Value) -> Value:
    rows = [row.unsqueeze(0) for row in _coordinates(_with_rank(x).to(torch.bool))]
    return run("Concat", *rows, axis=0).transpose(0, 1).narrow(1, 0, x.ndim)


@lowers(aten.masked_scatter.default)
def _masked_scatter(x: Value, mask: Value, source: Value) -> Value:
    require_one_dtype(x, source)
    require(mask.dtype == torch.bool and source.numel, "a mask of bools, and a source")
    shape = broadcast_shape(x, mask)
    flat = mask.expand(shape).reshape([math.prod(shape)]).to(torch.int64)
    index = mul(run("CumSum", flat, exclusive=1), flat).reshape(shape)
    taken = run("Gather", source.reshape([source.numel]), index, axis=0)
    return contiguous(select(mask, taken, x))


class _Subscript:
    """What `x[indices]` means, in the terms of GatherNd and ScatterNd."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        self.by_axis: dict[int, Value] = {}
        axis = 0
        for index in indices:
            if index is not None and index.dtype == torch.bool:
                covered = x.shape[axis : axis + index.ndim]
                require(index.shape and index.shape == covered, "a mask that fits")
                self.by_axis |= dict(enumerate(_coordinates(index), axis))
                axis += index.ndim
                continue
            require(axis < x.ndim, "no more indices than dimensions")
            if index is not None:
                self.by_axis[axis] = _from_start(index, x.shape[axis])
            axis += 1
        require(self.by_axis, "an index")
        axes = list(self.by_axis)
        rest = [axis for axis in range(x.ndim) if axis not in axes]
        self.order = axes + rest
        """The axes of `x`, with those that are indexed first."""
        self.shape = broadcast_shape(*self.by_axis.values())
        # Indices that stand together stay in their place, and others go to the front.
        before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        count = len(self.shape)
        after = range(count + before, count + len(rest))
        self.result_order = [*range(count, count + before), *range(count), *after]
        """Permutes what GatherNd gives into what PyTorch gives."""
        self.gathered_shape = [*self.shape, *(x.shape[axis] for axis in rest)]

    def layout(self, x: Value) -> list[int]:
        """The result's order in memory, as if it were made of `x` and the indices."""
        count, rest = len(self.shape), self.order[len(self.by_axis) :]
        strides = [[0] * count + [x.strides[axis] for axis in rest]]
        for index in self.by_axis.values():
            strides.append([*index.expand(self.shape).strides, *[0] * len(rest)])
        operands = (x.as_strided(self.gathered_shape, each) for each in strides)
        return common_order(*(each.permute(self.result_order) for each in operands))

    def vectors(self) -> Value:
        columns = [i.expand(self.shape).unsqueeze(-1) for i in self.by_axis.values()]
        return run("Concat", *columns, axis=-1) if len(columns) > 1 else columns[0]


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(x: Value, indices: Sequence[Value | None]) -> Value:
    subscript = _Subscript(x, indices)
    [(axis, index), *others] = subscript.by_axis.items()
    if others:
        taken = run("GatherNd", x.permute(subscript.order), subscript.vectors())
        taken = taken.permute(subscript.result_order)
    else:
        taken = run("Gather", x, index, axis=axis)
    return laid_out(taken, subscript.layout(x))


@lowers(aten.index_put.default, aten._unsafe_index_put.default)
@lowers(aten._index_put_impl.default)
def _index_put(
    x: Value,
    indices: Sequence[Value | None],
    values: Value,
    accumulate: bool = False,
    unsafe: bool = False,  # It allows an index to go unchecked, and ours never are.
) -> Value:
    require_one_dtype(x, values)
    mask = indices[0] if len(indices) == 1 else None
    if mask and mask.dtype == torch.bool and not values.shape and not accumulate:
        require(mask.shape == x.shape[: mask.ndim], "a mask that fits")
        mask = mask.reshape([*mask.shape, *[1] * (x.ndim - mask.ndim)])
        return laid_out(select(mask, values, x), common_order(x))
    subscript = _Subscript(x, indices)
    shape = [subscript.gathered_shape[axis] for axis in subscript.result_order]
    [(axis, index), *others] = subscript.by_axis.items()
    if not (others or accumulate or 0 in shape) and index.ndim == 1:
        result = _with_slices(x, axis, index, values.expand(shape))
        return laid_out(result, common_order(x))
    updates = values.expand(shape).unpermute(subscript.result_order)
    rows = x.permute(subscript.order)
    result = _scattered(
        "ScatterNd", rows, subscript.vectors(), updates, adds=accumulate
    )
    return laid_out(result.unpermute(subscript.order), common_order(x))


@lowers(aten.repeat_interleave.Tensor)
def _repeat_interleave(counts: Value, *, output_size: int | None = None) -> Value:
    require(counts.ndim == 1 and counts.dtype in INDEX_DTYPES, "a vector of counts")
    result = run("Repeat", iota(counts.place, counts.numel, counts.dtype), counts)
    require(output_size in (None, result.numel), "the right output size")
    return result


@lowers(aten.masked_scatter_backward.default)
def _masked_scatter_backward(dy: Value, mask: Value, shape: Sequence[int]) -> Value:
    taken = _masked_select(dy, mask)
    unused = math.prod(shape) - taken.numel
    return run("Pad", taken, paddings=[0, unused]).reshape(shape)


@lowers(aten.histc.default)
def _histc(x: Value, bins: int = 100, least: Number = 0, most: Number = 0) -> Value:
    """Mixtures of experts count their tokens with this."""
    require(x.dtype not in (torch.bool, *HALVES), "integers, float32 or float64")
    require(bins > 0 and -math.inf < least < most < math.inf, "bins, and their range")
    dtype = x.dtype
    x = x.reshape([x.numel]).to(dtype if dtype.is_floating_point else torch.float64)
    inside = each("And", each("GreaterEqual", x, least), each("LessEqual", x, most))
    index = div(mul(sub(x, least), bins), most - least).to(torch.int64)
    index = select(inside, each("Minimum", index, bins - 1), 0)
    return run("GatherGrad", inside.to(x.dtype), index, axis=0, shape=[bins]).to(dtype)
