"""The manual says what the product does. By the word after a block's fence:

sh            is run, with those before it on the page, in a folder of its own.
              A line that ends in "# Fails" must.
text          is in what those have printed.
diff          is applied there.
c, cpp, ...   is saved there, if its first line is a comment that names a file.
              Otherwise it is quoted from a file that other tests build and run.
shell         needs the reader's own bucket, hardware or root. Its flags are checked.
python        is run by tests/frontends/python, tensorflow, torch and onnxruntime.

A tutorial is followed as on a vendor's machine, which has the tarball and nothing else
of ours. The other pages also get a few files of the reader's own, and servers.
"""

import functools
import re
import shlex
import sys
import unittest
from pathlib import Path

import tables
from installed import elsewhere, folder, prefix, repository
from links import FENCED
from offers import options_by_offer
from programs import BUILD, ROOT, TOOL, needs, run, servers

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = [*sorted(ROOT.glob("docs/writing-*.md")), ROOT / "docs/shipping.md"]
QUOTED = [
    "tests/host/manual_test.cc",
    "examples/vendor_wheel/pyproject.toml",
    "examples/c_onnxruntime.c",
    "plugins/sftp/plugin.cc",
    "plugins/sftp/open_file.cc",
    "tests/sdk/connection_pool_test.cc",
]
RUN_ELSEWHERE = [
    "python.md",
    "tensorflow.md",
    "tensorflow-devices.md",
    "pytorch.md",
    "pytorch-compile.md",
    "onnxruntime.md",
    "README.md",
]
FILE_NAME = re.compile(r"(?:#|//) ([\w.]+\.\w+)\n")

# What the other pages take the reader to have.
SETTING = """set -e
mkdir -p checkpoint/tokenizer data src Pictures content
echo 1 | tee checkpoint/tokenizer/a data/a src/a Pictures/a >/dev/null
echo 'Hello from a plugin!' >content/hello.txt
cc prefix/share/mortise/examples/hello_plugin.c -o hello_c.so -shared -fPIC -Iprefix/include
"""

PATCH = """import sys, pathlib
path, old, new = pathlib.Path(sys.argv[1]), *sys.argv[2:]
assert path.read_text().count(old) == 1, old
path.write_text(path.read_text().replace(old, new))"""


def blocks(page, *languages):
    found = FENCED.findall(page.read_text())
    return [(kind, text) for kind, text in found if kind in languages or not languages]


def bare(text):
    return re.sub(r"\s|// .*|(?<=\.h):\d+", "", text)


def commands_for(kind, text):
    if kind == "sh":
        yield re.sub(r"(?m)^(.*?) +# Fails$", r"if \1; then exit 1; fi", text)
    elif kind == "diff":
        for path, lines in re.findall(r"(?m)^--- (.*)\n((?:[-+ ](?!-- ).*\n)+)", text):
            old, new = (re.findall(rf"(?m)^[{s} ](.*\n)", lines) for s in "-+")
            words = ["python3", "-c", PATCH, path, "".join(old), "".join(new)]
            yield shlex.join(words)
    elif named := FILE_NAME.match(text):
        if "/src/mortise" in text:
            text = text.replace("/src/mortise", str(repository()))
        yield f"printf %s {shlex.quote(text)} >{named[1]}"


def script_of(page):
    return "\n".join(line for block in blocks(page) for line in commands_for(*block))


@functools.cache
def help_of(*command):
    return run(*command, "--help")


