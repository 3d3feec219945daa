"""What a benchmark is made of. `./dev bench` runs them, through run.py.

A group is a module of this folder that is named in run.py, and has one function:

    def rows(session: Session) -> Iterator[Row]:
        session.version("PyTorch", [python, "-c", "import torch; print(torch.__version__)"])
        yield Row(
            name="add",
            title="Add two scalars",
            unit="ns",
            work=1_000_000,
            ours=Contender("mortise", [BUILD / "bench/add_bench"], reports=True),
            peers=[Contender("PyTorch", [python, BENCH / "torch_add.py"], reports=True)],
            target=3,
        )

Each row is measured before the next is asked for, so a `with` block can hold a server
or files for some rows. What the group needs is built and installed by `dev`.

A contender is one process for each round, run offline (tests/support/offline.env) and
alone. It is timed from outside, unless it `reports`: then the last line of its output
that begins with `{` is a JSON object (span.py writes it for Python) with

    seconds   the span that it timed
    value     what it computed: a string, such as a digest, or a list of numbers
    cpu       optional: CPU seconds in that span, in place of the whole process's
    work      optional: how much it did, in place of the row's `work`

Every run's value must be the row's `expected`, or without one, the value of our first
run. Anything else ends the benchmark.
"""

import contextlib
import fnmatch
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import environ
from pathlib import Path

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
BUILD = ROOT / "build/release"
CACHE = Path(environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mortise"

Command = Sequence[str | int | Path]
Value = str | Sequence[float]


class Failure(Exception):
    """A contender failed, or gave a wrong result."""


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    env: Mapping[str, str] = field(default_factory=dict)
    # How it is tuned, for the tables. Of a row's peers with one name, the first has
    # the best setting known, and the others run only with --all-settings.
    setting: str = ""
    reports: bool = False
    # Untimed, around each run. `value` looks at what the run left, such as files. It
    # takes the place of a reported value; with neither, the value is the output.
    before: Callable[[], object] | None = None
    value: Callable[[], Value] | None = None
    # In place of the row's, as when ten times the work is set against the work.
    work: float | None = None
    expected: Value | None = None


@dataclass(frozen=True)
class Row:
    name: str  # Its full name, which filters match, is GROUP/NAME.
    title: str
    # "ns", "µs", "ms" and "s" show the time for one of `work`. Any other unit, such
    # as "MiB/s", shows `work` divided by the seconds.
    unit: str
    work: float
    ours: Contender
    peers: Sequence[Contender]
    # Our speed over the fastest peer's is at least this: "within 10%" is 1 / 1.1.
    target: float | None = None
    # Our time for one of `work` is at most this, in `unit`, whatever the peers take.
    time_target: float | None = None
    # Our CPU time for equal work, and our peak memory, over that peer's, are at most:
    cpu_target: float | None = None
    memory_target: float | None = None
    # The peer that those two are about, if it is not to be the fastest.
    cost_peer: str | None = None
    expected: Value | None = None
    # For numbers: relative, and absolute below 1.
    tolerance: float = 0
    # Untimed, once, and only if the row is to run.
    prepare: Callable[[], object] | None = None
    # The id of a process whose CPU time during each run is shown too.
    server: int | None = None


@dataclass
class Session:
    """One group's run."""

    group: str
    patterns: Sequence[str]
    # An empty folder on the disk of build/. It is removed, and `cleanup` is closed,
    # when the group ends.
    scratch: Path
    cleanup: contextlib.ExitStack
    versions: dict[str, str] = field(default_factory=dict)

    def wants(self, name: str) -> bool:
        """Whether a row is to run. One that is not may be yielded all the same."""
        return any(fnmatch.fnmatchcase(name, each + "*") for each in self.patterns)

    def version(self, name: str, command: Command) -> None:
        """Records the first dotted number that the command prints."""
        output = run(command)
        found = re.search(r"\d+(\.\d+)+", output)
        if not found:
            raise Failure(f"no version of {name} in: {output}")
        self.versions[name] = found[0]


def run(command: Command, env: Mapping[str, str] | None = None) -> str:
    """Runs an untimed step, and gives its output and then its diagnostics."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        env={**environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise Failure(f"{' '.join(words)} failed:\n{done.stderr[-3000:]}")
    return done.stdout + done.stderr
