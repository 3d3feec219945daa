"""mortise.open, against the built-in open where the two should agree."""

import contextlib
import io
import random
import sys
import tracemalloc

import mortise
import numpy as np
import pytest

DATA = random.Random(1).randbytes(300_000)


@pytest.mark.parametrize(
    "mode, buffering, kind",
    [
        ("rb", 0, io.RawIOBase),
        ("rb", -1, io.BufferedReader),
        ("r", -1, io.TextIOWrapper),
        ("wb", 0, io.RawIOBase),
        ("ab", -1, io.BufferedWriter),
        ("w", 1, io.TextIOWrapper),
    ],
)
def test_a_file_is_what_the_built_in_would_give(tmp_path, mode, buffering, kind):
    (tmp_path / "f").touch()
    with mortise.open(tmp_path / "f", mode, buffering) as file:
        assert isinstance(file, kind)
        assert (file.name, file.mode) == (str(tmp_path / "f"), mode)
        assert (file.readable(), file.writable()) == ("r" in mode, "r" not in mode)
    assert file.closed
    file.close()
    with pytest.raises(ValueError, match="closed"):
        file.read() if "r" in mode else file.write(b"x" if "b" in mode else "x")


@pytest.mark.parametrize("buffering", [0, -1])
def test_random_reads_and_seeks_agree_with_memory(root, buffering):
    mortise.write_bytes(f"{root}/f", DATA)
    dice, model = random.Random(2), io.BytesIO(DATA)

    def read_into(file, size):
        buffer = bytearray(size)
        return file.readinto(buffer), buffer

    steps = [
        lambda file, n: file.read(n),
        lambda file, n: file.readline(),
        lambda file, n: file.seek(n * 3),
        lambda file, n: file.seek(-n, io.SEEK_END),
        lambda file, n: file.seek(n, io.SEEK_CUR),
        lambda file, n: file.read() if n == 1 else file.tell(),
        read_into,
    ]
    with mortise.open(f"{root}/f", "rb", buffering) as file:
        for _ in range(150 if buffering else 40):
            step, size = dice.choice(steps), dice.choice([0, 1, 100, 9000, 120_000])
            assert step(file, size) == step(model, size)


def test_random_writes_and_endings_agree_with_the_built_in(tmp_path):
    def exit_in_a_block(file):
        with contextlib.suppress(SystemExit), file:
            sys.exit(0)

    endings = [lambda file: file.close(), lambda file: None, exit_in_a_block]
    steps = [
        lambda file, data: file.write(data),
        lambda file, data: file.writelines([data, data[:3]]),
        lambda file, data: file.flush(),
    ]

    def play(opener, path, dice):
        letter, is_text = dice.choice("wax"), dice.random() < 0.5
        options = {"buffering": dice.choice([-1, 7, 1 if is_text else 0])}
        if is_text:
            options["encoding"] = dice.choice(["utf-8", "utf-8-sig", "utf-16", "ascii"])
            options["errors"] = dice.choice(["strict", "replace"])
            options["newline"] = dice.choice([None, "", "\r\n"])
        seen = []
        try:
            file = opener(path, letter + "bt"[is_text], **options)
        except FileExistsError:
            path.unlink()
            return "it exists"
        for _ in range(dice.randrange(6)):
            text = dice.choice(["a", "é\n"]) * dice.choice([0, 1, 5000, 40_000])
            try:
                seen.append(
                    dice.choice(steps)(file, text if is_text else text.encode())
                )
            except UnicodeError:
                seen.append("it cannot be encoded")
            if not is_text:
                seen.append(file.tell())
        dice.choice(endings)(file)
        del file
        return seen, path.read_bytes()

    ours = mortise.FileSystem(durable=False).open
    for seed in range(300):
        expected = play(open, tmp_path / "theirs", random.Random(seed))
        assert play(ours, tmp_path / "ours", random.Random(seed)) == expected, seed


def test_asking_for_far_more_than_there_is_takes_no_memory(tmp_path):
    (tmp_path / "f").write_bytes(b"abc")
    with mortise.open(tmp_path / "f", "rb", 0) as file:
        assert file.read(1 << 60) == b"abc"
    ranges = [(1, 1 << 70), (1 << 62, 5), (0, 0)]
    assert mortise.read_ranges(tmp_path / "f", ranges) == [b"bc", b"", b""]
    with pytest.raises(ValueError, match="offset -1"):
        mortise.read_ranges(tmp_path / "f", [(-1, 1)])


def test_a_file_that_claims_to_be_empty_is_read_whole():
    with open("/proc/self/cmdline", "rb") as expected:
        assert mortise.read_bytes("/proc/self/cmdline") == expected.read() != b""


