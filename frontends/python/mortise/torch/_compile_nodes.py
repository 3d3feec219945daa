"""What can be known of a traced graph of ATen ops before it is called."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate

from ._layout import is_dense, outermost_first
from ._lowerings import GRAPH_LOWERINGS, LOWERINGS

aten = torch.ops.aten

WRITE = aten.copy_.default
"""The op with which AOTAutograd ends a graph, for each input that it changes."""

# These depend on where in its storage each element of their first argument lies.
_READ_LAYOUT = (
    aten.as_strided.default,
    aten.as_strided_scatter.default,
    aten.sym_stride.int,
    aten.sym_storage_offset.default,
)
# A backward graph is cut into at most this many stages, each of which frees at least
# this much of what was saved.
_MOST_CUTS, _LEAST_FREED = 8, 128 << 20


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(nest, found.append)
    return found


def traced_tensors(node: Node) -> list[torch.Tensor]:
    return [x for x in leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]


def devices_of(module: GraphModule) -> set[torch.device]:
    return {x.device for node in module.graph.nodes for x in traced_tensors(node)}


def _traced_order(node: Node) -> list[int]:
    """The axes of the node's tensor, from outermost to innermost as it was traced."""

    def magnitude(stride: Any) -> int:
        if isinstance(stride, int):
            return stride
        # The order holds for all sizes, so any large ones will tell it.
        formula = stride.node.expr
        return int(formula.subs(dict.fromkeys(formula.free_symbols, 1 << 20)))

    return outermost_first([magnitude(each) for each in node.meta["val"].stride()])


def _traced_bytes(node: Node) -> int:
    """With the sizes of the first call, and 0 for one that depends on the data."""
    return sum(
        x.itemsize
        * math.prod(n if isinstance(n, int) else n.node.hint or 0 for n in x.shape)
        for x in traced_tensors(node)
    )


def _is_irregular(traced: torch.Tensor) -> bool:
    """Whether a tensor of known sizes has gaps, repeats or an offset in its storage."""
    offset, shape, strides = traced.storage_offset(), traced.shape, traced.stride()
    if not all(isinstance(n, int) for n in (offset, *shape, *strides)) or 0 in shape:
        return False
    return bool(offset) or not is_dense(shape, strides)


def viewed(node: Node) -> Node | None:
    """The node of which this one is a view, if any."""
    source = node.args[0] if node.op == "call_function" and node.args else None
    if not isinstance(source, Node):
        return None
    is_part = node.target is operator.getitem and viewed(source)
    return source if is_part or getattr(node.target, "is_view", False) else None


def chain(node: Node | None) -> Iterator[Node]:
    """The node, and what it is a view of, down to the one that owns the storage."""
    while node is not None:
        yield node
        node = viewed(node)


def owner(node: Node) -> Node:
    return list(chain(node))[-1]


def draws(node: Node) -> bool:
    is_seeded = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_seeded and "attention" not in node.target._schema.name


def operands_of(node: Node) -> list[Node]:
    """The nodes whose values it reads. A write does not read its target."""
    return [node.args[1]] if node.target is WRITE else list(node.all_input_nodes)


def _lowering_of(node: Node) -> Callable[..., Any] | None:
    is_attention = (
        node.target is aten._scaled_dot_product_flash_attention_for_cpu.default
    )
    if is_attention and any(user.args[1] == 1 and user.users for user in node.users):
        return None  # The program reads the log-sums, which Attention lacks.
    return GRAPH_LOWERINGS.get(node.target) or LOWERINGS.get(node.target)


def _scheduled(calls: list[Node]) -> list[Node]:
    """The calls, with some moved up so that the graph can be split at little cost.

    An op's outputs are unpacked at once, so that no tuple passes between stages. The
    number in an input is read first of all. An input is written as soon as it can be,
    which is in the stage that may overwrite it.
    """
    keys = {node: (at, 0) for at, node in enumerate(calls)}
    for node in calls:
        first = node.args[0] if node.args and isinstance(node.args[0], Node) else None
        if node.target is operator.getitem and first in keys:
            keys[node] = keys[first][0], 1
        elif node.target is aten._local_scalar_dense.default and first not in keys:
            keys[node] = -1, 0
        elif node.target is WRITE and first and node.args[1] in keys:
            earlier = {*first.users, node.args[1]} - {node}
            keys[node] = max(keys[each][0] for each in earlier if each in keys), 2
    return sorted(calls, key=keys.__getitem__)


class Nodes:
    """The outputs from `first_saved` on are for the backward graph, and not results."""

    def __init__(self, module: GraphModule, first_saved: int | None) -> None:
        self.module = module
        *nodes, output = module.graph.nodes
        self.placeholders = [node for node in nodes if node.op == "placeholder"]
        self.attributes = [node for node in nodes if node.op == "get_attr"]
        calls = [node for node in nodes if node.op == "call_function"]
        self.targets: dict[Node, Node] = {}
        """For each write, the input that it changes."""
        for node in calls:
            if node.target is WRITE and node.args[0].op == "placeholder":
                self.targets[node] = node.args[0]
            elif getattr(getattr(node.target, "_schema", None), "is_mutable", False):
                raise NotImplementedError(
                    f"{node.target} writes to a tensor in a graph"
                )
        self.results = [
            self.targets.get(x, x) if isinstance(x, Node) else x
            for x in output.args[0][:first_saved]
        ]
        for write in self.targets:
            write.replace_all_uses_with(write.args[1])
        self.saved = list(output.args[0][len(self.results) :])
        self.calls = _scheduled(calls)
        self.lowerings = {node: _lowering_of(node) for node in calls}

        self.strided = {
            owner(node.args[0]) for node in calls if node.target in _READ_LAYOUT
        }
        """The owners of the storages that are read by stride."""
        owners = {owner(x) for x in self.results if isinstance(x, Node)}
        self.returned = {
            node for node in owners if isinstance(node.meta.get("val"), torch.Tensor)
        }
        """The tensors from which PyTorch makes the results."""
        self.irregular = {n for n in self.returned if _is_irregular(n.meta["val"])}
        self.orders = {
            node: _traced_order(node)
            for node in self.strided | self.returned | {*self.targets.values()}
            if isinstance(node.meta.get("val"), torch.Tensor)
        }
        """For the tensors that must have the layout that was traced."""
        self.last_uses: dict[Node, int] = {}
        """The position of the last call that reads each node, or else of its own."""
        for at, node in enumerate(self.calls):
            self.last_uses |= dict.fromkeys([node, *operands_of(node)], at)

    def next_boundary(self, at: int) -> int:
        """The first position after `at` at which a stage may begin."""
        at += 1
        while at < len(self.calls) and self.calls[at].target is operator.getitem:
            at += 1
        return at

    def cuts_that_free_memory(self) -> list[int]:
        """Where to cut a backward graph, since a call holds its inputs to its end.

        Without cuts, all that was saved and all the gradients would be alive at once.
        """
        freed = [0] * len(self.calls)
        for node in self.placeholders:
            if node in self.last_uses and not node.name.startswith("primals"):
                freed[self.last_uses[node]] += _traced_bytes(node)
        left = sum(freed)
        enough, cuts, since = max(left // _MOST_CUTS, _LEAST_FREED), [], 0
        for at, size in enumerate(freed):
            since, left = since + size, left - size
            if since >= enough and left >= enough // 2:
                cuts.append(self.next_boundary(at))
                since = 0
        return cuts
