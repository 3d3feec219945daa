"""The file operations, their errors, and their settings."""

import errno
import io
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import mortise
import pytest
from gate import Gate


def test_a_tree_is_made_listed_copied_moved_and_removed(root, tmp_path):
    mortise.makedirs(f"{root}/a/b")
    mortise.mkdir(f"{root}/empty")
    mortise.write_bytes(f"{root}/a/b/100% é?#.txt", b"hello")
    entry = mortise.stat(f"{root}/a/b/100% é?#.txt")
    assert (
        (entry.kind, entry.size) == ("file", 5) and entry.modified_ns and entry.version
    )
    assert mortise.scandir(f"{root}/a/b")[0].version == entry.version
    assert mortise.listdir(root) == ["a", "empty"]
    assert sorted((e.name, e.kind) for e in mortise.walk(f"{root}/a")) == [
        ("b", "directory"),
        ("b/100% é?#.txt", "file"),
    ]
    assert mortise.glob(f"{root}/**/*.txt") == [entry.name]
    mortise.copy(f"{root}/a", tmp_path / "copy", recursive=True)
    assert (tmp_path / "copy/b/100% é?#.txt").read_bytes() == b"hello"
    mortise.move(entry.name, f"{root}/moved")
    mortise.write_bytes(f"{root}/other", b"other")
    mortise.copy(f"{root}/other", f"{root}/moved", skip_existing=True)
    assert mortise.read_ranges(f"{root}/moved", [(3, 9), (0, 2)]) == [b"lo", b"he"]
    mortise.remove(f"{root}/other")
    mortise.rmdir(f"{root}/empty")
    mortise.rmtree(f"{root}/a")
    assert mortise.listdir(root) == ["moved"]
    assert mortise.exists(f"{root}/moved") and not mortise.exists(entry.name)


def test_names_that_are_not_utf8_and_symlinks(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    mortise.write_bytes(tmp_path / name, b"x")
    (tmp_path / "link").symlink_to(name)
    assert mortise.listdir(tmp_path) == sorted(os.listdir(tmp_path)) == [name, "link"]
    assert mortise.stat(tmp_path / "link").kind == "file"
    assert mortise.stat(tmp_path / "link", follow_symlinks=False).kind == "symlink"


@pytest.mark.parametrize(
    "function, name, kind, number, code, reason",
    [
        (mortise.open, "no", FileNotFoundError, errno.ENOENT, "NOT_FOUND", None),
        (mortise.mkdir, "d", FileExistsError, errno.EEXIST, "ALREADY_EXISTS", None),
        (mortise.open, "d", IsADirectoryError, errno.EISDIR, None, "IS_A_DIRECTORY"),
        (mortise.listdir, "d/f", NotADirectoryError, 20, None, "NOT_A_DIRECTORY"),
        (mortise.rmdir, "d", OSError, errno.ENOTEMPTY, None, "NOT_EMPTY"),
    ],
)
def test_errors_are_the_built_in_ones(root, function, name, kind, number, code, reason):
    mortise.mkdir(f"{root}/d")
    mortise.write_bytes(f"{root}/d/f", b"")
    with pytest.raises(kind) as caught:
        function(f"{root}/{name}")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert type(error) is kind and error.errno == number
        assert (error.code, error.reason) == (code or "FAILED_PRECONDITION", reason)
        assert f"{root}/{name}" in str(error)


@pytest.mark.parametrize("scheme", ["file", "mem", "s3", "gs", "az"])
def test_a_name_that_is_too_long_has_its_errno(tmp_path, scheme):
    length = 100_000 if scheme == "mem" else 1025  # Only the host limits mem.
    files = mortise.FileSystem(
        {"az:account": "a"}
    )  # Each refuses it without a request.
    uri = f"{scheme}://{tmp_path if scheme == 'file' else 'bucket'}/{'x' * length}"
    for call in (
        files.stat,
        files.open,
        files.mkdir,
        files.remove,
        files.listdir,
        lambda uri: files.write_bytes(uri, b""),
    ):
        with pytest.raises(OSError) as caught:
            call(uri)
        assert caught.value.errno == errno.ENAMETOOLONG


def test_a_refusal_is_a_permission_error_and_never_a_no(s3):
    files = mortise.FileSystem(
        {"s3:access_key_id": "x", "s3:secret_access_key": "wrong"}
    )
    for function in (files.read_bytes, files.exists):
        with pytest.raises(PermissionError) as caught:
            function(f"{s3}/f")
        assert caught.value.details["http_status"] == "403"


def test_bad_input_names_its_cause(tmp_path, hello):
    with pytest.raises(ValueError, match="part_mib") as caught:
        mortise.FileSystem({"s3:part_mb": 8})
    assert caught.value.code == "INVALID_ARGUMENT"
    with pytest.raises(TypeError, match="endpoint"):
        mortise.FileSystem(endpoint=["a"])
    with pytest.raises(ValueError, match="timeout"):
        mortise.FileSystem(timeout=0)
    with pytest.raises(FileNotFoundError, match="missing.so"):
        mortise.FileSystem(plugins=tmp_path / "missing.so")
    with pytest.raises(ValueError, match="NUL"):
        mortise.stat(f"{tmp_path}/a\0b")
    with pytest.raises((OSError, ValueError), match="tape") as caught:
        mortise.exists("tape://lab/x")
    with pytest.raises(io.UnsupportedOperation, match="write"):
        mortise.FileSystem(plugins=hello).open("hello:///hello.txt", "w")
    with pytest.raises(FileNotFoundError, match="No such file"):
        mortise.stat(f"{tmp_path}{'/long' * 500}")


def test_a_broken_plugin_that_is_found_is_only_a_warning(tmp_path, monkeypatch):
    (tmp_path / "broken.so").write_text("not a library")
    monkeypatch.setenv("MORTISE_PLUGIN_PATH", str(tmp_path))
    with pytest.warns(RuntimeWarning, match="broken.so"):
        assert "s3" in mortise.FileSystem().schemes()


def test_a_call_that_outlasts_the_timeout_is_a_timeout_error():
    with Gate() as gate, pytest.raises(TimeoutError) as caught:
        mortise.FileSystem(timeout=0.2).read_bytes(f"{gate.url}/f")
    assert caught.value.code == "DEADLINE_EXCEEDED"


def interrupt_when_connected(gate, count=1):
    def wait():
        for _ in range(count):
            gate.connected.acquire()
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait).start()


