"""A vendor's tarball and wheel work on a machine that lacks the vendor's libraries."""

import functools
import re
import shlex
import shutil
import unittest
from pathlib import Path

from installed import build, elsewhere, folder, libraries_of, prefix
from programs import BUILD, needs, run

# Every vendor has the same client library, over its own version of libwire.
WIRE = 'const char* wire_maker(void) { return "%s"; }'
CLIENT = """const char* wire_maker(void);
const char* client_maker(void) { return wire_maker(); }"""
# Added to a plugin, this tells which libwire it was given. It also uses two real
# libraries: zlib, and libssh, which needs Kerberos's in turn.
WITNESS = """#include <libssh/libssh.h>
#include <stdio.h>
#include <zlib.h>
#ifdef __cplusplus
extern "C"
#endif
const char* client_maker(void);
__attribute__((constructor)) static void Tell(void) {
  ssh_free(ssh_new());
  zlibVersion();
  printf("%s has the wire of %%s\\n", client_maker());
  fflush(stdout);
}
"""
VENDORS = {"tape": "c", "disc+2.x": "cpp"}
EACH_HAS_ITS_OWN = {f"{name} has the wire of {name}" for name in VENDORS}


def make_client(lib, maker):
    """Neither library says where the other is, and libwire's symbols have a version."""
    lib.mkdir()
    for name, source, more in (
        ("wire", WIRE % maker, ["-Wl,--default-symver"]),
        ("client", CLIENT, [f"-L{lib}", "-lwire"]),
    ):
        file = lib / f"lib{name}.so.1.2"
        flags = ["-shared", "-fPIC", f"-Wl,-soname,lib{name}.so.1", *more]
        run("cc", "-xc", "-", "-o", file, *flags, input=source)
        for link in (f"lib{name}.so", f"lib{name}.so.1"):
            (lib / link).symlink_to(file.name)


def new_project(home, name, language):
    """What `mortise new` writes, with a client library that lies in home/lib."""
    prefix()
    run("mortise", "new", "filesystem", name, f"--lang={language}", cwd=home)
    make_client(home / "lib", name)
    project = home / name
    witness = "witness.c" if language == "c" else "witness.cc"
    (project / witness).write_text(WITNESS % name)
    with (project / "CMakeLists.txt").open("a") as lists:
        lists.write(f"""target_sources(plugin PRIVATE {witness})
            target_link_libraries(plugin PRIVATE "{home}/lib/libclient.so" ssh z)
            """)
    return project


def wires(output):
    return set(re.findall(r"(?m)^\S+ has the wire of .*", output))


@functools.cache
def shipped():
    """A folder with all that the vendors' tarballs hold. Their own machines are gone."""
    plugins = folder("shipped")
    for name, language in VENDORS.items():
        home = folder(f"vendor of {name}")
        project = new_project(home, name, language)
        build(project)
        run("cmake", "--build", "build", "--target", "package", cwd=project)
        (tarball,) = project.glob("build/*.tar.gz")
        run("tar", "xf", tarball, "--strip-components=3", cwd=plugins)
        shutil.rmtree(home)
    return plugins


def originals():
    """The system's own files of the libraries that the plugins must carry."""
    folders = {Path(at).parent for at in libraries_of("/usr/bin/cmake").values()}
    patterns = ("libabsl_[bs]*", "libssh.so*")
    return {
        file.resolve() for at in folders for each in patterns for file in at.glob(each)
    }


