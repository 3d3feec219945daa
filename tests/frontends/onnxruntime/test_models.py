"""Small models with random weights, spelt as exporters spell the large ones."""

import numpy as np
import onnx
import onnxruntime
import pytest
from mortise.onnxruntime import InferenceSession
from onnxruntime import quantization
from sessions import check_outputs, compare, floats, model_of, stock, traces

DEVICES = ["cpu:0", "reference:0", "parallel(cpu:0,cpu:1)"]

DECODER = """(int64[b, t] tokens, float[b, 4, p, 8] past_k, float[b, 4, p, 8] past_v)
    => (float[b, t, 50] logits, float[b, 4, n, 8] k, float[b, 4, n, 8] v) {
    zero = Constant<value_int=0>()  one = Constant<value_int=1>()
    two = Constant<value_int=2>()  last = Constant<value_ints=[-1]>()
    heads = Constant<value_ints=[4, 8]>()  hidden = Constant<value_float=-1e30>()
    shape = Shape(tokens)  past_shape = Shape(past_k)
    before = Gather(past_shape, two)  count = Gather(shape, one)  all = Add(before, count)
    positions = Range(before, all, one)  keys = Range(zero, all, one)
    words = Gather(embedding, tokens)  places = Gather(placing, positions)
    x = Add(words, places)  h = LayerNormalization(x, gain, shift)
    qkv = MatMul(h, mixing)  q0, k0, v0 = Split<axis=2, num_outputs=3>(qkv)
    apart = Concat<axis=0>(shape, heads)  together = Concat<axis=0>(shape, last)
    q1 = Reshape(q0, apart)  k1 = Reshape(k0, apart)  v1 = Reshape(v0, apart)
    q = Transpose<perm=[0, 2, 1, 3]>(q1)
    k2 = Transpose<perm=[0, 2, 1, 3]>(k1)  k = Concat<axis=2>(past_k, k2)
    v2 = Transpose<perm=[0, 2, 1, 3]>(v1)  v = Concat<axis=2>(past_v, v2)
    kt = Transpose<perm=[0, 1, 3, 2]>(k)  scores = MatMul(q, kt)
    queries = Unsqueeze(positions, last)  seen = LessOrEqual(keys, queries)
    masked = Where(seen, scores, hidden)  shares = Softmax(masked)  a0 = MatMul(shares, v)
    a1 = Transpose<perm=[0, 2, 1, 3]>(a0)  a = Reshape(a1, together)
    r = Add(x, a)  e = Erf(r)  g = Mul(r, e)
    tied = Transpose(embedding)  logits = MatMul(g, tied)
}"""

RESIDUAL = """(float[n, 3, h, w] x) => (float[n, 10] y) {
    c1 = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(x, stem, bias)  r1 = Relu(c1)
    p = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(r1)
    c2 = Conv<pads=[1, 1, 1, 1]>(p, inner, bias)  r2 = Relu(c2)
    c3 = Conv(r2, point)  s = Add(c3, p)  r3 = Relu(s)
    a = GlobalAveragePool(r3)  f = Flatten(a)  y = Gemm<transB=1>(f, head)
}"""
FILTERS = {
    "stem": floats(32, 3, 3, 3),
    "bias": floats(32),
    "inner": floats(32, 32, 3, 3) / 16,
    "point": floats(32, 32, 1, 1) / 6,
    "head": floats(10, 32),
}
IMAGES = [floats(1, 3, 16, 16), floats(3, 3, 21, 12)]


@pytest.mark.parametrize("device", DEVICES)
def test_a_decoder_with_a_growing_cache(device):
    model = model_of(
        DECODER,
        embedding=floats(50, 32),
        placing=floats(400, 32),
        gain=floats(32),
        shift=floats(32, seed=1),
        mixing=floats(32, 96) / 12,
    )
    ours, theirs = InferenceSession(model, device, False), stock(model)
    k = v = np.zeros((2, 4, 0, 8), np.float32)
    for count in (5, 1, 1, 270, 1):
        tokens = np.random.default_rng(k.size).integers(50, size=(2, count))
        feed = {"tokens": tokens, "past_k": k, "past_v": v}
        _, k, v = outputs = ours.run(None, feed)
        check_outputs(outputs, theirs.run(None, feed))
    assert traces(ours) == 5


@pytest.mark.parametrize("device", DEVICES)
def test_a_residual_network(device):
    compare(model_of(RESIDUAL, **FILTERS), *({"x": x} for x in IMAGES), device=device)


def test_a_residual_network_in_float16():
    halves = {name: each.astype(np.float16) for name, each in FILTERS.items()}
    model = model_of(RESIDUAL.replace("float", "float16"), **halves)
    compare(model, *({"x": x.astype(np.float16)} for x in IMAGES), tolerance=5e-3)


def test_a_residual_network_that_onnx_runtime_has_quantised(tmp_path):
    feeds = iter([{"x": x} for x in IMAGES])

    class Calibration(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    exact, path = tmp_path / "exact.onnx", tmp_path / "qdq.onnx"
    exact.write_bytes(model_of(RESIDUAL, **FILTERS))
    quantization.quantize_static(exact, path, Calibration(), per_channel=True)
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(path).graph.node}
    # The CPU provider's fused 8-bit products saturate on AVX2.
    basic = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    theirs = stock(path, graph_optimization_level=basic)
    ours = InferenceSession(path, fallback=False)
    for x in IMAGES:
        check_outputs(ours.run(None, {"x": x}), theirs.run(None, {"x": x}), 2 / 128)


def test_weights_of_four_bits():
    model = model_of(
        """(float[n, 64] x) => (float[n, 40] y) {
            y = com.microsoft.MatMulNBits<K=64, N=40, bits=4, block_size=32>(x, w, s, z)
        }""",
        w=np.random.default_rng(0).integers(256, size=(40, 2, 16), dtype=np.uint8),
        s=floats(80),
        z=np.random.default_rng(1).integers(256, size=40, dtype=np.uint8),
    )
    compare(model, {"x": floats(1, 64)}, {"x": floats(9, 64)})
