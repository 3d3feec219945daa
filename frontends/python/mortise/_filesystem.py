"""The file operations, over every store."""

import errno
import io
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, overload

from . import _attributes, _errors, _native
from ._attributes import Attributes
from ._host import Path, Settings, Value, create_host, offered, settings_of
from ._opening import Mode
from ._reading import Reader, check_range
from ._secrets import Withheld, recover, refusal, withhold
from ._writing import BufferedWriter, TextWriter, Writer

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from ._native import Change, HostHandle, RawAttributes, RawEntry

Kind: TypeAlias = Literal["file", "directory", "symlink", "other"]
Access: TypeAlias = Literal["sequential", "random"] | None

# The numbers of mortise/filesystem.h and mortise/host.h.
_KINDS: dict[int, Kind] = {1: "file", 2: "directory", 3: "symlink"}
_ACCESS = {None: 0, "sequential": 1, "random": 2}
_WRITE_MODES = {"w": 0, "x": 1, "a": 2}
_MAP, _REAL_DIRECTORIES, _KEEPS_MODE = 1 << 3, 1 << 32, 1 << 48
_DIRECTORY_ATTRIBUTES = 1 << 18
_NO_FOLLOW = 1
_RECURSIVE, _SKIP_EXISTING, _PRESERVE, _TRUST_SOURCE = 1, 2, 4, 16
_FOLLOW_SYMLINKS = {None: 0, False: 8, True: 32}

_NO_ATTRIBUTES = _attributes.encode(Attributes())


class Entry(NamedTuple):
    """What is at a path. What the store does not know is None."""

    name: str
    kind: Kind
    size: int | None
    modified_ns: int | None
    version: str | None


def _entries(found: "Iterable[RawEntry]") -> list[Entry]:
    return [
        Entry(
            name,
            _KINDS.get(kind, "other"),
            None if size < 0 else size,
            modified_ns or None,
            version or None,
        )
        for name, kind, size, modified_ns, version in found
    ]


def _encode_version(version_id: str | None) -> bytes:
    """The native module takes an empty id for the current content."""
    if version_id is None:
        return b""
    if not (encoded := os.fsencode(version_id)):
        raise ValueError("the version id is empty")
    return encoded


def _given(attributes: Attributes | None, initial_mode: int | None) -> "RawAttributes":
    if attributes is None and initial_mode is None:
        return _NO_ATTRIBUTES
    given = Attributes() if attributes is None else attributes
    return _attributes.encode(given, initial_mode)


def _restore(
    settings: Settings, pickle_secrets: bool, withheld: Withheld | None = None
) -> "FileSystem":
    found, missing = recover(withheld or {})
    files = FileSystem(
        dict(settings.options) | found,
        plugins=settings.plugins,
        isolate=settings.isolate,
        timeout=settings.timeout,
        pickle_secrets=pickle_secrets,
    )
    files._missing = missing
    return files


