"""Python exits while daemon threads are inside Mortise."""

import os
import subprocess
import sys

import pytest
from pytest_setup import BUILD

# The main thread leaves 2 ms into the other's first call. The first exit handler, which
# runs last, sleeps after the libraries' destructors, so that thread has time to crash.
PROGRAM = """
import ctypes, os, sys, threading, time
libc = ctypes.CDLL(None)
getattr(libc, "__cxa_atexit")(libc.usleep, ctypes.c_void_p(50_000), None)
{in_main}
ready = threading.Event()

def work():
    try:
        import mortise
        {setup}
    finally:
        ready.set()
    while True:
        {call}

thread = threading.Thread(target=work, daemon=True)
thread.start()
ready.wait()
time.sleep(0.002)
sys.exit(7 if thread.is_alive() else 1)
"""


def exits_cleanly(setup, call, in_main="import mortise"):
    caches = {
        "POCL_CACHE_DIR": str(BUILD / "tests/pocl-cache"),
        "MORTISE_OPENCL_CACHE": str(BUILD / "tests/opencl-cache"),
    }
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(in_main=in_main, setup=setup, call=call)],
        env=caches | dict(os.environ),
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert (ended.returncode, ended.stderr) == (7, "")


def ones(device, shape):
    return (
        f"d = mortise.Device('{device}'); "
        f"x = d.run('Fill', shape={shape}, dtype='float32', value=1.0)"
    )


@pytest.mark.parametrize("op", ["MatMul", "Conv2D"])
@pytest.mark.parametrize("in_main", ["import mortise", ""])
def test_during_the_first_op_of_onednn(op, in_main):
    exits_cleanly(ones("cpu:0", [32] * 4), f"d.run('{op}', x, x)", in_main)


def test_during_the_first_product_of_opencl():
    exits_cleanly(ones("opencl:0", [64, 64]), "d.run('MatMul', x, x).numpy()")


def test_during_file_calls(root):
    write = f"mortise.write_bytes('{root}/f', bytes(1 << 20))"
    exits_cleanly("pass", f"{write}; mortise.copy('{root}/f', '{root}/g')")
