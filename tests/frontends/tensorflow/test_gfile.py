"""tf.io.gfile, with TensorFlow's own local filesystem as the oracle."""

import functools
import http.server
import inspect
import os
import random
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mortise.tensorflow
import pytest
import tensorflow as tf
from traffic import requests

gfile = tf.io.gfile
LARGE = random.Random(1).randbytes(1_500_000)


def write(path, content, mode="wb"):
    with gfile.GFile(path, mode) as file:
        file.write(content)


def read(path):
    with gfile.GFile(path, "rb") as file:
        return file.read()


def plant(root):
    for folder in ("", "/dir", "/dir/sub", "/empty"):
        gfile.makedirs(root + folder)
    for name in ("a.txt", "b.txt", "dir/c.txt", "dir/.d", "dir/sub/e é%20+#.txt"):
        write(f"{root}/{name}", f"this is\n{name}")


def tree(root):
    return sorted(
        (top[len(root) :], sorted(folders), {n: read(f"{top}/{n}") for n in files})
        for top, folders, files in gfile.walk(root)
    )


def outcome(step, root):
    def relative(value):
        if isinstance(value, list):
            return sorted(map(relative, value))
        return value.replace(root, "ROOT") if isinstance(value, str) else value

    try:
        return relative(step(root))
    except tf.errors.OpError as error:
        return type(error)


def glob(pattern):
    return lambda r: gfile.glob(f"{r}/{pattern}")


def walk(root, **options):
    return [
        [top, str(sorted(folders)), str(sorted(files))]
        for top, folders, files in gfile.walk(root, **options)
    ]


def walk_errors(root):
    errors = []
    # Given onerror, TensorFlow goes on with a listing that it does not have.
    with pytest.raises(UnboundLocalError):
        walk(root, onerror=errors.append)
    return [type(error).__name__ for error in errors]


PATTERNS = r"""* *.txt ?.txt [a].txt [!a].txt [^a].txt [a-b].* \a.txt */* */*/* d*/ */
    ** **/*.txt dir/.* dir/*/e* dir/sub a.txt dir/ none none/* a.txt/* empty/* [ d*r/c.txt"""

