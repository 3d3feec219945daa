"""Runs ONNX models on Mortise's devices, through ONNX Runtime.

session = mortise.onnxruntime.InferenceSession("model.onnx", device="cpu:0")
outputs = session.run(None, {"x": x})
"""

import contextlib
import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import onnxruntime

from ._host import Path, Value, settings_of
from ._installation import PREFIX, announced_folders

__all__ = ["PROVIDER", "InferenceSession", "LeftNode", "add_provider", "library_path"]

PROVIDER = "MortiseExecutionProvider"

_OLDEST = (1, 24)
_FORBID_FALLBACK = "session.disable_cpu_ep_fallback"
_Text = ctypes.c_char_p
_AddNode = ctypes.CFUNCTYPE(None, _Text, _Text, _Text)
_AddCounter = ctypes.CFUNCTYPE(None, _Text, ctypes.c_int64)

# A model in protobuf's wire format, whose one input is its output.
_VALUE = b"\x0b\x0a\x01x\x12\x06\x0a\x04\x08\x01\x12\x00"
_EMPTY_MODEL = (
    b"\x08\x08\x42\x02\x10\x0d\x3a\x1d\x12\x01g\x5a" + _VALUE + b"\x62" + _VALUE
)

_registering = threading.RLock()
os.register_at_fork(after_in_child=_registering._at_fork_reinit)  # type: ignore[attr-defined]


class LeftNode(NamedTuple):
    """A node that stays with ONNX Runtime. One with no name has its first output's."""

    op: str
    name: str
    reason: str


def library_path() -> str:
    """The file to give to `onnxruntime.register_execution_provider_library`."""
    path = PREFIX / "lib/libmortise_onnxruntime.so"
    if not path.is_file():
        raise ImportError(
            f"there is no {path}: build with -DMORTISE_BUILD_ONNXRUNTIME=ON"
        )
    return str(path)


def _offered_device() -> Any:
    """What ONNX Runtime calls an EP device. Registers the library if nobody has."""
    version = onnxruntime.__version__
    if tuple(map(int, version.split(".")[:2])) < _OLDEST:
        raise ImportError(f"Mortise needs ONNX Runtime 1.24 or later, not {version}")

    def offered() -> list[Any]:
        return [at for at in onnxruntime.get_ep_devices() if at.ep_name == PROVIDER]

    with _registering:
        if not offered():
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())
        return offered()[0]


def _joined(paths: Iterable[Path]) -> str:
    texts = [os.fspath(path) for path in paths]
    for text in texts:
        if ":" in text:
            raise ValueError(f"the path of a plugin cannot have a ':' in it: {text!r}")
    return ":".join(texts)


def add_provider(
    sess_options: onnxruntime.SessionOptions,
    device: str = "cpu:0",
    *,
    options: Mapping[str, Value] | None = None,
    plugins: Path | Iterable[Path] = (),
    isolate: bool = False,
    traces: int | None = None,
) -> None:
    """Adds Mortise to session options, for code that makes its own sessions.

    `options`, `plugins` and `isolate` are those of `mortise.Device`. `traces` is for
    how many sets of input shapes a session keeps what it has compiled.
    """
    settings = settings_of(options or {}, plugins, isolate)
    entries = {
        "device": device,
        "isolate": "1" if isolate else "0",
        "plugins": _joined(settings.plugins),
        "plugin_path": _joined(announced_folders()),
    }
    if traces is not None:
        entries["traces"] = str(traces)
    entries |= {f"option.{name}": value for name, value in settings.options}
    threads = sess_options.intra_op_num_threads
    if threads > 0 and "option.threads" not in entries:
        entries.setdefault("option.cpu:threads", str(threads))
    sess_options.add_provider_for_devices([_offered_device()], entries)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(library_path())
    library.mortise_onnxruntime_report_create.restype = ctypes.c_void_p
    return library


class _Report:
    """What the provider of one session has to tell."""

    def __init__(self) -> None:
        self._handle = ctypes.c_void_p(_library().mortise_onnxruntime_report_create())
        release = _library().mortise_onnxruntime_report_release
        weakref.finalize(self, release, self._handle).atexit = False  # type: ignore[misc]

    @contextlib.contextmanager
    def awaited(self) -> Iterator[None]:
        """Is filled by the session that this thread makes meanwhile."""
        _library().mortise_onnxruntime_report_await(self._handle)
        try:
            yield
        finally:
            _library().mortise_onnxruntime_report_await(None)

    def left_nodes(self) -> list[LeftNode]:
        nodes: list[LeftNode] = []

        def add(*texts: bytes) -> None:
            nodes.append(LeftNode(*(text.decode(errors="replace") for text in texts)))

        _library().mortise_onnxruntime_report_declined(self._handle, _AddNode(add))
        return nodes

    def counters(self) -> dict[str, int]:
        counters: dict[str, int] = {}

        def add(name: bytes, value: int) -> None:
            counters[name.decode(errors="replace")] = value

        _library().mortise_onnxruntime_report_counters(self._handle, _AddCounter(add))
        return counters


