"""Tensors, variables, functions and errors on a Mortise device."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from mortise.tensorflow import devices

BIG = np.arange(1024, dtype=np.float32).reshape(32, 32) / 1024


@pytest.fixture
def cpu():
    return devices.register("cpu:0")


@contextlib.contextmanager
def counting(device):
    """Gives a function for the counts since the block began."""
    before = devices.counts(device)
    with tf.device(device):
        yield lambda: devices.counts(device) - before


def test_a_device_has_one_name(cpu):
    assert devices.register(" CPU:0") == devices.register(cpu) == cpu
    assert devices.register("cpu:1") != cpu
    assert "MORTISE" not in tf.constant(1.0).device


@pytest.mark.parametrize(
    ("name", "error", "text"),
    [
        ("abacus:0", tf.errors.OpError, "abacus"),
        ("cpu:100000", tf.errors.NotFoundError, "there is no cpu:100000"),
        ("cpu:0)", tf.errors.InvalidArgumentError, "named like cpu:0"),
        ("cpu:0\0", tf.errors.InvalidArgumentError, r"cpu:0\\x00"),
        ("parallel(cpu:0,cpu:1)", tf.errors.InvalidArgumentError, "has 2 replicas"),
        ("parallel(cpu:0)", tf.errors.InvalidArgumentError, "copied in and out"),
    ],
)
def test_a_bad_device_is_refused(name, error, text):
    with pytest.raises(error, match=text):
        devices.register(name)


def test_results_stay_on_the_device(cpu):
    with counting(cpu) as counts:
        x = tf.constant(BIG)
        y = tf.nn.relu(x @ x) + x
        flat = tf.reshape(y, [tf.shape(y)[0] * tf.shape(y)[1]])
        assert (counts().bytes_in, counts().bytes_out) == (BIG.nbytes, 0)
    np.testing.assert_allclose(flat, (BIG @ BIG + BIG).ravel(), 1e-5)
    assert counts().bytes_out == BIG.nbytes


def test_ops_that_fall_back_are_counted_and_copy_once(cpu):
    with counting(cpu) as counts:
        y = -tf.atan(tf.atan(tf.sinh(-tf.constant(BIG))))
    assert counts().in_tensorflow == {"Sinh": 1, "Atan": 2}
    assert (counts().bytes_in, counts().bytes_out) == (2 * BIG.nbytes, BIG.nbytes)
    np.testing.assert_allclose(y, np.arctan(np.arctan(np.sinh(BIG))), 1e-5)


def test_an_op_follows_its_inputs_unless_it_is_placed(cpu):
    other = devices.register("cpu:1")
    with tf.device(cpu):
        x = -tf.constant(BIG)
    assert (x + tf.constant(1.0)).device == cpu
    for device in ["/job:localhost/replica:0/task:0/device:CPU:0", other]:
        with tf.device(device):
            moved = tf.identity(x)
            doubled = x + x
        assert moved.device == doubled.device == device
        np.testing.assert_array_equal(moved, -BIG)
        np.testing.assert_array_equal(doubled, -2 * BIG)


def test_a_tensor_prints_and_converts(cpu, capfd):
    with tf.device(cpu):
        x = tf.constant([1.0, 2.0]) * 2
        v = tf.Variable(x)
        text = tf.strings.as_string(tf.cast(x, tf.int32))
        tf.print(x)
    assert capfd.readouterr().err.endswith("[2 4]\n")
    assert repr(x) == repr(tf.constant([2.0, 4.0]))
    assert str(x) == str(tf.constant([2.0, 4.0]))
    assert "[2., 4.]" in repr(v) and "resource" in repr(v.handle)
    assert (float(x[1]), bool(x[0] < 3), len(x)) == (4.0, True, 2)
    assert list(text.numpy()) == [b"2", b"4"]
    x.numpy()[0] = 9
    assert list(np.asarray(x)) == [2, 4]


def test_seeded_draws_run_on_the_device_and_have_tensorflows_bits(cpu):
    def draws():
        seed, random = tf.constant([7, -3]), tf.random
        return [
            random.stateless_uniform([999], seed),
            random.stateless_uniform([999], seed, dtype=tf.bfloat16),
            random.stateless_uniform([999], seed, -5, 2**62, tf.int64),
            random.stateless_uniform([999], seed, None, None, tf.int32),
            random.split(seed, 3),
            random.split(tf.cast(seed, tf.int64)),
            random.fold_in(seed, 5),
            random.stateless_normal([999], seed),
            random.stateless_truncated_normal([999], seed),
        ]

    with counting(cpu) as counts:
        got = draws()
    assert not counts().in_tensorflow and counts().bytes_out <= 16
    for ours, theirs in zip(got, draws(), strict=True):
        assert ours.numpy().tobytes() == theirs.numpy().tobytes()
    with counting(cpu) as counts:
        named = tf.random.stateless_uniform([999], [7, -3], alg="philox")
    assert counts().on_device["StatelessRandomUniformV2"] == 1
    np.testing.assert_array_equal(named, got[0])


def test_a_variable_lives_on_the_device(cpu):
    with counting(cpu) as counts:
        v = tf.Variable(BIG)
        v.assign_add(v * 2)
    v.assign_sub(v / 2)
    v.assign(v + v)
    assert v.device == cpu
    assert not counts().in_tensorflow and counts().bytes_out == 0
    np.testing.assert_allclose(v.numpy(), 3 * BIG, 1e-6)


def test_a_variable_survives_ops_that_fall_back(cpu):
    with counting(cpu) as counts:
        v = tf.Variable([1.0, 2.0])
        first = v.read_value()
        v.assign_add([10.0, 10.0])
        v.scatter_nd_max([[1]], [112.0])
        second = v.read_value()
        v.scatter_nd_max([[0]], [111.0])
        v.assign_sub([1.0, 1.0])
    assert counts().in_tensorflow == {"ResourceScatterNdMax": 2}
    assert np.array_equal([first, second, v.numpy()], [[1, 2], [11, 112], [110, 111]])


def test_mistakes_with_a_variable_change_nothing(cpu):
    with tf.device(cpu):
        v = tf.Variable([1.0, 2.0])
        for op, value, options in [
            (tf.raw_ops.AssignAddVariableOp, [1.0], {}),
            (tf.raw_ops.AssignVariableOp, [1.0], {"validate_shape": True}),
            (tf.raw_ops.AssignVariableOp, [1, 2], {}),
        ]:
            with pytest.raises(tf.errors.InvalidArgumentError):
                op(resource=v.handle, value=value, **options)
        assert list(v.numpy()) == [1, 2]


def test_variables_of_tensorflow_work_beside_ours(cpu):
    outside = tf.Variable(2.0)
    with tf.device(cpu):
        inside, text = tf.Variable(3.0), tf.Variable("a")
        outside.assign_add(inside)
        text.assign("b")
    step = tf.function(lambda: outside.assign_add(1.0) * inside.assign_add(1.0))
    assert (float(step()), text.numpy()) == (24, b"b")
    with counting(cpu) as counts:
        assert float(inside.assign_add(1.0)) == 5
    assert not counts().in_tensorflow


def test_a_dataset_sees_later_values_of_a_variable(cpu):
    with tf.device(cpu):
        v = tf.Variable(1, dtype=tf.int64)
        options = tf.data.Options()
        options.experimental_optimization.apply_default_optimizations = False
        options.autotune.enabled = False
        items = iter(
            tf.data.Dataset.range(3).map(lambda i: i + v).with_options(options)
        )
        assert int(next(items)) == 1
        v.assign(10)
        assert int(next(items)) == 11


def test_a_checkpoint_saves_and_restores(cpu, tmp_path):
    with tf.device(cpu):
        v = tf.Variable(BIG)
        v.assign_add(BIG)
        path = tf.train.Checkpoint(v=v).save(str(tmp_path / "c"))
        v.assign(BIG * 0)
        tf.train.Checkpoint(v=v).restore(path).assert_consumed()
    with counting(cpu) as counts:
        v.assign_add(BIG)
    assert not counts().in_tensorflow
    np.testing.assert_allclose(v.numpy(), 3 * BIG, 1e-6)


def test_a_saved_model_is_saved_and_loaded(cpu, tmp_path):
    with tf.device(cpu):
        model = tf.Module()
        model.v, offset = tf.Variable([1.0, 2.0]), -tf.ones(2)
        model.f = tf.function(lambda x: x * model.v + offset, [tf.TensorSpec([2])])
        tf.saved_model.save(model, str(tmp_path))
        loaded = tf.saved_model.load(str(tmp_path))
    assert loaded.v.device == cpu
    assert list(loaded.f([3.0, 3.0]).numpy()) == [2, 5]


def test_two_devices_take_gradients_in_turn():
    # TensorFlow's gradient of Sum reuses a constant from its first use.
    for name in ["cpu:0", "cpu:1"]:
        with tf.device(devices.register(name)), tf.GradientTape() as tape:
            v = tf.Variable([[[1.0]]])
            assert tape.gradient(tf.reduce_sum(v * v), v).numpy().item() == 2


def test_tapes_nest(cpu):
    with tf.device(cpu):
        v = tf.Variable([1.0, 2.0])
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = tf.reduce_sum(v * v * v)
            slope = inner.gradient(y, v)
        curvature = outer.gradient(slope, v)
    assert curvature.device == cpu
    assert np.array_equal([slope, curvature], [[3, 12], [6, 12]])


def test_a_function_runs_whole_in_tensorflow(cpu):
    made = []

    @tf.function
    def step(x):
        if not made:
            made.append(tf.Variable([1.0, 2.0]))
        with tf.device(cpu):
            made[0].assign_add(x)
        return tf.reduce_sum(made[0] * made[0])

    with tf.device(cpu):
        x = tf.ones(2)
        assert float(step(x)) == 13
    with counting(cpu) as counts:
        made[0].assign_sub(x)
        with tf.GradientTape() as tape:
            y = step(x)
        slope = tape.gradient(y, made[0])
    assert y.device == made[0].device == cpu
    assert counts().in_tensorflow["tf.function"] == 2
    assert "Mul" not in counts().on_device
    assert np.array_equal([slope, made[0].numpy()], [[4, 6], [2, 3]])


def test_a_function_that_is_run_eagerly_uses_the_plugin(cpu):
    tf.config.run_functions_eagerly(True)
    try:
        with counting(cpu) as counts:
            assert float(tf.function(lambda x: x * x)(tf.constant(3.0))) == 9
    finally:
        tf.config.run_functions_eagerly(False)
    assert counts().on_device["Mul"] == 1 and not counts().in_tensorflow


def test_threads_lose_no_update(cpu):
    with tf.device(cpu):
        v, ones = tf.Variable(tf.zeros(100)), tf.ones(100)

    def work(thread):
        with tf.device(cpu):
            for _ in range(100):
                if thread == 0:
                    v.scatter_add(tf.IndexedSlices(ones, tf.range(100)))
                    # This one falls back.
                    v.scatter_mul(tf.IndexedSlices(ones, tf.range(100)))
                else:
                    v.assign_add(ones * ones)
                assert 1 <= v.numpy()[0] <= 400

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    np.testing.assert_array_equal(v.numpy(), np.full(100, 400))
