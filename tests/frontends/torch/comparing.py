"""Runs a model on PyTorch's CPU and on a device, and compares the two."""

import contextlib
import copy

import mortise.torch
import torch
from torch.utils._pytree import tree_map_only


def to(device, nest):
    return tree_map_only(torch.Tensor, lambda x: x.to(device), nest)


def error_of(got, wanted):
    """The largest difference, as a share of the largest element that is wanted."""
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    got, wanted = got.detach().cpu().double(), wanted.detach().double()
    return float((got - wanted).abs().max() / wanted.abs().max().clamp(min=1e-30))


@contextlib.contextmanager
def nothing_left_to_torch(name):
    """Checks that the device did work in the block, and PyTorch none for it."""
    before = mortise.torch.counts(name)
    yield
    between = mortise.torch.counts(name) - before
    assert between.in_torch == {}, between.in_torch
    assert between.on_device.total() > 0


def form_of(model, form, name="cpu:0"):
    """A copy of the model that runs on a device, and where its inputs belong."""
    device = "cpu" if form == "compiled" else mortise.torch.register(name)
    model = copy.deepcopy(model).to(device)
    if form != "eager":
        torch.compiler.reset()
        options = {"device": name}
        model.forward = torch.compile(model.forward, backend="mortise", options=options)
    return model, device


def outputs_of(model, inputs):
    results = model(**inputs)
    return {key: x for key, x in results.items() if isinstance(x, torch.Tensor)}


def gradients_of(model, outputs):
    """All the parameters' gradients as one vector, since some are only noise."""
    first = next(iter(outputs.values()))
    model.zero_grad()
    outputs.get("loss", first.square().mean()).backward()
    # A compiled graph gives zeros where eager mode gives no gradient.
    gradients = [
        torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()
    ]
    return torch.cat([each.flatten() for each in gradients])


def errors_of(model, inputs, form, name="cpu:0", gradients=True):
    """How far each of the model's outputs is from the CPU's, and its gradients."""
    ours, device = form_of(model, form, name)
    with torch.set_grad_enabled(gradients):
        wanted = outputs_of(model, inputs)
        with nothing_left_to_torch(name):
            got = outputs_of(ours, to(device, inputs))
            if gradients:
                got["gradients"] = gradients_of(ours, got)
        if gradients:
            wanted["gradients"] = gradients_of(model, wanted)
    assert got.keys() == wanted.keys()
    return {key: error_of(got[key], wanted[key]) for key in wanted}


def prompt_of(inputs):
    return {key: x for key, x in inputs.items() if key != "labels"}


def check_generation(model, prompt, form, name="cpu:0", **settings):
    wanted = model.generate(**prompt, **settings)
    ours, device = form_of(model, form, name)
    with nothing_left_to_torch(name):
        got = ours.generate(**to(device, prompt), **settings)
    assert got.tolist() == wanted.tolist(), (got, wanted)
    assert wanted.unique().numel() > 2, "the model only repeats itself"


def losses_of(model, batches, device, rate):
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate)
    losses = []
    for batch in batches:
        batch = batch.to(device)
        loss = model(batch, labels=batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return torch.tensor(losses)


def check_fine_tuning(model, batches, form, rate):
    """Gives the largest difference between the losses. Dropout must be off."""
    wanted = losses_of(copy.deepcopy(model), batches, "cpu", rate)
    ours, device = form_of(model, form)
    with nothing_left_to_torch("cpu:0"):
        got = losses_of(ours, batches, device, rate)
    assert len(got) == 20
    assert wanted[-4:].mean() < 0.8 * wanted[:4].mean()
    torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3)
    return float((got - wanted).abs().max())
