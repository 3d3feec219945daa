"""The rows of the group `models` that run in ONNX Runtime."""

import os
from collections.abc import Iterator

from contest import BENCH, BUILD, CACHE, Command, Contender, Row, Session

PYTHON = CACHE / "onnxruntime-new/bin/python"

# The model, its title, the runs that are timed, and the target.
MODELS = (
    ("minilm", "MiniLM on 128 tokens", 50, 1.1),
    ("vit", "ViT-Base at batch 1", 5, 1.1),
    ("resnet-50", "ResNet-50 at batch 1", 20, 1.0),
)


def contender(name: str, provider: str, model: str, count: int) -> Contender:
    path = CACHE / f"onnx-models/{model}.onnx"
    threads = len(os.sched_getaffinity(0))
    command: Command = [PYTHON, BENCH / "onnx_infer.py", provider, path, threads, count]
    return Contender(name, command, {"PYTHONPATH": str(BUILD / "python")}, reports=True)


def rows(session: Session) -> Iterator[Row]:
    if any(session.wants(model) for model, *_ in MODELS):
        code = "import importlib.metadata as m; print(m.version('onnxruntime'))"
        session.version("ONNX Runtime", [PYTHON, "-c", code])
    for model, title, count, target in MODELS:
        yield Row(
            name=model,
            title=f"{title}, in ONNX Runtime",
            unit="ms",
            work=count,
            ours=contender("mortise", "cpu:0", model, count),
            peers=[contender("its CPU provider", "stock", model, count)],
            target=target,
            memory_target=1,
            tolerance=1e-3,
        )
