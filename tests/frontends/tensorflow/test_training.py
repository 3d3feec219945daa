"""What a training job does with files: data, checkpoints, models, summaries."""

import random
import re
import signal
from pathlib import Path

import mortise.tensorflow  # noqa: F401
import numpy as np
import pytest
import tensorflow as tf
from traffic import requests

gfile = tf.io.gfile
EXAMPLE = Path(__file__).parents[3] / "examples/tensorflow/resume.py"


def values(events):
    return [
        (event.step, float(tf.make_ndarray(value.tensor)))
        for event in events
        for value in event.summary.value
    ]


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_sharded_records_are_read_in_parallel(root, compression):
    source = random.Random(1)
    shards = [
        [source.randbytes(source.randrange(6000)) for _ in range(200)] for _ in range(4)
    ]
    before = requests(root)
    for index, shard in enumerate(shards):
        with tf.io.TFRecordWriter(f"{root}/{index}.tfrecord", compression) as writer:
            for record in shard:
                writer.write(record)
    assert requests(root) - before <= 2 * len(shards)
    dataset = tf.data.Dataset.list_files(f"{root}/*.tfrecord", shuffle=False)
    dataset = dataset.interleave(
        lambda name: tf.data.TFRecordDataset(name, compression),
        cycle_length=4,
        num_parallel_calls=4,
    )
    expected = [record for row in zip(*shards, strict=True) for record in row]
    assert list(next(iter(dataset.batch(1000))).numpy()) == expected


def test_a_cut_record_is_data_loss_and_a_missing_shard_is_not_found(root):
    with tf.io.TFRecordWriter(f"{root}/whole") as writer:
        writer.write(b"x" * 100)
    tf.io.write_file(f"{root}/cut", tf.io.read_file(f"{root}/whole").numpy()[:50])
    with pytest.raises(tf.errors.DataLossError):
        list(tf.data.TFRecordDataset(f"{root}/cut"))
    with pytest.raises(tf.errors.NotFoundError, match="/none"):
        list(tf.data.TFRecordDataset(f"{root}/none"))


def test_checkpoints_are_saved_pruned_and_restored(root, tmp_path, capfd):
    def run(folder):
        weight = tf.Variable(0.0)
        checkpoint = tf.train.Checkpoint(weight=weight)
        manager = tf.train.CheckpointManager(checkpoint, folder, max_to_keep=2)
        for _ in range(3):
            weight.assign_add(1)
            manager.save()
        weight.assign(0)
        later = tf.train.CheckpointManager(checkpoint, folder, max_to_keep=2)
        assert later.restore_or_initialize() == f"{folder}/ckpt-3"
        assert later.checkpoints == [f"{folder}/ckpt-2", f"{folder}/ckpt-3"]
        return float(weight), sorted(gfile.listdir(folder))

    assert run(root) == run(f"{tmp_path}/local")
    assert "mortise:" not in capfd.readouterr().err


def test_a_checkpoint_of_several_parts_is_restored(root):
    source = np.random.default_rng(1)
    arrays = [source.random(size, np.float32) for size in (3_000_000, 1, 700_000)]
    path = tf.train.Checkpoint(v=[*map(tf.Variable, arrays)]).write(f"{root}/big")
    restored = [tf.Variable(np.zeros_like(array)) for array in arrays]
    tf.train.Checkpoint(v=restored).read(path).assert_consumed()
    for variable, array in zip(restored, arrays, strict=True):
        assert np.array_equal(variable, array)


def test_a_saved_model_is_loaded_with_its_assets(root, tmp_path):
    (tmp_path / "words.txt").write_text("a vocabulary")
    model = tf.Module()
    model.scale = tf.Variable(3.0)
    model.words = tf.saved_model.Asset(f"{tmp_path}/words.txt")
    model.run = tf.function(
        lambda x: (x * model.scale, tf.io.read_file(model.words)),
        input_signature=[tf.TensorSpec([])],
        autograph=False,
    )
    tf.saved_model.save(model, root)
    (tmp_path / "words.txt").unlink()
    loaded = tf.saved_model.load(root)
    product, words = loaded.run(2.0)
    assert (float(product), words.numpy()) == (6.0, b"a vocabulary")


@pytest.mark.parametrize("scheme", ["s3", "az", "posix"])
def test_summaries_are_followed_while_they_are_written(scheme, new_root):
    root = new_root(scheme)
    writer = tf.summary.create_file_writer(root)
    (path,) = gfile.glob(f"{root}/events.*")
    # One open file throughout, as TensorBoard has.
    events = tf.compat.v1.train.summary_iterator(path)
    for steps in (range(25), range(25, 26), range(0), range(26, 40)):
        with writer.as_default():
            for step in steps:
                tf.summary.write("loss", step / 2, step=step)
        writer.flush()
        assert values(events) == [(step, step / 2) for step in steps]
    writer.close()
    assert len(values(tf.compat.v1.train.summary_iterator(path))) == 40


@pytest.mark.parametrize("scheme", ["s3", "az", "posix", "mem"])
def test_a_file_is_mapped_as_a_tensor(scheme, new_root):
    path = f"{new_root(scheme)}/tensor"
    array = np.arange(100_000, dtype=np.float32)
    tf.io.write_file(path, array.tobytes())
    mapped = tf.raw_ops.ImmutableConst(
        dtype=tf.float32, shape=array.shape, memory_region_name=path
    )
    assert np.array_equal(mapped, array)


def test_the_example_is_killed_and_ends_as_if_it_had_not_been(
    new_root, processes, tmp_path
):
    def example(root, steps):
        argv = ["resume.py", root, f"--steps={steps}", "--save-every=40"]
        return f"""
            import runpy, sys
            sys.argv = {argv!r}
            runpy.run_path({str(EXAMPLE)!r}, run_name="__main__")
            """

    root = new_root("s3")
    killed = processes.start(example(root, 10**9), kill_at="saved step 80")
    assert killed.status == -signal.SIGKILL, killed.err
    saved = int(tf.train.latest_checkpoint(f"{root}/checkpoints").rpartition("-")[2])
    assert saved >= 80
    resumed = processes.run(example(root, saved + 80))
    assert resumed.out.startswith(f"resumed at step {saved}\n")
    unbroken = processes.run(example(str(tmp_path), saved + 80))

    def losses(folder):
        return dict(
            pair
            for path in sorted(gfile.glob(f"{folder}/summaries/*"))
            for pair in values(tf.compat.v1.train.summary_iterator(path))
        )

    assert sorted(losses(root)) == list(range(1, saved + 81))
    assert losses(root) == pytest.approx(losses(tmp_path), rel=1e-4)
    first, *_, last = map(float, re.findall(r"loss (\S+)", unbroken.out))
    assert last < first
    assert len(gfile.glob(f"{root}/checkpoints/ckpt-*.index")) == 2
    ours, expected = (tf.saved_model.load(f"{at}/model") for at in (root, tmp_path))
    assert np.allclose(ours.w1, expected.w1, atol=1e-5)
