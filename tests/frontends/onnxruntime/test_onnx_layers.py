"""Products, normalisations, attention and recurrence, on seeded draws beside the CPU provider."""

import numpy as np
import pytest
from onnx_nodes import (
    Draw,
    Node,
    assert_close,
    compare_draws,
    on_cpu_provider,
    on_mortise,
    rounds,
)


def matmul(d):
    rows, depth, columns = d.ints(3, 1, 4)
    a = d.choice([(depth,), (rows, depth), (2, rows, depth), (3, 1, rows, depth)])
    b = d.choice([(depth,), (depth, columns), (2, depth, columns)])
    if d.flag():
        return Node("MatMul", 13, [d.reals(*a), d.reals(*b)])
    attributes = {"alpha": 0.5, "transA": d.flag(), "transB": d.flag()}
    return Node(
        "com.microsoft.FusedMatMul", 13, [d.reals(2, 3, 3), d.reals(3, 3)], attributes
    )


def gemm(d):
    rows, depth, columns = d.ints(3, 1, 4)
    attributes = {"transA": d.flag(), "transB": d.flag(), "alpha": d.maybe(0.5)}
    attributes["beta"] = d.choice([None, 0.0, -2.0])
    a, b = d.reals(rows, depth), d.reals(depth, columns)
    c = d.reals(
        *d.choice([(), (1,), (columns,), (1, columns), (rows, 1), (rows, columns)])
    )
    inputs = [a.T if attributes["transA"] else a, b.T if attributes["transB"] else b]
    return Node("Gemm", 13, [*inputs, d.maybe(c)], attributes)


def einsum(d):
    sizes = dict(zip("abcdE", d.ints(5, 1, 3)))
    terms = [
        "".join(d.choices("abcdE", k=d.randint(1, 3))) for _ in range(d.randint(1, 3))
    ]
    dots, batch = d.choice([("", []), ("...", [2, 3])])
    inputs = [d.reals(*batch, *(sizes[label] for label in term)) for term in terms]
    equation = ", ".join(dots + term for term in terms)
    if d.flag():
        labels = sorted(set("".join(terms)))
        equation += "->" + "".join(d.sample(labels, d.randint(0, len(labels)))) + dots
    return Node("Einsum", 12, inputs, {"equation": equation})


def normalisation(d):
    dtype = d.choice([np.float32, np.float32, np.float16])
    x = d.reals(2, 4, *d.ints(d.randint(1, 2), 2, 4), dtype=dtype)
    axis = d.axis(x.ndim)
    scale, bias = (d.reals(*x.shape[axis:], dtype=dtype) for _ in range(2))
    channels = [np.abs(d.reals(4, dtype=dtype)) + dtype(0.5) for _ in range(4)]
    options = {"axis": axis, "epsilon": d.maybe(0.1)}
    return d.choice(
        [
            Node(
                "LayerNormalization",
                17,
                [x, scale, d.maybe(bias)],
                options,
                (True,) * d.choice([1, 3]),
            ),
            Node("LayerNormalization", 13, [x, scale, bias], options),
            Node("RMSNormalization", 23, [x, scale], options),
            Node("SimplifiedLayerNormalization", 13, [x, scale], options),
            Node("BatchNormalization", d.choice([7, 9, 15]), [x, *channels]),
            Node("InstanceNormalization", 13, [x, *channels[:2]]),
            Node("GroupNormalization", 21, [x, *channels[:2]], {"num_groups": 2}),
            Node(
                "LRN",
                13,
                [d.reals(2, 4, 3, 3)],
                {"size": d.choice([1, 3, 5]), "alpha": 0.3},
            ),
        ]
    )


