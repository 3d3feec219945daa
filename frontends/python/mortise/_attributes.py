"""What a store knows about a file beside its content."""

import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._native import RawAttributes, RawPairs

# The MORTISE_FILE_ bits of mortise/attributes.h.
ALL_ATTRIBUTES = 0x3FD00
MODE, LINK_TARGET = 1 << 8, 1 << 16
_INITIAL_MODE = 1 << 9
_BITS = {
    "mode": MODE,
    "modified_ns": 1 << 10,
    "owner": 1 << 11,
    "properties": 1 << 12,
    "metadata": 1 << 13,
    "checksums": 1 << 14,
    "native": 1 << 15,
    "link_target": LINK_TARGET,
    "version_id": 1 << 17,
}


# It is no tuple, so that it can gain fields; and no dataclass, since importing that
# module would take much of the time that this package takes.
class Attributes(SimpleNamespace):
    """None stands for one that the file lacks, or that is to be left alone.

    `owner` is a user's id and a group's. `properties` may have "content-type",
    "content-encoding", "content-language", "content-disposition" and "cache-control".
    `metadata` is the user's own. `native` is what only one kind of store has, such as
    a storage class. `checksums` are in hex; they can be given only to a file that is
    being written, which is then stored only if it matches. `link_target` and
    `version_id` are only read.
    """

    def __init__(
        self,
        *,
        mode: int | None = None,
        modified_ns: int | None = None,
        owner: tuple[int, int] | None = None,
        properties: Mapping[str, str] | None = None,
        metadata: Mapping[str, str] | None = None,
        checksums: Mapping[str, str] | None = None,
        native: Mapping[str, str] | None = None,
        link_target: str | None = None,
        version_id: str | None = None,
    ) -> None:
        self.mode = mode
        self.modified_ns = modified_ns
        self.owner = owner
        self.properties = properties
        self.metadata = metadata
        self.checksums = checksums
        self.native = native
        self.link_target = link_target
        self.version_id = version_id


def encode_pairs(pairs: Mapping[str, str] | None) -> "RawPairs":
    return tuple((os.fsencode(k), os.fsencode(v)) for k, v in (pairs or {}).items())


def _decode_pairs(pairs: "RawPairs") -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}


def encode(given: Attributes, initial_mode: int | None = None) -> "RawAttributes":
    """`initial_mode` is a mode as os.open takes it, which a umask may narrow."""
    if not isinstance(given, Attributes):
        raise TypeError(f"attributes are a mortise.Attributes, not {given!r}")
    present = sum(
        bit for name, bit in _BITS.items() if getattr(given, name) is not None
    )
    user_id, group_id = (0, 0) if given.owner is None else given.owner
    return (
        present if initial_mode is None else present | _INITIAL_MODE,
        0 if given.mode is None else given.mode,
        0 if initial_mode is None else initial_mode,
        0 if given.modified_ns is None else given.modified_ns,
        user_id,
        group_id,
        encode_pairs(given.properties),
        encode_pairs(given.metadata),
        encode_pairs(given.checksums),
        encode_pairs(given.native),
        os.fsencode(given.link_target or ""),
        os.fsencode(given.version_id or ""),
    )


def decode(raw: "RawAttributes") -> Attributes:
    present, mode, _, modified_ns, user_id, group_id = raw[:6]
    properties, metadata, checksums, native = map(_decode_pairs, raw[6:10])
    link_target, version_id = map(os.fsdecode, raw[10:])

    def has(name: str) -> bool:
        return bool(present & _BITS[name])

    return Attributes(
        mode=mode if has("mode") else None,
        modified_ns=modified_ns if has("modified_ns") else None,
        owner=(user_id, group_id) if has("owner") else None,
        properties=properties if has("properties") else None,
        metadata=metadata if has("metadata") else None,
        checksums=checksums if has("checksums") else None,
        native=native if has("native") else None,
        link_target=link_target if has("link_target") else None,
        version_id=version_id if has("version_id") else None,
    )
