"""What a lowering works with: places, and the strided values on them.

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
between calls. The device may then repeat the same ops without calling it again.
"""

import contextlib
import ctypes
import dataclasses
import math
import os
import threading
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch

from .. import _native
from .._errors import code_of
from .._tensors import Device, _attribute, _host
from . import _recording
from ._layout import Shape, box_of, contiguous_strides, merged, reshaped_strides

if TYPE_CHECKING:
    from .._native import TensorHandle

Number = bool | int | float

# The dtypes that Mortise has, with their numbers in mortise/op.h.
_CODES = {
    torch.bool: (6, 8),
    torch.uint8: (1, 8),
    torch.int8: (0, 8),
    torch.int16: (0, 16),
    torch.int32: (0, 32),
    torch.int64: (0, 64),
    torch.float16: (2, 16),
    torch.bfloat16: (4, 16),
    torch.float32: (2, 32),
    torch.float64: (2, 64),
}
_DTYPES_BY_CODE = {code: dtype for dtype, code in _CODES.items()}
DTYPES = {dtype: str(dtype).removeprefix("torch.") for dtype in _CODES}
"""The dtypes that a Value can have, with Mortise's name for each."""

# As Call::Check in _shim/device.cc has them.
_ERRORS = {
    "RESOURCE_EXHAUSTED": torch.OutOfMemoryError,
    "UNIMPLEMENTED": NotImplementedError,
}
_MOST_CONSTANTS = 4096
_MOST_AXES = 16  # MORTISE_MAX_RANK


class Unsupported(NotImplementedError):
    """A lowering declines these arguments, so PyTorch runs the op on its CPU.

    Place.run raises it for what Mortise refuses. PyTorch's CPU then either gives the
    answer or raises its own error, so a lowering need not word errors itself.
    """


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
def _as_torch_errors() -> Iterator[None]:
    """PyTorch's users catch a device's failure as a RuntimeError."""
    try:
        yield
    except (OSError, ValueError) as error:
        code = code_of(error)
        if code is None:
            raise
        kind = _ERRORS.get(code, RuntimeError)
        raise kind(getattr(error, "strerror", None) or str(error)) from error


def _memory_of(tensor: torch.Tensor) -> "ctypes.Array[ctypes.c_char]":
    return (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())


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

    def run(self, op: str, /, *inputs: "Value", **attributes: object) -> Any:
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
            with _as_torch_errors():
                raise
        if recording := _recording.current.get():
            recording.add_step(op, raw, handles, made)
        outputs = tuple(self.adopt(handle) for handle in made)
        return outputs[0] if len(outputs) == 1 else outputs

    def adopt(self, handle: "TensorHandle") -> "Value":
        """The dense Value of a Mortise tensor."""
        code, sizes, _ = _native.describe_tensor(handle)
        shape = tuple(sizes)
        dtype = _DTYPES_BY_CODE[code]
        return Value(self, handle, shape, dtype, shape, contiguous_strides(shape), 0)

    def constant(self, data: Number | Sequence[Number], dtype: torch.dtype) -> "Value":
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
    ) -> "Value":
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

    def full(self, shape: Sequence[int], number: Number, dtype: torch.dtype) -> "Value":
        """`number` everywhere, as an expanded scalar that takes no memory yet."""
        return self.constant(number, dtype).expand(shape)

    def upload(self, tensor: torch.Tensor) -> "Value":
        """Copies a CPU tensor here. A permuted one keeps its order in memory."""
        if tensor.dtype not in DTYPES or tensor.layout != torch.strided:
            raise Unsupported(f"Mortise has no {tensor.layout} of {tensor.dtype}")
        order = sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis))
        dense = tensor.detach().resolve_neg().permute(order).contiguous()
        self._bytes_in += dense.nbytes
        _recording.spoil()
        made = self._create(dense if dense.dim() <= _MOST_AXES else dense.view(-1))
        return made.reshape(dense.shape).unpermute(order)

    def _create(self, dense: torch.Tensor) -> "Value":
        shape = array("q", dense.shape).tobytes()
        first = self._hardware[0]._place
        with _as_torch_errors():
            handle = _native.create_tensor(
                first, _CODES[dense.dtype], shape, _memory_of(dense)
            )
            if first is not self.handle:  # A composite takes no bytes.
                [handle] = _native.execute(self.handle, b"Replicate", [], [handle])
        return self.adopt(handle)

    def download(self, value: "Value") -> torch.Tensor:
        """Waits for a Value, and copies it to a new CPU tensor in the same order."""
        _recording.spoil()
        order = value.order
        dense = value.permute(order).packed()
        tensor = torch.empty(dense.shape, dtype=dense.dtype, device="cpu")
        with _as_torch_errors():
            _native.read_tensor(dense.handle, _memory_of(tensor))
        self._bytes_out += tensor.nbytes
        strides = dense.unpermute(order).strides
        return tensor.set_(tensor.untyped_storage(), 0, value.shape, strides)

    def seed(self, generator: torch.Generator | None = None) -> "Value":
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
        with _as_torch_errors():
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