def fused_layers(d):
    x, skip = d.reals(2, 3, 8), d.reals(d.randint(1, 2), 3, 8)
    scale, shift, bias = d.reals(8), d.maybe(d.reals(8)), d.maybe(d.reals(8))
    outputs = d.choice([(True,), (True, False, False, True)])
    ids, segments, places = (d.integers((2, 3), 0, 3, np.int32) for _ in range(3))
    tables = [d.reals(4, 8) for _ in range(3)]
    mask = d.maybe(np.int32([[1, 1, 0], [1, 1, 1]]))
    embedded = [ids, segments, *tables, scale, d.reals(8), mask, d.maybe(places)]
    node = d.choice(
        [
            Node(
                "SkipLayerNormalization", 17, [x, skip, scale, shift, bias], {}, outputs
            ),
            Node(
                "SkipSimplifiedLayerNormalization",
                17,
                [x, skip, scale, bias],
                {},
                outputs,
            ),
            Node(
                "EmbedLayerNormalization", 17, embedded, {}, (True,) * d.randint(2, 3)
            ),
            Node("Gelu", 17, [x]),
            Node("BiasGelu", 17, [x, scale]),
            Node("FastGelu", 17, [x, bias]),
            Node("QuickGelu", 17, [x], {"alpha": d.choice([None, 1.0, 0.5])}),
        ]
    )
    node.op = "com.microsoft." + node.op
    return node


def attention(d):
    batch, groups, queries, past = (
        d.randint(1, 2),
        d.randint(1, 2),
        d.randint(1, 3),
        d.randint(0, 3),
    )
    heads = groups * d.randint(1, 2)
    attributes = {"is_causal": d.flag(), "scale": d.maybe(0.3)}
    inputs = [
        d.reals(batch, n, queries, width)
        for n, width in ((heads, 4), (groups, 4), (groups, 6))
    ]
    if d.flag():
        inputs = [x.swapaxes(1, 2).reshape(batch, queries, -1) for x in inputs]
        attributes |= {"q_num_heads": heads, "kv_num_heads": groups}
    mask = d.reals(*d.choice([(), (batch, 1), (1, heads)]), queries, past + queries)
    mask[..., 0] = (
        1  # Versions of the CPU provider differ on a query that sees nothing.
    )
    inputs.append(d.choice([None, mask, mask > 0]))
    if inputs[-1] is None and not attributes["is_causal"]:
        attributes["softcap"] = d.maybe(2.0)
    if past:
        inputs += [d.reals(batch, groups, past, 4), d.reals(batch, groups, past, 6)]
    return Node("Attention", 23, inputs, attributes, (True,) * (3 if past else 1))


def microsoft_attention(d):
    batch, heads, tokens, past = (
        d.randint(1, 2),
        d.randint(1, 3),
        d.randint(1, 3),
        d.randint(0, 2),
    )
    total, width = past + tokens, heads * 4
    attributes = {"num_heads": heads, "unidirectional": d.flag(), "scale": d.maybe(0.3)}
    seen = d.integers(
        d.choice([(batch, total), (batch, tokens, total)]), 0, 1, np.int32
    )
    seen[..., 0] = 1
    mask = d.choice([None, seen, d.integers((batch,), 1, total, np.int32)])
    bias = (
        None if past else d.maybe(d.reals(d.choice([1, batch]), heads, tokens, total))
    )
    cache = d.reals(2, batch, heads, past, 4) if past else None
    if d.flag():
        weights = [d.reals(5, 3 * width) / 2, d.reals(3 * width)]
        inputs = [d.reals(batch, tokens, 5), *weights, mask, cache, bias]
        return Node(
            "com.microsoft.Attention",
            17,
            inputs,
            attributes,
            (True,) * (2 if past else 1),
        )
    inputs = [d.reals(batch, tokens, width) for _ in range(3)]
    inputs += [d.maybe(d.reals(3 * width)), mask, bias, *(cache if past else [])]
    if not past and d.flag():
        inputs[1:4] = [
            d.reals(batch, heads, tokens, 4),
            d.reals(batch, heads, tokens, 4),
            None,
        ]
    return Node(
        "com.microsoft.MultiHeadAttention",
        17,
        inputs,
        attributes,
        (True,) * (3 if past else 1),
    )


