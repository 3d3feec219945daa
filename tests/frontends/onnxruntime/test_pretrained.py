"""Models that scripts/export_onnx_models.py makes, each whole on cpu:0."""

import numpy as np
import onnxruntime
import pytest
from mortise.onnxruntime import InferenceSession
from pytest_setup import lacking, servers
from sessions import check_outputs, compare, floats, stock, traces

pytestmark = pytest.mark.long
BASIC = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
EXPORTERS = ["script", "dynamo"]


def path_of(name):
    path = servers.CACHE / f"onnx-models/{name}.onnx"
    if not path.exists():
        lacking(f"there is no {path}: run ./dev test onnx")
    return path


def sentences(batch, length, vocabulary):
    tokens = np.random.default_rng(length).integers(vocabulary, size=(batch, length))
    mask = np.ones_like(tokens)
    mask[1:, length // 2 :] = 0
    return {"input_ids": tokens, "attention_mask": mask}


def minilm_feeds():
    for batch, length in ((1, 9), (3, 70)):
        feed = sentences(batch, length, 30000)
        yield feed | {"token_type_ids": np.zeros((batch, length), np.int64)}


@pytest.mark.parametrize("name", ["minilm", "minilm-q4"])
def test_minilm(name):
    compare(path_of(name), *minilm_feeds())


def test_minilm_in_float16():
    """The CPU provider of 1.24 cannot load it with all its optimisations."""
    ours = InferenceSession(path_of("minilm-fp16"), fallback=False)
    theirs = stock(path_of("minilm-fp16"), graph_optimization_level=BASIC)
    for feed in minilm_feeds():
        check_outputs(ours.run(None, feed), theirs.run(None, feed), 1e-2)


def check_quantised(name, exact, feeds):
    """A last bit may move an activation to the next of 256 levels, and that spreads.

    So two right engines differ, but neither is further than the other from the model
    that was quantised. The CPU provider's fused 8-bit products saturate on AVX2, and
    are switched off.
    """
    sessions = (
        InferenceSession(path_of(name), fallback=False),
        stock(path_of(name), graph_optimization_level=BASIC),
        stock(path_of(exact)),
    )
    for feed in feeds:
        ours, theirs, truth = (session.run(None, feed)[0] for session in sessions)
        error = np.linalg.norm(theirs - truth)
        assert np.linalg.norm(ours - truth) < 1.25 * error
        assert np.linalg.norm(ours - theirs) < error


def test_minilm_with_dynamic_quantisation():
    check_quantised("minilm-int8", "minilm", minilm_feeds())


def test_resnet_with_static_quantisation():
    feed = {"pixel_values": floats(1, 3, 224, 224)}
    check_quantised("resnet-50-qdq", "resnet-50", [feed])


@pytest.mark.parametrize("name", ["resnet-50", "vit"])
def test_an_image_classifier(name):
    feeds = [{"pixel_values": floats(batch, 3, 224, 224)} for batch in (1, 2)]
    compare(path_of(name), *feeds, tolerance=1e-4)


@pytest.mark.parametrize(
    "name", ["gpt2", *(f"small-llama-{each}" for each in EXPORTERS)]
)
def test_a_decoder_generates_with_its_cache(name):
    ours, theirs = InferenceSession(path_of(name), fallback=False), stock(path_of(name))
    past = {
        each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32)
        for each in ours.get_inputs()[3:]
    }
    tokens, length = np.array([[15, 40, 11, 3, 27]]), 0
    for _ in range(5):
        positions = np.arange(length, length + tokens.size)[None]
        length += tokens.size
        feed = past | {"input_ids": tokens, "position_ids": positions}
        feed["attention_mask"] = np.ones((1, length), np.int64)
        logits, *present = outputs = ours.run(None, feed)
        check_outputs(outputs, theirs.run(None, feed), 1e-4)
        tokens, past = logits[:, -1:].argmax(-1), dict(zip(past, present, strict=True))
    assert traces(ours) == 5  # So the graph is never cut.


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_a_small_encoder(exporter):
    feeds = sentences(1, 3, 50), sentences(3, 20, 50)
    assert traces(compare(path_of(f"small-bert-{exporter}"), *feeds)) == 2


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_a_small_mobilenet(exporter):
    feeds = [{"pixel_values": floats(batch, 3, 64, 64)} for batch in (1, 3)]
    compare(path_of(f"small-mobilenet-{exporter}"), *feeds, tolerance=1e-3)
