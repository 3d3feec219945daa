import mortise
import numpy as np
import pyarrow as pa
import pytest

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "float32", "float64"]


@pytest.fixture
def cpu():
    return mortise.Device("cpu:0")


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_of_any_layout_come_back_the_same(cpu, dtype):
    block = np.arange(24).reshape(2, 3, 4).astype(dtype)
    swapped = block.astype(block.dtype.newbyteorder())
    for array in (
        block,
        block.T,
        block[:, ::2, ::-1],
        block[:0],
        block[1, 1, 1],
        swapped,
    ):
        tensor = cpu.tensor(array)
        assert (tensor.dtype, tensor.shape, tensor.device) == (dtype, array.shape, cpu)
        for back in (tensor.numpy(), np.asarray(tensor), np.from_dlpack(tensor)):
            np.testing.assert_array_equal(back, array.astype(dtype), strict=True)


def test_dlpack_and_lists_go_in(cpu):
    class OnlyDlpack:
        array = pa.array([1.5, 2.5])
        __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    assert cpu.tensor(OnlyDlpack()).numpy().tolist() == [1.5, 2.5]
    assert (
        repr(cpu.tensor([[1, 2]], "float32"))
        == "<mortise.Tensor float32[1, 2] on cpu:0>"
    )


def test_ops_take_each_kind_of_attribute_and_give_each_output(cpu):
    a = np.arange(6, dtype="float32").reshape(2, 3)
    x = cpu.tensor(a)
    assert (cpu.run("MatMul", x, x, transpose_a=True).numpy() == a.T @ a).all()
    assert cpu.run("Sum", x, axes=[np.int64(-1)]).numpy().tolist() == [3, 12]
    for value in (2, 2.5):
        filled = cpu.run("Fill", shape=(2,), dtype="float64", value=value)
        assert filled.numpy().tolist() == [value] * 2
    image = cpu.run("Reshape", x, shape=[1, 2, 3, 1])
    values, places = cpu.run("MaxPoolWithArgmax", image, window=[2, 2])
    assert values.numpy().ravel().tolist() == places.numpy().ravel().tolist() == [4, 5]


def test_a_parallel_device_packs_reduces_and_unpacks(cpu):
    assert {"cpu:0", "cpu:1"} <= set(mortise.devices())
    pair = mortise.parallel(cpu, "cpu:1")
    assert pair == mortise.parallel("cpu:0", "cpu:1") == mortise.Device(pair.name)
    first, second = pair.components
    packed = pair.run("Pack", first.tensor([1, 2]), second.tensor([10, 20]))
    parts = pair.run("Unpack", pair.run("AllReduce", packed))
    assert [(p.device.name, p.numpy().tolist()) for p in parts] == [
        ("cpu:0", [11, 22]),
        ("cpu:1", [11, 22]),
    ]
    assert first.tensor(parts[1]).device == first
    ragged = pair.run("Pack", first.tensor([1]), second.tensor([1, 2]))
    assert ragged.shape == (None,)
    with pytest.raises(ValueError, match="(?i)unpack"):
        ragged.numpy()


def test_settings_reach_the_plugin_and_keep_devices_apart(cpu):
    many = mortise.Device("cpu:5", {"cpu:devices": 6}, isolate=True)
    assert many.run("Neg", many.tensor(3)).numpy() == -3
    assert len(mortise.parallel(many, "cpu:4", "cpu:3").components) == 3
    with pytest.raises(ValueError, match="different settings"):
        cpu.run("Neg", many.tensor(3))


def test_bad_input_names_its_cause(cpu):
    x = cpu.tensor([1.0, 2.0])
    with pytest.raises(ValueError, match=r"Add.*\[2\].*\[3\]"):
        cpu.run("Add", x, cpu.tensor([1.0, 2.0, 3.0]))
    with pytest.raises((OSError, ValueError), match="Nope"):
        cpu.run("Nope", x)
    with pytest.raises(TypeError, match="list"):
        cpu.run("Neg", [1.0])
    with pytest.raises(TypeError, match="axes"):
        cpu.run("Sum", x, axes=[[0]])
    with pytest.raises(TypeError, match="complex"):
        cpu.tensor([1j])
    with pytest.raises(TypeError, match="bfloat16"):
        cpu.run("Cast", x, dtype="bfloat16").numpy()
