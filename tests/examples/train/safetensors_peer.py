"""Writes and reads checkpoints with the `safetensors` package.

python safetensors_peer.py write        # the fixtures beside this file
python safetensors_peer.py read FILE    # lists a checkpoint, and verifies it
"""

import pathlib
import sys
import zlib

import ml_dtypes
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

Tensors = dict[str, np.ndarray]


def describe(tensor: np.ndarray) -> str:
    return f"{tensor.dtype.name}[{','.join(map(str, tensor.shape))}]"


def checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    pieces = []
    for name in sorted(metadata):
        pieces += [name.encode(), metadata[name].encode()]
    for name in sorted(tensors):
        tensor = tensors[name]
        pieces += [name.encode(), describe(tensor).encode(), tensor.tobytes()]
    content = b"".join(piece + b"\0" for piece in pieces)
    return f"{zlib.crc32(content):08x}"


def write() -> None:
    here = pathlib.Path(__file__).parent
    dtypes = [np.bool_, np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
    dtypes += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    foreign = {np.dtype(dtype).name: np.array([0, 1, 100], dtype) for dtype in dtypes}
    save_file(foreign, here / "foreign.safetensors")

    # Every later release must load this file, so it is never changed.
    tensors = {
        "bytes": np.array([1, 2, 255], np.uint8),
        "empty": np.zeros((0, 3), np.float32),
        "größe": np.array(-2.5, np.float64),
        "matrix": np.arange(6, dtype=np.float32).reshape(2, 3),
    }
    metadata = {"mortise.format": "1", "note": 'a "line"\n', "step": "12"}
    metadata["mortise.crc32"] = checksum(tensors, metadata)
    save_file(tensors, here / "format_1.safetensors", metadata)


def read(path: str) -> None:
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
    for name, value in sorted(metadata.items()):
        print(f"{name}: {value}")
    for name, tensor in tensors.items():
        print(name, describe(tensor))
    if metadata.pop("mortise.crc32") != checksum(tensors, metadata):
        sys.exit("the content does not match its checksum")


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](*sys.argv[2:])
