"""A contender of slow.py. Opening the file is not timed.

usage: slow_reader.py TASK FILE AMOUNT [OPTION=VALUE...]
"""

import random
import sys
from collections.abc import Callable
from typing import Any

import content
import mortise
from content import KIB, MIB
from contest import BUILD
from span import Span


def lines(file: Any, size: int) -> str:
    """The content has a line feed in every 256 bytes, on average."""
    offset = 0
    for line in file:
        if not content.matches(line, offset):
            return f"wrong bytes at {offset}"
        if (offset := offset + len(line)) >= size:
            break
    return f"{min(offset, size)} bytes"


def check(data: Any, offset: int) -> bool:
    view, step = memoryview(data), 512 * KIB
    parts: Any = (
        (view[at : at + step], offset + at) for at in range(0, len(view), step)
    )
    return all(content.matches(*part) for part in parts)


def pieces(file: Any, size: int, piece: int = MIB) -> str:
    buffer = bytearray(piece)
    for offset in range(0, size, piece):
        if file.readinto(buffer) != piece or not check(buffer, offset):
            return f"wrong bytes at {offset}"
    return f"{size} bytes"


def whole(file: Any, size: int) -> str:
    return pieces(file, size, size)


def scattered(file: Any, count: int) -> str:
    """Runs of one, two and three adjacent reads, then a stride and a step back."""
    draw, size = random.Random(1), 64 * KIB
    offsets: list[int] = []
    while len(offsets) < count:
        for steps in ([0], [0, 1], [0, 1, 2], [0, 2], [1, 0]):
            start = draw.randrange(60 * MIB)
            offsets += [start + step * size for step in steps]
    for offset in offsets[:count]:
        file.seek(offset)
        if file.read(size) != content.at(offset, size):
            return f"wrong bytes at {offset}"
    fetched = files.counters()["slow.bytes"] / (count * size)
    print(f"fetched {fetched:.2f} times what was asked")
    return f"{count} reads" if fetched <= 2 else f"fetched {fetched:.2f} times as much"


def small(file: Any, count: int) -> str:
    buffer, in_file = bytearray(4 * KIB), 16 * KIB
    for index in range(count):
        if index % in_file == 0:
            file.seek(0)
        file.readinto(buffer)
    right = check(buffer, (count - 1) % in_file * len(buffer))
    return f"{count} reads" if right else "wrong bytes"


TASKS: dict[str, Callable[[Any, int], str]] = {
    each.__name__: each for each in (lines, pieces, whole, scattered, small)
}

task, path, amount, *options = sys.argv[1:]
files = mortise.FileSystem(
    dict(option.split("=") for option in options), plugins=BUILD / "bench/slow.so"
)
with (
    files.open(
        f"slow://{path}",
        "rb",
        buffering=-1 if task == "lines" else 0,
        access="sequential" if task == "pieces" else None,
    ) as opened,
    Span() as span,
):
    value = TASKS[task](opened, int(amount))
span.report(value)
