"""Every Mortise plugin from Python.

    with mortise.open("s3://bucket/notes.txt", "w") as file:
        file.write("Hello")

The file operations here are the methods of one FileSystem that has no options. See
also mortise.fsspec, mortise.pyarrow and mortise.tensorflow.
"""

from ._attributes import Attributes
from ._check import check
from ._filesystem import Entry, FileSystem
from ._filesystem import shared as _shared
from ._native import VERSION as _VERSION
from ._tensors import Device, Tensor, devices, from_dlpack, parallel

__version__ = _VERSION

open = _shared.open
read_bytes = _shared.read_bytes
read_ranges = _shared.read_ranges
map = _shared.map
write_bytes = _shared.write_bytes
stat = _shared.stat
exists = _shared.exists
scandir = _shared.scandir
listdir = _shared.listdir
walk = _shared.walk
glob = _shared.glob
mkdir = _shared.mkdir
makedirs = _shared.makedirs
remove = _shared.remove
rmdir = _shared.rmdir
rmtree = _shared.rmtree
copy = _shared.copy
move = _shared.move
get_attributes = _shared.get_attributes
set_attributes = _shared.set_attributes
readlink = _shared.readlink
symlink = _shared.symlink
sign = _shared.sign
make_bucket = _shared.make_bucket
remove_bucket = _shared.remove_bucket
schemes = _shared.schemes
counters = _shared.counters

__all__ = [
    "Attributes",
    "Device",
    "Entry",
    "FileSystem",
    "Tensor",
    "check",
    "copy",
    "counters",
    "devices",
    "exists",
    "from_dlpack",
    "get_attributes",
    "glob",
    "listdir",
    "make_bucket",
    "makedirs",
    "map",
    "mkdir",
    "move",
    "open",
    "parallel",
    "read_bytes",
    "read_ranges",
    "readlink",
    "remove",
    "remove_bucket",
    "rmdir",
    "rmtree",
    "scandir",
    "schemes",
    "set_attributes",
    "sign",
    "stat",
    "symlink",
    "walk",
    "write_bytes",
]
