"""Runs a traced graph of ATen ops on a device, op by op."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate, map_arg

from ._compile_tensors import Input, Saved
from ._device import tensor_of, value_of
from ._layout import merged
from ._lowerings import GRAPH_LOWERINGS, LOWERINGS
from ._lowerings.layouts import laid_out
from ._values import DTYPES, Place, Unsupported, Value

aten = torch.ops.aten

# These depend on where in its storage each element of their first argument lies.
_READ_LAYOUT = (
    aten.as_strided.default,
    aten.as_strided_scatter.default,
    aten.sym_stride.int,
    aten.sym_storage_offset.default,
)


def _leaves(nest: Any) -> list[Any]:
    leaves: list[Any] = []
    map_aggregate(nest, leaves.append)
    return leaves


def _traced_tensors(node: Node) -> list[torch.Tensor]:
    return [x for x in _leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]


def devices_of(module: GraphModule) -> set[torch.device]:
    return {x.device for node in module.graph.nodes for x in _traced_tensors(node)}


def _traced_order(node: Node) -> list[int]:
    """The axes of the node's tensor, from outermost to innermost as it was traced."""

    def magnitude(stride: Any) -> int:
        if isinstance(stride, int):
            return stride
        # The order holds for all sizes, so any large ones will tell it.
        formula = stride.node.expr
        return int(formula.subs(dict.fromkeys(formula.free_symbols, 1 << 20)))

    strides = [magnitude(stride) for stride in node.meta["val"].stride()]
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def _is_irregular(traced: torch.Tensor) -> bool:
    """Whether a tensor of known sizes has gaps, repeats or an offset in its storage."""
    offset, shape, strides = traced.storage_offset(), traced.shape, traced.stride()
    if not all(isinstance(n, int) for n in (offset, *shape, *strides)) or 0 in shape:
        return False
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    runs = merged([shape[axis] for axis in order], [strides[axis] for axis in order])
    return bool(offset) or runs not in ([], [(traced.numel(), 1)])


def _viewed(node: Node) -> Node | None:
    """The node of which this one is a view, if any."""
    source = node.args[0] if node.op == "call_function" and node.args else None
    if not isinstance(source, Node):
        return None
    is_part = node.target is operator.getitem and _viewed(source)
    return source if is_part or getattr(node.target, "is_view", False) else None


def _chain(node: Node | None) -> Iterator[Node]:
    """The node, and what it is a view of, down to the one that owns the storage."""
    while node is not None:
        yield node
        node = _viewed(node)


def _lowering_of(node: Node) -> Callable[..., Any] | None:
    is_attention = (
        node.target is aten._scaled_dot_product_flash_attention_for_cpu.default
    )
    if is_attention and any(user.args[1] == 1 and user.users for user in node.users):
        return None  # The program reads the log-sums, which Attention lacks.
    return GRAPH_LOWERINGS.get(node.target) or LOWERINGS.get(node.target)


def _name_of(target: Any) -> str:
    return (
        str(target.name()).partition(".")[0] if hasattr(target, "name") else str(target)
    )


