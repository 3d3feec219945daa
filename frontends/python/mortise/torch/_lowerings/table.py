"""The tables, which each family of lowerings fills as it is imported."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Overload = Any
"""One overload of an ATen op, such as `torch.ops.aten.add.Tensor`."""
Table = dict[Overload, Callable[..., Any]]
_Function = TypeVar("_Function", bound=Callable[..., Any])

aten = torch.ops.aten

LOWERINGS: Table = {}
"""Functions from Values to Values, with the op's own arguments and defaults.

None of them writes to an argument. An op that takes no tensor gets its Place as
`device`. A result may be any view: a caller that needs one without gaps or repeats
makes it dense in its `order`, which is the layout that PyTorch's CPU gives.
"""

GRAPH_LOWERINGS: Table = {}
"""Lowerings for torch.compile alone. The eager device has these ops from PyTorch."""

DECOMPOSED: Table = {}
"""Functions on PyTorch's tensors that make an op of other ATen ops."""

GRAPH_DECOMPOSED: Table = {}
"""Like DECOMPOSED, for the ops that PyTorch itself makes of others in eager mode."""

COMPOSITES: Table = {}
"""Like DECOMPOSED, but they replace a composite of PyTorch's, above autograd."""


def lowers(
    *ops: Overload, table: Table = LOWERINGS
) -> Callable[[_Function], _Function]:
    """Enters the decorated function in a table, for each of `ops`."""

    def enter(function: _Function) -> _Function:
        for op in ops:
            assert op not in table, op
            table[op] = function
        return function

    return enter
