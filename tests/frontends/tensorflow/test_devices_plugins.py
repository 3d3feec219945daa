"""Vendors' devices, composites, isolation and exit.

The host reads its settings once, so this file also runs itself as a program.
"""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf
from mortise.tensorflow import devices

ALIVE = []


def check_training_step(name):
    with tf.device(devices.register(name)):
        w = tf.Variable([[1.0], [2.0]])
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(tf.constant([[3.0, 4.0]]) @ w))
        w.assign_sub(tape.gradient(loss, w))
    assert np.array_equal(w.numpy(), [[-65], [-86]]), name
    assert devices.counts(name).on_device["MatMul"] >= 2, name
    ALIVE.extend([w, loss, tape])


def check_draw_without_a_random_kernel():
    before = devices.counts("async:0")
    with tf.device(devices.register("async:0")):
        drawn = tf.random.stateless_uniform([99], [1, 2])
    counts = devices.counts("async:0") - before
    assert np.array_equal(drawn, tf.random.stateless_uniform([99], [1, 2]))
    # Only primitives fall back, and the draw is not one.
    assert not counts.in_tensorflow and counts.in_fallback["StatelessSplit"] == 1
    assert "StatelessRandomUniform" not in counts.in_fallback


def check_late_failure():
    with tf.device(devices.register("async:0")):
        spoilt = tf.raw_ops.Div(x=[1], y=[0])
        for _ in range(2):
            with pytest.raises(tf.errors.InvalidArgumentError, match="divisor is zero"):
                spoilt.numpy()
        with pytest.raises(tf.errors.InvalidArgumentError, match="divisor is zero"):
            tf.math.cumprod(spoilt)
        tf.raw_ops.Div(x=[2], y=[0])
        with pytest.raises(tf.errors.InvalidArgumentError, match="divisor is zero"):
            devices.synchronize("async:0")
        devices.synchronize("async:0")
        assert int(tf.raw_ops.Div(x=6, y=2)) == 3
        v = tf.Variable([1.0, 2.0])
        with pytest.raises(tf.errors.InvalidArgumentError, match="not in"):
            v.scatter_update(tf.IndexedSlices([3.0], [2]))
        assert list(v.numpy()) == [1, 2]
        with pytest.raises(tf.errors.ResourceExhaustedError):
            tf.Variable(tf.sparse.to_dense(tf.SparseTensor([[0]], [1.0], [2**26 + 1])))


def check_forbidden_fallback():
    with tf.device(devices.register("matmul:0")):
        assert float((tf.constant([[2.0]]) @ [[3.0]]).numpy()[0, 0]) == 6
        with pytest.raises(tf.errors.UnimplementedError, match="fallback is forbidden"):
            tf.exp(1.0)


def check_fork():
    with tf.device(devices.register("cpu:0")):
        x = tf.ones(100)
    if (child := os.fork()) == 0:
        try:
            x.numpy()
        except tf.errors.FailedPreconditionError:
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert x.numpy().sum() == 100


def main():
    for name in ["cpu:0", "async:0", "logging(cpu:1)", "shadow(cpu:2,reference:0)"]:
        check_training_step(name)
    assert devices.counts("async:0").in_fallback["MatMul"] >= 2
    check_draw_without_a_random_kernel()
    check_late_failure()
    check_forbidden_fallback()
    check_fork()
    with open("/proc/self/maps") as maps:
        print("in process" if "/async.so" in maps.read() else "isolated")

    # At exit, work is queued, and a thread that never ends holds a tensor.
    with tf.device(devices.register("async:0")):
        ALIVE.append(tf.constant([1.0]) + [2.0])
    hold = threading.Thread(target=lambda _: threading.Event().wait(), args=ALIVE[-1:])
    hold.daemon = True
    hold.start()


@pytest.mark.parametrize("where", ["in process", "isolated"])
def test_other_devices_work_and_the_program_exits(where, build, tmp_path):
    for plugin in ["logging", "shadow", "matmul"]:
        (tmp_path / f"{plugin}.so").symlink_to(build / f"examples/{plugin}.so")
    (tmp_path / "async.so").symlink_to(build / "tests/plugins/async.so")
    settings = {
        "MORTISE_PLUGIN_PATH": str(tmp_path),
        "MORTISE_ISOLATE": str(int(where == "isolated")),
        "MORTISE_OPTIONS": "matmul:fallback=",
    }
    done = subprocess.run(
        [sys.executable, __file__],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, where + "\n"), done.stderr
    assert "logging(cpu:1): MatMul(" in done.stderr


if __name__ == "__main__":
    main()
