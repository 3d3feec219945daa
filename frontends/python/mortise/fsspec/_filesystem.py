"""The filesystem, and fsspec's operations on one path.

Those that open a file are in _opening.py, and those on many paths in _bulk.py.
"""

import datetime
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any, Self, cast

from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.json import FilesystemJSONEncoder
from fsspec.spec import make_instance
from fsspec.utils import isfilelike, stringify_path

from .._errors import shown
from .._filesystem import Entry
from .._secrets import recover, withhold
from .._store import Store, absolute, join, strip_scheme
from ._bulk import report_size
from ._keywords import check_choice, refuse_unknown
from ._opening import OpeningFileSystem
from ._plan import Info

# These tune fsspec's cache of listings, and no listing is cached.
_IGNORED = ("use_listings_cache", "listings_expiry_time", "max_paths")
# In a pickle or in JSON, this option names the secrets that have been left out.
_WITHHELD = "_withheld"
# How s3fs names the method of a signed URL.
_CLIENT_METHODS = {
    "get_object": "GET",
    "head_object": "HEAD",
    "put_object": "PUT",
    "delete_object": "DELETE",
}


@functools.cache
def class_for(scheme: str) -> "type[MortiseFileSystem]":
    """fsspec reads the protocol from the class, so each scheme has one."""
    marker = "/" if scheme == "file" else ""
    members = {"protocol": scheme, "root_marker": marker, "__module__": __package__}
    return type("MortiseFileSystem", (MortiseFileSystem,), members)


