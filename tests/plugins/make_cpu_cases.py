"""Prints cpu_cases.json: inputs for the cpu plugin, with NumPy's outputs.

python make_cpu_cases.py > cpu_cases.json
"""

import json

import numpy as np

random = np.random.default_rng(1)
cases = []


def sample(dtype, shape):
    """Values that are not zero, and whose sums and products are exact."""
    whole = random.integers(1, 40, shape) * random.choice([-1, 1], shape)
    return np.asarray(whole / 4 if dtype.startswith("float") else whole, dtype)


def describe(array):
    # As text, which JSON's numbers cannot stand in for: NaN, infinity, 2**63.
    values = " ".join(repr(value) for value in array.ravel().tolist())
    return {"shape": array.shape, "values": values}


def add(op, inputs, output, **attributes):
    dtype = inputs[0].dtype
    cases.append(
        {
            "op": op,
            "attributes": attributes,
            "dtype": dtype.name,
            "inputs": [describe(array) for array in inputs],
            "output": describe(np.asarray(output, dtype)),
        }
    )


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


BINARY = {
    "Add": np.add,
    "Mul": np.multiply,
    "Div": divide,
    "Minimum": np.minimum,
    "Maximum": np.maximum,
}
BROADCASTS = [((), ()), ((2, 1, 3), (2, 1)), ((3,), ()), ((0, 2), (1, 2))]
SUMS = [([0], 0), ([-1], 1), ([2, 0], 0), ([], 0), ([0, 1, 2], 1)]

np.seterr(all="ignore")
for dtype in ["float32", "float64", "int32", "int64"]:
    if dtype.startswith("float"):
        edges = [[np.nan, 1, np.inf, 1, 0], [1, np.nan, -np.inf, 0, 0]]
    else:
        limits = np.iinfo(dtype)
        edges = [[limits.max, limits.min, limits.max], [1, -1, limits.max]]
    pairs = [[sample(dtype, shape) for shape in shapes] for shapes in BROADCASTS]
    for op, function in BINARY.items():
        for pair in [*pairs, [np.array(edge, dtype) for edge in edges]]:
            add(op, pair, function(*pair))

    for m, k, n in [(2, 3, 4), (2, 0, 2), (0, 2, 1)]:
        a, b = sample(dtype, (m, k)), sample(dtype, (k, n))
        add("MatMul", [a, b], a @ b)
        add("MatMul", [a.T, b], a @ b, transpose_a=1)
        add("MatMul", [a, b.T], a @ b, transpose_b=1)

    for shape in [(2, 3, 2), (2, 0, 3)]:
        x = sample(dtype, shape)
        add("Sum", [x], x.sum())
        for axes, keep in SUMS:
            total = x.sum(tuple(axes), keepdims=bool(keep))
            add("Sum", [x], total, axes=axes, keep_dims=keep)

print("[\n" + ",\n".join(json.dumps(case) for case in cases) + "\n]")
