"""Bulk calls within the limits of the process."""

import resource
import threading
import time

from mortise._concurrent import run_each


def test_bulk_calls_keep_no_more_files_open_than_are_allowed(tmp_path):
    def hold_open(number):
        with open(tmp_path / str(number), "w"):
            time.sleep(0.05)
        return number

    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    with open(tmp_path / "probe", "w") as probe:
        lowest_free = probe.fileno()
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free + 64, before[1]))
    try:
        assert run_each(hold_open, range(128)) == list(range(128))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_bulk_calls_run_on_the_caller_if_no_thread_can_start():
    before = threading.stack_size(1 << 60)  # No process can map such a stack.
    try:
        threads = run_each(lambda _: threading.current_thread(), range(3))
    finally:
        threading.stack_size(before)
    assert threads == [threading.current_thread()] * 3
