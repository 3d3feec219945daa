"""The host's read-ahead, beside the same plugin without it.

The plugin is tests/support/plugins/slow.c: a revision 1 binary with only read_at,
whose every call sleeps. The contenders are tasks of slow_reader.py.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import content
from content import GIB, MIB
from contest import BENCH, BUILD, Contender, Row, Session

LINES = 8_000_000
# Without read-ahead a stream has one rate from its first read, so a part will do.
PART = 16


def rows(session: Session) -> Iterator[Row]:
    def file_of(size: int) -> Path:
        return session.scratch / str(size)

    def row(
        name: str,
        title: str,
        task: str,
        size: int,
        *options: str,
        part: int = 1,
        target: float | None = None,
        reads: int | None = None,
    ) -> Row:
        def contender(who: str, amount: int, *more: str) -> Contender:
            script = [sys.executable, "-B", str(BENCH / "slow_reader.py")]
            return Contender(
                who,
                [*script, task, file_of(size), reads or amount, *options, *more],
                env={"PYTHONPATH": str(BUILD / "python")},
                setting=" ".join(f"`{each}`" for each in (*options, *more)),
                reports=True,
                work=reads or amount / MIB,
                expected=f"{reads} reads" if reads else f"{amount} bytes",
            )

        return Row(
            name=name,
            title=title,
            unit="reads/s" if reads else "MiB/s",
            work=size / MIB,
            ours=contender("mortise", size),
            peers=[contender("without", size // part, "host_read_ahead_mib=0")],
            target=target,
            prepare=lambda: content.write_stream(file_of(size), size),
        )

    limited, serial = "mb_per_second=80", "serial=1"
    title = "Read 8 MB by lines"
    yield row("lines", title, "lines", LINES, part=PART, target=20)
    title += ", over one connection"
    yield row("one-connection", title, "lines", LINES, serial, limited, part=PART)
    title = "Read 1 GiB in the 1 MiB calls of `cat` and `cp`"
    yield row("pieces", title, "pieces", GIB, part=PART, target=20)
    title = "Read 128 MiB in one call"
    yield row("whole", title, "whole", 128 * MIB, limited)
    title = "Scattered reads of 64 KiB, over one connection"
    yield row(
        "scattered",
        title,
        "scattered",
        64 * MIB,
        serial,
        limited,
        reads=40,
        target=0.95,
    )
    title = "Read 4 KiB in order, with no delay"
    yield row("quick", title, "small", 64 * MIB, "delay_us=0", reads=300_000)
