"""Ops that only traced graphs have: questions about tensors, checks, and foreach."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch._inductor import inductor_prims

from .._values import Number, Value
from . import arithmetic, factories, reductions  # noqa: F401
from .checks import require
from .formulas import Operand, add, mul, to_number
from .promotion import computed, result_type
from .table import GRAPH_LOWERINGS, LOWERINGS, aten, lowers

_in_graphs = functools.partial(lowers, table=GRAPH_LOWERINGS)

_in_graphs(aten.sym_size.int)(lambda x, dim: x.shape[dim])
_in_graphs(aten.sym_stride.int)(lambda x, dim: x.strides[dim])
_in_graphs(aten.sym_numel.default)(lambda x: x.numel)
_in_graphs(aten.sym_storage_offset.default)(lambda x: x.offset)
_in_graphs(aten._local_scalar_dense.default)(
    lambda x: to_number(x) if x.number is None else x.number
)


@_in_graphs(aten._assert_async.msg)
def _assert(x: Value, message: str) -> None:
    require(x.numel == 1, "one element")
    if not to_number(x):
        raise RuntimeError(message)


@_in_graphs(inductor_prims.fma)
def _fma(a: Operand, b: Operand, c: Operand) -> Value:
    """a * b + c, of which newer versions of Dynamo make an optimiser's `addcmul_`."""
    return computed(lambda a, b, c: add(mul(a, b), c), result_type(a, b, c), a, b, c)


def _for_each(lowering: Callable[..., Value], *args: Any, **kwargs: Any) -> list[Value]:
    """Runs an op on the i-th element of each argument that is a list."""
    return [
        lowering(*(x[at] if isinstance(x, Sequence) else x for x in args), **kwargs)
        for at in range(max(len(x) for x in args if isinstance(x, Sequence)))
    ]


def _with_value(op: Any, x: Value, a: Value, b: Value, value: Number = 1) -> Any:
    return LOWERINGS[op](x, a, b, value=value)


def _norm(x: Value, order: Number = 2, dtype: Any = None) -> Any:
    return LOWERINGS[aten.linalg_vector_norm.default](x, order, dtype=dtype)


_BY_LIST: dict[str, Callable[..., Any]] = {
    "norm": _norm,
    "addcmul": functools.partial(_with_value, aten.addcmul.default),
    "addcdiv": functools.partial(_with_value, aten.addcdiv.default),
    "pow": LOWERINGS[aten.pow.Tensor_Scalar],
    "lerp": LOWERINGS[aten.lerp.Scalar],
    "maximum": LOWERINGS[aten.clamp_min.default],
    "minimum": LOWERINGS[aten.clamp_max.default],
}
for _name in ("add", "sub", "mul", "div"):
    _BY_LIST[_name] = LOWERINGS[getattr(aten, _name).Tensor]
for _name in ("neg", "abs", "sqrt", "reciprocal", "sign", "copy"):
    _BY_LIST[_name] = LOWERINGS[getattr(aten, _name).default]
for _name, _lowering in _BY_LIST.items():
    _packet = getattr(aten, f"_foreach_{_name}")
    for _overload in _packet.overloads():
        # The Tensor forms of addcmul and addcdiv pack their scalars into one tensor.
        is_packed = _name.startswith("addc") and _overload == "Tensor"
        if not _overload.endswith("out") and not is_packed:
            _in_graphs(getattr(_packet, _overload))(
                functools.partial(_for_each, _lowering)
            )
