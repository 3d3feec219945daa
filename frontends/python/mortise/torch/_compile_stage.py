"""A stage: a run of a graph's calls that the host gets as one function."""

import dataclasses
import itertools
import math
from collections.abc import Hashable
from typing import Any

import torch
from torch.fx import Node

from .._errors import code_of
from . import _contents
from ._compile_function import Function, values_of
from ._compile_inputs import Input, Operands
from ._compile_interpreter import Interpreter
from ._compile_nodes import Nodes, draws, operands_of
from ._compile_outputs import Saved, lies_like, result_of, with_own_handle, write
from ._compile_weights import Constants, Weights
from ._layout import is_dense
from ._strided import Layout
from ._values import Place, Value, as_torch_errors

# The signatures that a stage remembers. The one that was used longest ago goes first.
_MOST_SIGNATURES = 64
# So many signatures are traced when they first come, and later ones when they come
# again. A cache that grows has a new one for each token, which would not repay it.
_TRACED_AT_ONCE = 4
_DONATE, _DONATE_LOAN = 1, 2  # As in mortise/model.h.

_clock = itertools.count()


@dataclasses.dataclass(frozen=True)
class Setting:
    """What the stages of one graph have in common."""

    nodes: Nodes
    place: Place
    fallback: bool
    inputs: dict[Node, Input]
    weights: set[Node]
    """The inputs that may become constants."""
    kept: set[Node]
    """The nodes whose values are needed after the last stage."""


@dataclasses.dataclass(slots=True)
class _Signature:
    last_use: int
    function: Function | None = None
    overwritten: dict[int, int] = dataclasses.field(default_factory=dict)
    """By position, the operands whose bases can be replaced by outputs, and which."""


def _can_replace(old: Hashable, new: Layout) -> bool:
    """Whether the base of `new` is the base of `old` with all its elements written."""
    return (
        isinstance(old, Layout)
        and (old.dtype, old.shape, old.offset) == (new.dtype, new.shape, 0)
        and math.prod(old.shape) == math.prod(old.base_shape) > 0
        and is_dense(old.shape, old.strides)
        and lies_like(new, old.strides)
    )


