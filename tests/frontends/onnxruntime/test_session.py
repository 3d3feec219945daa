"""mortise.onnxruntime.InferenceSession: its arguments, its fallback and its failures."""

import concurrent.futures
import json
import random
import threading

import mortise.onnxruntime
import numpy as np
import onnx
import onnxruntime
import pytest
from mortise.onnxruntime import PROVIDER, InferenceSession, LeftNode
from sessions import (
    DENSE,
    ERRORS,
    MIXED,
    check_outputs,
    compare,
    floats,
    model_of,
    proto_of,
    stock,
    traces,
)

X = {"x": floats(40, 20)}


def providers_that_ran(session):
    with open(session.end_profiling()) as file:
        events = [event for event in json.load(file) if event["cat"] == "Node"]
    return [event["args"]["provider"] for event in events]


def profiling(folder):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "profile")
    return options


def test_it_is_an_ordinary_session_that_runs_the_model_as_one_node(tmp_path):
    (tmp_path / "m.onnx").write_bytes(DENSE)
    session = compare(tmp_path / "m.onnx", X, sess_options=profiling(tmp_path))
    assert isinstance(session, onnxruntime.InferenceSession)
    assert session.get_providers()[0] == PROVIDER
    assert session.left_nodes() == []
    assert providers_that_ran(session) == [PROVIDER]
    assert len(list(tmp_path.glob("profile*"))) == 1


def test_a_node_that_mortise_lacks_is_left_and_listed(tmp_path):
    feed = {"x": floats(9)}
    session = compare(MIXED, feed, fallback=True, sess_options=profiling(tmp_path))
    reason = "Mortise has no translation of this op"
    assert session.left_nodes() == [LeftNode("Binarizer", "b", reason)]
    assert providers_that_ran(session) == [PROVIDER, "CPUExecutionProvider", PROVIDER]


def test_the_log_says_which_nodes_are_left(capfd):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 1
    InferenceSession(MIXED, sess_options=options)
    assert "Binarizer node that gives 'b' is left to ONNX" in capfd.readouterr().err


def test_without_fallback_such_a_node_is_an_error_that_names_it():
    with pytest.raises(ERRORS.Fail, match="cpu:0:\n  Binarizer 'b': Mortise has no"):
        InferenceSession(MIXED, fallback=False)


def test_a_dtype_that_mortise_lacks_is_a_reason():
    model = model_of("(string[2] x) => (string[4] y) { y = Concat<axis=0>(x, x) }")
    session = InferenceSession(model)
    assert session.left_nodes() == [LeftNode("Concat", "y", "'x' is string")]
    assert session.run(None, {"x": ["a", "b"]})[0].tolist() == ["a", "b", "a", "b"]


@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_nodes_is_partitioned_so_that_onnx_runtime_agrees(seed, tmp_path):
    """Given a group that makes a cycle, it would run everything on its own CPU."""
    draw = random.Random(seed)
    lines, left = ["v0 = Neg(x)"], 0
    for i in range(1, 30):
        a, b = (f"v{draw.randrange(max(0, i - 6), i)}" for _ in "ab")
        if draw.random() < 0.3:
            lines.append(f"v{i} = ai.onnx.ml.Binarizer<threshold={i / 50}>({a})")
            left += 1
        else:
            lines.append(f"v{i} = {draw.choice(['Add', 'Sub'])}({a}, {b})")
    lines.append(f"y = Concat<axis=0>({', '.join(f'v{i}' for i in range(30))})")
    model = model_of(f"(float[5] x) => (float[150] y) {{ {' '.join(lines)} }}")
    options = profiling(tmp_path)
    session = compare(model, {"x": floats(5)}, fallback=True, sess_options=options)
    assert len(session.left_nodes()) == left
    assert providers_that_ran(session).count("CPUExecutionProvider") == left


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"device": "nosuch:0"}, "nosuch"),
        ({"device": "cpu:99"}, "cpu:99"),
        ({"device": "cpu:"}, "a device is named like"),
        ({"plugins": "/no/such.so"}, "/no/such.so"),
        ({"options": {"cpu:thread": 1}}, "threads"),
        ({"traces": 0}, "traces is '0'"),
    ],
)
def test_a_bad_setting_is_an_error_though_fallback_is_allowed(arguments, cause):
    with pytest.raises((ERRORS.Fail, ERRORS.InvalidArgument), match=cause):
        InferenceSession(DENSE, **arguments)


def test_onnx_runtimes_own_python_does_not_retry_on_the_cpu(capsys):
    options = onnxruntime.SessionOptions()
    mortise.onnxruntime.add_provider(options, "nosuch:0")
    with pytest.raises((ERRORS.Fail, ERRORS.InvalidArgument), match="nosuch"):
        onnxruntime.InferenceSession(DENSE, options)

    options = onnxruntime.SessionOptions()
    faults = {"fault_rate": 1, "fault_operations": "launch"}
    mortise.onnxruntime.add_provider(options, options=faults)
    session = onnxruntime.InferenceSession(DENSE, options)
    with pytest.raises(ERRORS.Fail, match="Mortise: .*inject"):
        session.run(None, X)
    assert session.get_providers()[0] == PROVIDER
    assert "Falling back" not in capsys.readouterr().out


