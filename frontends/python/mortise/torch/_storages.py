"""Between PyTorch's tensors on a device, and Values.

A storage holds one Mortise tensor, its content, which a write replaces. The content has
whatever dtype and shape its last writer gave it, so a reader may have to reinterpret
its bytes. Dtypes that Mortise lacks, such as complex64, are only ever seen as bytes.
"""

import dataclasses
from collections.abc import Sequence

import torch

from .. import _native
from . import _contents, _recording
from ._layout import contiguous_strides
from ._values import DTYPES, Place, Unsupported, Value

places: list[Place] = []
"""The registered devices, by their index in PyTorch. It only grows."""


def _as_bytes(content: Value) -> Value:
    flat = content.reshape([-1])
    if flat.dtype == torch.uint8:
        return flat
    result: Value = flat.place.run("Bitcast", flat, dtype=torch.uint8)
    return result


def _reinterpreted(content: Value, dtype: torch.dtype, count: int) -> Value:
    """The content's bytes as `count` elements, cut short or padded with zeros."""
    if (content.dtype, content.numel) == (dtype, count):
        return content
    place, size = content.place, count * dtype.itemsize
    data = _as_bytes(content)
    if data.numel < size:
        zeros = place.run("Fill", shape=[size - data.numel], dtype=torch.uint8)
        data = place.run("Concat", data, zeros)
    data = data.narrow(0, 0, size)
    if dtype in (torch.uint8, torch.bool):
        return data.to(dtype).dense()
    result: Value = place.run("Bitcast", data, dtype=dtype)
    return result


def _byte_view(tensor: torch.Tensor) -> tuple[list[int], list[int], int]:
    """The shape, strides and offset that show each element's bytes on a last axis."""
    size = tensor.itemsize
    strides = [stride * size for stride in tensor.stride()]
    return [*tensor.shape, size], [*strides, 1], tensor.storage_offset() * size


def _with_flags_of(tensor: torch.Tensor, data: torch.Tensor) -> torch.Tensor:
    """Conjugates and negates CPU data lazily, if the tensor is so marked."""
    data = data.conj() if tensor.is_conj() else data
    return torch._neg_view(data) if tensor.is_neg() else data


@dataclasses.dataclass(slots=True)
class _Storage:
    """What a transaction knows of one storage."""

    storage: torch.UntypedStorage
    tensor: torch.Tensor  # The first that it met on this storage.
    place: Place
    first: Value | None  # The content at the start, or None if it was never written.
    content: Value | None


