"""A report says which plugin was checked, where, when, and how much of it."""

import hashlib
import json
import os
import platform
import re
import shutil
import socket
import unittest
from datetime import UTC, datetime
from xml.etree import ElementTree

from programs import TOOL, run, scratch
from reading_reports import ECCENTRIC, PLUGINS, TEST_PLUGINS, check, report

MEMORY = PLUGINS / "memory.so"
ONE_CASE = ("--scheme=mem", "--filter=stat/file")


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def other_build(folder):
    """A copy of the memory plugin that works alike, and has another hash."""
    copy = folder / "memory.so"
    copy.write_bytes(MEMORY.read_bytes() + b"another build")
    return copy


class Plugins(unittest.TestCase):
    def test_each_is_named_as_inspect_names_it(self):
        found = report("--scheme=mem", "--device=reference", "--filter=binary/one-*")
        described = json.loads(run(TOOL, "inspect", "--json", "mem", "reference"))
        self.assertEqual(len(found["plugins"]), 2)
        for plugin, expected in zip(found["plugins"], described):
            for name in ("id", "version", "summary", "abi_version", "path"):
                self.assertEqual(plugin[name], expected[name])
        hashes = [plugin["sha256"] for plugin in found["plugins"]]
        self.assertEqual(hashes, [sha256(MEMORY), sha256(PLUGINS / "reference.so")])

    def test_the_hash_is_of_the_file_that_was_loaded_however_it_was_found(self):
        folder = scratch()
        copy = other_build(folder)
        (folder / "link").symlink_to(copy)
        for isolate in ([], ["--isolate"]):
            for flags, variables in (
                ([f"--dso={folder}/link"], {}),
                ([], {"MORTISE_PLUGIN_PATH": folder}),
            ):
                with self.subTest(flags=flags + isolate):
                    found = report(*ONE_CASE, *flags, *isolate, **variables)
                    (plugin,) = found["plugins"]
                    self.assertEqual(plugin["path"], str(copy))
                    self.assertEqual(plugin["sha256"], sha256(copy))
                    self.assertEqual(found["run"]["isolate"], bool(isolate))

    def test_one_that_does_not_load_still_has_its_file_and_hash(self):
        file = TEST_PLUGINS / "no_read_at.so"
        found = report(f"--dso={file}", "--filter=binary/one-export", status=1)
        (plugin,) = found["plugins"]
        self.assertEqual((plugin["id"], plugin["sha256"]), (None, sha256(file)))
        self.assertTrue(found["run"]["partial"])

    def test_a_file_that_is_replaced_during_the_run_fails_it(self):
        plugin = shutil.copy(ECCENTRIC, scratch())
        shutil.copy(ECCENTRIC, f"{plugin}.new")
        flags = [f"--dso={plugin}", f"--root=eccentric://{scratch()}"]
        flags += ["-o", f"replace={plugin}", "--filter=size/65537"]
        found = report(*flags, status=1)
        self.assertEqual(found["cases"][-1]["name"], "eccentric.so/unchanged")
        self.assertEqual(found["cases"][-1]["outcome"], "fail")
        self.assertIsNone(found["plugins"][0]["sha256"])

    def test_what_it_offers_beside_the_subject_is_named(self):
        flags = (f"--dso={ECCENTRIC}", "--filter=binary/one-export")
        found = report(*flags, "--device=eccentric-npu")
        self.assertEqual(found["plugins"][0]["unchecked"], ["eccentric"])
        self.assertEqual(report(*ONE_CASE)["plugins"][0]["unchecked"], [])