class MortiseFileSystem(OpeningFileSystem):
    """The options are the plugin's, and the arguments of mortise.FileSystem."""

    protocol = ""

    def __new__(cls, scheme: str | None = None, **_: Any) -> Self:
        if cls.protocol:
            return object.__new__(cls)
        if scheme is None:
            raise TypeError('name a scheme, as in MortiseFileSystem("s3")')
        return cast(Self, object.__new__(class_for(scheme.lower() or "file")))

    def __init__(self, scheme: str | None = None, **options: Any) -> None:
        super().__init__()
        if scheme is not None and (scheme.lower() or "file") != self.protocol:
            raise ValueError(f"this class serves {self.protocol!r}, not {scheme!r}")
        self.auto_mkdir = options.pop("auto_mkdir", True)
        withheld = options.pop(_WITHHELD, {})
        kept = {name: options[name] for name in options if name not in _IGNORED}
        # fsspec's configuration may have given a worker what its pickle left out.
        found, missing = recover({k: v for k, v in withheld.items() if not kept.get(k)})
        self._store = Store(self.protocol, kept | found)
        if missing:
            self._store.lack(missing)
        self._files = self._store.files

    def _portable_options(self, with_secrets: bool) -> dict[str, Any]:
        """Secrets that are left out are named, so that no copy works without them."""
        options = dict(self.storage_options)
        options.pop("scheme", None)
        if not with_secrets:
            options, withheld = withhold(self._files._host(), options)
            if withheld:
                options[_WITHHELD] = options.get(_WITHHELD, {}) | withheld
        return options

    def __reduce__(self) -> tuple[Any, ...]:
        # The class of a scheme has no name to be found by. A program's own has.
        is_ours = type(self) is class_for(self.protocol)
        kind = MortiseFileSystem if is_ours else type(self)
        options = self._portable_options(self._files._pickle_secrets)
        return make_instance, (kind, (self.protocol,), options)

    def __copy__(self) -> Self:
        """fsspec gives one instance for equal options, and this keeps the secrets."""
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def to_dict(self, *, include_password: bool = True) -> dict[str, Any]:
        whole = super().to_dict(include_password=include_password)
        kept = self._portable_options(self._files._pickle_secrets and include_password)
        head = {"cls": whole["cls"], "protocol": self.protocol, "args": [self.protocol]}
        return {**head, **FilesystemJSONEncoder().make_serializable(kept)}

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(each) for each in path]
        return strip_scheme(cls.protocol, stringify_path(path))

    def _describe(self, entry: Entry) -> Info:
        found = self._store.followed(entry)
        return {
            "name": entry.name,
            "type": "link" if found.kind == "symlink" else found.kind,
            "size": found.size if found.kind == "file" else 0,
            "mtime": found.modified_ns and found.modified_ns / 1e9,
            "version": found.version,
            "islink": entry.kind == "symlink",
        }

    def _check_lookup(self, method: str, keywords: dict[str, Any]) -> None:
        refuse_unknown(method, keywords)
        if keywords.get("refresh") and any(
            key.endswith(":metadata_age_ms") and value != "0"
            for key, value in self._files._settings.options
        ):
            raise TypeError(f"{method}() cannot refresh what metadata_age_ms keeps")

    def info(self, path: str, **options: Any) -> Info:
        options.pop("detail", None)  # All that it gives is detail.
        version_id = options.pop("version_id", None)
        self._check_lookup("info", options)
        if version_id is None:
            entry = self._store.stat(stringify_path(path), follow_symlinks=False)
        else:
            entry, _ = self._files._describe(self._uri(path), 0, version_id=version_id)
        return self._describe(entry._replace(name=self._strip_protocol(path)))

    # fsspec's own four would take any failure for "no".

    def exists(self, path: str, **options: Any) -> bool:
        self._check_lookup("exists", options)
        return self._store.find(stringify_path(path)) is not None

    def lexists(self, path: str, **options: Any) -> bool:
        self._check_lookup("lexists", options)
        try:
            return bool(self.info(path))
        except (FileNotFoundError, NotADirectoryError):
            return False

    def isdir(self, path: str) -> bool:
        found = self._store.find(stringify_path(path))
        return found is not None and found.kind == "directory"

    def isfile(self, path: str) -> bool:
        found = self._store.find(stringify_path(path))
        return found is not None and found.kind == "file"

    def modified(self, path: str) -> datetime.datetime:
        if (seconds := self.info(path)["mtime"]) is None:
            raise NotImplementedError(f"{shown(self._uri(path))} has no time")
        return datetime.datetime.fromtimestamp(seconds, datetime.UTC)

    def sign(self, path: str, expiration: int = 100, **options: Any) -> str:
        """The method is `method` as in gcsfs, or `client_method` as in s3fs."""
        if "method" in options:
            method = options.pop("method")
        else:
            name = options.pop("client_method", "get_object")
            check_choice("client_method", name, *_CLIENT_METHODS)
            method = _CLIENT_METHODS[name]
        refuse_unknown("sign", options)
        return self._files.sign(self._uri(path), method=method, expires_in=expiration)

    def url(self, path: str, expires: int = 3600, **options: Any) -> str:
        """s3fs's name for sign()."""
        return self.sign(path, expires, **options)

    def ls(self, path: str, detail: bool = True, **options: Any) -> list[Any]:
        self._check_lookup("ls", options)
        try:
            entries = self._store.below(self._strip_protocol(path), 1)
        except NotADirectoryError:
            infos = [self.info(path)]
        else:
            infos = [self._describe(entry) for entry in entries]
        return infos if detail else [info["name"] for info in infos]

    def walk(
        self,
        path: str,
        maxdepth: int | None = None,
        topdown: bool = True,
        on_error: str | Callable[[OSError], object] = "omit",
        **options: Any,
    ) -> Iterator[tuple[str, Any, Any]]:
        """As fsspec's own, which forgets `on_error` below the first directory."""
        if not callable(on_error):
            check_choice("on_error", on_error, "omit", "raise")
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        for here, directories, files in super().walk(
            path, 1, True, on_error, **options
        ):
            if topdown:
                yield here, directories, files
            for name in directories if maxdepth != 1 else ():
                inner, depth = join(here, name), maxdepth and maxdepth - 1
                yield from self.walk(inner, depth, topdown, on_error, **options)
            if not topdown:
                yield here, directories, files

    def find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        prefix: str | None = None,
        **options: Any,
    ) -> Any:
        """With a prefix, it gives the paths that begin with it after the directory."""
        self._check_lookup("find", options)
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        path = self._strip_protocol(path)
        try:
            if prefix and path:
                entries = self._store.beginning_with(path, prefix, maxdepth)
            else:
                entries = self._store.below(path, maxdepth)
        except (FileNotFoundError, NotADirectoryError):
            found = self._store.find(path)
            entries = [found._replace(name=path)] if found else []
        else:
            entries += [Entry(path, "directory", 0, None, None)] if path else []
        if prefix:
            entries = [e for e in entries if e.name.startswith(join(path, prefix))]
        infos = sorted(
            map(self._describe, entries), key=lambda i: (i["name"], i["type"])
        )
        # Of a file and a directory that have one name, the file is kept.
        named = {i["name"]: i for i in infos if withdirs or i["type"] != "directory"}
        return named if detail else list(named)

    def mkdir(self, path: str, create_parents: bool = True, **options: Any) -> None:
        exist_ok = options.pop("exist_ok", False)
        mode = options.pop("mode", None)
        refuse_unknown("mkdir", options)
        uri = self._uri(path)
        if create_parents:
            self._store.make_parents(uri)
        try:
            self._files.mkdir(uri, 0o777 if mode is None else mode)
        except FileExistsError:
            if not exist_ok:
                raise

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        if exist_ok:
            self._files.makedirs(self._uri(path))
        else:
            self.mkdir(path)

    def rmdir(self, path: str) -> None:
        self._files.rmdir(self._uri(path))

    def rm_file(self, path: str) -> None:
        self._files.remove(self._exact_uri(path))

    def cat_file(
        self,
        path: str,
        start: int | None = None,
        end: int | None = None,
        **options: Any,
    ) -> bytes:
        version_id = options.pop("version_id", None)
        refuse_unknown("cat_file", options)
        if start is not None or end is not None:
            return self._cat_slices(path, [(start, end)], version_id)[0]
        with self._files._reader(
            self._uri(path), "sequential", version_id=version_id
        ) as reader:
            return reader.read()

    def cp_file(self, path1: str, path2: str, **options: Any) -> None:
        refuse_unknown("cp_file", options)
        self._copy(self._uri(path1), self._exact_uri(path2))

    def get_file(
        self,
        rpath: str,
        lpath: Any = None,
        callback: Callback = DEFAULT_CALLBACK,
        outfile: Any = None,
        **options: Any,
    ) -> None:
        version_id = options.pop("version_id", None)
        refuse_unknown("get_file", options)
        if outfile is None and not isfilelike(lpath):
            target = absolute(lpath)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if version_id is None:
                self._copy(self._uri(rpath), target)
            else:
                self._copy_version(self._uri(rpath), version_id, target)
            report_size(callback, target)
        else:
            super().get_file(
                rpath,
                lpath,
                callback,
                outfile,
                access="sequential",
                version_id=version_id,
            )

    def _copy_version(self, source: str, version_id: str, target: str) -> None:
        mode = self._mode_of_copy(source, target, version_id)
        with (
            self._files._reader(source, "sequential", version_id=version_id) as reader,
            self._files._writer(target, "w", initial_mode=mode) as writer,
        ):
            shutil.copyfileobj(reader, writer, self.blocksize)
