"""Keeps PyTorch's idle threads from taking the cores on which a device computes.

With LLVM's or Intel's OpenMP, they spin for 200 ms after each of PyTorch's own ops, such
as an optimiser's step. GNU's stop by themselves within a few milliseconds.
"""

import ctypes
import functools

import torch

_PAUSE_SOFT = 1
_SPIN_FOR_EVER = 2**31 - 1


@functools.cache
def _runtime() -> ctypes.PyDLL | None:
    """PyTorch's OpenMP, if it is one of those two."""
    library = ctypes.PyDLL(torch._C.__file__)  # Its dependencies are searched too.
    names = ("kmp_get_blocktime", "omp_pause_resource_all")
    return library if all(hasattr(library, name) for name in names) else None


def rest_idle_threads() -> None:
    """They sleep now instead of later, and PyTorch's next op wakes them as usual.

    Threads that the program has told to spin for ever are left to do so.
    """
    runtime = _runtime()
    if runtime and 0 < runtime.kmp_get_blocktime() < _SPIN_FOR_EVER:
        runtime.omp_pause_resource_all(_PAUSE_SOFT)
