"""Lets Hugging Face's `kernels` package pass over a model that is on our device.

transformers looks for faster layers through it at each `model.train()`. It raises for
a device type that is not on its own list, although for a listed one that has no such
layers it simply keeps the model's.
"""

import importlib.metadata
import importlib.util

from ._serving import TYPE

_CHECK = "_validate_device_type"


def accept_our_devices() -> None:
    # A program's own module may have this name, and must not be run by surprise.
    try:
        installed = importlib.metadata.distribution("kernels").locate_file("kernels")
        found = importlib.util.find_spec("kernels")
        if not found or str(installed) not in (found.submodule_search_locations or ()):
            return
        names = importlib.import_module("kernels").kernelize.__globals__
    except (ImportError, AttributeError, ValueError):
        return
    if check := names.get(_CHECK):
        names[_CHECK] = lambda kind: None if kind == TYPE else check(kind)
