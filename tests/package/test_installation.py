import json
import os
import re
import shlex
import shutil
import unittest
import unittest.mock
from pathlib import Path

from installed import (
    WORK,
    build,
    elsewhere,
    folder,
    libraries_of,
    package,
    prefix,
    repository,
)
from links import dead_links, installed_pages
from programs import BUILD, ROOT, conformance, needs, run, servers

HELLO = "Hello from a plugin!\n"


class Tree(unittest.TestCase):
    def test_it_uses_only_its_own_parts(self):
        tool = prefix() / "bin/mortise"
        plugins = json.loads(run(tool, "plugins", "--json"))
        self.assertEqual(
            {os.path.basename(plugin["path"]) for plugin in plugins},
            {path.name for path in BUILD.glob("lib/mortise/*.so")} - {"mpi.so"},
        )
        examples = prefix().glob("lib/mortise/examples/*")
        for binary in [tool, *examples, *(plugin["path"] for plugin in plugins)]:
            self.assertIn(str(prefix()), str(binary))
            for name, path in libraries_of(binary).items():
                if re.match("lib(mortise|absl|dnnl|hwy|isal|pugixml)", name):
                    self.assertIn(str(prefix()), path)
        self.assertEqual(run(tool, "--isolate", "cat", "/dev/null"), "")
        self.assertIn("libmortise.so.1", libraries_of(tool))

    def test_it_names_neither_the_checkout_nor_its_first_place(self):
        files = [*prefix().glob("lib/cmake/*/*"), *prefix().glob("lib/pkgconfig/*")]
        texts = [file.read_text() for file in files]
        texts.append(run("objdump", "-p", prefix() / "bin/mortise"))
        self.assertNotRegex("".join(texts), f"{re.escape(str(ROOT))}/|{WORK}/")

    def test_the_man_page_is_sound_and_whole(self):
        page = prefix() / "share/man/man1/mortise.1"
        check = 'groff -man -ww -z "$0" 2>&1'
        self.assertEqual(run("sh", "-c", check, page), "")
        text = run("groff", "-man", "-Tascii", "-P-cbou", page)
        for words in (
            "mortise new filesystem|objects|device NAME",
            "--lang c|cpp",
            "--dso FILE",
        ):
            self.assertIn(words, text)

    def test_bash_completes(self):
        script = prefix() / "share/bash-completion/completions/mortise"
        run("shellcheck", "--shell=bash", script)
        complete = """source "$0"; COMP_WORDS=(mortise "$@"); COMP_CWORD=$#
            _mortise mortise "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            echo "${COMPREPLY[*]}" """
        for words, offered in (
            (["m"], "mv mkdir mb mount"),
            (["--isolate", "ch"], "check"),
            (["--isolate", "cp", "--no-c"], "--no-clobber"),
            (["new", ""], "filesystem objects device"),
            (["check", "--format", "="], "text json junit html"),
            (["check", "--format", "=", "ju"], "junit"),
            (["cat", "m"], ""),
            (["--dso", "m"], ""),
        ):
            output = run("bash", "-c", complete, script, *words)
            self.assertEqual(output.strip(), offered, words)


class Scaffolds(unittest.TestCase):
    def check(self, kind, language, name):
        prefix()
        run("mortise", "new", kind, name, f"--lang={language}", cwd=WORK)
        project = WORK / name
        build(project)
        report = run("ctest", "--test-dir", "build", "--verbose", cwd=project)
        passed = re.search(r"total: (\d+) pass, 0 fail", report)
        self.assertGreater(int(passed[1]), 160 if kind == "filesystem" else 15)
        elsewhere("cmake --install build --prefix out", project, ["/usr/bin/patchelf"])
        plugins = project / "out/lib/mortise"
        listed = run("mortise", "plugins", MORTISE_PLUGIN_PATH=plugins)
        self.assertIn(f"com.example.{name}", listed)
        found = libraries_of(plugins / f"{name}.so")
        abseil = [path for library, path in found.items() if "absl" in library]
        self.assertEqual(bool(abseil), language == "cpp")
        self.assertEqual([path for path in abseil if str(plugins) not in path], [])

    def test_a_filesystem_in_c(self):
        self.check("filesystem", "c", "test")  # CMake reserves that for a target.

    def test_a_filesystem_in_cpp(self):
        self.check("filesystem", "cpp", "disc+2.x")

    def test_a_device_in_c(self):
        self.check("device", "c", "my-npu")

    def test_a_device_in_cpp(self):
        self.check("device", "cpp", "npu")


