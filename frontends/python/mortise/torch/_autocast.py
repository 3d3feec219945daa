"""Gives each op the cast policy that it has on CUDA, in the installed PyTorch."""

import re

from . import _shim

# PyTorch lists the ops of each policy in a macro. The numbers are _shim/autocast.cc's.
_LOWER, _FLOAT32, _FLOAT32_RESULT, _WIDEST = range(4)
_MACROS = {
    "AT_FORALL_LOWER_PRECISION_FP": _LOWER,
    "AT_FORALL_FP32": _FLOAT32,
    "AT_FORALL_FP32_SET_OPT_DTYPE": _FLOAT32_RESULT,
    "AT_FORALL_PROMOTE": _WIDEST,
}


def policies() -> dict[str, int]:
    """By the op's name, such as "pow.Scalar"."""
    header = _shim.torch_headers() / "ATen/autocast_mode.h"
    text = header.read_text().replace("\\\n", " ")
    found = {"norm.Scalar": _FLOAT32, "norm.ScalarOpt_dim": _FLOAT32}
    for macro, policy in _MACROS.items():
        definition = re.search(rf"#define {macro}\(_\)(.*)", text)
        if not definition:
            raise RuntimeError(f"{header} lacks {macro}: this PyTorch is too new")
        for entry in re.findall(r"\b_\(([\w, ]+)\)", definition[1]):
            found[".".join(entry.replace(",", " ").split())] = policy
    return found


def install(found: dict[str, int]) -> None:
    for name, policy in found.items():
        _shim.library().mortise_torch_autocast(name.encode(), policy)
