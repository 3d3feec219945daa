"""The lowerings that no sample of OpInfo reaches, and cases that its samples miss."""

import pytest
import torch
from comparing import nothing_left_to_torch, to
from mortise.torch._lowerings import GRAPH_LOWERINGS
from mortise.torch._values import Place
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

aten = torch.ops.aten


def floats(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def integers(*shape, dtype=torch.int64):
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max, shape, dtype=dtype)


def with_gradients(function):
    def run(*inputs):
        inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
        y = function(*inputs)
        floating = [x for x in inputs if x.requires_grad]
        return y, torch.autograd.grad(y, floating, y.detach().cos())

    return run


def attention(q, k, v, mask=None, **options):
    y = functional.scaled_dot_product_attention(
        q.transpose(1, 2), k, v, mask, **options
    )
    return y if mask is not None else y.transpose(1, 2).view(2, 5, -1)


def by_scalars(x):
    names = "add sub rsub mul div floor_divide remainder fmod eq ne lt le gt ge"
    results = [getattr(aten, name).Scalar(x, 3) for name in names.split()]
    return (
        results,
        aten.div.Scalar_mode(x, 3, rounding_mode="floor"),
        aten.remainder(7, x),
    )


def bits(x):
    shifts = aten.bitwise_left_shift(x, 2), aten.bitwise_right_shift(x, 3)
    return x & 15, x | 6, x ^ -3, x << 4, x >> 4, shifts, x & (x > 0)


def batch_norms(x, weight, mean, variance):
    statistics = weight, weight, mean, variance.abs()
    by_running = aten._native_batch_norm_legit_no_training(x, *statistics, 0.1, 1e-3)
    return by_running[0], aten._native_batch_norm_legit(
        x, weight, None, True, 0.1, 1e-3
    )


def experts(x, weights):
    ends = torch.tensor([3, 3, 8], dtype=torch.int32).to(x.device)
    return torch._grouped_mm(x, weights, ends)


def multi_head(x, weight, bias, hidden):
    projections = weight, bias, weight[:8], bias[:8]
    return aten._native_multi_head_attention(
        x, x, x, 8, 2, *projections, hidden, True, False, 1
    )


def heads():
    return floats(2, 5, 4, 8), floats(2, 2, 7, 8), floats(2, 2, 7, 8)


