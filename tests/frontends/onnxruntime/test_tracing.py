"""When a model is traced, where its graph is cut, and bodies of If, Loop and Scan."""

import numpy as np
import pytest
from mortise.onnxruntime import InferenceSession
from sessions import DENSE, ERRORS, IS_OLD, compare, floats, model_of, traces

DEVICES = ["cpu:0", "parallel(cpu:0,cpu:1)"]


def test_each_shape_is_traced_once():
    feeds = [{"x": floats(n, 20, seed=i)} for i, n in enumerate([1, 50, 0, 1, 50, 0])]
    assert traces(compare(DENSE, *feeds)) == 3


def test_the_trace_that_has_gone_unused_for_longest_is_dropped():
    feeds = [{"x": floats(n, 20)} for n in [1, 2, 1, 3, 1]]
    session = compare(DENSE, *feeds, traces=2)
    assert traces(session) == 3
    session.run(None, feeds[1])
    assert traces(session) == 4


def test_weights_reach_the_device_once_however_many_shapes_there_are():
    model = model_of(
        "(float[1, 16, h, 4] x) => (float[1, 32, i, 2] y) { y = Conv(x, w) }",
        w=floats(32, 16, 3, 3),
    )
    session = InferenceSession(model, "reference:0", False, options={"stats": True})

    def uploaded():
        return session.counters()["reference.write.bytes"]

    assert uploaded() >= floats(32, 16, 3, 3).nbytes
    for height in (3, 4, 5):
        session.run(None, {"x": floats(1, 16, height, 4)})
    assert uploaded() < 1.5 * floats(32, 16, 3, 3).nbytes


@pytest.mark.parametrize("isolate", [False, True])
def test_weights_are_copied_only_for_a_device_that_cannot_borrow_them(isolate):
    feeds = [{"x": floats(rows, 20)} for rows in (1, 2)]
    session = compare(DENSE, *feeds, isolate=isolate, options={"stats": True})
    written = session.counters()["cpu.write.bytes"]
    assert written // floats(20, 30).nbytes == isolate


def test_arithmetic_on_shapes_stays_off_the_device():
    model = model_of("""(float[a, b] x) => (int64[c] y) {
        zero = Constant<value_int=0>()  one = Constant<value_int=1>()
        shape = Shape(x)  a = Gather(shape, zero)  b = Gather(shape, one)
        count = Mul(a, b)  range = Range(zero, count, b)
        y = Concat<axis=0>(range, shape)
    }""")
    faults = {"fault_rate": 1, "fault_operations": "launch"}
    compare(model, {"x": floats(3, 4)}, {"x": floats(2, 5)}, options=faults)


@pytest.mark.parametrize("device", DEVICES)
def test_an_input_that_decides_a_shape_is_traced_for_each_content(device):
    model = model_of("""(float[12] x, int64[2] shape) => (float[a, b] y) {
        e = Exp(x)  y = Reshape(e, shape)
    }""")
    feeds = [
        {"x": floats(12, seed=seed), "shape": np.array(shape)}
        for seed, shape in enumerate([[3, 4], [2, 6], [3, 4], [2, 6]])
    ]
    assert traces(compare(model, *feeds, device=device)) == 2


@pytest.mark.parametrize("device", DEVICES)
def test_a_shape_that_is_computed_from_data_cuts_the_graph(device):
    model = model_of("""(float[n] x, int64[m] lengths) => (float[k] y) {
        zero = Constant<value_ints=[0]>()
        e = Exp(x)  size = Shape(x)
        longest = ReduceMax(lengths)  cut = Slice(e, zero, longest)
        scale = Cast<to=1>(size)  y = Mul(cut, scale)
    }""")
    feeds = [
        {"x": floats(n), "lengths": np.array(lengths)}
        for n, lengths in [(9, [1, 4]), (9, [7, 2]), (9, [4, 4]), (8, [4, 0])]
    ]
    assert traces(compare(model, *feeds, device=device)) == 2 + 3


@pytest.mark.parametrize("device", DEVICES)
def test_a_kernel_may_size_its_output(device):
    model = model_of("""(float[n] x) => (float[1, k] y) {
        r = Relu(x)  at = NonZero(r)  picked = Gather(x, at)  y = Sqrt(picked)
    }""")
    feeds = [{"x": floats(500, seed=seed)} for seed in range(3)]
    compare(model, *feeds, {"x": -np.ones(500, np.float32)}, device=device)


def whole_unless_old(model, *feeds, **arguments):
    """An old runtime runs the node itself, and gives Mortise the bodies."""
    session = compare(model, *feeds, fallback=IS_OLD, **arguments)
    assert len(session.left_nodes()) == IS_OLD
    assert traces(session) > 0
    return session


