"""Random numbers, drawn on the device from a seed that PyTorch's generator gives.

The distributions are PyTorch's. The values are not its CPU's, as on any accelerator.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from .._values import Place, Value
from .checks import fitting, require, require_floats
from .factories import dtype_from, made_like
from .formulas import (
    Operand,
    add,
    all_within,
    div,
    each,
    less,
    mul,
    reduce,
    run,
    select,
    to_number,
)
from .layouts import broadcast_shape, contiguous
from .promotion import as_values, result_type, wide, widened
from .table import aten, lowers

Generator: TypeAlias = torch.Generator | None


def _draw(
    op: str, x: Value, dtype: torch.dtype, generator: Generator, **attributes: int
) -> Value:
    """Variates in the shape and the layout of `x`."""
    seed = x.place.seed(generator)
    return made_like(x, lambda s: run(op, seed, shape=s, dtype=dtype, **attributes), {})


def _unit(x: Value, generator: Generator) -> Value:
    """Uniform in [0, 1), with at least float32's resolution."""
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
    return _draw("StatelessRandomUniform", x, dtype, generator)


@lowers(aten.uniform.default)
def _uniform(
    x: Value, low: float = 0.0, high: float = 1.0, *, generator: Generator = None
) -> Value:
    require_floats(x)
    require(0 <= fitting(high, x.dtype) - fitting(low, x.dtype) < math.inf, "a range")
    fitting(high - low, x.dtype)
    drawn = add(mul(_unit(x, generator), high - low), low).to(x.dtype)
    return select(less(drawn, high), drawn, low)  # Rounding may have reached `high`.


@lowers(aten.normal_functional.default)
def _normal(
    x: Value, mean: float = 0.0, std: float = 1.0, *, generator: Generator = None
) -> Value:
    require_floats(x)
    require(std >= 0, "a deviation that is not negative")
    drawn = _draw("StatelessRandomNormal", x, wide(x.dtype), generator)
    return (drawn if (mean, std) == (0, 1) else add(mul(drawn, std), mean)).to(x.dtype)


