"""Runs the nodes of a graph one by one, on a device or on a Trace of it."""

import operator
from collections.abc import Container
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_aggregate, map_arg

from ._compile_nodes import WRITE, Nodes, draws, leaves, operands_of, traced_tensors
from ._lowerings.layouts import laid_out
from ._tracing import Trace
from ._values import DTYPES, Number, Place, Unsupported, Value

aten = torch.ops.aten


class Untraceable(Exception):
    """The call at `position` needs data, or PyTorch, so no function can hold it."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


def _name_of(target: Any) -> str:
    return (
        str(target.name()).partition(".")[0] if hasattr(target, "name") else str(target)
    )


def _dense_in_order(x: Value, order: list[int]) -> Value:
    x = laid_out(x, order)
    return x.permute(x.order).packed().unpermute(x.order)


class Interpreter:
    """A tensor is a Value here; or a CPU tensor, if Mortise lacks its dtype."""

    def __init__(self, nodes: Nodes, place: Place, fallback: bool) -> None:
        self._nodes, self._place, self._fallback = nodes, place, fallback

    def run(
        self, span: range, values: dict[Node, Any], kept: Container[Node]
    ) -> dict[Node, Any]:
        """Runs the calls in `span`. `values` has their operands, and gains `kept`.

        Gives what is to leave for PyTorch, for each write and each returned node.
        """
        nodes, leaving = self._nodes, {}
        for at in span:
            node = nodes.calls[at]
            operands = operands_of(node)
            if isinstance(self._place, Trace) and not all(
                isinstance(values[each], Value | Number | list | tuple | None)
                for each in operands
            ):
                raise Untraceable(at)
            if node.target is WRITE:
                leaving[node] = self._to_write(node, values[operands[0]])
            else:
                values[node] = self._call(at, values)
                if node in nodes.strided:
                    values[node] = self.as_traced(node, values[node])
                if node in nodes.returned:
                    leaving[node] = self.to_return(node, values[node])
            for each in (node, *operands):
                if nodes.last_uses[each] == at and each not in kept:
                    values.pop(each, None)
        return leaving

    def to_return(self, node: Node, x: Any) -> Any:
        """Gives a Value whose base is the storage that was traced."""
        if not isinstance(x, Value):
            return x
        x = x.to(node.meta["val"].dtype)
        if node in self._nodes.irregular:
            return self.as_traced(node, x)
        return _dense_in_order(x, self._nodes.orders[node])

    def _to_write(self, node: Node, x: Any) -> Any:
        target = self._nodes.targets[node]
        if not isinstance(x, Value):
            return x
        return _dense_in_order(x, self._nodes.orders[target])

    def as_traced(self, node: Node, x: Any) -> Any:
        """Puts each element in its base where PyTorch has it in its storage."""
        if not isinstance(x, Value) or node.target is aten.as_strided_scatter.default:
            return x
        traced = node.meta["val"]
        layout = traced.storage_offset(), *traced.stride()
        if not all(isinstance(each, int) for each in layout):
            order = self._nodes.orders[node]
            return x.permute(order).dense().unpermute(order)
        offset, *strides = layout
        if (x.offset, *x.strides) == layout:
            return x
        last = offset + sum((n - 1) * s for n, s in zip(x.shape, strides, strict=True))
        storage = self._place.full([max(last + 1, 0)], 0, x.dtype).dense()
        filled = storage.as_strided(x.shape, strides, offset).overwritten(x).dense()
        return filled.as_strided(x.shape, strides, offset)

    def _call(self, at: int, values: dict[Node, Any]) -> Any:
        node, is_tracing = self._nodes.calls[at], isinstance(self._place, Trace)
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        target, lowering = node.target, self._nodes.lowerings[node]
        if target is operator.getitem:
            return target(*args)
        given = leaves((args, kwargs))
        if not (
            any(isinstance(x, Value | torch.Tensor) for x in given)
            or traced_tensors(node)
        ):
            # Arithmetic on sizes, or a check of them, follows from the signature. An
            # op of another library, such as the profiler, may have an effect.
            if is_tracing and getattr(target, "namespace", "aten") != "aten":
                raise Untraceable(at)
            return target(*args, **kwargs)
        reason = "it has no lowering"
        if lowering and any(isinstance(x, torch.Tensor) for x in given):
            reason = "Mortise lacks the dtype of an argument"
        elif lowering:
            try:
                result = lowering(*args, **self._keywords(node, kwargs))
            except Unsupported as declined:
                reason = str(declined)
            else:
                self._place.on_device[_name_of(target)] += 1
                return result
        if is_tracing:
            raise Untraceable(at)
        if not (self._fallback and self._place.fallback):
            raise NotImplementedError(
                f"{_name_of(target)} cannot run on {self._place.device.name}, and "
                f"falling back to PyTorch is forbidden: {reason}"
            )
        self._place.in_torch[_name_of(target)] += 1
        return self._in_torch(target, args, kwargs)

    def _keywords(self, node: Node, kwargs: Any) -> dict[str, Any]:
        keywords = dict(kwargs)
        if any(argument.name == "device" for argument in node.target._schema.arguments):
            keywords["device"] = self._place
        if draws(node) and traced_tensors(node)[0].device.type == "cpu":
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
