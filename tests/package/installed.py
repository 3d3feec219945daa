"""Mortise as a vendor has it: the tarball, unpacked and moved, and nothing else."""

import atexit
import fcntl
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from programs import BUILD, ROOT, commit_working_tree, needs, run, servers

WORK = Path(tempfile.mkdtemp(prefix="mortise-")).resolve()
atexit.register(shutil.rmtree, WORK)

# The SDK is compiled once for all the projects, and for later runs. For that, ccache must
# see the same flags, language and paths each time: those in WORK are made relative, and the
# installation always has the same place, outside WORK.
PLACE = servers.CACHE.resolve() / "package"
BUILDING = {
    "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
    "CMAKE_BUILD_TYPE": "None",
    "CCACHE_DIR": run("ccache", "--get-config", "cache_dir").strip(),
    "CCACHE_BASEDIR": str(WORK),
    "LANG": "C.UTF-8",
    "CFLAGS": "-Wall -Wextra -Werror -Wno-unused-parameter",
    "CXXFLAGS": "-Wall -Wextra -Werror",
    # pip takes setuptools from the machine, and not from an index.
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
os.environ.update(BUILDING, CMAKE_GENERATOR="Ninja")


def package(generator, pattern, *flags):
    out = folder(generator)
    config = BUILD / "CPackConfig.cmake"
    run("cpack", "--config", config, "-G", generator, "-B", out, *flags, cwd=out)
    (made,) = out.glob(pattern)
    return made


@functools.cache
def prefix():
    """Its tool is first on PATH from now on."""
    tarball = package("TGZ", "mortise-*.tar.gz")
    run("tar", "xf", tarball, cwd=WORK)
    PLACE.mkdir(parents=True, exist_ok=True)
    # Another run waits here until this process has ended.
    fcntl.flock(os.open(PLACE, os.O_RDONLY), fcntl.LOCK_EX)
    moved = PLACE / "moved here"
    shutil.rmtree(moved, ignore_errors=True)
    atexit.register(shutil.rmtree, moved)
    shutil.move(WORK / tarball.name.removesuffix(".tar.gz"), moved)
    os.environ["PATH"] = f"{moved}/bin:{os.environ['PATH']}"
    return moved


@functools.cache
def unshare():
    """The command that gives another a mount namespace of its own."""
    ways = [["unshare", "--mount"], ["unshare", "--mount", "--map-root-user"]]
    for way in ways:
        ended = subprocess.run([*way, "true"], capture_output=True, check=False)
        if ended.returncode == 0:
            return way
    return needs(False, "allow user namespaces")


def elsewhere(script, cwd, lacking=(), status=0):
    """Runs a shell script as on another machine, which has the tarball and Debian's tools.

    The checkout, its build, the data sets and the paths in `lacking` are out of reach.
    """
    hidden = [BUILD, ROOT, Path("/usr/share/datasets"), *lacking]
    covers = [
        ["mount", "-t", "tmpfs", "none", path]
        if os.path.isdir(path)
        else ["mount", "--bind", "/dev/null", path]
        for path in map(str, hidden)
        if os.path.exists(path)
    ]
    offline = (ROOT / "tests/support/offline.env").read_text().splitlines()
    variables = BUILDING | {"PATH": f"{prefix()}/bin:/usr/bin:/bin", "HOME": cwd}
    clean = ["env", "-i", *(line for line in offline if "=" in line)]
    clean += [f"{name}={value}" for name, value in variables.items()]
    # A server that a failed script leaves would keep its output open.
    ending = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT"
    inner = [*clean, "bash", "-ec", f"{ending}\n{script}"]
    outer = "\n".join([*map(shlex.join, covers), 'exec "$@"'])
    return run(*unshare(), "sh", "-ec", outer, "sh", *inner, cwd=cwd, status=status)


@functools.cache
def repository():
    commit_working_tree(WORK / "repository")
    return WORK / "repository"


def folder(name):
    (WORK / name).mkdir()
    return WORK / name


def build(project, *flags):
    run("cmake", "-B", "build", *flags, cwd=project)
    run("cmake", "--build", "build", cwd=project)


def libraries_of(binary):
    """Where the loader finds each library."""
    lines = [line.partition(" => ") for line in run("ldd", binary).splitlines()]
    return {name.strip(): at.rpartition(" (")[0] for name, _, at in lines if at}
