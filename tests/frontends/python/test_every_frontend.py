"""The tool, Python and a mount agree, even on a plugin from outside the tree."""

import contextlib
import errno
import os
import subprocess
import sys
import time

import mortise
import pytest
from pytest_setup import BUILD, lacking

URI, TEXT = "hello:///hello.txt", b"Hello from a plugin!\n"
TOOL = BUILD / "bin/mortise"


def test_the_tool_and_python_serve_the_same_bytes(hello, monkeypatch):
    monkeypatch.setenv("MORTISE_PLUGIN_PATH", str(hello.parent))
    assert subprocess.check_output([TOOL, "cat", URI]) == TEXT
    code = f"""
import sys, fsspec, pandas, mortise, mortise.fsspec, mortise.pyarrow
out = sys.stdout.buffer
out.write(mortise.open({URI!r}, "rb").read())
out.write(fsspec.open({URI!r}).open().read())
out.write(mortise.pyarrow.filesystem("hello").open_input_file("/hello.txt").read())
out.write(pandas.read_csv({URI!r}).columns[0].encode() + b"\\n")
"""
    assert subprocess.check_output([sys.executable, "-c", code]) == TEXT * 4


@contextlib.contextmanager
def mounted(uri, folder, *flags):
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        lacking("a mount needs /dev/fuse")
    with subprocess.Popen([TOOL, "mount", *flags, uri, folder]) as mount:
        try:
            while not folder.is_mount():
                assert mount.poll() is None
                time.sleep(0.01)
            yield
        finally:
            mount.terminate()
    assert not folder.is_mount()


def test_a_mount_serves_them_too(hello, monkeypatch, tmp_path):
    monkeypatch.setenv("MORTISE_PLUGIN_PATH", str(hello.parent))
    with mounted("hello:///", tmp_path, "--read-only"):
        assert (tmp_path / "hello.txt").read_bytes() == TEXT


@pytest.mark.parametrize("scheme", ["file", "s3"])
def test_a_mount_and_python_give_one_errno_for_a_long_name(s3, tmp_path, scheme):
    uri, folder = s3 if scheme == "s3" else tmp_path / "store", tmp_path / "mount"
    mortise.makedirs(uri)
    folder.mkdir()
    name = "x" * 1000  # The kernel takes it, and the key is then too long.
    with mounted(uri, folder):
        for opener, path in ((open, folder / name), (mortise.open, f"{uri}/{name}")):
            with pytest.raises(OSError) as caught:
                opener(path, "w")
            assert caught.value.errno == errno.ENAMETOOLONG
