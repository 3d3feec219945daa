"""Elements in the host's memory, on their way between a tensor and another library."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

# The numbers of mortise/op.h, which are DLPack's too.
DTYPES = {
    "bool": (6, 8),
    "uint8": (1, 8),
    "int8": (0, 8),
    "int16": (0, 16),
    "int32": (0, 32),
    "int64": (0, 64),
    "float16": (2, 16),
    "bfloat16": (4, 16),
    "float32": (2, 32),
    "float64": (2, 64),
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

# DLPack's device for the host's memory, and the flags of a capsule.
HOST = (1, 0)
READ_ONLY, IS_COPIED = 1, 2
# The host can also read CUDA's and ROCm's pinned memory, and CUDA's managed memory.
_READABLE_DEVICE_TYPES = {1, 3, 11, 13}
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


class _Memory:
    """Shows NumPy some memory, read-only, and keeps its owner alive."""

    def __init__(self, owner: object, **interface: object) -> None:
        self.owner = owner
        self.__array_interface__ = {"version": 3, **interface}


def view_of(
    owner: object,
    address: int,
    shape: Sequence[int],
    item_size: int,
    strides: Sequence[int] | None = None,
) -> "NDArray[Any]":
    """The elements at an address, as unsigned integers. Strides count elements."""
    import numpy as np

    if 0 in shape:  # The address may be null.
        return np.empty(shape, f"u{item_size}")
    memory = _Memory(
        owner,
        data=(address, True),
        shape=tuple(shape),
        typestr=np.dtype(f"u{item_size}").str,
        strides=tuple(stride * item_size for stride in strides) if strides else None,
    )
    return np.asarray(memory)


@dataclasses.dataclass
class Elements:
    """An array, and the name of its dtype.

    NumPy may lack bfloat16, so the array can hold its bits as integers.
    """

    array: "NDArray[Any]"
    dtype: str

    @staticmethod
    def of(data: Any, may_copy: bool) -> "Elements":
        """Views an array or what speaks DLPack. NumPy converts anything else."""
        import numpy as np

        if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
            return Elements._through_dlpack(data, may_copy)
        if not may_copy and not isinstance(data, np.ndarray):
            try:
                data = memoryview(data)
            except TypeError:
                kind = type(data).__name__
                raise BufferError(f"a {kind} has no memory to share") from None
        array = np.asarray(data)
        return Elements(array, array.dtype.name)

    @staticmethod
    def _through_dlpack(data: Any, may_copy: bool) -> "Elements":
        import numpy as np

        options: dict[str, object] = {} if may_copy else {"copy": False}
        where = getattr(data, "__dlpack_device__", None)
        if where and where()[0] not in _READABLE_DEVICE_TYPES:
            options["dl_device"] = HOST
        try:
            capsule = data.__dlpack__(max_version=(1, 0), **options)
        except TypeError:  # It is older than version 1 of DLPack.
            capsule = data.__dlpack__()
        owner, address, device, (code, bits, lanes), shape, strides, flags = (
            _native.take_capsule(capsule)
        )
        if device[0] not in _READABLE_DEVICE_TYPES:
            raise BufferError(f"the data is on DLPack's device {device}, not the CPU")
        if flags & IS_COPIED and not may_copy:
            raise BufferError(f"the {type(data).__name__} gave a copy of its memory")
        name = DTYPE_NAMES.get((code, bits), f"{_KINDS.get(code, 'unknown')}{bits}")
        if (
            lanes != 1
            or bits > 64
            or (name != "bfloat16" and name not in np.sctypeDict)
        ):
            raise refusal_of(name if lanes == 1 else f"{name}x{lanes}")
        array = view_of(owner, address, shape, bits // 8, strides)
        return Elements(array if name == "bfloat16" else array.view(name), name)

    def converted(self, dtype: "DTypeLike") -> "Elements":
        """Gives these very elements if they already have the dtype."""
        import numpy as np

        if isinstance(dtype, str) and dtype == self.dtype:
            return self
        name = np.dtype(dtype).name
        if name == self.dtype:
            return self
        array = self.array
        if array.dtype.name != self.dtype:  # A bfloat16 is the top half of a float32.
            array = np.asarray(array.astype(np.uint32) << np.uint32(16)).view("float32")
        return Elements(array.astype(dtype), name)

    @property
    def is_dense(self) -> bool:
        return bool(self.array.flags.c_contiguous and self.array.dtype.isnative)

    def dense_bytes(self) -> memoryview:
        """The elements as a tensor holds them. It is a copy unless they are dense."""
        import numpy as np

        dense = np.ascontiguousarray(self.array, self.array.dtype.newbyteorder("="))
        return memoryview(dense.reshape(-1).view(np.uint8))


def refusal_of(dtype: object) -> TypeError:
    return TypeError(f"a tensor is one of {', '.join(DTYPES)}; not {dtype}")
