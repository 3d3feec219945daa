"""What the tests of torch.compile are written with."""

import mortise.torch
import torch
from torch import nn


def compiled(function, dynamic=None, **options):
    return torch.compile(function, backend="mortise", dynamic=dynamic, options=options)


def counted(function, name="cpu:0"):
    before = mortise.torch.counts(name)
    function()
    return mortise.torch.counts(name) - before


def mlp():
    return nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 2))
