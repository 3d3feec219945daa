"""scaled_dot_product_attention as Attention, and nn.Transformer's fast path."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from .._values import Value
from .checks import require
from .formulas import gradient, run
from .layouts import common_order, laid_out
from .promotion import wide
from .table import COMPOSITES, DECOMPOSED, GRAPH_LOWERINGS, aten, lowers

# The op that PyTorch keeps for the attention of a backend such as ours.
_FUSED = aten._scaled_dot_product_fused_attention_overrideable.default
_FUSED_BACKWARD = aten._scaled_dot_product_fused_attention_overrideable_backward.default


def _fits(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: Any, grouped: bool
) -> bool:
    if not (q.dim() == k.dim() == v.dim() == 4 and q.is_floating_point()):
        return False
    (batch, heads, length, width), groups = q.shape, k.shape[1]
    if mask is not None:
        scores = (batch, heads, length, k.shape[2])[-mask.dim() :]
        if not (2 <= mask.dim() <= 4 and mask.dtype in (torch.bool, q.dtype)):
            return False
        if any(a != 1 and a != b for a, b in zip(mask.shape, scores, strict=True)):
            return False
    return bool(
        all(x.numel() and (x.dtype, x.device) == (q.dtype, q.device) for x in (q, k, v))
        and k.shape[:3] == v.shape[:3]
        and (batch, width) == (k.shape[0], k.shape[3])
        and (heads % groups == 0 if grouped else heads == groups)
    )


@lowers(aten.scaled_dot_product_attention.default, table=COMPOSITES)
def _choose_attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """PyTorch's own formula takes dropout, odd shapes, and arguments that are wrong."""
    is_allowed = torch.backends.cuda.flash_sdp_enabled()  # As `sdpa_kernel` sets it.
    is_plain = not dropout and not (causal and mask is not None)
    if is_allowed and is_plain and _fits(q, k, v, mask, enable_gqa):
        return _FUSED(q, k, v, mask, 0.0, causal, scale=scale)[0]
    return aten.scaled_dot_product_attention.default.decompose(
        q, k, v, mask, dropout, causal, scale=scale, enable_gqa=enable_gqa
    )


def _call(
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None,
    dropout: float,
    causal: bool,
    scale: float | None,
) -> tuple[list[Value], dict[str, Any]]:
    """The inputs and attributes of Attention."""
    require(not dropout, "attention without dropout")
    if mask is None:
        mask = q.place.constant(True, torch.bool)
    elif mask.dtype != torch.bool:
        q, k, v = (x.to(torch.promote_types(x.dtype, mask.dtype)) for x in (q, k, v))
    inputs = [q, k, v, mask.unexpand(), q.place.constant(0, torch.int64)]
    scaling = {} if scale is None else {"scale": float(scale)}
    return [x.dense() for x in inputs], {**scaling, "causal": causal}


