"""deepcopy, pickle, torch.save and torch.load, and the generators' state."""

import copy
import io
import pickle
from multiprocessing.reduction import ForkingPickler

import mortise.torch
import pytest
import torch


def reloaded(value, zipped=True, **options):
    file = io.BytesIO()
    torch.save(value, file, _use_new_zipfile_serialization=zipped)
    file.seek(0)
    return torch.load(file, **options)


COPIERS = {
    "deepcopy": copy.deepcopy,
    "weights only": lambda value: reloaded(value, weights_only=True),
    "old format": lambda value: reloaded(value, zipped=False, weights_only=False),
}


@pytest.mark.parametrize("copied", COPIERS.values(), ids=COPIERS)
def test_a_copy_keeps_the_device_and_what_is_shared(strict, copied):
    x = torch.arange(6.0, device=strict).view(2, 3)
    others = [x > 2, x.bfloat16(), x[:0].clone(), torch.tensor(1j).to(strict)]
    whole, column, *rest = copied([x, x[:, 1], *others])
    column.zero_()
    assert whole.device == strict and whole.tolist() == [[0, 0, 2], [3, 0, 5]]
    assert x.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert [(t.dtype, t.tolist()) for t in rest] == [
        (t.dtype, t.tolist()) for t in others
    ]


def test_pickling(strict):
    x = torch.arange(4.0, device=strict)
    twin = pickle.loads(pickle.dumps(torch.nn.Parameter(x[1:])))
    assert (twin.device, twin.tolist(), twin.requires_grad) == (strict, [1, 2, 3], True)
    with pytest.raises(RuntimeError, match="only available on CPU"):
        ForkingPickler.dumps(x)
    assert x.share_memory_().tolist() == [0, 1, 2, 3]


def test_map_location(device):
    other = mortise.torch.register("cpu:1")
    for source in torch.device("cpu"), device, other:
        for target in torch.device("cpu"), device, other:
            x = reloaded(torch.tensor([1, 2], device=source), map_location=target)
            assert (x.device, (x + 1).tolist()) == (target, [2, 3])


def test_safetensors_sees_which_weights_are_shared(device, tmp_path):
    from safetensors.torch import load_file, save_file

    x, path = torch.ones(4, device=device), tmp_path / "weights"
    with pytest.raises(RuntimeError, match="share memory"):
        save_file({"a": x, "b": x}, path)
    save_file({"a": x, "b": x + 1}, path)
    assert load_file(path)["b"].tolist() == [2] * 4


def draws(device, **options):
    """The last is drawn in PyTorch."""
    rates = torch.full((8,), 50.0, device=device)
    return torch.cat(
        [torch.rand(8, device=device, **options), torch.poisson(rates, **options)]
    ).tolist()


def test_manual_seed_repeats_the_draws_and_the_cpu_is_apart(device):
    torch.manual_seed(1)
    cpu_state, first, second = torch.get_rng_state(), draws(device), draws(device)
    assert torch.get_rng_state().equal(cpu_state)
    torch.manual_seed(1)
    torch.rand(3)
    assert [draws(device), draws(device)] == [first, second]
    torch.manual_seed(2)
    for other in second, draws(device):
        assert first[:8] != other[:8] and first[8:] != other[8:]
    torch.manual_seed(2**64 - 1)
    assert draws(device) != first


def test_generators(device):
    generator = torch.Generator(device).manual_seed(5)
    default_state = torch.mortise.get_rng_state(device)
    first = draws(device, generator=generator)
    twin, state = copy.deepcopy(generator), generator.get_state()
    second = draws(device, generator=generator)
    assert first != second == draws(device, generator=twin)
    assert draws(device, generator=generator.set_state(state)) == second
    assert torch.mortise.get_rng_state(device).equal(default_state)
    with pytest.raises(RuntimeError, match="wrong size"):
        generator.set_state(torch.get_rng_state())
    with pytest.raises(RuntimeError, match="device type for generator"):
        draws(device, generator=torch.Generator())


def test_fork_rng(device):
    with torch.random.fork_rng([device], device_type=device.type):
        inside = draws(device)
    assert draws(device) == inside


def test_a_storages_bytes_can_be_swapped(device):
    for where in device, "cpu":
        x = torch.tensor([1, 0x0203], dtype=torch.int16, device=where)
        x.untyped_storage().byteswap(torch.int16)
        assert x.tolist() == [0x0100, 0x0302]
