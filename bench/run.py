"""Measures Mortise beside its peers. contest.py says how to add a row."""

import argparse
import contextlib
import importlib
import os
import platform
import re
import signal
import sys
import tempfile
from pathlib import Path

import chart
import tables
from contest import BENCH, ROOT, Failure, Session, run
from results import SAVED, Results
from rounds import measure

GROUPS = ("storage", "slow", "local", "devices", "models", "growth")
PAGE = ROOT / "docs/performance.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Measures Mortise beside its peers.",
        epilog="`./dev bench isolation`, `bundle` and `tensorflow` are programs apart.",
    )
    add = parser.add_argument
    add(
        "filters",
        nargs="*",
        metavar="GROUP[/ROW]",
        help=f"of {', '.join(GROUPS)}; ROW is how names begin, and may have a *",
    )
    add("--rounds", type=int, default=3, help="runs of each contender (default: 3)")
    add("--all-settings", action="store_true", help="try each peer's other settings")
    add(
        "--report",
        action="store_true",
        help="only write the saved results into docs/performance.md and its chart",
    )
    # For dev, which installs what those groups need.
    add("--print-groups", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds is at least 1")
    present = [each for each in GROUPS if (BENCH / f"{each}.py").exists()]
    arguments.patterns = {}
    for each in arguments.filters or present:
        group, _, pattern = each.partition("/")
        if group not in present:
            parser.error(f"{group} is none of the groups: {', '.join(present)}")
        arguments.patterns.setdefault(group, []).append(pattern)
    return arguments


def machine() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return {
        f"{model[1] if model else platform.machine()},": f"{cores} cores",
        "Linux": platform.release().partition("-")[0],
        "GCC": run(["g++", "-dumpfullversion"]).strip(),
    }


def run_group(session: Session, arguments: argparse.Namespace) -> list[str]:
    """Gives the names of the rows that missed a target."""
    names, measured, missed = [], 0, []
    rows = importlib.import_module(session.group).rows(session)
    for row in session.cleanup.enter_context(contextlib.closing(rows)):
        name = f"{session.group}/{row.name}"
        names.append(name)
        if not session.wants(row.name):
            continue
        result = measure(row, arguments.rounds, arguments.all_settings)
        print(tables.for_terminal(name, result), flush=True)
        measured += 1
        missed += [name] if result.misses else []
        if not arguments.all_settings:
            saved = Results.load()
            saved.rows[name] = result
            # In the group's order, whichever were measured first.
            saved.rows |= {
                one: saved.rows.pop(one) for one in names if one in saved.rows
            }
            saved.versions |= session.versions
            saved.save()
    if not measured:
        raise Failure(f"no row matches; there are: {' '.join(names)}")
    return missed


def write_report() -> None:
    """Replaces what is between `<!-- NAME -->` and `<!-- end -->` in the page."""
    saved = Results.load()
    if not saved.rows:
        raise Failure(f"nothing has been measured into {SAVED}")
    groups = {
        group: [row for name, row in saved.rows.items() if name.startswith(f"{group}/")]
        for group in GROUPS
    }
    groups = {group: rows for group, rows in groups.items() if rows}
    # These two speak for every group, so the results of only some leave them alone.
    whole = len(groups) == len(GROUPS)
    parts = {"versions": tables.versions(saved.versions)} if whole else {}
    for group, rows in groups.items():
        parts[group] = tables.summary(rows)
        parts[f"{group} details"] = tables.details(rows)
    text = PAGE.read_text()
    for name, part in parts.items():
        head, mark, rest = text.partition(f"<!-- {name} -->")
        if not mark or "<!-- end -->" not in rest:
            raise Failure(f"{PAGE} lacks <!-- {name} --> and its <!-- end -->")
        text = f"{head}{mark}\n{part}\n{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(text)
    if whole:
        PAGE.with_suffix(".svg").write_text(chart.draw(groups))
    else:
        print("The chart and the versions are as they were: they need every group.")


def main() -> None:
    arguments = parse_arguments()
    if arguments.print_groups:
        print(*([] if arguments.report else arguments.patterns))
        return
    if arguments.report:
        write_report()
        return
    sys.path.append(str(ROOT / "tests/plugins/cloud"))
    importlib.import_module("servers").go_offline()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    SAVED.parent.mkdir(exist_ok=True)
    versions, missed = machine(), []
    for group, patterns in arguments.patterns.items():
        with (
            tempfile.TemporaryDirectory(prefix="bench-", dir=SAVED.parent) as scratch,
            contextlib.ExitStack() as cleanup,
        ):
            session = Session(group, patterns, Path(scratch), cleanup, versions)
            missed += run_group(session, arguments)
    print(tables.versions(versions))
    print(f"MISSED: {' '.join(missed)}" if missed else "No target was missed.")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench: {failure}")