def test_readinto_and_map_copy_nothing(tmp_path):
    values = np.arange(1 << 20)
    values.tofile(tmp_path / "f")
    target = np.zeros_like(values)
    tracemalloc.start()
    with mortise.open(tmp_path / "f", "rb") as file:
        assert file.readinto(target) == values.nbytes
    mapped = np.frombuffer(mortise.map(tmp_path / "f"), values.dtype)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
    assert (target == values).all() and (mapped == values).all()
    assert not mapped.flags.writeable

    def mappings():
        with open("/proc/self/maps") as lines:
            return [line for line in lines if line.strip().endswith(f"{tmp_path}/f")]

    assert [int(line.split("-")[0], 16) for line in mappings()] == [mapped.ctypes.data]
    del mapped
    assert not mappings()


def test_map_reads_where_the_store_cannot_map(root):
    for content in (DATA, b""):
        mortise.write_bytes(f"{root}/f", content)
        assert mortise.map(f"{root}/f") == content


@pytest.mark.parametrize("mode, buffering", [("wb", 0), ("wb", -1), ("a", -1)])
def test_a_with_block_that_raises_abandons_its_write(root, mode, buffering):
    mortise.write_bytes(f"{root}/old", b"old")
    for name in ("old", "new"):
        with (
            pytest.raises(KeyError),
            mortise.open(f"{root}/{name}", mode, buffering) as f,
        ):
            f.write(DATA if "b" in mode else DATA.hex())
            f.flush()
            raise KeyError
        assert f.closed
        f.close()
    assert mortise.listdir(root) == ["old"]
    assert mortise.read_bytes(f"{root}/old") == b"old"


def test_an_abandoned_upload_in_parts_leaves_nothing(s3):
    files = mortise.FileSystem(part_mib=5)
    with files.open(f"{s3}/big", "wb") as file:
        file.write(bytes(12 << 20))
        before = files.counters()["s3.requests"]
        file.abandon()
    assert files.counters()["s3.requests"] > before
    assert not files.exists(f"{s3}/big")


def test_a_file_that_is_dropped_is_stored(root, capfd):
    mortise.open(f"{root}/f", "w").write("whole")
    assert mortise.read_bytes(f"{root}/f") == b"whole"
    assert capfd.readouterr().err == ""


def test_sync_stores_and_flush_does_not(root):
    with pytest.raises(KeyError), mortise.open(f"{root}/log", "w") as file:
        file.write("one\n")
        file.flush()
        assert not mortise.exists(f"{root}/log")
        file.sync()
        file.write("two\n")
        raise KeyError
    assert mortise.read_bytes(f"{root}/log") == b"one\n"


def test_after_a_write_has_failed_close_fails_too(tmp_path):
    files = mortise.FileSystem(fault_rate=1, fault_operations="write")
    file = files.open(tmp_path / "f", "wb", 0)
    with pytest.raises(ConnectionError):
        file.write(b"lost")
    with pytest.raises(OSError, match="abandoned when a write failed"):
        file.close()
    with pytest.raises(ConnectionError), files.open(tmp_path / "f", "w") as text:
        text.write("still in a buffer at close")
    assert text.closed and mortise.listdir(tmp_path) == []


def test_mode_x_raises_at_open_and_loses_a_race_at_close(root):
    late = mortise.open(f"{root}/f", "xb")
    late.write(b"second")
    with mortise.open(f"{root}/f", "x") as file:
        file.write("first")
    with pytest.raises(FileExistsError):
        mortise.open(f"{root}/f", "x")
    with pytest.raises(FileExistsError):
        late.close()
    assert mortise.read_bytes(f"{root}/f") == b"first"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_text_is_written_and_appended_as_by_the_built_in(tmp_path, encoding):
    for name, opener in (("ours", mortise.open), ("theirs", open)):
        for mode in "wa":
            with opener(tmp_path / name, mode, -1, encoding, newline="\r\n") as file:
                file.write("café\n")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    with mortise.open(tmp_path / "ours", encoding=encoding) as file:
        assert list(file) == ["café\n"] * 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "arguments, error",
    [
        ({"mode": "r+b"}, io.UnsupportedOperation),
        ({"mode": "rw"}, ValueError),
        ({"mode": "wbt"}, ValueError),
        ({"mode": "wb", "encoding": "utf-8"}, ValueError),
        ({"mode": "w", "buffering": 0}, ValueError),
        ({"mode": "w", "encoding": "no-such"}, LookupError),
        ({"mode": "w", "newline": "x"}, ValueError),
        ({"mode": "rb", "access": "fast"}, ValueError),
    ],
)
def test_wrong_arguments_leave_the_file_alone(tmp_path, arguments, error):
    (tmp_path / "f").write_text("old")
    with pytest.raises(error):
        mortise.open(tmp_path / "f", **arguments)
    assert (tmp_path / "f").read_text() == "old"
