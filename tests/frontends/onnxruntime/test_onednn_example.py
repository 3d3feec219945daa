"""Models on examples/devices/onednn, which has a compiler and no other kernels."""

import itertools

import numpy as np
import pytest
from programs import needs
from sessions import compare, floats, model_of
from test_models import DECODER, FILTERS, IMAGES, RESIDUAL


@pytest.fixture(scope="module")
def run(build):
    """Compares a model with the CPU provider, and gives the device's counters."""
    plugin = build / "examples/onednn.so"
    needs(plugin.exists(), "put micromamba on PATH, and run ./dev build")

    def run(model, *feeds, **arguments):
        session = compare(model, *feeds, device="onednn:0", plugins=plugin, **arguments)
        counters = {
            name.removeprefix("onednn:0."): count
            for name, count in session.counters().items()
            if name.startswith("onednn:0.")
        }
        assert "graph.failed" not in counters
        return counters

    return run


def fallen_back(counters):
    return {name.split(".")[1] for name in counters if name.startswith("fallback.")}


@pytest.mark.parametrize("isolate", [False, True])
def test_a_residual_network_is_one_group_for_each_shape(run, isolate):
    feeds = [{"x": x} for x in IMAGES]
    counters = run(model_of(RESIDUAL, **FILTERS), *feeds, isolate=isolate)
    assert counters["graph.compiled"] == len(feeds)
    assert not counters.get("graph.single")


def test_a_decoder_has_its_products_and_norms_compiled(run):
    model = model_of(
        DECODER,
        embedding=floats(50, 32),
        placing=floats(400, 32),
        gain=floats(32),
        shift=floats(32, seed=1),
        mixing=floats(32, 96) / 12,
    )
    past = floats(2, 4, 3, 8)
    feed = {"tokens": np.arange(10).reshape(2, 5), "past_k": past, "past_v": -past}
    counters = run(model, feed)
    assert counters["graph.compiled"] >= 1
    # What is left is integers, slices and Erf, and nothing of these ops' expansions.
    assert not fallen_back(counters) & {"MatMul", "Sum", "Sqrt", "Exp", "Mul", "Div"}


def test_attention_takes_each_shape_of_mask(run):
    """With this many heads, oneDNN runs it as one fused kernel."""
    sizes = (9, 8, 5, 6)
    shapes = [
        *itertools.product(*((1, size) for size in sizes[:2]), sizes[2:3], sizes[3:]),
        sizes[1:],
        sizes[2:],
    ]
    feed = {"q": floats(9, 8, 5, 4), "k": floats(9, 8, 6, 4), "v": floats(9, 8, 6, 3)}
    for shape in shapes:
        model = model_of(
            f"""(float[9, 8, 5, 4] q, float[9, 8, 6, 4] k, float[9, 8, 6, 3] v,
                 float{list(shape)} mask) => (float[9, 8, 5, 3] y) {{
                y = Attention(q, k, v, mask)
            }}""",
            opset=23,
        )
        assert not fallen_back(run(model, feed | {"mask": floats(*shape)}))
