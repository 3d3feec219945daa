"""Models train on our devices as they do on TensorFlow's own CPU."""

import functools
import os

import keras
import numpy as np
import pytest
import tensorflow as tf
from mortise.tensorflow import devices

STEPS = 6
RANDOM = np.random.default_rng(8)
IMAGES = RANDOM.normal(size=(16, 8, 8, 2)).astype(np.float32)
LABELS = RANDOM.integers(4, size=16)
CONVOLUTION = ["Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"]
POOLING = ["MaxPool", "MaxPoolGrad", "AvgPool", "AvgPoolGrad"]
DENSE = ["MatMul", "Relu", "ReluGrad", "SparseSoftmaxCrossEntropyWithLogits"]


@pytest.fixture(params=["cpu:0", "opencl:0"])
def device(request, build):
    # The folders of tests/plugins/opencl/environment.cc: PoCL takes seconds over a program.
    os.environ.setdefault("POCL_CACHE_DIR", str(build / "tests/pocl-cache"))
    os.environ.setdefault("MORTISE_OPENCL_CACHE", str(build / "tests/opencl-cache"))
    try:
        devices.register(request.param)
    except tf.errors.OpError as error:
        if request.param == "cpu:0" or os.environ.get("CI"):
            raise
        pytest.skip(f"needs -DMORTISE_BUILD_OPENCL=ON and pocl-opencl-icd: {error}")
    return request.param


def train(weights, logits, update):
    images, labels = tf.constant(IMAGES), tf.constant(LABELS)
    losses = []
    for _ in range(STEPS):
        with tf.GradientTape() as tape:
            each = tf.nn.sparse_softmax_cross_entropy_with_logits(
                labels, logits(images)
            )
            loss = tf.reduce_mean(each)
        update(zip(tape.gradient(loss, weights), weights, strict=True))
        losses.append(loss)
    return losses


def dense_network():
    random = np.random.default_rng(1)
    weights = [
        tf.Variable(random.normal(0, 0.1, shape).astype(np.float32))
        for shape in [(128, 16), (16,), (16, 4), (4,)]
    ]

    def logits(images):
        hidden = tf.nn.bias_add(tf.reshape(images, [16, -1]) @ weights[0], weights[1])
        return tf.nn.relu(hidden) @ weights[2] + weights[3]

    def descend(pairs):
        for gradient, weight in pairs:
            weight.assign_sub(0.3 * gradient)

    return train(weights, logits, descend)


