"""Memory that tensors share with NumPy and with other users of DLPack."""

import os
import threading
import weakref

import mortise
import numpy as np
import pyarrow as pa
import pytest
from pytest_setup import BUILD
from test_exit import exits_cleanly
from test_tensors import DTYPES

CPU, OPENCL = (1, 0), 4


@pytest.fixture
def cpu():
    return mortise.Device("cpu:0")


@pytest.fixture
def opencl():
    os.environ.setdefault("POCL_CACHE_DIR", str(BUILD / "tests/pocl-cache"))
    os.environ.setdefault("MORTISE_OPENCL_CACHE", str(BUILD / "tests/opencl-cache"))
    return mortise.Device("opencl:0")


class Producer:
    """Speaks DLPack for `source`, with these arguments whatever it is asked for."""

    def __init__(self, source, **arguments):
        self.__dlpack_device__ = source.__dlpack_device__
        self.__dlpack__ = lambda **_: source.__dlpack__(**arguments)


class OldProducer:
    """Knows only the arguments from before version 1 of DLPack."""

    def __init__(self, source):
        self.__dlpack_device__ = source.__dlpack_device__
        self.__dlpack__ = lambda stream=None: source.__dlpack__()


def address(tensor):
    return np.asarray(tensor).ctypes.data


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_every_way_that_shares_has_one_address(cpu, dtype, shape):
    array = np.ones(shape, dtype)
    for tensor in (
        mortise.from_dlpack(array),
        mortise.from_dlpack(Producer(array, max_version=(1, 0)), copy=False),
        mortise.from_dlpack(OldProducer(array), device="cpu:1"),
        cpu.tensor(array, copy=False),
        cpu.tensor(array, dtype, copy=None),
        cpu.tensor(memoryview(array), copy=False),
        mortise.Device("cpu:1").tensor(cpu.tensor(array, copy=False), copy=False),
    ):
        for view in (
            np.asarray(tensor),
            np.asarray(tensor, dtype, copy=False),
            np.from_dlpack(tensor),
            np.from_dlpack(tensor, device="cpu", copy=False),
            np.from_dlpack(OldProducer(tensor)),
        ):
            assert view.ctypes.data == array.ctypes.data
            np.testing.assert_array_equal(view, array, strict=True)
            with pytest.raises(ValueError, match="WRITEABLE"):
                view.flags.writeable = True


def test_a_copy_is_safe_from_writes_on_either_side(cpu):
    array = np.zeros(1 << 16, "float32")
    tensors = [
        cpu.tensor(array),
        cpu.tensor(Producer(array)),
        cpu.tensor(array, "float32"),
        mortise.from_dlpack(array, copy=True),
        mortise.from_dlpack(mortise.from_dlpack(array), copy=True),
    ]
    array += 1
    for tensor in tensors:
        for copy in (
            tensor.numpy(),
            np.array(tensor),
            np.asarray(tensor, "float64"),
            np.from_dlpack(tensor, copy=True),
        ):
            copy += 1
        assert not tensor.numpy().any()


def test_what_cannot_be_shared_is_copied_or_refused(cpu):
    block = np.arange(12, dtype="float32")
    isolated = mortise.Device("cpu:0", isolate=True)
    for device, array, cause in (
        (cpu, block[1:], "aligned to 8"),
        (cpu, block[::-2], "C-contiguous"),
        (cpu, block.reshape(3, 4).T, "C-contiguous"),
        (isolated, block, "cpu:0 cannot share"),
    ):
        for data in (array, Producer(array)):
            tensor = mortise.from_dlpack(data, device=device)
            assert not np.shares_memory(np.asarray(tensor), block)
            np.testing.assert_array_equal(tensor.numpy(), array)
            with pytest.raises(BufferError, match=cause):
                mortise.from_dlpack(data, device=device, copy=False)
            with pytest.raises(ValueError, match=cause):
                device.tensor(data, copy=False)
    for data, dtype, cause in (
        ([1.0], None, "list has no memory"),
        (block, "float64", "only by a copy"),
        (Producer(block, max_version=(1, 0), copy=True), None, "gave a copy"),
    ):
        with pytest.raises(ValueError, match=cause):
            cpu.tensor(data, dtype, copy=False)
    hidden = isolated.tensor(block)
    assert hidden.__dlpack_device__() == CPU
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(hidden, copy=False)
    with pytest.raises(ValueError, match="only as a copy"):
        np.asarray(hidden, copy=False)
    with pytest.raises(ValueError, match="only by a copy"):
        np.asarray(cpu.tensor(block), "int32", copy=False)
    assert mortise.from_dlpack(Producer(block[:0]), copy=False).shape == (0,)


