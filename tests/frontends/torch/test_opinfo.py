"""PyTorch's OpInfo samples, on cpu:0 beside PyTorch's CPU. opinfo.py has the method."""

import functools
import itertools
import random

import opinfo
import pytest
import test_draws
import test_lowerings
import test_models
import torch
from mortise.torch import _lowerings
from torch.testing._internal.opinfo.core import SampleInput

TABLES = [
    "LOWERINGS",
    "GRAPH_LOWERINGS",
    "DECOMPOSED",
    "GRAPH_DECOMPOSED",
    "COMPOSITES",
]
TALLY = opinfo.Tally()
REACHED = set()


def noting(key, function):
    @functools.wraps(function)
    def note(*args, **kwargs):
        result = function(*args, **kwargs)
        REACHED.add(key)
        return result

    return note


# This comes before any test runs, since the device calls a lowering only once for each
# signature.
for table in TABLES:
    entries = getattr(_lowerings, table)
    entries.update({op: noting((table, op), entry) for op, entry in entries.items()})


def some(count, seed, among=None):
    def pick(samples):
        samples = list(itertools.islice(samples, among))
        return random.Random(seed).sample(samples, min(count, len(samples)))

    return pick


def conclude(judge):
    assert not judge.failures, "\n".join([judge.name, *judge.failures[:10]])


@pytest.mark.parametrize("part", range(8))
def test_a_seeded_sample(part, device):
    """Each run judges a third of the OpInfos, in float32 and one other dtype."""
    tally = opinfo.Tally()
    for name in sorted(opinfo.OPINFOS)[part::8]:
        if random.Random(name).random() < 1 / 3:
            judge = opinfo.Judge(name, device, tally)
            other = random.Random(name[::-1]).choice(judge.dtypes())
            for dtype in {torch.float32, other} & set(judge.dtypes()):
                judge.judge_values(dtype, some(2, name, among=10))
                judge.judge_gradients(dtype, some(1, name, among=10))
            judge.judge_errors(some(2, name, among=4))
            conclude(judge)
    assert tally.compared["value"] > 20
    assert tally.compared["gradient"] > 5


@pytest.mark.long
@pytest.mark.parametrize("name", opinfo.OPINFOS)
def test_every_sample(name, device):
    judge = opinfo.Judge(name, device, TALLY)
    for dtype in judge.dtypes():
        judge.judge_values(dtype, iter)
        judge.judge_extremes(dtype, iter)
        judge.judge_gradients(dtype, iter)
    judge.judge_errors(iter)
    if torch.float32 in judge.dtypes():
        judge.judge_compiled(torch.float32, some(4, name))
    conclude(judge)


@pytest.mark.long
def test_each_entry_of_the_tables_has_been_judged(device):
    """It needs test_every_sample to have run. `-rP` shows what that compared."""
    print(len(TALLY.served), "OpInfos:", TALLY)
    for name in test_draws.DRAWS:
        test_draws.test_a_draw_has_the_distribution_of_the_cpus(name)
    for name in test_lowerings.CASES:
        test_lowerings.test_a_case_matches_the_cpu(name, device)
    for name in test_lowerings.GRAPH_CASES:
        test_lowerings.test_a_compiled_case_matches_the_cpu(name)
    test_lowerings.test_a_graph_can_ask_about_a_view()
    test_lowerings.test_int4_weights(device)
    test_lowerings.test_the_fast_path_of_an_encoder_layer(False, device)
    for name in ("lstm", "transformer"):
        test_models.test_a_model_and_its_gradients_match(name)
    everything = {(table, op) for table in TABLES for op in getattr(_lowerings, table)}
    missed = sorted(str(op) for _, op in everything - REACHED)
    assert not missed, " ".join(missed)


def test_the_judge_sees_a_lowering_that_is_wrong(device, monkeypatch):
    table, op = _lowerings.LOWERINGS, torch.ops.aten.flip.default
    monkeypatch.setitem(table, op, lambda x, dims: x)
    judge = opinfo.Judge("flip", device, opinfo.Tally())
    # No other test has this shape, so no other meets the plan that is made for it.
    sample = SampleInput(torch.randn(3, 31), args=([1],))
    judge.compare("value", judge.functional, sample)
    assert "value: result 0 has [" in judge.failures[0]
