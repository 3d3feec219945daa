"""The conformance suite, for a vendor's own tests."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._host import Path, Value, paths_of, settings_of
from ._installation import TOOL, plugin_path

_WRONG_USAGE = 2
_MOST_SHOWN = 20
_FIELDS = ("rule", "step", "expected", "actual", "output", "rerun")


def _describe(report: dict[str, Any]) -> str:
    failed = [c for c in report["cases"] if c["outcome"] not in ("pass", "skip")]
    lines = [", ".join(f"{n} {outcome}" for outcome, n in report["summary"].items())]
    for case in failed[:_MOST_SHOWN]:
        lines.append(f"{case['outcome'].upper()} {case['name']}: {case['message']}")
        lines += (f"  {field}: {case[field]}" for field in _FIELDS if case.get(field))
    return "\n".join(lines)


def check(
    dso: Path | Iterable[Path] = (),
    *,
    scheme: str | Iterable[str] = (),
    device: str | Iterable[str] = (),
    root: Path | Iterable[Path] = (),
    spare_bucket: str | Iterable[str] = (),
    relay: str | None = None,
    hooks: Mapping[str, str] | None = None,
    filter: str | Iterable[str] = (),
    require: str | Iterable[str] = (),
    expect: Path | None = None,
    options: Mapping[str, Value] | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    isolate: bool = False,
    large: bool = False,
    quick: bool = False,
    speed: bool = False,
) -> dict[str, Any]:
    """Runs `mortise check` with the flags of these names, and gives its JSON report.

    `options` and `hooks` map each name to its value or its shell command.

    Unless the plugin passes, it raises an AssertionError that names the cases that
    failed and has the report as `report`. Wrong usage is a ValueError.
    """
    import json
    import subprocess

    __tracebackhide__ = True  # pytest then points at the caller.
    repeated = {
        "dso": dso,
        "scheme": scheme,
        "device": device,
        "root": root,
        "spare-bucket": spare_bucket,
        "hook": ["=".join(pair) for pair in (hooks or {}).items()],
        "filter": filter,
        "require": require,
        "option": ["=".join(pair) for pair in settings_of(options or {}).options],
    }
    single = {
        "expect": expect,
        "relay": relay,
        "seed": seed,
        "jobs": jobs,
        "timeout": timeout,
    }
    flags = [
        f"--{n}={each}" for n, given in repeated.items() for each in paths_of(given)
    ]
    flags += (
        f"--{name}={value}" for name, value in single.items() if value is not None
    )
    switches = {"isolate": isolate, "large": large, "quick": quick, "speed": speed}
    flags += (f"--{name}" for name, on in switches.items() if on)
    path = plugin_path(os.environ.get("MORTISE_PLUGIN_PATH"))
    ended = subprocess.run(
        [TOOL, "check", "--format=json", *flags],
        env=os.environ | {"MORTISE_PLUGIN_PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if ended.returncode == _WRONG_USAGE:
        raise ValueError(ended.stderr.strip())
    if ended.returncode < 0 or not ended.stdout:
        raise AssertionError(ended.stderr.strip() or f"status {ended.returncode}")
    report: dict[str, Any] = json.loads(ended.stdout)
    if ended.returncode:
        failure = AssertionError(f"{_describe(report)}\n{ended.stderr}".strip())
        vars(failure)["report"] = report
        raise failure
    return report
