"""Sets the environment up before any test imports PyTorch."""

import collections
import functools
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))

from pytest_setup import BUILD

# `./dev test models` fetches the pretrained models beforehand.
os.environ["HF_HUB_OFFLINE"] = "1"
# Other tests run beside these, and threads that spin would only be in their way.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only under ./dev test models")
    config.option.markexpr = config.option.markexpr or "not long"


@pytest.fixture(scope="session")
def build():
    """The build folder."""
    return BUILD


@pytest.fixture
def device():
    """cpu:0 as a torch.device. An op that it lacks runs in PyTorch."""
    import mortise.torch

    return mortise.torch.register("cpu:0", fallback=True)


@pytest.fixture
def strict(device):
    """The same device, on which an op that would run in PyTorch is an error."""
    import mortise.torch

    yield mortise.torch.register("cpu:0", fallback=False)
    mortise.torch.register("cpu:0", fallback=True)


@pytest.fixture
def fresh():
    """torch.compile has forgotten what it compiled, and the seed is set."""
    import torch

    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def native(monkeypatch):
    """Counts the ops that Python runs, and the functions that it traces and calls."""
    from mortise import _native

    calls = collections.Counter()

    def count(name, function, *arguments):
        calls[name] += 1
        return function(*arguments)

    for name in ("execute", "trace_function", "capture_tensor", "call_function"):
        counting = functools.partial(count, name, getattr(_native, name))
        monkeypatch.setattr(_native, name, counting)
    return calls
