"""Records the Mortise ops that serve one ATen op, as a plan for _shim/plans.cc.

A lowering takes a hundred microseconds of Python. The shim repeats its plan in a few,
whenever the op comes again with the same shapes, strides, dtypes and numbers.
"""

import struct
from array import array
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING

from .. import _native

if TYPE_CHECKING:
    from .._native import RawAttribute, TensorHandle

# The shapes of their outputs depend on the data.
_SIZED_BY_KERNEL = ("BooleanMask", "Repeat")
# A longer plan is of an op on very many tensors, which seldom comes again.
_MOST_STEPS = 512

current: "ContextVar[Recording | None]" = ContextVar("recording", default=None)


def spoil() -> None:
    """Says that what this op does depends on more than its signature."""
    if recording := current.get():
        recording.is_spoilt = True


def _listed(numbers: Sequence[int]) -> list[int]:
    return [len(numbers), *numbers]


def _padded(data: bytes) -> list[int]:
    return [len(data), *array("q", data + bytes(-len(data) % 8))]


class Recording:
    """Numbers each Mortise tensor that an op meets. The number is called a register."""

    def __init__(self, argument_count: int) -> None:
        self.is_spoilt = False
        self._register_count = argument_count
        # By a handle's id. Handles are not kept, so that their memory is freed as
        # usual; one that takes over an id overwrites the entry before it is used.
        self._registers: dict[int, int] = {}
        self._constants: dict[int, TensorHandle] = {}
        self._steps: list[tuple[str, list[RawAttribute], list[int], list[int]]] = []

    def add_argument(self, register: int, handle: "TensorHandle") -> None:
        self._registers[id(handle)] = register

    def add_constant(self, handle: "TensorHandle") -> None:
        if self._constants.get(self._registers.get(id(handle), -1)) is not handle:
            self._constants[self._add(handle)] = handle

    def add_step(
        self,
        op: str,
        attributes: "list[RawAttribute]",
        inputs: "list[TensorHandle]",
        outputs: "list[TensorHandle]",
    ) -> None:
        if op in _SIZED_BY_KERNEL or len(self._steps) == _MOST_STEPS:
            self.is_spoilt = True
        if not self.is_spoilt:
            used = [self.register_of(each) for each in inputs]
            self._steps.append((op, attributes, used, [*map(self._add, outputs)]))

    def _add(self, handle: "TensorHandle") -> int:
        self._registers[id(handle)] = self._register_count
        self._register_count += 1
        return self._register_count - 1

    def register_of(self, handle: "TensorHandle") -> int:
        register = self._registers.get(id(handle), -1)
        self.is_spoilt |= register < 0
        return register

    def words(self, kept: set[int]) -> list[int]:
        """The plan's registers, constants and steps. `kept` outlive the last step."""
        words = [self._register_count, len(self._constants)]
        for register, handle in self._constants.items():
            words += register, _native.address_of(handle)
        last_step = {
            register: index
            for index, (_, _, inputs, outputs) in enumerate(self._steps)
            for register in inputs + outputs
            if register not in kept
        }
        words.append(len(self._steps))
        for index, (op, attributes, inputs, outputs) in enumerate(self._steps):
            words += *_padded(op.encode()), len(attributes)
            for name, kind, integer, real, data in attributes:
                [bits] = struct.unpack("q", struct.pack("d", real))
                words += *_padded(name), kind, integer, bits, *_padded(data)
            ended = [each for each in inputs + outputs if last_step.get(each) == index]
            words += *_listed(inputs), *_listed(outputs), *_listed(ended)
        return words
