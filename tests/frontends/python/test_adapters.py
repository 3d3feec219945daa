"""The fsspec and pyarrow adapters, against s3fs and pyarrow's own filesystems."""

import json
import os
import random
import tempfile
from pathlib import Path

import botocore.session
import fsspec
import mortise
import mortise.pyarrow
import pytest
import s3fs
from mortise.fsspec import MortiseFileSystem
from pyarrow import fs
from pytest_setup import serving


@pytest.fixture(scope="module")
def client(minio):
    return botocore.session.get_session().create_client("s3", "us-east-1")


@pytest.fixture
def base(s3):
    return s3.removeprefix("s3://")


def keys_under(client, base):
    prefix = base.partition("/")[2] + "/"
    listing = client.list_objects_v2(Bucket="bucket", Prefix=prefix)
    return [each["Key"].removeprefix(prefix) for each in listing.get("Contents", [])]


CALLS = {
    "cat": lambda d: [f"{d}/*"],
    "cat_file": lambda d: [f"{d}/f"],
    "cat_ranges": lambda d: [[f"{d}/f"], 0, 1],
    "copy": lambda d: [f"{d}/f", f"{d}/new"],
    "cp_file": lambda d: [f"{d}/f", f"{d}/new"],
    "du": lambda d: [d],
    "exists": lambda d: [f"{d}/f"],
    "find": lambda d: [d],
    "get": lambda d: [f"{d}/f", f"{d}/new"],
    "get_file": lambda d: [f"{d}/f", f"{d}/new"],
    "glob": lambda d: [f"{d}/*"],
    "info": lambda d: [f"{d}/f"],
    "lexists": lambda d: [f"{d}/f"],
    "ls": lambda d: [d],
    "mkdir": lambda d: [f"{d}/new"],
    "mv": lambda d: [f"{d}/f", f"{d}/new"],
    "open": lambda d: [f"{d}/f", "wb"],
    "pipe": lambda d: [f"{d}/f", b"new"],
    "pipe_file": lambda d: [f"{d}/f", b"new"],
    "put": lambda d: [f"{d}/f", f"{d}/new"],
    "put_file": lambda d: [f"{d}/f", f"{d}/new"],
    "read_bytes": lambda d: [f"{d}/f"],
    "read_text": lambda d: [f"{d}/f"],
    "rm": lambda d: [f"{d}/f"],
    "touch": lambda d: [f"{d}/f"],
    "write_text": lambda d: [f"{d}/f", "new"],
}


@pytest.mark.parametrize("method", CALLS)
def test_a_keyword_with_a_meaning_is_refused_and_a_hint_is_not(tmp_path, method):
    call, arguments = (
        getattr(MortiseFileSystem("file"), method),
        CALLS[method](tmp_path),
    )
    arguments = [str(each) if each is tmp_path else each for each in arguments]
    (tmp_path / "f").write_bytes(b"old")
    for name, value in [
        ("acl", "private"),
        ("ServerSideEncryption", "AES256"),
        ("overwrite", False),
    ]:
        with pytest.raises(TypeError, match=name):
            call(*arguments, **{name: value})
    assert [(f.name, f.read_bytes()) for f in tmp_path.iterdir()] == [("f", b"old")]
    call(*arguments, version_id=None, refresh=True, block_size=1, cache_type="none")


def test_a_value_that_means_nothing_is_refused(tmp_path):
    spec, path = MortiseFileSystem("file"), f"{tmp_path}/f"
    spec.pipe(path, b"one")
    spec.pipe(path, b"two", mode="append")
    for call in (
        lambda: spec.pipe(path, b"x", mode="keep"),
        lambda: spec.put(__file__, path, mode="keep"),
        lambda: spec.cat([path], on_error="rise"),
        lambda: spec.copy(path, path + "2", on_error="omit"),
        lambda: mortise.open(path, "w", access="random"),
        lambda: mortise.open(path, "r", metadata={"a": "b"}),
        lambda: type(spec)("s3"),
    ):
        with pytest.raises(ValueError):
            call()
    with pytest.raises(FileNotFoundError):
        MortiseFileSystem("file", auto_mkdir=False).pipe(f"{tmp_path}/no/f", b"x")
    assert spec.cat(f"{tmp_path}/**") == {path: b"onetwo"}


