"""What the tests that need only Python's standard library share.

Importing this takes the process offline. MORTISE_BUILD names the build folder.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MORTISE_BUILD") or ROOT / "build/release").resolve()
TOOL = BUILD / "bin/mortise"

sys.path.insert(0, str(ROOT / "tests/plugins/cloud"))

import servers

servers.go_offline()
for name in [name for name in os.environ if name.startswith("MORTISE_")]:
    del os.environ[name]


def run(*command, cwd=None, status=0, input=None, **variables):
    """Gives the standard output, and then the diagnostics if it is to fail.

    With a `status` of None, any will do.
    """
    words = [str(word) for word in command]
    ended = subprocess.run(
        words,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        input=input or "",
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    both = ended.stdout + ended.stderr
    as_expected = status in (None, ended.returncode)
    assert as_expected, f"{words}: {ended.returncode}\n{both[-6000:]}"
    return both if status else ended.stdout


def scratch():
    """A folder that lasts until the module's tests have ended."""
    folder = Path(tempfile.mkdtemp(prefix="mortise-")).resolve()
    unittest.addModuleCleanup(shutil.rmtree, folder)
    return folder


def needs(condition, remedy):
    if not condition:
        raise (AssertionError if os.environ.get("CI") else unittest.SkipTest)(remedy)


def conformance(*flags):
    """The report of a run that has passed."""
    report = json.loads(run(TOOL, "check", "--format=json", *flags, status=None))
    wrong = [
        case for case in report["cases"] if case["outcome"] not in ("pass", "skip")
    ]
    assert report["summary"]["pass"] and not wrong, wrong
    return report


def commit_working_tree(repository):
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}"]
    run("git", "init", "--quiet", "--bare", "--initial-branch=main", repository)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-qm.", cwd=ROOT)