@lowers(_FUSED)
def _attention(
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    debug: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    """All outputs but the first are for the backend's gradient, and ours needs none."""
    require(not debug, "no mask for debugging")
    inputs, attributes = _call(q, k, v, mask, dropout, causal, scale)
    y = run("Attention", *inputs, **attributes).to(q.dtype)
    y = laid_out(y, common_order(q)) if q.strides[3] == 1 else y
    log_sums = q.place.full(q.shape[:3], torch.nan, wide(q.dtype))
    unused = q.place.constant(0, torch.int64)
    return y, log_sums, None, None, q.shape[2], k.shape[2], unused, unused, None


def _empty_gradients(
    dy: torch.Tensor, *rest: Any, scale: float | None = None
) -> tuple[torch.Tensor | None, ...]:
    inputs, wanted = rest[:4], rest[4]
    return tuple(
        x.new_empty(x.shape) if x is not None and is_wanted else None
        for x, is_wanted in zip(inputs, wanted, strict=True)
    )


SHAPE_RULES = {_FUSED_BACKWARD: _empty_gradients}
"""What older versions of PyTorch lack, and torch.compile needs to trace these ops."""


@lowers(_FUSED_BACKWARD)
def _attention_backward(
    dy: Value,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None,
    wanted: Sequence[bool],
    *rest: Any,
    scale: float | None = None,
) -> tuple[Value | None, ...]:
    *_outputs, dropout, causal, _seed, _offset = rest
    inputs, attributes = _call(q, k, v, mask, dropout, causal, scale)
    if mask and wanted[3]:
        inputs[3] = mask.dense()
    dy = dy.to(inputs[0].dtype).dense()
    return tuple(
        gradient("Attention", inputs, dy, at, **attributes).to(x.dtype)
        if x and wanted[at]
        else None
        for at, x in enumerate((q, k, v, mask))
    )


@lowers(aten._scaled_dot_product_flash_attention_for_cpu.default, table=GRAPH_LOWERINGS)
def _cpu_attention(
    q: Value,
    k: Value,
    v: Value,
    dropout: float = 0.0,
    causal: bool = False,
    *,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> tuple[Any, ...]:
    """What CPU tensors trace to. It serves only where the second output is unused."""
    return _attention(q, k, v, attn_mask, dropout, causal, scale=scale)[:2]


@lowers(
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default,
    table=GRAPH_LOWERINGS,
)
def _cpu_attention_backward(
    dy: Value,
    q: Value,
    k: Value,
    v: Value,
    _y: None,
    _log_sums: None,
    dropout: float,
    causal: bool,
    *,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> tuple[Value | None, ...]:
    wanted, rest = [True, True, True, False], (dropout, causal, None, None)
    return _attention_backward(dy, q, k, v, attn_mask, wanted, *rest, scale=scale)[:3]


@lowers(aten._native_multi_head_attention.default, table=DECOMPOSED)
def _multi_head_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    width: int,
    heads: int,
    weight: torch.Tensor,
    bias: torch.Tensor,
    out_weight: torch.Tensor,
    out_bias: torch.Tensor,
    mask: torch.Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Here a mask marks what is hidden, and type 1 is [batch, keys]."""
    q, k, v = (
        functional.linear(x, w, b).unflatten(2, (heads, -1)).transpose(1, 2)
        for x, w, b in zip(
            (query, key, value), weight.chunk(3), bias.chunk(3), strict=True
        )
    )
    if mask is not None:
        mask = mask.logical_not()
        mask = mask[:, None, None] if mask_type == 1 else mask
    weights = None
    if need_weights:
        scores = (q * (width // heads) ** -0.5) @ k.mT
        if mask is not None:
            scores = scores.where(mask, -torch.inf)
        weights = scores.softmax(-1)
        y = weights @ v
        weights = weights.mean(1) if average_weights else weights
    else:
        y = _FUSED(q, k, v, mask)[0]
    return functional.linear(
        y.transpose(1, 2).flatten(2), out_weight, out_bias
    ), weights


@lowers(aten._transformer_encoder_layer_fwd.default, table=DECOMPOSED)
def _encoder_layer(x: torch.Tensor, width: int, heads: int, *rest: Any) -> torch.Tensor:
    projections, (gelu, norm_first, eps) = rest[:4], rest[4:7]
    norm1, norm2, linear1, linear2 = (rest[at : at + 2] for at in (7, 9, 11, 13))
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(x: torch.Tensor) -> torch.Tensor:
        settings = (*projections, mask, False, False, mask_type)
        return _multi_head_attention(x, x, x, width, heads, *settings)[0]

    def feed_forward(x: torch.Tensor) -> torch.Tensor:
        activate = functional.gelu if gelu else functional.relu
        return functional.linear(activate(functional.linear(x, *linear1)), *linear2)

    for block, (scale, shift) in ((attend, norm1), (feed_forward, norm2)):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], scale, shift, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], scale, shift, eps)
    return x


@lowers(aten._nested_tensor_from_mask_left_aligned.default)
def _may_become_nested(x: Value, mask: Value) -> bool:
    """nn.TransformerEncoder asks this, and on False keeps its batch padded.

    A Mortise device has no nested tensors.
    """
    return False
