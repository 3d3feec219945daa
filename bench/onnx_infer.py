"""Inference on one input, again and again. Loading and the first runs are not timed.

DEVICE is a device of Mortise's, or `stock` for ONNX Runtime's CPU provider with all
its optimisations. The value is a sample of the first output.

Usage: onnx_infer.py DEVICE MODEL THREADS RUNS
"""

import sys
from typing import Any

import numpy
import onnxruntime
from span import Span

TOKENS, WARM_UP = 128, 2


def open_session(device: str, model: str, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if device == "stock":
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    from mortise.onnxruntime import InferenceSession

    return InferenceSession(model, device, fallback=False, sess_options=options)


def main(device: str, model: str, threads: int, count: int) -> None:
    session = open_session(device, model, threads)
    pixels = numpy.sin(numpy.arange(3 * 224 * 224, dtype=numpy.float32) / 7)
    tokens = (numpy.arange(TOKENS) ** 2 % 5003 + 1000)[None]
    inputs = {
        "pixel_values": pixels.reshape(1, 3, 224, 224),
        "input_ids": tokens,
        "attention_mask": numpy.ones_like(tokens),
        "token_type_ids": numpy.zeros_like(tokens),
    }
    feed = {each.name: inputs[each.name] for each in session.get_inputs()}
    for _ in range(WARM_UP):
        output = session.run(None, feed)[0]
    with Span() as span:
        for _ in range(count):
            output = session.run(None, feed)[0]
    span.report(output.ravel()[:: output.size // 100].tolist())


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
