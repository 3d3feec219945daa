"""The node tests of the onnx package, with fallback forbidden.

Each either passes, or is refused when its session is made. `pytest -s` prints the counts.
"""

import collections
import warnings

import mortise.onnxruntime
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx_values import RUNTIME_ERRORS, run
from sessions import IS_OLD

DECLINED = (
    "fallback is forbidden",
    "fallback to CPU EP",
    "Could not find an implementation",
)


def quiet_options():
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return options


def is_loadable(model):
    """Whether ONNX Runtime knows the model's opsets, IR version and types."""
    session = onnxruntime.capi.onnxruntime_pybind11_state.InferenceSession
    try:
        session(quiet_options(), model, False, False)
    except RUNTIME_ERRORS:
        return False
    return True


def outcome_of(case):
    """Raises if a test that is claimed fails."""
    model = case.model.SerializeToString()
    try:
        session = mortise.onnxruntime.InferenceSession(
            model, fallback=False, sess_options=quiet_options()
        )
    except RUNTIME_ERRORS as error:
        if any(words in str(error) for words in DECLINED):
            return "declined"
        if not is_loadable(model):
            return "too new for the runtime"
        raise
    names = [given.name for given in case.model.graph.input]
    for inputs, outputs in case.data_sets:
        expected = [
            numpy_helper.to_array(y) if isinstance(y, TensorProto) else np.asarray(y)
            for y in outputs
        ]
        actual = run(session, dict(zip(names, inputs)))
        Runner.assert_similar_outputs(expected, actual, case.rtol, case.atol)
    return "passed"


@pytest.mark.parametrize(
    "least", [pytest.param(1350, marks=pytest.mark.long) if IS_OLD else 1600]
)
def test_each_node_test_passes_or_is_declined(least):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Making the cases overflows on purpose.
        cases = load_model_tests(kind="node")
    counts, wrong = collections.Counter(), {}
    for case in cases:
        try:
            counts[outcome_of(case)] += 1
        except (AssertionError, *RUNTIME_ERRORS) as error:
            wrong[case.name] = str(error)
    print(f"\nONNX Runtime {onnxruntime.__version__}, of {len(cases)}: {dict(counts)}")
    assert wrong == {}
    assert counts["passed"] >= least
