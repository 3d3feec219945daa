"""The C ABI on aarch64: under qemu-user, unless this machine is one."""

import platform
import shutil
import unittest

import record
from headers import c_facts
from programs import BUILD, ROOT, needs, run, scratch

TARGET = "aarch64-linux-gnu"
CC = f"{TARGET}-gcc"
NATIVE = platform.machine() == "aarch64"
EMULATOR = [] if NATIVE else ["qemu-aarch64", "-L", f"/usr/{TARGET}"]

TODAY = ROOT / "c_api/include"
V1 = ROOT / "tests/abi/v1"
LATER = BUILD / "tests/abi/later"
STUB = ROOT / "tests/support/host_stub.c"
TEMPLATE = ROOT / "frontends/cli/templates/filesystem.c"


def setUpModule():
    needs(
        all(map(shutil.which, [CC, *EMULATOR[:1]])),
        "install gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user",
    )


def facts(include):
    return c_facts(include, TARGET, EMULATOR)


def built(source, include, *flags):
    output = scratch() / source.stem
    run(CC, "-O1", f"-I{include}", source, "-o", output, *flags)
    return output


def plugin(source, include=TODAY):
    exports = f"-Wl,-z,defs,--version-script={ROOT}/cmake/plugin.map"
    return built(source, include, "-shared", "-fPIC", exports)


def drive(host, plugin, *more, status=0):
    exact = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    return run(*EMULATOR, host, plugin, "/", *more, status=status, **exact)


class Headers(unittest.TestCase):
    maxDiff = None

    def test_each_compiles_alone_and_without_padding(self):
        run(ROOT / "tests/c_api/compile_headers.sh", TODAY, TARGET)

    def test_every_recorded_offset_and_constant_holds(self):
        self.assertEqual(record.compare(record.recorded("c"), facts(TODAY))[0], [])

    def test_so_do_those_of_revision_1(self):
        frozen = facts(V1 / "include")
        self.assertGreater(len(frozen), 400)
        self.assertEqual(record.compare(frozen, record.recorded("c"))[0], [])

    def test_what_differs_only_there_is_noticed(self):
        include = shutil.copytree(TODAY, scratch() / "include")
        header = include / "mortise/op.h"
        # A plain char is signed on x86-64, and unsigned on aarch64.
        rank = "RANK ((char)-1 < 0 ? 16 : 32)"
        header.write_text(header.read_text().replace("RANK 16", rank))
        broken = record.compare(record.recorded("c"), facts(include))[0]
        self.assertIn("constant MORTISE_MAX_RANK = 16", broken)
        self.assertIn("struct mortise_output_type never grows from 136", broken)


class PluginsInC(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.stub = built(STUB, TODAY)
        cls.arena = plugin(ROOT / "tests/support/plugins/arena.c")
        cls.store = plugin(TEMPLATE)

    def test_the_stub_drives_those_of_each_revision(self):
        plugins = [self.arena, self.store, plugin(ROOT / "examples/devices/matmul.c")]
        for include in (V1 / "include", LATER):
            plugins += [
                plugin(V1 / f"{c}.c", include) for c in ("filesystem", "device")
            ]
        for each in plugins:
            self.assertIn("each released once", drive(self.stub, each))

    def test_a_host_of_revision_1_drives_todays(self):
        host = built(V1 / "bare_host.c", V1 / "include")
        self.assertIn("each released once", drive(host, self.arena))

    def test_the_stub_notices_what_is_not_released(self):
        self.assertIn("line", drive(self.stub, self.arena, "forget", status=1))

    def test_and_a_plugin_that_leaks_only_there(self):
        source = scratch() / "leaky.c"
        leak = (
            "#include <stdlib.h>\n#define free(p) ((char)-1 < 0 ? free(p) : (void)0)\n"
        )
        source.write_text(leak + TEMPLATE.read_text())
        self.assertIn("BytesInUse", drive(self.stub, plugin(source), status=1))
