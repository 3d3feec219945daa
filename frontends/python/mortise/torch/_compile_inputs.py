"""How the inputs of a compiled graph reach the device."""

import ctypes
import functools
import math
import weakref
from array import array
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from .. import _native
from . import _contents
from ._compile_outputs import Saved
from ._device import value_of
from ._layout import Shape, contiguous_strides, is_dense, outermost_first
from ._realigning import ALIGNMENT, realign
from ._strided import CODES, MOST_AXES, Layout
from ._values import DTYPES, Number, Place, Value, as_torch_errors, in_memory_order

if TYPE_CHECKING:
    from .._native import RawType, TensorHandle

_memcmp = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
)(("memcmp", ctypes.CDLL(None)))
_MOST_LAYOUTS = 4096


class _Copy:
    """A CPU tensor's copy on a device, which can tell whether it is still true.

    A write through `.data` or NumPy leaves no trace on the tensor, so only the bytes
    can tell. Where the device's memory is not the host's, they are kept a second time.
    """

    def __init__(self, place: Place, tensor: torch.Tensor) -> None:
        self.value = place.upload(tensor)
        [self._address] = place.locate([self.value.handle])
        if self._address is None:
            self._bytes = in_memory_order(tensor).clone()
            self._address = self._bytes.data_ptr()

    def matches(self, tensor: torch.Tensor) -> bool:
        dense = in_memory_order(tensor)
        return not _memcmp(dense.data_ptr(), self._address, dense.nbytes)


# Every copy that an Input holds, so that graphs with the same weights share them.
_copies: "weakref.WeakValueDictionary[tuple[object, ...], _Copy]" = (
    weakref.WeakValueDictionary()
)


class Input:
    """One input of a graph, for the CPU tensors that the device does not borrow.

    It holds the copy of each parameter that it has been given, since the layers of a
    model may share a graph, and of the last other tensor. No copy outlives its tensor.
    """

    def __init__(self, place: Place) -> None:
        self._place = place
        self._held: dict[int | None, tuple[_Copy, _contents.Watch]] = {}

    def value_of(self, tensor: torch.Tensor) -> Value:
        """Uploads the tensor unless the device has its bytes."""
        if not tensor.numel() or not tensor.data_ptr():  # It has no bytes to compare.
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
        held[slot] = copy, _contents.Watch([tensor], lambda: held.pop(slot, None))
        return copy.value


def fits(x: Any) -> bool:
    """Whether it is a tensor of PyTorch's that a Value can stand for."""
    return (
        isinstance(x, torch.Tensor) and x.dtype in DTYPES and x.layout is torch.strided
    )


@functools.lru_cache(_MOST_LAYOUTS)
def _layout_of_loan(
    dtype: torch.dtype, shape: Shape, strides: Shape
) -> "tuple[Layout, RawType, int, bool]":
    """A CPU tensor's layout on a device, and its base's type and size in bytes.

    The last says whether the tensor's own memory can be that base.
    """
    order, count = outermost_first(strides), math.prod(shape)
    sizes = tuple(shape[axis] for axis in order)
    by_axis = dict(zip(order, contiguous_strides(sizes), strict=True))
    layout = Layout(
        sizes if len(sizes) <= MOST_AXES else (count,),
        dtype,
        tuple(shape),
        tuple(by_axis[axis] for axis in range(len(order))),
        0,
    )
    return layout, layout.base_type, count * dtype.itemsize, is_dense(shape, strides)


@functools.lru_cache(_MOST_LAYOUTS)
def _layout_over(
    content: "RawType", dtype: torch.dtype, shape: Shape, strides: Shape, offset: int
) -> Layout | None:
    """A device tensor's layout, unless its storage's content must be reinterpreted."""
    code, bits, *base_shape = array("q", content)
    last = offset + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))
    if (code, bits) != CODES[dtype] or 0 in shape or last >= math.prod(base_shape):
        return None
    return Layout(tuple(base_shape), dtype, tuple(shape), strides, offset)


class Operands:
    """What one call of a stage is given. No Value is made of a tensor that is plain.

    A source is a Value, a tensor of PyTorch's, a number, or something that only PyTorch
    can use. A CPU tensor is borrowed for as long as its handle lives.
    """

    def __init__(
        self, place: Place, sources: Sequence[Any], inputs: Sequence[Input | None]
    ) -> None:
        self._place = place
        self.keys: list[Hashable] = []
        """All that lowerings may depend on: for a tensor, its Layout."""
        self.handles: list[Any] = []
        """The base of each tensor. Any other source stands for itself."""
        self.loans: dict[int, tuple[int, int]] = {}
        """By position, the address and the size of the memory that is borrowed."""
        self.contents: set[int] = set()
        """The positions whose handle is the content of a storage on the device."""
        self._copied: set[int] = set()  # The loans that are of a copy of the tensor.
        with as_torch_errors():
            for at, (x, own) in enumerate(zip(sources, inputs, strict=True)):
                key: Hashable
                if type(x) is Saved:
                    x = x.value
                if type(x) is Value:
                    key, x = x.layout, x.handle
                elif not fits(x):
                    # Unlike ==, repr tells 1 from 1.0, and the two zeros apart.
                    key = repr(x) if isinstance(x, Number | None) else None
                    x = x.cpu() if isinstance(x, torch.Tensor) else x
                elif x.is_cpu:
                    assert own, "only the graph's inputs are tensors of PyTorch's"
                    key, x = self._borrow(at, x, own)
                else:
                    key, x = self._load(at, x)
                self.keys.append(key)
                self.handles.append(x)

    def _borrow(
        self, at: int, x: torch.Tensor, own: Input
    ) -> "tuple[Layout, TensorHandle]":
        layout, kind, size, is_plain = _layout_of_loan(x.dtype, x.shape, x.stride())
        address = x.data_ptr() if size and self._place.borrows else 0
        if address and (not is_plain or x.is_neg()):
            x = in_memory_order(x)  # A new tensor, which PyTorch aligns.
            address = x.data_ptr()
            self._copied.add(at)
        elif address % ALIGNMENT and realign(x):
            address = x.data_ptr()
        if not address or address % ALIGNMENT:
            value = own.value_of(x)
            return value.layout, value.handle
        self.loans[at] = address, size
        return layout, _native.borrow_at(self._place.handle, kind, address, size, x)

    def _load(self, at: int, x: torch.Tensor) -> "tuple[Layout, TensorHandle]":
        handle = _contents.load(self._place, x)
        if handle and not x.is_neg():
            view = x.dtype, x.shape, x.stride(), x.storage_offset()
            if layout := _layout_over(_native.type_of(handle), *view):
                self.contents.add(at)
                return layout, handle
        value = value_of(x)
        return value.layout, value.handle

    def unwritable_loans(self) -> set[int]:
        """The positions of those that overlap another, or are not the tensor itself."""
        found, reach, furthest = set(self._copied), 0, 0
        spans = zip(self.loans.values(), self.loans, strict=True)
        for (address, size), at in sorted(spans):
            if address < reach:
                found |= {at, furthest}
            if address + size > reach:
                reach, furthest = address + size, at
        return found
