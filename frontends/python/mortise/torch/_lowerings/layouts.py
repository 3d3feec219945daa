"""The order in memory that PyTorch's CPU gives a result.

Programs call `view` on results, which works only if the layout is the one that they
were written for. An order lists the axes from outermost to innermost.
"""

from collections.abc import Sequence

import torch

from .._values import Value
from .checks import require


def broadcast_shape(*values: Value) -> tuple[int, ...]:
    shape = [1] * max(value.ndim for value in values)
    for value in values:
        for axis, size in enumerate(value.shape, len(shape) - value.ndim):
            if size != 1:
                require(shape[axis] in (1, size), "shapes that broadcast")
                shape[axis] = size
    return tuple(shape)


def common_order(*values: Value) -> list[int]:
    """The order of an element-wise result, for operands of one shape.

    Of two axes, the first operand that is expanded along neither says which is outside.
    """
    shape = values[0].shape

    def outside(first: int, second: int) -> bool | None:
        for value in values:
            a, b = value.strides[first], value.strides[second]
            if a and b and (a != b or shape[first] > shape[second]):
                return a >= b
        return None

    places = [axis for axis, size in enumerate(shape) if size > 1]
    inner_first = places[::-1]
    for start in range(1, len(places)):
        moving = start
        for other in reversed(range(start)):
            verdict = outside(inner_first[other], inner_first[moving])
            if verdict:
                inner_first[other], inner_first[moving] = (
                    inner_first[moving],
                    inner_first[other],
                )
                moving = other
            elif verdict is not None:
                break
    order = list(range(len(shape)))
    for at, axis in zip(places, reversed(inner_first), strict=True):
        order[at] = axis
    return order


def channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def is_channels_last(x: Value) -> bool:
    """Whether PyTorch would suggest a channels-last format for `x`."""
    if x.ndim not in (4, 5) or 0 in x.shape or not x.strides[1]:
        return False
    least = 0
    for axis in reversed(channels_last(x.ndim)):
        if x.strides[axis] < least or (axis == 0 and least == x.strides[1]):
            return False
        least = x.strides[axis] * x.shape[axis]
    return True


def suggested_order(x: Value) -> list[int]:
    return channels_last(x.ndim) if is_channels_last(x) else list(range(x.ndim))


def order_for(x: Value, memory_format: torch.memory_format | None) -> list[int]:
    """The order of a tensor that is made like `x`."""
    if memory_format in (None, torch.preserve_format):
        return common_order(x)
    if memory_format == torch.contiguous_format:
        return list(range(x.ndim))
    rank = 4 if memory_format == torch.channels_last else 5
    require(x.ndim == rank, f"a rank of {rank} for {memory_format}")
    return channels_last(rank)


def laid_out(x: Value, order: Sequence[int]) -> Value:
    """`x` with its axes in this order in memory. It is copied only if they are not."""
    has, wanted = ([a for a in each if x.shape[a] > 1] for each in (x.order, order))
    return x if has == wanted else x.permute(order).dense().unpermute(order)


def like_operands(result: Value, *operands: Value) -> Value:
    """Lays the result of several element-wise ops out as that of one."""
    if result.is_contiguous and all(x.is_contiguous for x in operands):
        return result
    return laid_out(result, common_order(*(x.expand(result.shape) for x in operands)))


def contiguous(x: Value) -> Value:
    return laid_out(x, range(x.ndim))


def moved(x: Value, source: int, target: int) -> Value:
    """A view with the axis `source` moved to `target`."""
    axes = list(range(x.ndim))
    axes.insert(target % x.ndim, axes.pop(source))
    return x.permute(axes)
