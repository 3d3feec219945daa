"""What is declined when a session is made, and what fails a run."""

import mortise.onnxruntime
import numpy as np
import pytest
from onnx_nodes import Draw, Node, assert_close, int64s, on_cpu_provider, on_mortise

d = Draw("limits")
X = d.reals(2, 3)
IMAGE = d.reals(1, 2, 4, 4)
SEQUENCE = [d.reals(2, 1, 3), d.reals(1, 2, 3), d.reals(1, 2, 2)]

DECLINED = {
    "the attribute clip": Node("RNN", 14, SEQUENCE, {"hidden_size": 2, "clip": 0.1}),
    "an activation is not": Node(
        "RNN", 14, SEQUENCE, {"hidden_size": 2, "activations": ["Softsign"]}
    ),
    "reduction=mul": Node(
        "ScatterND", 18, [X, int64s([[0]]), X[:1]], {"reduction": "mul"}
    ),
    "it may be training": Node("Dropout", 13, [X, np.float32(0), np.bool_(False)]),
    "it is of uint64": Node("Div", 14, [np.uint64([2**63]), np.uint64([3])]),
    "it interpolates integers": Node(
        "Resize", 13, [np.uint8([[1, 9]]), None, np.float32([1, 2])], {"mode": "linear"}
    ),
    "it has an input number 11": Node(
        "com.microsoft.GroupQueryAttention",
        17,
        [*d.reals(3, 1, 1, 8), *d.reals(2, 1, 1, 0, 8), np.int32([0]), np.int32(1)]
        + [None, None, None, None, d.reals(1)],
        {"num_heads": 1, "kv_num_heads": 1},
        (True,) * 3,
    ),
}


@pytest.mark.parametrize("reason", DECLINED)
def test_what_is_not_translated_stays_with_onnx_runtime(reason):
    node = DECLINED[reason]
    [left] = mortise.onnxruntime.InferenceSession(node.model()[0]).left_nodes()
    assert reason in left.reason
    assert_close(on_mortise(node, fallback=True), on_cpu_provider(node))


def test_an_opset_that_is_not_translated_is_declined():
    model, _ = Node("Add", 6, [X, X]).model()
    with pytest.raises(
        Exception, match="it is of opset 6, and only 7 to 14 are translated"
    ):
        mortise.onnxruntime.InferenceSession(model, fallback=False)


REFUSED = {
    "cannot be reshaped to": Node("Reshape", 14, [X, int64s([4, -1])]),
    "the shape is not valid": Node("Reshape", 14, [X, int64s([2**62, 2**62, -1])]),
    "does not have a size of 1": Node("Squeeze", 13, [X, int64s([1])]),
    "is given twice": Node("Unsqueeze", 13, [X, int64s([0, -4])]),
    "has no axis 5": Node("Slice", 13, [X, *int64s([[0], [1], [5]])]),
    "a step must not be 0": Node("Slice", 13, [X, *int64s([[0], [1], [0], [0]])]),
    "the sizes do not divide": Node("Split", 13, [X, int64s([1, 0])], {}, (True, True)),
    "the pads do not suit": Node("Pad", 13, [X, int64s([-2, 0, -1, 0])]),
    "each axis needs one repeat": Node("Tile", 13, [X, int64s([2])]),
    "delta must not be 0": Node("Range", 11, list(int64s([0, 5, 0]))),
    "the range is too long": Node("Range", 11, list(np.float32([0, np.nan, 1]))),
    "a scale or a size is out of range": Node(
        "Resize", 13, [IMAGE, None, np.float32([1, 1, 1, -2])]
    ),
    "on an axis of size 2": Node("Gather", 13, [X, int64s([-3])]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_data_fails_the_run_with_its_cause(cause):
    with pytest.raises(Exception, match=f"INVALID_ARGUMENT(?s:.*){cause}"):
        on_mortise(REFUSED[cause])


NONE = IMAGE[:0]
EMPTY = [
    Node("Conv", 13, [NONE, d.reals(3, 2, 2, 2)]),
    Node("MaxPool", 13, [NONE], {"kernel_shape": [2, 2]}),
    Node(
        "AveragePool",
        13,
        [NONE],
        {"kernel_shape": [2, 2], "pads": [1] * 4, "count_include_pad": 1},
    ),
    Node("Resize", 13, [NONE, None, np.float32([1, 1, 2, 2])]),
    Node("Softmax", 13, [NONE], {"axis": 0}),
    Node("MatMul", 13, [X[:, :0], X.T[:0]]),
    Node("Concat", 13, [X[:, :0], X], {"axis": 1}),
    Node("ReduceMax", 13, [NONE], {"axes": [1]}),
    Node("ReduceLogSumExp", 13, [NONE], {"axes": [0]}),
    Node("TopK", 13, [X, int64s([0])], {}, (True, True)),
    Node("NonZero", 13, [np.float32(3)]),
    Node("LayerNormalization", 17, [NONE, d.reals(4)]),
]


@pytest.mark.parametrize("node", EMPTY, ids=lambda node: node.op)
def test_empty_tensors_and_scalars_match_the_cpu_provider(node):
    assert_close(on_mortise(node), on_cpu_provider(node))
