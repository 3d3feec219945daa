"""Forks, exits and failures, each in a process of its own."""

import random

import mortise.tensorflow  # noqa: F401
import pytest
import tensorflow as tf

gfile = tf.io.gfile


def read(path):
    return tf.io.read_file(path).numpy()


def faults(root, rate, operations):
    scheme = root.partition(":")[0]
    return (
        f"{scheme}:fault_rate={rate} {scheme}:fault_operations={operations} "
        "backoff_ms=0"
    )


def test_a_child_reads_and_writes_and_leaves_the_parents_files_alone(root, processes):
    content = random.Random(1).randbytes(1_500_000)
    tf.io.write_file(f"{root}/in", content)
    ended = processes.run(
        f"""
        import ctypes, os, random, sys, mortise.tensorflow
        content = random.Random(1).randbytes(1_500_000)
        reading = gfile.GFile("{root}/in", "rb")
        assert reading.read(10) == content[:10]
        files = [gfile.GFile(f"{root}/{{n}}", "wb") for n in range(3)]
        for file in files:
            file.write(b"before ")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(files[2]))
        if os.fork() == 0:
            assert reading.read() == content[10:]
            with pytest.raises(tf.errors.FailedPreconditionError, match="fork"):
                files[0].write(b"child")
            files[0].close()
            gfile.GFile("{root}/child", "wb").write(b"from the child")
            sys.exit()
        assert os.wait()[1] == 0
        assert sorted(gfile.listdir("{root}")) == ["child", "in"]
        assert reading.read() == content[10:]
        for file in files:
            file.write(b"after")
            file.close()
        """
    )
    assert "mortise:" not in ended.err
    assert read(f"{root}/child") == b"from the child"
    assert [read(f"{root}/{n}") for n in range(3)] == [b"before after"] * 3


def test_files_that_are_open_at_exit_keep_their_data(root, processes):
    tf.io.write_file(f"{root}/in", b"x" * 3_000_000)
    ended = processes.run(
        f"""
        import ctypes, mortise.tensorflow
        collected = gfile.GFile("{root}/collected", "wb")
        collected.write(b"one")
        leaked = gfile.GFile("{root}/leaked", "wb")
        leaked.write(b"two")
        records = tf.io.TFRecordWriter("{root}/records")
        records.write(b"three")
        reading = gfile.GFile("{root}/in", "rb")
        reading.read(1_200_000)
        # Python will never release these.
        for each in (leaked, records, reading):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))
        """
    )
    assert "mortise:" not in ended.err
    assert (read(f"{root}/collected"), read(f"{root}/leaked")) == (b"one", b"two")
    assert list(tf.data.TFRecordDataset(f"{root}/records")) == [b"three"]


def test_an_open_file_is_stored_even_after_an_uncaught_error(root, processes):
    ended = processes.start(
        f"""
        import ctypes, mortise.tensorflow
        gfile.GFile("mem:///first", "wb").write(b"one")
        leaked = gfile.GFile("{root}/leaked", "wb")
        leaked.write(b"two")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(leaked))
        raise RuntimeError("uncaught")
        """
    )
    assert ended.status == 1 and "mortise:" not in ended.err
    assert read(f"{root}/leaked") == b"two"


def test_a_read_that_fails_for_good_is_not_the_end_of_the_file(root, processes):
    with tf.io.TFRecordWriter(f"{root}/f") as writer:
        writer.write(b"a line\n")
    ended = processes.run(
        f"""
        import mortise.tensorflow
        path = "{root}/f"
        for attempt in (
            lambda: gfile.GFile(path, "rb").read(),
            lambda: gfile.GFile(path, "rb").read(5),
            lambda: tf.io.read_file(path),
            lambda: list(tf.data.TFRecordDataset(path)),
            lambda: list(tf.data.TextLineDataset(path)),
            lambda: list(tf.data.FixedLengthRecordDataset(path, 1)),
            lambda: list(tf.compat.v1.io.tf_record_iterator(path)),
            lambda: gfile.copy(path, "ram://copy"),
        ):
            with pytest.raises(tf.errors.UnavailableError, match="injected"):
                attempt()

        import sys
        print("LINES", file=sys.stderr, flush=True)
        file = gfile.GFile(path, "rb")
        assert list(file) == []
        with pytest.raises(tf.errors.UnavailableError):
            file.read(1)
        """,
        MORTISE_OPTIONS=faults(root, 1, "read_at"),
    )
    assert f"mortise: read '{root}/f'" in ended.err.partition("LINES")[2]


def test_line_iteration_outlasts_passing_faults_by_default(root, processes):
    tf.io.write_file(f"{root}/f", (b"x" * 9_999 + b"\n") * 300)
    processes.run(
        f"""
        import mortise.tensorflow
        for _ in range(3):
            assert len(list(gfile.GFile("{root}/f"))) == 300
        assert mortise.tensorflow.counters()["{root[:2]}.retry.repeats"] > 0
        """,
        MORTISE_OPTIONS=faults(root, 0.2, "read_at"),
    )


def test_a_failure_that_tensorflow_cannot_raise_is_logged(root, processes):
    ended = processes.run(
        f"""
        import mortise.tensorflow
        gfile.GFile("{root}/dropped", "w").write("x")
        file = gfile.GFile("{root}/closed", "w")
        file.write("x")
        for attempt in (file.close, file.close, file.flush, lambda: file.write("y")):
            with pytest.raises(tf.errors.UnavailableError):
                attempt()
        with pytest.raises(tf.errors.UnavailableError):
            gfile.exists("{root}/asked")
        assert not gfile.isdir("{root}/dir")
        """,
        MORTISE_OPTIONS=faults(root, 1, "commit,stat"),
    )
    assert f"mortise: '{root}/dropped' was not written in full" in ended.err
    assert f"mortise: stat '{root}/dir'" in ended.err
    assert not gfile.exists(root)


def test_a_target_that_cannot_be_checked_is_not_overwritten(root, processes, tmp_path):
    (tmp_path / "local").write_text("new")
    tf.io.write_file(f"{root}/from", "new")
    tf.io.write_file(f"{root}/to", "old")
    tf.io.write_file(f"{root}/own", "old")
    processes.run(
        f"""
        import mortise.tensorflow
        for move in (gfile.copy, gfile.rename):
            with pytest.raises(tf.errors.UnavailableError, match="overwrite"):
                move("{root}/from", "{root}/to")
        with pytest.raises(tf.errors.AlreadyExistsError):
            gfile.copy("{tmp_path}/local", "{root}/to")
        gfile.copy("{tmp_path}/local", "{root}/absent")

        with pytest.raises(tf.errors.UnavailableError):
            gfile.exists("{root}/own")
        with gfile.GFile("{root}/own", "w") as file:
            file.write("new")
        """,
        MORTISE_OPTIONS=faults(root, 1, "stat"),
    )
    assert read(f"{root}/to") == b"old"
    assert {read(f"{root}/{name}") for name in ("from", "absent", "own")} == {b"new"}


@pytest.mark.parametrize("operation", ["write", "rename"])
def test_a_checkpoint_that_cannot_be_saved_raises(new_root, processes, operation):
    root = new_root("s3")
    processes.run(
        f"""
        import mortise.tensorflow
        with pytest.raises(tf.errors.OpError, match="injected"):
            tf.train.Checkpoint(v=tf.Variable(1.0)).save("{root}/c")
        """,
        MORTISE_OPTIONS=faults(root, 1, operation),
    )
    assert tf.train.latest_checkpoint(root) is None
