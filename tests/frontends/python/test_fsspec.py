import io
import subprocess
import sys

import fsspec
import mortise
import pandas as pd
import pytest
from fsspec.callbacks import Callback
from fsspec.tests import abstract
from gate import Gate
from mortise.fsspec import MortiseFileSystem


@pytest.fixture
def spec(root):
    return MortiseFileSystem(root.partition(":")[0])


@pytest.fixture
def base(root):
    return root.partition("://")[2]


class TestFsspecsOwnSuite(
    abstract.AbstractCopyTests,
    abstract.AbstractGetTests,
    abstract.AbstractOpenTests,
    abstract.AbstractPipeTests,
    abstract.AbstractPutTests,
    abstract.AbstractFixtures,
):
    @pytest.fixture
    def fs(self, spec):
        return spec

    @pytest.fixture
    def fs_path(self, base):
        return base


def test_bulk_operations_run_side_by_side(s3, tmp_path):
    """Each operation would wait for ever on fewer than 16 connections."""
    remote = [f"{s3[5:]}/{index}" for index in range(16)]
    local = [str(tmp_path / f"{index}") for index in range(16)]
    contents = {name: name.encode() for name in remote}

    def run(operation, *arguments):
        with Gate(16) as gate:
            spec = MortiseFileSystem("s3", endpoint=gate.url, timeout=60)
            return getattr(spec, operation)(*arguments)

    run("pipe", contents)
    run("get", remote, local)
    run("rm", remote)
    assert not mortise.exists(s3)
    run("put", local, remote)
    assert run("cat", remote) == contents
    assert run("cat_ranges", remote, 1, 3) == [b"uc"] * 16


def test_a_pattern_or_a_tree_costs_no_request_to_look_at_each_file(s3, tmp_path):
    spec = MortiseFileSystem("s3", skip_instance_cache=True, retries=3)
    spec.pipe({f"{s3}/d/{index}.txt": b"x" for index in range(50)})

    def requests(function, *arguments, **options):
        before = spec._files.counters()["s3.requests"]
        function(*arguments, **options)
        return spec._files.counters()["s3.requests"] - before

    assert requests(spec.get, f"{s3}/d/*.txt", f"{tmp_path}/a/") <= 55
    assert requests(spec.get, f"{s3}/d/*", f"{tmp_path}/b/", recursive=True) <= 55
    assert requests(spec.cat, s3, recursive=True) <= 55
    assert requests(spec.put, f"{tmp_path}/a", f"{s3}/e", recursive=True) <= 65
    assert requests(spec.rm, s3, recursive=True) <= 12
    assert len(list(tmp_path.glob("[ab]/*.txt"))) == 100


def test_ranges_follow_the_rules_of_slices(spec, base):
    data = bytes(range(100))
    spec.pipe(f"{base}/f", data)
    bounds = [None, 0, 7, 100, 500, -3, -500]
    pairs = [(start, end) for start in bounds for end in bounds]
    expected = [data[start:end] for start, end in pairs]
    assert [spec.cat_file(f"{base}/f", *pair) for pair in pairs] == expected
    starts, ends = map(list, zip(*pairs, (0, 1), strict=True))
    *parts, missing = spec.cat_ranges([f"{base}/f"] * 49 + [f"{base}/no"], starts, ends)
    assert parts == expected and isinstance(missing, FileNotFoundError)


def test_cat_treats_a_failure_as_it_is_told(spec, base):
    spec.pipe(f"{base}/a", b"a")
    both = [f"{base}/a", f"{base}/no"]
    assert spec.cat(both, on_error="omit") == {both[0]: b"a"}
    assert isinstance(spec.cat(both, on_error="return")[both[1]], FileNotFoundError)
    with pytest.raises(FileNotFoundError):
        spec.cat(both)


@pytest.mark.parametrize("mode", ["w", "wb"])
def test_a_block_or_a_transaction_that_raises_stores_nothing(spec, base, mode):
    data = b"x" if "b" in mode else "x"
    with pytest.raises(KeyError), spec.open(f"{base}/a", mode) as file:
        file.write(data)
        raise KeyError
    with pytest.raises(KeyError), spec.transaction:
        with spec.open(f"{base}/b", mode) as file:
            file.write(data)
        raise KeyError
    with spec.transaction:
        with spec.open(f"{base}/c", mode) as file:
            file.write(data)
        io.TextIOWrapper(spec.open(f"{base}/dropped", "wb")).write("x")
        assert spec.ls(base) == []
    assert spec.cat(base, recursive=True) == {
        f"{base}/c": b"x",
        f"{base}/dropped": b"x",
    }


