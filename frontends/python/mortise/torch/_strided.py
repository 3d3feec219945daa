"""A Value: a strided view of a Mortise tensor, and the ops that make it dense."""

import math
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch

from .. import _arrays
from ._layout import Shape, box_of, contiguous_strides, merged, reshaped_strides

if TYPE_CHECKING:
    from .._native import RawType, TensorHandle
    from ._values import Place

MOST_AXES = 16  # MORTISE_MAX_RANK

Number = bool | int | float

DTYPES = {getattr(torch, name): name for name in _arrays.DTYPES}
"""The dtypes that a Value can have, with Mortise's name for each."""
CODES = {dtype: _arrays.DTYPES[name] for dtype, name in DTYPES.items()}


class Unsupported(NotImplementedError):
    """A lowering declines these arguments, so PyTorch runs the op on its CPU.

    Place.run raises it for what Mortise refuses. PyTorch's CPU then either gives the
    answer or raises its own error, so a lowering need not word errors itself.
    """


class Layout(NamedTuple):
    """All of a Value but its base: `Value(place, handle, *layout)` is the Value."""

    base_shape: Shape
    dtype: torch.dtype
    shape: Shape
    strides: Shape
    offset: int

    @property
    def base_type(self) -> "RawType":
        return array("q", [*CODES[self.dtype], *self.base_shape]).tobytes()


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
        place: "Place",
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
    def layout(self) -> Layout:
        return Layout(
            self.base_shape, self.dtype, self.shape, self.strides, self.offset
        )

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
        if self.ndim <= MOST_AXES:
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
        shape, strides = zip(*merged(self.shape, self.strides), strict=True)
        fewest = self.as_strided(shape, strides)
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
