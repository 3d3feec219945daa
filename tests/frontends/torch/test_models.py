"""Small models with random weights, against PyTorch's CPU."""

import copy

import models
import mortise.torch
import pytest
import torch
from comparing import (
    check_fine_tuning,
    check_generation,
    error_of,
    errors_of,
    form_of,
    nothing_left_to_torch,
    prompt_of,
    to,
)

long = pytest.mark.long


def check_model(name, form, **how):
    errors = errors_of(*models.build(name), form, **how)
    assert max(errors.values()) < 1e-4, errors


@pytest.mark.parametrize("name", [*models.JUDGES, *models.OTHERS])
def test_a_model_and_its_gradients_match(name):
    check_model(name, "eager")
    check_model(name, "eager", gradients=False)


# Under torch.compile, transformers multiplies Mixtral's experts in a custom op.
COMPILED = [pytest.param(n, marks=long) for n in models.OTHERS if n != "mixtral"]


@pytest.mark.parametrize("name", [*models.JUDGES, *COMPILED])
def test_a_compiled_model_and_its_gradients_match(name):
    with torch._dynamo.config.patch(allow_rnn=True):
        check_model(name, "compiled")


@pytest.mark.parametrize(
    "name",
    ["llama", *(pytest.param(n, marks=long) for n in models.JUDGES if n != "llama")],
)
def test_a_model_on_the_device_can_be_compiled(name):
    check_model(name, "compiled on the device")


@pytest.mark.parametrize("form", ["eager", "compiled"])
def test_batch_norm_trains_and_keeps_its_statistics(form):
    model, inputs = models.build("resnet")
    ours, device = form_of(model.train(), form)
    with nothing_left_to_torch("cpu:0"):
        ours(**to(device, inputs)).loss.backward()
    model(**inputs).loss.backward()
    torch.testing.assert_close(
        to("cpu", dict(ours.state_dict())), dict(model.state_dict())
    )
    got, wanted = ([p.grad for p in m.parameters()] for m in (ours, model))
    torch.testing.assert_close(to("cpu", got), wanted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", ["llama", "gpt2", "vit", "resnet"])
def test_in_16_bits_a_model_is_as_near_to_float32_as_on_the_cpu(name, dtype):
    model, inputs = models.build(name)
    narrow = {k: x.to(dtype) if x.is_floating_point() else x for k, x in inputs.items()}
    truth = copy.deepcopy(model).to(dtype).float()(**inputs).logits
    ours, device = form_of(model.to(dtype), "eager")
    with nothing_left_to_torch("cpu:0"):
        got = ours(**to(device, narrow))
        got.loss.backward()
    theirs = error_of(model(**narrow).logits.float(), truth)
    assert got.logits.dtype == dtype
    assert error_of(got.logits.float(), truth) < 3 * theirs + torch.finfo(dtype).eps


SEARCHES = {
    "greedy": {},
    "static cache": {"cache_implementation": "static", "disable_compile": True},
    "beams": {"num_beams": 3},
    "penalties": {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2},
}


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("name", ["gpt2", "llama", "whisper", "gemma2"])
def test_generation_gives_the_same_tokens(name, search):
    model, inputs = models.build(name)
    lengths = {"min_new_tokens": 8, "max_new_tokens": 8}
    check_generation(model, prompt_of(inputs), "eager", **lengths, **SEARCHES[search])


@pytest.mark.parametrize(
    "name", ["llama", *(pytest.param(n, marks=long) for n in ("gpt2", "whisper"))]
)
def test_compiled_generation_gives_the_same_tokens(name):
    model, inputs = models.build(name)
    check_generation(model, prompt_of(inputs), "compiled", max_new_tokens=8)


@pytest.mark.parametrize(
    "form", ["compiled", pytest.param("compiled on the device", marks=long)]
)
def test_compiled_generation_with_a_static_cache_is_one_call_for_a_token(form, native):
    model, inputs = models.build("gpt2")
    settings = {**SEARCHES["static cache"], "min_new_tokens": 8, "max_new_tokens": 8}
    check_generation(model, prompt_of(inputs), form, **settings)
    assert (native["trace_function"], native["call_function"]) == (2, 8)


def test_sampling_follows_the_seed():
    model, inputs = models.build("llama")
    ours, device = form_of(model, "eager")
    settings = {"do_sample": True, "top_k": 20, "top_p": 0.9, "temperature": 2.0}

    def sample(seed):
        torch.manual_seed(seed)
        prompt = to(device, prompt_of(inputs))
        return ours.generate(**prompt, **settings, max_new_tokens=8).tolist()

    with nothing_left_to_torch("cpu:0"):
        assert sample(1) == sample(1) != sample(2)


@pytest.mark.parametrize("form", ["eager", "compiled"])
def test_gpt2_fine_tunes_with_the_same_losses(form):
    model, _ = models.build("gpt2")
    check_fine_tuning(model, [models.ids(), models.ids()] * 10, form, rate=1e-2)


@pytest.mark.parametrize(
    "kind",
    [
        "SGD",
        "Adam",
        "RMSprop",
        "Adagrad",
        "Adadelta",
        "Adamax",
        "NAdam",
        "RAdam",
        "Rprop",
        "Adafactor",
        "ASGD",
    ],
)
@pytest.mark.parametrize("foreach", [False, True])
def test_an_optimiser_takes_the_same_steps(kind, foreach):
    def trained(device):
        torch.manual_seed(0)
        model, x = torch.nn.Linear(4, 3).to(device), torch.randn(5, 4).to(device)
        optimizer = getattr(torch.optim, kind)(
            model.parameters(), lr=0.1, foreach=foreach
        )
        for _ in range(7):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
        return model.weight.cpu()

    with nothing_left_to_torch("cpu:0"):
        got = trained(mortise.torch.register("cpu:0"))
    torch.testing.assert_close(got, trained("cpu"), rtol=1e-4, atol=1e-5)