class Value:
    """A strided view of a Mortise tensor. Neither ever changes.

    Strides and the offset count elements of the base, in row-major order, as PyTorch's
    count those of a storage. Axes may count from the end.
    """

    __slots__ = (
        "_handle",
        "base_shape",
        "dtype",
        "number",
        "offset",
        "place",
        "shape",
        "strides",
        "wrapped",
    )

    def __init__(
        self,
        place: Place,
        handle: "TensorHandle | None",
        base_shape: Shape,
        dtype: torch.dtype,
        shape: Shape,
        strides: Shape,
        offset: int,
        number: Number | None = None,
        wrapped: bool = False,
    ) -> None:
        self.place = place
        self._handle = handle
        self.base_shape = base_shape
        self.dtype = dtype
        self.shape = shape
        self.strides = strides
        self.offset = offset
        self.number = number
        """The value of every element if it came from Place.scalar, or else None."""
        self.wrapped = wrapped
        """Whether it is a Python number, whose width does not count in promotion."""

    def __repr__(self) -> str:
        return f"<Value {DTYPES[self.dtype]}{list(self.shape)} by {self.strides}>"

    @property
    def handle(self) -> "TensorHandle":
        """The base."""
        if self._handle is None:
            assert self.number is not None
            return self.place.constant(self.number, self.dtype).handle
        return self._handle

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        """As in PyTorch. It may still be only a part of its base."""
        return 0 in self.shape or merged(self.shape, self.strides) in (
            [],
            [(self.numel, 1)],
        )

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its base, in order, so that `dense` moves no data."""
        return self.numel == math.prod(self.base_shape) and self.is_contiguous

    @property
    def order(self) -> list[int]:
        """The axes from outermost to innermost in memory.

        Those that have no say, being of size 1 or expanded, stay where they are.
        """
        sizes, strides = self.shape, self.strides
        free = [axis for axis, size in enumerate(sizes) if size > 1 and strides[axis]]
        order = list(range(len(sizes)))
        for at, axis in zip(free, sorted(free, key=lambda a: -strides[a]), strict=True):
            order[at] = axis
        return order

    # VIEWS. Their arguments are not checked unless the docstring says so.

    def as_strided(
        self, shape: Sequence[int], strides: Sequence[int], offset: int | None = None
    ) -> "Value":
        """Another view of the same base."""
        return Value(
            self.place,
            self._handle,
            self.base_shape,
            self.dtype,
            tuple(shape),
            tuple(strides),
            self.offset if offset is None else offset,
            self.number,
        )

    def base(self) -> "Value":
        return self.as_strided(self.base_shape, contiguous_strides(self.base_shape), 0)

    def permute(self, axes: Sequence[int]) -> "Value":
        return self.as_strided(
            [self.shape[axis] for axis in axes], [self.strides[axis] for axis in axes]
        )

    def unpermute(self, axes: Sequence[int]) -> "Value":
        """Undoes `permute(axes)`."""
        return self.permute(sorted(range(len(axes)), key=lambda a: axes[a] % len(axes)))

    def transpose(self, first: int, second: int) -> "Value":
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.permute(axes)

    def expand(self, shape: Sequence[int]) -> "Value":
        """Broadcasts to `shape`, or raises Unsupported. A size of -1 is kept."""
        added = len(shape) - self.ndim
        sizes, strides = list(shape), [0] * len(shape)
        for axis, size in enumerate(self.shape if added >= 0 else (), added):
            if sizes[axis] in (size, -1):
                sizes[axis], strides[axis] = size, self.strides[axis - added]
            elif size != 1:
                added = -1
                break
        if added < 0 or any(size < 0 for size in sizes):
            raise Unsupported(f"{self.shape} does not broadcast to {tuple(shape)}")
        return self.as_strided(sizes, strides)

    def unexpand(self) -> "Value":
        """Gives each expanded axis a size of 1, for an op that broadcasts by itself."""
        pairs = zip(self.shape, self.strides, strict=True)
        shape = tuple(size if stride else min(size, 1) for size, stride in pairs)
        return self if shape == self.shape else self.as_strided(shape, self.strides)

    def narrow(self, axis: int, begin: int, size: int, step: int = 1) -> "Value":
        """`size` elements from `begin`, which is not negative, by a positive step."""
        shape, strides = list(self.shape), list(self.strides)
        offset = self.offset + begin * strides[axis]
        shape[axis] = size
        strides[axis] *= step
        return self.as_strided(shape, strides, offset)

    def select(self, axis: int, index: int) -> "Value":
        return self.narrow(axis, index, 1).squeeze(axis)

    def squeeze(self, axis: int) -> "Value":
        """Drops an axis of size 1."""
        return self.permute([a for a in range(self.ndim) if a != axis % self.ndim])

    def unsqueeze(self, axis: int) -> "Value":
        axis %= self.ndim + 1
        shape, strides = list(self.shape), list(self.strides)
        strides.insert(axis, shape[axis] * strides[axis] if axis < self.ndim else 1)
        shape.insert(axis, 1)
        return self.as_strided(shape, strides)

    def reshape(self, shape: Sequence[int]) -> "Value":
        """A view if there is one, and else a copy. One size may be -1.

        Raises Unsupported if the counts differ.
        """
        wanted, count = tuple(shape), self.numel
        if wanted.count(-1) == 1 and (known := -math.prod(wanted)):
            wanted = tuple(count // known if size == -1 else size for size in wanted)
        if math.prod(wanted) != count or any(size < 0 for size in wanted):
            raise Unsupported(f"{self.shape} cannot be reshaped to {tuple(shape)}")
        strides = reshaped_strides(self.shape, self.strides, wanted)
        if strides is None:
            return self.dense().as_strided(wanted, contiguous_strides(wanted))
        return self.as_strided(wanted, strides)

    # COPIES

    def to(self, dtype: torch.dtype) -> "Value":
        """Casts. The order in memory is kept, and expanded axes stay expanded."""
        if dtype == self.dtype:
            return self
        if dtype not in DTYPES:
            raise Unsupported(f"Mortise has no {dtype}")
        if self.number is not None:
            return self.place.constant(self.number, dtype).expand(self.shape)
        order = self.order
        cast: Value = self.place.run(
            "Cast", self.unexpand().permute(order), dtype=dtype
        )
        return cast.unpermute(order).expand(self.shape)

    def dense(self) -> "Value":
        """The same elements as a base of their own, of this very shape."""
        shape, run = self.shape, self.place.run
        if self.is_whole:
            if shape == self.base_shape:
                return self.base() if self.offset or 1 in shape or 0 in shape else self
            result: Value = run("Reshape", self.base(), shape=shape)
        elif 0 in shape:
            result = run("Fill", shape=shape, dtype=self.dtype)
        elif (compact := self.unexpand()) is not self:
            result = run("BroadcastTo", compact, shape=shape)
        elif (order := self.order) != sorted(order):
            result = self._transposed()
        elif box := box_of(
            math.prod(self.base_shape), shape, self.strides, self.offset
        ):
            base = self.base().reshape(box.base)
            if max(box.steps) == 1:
                result = run("Slice", base, begin=box.begin, size=box.size)
            else:
                result = run(
                    "StridedSlice",
                    base,
                    begin=box.begin,
                    size=box.size,
                    strides=box.steps,
                )
        else:
            result = run("Gather", self.base().reshape([-1]), self._positions())
        return result if result.shape == shape else result.reshape(shape).dense()

    def packed(self) -> "Value":
        """As `dense`, for any rank. With more axes than Mortise's, the base is flat."""
        if self.ndim <= _MOST_AXES:
            return self.dense()
        if self.is_contiguous:
            flat = self.as_strided([self.numel], [1]).dense()
        else:
            flat = self.place.run(
                "Gather", self.base().reshape([-1]), self._positions()
            )
        return flat.reshape(self.shape)

    def _transposed(self) -> "Value":
        """The elements in order, by a Transpose of the lowest rank that will do."""
        fewest = self.as_strided(*zip(*merged(self.shape, self.strides), strict=True))
        order = fewest.order
        perm = sorted(range(len(order)), key=order.__getitem__)
        result: Value = self.place.run("Transpose", fewest.permute(order), perm=perm)
        return result

    def _positions(self) -> "Value":
        """Where each element is in the base, as an int64 vector."""
        run, constant = self.place.run, self.place.constant
        positions = constant([self.offset], torch.int64)
        for size, stride in merged(self.shape, self.strides):
            along = run("Mul", run("Iota", count=size), constant(stride, torch.int64))
            positions = run("Add", positions.unsqueeze(1), along).reshape([-1])
        return positions

    def overwritten(self, update: "Value") -> "Value":
        """The base with this view's elements replaced, as a view of the base's shape.

        `update` is cast and broadcast. Where the view overlaps itself, any of the
        updates may be kept. slice_scatter is `x.dense().narrow(...).overwritten(y)`.
        """
        if 0 in self.shape:
            return self.base()
        target, order = self.unexpand(), self.order
        update = update.to(self.dtype).expand(self.shape)
        update = update.as_strided(target.shape, update.strides).permute(order)
        target, run = target.permute(order), self.place.run
        if target.is_whole:
            result = update if update.is_whole else update.dense()
        elif box := box_of(
            math.prod(self.base_shape), target.shape, target.strides, self.offset
        ):
            result = run(
                "UpdateSlice",
                self.base().reshape(box.base),
                update.reshape(box.size),
                self.place.constant(box.begin, torch.int64),
                strides=box.steps,
            )
        else:
            result = run(
                "ScatterNd",
                self.base().reshape([-1]),
                target._positions().unsqueeze(1),
                update.reshape([-1]),
            )
        return result.reshape(self.base_shape)
