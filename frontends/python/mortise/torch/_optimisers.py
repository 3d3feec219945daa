"""The ops of GradScaler and of the fused optimisers, made of ops that are lowered.

Without these, every gradient and every weight would go to the CPU at each step.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _unscale(gradients: list[Tensor], found_inf: Tensor, inverse: Tensor) -> None:
    for gradient in gradients:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inverse.reshape(()))


def _update_scale(
    scale: Tensor,
    streak: Tensor,
    found_inf: Tensor,
    growth: float,
    backoff: float,
    interval: int,
) -> Tensor:
    """`streak` counts the steps since the scale last changed."""
    failed = found_inf.reshape(()) != 0
    is_due = streak.reshape(()) + 1 == interval
    grown = scale * growth
    kept = torch.where(is_due & grown.isfinite(), grown, scale)
    streak.copy_(torch.where(failed | is_due, 0, streak + 1))
    return scale.copy_(torch.where(failed, scale * backoff, kept))


def _wide(x: Tensor) -> Tensor:
    """A fused step computes in float32 at least."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _gradients(
    grads: list[Tensor],
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> list[Tensor]:
    """Unscales them in place. Gives none if GradScaler says to skip the step."""
    if found_inf is not None and found_inf.item() == 1:
        return []
    if grad_scale is not None:
        torch._foreach_div_(grads, grad_scale.reshape(()))
    return [-each for each in grads] if maximize else grads


def _sgd(
    weights: list[Tensor],
    grads: list[Tensor],
    velocities: list[Tensor],
    *,
    weight_decay: float,
    momentum: float,
    lr: float | Tensor,
    dampening: float,
    nesterov: bool,
    is_first_step: bool,
    **options: Any,
) -> None:
    for at, gradient in enumerate(_gradients(grads, **options)):
        weight, step = _wide(weights[at]), _wide(gradient)
        if weight_decay:
            step = step.add(weight, alpha=weight_decay)
        if momentum:
            velocity = step
            if not is_first_step:
                velocity = _wide(velocities[at]) * momentum + step * (1 - dampening)
            velocities[at].copy_(velocity)
            step = step.add(velocity, alpha=momentum) if nesterov else velocity
        weights[at].copy_(weight - step * lr)


def _adam(
    weights: list[Tensor],
    grads: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    greatest_squares: list[Tensor],
    steps: list[Tensor],
    *,
    is_decoupled: bool,
    lr: float | Tensor,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    **options: Any,
) -> None:
    for at, given in enumerate(_gradients(grads, **options)):
        weight, gradient, count = _wide(weights[at]), _wide(given), steps[at].item()
        if weight_decay and is_decoupled:
            weight = weight * (1 - lr * weight_decay)
        elif weight_decay:
            gradient = gradient.add(weight, alpha=weight_decay)
        mean = _wide(means[at]).lerp(gradient, 1 - beta1)
        square = (_wide(squares[at]) * beta2).addcmul_(
            gradient, gradient, value=1 - beta2
        )
        means[at].copy_(mean)
        squares[at].copy_(square)
        if amsgrad:
            square = square.maximum(greatest_squares[at])
            greatest_squares[at].copy_(square)
        root = (square / (1 - beta2**count)).sqrt_().add_(eps)
        weights[at].copy_(weight - mean / root * (lr / (1 - beta1**count)))


KERNELS: dict[str, Callable[..., Any]] = {
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_amp_update_scale_": _update_scale,
    **{
        name + overload: kernel
        for name, kernel in (
            ("_fused_sgd_", _sgd),
            ("_fused_adam_", functools.partial(_adam, is_decoupled=False)),
            ("_fused_adamw_", functools.partial(_adam, is_decoupled=True)),
        )
        for overload in ("", ".tensor_lr")
    },
}
