"""Runs a row's contenders in turn, and checks what each gives."""

import json
import math
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from contest import Contender, Failure, Row, Value
from results import Result, Sample, Series


def measure(row: Row, rounds: int, all_settings: bool) -> Result:
    contenders = [row.ours]
    for peer in row.peers:
        if all_settings or all(peer.name != each.name for each in contenders[1:]):
            contenders.append(peer)
    series = [Series(each.name, each.setting, []) for each in contenders]
    if row.prepare:
        row.prepare()
    agreed = row.expected
    racing = list(zip(contenders, series, strict=True))
    for turn in range(rounds):
        # Another goes first in each round, so that none always has the cold start.
        first = turn % len(racing)
        for contender, own in racing[first:] + racing[:first]:
            sample, value = _run_once(row, contender)
            agreed = agreed or value
            expected = contender.expected or agreed
            if not value or not _agree(value, expected, row.tolerance):
                raise Failure(
                    f"{row.name}: {contender.name} gave {value!r:.500}, "
                    f"not {expected or 'a value'!r:.500}"
                )
            own.samples.append(sample)
        racing[1:] = [
            each for each in racing[1:] if not _outrun(row, each[1], series[1:])
        ]
    return Result(
        title=row.title,
        unit=row.unit,
        target=row.target,
        cpu_target=row.cpu_target,
        memory_target=row.memory_target,
        cost_peer=row.cost_peer,
        series=series,
        time_target=row.time_target,
    )


def _outrun(row: Row, peer: Series, peers: list[Series]) -> bool:
    """Whether a peer is too slow to be the best, and takes too long to go on showing it."""
    return (
        peer.name != row.cost_peer
        and peer.samples[-1].seconds > 2
        and any(min(other.speeds) > 1.75 * max(peer.speeds) for other in peers)
    )


def _agree(value: Value, expected: Value, tolerance: float) -> bool:
    if isinstance(value, str) or isinstance(expected, str):
        return value == expected
    return len(value) == len(expected) and all(
        math.isclose(one, other, rel_tol=tolerance, abs_tol=tolerance)
        for one, other in zip(value, expected, strict=True)
    )


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_of(pid: int | None) -> float:
    if pid is None:
        return 0
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _run_once(row: Row, contender: Contender) -> tuple[Sample, Value]:
    if contender.before:
        contender.before()
    words = [str(word) for word in contender.command]
    # The output goes to files, so that nothing has to run beside the contender.
    with (
        tempfile.NamedTemporaryFile("w+") as peak,
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        server, cpu = _cpu_of(row.server), _cpu_of_children()
        start = time.perf_counter()
        # A child of this process would inherit its peak memory; one of time(1) does not.
        status = subprocess.call(
            ["time", "-f", "%M", "-o", peak.name, *words],
            env={**os.environ, **contender.env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        )
        seconds = time.perf_counter() - start
        server, cpu = _cpu_of(row.server) - server, _cpu_of_children() - cpu
        output.seek(0)
        errors.seek(0)
        if status != 0:
            raise Failure(f"{' '.join(words)} failed:\n{errors.read()[-3000:]}")
        text, peak_mib = output.read(), int(peak.read()) / 1024

    report = {}
    if contender.reports:
        lines = [line for line in text.splitlines() if line.startswith("{")]
        if not lines:
            raise Failure(f"{' '.join(words)} gave no report:\n{text[-3000:]}")
        report = json.loads(lines[-1])
        seconds, text = report["seconds"], ""
    sample = Sample(
        work=report.get("work", contender.work or row.work),
        seconds=seconds,
        cpu=report.get("cpu", cpu),
        peak_mib=peak_mib,
        server_cpu=server if row.server else None,
    )
    return sample, contender.value() if contender.value else report.get("value", text)
