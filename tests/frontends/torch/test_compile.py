"""torch.compile(backend="mortise") on tensors that stay on the CPU."""

import copy
import re

import mortise.torch
import pytest
import torch
from comparing import nothing_left_to_torch
from compiling import compiled, counted, mlp
from pytest_setup import ROOT
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.usefixtures("fresh")


def test_what_backward_needs_stays_on_the_device():
    model, x = mlp(), torch.randn(50, 64)
    theirs, ours = copy.deepcopy(model), compiled(lambda x: model(x).square().mean())
    ours(x)
    counts = counted(lambda: ours(x).backward())
    assert counts.bytes_in == 0
    assert counts.bytes_out == 4 + sum(p.nbytes for p in model.parameters())
    theirs(x).square().mean().backward()
    assert_close(model[0].weight.grad, theirs[0].weight.grad)


def test_hooks_on_saved_tensors_see_their_values():
    x = torch.randn(4, 3, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t * 2, lambda t: t / 2):
        y = compiled(lambda x: x.t().exp().sin().sum())(x)
    for _ in range(2):
        [dx] = torch.autograd.grad(y, x, retain_graph=True)
        assert_close(dx, x.exp().cos() * x.exp())


def test_one_graph_serves_all_sizes():
    def function(x):
        rows = torch.arange(x.shape[0])[:, None] * x.shape[1]
        return (x.t().reshape(-1, 2).softmax(0).view(x.shape) + rows)[1:].t()

    ours = compiled(function, dynamic=True, fallback=False)
    ours(torch.randn(8, 6, requires_grad=True))
    with torch.compiler.set_stance("fail_on_recompile"):
        for shape in [(4, 10), (12, 14)]:
            x = torch.randn(shape, requires_grad=True)
            got, wanted = ours(x), function(x)
            assert_close(got, wanted, check_stride=True)
            assert_close(
                *(torch.autograd.grad(y.square().sum(), x) for y in (got, wanted))
            )


def test_writes_to_inputs_and_aliases_among_results_are_kept():
    def function(x, cache):
        cache[1:, ::2] += x[0]
        y = x * 2
        return y, y[1:].t(), cache[2]

    x, caches = torch.randn(3, 2), [torch.ones(6, 4)[2:] for _ in range(2)]
    got, wanted = (
        compiled(function, fallback=False)(x, caches[0]),
        function(x, caches[1]),
    )
    for y, _, row in (got, wanted):
        y += 1
        row.neg_()
    assert_close(got, wanted, check_stride=True)
    assert_close(*caches)


@pytest.mark.parametrize("dynamic", [False, True])
def test_as_strided_sees_the_storage_that_pytorch_would_have(dynamic):
    def function(x):
        beyond = x.as_strided([3, 2], [1, 5], 1)
        return beyond + x.t().cos().as_strided([3, 2], [2, 1], 2)

    x = torch.randn(6, 5)[2:, 1:4]
    assert_close(compiled(function, dynamic, fallback=False)(x), function(x))


def test_graph_breaks_and_numbers_from_tensors():
    def function(x):
        x = x.tanh()
        if x.sum() > 0:
            return x * x.max().item()
        return x[x < 0]

    ours = compiled(function)
    with nothing_left_to_torch("cpu:0"):
        for x in (torch.rand(5), torch.rand(5), -torch.rand(5)):
            assert_close(ours(x), function(x))


def test_dropout_follows_the_seed_and_its_gradient_the_mask():
    x = torch.ones(4000, requires_grad=True)
    drop = compiled(lambda x: nn.functional.dropout(x, 0.25), fallback=False)
    state = torch.get_rng_state()
    first, second = drop(x), drop(x)
    torch.set_rng_state(state)
    assert torch.equal(drop(x), first)
    assert not torch.equal(first, second)
    assert_close(first.unique(), torch.tensor([0, 4 / 3]))
    assert abs(first.mean() - 1) < 0.05
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


def test_checkpointing_draws_the_same_mask_again():
    def function(x):
        return checkpoint(
            lambda x: torch.dropout(x.exp(), 0.5, True), x, use_reentrant=False
        )

    x = torch.randn(100, requires_grad=True)
    y = compiled(function)(x)
    assert_close(torch.autograd.grad(y.sum(), x)[0], y)


