"""The ways in which a program can end a write, against the built-in open().

Each program runs once with either function as `open`, and replaces the file at `path`.
"""

import bz2
import random
import subprocess
import sys

import mortise
import pytest

OLD = b"old"
# It is longer than any buffer, and ends in a short piece that stays in one.
TEXT = random.Random(1).randbytes(50_000).hex() + "end"
START = """
import atexit, bz2, gc, io, json, logging, multiprocessing, os, pickle, random
import signal, sys, threading
path, text = sys.argv[1], random.Random(1).randbytes(50_000).hex() + "end"
if sys.argv[2] == "ours":
    from mortise import open
def fill(file):
    for part in text[:-3], text[-3:]:
        file.write(part if isinstance(file, io.TextIOBase) else part.encode())
    return file
def fail(*_):
    raise KeyError("on purpose")
def in_worker(target, method="fork"):
    worker = multiprocessing.get_context(method).Process(target=target)
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)
def in_daemon(target):
    done = threading.Event()
    def run():
        file = target()
        done.set()
        threading.Event().wait()
    threading.Thread(target=run, daemon=True).start()
    done.wait()
"""

# These leave the whole text, from either function.
STORED = {
    "close": "fill(open(path, 'w')).close()",
    "with": "with open(path, 'w') as f: fill(f)",
    "dropped": "fill(open(path, 'w')); os._exit(0)",
    "dropped binary": "fill(open(path, 'wb')); os._exit(0)",
    "dropped raw": "fill(open(path, 'wb', 0)); os._exit(0)",
    "dropped with a wrapper": "fill(io.TextIOWrapper(open(path, 'wb'))); os._exit(0)",
    "dropped by an error that is caught": """
try: fill(open(path, 'w')).write(fail())
except KeyError as error: pickle.dumps(error)
os._exit(0)""",
    "detached": """
binary = open(path, 'w').detach()
raw = binary.detach()
del binary
fill(raw).close()""",
    "left open": "f = fill(open(path, 'w'))",
    "left open at sys.exit(1)": "f = fill(open(path, 'w')); sys.exit(1)",
    "as standard output": "sys.stdout = open(path, 'w'); print(text, end='')",
    "as the log": """
logging.basicConfig(stream=open(path, 'w'), format='%(message)s')
logging.root.handlers[0].terminator = ''
logging.error(text)""",
    "sys.exit() in a with": "with open(path, 'w') as f: fill(f); sys.exit()",
    "sys.exit(0) in a with": "with open(path, 'w') as f: fill(f); sys.exit(0)",
    "sys.exit(0) in a wrapper's with": """
with io.TextIOWrapper(open(path, 'wb')) as f: fill(f); sys.exit(0)""",
    "a generator that is closed": """
def lines():
    with open(path, 'w') as f: yield fill(f)
next(lines()); os._exit(0)""",
    "closed by the program after an error": """
f = open(path, 'w')
try: fill(f); fail()
finally: f.close()""",
    "closed by the program's own context manager": """
class Report:
    def __enter__(self): self.file = open(path, 'w')
    def __exit__(self, *_): fill(self.file).close()
with Report(): fail()""",
    "an error that an ExitStack suppresses": """
import contextlib
with contextlib.ExitStack() as stack:
    fill(stack.enter_context(io.TextIOWrapper(open(path, 'wb'))))
    stack.enter_context(contextlib.suppress(KeyError))
    fail()""",
    "written by an exit handler": "f = open(path, 'w'); atexit.register(fill, f)",
    "a report of an uncaught error": """
atexit.register(lambda: fill(open(path, 'w')) and None); fail()""",
    "closed by an exit handler after an uncaught error": """
atexit.register(fill(open(path, 'w')).close); fail()""",
    "left open after an error at a prompt": """
import code
code.InteractiveInterpreter().runsource('1 / 0')
f = fill(open(path, 'w'))""",
    "by a thread that outlives the main one": """
f = open(path, 'w')
threading.Thread(target=lambda: [threading.main_thread().join(), fill(f)]).start()""",
    "flushed by a daemon thread": """
in_daemon(lambda: [f := fill(open(path, 'w')), f.flush()])""",
    "a forked child exits in the with": """
with open(path, 'w') as f:
    fill(f).flush()
    if not os.fork(): sys.exit(0)
    assert os.wait()[1] == 0""",
    "a forked child exits with it open": """
f = fill(open(path, 'w')); f.flush()
if not os.fork(): sys.exit(0)
assert os.wait()[1] == 0""",
    "dropped by a worker": "in_worker(lambda: fill(open(path, 'w')) and None)",
    "flushed by a worker": """
def work():
    global f
    f = fill(open(path, 'w')); f.flush()
in_worker(work)""",
}