class OneDnnExample(unittest.TestCase):
    def test_it_builds_outside_the_tree_and_conforms(self):
        library = servers.CACHE / "onednn"
        needs(library.exists(), "put micromamba on PATH, and run ./dev build")
        example = prefix() / "share/mortise/examples/devices/onednn"
        project = shutil.copytree(example, WORK / "onednn")
        build(project, f"-DCMAKE_PREFIX_PATH={prefix()}", f"-DONEDNN_PREFIX={library}")
        plugin = project / "build/onednn.so"
        self.assertNotIn(str(library), "".join(libraries_of(plugin).values()))
        # The seed is fixed, since a new one may find a new fault of oneDNN's. Its
        # threads would spin while the other cases' processes wait for a core.
        with unittest.mock.patch.dict(os.environ, OMP_WAIT_POLICY="passive"):
            report = conformance(f"--dso={plugin}", "--seed=4")
        outcomes = {case["name"]: case["outcome"] for case in report["cases"]}
        for name in ("random/convolutions", "random/attention", "nans", "function"):
            self.assertEqual(outcomes[f"onednn:0/graph/{name}"], "pass")


def project_with(name, languages, *lines):
    project = folder(name)
    head = ["cmake_minimum_required(VERSION 3.22)", f"project(p {languages})"]
    (project / "CMakeLists.txt").write_text("\n".join([*head, *lines, ""]))
    return project


C_TARGETS = f"""
mortise_add_plugin(hello SOURCES "{ROOT}/examples/hello_plugin.c")
add_executable(c_host "{ROOT}/examples/c_host.c")
target_link_libraries(c_host Mortise::host_c)"""


class Users(unittest.TestCase):
    def test_hosts_build_with_the_cmake_package(self):
        project = project_with(
            "hosts",
            "C CXX",
            "find_package(Mortise 1 REQUIRED)",
            "find_package(Mortise REQUIRED COMPONENTS sdk)",
            C_TARGETS,
            f'add_executable(all_reduce "{ROOT}/examples/all_reduce.cc")',
            "target_link_libraries(all_reduce Mortise::host)",
        )
        build(project, f"-DCMAKE_PREFIX_PATH={prefix()}")
        built = project / "build"
        self.assertIn("[17, 29, 45]", run(built / "all_reduce"))
        read = run("./c_host", "hello:///hello.txt", "./hello.so", cwd=built)
        self.assertEqual(read, HELLO)

    def test_the_build_tree_is_a_package_too(self):
        project = project_with("uninstalled", "C", "find_package(Mortise)", C_TARGETS)
        build(project, f"-DCMAKE_PREFIX_PATH={BUILD}")
        self.assertIn(
            str(BUILD), libraries_of(project / "build/c_host")["libmortise.so.1"]
        )

    def test_the_sdk_says_what_it_lacks(self):
        project = project_with("no-cxx", "C", "find_package(Mortise REQUIRED sdk)")
        flag = f"-DCMAKE_PREFIX_PATH={prefix()}"
        self.assertIn("libabsl-dev", run("cmake", ".", flag, cwd=project, status=1))


