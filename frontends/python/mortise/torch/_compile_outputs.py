"""How what a compiled graph has computed reaches PyTorch."""

import math
from array import array
from typing import Any, Self

import torch
from torch.fx.node import map_aggregate

from .. import _native
from .._arrays import HOST
from ._device import tensor_of
from ._storages import Transaction
from ._strided import CODES, Layout
from ._values import Value

# A smaller result is copied. That is about as quick, and its storage can be resized.
_LEAST_SHARED = 256 << 10


class Saved(torch.Tensor):  # type: ignore[misc, unused-ignore]
    """A Value that autograd keeps for the backward graph, without leaving the device.

    Hooks on saved tensors may compute with it, and it is downloaded for them.
    """

    value: Value

    def __new__(cls, value: Value) -> Self:
        saved: Self = torch.Tensor._make_wrapper_subclass(
            cls, value.shape, dtype=value.dtype, device="cpu"
        )
        saved.value = value
        return saved

    @classmethod
    def __torch_dispatch__(
        cls, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if op in (torch.ops.aten.detach.default, torch.ops.aten.alias.default):
            return Saved(args[0].value)

        def download(x: Any) -> Any:
            if not isinstance(x, Saved):
                return x
            return x.value.place.download(x.value).contiguous()

        return op(
            *map_aggregate(args, download), **map_aggregate(kwargs or {}, download)
        )


def with_own_handle(x: Any) -> Any:
    """The Value with a new reference, so that the host knows of all who hold its base."""
    if not isinstance(x, Value):
        return x
    handle = _native.tensor_at(x.place.handle, _native.address_of(x.handle), False)
    return Value(x.place, handle, *x.layout)


def _base_on_cpu(x: Value) -> torch.Tensor:
    """The base as a vector. PyTorch takes over its memory if nothing else uses it."""
    count = math.prod(x.base_shape)
    is_large = count * x.dtype.itemsize >= _LEAST_SHARED
    is_free = is_large and _native.is_unshared(x.handle)
    if is_free and (address := x.place.locate([x.handle])[0]):
        kind = CODES[x.dtype], array("q", [count]).tobytes()
        capsule = _native.make_capsule(x.handle, address, HOST, *kind, False, 0)
        return torch.from_dlpack(capsule)
    tensor = torch.empty(count, dtype=x.dtype, device="cpu")
    x.place.read(x.handle, tensor)
    return tensor


def result_of(x: Any, device: torch.device) -> Any:
    """A new tensor whose storage is the base. The caller gives `with_own_handle(x)`."""
    if not isinstance(x, Value):
        return x.to(device) if isinstance(x, torch.Tensor) else x
    tensor = _base_on_cpu(x) if device.type == "cpu" else tensor_of(x.base(), device)
    return tensor.set_(tensor.untyped_storage(), x.offset, x.shape, x.strides)


def lies_like(x: Value | Layout, strides: tuple[int, ...]) -> bool:
    return all(
        size == 1 or own == other
        for size, own, other in zip(x.shape, x.strides, strides, strict=True)
    )


def write(target: torch.Tensor, x: Value | torch.Tensor) -> None:
    """Gives an input its new elements. A Value is dense in some order of its axes.

    The version counter is AOTAutograd's to advance.
    """
    if isinstance(target, Saved):
        raise NotImplementedError("a backward pass writes to a tensor that was saved")
    if not isinstance(x, Value):
        target.data.copy_(x)
    elif not x.numel:
        return
    elif target.is_neg() or (target.is_cpu and not lies_like(x, target.stride())):
        target.data.copy_(x.place.download(x))
    elif target.is_cpu:
        x.place.read(x.handle, target)
    else:
        while True:
            transaction = Transaction()
            transaction.write(target, x)
            if transaction.commit():
                return
