"""Views, in-place writes and storages, against the same steps on the CPU."""

import random

import pytest
import torch
from torch.testing import assert_close

DTYPES = [torch.float32, torch.int64, torch.uint8, torch.bfloat16, torch.float64]


def same(ours, theirs):
    assert_close(ours.cpu(), theirs, rtol=0, atol=0)


def random_view(choose, x):
    """Gives a step that makes a view of a tensor that is laid out like `x`."""
    if not x.dim():
        return lambda t: t.unsqueeze(0)
    axis, other = choose.randrange(x.dim()), choose.randrange(x.dim())
    size = x.shape[axis]
    begin, step = choose.randrange(size // 2 + 1), choose.randint(1, 3)
    window, order = (
        choose.randint(1, max(size, 1)),
        choose.sample(range(x.dim()), x.dim()),
    )
    steps = [
        lambda t: t.permute(order),
        lambda t: t[(slice(None),) * axis + (slice(begin, None, step),)],
        lambda t: t.narrow(axis, 0, size - begin),
        lambda t: t.unsqueeze(axis).expand(*t.shape[:axis], step, *t.shape[axis:]),
        lambda t: t.reshape(-1),
    ]
    if size:
        steps += [
            lambda t: t.select(axis, begin),
            lambda t: t.unfold(axis, window, step),
        ]
    if size and size % 2 == 0:
        steps.append(lambda t: t.unflatten(axis, (2, -1)))
    if axis != other:
        steps.append(lambda t: t.diagonal(step - 2, axis, other))
    return choose.choice(steps)


def overlaps_itself(x):
    places = torch.arange(x.untyped_storage().nbytes())
    return (
        len(places.as_strided(x.shape, x.stride(), x.storage_offset()).unique())
        < x.numel()
    )


def random_write(choose, x):
    number = choose.randint(1, 3)
    if overlaps_itself(x):
        return lambda t: t.fill_(number)
    data = (torch.arange(x.numel()) % 7).reshape(x.shape)
    return choose.choice(
        [
            lambda t: t.fill_(number),
            lambda t: t.add_(number),
            lambda t: t.copy_(data),
            lambda t: t.copy_(data.to(t.device)),
            lambda t: t.copy_(t.flip(list(range(t.dim())))),
            lambda t: t.masked_fill_(data.to(t.device) > number, 0),
            lambda t: torch.maximum(t, data.to(t), out=t),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_random_chains_of_views_and_writes_match_the_cpu(strict, seed):
    choose = random.Random(seed)
    for _ in range(12):
        shape = [choose.randint(1, 6) for _ in range(choose.randint(1, 4))]
        base = (torch.arange(torch.Size(shape).numel()) % 50).to(choose.choice(DTYPES))
        pairs = [(base.view(shape).to(strict), base.view(shape))]
        for _ in range(10):
            ours, theirs = choose.choice(pairs[-2:])
            if choose.random() < 0.6 and theirs.dim() < 6:
                step = random_view(choose, theirs)
                pairs.append((step(ours), step(theirs)))
            else:
                # The second write replays the plan of the first.
                write = random_write(choose, theirs)
                for tensor in ours, ours, theirs, theirs:
                    write(tensor)
        for ours, theirs in pairs:
            same(ours, theirs)
            same(ours * 1, theirs)


def test_a_result_never_shares_a_storage_with_its_input(strict):
    x = torch.ones(3, device=strict)
    for _ in range(2):
        for y in x.clone(), x + 0, torch.cat([x]), x.sum(0, keepdim=True), x.flip(0):
            y.zero_()
    assert x.tolist() == [1, 1, 1]
    for _ in range(3):
        assert torch.ones((), device=strict).add_(1).item() == 2


def test_layouts_are_kept(strict):
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    for step in torch.clone, torch.relu, torch.zeros_like, lambda t: t.double() + t:
        assert step(x.to(strict)).stride() == step(x).stride()
    assert x.to(strict).cpu().stride() == x.stride()


@pytest.mark.parametrize("dtype", [torch.int32, torch.int16, torch.int64, torch.uint8])
def test_a_view_in_another_dtype_reads_and_writes_the_same_bytes(strict, dtype):
    theirs = torch.arange(1.0, 9.0)
    ours = theirs.to(strict)
    for x in ours, theirs:
        x.view(dtype)[1:3] += 1
        x[-1] = 0.5
    same(ours, theirs)
    same(ours.view(dtype), theirs.view(dtype))


def test_a_write_of_bools_keeps_the_other_bytes(strict):
    x = torch.tensor([7, 0, 9], dtype=torch.uint8, device=strict)
    x.view(torch.bool)[1] = True
    assert x.tolist() == [7, 1, 9]
    assert torch.tensor([True, False], device=strict).view(torch.uint8).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    "dtype", [torch.complex64, torch.float8_e4m3fn, torch.uint16, torch.uint64], ids=str
)
def test_a_dtype_that_mortise_lacks_is_kept_as_bytes(device, dtype):
    theirs = torch.arange(12.0).view(3, 4).to(dtype)
    ours = theirs.to(device)
    for x in ours, theirs:
        x[1:, ::2] = x[:2, 1::2].clone()
    same(
        ours.t().contiguous().view(torch.uint8),
        theirs.t().contiguous().view(torch.uint8),
    )
    assert ours.t().cpu().tolist() == theirs.t().tolist()
    assert ours[2, 1].item() == theirs[2, 1].item()


def test_complex_numbers_are_computed_by_pytorch(device):
    theirs = torch.tensor([[1 + 2j, 3 - 1j], [2j, 4]])
    ours = theirs.to(device)
    for x in ours, theirs:
        x.real.mul_(2)
        x.conj()[0].copy_(x[1] * 1j)
        x.conj().imag[1].add_(1)
    same(ours, theirs)
    same(ours.conj() @ ours, theirs.conj() @ theirs)
    same(ours.conj().imag + 1, theirs.conj().imag + 1)
    assert ours[:0].clone().conj().resolve_conj().shape == (0, 2)


def test_more_axes_than_mortise_has(device):
    theirs = torch.arange(2.0**17).view([2] * 17)
    ours, backward = theirs.to(device), list(range(16, -1, -1))
    same(ours.permute(backward).contiguous(), theirs.permute(backward).contiguous())
    same(ours.add_(1).sum(0), (theirs + 1).sum(0))


def test_resizing_keeps_what_was_there(strict):
    x = torch.arange(4.0).to(strict)
    tail = x[2:]
    x.resize_(2, 3)[1, 1:] = 9
    assert x.tolist() == [[0, 1, 2], [3, 9, 9]] and tail.tolist() == [2, 3]
    y = torch.empty(0, device=strict).set_(x.untyped_storage(), 4, (4,))
    y[2:] = 5
    assert y.tolist() == [9, 9, 5, 5] and x.untyped_storage().nbytes() == 32
    assert y.is_set_to(y) and y.set_().shape == (0,) and y.device == strict
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="out of bounds"):
        x + 1


def test_untyped_storages(strict):
    storage = torch.UntypedStorage(6, device=strict)
    storage.fill_(1)
    storage[1] = 2
    assert storage.clone().cpu().tolist() == [1, 2, 1, 1, 1, 1]
    x = torch.empty(0, dtype=torch.int32, device=strict).set_(storage, 0, (1,))
    x += 1
    assert storage.tolist() == [2, 2, 1, 1, 1, 1]


def test_out_is_resized_and_checked_as_on_the_cpu(strict):
    x = torch.arange(6.0).view(2, 3).to(strict)
    for _ in range(2):
        out = torch.empty(0, dtype=torch.float64, device=strict)
        assert torch.add(x, 1, out=out) is out
        same(out, x.cpu().double() + 1)
    with pytest.warns(UserWarning, match="was resized"):
        torch.mm(x, x.t(), out=torch.empty(3, device=strict))
    pair = (
        torch.empty(0, device=strict),
        torch.empty(0, dtype=torch.int64, device=strict),
    )
    assert [each.tolist() for each in torch.max(x, 1, out=pair)] == [[2, 5], [2, 2]]
    assert torch.arange(3, out=torch.empty(0, device=strict)).tolist() == [0, 1, 2]


MISTAKES = {
    "result dtype": lambda x: x.long().add_(0.5),
    "out dtype": lambda x: torch.mm(x, x, out=x.double()),
    "shape": lambda x: x[0].add_(x.clone()),
    "broadcast": lambda x: x + x[:2, :2],
    "copy shape": lambda x: x.copy_(x[:2, :2].clone()),
    "expanded": lambda x: x[0].expand(3, 3).add_(1),
    "copy to expanded": lambda x: x[0].expand(3, 3).copy_(x.clone()),
    "partial overlap": lambda x: x[1:].add_(x[:2]),
    "partial copy": lambda x: x[1:].copy_(x[:2]),
    "view": lambda x: x.t().view(9),
    "strides": lambda x: x.as_strided((4, 4), (4, 1)),
    "index": lambda x: x[x.long().flatten() + 3],
    "embedding": lambda x: torch.embedding(x, x.long() - 2),
    "axis": lambda x: x.sum(5),
    "item": lambda x: x.item(),
    "overflow": lambda x: x.byte().fill_(300),
    "division": lambda x: x.long() // 0,
    "negative size": lambda x: x.new_empty(-1),
    "resize": lambda x: x.resize_(-2),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_raises_what_it_does_on_the_cpu(strict, mistake):
    with pytest.raises(Exception) as expected:
        mistake(torch.ones(3, 3))
    for _ in range(2):
        with pytest.raises(expected.type) as raised:
            mistake(torch.ones(3, 3, device=strict))
        assert raised.type is expected.type
