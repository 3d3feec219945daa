"""One scheme, with paths as fsspec and pyarrow write them: "bucket/key"."""

import contextlib
import errno
import io
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ._attributes import Attributes
from ._concurrent import run_each
from ._filesystem import Entry, FileSystem, shared
from ._secrets import Withheld

_Result = TypeVar("_Result")
_SETTINGS = ("plugins", "isolate", "timeout", "pickle_secrets")


def without_scheme(scheme: str, path: str) -> str:
    prefix = f"{scheme}://"
    return path[len(prefix) :] if path[: len(prefix)].lower() == prefix else path


def absolute(path: str) -> str:
    """Unlike os.path.abspath it keeps "..", which after a symlink leads elsewhere."""
    return str(Path(path).absolute())


def strip_scheme(scheme: str, path: str) -> str:
    path = without_scheme(scheme, path)
    if scheme == "file":
        return absolute(os.path.expanduser(path))
    return path.rstrip("/") or path[:1]


def join(directory: str, name: str) -> str:
    return directory + name if directory in ("", "/") else f"{directory}/{name}"


class Store:
    """An option that names no scope is for this scheme.

    fsspec tidies a local path: it expands "~", and drops "." and a final "/". With
    `literal`, the path means what it would to the system, as in pyarrow.
    """

    def __init__(
        self, scheme: str, options: Mapping[str, Any], literal: bool = False
    ) -> None:
        self.scheme = scheme
        self._is_literal = literal and scheme == "file"
        settings = {name: options[name] for name in _SETTINGS if name in options}
        scoped = {
            name if ":" in name else f"{scheme}:{name}": value
            for name, value in options.items()
            if name not in _SETTINGS
        }
        self.files = FileSystem(scoped, **settings) if options else shared
        if scheme not in (schemes := self.files.schemes()):
            known = ", ".join(schemes)
            raise ValueError(f"no plugin serves {scheme!r}; the schemes are {known}")

    def lack(self, secrets: Withheld) -> None:
        """Makes every operation refuse, since a pickle has left those options out."""
        if self.files is shared:
            self.files = FileSystem()
        self.files._missing = secrets

    def uri(self, path: str) -> str:
        if not self._is_literal:
            return f"{self.scheme}://{strip_scheme(self.scheme, path)}"
        if not (path := without_scheme(self.scheme, path)):
            raise FileNotFoundError(errno.ENOENT, "the path is empty")
        return "file://" + (path if path[0] == "/" else os.path.join(os.getcwd(), path))

    def exact_uri(self, path: str) -> str:
        """Keeps a final "/", so that a directory's name is never taken for a file's."""
        return self.directory_uri(path) if path.endswith("/") else self.uri(path)

    def directory_uri(self, path: str) -> str:
        uri = self.uri(path)
        return uri if uri.endswith("/") else uri + "/"

    def is_flat(self, path: str) -> bool:
        """In an object store, a file and a directory can have the same name."""
        return not self.files._has_real_directories(self.uri(path))

    def tree_uri(self, path: str) -> str:
        """For what may be a directory. Only an object store needs the final "/"."""
        return self.exact_uri(path) if self.is_flat(path) else self.uri(path)

    def stat(self, path: str, follow_symlinks: bool = True) -> Entry:
        """A final "/" chooses the directory, if a file has the same name."""
        if path.endswith("/") and self.is_flat(path):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                return self.files.stat(self.directory_uri(path))
        return self.files.stat(self.uri(path), follow_symlinks=follow_symlinks)

    def mark_directory(self, uri: str) -> None:
        """Makes a directory that stays when it is empty, even if it has files now."""
        if not self.files._has_real_directories(uri):
            # Setting no attribute marks a directory that is there. One who may write
            # need not be allowed to look for it.
            with contextlib.suppress(
                FileNotFoundError, PermissionError, io.UnsupportedOperation
            ):
                self.files.set_attributes(uri, Attributes())
                return
        self.files.makedirs(uri)

    def find(self, path: str) -> Entry | None:
        """None if nothing is there. Any other failure is raised."""
        try:
            return self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def below(self, directory: str, depth: int | None) -> list[Entry]:
        """What is down to that depth, under whole paths. It enters no symlink."""

        def listed(path: str) -> list[Entry]:
            method = self.files.walk if depth is None else self.files.scandir
            start = join(path, "")
            return [Entry(start + e.name, *e[1:]) for e in method(self.uri(path))]

        found = level = listed(directory)
        for _ in range((depth or 1) - 1):
            inner = [entry.name for entry in level if entry.kind == "directory"]
            if not inner:
                break
            level = [entry for each in run_each(listed, inner) for entry in each]
            found = found + level
        return found

    def beginning_with(
        self, directory: str, prefix: str, depth: int | None
    ) -> list[Entry]:
        """As below(), for the paths that have the prefix. No others are listed."""
        levels = prefix.count("/") + 1
        if depth is not None and depth < levels:
            return []
        scheme, _, path = self.directory_uri(directory).partition("://")
        bucket, slash, start = (path + prefix).partition("/")
        literal = re.sub(r"[*?[\\]", r"\\\g<0>", start)
        pattern = f"{scheme}://{bucket}{slash}{literal}*"

        def matches(pattern: str) -> list[Entry]:
            found = self.files._glob(pattern)
            return [e._replace(name=without_scheme(scheme, e.name)) for e in found]

        # One pattern would give only one of a file and a directory that share a name.
        found = [entry for entry in matches(pattern) if entry.kind != "directory"]
        inner = [entry for entry in matches(pattern + "/") if entry.kind == "directory"]
        rest = depth and depth - levels
        trees = [] if rest == 0 else run_each(lambda e: self.below(e.name, rest), inner)
        return found + inner + [entry for tree in trees for entry in tree]

    def followed(self, entry: Entry) -> Entry:
        """Describes a symlink by what it leads to, if it leads anywhere."""
        if entry.kind != "symlink":
            return entry
        try:
            return self.files.stat(self.uri(entry.name))._replace(name=entry.name)
        except OSError:
            return entry

    def with_parents(
        self, uri: str, write: Callable[[], _Result], source: str | None = None
    ) -> _Result:
        """Makes the parents of what is written, where the store needs them."""
        try:
            return write()
        except FileNotFoundError:
            if not self.files._has_real_directories(uri) or (
                source and not self.files.exists(source)
            ):
                raise
        self.make_parents(uri)
        return write()

    def make_parents(self, uri: str) -> None:
        parent = uri.rstrip("/").rpartition("/")[0]
        try:
            if "/" in without_scheme(self.scheme, parent):
                self.files.makedirs(parent + "/")
        except PermissionError:
            if not self.is_flat(uri):  # There, rights may begin below the parent.
                raise