# They run in order, each on what the one before has left.
STEPS = [
    *map(glob, PATTERNS.split()),
    lambda r: gfile.glob([f"{r}/a*", f"{r}/dir/c*"]),
    lambda r: gfile.exists(f"{r}/a.txt"),
    lambda r: gfile.exists(f"{r}/dir"),
    lambda r: gfile.exists(f"{r}/empty/"),
    lambda r: gfile.exists(f"{r}/di"),
    lambda r: gfile.exists(f"{r}/a.txt/below"),
    lambda r: gfile.isdir(f"{r}/a.txt"),
    lambda r: gfile.isdir(f"{r}/dir"),
    lambda r: gfile.isdir(f"{r}/dir/"),
    lambda r: gfile.isdir(f"{r}/none"),
    lambda r: gfile.listdir(r),
    lambda r: gfile.listdir(f"{r}/dir/"),
    lambda r: gfile.listdir(f"{r}/empty"),
    lambda r: gfile.listdir(f"{r}/a.txt"),
    lambda r: gfile.listdir(f"{r}/none"),
    lambda r: walk(r),
    lambda r: walk(f"{r}/dir/", topdown=False),
    lambda r: walk(f"{r}/none"),
    lambda r: walk_errors(f"{r}/none"),
    lambda r: gfile.stat(f"{r}/a.txt").length,
    lambda r: gfile.stat(f"{r}/a.txt").is_directory,
    lambda r: abs(gfile.stat(f"{r}/a.txt").mtime_nsec / 1e9 - time.time()) < 3600,
    lambda r: gfile.stat(f"{r}/dir").is_directory,
    lambda r: gfile.stat(f"{r}/none"),
    lambda r: gfile.join(r, "dir", "c.txt"),
    lambda r: read(f"{r}//dir/./sub/../c.txt"),
    lambda r: read(f"{r}/none"),
    lambda r: read(f"{r}/dir"),
    lambda r: list(gfile.GFile(f"{r}/a.txt")),
    lambda r: tf.io.read_file(f"{r}/a.txt").numpy(),
    lambda r: tf.io.read_file(f"{r}/none"),
    lambda r: tf.io.read_file(f"{r}/dir"),
    lambda r: tf.io.write_file(f"{r}/made/deep/f", "by an op"),
    lambda r: write(f"{r}/nothing", b""),
    lambda r: read(f"{r}/nothing"),
    lambda r: write(f"{r}/dir//untidy", b"x"),
    lambda r: write(f"{r}/dir/", b"x"),
    lambda r: write(f"{r}/a.txt", b" and more", "ab"),
    lambda r: write(f"{r}/appended", b"new", "ab"),
    lambda r: write(f"{r}/b.txt", b"less"),
    lambda r: gfile.mkdir(f"{r}/new"),
    lambda r: gfile.mkdir(f"{r}/new"),
    lambda r: gfile.mkdir(f"{r}/a.txt"),
    lambda r: gfile.makedirs(f"{r}/x/y/z/"),
    lambda r: gfile.makedirs(f"{r}/x/y"),
    lambda r: gfile.makedirs(f"{r}/a.txt"),
    lambda r: gfile.copy(f"{r}/a.txt", f"{r}/copy"),
    lambda r: gfile.copy(f"{r}/b.txt", f"{r}/copy"),
    lambda r: read(f"{r}/copy"),
    lambda r: gfile.copy(f"{r}/b.txt", f"{r}/copy", overwrite=True),
    lambda r: gfile.copy(f"{r}/none", f"{r}/copy", overwrite=True),
    lambda r: gfile.rename(f"{r}/copy", f"{r}/moved"),
    lambda r: gfile.rename(f"{r}/a.txt", f"{r}/moved"),
    lambda r: gfile.rename(f"{r}/appended", f"{r}/moved", overwrite=True),
    lambda r: gfile.rename(f"{r}/moved", f"{r}/moved", overwrite=True),
    lambda r: gfile.rename(f"{r}/moved", f"{r}/./moved", overwrite=True),
    lambda r: gfile.rename(f"{r}/none", f"{r}/other"),
    lambda r: gfile.rename(f"{r}/dir", f"{r}/dir", overwrite=True),
    lambda r: gfile.rename(f"{r}/dir", f"{r}/dir/sub/in"),
    lambda r: gfile.rename(f"{r}/dir", f"{r}/made", overwrite=True),
    lambda r: gfile.rename(f"{r}/dir", f"{r}/a.txt", overwrite=True),
    lambda r: gfile.rename(f"{r}/dir", f"{r}/renamed"),
    lambda r: gfile.remove(f"{r}/b.txt"),
    lambda r: gfile.remove(f"{r}/b.txt"),
    lambda r: gfile.remove(f"{r}/renamed"),
    lambda r: gfile.rmtree(f"{r}/none"),
    lambda r: gfile.rmtree(f"{r}/nothing"),
    lambda r: gfile.rmtree(f"{r}/empty"),
    lambda r: gfile.rmtree(f"{r}/x/"),
]

# An object store needs no parent, and lets a file have a directory's name.
STEPS_WITH_REAL_DIRECTORIES = [
    lambda r: write(f"{r}/none/f", b"x"),
    lambda r: write(f"{r}/made", b"x"),
    lambda r: write(f"{r}/a.txt/f", b"x"),
    lambda r: gfile.mkdir(f"{r}/none/d"),
    lambda r: gfile.mkdir(f"{r}/a.txt/d"),
    lambda r: gfile.makedirs(f"{r}/a.txt/d/e"),
    lambda r: gfile.stat(f"{r}/a.txt/f"),
    lambda r: gfile.copy(f"{r}/a.txt", f"{r}/made", overwrite=True),
    lambda r: gfile.rename(f"{r}/a.txt", f"{r}/made", overwrite=True),
]


