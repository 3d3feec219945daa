"""The arithmetic of strided views. Sizes, strides and offsets count elements."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


def contiguous_strides(shape: Sequence[int]) -> Shape:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


def outermost_first(strides: Sequence[int]) -> list[int]:
    """The axes, in the order in which they lie in memory."""
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the elements have no gaps or repeats, in some order of the axes."""
    order = outermost_first(strides)
    runs = merged([shape[axis] for axis in order], [strides[axis] for axis in order])
    return runs in ([], [(math.prod(shape), 1)])


def merged(shape: Sequence[int], strides: Sequence[int]) -> list[tuple[int, int]]:
    """The fewest (size, stride) pairs that visit the same elements in order."""
    axes: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if size == 1:
            continue
        if axes and axes[-1][1] == size * stride:
            axes[-1] = (axes[-1][0] * size, stride)
        else:
            axes.append((size, stride))
    return axes


def reshaped_strides(shape: Shape, strides: Shape, wanted: Shape) -> Shape | None:
    """The strides of a view in another shape, or None if that needs a copy."""
    if 0 in shape:
        return contiguous_strides(wanted)
    runs = merged(shape, strides)
    result, left, step = [], 1, 1
    for size in reversed(wanted):
        if left == 1 and size != 1:
            left, step = runs.pop()
        if left % size:
            return None
        result.append(step)
        left, step = left // size, step * size
    return tuple(reversed(result))


class Box(NamedTuple):
    """A view, as a strided slice of its base reshaped to `base`."""

    base: Shape
    begin: Shape
    size: Shape
    steps: Shape


def box_of(count: int, shape: Shape, strides: Shape, offset: int) -> Box | None:
    """Describes a view of `count` elements whose strides are positive and descend.

    Gives None for a view that is no slice, such as one that overlaps itself.
    """
    axes = merged(shape, strides) or [(1, 1)]
    rows = []
    outer = count
    for index, (size, stride) in enumerate(axes):
        pitch = 1 if index == len(axes) - 1 else math.gcd(outer, stride)
        length, step = outer // pitch, stride // pitch
        begin, offset = divmod(offset, pitch)
        if begin + (size - 1) * step >= length:
            return None
        rows.append((length, begin, size, step))
        outer = pitch
    return Box(*zip(*rows, strict=True))
