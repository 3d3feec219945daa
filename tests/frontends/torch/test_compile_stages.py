"""A compiled graph is traced into functions of the host's, and split where it must be."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor

import mortise
import pytest
import torch
from compiling import compiled, counted, mlp
from mortise.torch import _compile_graph, _compile_nodes, _compile_stage, _openmp
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("fresh")


def test_each_pass_is_one_call_and_is_counted_each_time(native):
    model, x = mlp(), torch.randn(3, 64)
    ours = compiled(model)
    first = counted(lambda: ours(x).sum().backward())
    assert native["trace_function"] == 2
    native.clear()
    assert counted(lambda: ours(x + 1).sum().backward()) == first
    assert native == {"call_function": 2}
    assert (first.on_device["aten::addmm"], first.on_device["aten::mm"]) == (2, 3)


def test_a_device_with_a_compiler_gets_the_whole_graph(build):
    plugin, options = build / "tests/plugins/stepwise.so", {"stepwise:identity": ""}
    device = mortise.Device("stepwise:0", options, plugins=plugin)
    model, x = mlp().requires_grad_(False), torch.randn(3, 64)
    ours = compiled(model, device=device)
    for _ in range(3):
        assert_close(ours(x), model(x))
    host = mortise._tensors._host(device._settings)
    counters = dict(mortise._native.counters(host))
    assert counters["stepwise:0.graph.compiled"] == "1"
    assert counters.get("stepwise:0.graph.single", "0") == "0"


def test_a_composite_device_runs_a_graph(build):
    plugin = build / "examples/shadow.so"
    device = mortise.Device("shadow(cpu:0,reference:0)", plugins=plugin)
    model, x = torch.nn.BatchNorm1d(4), torch.randn(5, 4)
    theirs, ours = copy.deepcopy(model), compiled(model, device=device, fallback=False)
    for each in (ours, ours, theirs, theirs):
        each(x).exp().sum().backward()
    assert_close(model.weight.grad, theirs.weight.grad)
    assert_close(model.state_dict(), theirs.state_dict())


def test_ops_that_need_pytorch_or_data_split_the_graph(native):
    def function(x, total):
        y, kept = x.exp(), x.clone()
        total += y.sum()
        large = y.lgamma().relu().nonzero()
        return large + 1, kept[1:] * y[1:]

    ours, totals = compiled(function), [torch.zeros(()), torch.zeros(())]
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        for x in [torch.arange(n, n + 4.0) / 4 for n in (0, 4, 0)]:
            before = mortise.torch.counts("cpu:0")
            native.clear()
            assert_close(ours(x, totals[0]), function(x, totals[1]))
            counts = mortise.torch.counts("cpu:0") - before
            assert counts.in_torch == {"aten::lgamma": 1}
            assert counts.on_device["aten::exp"] == 1
            assert counts.on_device["aten::nonzero"] == 1
    assert native["trace_function"] == 0
    assert native["call_function"] == 3
    assert_close(*totals)


def test_a_check_whose_result_is_unused_raises_at_every_call():
    def function(x):
        torch._assert_async((x > 0).all(), "not all are positive")
        return x + 1

    ours = compiled(function, fallback=False)
    for _ in range(2):
        assert_close(ours(torch.ones(2)), torch.full([2], 2.0))
        with pytest.raises(RuntimeError, match="not all are positive"):
            ours(-torch.ones(2))


def test_a_number_that_changes_is_neither_stale_nor_traced_again(native):
    def function(x, rate, count):
        return x - rate * x.sin() + count

    ours, x = compiled(function, dynamic=True), torch.randn(5)
    for step in range(1, 9):
        count = torch.tensor(step)
        assert_close(ours(x, 0.1 / step, count), function(x, 0.1 / step, count))
    assert (native["trace_function"], native["call_function"]) == (1, 8)


def test_sizes_that_never_come_again_are_not_traced(native, monkeypatch):
    def function(x, shift):
        return torch.cat([x, x[-1:] * x.shape[0] + shift])

    def traces_for(*sizes):
        native.clear()
        for size, shift in sizes:
            x = torch.randn(size, 2)
            assert_close(ours(x, shift), function(x, shift))
        return native["trace_function"], native["call_function"]

    monkeypatch.setattr(_compile_stage, "_MOST_SIGNATURES", 6)
    ours = compiled(function, dynamic=True)
    assert traces_for(*((size, 7) for size in range(3, 23))) == (4, 4)
    assert traces_for((22, 7), (22, 7), (22, 8), (22, 8)) == (2, 3)
    # The first size has been forgotten, and the one that stays in use is not.
    assert traces_for((3, 7)) == (0, 0)
    assert traces_for(*(each for n in range(30, 40) for each in [(n, 7), (22, 8)])) == (
        0,
        10,
    )


def test_a_draw_has_a_fresh_seed_however_the_graph_runs():
    ours = compiled(lambda x: x + torch.rand_like(x) * torch.rand_like(x), dynamic=True)

    def draw(size):
        torch.manual_seed(1)
        return ours(torch.zeros(size)), ours(torch.zeros(size))

    for size in range(2, 8):  # The last is run op by op once, and then traced.
        first, again = draw(size), draw(size)
        assert_close(first, again)
        assert not torch.equal(*first)


def test_a_large_backward_pass_frees_what_was_saved_as_it_goes(native, monkeypatch):
    def function(x):
        for _ in range(4):
            x = x.sin()
        return x.sum()

    x = torch.randn(1000, requires_grad=True)
    monkeypatch.setattr(_compile_nodes, "_LEAST_FREED", x.nbytes)
    y = compiled(function)(x)
    native.clear()
    assert_close(torch.autograd.grad(y, x), torch.autograd.grad(function(x), x))
    assert native["call_function"] == 3


def test_threads_share_a_graph():
    def function(x):
        return (x.exp().lgamma() * x.shape[0]).cumsum(0)

    def work(seed):
        for size in range(2, 12):
            x = torch.arange(seed, seed + size) / 9
            assert_close(ours(x), function(x))

    # With dynamic=True, each call would set and restore a global setting of Dynamo's.
    ours = compiled(function)
    ours(torch.ones(50))
    ours(torch.ones(51))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(6)))


def test_pytorchs_threads_do_not_spin_beside_a_long_graph(monkeypatch):
    runtime = _openmp._runtime()
    if not runtime:
        pytest.skip("this PyTorch has GNU's OpenMP, whose threads soon stop spinning")
    monkeypatch.setattr(_compile_graph, "_LONG_SECONDS", 0)
    ours, x, before = compiled(torch.sin), torch.ones(2), runtime.kmp_get_blocktime()
    ours(x)
    try:
        runtime.kmp_set_blocktime(200)
        torch.ones(1 << 20).add_(1)
        ours(x)
        start = time.process_time()
        time.sleep(0.15)
        assert time.process_time() - start < 0.03
        assert runtime.kmp_get_blocktime() == 200
    finally:
        runtime.kmp_set_blocktime(before)
