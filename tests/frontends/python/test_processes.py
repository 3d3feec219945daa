"""Pickling, fork and spawn."""

import multiprocessing
import os
import random
import subprocess
import sys

import mortise
import mortise.pyarrow
import pytest
from gate import Gate
from mortise.fsspec import MortiseFileSystem

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def in_forked_children(function, count=1):
    """Gives what function(index) returns in each, with nothing pickled going in."""
    context = multiprocessing.get_context("fork")
    answers = context.Queue()

    def answer(index):
        try:
            answers.put((index, function(index)))
        except OSError as error:
            answers.put((index, error))

    children = [context.Process(target=answer, args=[n]) for n in range(count)]
    for child in children:
        child.start()
    results = dict(answers.get(timeout=120) for _ in children)
    for child in children:
        child.join()
        assert child.exitcode == 0
    return [results[index] for index in range(count)]


def test_eight_forked_workers_read_s3_through_what_their_parent_used(s3):
    shards = [random.Random(index).randbytes(1 << 20) for index in range(8)]
    files, spec = mortise.FileSystem(), MortiseFileSystem("s3")
    arrow = mortise.pyarrow.filesystem("s3")
    for index, shard in enumerate(shards):
        files.write_bytes(f"{s3}/{index}", shard)
    assert spec.cat(f"{s3}/0") == shards[0]
    with files.open(f"{s3}/0", "rb") as inherited:
        assert inherited.read(10) == shards[0][:10]

        def work(index):
            uri = f"{s3}/{index}"
            assert inherited.read() == shards[0][10:]
            assert list(spec.cat([uri, f"{s3}/0"]).values())[-1] == shards[index]
            assert arrow.open_input_file(uri[5:]).read() == shards[index]
            return files.read_bytes(uri)

        assert in_forked_children(work, 8) == shards
        assert inherited.read() == shards[0][10:]


def test_a_child_sees_memory_and_does_not_harm_its_parents_write(root):
    mortise.write_bytes(f"{root}/old", b"old")
    with mortise.open(f"{root}/new", "wb") as file:
        file.write(b"parent")

        def work(_):
            with pytest.raises(OSError, match="fork"):
                file.close()
            return mortise.read_bytes(f"{root}/old")

        assert in_forked_children(work) == [b"old"]
        assert not mortise.exists(f"{root}/new")
    assert mortise.read_bytes(f"{root}/new") == b"parent"


def test_a_plugin_that_is_not_fork_safe_still_serves_a_child(hello):
    files = mortise.FileSystem(plugins=hello)
    text = files.read_bytes("hello:///hello.txt")
    assert in_forked_children(lambda _: files.read_bytes("hello:///hello.txt")) == [
        text
    ]


def test_a_child_opens_devices_of_its_own():
    tensor = mortise.Device().tensor([1.0])

    def work(_):
        with pytest.raises(OSError, match="fork"):
            tensor.numpy()
        return mortise.Device().tensor([2.0]).numpy().tolist()

    assert in_forked_children(work) == [[2.0]]


def test_spawned_workers_get_the_options_and_the_plugins(s3, hello, monkeypatch):
    mortise.write_bytes(f"{s3}/f", b"data")
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    monkeypatch.chdir(hello.parent)
    files = mortise.FileSystem(endpoint=endpoint, plugins="hello.so")
    spec = MortiseFileSystem("s3", endpoint=endpoint)
    monkeypatch.chdir("/")
    with Gate() as nowhere:
        monkeypatch.setenv("AWS_ENDPOINT_URL", nowhere.url)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.map(files.read_bytes, [f"{s3}/f", "hello:///hello.txt"]) == [
                b"data",
                b"Hello from a plugin!\n",
            ]
            assert pool.map(spec.cat_file, [f"{s3}/f"]) == [b"data"]
            assert pool.map(mortise.exists, [str(hello)]) == [True]


def test_a_program_exits_cleanly_with_files_open_and_threads_waiting(tmp_path):
    with Gate() as gate:
        code = f"""
import mortise, sys, threading
def in_daemon(*arguments):
    threading.Thread(target=arguments[0], args=arguments[1:], daemon=True).start()
files = mortise.FileSystem(
    {{"s3:endpoint": "{gate.url}"}}, anonymous=True, stall_timeout_ms=10**7
)
in_daemon(files.read_bytes, "{gate.url}/f")
in_daemon(files.write_bytes, "s3://bucket/f", b"x")
file = mortise.open("{tmp_path}/f", "w")
file.write("whole")
sys.stdin.read()
"""
        with subprocess.Popen(
            [sys.executable, "-c", code], stdin=subprocess.PIPE, stderr=subprocess.PIPE
        ) as child:
            gate.connected.acquire()
            gate.connected.acquire()
            assert child.communicate()[1] == b""
    assert child.returncode == 0 and (tmp_path / "f").read_text() == "whole"
