"""Matrix products, of floats and of quantised numbers."""

import functools
import itertools
from collections.abc import Callable

import torch

from .._values import Number, Value
from .checks import fitting, require, require_floats, require_one_dtype
from .formulas import add, div, mul, run, scaled, total
from .layouts import contiguous
from .promotion import widened
from .table import aten, lowers


def _as_stored(x: Value) -> tuple[Value, bool]:
    """The matrices as they lie in memory, and whether that is their transpose."""
    rows, columns = x.shape[-2:]
    flipped = rows > 1 and columns > 1 and 0 < x.strides[-2] < x.strides[-1]
    return (x.transpose(-2, -1) if flipped else x), flipped


def _without_repeats(x: Value) -> Value:
    """MatMul broadcasts a batch, so one that is expanded need not be copied."""
    return x.narrow(0, 0, 1) if x.ndim == 3 and x.shape[0] and not x.strides[0] else x


def matmul(a: Value, b: Value) -> Value:
    """Neither operand is copied for being transposed."""
    if a.ndim == b.ndim == 3:
        b = _without_repeats(b) if a.strides[0] else b
        a = _without_repeats(a) if b.shape[0] == a.shape[0] else a
    (a, flip_a), (b, flip_b) = _as_stored(a), _as_stored(b)
    return run("MatMul", a, b, transpose_a=flip_a, transpose_b=flip_b)


@lowers(aten.mm.default)
def _mm(a: Value, b: Value) -> Value:
    require(a.ndim == b.ndim == 2, "matrices")
    return matmul(a, b)


@lowers(aten.bmm.default)
def _bmm(a: Value, b: Value) -> Value:
    require(a.ndim == b.ndim == 3 and a.shape[0] == b.shape[0], "equal batches")
    return matmul(a, b)


@lowers(aten.mv.default)
def _mv(a: Value, b: Value) -> Value:
    require(b.ndim == 1, "a vector")
    return _mm(a, b.unsqueeze(1)).squeeze(1)


@lowers(aten.dot.default, aten.vdot.default)
def _dot(a: Value, b: Value) -> Value:
    require(a.ndim == 1, "a vector")
    return _mv(a.unsqueeze(0), b).squeeze(0)


def _with_addend(
    product: Callable[[Value, Value], Value],
    x: Value,
    a: Value,
    b: Value,
    *,
    beta: Number = 1,
    alpha: Number = 1,
) -> Value:
    """beta * x + alpha * product(a, b). With a beta of 0, a NaN in x does not count."""
    require_one_dtype(x, a, b)
    require(alpha != 0, "an alpha that is not 0")
    dtype = x.dtype
    if fitting(alpha, dtype) != 1 or fitting(beta, dtype) not in (0, 1):
        # A float16 product could overflow before a small alpha scales it.
        x, a, b = widened(x), widened(a), widened(b)
    result = scaled(product(a, b), alpha)
    x.expand(result.shape)  # This declines an x that does not fit.
    return contiguous(add(result, scaled(x, beta)) if beta else result).to(dtype)


lowers(aten.addmm.default)(functools.partial(_with_addend, _mm))
lowers(aten.baddbmm.default)(functools.partial(_with_addend, _bmm))
lowers(aten.addmv.default)(functools.partial(_with_addend, _mv))