@lowers(aten.normal.Tensor_float, aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
def _normal_of_tensors(
    mean: Operand, std: Operand = 1.0, *, generator: Generator = None
) -> Value:
    require_floats(*(each for each in (mean, std) if isinstance(each, Value)))
    dtype = result_type(mean, std)
    mean, std = (x.to(wide(dtype)) for x in as_values(mean, std))
    require(all_within(std, 0, math.inf), "deviations that are not negative")
    like = mean.place.full(broadcast_shape(mean, std), 0, mean.dtype)
    return add(mul(_normal(like, generator=generator), std), mean).to(dtype)


@lowers(aten.exponential.default)
def _exponential(x: Value, rate: float = 1.0, *, generator: Generator = None) -> Value:
    """It is never 0, since samplers divide by it."""
    require_floats(x)
    require(rate > 0, "a rate above 0")
    unit = _unit(x, generator)
    unit = each("Maximum", unit, torch.finfo(unit.dtype).eps / 2)
    return div(each("Log1p", each("Neg", unit)), -rate).to(x.dtype)


@lowers(aten.bernoulli.p, aten.bernoulli.Tensor)
def _bernoulli(x: Value, p: Operand = 0.5, *, generator: Generator = None) -> Value:
    if not isinstance(p, Value):
        require(0 <= p <= 1, "a probability")
        return less(_unit(x, generator), p).to(x.dtype)
    require_floats(p)
    require(all_within(p, 0, 1), "probabilities")
    unit = _unit(x, generator)
    return less(unit, p.to(unit.dtype).expand(x.shape)).to(x.dtype)


@lowers(aten.bernoulli.default)
def _bernoulli_of_itself(p: Value, *, generator: Generator = None) -> Value:
    return contiguous(_bernoulli(p, p, generator=generator))


@lowers(aten.native_dropout.default)
def _dropout(
    x: Value, p: float, train: bool | None, *, generator: Generator = None
) -> tuple[Value, Value]:
    require_floats(x)
    require(0 <= p <= 1, "a probability")
    if train is False:
        return x, x.place.full(x.shape, True, torch.bool)
    kept = each("GreaterEqual", _unit(x, generator), p)
    return _dropout_backward(x, kept, 1 / (1 - p) if p < 1 else 0), kept


@lowers(aten.native_dropout_backward.default)
def _dropout_backward(dy: Value, kept: Value, scale: float) -> Value:
    require_floats(dy)
    return mul(widened(dy), mul(kept.to(wide(dy.dtype)), scale)).to(dy.dtype)


def _whole_numbers(dtype: torch.dtype) -> range:
    """The integers that `dtype` holds, with no gap between them."""
    if dtype.is_floating_point:
        most = round(2 / torch.finfo(dtype).eps)
        return range(-most, most + 1)
    if dtype == torch.bool:
        return range(2)
    # The greatest int64 is left out, since `maxval` could not be one more than it.
    return range(torch.iinfo(dtype).min, min(torch.iinfo(dtype).max + 1, 2**63 - 1))


@lowers(getattr(aten.random, "from"))
def _integers(
    x: Value, low: int, high: int | None, *, generator: Generator = None
) -> Value:
    held = _whole_numbers(x.dtype)
    high = held.stop if high is None else high
    require(held.start <= low < high <= held.stop, "a range that the dtype holds")
    bounds = {"minval": low, "maxval": high}
    return _draw("StatelessRandomUniformInt", x, torch.int64, generator, **bounds).to(
        x.dtype
    )


@lowers(aten.random.default, aten.random.to)
def _integers_from_zero(
    x: Value, high: int | None = None, *, generator: Generator = None
) -> Value:
    return _integers(x, 0, high, generator=generator)


def _new(
    fill: Callable[..., Value],
    default: torch.dtype | None,
    *args: Any,
    device: Place,
    generator: Generator = None,
    **options: Any,
) -> Value:
    """A factory, whose last argument is the shape and whose others are for `fill`."""
    *parameters, size = args
    require(all(each >= 0 for each in size), "sizes that are not negative")
    dtype = dtype_from(options, default or torch.get_default_dtype())
    return fill(device.full(size, 0, dtype), *parameters, generator=generator)


def _new_like(
    fill: Callable[..., Value],
    x: Value,
    *parameters: int,
    generator: Generator = None,
    **options: Any,
) -> Value:
    place, dtype = options.get("device") or x.place, dtype_from(options, x.dtype)

    def make(size: Sequence[int]) -> Value:
        return fill(place.full(size, 0, dtype), *parameters, generator=generator)

    return made_like(x, make, options)


lowers(aten.rand.default, aten.rand.generator)(functools.partial(_new, _uniform, None))
lowers(aten.randn.default, aten.randn.generator, aten.normal.float_float)(
    functools.partial(_new, _normal, None)
)
lowers(aten.randint.default, aten.randint.generator)(
    functools.partial(_new, _integers_from_zero, torch.int64)
)
lowers(aten.randint.low, aten.randint.low_generator)(
    functools.partial(_new, _integers, torch.int64)
)
lowers(aten.rand_like.default)(functools.partial(_new_like, _uniform))
lowers(aten.randn_like.default)(functools.partial(_new_like, _normal))
lowers(aten.randint_like.default)(functools.partial(_new_like, _integers_from_zero))
lowers(aten.randint_like.low_dtype)(functools.partial(_new_like, _integers))


@lowers(aten.randperm.default, aten.randperm.generator)
def _randperm(
    count: int, *, device: Place, generator: Generator = None, **options: Any
) -> Value:
    """Sorts random keys, which are so wide that ties hardly ever bias the order."""
    dtype = dtype_from(options, torch.int64)
    require(0 <= count <= _whole_numbers(dtype).stop, "a count that the dtype holds")
    keys = _integers(device.full([count], 0, torch.int64), 0, None, generator=generator)
    order: Value = device.run("TopK", keys, k=count)[1]
    return order.to(dtype)


@lowers(aten.multinomial.default)
def _multinomial(
    weights: Value,
    count: int,
    replacement: bool = False,
    *,
    generator: Generator = None,
) -> Value:
    require_floats(weights)
    require(weights.ndim in (1, 2) and weights.numel and count > 0, "rows to draw from")
    rows = widened(weights).reshape([-1, weights.shape[-1]])
    require(all_within(rows, 0, torch.finfo(rows.dtype).max), "weights of 0 or more")
    require(to_number(reduce("Min", reduce("Max", rows, [1]), [0])) > 0, "some weight")
    if replacement:
        seed = weights.place.seed(generator)
        drawn = run("StatelessMultinomial", each("Log", rows), seed, num_samples=count)
    else:  # Each class waits an exponential time, and the first to finish are drawn.
        speeds = div(rows, _exponential(rows, generator=generator))
        drawn = weights.place.run("TopK", speeds, k=count)[1]
    return drawn.reshape([*weights.shape[:-1], count])
