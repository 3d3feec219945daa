"""What the shim calls for an op that has no plan yet."""

import ctypes
import functools
from array import array
from collections.abc import Callable
from typing import Any

import torch

from . import _recording, _shim
from ._fallback import run_in_torch, wrapped
from ._forms import Form, all_forms, has_overlap, refuse_partial_overlap
from ._lowerings import COMPOSITES
from ._lowerings.attention import SHAPE_RULES
from ._lowerings.promotion import converted
from ._optimisers import KERNELS
from ._recording import Recording
from ._schemas import Schema, number_of, tensors_in
from ._storages import Transaction, places
from ._values import DTYPES, Unsupported

TYPE = "mortise"
"""The type of the devices in PyTorch."""

# The arguments that may be CPU tensors of any shape, as they may beside CUDA's.
_CPU_ARGUMENTS = {
    "aten::index": ("indices",),
    "aten::index_put": ("indices",),
    "aten::index_put_": ("indices",),
    "aten::_index_put_impl_": ("indices",),
    "aten::_ctc_loss": ("targets", "input_lengths", "target_lengths"),
    "aten::_ctc_loss_backward": ("targets", "input_lengths", "target_lengths"),
}
_NO_PLAN, _START_AGAIN = 0, -1  # As in _shim/kernels.cc.
_NONE, _INTEGER, _ARGUMENT, _NEW_TENSOR = range(4)  # Plan::Kind.

_forms: dict[Any, Form] = {}
_libraries: list[torch.library.Library] = []  # Dropping one removes its kernels.


@functools.cache
def _aten_schema(name: str, overload: str) -> Schema:
    return _schema(name, overload)


def _schema(name: str, overload: str) -> Schema:
    space, _, packet = name.partition("::")
    return Schema(
        getattr(getattr(getattr(torch.ops, space), packet), overload or "default")
    )


def _device_of(schema: Schema, arguments: list[Any]) -> torch.device:
    """The one device of an op's arguments. A CPU scalar may be read beside it."""
    found: list[torch.device] = []
    free = _CPU_ARGUMENTS.get(schema.name, ())
    for at, argument in enumerate(arguments):
        if isinstance(argument, torch.device):
            index = (
                torch.accelerator.current_device_index()
                if argument.index is None
                else argument.index
            )
            found.append(
                torch.device(TYPE, index) if argument.type == TYPE else argument
            )
        elif isinstance(argument, torch.Generator) and argument.device.type != TYPE:
            raise RuntimeError(
                f"Expected a '{TYPE}' device type for generator but found "
                f"'{argument.device.type}'"
            )
        for tensor in tensors_in(argument):
            is_free = at not in schema.written and (
                not tensor.dim() or schema.names[at] in free
            )
            if not (tensor.is_cpu and is_free):
                found.append(tensor.device)
    for other in found:
        if other != found[0]:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two "
                f"devices, {found[0]} and {other}! (in {schema.name})"
            )
    if not found or found[0].type != TYPE:
        raise NotImplementedError(
            f"{schema.op.name()} has no tensor on a mortise device"
        )
    if found[0].index >= len(places):
        raise RuntimeError(
            f"there is no device {found[0]}: use one that mortise.torch.register has given"
        )
    return found[0]


def _copy(transaction: Transaction, target: torch.Tensor, source: Any, *_: bool) -> Any:
    if not isinstance(source, torch.Tensor):
        source = wrapped(source)
    if has_overlap(target):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor "
            "refers to a single memory location. Please clone() the tensor before "
            "performing the operation."
        )
    source.expand(target.shape)  # It raises PyTorch's own error.
    if target.device == source.device:
        refuse_partial_overlap(target, source)
        flags = {(each.is_conj(), each.is_neg()) for each in (target, source)}
        if len(flags) == 1 and target.dtype == source.dtype:
            transaction.write(target, transaction.read_raw(source))
            return target
        if flags == {(False, False)} and {target.dtype, source.dtype} <= DTYPES.keys():
            transaction.write(target, converted(transaction.read(source), target.dtype))
            return target
        raise Unsupported(
            f"Mortise cannot convert this {source.dtype} to {target.dtype}"
        )
    _recording.spoil()
    data = transaction.download(source) if source.device.type == TYPE else source.cpu()
    if target.device.type == TYPE:
        transaction.upload(target, data)
    else:
        target.copy_(data)
    return target


def _item(transaction: Transaction, tensor: torch.Tensor) -> Any:
    return torch.ops.aten._local_scalar_dense(transaction.download(tensor))


# These may cross between devices, and take every dtype.
_TRANSFERS: dict[str, Callable[..., Any]] = {
    "aten::copy_": _copy,
    "aten::_local_scalar_dense": _item,
}