@lowers(aten._grouped_mm.default)
def _grouped_mm(
    a: Value,
    b: Value,
    offsets: Value | None = None,
    bias: Value | None = None,
    dtype: torch.dtype | None = None,
) -> Value:
    """The products of a mixture of experts. `offsets` ends each group in a matrix.

    Beside a stack of matrices, a matrix is cut along its outer axis, and two matrices
    are cut along their common one.
    """
    require_floats(a, b)
    require(bias is None and dtype in (None, a.dtype), "no bias, and no other dtype")
    if offsets is None:
        return _bmm(a, b)
    require(offsets.ndim == 1 and offsets.dtype == torch.int32, "int32 offsets")
    if (a.ndim, b.ndim) == (3, 2):
        return _grouped_mm(b.transpose(0, 1), a.transpose(1, 2), offsets).transpose(
            0, 1
        )
    require(a.ndim == 2 and b.ndim in (2, 3) and a.shape[1] == b.shape[-2], "matrices")
    ends = [0, *a.place.download(offsets).tolist()]
    require(ends == sorted(ends) and ends[-1] <= a.shape[3 - b.ndim], "rising offsets")
    groups = [(begin, end - begin) for begin, end in itertools.pairwise(ends)]
    if b.ndim == 2:
        parts = [_mm(a.narrow(1, *g), b.narrow(0, *g)).unsqueeze(0) for g in groups]
    else:
        require(len(groups) == b.shape[0], "an offset for each matrix")
        parts = [
            _mm(a.narrow(0, *group), b.select(0, at))
            for at, group in enumerate(groups)
            if group[1]
        ]
        parts.append(a.place.full([a.shape[0] - ends[-1], b.shape[2]], 0, a.dtype))
    require(parts, "a group")
    return run("Concat", *parts, axis=0)


@lowers(aten._int_mm.default)
def _int_mm(a: Value, b: Value) -> Value:
    require(a.ndim == b.ndim == 2, "matrices")
    require(a.dtype == b.dtype == torch.int8, "int8")
    zero = a.place.constant(0, torch.int8)
    b, flipped = _as_stored(b)
    return run("IntegerMatMul", a, b, zero, zero, transpose_b=flipped)


@lowers(aten._weight_int8pack_mm.default)
def _int8_weights_mm(x: Value, weights: Value, scales: Value) -> Value:
    """Each row of the weights is one block."""
    require_floats(x, scales)
    require(x.ndim == weights.ndim == 2 and scales.ndim == 1, "matrices and a vector")
    require(weights.dtype == torch.int8, "int8 weights")
    require(x.shape[1] == weights.shape[1], "sizes that agree")
    zeros = x.place.full([weights.shape[0], 1], 0, torch.int8)
    blocks = weights.unsqueeze(1), scales.unsqueeze(1), zeros
    return run("BlockQuantizedMatMul", x, *blocks, bits=8)


@lowers(aten._convert_weight_to_int4pack.default)
def _pack_int4(pairs: Value, tiles: int) -> Value:
    """Each backend packs in its own way, within the shape that PyTorch expects.

    Ours only swaps the halves of each byte, since Mortise has the first weight low.
    """
    require(pairs.ndim == 2 and pairs.dtype == torch.uint8, "a matrix of uint8")
    rows, depth = pairs.shape[0], pairs.shape[1] * 2
    require(tiles in (2, 4, 8), "2, 4 or 8 inner tiles")
    require(rows % 8 == depth % (tiles * 16) == 0, "whole tiles")
    words = run("Bitcast", add(mul(pairs, 16), div(pairs, 16)), dtype=torch.int32)
    return words.reshape([rows // 8, depth // (tiles * 16), 32, tiles // 2])


@lowers(aten._weight_int4pack_mm.default)
def _int4_weights_mm(x: Value, packed: Value, group: int, scaling: Value) -> Value:
    """A weight is (q - 8) * scale + offset. `scaling` is [groups, rows, 2] of those."""
    require_floats(x, scaling)
    require(x.ndim == 2 and packed.dtype == torch.int32, "a matrix and packed weights")
    require(scaling.ndim == 3 and scaling.shape[2] == 2, "scales and offsets")
    groups, rows, _ = scaling.shape
    require(group % 2 == 0 and groups * group == x.shape[1], "whole groups")
    weights = run("Bitcast", packed, dtype=torch.uint8).reshape(
        [rows, groups, group // 2]
    )
    wide, (scales, offsets) = (
        widened(x),
        (widened(scaling).select(2, i) for i in (0, 1)),
    )
    eights = x.place.full([rows, groups], 8, torch.uint8)
    blocks = weights, scales.transpose(0, 1), eights
    product = run("BlockQuantizedMatMul", wide, *blocks, bits=4)
    sums = total(wide.reshape([x.shape[0], groups, group]), [2], keep=False)
    return add(product, matmul(sums, offsets)).to(x.dtype)