def test_refresh_is_refused_where_a_cache_would_answer(tmp_path):
    with pytest.raises(TypeError, match="metadata_age_ms"):
        MortiseFileSystem("file", metadata_age_ms=1000).ls(tmp_path, refresh=True)


def test_walk_gives_what_fsspecs_own_does_and_raises_at_any_depth(tmp_path):
    spec = MortiseFileSystem("file")
    spec.pipe({f"{tmp_path}/{name}": b"" for name in ("f", "a/f", "a/b/f")})
    for options in ({}, {"maxdepth": 2}, {"topdown": False}):
        theirs = fsspec.filesystem("file").walk(str(tmp_path), **options)
        assert list(spec.walk(str(tmp_path), **options)) == list(theirs)
    walk = spec.walk(str(tmp_path), on_error="raise")
    next(walk)
    spec.rm(f"{tmp_path}/a", recursive=True)
    with pytest.raises(FileNotFoundError):
        next(walk)


def test_find_takes_a_prefix_as_s3fs_does(base):
    ours, theirs = MortiseFileSystem("s3"), s3fs.S3FileSystem()
    names = ["train-1", "train-2/a", "train-2/b/c", "test-1", "x/train-3", "[a]*"]
    ours.pipe({f"{base}/{name}": b"x" for name in names})
    for prefix in ("train-", "train-2/b", "train-2/", "[a]", "none", ""):
        assert ours.find(base, prefix=prefix) == theirs.find(base, prefix=prefix)
    assert ours.find(base, 1, prefix="train-") == [f"{base}/train-1"]


def test_the_properties_that_s3fs_takes_are_stored(client, base):
    spec = MortiseFileSystem("s3")
    given = {
        "ContentType": "text/x-a",
        "CacheControl": "no-store",
        "Metadata": {"k": "v"},
    }
    spec.pipe(f"{base}/pipe", b"x", **given)
    spec.put(__file__, f"{base}/put", **given)
    spec.touch(f"{base}/touch", **given)
    spec.write_text(f"{base}/open", "x", **given)
    spec.pipe(f"{base}/append", b"x", mode="append", **given)
    for name in ("pipe", "put", "touch", "open", "append"):
        head = client.head_object(Bucket="bucket", Key=f"{base[7:]}/{name}")
        assert (head["ContentType"], head["CacheControl"]) == ("text/x-a", "no-store")
        assert {k.lower(): v for k, v in head["Metadata"].items()}["k"] == "v"
    with pytest.raises(ValueError, match="ACL"):
        arrow = mortise.pyarrow.filesystem("s3")
        arrow.open_output_stream(f"{base}/acl", metadata={"ACL": "private"})


def test_touching_a_directorys_name_marks_it_as_s3fs_does(client, base):
    for name, spec in (
        ("ours", MortiseFileSystem("s3")),
        ("s3fs", s3fs.S3FileSystem()),
    ):
        top = f"{base}/{name}"
        spec.pipe(f"{top}/sub/file", b"x")
        spec.touch(f"{top}/sub/")
        spec.touch(f"{top}/new/")
        assert keys_under(client, top) == ["new/", "sub/", "sub/file"]
    MortiseFileSystem("s3").rm(f"{base}/ours/sub", recursive=True)
    assert keys_under(client, f"{base}/ours") == ["new/"]


