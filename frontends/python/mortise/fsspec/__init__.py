"""Any Mortise store as an fsspec filesystem.

Importing this gives fsspec each scheme that no installed package serves.
"""

import importlib.util

import fsspec
from fsspec.registry import known_implementations

from .._filesystem import shared
from ._filesystem import MortiseFileSystem, class_for

__all__ = ["MortiseFileSystem", "register"]


def register(*schemes: str) -> None:
    """Takes these protocols over.

    With none, that is every scheme but "file", and but "sftp" if fsspec can serve it.
    """
    left = {"file", "sftp"} if _is_served("sftp") else {"file"}
    for scheme in schemes or set(shared.schemes()) - left:
        chosen = class_for(scheme.lower())
        fsspec.register_implementation(chosen.protocol, chosen, clobber=True)


def _is_served(scheme: str) -> bool:
    if scheme in fsspec.registry:
        return True
    known = known_implementations.get(scheme)
    package = known and known["class"].replace(":", ".").partition(".")[0]
    if scheme == "sftp":  # Its class comes with fsspec, and needs this package.
        package = "paramiko"
    return bool(package and importlib.util.find_spec(package))


for _scheme in shared.schemes():
    if not _is_served(_scheme):
        register(_scheme)
