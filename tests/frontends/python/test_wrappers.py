"""Our files under the standard library and other packages, against the built-in's."""

import bz2
import codecs
import csv
import functools
import gc
import gzip
import io
import json
import logging
import lzma
import pickle
import random
import shutil
import subprocess
import sys
import tarfile
import wave
import zipfile

import duckdb
import fsspec
import mortise
import mortise.pyarrow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mortise.fsspec import MortiseFileSystem

DICE = random.Random(3)
DATA = DICE.randbytes(150_000)
TEXT = "".join(DICE.choices('abc é€\n\r,"', k=90_000))
ROWS = [[TEXT[at : at + 30], str(at)] for at in range(0, 90_000, 30)]


def closed_after(wrapper, action):
    with wrapper:
        return action(wrapper)


def writing(wrap, data):
    return lambda file: closed_after(wrap(file), lambda out: out.write(data))


def reading(wrap):
    return lambda file: closed_after(wrap(file), lambda given: given.read())


def write_tar(mode):
    member = tarfile.TarInfo("a")
    member.size = len(DATA)
    return lambda file: closed_after(
        tarfile.open(None, mode, file),
        lambda tar: tar.addfile(member, io.BytesIO(DATA)),
    )


def read_tar(mode):
    return lambda file: closed_after(
        tarfile.open(None, mode, file), lambda tar: tar.extractfile(tar.next()).read()
    )


