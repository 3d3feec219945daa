"""Element-wise arithmetic."""

import functools
import math
from collections.abc import Callable

import torch

from .._values import Number, Value
from .checks import fitting, require, require_floats
from .formulas import (
    Operand,
    add,
    div,
    each,
    equal,
    less,
    mul,
    reduce,
    scaled,
    select,
    sub,
    to_number,
)
from .layouts import like_operands
from .promotion import as_values, computed, float_type, promoted, result_type
from .table import Overload, aten, lowers


def _is_bool(x: Operand) -> bool:
    return bool(x.dtype == torch.bool) if isinstance(x, Value) else isinstance(x, bool)


def _factor(number: Number, dtype: torch.dtype) -> Number:
    """Checks an `alpha` or the like, which must be of the result's kind."""
    require(not isinstance(number, bool) or dtype == torch.bool, "a factor, not a bool")
    require(dtype.is_floating_point or isinstance(number, int), "an integer factor")
    return fitting(number, dtype)


@lowers(aten.add.Tensor, aten.add.Scalar)
def _add(a: Operand, b: Operand, alpha: Number = 1) -> Value:
    dtype = result_type(a, b)
    _factor(alpha, dtype)
    if dtype == torch.bool:
        require(alpha, "an alpha of True")
        return promoted("Or", dtype, a, b)
    if alpha == 1:
        return promoted("Add", dtype, a, b)
    return computed(lambda a, b: add(a, mul(b, alpha)), dtype, a, b)


@lowers(aten.sub.Tensor, aten.sub.Scalar)
def _sub(a: Operand, b: Operand, alpha: Number = 1) -> Value:
    require(not _is_bool(a) and not _is_bool(b), "numbers, not bools")
    dtype = result_type(a, b)
    if _factor(alpha, dtype) == 1:
        return promoted("Sub", dtype, a, b)
    return computed(lambda a, b: sub(a, mul(b, alpha)), dtype, a, b)


@lowers(aten.rsub.Tensor, aten.rsub.Scalar)
def _rsub(a: Operand, b: Operand, alpha: Number = 1) -> Value:
    return _sub(b, a, alpha)


@lowers(aten.mul.Tensor, aten.mul.Scalar)
def _mul(a: Operand, b: Operand) -> Value:
    dtype = result_type(a, b)
    return promoted("And" if dtype == torch.bool else "Mul", dtype, a, b)


def _truncated(x: Value) -> Value:
    return select(less(x, 0), each("Ceil", x), each("Floor", x))


def _floor_quotient(a: Value, b: Value) -> Value:
    """Python's a // b. Floor(a / b) is one too many where the quotient rounds up."""
    rest = each("Mod", a, b, truncated=1)
    steps_down = each("NotEqual", rest, each("Mod", a, b)).to(a.dtype)
    if not a.dtype.is_floating_point:
        return sub(div(a, b), steps_down)
    whole = each("Round", sub(div(sub(a, rest), b), steps_down))
    quotient = div(a, b)
    signed = select(equal(whole, 0), mul(quotient, 0), whole)
    return select(equal(b, 0), quotient, signed)


