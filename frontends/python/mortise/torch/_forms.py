"""Serves an op through a lowering: its functional, in-place and `out=` forms."""

import dataclasses
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import torch

from . import _recording
from ._lowerings import DECOMPOSED, LOWERINGS
from ._lowerings.promotion import converted
from ._schemas import Schema, map_tensors, tensors_in
from ._storages import Transaction, places
from ._values import DTYPES, Place, Unsupported, Value

aten = torch.ops.aten

_FACTORY_OPTIONS = ("dtype", "layout", "device", "pin_memory")
# PyTorch makes these of views, `empty`, `copy_` and `fill_`, in any dtype and with the
# very strides that it promises.
_LEFT_TO_PYTORCH = ("aten::clone", "aten::copy", "aten::fill", "aten::zero")
# These may write to a tensor that has several elements in one place.
_FILLS = ("aten::fill_", "aten::zero_", "aten::masked_fill_", "aten::index_fill_")
# Ops that are another under a second name, and the same arguments or more.
_BATCH_NORM = aten._native_batch_norm_legit_functional.default
_SYNONYMS = {
    aten.native_batch_norm.default: _BATCH_NORM,
    aten._native_batch_norm_legit.default: _BATCH_NORM,
    aten._convolution.default: aten.convolution.default,
    aten.convolution_overrideable.default: aten.convolution.default,
}

# The ops whose decompositions this thread is inside.
_decomposing: ContextVar[tuple[Any, ...]] = ContextVar("decomposing", default=())


def has_overlap(tensor: torch.Tensor) -> bool:
    """Whether it is expanded, which is all that PyTorch itself looks for."""
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return 0 not in tensor.shape and any(n > 1 and not stride for n, stride in pairs)


def _span(tensor: torch.Tensor) -> range | None:
    """The bytes of its storage that a tensor fills, if it has no gaps or repeats."""
    step = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size != 1 and stride != step:
            return None
        step *= size
    begin = tensor.storage_offset() * tensor.itemsize
    return range(begin, begin + tensor.nbytes)


def refuse_partial_overlap(target: torch.Tensor, source: torch.Tensor) -> None:
    """As PyTorch does, although here the result would be well defined."""
    if (
        source is target
        or source.untyped_storage()._cdata != target.untyped_storage()._cdata
    ):
        return
    written, read = _span(target), _span(source)
    if not written or not read:
        return
    if written == read and target.stride() == source.stride():
        return
    if written.start < read.stop and read.start < written.stop:
        raise RuntimeError(
            "unsupported operation: some elements of the input tensor and the "
            "written-to tensor refer to a single memory location. Please clone() the "
            "tensor before performing the operation."
        )


@dataclasses.dataclass(frozen=True)
class Form:
    """An op, and the functional op whose lowering or decomposition serves it."""

    schema: Schema
    functional: Schema

    def serve(
        self, arguments: list[Any], device: torch.device, transaction: Transaction
    ) -> list[Any]:
        """Gives the op's results, or raises Unsupported."""
        schema, place = self.schema, places[device.index]
        given = schema.decoded(arguments)
        targets = [given[at] for at in schema.written if given[at] is not None]
        if schema.name not in _FILLS and any(map(has_overlap, targets)):
            raise Unsupported("it writes to an expanded tensor")
        inputs = [each for at, each in enumerate(given) if at not in schema.outs]
        is_pointwise = torch.Tag.pointwise in self.functional.op.tags
        for source in tensors_in(inputs) if is_pointwise else ():
            for target in targets:
                refuse_partial_overlap(target, source)
        if schema.outs and "device" in self.functional.names:
            named = dict(zip(schema.names, given, strict=True), dtype=targets[0].dtype)
            inputs = [named.get(name) for name in self.functional.names]
        inputs = inputs[: len(self.functional.names)]
        if self.functional.op in LOWERINGS:
            values = self._lowered(inputs, place, transaction)
        else:
            values = self._decomposed(inputs, transaction)

        # Whatever is not given back as a new tensor is written to an argument.
        new_count = 0 if schema.outs or schema.written == [0] else schema.return_count
        for target, value in zip(targets, values[new_count:], strict=True):
            if value.dtype != target.dtype and not (
                is_pointwise and torch.can_cast(value.dtype, target.dtype)
            ):
                raise Unsupported(f"it writes {value.dtype} to {target.dtype}")
            if target.dtype not in DTYPES or target.is_neg():
                raise Unsupported(f"Mortise cannot write to this {target.dtype}")
            if value.shape != target.shape and (
                not schema.outs or any(target is each for each in tensors_in(inputs))
            ):
                raise Unsupported(f"it writes {value.shape} to {target.shape}")
        for target, value in zip(targets, values[new_count:], strict=True):
            if value.shape != target.shape:
                _resize(target, value)
            transaction.write(target, converted(value, target.dtype))
        if not new_count:
            return targets[: schema.return_count]
        return [_new(each, device, transaction) for each in values[:new_count]]

    def _lowered(
        self, inputs: list[Any], place: Place, transaction: Transaction
    ) -> list[Any]:
        def value_of(tensor: torch.Tensor) -> Value:
            if tensor.dtype not in DTYPES:
                raise Unsupported(f"Mortise has no {tensor.dtype}")
            if tensor.is_cpu and not tensor.dim():
                return place.scalar(tensor.item(), tensor.dtype)
            if tensor.is_cpu:
                return place.upload(tensor)
            if self.schema.written == [0] and transaction.is_unset(tensor):
                # `empty(...).fill_(1)` need not make zeros first.
                return place.full(tensor.shape, 0, tensor.dtype)
            return transaction.read(tensor)

        functional = self.functional
        values = [
            place if name == "device" else map_tensors(value_of, each)
            for name, each in zip(functional.names, inputs, strict=True)
        ]
        try:
            return functional.call(LOWERINGS[functional.op], values)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            # Arguments that are wrong, for which PyTorch has its own words.
            raise Unsupported(repr(error)) from error

    def _decomposed(self, inputs: list[Any], transaction: Transaction) -> list[Any]:
        _recording.spoil()
        op, outer = self.functional.op, _decomposing.get()
        if op in outer:
            raise Unsupported("PyTorch's decomposition of it comes back to it")
        _decomposing.set((*outer, op))
        try:
            results = self.functional.call(DECOMPOSED[op], inputs)
        finally:
            _decomposing.set(outer)
        if results and results[0] is NotImplemented:
            raise Unsupported("its decomposition declines these arguments")
        return [map_tensors(transaction.read, each) for each in results]


