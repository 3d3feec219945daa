"""Runs an op in PyTorch, on CPU copies of its arguments."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from . import _recording, _shim
from ._forms import has_overlap
from ._schemas import Schema, map_tensors, tensors_in
from ._storages import Transaction, places

_NUMBER_DTYPES = {
    bool: torch.bool,
    int: torch.int64,
    float: torch.float64,
    complex: torch.complex128,
}


def wrapped(number: complex) -> torch.Tensor:
    """The tensor that PyTorch had made of a Python number, before Python saw it."""
    dtype = torch.uint64 if type(number) is int and number >= 2**63 else None
    tensor = torch.tensor(
        number, dtype=dtype or _NUMBER_DTYPES[type(number)], device="cpu"
    )
    _shim.library().mortise_torch_wrap(tensor._cdata)
    return tensor


@contextlib.contextmanager
def _drawing_from_device(
    schema: Schema, arguments: list[Any], device: torch.device
) -> Iterator[None]:
    """Seeds the op from the device's generator, and leaves the CPU's as it was."""
    at = (
        schema.kinds.index("GeneratorType") if "GeneratorType" in schema.kinds else None
    )
    if at is None and torch.Tag.nondeterministic_seeded not in schema.op.tags:
        yield
        return
    pair = places[device.index].draw_seed(None if at is None else arguments[at])
    seed = hash(tuple(pair.tolist()))
    if at is not None:
        arguments[at] = torch.Generator().manual_seed(seed)
        yield
        return
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def run_in_torch(
    schema: Schema,
    arguments: list[Any],
    device: torch.device,
    transaction: Transaction,
    reason: str,
) -> list[Any]:
    """Gives the op's results on the device. `reason` says why it has come to this."""
    _recording.spoil()
    if schema.gives_view:
        raise NotImplementedError(f"a mortise device has no view {schema.op.name()}")
    copies: dict[int, torch.Tensor] = {}

    def on_cpu(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in copies and not tensor.is_cpu:
            if transaction.is_unset(tensor) and not has_overlap(tensor):
                layout = tensor.shape, tensor.stride()
                copy = torch.empty_strided(*layout, dtype=tensor.dtype, device="cpu")
                copy.untyped_storage().fill_(0)
            else:
                copy = transaction.download(tensor)
            copies[id(tensor)] = copy
        return copies.get(id(tensor), tensor)

    def for_cpu(kind: str, argument: Any) -> Any:
        if isinstance(argument, torch.device):
            return torch.device("cpu")
        if kind == "TensorType" and isinstance(argument, int | float | complex):
            return wrapped(argument)
        return map_tensors(on_cpu, argument)

    given = [for_cpu(*pair) for pair in zip(schema.kinds, arguments, strict=True)]
    with _drawing_from_device(schema, given, device):
        results = schema.call(schema.op, given)
    # Only now, so that wrong arguments get PyTorch's own error either way.
    place = places[device.index]
    if not place.fallback:
        raise NotImplementedError(
            f"{schema.op.name()} would run in PyTorch, since {reason}, and "
            f"{place.device.name} was registered with fallback=False"
        )

    originals = {}
    for target in tensors_in([arguments[at] for at in schema.written]):
        copy = copies[id(target)]
        if copy.shape != target.shape:
            target.resize_(copy.shape)
            if copy.untyped_storage().nbytes() == copy.nbytes:
                target.as_strided_(copy.shape, copy.stride())
        transaction.upload(target, copy)
        originals[id(copy)] = target

    def on_device(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) in originals:
            return originals[id(tensor)]
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise NotImplementedError(
                f"{schema.op.name()} gives a sparse, quantized or nested tensor, "
                "and a mortise device has only dense ones"
            )
        made = torch.empty_like(tensor, device=device)
        transaction.upload(made, tensor)
        return made

    return [map_tensors(on_device, each) for each in results]
