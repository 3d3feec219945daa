"""Each kind of device, and each way to find and to set one."""

import os
import re
import shutil
import sys

import mortise
import numpy as np
import pytest
from mortise.onnxruntime import InferenceSession
from programs import run
from pytest_setup import ROOT, announce
from sessions import DENSE, ERRORS, compare, floats

FEEDS = [{"x": floats(rows, 20)} for rows in (2, 50)]


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """A vendor's device of the ABI's first revision, whose one kernel is MatMul."""
    source, plugin = ROOT / "tests/abi/v1", tmp_path_factory.mktemp("v1") / "frozen.so"
    run(
        "cc",
        "-shared",
        "-fPIC",
        f"-I{source}/include",
        source / "device.c",
        "-o",
        plugin,
    )
    return plugin


@pytest.mark.parametrize(
    "device",
    ["cpu:1", "reference:0", "opencl:0", "parallel(cpu:0,parallel(cpu:1,reference:0))"],
)
def test_the_device_that_is_named_does_the_work(device):
    if (
        device == "opencl:0"
        and device not in mortise.devices()
        and "CI" not in os.environ
    ):
        pytest.skip("install an OpenCL driver, such as pocl-opencl-icd")
    counters = compare(DENSE, *FEEDS, device=device, options={"stats": True}).counters()
    worked = {name.split(".")[0] for name in counters if name.endswith(".launch.calls")}
    assert worked == set(re.findall(r"(\w+):", device))


def test_a_vendors_device_is_found_on_the_plugin_path(frozen, monkeypatch):
    monkeypatch.setenv("MORTISE_PLUGIN_PATH", str(frozen.parent))
    counters = compare(DENSE, *FEEDS, device="frozen:0").counters()
    assert counters["frozen:0.fallback.Tanh"] == 2
    assert "frozen:0.fallback.MatMul" not in counters


def test_the_hosts_own_fallback_can_be_forbidden_too(frozen):
    session = InferenceSession(
        DENSE, "frozen:0", plugins=frozen, options={"fallback": ""}
    )
    with pytest.raises(ERRORS.Fail, match="Tanh"):
        session.run(None, FEEDS[0])


def test_a_vendors_device_is_found_by_its_entry_point(frozen, tmp_path):
    announce(tmp_path, frozen)
    code = f"""import mortise.onnxruntime as m
print(m.InferenceSession({DENSE!r}, "frozen:0", False).get_providers()[0])"""
    path = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    assert (
        run(sys.executable, "-c", code, PYTHONPATH=path) == "MortiseExecutionProvider\n"
    )


def test_an_isolated_device_stays_out_of_this_process(frozen, tmp_path):
    plugin = shutil.copy(frozen, tmp_path / "apart.so")
    session = compare(DENSE, *FEEDS, device="frozen:0", plugins=plugin, isolate=True)
    with open("/proc/self/maps") as maps:
        assert "apart.so" not in maps.read()
    assert session.left_nodes() == []


def test_a_group_that_fails_to_compile_runs_op_by_op_and_is_counted(build):
    session = compare(
        DENSE,
        FEEDS[0],
        device="stepwise:0",
        plugins=build / "tests/plugins/stepwise.so",
        options={"stepwise:failing": "Tanh", "graph_cache_bytes": 0},
    )
    assert session.counters()["stepwise:0.graph.failed"] == 1


def test_an_input_may_change_once_the_run_has_ended(build):
    """This device works behind its caller."""
    plugin = build / "tests/plugins/async.so"
    session = InferenceSession(DENSE, "async:0", False, plugins=plugin)
    x = floats(50, 20)
    [first] = session.run(None, {"x": x})
    x *= -1
    np.testing.assert_allclose(session.run(None, {"x": x})[0], -first, atol=1e-6)
