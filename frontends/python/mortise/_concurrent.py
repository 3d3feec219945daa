"""Runs calls side by side, since each waits for a store."""

import os
import resource
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from . import _native

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# As many as a store has requests in flight.
_MOST_THREADS = 128

# What to allow for each thread out of a limit of the process. About half of
# each limit is then left for the stores and for the program. A thread's stack
# and heap take 72 MiB of address space.
_SHARES = {
    resource.RLIMIT_NOFILE: 8,
    resource.RLIMIT_NPROC: 4,
    resource.RLIMIT_AS: 256 << 20,
    resource.RLIMIT_DATA: 32 << 20,
}


def _count_open_descriptors() -> int:
    try:
        return len(os.listdir("/proc/self/fd"))
    except OSError:  # The system has no /proc, or no descriptor is left.
        return 0


def _count_allowed_threads() -> int:
    most = _MOST_THREADS
    for which, share in _SHARES.items():
        limit, _ = resource.getrlimit(which)
        if limit == resource.RLIM_INFINITY:
            continue
        if which == resource.RLIMIT_NOFILE:
            limit -= _count_open_descriptors()
        most = min(most, limit // share)
    return most


def run_each(
    function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> list[_Result]:
    """Gives the results in order. A failure, or Ctrl-C, cancels the other calls."""
    if len(items) < 2:
        return [function(item) for item in items]
    results: list[_Result | None] = [None] * len(items)
    failures: list[BaseException] = []
    waiting = list(reversed(range(len(items))))
    stop = bytearray(1)

    def work() -> None:
        _native.stop_when(stop)
        while not stop[0]:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = function(items[index])
            except BaseException as failure:  # noqa: BLE001 - Raised again below.
                failures.append(failure)
                stop[0] = 1

    most = _count_allowed_threads()
    threads: list[threading.Thread] = []
    try:
        while waiting and not stop[0] and len(threads) < most:
            thread = threading.Thread(target=work, name="mortise")
            try:
                thread.start()
            except RuntimeError:  # The process may have no more threads.
                break
            threads.append(thread)
        if not threads:
            return [function(item) for item in items]
        for thread in threads:
            thread.join()
    finally:
        stop[0] = 1
        for thread in threads:
            thread.join()
    if failures:
        raise failures[0]
    return cast(list[_Result], results)
