from collections.abc import Callable
from typing import Literal, NewType, TypeAlias

from _typeshed import ReadableBuffer, WriteableBuffer

# Each is released when its last reference goes.
HostHandle = NewType("HostHandle", object)
ReaderHandle = NewType("ReaderHandle", object)
WriterHandle = NewType("WriterHandle", object)
PlaceHandle = NewType("PlaceHandle", object)
TensorHandle = NewType("TensorHandle", object)
FunctionHandle = NewType("FunctionHandle", object)

# Kind, size, time and version; and the same after a name.
RawInfo: TypeAlias = tuple[int, int, int, str]
RawEntry: TypeAlias = tuple[str, int, int, int, str]
RawPairs: TypeAlias = tuple[tuple[bytes, bytes], ...]
# The fields of mortise_file_attributes, in order, from `present` on.
RawAttributes: TypeAlias = tuple[
    int, int, int, int, int, int, RawPairs, RawPairs, RawPairs, RawPairs, bytes, bytes
]
Change: TypeAlias = Literal[
    "exists",
    "make_directory",
    "make_directories",
    "remove_file",
    "remove_directory",
    "remove_tree",
    "make_bucket",
    "remove_bucket",
]
# Name, kind, integer, real, and text or an array of integers.
RawAttribute: TypeAlias = tuple[bytes, int, int, float, bytes]
# An array of int64: a dtype's code and bits, and then a shape.
RawType: TypeAlias = bytes

VERSION: str

def errno_of(code: int, reason: int, errno_detail: int, /) -> int: ...
def create_host(timeout_ns: int, /) -> HostHandle: ...
def load(host: HostHandle, path: bytes, flags: int, /) -> None: ...
def discover(host: HostHandle, flags: int, /) -> None: ...
def set_option(
    host: HostHandle, scope: bytes, name: bytes, value: bytes, /
) -> None: ...

# Interface, name, and the names of its secret options.
def offers(host: HostHandle, /) -> list[tuple[str, str, list[str]]]: ...
def counters(host: HostHandle, /) -> list[tuple[str, str]]: ...

# This thread's calls are cancelled once the flag's first byte is set. The flag must
# outlive the thread, and keep its size.
def stop_when(flag: bytearray, /) -> None: ...
def capabilities(host: HostHandle, uri: bytes, /) -> int: ...
def children(host: HostHandle, uri: bytes, /) -> list[RawEntry]: ...
def walk(host: HostHandle, uri: bytes, /) -> list[RawEntry]: ...
def glob(host: HostHandle, pattern: bytes, /) -> list[RawEntry]: ...
def apply(host: HostHandle, what: Change, uri: bytes, /) -> None: ...
def transfer(
    host: HostHandle, source: bytes, target: bytes, move: bool, flags: int, /
) -> None: ...
def make_link(host: HostHandle, uri: bytes, target: bytes, /) -> None: ...
def sign_url(
    host: HostHandle, uri: bytes, method: bytes, lifetime_s: int, /
) -> str: ...

# The host's stat. It gives the attributes that the flags ask for, or None for none.
def describe(
    host: HostHandle, uri: bytes, flags: int, /
) -> tuple[RawInfo, RawAttributes | None]: ...
def describe_version(
    host: HostHandle, uri: bytes, version_id: bytes, /
) -> tuple[RawInfo, RawAttributes | None]: ...
def set_attributes(
    host: HostHandle, uri: bytes, attributes: RawAttributes, flags: int, /
) -> None: ...
def make_directory_with(
    host: HostHandle, uri: bytes, attributes: RawAttributes, /
) -> None: ...

# An empty version id means the current content. Also gives the size, or -1.
def open_reader(
    host: HostHandle,
    uri: bytes,
    version_id: bytes,
    access: int,
    first_offset: int,
    first_size: int,
    /,
) -> tuple[ReaderHandle, int]: ...
def read_into(reader: ReaderHandle, offset: int, buffer: WriteableBuffer, /) -> int: ...
def read(reader: ReaderHandle, ranges: list[tuple[int, int]], /) -> list[bytes]: ...
def map(reader: ReaderHandle, /) -> memoryview: ...
def open_writer(
    host: HostHandle,
    uri: bytes,
    file_key: bytes,
    mode: int,
    size_hint: int,
    metadata: RawPairs,
    attributes: RawAttributes,
    /,
) -> WriterHandle: ...
def write(writer: WriterHandle, data: ReadableBuffer, /) -> None: ...
def sync(writer: WriterHandle, /) -> None: ...
def commit(writer: WriterHandle, /) -> None: ...

