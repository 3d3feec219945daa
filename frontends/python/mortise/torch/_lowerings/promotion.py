"""PyTorch's rules for the dtype of a result, and for the dtype that computes it."""

import math
from collections.abc import Callable

import torch

from .._values import Value
from .checks import require
from .formulas import Operand, each
from .layouts import like_operands

HALVES = (torch.float16, torch.bfloat16)


def as_values(*operands: Operand) -> list[Value]:
    """Wraps the Python numbers among the operands, of which one must be a tensor."""
    places = [x.place for x in operands if isinstance(x, Value)]
    require(places, "a tensor among the operands")
    return [x if isinstance(x, Value) else places[0].scalar(x) for x in operands]


def _kind(dtype: torch.dtype) -> int:
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def result_type(*operands: Operand) -> torch.dtype:
    """As torch.result_type, for any number of operands.

    Tensors with dimensions come first, then those without, then Python numbers. A
    later group counts only if it is of a higher kind: bool, integer, float.
    """
    groups: dict[int, torch.dtype] = {}
    for x in as_values(*operands):
        group = 2 if x.wrapped else 0 if x.shape else 1
        dtype = x.dtype
        if x.wrapped and dtype.is_floating_point:
            dtype = torch.get_default_dtype()
        groups[group] = torch.promote_types(groups.get(group, dtype), dtype)
    return max((groups[group] for group in sorted(groups)), key=_kind)


def float_type(*operands: Operand) -> torch.dtype:
    """The dtype of an op that makes floats of integers, such as true division."""
    dtype = result_type(*operands)
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def wide(dtype: torch.dtype) -> torch.dtype:
    """The dtype in which the steps of a formula are computed."""
    return torch.float32 if dtype in HALVES else dtype


def widened(x: Value) -> Value:
    return x.to(wide(x.dtype))


def converted(x: Value, dtype: torch.dtype) -> Value:
    """As Tensor.to, where a float wraps around in a narrow integer; Cast stops it."""
    if x.dtype.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
        x = x.to(torch.int64)
    return x.to(dtype)


def computed(
    formula: Callable[..., Value], dtype: torch.dtype, *operands: Operand
) -> Value:
    """Gives a formula of several ops its operands wide, and rounds its result once.

    A scalar keeps float32's precision beside 16-bit tensors.
    """
    values = as_values(*operands)
    inputs = [(x.to(dtype) if x.shape else x).to(wide(dtype)) for x in values]
    return like_operands(formula(*inputs).to(dtype), *values)


def _keeps_its_value(x: Value, half: torch.dtype) -> bool:
    if x.number is None:
        return bool(x.shape) or x.dtype == half
    fraction, exponent = math.frexp(x.number)
    return abs(exponent) < 14 and (fraction * 256).is_integer()


def promoted(
    op: str, dtype: torch.dtype, *operands: Operand, **attributes: object
) -> Value:
    """Runs one element-wise op for a `dtype`, in 16 bits where that loses nothing."""
    values = as_values(*operands)
    if dtype in HALVES and not all(_keeps_its_value(x, dtype) for x in values):
        return computed(lambda *xs: each(op, *xs, **attributes), dtype, *values)
    return each(op, *(x.to(dtype) for x in values), **attributes)