@pytest.mark.parametrize("device", DEVICES)
def test_if_runs_one_branch(device):
    model = model_of(
        """(float[n, 20] x, bool c) => (float[n, m] y) {
            h = Tanh(x)
            z = If(c) <
                then_branch = yes () => (float[n, 30] a) { a = MatMul(h, w) },
                else_branch = no () => (float[n, 20] b) { b = Sub(h, x) }>
            y = Neg(z)
        }""",
        w=floats(20, 30),
    )
    feeds = [{"x": floats(n, 20), "c": np.array(n % 2 == 0)} for n in (2, 3, 40, 41)]
    whole_unless_old(model, *feeds, device=device)


LOOP = """(float[n] x, int64 most, float limit) => (float[n] y, float[k, n] all) {
    go = Constant<value = bool {1}>()
    y, all = Loop(most, go, x) <
        body = pass (int64 i, bool c, float[n] v) => (bool more, float[n] u, float[n] s) {
            step = Cast<to=1>(i)  u = Add(v, step)  s = Mul(u, x)
            top = ReduceMax<keepdims=0>(u)  more = Less(top, limit)
        }>
}"""


@pytest.mark.parametrize("device", DEVICES)
def test_a_loop_is_traced_once_and_ends_by_its_count_or_its_condition(device):
    feeds = [
        {"x": floats(4), "most": np.array(most), "limit": np.array(limit, np.float32)}
        for most, limit in [(5, 1000), (1000, 100), (1, 0)]
    ]
    assert traces(whole_unless_old(model_of(LOOP), *feeds, device=device)) == 1


def test_a_loop_of_no_passes_gives_its_inputs():
    feed = {"x": floats(4), "most": np.array(0), "limit": np.array(1, np.float32)}
    y, every = InferenceSession(model_of(LOOP), fallback=IS_OLD).run(None, feed)
    assert (y == feed["x"]).all()
    assert every.shape == (0, 0)


@pytest.mark.parametrize("backward", [0, 1])
def test_scan_takes_its_axes_and_directions(backward):
    model = model_of(f"""(float[3] s, float[3, n] x) => (float[3] y, float[3, n] all) {{
        y, all = Scan(s, x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
            scan_input_directions=[{backward}], scan_output_directions=[{1 - backward}],
            body = pass (float[3] v, float[3] e) => (float[3] u, float[3] t) {{
                u = Add(v, e)  t = Tanh(u)
            }}>
    }}""")
    compare(model, *({"s": floats(3), "x": floats(3, n)} for n in (1, 6)))


def test_a_body_with_a_node_that_mortise_lacks_is_shared_with_onnx_runtime():
    model = model_of("""(float[n] x, bool c) => (float[n] y) {
        y = If(c) <
            then_branch = yes () => (float[n] a) { e = Neg(x)  a = ai.onnx.ml.Binarizer(e) },
            else_branch = no () => (float[n] b) { b = Exp(x) }>
    }""")
    feeds = [{"x": floats(5), "c": np.array(c)} for c in (True, False)]
    session = compare(model, *feeds, fallback=True)
    assert sorted(node.op for node in session.left_nodes()) == ["Binarizer", "If"]
    assert traces(session) == 2
    with pytest.raises(ERRORS.Fail, match="If 'y': it holds the Binarizer node"):
        InferenceSession(model, fallback=False)


def test_bodies_survive_onnx_runtimes_expansion_of_a_function():
    """It expands SequenceMap into a Loop, after it has offered the bodies."""
    model = model_of("""(float[n] x) => (float[m] y) {
        both = SequenceConstruct(x, x)
        mapped = SequenceMap(both) <body = each (float[n] e) => (float[n] r) { r = Neg(e) }>
        y = ConcatFromSequence<axis=0>(mapped)
    }""")
    assert traces(compare(model, {"x": floats(5)}, fallback=True)) == 1


def test_a_loop_may_hold_an_if():
    model = model_of(
        """(float[n] x, int64 most) => (float[n] y) {
        y = Loop(most, , x) <body = pass (int64 i, bool c, float[n] v) => (bool d, float[n] u) {
            two = Constant<value_int=2>()  d = Identity(c)
            rest = Mod(i, two)  odd = Cast<to=9>(rest)
            u = If(odd) <
                then_branch = yes () => (float[n] a) { a = Mul(v, w) },
                else_branch = no () => (float[n] b) { b = Add(v, x) }>
        }>
    }""".replace("[n]", "[300]"),
        w=floats(300, seed=1),
    )
    session = compare(model, {"x": floats(300), "most": np.array(5)}, fallback=IS_OLD)
    assert {node.op for node in session.left_nodes()} <= {"If", "Loop"}
