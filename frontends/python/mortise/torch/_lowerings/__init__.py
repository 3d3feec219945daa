"""The one table of lowerings from PyTorch's ATen ops to Mortise's ops.

The eager device and torch.compile both work from it. table.py says what an entry is;
checks, layouts, formulas and promotion are what entries are written with; and each of
the other modules is a family of ops.

A lowering honours each argument or raises Unsupported, and PyTorch's CPU then runs the
op. So a lowering declines bad arguments too, and the user gets PyTorch's own error.
"""

from . import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    convolutions,
    decomposed,
    draws,
    factories,
    graphs,
    indexing,
    logic,
    losses,
    norms,
    pools,
    products,
    rearranging,
    recurrent,
    reductions,
    resizing,
    views,
    volume_pools,
)
from .table import COMPOSITES, DECOMPOSED, GRAPH_DECOMPOSED, GRAPH_LOWERINGS, LOWERINGS

__all__ = [
    "COMPOSITES",
    "DECOMPOSED",
    "GRAPH_DECOMPOSED",
    "GRAPH_LOWERINGS",
    "LOWERINGS",
]
