"""A vendor builds one device, and it runs one model in PyTorch and in ONNX Runtime."""

import json

from programs import ROOT, run, servers
from pytest_setup import lacking
from sessions import IS_OLD

BOTH_FRAMEWORKS = """
import json, sys, warnings
import mortise, mortise.onnxruntime, mortise.torch, torch

warnings.simplefilter("ignore")
torch.manual_seed(0)
torch.set_grad_enabled(False)
layers = torch.nn.Linear(20, 40), torch.nn.ReLU(), torch.nn.Linear(40, 10)
model, x = torch.nn.Sequential(*layers, torch.nn.Softmax(-1)).eval(), torch.randn(30, 20)
expected = model(x)
torch.onnx.export(model, (x,), "model.onnx", input_names=["x"], dynamo=False)

session = mortise.onnxruntime.InferenceSession("model.onnx", "npu:0", fallback=False)
[y] = session.run(None, {"x": x.numpy()})
torch.testing.assert_close(torch.from_numpy(y), expected)

compiled = torch.compile(model, backend="mortise", options={"device": "npu:0"})
torch.testing.assert_close(compiled(x), expected)
host = mortise._tensors._host(mortise.Device("npu:0")._settings)
in_torch = {name: int(count) for name, count in mortise._native.counters(host)}

device = mortise.torch.register("npu:0", fallback=False)
torch.testing.assert_close(model.to(device)(x.to(device)).cpu(), expected)
print(json.dumps([session.counters(), in_torch]))
"""


# The environment that has both frameworks has its own ONNX Runtime, so once is enough.
if not IS_OLD:

    def test_a_device_from_outside_the_tree_serves_both_frameworks(monkeypatch):
        python = servers.CACHE / "onnx-exporter/bin/python"
        if not python.exists():
            lacking("put micromamba on PATH, and run ./dev test")
        monkeypatch.syspath_prepend(ROOT / "tests/package")
        import installed

        tool = installed.prefix() / "bin/mortise"
        run(tool, "new", "device", "npu", "--graph", cwd=installed.WORK)
        project = installed.WORK / "npu"
        installed.build(project)

        printed = run(
            python,
            "-",
            input=BOTH_FRAMEWORKS,
            cwd=project,
            MORTISE_PLUGIN_PATH=project / "build",
            MORTISE_GRAPH_CACHE=project / "graphs",
        )
        for counters in json.loads(printed.splitlines()[-1]):
            # Its compiler has taken both products and the Relu between them.
            assert counters["npu:0.graph.nodes"] >= 3
            assert "npu:0.fallback.MatMul" not in counters