def group_query_attention(d):
    groups, past = d.randint(1, 2), d.choice([0, 2, 5])
    heads, (batch, tokens) = (
        groups * d.randint(1, 2),
        d.choice([(1, 1), (2, 1), (1, 3), (2, 3)]),
    )
    tokens = 1 if past and batch > 1 else tokens
    attributes = {"num_heads": heads, "kv_num_heads": groups, "scale": d.maybe(0.3)}
    attributes |= {"local_window_size": d.maybe(2), "softcap": d.maybe(2.0)}
    inputs = [d.reals(batch, tokens, n * 16) for n in (heads, groups, groups)]
    if d.flag():
        inputs = [np.concatenate(inputs, -1), None, None]
    lengths = np.full(batch, past + tokens, np.int32)
    cache = d.reals(2, batch, groups, past, 16)
    if past and batch > 1:
        lengths[1] -= 1
        cache[:, 1, :, -1] = 0  # What follows the tokens in a cache is left open.
    inputs += [*cache, lengths - 1, np.int32(past + tokens)]
    if d.flag():
        attributes |= {"do_rotary": 1, "rotary_interleaved": d.flag()}
        inputs += list(np.tanh(d.reals(2, 9, 8)))
    return Node(
        "com.microsoft.GroupQueryAttention", 17, inputs, attributes, (True,) * 3
    )


def rotary_embedding(d):
    rotated = d.choice([8, 4])
    x = d.reals(*d.choice([(2, 3, 16), (2, 2, 3, 8)]))
    attributes = {"interleaved": d.flag(), "num_heads": 2}
    attributes["rotary_embedding_dim"] = rotated if rotated < 8 else None
    cos, sin = d.reals(2, 9, rotated // 2)
    places = d.integers((2, 3), 0, 8)
    if d.flag():
        return Node("RotaryEmbedding", 23, [x, cos, sin, places], attributes)
    if rotated == 8 and d.flag():
        del attributes["num_heads"]
    places = d.choice([places, d.integers((1,), 0, 5)])
    return Node("com.microsoft.RotaryEmbedding", 17, [x, places, cos, sin], attributes)


def recurrence(d):
    op, gates = d.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    steps, batch, inputs, width = d.ints(4, 1, 4)
    direction = d.choice(["forward", "reverse", "bidirectional"])
    ways = 1 + (direction == "bidirectional")
    attributes = {"direction": direction, "hidden_size": width}
    if op == "GRU":
        attributes["linear_before_reset"] = d.flag()
    if d.flag():
        attributes["activations"] = ["Sigmoid", "Relu", "Tanh"][
            : min(gates, 3) - (op == "GRU")
        ] * ways
    given = [d.reals(steps, batch, inputs), d.reals(ways, gates * width, inputs)]
    given += [
        d.reals(ways, gates * width, width),
        d.maybe(d.reals(ways, 2 * gates * width)),
    ]
    given += [
        d.maybe(d.integers((batch,), 1, steps, np.int32)),
        d.maybe(d.reals(ways, batch, width)),
    ]
    if op == "LSTM":
        given += [
            d.maybe(d.reals(ways, batch, width)),
            d.maybe(d.reals(ways, 3 * width)),
        ]
    return Node(op, 14, given, attributes, (True,) * (3 if op == "LSTM" else 2))


@pytest.mark.parametrize(
    "make",
    [matmul, gemm, einsum, normalisation, fused_layers, attention, microsoft_attention]
    + [group_query_attention, rotary_embedding, recurrence],
)
@rounds
def test_matches_the_cpu_provider(make, rounds):
    compare_draws(make, 25 * rounds)


@pytest.mark.parametrize("lengths", [[4], [4, 2]])
def test_group_query_attention_ignores_the_unused_rows_of_a_fixed_cache(lengths):
    d, batch = Draw("cache"), len(lengths)
    cache = d.reals(2, batch, 1, 7, 8)
    for i, length in enumerate(lengths):
        cache[:, i, :, length - 1 :] = np.nan
    inputs = [d.reals(batch, 1, 16), *d.reals(2, batch, 1, 8), *cache]
    inputs += [
        np.int32(lengths) - 1,
        np.int32(4),
        None,
        None,
        None,
        d.reals(batch, 1, 1, 4),
    ]
    attributes = {"num_heads": 2, "kv_num_heads": 1}
    node = Node(
        "com.microsoft.GroupQueryAttention", 17, inputs, attributes, (True,) * 3
    )
    expected = on_cpu_provider(node)
    assert np.isfinite(expected[0]).all()
    assert_close(on_mortise(node)[:1], expected[:1])


def test_attention_of_opset_23_broadcasts_a_mask_over_the_keys():
    inputs = list(Draw("mask").reals(3, 1, 2, 3, 4))
    masked = on_mortise(Node("Attention", 23, [*inputs, np.ones((3, 1), bool)]))
    assert_close(masked, on_cpu_provider(Node("Attention", 23, inputs)))
