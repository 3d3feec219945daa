"""Mortise devices in an unmodified PyTorch.

    device = mortise.torch.register("opencl:0")
    outputs = model.to(device)(inputs.to(device))
    print(mortise.torch.counts(device).in_torch)

Importing this also makes `torch.compile(model, backend="mortise")` work.
"""

from . import _compile  # noqa: F401
from ._device import counts, register
from ._values import Counts

__all__ = ["Counts", "counts", "register"]
