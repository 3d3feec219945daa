"""The host's read-ahead over real plugins of revision 1, whose reads sleep."""

import os
import random
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import mortise
import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MORTISE_BUILD") or ROOT / "build/release")
SLOW = BUILD / "tests/plugins/slow.so"
V1 = ROOT / "tests/abi/v1"
KIB, MIB = 1 << 10, 1 << 20
PINNED_READS, FORK_SAFE = 1 << 35, 1 << 38
CONTENT = random.Random(1).randbytes(8_000_000)
DIRECT_CALLS = len(CONTENT) // (8 * KIB)

# The frozen plugin, with a delay before its read_at and no other change.
DELAYED = """
#define mortise_plugin_v1 frozen_plugin
#include "filesystem.c"
#undef mortise_plugin_v1
#include <unistd.h>
static mortise_code Delayed(mortise_call* call, mortise_reader* reader,
                            uint64_t offset, void* data, uint64_t size, uint64_t* count) {
  usleep(6000);
  return ReadAt(call, reader, offset, data, size, count);
}
const mortise_plugin* mortise_plugin_v1(void) {
  static mortise_fs_table table;
  static mortise_offer offer;
  static mortise_plugin plugin;
  table = kTable, offer = kOffer, plugin = kPlugin;
  table.read_at = Delayed, offer.table = &table, plugin.offers = &offer;
  return &plugin;
}
"""

in_and_out = pytest.mark.parametrize("isolate", [False, True])


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    path = tmp_path_factory.mktemp("slow") / "file"
    path.write_bytes(CONTENT)
    return f"slow://{path}"


@pytest.fixture(scope="module")
def delayed(tmp_path_factory):
    plugin = tmp_path_factory.mktemp("frozen") / "frozen.so"
    flags = ["-shared", "-fPIC", f"-I{V1}", f"-I{V1}/include", "-o", plugin]
    subprocess.run(["cc", *flags, "-xc", "-"], input=DELAYED, text=True, check=True)
    return plugin


def slow(delay_us=6000, **options):
    return mortise.FileSystem(plugins=SLOW, delay_us=delay_us, **options)


def await_count(files, name):
    for _ in range(6000):
        if files.counters().get(name):
            return
        time.sleep(0.01)
    pytest.fail(f"no {name} in {files.counters()}")


def read_to(file, end):
    """Reads in small pieces, and checks them."""
    while (at := file.tell()) < end:
        assert file.read(8 * KIB) == CONTENT[at : at + 8 * KIB]


def run_script(script, *arguments):
    """Runs a program in which `file` has a fetch that stalls for an hour."""
    start = f"""
import mortise, os, signal, sys, time
files = mortise.FileSystem(plugins={str(SLOW)!r}, delay_us=6000, stall_at={3 * MIB},
                           stall_ms=3_600_000, claims={PINNED_READS},
                           isolate="isolate" in sys.argv)
file = files.open(sys.argv[1], "rb", buffering=0, access="sequential")
for _ in range(2):
    file.read(8192)
file.read({MIB})
while not files.counters().get("slow.stalls"):
    time.sleep(0.01)
"""
    command = [sys.executable, "-c", start + script, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False
    )


@in_and_out
def test_the_frozen_plugin_is_read_by_lines_in_few_calls(delayed, isolate):
    files = mortise.FileSystem(plugins=delayed, isolate=isolate, validate=True)
    with files.open("frozen:///file", "wb") as file:
        file.write(CONTENT)
    with files.open("frozen:///file", "rb") as file:
        assert b"".join(file) == CONTENT
    counters = files.counters()
    assert counters["frozen.read_ahead.used"] > 0.95 * len(CONTENT)
    assert counters["frozen.read_ahead.calls"] < DIRECT_CALLS / 3


def test_the_option_switches_it_off(uri):
    files = slow(1000, host_read_ahead_mib=0)
    with files.open(uri, "rb", buffering=0) as file:
        read_to(file, 160 * KIB)
    assert files.counters() == {"slow.calls": 20, "slow.bytes": 160 * KIB}


def test_the_tool_gives_the_same_bytes(uri, tmp_path):
    tool = [BUILD / "bin/mortise", f"--dso={SLOW}", "-o", "delay_us=6000"]
    assert subprocess.check_output([*tool, "cat", uri]) == CONTENT
    subprocess.run([*tool, "cp", uri, tmp_path / "copy"], check=True)
    assert (tmp_path / "copy").read_bytes() == CONTENT