@pytest.mark.parametrize("isolate", [False, True])
def test_ctrl_c_interrupts_a_call_that_waits(tmp_path, isolate):
    # The signal comes from a thread, which can run only if the GIL is released.
    files = mortise.FileSystem(isolate=isolate, stall_timeout_ms=10**7)
    for call in (files.read_bytes, lambda uri: files.copy(uri, tmp_path / "copy")):
        with Gate() as gate, pytest.raises(KeyboardInterrupt):
            interrupt_when_connected(gate)
            call(f"{gate.url}/f")
    assert files.listdir(tmp_path) == []


def test_ctrl_c_interrupts_calls_on_other_threads_that_fsspec_began():
    from mortise.fsspec import MortiseFileSystem

    http = MortiseFileSystem("http", stall_timeout_ms=10**7)
    with Gate() as gate, pytest.raises(KeyboardInterrupt):
        interrupt_when_connected(gate, 8)
        http.cat([f"{gate.url}/{index}" for index in range(8)])
    for thread in threading.enumerate():
        if thread.name == "mortise":
            thread.join()


def test_a_handler_that_returns_lets_the_call_go_on(s3):
    mortise.write_bytes(f"{s3}/f", b"data")
    with Gate(2) as gate:
        files = mortise.FileSystem(endpoint=gate.url)
        # Only the handler's own connection opens the gate.
        seen = []
        old = signal.signal(signal.SIGINT, lambda *_: seen.append(files.exists(s3)))
        try:
            interrupt_when_connected(gate)
            assert files.read_bytes(f"{s3}/f") == b"data"
        finally:
            signal.signal(signal.SIGINT, old)
    assert seen == [True]


def test_threads_share_a_file_and_may_close_it_under_each_other(tmp_path):
    with mortise.open(tmp_path / "f", "wb", 0) as file, ThreadPoolExecutor(4) as pool:
        list(pool.map(file.write, [bytes([n]) * 1000 for n in range(200)]))
    file = mortise.open(tmp_path / "f", "rb", 0)

    def read(index):
        if index == 150:
            file.close()
        try:
            return file.read(1000)
        except ValueError:
            return None

    with ThreadPoolExecutor(4) as pool:
        blocks = [block for block in pool.map(read, range(200)) if block]
    assert len(set(blocks)) == len(blocks) > 100
    assert all(block == block[:1] * 1000 for block in blocks)