def test_autocast():
    model, x = mlp(), torch.randn(3, 64)
    with torch.autocast("cpu", torch.bfloat16), nothing_left_to_torch("cpu:0"):
        got, wanted = compiled(model)(x), model(x)
    assert got.dtype == torch.bfloat16
    assert_close(got, wanted, rtol=0.02, atol=0.01)
    weight = model[0].weight
    assert_close(
        *(torch.autograd.grad(y.sum(), weight) for y in (got, wanted)),
        rtol=0.05,
        atol=0.01,
    )


def test_a_compiled_optimiser_step():
    ours, x = mlp(), torch.randn(3, 64)
    theirs = copy.deepcopy(ours)
    for model, wrap in (
        (ours, lambda f: compiled(f, fallback=False)),
        (theirs, lambda f: f),
    ):
        optimizer = torch.optim.AdamW(model[2].parameters(), foreach=True)
        step = wrap(optimizer.step)
        for _ in range(2):
            model(x).sum().backward()
            step()
    assert_close(ours.state_dict(), theirs.state_dict())


def test_an_op_that_we_lack_is_counted_or_forbidden():
    def function(x):
        return torch.fft.rfft(x.exp()).abs().lgamma() + 1

    x = torch.randn(8)
    counts = counted(lambda: assert_close(compiled(function)(x), function(x)))
    assert counts.in_torch == {"aten::_fft_r2c": 1, "aten::abs": 1, "aten::lgamma": 1}
    assert counts.on_device == {"aten::exp": 1, "aten::add": 1}
    with pytest.raises(NotImplementedError, match="_fft_r2c .* forbidden"):
        compiled(function, fallback=False)(x)


def test_the_log_sums_of_attention_are_real_where_a_program_reads_them():
    attend = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    q = torch.randn(1, 2, 3, 4)
    assert_close(compiled(lambda q: attend(q, q, q))(q), attend(q, q, q))


def test_a_bad_index_raises_pytorchs_error():
    with pytest.raises(IndexError, match="out of range"):
        compiled(nn.Embedding(3, 2))(torch.tensor([3]))


def test_tensors_on_a_device_run_there_and_are_not_copied():
    device = mortise.torch.register("cpu:1")
    model, x = mlp().to(device), torch.randn(3, 64).to(device)
    counts = counted(lambda: compiled(model)(x).sum().backward(), "cpu:1")
    assert counts.on_device["aten::gelu_backward"] == 1
    assert counts.bytes_in == counts.bytes_out == 0
    assert_close(compiled(model)(x).cpu(), model(x).cpu())
    with pytest.raises(RuntimeError, match="one device, but .* cpu:0 and cpu:1"):
        compiled(model, device="cpu:0")(x)


def test_the_gradient_of_a_devices_attention_can_be_traced(device):
    attend = torch.ops.aten._scaled_dot_product_fused_attention_overrideable
    q = torch.randn(1, 2, 3, 4, requires_grad=True)
    how = {"backend": "mortise", "fullgraph": True, "dynamic": True}
    ours = torch.compile(lambda q: attend(q, q, q)[0], **how)
    got = ours(q.to(device)).cpu()
    wanted = nn.functional.scaled_dot_product_attention(q, q, q)
    assert_close(*(torch.autograd.grad(y.square().sum(), q) for y in (got, wanted)))


def test_at_a_graph_break_the_devices_own_python_is_not_compiled(device):
    def function(x):
        return x + 1 if x.sum() > 0 else x

    torch._dynamo.utils.counters.clear()
    assert compiled(function)(torch.ones(2).to(device)).tolist() == [2, 2]
    assert torch._dynamo.utils.counters["frames"]["total"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"devise": "cpu:0"}}, "device and fallback, and not devise"),
        ({"options": {"device": "abacus:0"}}, "abacus"),
        ({"options": {"device": 0}}, "names a Mortise device"),
        ({"options": {"fallback": "no"}}, "True or False"),
        ({"mode": "max-autotune"}, "no modes"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(RuntimeError, match=message):
        torch.compile(lambda x: x + 1, backend="mortise", **arguments)(torch.ones(2))


def test_the_code_in_the_manual_runs():
    text = (ROOT / "docs/pytorch-compile.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)  # noqa: S102
    assert names["model"][0].weight.grad.abs().sum() > 0
    assert names["step"].on_device["aten::addmm"] == 2
    assert names["step"].in_torch == {}
