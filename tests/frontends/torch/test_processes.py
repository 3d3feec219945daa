"""What needs a process of its own: the shim's build, first uses, forks and the exit."""

import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from mortise.torch import _shim
from pytest_setup import ROOT


def run(code, folder):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


LIFE = """
import os, threading, traceback
import pytest, torch
from torch.utils.data import DataLoader

def on_the_cpu():
    x = torch.ones(2, requires_grad=True)
    optimiser = torch.optim.AdamW([x])
    with torch.random.fork_rng():
        torch.utils.checkpoint.checkpoint(torch.sin, x, use_reentrant=False).sum().backward()
    optimiser.step()
    assert x.grad.device.type == "cpu" and x[0] < 1

def in_a_child(function):
    if (child := os.fork()) == 0:
        try:
            function()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

torch.set_num_threads(1)
torch.manual_seed(7)
import mortise.torch
assert torch.load("saved", map_location="cpu").tolist() == [1, 2]
assert "/shim-" not in open("/proc/self/maps").read()

# A first use that fails leaves PyTorch as it was, and may be tried again.
with pytest.MonkeyPatch.context() as patch:
    patch.setenv("XDG_CACHE_HOME", os.getcwd())
    patch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match="found no no-such-compiler.*install g"):
        mortise.torch.register()
assert not hasattr(torch, "mortise")

with torch.inference_mode():
    device = mortise.torch.register()
x = torch.load("saved")
assert (x.device, x.tolist()) == (device, [1, 2])
drawn = torch.rand(4, device=device)
torch.manual_seed(7)
assert drawn.equal(torch.rand(4, device=device))

on_the_cpu()
late = torch.ones(2, device=mortise.torch.register("cpu:1"), requires_grad=True)
thread = threading.Thread(target=(late * 2).cpu().sum().backward)
thread.start()
thread.join()
assert late.grad.tolist() == [2, 2]

def after_a_fork():
    on_the_cpu()
    for _ in range(2):
        with pytest.raises(RuntimeError, match="fork"):
            (late * 2).cpu()
    assert torch.ones(2, device=mortise.torch.register()).sum().item() == 2

in_a_child(after_a_fork)
loader = DataLoader(range(4), batch_size=2, num_workers=2, pin_memory=True,
                    multiprocessing_context="fork")
assert [batch.to(device).sum().item() for batch in loader] == [1, 5]

# The program ends with tensors, a graph and a cycle alive.
cycle = [x, late * late, torch.Generator(device), torch.ones(1).pin_memory()]
cycle.append(cycle)
print("ended")
"""


def test_a_program_from_its_first_use_to_its_exit(device, tmp_path):
    torch.save(torch.tensor([1, 2], device="mortise:0"), tmp_path / "saved")
    assert run(LIFE, tmp_path).stdout == "ended\n"


def test_the_code_in_the_manual_runs(device, tmp_path):
    text = (ROOT / "docs/pytorch.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    printed = run("\n".join(blocks), tmp_path).stdout
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", text)


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Makes a script the compiler, with an empty cache. Gives the library's path."""

    def install(script):
        (tmp_path / "compiler").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "compiler").chmod(0o755)
        monkeypatch.setenv("CXX", str(tmp_path / "compiler"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        return _shim._cached_path()

    return install


def test_first_uses_at_once_share_one_build(compiler, tmp_path):
    path = compiler(
        f"""echo run >>{tmp_path}/runs
        while [ "$1" != -o ]; do shift; done
        echo first >"$2"; sleep 0.2; echo second >>"$2" """
    )

    def first_use(_):
        _shim._build(path)
        return path.read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(first_use, range(4))) == ["first\nsecond\n"] * 4
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_failed_build_says_why_and_leaves_no_library(compiler):
    path = compiler(
        'while [ "$1" != -o ]; do shift; done; touch "$2"; echo oops >&2; false'
    )
    with pytest.raises(RuntimeError, match="(?s)could not build.*oops"):
        _shim._build(path)
    assert os.listdir(path.parent) == [path.with_suffix(".lock").name]


def test_a_cache_that_cannot_be_made_is_named(compiler, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(RuntimeError, match="Set XDG_CACHE_HOME"):
        _shim._build(compiler("true"))


def test_each_pytorch_has_a_library_of_its_own(monkeypatch):
    before = _shim._cached_path()
    monkeypatch.setattr(torch.version, "git_version", "another")
    assert _shim._cached_path() != before