@lowers(aten.div.Tensor, aten.div.Scalar, aten.div.Tensor_mode, aten.div.Scalar_mode)
def _div(a: Operand, b: Operand, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return promoted("Div", float_type(a, b), a, b)
    dtype = result_type(a, b)
    if rounding_mode == "floor":
        return computed(_floor_quotient, dtype, a, b)
    require(rounding_mode == "trunc", "a known rounding mode")
    if not dtype.is_floating_point:
        return promoted("Div", dtype, a, b)
    # The CPU rounds a 16-bit quotient before it truncates, unless b is one number.
    if as_values(a, b)[1].unexpand().numel == 1:
        return computed(lambda a, b: _truncated(div(a, b)), dtype, a, b)
    return _truncated(promoted("Div", dtype, a, b))


@lowers(aten.floor_divide.default, aten.floor_divide.Scalar)
def floor_divide(a: Operand, b: Operand) -> Value:
    return _div(a, b, rounding_mode="floor")


def _modulo(a: Operand, b: Operand, *, truncated: bool) -> Value:
    dtype = result_type(a, b)
    return each("Mod", *(x.to(dtype) for x in as_values(a, b)), truncated=truncated)


lowers(aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor)(
    functools.partial(_modulo, truncated=False)
)
lowers(aten.fmod.Tensor, aten.fmod.Scalar)(functools.partial(_modulo, truncated=True))

# PyTorch does not call pow for these exponents, so its results differ at -0 and -inf.
_POWERS: dict[Number, Callable[[Value], Value]] = {
    1: lambda x: x,
    2: lambda x: mul(x, x),
    3: lambda x: mul(mul(x, x), x),
    0.5: lambda x: each("Sqrt", x),
    -0.5: lambda x: each("Rsqrt", x),
    -1: lambda x: div(1, x),
    -2: lambda x: div(1, mul(x, x)),
}


def _integer_power(base: Value, exponent: Value) -> Value:
    """Squares repeatedly, once for each bit of the greatest exponent."""
    if exponent.number is not None:
        least = most = exponent.number
    else:
        least, most = (
            to_number(reduce(op, exponent, range(exponent.ndim)))
            for op in ("Min", "Max")
        )
    require(least >= 0, "exponents that are not negative")
    exponent = exponent.to(base.dtype)
    result = base.place.constant(1, base.dtype)
    for _ in range(int(max(most, 1)).bit_length()):
        result = select(equal(each("Mod", exponent, 2), 1), mul(result, base), result)
        base, exponent = mul(base, base), div(exponent, 2)
    return result


@lowers(aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor, aten.pow.Scalar)
def power(base: Operand, exponent: Operand) -> Value:
    dtype = result_type(base, exponent)
    require(dtype != torch.bool, "numbers, not bools")
    if not isinstance(exponent, Value):
        fitting(exponent, dtype)
        if exponent in _POWERS and (dtype.is_floating_point or exponent > 0):
            return computed(_POWERS[exponent], dtype, base)
    if dtype.is_floating_point:
        return promoted("Pow", dtype, base, exponent)
    base, exponent = as_values(base, exponent)
    if exponent.number is None:
        exponent = exponent.to(dtype)
    return like_operands(_integer_power(base.to(dtype), exponent), base, exponent)


@lowers(aten.maximum.default)
def _maximum(a: Value, b: Value) -> Value:
    dtype = result_type(a, b)
    return promoted("Or" if dtype == torch.bool else "Maximum", dtype, a, b)


@lowers(aten.minimum.default)
def _minimum(a: Value, b: Value) -> Value:
    dtype = result_type(a, b)
    return promoted("And" if dtype == torch.bool else "Minimum", dtype, a, b)


def _ignoring_nan(choose: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    a, b = (x.to(result_type(a, b)) for x in (a, b))
    first = select(equal(b, b), choose(a, b), a)
    return like_operands(select(equal(a, a), first, b), a, b)


lowers(aten.fmax.default)(functools.partial(_ignoring_nan, _maximum))
lowers(aten.fmin.default)(functools.partial(_ignoring_nan, _minimum))


@lowers(aten.clamp.default, aten.clamp.Tensor)
@lowers(aten.clamp_min.default, aten.clamp_min.Tensor)
def clamp(x: Value, least: Operand | None = None, most: Operand | None = None) -> Value:
    bounds = {"Maximum": least, "Minimum": most}
    given = {op: bound for op, bound in bounds.items() if bound is not None}
    require(given, "a bound")
    dtype = result_type(x, *given.values())
    for op, bound in given.items():
        limit = bound.to(dtype) if isinstance(bound, Value) else fitting(bound, dtype)
        x = each(op, x.to(dtype), limit)
    return x


@lowers(aten.clamp_max.default, aten.clamp_max.Tensor)
def _clamp_max(x: Value, most: Operand) -> Value:
    return clamp(x, None, most)


@lowers(aten.addcmul.default)
def _addcmul(x: Value, a: Value, b: Value, *, value: Number = 1) -> Value:
    dtype = result_type(x, a, b)
    fitting(value, dtype)
    return computed(lambda x, a, b: add(x, mul(scaled(a, value), b)), dtype, x, a, b)


@lowers(aten.addcdiv.default)
def _addcdiv(x: Value, a: Value, b: Value, *, value: Number = 1) -> Value:
    require(result_type(a, b).is_floating_point, "a float to divide")
    dtype = result_type(x, a, b)
    fitting(value, dtype)
    return computed(lambda x, a, b: add(x, div(scaled(a, value), b)), dtype, x, a, b)


@lowers(aten.lerp.Scalar, aten.lerp.Tensor)
def _lerp(start: Value, end: Value, weight: Operand) -> Value:
    """Steps from the nearer end, so that weights of 0 and 1 give the ends exactly."""
    has_shape = isinstance(weight, Value) and weight.shape
    require_floats(
        start, end, weight if isinstance(weight, Value) and has_shape else None
    )

    def formula(a: Value, b: Value, w: Value) -> Value:
        if isinstance(weight, Value):
            near = less(each("Abs", w), 0.5)
            return add(mul(sub(b, a), select(near, w, sub(w, 1))), select(near, a, b))
        if abs(weight) < 0.5:
            return add(mul(sub(b, a), weight), a)
        return add(mul(sub(b, a), weight - 1), b)

    return computed(formula, start.dtype, start, end, weight)


@lowers(aten.neg.default)
def _neg(x: Value) -> Value:
    return each("Neg", x)


@lowers(aten.abs.default)
def _abs(x: Value) -> Value:
    return each("Abs", x)


@lowers(aten.sign.default, aten.sgn.default)
def _sign(x: Value) -> Value:
    if x.dtype == torch.bool:
        return x
    return sub(less(0, x).to(x.dtype), less(x, 0).to(x.dtype))


@lowers(aten.reciprocal.default)
def _reciprocal(x: Value) -> Value:
    return div(1, x.to(float_type(x)))


def _whole(rounding: Callable[[Value], Value], x: Value) -> Value:
    require(x.dtype != torch.bool, "numbers, not bools")
    return rounding(x) if x.dtype.is_floating_point else x


lowers(aten.trunc.default)(functools.partial(_whole, _truncated))
for _name in ("Floor", "Ceil", "Round"):
    lowers(getattr(aten, _name.lower()).default)(
        functools.partial(_whole, functools.partial(each, _name))
    )


def _function(op: str, x: Value) -> Value:
    return each(op, x.to(float_type(x)))


for _name in (
    "Exp",
    "Expm1",
    "Log",
    "Log1p",
    "Sqrt",
    "Rsqrt",
    "Tanh",
    "Sigmoid",
    "Erf",
    "Sin",
    "Cos",
):
    lowers(getattr(aten, _name.lower()).default)(functools.partial(_function, _name))


def _derived(formula: Callable[[Value], Value], x: Value) -> Value:
    return computed(formula, float_type(x), x)


@lowers(aten.xlogy.Tensor)
def _xlogy(a: Operand, b: Operand) -> Value:
    def formula(x: Value, y: Value) -> Value:
        return select(each("And", equal(x, 0), equal(y, y)), 0, mul(x, each("Log", y)))

    return computed(formula, float_type(a, b), a, b)


@lowers(aten.logaddexp.default)
def _logaddexp(a: Value, b: Value) -> Value:
    def formula(a: Value, b: Value) -> Value:
        most = each("Maximum", a, b)
        gap = select(equal(a, b), 0, sub(each("Minimum", a, b), most))
        return add(most, each("Log1p", each("Exp", gap)))

    require(result_type(a, b).is_floating_point, "floats")
    return computed(formula, result_type(a, b), a, b)


def _logarithm(base: int, x: Value) -> Value:
    """Exact at the powers of the base, since programs take the floor of it."""
    estimate = div(each("Log", x), math.log(base))
    whole = each("Round", estimate)
    return select(equal(each("Pow", base, whole), x), whole, estimate)


_FORMULAS: dict[Overload, Callable[[Value], Value]] = {
    aten.log2.default: functools.partial(_logarithm, 2),
    aten.log10.default: functools.partial(_logarithm, 10),
    aten.exp2.default: lambda x: each("Pow", 2, x),
    aten.tan.default: lambda x: div(each("Sin", x), each("Cos", x)),
}
for _op, _formula in _FORMULAS.items():
    lowers(_op)(functools.partial(_derived, _formula))