def test_a_directorys_name_never_becomes_or_removes_a_file(root):
    scheme, _, base = root.partition("://")
    spec, arrow = MortiseFileSystem(scheme), mortise.pyarrow.filesystem(scheme)
    file, name = f"{base}/f", f"{base}/new/"
    spec.pipe(file, b"x")
    for call in (
        lambda: spec.pipe(name, b"x"),
        lambda: spec.open(name, "wb"),
        lambda: spec.cp_file(file, name),
        lambda: spec.put_file(__file__, name),
        lambda: spec.rm_file(file + "/"),
        lambda: spec.rm(file + "/"),
        lambda: arrow.open_output_stream(name),
        lambda: arrow.copy_file(file, name),
        lambda: arrow.move(file, name),
        lambda: arrow.delete_file(file + "/"),
    ):
        with pytest.raises(OSError):
            call()
    spec.touch(name)
    assert spec.find(base) == [file] and spec.isdir(name)


def test_a_tree_that_a_file_hides_is_removed_with_it():
    with serving("gcs"):  # MinIO would list only one of the two.
        spec = MortiseFileSystem("gs", retries=3)
        for path, left in [("sub", []), ("s*", []), ("sub/", ["bucket/d/sub"])]:
            spec.pipe({"bucket/d/sub": b"x", "bucket/d/sub/file": b"x"})
            assert spec.isfile("bucket/d/sub") and spec.isdir("bucket/d/sub/")
            spec.rm(f"bucket/d/{path}", recursive=True)
            assert spec.find("bucket/d") == left
        spec.touch("bucket/d/new/")
        assert spec.isdir("bucket/d/new")


def test_dots_after_a_symlink_lead_where_the_system_takes_them(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "link").symlink_to("a/b")
    (tmp_path / "a/f").write_bytes(b"right")
    (tmp_path / "f").write_bytes(b"wrong")
    path = f"{tmp_path}/link/../f"
    assert MortiseFileSystem("file").cat(path) == b"right"
    assert mortise.pyarrow.filesystem("file").open_input_file(path).read() == b"right"


def test_each_operation_needs_only_its_own_right(client, base, tmp_path):
    def allow(action):
        statement = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": f"s3:{action}",
            "Resource": f"arn:aws:s3:::{base}/*",
        }
        policy = {"Version": "2012-10-17", "Statement": [statement]}
        client.put_bucket_policy(Bucket="bucket", Policy=json.dumps(policy))

    spec = MortiseFileSystem("s3", anonymous=True)
    arrow = mortise.pyarrow.filesystem("s3", anonymous=True)
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/f").write_bytes(b"x")
    allow("PutObject")
    spec.put(f"{tmp_path}/tree/f", f"{base}/a", callback=fsspec.Callback())
    spec.put_file(f"{tmp_path}/tree/f", f"{base}/b", callback=fsspec.Callback())
    with fsspec.core.OpenFile(spec, f"{base}/a", "wb") as file:
        file.write(b"x")
    spec.put(f"{tmp_path}/tree", f"{base}/tree", recursive=True)
    spec.pipe(f"{base}/c", b"x", mode="create")
    arrow.open_output_stream(f"{base}/d").close()
    spec.touch(f"{base}/tree/")
    assert keys_under(client, base) == ["a", "b", "c", "d", "tree/", "tree/f"]
    allow("GetObject")
    spec.get(f"{base}/a", f"{tmp_path}/a")
    assert spec.cat(f"{base}/a") == (tmp_path / "a").read_bytes() == b"x"
    allow("DeleteObject")
    spec.rm(f"{base}/a")
    spec.rm([f"{base}/b", f"{base}/tree/f"])
    spec.rm_file(f"{base}/c")
    arrow.delete_file(f"{base}/d")
    assert keys_under(client, base) == ["tree/"]


def test_paths_are_normalized_as_by_pyarrow():
    for path in ("foo", "./foo/", "a//b/../c", "/foo", ""):
        expected = fs.LocalFileSystem().normalize_path(path)
        assert mortise.pyarrow.filesystem("file").normalize_path(path) == expected


