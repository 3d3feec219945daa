"""New processes in which TensorFlow is already imported, which takes seconds.

One process imports it, uses none of it, and forks for each program. A program
has the tests' environment of that moment, and ends as any Python process does.
It finds `tf`, `gfile` and `pytest` defined.
"""

import contextlib
import gc
import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass


@dataclass
class Ended:
    status: int
    out: str
    err: str


class Processes(contextlib.AbstractContextManager):
    def __init__(self, folder):
        self.out, self.err = folder / "out", folder / "err"
        os.mkfifo(self.out)
        self.parent = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __exit__(self, *_):
        self.parent.communicate()

    def start(self, code, kill_at=None, **variables):
        """Runs code to its end, or until it prints a line that has `kill_at`."""
        environment = {**os.environ, "MORTISE_TF_SCHEMES": "", **variables}
        job = [textwrap.dedent(code), environment, str(self.out), str(self.err)]
        print(json.dumps(job), file=self.parent.stdin, flush=True)
        child = int(self.parent.stdout.readline())
        out = ""
        with self.out.open() as lines:
            for line in lines:
                out += line
                if kill_at and kill_at in line:
                    os.kill(child, signal.SIGKILL)
                    kill_at = None
        return Ended(int(self.parent.stdout.readline()), out, self.err.read_text())

    def run(self, code, **variables):
        """The same, for code that must succeed."""
        ended = self.start(code, **variables)
        assert ended.status == 0, ended.err
        return ended


def serve():
    import pytest
    import tensorflow as tf

    for line in sys.stdin:
        code, environment, out, err = json.loads(line)
        if child := os.fork():
            print(child, flush=True)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        signal.alarm(300)
        gc.freeze()  # Or else the exit takes a second to go through TensorFlow.
        os.dup2(os.open(out, os.O_WRONLY), 1)
        os.dup2(os.open(err, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        os.environ.clear()
        os.environ.update(environment)
        globals().update(pytest=pytest, tf=tf, gfile=tf.io.gfile)
        exec(code, globals())  # noqa: S102
        return


if __name__ == "__main__":
    serve()