class FetchContent(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.fetch = f"""include(FetchContent)
            FetchContent_Declare(mortise GIT_REPOSITORY file://{repository()} GIT_TAG main)
            FetchContent_MakeAvailable(mortise)"""

    def objects_in(self, project, *flags):
        """The targets of which a build would compile something."""
        run("cmake", "-B", "build", *flags, cwd=project)
        commands = run("ninja", "-C", "build", "-t", "commands", cwd=project)
        return set(re.findall(r"-o \S*CMakeFiles/(\w+)\.dir/", commands))

    def test_a_plugin_in_c_needs_nothing_else(self):
        project = project_with("fetch-c", "C", self.fetch, C_TARGETS.splitlines()[1])
        self.assertEqual(self.objects_in(project), {"hello"})
        build(project, "-DCMAKE_DISABLE_FIND_PACKAGE_absl=ON")
        dso = f"--dso={project}/build/hello.so"
        self.assertEqual(
            run(BUILD / "bin/mortise", "cat", dso, "hello:///hello.txt"), HELLO
        )
        self.assertEqual(
            run("cmake", "--install", "build", cwd=project).count("Installing"), 0
        )

    def test_more_is_built_when_it_is_linked_or_switched_on(self):
        source = ROOT / "examples/hello_plugin.cc"
        plugin = f'mortise_add_plugin(hello SOURCES "{source}" LIBRARIES Mortise::sdk)'
        project = project_with("fetch-cpp", "CXX", self.fetch, plugin)
        self.assertEqual(
            self.objects_in(project), {"hello", "mortise_base", "mortise_sdk"}
        )
        build(project)
        run(BUILD / "bin/mortise", "check", f"--dso={project}/build/hello.so")
        self.assertEqual(
            self.objects_in(project, "-DMORTISE_BUILD_BUNDLE=ON"),
            {"hello", "mortise_sdk", "mortise_base", "mortise_plugin_bundle"},
        )


class Packages(unittest.TestCase):
    def assert_works(self, root):
        self.assertIn("org.mortise.s3", run(root / "bin/mortise", "plugins"))
        self.assertTrue((root / "lib/cmake/Mortise/MortiseConfig.cmake").exists())
        self.assertTrue((root / "share/doc/mortise/LICENSE").exists())
        self.assertFalse((root / "lib/mortise/mpi.so").exists())
        self.assertEqual(os.listdir(root / "bin"), ["mortise"])
        trained = run(root / "lib/mortise/examples/train", "--synthetic", "--steps=1")
        self.assertIn("of 1000", trained)

    def test_the_tarball_carries_its_libraries(self):
        root = prefix()
        self.assert_works(root)
        self.assertIn(
            str(root), libraries_of(root / "lib/mortise/cpu.so")["libdnnl.so.2"]
        )
        self.assertIn("libdnnl-dev", os.listdir(root / "share/doc/mortise/third-party"))

    def test_the_tarball_has_a_libssh_of_its_own(self):
        system = Path(libraries_of(BUILD / "lib/mortise/sftp.so")["libssh.so.4"])
        listed = elsewhere("mortise plugins", WORK, [system.resolve()])
        self.assertIn("org.mortise.sftp", listed)
        # The machine's libcurl must not find it.
        self.assertEqual(list(prefix().rglob("libssh.so*")), [])

    def test_the_deb_depends_on_debians(self):
        deb = package("DEB", "mortise_*.deb")
        root = WORK / "deb/usr"
        run("dpkg-deb", "--extract", deb, root.parent)
        self.assert_works(root)
        self.assertFalse((root / "lib/mortise/carried").exists())
        self.assertEqual(dead_links(installed_pages(root), root), [])
        depends = run("dpkg-deb", "--field", deb, "Depends")
        for name in ("libabsl", "libcurl", "libdnnl", "libssh"):
            self.assertIn(name, depends)
        self.assertNotIn("mpi", depends)
        recommends = run("dpkg-deb", "--field", deb, "Recommends")
        for name in ("libabsl-dev", "libcurl4-openssl-dev", "libssl-dev", "patchelf"):
            self.assertIn(name, recommends)

    def test_cmake_also_installs_the_mpi_plugin(self):
        run("cmake", "--install", BUILD, "--component", "Mpi", "--prefix", WORK / "mpi")
        self.assertTrue((WORK / "mpi/lib/mortise/mpi.so").exists())


class Train(unittest.TestCase):
    def train(self, flags, status=0):
        train = shlex.quote(str(prefix() / "lib/mortise/examples/train"))
        return elsewhere(f"{train} {flags}", WORK, status=status)

    def test_it_learns_the_pictures_that_it_draws(self):
        def correct(flags):
            return int(re.findall(r"(\d+) of 1000\b", self.train(flags))[-1])

        self.assertLess(correct("--synthetic --steps=1 --learning-rate=0"), 250)
        self.assertGreater(correct("--synthetic --epochs=4"), 850)

    def test_without_the_data_set_it_says_what_to_do(self):
        self.assertRegex(self.train("", status=1), "dataset-fashion-mnist.*--synthetic")
        self.assertIn("excludes", self.train("--synthetic --data=.", status=2))
