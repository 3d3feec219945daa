"""GPT-2 on other devices."""

import os
import subprocess

import models
import mortise
import mortise.torch
import pytest
import test_pretrained
from comparing import check_generation, form_of, prompt_of, to
from pytest_setup import ROOT

SIZES = ["small", pytest.param("pretrained", marks=pytest.mark.long)]


def gpt2(size):
    if size == "small":
        model, inputs = models.build("gpt2")
        return model, prompt_of(inputs)
    return test_pretrained.load(test_pretrained.GPT2)


def generate(size, name, count=6):
    check_generation(*gpt2(size), "eager", name, max_new_tokens=count)
    return mortise.torch.counts(name)


@pytest.mark.parametrize("size", SIZES)
def test_gpt2_generates_on_opencl_with_no_fallback(size):
    if "opencl:0" not in mortise.devices() and not os.environ.get("CI"):
        pytest.skip("install an OpenCL driver, such as pocl-opencl-icd")
    assert generate(size, "opencl:0").in_fallback == {}


@pytest.mark.parametrize("size", SIZES)
def test_gpt2_generates_on_the_one_kernel_device_of_revision_1(size, tmp_path):
    frozen, plugin = ROOT / "tests/abi/v1", tmp_path / "frozen.so"
    sources = [f"-I{frozen}/include", frozen / "device.c"]
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", *sources, "-o", plugin], check=True
    )
    counts = generate(size, mortise.Device("frozen:0", plugins=plugin))
    print(counts.in_fallback.most_common())
    # Only primitives are asked of the vendor.
    assert {"Add", "Mul", "Sum", "Transpose", "Gather", "Tanh"} <= set(
        counts.in_fallback
    )
    assert not {"LayerNorm", "Attention", "Softmax"} & set(counts.in_fallback)
    # Its MatMul serves every dense layer, but takes no batches, which attention has.
    attentions = counts.on_device[
        "aten::_scaled_dot_product_fused_attention_overrideable"
    ]
    assert counts.in_fallback["MatMul"] == 2 * attentions > 0


@pytest.mark.parametrize("size", SIZES)
def test_shadow_passes_right_kernels(size, build):
    plugin = build / "examples/shadow.so"
    generate(size, mortise.Device("shadow(cpu:0,reference:0)", plugins=plugin), count=2)


@pytest.mark.parametrize("size", SIZES)
def test_shadow_finds_a_wrong_kernel(size, build, monkeypatch):
    monkeypatch.setenv("MORTISE_BROKEN_BASE", str(build / "lib/mortise/reference.so"))
    monkeypatch.setenv("MORTISE_BROKEN_DEFECT", "transposition_ignored")
    plugins = [build / "examples/shadow.so", build / "tests/plugins/broken.so"]
    shadowed = mortise.Device("shadow(broken:0,reference:0)", plugins=plugins)
    model, prompt = gpt2(size)
    ours, device = form_of(model, "eager", shadowed)
    with pytest.raises(
        RuntimeError, match=r"MatMul.* differs from reference:0: element"
    ):
        ours.generate(**to(device, prompt), max_new_tokens=2)