class Transaction:
    """One op's reads and writes. The writes take effect together, at `commit`."""

    def __init__(
        self, tensors: Sequence[torch.Tensor] = (), contents: Sequence[int] = ()
    ) -> None:
        """`contents` are the addresses of what the tensors' storages hold."""
        self._storages: dict[int, _Storage] = {}
        recording = _recording.current.get()
        for register, (tensor, address) in enumerate(
            zip(tensors, contents, strict=True)
        ):
            known = self._storage_of(tensor, address)
            if recording and known.first and known.tensor is tensor:
                recording.add_argument(register, known.first.handle)

    def _storage_of(self, tensor: torch.Tensor, address: int | None = None) -> _Storage:
        storage = tensor.untyped_storage()
        known = self._storages.get(storage._cdata)
        if known is None:
            place = places[tensor.device.index]
            if address is None or _contents.is_withdrawn(address):
                handle = _contents.load(place, tensor)
            else:
                handle = _native.tensor_at(place.handle, address, False)
            content = None if handle is None else place.adopt(handle)
            known = _Storage(storage, tensor, place, content, content)
            self._storages[storage._cdata] = known
        return known

    def is_unset(self, tensor: torch.Tensor) -> bool:
        return self._storage_of(tensor).content is None

    def _view(self, tensor: torch.Tensor, as_bytes: bool) -> Value:
        known = self._storage_of(tensor)
        place, dtype = known.place, torch.uint8 if as_bytes else tensor.dtype
        if as_bytes:
            shape, strides, offset = _byte_view(tensor)
        else:
            shape, strides, offset = (
                tensor.shape,
                tensor.stride(),
                tensor.storage_offset(),
            )
        if 0 in shape:
            empty: Value = place.run("Fill", shape=shape, dtype=dtype)
            return empty.as_strided(shape, strides)
        size = known.storage.nbytes()
        last = offset + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))
        if (last + 1) * dtype.itemsize > size:
            raise RuntimeError(
                f"a tensor of shape {list(tensor.shape)} is out of bounds for its "
                f"storage of size {size}"
            )
        count = -(-size // dtype.itemsize)
        if known.content is None:
            base: Value = place.run("Fill", shape=[count], dtype=dtype)
        else:
            base = _reinterpreted(known.content, dtype, count)
        return base.as_strided(shape, strides, offset)

    def read(self, tensor: torch.Tensor) -> Value:
        """A storage that was never written reads as zeros."""
        if tensor.dtype not in DTYPES:
            raise Unsupported(f"Mortise has no {tensor.dtype}")
        if tensor.is_neg():
            raise Unsupported("the tensor is negated lazily")
        return self._view(tensor, as_bytes=False)

    def read_raw(self, tensor: torch.Tensor) -> Value:
        """What is stored, in any dtype: as bytes, if Mortise lacks it."""
        return self._view(tensor, as_bytes=tensor.dtype not in DTYPES)

    def write(self, tensor: torch.Tensor, value: Value) -> None:
        """The inverse of read_raw. The Value is cast and broadcast."""
        if not tensor.numel():
            return
        known = self._storage_of(tensor)
        as_bytes = tensor.dtype not in DTYPES
        if tensor.nbytes == known.storage.nbytes():
            # If this is all of the storage, the old content is not needed.
            shape, strides, offset = _byte_view(tensor)
            size = (tensor.nbytes,)
            whole = Value(
                known.place, None, size, torch.uint8, (*shape,), (*strides,), offset
            )
            if not offset and whole.permute(whole.order).is_whole:
                target = whole if as_bytes else whole.select(-1, 0)
                value = value if as_bytes else value.to(tensor.dtype)
                known.content = (
                    value.expand(target.shape).permute(target.order).packed()
                )
                return
        stored = known.content.dtype if known.content else tensor.dtype
        if tensor.dtype == torch.bool != stored:
            # Seen as bools, the other bytes of the storage would become 0 or 1.
            value, as_bytes = value.to(torch.bool).unsqueeze(-1), True
        content = self._view(tensor, as_bytes).overwritten(value)
        known.content = content.base() if content.is_whole else content.dense()

    def new(self, value: Value, device: torch.device) -> torch.Tensor:
        """A tensor with a storage of its own, and the Value's order in memory."""
        order = value.order
        dense = value.permute(order).packed()
        strides = [0] * len(order)
        for axis, stride in zip(order, contiguous_strides(dense.shape), strict=True):
            strides[axis] = stride
        tensor = torch.empty_strided(
            value.shape, strides, dtype=value.dtype, device=device
        )
        if value.numel:
            self._storage_of(tensor, 0).content = dense
        return tensor

    def download(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy on the CPU, whose axes are expanded and ordered as the tensor's."""
        if not tensor.numel():
            return torch.empty_strided(
                tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu"
            )
        raw = self.read_raw(tensor).unexpand()
        data = raw.place.download(raw)
        if tensor.dtype not in DTYPES:
            strides = [stride // tensor.itemsize for stride in data.stride()[:-1]]
            typed = torch.empty(0, dtype=tensor.dtype, device="cpu")
            data = typed.set_(data.untyped_storage(), 0, raw.shape[:-1], strides)
        return _with_flags_of(tensor, data).expand(tensor.shape)

    def upload(self, tensor: torch.Tensor, data: torch.Tensor) -> None:
        """Writes CPU data, which is converted as copy_ would, and broadcast."""
        if data._is_zerotensor():
            data = torch.zeros((), device="cpu")
        data = _with_flags_of(tensor, data.to(tensor.dtype))
        compact = [
            size if stride else min(size, 1)
            for size, stride in zip(data.shape, data.stride(), strict=True)
        ]
        data = data.as_strided(compact, data.stride()).resolve_conj().resolve_neg()
        if tensor.dtype not in DTYPES:
            raw = torch.empty(0, dtype=torch.uint8, device="cpu")
            shape, strides, offset = _byte_view(data)
            data = raw.set_(data.untyped_storage(), offset, shape, strides)
        if tensor.numel():
            self.write(tensor, places[tensor.device.index].upload(data))

    def writes(self) -> list[tuple[torch.Tensor, Value]]:
        """For each storage that is to change, a tensor on it and its new content."""
        return [
            (each.tensor, each.content)
            for each in self._storages.values()
            if each.content and each.content is not each.first
        ]

    def commit(self) -> bool:
        """Gives False, having changed nothing, if another thread wrote first."""
        writes = []
        for tensor, content in self.writes():
            first = self._storage_of(tensor).first
            writes.append((tensor, first.handle if first else None, content.handle))
        return not writes or _contents.replace(writes)