# Says whether the writer is committed if it is released, or the process ends, first.
def store_if_dropped(writer: WriterHandle, stores: bool, /) -> None: ...

# No writer that is open now is committed when it is dropped, and each says so.
def give_up_writers() -> None: ...

# Does now, to every open writer, what the end of the process would.
def settle_writers() -> None: ...
def report_unstored(name: bytes, cause: bytes, /) -> None: ...

# As create_tensor, but it shares the data if it can, and says whether it did.
def borrow_tensor(
    place: PlaceHandle, dtype: tuple[int, int], shape: bytes, data: ReadableBuffer, /
) -> tuple[TensorHandle, bool]: ...

# The same for the bytes at an address, which `owner` keeps alive.
def borrow_at(
    place: PlaceHandle, type: RawType, address: int, size: int, owner: object, /
) -> TensorHandle: ...

# Whether no other handle, and nothing in the host, refers to the tensor's memory.
def is_unshared(tensor: TensorHandle, /) -> bool: ...

# Waits, and gives the address and DLPack's device, or None if the device does not say.
def locate_tensor(tensor: TensorHandle, /) -> tuple[int, tuple[int, int]] | None: ...

# A DLPack capsule for dense elements, which `owner` keeps alive.
def make_capsule(
    owner: object,
    address: int,
    device: tuple[int, int],
    dtype: tuple[int, int],
    shape: bytes,
    versioned: bool,
    flags: int,
    /,
) -> object: ...

# Uses up a DLPack capsule. Gives an owner of the memory, the address, the device, the
# dtype with its lanes, the shape, the strides and the flags.
def take_capsule(
    capsule: object, /
) -> tuple[
    object, int, tuple[int, int], tuple[int, int, int], list[int], list[int] | None, int
]: ...
def count_devices(host: HostHandle, type: bytes, /) -> int: ...
def open_place(host: HostHandle, name: bytes, /) -> PlaceHandle: ...
def describe_place(place: PlaceHandle, /) -> tuple[str, list[PlaceHandle]]: ...
def count_replicas(place: PlaceHandle, /) -> int: ...
def synchronize(place: PlaceHandle, /) -> None: ...
def create_tensor(
    place: PlaceHandle, dtype: tuple[int, int], shape: bytes, data: ReadableBuffer, /
) -> TensorHandle: ...
def describe_tensor(
    tensor: TensorHandle, /
) -> tuple[tuple[int, int], list[int], PlaceHandle]: ...
def type_of(tensor: TensorHandle, /) -> RawType: ...
def read_tensor(tensor: TensorHandle, data: WriteableBuffer, /) -> None: ...
def copy_tensor(tensor: TensorHandle, place: PlaceHandle, /) -> TensorHandle: ...
def execute(
    place: PlaceHandle,
    op: bytes,
    attributes: list[RawAttribute],
    inputs: list[TensorHandle],
    /,
) -> list[TensorHandle]: ...
def runtime_address() -> int: ...
def address_of(handle: PlaceHandle | TensorHandle, /) -> int: ...

# None for an address of 0. If `is_given`, it takes over the caller's reference.
def tensor_at(
    place: PlaceHandle, address: int, is_given: bool, /
) -> TensorHandle | None: ...

# Calls the body once, with the trace's place and inputs. It may raise.
def trace_function(
    host: HostHandle,
    inputs: tuple[RawType, ...],
    output_count: int,
    body: Callable[[PlaceHandle, list[TensorHandle]], list[TensorHandle]],
    /,
) -> FunctionHandle: ...
def capture_tensor(trace: PlaceHandle, tensor: TensorHandle, /) -> TensorHandle: ...

# Replaces each item of `outputs` if the function has run, even if a signal's handler
# then raises. `donated` has a byte for each input.
def call_function(
    function: FunctionHandle,
    place: PlaceHandle,
    inputs: list[TensorHandle],
    donated: bytes,
    outputs: list[TensorHandle] | list[None],
    /,
) -> None: ...
