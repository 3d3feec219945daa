"""Loading: the binary, the schemes that it registers, and its settings."""

import os
import re
import subprocess
import sys
from pathlib import Path

import mortise.tensorflow
import pytest
import tensorflow as tf
from pytest_setup import announce, build_hello

ROOT = Path(__file__).parents[3]
LIBRARY = mortise.tensorflow.library_path()
REGISTER = f"tf.experimental.register_filesystem_plugin({LIBRARY!r})"
SECRET = "a-secret-of-the-tests"


def output(*command, **options):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture
def plugins(tmp_path):
    """A folder with the C example, built as a vendor would build it."""
    return build_hello(tmp_path).parent


def variant(plugins, name, replacements):
    source = (plugins / "hello_plugin.c").read_text()
    for old, new in {
        "com.example.hello": f"com.example.{name}",
        **replacements,
    }.items():
        assert old in source
        source = source.replace(old, new)
    flags = ["-shared", "-fPIC", f"-I{ROOT}/c_api/include", "-xc", "-"]
    output("cc", *flags, f"-o{plugins}/{name}.so", input=source)


def test_it_links_no_tensorflow_and_exports_only_its_entry_points():
    assert not re.search(r"NEEDED.*tensorflow", output("readelf", "-d", LIBRARY))
    assert not re.search(r"\bTFE?_", output("nm", "-Du", LIBRARY))
    exports = output("nm", "-Dj", "--defined-only", LIBRARY).split()
    others = [name for name in exports if not name.startswith("mortise_tensorflow_")]
    assert others == ["TF_InitPlugin"]


def test_its_structs_are_laid_out_as_in_tensorflows_header():
    folder = Path(tf.sysconfig.get_include())
    header = "tensorflow/c/experimental/filesystem/filesystem_interface.h"
    text = (folder / header).read_text()
    text += (folder / "tensorflow/c/tf_file_statistics.h").read_text()
    text = re.sub(r"//.*", "", text)
    checks = []
    for theirs, ours in {
        "TF_Filesystem": "Object",
        "TF_FileStatistics": "Statistics",
        "TF_RandomAccessFileOps": "ReaderOps",
        "TF_WritableFileOps": "WriterOps",
        "TF_ReadOnlyMemoryRegionOps": "RegionOps",
        "TF_FilesystemOps": "FilesystemOps",
        "TF_FilesystemPluginOps": "Scheme",
        "TF_FilesystemPluginInfo": "PluginInfo",
    }.items():
        checks.append(f"sizeof({theirs}) == sizeof({ours})")
        body = re.search(rf"struct {theirs} {{(.*?)}}", text, re.DOTALL)[1]
        for field in map("".join, re.findall(r"\(\*(\w+)\)|(\w+);", body)):
            own = {"Object": "self"}.get(ours, field)
            if ours == "Scheme":
                own = re.sub(r"_ops_(\w+)", r".\1", own).replace("_ops", ".ops")
            checks.append(f"offsetof({theirs}, {field}) == offsetof({ours}, {own})")
    assert len(checks) > 70
    source = f"""
        #include "{header}"
        #include "{ROOT}/frontends/tensorflow/filesystem/abi.h"
        using namespace mortise::tensorflow::abi;
        {"".join(f"static_assert({check});" for check in checks)}
        """
    output(
        "c++", "-std=c++17", "-fsyntax-only", f"-I{folder}", "-xc++", "-", input=source
    )


@pytest.mark.parametrize(
    "steps",
    [
        [REGISTER, "import mortise.tensorflow"],
        ["import mortise.tensorflow", REGISTER],
    ],
)
def test_it_registers_what_tensorflow_lacks_in_either_order(processes, steps):
    ended = processes.run(
        f"""
        own = set(gfile.get_registered_schemes())
        {steps[0]}
        gfile.GFile("mem:///f", "w").write("kept")
        {steps[1]}
        print(*sorted(set(gfile.get_registered_schemes()) - own))
        assert gfile.GFile("mem:///f").read() == "kept"
        """
    )
    assert ended.out == "abfs abfss az bundle http https mem s3 sftp\n"
    assert "mortise:" not in ended.err


def test_it_serves_gs_when_tensorflow_gives_that_up(new_root):
    root = new_root("gcs")
    tf.io.write_file(f"{root}/f", "from gs")
    code = f"""import mortise.tensorflow, tensorflow as tf
assert "gs.requests" not in mortise.tensorflow.counters()
print(tf.io.gfile.GFile("gs{root[3:]}/f").read())
assert mortise.tensorflow.counters()["gs.requests"]"""
    # With "1" or "true", TensorFlow also imports an add-on that takes gs.
    environment = {**os.environ, "TF_USE_MODULAR_FILESYSTEM": "True"}
    assert output(sys.executable, "-c", code, env=environment) == "from gs\n"


def test_a_package_that_announces_a_plugin_needs_no_path(processes, plugins):
    announce(plugins / "site", plugins / "hello.so")
    code = f"""
        import sys
        sys.path.insert(0, "{plugins}/site")
        import mortise.tensorflow
        print(gfile.GFile("hello:///hello.txt").read(), end="")
        """
    assert processes.run(code).out == "Hello from a plugin!\n"


