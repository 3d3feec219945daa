"""Registering, counting, falling back, plans, several devices, and failures."""

import threading
from concurrent.futures import ThreadPoolExecutor

import mortise
import mortise.torch
import pytest
import torch
from mortise.torch import counts, register
from mortise.torch._lowerings import DECOMPOSED, LOWERINGS
from mortise.torch._values import Place
from torch.testing import assert_close


def test_registering_again_gives_the_same_device(device):
    assert register("cpu:0") == register(mortise.Device("cpu:0")) == device
    assert register("cpu:1") != device != register("cpu:0", {"cpu:threads": 1})
    assert torch.mortise.get_device_name(device) == "cpu:0"
    assert counts("cpu:0") == counts(device) == counts(str(device))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: register("nothing:0"), OSError, "nothing"),
        (lambda: register(0), TypeError, "a name such as"),
        (lambda: register("cpu:0", fallback="no"), TypeError, "True or False"),
        (lambda: register(mortise.Device(), timeout=1), TypeError, "settings already"),
        (lambda: register("parallel(cpu:0,cpu:1)"), ValueError, "has one value"),
        (lambda: counts(torch.device("cpu")), ValueError, "a mortise device"),
        (lambda: torch.empty(1, device="mortise:99"), RuntimeError, "no device"),
        (lambda: torch.arange(3, device="mortise:99"), RuntimeError, "no device"),
        (lambda: torch.Generator("mortise:99"), RuntimeError, "no device"),
    ],
)
def test_a_wrong_device_is_refused(device, call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_counts_say_where_the_work_was_done(device):
    before = counts(device)
    x = torch.eye(4).to(device)
    for _ in range(3):
        y = x.t() @ x
    assert torch.linalg.det(y).item() == 1
    work = counts(device) - before
    assert work.on_device["aten::mm"] == 3
    assert (work.in_torch, work.in_fallback) == ({"aten::_linalg_det": 1}, {})
    assert (work.bytes_in, work.bytes_out) == (64 + 4 + 64 + 16, 64 + 4)


def test_fallback_can_be_forbidden(strict):
    x = torch.ones(3, device=strict)
    with pytest.raises(
        NotImplementedError, match="lgamma.*no lowering.*fallback=False"
    ):
        x.lgamma_()
    assert register("cpu:0") == strict and x.tolist() == [1, 1, 1]
    with pytest.raises(NotImplementedError, match="aten::add.*complex64"):
        torch.tensor([1j]).to(strict) + 1


def test_forbidding_the_devices_own_fallback_is_not_undone_by_pytorch(build):
    plugin = build / "examples/matmul.so"
    lone = register("matmul:0", {"matmul:fallback": ""}, plugins=plugin)
    x = torch.tensor([[2.0]], device=lone)
    assert (x @ x).item() == 4
    with pytest.raises(NotImplementedError, match="fallback is forbidden"):
        x.exp()


def test_an_op_in_pytorch_writes_through_views_and_resizes_out(device):
    theirs = torch.arange(1.0, 7.0).view(2, 3)
    ours = theirs.to(device)
    for x in ours, theirs:
        x[:, 2].lgamma_()
        torch.digamma(x[0], out=x[1])
    assert_close(ours.cpu(), theirs)
    out = torch.i0(ours.t() / 9, out=torch.empty(0, device=device))
    assert_close(out.cpu(), torch.i0(theirs.t() / 9))
    assert_close(
        torch.copysign(ours.half(), -1.0).cpu(), torch.copysign(theirs.half(), -1.0)
    )
    with pytest.raises(NotImplementedError, match="only dense"):
        ours.to_sparse()


def test_a_programs_own_cpu_op_runs_in_pytorch(device):
    @torch.library.custom_op("tests::halves", mutates_args=(), device_types="cpu")
    def halves(x: torch.Tensor) -> list[torch.Tensor]:
        return [part.clone() for part in x.chunk(2)]

    parts = halves(torch.arange(4).to(device))
    assert [(part.device, part.tolist()) for part in parts] == [
        (device, [0, 1]),
        (device, [2, 3]),
    ]


def test_a_decomposition_that_comes_back_to_its_op_falls_back(device, monkeypatch):
    op, before = torch.ops.aten.mish.default, counts(device)
    monkeypatch.setitem(DECOMPOSED, op, op)
    assert op(torch.zeros(1, device=device)).item() == 0
    assert (counts(device) - before).in_torch == {"aten::mish": 1}


def test_a_plan_spares_the_lowering_and_sees_new_data(device, monkeypatch):
    op, calls = torch.ops.aten.add.Tensor, []
    lowering = LOWERINGS[op]
    monkeypatch.setitem(
        LOWERINGS, op, lambda *a, **k: calls.append(1) or lowering(*a, **k)
    )
    for number in range(3):
        x = torch.full((3, 17), float(number)).to(device)
        assert torch.add(x, x, alpha=17).unique().tolist() == [18 * number]
    assert len(calls) == 1


def test_a_plan_serves_only_its_own_signature(device):
    theirs = torch.arange(1, 17).view(4, 4)
    ours = theirs.to(device)
    cases = [
        *(lambda x, n=n: x * n for n in (1, 1.0, True, 2, 0.0, -0.0)),
        *(
            lambda x, d=d: x.int() * torch.tensor(2, dtype=d)
            for d in (torch.int8, torch.half, torch.bfloat16)
        ),
        *(lambda x, n=n: x[n] + x[0] for n in range(3)),
        lambda x: x[0] + x.clone().neg_()[0],
        lambda x: x + x.t(),
        lambda x: x + x,
        lambda x: x + (x * 2),
        *(lambda x, m=m: torch.div(-x, 3, rounding_mode=m) for m in ("floor", "trunc")),
        *(lambda x, n=n: (x + n)[(x + n) > 9] for n in (1, 5)),
        *(lambda x, n=n: (x - n).relu().nonzero() for n in (1, 5)),
    ]
    for default in torch.float32, torch.float64, torch.float32:
        torch.set_default_dtype(default)
        for case in cases:
            result, expected = case(ours).cpu(), case(theirs)
            assert_close(result, expected, rtol=0, atol=0)
            assert result.signbit().equal(expected.signbit())


def test_a_plan_still_refuses_a_bad_index(device):
    x = torch.arange(3.0).to(device)
    assert x[torch.tensor([2], device=device)].tolist() == [2]
    with pytest.raises(IndexError, match="out of bounds"):
        x[torch.tensor([3], device=device)]


def test_several_devices(device):
    other, apart = register("reference:0"), register("cpu:0", {"cpu:threads": 1})
    x = torch.arange(6.0, device=device).view(2, 3).requires_grad_()
    y = (x.to(other).t() * 2).to(apart, torch.float64)
    assert (y.device, y.tolist()) == (apart, [[0, 6], [2, 8], [4, 10]])
    y.sum().cpu().backward()
    assert x.grad.device == device and x.grad.unique().tolist() == [2]
    with torch.mortise.device(other):
        assert torch.ones(1, device="mortise").device == other
        assert (x + 1).device == device
    assert torch.ones(1, device="mortise").device.index == 0
    for stranger in x.to(other), x.cpu(), x.sum().to(other):
        with pytest.raises(
            RuntimeError, match="Expected all tensors to be on the same"
        ):
            x + stranger


def test_cpu_scalars_and_indices_mix_as_with_cuda(strict):
    x = torch.tensor([1.0, 2.0, 3.0], device=strict)
    x[torch.tensor([0])] = 5.0
    x[[1]] += torch.tensor(2.0)
    assert (torch.tensor(2.0) * x[torch.tensor([True, True, False])]).tolist() == [
        10,
        8,
    ]
    assert torch.zeros(2).fill_(x[2]).tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="same device"):
        torch.tensor(1.0).add_(x[0])


