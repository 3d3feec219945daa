"""What a lowering works with: places, and the Values of _strided.py on them.

Mortise's tensors are dense and never change, and PyTorch's are strided views. A Value
is a view over a Mortise tensor, which is called its base. Views cost nothing; the ops
that make one dense run only when an op takes it. This module uses PyTorch's public API
alone, since torch.compile shares it with the eager device.

A lowering takes an ATen op's arguments, with a Value for each tensor, and gives Values:

    def mm(a: Value, b: Value) -> Value:
        flipped = not b.is_contiguous and b.transpose(0, 1).is_contiguous
        return a.place.run(
            "MatMul", a, b.transpose(0, 1) if flipped else b, transpose_b=flipped
        )

What a lowering runs must follow from its arguments' shapes, strides, dtypes and
numbers, and from what it gets through Place.download and Place.seed. It keeps no Value
between calls. The device and torch.compile may then repeat the same ops without calling
it again.
"""

import contextlib
import ctypes
import dataclasses
import functools
import os
import threading
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch

from .. import _native
from .._arrays import HOST
from .._errors import code_of
from .._tensors import Device, _attribute, _host
from . import _recording
from ._layout import contiguous_strides, outermost_first
from ._strided import CODES, DTYPES, MOST_AXES, Number, Unsupported, Value

if TYPE_CHECKING:
    from .._native import TensorHandle

__all__ = ["DTYPES", "Counts", "Number", "Place", "Unsupported", "Value"]

_DTYPES_BY_CODE = {code: dtype for dtype, code in CODES.items()}
# As Call::Check in _shim/device.cc has them.
_ERRORS = {
    "RESOURCE_EXHAUSTED": torch.OutOfMemoryError,
    "UNIMPLEMENTED": NotImplementedError,
}
_MOST_CONSTANTS = 4096


@dataclasses.dataclass(frozen=True)
class Counts:
    """Where a device's work was done. `later - earlier` is what came between."""

    on_device: Counter[str]
    """PyTorch's ops that the device served."""
    in_torch: Counter[str]
    """PyTorch's ops that fell back to its own CPU."""
    in_fallback: Counter[str]
    """Mortise's ops that the hardware lacks, which its fallback device ran."""
    bytes_in: int
    """Copied from PyTorch to the device."""
    bytes_out: int
    """Copied from the device to PyTorch."""

    def __sub__(self, earlier: "Counts") -> "Counts":
        return Counts(
            self.on_device - earlier.on_device,
            self.in_torch - earlier.in_torch,
            self.in_fallback - earlier.in_fallback,
            self.bytes_in - earlier.bytes_in,
            self.bytes_out - earlier.bytes_out,
        )


@contextlib.contextmanager
def as_torch_errors() -> Iterator[None]:
    """PyTorch's users catch a device's failure as a RuntimeError."""
    try:
        yield
    except (OSError, ValueError) as error:
        code = code_of(error)
        if code is None:
            raise
        kind = _ERRORS.get(code, RuntimeError)
        raise kind(getattr(error, "strerror", None) or str(error)) from error


def _memory_of(tensor: torch.Tensor) -> Any:
    return (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())


