"""Mortise's ops as functions, for writing formulas.

These promote nothing: their Values have one dtype, which a Python number takes too.
"""

from collections.abc import Sequence

import torch

from .._values import Number, Place, Value
from .layouts import broadcast_shape, common_order

Operand = Value | Number


def run(op: str, /, *inputs: Value, **attributes: object) -> Value:
    """Runs an op that has one output."""
    result: Value = inputs[0].place.run(op, *inputs, **attributes)
    return result


def gradient(
    op: str, inputs: Sequence[Value], dy: Value, of: int = 0, **attributes: object
) -> Value:
    """The gradient of input `of`, for an op whose gradient does not read its output."""
    which = {"gradient.output": 0, "gradient.input": of}
    dy = dy.dense()
    return run(f"Gradient/{op}", *inputs, dy, dy, **attributes, **which)


def iota(place: Place, count: int, dtype: torch.dtype = torch.int64) -> Value:
    result: Value = place.run("Iota", count=count, dtype=dtype)
    return result


def each(op: str, /, *operands: Operand, **attributes: object) -> Value:
    """Runs an element-wise op in the operands' own order, so that none is permuted."""
    last = next(x for x in reversed(operands) if isinstance(x, Value))
    values = [
        x if isinstance(x, Value) else last.place.constant(x, last.dtype)
        for x in operands
    ]
    if all(value.is_contiguous for value in values):
        return run(op, *values, **attributes)
    shape = broadcast_shape(*values)
    order = common_order(*(value.expand(shape) for value in values))
    inputs = [
        x.expand(shape).permute(order).unexpand() if x.shape else x for x in values
    ]
    result = run(op, *inputs, **attributes).expand([shape[axis] for axis in order])
    return (result if order == sorted(order) else result.dense()).unpermute(order)


def add(a: Operand, b: Operand) -> Value:
    return each("Add", a, b)


def sub(a: Operand, b: Operand) -> Value:
    return each("Sub", a, b)


def mul(a: Operand, b: Operand) -> Value:
    return each("Mul", a, b)


def div(a: Operand, b: Operand) -> Value:
    return each("Div", a, b)


def less(a: Operand, b: Operand) -> Value:
    return each("Less", a, b)


def equal(a: Operand, b: Operand) -> Value:
    return each("Equal", a, b)


def select(condition: Value, a: Operand, b: Operand) -> Value:
    """At least one of `a` and `b` is a Value."""
    return each("Select", condition, a, b)


def scaled(x: Value, factor: Number) -> Value:
    return x if factor == 1 else mul(x, factor)


def reduce(op: str, x: Value, axes: Sequence[int], keep: bool = True) -> Value:
    """Reduces `x` in its own order, so that only the result may be permuted."""
    if not axes:
        return x
    order = x.order
    where = [order.index(axis % x.ndim) for axis in axes]
    result = run(op, x.permute(order), axes=where, keep_dims=1).unpermute(order)
    kept = [axis for axis in range(x.ndim) if order.index(axis) not in where]
    return result if keep else result.permute(kept)


def total(x: Value, axes: Sequence[int], keep: bool = True) -> Value:
    return reduce("Sum", x, axes, keep)


def all_within(x: Value, least: float, most: float) -> bool:
    """Waits for the device. NaN is within no range."""
    low, high = (to_number(reduce(op, x, range(x.ndim))) for op in ("Min", "Max"))
    return low >= least and high <= most


def to_number(x: Value) -> Number:
    """Waits for the one element of `x`."""
    number: Number = x.place.download(x).item()
    return number