def test_a_cpu_tensor_that_has_no_memory_is_not_read(device):
    for dtype in torch.float32, torch.complex64:
        zeros = torch._efficientzerotensor([2], dtype=dtype)
        assert torch.ones(2, dtype=dtype, device=device).copy_(zeros).tolist() == [0, 0]
    place = Place.of("cpu:0")
    assert place.download(place.upload(torch._efficientzerotensor([1]))).item() == 0
    x = torch.ones(2, device=device, requires_grad=True)
    assert torch.autograd.grad(x.sgn().sum(), x)[0].tolist() == [0, 0]
    freed = torch.ones(2)
    freed.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="storage"):
        freed.to(device)


def test_everyday_calls(strict):
    x = torch.tensor([[1.5, -2.0]], device=strict)
    assert repr(x) == f"tensor([[ 1.5000, -2.0000]], device='{strict}')"
    assert f"{x[0, 0]:.1f}" == "1.5" and bool(x.any()) and x.is_mortise
    assert x.to("cpu", non_blocking=True).numpy().tolist() == [[1.5, -2]]
    assert x.to(torch.uint8).tolist() == x.cpu().to(torch.uint8).tolist()
    assert x.to("meta").shape == (1, 2) and x.type(torch.int32).device == strict
    with torch.inference_mode():
        assert (x * 2).add_(1).is_inference()
    with strict:
        assert torch.nn.Linear(2, 3)(x).device == strict
    with pytest.raises(TypeError, match="cpu"):
        x.numpy()


