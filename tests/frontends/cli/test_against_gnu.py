"""`mortise cp`, `mv` and `rm` beside GNU's, over every pair of kinds of path.

Each case makes the same files twice, runs one program on each set, and compares
the exit statuses and all that is left, with its modes and the times that were
carried. DIFFERENCES lists where we mean to differ.
"""

import ctypes
import itertools
import os
import random
import shutil
import stat
import subprocess
import tempfile
import unittest
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from programs import TOOL, needs, scratch

OTHER_VOLUME = Path("/dev/shm")
LONG_AGO = 500_000_000 * 10**9


def file(path, mode=0o644):
    path.write_text(f"the content of {path.parent.name}/{path.name}")
    path.chmod(mode)
    return path


def tree(path, *more):
    """`more` are kinds, of which the tree gets one each."""
    (path / "sub/empty").mkdir(parents=True)
    for name in ("a", "sub/b", "z"):
        file(path / name)
    (path / "z").chmod(0o4775)
    (path / "sub").chmod(0o750)
    (path / "sub/empty").chmod(0o1777)
    for kind in more:
        KINDS[kind](path / "sub/odd")
    return path


def read_only_directory(path):
    path.mkdir()
    file(path / "inside", 0o640)
    path.chmod(0o555)


def beside(path):
    return path.with_name(f"{path.name}.real")


# Each makes what it names at a path, and may give another spelling of the path.
KINDS = {
    "missing": lambda path: None,
    "below nothing": lambda path: f"{path}/below",
    "missing, with a slash": lambda path: f"{path}/",
    "file": file,
    "file, with a slash": lambda path: f"{file(path)}/",
    "below a file": lambda path: f"{file(path)}/below",
    "read-only file": lambda path: file(path, 0o444),
    "unreadable file": lambda path: file(path, 0o200),
    "file with two links": lambda path: path.hardlink_to(file(beside(path))),
    "empty directory": lambda path: path.mkdir(),
    "closed directory": lambda path: path.mkdir(0o000),
    "read-only directory": read_only_directory,
    "tree": tree,
    "tree, with a slash": lambda path: f"{tree(path)}/",
    "tree, with a dot": lambda path: f"{tree(path)}/.",
    "link to a file": lambda path: path.symlink_to(file(beside(path))),
    "link to a tree": lambda path: path.symlink_to(tree(beside(path))),
    "link to a tree, with a slash": lambda path: (
        path.symlink_to(tree(beside(path))) or f"{path}/"
    ),
    "dangling link": lambda path: path.symlink_to(beside(path)),
    "loop": lambda path: path.symlink_to(path),
    "socket": lambda path: os.mknod(path, stat.S_IFSOCK | 0o644),
}
ODD_TREES = {
    f"tree with a {kind}": lambda path, kind=kind: tree(path, kind)
    for kind in (
        "link to a file",
        "dangling link",
        "socket",
        "unreadable file",
        "read-only directory",
    )
}
SOURCES = KINDS | ODD_TREES


def holding(make):
    """A directory that has something under the name of the source."""

    def make_directory(path, source):
        path.mkdir()
        make(path / source.name, source)

    return make_directory


def alone(make):
    return lambda path, source: make(path)


def hard_link(path, source):
    os.link(source, path, follow_symlinks=False)


# These also get the path of the source. One that raises OSError cannot be made
# for that source, or on another volume.
TARGETS = {name: alone(make) for name, make in KINDS.items()} | {
    "the source": lambda path, source: source,
    "the source, respelt": lambda path, source: f"{source.parent}/./{source.name}",
    "the source's directory": lambda path, source: source.parent,
    "inside the source": lambda path, source: f"{source}/sub/new",
    "what the source leads to": lambda path, source: source.readlink(),
    "link to the source": lambda path, source: path.symlink_to(source),
    "link to the source's directory": lambda path, source: path.symlink_to(
        source.parent
    ),
    "hard link to the source": hard_link,
    "holding a hard link to the source": holding(hard_link),
    "holding a link to the source": holding(Path.symlink_to),
    **{
        f"holding a {kind}": holding(alone(KINDS[kind]))
        for kind in (
            "file",
            "empty directory",
            "tree",
            "link to a file",
            "link to a tree",
            "dangling link",
        )
    },
}


@dataclass(frozen=True)
class Case:
    command: str
    source: str
    target: str = ""
    two_volumes: bool = False

    def does(self, program, flag=""):
        name, _, flags = self.command.partition(" ")
        return name == program and flag in flags


@dataclass
class Result:
    failed: bool
    left: dict
    message: str


# Each is a reason, and a test of whether it explains how `ours` differs from
# `gnu`. `before` is what was there at the start.
DIFFERENCES = {}