# The built-in may lose what is in its buffers here. Ours stores the whole text.
STORED_BY_OURS = {
    "in a cycle": """
cycle = [fill(open(path, 'w'))]; cycle.append(cycle)
del cycle; gc.collect(); os._exit(0)""",
    "held by a daemon thread": "in_daemon(lambda: fill(open(path, 'w')))",
    "left open by a worker": """
def work():
    global f
    f = fill(open(path, 'w'))
in_worker(work)""",
    "written by a finalizer in a cycle": """
class Owner:
    def __del__(self): fill(self.file)
file = open(path, 'w'); owner = Owner(); owner.file, owner.cycle = file, owner
del file, owner; gc.collect(); os._exit(0)""",
}

# A compressor writes its last bytes only when it is dropped, whenever that is.
COMPRESSED = {
    "dropped": "fill(bz2.open(open(path, 'wb'), 'wb')); os._exit(0)",
    "left open": "f = fill(bz2.open(open(path, 'wb'), 'wb'))",
}

# The built-in has emptied the file by now, and leaves what it got of the new text. A
# real failure is meant to leave the old file. The value says whether that is printed,
# which it is when no `with` block or call has shown the program where the write ends.
ABANDONED = {
    "an error in a with": ("with open(path, 'w') as f: fill(f); fail()", False),
    "an error in a wrapper's with": (
        "with open(path, 'wb') as b, io.TextIOWrapper(b) as f: fill(f); fail()",
        False,
    ),
    "an error in the with of a wrapper that does not close it": (
        "with bz2.open(open(path, 'wb'), 'wb') as f: fill(f); fail()",
        False,
    ),
    "sys.exit(1) in a with": ("with open(path, 'w') as f: fill(f); sys.exit(1)", False),
    "sys.exit with a message in a with": (
        "with open(path, 'w') as f: fill(f); sys.exit('no')",
        False,
    ),
    "Ctrl-C in a with": (
        "with open(path, 'w') as f: fill(f); signal.raise_signal(signal.SIGINT)",
        False,
    ),
    "Ctrl-C": ("f = fill(open(path, 'w')); signal.raise_signal(signal.SIGINT)", True),
    "an uncaught error": ("f = fill(open(path, 'w')); fail()", True),
    "an uncaught error in a function": (
        "json.dump([text, fail], open(path, 'w'))",
        True,
    ),
    "an uncaught error that drops the file": ("open(path, 'w').write(fail())", True),
    "an uncaught error with a wrapper open": (
        "f = fill(io.TextIOWrapper(open(path, 'wb'))); fail()",
        True,
    ),
    "an uncaught error with a generator waiting": (
        """
def lines():
    with open(path, 'w') as f: yield fill(f)
waiting = lines(); next(waiting); fail()""",
        True,
    ),
    "an uncaught error beside a daemon thread": (
        "in_daemon(lambda: fill(open(path, 'w'))); fail()",
        True,
    ),
    "a worker's error": ("in_worker(lambda: fail(fill(open(path, 'w'))))", True),
    "a worker's error that drops the file": (
        "in_worker(lambda: open(path, 'w').write(fail()))",
        True,
    ),
    # No code runs after these, as after any fatal signal.
    "os._exit": ("f = fill(open(path, 'w')); f.flush(); os._exit(0)", False),
    "a kill": ("f = fill(open(path, 'w')); signal.raise_signal(signal.SIGTERM)", False),
}