def _copy_of(sess_options: onnxruntime.SessionOptions) -> onnxruntime.SessionOptions:
    """Session options have no method to copy them, but a session gives a copy."""
    session = onnxruntime.capi.onnxruntime_pybind11_state.InferenceSession
    # That session must not write a profile.
    profiling, sess_options.enable_profiling = sess_options.enable_profiling, False
    try:
        copy = session(sess_options, _EMPTY_MODEL, False, False).session_options
    finally:
        sess_options.enable_profiling = profiling
    copy.enable_profiling = profiling
    return copy


class InferenceSession(onnxruntime.InferenceSession):  # type: ignore[misc]
    """An ONNX Runtime session that runs a model, a path or bytes, on a Mortise device.

    Nodes that Mortise lacks run on ONNX Runtime's CPU, and `left_nodes` lists them.
    With `fallback=False` any such node is an error. `options`, `plugins`, `isolate` and
    `traces` are those of `add_provider`, and the other arguments are ONNX Runtime's.
    `sess_options` is not changed.
    """

    def __init__(
        self,
        model: Path | bytes,
        device: str = "cpu:0",
        fallback: bool = True,
        *,
        options: Mapping[str, Value] | None = None,
        plugins: Path | Iterable[Path] = (),
        isolate: bool = False,
        traces: int | None = None,
        sess_options: onnxruntime.SessionOptions | None = None,
        providers: None = None,
        provider_options: None = None,
        enable_fallback: bool = False,
        disabled_optimizers: Iterable[str] | None = None,
        read_config_from_model: bool = False,
    ) -> None:
        if not isinstance(device, str):
            raise TypeError(
                f"device is a name such as 'cpu:0', not a {type(device).__name__}; "
                "give session options as sess_options=..."
            )
        if (
            providers
            or provider_options
            or (sess_options and sess_options.has_providers())
        ):
            raise ValueError(
                "the providers are Mortise and then ONNX Runtime's CPU; to choose "
                "others, use mortise.onnxruntime.add_provider"
            )
        if enable_fallback:
            self.enable_fallback()
        if read_config_from_model:
            raise ValueError("read_config_from_model would drop Mortise's own options")

        chosen = (
            _copy_of(sess_options) if sess_options else onnxruntime.SessionOptions()
        )
        if not fallback:
            chosen.add_session_config_entry(_FORBID_FALLBACK, "1")
        add_provider(
            chosen,
            device,
            options=options,
            plugins=plugins,
            isolate=isolate,
            traces=traces,
        )
        self._report = _Report()
        try:
            with self._report.awaited():
                super().__init__(
                    model,
                    chosen,
                    enable_fallback=False,
                    disabled_optimizers=disabled_optimizers,
                    read_config_from_model=False,
                )
        except Exception as error:
            if sess_options and "is not a registered function/op" in str(error):
                error.add_note(
                    "A library of custom ops cannot be copied from sess_options: use "
                    "mortise.onnxruntime.add_provider and onnxruntime.InferenceSession."
                )
            left = self.left_nodes()
            if not left or "fallback to CPU EP" not in str(error):
                raise
            lines = [f"{node.op} {node.name!r}: {node.reason}" for node in left]
            heading = f"fallback is forbidden, and these nodes cannot run on {device}:"
            raise type(error)("\n  ".join([heading, *lines])) from None

    def left_nodes(self) -> list[LeftNode]:
        """The nodes that stay with ONNX Runtime, each with the reason."""
        return self._report.left_nodes()

    def counters(self) -> dict[str, int]:
        """The counters of the session's host, and `onnxruntime.traces`."""
        return self._report.counters()

    def set_providers(
        self, providers: Any = None, provider_options: Any = None
    ) -> NoReturn:
        raise ValueError(
            "this session runs on Mortise; make another for other providers"
        )

    def enable_fallback(self) -> NoReturn:
        raise ValueError("a run that fails on Mortise is never tried again on the CPU")
