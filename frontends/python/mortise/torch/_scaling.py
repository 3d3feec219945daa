"""The two ops of torch.amp.GradScaler, made of others so that gradients stay put."""

import torch


def _unscale(
    gradients: list[torch.Tensor], found_inf: torch.Tensor, inverse: torch.Tensor
) -> None:
    for gradient in gradients:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inverse.reshape(()))


def _update_scale(
    scale: torch.Tensor,
    streak: torch.Tensor,
    found_inf: torch.Tensor,
    growth: float,
    backoff: float,
    interval: int,
) -> torch.Tensor:
    """`streak` counts the steps since the scale last changed."""
    failed = found_inf.reshape(()) != 0
    is_due = streak.reshape(()) + 1 == interval
    grown = scale * growth
    kept = torch.where(is_due & grown.isfinite(), grown, scale)
    streak.copy_(torch.where(failed | is_due, 0, streak + 1))
    return scale.copy_(torch.where(failed, scale * backoff, kept))


SCALING = {
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_amp_update_scale_": _update_scale,
}
