"""fsspec's operations on many paths, done side by side."""

import contextlib
import errno
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from fsspec import AbstractFileSystem
from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.utils import stringify_path

from .._attributes import MODE
from .._concurrent import run_each
from .._errors import shown
from .._filesystem import FileSystem
from .._store import Store
from ._keywords import check_choice, metadata_in, refuse_unknown
from ._plan import Plan

Slice = tuple[int | None, int | None]
_Result = TypeVar("_Result")


def report_size(callback: Callback, local_path: str) -> None:
    """Says that a file has been copied. The store might not allow a look at it."""
    if callback is not DEFAULT_CALLBACK:
        size = os.path.getsize(local_path) if os.path.isfile(local_path) else 0
        callback.set_size(size)
        callback.absolute_update(size)


def _ancestors(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


def _caught(function: Callable[[Any], Any], on_error: str) -> Callable[[Any], Any]:
    """Gives a failure as the result, unless it is to be raised."""

    def attempt(item: Any) -> Any:
        try:
            return function(item)
        except (OSError, ValueError) as error:
            return error

    return function if on_error == "raise" else attempt


class BulkFileSystem(AbstractFileSystem):  # type: ignore[misc]
    _store: Store
    _files: FileSystem
    auto_mkdir: bool

    def _uri(self, path: str) -> str:
        return self._store.uri(stringify_path(path))

    def _exact_uri(self, path: str) -> str:
        return self._store.exact_uri(stringify_path(path))

    def _with_parents(
        self, uri: str, write: Callable[[], _Result], source: str | None = None
    ) -> _Result:
        return (
            self._store.with_parents(uri, write, source) if self.auto_mkdir else write()
        )

    def _copy(self, source: str, target: str) -> None:
        """One file. For a directory it makes an empty one, as fsspec expects."""
        try:
            self._with_parents(target, lambda: self._files.copy(source, target), source)
        except IsADirectoryError:
            entry, found = self._files._describe(source, MODE, follow_symlinks=False)
            if entry.kind == "directory":
                self._make_directory_like(target, found.mode)
            elif self._files.stat(source).kind == "directory":
                self._files.copy(source, target, recursive=True)
            else:
                raise

    def _make_directory_like(self, uri: str, mode: int | None) -> None:
        """Makes a directory and its parents. A private one stays private."""
        # In an object store, the usual mode is not worth the further requests.
        if (
            mode is None
            or (mode & 0o777 == 0o755 and not self._files._has_real_directories(uri))
            or not self._files._keeps_modes(uri, of_directories=True)
        ):
            self._files.makedirs(uri)
            return
        # Its owner has yet to copy the files into it.
        mode = mode & 0o777 | 0o700
        with contextlib.suppress(FileExistsError):
            self._store.make_parents(uri)
            self._files.mkdir(uri, mode)

    def _mode_of_copy(
        self, source: str, target: str, version_id: str | None = None
    ) -> int | None:
        """For a file that is streamed here, the mode that the host's copy would give."""
        if not self._files._keeps_modes(target):
            return None
        mode = self._files._describe(source, MODE, version_id=version_id)[1].mode
        return mode and mode & 0o777

    def _plan(
        self,
        method: Callable[..., None],
        source: Any,
        target: Any,
        recursive: bool,
        maxdepth: int | None,
    ) -> Plan:
        plan = Plan(self)
        source, target = (
            [stringify_path(each) for each in side]
            if isinstance(side, list | tuple)
            else stringify_path(side)
            for side in (source, target)
        )
        if isinstance(source, list) and isinstance(target, list):
            plan.pairs = list(zip(source, target, strict=True))
        else:
            method(plan, source, target, recursive=recursive, maxdepth=maxdepth)
        return plan

    def _run_pairs(
        self,
        pairs: list[tuple[str, str]],
        is_directory: Callable[[str], bool],
        function: Callable[..., None],
        callback: Callback = DEFAULT_CALLBACK,
    ) -> None:
        callback.set_size(len(pairs))
        lock = threading.Lock()

        def run(pair: tuple[str, str]) -> None:
            with callback.branched(*pair) as child:
                function(*pair, callback=child)
            with lock:
                callback.relative_update(1)

        # Directories go first, from the top. In an object store, one that had come
        # with its files would not be marked, and would go with them again.
        rounds: dict[int, list[tuple[str, str]]] = {}
        for source, target in pairs:
            turn = target.count("/") if is_directory(source) else sys.maxsize
            rounds.setdefault(turn, []).append((source, target))
        for turn in sorted(rounds):
            run_each(run, rounds[turn])

    def get(
        self,
        rpath: Any,
        lpath: Any,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        version_id = options.pop("version_id", None)
        refuse_unknown("get", options)
        plan = self._plan(AbstractFileSystem.get, rpath, lpath, recursive, maxdepth)
        for source in plan.climbing.intersection(source for source, _ in plan.pairs):
            raise ValueError(f"{shown(source)!r} would lead outside the destination")
        get_file = functools.partial(self.get_file, version_id=version_id)
        self._run_pairs(plan.pairs, plan.saw_directory, get_file, callback)

    def put(
        self,
        lpath: Any,
        rpath: Any,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        mode: str = "overwrite",
        **options: Any,
    ) -> None:
        def put_file(source: str, target: str, callback: Callback) -> None:
            self.put_file(source, target, callback, mode, metadata=metadata)

        metadata = metadata_in("put", options)
        plan = self._plan(AbstractFileSystem.put, lpath, rpath, recursive, maxdepth)
        self._run_pairs(plan.pairs, os.path.isdir, put_file, callback)

    def copy(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        callback: Callback = DEFAULT_CALLBACK,
        **options: Any,
    ) -> None:
        def cp_file(source: str, target: str, callback: Callback) -> None:
            try:
                self.cp_file(source, target)
            except FileNotFoundError:
                if on_error != "ignore":
                    raise

        check_choice("on_error", on_error, None, "raise", "ignore")
        refuse_unknown("copy", options)
        plan = self._plan(AbstractFileSystem.copy, path1, path2, recursive, maxdepth)
        self._run_pairs(plan.pairs, plan.saw_directory, cp_file, callback)

    def mv(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        """Renames where it can, and removes nothing that it has not moved."""

        def move(pair: tuple[str, str]) -> None:
            is_directory = plan.saw_directory(pair[0])
            source = self._store.tree_uri(pair[0] + "/" * is_directory)
            target = (self._uri if is_directory else self._exact_uri)(pair[1])
            self._with_parents(target, lambda: self._files.move(source, target), source)

        refuse_unknown("mv", options)
        if path1 == path2:
            return
        if recursive and maxdepth is not None:
            raise ValueError("a directory is moved whole: leave maxdepth out")
        plan = self._plan(AbstractFileSystem.copy, path1, path2, recursive, maxdepth)
        if not plan.pairs:
            raise IsADirectoryError(errno.EISDIR, "pass recursive=True", path1)
        outermost = set(self._outermost([source for source, _ in plan.pairs]))
        run_each(move, [pair for pair in plan.pairs if pair[0] in outermost])

    @staticmethod
    def _outermost(paths: list[str]) -> list[str]:
        given = set(paths)
        return [path for path in paths if given.isdisjoint(_ancestors([path]))]

    def rm(
        self,
        path: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        refuse_unknown("rm", options)
        plan = Plan(self)
        if recursive and maxdepth is not None:
            paths = plan.expand_path(path, recursive=True, maxdepth=maxdepth)
            run_each(self.rm_file, [each for each in paths if not plan.isdir(each)])
            for each in filter(plan.isdir, reversed(paths)):
                if self.isdir(each) and not self.ls(each):
                    self.rmdir(each)
        elif path != []:
            paths = plan.expand_path(path, maxdepth=maxdepth)
            # Expanding drops a final "/", which says that no file is meant.
            given = map(
                stringify_path, path if isinstance(path, list | tuple) else [path]
            )
            slashed = {self._strip_protocol(p) for p in given if p.endswith("/")}
            chosen = self._outermost(paths) if recursive else paths
            names = [each + "/" * (each in slashed) for each in chosen]
            if recursive:
                run_each(self._remove_tree, names)
            else:
                run_each(self.rm_file, names)

    def _remove_tree(self, path: str) -> None:
        if self.protocol == "file" and path.rstrip("/") == os.getcwd():
            raise ValueError("the working directory is never removed")  # As in fsspec.
        try:
            self._files.rmtree(self._store.tree_uri(path))
        except OSError as error:
            if error.errno != errno.ENOTEMPTY or not self._store.is_flat(path):
                raise
            # That was a file, which hid a directory of the same name.
            self._files.rmtree(self._store.directory_uri(path))

    def pipe(self, path: Any, value: bytes | None = None, **options: Any) -> None:
        pairs = list(path.items()) if isinstance(path, dict) else [(path, value)]
        run_each(lambda pair: self.pipe_file(*pair, **options), pairs)

    def cat(
        self,
        path: Any,
        recursive: bool = False,
        on_error: str = "raise",
        start: int | None = None,
        end: int | None = None,
        maxdepth: int | None = None,
        **options: Any,
    ) -> Any:
        check_choice("on_error", on_error, "raise", "omit", "return")
        version_id = options.pop("version_id", None)
        refuse_unknown("cat", options)
        cat_file = functools.partial(
            self.cat_file, start=start, end=end, version_id=version_id
        )
        if path == []:
            return {}
        plan = Plan(self)
        paths = plan.expand_path(path, recursive=recursive, maxdepth=maxdepth)
        if not isinstance(path, list) and paths == [self._strip_protocol(path)]:
            return cat_file(paths[0])
        paths = [each for each in paths if not plan.saw_directory(each)]
        read = _caught(cat_file, on_error)
        return {
            each: result
            for each, result in zip(paths, run_each(read, paths), strict=True)
            if on_error == "return" or isinstance(result, bytes)
        }

    def _cat_slices(
        self, path: str, slices: list[Slice], version_id: str | None = None
    ) -> list[bytes]:
        def within(size: int) -> list[tuple[int, int]]:
            spans = (range(size)[start:end] for start, end in slices)
            return [(span.start, len(span)) for span in spans]

        uri = self._uri(path)
        from_the_start = all((bound or 0) >= 0 for pair in slices for bound in pair)
        if from_the_start and version_id is None:
            return self._files.read_ranges(uri, within(sys.maxsize))
        with self._files._reader(uri, "random", version_id=version_id) as reader:
            return reader.read_ranges(within(reader.seek(0, os.SEEK_END)))

    def cat_ranges(
        self,
        paths: list[str],
        starts: Any,
        ends: Any,
        max_gap: int | None = None,
        on_error: str = "return",
        **options: Any,
    ) -> list[Any]:
        """The ranges of one file are one vectored read, which joins near ones."""
        check_choice("on_error", on_error, "raise", "return")
        refuse_unknown("cat_ranges", options)
        if not isinstance(paths, list):
            raise TypeError("paths must be a list")
        starts, ends = (
            bounds if isinstance(bounds, Iterable) else [bounds] * len(paths)
            for bounds in (starts, ends)
        )
        slices: dict[str, list[Slice]] = {}
        for path, start, end in zip(paths, starts, ends, strict=True):
            slices.setdefault(path, []).append((start, end))
        read = _caught(
            lambda path: iter(self._cat_slices(path, slices[path])), on_error
        )
        parts = dict(zip(slices, run_each(read, list(slices)), strict=True))
        return [
            parts[path] if isinstance(parts[path], Exception) else next(parts[path])
            for path in paths
        ]
