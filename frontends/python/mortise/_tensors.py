"""Devices and tensors. NumPy is imported when data goes in or out."""

import array
import atexit
import numbers
import operator
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _arrays, _native
from ._arrays import DTYPE_NAMES, DTYPES, HOST, Elements
from ._host import Path, Settings, Value, create_host, offered, settings_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from ._native import HostHandle, PlaceHandle, RawAttribute, TensorHandle

# The kinds of attribute in mortise/op.h.
_INTEGER, _INTEGERS, _REAL, _TEXT = 1, 2, 3, 4

# Devices with equal settings share a host, so that their tensors mix. No device
# follows a fork, so a child has hosts of its own.
_hosts: "dict[tuple[int, Settings], HostHandle]" = {}

# At exit, libmortise holds back the threads that are in a device, provided that the
# exiting thread has made a host. Another thread may have imported this module.
atexit.register(_native.create_host, 0)


def _host(settings: Settings) -> "HostHandle":
    key = (os.getpid(), settings)
    if key not in _hosts:
        _hosts.setdefault(key, create_host(settings))
    return _hosts[key]


def _attribute(name: str, value: Any) -> "RawAttribute":
    key = name.encode()
    if isinstance(value, str):
        return key, _TEXT, 0, 0, value.encode()
    if isinstance(value, numbers.Integral):
        return key, _INTEGER, int(value), 0, b""
    if isinstance(value, numbers.Real):
        return key, _REAL, 0, float(value), b""
    try:
        integers = array.array("q", map(operator.index, value))
    except TypeError:
        message = f"attribute {name} is a number, text or a flat list of integers"
        raise TypeError(f"{message}, not {value!r}") from None
    return key, _INTEGERS, 0, 0, integers.tobytes()


class Device:
    """A device, such as "cpu:0" or "parallel(cpu:0,cpu:1)".

    The other arguments are those of FileSystem.
    """

    def __init__(
        self,
        name: str = "cpu:0",
        options: Mapping[str, Value] | None = None,
        *,
        plugins: Path | Iterable[Path] = (),
        isolate: bool = False,
        timeout: float | None = None,
    ) -> None:
        self._settings = settings_of(options or {}, plugins, isolate, timeout)
        self._place = _native.open_place(_host(self._settings), name.encode())

    def _sibling(self, place: "PlaceHandle") -> "Device":
        device = object.__new__(Device)
        device._settings, device._place = self._settings, place
        return device

    def _check_mixes(self, other: "Device") -> None:
        if other._settings != self._settings:
            raise ValueError(
                f"{other.name} and {self.name} were opened with different settings, "
                "so only arrays can pass between them"
            )

    @property
    def name(self) -> str:
        return _native.describe_place(self._place)[0]

    @property
    def components(self) -> "list[Device]":
        return [self._sibling(each) for each in _native.describe_place(self._place)[1]]

    def __repr__(self) -> str:
        return f"mortise.Device({self.name!r})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Device):
            return NotImplemented
        return (self.name, self._settings) == (other.name, other._settings)

    def __hash__(self) -> int:
        return hash(self.name)

    def tensor(
        self,
        data: object,
        dtype: "DTypeLike | None" = None,
        *,
        copy: bool | None = True,
    ) -> "Tensor":
        """Copies here a tensor, an array, what speaks DLPack, or nested lists.

        With copy=None the tensor shares the data's memory if it can, and with
        copy=False it must. The data must then not change while the tensor lives.
        """
        if isinstance(data, Tensor) and dtype is None:
            self._check_mixes(data._device)
            if copy is not False or data.device == self:
                return Tensor(_native.copy_tensor(data._handle, self._place), self)
        elif dtype is not None and copy is not False:
            if not hasattr(data, "__dlpack__"):
                import numpy as np

                data = np.asarray(data, dtype)
        try:
            given = Elements.of(data, may_copy=copy is not False)
            wanted = given if dtype is None else given.converted(dtype)
            if wanted is not given and copy is False:
                raise BufferError(
                    f"{given.dtype} becomes {wanted.dtype} only by a copy"
                )
            return self._take(wanted, copy)
        except BufferError as error:
            if copy is not False:
                raise
            raise ValueError(str(error)) from None

    def _take(self, elements: Elements, copy: bool | None) -> "Tensor":
        if elements.dtype not in DTYPES:
            raise _arrays.refusal_of(elements.array.dtype)
        if copy is False and not elements.is_dense:
            raise BufferError("only a C-contiguous array in native order can be shared")
        shape = array.array("q", elements.array.shape).tobytes()
        arguments = (self._place, DTYPES[elements.dtype], shape, elements.dense_bytes())
        if copy:
            return Tensor(_native.create_tensor(*arguments), self)
        handle, shared = _native.borrow_tensor(*arguments)
        if copy is False and not shared and elements.array.size:
            raise BufferError(
                "only memory that is aligned to 8 bytes can be shared"
                if elements.array.ctypes.data % 8
                else f"{self.name} cannot share the host's memory"
            )
        return Tensor(handle, self)

    def run(self, op: str, /, *inputs: "Tensor", **attributes: object) -> Any:
        """Runs an op here. Gives its one output, or else a tuple of them."""
        for tensor in inputs:
            if not isinstance(tensor, Tensor):
                kind = type(tensor).__name__
                raise TypeError(f"{op} takes tensors, not a {kind}: see Device.tensor")
            self._check_mixes(tensor._device)
        handles = _native.execute(
            self._place,
            op.encode(),
            [_attribute(name, value) for name, value in attributes.items()],
            [tensor._handle for tensor in inputs],
        )
        outputs = tuple(Tensor(handle, self) for handle in handles)
        # Unpack gives a part for each component, however few there are.
        return outputs[0] if len(outputs) == 1 and op != "Unpack" else outputs

    def synchronize(self) -> None:
        """Waits for the work here, and raises if any has failed."""
        _native.synchronize(self._place)


