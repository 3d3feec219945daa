"""Memory that mortise.Tensor shares with PyTorch's own CPU tensors."""

import mortise
import pytest
import torch

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "bfloat16", "float32", "float64"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_in_and_out_at_one_address(dtype):
    cpu = mortise.Device("cpu:0")
    source = torch.arange(6).reshape(2, 3).to(getattr(torch, dtype))
    tensor = mortise.from_dlpack(source, copy=False)
    assert (tensor.dtype, tensor.shape) == (dtype, (2, 3))
    back = torch.from_dlpack(tensor)
    assert back.data_ptr() == source.data_ptr()
    torch.testing.assert_close(back, source, rtol=0, atol=0)
    turned = torch.from_dlpack(cpu.run("Transpose", tensor))
    torch.testing.assert_close(turned, source.T, rtol=0, atol=0)
    copied = torch.from_dlpack(mortise.from_dlpack(source.T))
    torch.testing.assert_close(copied, source.T, rtol=0, atol=0)


def test_a_copy_is_safe_from_writes_on_either_side():
    cpu = mortise.Device("cpu:0")
    source = torch.ones(4, dtype=torch.bfloat16)
    tensor = cpu.tensor(source)
    source.zero_()
    torch.from_dlpack(tensor, copy=True).zero_()
    assert cpu.tensor(tensor, "float32").numpy().tolist() == [1] * 4


def test_each_side_keeps_the_memory_alive():
    cpu = mortise.Device("cpu:0")
    ours = [mortise.from_dlpack(torch.full([1000], i)) for i in range(8)]
    theirs = [torch.from_dlpack(cpu.run("Neg", tensor)) for tensor in ours]
    assert [set(tensor.tolist()) for tensor in theirs] == [{-i} for i in range(8)]


def test_a_device_with_memory_of_its_own_gives_a_copy():
    isolated = mortise.Device("cpu:0", isolate=True)
    assert torch.from_dlpack(isolated.tensor(torch.tensor([1, 2]))).tolist() == [1, 2]