class FileSystem:
    """Every store, with one set of options and connections of its own.

    Paths are URIs, or local paths. Options are named as for the tool:

        FileSystem({"s3://logs:region": "eu-west-1"}, memory_mib=64)

    `plugins` are files to load besides those that are found. `isolate` runs plugins
    in processes of their own. `timeout` is in seconds, for each call. A pickle leaves
    secret options out, unless `pickle_secrets` is set. What is loaded from it takes them
    from the environment variables that had them, or else refuses to work.
    """

    def __init__(
        self,
        options: Mapping[str, Value] | None = None,
        /,
        *,
        plugins: Path | Iterable[Path] = (),
        isolate: bool = False,
        timeout: float | None = None,
        pickle_secrets: bool = False,
        **more_options: Value,
    ) -> None:
        options = {**(options or {}), **more_options}
        self._settings = settings_of(options, plugins, isolate, timeout)
        self._pickle_secrets = pickle_secrets
        # The secret options that this lacks, because it came from a pickle.
        self._missing: Withheld = {}
        self._identity = os.urandom(16).hex().encode()
        self._process = os.getpid()
        # 0 is the first; the others are by the id of a forked child.
        self._hosts: dict[int, HostHandle] = {}
        if self._settings != Settings():
            self._host()

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self is shared:
            return "shared"
        options = dict(self._settings.options)
        withheld: Withheld = {}
        if not self._pickle_secrets:
            options, withheld = withhold(self._host(), options)
        settings = self._settings._replace(options=tuple(options.items()))
        return _restore, (settings, self._pickle_secrets, self._missing | withheld)

    def __copy__(self) -> "FileSystem":
        """A copy stays in the process, so unlike a pickle it keeps the secrets."""
        if self is shared:
            return self
        return _restore(self._settings, self._pickle_secrets, self._missing)

    def __deepcopy__(self, _: object) -> "FileSystem":
        return self.__copy__()

    def _host(self, key: int = 0) -> "HostHandle":
        if key not in self._hosts:
            settings = self._settings._replace(isolate=True) if key else self._settings
            self._hosts.setdefault(key, create_host(settings))
        return self._hosts[key]

    def _host_for(self, *uris: bytes) -> "HostHandle":
        """In a forked child, a store that cannot follow runs in a new process."""
        if self._missing:
            # Raising this from unpickling would hang a pool of workers.
            raise refusal(self._missing)
        if (process := os.getpid()) != self._process:
            try:
                for uri in uris:
                    _native.capabilities(self._host(), uri)
            except OSError as error:
                if _errors.code_of(error) != "FAILED_PRECONDITION":
                    raise
                return self._host(process)
        return self._host()

    def _at(self, uri: Path) -> "tuple[HostHandle, bytes]":
        encoded = os.fsencode(uri)
        return self._host_for(encoded), encoded

    def _apply(self, what: "Change", uri: Path) -> None:
        host, encoded = self._at(uri)
        _native.apply(host, what, encoded)

    def _has_real_directories(self, uri: Path) -> bool:
        return bool(_native.capabilities(*self._at(uri)) & _REAL_DIRECTORIES)

    def _keeps_modes(self, uri: Path, of_directories: bool = False) -> bool:
        needed = _KEEPS_MODE | of_directories * _DIRECTORY_ATTRIBUTES
        return _native.capabilities(*self._at(uri)) & needed == needed

    def _describe(
        self,
        uri: Path,
        wanted: int,
        follow_symlinks: bool = True,
        version_id: str | None = None,
    ) -> tuple[Entry, Attributes]:
        """`wanted` has the bits of the attributes that are needed."""
        if version := _encode_version(version_id):
            info, raw = _native.describe_version(*self._at(uri), version)
        else:
            flags = wanted if follow_symlinks else wanted | _NO_FOLLOW
            info, raw = _native.describe(*self._at(uri), flags)
        found = _attributes.decode(raw) if raw else Attributes()
        return _entries([(os.fspath(uri), *info)])[0], found

    def _reader(
        self,
        uri: Path,
        access: Access = None,
        first: tuple[int, int] = (0, 0),
        version_id: str | None = None,
    ) -> Reader:
        if access not in _ACCESS:
            raise ValueError(f"access is 'sequential' or 'random', not {access!r}")
        version = _encode_version(version_id)
        opened = _native.open_reader(*self._at(uri), version, _ACCESS[access], *first)
        return Reader(os.fspath(uri), *opened)

    def _writer(
        self,
        uri: Path,
        letter: str,
        metadata: Mapping[str, str] | None = None,
        size_hint: int = 0,
        attributes: Attributes | None = None,
        initial_mode: int | None = None,
    ) -> Writer:
        pairs = _attributes.encode_pairs(metadata)
        given = _given(attributes, initial_mode)
        if (
            pairs
            and attributes
            and (attributes.properties, attributes.metadata) != (None, None)
        ):
            raise ValueError(
                "give properties and metadata as attributes, or as metadata, not both"
            )
        position = 0
        if letter != "w":
            try:
                position = self.stat(uri).size or 0
            except (FileNotFoundError, PermissionError):
                pass  # One who may write need not be allowed to look.
            else:
                if letter == "x":  # A store need not say so before the commit.
                    message = f"create {_errors.shown(os.fspath(uri))!r}: it exists"
                    _errors.throw(_errors.ALREADY_EXISTS, 0, [("", message)])
        host, name = self._at(uri)
        handle = _native.open_writer(
            host,
            name,
            self._file_key(name),
            _WRITE_MODES[letter],
            size_hint,
            pairs,
            given,
        )
        return Writer(os.fspath(uri), letter + "b", handle, position)

    def _file_key(self, uri: bytes) -> bytes:
        """Two writers in this process that have the same key write the same file."""
        path = uri.removeprefix(b"file://")
        if b"://" in path:  # Another FileSystem may have another endpoint.
            return self._identity + path
        return path if path.startswith(b"/") else os.path.join(os.getcwdb(), path)

    @overload
    def open(
        self,
        uri: Path,
        mode: Literal["r", "rt"] = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        *,
        access: Access = None,
        version_id: str | None = None,
    ) -> io.TextIOWrapper: ...

    @overload
    def open(
        self,
        uri: Path,
        mode: Literal["w", "wt", "x", "xt", "a", "at"],
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        *,
        metadata: Mapping[str, str] | None = None,
        attributes: Attributes | None = None,
    ) -> TextWriter: ...

    @overload
    def open(
        self,
        uri: Path,
        mode: Literal["rb"],
        *,
        access: Access = None,
        version_id: str | None = None,
    ) -> io.BufferedReader: ...

    @overload
    def open(
        self,
        uri: Path,
        mode: Literal["wb", "xb", "ab"],
        *,
        metadata: Mapping[str, str] | None = None,
        attributes: Attributes | None = None,
    ) -> BufferedWriter: ...

    @overload
    def open(
        self,
        uri: Path,
        mode: str,
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        *,
        access: Access = None,
        metadata: Mapping[str, str] | None = None,
        attributes: Attributes | None = None,
        version_id: str | None = None,
    ) -> Any: ...

    def open(
        self,
        uri: Path,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        *,
        access: Access = None,
        metadata: Mapping[str, str] | None = None,
        attributes: Attributes | None = None,
        version_id: str | None = None,
    ) -> Any:
        """As the built-in open(), without the modes that have a "+".

        A file that is written is stored when it is closed, synced or dropped, or when
        the program ends. Only a failure abandons it: an error that leaves its `with`
        block, abandon(), or an uncaught error that ends the program. It has its
        `attributes` from its first moment.

        `version_id` reads an older content, whose id get_attributes() once gave.
        """
        how = Mode.parse(mode, buffering, encoding, errors, newline)
        if how.letter == "r":
            if metadata:
                raise ValueError("metadata is for a file that is written")
            if attributes is not None:
                raise ValueError("attributes are for a file that is written")
            return how.wrap(self._reader(uri, access, version_id=version_id))
        if version_id is not None:
            raise ValueError("version_id is for a file that is read")
        if access is not None:
            raise ValueError("access is for a file that is read")
        return how.wrap(self._writer(uri, how.letter, metadata, attributes=attributes))

    def read_bytes(self, uri: Path) -> bytes:
        with self._reader(uri, "sequential") as reader:
            return reader.read()

    def read_ranges(self, uri: Path, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """Reads each (offset, size) from one version of the file, side by side."""
        wanted = [check_range(offset, size) for offset, size in ranges]
        with self._reader(uri, "random", wanted[0] if wanted else (0, 0)) as reader:
            return reader.read_ranges(wanted)

    def map(self, uri: Path) -> memoryview:
        """The file as read-only memory: with no copy if the store can map."""
        if not _native.capabilities(*self._at(uri)) & _MAP:
            return memoryview(self.read_bytes(uri))
        with self._reader(uri) as reader:
            return reader.map()

    def write_bytes(
        self, uri: Path, data: "ReadableBuffer", *, attributes: Attributes | None = None
    ) -> None:
        size = memoryview(data).nbytes
        with self._writer(uri, "w", size_hint=size, attributes=attributes) as writer:
            writer.write(data)

    def stat(self, uri: Path, *, follow_symlinks: bool = True) -> Entry:
        info, _ = _native.describe(*self._at(uri), 0 if follow_symlinks else _NO_FOLLOW)
        return _entries([(os.fspath(uri), *info)])[0]

    def get_attributes(
        self, uri: Path, *, follow_symlinks: bool = True, version_id: str | None = None
    ) -> Attributes:
        """All that the store has, of the file as it is or of an older version."""
        wanted = _attributes.ALL_ATTRIBUTES
        return self._describe(uri, wanted, follow_symlinks, version_id)[1]

    def set_attributes(
        self, uri: Path, attributes: Attributes, *, follow_symlinks: bool = True
    ) -> None:
        """Sets those that are not None. A mapping replaces the whole of the old one."""
        flags = 0 if follow_symlinks else _NO_FOLLOW
        _native.set_attributes(*self._at(uri), _attributes.encode(attributes), flags)

    def readlink(self, uri: Path) -> str:
        """As os.readlink."""
        _, found = self._describe(uri, _attributes.LINK_TARGET, follow_symlinks=False)
        if found.link_target is None:
            name = _errors.shown(os.fspath(uri))
            message = f"read the link {name!r}: the store gives no target for it"
            notes = [("", message), ("errno", str(errno.EINVAL))]
            _errors.throw(_errors.FAILED_PRECONDITION, 0, notes)
        return found.link_target

    def symlink(self, target: Path, uri: Path) -> None:
        """As os.symlink. `target` is a path within the link's store, and no URI."""
        _native.make_link(*self._at(uri), os.fsencode(target))

    def sign(
        self,
        uri: Path,
        *,
        method: str = "GET",
        expires_in: int = 3600,
    ) -> str:
        """A URL with which anybody may use that method on the file, for so many seconds."""
        return _native.sign_url(*self._at(uri), method.upper().encode(), expires_in)

    def exists(self, uri: Path) -> bool:
        """Raises, and does not say False, if the answer cannot be learnt."""
        try:
            self._apply("exists", uri)
        except FileNotFoundError:
            return False
        return True

    def scandir(self, uri: Path) -> list[Entry]:
        """The entries of a directory, in order of name."""
        return _entries(_native.children(*self._at(uri)))

    def listdir(self, uri: Path) -> list[str]:
        return [entry[0] for entry in _native.children(*self._at(uri))]

    def walk(self, uri: Path) -> list[Entry]:
        """All below a directory, named like "sub/file". It follows no symlink."""
        return _entries(_native.walk(*self._at(uri)))

    def glob(self, pattern: Path) -> list[str]:
        """The URIs that match, in order. `**` matches any depth."""
        return [entry.name for entry in self._glob(pattern)]

    def _glob(self, pattern: Path) -> list[Entry]:
        return _entries(_native.glob(*self._at(pattern)))

    def mkdir(
        self, uri: Path, mode: int = 0o777, *, attributes: Attributes | None = None
    ) -> None:
        """As os.mkdir, so a umask may narrow `mode`. That of `attributes` is exact."""
        given = _given(attributes, None if mode == 0o777 else mode)
        if given == _NO_ATTRIBUTES:
            self._apply("make_directory", uri)
        else:
            _native.make_directory_with(*self._at(uri), given)

    def makedirs(self, uri: Path) -> None:
        """Makes a directory and its parents, unless it is there."""
        self._apply("make_directories", uri)

    def remove(self, uri: Path) -> None:
        self._apply("remove_file", uri)

    def rmdir(self, uri: Path) -> None:
        self._apply("remove_directory", uri)

    def rmtree(self, uri: Path) -> None:
        """Removes a file, or a directory and all that it holds."""
        self._apply("remove_tree", uri)

    def make_bucket(self, uri: Path) -> None:
        """Takes a URI such as "s3://name". Nothing else ever makes a bucket."""
        self._apply("make_bucket", uri)

    def remove_bucket(self, uri: Path) -> None:
        """Removes a bucket that is empty."""
        self._apply("remove_bucket", uri)

    def _transfer(self, source: Path, target: Path, move: bool, flags: int) -> None:
        uris = os.fsencode(source), os.fsencode(target)
        _native.transfer(self._host_for(*uris), uris[0], uris[1], move, flags)

    def copy(
        self,
        source: Path,
        target: Path,
        *,
        recursive: bool = False,
        skip_existing: bool = False,
        preserve: bool = False,
        follow_symlinks: bool | None = None,
        trust_source: bool = False,
    ) -> None:
        """Within a store or between two. `target` is the name of the copy itself.

        `preserve` carries every attribute that both stores keep. `follow_symlinks`
        says whether to copy what a symlink leads to; by default that is so for all but
        those inside a tree in an object store. `trust_source` is as for move().
        """
        flags = recursive * _RECURSIVE | skip_existing * _SKIP_EXISTING
        flags |= preserve * _PRESERVE | trust_source * _TRUST_SOURCE
        self._transfer(source, target, False, flags | _FOLLOW_SYMLINKS[follow_symlinks])

    def move(
        self,
        source: Path,
        target: Path,
        *,
        skip_existing: bool = False,
        trust_source: bool = False,
    ) -> None:
        """Renames where the store can. Otherwise it copies, with attributes and
        symlinks, and then removes.

        A source that is not on this machine gives owners, and the setuid and setgid
        bits, only with `trust_source`.
        """
        flags = skip_existing * _SKIP_EXISTING | trust_source * _TRUST_SOURCE
        self._transfer(source, target, True, flags)

    def schemes(self) -> list[str]:
        return offered(self._host(), "mortise.fs/1")

    def counters(self) -> dict[str, int]:
        """The counts so far, such as "s3.requests"."""
        return {name: int(value) for name, value in _native.counters(self._host())}


# What the functions of the package use.
shared = FileSystem()
