"""Activations and softmax, with their gradients."""

import functools

import torch

from .._values import Number, Value
from .arithmetic import clamp
from .checks import axis_of, fitting, require, require_floats
from .formulas import (
    each,
    equal,
    gradient,
    less,
    mul,
    reduce,
    run,
    select,
    sub,
    total,
)
from .layouts import common_order, contiguous, moved
from .promotion import computed, result_type, widened
from .table import aten, lowers


@lowers(aten.relu.default)
def _relu(x: Value) -> Value:
    return each("Relu", x)


@lowers(aten.threshold_backward.default)
def _threshold_backward(dy: Value, x: Value, threshold: Number) -> Value:
    """This is not ReluGrad, which stops the gradient where x is NaN."""
    require_floats(dy, x)
    return select(each("LessEqual", x, fitting(threshold, x.dtype)), 0, dy)


def _gradient_of_each(op: str, dy: Value, x: Value, **attributes: object) -> Value:
    require_floats(dy, x)
    require(dy.shape == x.shape, "a gradient of the input's shape")
    order = common_order(dy, x)
    dx = gradient(op, [x.permute(order)], dy.permute(order), 0, **attributes)
    return dx.unpermute(order)


def _is_tanh(approximate: str) -> bool:
    require(approximate in ("none", "tanh"), "a known approximation")
    return approximate == "tanh"


@lowers(aten.gelu.default)
def _gelu(x: Value, *, approximate: str = "none") -> Value:
    return each("Gelu", x, approximate=_is_tanh(approximate))


@lowers(aten.gelu_backward.default)
def _gelu_backward(dy: Value, x: Value, *, approximate: str = "none") -> Value:
    return _gradient_of_each("Gelu", dy, x, approximate=_is_tanh(approximate))


@lowers(aten.silu.default)
def _silu(x: Value) -> Value:
    return each("Silu", x)


@lowers(aten.silu_backward.default)
def _silu_backward(dy: Value, x: Value) -> Value:
    return _gradient_of_each("Silu", dy, x)


def tanh_slope(dy: Value, y: Value) -> Value:
    return mul(dy, sub(1, mul(y, y)))


def sigmoid_slope(dy: Value, y: Value) -> Value:
    return mul(mul(dy, sub(1, y)), y)


@lowers(aten.tanh_backward.default)
def _tanh_backward(dy: Value, y: Value) -> Value:
    return computed(tanh_slope, result_type(dy, y), dy, y)


@lowers(aten.sigmoid_backward.default)
def _sigmoid_backward(dy: Value, y: Value) -> Value:
    return computed(sigmoid_slope, result_type(dy, y), dy, y)


@lowers(aten.hardtanh.default)
def _hardtanh(x: Value, least: Number = -1, most: Number = 1) -> Value:
    if not x.dtype.is_floating_point:
        least, most = int(least), int(most)
    require(x.dtype != torch.bool, "numbers, not bools")
    return clamp(x, least, most)


@lowers(aten.hardtanh_backward.default)
def _hardtanh_backward(dy: Value, x: Value, least: Number, most: Number) -> Value:
    require_floats(dy, x)
    x = widened(x)
    outside = each("Or", each("LessEqual", x, least), each("GreaterEqual", x, most))
    return select(outside, 0, dy)


@lowers(aten.leaky_relu.default)
def _leaky_relu(x: Value, slope: Number = 0.01) -> Value:
    return _leaky_relu_backward(x, x, slope, False)


@lowers(aten.leaky_relu_backward.default)
def _leaky_relu_backward(dy: Value, x: Value, slope: Number, is_result: bool) -> Value:
    require_floats(dy, x)
    require(not is_result or slope >= 0, "a slope that keeps the input's sign")
    return select(less(0, x), dy, computed(mul, dy.dtype, dy, slope))


def _normalize(op: str, x: Value, dim: int, half_to_float: bool) -> Value:
    require(not half_to_float, "a result of the input's dtype")
    axis = axis_of(dim, x.ndim)
    rows = moved(x, axis, -1) if x.shape else x.unsqueeze(0)
    return contiguous(moved(run(op, rows), -1, axis)).reshape(x.shape)


lowers(aten._softmax.default)(functools.partial(_normalize, "Softmax"))
lowers(aten._log_softmax.default)(functools.partial(_normalize, "LogSoftmax"))


def _axes(x: Value, dim: int) -> list[int]:
    return [axis_of(dim, x.ndim)][: x.ndim]


@lowers(aten._safe_softmax.default)
def _safe_softmax(x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    """A row that is masked throughout gives zeros."""
    x = x.to(dtype or x.dtype)
    y = _normalize("Softmax", x, dim, False)
    return contiguous(select(equal(reduce("Max", x, _axes(x, dim)), -torch.inf), 0, y))


@lowers(aten._softmax_backward_data.default)
def _softmax_backward(dy: Value, y: Value, dim: int, dtype: torch.dtype) -> Value:
    require_floats(dy, y)
    require(dy.shape == y.shape and dtype == y.dtype, "a gradient of the output's type")
    dy, y = widened(dy), widened(y)
    return contiguous(mul(y, sub(dy, total(mul(y, dy), _axes(y, dim)))).to(dtype))


@lowers(aten._log_softmax_backward_data.default)
def _log_softmax_backward(dy: Value, y: Value, dim: int, dtype: torch.dtype) -> Value:
    require_floats(dy, y)
    require(dy.shape == y.shape and dtype == y.dtype, "a gradient of the output's type")
    dy, y = widened(dy), widened(y)
    return contiguous(sub(dy, mul(each("Exp", y), total(dy, _axes(y, dim)))).to(dtype))