def _flat(results: list[Any]) -> list[Any]:
    flat = []
    for result in results:
        flat += [len(result), *result] if isinstance(result, list) else [result]
    return flat


def _plan(
    recording: Recording,
    transaction: Transaction,
    tensors: list[torch.Tensor],
    results: list[Any],
    name: str,
    index: int,
) -> int:
    """Has the shim make a plan of what was recorded, and gives its address."""
    arguments = {id(tensor): at for at, tensor in reversed([*enumerate(tensors)])}
    contents = {
        id(tensor): recording.register_of(content.handle)
        for tensor, content in transaction.writes()
    }
    writes = [
        n
        for key in contents
        if key in arguments
        for n in (arguments[key], contents[key])
    ]
    ending = [len(writes), *writes, len(results)]
    for result in results:
        if result is None:
            ending += _NONE, 0, 0, 0, 0
        elif type(result) is int:
            ending += _INTEGER, result, 0, 0, 0
        elif id(result) in arguments:
            ending += _ARGUMENT, arguments[id(result)], 0, 0, 0
        elif isinstance(result, torch.Tensor):
            ending += _NEW_TENSOR, contents.get(id(result), -1), number_of(result.dtype)
            ending += result.dim(), *result.shape, result.dim(), *result.stride()
        else:
            return _NO_PLAN
    if recording.is_spoilt:
        return _NO_PLAN
    counters = places[index].replayed
    if name not in counters:
        address = _shim.library().mortise_torch_new_counter()
        counters.setdefault(name, ctypes.c_int64.from_address(address))
    steps = recording.words(set(contents.values()))
    words = array("q", [ctypes.addressof(counters[name]), index, *steps, *ending])
    plan: int = _shim.library().mortise_torch_new_plan(*words.buffer_info())
    return plan


def _serve_recorded(
    schema: Schema, arguments: list[Any], contents: list[int]
) -> tuple[list[Any], int]:
    tensors = [each for each in tensors_in(arguments) if each.device.type == TYPE]
    transfer, form = _TRANSFERS.get(schema.name), _forms.get(schema.op)
    if schema.name == "aten::fill_" and arguments[0].is_cpu and not tensors[0].dim():
        transfer = _copy
    device = tensors[0].device if transfer else _device_of(schema, arguments)
    recording = Recording(len(tensors))
    _recording.current.set(recording)
    transaction = Transaction(tensors, contents)
    tally = places[device.index].on_device
    try:
        if transfer:
            results = [transfer(transaction, *arguments)]
        elif form:
            results = form.serve(arguments, device, transaction)
        else:
            raise Unsupported("it has no lowering")
    except Unsupported as declined:
        reason = f"its lowering declined ({declined})" if form else str(declined)
        tally = places[device.index].in_torch
    if tally is places[device.index].in_torch:
        transaction = Transaction(tensors, contents)
        results = run_in_torch(schema, arguments, device, transaction, reason)
    if not transaction.commit():
        return [], _START_AGAIN
    tally[schema.name] += 1
    results = _flat(results)
    if recording.is_spoilt:
        return results, _NO_PLAN
    return results, _plan(
        recording, transaction, tensors, results, schema.name, device.index
    )


def _serve(
    name: str, overload: str, arguments: list[Any], contents: list[int]
) -> tuple[list[Any], int]:
    # A program may define an op of its own again, with another schema.
    schema = (_aten_schema if name.startswith("aten::") else _schema)(name, overload)
    outer = _recording.current.set(None)
    try:
        with torch._C.DisableTorchFunction():
            return _serve_recorded(schema, arguments, contents)
    finally:
        _recording.current.reset(outer)


def install() -> None:
    """Has PyTorch send the device's ops here."""
    own, aten = (torch.library.Library(space, "IMPL") for space in ("mortise", "aten"))
    _libraries.extend([own, aten])
    # At a graph break, Dynamo would otherwise take these for the program's own code.
    untraced = torch.compiler.disable
    own.impl("serve", untraced(_serve), "CPU")
    _forms.update(all_forms())
    for name in {op.name() for op in _forms} | _TRANSFERS.keys():
        _shim.library().mortise_torch_claim(name.encode())
    for op, function in KERNELS.items():
        aten.impl(op, untraced(function), "PrivateUse1")
    for op, function in COMPOSITES.items():
        aten.impl(op, untraced(function), "PrivateUse1")
        aten.impl(op, untraced(function), "AutogradPrivateUse1")
    for op, function in SHAPE_RULES.items():
        if not op.has_kernel_for_dispatch_key(torch.DispatchKey.Meta):
            aten.impl(op, function, "Meta")
