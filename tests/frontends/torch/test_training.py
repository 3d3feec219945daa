"""Autograd, optimisers, shared weights, autocast and loss scaling."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.BatchNorm1d(8), nn.Linear(8, 3))


def train(model, optimiser, device, steps=3):
    x, labels = torch.linspace(-2, 2, 24).view(6, 4).sin(), torch.arange(6) % 3
    for _ in range(steps):
        optimiser.zero_grad()
        functional.cross_entropy(model(x.to(device)), labels.to(device)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step()
    return model.state_dict()


OPTIMISERS = {
    "SGD": lambda p: torch.optim.SGD(p, lr=0.1, momentum=0.9, nesterov=True),
    "SGD, fused": lambda p: torch.optim.SGD(
        p, lr=0.1, momentum=0.9, weight_decay=0.1, fused=True
    ),
    "AdamW": lambda p: torch.optim.AdamW(p, foreach=False),
    "AdamW, foreach": lambda p: torch.optim.AdamW(p, amsgrad=True, foreach=True),
    "AdamW, fused": lambda p: torch.optim.AdamW(
        p, amsgrad=True, maximize=True, fused=True
    ),
    "Adam, fused": lambda p: torch.optim.Adam(p, weight_decay=0.1, fused=True),
    "RMSprop": lambda p: torch.optim.RMSprop(p, lr=1e-3, centered=True),
}


@pytest.mark.parametrize("make", OPTIMISERS.values(), ids=OPTIMISERS)
def test_an_optimiser_takes_the_cpus_steps(strict, make):
    theirs, ours = network(), network().to(strict)
    assert_close(
        train(ours, make(ours.parameters()), strict),
        train(theirs, make(theirs.parameters()), "cpu"),
        check_device=False,
    )


def test_moving_keeps_parameters_tied_and_known_to_an_optimiser(device):
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
    weight = model[1].weight = model[0].weight
    model(torch.tensor([1])).sum().backward()
    optimiser = torch.optim.SGD(model.parameters(), lr=1)
    for target in device, torch.float64, torch.device("cpu"), device:
        model.to(target)
        assert model[0].weight is model[1].weight is weight
        assert weight.device == weight.grad.device
    expected = (weight - weight.grad).cpu()
    optimiser.step()
    assert weight.device == device and weight.cpu().equal(expected)
    twin = copy.deepcopy(model)
    assert twin[0].weight is twin[1].weight is not weight


def test_a_loaded_transformers_model_moves_and_trains(strict, tmp_path):
    import transformers

    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=9)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    model = transformers.GPT2LMHeadModel.from_pretrained(tmp_path).to(strict).train()
    tokens = torch.tensor([[1, 2, 3]], device=strict)
    model(tokens, labels=tokens).loss.backward()
    assert model.lm_head.weight is model.transformer.wte.weight
    assert model.lm_head.weight.grad.any()


def test_a_hook_that_raises_is_an_exception(device):
    x = torch.ones(2, device=device, requires_grad=True)
    y = x * 2
    y.register_hook(lambda _: {}["missing"])
    with pytest.raises(KeyError, match="missing"):
        y.sum().backward()
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_gradients_of_gradients_through_views_and_writes(strict):
    def function(x):
        y = x.clone()
        y[:, 1:].mul_(x[:, :-1].sin())
        return y.t() @ x

    x = (
        torch.linspace(0, 1, 6, dtype=torch.float64)
        .view(2, 3)
        .to(strict)
        .requires_grad_()
    )
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, x)
    assert_close(
        torch.func.jacrev(function)(x).cpu(), torch.func.jacrev(function)(x.cpu())
    )


def test_a_write_to_a_saved_tensor_is_noticed(device):
    y = torch.ones(2, device=device, requires_grad=True).exp()
    y.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_draws_the_same_dropout_again(strict, reentrant):
    x = torch.ones(200, device=strict, requires_grad=True)
    y = checkpoint(lambda t: functional.dropout(t, 0.5), x, use_reentrant=reentrant)
    y.sum().backward()
    assert x.grad.equal(y) and 0 < y.sum() < 400


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_has_cudas_policies(strict, dtype):
    x = torch.ones(2, 2, device=strict, requires_grad=True)
    with torch.autocast(strict.type, dtype):
        low = functional.linear(x, x)
        lower = [
            low,
            low + 1,
            low.relu(),
            torch.einsum("ij,jk", x, x),
            torch.addcmul(low, low, low),
        ]
        wide = [
            low.exp(),
            low.softmax(0),
            low.sum(),
            low.norm(),
            functional.layer_norm(low, [2]),
        ]
        wide += [torch.addcmul(low, low, x), x.cpu() @ x.cpu()]
        assert {each.dtype for each in lower} == {dtype}
        assert {each.dtype for each in wide} == {torch.float32}
        assert (
            (x.double() @ x.double()).dtype
            == low.sum(dtype=torch.double).dtype
            == torch.double
        )
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            functional.binary_cross_entropy(x, x)
    low.sum().backward()
    assert x.grad.dtype == torch.float32 and x.grad.tolist() == [[4, 4], [4, 4]]
    with torch.autocast("cpu"):
        assert (x @ x).dtype == torch.float32


@pytest.mark.parametrize("name", ["SGD", "SGD, fused", "AdamW, fused"])
def test_a_grad_scaler_skips_and_rescales_as_on_the_cpu(strict, name):
    def history(device):
        weight = torch.ones(2, device=device, requires_grad=True)
        optimiser = OPTIMISERS[name]([weight])
        scaler = torch.amp.GradScaler(device.type, init_scale=8.0, growth_interval=2)
        for factor in 1, torch.inf, 2, 3, torch.nan, 4:
            optimiser.zero_grad()
            scaler.scale((weight * factor).sum()).backward()
            scaler.step(optimiser)
            scaler.update()
            yield scaler.get_scale(), weight.tolist()

    assert_close(
        list(history(strict)), list(history(torch.device("cpu"))), rtol=0, atol=1e-5
    )