def test_odd_local_paths_mean_what_they_do_to_pyarrow(tmp_path, monkeypatch):
    steps = [
        lambda arrow, path: arrow.get_file_info(path).type,
        lambda arrow, path: sorted(
            info.path
            for info in arrow.get_file_info(fs.FileSelector(path, True, recursive=True))
        ),
        lambda arrow, path: arrow.create_dir(path, recursive=False),
        lambda arrow, path: arrow.delete_dir_contents(path, missing_dir_ok=True),
        lambda arrow, path: arrow.delete_file(path),
        lambda arrow, path: arrow.open_input_file(path).read(),
        lambda arrow, path: arrow.open_output_stream(path).close(),
        lambda arrow, path: arrow.move(path, "new"),
        # Of "." and "link/", pyarrow's own removes the contents and then fails.
        lambda arrow, path: path in (".", "link/") or arrow.delete_dir(path),
    ]

    def outcome(arrow, step, path):
        top = Path(tempfile.mkdtemp(dir=tmp_path))
        (top / "d").mkdir()
        for name in ("f", "d/f"):
            (top / name).write_text(name)
        (top / "link").symlink_to("d")
        (top / "d/dangling").symlink_to("nowhere")
        monkeypatch.chdir(top)
        monkeypatch.setenv("HOME", str(top / "d"))
        try:
            result = step(arrow, path)
        except (OSError, ValueError):
            result = "an error"
        return result, sorted(each.relative_to(top) for each in top.rglob("*"))

    own, ours = fs.LocalFileSystem(), mortise.pyarrow.filesystem("file")
    for path in ("", ".", "~", "d/", "f/", "f/x", "no/x", "link", "link/"):
        for index, step in enumerate(steps):
            assert outcome(ours, step, path) == outcome(own, step, path), (path, index)
    with pytest.raises(ValueError, match="working directory"):
        MortiseFileSystem("file").rm("", recursive=True)


def test_a_directory_outlasts_its_contents_through_either_adapter(base):
    spec = MortiseFileSystem("s3")
    adapters = mortise.pyarrow.filesystem("s3"), fs.PyFileSystem(fs.FSSpecHandler(spec))
    makers = spec.makedirs, spec.mkdir, lambda path: mortise.makedirs(f"s3://{path}")
    for arrow in adapters:
        for make in (*makers, arrow.create_dir):
            make(f"{base}/d/n")
            arrow.delete_dir_contents(f"{base}/d")
            assert spec.ls(f"{base}/d") == []
            spec.rm(base, recursive=True)


@pytest.mark.parametrize("scheme", ["file", "s3"])
def test_random_operations_leave_what_pyarrows_own_would(request, tmp_path, scheme):
    if scheme == "file":
        top, own = str(tmp_path), fs.LocalFileSystem()
    else:
        top = request.getfixturevalue("base")
        endpoint = os.environ["AWS_ENDPOINT_URL"]
        own = fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1")
    sides = {f"{top}/theirs": own, f"{top}/ours": mortise.pyarrow.filesystem(scheme)}
    directories = ["a", "a/b", "a/b/c", "d"]
    files = [f"{directory}/f" for directory in directories]
    steps = [
        lambda arrow, d, f, g: arrow.create_dir(d),
        lambda arrow, d, f, g: arrow.open_output_stream(f).close(),
        lambda arrow, d, f, g: arrow.open_output_stream(g).close(),
        lambda arrow, d, f, g: arrow.delete_file(f),
        lambda arrow, d, f, g: arrow.delete_dir_contents(d, missing_dir_ok=True),
        lambda arrow, d, f, g: arrow.delete_dir(d),
        lambda arrow, d, f, g: arrow.move(f, g),
        lambda arrow, d, f, g: arrow.copy_file(f, g),
    ]

    def outcome(side, step, names):
        try:
            step(sides[side], *(f"{side}/{name}" for name in names))
        except OSError:
            pass
        infos = own.get_file_info(fs.FileSelector(side, recursive=True))
        return sorted((info.path.removeprefix(side), info.type) for info in infos)

    for side, arrow in sides.items():
        arrow.create_dir(side)
    dice = random.Random(5)
    for _ in range(80):
        step = dice.choice(steps)
        names = [dice.choice(directories), *dice.choices(files, k=2)]
        theirs, ours = (outcome(side, step, names) for side in sides)
        assert ours == theirs, (steps.index(step), names)
