"""Builds the C++ in this folder for the installed PyTorch, and loads it.

PyTorch's C++ interfaces change with each version, so no binary could be shipped. The
library is built at first use, and kept under XDG_CACHE_HOME/mortise/torch.
"""

import ctypes
import fcntl
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

import torch

from ..._installation import PREFIX

_SOURCES = Path(__file__).resolve().parent
_ADDRESS, _INTEGER = ctypes.c_void_p, ctypes.c_int64
# The result and the arguments of each function that starts with "mortise_torch_".
_FUNCTIONS: dict[str, tuple[type | None, list[type]]] = {
    "add_device": (_INTEGER, [_ADDRESS, _ADDRESS, _INTEGER, ctypes.c_uint64]),
    "autocast": (None, [ctypes.c_char_p, _INTEGER]),
    "claim": (None, [ctypes.c_char_p]),
    "commit": (ctypes.c_bool, [_ADDRESS, _INTEGER]),
    "load": (_ADDRESS, [_ADDRESS]),
    "new_counter": (_ADDRESS, []),
    "new_plan": (_ADDRESS, [_ADDRESS, _INTEGER]),
    "watch": (None, [_ADDRESS, ctypes.c_bool]),
    "wrap": (None, [_ADDRESS]),
}


def _torch_libraries() -> Path:
    return (Path(torch.__file__).parent / "lib/libtorch_cpu.so").resolve().parent


def torch_headers() -> Path:
    """A wheel has them in the package, and conda in the environment."""
    for root in Path(torch.__file__).parent, _torch_libraries().parent:
        if (root / "include/torch/library.h").exists():
            return root / "include"
    raise RuntimeError(
        f"mortise.torch needs PyTorch's C++ headers, which {torch.__path__[0]} lacks"
    )


def _cached_path() -> Path:
    """Its name changes with PyTorch's build, and with the sources."""
    build = (
        torch.__version__,
        torch.version.git_version,
        (_torch_libraries() / "libtorch_cpu.so").stat().st_size,
        platform.machine(),
        platform.libc_ver(),
    )
    digest = hashlib.sha256(repr(build).encode())
    for source in sorted([*_SOURCES.glob("*.cc"), *_SOURCES.glob("*.h")]):
        digest.update(source.read_bytes())
    cache = os.environ.get("XDG_CACHE_HOME", "")
    root = Path(cache) if os.path.isabs(cache) else Path.home() / ".cache"
    return root / f"mortise/torch/shim-{torch.__version__}-{digest.hexdigest()[:16]}.so"


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for command in [named] if named else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    raise RuntimeError(
        "mortise.torch.register builds a small library at its first use, and found "
        + (f"no {named[0]}, which CXX names" if named else "no C++ compiler")
        + ": install g++ or clang++, or set CXX"
    )


def _compile(output: Path) -> None:
    # As one unit, the files pay for PyTorch's headers once.
    unit = "".join(
        f'#include "{each.name}"\n' for each in sorted(_SOURCES.glob("*.cc"))
    )
    command = [
        *_compiler(),
        *("-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-I{_SOURCES}",
        f"-I{PREFIX / 'include'}",
        f"-isystem{torch_headers()}",
        *("-x", "c++", "-", "-o", str(output)),
        *(f"-L{_torch_libraries()}", "-lc10", "-ltorch_cpu"),
    ]
    done = subprocess.run(
        command, input=unit, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(
            f"mortise.torch could not build its library for PyTorch {torch.__version__}"
            f" (it needs C++20):\n{shlex.join(command)}\n{done.stderr[-4000:]}"
        )


def _build(path: Path) -> None:
    """Processes that start together wait for one build, and none sees half a file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if path.exists():
                return
            partial = path.with_suffix(f".{os.getpid()}.partial")
            try:
                _compile(partial)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise RuntimeError(
            f"mortise.torch cannot keep its library in {path.parent}: {error}. "
            "Set XDG_CACHE_HOME to a folder that you can write to"
        ) from error


@functools.cache
def library() -> ctypes.CDLL:
    """Loading it gives PyTorch the kernels and the hooks of the device type."""
    path = _cached_path()
    if not path.exists():
        _build(path)
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise RuntimeError(f"{error}. Remove {path} to have it built again") from error
    for name, (result, arguments) in _FUNCTIONS.items():
        function = getattr(loaded, f"mortise_torch_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded
