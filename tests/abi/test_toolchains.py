"""Plugins from other compilers, in the host that GCC built."""

import json
import shutil
import unittest

from programs import BUILD, ROOT, TOOL, conformance, needs, run, scratch


class ClangAndItsLibrary(unittest.TestCase):
    def test_a_plugin_with_threads_and_exceptions_passes(self):
        folder = scratch()
        plugin = folder / "foreign.so"
        run(
            *["clang++", "-std=c++17", "-stdlib=libc++", "-shared", "-fPIC"],
            f"-Wl,-z,defs,--version-script={ROOT}/cmake/plugin.map",
            *[f"-I{ROOT}/c_api/include", ROOT / "tests/abi/foreign.cc", "-o", plugin],
        )
        libraries = json.loads(run(TOOL, "inspect", "--json", plugin))[0]["needs"]
        self.assertIn("libc++.so.1", libraries)
        self.assertNotIn("libstdc++.so.6", libraries)
        content = scratch()
        for name, count in (("ten", 10), ("many", 100_000)):
            (content / name).write_text("".join(f"{i}\n" for i in range(count)))
        report = conformance(f"--dso={plugin}", f"--expect={content}")
        self.assertGreater(report["summary"]["pass"], 20)
        missing = run(TOOL, "cat", f"--dso={plugin}", "foreign:///x", status=1)
        self.assertIn("key not found", missing)


class Rust(unittest.TestCase):
    def test_the_example_passes_all_that_revision_1_asks_of_memory(self):
        needs(shutil.which("cargo"), "install cargo")
        target = BUILD / "examples/rust"
        build = ["cargo", "build", "--release", "--frozen", f"--target-dir={target}"]
        run(*build, cwd=ROOT / "examples/rust")
        report = conformance(f"--dso={target}/release/librusty.so")
        self.assertGreater(report["summary"]["pass"], 320)
        unclaimed = (
            "shared attributes set-attributes directory-attributes keeps-checksums "
            "links copy-between old-versions buckets sign"
        )
        self.assertEqual(
            {case["message"] for case in report["cases"] if case["outcome"] == "skip"},
            {f"does not claim {name}" for name in unclaimed.split()}
            | {
                f"needs --hook={name}"
                for name in ("fill", "deny", "restart", "handles")
            }
            | {"needs --large", "needs --relay", "needs --spare-bucket"},
        )