def in_memory_order(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor's elements as a device holds them. A dense one is not copied."""
    order = outermost_first(tensor.stride())
    return tensor.detach().resolve_neg().permute(order).contiguous()


def _hardware_of(device: Device) -> list[Device]:
    return [h for each in device.components for h in _hardware_of(each)] or [device]


class Place:
    """One Mortise device. Place.of gives it; every method may raise RuntimeError."""

    _all: ClassVar["dict[tuple[int, Device], Place]"] = {}

    def __init__(self, device: Device) -> None:
        self.device = device
        self.handle = device._place
        self.fallback = True
        """Whether an op that has no lowering may run in PyTorch."""
        self.generator: torch.Generator | None = None
        """What `seed` draws from by default. None is the CPU's default generator."""
        # Whoever calls a lowering, or PyTorch instead, counts it by the op's name
        # without its overload, as in "aten::add".
        self.on_device: Counter[str] = Counter()
        self.in_torch: Counter[str] = Counter()
        self.replayed: dict[str, ctypes.c_int64] = {}
        """More of `on_device`: the counters that the eager device's plans advance."""
        self._bytes_in = self._bytes_out = 0
        self._hardware = _hardware_of(device)
        self._creator = self._hardware[0]._place
        self._constants: dict[tuple[torch.dtype, str], Value] = {}
        self._seeding = threading.Lock()
        if (replicas := _native.count_replicas(self.handle)) != 1:
            raise ValueError(
                f"PyTorch cannot use {device.name}, which has {replicas} replicas: a "
                "tensor of PyTorch's has one value. Register each component by itself"
            )

    @classmethod
    def of(cls, device: Device | str) -> "Place":
        """The one Place of a device in this process."""
        opened = Device(device) if isinstance(device, str) else device
        key = (os.getpid(), opened)
        return cls._all.get(key) or cls._all.setdefault(key, cls(opened))

    @classmethod
    def named(cls, name: str) -> "Place":
        """The only Place of that name, whatever its settings, or else `of(name)`."""
        known = [
            place
            for (process, device), place in cls._all.copy().items()
            if (process, device.name) == (os.getpid(), name)
        ]
        return known[0] if len(known) == 1 else cls.of(name)

    def run(self, op: str, /, *inputs: Value, **attributes: object) -> Any:
        """Runs a Mortise op. Gives a dense Value, or a tuple if there are several.

        Each input is made dense first. An attribute may be a torch.dtype or a bool.
        """
        handles = [each.dense().handle for each in inputs]
        raw = [
            _attribute(name, DTYPES[given] if isinstance(given, torch.dtype) else given)
            for name, given in attributes.items()
        ]
        try:
            made = _native.execute(self.handle, op.encode(), raw, handles)
        except (OSError, ValueError) as error:
            _recording.spoil()
            if code_of(error) == "INVALID_ARGUMENT":
                raise Unsupported(str(error)) from error
            with as_torch_errors():
                raise
        if recording := _recording.current.get():
            recording.add_step(op, raw, handles, made)
        outputs = tuple(self.adopt(handle) for handle in made)
        return outputs[0] if len(outputs) == 1 else outputs

    def adopt(self, handle: "TensorHandle") -> Value:
        """The dense Value of a Mortise tensor."""
        code, sizes, _ = _native.describe_tensor(handle)
        shape = tuple(sizes)
        dtype = _DTYPES_BY_CODE[code]
        return Value(self, handle, shape, dtype, shape, contiguous_strides(shape), 0)

    def constant(self, data: Number | Sequence[Number], dtype: torch.dtype) -> Value:
        """A scalar or a short vector, converted as Tensor.to would. It is cached."""
        key = (dtype, repr(data))  # Unlike ==, this tells the two zeros apart.
        value = self._constants.get(key)
        if value is None:
            numbers = data if isinstance(data, Sequence) else [data]
            is_real = any(isinstance(each, float) for each in numbers)
            exact = torch.float64 if is_real else torch.int64
            try:
                tensor = torch.tensor(data, dtype=exact, device="cpu")
            except (RuntimeError, TypeError, ValueError, OverflowError) as error:
                raise Unsupported(f"{data!r} is no {DTYPES[dtype]}") from error
            if len(self._constants) >= _MOST_CONSTANTS:
                self._constants.clear()
            value = self._constants[key] = self._create(tensor.to(dtype))
        if recording := _recording.current.get():
            recording.add_constant(value.handle)
        return value

    def scalar(
        self, number: Number, dtype: torch.dtype | None = None, *, wrapped: bool = False
    ) -> Value:
        """A Value of rank 0 that knows its `number`. Nothing is uploaded until needed.

        Without a dtype it is a Python number as PyTorch wraps it: bool, int64 or
        float64, and `wrapped`. With one it stands for a CPU tensor of rank 0.
        """
        if dtype is None:
            kinds = {bool: torch.bool, int: torch.int64, float: torch.float64}
            if type(number) not in kinds:
                raise Unsupported(f"Mortise has no {type(number).__name__} numbers")
            dtype, wrapped = kinds[type(number)], True
        return Value(self, None, (), dtype, (), (), 0, number, wrapped)

    def full(self, shape: Sequence[int], number: Number, dtype: torch.dtype) -> Value:
        """`number` everywhere, as an expanded scalar that takes no memory yet."""
        return self.constant(number, dtype).expand(shape)

    def upload(self, tensor: torch.Tensor) -> Value:
        """Copies a CPU tensor here. A permuted one keeps its order in memory."""
        if tensor.dtype not in DTYPES or tensor.layout != torch.strided:
            raise Unsupported(f"Mortise has no {tensor.layout} of {tensor.dtype}")
        if tensor._is_zerotensor():  # Autograd makes these, with no memory behind them.
            tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")
        if tensor.numel() and not tensor.untyped_storage().nbytes():
            raise RuntimeError("this tensor has elements, but its storage was freed")
        dense = in_memory_order(tensor)
        self._bytes_in += dense.nbytes
        _recording.spoil()
        made = self._create(dense if dense.dim() <= MOST_AXES else dense.view(-1))
        return made.reshape(dense.shape).unpermute(outermost_first(tensor.stride()))

    def _create(self, dense: torch.Tensor) -> Value:
        shape = array("q", dense.shape).tobytes()
        with as_torch_errors():
            handle = _native.create_tensor(
                self._creator, CODES[dense.dtype], shape, _memory_of(dense)
            )
            if self._creator is not self.handle:  # A composite takes no bytes.
                [handle] = _native.execute(self.handle, b"Replicate", [], [handle])
        return self.adopt(handle)

    def download(self, value: Value) -> torch.Tensor:
        """Waits for a Value, and copies it to a new CPU tensor in the same order."""
        _recording.spoil()
        order = value.order
        dense = value.permute(order).packed()
        tensor = torch.empty(dense.shape, dtype=dense.dtype, device="cpu")
        self.read(dense.handle, tensor)
        strides = dense.unpermute(order).strides
        return tensor.set_(tensor.untyped_storage(), 0, value.shape, strides)

    def read(self, handle: "TensorHandle", tensor: torch.Tensor) -> None:
        """Waits for a base, and copies it into a dense CPU tensor of its size."""
        with as_torch_errors():
            _native.read_tensor(handle, _memory_of(tensor))
        self._bytes_out += tensor.nbytes

    def locate(self, handles: "Sequence[TensorHandle]") -> list[int | None]:
        """Waits for bases, and gives the address of each that is in the host's memory."""
        if self.is_composite:
            return [None] * len(handles)
        with as_torch_errors():
            return [
                where[0] if where and where[1][0] == HOST[0] else None
                for where in map(_native.locate_tensor, handles)
            ]

    @functools.cached_property
    def is_composite(self) -> bool:
        return bool(self.device.components)

    @functools.cached_property
    def borrows(self) -> bool:
        """Whether the device computes on the host's memory where it lies."""
        if self.is_composite:
            return False
        word, shape = (ctypes.c_int64 * 1)(), array("q", [1]).tobytes()
        with as_torch_errors():
            handle, _ = _native.borrow_tensor(
                self.handle, CODES[torch.int64], shape, word
            )
        return self.locate([handle]) == [ctypes.addressof(word)]

    def seed(self, generator: torch.Generator | None = None) -> Value:
        """A fresh int64 [2] for a Stateless op. It advances the generator."""
        _recording.spoil()
        return self._create(self.draw_seed(generator))

    def draw_seed(self, generator: torch.Generator | None) -> torch.Tensor:
        """As `seed`, on the CPU."""
        generator = generator or self.generator
        if generator is None or generator.device.type == "cpu":
            return torch.randint(2**62, (2,), generator=generator, device="cpu")
        with self._seeding:
            offset = generator.get_offset()
            generator.set_offset(offset + 4)
        pair = [
            (each + 2**63) % 2**64 - 2**63
            for each in (generator.initial_seed(), offset)
        ]
        return torch.tensor(pair, device="cpu")

    def synchronize(self) -> None:
        """Waits for the work here, and raises if any has failed."""
        with as_torch_errors():
            _native.synchronize(self.handle)

    def counts(self) -> Counts:
        in_fallback: Counter[str] = Counter()
        names = {each.name for each in self._hardware}
        for counter, count in _native.counters(_host(self.device._settings)):
            name, _, op = counter.partition(".fallback.")
            if op and name in names:
                in_fallback[op] += int(count)
        replayed = {op: count.value for op, count in self.replayed.copy().items()}
        return Counts(
            self.on_device.copy() + Counter(replayed),
            self.in_torch.copy(),
            in_fallback,
            self._bytes_in,
            self._bytes_out,
        )
