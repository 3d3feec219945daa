"""Layer, RMS, group and batch normalisation, with their gradients.

PyTorch gives a norm's gradient the saved mean and deviation, and not the epsilon that
Mortise's own gradients would need. So the gradients here are formulas.
"""

import math
from collections.abc import Sequence

import torch

from .._values import Value
from .checks import require, require_floats
from .formulas import add, each, mul, reduce, run, sub, total
from .layouts import contiguous, is_channels_last, laid_out, suggested_order
from .promotion import wide, widened
from .table import aten, lowers

Gradients = tuple[Value | None, Value | None, Value | None]


def _working_type(x: Value, *parameters: Value | None) -> torch.dtype:
    """The parameters' dtype, which may be float32 beside a 16-bit input."""
    given = [each for each in parameters if each] or [x]
    require_floats(*given)
    require(
        given[0].dtype in (x.dtype, wide(x.dtype)), "parameters of the input's dtype"
    )
    return given[0].dtype


def _vector(given: Value | None, like: Value, size: int, default: int) -> Value:
    if given is None:
        return like.place.full([size], default, like.dtype)
    return given.reshape([size]).to(like.dtype)


def _trailing(x: Value, shape: Sequence[int], *parameters: Value | None) -> int:
    """The number of axes before those of `shape`, which `x` must end in."""
    outer = x.ndim - len(shape)
    require(
        shape and outer >= 0 and x.shape[outer:] == tuple(shape), "a shape that fits"
    )
    require(
        all(p.shape == tuple(shape) for p in parameters if p), "parameters that fit"
    )
    require(math.prod(shape), "elements to normalise")
    return outer


def _input_gradient(
    dy: Value, normal: Value, rstd: Value, axes: Sequence[int]
) -> Value:
    """The gradient of normal = (x - mean) * rstd, with statistics over `axes`."""
    along = mul(normal, reduce("Mean", mul(dy, normal), axes))
    return mul(sub(sub(dy, reduce("Mean", dy, axes)), along), rstd)


@lowers(aten.native_layer_norm.default)
def _layer_norm(
    x: Value, shape: Sequence[int], weight: Value | None, bias: Value | None, eps: float
) -> tuple[Value, Value, Value]:
    outer, size = _trailing(x, shape, weight, bias), math.prod(shape)
    rows = x.to(_working_type(x, weight, bias)).reshape([*x.shape[:outer], size])
    affine = _vector(weight, rows, size, 1), _vector(bias, rows, size, 0)
    y, mean, rstd = x.place.run("LayerNorm", rows, *affine, epsilon=float(eps))
    kept = [*x.shape[:outer], *[1] * len(shape)]
    return y.reshape(x.shape).to(x.dtype), mean.reshape(kept), rstd.reshape(kept)


@lowers(aten.native_layer_norm_backward.default)
def _layer_norm_backward(
    dy: Value,
    x: Value,
    shape: Sequence[int],
    mean: Value,
    rstd: Value,
    weight: Value | None,
    bias: Value | None,
    wanted: Sequence[bool],
) -> Gradients:
    outer, dtype = _trailing(x, shape, weight, bias), _working_type(x, weight, bias)
    kept = [*x.shape[:outer], *[1] * len(shape)]
    dy, rstd = widened(contiguous(dy)), widened(rstd).reshape(kept)
    normal = mul(sub(widened(contiguous(x)), widened(mean).reshape(kept)), rstd)
    dx = dweight = dbias = None
    if wanted[0]:
        dnormal = mul(dy, widened(weight)) if weight else dy
        dx = _input_gradient(dnormal, normal, rstd, range(outer, x.ndim)).to(x.dtype)
    if wanted[1]:
        dweight = total(mul(dy, normal), range(outer), keep=False).to(dtype)
    if wanted[2]:
        dbias = total(dy, range(outer), keep=False).to(dtype)
    return dx, dweight, dbias


@lowers(aten._fused_rms_norm.default)
def _rms_norm(
    x: Value, shape: Sequence[int], weight: Value | None, eps: float | None
) -> tuple[Value, Value]:
    require_floats(x)
    outer, size = _trailing(x, shape, weight), math.prod(shape)
    eps = torch.finfo(wide(x.dtype)).eps if eps is None else eps
    dtype = torch.promote_types(x.dtype, weight.dtype) if weight else x.dtype
    rows = x.to(dtype).reshape([*x.shape[:outer], size])
    y = run("RmsNorm", rows, _vector(weight, rows, size, 1), epsilon=float(eps))
    exact = widened(x)
    squares = reduce("Mean", mul(exact, exact), range(outer, x.ndim))
    y = laid_out(y.reshape(x.shape).to(x.dtype), suggested_order(x))
    return y, each("Rsqrt", add(squares, eps))