class Graph:
    """A graph as a function of a list of inputs, which it empties.

    While it runs, a tensor is a Value; or a CPU tensor, if Mortise lacks its dtype.
    The outputs from `first_saved` on stay on the device, for the backward graph.
    """

    def __init__(
        self, module: GraphModule, place: Place, fallback: bool, first_saved: int | None
    ) -> None:
        self._module, self._place, self._fallback = module, place, fallback
        self._boxed_call = True  # Dynamo's wrappers copy only an instance's attributes.
        *self._nodes, output = module.graph.nodes
        outputs = list(output.args[0])
        self._results = outputs[:first_saved]
        self._saved = outputs[len(self._results) :]
        self._placeholders = [node for node in self._nodes if node.op == "placeholder"]
        self._inputs = {n: Input(place) for n in self._nodes if n.op != "call_function"}
        self._lowerings = {node: _lowering_of(node) for node in self._nodes}
        for node in self._nodes:
            if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
                raise NotImplementedError(
                    f"{node.target} writes to a tensor in a graph"
                )

        # The owners of the storages that are read by stride, and the nodes from which
        # PyTorch makes the results. Both must have the layout that was traced.
        self._strided = {
            list(_chain(node.args[0]))[-1]
            for node in self._nodes
            if node.target in _READ_LAYOUT
        }
        returned = {n for x in self._results if isinstance(x, Node) for n in _chain(x)}
        self._orders = {
            node: _traced_order(node)
            for node in self._strided | returned
            if isinstance(node.meta.get("val"), torch.Tensor) and not _viewed(node)
        }

        kept = {*output.all_input_nodes, *returned}
        kept |= {
            each for node in returned if _viewed(node) for each in node.all_input_nodes
        }
        self._last_uses: dict[Node, list[Node]] = {}
        for node in reversed(self._nodes):
            self._last_uses[node] = [n for n in node.all_input_nodes if n not in kept]
            kept.update(node.all_input_nodes)

    def __call__(self, arguments: list[Any]) -> list[Any]:
        given = dict(zip(self._placeholders, arguments, strict=True))
        arguments.clear()
        values: dict[Node, Any] = {}
        for node in self._nodes:
            if node.op == "get_attr":
                given[node] = operator.attrgetter(node.target)(self._module)
            if node in given:
                if node.users:
                    values[node] = self._input(node, given[node])
                if node not in self._orders or isinstance(given[node], Saved):
                    del given[node]
                continue
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = self._call(node, args, kwargs)
            if node in self._strided:
                values[node] = self._as_traced(node, values[node])
            for finished in self._last_uses[node]:
                del values[finished]
        results = map_arg(self._results, lambda node: self._result(node, values, given))
        saved = map_arg(self._saved, values.__getitem__)
        return [*results, *(Saved(x) if isinstance(x, Value) else x for x in saved)]

    def _input(self, node: Node, x: Any) -> Any:
        if isinstance(x, Saved):
            return self._as_traced(node, x.value) if node in self._strided else x.value
        if not isinstance(x, torch.Tensor):
            return x
        if x.dtype not in DTYPES or x.layout != torch.strided:
            return x.cpu()
        if x.device.type != "cpu":
            return value_of(x)
        if node in self._strided:
            count = x.untyped_storage().nbytes() // x.element_size()
            whole = self._inputs[node].value_of(x.detach().as_strided([count], [1], 0))
            return whole.as_strided(x.shape, x.stride(), x.storage_offset())
        if not x.dim():
            return self._place.scalar(x.item(), x.dtype)
        return self._inputs[node].value_of(x)

    def _as_traced(self, node: Node, x: Any) -> Any:
        """Puts each element in its base where PyTorch has it in its storage."""
        if not isinstance(x, Value) or node.target is aten.as_strided_scatter.default:
            return x
        traced = node.meta["val"]
        layout = traced.storage_offset(), *traced.stride()
        if not all(isinstance(each, int) for each in layout):
            order = self._orders[node]
            return x.permute(order).dense().unpermute(order)
        offset, *strides = layout
        if (x.offset, *x.strides) == layout:
            return x
        last = offset + sum((n - 1) * s for n, s in zip(x.shape, strides, strict=True))
        storage = self._place.full([max(last + 1, 0)], 0, x.dtype).dense()
        filled = storage.as_strided(x.shape, strides, offset).overwritten(x).dense()
        return filled.as_strided(x.shape, strides, offset)

    def _call(self, node: Node, args: Any, kwargs: Any) -> Any:
        target, lowering = node.target, self._lowerings[node]
        leaves = _leaves((args, kwargs))
        if target is operator.getitem or not (
            _traced_tensors(node)
            or any(isinstance(x, Value | torch.Tensor) for x in leaves)
        ):
            return target(*args, **kwargs)  # Arithmetic on sizes, or a check of them.
        reason = "it has no lowering"
        if lowering and any(isinstance(x, torch.Tensor) for x in leaves):
            reason = "Mortise lacks the dtype of an argument"
        elif lowering:
            try:
                result = lowering(*args, **self._keywords(node, kwargs))
            except Unsupported as declined:
                reason = str(declined)
            else:
                self._place.on_device[_name_of(target)] += 1
                return result
        if not (self._fallback and self._place.fallback):
            raise NotImplementedError(
                f"{_name_of(target)} cannot run on {self._place.device.name}, and "
                f"falling back to PyTorch is forbidden: {reason}"
            )
        self._place.in_torch[_name_of(target)] += 1
        return self._in_torch(target, args, kwargs)

    def _keywords(self, node: Node, kwargs: Any) -> dict[str, Any]:
        keywords = dict(kwargs)
        schema = node.target._schema
        if any(argument.name == "device" for argument in schema.arguments):
            keywords["device"] = self._place
        is_seeded = torch.Tag.nondeterministic_seeded in node.target.tags
        draws = is_seeded and "attention" not in schema.name
        if draws and _traced_tensors(node)[0].device.type == "cpu":
            # Programs save and restore the generator of their tensors' own device.
            keywords["generator"] = kwargs.get("generator") or torch.default_generator
        return keywords

    def _in_torch(self, target: Any, args: Any, kwargs: Any) -> Any:
        def to_cpu(x: Any) -> Any:
            if isinstance(x, torch.device):
                return torch.device("cpu")
            return self._place.download(x) if isinstance(x, Value) else x

        def to_device(x: Any) -> Any:
            fits = isinstance(x, torch.Tensor) and x.layout == torch.strided
            return self._place.upload(x) if fits and x.dtype in DTYPES else x

        args, kwargs = map_aggregate((args, kwargs), to_cpu)
        # Autocast is in the graph already, as casts.
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return map_aggregate(target(*args, **kwargs), to_device)

    def _tensor(self, node: Node, x: Value) -> torch.Tensor:
        """A new tensor with the dtype, strides and device that were traced."""
        traced = node.meta["val"]

        def export(value: Value) -> torch.Tensor:
            if traced.device.type == "cpu":
                return self._place.download(value)
            return tensor_of(value, traced.device)

        x = x.to(traced.dtype)
        if not _is_irregular(traced):
            return export(laid_out(x, self._orders[node]))
        x = self._as_traced(node, x)
        return export(x.base()).as_strided(x.shape, x.strides, x.offset)

    def _result(
        self, node: Node, values: dict[Node, Any], made: dict[Node, Any]
    ) -> Any:
        """What PyTorch gets for a node. `made` has the inputs, and gains each result.

        PyTorch itself takes the views, so that results alias each other as traced.
        """
        if node in made:
            return made[node]
        x = values[node]
        if _viewed(node):
            args, kwargs = map_arg(
                (node.args, node.kwargs), lambda each: self._result(each, values, made)
            )
            x = node.target(*args, **kwargs)
        elif isinstance(x, Value):
            x = self._tensor(node, x)
        elif isinstance(x, torch.Tensor):
            x = x.to(node.meta["val"].device)
        made[node] = x
        return x
