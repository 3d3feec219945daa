"""Ops that make a tensor, fill one or copy one."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._values import DTYPES, Number, Place, Value
from .checks import fitting, require
from .formulas import Operand, add, equal, iota, less, mul, select, sub
from .layouts import common_order, laid_out, order_for
from .logic import filler
from .promotion import converted
from .table import GRAPH_LOWERINGS, aten, lowers


def dtype_from(options: dict[str, Any], default: torch.dtype) -> torch.dtype:
    """The dtype among a factory's keyword arguments, whose others this checks."""
    require(options.get("layout") in (None, torch.strided), "a strided layout")
    require(not options.get("pin_memory"), "memory that is not pinned")
    dtype = options.get("dtype") or default
    require(dtype in DTYPES, "a dtype that Mortise has")
    return dtype


def made_like(
    x: Value, make: Callable[[list[int]], Value], options: dict[str, Any]
) -> Value:
    """Has `make` give a tensor of a shape, so that it lies in memory as `x` does."""
    order = order_for(x, options.get("memory_format"))
    made = make([x.shape[axis] for axis in order])
    return (made if order == sorted(order) else made.dense()).unpermute(order)


def _dtype_of(*numbers: Number) -> torch.dtype:
    if any(isinstance(number, float) for number in numbers):
        return torch.get_default_dtype()
    return torch.bool if all(isinstance(n, bool) for n in numbers) else torch.int64


@lowers(aten.full.default)
def _full(
    size: Sequence[int], number: Number, *, device: Place, **options: Any
) -> Value:
    require(all(each >= 0 for each in size), "sizes that are not negative")
    dtype = dtype_from(options, _dtype_of(number))
    return device.full(size, fitting(number, dtype), dtype)


@lowers(aten.scalar_tensor.default)
def _scalar_tensor(number: Number, **options: Any) -> Value:
    options["dtype"] = dtype_from(options, torch.get_default_dtype())
    return _full([], number, **options)


@lowers(aten.new_full.default)
def _new_full(x: Value, size: Sequence[int], number: Number, **options: Any) -> Value:
    place = options.get("device") or x.place
    return _full(size, number, device=place, dtype=dtype_from(options, x.dtype))


@lowers(aten.full_like.default)
def _full_like(x: Value, number: Number, **options: Any) -> Value:
    return made_like(x, lambda size: _new_full(x, size, number, **options), options)


def _zeros_or_ones(number: float, size: Sequence[int], **options: Any) -> Value:
    return _full(size, number, **options)


lowers(aten.zeros.default)(functools.partial(_zeros_or_ones, 0.0))
lowers(aten.ones.default)(functools.partial(_zeros_or_ones, 1.0))
lowers(aten.new_zeros.default)(functools.partial(_new_full, number=0))
lowers(aten.new_ones.default)(functools.partial(_new_full, number=1))
lowers(aten.zeros_like.default, aten.zero.default)(
    functools.partial(_full_like, number=0)
)
lowers(aten.ones_like.default)(functools.partial(_full_like, number=1))

# A Value always has elements, so in a graph a tensor that is left unset has zeros.
_in_graphs = functools.partial(lowers, table=GRAPH_LOWERINGS)
_in_graphs(aten.empty.memory_format, aten._efficientzerotensor.default)(
    functools.partial(_zeros_or_ones, 0.0)
)
_in_graphs(aten.new_empty.default)(functools.partial(_new_full, number=0))
_in_graphs(aten.empty_like.default)(functools.partial(_full_like, number=0))


@_in_graphs(aten.empty_strided.default, aten.empty_permuted.default)
def _empty_strided(size: Sequence[int], _: Sequence[int], **options: Any) -> Value:
    """A graph gives a tensor its traced strides wherever those can be seen."""
    return _full(size, 0.0, **options)


@_in_graphs(aten.new_empty_strided.default)
def _new_empty_strided(
    x: Value, size: Sequence[int], _: Sequence[int], **options: Any
) -> Value:
    return _new_full(x, size, 0, **options)


@lowers(aten.fill.Scalar, aten.fill.Tensor)
def _fill(x: Value, value: Operand) -> Value:
    return made_like(x, filler(value, x).expand, {})


@lowers(aten.copy.default)
def _copy(x: Value, source: Value, non_blocking: bool = False) -> Value:
    return laid_out(converted(source, x.dtype).expand(x.shape), common_order(x))


@lowers(aten.clone.default)
@_in_graphs(aten._to_copy.default, aten.lift_fresh_copy.default)
def _clone(x: Value, **options: Any) -> Value:
    order = order_for(x, options.get("memory_format"))
    return laid_out(converted(x, dtype_from(options, x.dtype)), order)


# PyTorch casts a Python float with this when it makes the float an input of the graph.
_in_graphs(torch.ops.prims.convert_element_type.default)(converted)


@lowers(aten.arange.start, aten.arange.start_step)
def _arange(
    start: Number, end: Number, step: Number = 1, *, device: Place, **options: Any
) -> Value:
    numbers = start, end, step
    require(
        all(isinstance(n, int | float) and math.isfinite(n) for n in numbers), "reals"
    )
    require(step and (end - start) * step >= 0, "a step toward the end")
    dtype = dtype_from(options, _dtype_of(*numbers, 0))
    require(dtype != torch.bool, "numbers, not bools")
    if all(float(number).is_integer() for number in numbers):
        start, step = int(start), int(step)
        count, exact = len(range(start, int(end), step)), torch.int64
    else:
        require(dtype.is_floating_point, "whole numbers for integers")
        count, exact = math.ceil((end - start) / step), torch.float64
    values = iota(device, int(fitting(count, torch.int64)), exact)
    values = values if step == 1 else mul(values, step)
    return (add(values, start) if start else values).to(dtype)


@lowers(aten.arange.default)
def _arange_from_zero(end: Number, **options: Any) -> Value:
    return _arange(0, end, **options)


@lowers(aten.linspace.default)
def _linspace(
    start: Number, end: Number, count: int, *, device: Place, **options: Any
) -> Value:
    """Each half is counted from its own end, so that both ends are exact."""
    dtype = dtype_from(options, torch.get_default_dtype())
    require(dtype.is_floating_point and count >= 0, "floats, and a count")
    start, end = fitting(start, dtype), fitting(end, dtype)
    if count == 1:
        return device.full([1], start, dtype)
    step, index = (end - start) / (count - 1), iota(device, count, torch.float64)
    upward, downward = mul(index, step), mul(sub(count - 1, index), step)
    return select(less(index, count // 2), add(upward, start), sub(end, downward)).to(
        dtype
    )


@lowers(aten.eye.default, aten.eye.m)
def _eye(
    rows: int, columns: int | None = None, *, device: Place, **options: Any
) -> Value:
    dtype = dtype_from(options, torch.get_default_dtype())
    across = iota(device, rows if columns is None else columns)
    return equal(iota(device, rows).unsqueeze(1), across).to(dtype)
