"""The losses that cross-entropy ends in. The others decompose."""

import functools

import torch

from .._values import Value
from .checks import require, require_floats
from .formulas import all_within, div, each, mul, reduce, run, select, sub, total
from .layouts import contiguous
from .promotion import wide, widened
from .table import aten, lowers

_NONE, _MEAN = 0, 1


def _targets(
    ranks: tuple[int, ...], x: Value, target: Value, weight: Value | None, ignored: int
) -> tuple[int, Value, Value, Value]:
    """The axis of the classes; and for each target its class, weight and validity."""
    require_floats(x, weight)
    require(
        x.ndim in ranks and target.dtype == torch.int64, "scores, and int64 targets"
    )
    axis = min(x.ndim - 1, 1)
    require(
        target.shape == x.shape[:axis] + x.shape[axis + 1 :], "a target for each row"
    )
    counts = each("NotEqual", target, ignored)
    classes = select(counts, target, 0)
    if weight is None:
        return axis, classes, counts.to(wide(x.dtype)), counts
    require(weight.shape == (x.shape[axis],), "a weight for each class")
    weights = select(counts, run("Gather", widened(weight), classes, axis=0), 0)
    return axis, classes, weights, counts


def _nll_loss(
    ranks: tuple[int, ...],
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignored: int,
) -> tuple[Value, Value]:
    axis, classes, weights, counts = _targets(ranks, x, target, weight, ignored)
    scores = run("GatherElements", x, classes.unsqueeze(axis), axis=axis).squeeze(axis)
    losses = select(counts, each("Neg", mul(widened(scores), weights)), 0)
    if reduction == _NONE and target.shape:
        return contiguous(losses.to(x.dtype)), x.place.constant(0, x.dtype)
    loss, mass = (total(v, range(target.ndim), keep=False) for v in (losses, weights))
    return (div(loss, mass) if reduction == _MEAN else loss).to(x.dtype), mass.to(
        x.dtype
    )


def _nll_loss_backward(
    ranks: tuple[int, ...],
    dy: Value,
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignored: int,
    mass: Value,
) -> Value:
    axis, classes, weights, counts = _targets(ranks, x, target, weight, ignored)
    dy = div(widened(dy), widened(mass)) if reduction == _MEAN else widened(dy)
    slopes = select(counts, each("Neg", mul(weights, dy)), 0).to(x.dtype)
    zeros = x.place.full(x.shape, 0, x.dtype)
    where, what = classes.unsqueeze(axis), slopes.unsqueeze(axis)
    return run("ScatterElements", zeros, where, what, axis=axis)


@lowers(aten.binary_cross_entropy.default)
def _binary_cross_entropy(
    x: Value, target: Value, weight: Value | None = None, reduction: int = _MEAN
) -> Value:
    """Each logarithm stops at -100, so that a certain and wrong guess stays finite."""
    require_floats(x, target, weight)
    require(x.shape == target.shape, "a target for each probability")
    require(all_within(x, 0, 1) and all_within(target, 0, 1), "probabilities")
    p, wanted = widened(x), widened(target)
    logs = each("Log", p), each("Log1p", each("Neg", p))
    yes, no = (each("Maximum", log, -100) for log in logs)
    losses = sub(mul(sub(wanted, 1), no), mul(wanted, yes))
    if weight:
        losses = mul(losses, widened(weight).expand(x.shape))
    if reduction != _NONE:
        op = "Mean" if reduction == _MEAN else "Sum"
        losses = reduce(op, losses, range(x.ndim), keep=False)
    return losses.to(x.dtype)


lowers(aten.nll_loss_forward.default)(functools.partial(_nll_loss, (1, 2)))
lowers(aten.nll_loss2d_forward.default)(functools.partial(_nll_loss, (4,)))
lowers(aten.nll_loss_backward.default)(functools.partial(_nll_loss_backward, (1, 2)))
lowers(aten.nll_loss2d_backward.default)(functools.partial(_nll_loss_backward, (4,)))
