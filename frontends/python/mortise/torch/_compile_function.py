"""A run of a graph's nodes, traced for one signature into a function of the host's."""

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from .. import _native
from .._tensors import _host
from ._strided import Layout
from ._tracing import Trace
from ._values import Place, Value, as_torch_errors

if TYPE_CHECKING:
    from .._native import PlaceHandle, TensorHandle

_SEED = Layout((2,), torch.int64, (2,), (1,), 0)


def values_of(
    place: Place, keys: Sequence[Hashable], handles: Sequence[Any]
) -> list[Any]:
    """Makes a Value of each operand whose key is a Layout."""
    return [
        Value(place, x, *key) if isinstance(key, Layout) else x
        for key, x in zip(keys, handles, strict=True)
    ]


class Function:
    """`body` takes a Value or a number for each operand, and gives `count` of those.

    The operands in `constants` are no inputs of the function. After the inputs come
    `seed_count` seeds, which are drawn afresh for each call.
    """

    def __init__(
        self,
        place: Place,
        keys: Sequence[Hashable],
        handles: Sequence[Any],
        constants: "Mapping[int, TensorHandle]",
        seed_count: int,
        count: int,
        body: Callable[[Trace, list[Any]], list[Any]],
    ) -> None:
        self._place, self._seed_count, self._count = place, seed_count, count
        layouts = {
            at: key
            for at, key in enumerate(keys)
            if isinstance(key, Layout) and at not in constants
        }
        self._positions = list(layouts)
        self.outputs: list[tuple[int | None, Any]] = []
        """For each, its index among the handles and its Layout; or None and a number."""

        def record(
            handle: "PlaceHandle", inputs: "list[TensorHandle]"
        ) -> "list[TensorHandle]":
            trace, traced = Trace(place, handle, inputs[len(layouts) :]), list(handles)
            for at, given in zip(layouts, inputs, strict=False):
                traced[at] = given
            for at, constant in constants.items():
                traced[at] = _native.capture_tensor(handle, constant)
            indices: dict[TensorHandle, int] = {}  # Views of one base share an output.
            for x in body(trace, values_of(trace, keys, traced)):
                if isinstance(x, Value):
                    index = indices.setdefault(x.handle, len(indices))
                    self.outputs.append((index, x.layout))
                else:
                    self.outputs.append((None, x))
            self._generators, self._counts = trace.generators, trace.on_device
            # The host had to be told the number of outputs beforehand.
            spare = trace.constant(False, torch.bool).handle
            return [*indices, *[spare] * (count - len(indices))]

        types = tuple(x.base_type for x in [*layouts.values(), *[_SEED] * seed_count])
        with as_torch_errors():
            host = _host(place.device._settings)
            self._handle = _native.trace_function(host, types, count, record)

    def new_outputs(self) -> list[Any]:
        return [None] * self._count

    def call(
        self, handles: Sequence[Any], donated: Mapping[int, int], outputs: list[Any]
    ) -> None:
        """Fills `outputs` with handles. `donated` has flags, by the operands' positions.

        It raises Mortise's own errors, and not PyTorch's.
        """
        place = self._place
        inputs = [handles[at] for at in self._positions]
        flags = bytes([donated.get(at, 0) for at in self._positions])
        if self._seed_count:
            inputs += [place.seed(each).handle for each in self._generators]
            unused = self._seed_count - len(self._generators)
            inputs += [place.constant([0, 0], torch.int64).handle] * unused
            flags += bytes(self._seed_count)
        if self._count:
            _native.call_function(self._handle, place.handle, inputs, flags, outputs)
        place.on_device.update(self._counts)

    def values(self, outputs: list[Any], unwanted: Container[int]) -> list[Any]:
        """What the body gave, from what `call` did. The unwanted ones are None."""
        place = self._place
        values: list[Any] = []
        for at, (index, x) in enumerate(self.outputs):
            if at in unwanted:
                values.append(None)
            else:
                values.append(x if index is None else Value(place, outputs[index], *x))
        return values