def _grouped(x: Value, batch: int, channels: int, size: int, groups: int) -> Value:
    require(groups > 0 and channels % groups == 0, "groups that divide the channels")
    require(channels and size, "elements to normalise")
    return widened(x).reshape([batch, groups, channels // groups, size])


@lowers(aten.native_group_norm.default)
def _group_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    batch: int,
    channels: int,
    size: int,
    groups: int,
    eps: float,
) -> tuple[Value, Value, Value]:
    dtype = _working_type(x, weight, bias)
    parts = _grouped(x, batch, channels, size, groups)
    y, mean, rstd = _layer_norm(parts, parts.shape[2:], None, None, eps)
    for op, given in (("Mul", weight), ("Add", bias)):
        if given:
            y = each(op, y, widened(given).reshape([*parts.shape[1:3], 1]))
    mean, rstd = (v.reshape([batch, groups]).to(dtype) for v in (mean, rstd))
    return laid_out(y.reshape(x.shape).to(x.dtype), suggested_order(x)), mean, rstd


@lowers(aten.native_group_norm_backward.default)
def _group_norm_backward(
    dy: Value,
    x: Value,
    mean: Value,
    rstd: Value,
    weight: Value | None,
    batch: int,
    channels: int,
    size: int,
    groups: int,
    wanted: Sequence[bool],
) -> Gradients:
    dtype = _working_type(x, weight)
    dy, parts = (_grouped(each, batch, channels, size, groups) for each in (dy, x))
    mean, rstd = (widened(each).reshape([batch, groups, 1, 1]) for each in (mean, rstd))
    normal = mul(sub(parts, mean), rstd)
    dx = dweight = dbias = None
    if wanted[0]:
        scale = widened(weight).reshape([*parts.shape[1:3], 1]) if weight else None
        dx = _input_gradient(mul(dy, scale) if scale else dy, normal, rstd, [2, 3])
        dx = laid_out(dx.reshape(x.shape).to(x.dtype), suggested_order(x))
    if wanted[1]:
        dweight = total(mul(dy, normal), [0, 3]).reshape([channels]).to(dtype)
    if wanted[2]:
        dbias = total(dy, [0, 3]).reshape([channels]).to(dtype)
    return dx, dweight, dbias


def _all_but_channels(x: Value) -> list[int]:
    require(x.ndim >= 2 and x.numel, "channels with elements")
    return [0, *range(2, x.ndim)]


def _normalized(
    x: Value, weight: Value | None, bias: Value | None, *moments: Value, eps: float
) -> Value:
    """Normalises in the dtype of `moments`, which are the mean and the variance."""
    _all_but_channels(x)
    order, size = suggested_order(x), x.shape[1]
    image = x.to(moments[0].dtype).permute(order)
    affine = _vector(weight, image, size, 1), _vector(bias, image, size, 0)
    layout = "NHWC" if is_channels_last(x) else "NCHW"
    y = run(
        "BatchNorm", image, *affine, *moments, epsilon=float(eps), data_format=layout
    )
    return y.unpermute(order).to(x.dtype)


def _moments(x: Value) -> tuple[Value, Value]:
    order = suggested_order(x)
    axes = [order.index(axis) for axis in _all_but_channels(x)]
    mean, variance = x.place.run("Moments", widened(x).permute(order), axes=axes)
    return mean, variance


@lowers(aten._native_batch_norm_legit_no_training.default)
def _batch_norm_by_running_moments(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    eps: float,
) -> tuple[Value, Value, Value]:
    nothing = x.place.full([0], 0, _working_type(x, weight, bias, mean, variance))
    return _normalized(x, weight, bias, mean, variance, eps=eps), nothing, nothing


@lowers(aten._native_batch_norm_legit.no_stats)
def _batch_norm_without_history(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Value, ...]:
    require(training, "running statistics, or training")
    return _batch_norm(x, weight, bias, None, None, training, momentum, eps)


@lowers(aten._native_batch_norm_legit_functional.default)
def _batch_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    old_mean: Value | None,
    old_variance: Value | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Value, ...]:
    """Gives the new running statistics last, if there are old ones."""
    history = [each for each in (old_mean, old_variance) if each]
    if not training:
        require(len(history) == 2, "running statistics, or training")
        mean, variance = history
        results = _batch_norm_by_running_moments(
            x, weight, bias, mean, variance, 0, eps
        )
        return *results, *history
    dtype = _working_type(x, weight, bias, *history)
    mean, variance = _moments(x)
    y = _normalized(x, weight, bias, mean, variance, eps=eps)
    results = y, mean.to(dtype), each("Rsqrt", add(variance, eps)).to(dtype)
    if not history:
        return results
    count = x.numel // x.shape[1]
    require(count > 1 and [h.shape for h in history] == [mean.shape] * 2, "a batch")
    news = mul(mean, momentum), mul(variance, momentum * count / (count - 1))
    return *results, *(
        add(mul(widened(old), 1 - momentum), new).to(dtype)
        for old, new in zip(history, news, strict=True)
    )


@lowers(aten.native_batch_norm_backward.default)
def _batch_norm_backward(
    dy: Value,
    x: Value,
    weight: Value | None,
    running_mean: Value | None,
    running_variance: Value | None,
    saved_mean: Value | None,
    saved_rstd: Value | None,
    training: bool,
    eps: float,
    wanted: Sequence[bool],
) -> Gradients:
    axes, dtype = _all_but_channels(x), _working_type(x, weight)
    given = (saved_mean, saved_rstd) if training else (running_mean, running_variance)
    channels = [x.shape[1], *[1] * (x.ndim - 2)]
    statistics = [widened(each).reshape(channels) for each in given if each]
    require(len(statistics) == 2, "the statistics of the forward pass")
    mean, rstd = statistics
    if not training:
        rstd = each("Rsqrt", add(rstd, eps))
    dy = widened(laid_out(dy, suggested_order(x)))
    normal = mul(sub(widened(x), mean), rstd)
    dweight, dbias = total(mul(dy, normal), axes), total(dy, axes)
    dx = None
    if wanted[0]:
        if training:
            share = x.shape[1] / x.numel
            dy = sub(sub(dy, mul(dbias, share)), mul(normal, mul(dweight, share)))
        factor = mul(rstd, widened(weight).reshape(channels)) if weight else rstd
        dx = mul(dy, factor).to(x.dtype)
    return (
        dx,
        dweight.reshape(channels[:1]).to(dtype) if wanted[1] else None,
        dbias.reshape(channels[:1]).to(dtype) if wanted[2] else None,
    )