def intended(reason):
    return lambda applies: DIFFERENCES.setdefault(reason, applies)


def refused(ours, before):
    return ours.failed and ours.left == before


def differing(ours, gnu):
    return {name for name, _ in ours.left.items() ^ gnu.left.items()}


@intended("A file is replaced in one step, so its other hard links keep the old bytes")
def _(case, before, gnu, ours):
    others = differing(ours, gnu)
    return (
        case.does("cp")
        and case.target == "file with two links"
        and ours.failed == gnu.failed
        and all(name.endswith("/target.real") for name in others)
        and all(ours.left[name] == before[name] for name in others)
    )


@intended("A copy into itself is refused at the start, and GNU's only partway")
def _(case, before, gnu, ours):
    return gnu.failed and "into itself" in ours.message and refused(ours, before)


@intended("No store need be able to make a socket, so a copy names it and goes on")
def _(case, before, gnu, ours):
    return (
        (case.does("cp", "r") or case.does("cp", "a"))
        and "socket" in case.source
        and ours.failed
        and all(gnu.left[name] == ("special",) for name in differing(ours, gnu))
    )


@intended("A copy that fails keeps the target, which GNU's may have removed first")
def _(case, before, gnu, ours):
    return (
        case.does("cp")
        and gnu.failed
        and refused(ours, before)
        and gnu.left.items() < before.items()
    )


@intended("Two hard links to one symlink are the same file, where GNU's does nothing")
def _(case, before, gnu, ours):
    return (
        case.does("cp")
        and "hard link to the source" in case.target
        and "the same file" in ours.message
        and gnu.left == ours.left == before
    )


@intended("`cp -a tree/. closed` fails too, but gives the directory its attributes")
def _(case, before, gnu, ours):
    return (
        case.does("cp", "a")
        and case.target == "closed directory"
        and gnu.failed
        and ours.failed
        and all(name.endswith("/target") for name in differing(ours, gnu))
    )


@intended("The ABI cannot make a socket, so only a rename can move one")
def _(case, before, gnu, ours):
    return (
        case.two_volumes
        and "socket" in case.source
        and "only a rename can move" in ours.message
        and refused(ours, before)
    )


@intended("A move that fails has removed nothing; what it has copied by then differs")
def _(case, before, gnu, ours):
    return (
        case.does("mv")
        and case.two_volumes
        and gnu.failed
        and ours.failed
        and before.items() <= ours.left.items()
    )


@intended("Between volumes, `mv -n` merges a tree, and so resumes an interrupted move")
def _(case, before, gnu, ours):
    def contents(left):
        return {value[:3] for value in left.values() if value[0] == "file"}

    return (
        case.does("mv", "n")
        and case.two_volumes
        and case.source.startswith(("tree", "empty directory", "read-only directory"))
        and case.target in ("holding a tree", "holding a empty directory")
        and contents(ours.left) == contents(before)
    )


@intended("With -n, GNU's skips any target that exists, and ours reports a mistake")
def _(case, before, gnu, ours):
    return "n" in case.command and gnu.left == before and refused(ours, before)


@intended("With -n, `file/` is skipped on two volumes, as GNU's skips it on one")
def _(case, before, gnu, ours):
    return (
        case.does("mv", "n")
        and case.target == "file, with a slash"
        and gnu.left == ours.left == before
    )


@intended("`rm -r link/` is refused, where GNU's empties the directory behind the link")
def _(case, before, gnu, ours):
    return (
        case.does("rm", "r")
        and case.source == "link to a tree, with a slash"
        and refused(ours, before)
    )


def own_time(path):
    """A time of long ago, in nanoseconds, that no other path is given."""
    return LONG_AGO + zlib.crc32(os.fsencode(path))


def age(root):
    for entry in sorted(os.scandir(root), key=os.fspath):
        os.utime(entry, ns=(own_time(entry),) * 2, follow_symlinks=False)
        if entry.is_dir(follow_symlinks=False) and entry.stat().st_mode & stat.S_IRUSR:
            age(entry)


def survey(root):
    """Describes all that is below a folder, which it then removes."""
    found = {}
    for entry in list(os.scandir(root)):
        status = entry.stat(follow_symlinks=False)
        mode, time = status.st_mode, status.st_mtime_ns
        carried = time < 2 * LONG_AGO and time != own_time(entry)
        attributes = oct(mode & 0o7777), time if carried else None
        if stat.S_ISLNK(mode):
            found[entry.path] = ("link", os.readlink(entry), *attributes)
        elif stat.S_ISDIR(mode):
            os.chmod(entry, 0o700)
            found |= {entry.path: ("directory", *attributes), **survey(entry.path)}
            os.rmdir(entry)
            continue
        elif stat.S_ISREG(mode):
            os.chmod(entry, 0o600)
            found[entry.path] = ("file", Path(entry).read_text(), *attributes)
            os.chmod(entry, mode)
        else:
            found[entry.path] = ("special",)
        os.unlink(entry)
    return found