# Each is a function, and a function that makes its inputs.
CASES = {
    "scalar overloads": (by_scalars, lambda: [torch.tensor([-7, 3, 8])]),
    "bits": (bits, lambda: [integers(3, 4, dtype=torch.int32)]),
    "integer powers": (
        lambda x: (2**x, x**5, (x - 3) ** x),
        lambda: [torch.arange(70)],
    ),
    "exact logarithms": (
        lambda x: (x.exp2().log2().floor(), (10 ** (x / 4).floor()).log10().floor()),
        lambda: [torch.arange(38.0)],
    ),
    "a scalar keeps its precision": (
        lambda x: (x * 1e5, x / 1e-5, x * torch.tensor(1e5)),
        lambda: [floats(9, dtype=torch.float16) / 100],
    ),
    "a scaled product does not overflow": (
        lambda x: torch.baddbmm(x, x, x, beta=0, alpha=1e-3),
        lambda: [torch.full([1, 2, 2], 400.0, dtype=torch.float16)],
    ),
    "isin": (
        lambda x: (
            torch.isin(x, 2),
            torch.isin(2, x, invert=True),
            torch.searchsorted(x, 2),
        ),
        lambda: [torch.arange(4)],
    ),
    "unsafe indexing": (
        lambda x, i: (
            aten._unsafe_index(x, [i]),
            aten._unsafe_index_put(x, [i], x[:2]),
        ),
        lambda: [floats(4, 3), torch.tensor([-1, 1])],
    ),
    "functional writes": (
        lambda x: (aten.fill(x, x[0, 0]), aten.index_put(x, [x > 0], x[0, 0])),
        lambda: [floats(4, 3)],
    ),
    "nearest pixels, in float32": (
        with_gradients(lambda x: functional.interpolate(x, size=[46, 82])),
        lambda: [floats(1, 2, 14, 2)],
    ),
    "grouped attention": (
        with_gradients(lambda *qkv: attention(*qkv, enable_gqa=True, is_causal=True)),
        heads,
    ),
    "attention with a learnt bias": (
        with_gradients(lambda *qkv: attention(*qkv, enable_gqa=True, scale=0.2)),
        lambda: [*heads(), floats(4, 1, 7)],
    ),
    "attention to nothing": (
        with_gradients(lambda *qkv: attention(*qkv, enable_gqa=True)),
        lambda: [*heads(), torch.ones(5, 7, dtype=torch.bool).tril(-1)],
    ),
    "attention's weights": (
        multi_head,
        lambda: [floats(2, 3, 8), floats(24, 8), floats(24), torch.eye(2, 3) > 0],
    ),
    "batch norms": (
        batch_norms,
        lambda: [floats(4, 3, 2), floats(3), floats(3), floats(3)],
    ),
    "distances": (torch.cdist, lambda: [floats(30, 3), floats(4, 3)]),
    "an affine grid": (
        lambda theta: functional.affine_grid(theta, [2, 1, 3, 4], align_corners=False),
        lambda: [floats(2, 2, 3)],
    ),
    "weight norm": (
        with_gradients(lambda v, g: torch._weight_norm(v, g, 2)),
        lambda: [floats(4, 3, 2), floats(1, 1, 2)],
    ),
    "experts": (with_gradients(experts), lambda: [floats(8, 4), floats(3, 4, 8)]),
    "int8 products": (
        lambda a, b: (torch._int_mm(a, b), torch._int_mm(a, b.t())),
        lambda: [
            integers(20, 16, dtype=torch.int8),
            integers(16, 16, dtype=torch.int8),
        ],
    ),
    "int8 weights": (
        torch._weight_int8pack_mm,
        lambda: [floats(3, 32) / 99, integers(8, 32, dtype=torch.int8), floats(8)],
    ),
}


def by_lists(x, y):
    xs, ys, numbers = [x, y], [y, x], [2.0, 0.5]
    results = [
        getattr(torch, f"_foreach_{name}")(xs)
        for name in ("neg", "abs", "sqrt", "reciprocal", "sign", "norm")
    ]
    for name in ("add", "sub", "mul", "div", "pow", "maximum", "minimum"):
        op = getattr(torch, f"_foreach_{name}")
        results += [op(xs, ys), op(xs, 1.5), op(xs, numbers)]
    results += [op(xs, x[0]) for op in (torch._foreach_mul, torch._foreach_div)]
    results += [aten._foreach_add.Tensor(xs, x[0], alpha=2), torch._foreach_pow(2, xs)]
    results += [torch._foreach_lerp(xs, ys, w) for w in (ys, 0.3, numbers)]
    for op in (torch._foreach_addcmul, torch._foreach_addcdiv):
        results += [op(xs, ys, ys, 3), op(xs, ys, ys, numbers)]
    return results, aten._foreach_copy(xs, ys)


def checked(x):
    torch._assert_async(x.isfinite().all(), "finite")
    return x.view(torch.int16), x.clone().zero_(), x * torch.tensor([1.0, 2.0, 3.0])


def by_sizes(x, number):
    """With dynamic shapes, the sizes and the number are inputs of the graph."""
    rows = x[x[:, 0] > -9]
    part = rows.t()[1:]
    sizes = rows.shape[0], part.numel(), part.stride(1)
    return x * number, torch.ones(2) * sum(sizes), x + (x > 0).sum().item()


def unusual_views(x):
    parts = *torch.unsafe_split(x, 2), *torch.unsafe_split_with_sizes(x, [1, 2])
    blank = torch.empty_permuted([3, 2], [1, 0]).copy_(x)
    return [part + 1 for part in (*parts, aten.alias(x), x.detach(), blank)]