def test_a_subclass_sees_only_the_programs_calls(device):
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return super().__torch_function__(function, types, args, kwargs)

    torch.ones(19, device=device).as_subclass(Watched).mul(19)
    assert seen == ["mul"]


def test_the_accelerator_interface(device):
    accelerator = torch.accelerator
    assert (
        accelerator.current_accelerator().type == "mortise"
        and accelerator.is_available()
    )
    assert accelerator.device_count() == torch.mortise.device_count() > device.index
    before = accelerator.memory_allocated(device)
    start, end = (torch.Event(device, enable_timing=True) for _ in range(2))
    with torch.Stream(device) as stream:
        start.record(stream)
        x = torch.ones(1000, device=device)
        end.record(stream)
    accelerator.synchronize(device)
    assert start.elapsed_time(end) > 0 and stream.query()
    assert accelerator.memory_allocated(device) - before == x.nbytes
    del x
    accelerator.empty_cache()
    assert accelerator.memory_allocated(device) == before
    pinned = torch.ones(3).pin_memory()
    assert pinned[1:].is_pinned() and not torch.ones(3).is_pinned()
    assert torch.zeros(2, pin_memory=True).to(device, non_blocking=True).tolist() == [
        0,
        0,
    ]


def test_threads_that_write_to_one_storage_lose_nothing(device):
    x, gate = torch.zeros(4, 50_000, device=device), threading.Barrier(4)

    def count(row):
        gate.wait()
        for _ in range(100):
            x[row].add_(1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert x.cpu().unique().tolist() == [100]


def test_running_out_of_memory_is_pytorchs_error_and_memory_comes_back():
    small = register("cpu:0", {"cpu:memory_bytes": 1 << 22})
    x, held = torch.ones(1 << 18, device=small), []
    with pytest.raises(torch.OutOfMemoryError):
        for _ in range(5):
            held.append(x + 1)
    held.clear()
    with pytest.raises(torch.OutOfMemoryError):
        torch.ones(1 << 21).to(small)
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 50, device=small)
    for _ in range(20):
        x = x + 1
    assert x[0].item() == 21


@pytest.mark.parametrize("isolate", [False, True])
def test_a_late_failure_is_an_exception_and_the_device_goes_on(build, isolate):
    late = register(
        "async:0", plugins=build / "tests/plugins/async.so", isolate=isolate
    )
    one, zero = (torch.tensor([n], dtype=torch.int32, device=late) for n in (1, 0))
    for wait in torch.Tensor.cpu, lambda _: torch.accelerator.synchronize(late):
        with pytest.raises(RuntimeError, match="divisor is zero"):
            wait(torch.div(one, zero, rounding_mode="trunc") + 1)
    assert (one + one).item() == 2


def test_a_composite_and_a_device_with_one_kernel(build):
    plugins = [build / "examples/shadow.so", build / "examples/matmul.so"]
    both = register("shadow(matmul:0,reference:0)", plugins=plugins)
    x = torch.tensor([[1.0, 2.0]], device=both, requires_grad=True)
    for _ in range(2):
        (x @ x.t()).exp().log().sum().backward()
    assert_close(x.grad.cpu(), torch.tensor([[4.0, 8.0]]))
    lacking = counts(both).in_fallback
    assert lacking["Exp"] == 2 and "MatMul" not in lacking
