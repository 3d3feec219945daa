"""What a compiled graph borrows, keeps, overwrites and hands over."""

import copy
import gc
import json
import threading

import mortise.torch
import pytest
import safetensors.torch
import torch
from compiling import compiled, counted, mlp
from mortise import _native
from mortise.torch import _compile_inputs
from mortise.torch._device import value_of
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("fresh")

LARGE = 1 << 16  # Floats enough for PyTorch to take over a result's memory.


def opencl():
    if "opencl:0" not in mortise.devices():
        pytest.skip("install an OpenCL driver, such as pocl-opencl-icd")
    return "opencl:0"


def address_on_device(tensor):
    value = value_of(tensor)
    return value.place.locate([value.handle])[0]


def changes_of(model):
    weight = model[0].weight

    def replace_data():
        weight.data = torch.randn(128, 64).to(weight.device)

    return [
        lambda: weight.mul_(2),
        lambda: weight.data.add_(0.1),
        lambda: model.load_state_dict(mlp().state_dict()),
        replace_data,
    ]


# cpu:0 borrows the weights. opencl:0 has copies, which are compared with them.
@pytest.mark.parametrize("name", ["cpu:0", "opencl:0"])
@torch.no_grad()
def test_weights_on_the_cpu_are_copied_once_at_most_and_are_never_stale(name):
    copies = name != "cpu:0" and bool(opencl())
    model, x = mlp(), torch.randn(3, 64)
    ours, weight = compiled(model, device=name), model[0].weight
    alias = weight.detach().numpy()
    whole = sum(p.nbytes for p in model.parameters())
    assert counted(lambda: ours(x), name).bytes_in == copies * (whole + x.nbytes)
    assert counted(lambda: ours(x + 1), name).bytes_in == copies * x.nbytes
    assert counted(lambda: ours(x[:2] + 2), name).bytes_in == copies * x[:2].nbytes
    for change in [lambda: alias[-1, -1:].fill(7), *changes_of(model)]:
        before = ours(x)
        change()
        assert not torch.equal(ours(x), before)
        assert_close(ours(x), model(x))


@torch.no_grad()
def test_layers_that_share_a_graph_keep_their_weights_until_they_are_freed(native):
    layers, x = [mlp() for _ in range(3)], torch.randn(1, 64)
    apply = compiled(lambda layer, x: layer(x), device=opencl())

    def run_all():
        for layer in layers:
            assert_close(apply(layer, x), layer(x))

    run_all()
    assert counted(lambda: [run_all() for _ in range(9)], "opencl:0").bytes_in == 0
    assert native["trace_function"] == 2
    addresses = {layer[0].weight.data_ptr() for layer in layers[1:]}
    assert addresses <= {key[1] for key in _compile_inputs._copies}
    del layers[1:]
    gc.collect()
    assert not addresses & {key[1] for key in _compile_inputs._copies}


@torch.no_grad()
def test_weights_on_a_device_are_constants_until_they_change(device, native):
    model, x = mlp().to(device), torch.randn(3, 64).to(device)
    ours = compiled(model)
    for change in changes_of(model):
        change()  # So that the device has a plan for the next one.
        native.clear()
        while not native["capture_tensor"]:
            before = ours(x).cpu()
            assert native["call_function"] < 200
        old = value_of(model[0].weight).handle
        change()
        assert _native.is_unshared(old), "the graph has kept the old weight"
        assert not torch.equal(ours(x).cpu(), before)
        assert_close(ours(x).cpu(), model(x).cpu())
        del old


def test_a_model_that_is_evaluated_at_each_step_is_seldom_traced(device, native):
    model, x = mlp().to(device), torch.randn(3, 64).to(device)
    ours, optimizer = compiled(model), torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(40):
        model(x).square().mean().backward()
        optimizer.step()
        with torch.no_grad():
            assert_close(ours(x).cpu(), model(x).cpu())
    assert 2 <= native["trace_function"] <= 4


@torch.no_grad()
def test_weights_at_odd_addresses_of_a_file_are_moved_once(tmp_path):
    def load():
        loaded = safetensors.torch.load_file(path)
        assert loaded["w"].data_ptr() % 2
        return nn.Parameter(loaded["w"])

    path, wanted, x = tmp_path / "odd.safetensors", torch.randn(64, 64), torch.ones(64)
    entry = {"dtype": "F32", "shape": [64, 64], "data_offsets": [0, wanted.nbytes]}
    header = json.dumps({"w": entry}).encode().ljust(201)
    path.write_bytes((201).to_bytes(8, "little") + header + wanted.numpy().tobytes())
    ours, weight = compiled(lambda w: w @ x), load()
    weight[32] += 1
    changed = weight.clone()
    assert counted(lambda: assert_close(ours(weight), changed @ x)).bytes_in == 0
    assert torch.equal(weight, changed)

    # One that has an alias stays where it is.
    weight = load()
    alias = weight.detach().numpy()
    assert_close(ours(weight), wanted @ x)
    alias[:] = 1
    assert_close(ours(weight), x * 64)