def test_bad_arguments_are_refused(cpu):
    tensor = cpu.tensor([1.0])
    with pytest.raises(ValueError, match="stream"):
        tensor.__dlpack__(stream=1)
    with pytest.raises(BufferError, match=r"\(2, 0\)"):
        tensor.__dlpack__(dl_device=(2, 0))
    for version, name in ((None, ""), ((0, 8), ""), ((2, 0), "_versioned")):
        assert f'"dltensor{name}"' in repr(tensor.__dlpack__(max_version=version))
    with pytest.raises(AttributeError, match="list"):
        mortise.from_dlpack([1.0])
    for dtype in ("complex64", "complex128", "uint16"):
        with pytest.raises(TypeError, match=dtype):
            mortise.from_dlpack(Producer(np.ones(1, dtype)))
    once = Producer(tensor)
    capsule = tensor.__dlpack__()
    once.__dlpack__ = lambda **_: capsule
    mortise.from_dlpack(once)
    with pytest.raises(BufferError, match="unused"):
        mortise.from_dlpack(once)


def test_arrow_lends_its_read_only_memory():
    array = pa.array([1.5, 2.5, 3.5])[1:]
    assert address(mortise.from_dlpack(array)) == array.buffers()[1].address + 8


def test_bfloat16_needs_no_numpy_dtype(cpu):
    tensor = cpu.run("Cast", cpu.tensor([1.5, -3.0]), dtype="bfloat16")
    back = mortise.from_dlpack(Producer(tensor), device="cpu:1", copy=False)
    assert back.dtype == "bfloat16"
    assert cpu.tensor(back, "float64").numpy().tolist() == [1.5, -3.0]


@pytest.mark.parametrize("wrap", [lambda array: array, Producer])
def test_an_array_lives_exactly_as_long_as_its_last_user(cpu, wrap):
    array = np.arange(1 << 16, dtype="int32")
    alive = weakref.ref(array)
    user = mortise.from_dlpack(wrap(array))
    del array
    for step in (
        lambda tensor: cpu.run("Reshape", tensor, shape=[2, -1]),
        mortise.Device("cpu:1").tensor,
        np.from_dlpack,
        mortise.from_dlpack,
        np.asarray,
    ):
        user = step(user)
        assert alive() is not None
    assert user[1, -1] == (1 << 16) - 1
    del user
    assert alive() is None


def test_a_capsule_that_nobody_takes_lets_go():
    array = np.ones(4)
    alive = weakref.ref(array)
    capsule = mortise.from_dlpack(array).__dlpack__(max_version=(1, 0))
    del array
    assert alive() is not None
    del capsule
    assert alive() is None


def test_a_view_keeps_its_memory_from_later_tensors(cpu):
    views = [
        export(cpu.tensor(np.full(1000, i)))
        for i, export in enumerate([np.asarray, np.from_dlpack] * 4)
    ]
    assert [set(view) for view in views] == [{i} for i in range(8)]


def test_a_long_chain_of_loans_ends_within_a_small_stack():
    def go_back_and_forth():
        array = np.ones(4)
        ends.append(weakref.ref(array))
        for _ in range(3000):
            array = np.from_dlpack(mortise.from_dlpack(array, device=device))
        del array
        device.tensor(0)

    ends, device = [], mortise.Device()
    usual = threading.stack_size(256 << 10)
    thread = threading.Thread(target=go_back_and_forth)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert ends[0]() is None


def test_threads_drop_what_others_have_shared(cpu):
    def work():
        for i in range(300):
            array = np.full(8, i)
            ends.append(weakref.ref(array))
            passed.append((i, np.from_dlpack(cpu.tensor(array, copy=False))))
            value, view = passed.pop(0)
            right.append((view == value).all())

    ends, right, passed = [], [], [(0, np.zeros(1))] * 8
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    passed.clear()
    assert right == [True] * 1200
    assert [end() for end in ends] == [None] * 1200


def test_python_exits_while_a_thread_shares_memory():
    exits_cleanly(
        "import numpy as np; kept = np.from_dlpack(mortise.from_dlpack(np.ones(9)))",
        "np.from_dlpack(mortise.from_dlpack(np.ones(9)))",
    )


def test_memory_that_is_not_the_hosts_goes_only_to_who_asks_for_it(opencl):
    tensor = opencl.tensor([1, 2])
    device = tensor.__dlpack_device__()
    assert device[0] == OPENCL
    for copy in (np.from_dlpack(tensor), np.asarray(tensor)):
        assert copy.tolist() == [1, 2]
    assert mortise.from_dlpack(tensor, device="cpu:0").numpy().tolist() == [1, 2]
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(tensor, device="cpu", copy=False)
    for asked in ({"copy": False}, {"dl_device": device, "copy": True}):
        with pytest.raises(BufferError, match=rf"device \({OPENCL}, "):
            mortise.from_dlpack(Producer(tensor, **asked))


def test_a_late_failure_is_raised_by_every_export(opencl):
    bad = opencl.run("Gather", opencl.tensor([1, 2]), opencl.tensor([5]))
    for _ in range(2):
        with pytest.raises(ValueError, match="Gather"):
            bad.__dlpack__(copy=False)