class Tensor:
    """Values on a device, which never change. Device.tensor and .run make them."""

    def __init__(self, handle: "TensorHandle", made_by: Device) -> None:
        self._handle = handle
        self._device = made_by

    @property
    def dtype(self) -> str:
        return DTYPE_NAMES[_native.describe_tensor(self._handle)[0]]

    @property
    def shape(self) -> tuple[int | None, ...]:
        """None stands for a size that differs between replicas."""
        sizes = _native.describe_tensor(self._handle)[1]
        return tuple(None if size < 0 else size for size in sizes)

    @property
    def device(self) -> Device:
        return self._device._sibling(_native.describe_tensor(self._handle)[2])

    def __repr__(self) -> str:
        return f"<mortise.Tensor {self.dtype}{list(self.shape)} on {self.device.name}>"

    def _sizes(self) -> list[int]:
        """The shape of a tensor that can be read. Reading any other says why not."""
        return [size or 0 for size in self.shape]

    def _read(self) -> "NDArray[Any]":
        """A copy of the elements, as unsigned integers."""
        import numpy as np

        bits = np.empty(self._sizes(), f"u{DTYPES[self.dtype][1] // 8}")
        _native.read_tensor(self._handle, bits.reshape(-1).view(np.uint8).data)
        return bits

    def _numpy_dtype(self) -> str:
        import numpy as np

        if self.dtype not in np.sctypeDict:
            raise TypeError(f"NumPy has no {self.dtype}: Cast, or import ml_dtypes")
        return self.dtype

    def numpy(self) -> "NDArray[Any]":
        """Waits for the values, and gives a copy."""
        dtype = self._numpy_dtype()
        return self._read().view(dtype)

    def __array__(
        self, dtype: "DTypeLike | None" = None, copy: bool | None = None
    ) -> "NDArray[Any]":
        """A read-only view where the device's memory is the host's, or else a copy."""
        own = self._numpy_dtype()
        location = None if copy else _native.locate_tensor(self._handle)
        if location and location[1][0] == HOST[0]:
            item_size = DTYPES[own][1] // 8
            bits = _arrays.view_of(self._handle, location[0], self._sizes(), item_size)
        elif copy is False:
            raise ValueError(f"a tensor leaves {self.device.name} only as a copy")
        else:
            bits = self._read()
        values = bits.view(own)
        if dtype is None or values.dtype == dtype:
            return values
        if copy is False:
            raise ValueError(f"{own} becomes another dtype only by a copy")
        return values.astype(dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        """Where the memory is. A device that does not say gives copies, on the CPU."""
        location = _native.locate_tensor(self._handle)
        return location[1] if location else HOST

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Waits for the values, and exports them as the array API standard says."""
        location = _native.locate_tensor(self._handle)
        own = location[1] if location else HOST
        if dl_device is not None:
            target = (int(dl_device[0]), int(dl_device[1]))
        elif own[0] == HOST[0] or stream is not None or copy is False:
            target = own
        else:
            # A consumer that asks for nothing, as NumPy does, reads only the CPU.
            target = HOST
        if target not in (own, HOST):
            raise BufferError(
                f"a tensor on {self.device.name} cannot go to DLPack's device {target}"
            )
        if stream is not None and target[0] == HOST[0]:
            raise ValueError(f"the CPU takes only stream=None, not {stream!r}")
        owner: object
        if location and target == own and not copy:
            owner, address, flags = self._handle, location[0], _arrays.READ_ONLY
        elif copy is False:
            raise BufferError(f"a tensor leaves {self.device.name} only as a copy")
        elif target == HOST:
            owner = bits = self._read()
            address, flags = bits.ctypes.data, _arrays.IS_COPIED
        else:
            owner = twin = self._copy_on(self.device)._handle
            location = _native.locate_tensor(twin)
            assert location, "the device has located the original"
            address, flags = location[0], _arrays.IS_COPIED
        shape = array.array("q", self._sizes()).tobytes()
        versioned = max_version is not None and max_version[0] >= 1
        return _native.make_capsule(
            owner, address, target, DTYPES[self.dtype], shape, versioned, flags
        )

    def _copy_on(self, device: Device) -> "Tensor":
        """An equal tensor that shares no memory with this one."""
        return device._take(Elements(self._read(), self.dtype), copy=True)


def from_dlpack(
    x: object, /, *, device: Device | str | None = None, copy: bool | None = None
) -> Tensor:
    """Makes a tensor of anything that has __dlpack__, in its memory if possible.

    That memory must then not change while the tensor lives. With copy=True it is
    always copied, and with copy=False it is a BufferError if it would have to be.
    The default device is "cpu:0", or a Tensor's own.
    """
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(
            f"a {type(x).__name__} has no __dlpack__: see Device.tensor"
        )
    if device is None:
        device = x.device if isinstance(x, Tensor) else "cpu:0"
    if isinstance(device, str):
        device = Device(device)
    if isinstance(x, Tensor) and x.device == device and not copy:
        return x
    return device._take(Elements.of(x, may_copy=copy is not False), copy)


def devices() -> list[str]:
    """The names of the hardware devices that are found."""
    host = _host(Settings())
    return [
        f"{kind}:{index}"
        for kind in offered(host, "mortise.device/1")
        for index in range(_native.count_devices(host, kind.encode()))
    ]


def parallel(*components: Device | str) -> Device:
    """The device that runs each op on all of these."""
    given = [each for each in components if isinstance(each, Device)]
    names = ",".join(c.name if isinstance(c, Device) else c for c in components)
    name = f"parallel({names})"
    if not given:
        return Device(name)
    first, *others = given
    for other in others:
        first._check_mixes(other)
    return first._sibling(_native.open_place(_host(first._settings), name.encode()))
