"""Reductions, running sums and sorting."""

import functools
import math
from collections.abc import Sequence

import torch

from .._values import Number, Value
from .arithmetic import power
from .checks import axes_of, axis_of, require, require_floats
from .formulas import div, each, equal, mul, reduce, run, select, to_number, total
from .layouts import common_order, contiguous, laid_out, moved
from .promotion import converted, wide, widened
from .table import aten, lowers

Dims = Sequence[int] | int | None


def _axes(x: Value, dims: Dims) -> list[int]:
    """No dimensions means all of them."""
    if isinstance(dims, int):
        dims = [dims]
    return axes_of(dims or range(x.ndim), x.ndim)


def _summand(x: Value, dtype: torch.dtype | None) -> Value:
    return converted(
        x, dtype or (x.dtype if x.dtype.is_floating_point else torch.int64)
    )


def _over_bools(op: str, x: Value, axes: Sequence[int], keep: bool) -> Value:
    """Max is `any` and Min is `all`. Of nothing they give 0 and 255."""
    return reduce(op, x.to(torch.bool).to(torch.uint8), axes, keep).to(torch.bool)


def _accumulate(
    op: str,
    x: Value,
    dims: Dims = None,
    keep: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Value:
    x = _summand(x, dtype)
    if x.dtype == torch.bool:
        op = "Max" if op == "Sum" else "Min"
        return contiguous(_over_bools(op, x, _axes(x, dims), keep))
    return contiguous(reduce(op, x, _axes(x, dims), keep))


lowers(aten.sum.default, aten.sum.dim_IntList)(functools.partial(_accumulate, "Sum"))
lowers(aten.prod.default, aten.prod.dim_int)(functools.partial(_accumulate, "Prod"))


@lowers(aten.count_nonzero.default, aten.count_nonzero.dim_IntList)
def _count_nonzero(x: Value, dims: Dims = None) -> Value:
    return _accumulate("Sum", x.to(torch.bool), dims)


@lowers(aten.mean.default, aten.mean.dim)
def _mean(
    x: Value, dims: Dims = None, keep: bool = False, *, dtype: torch.dtype | None = None
) -> Value:
    dtype = dtype or x.dtype
    require(dtype.is_floating_point, "floats")
    x = x if x.dtype == dtype else x.to(wide(dtype))
    return contiguous(reduce("Mean", x, _axes(x, dims), keep)).to(dtype)


def _extreme(op: str, x: Value, dims: Dims = None, keep: bool = False) -> Value:
    axes = _axes(x, dims)
    require(all(x.shape[axis] for axis in axes), "elements to choose from")
    reduction = _over_bools if x.dtype == torch.bool else reduce
    return contiguous(reduction(op, x, axes, keep))


lowers(aten.amax.default, aten.max.default)(functools.partial(_extreme, "Max"))
lowers(aten.amin.default, aten.min.default)(functools.partial(_extreme, "Min"))


def _position(op: str, x: Value, dim: int | None = None, keep: bool = False) -> Value:
    """The index of the first extreme. NaN counts as both greatest and least."""
    require(x.dtype != torch.bool, "numbers, not bools")
    if dim is None or not x.shape:
        axis_of(dim or 0, 0)
        return _position(op, x.reshape([x.numel]), 0).reshape([1] * x.ndim * keep)
    axis = axis_of(dim, x.ndim)
    if op == "Min":  # Both of these reverse the order, and neither overflows.
        x = each("Neg", x) if x.dtype.is_floating_point else each("Sub", -1, x)
    index = run("ArgMax", x, axis=axis)
    return index.unsqueeze(axis) if keep else index


lowers(aten.argmax.default)(functools.partial(_position, "Max"))
lowers(aten.argmin.default)(functools.partial(_position, "Min"))


def _extreme_and_position(
    op: str, x: Value, dim: int, keep: bool = False
) -> tuple[Value, Value]:
    numbers = x.to(torch.uint8) if x.dtype == torch.bool else x
    return _extreme(op, x, dim, keep), _position(op, numbers, dim, keep)


lowers(aten.max.dim)(functools.partial(_extreme_and_position, "Max"))
lowers(aten.min.dim)(functools.partial(_extreme_and_position, "Min"))


def _truth(op: str, x: Value, dims: Dims = None, keep: bool = False) -> Value:
    """Here an empty list of dimensions does mean none."""
    axes = _axes(x, dims) if dims or dims is None or dims == 0 else []
    result = contiguous(_over_bools(op, x, axes, keep))
    return result.to(torch.uint8) if x.dtype == torch.uint8 else result


lowers(aten.any.default, aten.any.dim, aten.any.dims)(functools.partial(_truth, "Max"))
lowers(aten.all.default, aten.all.dim, aten.all.dims)(functools.partial(_truth, "Min"))


@lowers(aten.equal.default)
def _equal(a: Value, b: Value) -> bool:
    require(a.dtype == b.dtype, "tensors of one dtype")
    return a.shape == b.shape and bool(to_number(_truth("Min", equal(a, b))))


def _moments(
    x: Value,
    dims: Dims = None,
    *,
    correction: Number | None = None,
    keepdim: bool = False,
    root: bool,
) -> tuple[Value, Value]:
    require_floats(x)
    axes = _axes(x, dims)
    count = math.prod(x.shape[axis] for axis in axes)
    freedom = count - (1 if correction is None else correction)
    require(count and freedom > 0, "degrees of freedom")  # Without, PyTorch warns.
    mean, spread = x.place.run("Moments", widened(x), axes=axes, keep_dims=keepdim)
    if freedom != count:
        spread = mul(spread, count / freedom)
    return (each("Sqrt", spread) if root else spread).to(x.dtype), mean.to(x.dtype)


lowers(aten.var_mean.correction)(functools.partial(_moments, root=False))
lowers(aten.std_mean.correction)(functools.partial(_moments, root=True))
lowers(aten.var.correction)(lambda *args, **kw: _moments(*args, **kw, root=False)[0])
lowers(aten.std.correction)(lambda *args, **kw: _moments(*args, **kw, root=True)[0])


@lowers(aten.linalg_vector_norm.default)
def vector_norm(
    x: Value,
    order: Number = 2,
    dims: Dims = None,
    keep: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Value:
    require_floats(x)
    dtype = dtype or x.dtype
    require(
        torch.promote_types(x.dtype, dtype) == dtype, "a dtype that holds the input"
    )
    require(isinstance(order, int | float), "a real order")
    axes = _axes(x, dims)
    require(x.numel or 0 <= order < math.inf, "elements to choose from")
    x = x.to(wide(dtype))
    if order == 0:
        norm = total(x.to(torch.bool).to(x.dtype), axes, keep)
    elif math.isinf(order) or all(x.shape[axis] == 1 for axis in axes):
        norm = reduce("Max" if order > 0 else "Min", each("Abs", x), axes, keep)
    else:
        powers = power(x if order == 2 else each("Abs", x), order)
        norm = power(total(powers, axes, keep), 1 / order)
    return contiguous(norm.to(dtype))


@lowers(aten._weight_norm_interface.default)
def _weight_norm(v: Value, g: Value, dim: int = 0) -> tuple[Value, Value]:
    require_floats(v, g)
    axis = axis_of(dim, v.ndim)
    others = [each for each in range(v.ndim) if each != axis]
    require(v.shape and g.numel == v.shape[axis], "one length for each slice")
    direction = widened(v)
    norm = each("Sqrt", total(mul(direction, direction), others))
    weight = mul(direction, div(widened(g).reshape(norm.shape), norm))
    return contiguous(weight.to(v.dtype)), norm.reshape(g.shape)


@lowers(aten._weight_norm_interface_backward.default)
def _weight_norm_backward(
    dw: Value, v: Value, g: Value, norm: Value, dim: int
) -> tuple[Value, Value]:
    others = [each for each in range(v.ndim) if each != axis_of(dim, v.ndim)]
    dw, direction = widened(dw), widened(v)
    overlap = total(mul(dw, direction), others)
    length, norm = (widened(each).reshape(overlap.shape) for each in (g, norm))
    dg = div(overlap, norm)
    dv = mul(each("Sub", dw, mul(direction, div(dg, norm))), div(length, norm))
    return dv.to(v.dtype), dg.reshape(g.shape).to(g.dtype)


@lowers(aten.logsumexp.default)
def _logsumexp(x: Value, dims: Sequence[int], keep: bool = False) -> Value:
    require(dims or not x.shape, "dimensions")
    dtype = x.dtype if x.dtype.is_floating_point else torch.get_default_dtype()
    x, axes = x.to(wide(dtype)), _axes(x, dims)
    most = reduce("Max", x, axes)
    most = select(equal(each("Abs", most), math.inf), 0, most)
    sums = total(each("Exp", each("Sub", x, most)), axes, keep)
    result = each("Add", each("Log", sums), most.reshape(sums.shape))
    return contiguous(result.to(dtype))


@lowers(aten.cumsum.default)
def _cumsum(x: Value, dim: int, *, dtype: torch.dtype | None = None) -> Value:
    axis, x = axis_of(dim, x.ndim), _summand(x, dtype)
    return run("CumSum", x, axis=axis) if x.shape else x


@lowers(aten.cumprod.default)
def _cumprod(x: Value, dim: int, *, dtype: torch.dtype | None = None) -> Value:
    """Each pass doubles the number of factors in each product."""
    axis, x = axis_of(dim, x.ndim), _summand(x, dtype)
    require(x.dtype != torch.bool, "numbers, not bools")
    product, reach = widened(x), 1
    while x.shape and reach < x.shape[axis]:
        rest = x.shape[axis] - reach
        later = mul(product.narrow(axis, reach, rest), product.narrow(axis, 0, rest))
        product = run("Concat", product.narrow(axis, 0, reach), later, axis=axis)
        reach *= 2
    return contiguous(product.to(x.dtype))


@lowers(aten.topk.default)
def _topk(
    x: Value, k: int, dim: int = -1, largest: bool = True, _sorted: bool = True
) -> tuple[Value, Value]:
    """The result is always sorted, which `sorted=False` allows."""
    axis = axis_of(dim, x.ndim)
    require(x.shape or k == 1, "k = 1 at rank 0")
    rows = moved(x, axis, -1) if x.shape else x.unsqueeze(0)
    values, indices = (
        contiguous(moved(each, -1, axis)) if x.shape else each.squeeze(0)
        for each in x.place.run("TopK", rows, k=k, smallest=not largest)
    )
    return values, indices


@lowers(aten.sort.default)
def _sort(x: Value, dim: int = -1, descending: bool = False) -> tuple[Value, Value]:
    count = x.shape[axis_of(dim, x.ndim)] if x.shape else 1
    numbers = x.to(torch.uint8) if x.dtype == torch.bool else x
    values, indices = _topk(numbers, count, dim, descending)
    order = common_order(x)
    return laid_out(values.to(x.dtype), order), laid_out(indices, order)


@lowers(aten.sort.stable)
def _stable_sort(
    x: Value, *, stable: bool | None, dim: int = -1, descending: bool = False
) -> tuple[Value, Value]:
    """TopK keeps equal values in their order, so every sort is stable."""
    return _sort(x, dim, descending)
