"""How the tensors of a compiled function stay on the device between its calls."""

import ctypes
import weakref
from typing import Any, Self

import torch
from torch.fx.node import map_aggregate

from .. import _native
from ._values import Place, Value

_memcmp = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
)(("memcmp", ctypes.CDLL(None)))
_DLPACK_CPU = 1


def _in_memory_order(tensor: torch.Tensor) -> torch.Tensor:
    """The elements as Place.upload lays them out. A dense tensor is not copied."""
    order = sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis))
    return tensor.detach().resolve_neg().permute(order).contiguous()


class _Copy:
    """A CPU tensor's copy on a device, which can tell whether it is still true.

    A write through `.data` or NumPy leaves no trace on the tensor, so only the bytes
    can tell. Where the device's memory is not the host's, they are kept a second time.
    """

    def __init__(self, place: Place, tensor: torch.Tensor) -> None:
        self.value = place.upload(tensor)
        is_hardware = not place.device.components
        location = _native.locate_tensor(self.value.handle) if is_hardware else None
        if location and location[1][0] == _DLPACK_CPU:
            self._address = location[0]
        else:
            self._bytes = _in_memory_order(tensor).clone()
            self._address = self._bytes.data_ptr()

    def matches(self, tensor: torch.Tensor) -> bool:
        dense = _in_memory_order(tensor)
        return not _memcmp(dense.data_ptr(), self._address, dense.nbytes)


# Every copy that an Input holds, so that graphs with the same weights share them.
_copies: "weakref.WeakValueDictionary[tuple[object, ...], _Copy]" = (
    weakref.WeakValueDictionary()
)


class Input:
    """One input of a graph. It uploads a CPU tensor unless the device has its bytes.

    It holds the copy of each parameter that it has been given, since the layers of a
    model may share a graph, and of the last other tensor. No copy outlives its tensor.
    """

    def __init__(self, place: Place) -> None:
        self._place = place
        self._held: dict[int | None, tuple[_Copy, weakref.ref[torch.Tensor]]] = {}

    def value_of(self, tensor: torch.Tensor) -> Value:
        if (
            not tensor.numel() or not tensor.data_ptr()
        ):  # There are no bytes to compare.
            return self._place.upload(tensor)
        key = (
            self._place,
            tensor.data_ptr(),
            tensor.dtype,
            tensor.shape,
            tensor.stride(),
        )
        copy = _copies.get(key)
        if copy is None or not copy.matches(tensor):
            copy = _copies[key] = _Copy(self._place, tensor)
        slot = id(tensor) if isinstance(tensor, torch.nn.Parameter) else None
        held = self._held
        held[slot] = copy, _when_freed(tensor, lambda _: held.pop(slot, None))
        return copy.value


def _when_freed(tensor: torch.Tensor, callback: Any) -> "weakref.ref[Any]":
    """Watches the storage, since `Module.to` cannot swap a tensor that is watched."""
    return weakref.ref(tensor.untyped_storage(), callback)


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