def _new(result: Any, device: torch.device, transaction: Transaction) -> Any:
    if isinstance(result, Value):
        return transaction.new(result, device)
    if isinstance(result, list | tuple):
        return [_new(each, device, transaction) for each in result]
    return result


def _resize(out: torch.Tensor, value: Value) -> None:
    _recording.spoil()
    if out.numel():
        warnings.warn(
            "An output with one or more elements was resized since it had shape "
            f"{list(out.shape)}, which does not match the required output shape "
            f"{list(value.shape)}.",
            stacklevel=1,
        )
    order = value.order
    out.resize_([value.shape[axis] for axis in order])
    out.as_strided_(
        value.shape, [out.stride(order.index(a)) for a in range(value.ndim)]
    )


def _inputs_of(op: Any, left_out: tuple[str, ...] = ()) -> list[tuple[str, str]]:
    arguments = [each for each in op._schema.arguments if not each.is_out]
    return [(a.name, str(a.type)) for a in arguments if a.name not in left_out]


def _overloads(name: str) -> list[Any]:
    packet = getattr(aten, name.removeprefix("aten::"), None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    return [op for op in overloads if torch._C._dispatch_has_kernel(op.name())]


def _has_kernel(op: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def _served_by(functional: Schema) -> Iterator[Any]:
    """The op itself, and the forms of it that PyTorch cannot make of it."""
    op, name = functional.op, functional.name.removesuffix("_functional")
    inputs = _inputs_of(op)
    is_factory = "device" in functional.names
    if functional.gives_view or (is_factory and "TensorType" in functional.kinds):
        return
    if name not in _LEFT_TO_PYTORCH:
        yield op
    for form in _overloads(name + "_"):
        if _inputs_of(form) == inputs and torch.Tag.inplace_view not in form.tags:
            yield form
    for form in _overloads(name):
        outs = [each for each in form._schema.arguments if each.is_out]
        if (
            [str(each.type) for each in outs] == ["Tensor"] * functional.return_count
            and _inputs_of(form) == _inputs_of(op, _FACTORY_OPTIONS * is_factory)
            and not _has_kernel(form, "CompositeExplicitAutograd")
            and op is not _BATCH_NORM
        ):
            yield form


def all_forms() -> dict[Any, Form]:
    """By the op that each serves."""
    sources = dict(_SYNONYMS)
    for op in [*LOWERINGS, *DECOMPOSED]:
        sources |= dict.fromkeys(_served_by(Schema(op)), op)
    return {
        op: Form(Schema(op), Schema(functional))
        for op, functional in sources.items()
        # Autograd sees such an op only through the ops of which PyTorch makes it.
        # The one exception has a gradient of its own.
        if not _has_kernel(op, "CompositeImplicitAutograd")
        or op is aten._fused_rms_norm.default
    }