class Stage:
    """One that is not `is_traced` holds a single op, which may need data or PyTorch."""

    def __init__(self, setting: Setting, span: range, is_traced: bool) -> None:
        self.span, self._setting, self._is_traced = span, setting, is_traced
        nodes = setting.nodes
        calls = nodes.calls[span.start : span.stop]

        def outlives(node: Node) -> bool:
            return nodes.last_uses[node] >= span.stop or node in setting.kept

        own = set(calls)
        used = dict.fromkeys(each for node in calls for each in operands_of(node))
        self._operands = [node for node in used if node not in own]
        self._inputs = [setting.inputs.get(node) for node in self._operands]
        self._ending = [at for at, n in enumerate(self._operands) if not outlives(n)]
        # The outputs are these three lists, one after another.
        self._written = [node for node in calls if node in nodes.targets]
        self._returned = [node for node in calls if node in nodes.returned]
        self._kept = dict.fromkeys(filter(outlives, calls))
        self._weights = Weights(
            [at for at, n in enumerate(self._operands) if n in setting.weights]
            if is_traced
            else []
        )
        self._seed_count = sum(map(draws, calls))
        self._first_traces = _TRACED_AT_ONCE

    def run(self, values: dict[Node, Any], tensors: dict[Node, Any]) -> None:
        """Reads its operands in `values`, and leaves there what later stages need.

        `tensors` has PyTorch's own, and gains those that are returned. If this raises
        Untraceable, it has changed nothing.
        """
        place = self._setting.place
        operands = Operands(place, [values[n] for n in self._operands], self._inputs)
        signature = self._signature(operands, tensors) if self._is_traced else None
        donated = {}
        for at in self._ending:
            node = self._operands[at]
            kind = type(values.pop(node))
            if kind is Saved or (kind is Value and node.op == "call_function"):
                donated[at] = _DONATE
        if signature and signature.function:
            outputs = self._call(signature, operands, donated, tensors)
        else:
            given = values_of(place, operands.keys, operands.handles)
            operands.handles.clear()
            outputs = self._interpret(place, given)
        self._deliver(outputs, operands, values, tensors)
        for node in self._returned:
            x = tensors.pop(node)
            tensors[node] = result_of(x, node.meta["val"].device)

    def _interpret(self, place: Place, given: list[Any]) -> list[Any]:
        """Gives the outputs. It empties `given`, so that each is freed after its use."""
        values = dict(zip(self._operands, given, strict=True))
        given.clear()
        interpreter = Interpreter(self._setting.nodes, place, self._setting.fallback)
        leaving = interpreter.run(self.span, values, self._kept)
        return [
            *(leaving[node] for node in (*self._written, *self._returned)),
            *(values[node] for node in self._kept),
        ]

    def _signature(self, operands: Operands, tensors: dict[Node, Any]) -> _Signature:
        """Finds it or adds it, and traces its function if it is time to."""
        constants = self._weights.constants_for(
            operands.handles, lambda at: tensors[self._operands[at]]
        )
        known, key = constants.functions, (torch.get_default_dtype(), *operands.keys)
        signature: _Signature | None = known.get(key)
        is_new = signature is None
        if signature is None:
            signature = known[key] = _Signature(next(_clock))
            if len(known) > _MOST_SIGNATURES:
                oldest, _ = min(known.copy().items(), key=lambda x: x[1].last_use)
                known.pop(oldest, None)
            self._first_traces -= 1
        signature.last_use = next(_clock)
        if not signature.function and (not is_new or self._first_traces >= 0):
            self._trace(signature, operands, constants)
        return signature

    def _trace(
        self, signature: _Signature, operands: Operands, constants: Constants
    ) -> None:
        tensor_count = sum(
            not isinstance(
                node.meta.get("val"), torch.SymInt | torch.SymFloat | torch.SymBool
            )
            for node in (*self._written, *self._returned, *self._kept)
        )
        function = Function(
            self._setting.place,
            operands.keys,
            operands.handles,
            constants.handles,
            self._seed_count,
            tensor_count,
            self._interpret,
        )
        positions = {node: at for at, node in enumerate(self._operands)}
        overwritten = {}
        for output, node in enumerate(self._written):
            at = positions.get(self._setting.nodes.targets[node])
            if at is not None and _can_replace(
                operands.keys[at], function.outputs[output][1]
            ):
                overwritten[at] = output
        signature.overwritten, signature.function = overwritten, function

    def _call(
        self,
        signature: _Signature,
        operands: Operands,
        donated: dict[int, int],
        tensors: dict[Node, Any],
    ) -> list[Any]:
        """Gives the outputs, with None for each write that is done already."""
        place, function, handles = (
            self._setting.place,
            signature.function,
            operands.handles,
        )
        assert function
        for at in donated:
            if isinstance(key := operands.keys[at], Layout):
                handles[at] = with_own_handle(Value(place, handles[at], *key)).handle
        stored = {
            at: output
            for at, output in signature.overwritten.items()
            if at in operands.contents
        }
        lent = signature.overwritten.keys() & operands.loans.keys()
        if lent:
            lent -= operands.unwritable_loans()
            donated |= dict.fromkeys(lent, _DONATE_LOAN)
        made = function.new_outputs()

        def final_contents() -> list[Any]:
            indices = {at: function.outputs[output][0] for at, output in stored.items()}
            return [made[index or 0] or handles[at] for at, index in indices.items()]

        is_stored = False
        try:
            if stored:
                targets = [tensors[self._operands[at]] for at in stored]
                contents = [handles[at] for at in stored]
                with _contents.withdrawn(
                    place, targets, contents, final_contents
                ) as is_stored:
                    donated |= dict.fromkeys(stored if is_stored else (), _DONATE)
                    function.call(handles, donated, made)
            else:
                function.call(handles, donated, made)
        except (OSError, ValueError) as error:
            if code_of(error) == "INVALID_ARGUMENT":
                # A kernel has refused the data. Op by op, PyTorch gets that op, and
                # raises its own error. An answer is of no use if it was computed from
                # operands that the function may have overwritten.
                outputs = self._interpret(
                    place, values_of(place, operands.keys, handles)
                )
                if not donated:
                    return outputs
            with as_torch_errors():
                raise
        done = set(stored.values() if is_stored else ())
        addresses = place.locate(made if lent else [])
        for at in lent:
            output = signature.overwritten[at]
            if addresses[function.outputs[output][0] or 0] == operands.loans[at][0]:
                done.add(output)
        return function.values(made, done)

    def _deliver(
        self,
        outputs: list[Any],
        operands: Operands,
        values: dict[Node, Any],
        tensors: dict[Node, Any],
    ) -> None:
        """Empties `outputs`. No Value that it leaves is in memory that was borrowed."""
        place, targets = self._setting.place, self._setting.nodes.targets
        if lent := {address for address, _ in operands.loans.values()}:
            found = {at: x for at, x in enumerate(outputs) if isinstance(x, Value)}
            addresses = place.locate([x.handle for x in found.values()])
            for (at, x), address in zip(found.items(), addresses, strict=True):
                if address in lent:
                    copy = place.upload(place.download(x.base()))
                    outputs[at] = Value(place, copy.handle, *x.layout)
        operands.handles.clear()
        each = iter(outputs)
        for node, x in zip(self._written, each, strict=False):
            if x is not None:
                write(tensors[targets[node]], x)
        tensors.update(zip(self._returned, map(with_own_handle, each), strict=False))
        values.update(zip(self._kept, each, strict=True))
        outputs.clear()