def test_an_unknown_provider_option_is_refused():
    options = onnxruntime.SessionOptions()
    mortise.onnxruntime.add_provider(options)
    options.add_session_config_entry(f"ep.{PROVIDER.lower()}.devise", "cpu:1")
    with pytest.raises(ERRORS.InvalidArgument, match="no provider option 'devise'"):
        onnxruntime.InferenceSession(DENSE, options)


def test_what_would_move_the_session_to_the_cpu_is_refused():
    session = InferenceSession(DENSE)
    cpu = ["CPUExecutionProvider"]
    for attempt in (
        lambda: session.set_providers(cpu),
        session.enable_fallback,
        lambda: InferenceSession(DENSE, providers=cpu),
        lambda: InferenceSession(DENSE, provider_options=[{}]),
        lambda: InferenceSession(DENSE, enable_fallback=True),
        lambda: InferenceSession(DENSE, read_config_from_model=True),
    ):
        with pytest.raises(ValueError, match="Mortise"):
            attempt()
    with pytest.raises(TypeError, match="sess_options="):
        InferenceSession(DENSE, onnxruntime.SessionOptions())
    with pytest.raises(TypeError, match="no_such"):
        InferenceSession(DENSE, no_such=1)
    session.run(None, X)
    assert traces(session) == 1


def test_session_options_are_honoured_and_left_as_they_were():
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("n", 40)
    weight = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros((20, 30), np.float32))
    options.add_external_initializers(["w"], [weight])
    model = onnx.load_from_string(DENSE)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "none")
    model.graph.initializer[0].ClearField("raw_data")
    for device in ("cpu:0", "reference:0"):
        session = InferenceSession(
            model.SerializeToString(), device, False, sess_options=options
        )
        assert session.get_inputs()[0].shape == [40, 20]
        assert not session.run(None, X)[0].any()
    assert not options.has_providers()
    stock_session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    assert PROVIDER not in stock_session.get_providers()


def test_the_number_of_threads_reaches_the_cpu_device():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    key = f"ep.{PROVIDER.lower()}.option.cpu:threads"
    for given, expected in ((None, "3"), ({"cpu:threads": 1}, "1")):
        session = InferenceSession(DENSE, options=given, sess_options=options)
        assert session.get_session_options().get_session_config_entry(key) == expected


def test_bad_data_is_an_error_and_the_session_goes_on():
    model = model_of(
        "(int64[n] i) => (float[n, 30] y) { y = Gather(w, i) }", w=floats(20, 30)
    )
    session = InferenceSession(model, fallback=False)
    with pytest.raises(ERRORS.InvalidArgument, match="Mortise: .*Gather"):
        session.run(None, {"i": np.array([20])})
    assert (session.run(None, {"i": np.array([-1])})[0] == floats(20, 30)[-1]).all()


def test_shapes_that_do_not_fit_are_an_error_that_names_the_node():
    model = model_of("(float[n] a, float[m] b) => (float[n] y) { y = Add(a, b) }")
    with pytest.raises(ERRORS.InvalidArgument, match="Add node that gives 'y'"):
        InferenceSession(model).run(None, {"a": floats(2), "b": floats(3)})


def test_a_run_that_is_terminated_beforehand_does_not_start():
    session, options = InferenceSession(DENSE), onnxruntime.RunOptions()
    options.terminate = True
    with pytest.raises(ERRORS.Fail, match="terminate"):
        session.run(None, X, options)
    assert traces(session) == 0


@pytest.mark.parametrize("isolate", [False, True])
def test_weights_may_be_in_a_file_of_their_own(isolate, tmp_path):
    path = tmp_path / "m.onnx"
    model = onnx.load_from_string(DENSE)
    onnx.save(model, path, save_as_external_data=True, location="w", size_threshold=0)
    session = InferenceSession(path, fallback=False, isolate=isolate)
    (tmp_path / "w").unlink()
    check_outputs(session.run(None, X), stock(DENSE).run(None, X))


def test_an_initializer_that_is_also_an_input_can_be_replaced():
    model = proto_of(
        "(float[300] x, float[300] w) => (float[300] y) { y = Mul(x, w) }",
        w=floats(300),
    ).SerializeToString()
    x = {"x": floats(300, seed=1)}
    compare(model, x, x | {"w": floats(300, seed=2)}, x)


def test_bound_inputs_and_outputs_are_read_and_written_at_each_run():
    session = InferenceSession(DENSE, fallback=False)
    x, y = floats(40, 20), np.zeros((40, 30), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for _ in range(2):
        x *= -0.5
        session.run_with_iobinding(binding)
        check_outputs([y], stock(DENSE).run(None, {"x": x}))


def test_outputs_may_be_inputs_weights_or_each_other():
    model = model_of(
        """(float[300] x) => (float[300] a, float[300] b, float[300] c, float[300] d) {
            a = Identity(x)  b = Identity(w)  c = Add(x, x)  d = Identity(c)
        }""",
        w=floats(300),
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    feeds = [{"x": floats(300, seed=seed)} for seed in (1, 2)]
    compare(model, *feeds, sess_options=options)


def test_threads_share_a_session():
    session, theirs = InferenceSession(DENSE, fallback=False, traces=3), stock(DENSE)
    start = threading.Barrier(4)

    def work(seed):
        start.wait()
        for rows in range(1, 40):
            feed = {"x": floats(rows % 7 * 5, 20, seed=seed)}
            check_outputs(session.run(None, feed), theirs.run(None, feed))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
