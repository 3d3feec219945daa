"""Each room of the product can include only the rooms that it may depend on.

docs/architecture.md gives the arrows. These tests check them against the include paths
with which the build really compiles each file.
"""

import json
import re
import shlex
import unittest
from pathlib import Path

from programs import BUILD, ROOT, needs, run

SDK = ["c_api/include", "sdk/include"]
BASE = [*SDK, "sdk/base/include"]
KIT = [*SDK, "sdk/objects/include"]
HOST_API = ["host/include", "host/tooling"]
OPS = "host/ops/include"
ZIP = "sdk/base/zip/include"

# For each room, the folders outside it whose headers it may include. A file is in the
# room that has the longest match.
SEES = {
    "sdk/base": SDK,
    "sdk/src": [*BASE, "sdk/internal/include"],
    "sdk/objects": BASE,
    "host": [*BASE, "sdk/internal/include"],
    "host/ops": SDK,
    "host/api": [*BASE, "sdk/internal/include", "host/include"],
    "host/tooling": [*SDK, "host/include"],
    "plugins/bundle": [*BASE, ZIP],
    "plugins/parallel": ["c_api/include"],
    "plugins/reference": [*SDK, OPS],
    "plugins/sftp": SDK,
    **{f"plugins/{name}": BASE for name in ["cpu", "memory", "mpi", "opencl", "posix"]},
    # These are built as a vendor's store would be.
    "plugins/cloud": KIT,
    **{f"plugins/{name}": [*KIT, "plugins/cloud"] for name in ["azure", "gcs", "s3"]},
    "plugins/http": [*BASE, "sdk/objects"],
    "conformance": [*BASE, *HOST_API, OPS],
    "frontends/cli": [
        *BASE,
        *HOST_API,
        ZIP,
        "conformance/interface",
        "frontends/fuse/interface",
    ],
    "frontends/cli/templates": KIT,
    "frontends/fuse": [*BASE, "host/include"],
    "frontends/onnxruntime": [*BASE, *HOST_API, OPS],
    "frontends/python": ["c_api/include"],
    "frontends/tensorflow": [*BASE, *HOST_API],
    "examples": [*SDK, *HOST_API],
}

# One header of each folder that some room may not see, as it is included.
HEADERS = {
    "sdk/include": "mortise/sdk/status.h",
    "sdk/base/include": "base/descriptor.h",
    "sdk/internal/include": "internal/crossing.h",
    "sdk/objects": "calls/memory.h",
    "sdk/objects/include": "mortise/objects/bucket.h",
    "host": "layers/stack.h",
    "host/include": "mortise/host/uri.h",
    OPS: "ops/definitions.h",
    "plugins/cloud": "objects/bucket.h",
    "conformance": "runner/result.h",
}


def inside(path, folders):
    return any(path.is_relative_to(ROOT / folder) for folder in folders)


def room_of(source):
    return max((room for room in SEES if inside(source, [room])), key=len, default=None)


def is_product(path):
    others = ["tests", "bench", "build", BUILD]
    return path.is_relative_to(ROOT) and not inside(path, others)


def compilations():
    """Gives each distinct (room, compiler, include folders) of the build."""
    database = BUILD / "compile_commands.json"
    needs(database.exists(), "configure with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    found = set()
    for entry in json.loads(database.read_text()):
        sources = [entry["file"]]
        if "/Unity/" in entry["file"]:
            sources = re.findall(r'#include "(.+)"', Path(entry["file"]).read_text())
        words = shlex.split(entry["command"].replace("-isystem ", "-I"))
        folders = tuple(Path(word[2:]).resolve() for word in words if word[:2] == "-I")
        for source in (Path(source).resolve() for source in sources):
            if is_product(source):
                assert room_of(source), f"{source} is in no room; add its room to SEES"
                found.add((room_of(source), words[0], folders))
    return sorted(found)


class Arrows(unittest.TestCase):
    def test_no_include_path_leads_into_a_room_that_may_not_be_seen(self):
        for room, _, folders in compilations():
            with self.subTest(room):
                allowed = [room, *SEES[room]]
                wrong = [
                    folder
                    for folder in folders
                    if is_product(folder) and not inside(folder, allowed)
                ]
                self.assertEqual(wrong, [])

    def test_the_compiler_finds_only_the_headers_that_a_room_may_see(self):
        probe = "".join(
            f'#if __has_include("{header}")\n"{folder}"\n#endif\n'
            for folder, header in HEADERS.items()
        )
        found_by_any = set()
        for room, compiler, folders in compilations():
            flags = ["-E", "-P", "-xc", *(f"-I{folder}" for folder in folders)]
            output = run(compiler, *flags, "-", input=probe, cwd=BUILD)
            found = set(re.findall(r'"(.+)"', output))
            found_by_any |= found
            with self.subTest(room):
                allowed = [room, *SEES[room]]
                wrong = [each for each in found if not inside(ROOT / each, allowed)]
                self.assertEqual(wrong, [])
        # Otherwise a header that was renamed would pass for one that is hidden.
        built = {folder for _, _, folders in compilations() for folder in folders}
        self.assertEqual(
            found_by_any, {each for each in HEADERS if ROOT / each in built}
        )

    def test_the_kits_public_headers_include_only_what_a_vendor_has(self):
        allowed = re.compile(r'<[a-z_]+>|"(absl|mortise)/.*"')
        headers = list((ROOT / "sdk/objects/include").rglob("*.h"))
        self.assertTrue(headers)
        wrong = [
            f"{path}: {name}"
            for path in headers
            for name in re.findall(r"#\s*include\s*(\S+)", path.read_text())
            if not allowed.fullmatch(name)
        ]
        self.assertEqual(wrong, [])

    def test_no_include_climbs_out_of_its_folder(self):
        climbing = [
            f"{path}: {line}"
            for room in ["c_api", "sdk", *SEES]
            for path in (ROOT / room).rglob("*")
            if path.suffix in (".c", ".cc", ".h")
            for line in re.findall(r'#\s*include\s*["<].*\.\./.*', path.read_text())
        ]
        self.assertEqual(climbing, [])