class Shipped(unittest.TestCase):
    def assert_whole(self, plugins):
        """Only what the rule leaves to the machine comes from outside `plugins`."""
        for name, language in VENDORS.items():
            found = libraries_of(plugins / f"{name}.so")
            own = f"{plugins}/{name}-libraries/"
            carried = " ".join(each for each, at in found.items() if at.startswith(own))
            for library in ("client", "wire", "ssh", "krb5"):
                self.assertRegex(carried, rf"lib{library}-\w{{8}}\.so")
            self.assertEqual("libabsl_status." in carried, language == "cpp")
            for library in found.keys() - carried.split():
                left = r"lib(c|m|resolv|stdc\+\+|gcc_s|crypto|z)\.so|/.*/ld-linux"
                self.assertRegex(library, left)

    def test_the_tarballs_hold_what_the_machine_may_lack(self):
        self.assert_whole(shipped())
        for file in shipped().rglob("*.so*"):
            paths = re.findall(r"R(?:UN)?PATH +(.*)", run("objdump", "-p", file))
            own = [f"$ORIGIN/{file.stem}-libraries"] if file.stem in VENDORS else []
            self.assertEqual(paths, own)

    def test_two_vendors_work_in_one_process_each_with_its_own(self):
        script = f"""export MORTISE_PLUGIN_PATH={shlex.quote(str(shipped()))}
            echo text >file
            mortise cp file tape:///file && mortise --isolate cp file disc+2.x:///file
            mortise inspect tape disc+2.x 2>&1"""
        lacking = originals()
        self.assertGreater(len(lacking), 5)
        output = elsewhere(script, folder("customer"), lacking)
        self.assertEqual(wires(output), EACH_HAS_ITS_OWN)
        self.assertNotIn("not a Mortise plugin", output)

    def test_the_wheel_holds_them_too(self):
        needs(Path("/usr/bin/pip").exists(), "install python3-pip")
        home = folder("wheel")
        example = prefix() / "share/mortise/examples/vendor_wheel"
        shutil.copytree(example, home / "source")
        shutil.copytree(shipped(), home / "source/hello_plugin", dirs_exist_ok=True)
        script = "pip wheel ./source && rm -r source && pip install --target site *.whl"
        elsewhere(script, home)
        self.assert_whole(home / "site/hello_plugin")
        code = """import mortise
for scheme in "tape", "disc+2.x":
    mortise.write_bytes(f"{scheme}:///file", b"text")
    assert mortise.read_bytes(f"{scheme}:///file") == b"text" """
        path = f"{BUILD}/python:{home}/site"
        output = run("/usr/bin/python3", "-Bc", code, PYTHONPATH=path)
        self.assertEqual(wires(output), EACH_HAS_ITS_OWN)


class Choices(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = folder("choices")
        cls.project = new_project(cls.home, "tape", "c")
        cls.lists = (cls.project / "CMakeLists.txt").read_text()
        cls.out = cls.project / "out"
        build(cls.project)

    def configure(self, arguments, status=0):
        call = "mortise_install_plugin(plugin"
        text = self.lists.replace(call, f"{call} {arguments} LEAVE libssh")
        (self.project / "CMakeLists.txt").write_text(text)
        shutil.rmtree(self.out, ignore_errors=True)
        return " ".join(run("cmake", "build", cwd=self.project, status=status).split())

    def install(self, *flags, **options):
        command = ["cmake", "--install", "build", "--prefix", self.out, *flags]
        return " ".join(run(*command, cwd=self.project, **options).split())

    def carried(self):
        return sorted(each.name.split("-")[0] for each in self.out.rglob("lib*.so*"))

    def test_leaving_a_library_leaves_what_it_needs(self):
        self.configure("LEAVE libclient")
        self.install()
        self.assertEqual(self.carried(), [])
        dynamic = run("objdump", "-p", self.out / "lib/mortise/tape.so")
        self.assertIn("libclient.so.1", dynamic)
        self.assertNotIn("PATH", dynamic)

    def test_what_the_machine_has_can_be_carried_too(self):
        self.configure("CARRY libz")
        self.install()
        self.assertEqual(self.carried(), ["libclient", "libwire", "libz"])

    def test_it_goes_where_it_is_told_however_often(self):
        self.configure("DESTINATION plugins COMPONENT Store")
        self.install("--component", "Other")
        self.assertFalse(self.out.exists())
        for _ in range(2):
            self.install("--component", "Store")
        self.assertEqual(self.carried(), ["libclient", "libwire"])
        listed = (self.project / "build/install_manifest_Store.txt").read_text()
        self.assertEqual(
            set(map(Path, listed.splitlines())), set(self.out.rglob("*.so*"))
        )
        output = run("mortise", "inspect", self.out / "plugins/tape.so")
        self.assertIn("com.example.tape", output)

    def test_a_library_that_is_missing_is_named_with_the_remedy(self):
        self.configure("")
        wire, aside = self.home / "lib/libwire.so.1", folder("aside")
        shutil.copy(wire, aside)
        self.addCleanup(wire.symlink_to, wire.readlink())
        wire.unlink()
        self.assertIn("needs libwire.so.1, which cannot", self.install(status=1))
        self.install(LD_LIBRARY_PATH=aside)
        self.assertEqual(self.carried(), ["libclient", "libwire"])

    def test_so_is_patchelf(self):
        self.configure("")
        script = "cmake --install build --prefix out"
        said = elsewhere(script, self.project, ["/usr/bin/patchelf"], status=1)
        self.assertIn("Install patchelf", said)

    def test_wrong_arguments_are_refused(self):
        for arguments, cause in (
            ("CARRY libc", "libc cannot be carried"),
            ("LEAVE libz CARRY libz", "libz cannot be carried"),
            ("LEAVE libcuda.so.1", "and not 'libcuda.so.1'"),
            ("LEAVE cuda", "and not 'cuda'"),
            ("EXCLUDE libcuda", "and not: EXCLUDE"),
        ):
            self.assertIn(cause, self.configure(arguments, status=1))
