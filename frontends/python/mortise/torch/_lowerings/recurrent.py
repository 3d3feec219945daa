"""The cells of LSTMs and GRUs, which PyTorch asks an accelerator for in one op.

Each forward op gives a workspace, which holds whatever its backward op needs.
"""

from .._values import Value
from .activations import sigmoid_slope, tanh_slope
from .checks import require, require_floats
from .formulas import add, each, mul, run, sub, total
from .promotion import widened
from .table import aten, lowers


def _parts(x: Value, count: int) -> list[Value]:
    size = x.shape[1] // count
    return [widened(x).narrow(1, at * size, size) for at in range(count)]


def _joined(like: Value, *parts: Value) -> Value:
    return run("Concat", *parts, axis=1).to(like.dtype)


def _biased(gates: Value, bias: Value | None, state: Value, count: int) -> Value:
    require_floats(gates, bias, state)
    require(state.ndim == 2, "a batch of states")
    require(gates.shape == (state.shape[0], state.shape[1] * count), "gates that fit")
    return add(widened(gates), widened(bias)) if bias else widened(gates)


@lowers(aten._thnn_fused_lstm_cell.default)
def _lstm_cell(
    from_input: Value,
    from_hidden: Value,
    cell: Value,
    input_bias: Value | None = None,
    hidden_bias: Value | None = None,
) -> tuple[Value, Value, Value]:
    sums = add(
        _biased(from_input, input_bias, cell, 4),
        _biased(from_hidden, hidden_bias, cell, 4),
    )
    functions = "Sigmoid", "Sigmoid", "Tanh", "Sigmoid"
    gates = [each(f, x) for f, x in zip(functions, _parts(sums, 4), strict=True)]
    admit, forget, candidate, emit = gates
    new = add(mul(forget, widened(cell)), mul(admit, candidate))
    hidden = mul(emit, each("Tanh", new))
    return hidden.to(cell.dtype), new.to(cell.dtype), _joined(cell, *gates)


@lowers(aten._thnn_fused_lstm_cell_backward_impl.default)
def _lstm_cell_backward(
    dhidden: Value | None,
    dnew: Value | None,
    cell: Value,
    new: Value,
    workspace: Value,
    has_bias: bool,
) -> tuple[Value, Value, Value | None]:
    zeros = cell.place.full(cell.shape, 0, cell.dtype)
    dhidden, dnew = widened(dhidden or zeros), widened(dnew or zeros)
    admit, forget, candidate, emit = _parts(workspace, 4)
    squashed = each("Tanh", widened(new))
    dnew = add(dnew, tanh_slope(mul(dhidden, emit), squashed))
    dgates = _joined(
        cell,
        sigmoid_slope(mul(dnew, candidate), admit),
        sigmoid_slope(mul(dnew, widened(cell)), forget),
        tanh_slope(mul(dnew, admit), candidate),
        sigmoid_slope(mul(dhidden, squashed), emit),
    )
    dbias = total(dgates, [0], keep=False) if has_bias else None
    return dgates, mul(dnew, forget).to(cell.dtype), dbias


@lowers(aten._thnn_fused_gru_cell.default)
def _gru_cell(
    from_input: Value,
    from_hidden: Value,
    hidden: Value,
    input_bias: Value | None = None,
    hidden_bias: Value | None = None,
) -> tuple[Value, Value]:
    x = _parts(_biased(from_input, input_bias, hidden, 3), 3)
    h = _parts(_biased(from_hidden, hidden_bias, hidden, 3), 3)
    reset, keep = (each("Sigmoid", add(x[at], h[at])) for at in (0, 1))
    candidate, old = each("Tanh", add(x[2], mul(reset, h[2]))), widened(hidden)
    new = add(candidate, mul(keep, sub(old, candidate)))
    return new.to(hidden.dtype), _joined(hidden, reset, keep, candidate, old, h[2])


@lowers(aten._thnn_fused_gru_cell_backward.default)
def _gru_cell_backward(
    dnew: Value, workspace: Value, has_bias: bool
) -> tuple[Value | None, ...]:
    reset, keep, candidate, old, recalled = _parts(workspace, 5)
    dy = widened(dnew)
    dcandidate = tanh_slope(mul(dy, sub(1, keep)), candidate)
    dreset = sigmoid_slope(mul(dcandidate, recalled), reset)
    dkeep = sigmoid_slope(mul(dy, sub(old, candidate)), keep)
    dgates = [
        _joined(dnew, dreset, dkeep, last)
        for last in (dcandidate, mul(dcandidate, reset))
    ]
    dbiases = [total(each, [0], keep=False) if has_bias else None for each in dgates]
    return *dgates, mul(dy, keep).to(dnew.dtype), *dbiases