@pytest.mark.parametrize("scheme", ["s3", "az", "gcs", "posix", "mem"])
def test_every_call_does_what_it_does_on_a_local_disk(scheme, new_root, tmp_path):
    root, local = new_root(scheme), f"{tmp_path}/local"
    plant(root)
    plant(local)
    real = scheme in ("posix", "mem")
    differences = []
    for step in STEPS + STEPS_WITH_REAL_DIRECTORIES * real:
        ours, expected = outcome(step, root), outcome(step, local)
        if ours != expected:
            given = inspect.getclosurevars(step).nonlocals
            differences.append(f"{given or inspect.getsource(step)} {ours} {expected}")
    assert not differences, "\n".join(differences)
    assert tree(root) == tree(local)
    gfile.rmtree(root)
    assert not gfile.exists(root)


def test_seeks_and_reads_match_a_local_file(root, tmp_path):
    def trace(path):
        write(path, LARGE)
        choices = random.Random(2)
        with gfile.GFile(path, "rb") as file:
            seen = [file.size(), file.seekable()]
            for _ in range(25):
                file.seek(choices.randrange(len(LARGE)))
                size = choices.choice([0, 1, 100, 600_000])
                seen += [file.read(size), file.readline(), file.tell()]
            file.seek(-5, os.SEEK_END)
            seen += [file.read(), file.read(1), file.tell()]
            return [*seen, outcome(lambda _: file.seek(len(LARGE) + 1), path)]

    assert trace(f"{root}/f") == trace(f"{tmp_path}/f")


