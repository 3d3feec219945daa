"""A traced graph of ATen ops, as the function that AOTAutograd calls."""

import itertools
import operator
import time
from collections.abc import Sequence
from typing import Any

from torch.fx import Node
from torch.fx.node import map_arg

from ._compile_inputs import Input, fits
from ._compile_interpreter import Interpreter, Untraceable
from ._compile_nodes import Nodes, chain, owner, viewed
from ._compile_outputs import Saved, result_of, with_own_handle
from ._compile_stage import Setting, Stage
from ._device import value_of
from ._openmp import rest_idle_threads
from ._values import Place, Value

# A call that takes this long repays putting PyTorch's idle threads to sleep first.
_LONG_SECONDS = 0.005


class Graph:
    """A function of a list of inputs, which it empties.

    It starts as one stage, or with `cuts` as several. An op that cannot be traced then
    becomes a stage of its own. `weights` are the indices of inputs that seldom change.
    """

    def __init__(
        self,
        nodes: Nodes,
        place: Place,
        fallback: bool,
        *,
        weights: Sequence[int] = (),
        cuts: Sequence[int] = (),
    ) -> None:
        self._nodes, self._place = nodes, place
        self._interpreter = Interpreter(nodes, place, fallback)
        self._boxed_call = True  # Dynamo's wrappers copy only an instance's attributes.
        self._is_long = False  # Whether the last call was.
        given = [*nodes.placeholders, *nodes.attributes]
        self._inputs = {node: Input(place) for node in given}
        fitting = {node for node in given if fits(node.meta.get("val"))}
        on_cpu = {node for node in fitting if node.meta["val"].device.type == "cpu"}
        lent = on_cpu if place.borrows else set()
        written = {*nodes.targets.values()}

        # What is saved of an input is PyTorch's own tensor or view, if the backward
        # graph can take that without a copy. All else that is saved stays a Value.
        on_device = fitting - on_cpu
        saved = [x for x in nodes.saved if isinstance(x, Node)]
        self._saved_in_torch = {
            x
            for x in saved
            if owner(x) not in written and (owner(x) in lent or x in on_device)
        }
        kept = set(saved) - self._saved_in_torch
        made = [x for x in nodes.results if isinstance(x, Node)] + [
            *self._saved_in_torch
        ]
        # The inputs that become Values before the first stage, and are not borrowed.
        converted = (on_cpu - lent) | nodes.strided | kept
        self._converted = [node for node in given if node in converted]
        for node in (each for x in made for each in chain(x)):
            if source := viewed(node):
                kept |= {*node.all_input_nodes} - {source}  # Sizes and the like.
            elif node not in nodes.returned and node not in self._inputs:
                kept.add(node)
        steady = set() if place.is_composite else fitting - lent - written
        steady &= {node for at, node in enumerate(nodes.placeholders) if at in weights}
        # The inputs that PyTorch's own tensors are needed of until the end.
        self._held = [
            *({owner(x) for x in made} & self._inputs.keys() | written | steady)
        ]
        self._unused = [n for n in given if n not in nodes.last_uses and n not in kept]

        self._setting = Setting(nodes, place, fallback, self._inputs, steady, kept)
        self._stages: dict[int, Stage] = {}  # By the position of their first call.
        for begin, end in itertools.pairwise([0, *cuts, len(nodes.calls)]):
            self._add_stage(range(begin, end), is_traced=True)

    def _add_stage(self, span: range, is_traced: bool) -> None:
        if span:
            self._stages[span.start] = Stage(self._setting, span, is_traced)

    def _split(self, span: range, position: int) -> None:
        """Later stages come first, so that other threads always find the next one."""
        after = min(self._nodes.next_boundary(position), span.stop)
        self._add_stage(range(after, span.stop), is_traced=True)
        self._add_stage(range(position, after), is_traced=False)
        self._add_stage(range(span.start, position), is_traced=True)

    def __call__(self, arguments: list[Any]) -> list[Any]:
        nodes = self._nodes
        values = dict(zip(nodes.placeholders, arguments, strict=True))
        arguments.clear()
        for node in nodes.attributes:
            values[node] = operator.attrgetter(node.target)(nodes.module)
        tensors = {node: values[node] for node in self._held}
        for node in self._unused:
            del values[node]
        for node in self._converted:
            if node in values:
                values[node] = self._value_of(node, values[node])
        self._run_stages(values, tensors)

        def saved(node: Node) -> Any:
            if node in self._saved_in_torch:
                return self._made(node, values, tensors)
            return Saved(x) if isinstance(x := values[node], Value) else x

        results = map_arg(nodes.results, lambda x: self._made(x, values, tensors))
        return [*results, *map_arg(nodes.saved, saved)]

    def _run_stages(self, values: dict[Node, Any], tensors: dict[Node, Any]) -> None:
        if self._is_long and self._place.borrows:
            rest_idle_threads()
        at, start = 0, time.perf_counter()
        while at < len(self._nodes.calls):
            stage = self._stages[at]
            try:
                stage.run(values, tensors)
                at = stage.span.stop
            except Untraceable as untraceable:
                self._split(stage.span, untraceable.position)
        self._is_long = time.perf_counter() - start > _LONG_SECONDS

    def _value_of(self, node: Node, x: Any) -> Any:
        is_strided = node in self._nodes.strided
        if isinstance(x, Saved):
            return self._interpreter.as_traced(node, x.value) if is_strided else x.value
        if not fits(x):
            return x
        if not x.is_cpu:
            return value_of(x)
        if is_strided:
            count = x.untyped_storage().nbytes() // x.element_size()
            whole = self._inputs[node].value_of(x.detach().as_strided([count], [1], 0))
            return whole.as_strided(x.shape, x.stride(), x.storage_offset())
        return self._inputs[node].value_of(x)

    def _made(
        self, node: Node, values: dict[Node, Any], tensors: dict[Node, Any]
    ) -> Any:
        """What PyTorch gets for a node. `tensors` gains it.

        PyTorch itself takes the views, so that results alias each other as traced.
        """
        x = tensors[node] if node in tensors else values.get(node)
        if isinstance(x, Saved):
            x = with_own_handle(self._interpreter.to_return(node, x.value))
            x = result_of(x, node.meta["val"].device)
        elif node not in tensors and viewed(node):
            args, kwargs = map_arg(
                (node.args, node.kwargs), lambda each: self._made(each, values, tensors)
            )
            x = node.target(*args, **kwargs)
        tensors[node] = x
        return x
