"""The ops for which PyTorch's own decomposition into lowered ops serves."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.fx.node import map_aggregate

from .table import DECOMPOSED, GRAPH_DECOMPOSED, aten

_NAMES = """
    elu elu_backward celu softplus softplus_backward mish mish_backward glu glu_backward
    hardsigmoid hardsigmoid_backward hardswish hardswish_backward threshold
    log_sigmoid_forward log_sigmoid_backward _prelu_kernel _prelu_kernel_backward
    logit logit_backward nan_to_num isposinf isneginf frac
    mse_loss mse_loss_backward smooth_l1_loss smooth_l1_loss_backward huber_loss
    huber_loss_backward binary_cross_entropy_with_logits soft_margin_loss
    soft_margin_loss_backward binary_cross_entropy_backward renorm
    _fused_rms_norm_backward _euclidean_dist
    pixel_shuffle pixel_unshuffle im2col col2im diag_embed rot90 trace
    grid_sampler_2d affine_grid_generator nansum aminmax
"""

_OPS = [getattr(aten, name).default for name in _NAMES.split()]
DECOMPOSED.update(get_decompositions([*_OPS, aten.round.decimals]))


def _contiguous(decomposition: Callable[..., Any], *args: Any) -> Any:
    return map_aggregate(decomposition(*args), torch.Tensor.contiguous)


# The CPU's results of these are contiguous, whatever the layout of the inputs.
for _op in (aten.grid_sampler_2d.default, aten.log_sigmoid_forward.default):
    DECOMPOSED[_op] = functools.partial(_contiguous, DECOMPOSED[_op])

_GRAPH_NAMES = """
    block_diag channel_shuffle deg2rad rad2deg dist narrow_copy
    _unsafe_masked_index _unsafe_masked_index_put_accumulate
"""
_GRAPH_OPS = [getattr(aten, name).default for name in _GRAPH_NAMES.split()]
GRAPH_DECOMPOSED.update(get_decompositions(_GRAPH_OPS))
