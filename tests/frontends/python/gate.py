"""A loopback port that holds connections, so that tests need no clock."""

import contextlib
import os
import select
import socket
import threading


class Gate:
    """Passes nothing on to MinIO until `count` connections are open; None is never."""

    def __init__(self, count=None):
        self.count = count
        self.connected = threading.Semaphore(0)
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.held = []
        # While this is clear, what clients send waits, and releases `stopped`.
        self.flowing = threading.Event()
        self.flowing.set()
        self.stopped = threading.Semaphore(0)
        self.thread = threading.Thread(target=self.accept)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        for each in [self.listener, *self.held]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def accept(self):
        passed = 0
        with contextlib.suppress(OSError):
            while True:
                self.held.append(self.listener.accept()[0])
                self.connected.release()
                while self.count and self.count <= len(self.held) > passed:
                    client = self.held[passed]
                    threading.Thread(
                        target=relay, args=[self, client], daemon=True
                    ).start()
                    passed += 1


def relay(gate, client):
    port = int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2])
    with (
        contextlib.suppress(OSError, ValueError),
        socket.create_connection(("127.0.0.1", port)) as server,
    ):
        while True:
            for ready in select.select([client, server], [], [])[0]:
                if not (data := ready.recv(1 << 16)):
                    return
                if ready is client and not gate.flowing.is_set():
                    gate.stopped.release()
                    gate.flowing.wait()
                (server if ready is client else client).sendall(data)
