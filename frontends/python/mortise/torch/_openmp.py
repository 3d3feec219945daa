"""Keeps PyTorch's idle threads from taking the cores on which a device computes.

With LLVM's or Intel's OpenMP, they spin for 200 ms after each of PyTorch's own ops, such
as an optimiser's step. GNU's stop by themselves within a few milliseconds.
"""

import ctypes
import functools

import torch

_SPIN_FOR_EVER = 2**31 - 1


@functools.cache
def _runtime() -> ctypes.CDLL | None:
    """PyTorch's OpenMP, if it is one of those two."""
    library = ctypes.CDLL(torch._C.__file__)  # Its dependencies are searched too.
    names = ("kmp_get_blocktime", "kmp_set_blocktime", "GOMP_parallel")
    return library if all(hasattr(library, name) for name in names) else None


def rest_idle_threads() -> None:
    """They sleep now instead of later, and PyTorch's next op wakes them as usual.

    It takes about 0.1 ms. Threads that the program has told to spin for ever go on.
    """
    runtime, count = _runtime(), torch.get_num_threads()
    if (
        runtime
        and count > 1
        and 0 < (spin := runtime.kmp_get_blocktime()) < _SPIN_FOR_EVER
    ):
        # A thread learns how long to spin when it ends some work, so each is given a
        # function that does nothing. The setting is this thread's own.
        try:
            runtime.kmp_set_blocktime(0)
            runtime.GOMP_parallel(runtime.getpid, None, count, 0)
        finally:
            runtime.kmp_set_blocktime(spin)
