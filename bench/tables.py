"""Results as text: for the terminal, and as Markdown."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from results import PER_SECOND, Result, Series


def number(value: float) -> str:
    """Three digits, or all that are before the point."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def _spread(values: Sequence[float]) -> str:
    if len(values) == 1:
        return "one run"
    return f"{number(min(values))} to {number(max(values))}"


def _figures(result: Result, series: Series) -> list[float]:
    if result.unit in PER_SECOND:
        return [PER_SECOND[result.unit] / speed for speed in series.speeds]
    return series.speeds


def _figure(result: Result, series: Series) -> str:
    return f"{number(median(_figures(result, series)))} {result.unit}"


def _costs(series: Series) -> list[str]:
    server = [each.server_cpu for each in series.samples if each.server_cpu is not None]
    return [
        f"{number(median(each.cpu for each in series.samples))} s",
        f"{series.peak_mib:,.0f} MiB",
        f"{median(server):.2f} s" if server else "",
    ]


def _targets(result: Result) -> str:
    parts = [f"{result.target:.3g}x"] if result.target else []
    if result.time_target:
        parts.append(f"{result.time_target:.3g} {result.unit}")
    if result.cpu_target:
        whose = f" of {result.cost_peer}'s" if result.cost_peer else ""
        parts.append(f"CPU {result.cpu_target:.3g}x{whose}")
    if result.memory_target:
        parts.append(f"memory {result.memory_target:.3g}x")
    return ", ".join(parts)


def _ratios(result: Result) -> str:
    text = f"{number(result.ratio)}x ({_spread(result.ratios)})"
    if result.cpu_target or result.ours.samples[0].server_cpu is not None:
        text += f", CPU {result.cpu_ratio:.2f}x"
    if result.memory_target:
        text += f", memory {result.memory_ratio:.2f}x"
    return text


def _verdict(result: Result) -> str:
    if result.misses:
        return f"MISSED ({', '.join(result.misses)})"
    return "met" if _targets(result) else ""


def for_terminal(name: str, result: Result) -> str:
    lines = [f"{name}: {result.title}"]
    for each in result.series:
        cpu, peak, server = _costs(each)
        lines.append(
            f"  {each.name:<14}{_figure(result, each):>18}"
            f"  {f'({_spread(_figures(result, each))})':<22}CPU {cpu:>8}  peak {peak:>9}"
            + (f"  server {server:>7}" if server else "")
            + f"  {each.setting}".rstrip()
        )
    last = f"  against {result.best.name}: {_ratios(result)}"
    if _targets(result):
        last += f"; target {_targets(result)}: {_verdict(result)}"
    return "\n".join([*lines, last, ""])


def _markdown(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Leaves out the columns that are empty."""
    columns = [each for each in zip(heads, *rows, strict=True) if any(each[1:])]
    lines = [f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)]
    return "\n".join([*lines[:1], "|---" * len(columns) + "|", *lines[1:]])


def summary(results: Iterable[Result]) -> str:
    return _markdown(
        ["Work", "Mortise", "Against", "Ratio", "Target", ""],
        (
            [
                result.title,
                _figure(result, result.ours),
                f"{result.best.name}, {_figure(result, result.best)}",
                _ratios(result),
                _targets(result),
                _verdict(result).replace("MISSED", "**missed**"),
            ]
            for result in results
        ),
    )


def details(results: Iterable[Result]) -> str:
    return _markdown(
        ["Work", "Who", "Median", "Range", "CPU", "Memory", "Server's CPU", "Setting"],
        (
            [
                result.title if each is result.ours else "",
                each.name,
                _figure(result, each),
                _spread(_figures(result, each)),
                *_costs(each),
                each.setting,
            ]
            for result in results
            for each in result.series
        ),
    )


def versions(known: dict[str, str]) -> str:
    return "; ".join(f"{name} {version}" for name, version in known.items()) + "."
