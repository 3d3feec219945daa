"""Times `mortise cp` beside OpenSSH's `sftp`, on one sshd, near and far.

    python3 bench/sftp.py [MIB] [DELAY_MS]

Each figure is the best of three whole commands, the login included. cloud_proxy is not
used, because it delays each change of speaker, which suits HTTP and not a protocol in
which both sides speak at once.
"""

import contextlib
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/plugins/sftp"))

import sshd


def carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Passes each byte on `delay` seconds after it came."""
    line: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while (item := line.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=deliver, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            line.put((time.monotonic() + delay, data))
    line.put((0, b""))


def far_away(port: int, round_trip: float) -> int:
    door = socket.create_server(("127.0.0.1", 0))

    def serve() -> None:
        while True:
            ends = door.accept()[0], socket.create_connection(("127.0.0.1", port))
            for pair in ends, ends[::-1]:
                arguments = (*pair, round_trip / 2)
                threading.Thread(target=carry, args=arguments, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    return int(door.getsockname()[1])


def seconds(command: list[str], script: str, target: Path, content: bytes) -> float:
    times = []
    for _ in range(3):
        target.unlink(missing_ok=True)
        start = time.monotonic()
        subprocess.run(command, input=script.encode(), check=True, capture_output=True)
        times.append(time.monotonic() - start)
        assert target.read_bytes() == content
    return min(times)


def main(mib: int = 64, delay_ms: int = 0) -> None:
    content = os.urandom(mib << 20)
    with sshd.Sshd.running() as server, tempfile.TemporaryDirectory() as folder:
        port = far_away(server.port, delay_ms / 1000) if delay_ms else server.port
        config = Path(folder, "config")
        config.write_text(
            f"HostName 127.0.0.1\nPort {port}\nUser {sshd.USER}\nIdentityAgent none\n"
            f"IdentityFile {server.key}\nUserKnownHostsFile {server.known_hosts}\n"
            "GlobalKnownHostsFile none\n"
        )
        local, back, remote = Path(folder, "a"), Path(folder, "b"), server.home / "a"
        local.write_bytes(content)
        # sftp waits for no disk, so neither do we.
        ours = [f"{ROOT}/build/release/bin/mortise", "cp", f"-osftp:config={config}"]
        ours += ["-osftp:durable=false", "-ofile:durable=false"]
        theirs = ["sftp", "-F", str(config), "-b-", "box"]
        for verb, ends, script, target in [
            ("put", [str(local), "sftp://box/~/a"], f"put {local} a", remote),
            ("get", ["sftp://box/~/a", str(back)], f"get a {back}", back),
        ]:
            mortise = seconds([*ours, *ends], "", target, content)
            sftp = seconds(theirs, script, target, content)
            print(f"{verb} {mib} MiB, {delay_ms} ms: ", end="")
            print(f"mortise {mortise:.2f} s, sftp {sftp:.2f} s, {sftp / mortise:.2f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
