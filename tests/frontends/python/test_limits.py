"""Bulk calls within the limits of the process."""

import subprocess
import sys
import threading

import pytest
from mortise._concurrent import run_each

# Takes some descriptors, and prints how many threads a bulk call then ran on.
HOLDING_DESCRIPTORS = """
import os, resource, sys, threading, time
from mortise._concurrent import run_each

def hold_open(_):
    with open(os.devnull):
        time.sleep(0.01)
    return threading.current_thread()

resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[1]),) * 2)
held = [os.open(os.devnull, os.O_RDONLY) for _ in range(int(sys.argv[2]))]
print(len(set(run_each(hold_open, range(128)))))
"""


@pytest.mark.parametrize(("limit", "held"), [(48, 0), (1024, 976)])
def test_bulk_calls_keep_no_more_files_open_than_are_spare(limit, held):
    # In this process, the stores of other tests still hold sockets.
    threads = subprocess.check_output(
        [sys.executable, "-c", HOLDING_DESCRIPTORS, str(limit), str(held)], timeout=120
    )
    assert 1 < int(threads) <= (limit - held) // 8


def test_bulk_calls_run_on_the_caller_if_no_thread_can_start():
    before = threading.stack_size(1 << 60)  # No process can map such a stack.
    try:
        threads = run_each(lambda _: threading.current_thread(), range(3))
    finally:
        threading.stack_size(before)
    assert threads == [threading.current_thread()] * 3