def attempt(case, folders, program):
    """Runs a case with `program` before its words, or with None only sets it up.

    Gives None if there can be no such target.
    """
    here, there = folders[0] / "from", folders[case.two_volumes] / "to"
    here.mkdir()
    there.mkdir()
    ended = None
    try:
        source, target = here / "source", there / "target"
        operands = [SOURCES[case.source](source) or source]
        if case.target:
            try:
                operands.append(TARGETS[case.target](target, source) or target)
            except OSError:
                return None
        age(here)
        age(there)
        if program:
            ended = subprocess.run(
                [*program, *operands],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
    finally:
        left = survey(folders[0]) | survey(folders[1])
    assert not ended or ended.returncode in (0, 1), (case, ended)
    return Result(bool(ended and ended.returncode), left, ended and ended.stderr)


def judge(case, folders):
    """Gives "same", the reason for a difference, or an account of a wrong one."""
    words = case.command.split()
    # A store need not have links, so our recursive copy is GNU's with -L. Given a
    # link to a tree, that may copy its own output for long, and a slash does as well.
    if not case.does("cp", "r"):
        gnu = attempt(case, folders, words)
    elif case.source.startswith("link to a tree"):
        with_slash = replace(case, source="link to a tree, with a slash")
        gnu = attempt(with_slash, folders, words)
    else:
        gnu = attempt(case, folders, [*words, "-L"])
    if not gnu:
        return "impossible"
    ours = attempt(case, folders, [TOOL, *words, "-o", "file:durable=false"])
    if (ours.failed, ours.left) == (gnu.failed, gnu.left):
        return "same" if ours.message or not ours.failed else f"{case}: no message"
    before = attempt(case, folders, None).left
    for reason, applies in DIFFERENCES.items():
        if applies(case, before, gnu, ours):
            return reason
    changes = [
        f"{name}: {gnu.left.get(name)} and {ours.left.get(name)}"
        for name in sorted(differing(ours, gnu))
    ]
    return f"{case}: {gnu.message!r} and {ours.message!r}; {changes[:2]}"


def judge_all(cases, parents):
    # The programs that this process starts then obey modes, even as root.
    for capability in (1, 2, 3):  # DAC_OVERRIDE, DAC_READ_SEARCH and FOWNER.
        dropped = ctypes.CDLL(None).prctl(24, capability, 0, 0, 0) == 0
        assert dropped or os.geteuid() != 0
    os.umask(0o022)
    folders = [Path(tempfile.mkdtemp(dir=parent)) for parent in parents]
    try:
        return [judge(case, folders) for case in cases]
    finally:
        for folder in folders:
            shutil.rmtree(folder)


def pairs(*commands):
    return [
        Case(*each)
        for each in itertools.product(commands, SOURCES, TARGETS, (False, True))
    ]


class AgainstGnu(unittest.TestCase):
    maxDiff = None

    def test_every_difference_is_intended_and_every_intended_one_occurs(self):
        parents = scratch(), OTHER_VOLUME
        needs(
            len({parent.stat().st_dev for parent in parents}) == 2,
            f"needs TMPDIR on another volume than {OTHER_VOLUME}",
        )
        cases = pairs("cp -r", "mv")
        others = pairs("cp", "cp -a", "cp -p", "cp -P", "cp -rT", "cp -aT", "mv -T")
        others += pairs("cp -n", "cp -rn", "cp -an", "mv -n")
        cases += random.Random(1).sample(others, 4800)
        # The sample may miss the differences that few cases show.
        cases += [
            Case("cp -P", "socket", "file"),
            Case("cp -a", "dangling link", "hard link to the source"),
            Case("cp -a", "tree, with a dot", "closed directory"),
            Case("mv -n", "tree", "holding a tree", two_volumes=True),
            Case("mv -n", "tree", "file, with a slash", two_volumes=True),
        ]
        for command in ("rm", "rm -f", "rm -r", "rm -rf"):
            cases += [Case(command, source) for source in SOURCES]
        with ProcessPoolExecutor(2) as pool:
            halves = pool.map(judge_all, (cases[::2], cases[1::2]), [parents] * 2)
            verdicts = [verdict for half in halves for verdict in half]
        known = {"same", "impossible", *DIFFERENCES}
        wrong = [verdict for verdict in verdicts if verdict not in known]
        self.assertFalse(wrong[:20], f"{len(wrong)} in all; GNU's result is first")
        self.assertEqual(set(verdicts), known)
        self.assertGreater(verdicts.count("same"), len(cases) * 0.75)
