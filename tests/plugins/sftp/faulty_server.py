"""OpenSSH's sftp-server, with the fault that the file `fault` beside this one names.

sshd runs it as its subsystem. A fault that ends the session happens once.
"""

import os
import struct
import subprocess
import sys
import threading
from pathlib import Path

HERE = Path(__file__).parent
FAULT = (HERE / "fault").read_text() if (HERE / "fault").exists() else ""
OPEN, READ, WRITE, RENAME, DATA, NAME, ATTRS = 3, 5, 6, 18, 103, 104, 105
server = subprocess.Popen(
    [HERE / "sftp-server", "-e", "-lINFO"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    stderr=(HERE / "requests").open("a"),
)
last_id = None


def text(data):
    return struct.pack(">I", len(data)) + data


def end():
    (HERE / "fault").unlink()
    server.kill()
    os._exit(0)


def edit_request(packet):
    global last_id
    renames = packet[0] == RENAME or b"posix-rename@" in packet[:30]
    if renames and FAULT == "rename is lost":
        end()
    if renames and FAULT == "reply to rename is lost":
        last_id = packet[1:5]
    if packet[0] == OPEN and FAULT == "open waits for a signal":
        (HERE / "signal").read_bytes()
    if packet[0] == WRITE and FAULT.startswith("writes fail as another appends to "):
        with open(FAULT.partition(" to ")[2], "ab") as file:
            file.write(b"theirs")
        return packet[:9] + b"\xff" * 4 + packet[13:]
    if packet[0] == READ and FAULT == "reads are short":
        size = min(struct.unpack(">I", packet[-4:])[0], 5000)
        return packet[:-4] + struct.pack(">I", size)
    return packet


def edit_reply(packet):
    kind, head = packet[0], packet[:5]
    if packet[1:5] == last_id:
        end()
    if kind == NAME and FAULT.startswith("name ") and b"victim" in packet:
        name = FAULT.removeprefix("name ").encode()
        return head + struct.pack(">I", 1) + text(name) + text(b"") + bytes(4)
    if kind == NAME and FAULT == "names come twice" and b"victim" in packet:
        count = struct.unpack(">I", packet[5:9])[0]
        return head + struct.pack(">I", 2 * count) + 2 * packet[9:]
    if kind == NAME and FAULT == "count is too large" and b"victim" in packet:
        return head + b"\xff" * 4 + packet[9:]
    if kind == ATTRS and FAULT == "size is negative":
        return packet[:9] + b"\xff" * 8 + packet[17:]
    if kind == DATA:
        return {
            "data is too long": head + text(packet[9:] + b"more"),
            "data is empty": head + text(b""),
            "data is cut short": packet[:-1],
            "id is wrong": packet[:1] + b"\xff" * 4 + packet[5:],
            "reads end early": b"\x65" + head[1:] + struct.pack(">I", 1) + bytes(8),
            "reads say OK": b"\x65" + head[1:] + bytes(12),
        }.get(FAULT, packet)
    return packet


def relay(source, sink, edit):
    while header := source.read(4):
        sink.write(text(edit(source.read(*struct.unpack(">I", header)))))
        sink.flush()
    server.kill()
    os._exit(0)


if FAULT == "shell prints a greeting":
    print("Welcome!", flush=True)
requests = (sys.stdin.buffer, server.stdin, edit_request)
threading.Thread(target=relay, args=requests).start()
relay(server.stdout, sys.stdout.buffer, edit_reply)
