"""The library by itself: what it links, its use from C, and the life of a process."""

import re
import sys
from pathlib import Path

import mortise.onnxruntime
import onnxruntime
import pytest
from programs import run
from pytest_setup import BUILD, ROOT
from sessions import DENSE, MIXED, floats, model_of

LIBRARY = mortise.onnxruntime.library_path()
CACHED = (BUILD / "CMakeCache.txt").read_text()
HEADERS = re.findall(r"ONNXRUNTIME_INCLUDE_DIR:\w+=(.*)", CACHED)[0]


def in_python(code):
    return run(
        sys.executable,
        "-",
        input=f"""
import os, sys, threading, numpy, onnxruntime, mortise.onnxruntime as ours
model, feed = {DENSE!r}, {{"x": numpy.zeros((50, 20), "float32")}}
{code}""",
    )


def test_it_links_no_onnx_runtime_and_exports_only_its_entry_points():
    assert not re.search(r"NEEDED.*onnx", run("readelf", "-d", LIBRARY))
    assert "Ort" not in run("nm", "-Du", LIBRARY)
    exports = run("nm", "-Dj", "--defined-only", LIBRARY).split()
    others = [name for name in exports if not name.startswith("mortise_onnxruntime_")]
    assert others == ["CreateEpFactories", "ReleaseEpFactory"]


def test_the_example_in_c(tmp_path):
    """It is linked with the C library that the Python package has beside it."""
    [runtime] = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(runtime)
    example, model = tmp_path / "example", tmp_path / "m.onnx"
    flags = [
        "-std=c99",
        "-Wall",
        "-Werror",
        "-isystem",
        HEADERS,
        f"-Wl,-rpath,{tmp_path}",
    ]
    run("cc", *flags, ROOT / "examples/c_onnxruntime.c", runtime, "-o", example)

    model.write_bytes(model_of("(float[n] x) => (float[n] y) { y = Mul(x, x) }"))
    for device in ("cpu:0", "parallel(cpu:0,reference:0)"):
        assert run(example, LIBRARY, device, model, 2, -3) == "4\n9\n"
    assert "nosuch" in run(example, LIBRARY, "nosuch:0", model, 2, status=1)
    model.write_bytes(MIXED)
    printed = run(example, LIBRARY, "cpu:0", model, 2, status=1)
    assert "Binarizer node that gives 'b' is left to ONNX Runtime" in printed


OLD_RUNTIME = """
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>

static OrtStatus* Print(OrtErrorCode code, const char* message) {
  puts(message);
  return (OrtStatus*)message;
}
static const OrtApi api = {.CreateStatus = Print};
static const OrtApi* GetApi(uint32_t version) { return version <= 23 ? &api : NULL; }
static const char* GetVersion(void) { return "1.23.2"; }

int main(int argc, char** argv) {
  const OrtApiBase base = {GetApi, GetVersion};
  CreateEpApiFactoriesFn create = dlsym(dlopen(argv[1], RTLD_NOW), "CreateEpFactories");
  OrtEpFactory* factory = NULL;
  size_t count = 1;
  return !create("name", &base, NULL, &factory, 1, &count) || count != 0;
}
"""


def test_a_runtime_that_is_too_old_is_refused(tmp_path, monkeypatch):
    program = tmp_path / "old"
    run("cc", "-isystem", HEADERS, "-xc", "-", "-o", program, input=OLD_RUNTIME)
    message = "Mortise needs ONNX Runtime 1.24 or later, and this is 1.23.2\n"
    assert run(program, LIBRARY) == message
    monkeypatch.setattr(onnxruntime, "__version__", "1.21.0")
    with pytest.raises(ImportError, match="1.24 or later, not 1.21.0"):
        mortise.onnxruntime.InferenceSession(DENSE)


def test_a_session_outlives_the_registration():
    assert (
        in_python("""
session = ours.InferenceSession(model, fallback=False)
onnxruntime.unregister_execution_provider_library(ours.PROVIDER)
print(session.run(None, feed)[0].shape)
del session
print(ours.InferenceSession(model, fallback=False).run(None, feed)[0].shape)
""")
        == "(50, 30)\n" * 2
    )


def test_the_library_may_have_been_registered_under_another_name():
    assert (
        in_python("""
onnxruntime.register_execution_provider_library("mine", ours.library_path())
print(ours.InferenceSession(model, fallback=False).run(None, feed)[0].shape)
""")
        == "(50, 30)\n"
    )


def test_a_forked_child_is_told_to_make_a_session_of_its_own():
    printed = in_python("""
session = ours.InferenceSession(model, fallback=False)
session.run(None, feed)
if os.fork() == 0:
    try:
        session.run(None, feed)
    except Exception as error:
        print(error)
    own = ours.InferenceSession(model, fallback=False)
    print(own.run(None, feed)[0].shape, flush=True)
    os._exit(0)
print(os.wait()[1], session.run(None, feed)[0].shape)
""")
    assert printed.endswith("make another in the child\n(50, 30)\n0 (50, 30)\n")


def test_a_process_exits_with_sessions_left_open():
    assert (
        in_python("""
sessions = [ours.InferenceSession(model, isolate=apart) for apart in (False, True)]
sessions.append(sessions)
for session in sessions[:2]:
    print(session.run(None, feed)[0].shape)
""")
        == "(50, 30)\n" * 2
    )


def test_the_manual(tmp_path, monkeypatch, capsys):
    model = model_of(
        """(float[n, 3] x) => (float[n, 2] y) {
            h = MatMul(x, w)  y = ai.onnx.ml.Binarizer(h)
        }""",
        w=floats(3, 2),
    )
    (tmp_path / "model.onnx").write_bytes(model)
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/onnxruntime.md").read_text()
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", manual))
    exec(code, {})  # noqa: S102
    assert capsys.readouterr().out.splitlines() == re.findall(
        r"print\(.*  # (.*)", code
    )