class Code(unittest.TestCase):
    def assert_prints(self, page, output):
        for _, text in blocks(page, "text"):
            for line in text.splitlines():
                self.assertIn(bare(line), bare(output))

    def follow(self, page):
        script = (SETTING + script_of(page)).replace("my-bucket", "bucket")
        command = ["bash", "-c", script]
        if "s3://" in script:
            needs((servers.CACHE / "servers").exists(), "put micromamba on PATH")
            command = [sys.executable, servers.__file__, "minio", "gcs", "--", *command]
        if "mortise mount" in script:
            needs(Path("/dev/fuse").exists(), "load the module fuse")
        work = folder(page.name)
        # Through a link, since the shell would split pkg-config's answer at a space.
        (work / "prefix").symlink_to(prefix())
        places = {"HOME": work, "XDG_CACHE_HOME": servers.CACHE.parent}
        places["PKG_CONFIG_PATH"] = work / "prefix/lib/pkgconfig"
        # One page makes a test of each conformance case. A tenth of them shows that.
        places |= {"GTEST_TOTAL_SHARDS": 10, "GTEST_SHARD_INDEX": 0}
        self.assert_prints(page, run(*command, cwd=work, **places))

    def test_the_tutorials_need_only_the_tarball(self):
        for page in TUTORIALS:
            with self.subTest(page.name):
                self.assertTrue(blocks(page, "sh"))
                work = folder(f"following {page.stem}")
                self.assert_prints(page, elsewhere(script_of(page), work))

    def test_the_other_commands_work(self):
        for page in PAGES:
            if blocks(page, "sh") and page not in TUTORIALS:
                with self.subTest(page.name):
                    self.follow(page)

    def test_no_other_code_goes_untested(self):
        sources = bare("".join((ROOT / path).read_text() for path in QUOTED))
        for page in PAGES:
            for kind, text in blocks(page):
                with self.subTest(page.name, text=text):
                    if kind == "python":
                        self.assertIn(page.name, RUN_ELSEWHERE)
                    elif kind in ("text", "diff") or FILE_NAME.match(text):
                        self.assertTrue(blocks(page, "sh"))
                    elif kind not in ("", "sh", "shell"):
                        self.assertTrue(bare(text) in sources)

    def test_the_commands_that_are_not_run_have_real_flags(self):
        used = r"\b(mortise \w+|train) ([^#|\n]*)"
        for page in PAGES:
            for _, text in blocks(page, "shell"):
                for program, rest in re.findall(used, text):
                    name, *command = program.split()
                    binary = TOOL if name == "mortise" else BUILD / "examples/train"
                    known = re.findall(r"-[-\w]+", help_of(binary, *command))
                    for flag in re.findall(r"(?<!\S)--[-\w]+", rest):
                        self.assertIn(flag, known, page.name)


class Tables(unittest.TestCase):
    def test_those_made_from_the_code_are_current(self):
        for name, text in (
            ("options.md", tables.options_page()),
            ("rules.md", tables.rules_page()),
        ):
            (BUILD / name).write_text(text)
            with self.subTest(name):
                current = (ROOT / "docs" / name).read_text() == text
                self.assertTrue(current, f"cp {BUILD / name} docs/")

    def test_the_others_name_real_options_and_their_defaults(self):
        defaults = {}
        for options in options_by_offer().values():
            for option in options:
                defaults.setdefault(option["name"], set()).add(option["default"])
        checked = 0
        for page in PAGES:
            for rows in re.findall(
                r"(?m)^\| Option \|.*\n((?:\|.*\n)+)", page.read_text()
            ):
                for name, cell in re.findall(r"(?m)^\| `(\w+)` \|([^|]*)\|", rows):
                    self.assertIn(name, defaults, page.name)
                    if re.fullmatch(r" `?(\d+|true|false)`? ", cell):
                        self.assertIn(cell.strip(" `"), defaults[name], name)
                        checked += 1
        self.assertGreater(checked, 30)

    def test_every_slot_of_tensorflows_is_in_the_porting_table(self):
        header = (ROOT / "frontends/tensorflow/filesystem/abi.h").read_text()
        tables_in_c = "".join(re.findall(r"(?s)struct \w+Ops \{.*?\};", header))
        slots = set(re.findall(r"\(\*(\w+)\)|\w\* (\w+);", tables_in_c))
        self.assertGreater(len(slots), 33)
        page = (ROOT / "docs/porting-from-tensorflow.md").read_text()
        self.assertEqual([s for s in map("".join, slots) if f"`{s}`" not in page], [])
