"""Comparisons, choices, and operations on bools and bits."""

import functools

import torch

from .._values import Value
from .arithmetic import floor_divide
from .checks import fitting, require
from .formulas import Operand, add, div, each, equal, mul, reduce, run, select, sub
from .layouts import broadcast_shape, contiguous, like_operands
from .promotion import as_values, result_type
from .table import aten, lowers


def _compare(op: str, a: Operand, b: Operand) -> Value:
    dtype = result_type(a, b)
    values = as_values(a, b)
    for x in values:
        if x.number is not None and not dtype.is_floating_point:
            fitting(x.number, dtype)
    if dtype == torch.bool and op not in ("Equal", "NotEqual"):
        dtype = torch.uint8
    return each(op, *(x.to(dtype) for x in values))


for _packet, _name in {
    aten.eq: "Equal",
    aten.ne: "NotEqual",
    aten.lt: "Less",
    aten.le: "LessEqual",
    aten.gt: "Greater",
    aten.ge: "GreaterEqual",
}.items():
    lowers(_packet.Tensor, _packet.Scalar)(functools.partial(_compare, _name))


def _logical(op: str, *operands: Operand) -> Value:
    return each(op, *(x.to(torch.bool) for x in as_values(*operands)))


for _packet, _name in {
    aten.logical_and: "And",
    aten.logical_or: "Or",
    aten.logical_xor: "NotEqual",
    aten.logical_not: "Not",
}.items():
    lowers(_packet.default)(functools.partial(_logical, _name))


def _common_bits(a: Value, b: Value) -> Value:
    """a & b. Mortise has no ops on bits, so this takes each byte apart."""
    shape = broadcast_shape(a, b)
    powers = a.place.constant([1 << bit for bit in range(8)], torch.uint8)

    def bits(x: Value) -> Value:
        octets = run("Bitcast", x.unsqueeze(-1), dtype=torch.uint8)
        return each("Mod", div(octets.unsqueeze(-1), powers), 2)

    octets = run("Sum", mul(mul(bits(a), bits(b)), powers), axes=[-1])
    return like_operands(run("Bitcast", octets, dtype=a.dtype).reshape(shape), a, b)


def _bitwise(op: str, first: Operand, second: Operand) -> Value:
    dtype = result_type(first, second)
    require(not dtype.is_floating_point, "integers or bools")
    if dtype == torch.bool:
        return _logical(op, first, second)
    values = as_values(first, second)
    a, b = (x.to(dtype) for x in values)
    if any(x.dtype == torch.bool for x in values):  # Only the lowest bit can be common.
        both = mul(each("Mod", a, 2), each("Mod", b, 2))
    else:
        both = _common_bits(a, b)
    if op == "And":
        return both
    either = sub(add(a, b), both)
    return either if op == "Or" else sub(either, both)


for _packet, _name in {
    aten.bitwise_and: "And",
    aten.bitwise_or: "Or",
    aten.bitwise_xor: "NotEqual",
}.items():
    lowers(_packet.Tensor, _packet.Scalar)(functools.partial(_bitwise, _name))


@lowers(aten.bitwise_not.default)
def _bitwise_not(x: Value) -> Value:
    require(not x.dtype.is_floating_point, "integers or bools")
    return each("Not", x) if x.dtype == torch.bool else sub(-1, x)


def _shift_factor(x: Value, count: int) -> int:
    require(not x.dtype.is_floating_point and x.dtype != torch.bool, "integers")
    require(type(count) is int and 0 <= count < 64, "a count of bits")
    return int(fitting(1 << count, x.dtype))


@lowers(aten.__lshift__.Scalar, aten.bitwise_left_shift.Tensor_Scalar)
def _shift_left(x: Value, count: int) -> Value:
    return mul(x, _shift_factor(x, count))


@lowers(aten.__rshift__.Scalar, aten.bitwise_right_shift.Tensor_Scalar)
def _shift_right(x: Value, count: int) -> Value:
    return floor_divide(x, _shift_factor(x, count))


@lowers(aten.where.self)
def _where(condition: Value, a: Operand, b: Operand) -> Value:
    require(condition.dtype == torch.bool, "a condition of bools")
    _, a, b = as_values(condition, a, b)
    dtype = result_type(a, b)
    return select(condition, a.to(dtype), b.to(dtype))


def filler(value: Operand, like: Value) -> Value:
    """The scalar that an op such as masked_fill puts into `like`."""
    if isinstance(value, Value):
        require(not value.shape, "a value of rank 0")
        if value.number is None:
            return value.to(like.dtype)
        value = value.number
    return like.place.constant(fitting(value, like.dtype), like.dtype)


@lowers(aten.masked_fill.Scalar, aten.masked_fill.Tensor)
def _masked_fill(x: Value, mask: Value, value: Operand) -> Value:
    require(mask.dtype == torch.bool, "a mask of bools")
    return contiguous(select(mask, filler(value, x), x))


@lowers(aten.isnan.default)
def _isnan(x: Value) -> Value:
    return each("NotEqual", x, x)


@lowers(aten.isinf.default)
def _isinf(x: Value) -> Value:
    return equal(each("Abs", x), torch.inf) if x.dtype.is_floating_point else _isnan(x)


# The ops below compare every pair at once, which takes memory for each.
_MOST_PAIRS = 1 << 26


@lowers(aten.isin.Tensor_Tensor, aten.isin.Tensor_Scalar, aten.isin.Scalar_Tensor)
def _isin(
    elements: Operand,
    among: Operand,
    *,
    assume_unique: bool = False,  # Only a promise, which comparing has no use for.
    invert: bool = False,
) -> Value:
    dtype = result_type(elements, among)
    x, tests = as_values(elements, among)
    require(torch.bool not in (x.dtype, tests.dtype), "numbers, not bools")
    require(x.numel * tests.numel <= _MOST_PAIRS, "fewer pairs to compare")
    pairs = equal(x.to(dtype).unsqueeze(-1), tests.to(dtype).reshape([tests.numel]))
    found = reduce("Max", pairs.to(torch.uint8), [-1], keep=False)
    return contiguous(equal(found, int(not invert)))


@lowers(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def _searchsorted(
    sequence: Value,
    sought: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    """Counts the elements that come before each value."""
    require(side in (None, "right") or (side == "left" and not right), "one side")
    require(sequence.shape and sorter is None, "a sequence that is in order")
    dtype, (_, x) = result_type(sequence, sought), as_values(sequence, sought)
    if sequence.ndim > 1:
        require(x.shape and x.shape[:-1] == sequence.shape[:-1], "a row for each row")
        sequence = sequence.unsqueeze(-2)
    require(x.numel * sequence.shape[-1] <= _MOST_PAIRS, "fewer pairs to compare")
    stops = "Greater" if right or side == "right" else "GreaterEqual"
    before = each("Not", each(stops, sequence.to(dtype), x.to(dtype).unsqueeze(-1)))
    counts = reduce("Sum", before.to(torch.int32), [-1], keep=False)
    return contiguous(counts.to(torch.int32 if out_int32 else torch.int64))


@lowers(aten.bucketize.Tensor)
def _bucketize(x: Value, boundaries: Value, **options: bool) -> Value:
    require(boundaries.ndim == 1, "a vector of boundaries")
    return _searchsorted(boundaries, x, side=None, sorter=None, **options)