def keras_network(optimizer):
    keras.utils.set_random_seed(1)
    model = keras.Sequential(
        [
            keras.Input(IMAGES.shape[1:]),
            keras.layers.Conv2D(4, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(4, 3, padding="same", use_bias=False),
            keras.layers.BatchNormalization(),
            keras.layers.AveragePooling2D(2),
            keras.layers.Flatten(),
            keras.layers.Dense(4),
        ]
    )
    update = {
        "adam": keras.optimizers.Adam(0.02),
        "momentum": keras.optimizers.SGD(0.1, momentum=0.9),
    }[optimizer].apply_gradients
    return train(model.trainable_weights, lambda x: model(x, training=True), update)


@functools.cache
def own_losses(network, *arguments):
    losses = [float(loss) for loss in network(*arguments)]
    assert losses[-1] < 0.8 * losses[0]
    return losses


def compare(device, network, *arguments, error=1e-4):
    """Gives the counts of the training, before its losses are read."""
    before = devices.counts(device)
    with tf.device(devices.register(device)):
        losses = network(*arguments)
    counts = devices.counts(device) - before
    expected = own_losses(network, *arguments)
    np.testing.assert_allclose([float(loss) for loss in losses], expected, error)
    return counts


def test_a_dense_network_trains_with_nothing_copied_back(device):
    counts = compare(device, dense_network)
    assert counts.on_device["MatMul"] == 5 * STEPS
    assert counts.on_device["AssignSubVariableOp"] == 4 * STEPS
    assert all(counts.on_device[op] >= STEPS for op in DENSE)
    assert not counts.in_fallback
    assert counts.bytes_out == 0, counts.in_tensorflow


@pytest.mark.parametrize("optimizer", ["adam", "momentum"])
def test_a_keras_convolutional_network_trains(device, optimizer):
    counts = compare(device, keras_network, optimizer)
    for op in CONVOLUTION + POOLING + DENSE + ["AssignAddVariableOp"]:
        assert counts.on_device[op] >= STEPS and op not in counts.in_tensorflow, op
    # The opencl plugin lacks convolutions, but has all that they expand into.
    assert not counts.in_fallback


def transformer_block(policy):
    """Keras draws the first weights and the dropout masks with stateless ops."""
    keras.utils.set_random_seed(1)
    layers = keras.layers
    keras.mixed_precision.set_global_policy(policy)
    try:
        tokens = keras.Input([8], dtype="int32")
        x = layers.Embedding(20, 16)(tokens)
        y = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(2, 8, dropout=0.1)(y, y, use_causal_mask=True)
        y = layers.Dense(32, activation="gelu")(layers.LayerNormalization()(x))
        x += layers.Dropout(0.1)(layers.EinsumDense("abc,dc->abd", (8, 16))(y))
        logits = layers.Dense(4, dtype="float32")(x[:, -1])
        model = keras.Model(tokens, logits)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam(0.02), 256.0)
    text = tf.constant(np.arange(16 * 8, dtype=np.int32).reshape(16, 8) % 19)
    losses = []
    for _ in range(4):
        with tf.GradientTape() as tape:
            op = tf.nn.sparse_softmax_cross_entropy_with_logits
            losses.append(tf.reduce_mean(op(LABELS, model(text, training=True))))
            scaled = optimizer.scale_loss(losses[-1])
        weights = model.trainable_weights
        optimizer.apply(tape.gradient(scaled, weights), weights)
    return losses


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_transformer_block_trains_in_mixed_precision(policy):
    counts = compare("cpu:0", transformer_block, policy, error=0.03)
    # Each of nine products has two more in its gradient.
    products = ["MatMul", "BatchMatMulV2", "Einsum"]
    assert sum(counts.on_device[op] for op in products) == 4 * 27
    assert counts.on_device["IsFinite"] and counts.on_device["StatelessRandomUniformV2"]
    # TensorFlow is left with arithmetic on shapes, and gets seeds and flags back.
    assert counts.bytes_out < 1000, counts.in_tensorflow
    assert not counts.in_fallback


def test_a_bad_label_is_an_error_and_the_device_goes_on(device):
    def loss(label):
        with tf.device(devices.register(device)):
            op = tf.nn.sparse_softmax_cross_entropy_with_logits
            return float(tf.reduce_sum(op([label], [[0.0, 0.0]])))

    with pytest.raises(tf.errors.InvalidArgumentError, match="label"):
        loss(2)
    assert loss(1) == pytest.approx(np.log(2))


def test_keras_fit_matches():
    def fit(**options):
        keras.utils.set_random_seed(1)
        model = keras.Sequential([keras.Input([128]), keras.layers.Dense(4)])
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile("sgd", loss, metrics=["accuracy"], **options)
        data = IMAGES.reshape(16, -1)
        return model.fit(data, LABELS, epochs=2, shuffle=False, verbose=0).history

    expected = fit(run_eagerly=True)
    for eagerly in [True, False]:
        before = devices.counts("cpu:0")
        with tf.device(devices.register("cpu:0")):
            history = fit(run_eagerly=eagerly)
        counts = devices.counts("cpu:0") - before
        assert (counts.on_device["MatMul"] > 0) == eagerly
        for key, numbers in expected.items():
            np.testing.assert_allclose(history[key], numbers, 1e-5)
