"""`torch.mortise`: what PyTorch and libraries expect beside it, as of `torch.cuda`."""

import contextlib
from collections.abc import Iterator
from typing import TypeAlias

import torch

from ._storages import places

_Device: TypeAlias = torch.device | str | int | None

_initialized = True  # Without it, checkpointing would not keep the generators' state.

Event = torch.Event
Stream = torch.Stream
current_device = torch.accelerator.current_device_index
current_stream = torch.accelerator.current_stream
empty_cache = torch.accelerator.empty_cache
max_memory_allocated = torch.accelerator.max_memory_allocated
memory_allocated = torch.accelerator.memory_allocated
reset_peak_memory_stats = torch.accelerator.reset_peak_memory_stats
set_device = torch.accelerator.set_device_index
set_stream = torch.accelerator.set_stream


def _index_of(device: _Device) -> int:
    """None and "mortise" are the current device."""
    if device is None or isinstance(device, int):
        given = device
    elif torch.device(device).type == "mortise":
        given = torch.device(device).index
    else:
        raise ValueError(f"Expected a mortise device, but got: {device}")
    index: int = current_device() if given is None or given < 0 else given
    if index >= len(places):
        raise RuntimeError(
            f"there is no device mortise:{index}: use one that "
            "mortise.torch.register has given"
        )
    return index


def _generator_of(device: _Device) -> torch.Generator:
    generator: torch.Generator = torch.ops.mortise.default_generator(_index_of(device))
    return generator


def is_available() -> bool:
    return bool(places)


def is_initialized() -> bool:
    return True


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return True


def _is_in_bad_fork() -> bool:
    """A forked child, such as a DataLoader's worker, may still set seeds."""
    return False


def device_count() -> int:
    return len(places)


def get_device_name(device: _Device = None) -> str:
    """Its name in Mortise, such as "opencl:0"."""
    return places[_index_of(device)].device.name


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


class device(torch.accelerator.device_index):  # type: ignore[misc, unused-ignore]
    """Makes a device the current one, within a `with`."""

    def __init__(self, device: _Device) -> None:
        super().__init__(_index_of(device))


@contextlib.contextmanager
def stream(stream: torch.Stream | None) -> Iterator[None]:
    with stream or contextlib.nullcontext():
        yield


def synchronize(device: _Device = None) -> None:
    places[_index_of(device)].synchronize()


def manual_seed(seed: int) -> None:
    _generator_of(None).manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    for index in range(device_count()):
        _generator_of(index).manual_seed(seed)


def seed() -> None:
    _generator_of(None).seed()


def seed_all() -> None:
    manual_seed_all(_generator_of(None).seed())


def initial_seed() -> int:
    number: int = _generator_of(None).initial_seed()
    return number


def get_rng_state(device: _Device = None) -> torch.Tensor:
    return _generator_of(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: _Device = None) -> None:
    _generator_of(device).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: list[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