def test_a_large_result_is_not_copied_and_is_the_programs_to_change():
    def function(x):
        return (
            x + 1,
            x + 1,
            x.clone(),
            x.t().contiguous().t().clone(),
            torch.ones_like(x),
        )

    x = torch.randn(LARGE // 4, 4)
    assert counted(lambda: compiled(torch.sin)(x)).bytes_out == 0
    ours, wanted = compiled(function), function(x)
    for _ in range(2):
        got = ours(x)
        for result, right in zip(got, wanted, strict=True):
            assert_close(result, right)
            result.zero_()
        assert_close(x, wanted[2])


def test_what_was_saved_is_safe_from_writes_to_results_and_inputs():
    def function(weight, x):
        y = (weight * x.clone()).exp()
        x.add_(1)
        return y

    weight, x = torch.randn(LARGE, requires_grad=True), torch.randn(LARGE)
    wanted = (weight * x).exp() * x
    y = compiled(function)(weight, x)
    y.data.zero_()
    x.data.zero_()
    for _ in range(2):
        [got] = torch.autograd.grad(y, weight, torch.ones(LARGE), retain_graph=True)
        assert_close(got, wanted)


@pytest.mark.parametrize("where", ["cpu", "device"])
@torch.no_grad()
def test_inputs_can_be_exchanged_and_written_in_part(where, device):
    def function(a, b, part):
        old = a.clone()
        a.copy_(b)
        b.copy_(old)
        part.mul_(a[0, 0])
        return old, a

    def run(function, target):
        a, b, c = (torch.arange(n, n + 6.0).view(2, 3).to(target) for n in (1, 7, 13))
        results = [function(a, b, c.t()[1:]) for _ in range(3)]
        assert results[0][1] is a
        return [each.cpu() for each in (a, b, c, *(old for old, _ in results))]

    ours = compiled(function, fallback=False)
    assert_close(
        run(ours, device if where == "device" else "cpu"), run(function, "cpu")
    )


def attend(cache, length, rows):
    cache.index_copy_(1, length + torch.arange(rows.shape[1], device=rows.device), rows)
    length += rows.shape[1]
    return (cache @ rows[:, -1:].mT).sum(1)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("where", ["cpu", "device"])
@torch.no_grad()
def test_a_cache_is_written_in_place_and_outlives_a_failure(where, count, device):
    target = device if where == "device" else "cpu"
    theirs = torch.zeros(2, 4 * count, 64), torch.tensor(0)
    cache, length = (each.clone().to(target) for each in theirs)
    ours, addresses = compiled(attend, fallback=True), set()
    for _ in range(4):
        rows = torch.randn(2, count, 64)
        given, before = rows.to(target), mortise.torch.counts(device)
        y = ours(cache, length, given)
        counts = mortise.torch.counts(device) - before
        assert counts.bytes_in + counts.bytes_out < cache.nbytes
        assert_close(y.cpu(), attend(*theirs, rows))
        addresses.add(cache.data_ptr() if cache.is_cpu else address_on_device(cache))
    assert len(addresses) == 1
    with pytest.raises(IndexError, match="out of bounds"):
        ours(cache, length, given)
    assert_close(cache.cpu(), theirs[0])


@torch.no_grad()
def test_a_copy_of_a_cache_on_a_device_keeps_its_values(device):
    cache, length = torch.zeros(2, 4, 64).to(device), torch.tensor(0).to(device)
    ours, rows = compiled(attend), torch.ones(2, 1, 64).to(device)
    ours(cache, length, rows)
    earlier = cache.clone()  # It shares the storage's content.
    ours(cache, length, rows)
    assert (earlier.sum().item(), cache.sum().item()) == (128, 256)


@torch.no_grad()
def test_other_threads_never_see_a_storage_that_a_graph_has_taken(device):
    x, seen, stop = torch.ones(LARGE).to(device), [], threading.Event()
    ours = compiled(lambda x: x.add_(1))
    ours(x)

    def read():
        while not stop.is_set():
            seen.append(x.min().item())

    reader = threading.Thread(target=read)
    reader.start()
    try:
        while len(seen) < 200 and reader.is_alive():
            ours(x)
    finally:
        stop.set()
        reader.join()
    assert len(seen) >= 200
    assert seen == sorted(seen) and 2 <= seen[0] < seen[-1]


@pytest.mark.parametrize("where", ["cpu", "device"])
def test_a_compiled_optimiser_is_traced_once_whatever_its_rate(where, device, native):
    theirs, x = nn.Linear(64, 2), torch.randn(3, 64)
    target = device if where == "device" else "cpu"
    ours = copy.deepcopy(theirs).to(target)
    for model, wrap in ((theirs, lambda f: f), (ours, compiled)):
        optimizer = torch.optim.AdamW(model.parameters(), lr=torch.tensor(0.1))
        step = wrap(optimizer.step)
        for _ in range(6):
            model(x.to(model.weight.device)).square().sum().backward()
            step()
            optimizer.zero_grad()
            optimizer.param_groups[0]["lr"].mul_(0.7)
    assert native["trace_function"] == 1
    assert_close(ours.weight.cpu(), theirs.weight)
