"""Checks of arguments. Each declines, so that PyTorch's CPU answers or raises."""

import math
from collections.abc import Sequence

import torch

from .._values import DTYPES, Number, Unsupported, Value

INDEX_DTYPES = (torch.int32, torch.int64)


def require(condition: object, what: str) -> None:
    """`what` completes the sentence "The lowering needs ..."."""
    if not condition:
        raise Unsupported(f"the lowering needs {what}")


def require_floats(*values: Value | None) -> None:
    """Requires one floating dtype of all that are given."""
    require_one_dtype(*values)
    require(all(v.dtype.is_floating_point for v in values if v), "floats")


def require_one_dtype(*values: Value | None) -> None:
    require(len({v.dtype for v in values if v}) == 1, "tensors of one dtype")


def axis_of(dim: int, rank: int) -> int:
    """The axis that `dim` names. A tensor of rank 0 has the axis 0."""
    rank = max(rank, 1)
    require(-rank <= dim < rank, "a dimension that the tensor has")
    return dim % rank


def axes_of(dims: Sequence[int], rank: int) -> list[int]:
    """The axes that `dims` name, ascending. There are none at rank 0."""
    axes = {axis_of(dim, rank) for dim in dims}
    require(len(axes) == len(dims), "each dimension at most once")
    return sorted(axes) if rank else []


def each_of(given: Sequence[int], count: int) -> list[int]:
    """A stride, padding or the like for each of `count` axes. One serves for all."""
    require(len(given) in (1, count), f"1 or {count} numbers")
    return list(given) * (count // len(given))


def fitting(number: Number, dtype: torch.dtype) -> Number:
    """Gives `number`, provided that it does not overflow `dtype`."""
    require(dtype in DTYPES, "a dtype that Mortise has")
    require(isinstance(number, int | float), "a real number")
    if dtype.is_floating_point:
        fits = not math.isfinite(number) or abs(number) <= torch.finfo(dtype).max
    else:
        fits = dtype == torch.bool or (
            torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max
        )
    require(fits, f"a number that fits {DTYPES[dtype]}")
    return number