def write_zip(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a"), DATA)


def write_wave(file, pieces=(DATA,)):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        for piece in pieces:
            sound.writeframes(piece)


def write_log(file):
    handler = logging.StreamHandler(file)
    for row in ROWS[:100]:
        handler.handle(logging.makeLogRecord({"msg": row[1]}))


# For each: the letter of the mode, a function that writes and one that reads.
WRAPPERS = {
    "gzip": (
        "b",
        writing(lambda f: gzip.GzipFile("", "w", 1, f, mtime=0), DATA),
        reading(gzip.open),
    ),
    "bz2": ("b", writing(lambda f: bz2.BZ2File(f, "w"), DATA), reading(bz2.open)),
    "lzma": (
        "b",
        writing(functools.partial(lzma.open, mode="w", preset=0), DATA),
        reading(lzma.open),
    ),
    "zipfile": ("b", write_zip, lambda f: zipfile.ZipFile(f).read("a")),
    "tarfile": ("b", write_tar("w"), read_tar("r")),
    "tarfile as a stream": ("b", write_tar("w|"), read_tar("r|")),
    "wave": ("b", write_wave, lambda f: wave.Wave_read(f).readframes(len(DATA))),
    "numpy": ("b", lambda f: np.save(f, np.eye(99)), lambda f: np.load(f).tolist()),
    "pickle": ("b", lambda f: pickle.dump([DATA, ROWS], f, 5), pickle.load),
    "copyfileobj": (
        "b",
        lambda f: shutil.copyfileobj(io.BytesIO(DATA), f, 7001),
        lambda f: [shutil.copyfileobj(f, out := io.BytesIO()), out.getvalue()],
    ),
    "TextIOWrapper": (
        "b",
        writing(lambda f: io.TextIOWrapper(f, "utf-8", newline="\r\n"), TEXT),
        lambda f: io.TextIOWrapper(f, "utf-8").readlines(),
    ),
    "TextIOWrapper with a byte-order mark": (
        "b",
        writing(lambda f: io.TextIOWrapper(f, "utf-16"), TEXT),
        lambda f: f.read().decode("utf-16"),
    ),
    "Buffered": ("b", writing(io.BufferedWriter, DATA), reading(io.BufferedReader)),
    "codecs": (
        "b",
        writing(codecs.getwriter("utf-16"), TEXT),
        reading(codecs.getreader("utf-16")),
    ),
    "csv": ("t", lambda f: csv.writer(f).writerows(ROWS), lambda f: [*csv.reader(f)]),
    "json": ("t", lambda f: json.dump(ROWS, f), json.load),
    "logging": ("t", write_log, list),
    "print": (
        "t",
        lambda f: print(TEXT, 1, file=f, flush=True),
        lambda f: [f.readline(), at := f.tell(), f.read(9000), f.seek(at), f.read()],
    ),
}

# These read back the same, but their bytes differ, because a file that is being
# written cannot seek. They are what a pipe, or s3fs, would be given.
OTHER_BYTES = {
    "zipfile": "It puts each size after the entry's data.",
    "TextIOWrapper with a byte-order mark": "It cannot tell that it is at the start.",
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapper_writes_and_reads_as_on_the_built_in(root, tmp_path, name):
    letter, write, read = WRAPPERS[name]
    results = []
    for opener, path in ((open, tmp_path / "theirs"), (mortise.open, f"{root}/ours")):
        write(opener(path, "w" + letter))  # The file is dropped, and not closed.
        with opener(path, "r" + letter) as file:
            results.append((read(file), mortise.read_bytes(path)))
    (their_value, their_bytes), (our_value, our_bytes) = results
    assert our_value == their_value
    assert (our_bytes == their_bytes) == (name not in OTHER_BYTES)


def test_a_wrapper_that_must_seek_back_fails_and_stores_nothing(tmp_path):
    with (
        pytest.raises(io.UnsupportedOperation),
        mortise.open(tmp_path / "f", "wb") as f,
    ):
        write_wave(f, [DATA, DATA])
    assert mortise.listdir(tmp_path) == []


@pytest.mark.parametrize("compression", ["gzip", "bz2", "xz", "zip", "zstd"])
@pytest.mark.parametrize("mode", ["wb", "w"])
def test_fsspec_stores_what_it_compresses(tmp_path, compression, mode):
    spec, path = MortiseFileSystem("file"), f"{tmp_path}/f"

    def write(content):
        file = spec.open(path, mode, compression=compression)
        file.write(content.encode() if "b" in mode else content)
        return file

    def stored():
        with fsspec.open(path, "rt", compression=compression) as file:
            content = file.read()
        assert spec.read_text(path, compression=compression) == content
        return content

    with write("closed") as file:
        file.flush()
    assert stored() == "closed" and file.closed
    write("dropped")
    assert stored() == "dropped"
    cycle = [write("collected")]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert stored() == "collected"
    with pytest.raises(KeyError), write("failed"):
        raise KeyError
    with spec.transaction:
        write("later").close()
        assert stored() == "collected"
    assert stored() == "later"


def test_a_compressed_file_that_is_left_open_is_stored_at_exit(tmp_path):
    program = f"""
from mortise.fsspec import MortiseFileSystem
file = MortiseFileSystem("file").open("{tmp_path}/f", "w", compression="gzip")
file.write("whole")"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, check=True
    )
    assert gzip.decompress((tmp_path / "f").read_bytes()) == b"whole"
    assert done.stderr == b""


def test_a_compressed_file_that_cannot_be_stored_raises(tmp_path):
    spec = MortiseFileSystem("file", fault_rate=1, fault_operations="commit")
    with pytest.raises(ConnectionError):
        spec.write_text(f"{tmp_path}/f.gz", "x", compression="infer")


@pytest.mark.parametrize("name", ["x.csv", "x.csv.gz", "x.csv.zst", "x.parquet"])
def test_duckdb_replaces_a_file(s3, name):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register_filesystem(MortiseFileSystem("s3"))
        for count in (5, 3000):
            database.execute(f"COPY (FROM range({count})) TO '{s3}/{name}'")
            query = f"SELECT count(*) FROM '{s3}/{name}'"
            assert database.execute(query).fetchone() == (count,)
    assert mortise.listdir(s3) == [name]


def test_a_stream_that_a_library_leaves_open_is_stored(root):
    scheme, _, path = root.partition("://")
    table, arrow = pa.table({"x": [1, 2]}), mortise.pyarrow.filesystem(scheme)
    pq.write_table(table, arrow.open_output_stream(f"{path}/t"))
    assert pq.read_table(f"{path}/t", filesystem=arrow) == table
    arrow.open_output_stream(f"{path}/t.gz").write(DATA)
    assert gzip.decompress(mortise.read_bytes(f"{root}/t.gz")) == DATA
    json.dump(ROWS, MortiseFileSystem(scheme).open(f"{path}/j", "w"))
    assert json.loads(mortise.read_bytes(f"{root}/j")) == ROWS


def test_an_error_that_leaves_a_librarys_with_block_abandons_the_file():
    class Unprintable:
        def __str__(self):
            raise KeyError

    arrow = mortise.pyarrow.filesystem("mem")
    mortise.write_bytes("mem://left/f", b"old")
    for begin in (
        lambda: fsspec.open("mem://left/f", "wb"),
        lambda: fsspec.open("mem://left/f", "wb", compression="gzip"),
        lambda: gzip.GzipFile(None, "w", 1, mortise.open("mem://left/f", "wb")),
        lambda: arrow.open_output_stream("left/f"),
        lambda: arrow.open_output_stream("left/f", compression="gzip"),
    ):
        with pytest.raises(KeyError), begin() as file:
            file.write(DATA)
            raise KeyError
    with pytest.raises(KeyError):
        pd.DataFrame({"x": [1, Unprintable()]}).to_csv("mem://left/f")
    assert mortise.read_bytes("mem://left/f") == b"old"