def test_mv_and_rm_take_only_what_is_named(spec, base):
    spec.pipe({f"{base}/d/{name}": b"x" for name in ("a.txt", "b.csv", "sub/c.txt")})
    with pytest.raises(IsADirectoryError):
        spec.mv(f"{base}/d", f"{base}/e")
    with pytest.raises(IsADirectoryError):
        spec.rm(f"{base}/d")
    spec.mv(f"{base}/d/a.txt", f"{base}/d/")  # Onto itself.
    spec.mv(f"{base}/d", f"{base}/new/e", recursive=True)
    spec.mv(f"{base}/new/e/*.txt", f"{base}/texts/")
    spec.rm(f"{base}/new/e", recursive=True, maxdepth=1)
    assert spec.find(base) == [f"{base}/new/e/sub/c.txt", f"{base}/texts/a.txt"]
    with pytest.raises(FileNotFoundError):
        spec.mv(f"{base}/no", f"{base}/not/made")
    assert not spec.exists(f"{base}/not")


def test_symlinks_read_as_their_targets_and_are_removed_as_links(tmp_path):
    local = MortiseFileSystem("file")
    local.pipe(f"{tmp_path}/blobs/x", b"blob")
    local.mkdir(f"{tmp_path}/tree")
    (tmp_path / "tree/file").symlink_to("../blobs/x")
    (tmp_path / "tree/folder").symlink_to("../blobs")
    assert [
        (i["type"], i["size"], i["islink"]) for i in local.ls(tmp_path / "tree")
    ] == [
        ("file", 4, True),
        ("directory", 0, True),
    ]
    local.copy(tmp_path / "tree", tmp_path / "copy", recursive=True)
    local.rm(f"{tmp_path}/tree/*", recursive=True)
    names = ["blobs/x", "copy/file", "copy/folder/x"]
    assert local.cat(tmp_path, True) == {
        f"{tmp_path}/{name}": b"blob" for name in names
    }


def test_a_callback_counts_files_and_bytes(spec, base, tmp_path):
    spec.pipe({f"{base}/d/{index}": b"abc" for index in range(5)})
    files, size = Callback(), Callback()
    spec.get(f"{base}/d", f"{tmp_path}/d", recursive=True, callback=files)
    spec.get_file(f"{base}/d/0", tmp_path / "one", callback=size)
    assert (files.value, files.size, size.value, size.size) == (6, 6, 3, 3)


def test_a_refusal_does_not_pass_for_an_empty_store(s3):
    spec = MortiseFileSystem("s3", access_key_id="x", secret_access_key="wrong")
    for method in (spec.exists, spec.isdir, spec.isfile, spec.find, spec.ls):
        with pytest.raises(PermissionError):
            method(s3)
    with pytest.raises(PermissionError):
        spec.glob(f"{s3}/*")


def test_an_unknown_scheme_or_option_is_refused_at_once():
    with pytest.raises(ValueError, match="'tape'.* s3"):
        MortiseFileSystem("tape")
    with pytest.raises(ValueError, match="endpoint"):
        MortiseFileSystem("s3", endpoint_ur="x")


def test_a_protocol_that_is_served_is_taken_only_when_asked(tmp_path):
    (tmp_path / "s3fs.py").write_text("__version__ = '9'\nclass S3FileSystem: pass")
    code = """
import fsspec, mortise.fsspec
def ours():
    names = "file s3 az bundle".split()
    classes = {name: fsspec.get_filesystem_class(name) for name in names}
    print(*(n for n in names if issubclass(classes[n], mortise.fsspec.MortiseFileSystem)))
ours()
mortise.fsspec.register()
ours()
mortise.fsspec.register("file")
ours()
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, text=True
    )
    assert printed.splitlines() == ["az bundle", "s3 az bundle", "file s3 az bundle"]


def test_sftp_is_left_to_paramiko_unless_it_is_named(tmp_path):
    code = """
import fsspec, mortise.fsspec
for named in (), ("sftp",):
    mortise.fsspec.register(*named)
    print("sftp" in fsspec.registry)
"""
    command = [sys.executable, "-c", code]
    assert subprocess.check_output(command, cwd=tmp_path) == b"True\nTrue\n"
    (tmp_path / "paramiko.py").touch()
    assert subprocess.check_output(command, cwd=tmp_path) == b"False\nTrue\n"


def test_pandas_and_chained_urls(s3):
    mortise.fsspec.register("s3")  # Otherwise the installed s3fs would serve it.
    frame = pd.DataFrame({"name": ["é", "b,c"], "count": [1, 2]})
    frame.to_csv(f"{s3}/t.csv.gz", index=False)
    assert pd.read_csv(f"{s3}/t.csv.gz").equals(frame)
    # Without options or a filesystem, pandas would use pyarrow's own client.
    options = {"retries": 3}
    frame.to_parquet(f"{s3}/t.parquet", storage_options=options)
    assert pd.read_parquet(f"{s3}/t.parquet", storage_options=options).equals(frame)
    frame.to_csv(f"{s3}/t.csv.zip", index=False)
    with fsspec.open(f"zip://t.csv::{s3}/t.csv.zip") as file:
        assert pd.read_csv(file).equals(frame)
    assert MortiseFileSystem("bundle").ls(f"{s3}/t.csv.zip!/", detail=False) == [
        f"{s3}/t.csv.zip!/t.csv"
    ]