def test_a_plugin_from_outside_the_tree_needs_only_its_path(processes, plugins):
    ended = processes.run(
        """
        import mortise.tensorflow
        print(gfile.GFile("hello:///hello.txt").read(), end="")
        assert gfile.isdir("hello://") and not gfile.exists("hello:///other")
        assert gfile.glob("hello:///hello.txt") == ["hello:///hello.txt"]
        with pytest.raises(tf.errors.UnimplementedError):
            gfile.remove("hello:///hello.txt")
        """,
        MORTISE_PLUGIN_PATH=str(plugins),
    )
    assert ended.out == "Hello from a plugin!\n"


@pytest.mark.parametrize("isolate", ["0", "1"])
def test_broken_plugins_do_not_stop_the_others(processes, plugins, isolate):
    broken = ["cut", "partial", "dies"][: 2 + int(isolate)]
    (plugins / "cut.so").write_bytes((plugins / "hello.so").read_bytes()[:2000])
    variant(plugins, "partial", {'"hello"': '"partial"', ".read_at = ReadAt,": ""})
    if "dies" in broken:
        variant(plugins, "dies", {"return &kPlugin;": "__builtin_trap();"})
    ended = processes.run(
        """
        import mortise.tensorflow
        assert gfile.GFile("hello:///hello.txt").readline().startswith("Hello")
        gfile.GFile("mem:///f", "w").write("x")
        assert gfile.listdir("mem://") == ["f"]
        """,
        MORTISE_PLUGIN_PATH=str(plugins),
        MORTISE_ISOLATE=isolate,
    )
    for name in broken:
        assert f"{name}.so" in ended.err


def test_a_scheme_that_tensorflow_cannot_spell_gets_another(processes, plugins):
    variant(plugins, "dashed", {'"hello"': '"my-fs"'})
    variant(plugins, "plussed", {'"hello"': '"my+fs"'})
    ended = processes.run(
        """
        import mortise.tensorflow
        assert gfile.GFile("myfs:///hello.txt").read().startswith("Hello")
        """,
        MORTISE_PLUGIN_PATH=str(plugins),
        MORTISE_TF_SCHEMES="myfs=my-fs",
    )
    assert "MORTISE_TF_SCHEMES=NAME=my+fs" in ended.err
    assert "my-fs" not in ended.err


def test_a_plugins_out_of_range_does_not_pass_for_the_end(processes, plugins):
    fail = 'return mortise_fail(call, MORTISE_OUT_OF_RANGE, 0, "bad sector");'
    variant(plugins, "worn", {'"hello"': '"worn"', "(void)call;": fail})
    processes.run(
        """
        import mortise.tensorflow
        with pytest.raises(tf.errors.UnknownError, match="bad sector"):
            gfile.GFile("worn:///hello.txt").read()
        """,
        MORTISE_PLUGIN_PATH=str(plugins),
    )


def test_options_reach_a_store_and_secrets_reach_no_message(new_root, processes):
    root = new_root("s3")
    tf.io.write_file(f"{root}/f", "x")
    ended = processes.run(
        f"""
        import mortise.tensorflow
        assert gfile.GFile("{root}/f").read() == "x"
        with pytest.raises(tf.errors.OpError) as refusal:
            gfile.GFile("s3://other/f").read()
        print(refusal.value, gfile.isdir("s3://other/f"))
        """,
        AWS_SECRET_ACCESS_KEY="wrong",
        MORTISE_OPTIONS=f"""
            s3:access_key_id={os.environ["AWS_ACCESS_KEY_ID"]}
            s3:secret_access_key={SECRET}\\ with\\ spaces
            s3://bucket:secret_access_key={os.environ["AWS_SECRET_ACCESS_KEY"]}""",
    )
    assert "SignatureDoesNotMatch" in ended.out
    assert SECRET not in ended.out + ended.err


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("MORTISE_OPTIONS", f"s3:secret_acess_key={SECRET}", "'secret_access_key'"),
        ("MORTISE_OPTIONS", f"attempts=2 {SECRET}", "word 2: an option is written"),
        ("MORTISE_OPTIONS", "attempts=many", "attempts must be a whole number"),
        ("MORTISE_ISOLATE", "perhaps", "must be 0 or 1"),
        ("MORTISE_TF_SCHEMES", "gcs", "is not NAME=SCHEME"),
        ("MORTISE_TF_SCHEMES", "my_s3=s3", "cannot use 'my_s3'"),
        ("MORTISE_TF_SCHEMES", "tape=tapes", "no plugin that is loaded offers 'tapes'"),
        ("MORTISE_TF_SCHEMES", "ram=mem", "TensorFlow already has 'ram'"),
    ],
)
def test_a_bad_setting_is_raised_at_each_registration(
    processes, variable, value, message
):
    ended = processes.run(
        f"""
        import os
        with pytest.raises(tf.errors.InvalidArgumentError):
            {REGISTER}
        with pytest.raises(tf.errors.InvalidArgumentError) as refusal:
            import mortise.tensorflow
        assert "s3" not in gfile.get_registered_schemes()
        print(refusal.value, flush=True)
        os._exit(0)
        """,
        **{variable: value},
    )
    assert variable in ended.out
    assert message in ended.out
    assert SECRET not in ended.out + ended.err
