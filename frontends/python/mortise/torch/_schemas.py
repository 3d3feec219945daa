"""What an op's schema says about its arguments, as the shim passes them.

They all come by position, and a dtype, a layout or a memory format as its number.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

# These update the running statistics, although their schemas do not say so.
_UNDECLARED_WRITERS = ("aten::native_batch_norm", "aten::batch_norm_update_stats")
_MEMORY_FORMATS = (
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
)


@functools.cache
def _dtype(number: int) -> torch.dtype:
    empty = torch.ops.aten.empty.memory_format([0], dtype=number, device="meta")
    dtype: torch.dtype = empty.dtype
    return dtype


@functools.cache
def number_of(dtype: torch.dtype) -> int:
    number: int = torch.ops.prim.dtype(torch.empty(0, dtype=dtype, device="meta"))
    return number


_DECODERS: dict[str, Callable[[int], object]] = {
    "ScalarTypeType": _dtype,
    "MemoryFormatType": _MEMORY_FORMATS.__getitem__,
    "LayoutType": lambda number: number or torch.strided,
}


def tensors_in(argument: object) -> Iterator[torch.Tensor]:
    if isinstance(argument, torch.Tensor):
        yield argument
    elif isinstance(argument, list | tuple):
        for item in argument:
            yield from tensors_in(item)


def map_tensors(function: Callable[[torch.Tensor], Any], argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return function(argument)
    if isinstance(argument, list):
        return [map_tensors(function, item) for item in argument]
    return argument


def _kind_of(argument: Any) -> str:
    given = argument.real_type
    kind: str = (
        given.getElementType() if given.kind() == "OptionalType" else given
    ).kind()
    return kind


class Schema:
    def __init__(self, op: Any) -> None:
        self.op = op
        self.name: str = op._schema.name
        """As in "aten::add", which is how ops are counted."""
        arguments, returns = op._schema.arguments, op._schema.returns
        self.names: list[str] = [each.name for each in arguments]
        self.kinds = [_kind_of(each) for each in arguments]
        self.return_count = len(returns)
        self.gives_view = any(
            each.alias_info and not each.alias_info.is_write for each in returns
        )
        self.outs = [at for at, each in enumerate(arguments) if each.is_out]
        self.written = [
            at
            for at, each in enumerate(arguments)
            if (each.alias_info and each.alias_info.is_write)
            or (self.name in _UNDECLARED_WRITERS and each.name.startswith("running_"))
        ]
        """The positions of the arguments that the op may change, `outs` included."""
        self._positional_count = sum(not each.kwarg_only for each in arguments)

    def decoded(self, arguments: Sequence[Any]) -> list[Any]:
        """The arguments as Python code would give them."""
        return [
            _DECODERS[kind](each) if kind in _DECODERS and each is not None else each
            for kind, each in zip(self.kinds, arguments, strict=True)
        ]

    def call(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        """Calls a function that takes the op's arguments. Lists its results."""
        count = self._positional_count
        keywords = dict(zip(self.names[count:], arguments[count:], strict=True))
        results = function(*arguments[:count], **keywords)
        if results is NotImplemented:
            return [results]
        return [results] if self.return_count == 1 else list(results or ())
