"""Chooses the weights that a stage's functions hold as constants.

A device's compiler can pack a constant, and the host can fold what is computed of it.
Mortise's tensors never change, so a weight is the same for as long as its handle is.
"""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from .. import _native
from ._contents import Watch

if TYPE_CHECKING:
    from .._native import TensorHandle

_FIRST_PATIENCE = 4


@dataclasses.dataclass
class Constants:
    """Some weights, by position among a stage's operands, and the functions of them."""

    handles: "dict[int, TensorHandle]" = dataclasses.field(default_factory=dict)
    addresses: dict[int, int] = dataclasses.field(default_factory=dict)
    watch: Watch | None = None
    functions: dict[Hashable, Any] = dataclasses.field(default_factory=dict)


class Weights:
    """At the first call, all become constants. When one changes, all are let go.

    Those that then stay the same for some calls become constants again. That wait
    doubles each time, so that training traces a graph only a few times in all. Threads
    may disturb each other's count of calls, but each checks the constants that it gets.
    """

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions = positions
        self._none = self._current = Constants()
        self._patience, self._calls_left = _FIRST_PATIENCE, 1
        self._steady: dict[int, int] | None = None

    def constants_for(
        self, handles: Sequence[Any], tensor_at: Callable[[int], torch.Tensor]
    ) -> Constants:
        current = self._current
        addresses = {at: _native.address_of(handles[at]) for at in self._positions}
        if addresses == current.addresses:
            return current
        if not current.addresses.items() <= addresses.items():
            self._let_go()
            current = self._none
        steady = self._steady
        if steady is not None:
            addresses = dict(steady.items() & addresses.items())
        self._steady, self._calls_left = addresses, self._calls_left - 1
        if self._calls_left <= 0:
            self._steady, self._calls_left = None, self._patience
            if len(addresses) > len(current.addresses):
                watch = Watch(map(tensor_at, addresses), self._let_go)
                held = {at: handles[at] for at in addresses}
                current = self._current = Constants(held, addresses, watch)
        return current

    def _let_go(self) -> None:
        if self._current is not self._none:
            self._current, self._steady = self._none, None
            self._calls_left = self._patience = 2 * self._patience
