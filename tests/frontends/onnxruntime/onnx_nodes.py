"""Compares one node on Mortise with the same node on ONNX Runtime's CPU provider."""

import dataclasses
import random

import mortise.onnxruntime
import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_values import RUNTIME_ERRORS, run
from sessions import IS_OLD

# The long mode makes ten times the draws. Some of those meet faults of the old runtime's
# own CPU provider, such as its average over padding at only one end.
_LONG = [] if IS_OLD else [pytest.param(10, marks=pytest.mark.long)]
rounds = pytest.mark.parametrize("rounds", [1, *_LONG])


class Draw(random.Random):
    """Seeded choices, and arrays."""

    def __init__(self, seed):
        super().__init__(seed)
        self.arrays = np.random.default_rng(self.getrandbits(32))

    def flag(self):
        return self.randint(0, 1)

    def ints(self, count, least, most):
        return [self.randint(least, most) for _ in range(count)]

    def shape(self, least_rank=1, most_rank=4, least=1):
        return self.ints(self.randint(least_rank, most_rank), least, 5)

    def axis(self, rank):
        return self.randint(-rank, rank - 1)

    def axes(self, rank, least=1):
        """Distinct ones, of which some count from the end."""
        chosen = self.sample(range(rank), self.randint(least, rank))
        return [axis - rank * self.flag() for axis in chosen]

    def reals(self, *shape, dtype=np.float32):
        return np.asarray(self.arrays.normal(size=shape), dtype)

    def scales(self, *shape):
        return np.asarray(self.arrays.uniform(0.01, 0.1, shape), np.float32)

    def integers(self, shape, least=None, most=None, dtype=np.int64):
        """By default from the whole range of the dtype."""
        if least is None:
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.asarray(
            self.arrays.integers(least, most, shape, dtype, endpoint=True)
        )

    def maybe(self, value):
        return value if self.flag() else None


def int64s(values):
    return None if values is None else np.array(values, np.int64)


@dataclasses.dataclass
class Node:
    """An input or an attribute that is None is left out, and so is an output that is False."""

    op: str
    opset: int
    inputs: list
    attributes: dict = dataclasses.field(default_factory=dict)
    outputs: tuple = (True,)
    # How far a result may be off, beyond the rounding of its dtype.
    slack: float = 0

    def model(self, constants=()):
        """Gives the model and its feeds. The inputs numbered in `constants` are initializers."""
        domain, _, op = self.op.rpartition(".")
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        while names[-1] == "":
            names.pop()
        outputs = [f"y{i}" if wanted else "" for i, wanted in enumerate(self.outputs)]
        node = helper.make_node(op, names, outputs, domain=domain, **self.attributes)
        arrays = {name: np.asarray(x) for name, x in zip(names, self.inputs) if name}
        fixed = {f"x{i}" for i in constants}
        feeds = {name: x for name, x in arrays.items() if name not in fixed}
        graph = helper.make_graph(
            [node],
            "graph",
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs if name],
            [
                numpy_helper.from_array(x, name)
                for name, x in arrays.items()
                if name in fixed
            ],
        )
        opsets = [
            helper.make_opsetid("", self.opset),
            helper.make_opsetid("com.microsoft", 1),
        ]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return model.SerializeToString(), feeds

    def __str__(self):
        def brief(x):
            x = np.asarray(x)
            return f"{x.dtype}{list(x.shape)}" + (
                f"={x.tolist()}" if x.size <= 8 else ""
            )

        inputs = [None if x is None else brief(x) for x in self.inputs]
        return f"{self.op}-{self.opset} {inputs} {self.attributes} {self.outputs}"


def _options():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    return options


def on_mortise(node, constants=(), fallback=False):
    model, feeds = node.model(constants)
    session = mortise.onnxruntime.InferenceSession(
        model, fallback=fallback, sess_options=_options()
    )
    return run(session, feeds)


def on_cpu_provider(node, constants=()):
    model, feeds = node.model(constants)
    return run(
        onnxruntime.InferenceSession(model, _options(), ["CPUExecutionProvider"]), feeds
    )


def assert_close(actual, expected, slack=0):
    assert [(y.dtype, y.shape) for y in actual] == [
        (y.dtype, y.shape) for y in expected
    ]
    for ours, theirs in zip(actual, expected):
        if ours.dtype.kind == "f":
            error = 4e-3 if ours.dtype == np.float16 else 2e-5
            np.testing.assert_allclose(ours, theirs, rtol=error, atol=error + slack)
        elif slack:
            np.testing.assert_allclose(
                ours.astype(int), theirs.astype(int), rtol=0, atol=slack
            )
        else:
            np.testing.assert_array_equal(ours, theirs)


def compare_draws(make, count):
    """`make` gives a Node for a Draw. One that the CPU provider refuses is passed over.

    Each input but the first is a constant in half of the draws.
    """
    compared, failures = 0, []
    for seed in range(count):
        draw = Draw(f"{make.__name__} {seed}")
        node = make(draw)
        constants = range(1, len(node.inputs)) if draw.flag() else ()
        try:
            expected = on_cpu_provider(node, constants)
        except RUNTIME_ERRORS:
            continue
        compared += 1
        try:
            assert_close(on_mortise(node, constants), expected, node.slack)
        except (AssertionError, *RUNTIME_ERRORS) as error:
            failures.append(f"draw {seed}: {node}\n{str(error)[:600]}")
    assert not failures, f"{len(failures)} of {compared} differ:\n" + "\n".join(
        failures[:4]
    )
    assert compared >= count / 2, f"the CPU provider ran only {compared}"