GRAPH_CASES = {
    "sizes": (by_sizes, lambda: [floats(5, 3), 1.5]),
    "a draw": (lambda x: torch.rand_like(x).floor(), lambda: [floats(3, 2)]),
    "a product added in place": (
        lambda a, b: a.sin().addcmul_(a, b, value=0.5),
        lambda: [floats(3, 2), floats(2)],
    ),
    "views": (unusual_views, lambda: [floats(3, 2)]),
    "lists": (by_lists, lambda: [torch.rand(3) + 1, torch.rand(3) + 1]),
    "checks, constants and bytes": (checked, lambda: [floats(2, 3)]),
}


def inputs_of(case):
    torch.manual_seed(0)
    return case[1]()


@pytest.mark.parametrize("name", CASES)
def test_a_case_matches_the_cpu(name, device):
    function, inputs = CASES[name][0], inputs_of(CASES[name])
    with nothing_left_to_torch("cpu:0"):
        got = function(*to(device, inputs))
    is_half = inputs[0].dtype == torch.float16
    tolerances = {"rtol": 1e-5, "atol": 1e-5} if inputs[0].is_floating_point() else {}
    assert_close(to("cpu", got), function(*inputs), **{} if is_half else tolerances)


@pytest.mark.parametrize("name", GRAPH_CASES)
def test_a_compiled_case_matches_the_cpu(name):
    function, inputs = GRAPH_CASES[name][0], inputs_of(GRAPH_CASES[name])
    how = {"backend": "mortise", "fullgraph": True, "dynamic": name == "sizes"}
    with nothing_left_to_torch("cpu:0"):
        got = torch.compile(function, **how)(*inputs)
    assert_close(got, function(*inputs))


def test_a_graph_can_ask_about_a_view():
    x = floats(4, 5)
    view, value = (
        x.t()[1:, 2:],
        Place.of("cpu:0").upload(x).as_strided([4, 2], [1, 5], 11),
    )
    for op, *dim in [
        (aten.sym_size.int, 1),
        (aten.sym_stride.int, 1),
        (aten.sym_numel.default,),
        (aten.sym_storage_offset.default,),
    ]:
        assert GRAPH_LOWERINGS[op](value, *dim) == op(view, *dim)


def test_int4_weights(strict):
    torch.manual_seed(0)
    x, weights, scaling = floats(3, 64), torch.randint(16, (8, 64)), floats(2, 8, 2)
    pairs = (weights[:, ::2] << 4 | weights[:, 1::2]).to(torch.uint8)
    packed = torch._convert_weight_to_int4pack(pairs.to(strict), 2)
    got = torch._weight_int4pack_mm(x.to(strict), packed, 32, scaling.to(strict))
    scales, offsets = scaling.repeat_interleave(32, 0).unbind(2)
    assert_close(
        got.cpu(), x @ ((weights.t() - 8) * scales + offsets), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("transposed", [False, True])
def test_a_weight_is_not_copied_for_a_product(transposed, strict, monkeypatch):
    # The sizes are this test's own, so that the device has no plan for them yet.
    weight, x = floats(43, 43).to(strict), floats(2, 3 + transposed, 43).to(strict)
    ran, run = [], Place.run
    monkeypatch.setattr(
        Place, "run", lambda *args, **kw: ran.append(args[1]) or run(*args, **kw)
    )
    weight = weight.t() if transposed else weight
    functional.linear(x, weight, weight[0].clone().fill_(1))
    torch.bmm(x, weight.expand(2, 43, 43))
    assert ran.count("MatMul") == 2
    assert "Transpose" not in ran


@pytest.mark.parametrize("norm_first", [False, True])
@torch.no_grad()
def test_the_fast_path_of_an_encoder_layer(norm_first, strict):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(
        8, 2, 12, 0, "gelu", batch_first=True, norm_first=norm_first
    )
    inputs = floats(2, 3, 8), torch.ones(3, 3).triu(1) > 0, torch.eye(2, 3).flip(1) > 0
    wanted = layer.eval()(*inputs)
    assert_close(layer.to(strict)(*to(strict, inputs)).cpu(), wanted)
