"""The content of a storage on a device: the one Mortise tensor that the shim holds."""

import contextlib
import ctypes
import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import torch

from .. import _native
from . import _recording, _shim
from ._values import Place

if TYPE_CHECKING:
    from .._native import TensorHandle

Write = tuple[torch.Tensor, "TensorHandle | None", "TensorHandle"]
"""A tensor on a storage, the content that is expected there, and the new one."""

# By its address, each place's marker, and the lock that is held while a storage has it.
_markers: "dict[int, tuple[TensorHandle, threading.RLock]]" = {}
_watches: "weakref.WeakKeyDictionary[torch.UntypedStorage, weakref.WeakSet[Watch]]" = (
    weakref.WeakKeyDictionary()
)


@functools.cache
def _marker(place: Place) -> "TensorHandle":
    """What a storage holds while its content is withdrawn.

    No other content is empty, so the shim has no plan for it, and asks Python.
    """
    marker: TensorHandle = place.run("Fill", shape=[0, 0], dtype=torch.bool).handle
    _markers[_native.address_of(marker)] = marker, threading.RLock()
    return marker


def is_withdrawn(address: int) -> bool:
    return address in _markers


def load(place: Place, tensor: torch.Tensor) -> "TensorHandle | None":
    """Gives None if the storage was never written. It waits for a withdrawal to end."""
    address = _shim.library().mortise_torch_load(tensor._cdata) or 0
    handle = _native.tensor_at(place.handle, address, True)
    if address in _markers:
        _recording.spoil()
        with _markers[address][1]:
            address = _shim.library().mortise_torch_load(tensor._cdata)
            handle = _native.tensor_at(place.handle, address, True)
        if address in _markers:  # A signal's handler has interrupted the writer.
            raise RuntimeError("this thread is writing the tensor in a compiled graph")
    return handle


def replace(writes: Sequence[Write]) -> bool:
    """Makes all the writes, or gives False and makes none if any content has changed."""
    triples: list[int] = []
    for tensor, old, new in writes:
        expected = _native.address_of(old) if old else 0
        triples += tensor._cdata, expected, _native.address_of(new)
    words = (ctypes.c_void_p * len(triples))(*triples)
    if not _shim.library().mortise_torch_commit(words, len(writes)):
        return False
    for tensor, _, _ in writes if _watches else ():
        if (watches := _watches.pop(tensor.untyped_storage(), None)) is not None:
            _shim.library().mortise_torch_watch(tensor._cdata, False)
            for watch in list(watches):
                watch.callback()
    return True


@contextlib.contextmanager
def withdrawn(
    place: Place,
    tensors: Sequence[torch.Tensor],
    contents: "Sequence[TensorHandle]",
    final_contents: "Callable[[], Iterable[TensorHandle]]",
) -> Iterator[bool]:
    """Takes contents out of their storages, so that a function may overwrite them.

    Other threads that use those storages wait. However the block ends, they then get
    `final_contents()`. Gives False, and does nothing, if any content has changed.
    """
    marker = _marker(place)
    with _markers[_native.address_of(marker)][1]:
        try:
            pairs = zip(tensors, contents, strict=True)
            yield replace([(tensor, old, marker) for tensor, old in pairs])
        finally:
            pairs = zip(tensors, final_contents(), strict=True)
            replace([(tensor, marker, new) for tensor, new in pairs])


class Watch:
    """While this lives, it calls back when the storage of any tensor is freed.

    For tensors on a device, it also calls back when the storage is written.
    """

    def __init__(
        self, tensors: Iterable[torch.Tensor], callback: Callable[[], object]
    ) -> None:
        self.callback = callback
        self._references = []
        for tensor in tensors:
            # It is the storage, since `Module.to` cannot swap a tensor that is watched.
            storage = tensor.untyped_storage()
            self._references.append(weakref.ref(storage, lambda _: callback()))
            if not tensor.is_cpu:
                _watches.setdefault(storage, weakref.WeakSet()).add(self)
                _shim.library().mortise_torch_watch(tensor._cdata, True)