def run(program, uri, whose="ours"):
    """Gives the exit status, the file's content and the standard error."""
    mortise.write_bytes(uri, OLD)
    command = [sys.executable, "-S", "-c", START + program, uri, whose]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, mortise.read_bytes(uri), done.stderr


@pytest.mark.parametrize("name", STORED)
def test_a_file_is_stored_as_by_the_built_in(tmp_path, name):
    theirs = run(STORED[name], tmp_path / "f", "theirs")
    ours = run(STORED[name], tmp_path / "f")
    assert ours == theirs and ours[1] == TEXT.encode()


@pytest.mark.parametrize("name", STORED_BY_OURS)
def test_a_file_is_stored_whole_where_the_built_in_may_lose_its_end(tmp_path, name):
    assert run(STORED_BY_OURS[name], tmp_path / "f") == (0, TEXT.encode(), "")


@pytest.mark.parametrize("name", COMPRESSED)
def test_a_compressor_that_is_never_closed_ends_its_stream(tmp_path, name):
    status, content, errors = run(COMPRESSED[name], tmp_path / "f")
    assert (status, errors, bz2.decompress(content)) == (0, "", TEXT.encode())


@pytest.mark.parametrize("name", ABANDONED)
def test_a_failure_leaves_the_old_file_unlike_the_built_in(tmp_path, name):
    program, says_so = ABANDONED[name]
    their_status, their_content, _ = run(program, tmp_path / "f", "theirs")
    status, content, errors = run(program, tmp_path / "f")
    assert their_content != OLD and (status, content) == (their_status, OLD)
    assert errors.count("has not been stored") == says_so
    assert "Exception ignored" not in errors and mortise.listdir(tmp_path) == ["f"]


@pytest.mark.parametrize("program", [STORED["as the log"], *STORED_BY_OURS.values()])
def test_an_object_store_is_still_reached_as_the_program_ends(s3, program):
    assert run(program, f"{s3}/f") == (0, TEXT.encode(), "")


@pytest.mark.parametrize("fails", [False, True])
def test_a_spawned_worker_stores_unless_it_fails(tmp_path, fails):
    (tmp_path / "main.py").write_text(f"""{START}
def work():
    global f
    f = fill(io.TextIOWrapper(open(path, 'wb')))
    assert not {fails}
if __name__ == '__main__': in_worker(work, 'spawn')""")
    program = f"import runpy; runpy.run_path('{tmp_path}/main.py', None, '__main__')"
    status, content, _ = run(program, tmp_path / "f")
    assert status == fails
    assert content == (OLD if fails else TEXT.encode())


def test_a_failed_attempt_that_is_dropped_late_does_not_replace_a_good_one(tmp_path):
    program = """
def attempt():
    file = open(path, 'w'); file.write('half'); file.flush(); fail()
try: attempt()
except KeyError as error: kept = error
with open(path, 'w') as f: fill(f)
del kept"""
    assert run(program, tmp_path / "f", "theirs") == (0, TEXT.encode(), "")
    status, content, errors = run(program, tmp_path / "f")
    assert (status, content) == (0, TEXT.encode()) and "a later write" in errors


def test_files_that_only_share_a_relative_name_are_both_stored(tmp_path, monkeypatch):
    files = []
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        files.append(mortise.open("f", "w"))
        files[-1].write(name)
    while files:
        files.pop()
    assert [(tmp_path / name / "f").read_text() for name in "ab"] == ["a", "b"]


@pytest.mark.parametrize("operation", ["write", "commit"])
@pytest.mark.parametrize(
    "program",
    [
        "open(path, 'w').write('x')",
        "io.TextIOWrapper(open(path, 'wb')).write('x')",
        "in_daemon(lambda: [f := open(path, 'w'), f.write('x')])",
    ],
)
def test_a_dropped_file_that_cannot_be_stored_says_so(tmp_path, operation, program):
    faulty = f"""
import mortise
open = mortise.FileSystem(fault_rate=1, fault_operations={operation!r}).open
"""
    _, content, errors = run(faulty + program, tmp_path / "f")
    assert content == OLD
    assert errors.count(f"'{tmp_path}/f' has not been stored: ") == 1
