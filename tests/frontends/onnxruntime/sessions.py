"""Small models from ONNX's text form, and comparisons with the CPU provider."""

import numpy as np
import onnx
import onnxruntime
from mortise.onnxruntime import InferenceSession

IS_OLD = onnxruntime.__version__.startswith("1.24.")
ERRORS = onnxruntime.capi.onnxruntime_pybind11_state


def proto_of(text, opset=18, **weights):
    imports = f'["": {opset}, "ai.onnx.ml": 3, "com.microsoft": 1]'
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: {imports}> g {text}"
    )
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def model_of(text, opset=18, **weights):
    return proto_of(text, opset, **weights).SerializeToString()


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def stock(model, **settings):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name, value in settings.items():
        setattr(options, name, value)
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def check_outputs(outputs, expected, tolerance=1e-5):
    """The tolerance is a share of each output's largest element."""
    for ours, theirs in zip(outputs, expected, strict=True):
        scale = np.abs(theirs.astype(np.float64)).max(initial=0)
        np.testing.assert_allclose(ours, theirs, 0, tolerance * scale, strict=True)


def compare(model, *feeds, tolerance=1e-5, fallback=False, **arguments):
    """Runs each feed in one session, which it gives."""
    ours, theirs = InferenceSession(model, fallback=fallback, **arguments), stock(model)
    for feed in feeds:
        check_outputs(ours.run(None, feed), theirs.run(None, feed), tolerance)
    return ours


def traces(session):
    return session.counters()["onnxruntime.traces"]


DENSE = model_of(
    "(float[n, 20] x) => (float[n, 30] y) { h = MatMul(x, w) y = Tanh(h) }",
    w=floats(20, 30),
)
# Mortise has no Binarizer, which is of the domain for classical machine learning.
MIXED = model_of("""(float[n] x) => (float[n] y) {
    a = Neg(x)
    b = ai.onnx.ml.Binarizer(a)
    y = Add(a, b)
}""")
