"""fsspec's operations that open or write a file."""

import errno
import functools
import io
import os
import time
from typing import Any

from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.compression import compr
from fsspec.core import get_compression
from fsspec.utils import stringify_path

from .._attributes import Attributes
from .._errors import shown
from .._opening import Mode
from .._store import absolute
from .._writing import Writer
from ._bulk import BulkFileSystem, report_size
from ._keywords import check_choice, metadata_in, refuse_unknown

_LETTERS = {"overwrite": "w", "create": "x", "append": "a"}


def letter_for(mode: str) -> str:
    """Turns the mode of pipe_file and put_file into that of open()."""
    check_choice("mode", mode, *_LETTERS)
    return _LETTERS[mode]


class OpeningFileSystem(BulkFileSystem):
    def _writer(
        self,
        path: str,
        letter: str,
        metadata: dict[str, str],
        autocommit: bool,
        initial_mode: int | None = None,
    ) -> Writer:
        uri = self._exact_uri(path)
        if uri.endswith("/"):
            raise IsADirectoryError(
                errno.EISDIR, "it is a directory's name", shown(uri)
            )
        writer = self._with_parents(
            uri,
            lambda: self._files._writer(
                uri, letter, metadata, initial_mode=initial_mode
            ),
        )
        writer._stores_on_close = autocommit
        return writer

    def _whole_writer(
        self,
        path: str,
        letter: str,
        metadata: dict[str, str],
        initial_mode: int | None = None,
    ) -> Writer:
        """For a `with` block of ours, which alone may store the file."""
        writer = self._writer(path, letter, metadata, not self._intrans, initial_mode)
        if self._intrans:
            self.transaction.files.append(writer)
        return writer

    def _open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool = True,
        cache_options: object = None,
        *,
        compression: str | None = None,
        buffering: int = -1,
        **options: Any,
    ) -> Any:
        text = [options.pop(name, None) for name in ("encoding", "errors", "newline")]
        how = Mode.parse(mode, buffering, *(() if "b" in mode else text))
        name = self._strip_protocol(path)
        compression = get_compression(name, compression)
        codec = (
            functools.partial(compr[compression], mode=how.letter)
            if compression
            else None
        )
        if how.letter != "r":
            metadata = metadata_in("open", options)
            file = how.wrap(self._writer(path, how.letter, metadata, autocommit), codec)
        else:
            access = options.pop("access", None)
            version_id = options.pop("version_id", None)
            refuse_unknown("open", options)
            reader = self._files._reader(self._uri(path), access, version_id=version_id)
            file = how._replace(text=None if codec else how.text).wrap(reader)
            file.size = reader.size
            if codec:
                file = codec(file)
                return file if how.text is None else io.TextIOWrapper(file, **how.text)
        file.fs, file.path = self, name
        return file

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: object = None,
        compression: str | None = None,
        **options: Any,
    ) -> Any:
        # fsspec's own would stack layers that neither close nor abandon the file.
        autocommit = options.pop("autocommit", not self._intrans)
        file = self._open(
            path, mode, autocommit=autocommit, compression=compression, **options
        )
        if not autocommit and "r" not in mode:
            self.transaction.files.append(file)
        return file

    def touch(self, path: str, truncate: bool = True, **options: Any) -> None:
        """A name that ends in "/" is a directory's, and is given a marker."""
        metadata = metadata_in("touch", options)
        if truncate or stringify_path(path).endswith("/") or not self.exists(path):
            self.pipe_file(path, b"", metadata=metadata)
        elif metadata:
            raise ValueError("touch() gives metadata only to a file that it writes")
        else:
            now = Attributes(modified_ns=time.time_ns())
            try:
                self._files.set_attributes(self._uri(path), now)
            except io.UnsupportedOperation as error:
                raise NotImplementedError(error.strerror) from error

    def pipe_file(
        self, path: str, value: bytes, mode: str = "overwrite", **options: Any
    ) -> None:
        letter, metadata = letter_for(mode), metadata_in("pipe_file", options)
        uri = self._exact_uri(path)
        if uri.endswith("/") and not memoryview(value).nbytes:
            if metadata:
                raise ValueError(
                    f"{shown(uri)!r} is a directory, and takes no metadata"
                )
            if letter == "x" and self.isdir(path):
                raise FileExistsError(errno.EEXIST, "it exists", shown(uri))
            self._store.mark_directory(uri)
            return
        with self._whole_writer(path, letter, metadata) as writer:
            writer.write(value)

    def put_file(
        self,
        lpath: str,
        rpath: str,
        callback: Callback = DEFAULT_CALLBACK,
        mode: str = "overwrite",
        **options: Any,
    ) -> None:
        letter, metadata = letter_for(mode), metadata_in("put_file", options)
        plain = letter == "w" and not metadata and not self._intrans
        if plain or os.path.isdir(lpath):
            source = absolute(lpath)
            self._copy(source, self._exact_uri(rpath))
            report_size(callback, source)
            return
        permissions = self._mode_of_copy(absolute(lpath), self._exact_uri(rpath))
        with (
            open(lpath, "rb") as file,
            self._whole_writer(rpath, letter, metadata, permissions) as out,
        ):
            callback.set_size(os.fstat(file.fileno()).st_size)
            while block := file.read(self.blocksize):
                callback.relative_update(out.write(block))