class Circumstances(unittest.TestCase):
    def test_the_version_the_machine_and_the_date_in_utc(self):
        before = datetime.now(UTC).replace(microsecond=0)
        found = report(*ONE_CASE, TZ="XXX-13")
        self.assertTrue(found["date"].endswith("Z"))
        date = datetime.fromisoformat(found["date"])
        self.assertTrue(before <= date <= datetime.now(UTC), date)
        self.assertEqual(
            f"mortise {found['mortise_version']}\n", run(TOOL, "--version")
        )
        machine = found["machine"]
        self.assertEqual(machine["system"], f"Linux {platform.release()}")
        self.assertEqual(machine["architecture"], platform.machine())
        with open("/proc/cpuinfo") as file:
            if named := re.search(r"model name\s*: (.*\S)", file.read()):
                self.assertEqual(machine["processor"], named[1])
        self.assertIn(machine["cores"], range(1, os.cpu_count() + 1))
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self.assertTrue(1 << 27 < machine["memory_bytes"] <= memory)

    def test_a_partial_run_says_what_it_left_out(self):
        every_case = check("--scheme=mem", "--list").count("\n")
        found = report(*ONE_CASE, "--large")["run"]
        self.assertEqual(found["filters"], ["stat/file"])
        self.assertEqual(found["cases_left_out"], every_case - 1)
        self.assertTrue(found["partial"] and found["large"])
        text = check("--device=reference", "--filter=op/Abs", "--quick")
        self.assertRegex(text, r"partial: +--filter left out \d+ cases\n +--quick ")
        self.assertRegex(text, r"total: .*\(a partial run\)")

    def test_a_run_of_every_case_is_not_partial(self):
        hello = PLUGINS.parents[1] / "examples/hello_c.so"
        self.assertFalse(report(f"--dso={hello}", "--filter=*")["run"]["partial"])
        self.assertNotIn("partial", check(f"--dso={hello}"))

    def test_no_format_shows_a_secret(self):
        flags = [f"--dso={TEST_PLUGINS}/flat.so", "--filter=stat/file"]
        flags += ["--root=flat://me:hunter2@host/", "-o", "flat:markers=true"]
        flags += ["-o", "flat://me:hunter2@host:token=hunter2"]
        for form in ("text", "json", "junit", "html"):
            text = check(*flags, f"--format={form}")
            self.assertNotIn("hunter2", text)
            for shown in ("flat://me:(secret)@host/", "flat:markers=true", ":token="):
                self.assertIn(shown, text)

    def test_hooks_are_named_without_their_commands(self):
        flags = [f"--root={scratch()}", "--filter=stat/file"]
        flags += ["--hook=handles=echo hunter2"]
        self.assertEqual(report(*flags)["run"]["hooks"], ["handles"])
        for form in ("text", "junit", "html"):
            text = check(*flags, f"--format={form}")
            self.assertRegex(text, r'--hook=handles|hooks.0" value="handles"')
            self.assertNotIn("hunter2", text)

    def test_the_relay_is_named_and_so_is_its_part_in_speed(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = f"127.0.0.1:{server.getsockname()[1]}"
            flags = ["--root=mem://{relay}/", f"--relay={address}", "--speed"]
            found = report(*flags, "--filter=speed/stat/small")
        self.assertEqual(found["run"]["relay"], address)
        self.assertEqual(found["run"]["roots"], ["mem://{relay}/"])
        self.assertIn("through the relay", found["speed"]["mem"]["method"])

    def test_the_text_and_junit_have_the_same_facts(self):
        found = report(*ONE_CASE)
        plugin = found["plugins"][0]
        text = check(*ONE_CASE)
        xml = ElementTree.fromstring(check(*ONE_CASE, "--format=junit"))
        properties = xml.findall("testsuite/properties/property")
        values = {each.get("name"): each.get("value") for each in properties}
        for name, value in {
            "mortise_version": found["mortise_version"],
            "plugins.0.id": plugin["id"],
            "plugins.0.path": str(MEMORY),
            "plugins.0.sha256": sha256(MEMORY),
            "machine.system": found["machine"]["system"],
            "run.filters.0": "stat/file",
        }.items():
            self.assertEqual(values[name], value)
            self.assertIn(value, text)
        self.assertEqual(values["run.partial"], "true")