def test_a_bundle_is_read_ahead_once_in_its_archives_store(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("entry", CONTENT)
    files = slow()
    with files.open(f"bundle://slow://{tmp_path}/a.zip!/entry", "rb") as file:
        assert b"".join(file) == CONTENT
    counters = files.counters()
    assert counters["slow.calls"] < DIRECT_CALLS / 3
    assert "bundle.read_ahead.calls" not in counters


def test_a_fetch_may_call_back_into_the_host(tmp_path):
    """limited:// reads through the host, and the throttle makes it slow."""
    (tmp_path / "file").write_bytes(CONTENT)
    files = mortise.FileSystem(
        {"file:requests_per_second": 200}, plugins=BUILD / "tests/plugins/limited.so"
    )
    with files.open(f"limited://{tmp_path}/file", "rb") as file:
        assert b"".join(file) == CONTENT
    assert files.counters()["limited.read_ahead.used"] > len(CONTENT) / 2


def test_a_seed_gives_the_same_faults_with_it_and_without(uri):
    def failures(budget):
        options = {"fault_rate": 0.1, "fault_operations": "read_at"}
        files = slow(500, host_read_ahead_mib=budget, **options)
        failed = []
        with files.open(uri, "rb", buffering=0) as file:
            for index in range(100):
                try:
                    file.read(8 * KIB)
                except OSError:
                    failed.append(index)
        assert ("slow.read_ahead.calls" in files.counters()) == bool(budget)
        return failed

    assert failures(128) == failures(0) != []


def test_a_cancelled_fetch_that_lingers_does_not_end_an_isolated_plugin(uri):
    files = slow(stall_at=3 * MIB, stall_ms=1300, claims=PINNED_READS, isolate=True)
    with files.open(uri, "rb", buffering=0, access="sequential") as file:
        read_to(file, 16 * KIB)
        file.read(MIB)
        await_count(files, "slow.stalls")
        file.seek(0)
        read_to(file, 8 * KIB)
        await_count(files, "slow.stalls_ended")
        # A new process could not open this file again, since it has no version.
        read_to(file, 16 * KIB)


def test_a_host_is_released_though_a_fetch_lingers(uri):
    files = slow(stall_at=3 * MIB, stall_ms=1200, claims=PINNED_READS)
    before = len(os.listdir("/proc/self/fd"))
    with files.open(uri, "rb", buffering=0, access="sequential") as file:
        read_to(file, 16 * KIB)
        file.read(MIB)
        await_count(files, "slow.stalls")
    del files, file
    # The plugin's reader is released once its call has returned.
    for _ in range(6000):
        if len(os.listdir("/proc/self/fd")) <= before:
            return
        time.sleep(0.01)
    pytest.fail("the plugin's file is still open")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("claims", [0, FORK_SAFE])
def test_a_fork_with_fetches_in_flight(uri, claims):
    files = slow(claims=claims)
    with files.open(uri, "rb", buffering=0) as file:
        read_to(file, MIB)
        if (child := os.fork()) == 0:
            status = 1
            try:
                signal.alarm(120)
                if claims:
                    read_to(file, 3 * MIB)
                else:
                    with pytest.raises(OSError, match="before fork"):
                        file.read(1)
                file.close()
                status = 0
            finally:
                os._exit(status)
        read_to(file, 3 * MIB)
    assert os.waitpid(child, 0)[1] == 0


def test_ctrl_c_ends_the_wait_for_a_plugin_that_ignores_it(uri):
    script = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
try:
    file.read(3 << 20)
except KeyboardInterrupt:
    file.close()
    print("interrupted", flush=True)
os._exit(0)
"""
    ended = run_script(script, uri)
    assert (ended.returncode, ended.stdout) == (0, "interrupted\n"), ended.stderr


def test_a_program_exits_though_a_fetch_never_returns(uri):
    with ThreadPoolExecutor() as pool:
        manners = ["in process", "isolate"]
        for ended in pool.map(partial(run_script, "sys.exit(3)", uri), manners):
            assert (ended.returncode, ended.stderr) == (3, "")
