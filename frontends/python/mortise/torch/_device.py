"""Makes Mortise's devices those of PyTorch's one spare device type, PrivateUse1."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from .. import _native
from .._host import Path
from .._host import Value as OptionValue
from .._tensors import Device
from . import _autocast, _backend_module, _hub_kernels, _serving, _shim
from ._serving import TYPE
from ._storages import Transaction, places
from ._values import Counts, Place, Value

_lock = threading.RLock()  # Guards the installation, and additions to `places`.
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


class _CallersEngine:
    """Autograd's engine, made to run each backward pass on the thread that asks for it.

    The engine starts a thread for each device at the first backward pass of a process,
    and so has none for a device that is registered later. Those threads would also
    forbid autograd in a forked child, even on the CPU.
    """

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        # With this the engine has started, at a time when it finds no device of ours.
        with torch.inference_mode(False), torch.enable_grad():
            torch.zeros((), device="cpu", requires_grad=True).backward()

    def run_backward(self, *arguments: Any, **keywords: Any) -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return self._engine.run_backward(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)


def _byteswap(
    original: Callable[[torch.UntypedStorage, torch.dtype], None],
) -> Callable[[torch.UntypedStorage, torch.dtype], None]:
    """PyTorch's own method writes through the storage's address, on any device."""

    @functools.wraps(original)
    def byteswap(storage: torch.UntypedStorage, dtype: torch.dtype) -> None:
        on_cpu = storage.cpu() if storage.device.type == TYPE else storage
        original(on_cpu, dtype)
        if on_cpu is not storage:
            storage.copy_(on_cpu)

    return byteswap


@functools.cache
def _install() -> None:
    """Whatever may fail comes first, so that a failure leaves PyTorch as it was."""
    taken_by = torch._C._get_privateuse1_backend_name()
    if taken_by != "privateuseone":
        raise RuntimeError(
            f"PyTorch has room for one outside device type, and {taken_by!r} has taken "
            'it. torch.compile(f, backend="mortise") does not need it'
        )
    policies = _autocast.policies()
    engine = _CallersEngine(torch.autograd.Variable._execution_engine)
    _shim.library()
    torch.autograd.Variable._execution_engine = engine
    torch.utils.rename_privateuse1_backend(TYPE)
    torch._register_device_module(TYPE, _backend_module)
    torch.utils.generate_methods_for_privateuse1_backend()
    torch.UntypedStorage.byteswap = _byteswap(torch.UntypedStorage.byteswap)
    _autocast.install(policies)
    _serving.install()
    _hub_kernels.accept_our_devices()


def _add(place: Place) -> None:
    timeout = place.device._settings.timeout
    index = _shim.library().mortise_torch_add_device(
        _native.runtime_address(),
        _native.address_of(place.handle),
        max(1, int(timeout * 1e9)) if timeout else 0,
        torch.initial_seed(),
    )
    if index < 0:
        raise RuntimeError(f"PyTorch has room for {len(places)} devices of one type")
    place.generator = torch.ops.mortise.default_generator(index)
    places.append(place)


def register(
    device: Device | str = "cpu:0",
    options: Mapping[str, OptionValue] | None = None,
    *,
    plugins: Path | Iterable[Path] = (),
    isolate: bool = False,
    timeout: float | None = None,
    fallback: bool | None = None,
) -> torch.device:
    """Makes a device known to PyTorch. Asking again gives the same torch.device.

    It takes a mortise.Device, or the arguments of one. With `fallback=False`, an op
    that would run in PyTorch raises NotImplementedError instead, until the device is
    registered with `fallback=True`.
    """
    if not isinstance(device, Device | str):
        raise TypeError(
            f'a device is a name such as "cpu:0", or a Device: not {device!r}'
        )
    if not isinstance(fallback, bool | None):
        raise TypeError(f"fallback is True or False, not {fallback!r}")
    if isinstance(device, str):
        device = Device(
            device, options, plugins=plugins, isolate=isolate, timeout=timeout
        )
    elif options or plugins or isolate or timeout is not None:
        raise TypeError(f"{device!r} has its settings already: give them to Device")
    place = Place.of(device)
    with _lock:
        _install()
        if place not in places:
            _add(place)
        if fallback is not None:
            place.fallback = fallback
        return torch.device(TYPE, places.index(place))


def counts(device: torch.device | Device | str) -> Counts:
    """Where a device's work has been done so far, eagerly and in compiled graphs.

    It takes what `register` gave, or what it was given.
    """
    if isinstance(device, str) and device.partition(":")[0] == TYPE and places:
        device = torch.device(device)
    if isinstance(device, torch.device):
        return place_of(device).counts()
    if isinstance(device, str):
        return Place.named(device).counts()
    if not isinstance(device, Device):
        raise TypeError(f"counts takes a device, not {device!r}")
    return Place.of(device).counts()


def place_of(device: torch.device) -> Place:
    return places[_backend_module._index_of(device)]


def value_of(tensor: torch.Tensor) -> Value:
    """What a tensor on a device holds now, as a view over all of its storage."""
    return Transaction().read(tensor)


def tensor_of(value: Value, device: torch.device) -> torch.Tensor:
    """A new tensor that is dense in the Value's order."""
    transaction = Transaction()
    tensor = transaction.new(value, device)
    transaction.commit()
    return tensor
