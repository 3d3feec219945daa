"""Random ops have PyTorch's distributions. OpInfo can judge only their shapes."""

import mortise.torch
import pytest
import torch
from comparing import nothing_left_to_torch

COUNT = 4000
WEIGHTS = [0.1, 0, 2, 0.7, 1.2]


def blank(device, dtype=torch.float32):
    return torch.empty(COUNT, dtype=dtype, device=device)


def own(device):
    return {
        "device": device,
        "generator": torch.Generator(device).manual_seed(torch.randint(99, ()).item()),
    }


def weights(device):
    return torch.tensor(WEIGHTS).to(device)


DRAWS = {
    "rand": lambda d: torch.rand(COUNT, device=d),
    "rand, own generator": lambda d: torch.rand(COUNT, **own(d)),
    "rand_like": lambda d: torch.rand_like(blank(d, torch.float64)),
    "uniform_": lambda d: blank(d, torch.bfloat16).uniform_(-2, 5),
    "randn": lambda d: torch.randn(COUNT, device=d),
    "randn, own generator": lambda d: torch.randn(COUNT, **own(d)),
    "randn_like": lambda d: torch.randn_like(blank(d, torch.float16)),
    "normal_": lambda d: blank(d).normal_(3, 0.5),
    "normal of numbers": lambda d: torch.normal(3.0, 0.5, [COUNT], device=d),
    "normal of means": lambda d: torch.normal(blank(d).fill_(2), 3.0),
    "normal of deviations": lambda d: torch.normal(2.0, blank(d).fill_(3)),
    "normal of both": lambda d: torch.normal(blank(d).fill_(2), blank(d).fill_(3)),
    "exponential_": lambda d: blank(d).exponential_(2.5),
    "bernoulli_": lambda d: blank(d, torch.int8).bernoulli_(0.3),
    "bernoulli_ of a tensor": lambda d: blank(d).bernoulli_(torch.tensor([0.8]).to(d)),
    "bernoulli": lambda d: torch.bernoulli(blank(d).fill_(0.2)),
    "dropout": lambda d: torch.dropout(blank(d).fill_(1), 0.2, True),
    "randint": lambda d: torch.randint(5, [COUNT], device=d),
    "randint, own generator": lambda d: torch.randint(5, [COUNT], **own(d)),
    "randint from": lambda d: torch.randint(-3, 4, [COUNT], device=d),
    "randint from, own generator": lambda d: torch.randint(-3, 4, [COUNT], **own(d)),
    "randint_like": lambda d: torch.randint_like(blank(d), 7),
    "randint_like from": lambda d: torch.randint_like(blank(d, torch.int16), 2, 7),
    "random_": lambda d: blank(d, torch.int64).random_(),
    "random_ of bytes": lambda d: blank(d, torch.uint8).random_(),
    "random_ to": lambda d: blank(d).random_(3),
    "random_ from": lambda d: blank(d, torch.int8).random_(100, None),
    "randperm": lambda d: torch.randperm(COUNT, device=d).diff(),
    "randperm, own generator": lambda d: torch.randperm(COUNT, **own(d)).diff(),
    "multinomial": lambda d: weights(d).multinomial(COUNT, replacement=True),
    "multinomial, second draw": lambda d: (
        weights(d).repeat(COUNT, 1).multinomial(3)[:, 1]
    ),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_has_the_distribution_of_the_cpus(name):
    def draw(device, seed):
        torch.manual_seed(seed)
        return DRAWS[name](device).cpu()

    device, wanted = mortise.torch.register("cpu:0"), draw("cpu", 1)
    with nothing_left_to_torch("cpu:0"):
        got = draw(device, 1)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    assert torch.equal(got, draw(device, 1))
    assert not torch.equal(got, draw(device, 2))
    # Kolmogorov and Smirnov's distance exceeds this bound once in 30,000 times.
    ours, theirs = (x.double().sort()[0] for x in (got, wanted))
    points = torch.cat([ours, theirs])
    below = [torch.searchsorted(x, points, right=True) for x in (ours, theirs)]
    assert (below[0] - below[1]).abs().max() / COUNT < 2.35 * (2 / COUNT) ** 0.5


def test_draws_without_replacement_do_not_repeat():
    device = mortise.torch.register("cpu:0")
    assert sorted(torch.randperm(50, device=device).tolist()) == list(range(50))
    for row in weights(device).repeat(20, 1).multinomial(4).tolist():
        assert sorted(row) == [0, 2, 3, 4]


def test_a_16_bit_uniform_never_reaches_its_upper_end():
    assert blank(mortise.torch.register("cpu:0"), torch.bfloat16).uniform_().max() < 1
