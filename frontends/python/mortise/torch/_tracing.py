"""The place on which lowerings record a function of the host's, and compute nothing."""

from collections import Counter
from typing import TYPE_CHECKING

import torch

from ._values import Place, Unsupported, Value

if TYPE_CHECKING:
    from .._native import PlaceHandle, TensorHandle


class Trace(Place):
    """Stands for `place` while a function is traced. It declines whatever needs data.

    `seeds` are inputs of the function, which lowerings use up in order.
    """

    def __init__(
        self, place: Place, handle: "PlaceHandle", seeds: "list[TensorHandle]"
    ) -> None:
        self.device = place.device
        self.handle = self._creator = handle
        self.on_device = Counter()
        self._constants = {}
        self._seeds = seeds
        self.generators: list[torch.Generator | None] = []
        """What each call is to draw the seeds from, for those that are used."""

    def adopt(self, handle: "TensorHandle") -> Value:
        value = super().adopt(handle)
        if min(value.shape, default=0) < 0:
            raise Unsupported("its shape depends on the data")
        return value

    def download(self, value: Value) -> torch.Tensor:
        raise Unsupported("it needs the data")

    def seed(self, generator: torch.Generator | None = None) -> Value:
        if len(self.generators) == len(self._seeds):
            raise Unsupported("it needs another seed")
        self.generators.append(generator)
        return self.adopt(self._seeds[len(self.generators) - 1])