def test_zipfile_reads_through_gfile(root, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("large", LARGE)
    gfile.copy(f"{tmp_path}/a.zip", f"{root}/a.zip")
    with zipfile.ZipFile(gfile.GFile(f"{root}/a.zip", "rb")) as archive:
        assert archive.read("large") == LARGE
    assert read(f"bundle://{root}/a.zip!//large") == LARGE


def test_copies_between_stores(new_root, tmp_path):
    (tmp_path / "from").write_bytes(LARGE)
    s3, az = new_root("s3"), new_root("az")
    gfile.copy(f"{tmp_path}/from", f"{s3}/f")
    gfile.copy(f"{s3}/f", f"{az}/f")
    gfile.copy(f"{az}/f", f"{tmp_path}/to")
    assert (tmp_path / "to").read_bytes() == LARGE


def test_the_vendors_client_finds_the_file_under_its_bucket(root, tmp_path):
    write(f"{root}/dir//f", LARGE)
    peer = Path(__file__).parents[2] / "plugins/cloud/peer.py"
    command = [os.environ["PEER_PYTHON"], peer, "download", root, tmp_path]
    subprocess.run(command, check=True)
    assert (tmp_path / "dir/f").read_bytes() == LARGE


def test_a_bucket_is_a_directory_and_is_never_emptied(root):
    bucket, _, name = root.rpartition("/")
    write(f"{root}/f", b"x")
    assert gfile.isdir(bucket)
    assert name in gfile.listdir(bucket)
    for spelling in (bucket, f"{bucket}/", f"{root}/.."):
        with pytest.raises(tf.errors.InvalidArgumentError):
            gfile.rmtree(spelling)
    assert read(f"{root}/f") == b"x"


def test_walk_sees_a_file_and_a_directory_of_one_name_and_ends(new_root, build):
    root = new_root("gcs")
    write(f"{root}/a", b"1")
    write(f"{root}/a/b", b"2")
    for odd in ("/c", "./d", "../e"):
        key = f"gs{root.removeprefix('gcs')}/{odd}"
        subprocess.run([build / "bin/mortise", "cp", "-", key], input=b"x", check=True)
    assert list(gfile.walk(root)) == [(root, ["a/"], ["a"]), (f"{root}/a/", [], ["b"])]


def test_flush_shows_the_bytes_and_tell_counts_from_the_start(root):
    with gfile.GFile(f"{root}/f", "wb") as file:
        file.write(b"one")
        assert not gfile.exists(f"{root}/f")
        file.flush()
        assert (read(f"{root}/f"), file.tell()) == (b"one", 3)
        file.write(LARGE)
    with gfile.GFile(f"{root}/f", "ab") as file:
        file.write(b"two")
        assert file.tell() == len(LARGE) + 6
    assert read(f"{root}/f") == b"one" + LARGE + b"two"


def test_a_dropped_file_keeps_its_data(root):
    gfile.GFile(f"{root}/f", "wb").write(b"never closed")
    assert read(f"{root}/f") == b"never closed"


def test_threads_share_a_file_that_they_write_and_flush(new_root):
    root = new_root("posix")
    gfile.makedirs(root)
    lines = [f"{n}\n" for n in range(400)]
    with gfile.GFile(f"{root}/f", "w") as file, ThreadPoolExecutor(4) as pool:
        file.write("")
        list(pool.map(lambda n: (file.write(n), "7" in n and file.flush()), lines))
    assert sorted(gfile.GFile(f"{root}/f")) == sorted(lines)


def test_a_reader_goes_on_when_the_file_is_appended_to(root):
    write(f"{root}/f", LARGE)
    with gfile.GFile(f"{root}/f", "rb") as file:
        start = file.read(10)
        write(f"{root}/f", b"more", "ab")
        assert start + file.read() == LARGE + b"more"


@pytest.mark.parametrize("longer", [b"", b"more"])
def test_a_reader_never_joins_two_different_files(root, longer):
    write(f"{root}/f", LARGE * 3)
    with gfile.GFile(f"{root}/f", "rb") as file:
        file.read(10)
        write(f"{root}/f", LARGE[::-1] * 3 + longer)
        with pytest.raises(tf.errors.FailedPreconditionError):
            file.read()


def test_walk_and_glob_make_no_request_for_each_file(root):
    names = [f"{n:02}.txt" for n in range(30)]
    for name in names:
        write(f"{root}/{name}", b"x")
    before = requests(root)
    assert list(gfile.walk(root)) == [(root, [], names)]
    assert gfile.glob(f"{root}/*.txt") == [f"{root}/{name}" for name in names]
    assert 0 < requests(root) - before <= 5


def test_isdir_does_not_answer_from_a_listing_that_is_out_of_date(tmp_path):
    root = f"posix://{tmp_path}"
    for name in "abc":
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("c")
    assert next(gfile.walk(root)) == (root, ["a", "b", "c", "link"], [])
    gfile.listdir(root)
    gfile.rmtree(f"{root}/a")
    assert not gfile.isdir(f"{root}/a")
    gfile.listdir(root)
    assert gfile.isdir(f"{root}/b")
    (tmp_path / "b").rmdir()
    assert not gfile.isdir(f"{root}/b")


def test_a_seek_and_a_read_are_one_request(root):
    write(f"{root}/f", LARGE * 2)
    with gfile.GFile(f"{root}/f", "rb") as file:
        file.tell()
        before = requests(root)
        file.seek(len(LARGE))
        assert file.read(1000) == LARGE[:1000]
        assert requests(root) - before == 1


def test_a_small_file_is_opened_and_read_in_one_request(root):
    write(f"{root}/f", b"one\ntwo\n")
    before = requests(root)
    assert list(gfile.GFile(f"{root}/f")) == ["one\n", "two\n"]
    assert requests(root) - before == 1


def test_a_flush_with_nothing_new_makes_no_request(root):
    with gfile.GFile(f"{root}/f", "wb") as file:
        file.write(b"x")
        file.flush()
        before = requests(root)
        file.flush()
    assert requests(root) == before


class NoLength(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/a//b?c=[1]" else 404)
        self.end_headers()
        self.wfile.write(LARGE[:300_000])


def test_a_url_is_used_as_written_and_needs_no_length():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), NoLength) as server:
        serve = functools.partial(server.serve_forever, poll_interval=0.01)
        threading.Thread(target=serve, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a//b?c=[1]"
        assert gfile.glob(url) == [url]
        assert read(url) == LARGE[:300_000]
        with pytest.raises(tf.errors.UnimplementedError):
            write(url, b"x")
        server.shutdown()


def test_copy_and_rename_carry_an_objects_attributes(root):
    properties = {"content-type": "text/x-a"}
    given = mortise.Attributes(mode=0o600, properties=properties, metadata={"a": "1"})
    mortise.write_bytes(f"{root}/first", b"x", attributes=given)
    gfile.copy(f"{root}/first", f"{root}/copied")
    gfile.rename(f"{root}/copied", f"{root}/renamed")
    found = mortise.get_attributes(f"{root}/renamed")
    assert (found.mode, found.metadata) == (0o600, {"a": "1"})
    assert found.properties == properties
