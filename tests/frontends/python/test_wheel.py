"""The wheel, built from a git URL and used in another Python, far from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from links import dead_links, installed_pages
from programs import commit_working_tree
from pytest_setup import BUILD, ROOT, announce, lacking

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
WHEEL = [*PIP, "wheel", "--no-index", "--no-build-isolation", "--no-deps"]


def output(*command, cwd="/", **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    ended = subprocess.run(
        command,
        cwd=cwd,
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert ended.returncode == 0, ended.stdout[-5000:]
    return ended.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory, hello):
    """A new environment of the system's Python, with our wheel and a vendor's."""
    if not shutil.which("git"):
        lacking("install git")
    work = tmp_path_factory.mktemp("wheel")
    commit_working_tree(work / "repository")
    # With the flags of the build under test, ccache has nearly all of it.
    flags = (
        f"--preset release -DMORTISE_WERROR={'ON' if os.environ.get('CI') else 'OFF'}"
    )
    building = {"TMPDIR": str(work), "CCACHE_BASEDIR": str(work), "CMAKE_ARGS": flags}
    output(*WHEEL, f"git+file://{work}/repository", cwd=work, **building)
    vendor = shutil.copytree(ROOT / "examples/vendor_wheel", work / "vendor")
    shutil.copy(hello, vendor / "hello_plugin")
    tag = "--config-settings=--build-option=--plat-name=linux_x86_64"
    output(*WHEEL, tag, vendor, cwd=work)
    assert [path.name.split("-", 2)[2][:16] for path in sorted(work.glob("*.whl"))] == [
        "py3-none-linux_x",
        "cp311-abi3-linux",
    ]
    output("/usr/bin/python3", "-m", "venv", "--without-pip", work / "env")
    python = work / "env/bin/python"
    output(*PIP, "--python", python, "install", "--no-index", *work.glob("*.whl"))
    return work / "env"


def test_the_command_has_every_bundled_plugin_and_the_vendors(environment):
    command = environment / "bin/mortise"
    assert output(command, "cat", "hello:///hello.txt") == "Hello from a plugin!\n"
    assert output(command, "--isolate", "cat", "hello:///hello.txt").startswith("Hello")
    listed = output(command, "plugins", "--json")
    for name in [
        "posix",
        "memory",
        "bundle",
        "http",
        "s3",
        "gcs",
        "azure",
        "sftp",
        "cpu",
        "opencl",
        "parallel",
        "mpi",
    ]:
        assert f"/mortise/{name}.so" in listed
    assert "Usage" in output(command, "mount", "--help")


def test_the_package_needs_nothing_from_the_checkout_nor_the_systems_abseil(
    environment, s3
):
    code = f"""
import mortise, pathlib
mortise.copy("hello:///hello.txt", "{s3}/f")
assert mortise.read_bytes("{s3}/f") == b"Hello from a plugin!\\n"
assert mortise.Device().run("Fill", shape=[2]).shape == (2,)
assert mortise.check(scheme="hello")["summary"]["pass"] > 0
assert mortise.check(device="cpu", filter="*/Neg*")["summary"]["pass"] > 0
package = pathlib.Path(mortise.__file__).parent
for name in "py.typed _native.pyi lib/libmortise_tensorflow.so".split():
    assert (package / name).exists(), name
provider = "lib/libmortise_onnxruntime.so"
assert (package / provider).exists() == {(BUILD / "lib/libmortise_onnxruntime.so").exists()}
# mortise.torch builds its shim from these.
for name in "torch/_shim/shim.h torch/_shim/plans.cc include/mortise/runtime.h".split():
    assert (package / name).exists(), name
print(open("/proc/self/maps").read())
"""
    loaded = output(environment / "bin/python", "-W", "error", "-c", code).split()
    ours = ("mortise", "libabsl", "libdnnl", "libpugixml")
    files = {word for word in loaded if any(name in word for name in ours)}
    assert {name for name in ours if any(name in file for file in files)} == set(ours)
    assert [file for file in files if not file.startswith(str(environment))] == []


def test_the_manual_has_no_dead_link_and_the_tutorials_programs_run(environment):
    (package,) = environment.glob("lib/*/site-packages/mortise")
    assert dead_links(installed_pages(package), package) == []
    examples = package / "lib/mortise/examples"
    shadowed = [f"--dso={examples}/shadow.so", "--device=shadow(cpu:0,cpu:1)"]
    assert "of 1000" in output(
        examples / "train", "--synthetic", "--steps=1", *shadowed
    )


def test_an_entry_point_that_is_wrong_is_a_warning(tmp_path, hello):
    announce(tmp_path, hello, package="no.such")
    code = "import mortise; print(mortise.exists('/'))"
    path = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    printed = output(sys.executable, "-c", code, PYTHONPATH=path)
    assert "'no.such', which is not a package" in printed and printed.endswith("True\n")
