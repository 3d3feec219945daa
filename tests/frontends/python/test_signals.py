"""Signal handlers that use what the call which they interrupt is using."""

import signal
import threading

import mortise
import numpy as np
import pytest
from gate import Gate


@pytest.fixture
def interrupt(minio):
    """Runs a handler while a request waits, and gives what it returned or raised."""
    old = signal.getsignal(signal.SIGUSR1)
    with Gate(1) as gate:
        files = mortise.FileSystem(endpoint=gate.url, timeout=120)

        def run(waiting, handler):
            outcome = []

            def handle(*_):
                try:
                    outcome.append(handler())
                except (RuntimeError, ValueError) as error:
                    outcome.append(error)
                gate.flowing.set()

            def send():
                gate.stopped.acquire()
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

            signal.signal(signal.SIGUSR1, handle)
            gate.flowing.clear()
            threading.Thread(target=send).start()
            waiting()
            return outcome[0]

        yield files, run
    signal.signal(signal.SIGUSR1, old)


@pytest.mark.parametrize("mode, buffering", [("wb", 0), ("wb", -1), ("w", -1)])
@pytest.mark.parametrize("method", ["close", "sync"])
def test_a_handler_cannot_store_a_file_in_its_sync(
    s3, interrupt, mode, buffering, method
):
    files, run = interrupt
    data = b"x" if "b" in mode else "x"
    with files.open(f"{s3}/f", mode, buffering) as file:
        file.write(data)
        assert "reentrant" in str(run(file.sync, getattr(file, method)))
        file.write(data)
    assert mortise.read_bytes(f"{s3}/f") == b"xx"


def test_a_handler_cannot_write_to_a_file_in_its_close(s3, interrupt):
    files, run = interrupt
    file = files.open(f"{s3}/f", "wb", 0)
    file.write(b"x")
    assert "closed" in str(run(file.close, lambda: file.write(b"late")))
    assert mortise.read_bytes(f"{s3}/f") == b"x"


def test_a_handler_may_abandon_a_file_in_its_sync(s3, interrupt):
    files, run = interrupt
    file = files.open(f"{s3}/f", "wb")
    file.write(b"synced")
    run(file.sync, file.abandon)
    assert file.closed and mortise.read_bytes(f"{s3}/f") == b"synced"


def test_a_handler_may_read_and_close_a_file_in_its_read(tmp_path):
    (tmp_path / "f").write_bytes(bytes(3000))
    # The throttle makes the reads wait, so the timer fires inside one of them.
    files = mortise.FileSystem(requests_per_second=2)
    file = files.open(tmp_path / "f", "rb", 0)
    seen = []
    old = signal.signal(
        signal.SIGALRM, lambda *_: seen.extend([file.read_at(0, 1), file.close()])
    )
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(ValueError, match="closed"):
            while file.read(1):
                pass
    finally:
        signal.signal(signal.SIGALRM, old)
    assert seen == [b"\0", None]


@pytest.mark.parametrize("isolate", [False, True])
def test_a_handler_never_waits_for_the_device_that_it_interrupts(isolate):
    device = mortise.Device("cpu:0", {"threads": 1}, isolate=isolate)
    one, large = device.tensor([1.0]), device.tensor(np.zeros((2000, 2000), "float32"))
    spares = [device.tensor([1.0])]
    outcomes = []

    def handle(*_):
        spares.clear()
        try:
            outcomes.append(device.run("Add", one, one).numpy().tolist())
        except RuntimeError as error:
            outcomes.append(str(error)[:9])

    old = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    try:
        while not outcomes:
            device.run("MatMul", large, large).numpy()
    finally:
        signal.signal(signal.SIGALRM, old)
    assert outcomes in ([[2.0]], ["reentrant"])
    assert device.run("Add", one, one).numpy().tolist() == [2.0]
