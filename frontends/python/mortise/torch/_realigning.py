"""Moves a weight that no device can borrow to memory that it can.

safetensors maps a file and leaves each weight where it lies. In older files, such as
GPT-2's, that is at an odd address. Such a weight would be compared with the device's
copy at every call, which takes twice as long as using it.
"""

import ctypes
import mmap
import threading
import weakref

import torch

ALIGNMENT = 8
"""What mortise_tensor_borrow needs of an address."""

_PIECE = 8 << 20
_madvise = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
)(("madvise", ctypes.CDLL(None)))
_lock = threading.Lock()
# The storages that are known not to be a weight in such a file.
_elsewhere: "weakref.WeakSet[torch.UntypedStorage]" = weakref.WeakSet()
# A moved weight keeps its old storage, which an op on another thread may be reading.
_origins: "weakref.WeakKeyDictionary[torch.UntypedStorage, torch.UntypedStorage]" = (
    weakref.WeakKeyDictionary()
)


def _is_in_safetensors(address: int) -> bool:
    """Whether the address is in a private mapping of a whole file of that format."""
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            span, permissions, offset, _, inode = line.split()[:5]
            start, end = (int(each, 16) for each in span.split(b"-"))
            if start <= address < end:
                is_file = permissions == b"rw-p" and not int(offset, 16) and int(inode)
                # The file starts with the length of its header, which is JSON.
                return bool(is_file) and ctypes.string_at(start + 8, 2) == b'{"'
    return False


def _advise(begin: int, end: int, advice: int) -> None:
    """For the pages that lie wholly between two addresses."""
    first, last = begin + -begin % mmap.PAGESIZE, end - end % mmap.PAGESIZE
    if first < last:
        _madvise(first, last - first, advice)


def _move(weight: torch.Tensor) -> None:
    """Gives up the file's pages as it goes, so that the weight is never held twice."""
    with torch.inference_mode(weight.is_inference()):
        moved = torch.empty_like(weight, requires_grad=False)
        source, target, size = weight.data_ptr(), moved.data_ptr(), weight.nbytes
        _advise(target, target + size, mmap.MADV_HUGEPAGE)
        done = 0
        try:
            while done < size:
                begin, end = done, min(done + _PIECE, size)
                ctypes.memmove(target + begin, source + begin, end - begin)
                done = end
                _advise(source + begin, source + end, mmap.MADV_DONTNEED)
        finally:  # Even after Ctrl-C, since those pages may have held changes.
            ctypes.memmove(target + done, source + done, size - done)
            weight.data = moved


def realign(weight: torch.Tensor) -> bool:
    """Gives a dense parameter a storage of its own, if no program could tell."""
    if not isinstance(weight, torch.nn.Parameter):
        return False
    with _lock:
        address, old = weight.data_ptr(), weight.untyped_storage()
        # The two users are the parameter and `old`. A view or an array would be a third.
        if old in _elsewhere or torch._C._storage_Use_Count(old._cdata) > 2:
            return False
        if old.nbytes() != weight.nbytes or not _is_in_safetensors(address):
            _elsewhere.add(old)
            return False
        _move(weight)
        _origins[weight.untyped_storage()] = old
        return True
