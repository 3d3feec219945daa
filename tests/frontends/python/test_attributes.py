"""Attributes, links, signed URLs, old versions and buckets."""

import errno
import hashlib
import io
import os
import pickle
import stat
import sys
import tracemalloc
import urllib.error
import urllib.request
import uuid

import botocore.session
import mortise
import mortise.pyarrow
import pytest
from mortise import Attributes
from mortise.fsspec import MortiseFileSystem

SECOND = 10**9


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def versioned(minio):
    """A new bucket that keeps old versions."""
    name = uuid.uuid4().hex
    mortise.make_bucket(f"s3://{name}")
    botocore.session.get_session().create_client(
        "s3", "us-east-1"
    ).put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    return name


def mode_of(uri):
    return mortise.get_attributes(uri).mode


def test_what_is_made_with_attributes_has_them(root):
    given = Attributes(mode=0o666, modified_ns=5 * SECOND)
    mortise.write_bytes(f"{root}/bytes", b"x", attributes=given)
    with mortise.open(f"{root}/text", "x", attributes=given) as file:
        file.write("x")
    mortise.mkdir(f"{root}/exact", attributes=Attributes(mode=0o777))
    mortise.mkdir(f"{root}/private", 0o700)
    for name in ("bytes", "text"):
        found = mortise.get_attributes(f"{root}/{name}")
        assert (found.mode, found.modified_ns) == (0o666, 5 * SECOND)
    assert (mode_of(f"{root}/exact"), mode_of(f"{root}/private")) == (0o777, 0o700)
    with pytest.raises(FileExistsError):
        mortise.mkdir(f"{root}/private", 0o700)


def test_setting_one_attribute_keeps_the_others(root):
    uri, owner = f"{root}/f", (os.getuid(), os.getgid())
    mortise.write_bytes(uri, b"x", attributes=Attributes(mode=0o600, owner=owner))
    mortise.set_attributes(uri, Attributes(modified_ns=0))
    found = mortise.get_attributes(uri)
    assert (found.mode, found.modified_ns, found.owner) == (0o600, 0, owner)
    assert pickle.loads(pickle.dumps(found)) == found != Attributes()
    assert found.link_target is None and mortise.read_bytes(uri) == b"x"
    with pytest.raises(FileNotFoundError):
        mortise.set_attributes(f"{root}/none", Attributes(mode=0o600))


def test_the_system_sees_what_is_set_on_a_disk(tmp_path):
    mortise.mkdir(tmp_path / "d", 0o772)
    assert stat.S_IMODE((tmp_path / "d").stat().st_mode) == 0o750
    mortise.symlink("d", tmp_path / "link")
    time = Attributes(modified_ns=7 * SECOND)
    mortise.set_attributes(tmp_path / "link", time, follow_symlinks=False)
    assert (tmp_path / "link").lstat().st_mtime == 7 != (tmp_path / "d").stat().st_mtime
    assert mortise.get_attributes(tmp_path / "link").mode == 0o750


def test_an_object_has_properties_metadata_and_a_checksum(s3):
    checksums = {"md5": hashlib.md5(b"x").hexdigest()}
    properties = {"content-type": "text/x-a", "cache-control": "no-store"}
    given = Attributes(properties=properties, metadata={"a": "1"}, checksums=checksums)
    mortise.write_bytes(s3, b"x", attributes=given)
    found = mortise.get_attributes(s3)
    assert found.properties == properties and found.checksums["md5"] == checksums["md5"]
    mortise.set_attributes(s3, Attributes(metadata={"b": "2"}))
    assert mortise.get_attributes(s3).metadata == {"b": "2"}
    with pytest.raises(OSError) as raised:
        mortise.write_bytes(s3, b"other", attributes=given)
    assert raised.value.code == "DATA_LOSS" and mortise.read_bytes(s3) == b"x"


def test_links_behave_as_in_os(root):
    link, target = f"{root}/link", "../no/such\udcff file"
    mortise.symlink(target, link)
    assert mortise.readlink(link) == target
    with pytest.raises(FileExistsError):
        mortise.symlink("other", link)
    with pytest.raises(FileNotFoundError):
        mortise.readlink(f"{root}/none")
    mortise.write_bytes(f"{root}/f", b"")
    with pytest.raises(OSError) as raised:
        mortise.readlink(f"{root}/f")
    assert raised.value.errno == errno.EINVAL


def test_a_bad_attribute_is_refused_and_nothing_is_written(tmp_path):
    path = tmp_path / "f"
    for error, given in [
        (ValueError, Attributes(mode=0o10000)),
        (ValueError, Attributes(mode=-1)),
        (OverflowError, Attributes(mode=2**64 + 0o600)),
        (OverflowError, Attributes(modified_ns=2**63)),
        (ValueError, Attributes(owner=(2**32, 0))),
        (ValueError, Attributes(version_id="1")),
        (TypeError, Attributes(mode="600")),
        (TypeError, Attributes(mode="")),
        (TypeError, Attributes(modified_ns=1.5)),
        (TypeError, Attributes(metadata={"a": 1})),
        (TypeError, {"mode": 0o600}),
        (io.UnsupportedOperation, Attributes(properties={"content-type": "a/b"})),
    ]:
        with pytest.raises(error):
            mortise.write_bytes(path, b"x", attributes=given)
    both = {"metadata": {"a": "1"}, "attributes": Attributes(metadata={"b": "2"})}
    for mode, keywords in [
        ("r", {"attributes": Attributes()}),
        ("r", {"version_id": ""}),
        ("w", {"version_id": "1"}),
        ("w", both),
    ]:
        with pytest.raises(ValueError):
            mortise.open(path, mode, **keywords)
    assert not os.listdir(tmp_path)


def test_the_native_module_keeps_nothing_of_a_call():
    files, value = mortise.FileSystem(), b"value" * 100
    given = Attributes(metadata={str(i): value for i in range(20)})
    refused = Attributes(metadata=given.metadata, version_id="1")

    def work():
        for _ in range(50):
            files.write_bytes("mem:///f", b"", attributes=given)
            assert len(files.get_attributes("mem:///f").metadata) == 20
            files.set_attributes("mem:///f", given)
            with pytest.raises(ValueError):
                files.mkdir("mem:///d", attributes=refused)

    work()
    references = sys.getrefcount(value)
    tracemalloc.start()
    try:
        work()
        kept = tracemalloc.take_snapshot().filter_traces(
            [tracemalloc.Filter(True, "*/mortise/_filesystem.py")]
        )
    finally:
        tracemalloc.stop()
    # One array of pairs that was lost in each round would come to 32,000 bytes.
    assert sum(trace.size for trace in kept.traces) < 16000
    assert sys.getrefcount(value) == references


def test_a_signed_url_allows_one_method(s3):
    url = mortise.sign(s3, method="put", expires_in=900)
    assert "X-Amz-Expires=900&" in url
    urllib.request.urlopen(urllib.request.Request(url, b"sent", method="PUT")).close()
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(url)
    spec = MortiseFileSystem("s3")
    for url, seconds in [
        (mortise.sign(s3), 3600),
        (spec.sign(s3), 100),
        (spec.url(s3, 9), 9),
    ]:
        assert f"X-Amz-Expires={seconds}&" in url
        assert urllib.request.urlopen(url).read() == b"sent"
    url = spec.url(s3, client_method="delete_object")
    urllib.request.urlopen(urllib.request.Request(url, method="DELETE")).close()
    assert not mortise.exists(s3)
    with pytest.raises(ValueError):
        mortise.sign(s3, expires_in=0)
    with pytest.raises(TypeError, match="ResponseContentType"):
        spec.url(s3, ResponseContentType="text/plain")
    with pytest.raises(io.UnsupportedOperation):
        mortise.sign(__file__)


def test_an_old_version_is_read_after_the_file_has_gone(versioned, tmp_path):
    uri = f"s3://{versioned}/f"
    mortise.write_bytes(uri, b"first", attributes=Attributes(mode=0o600))
    old = {"version_id": mortise.get_attributes(uri).version_id}
    mortise.write_bytes(uri, b"the second")
    mortise.remove(uri)
    with mortise.open(uri, **old) as file:
        assert file.read() == "first"
    assert mortise.get_attributes(uri, **old).mode == 0o600

    spec = MortiseFileSystem("s3")
    assert spec.cat(uri, **old) == spec.open(uri, **old).read() == b"first"
    assert spec.cat_file(uri, 1, 3, **old) == b"ir"
    assert spec.info(uri, **old)["size"] == 5
    spec.get(uri, f"{tmp_path}/got", **old)
    assert (tmp_path / "got").read_bytes() == b"first"
    assert mode_of(tmp_path / "got") == 0o600
    with pytest.raises(TypeError, match="version_id"):
        spec.rm(uri, **old)


def test_a_bucket_is_made_and_removed_only_by_name(minio):
    bucket = f"s3://{uuid.uuid4().hex}"
    for call in (mortise.makedirs, MortiseFileSystem("s3").mkdir):
        with pytest.raises(FileNotFoundError):
            call(f"{bucket}/d")
    mortise.make_bucket(bucket)
    with pytest.raises(FileExistsError):
        mortise.make_bucket(bucket)
    mortise.write_bytes(f"{bucket}/f", b"")
    with pytest.raises(OSError) as raised:
        mortise.remove_bucket(bucket)
    assert raised.value.errno == errno.ENOTEMPTY
    mortise.remove(f"{bucket}/f")
    mortise.remove_bucket(bucket)
    with pytest.raises(FileNotFoundError):
        mortise.remove_bucket(bucket)


@pytest.fixture
def private_tree(tmp_path):
    tree = tmp_path / "tree"
    (tree / "keys").mkdir(0o700, parents=True)
    (tree / "keys/key").touch(0o600)
    os.utime(tree / "keys/key", (5, 5))
    return tree


def test_copy_takes_the_flags_of_cp(root, private_tree, tmp_path):
    (private_tree / "link").symlink_to("keys/key")
    archive = {"recursive": True, "preserve": True, "follow_symlinks": False}
    mortise.copy(private_tree, f"{root}/tree", **archive)
    mortise.copy(f"{root}/tree", tmp_path / "back", **archive)
    assert os.readlink(tmp_path / "back/link") == "keys/key"
    assert (tmp_path / "back/keys/key").stat().st_mtime == 5
    assert mode_of(tmp_path / "back/keys") == 0o700
    mortise.copy(
        f"{root}/tree", tmp_path / "flat", recursive=True, follow_symlinks=True
    )
    assert stat.S_ISREG((tmp_path / "flat/link").lstat().st_mode)


@pytest.mark.parametrize("trust, mode", [(False, 0o755), (True, 0o4755)])
def test_setuid_comes_from_a_bucket_only_if_it_is_trusted(s3, tmp_path, trust, mode):
    given = Attributes(mode=0o4755, owner=(os.getuid(), os.getgid()))
    mortise.write_bytes(s3, b"", attributes=given)
    mortise.copy(s3, tmp_path / "copied", preserve=True, trust_source=trust)
    mortise.move(s3, tmp_path / "moved", trust_source=trust)
    assert mode_of(tmp_path / "copied") == mode_of(tmp_path / "moved") == mode


@pytest.mark.parametrize("keywords", [{}, {"mode": "create"}, {"Metadata": {"a": "1"}}])
def test_a_private_tree_stays_private_through_fsspec(
    root, private_tree, tmp_path, keywords
):
    scheme, _, base = root.partition("://")
    spec = MortiseFileSystem(scheme)
    spec.put(str(private_tree), f"{base}/put", recursive=True, **keywords)
    spec.copy(f"{base}/put", f"{base}/copied", recursive=True)
    spec.mv(f"{base}/copied", f"{base}/moved", recursive=True)
    spec.get(f"{base}/moved", f"{tmp_path}/got", recursive=True)
    assert mode_of(tmp_path / "got/keys") == 0o700
    assert mode_of(tmp_path / "got/keys/key") == 0o600


def test_the_adapters_copy_and_move_an_object_with_its_attributes(s3):
    base, properties = s3.removeprefix("s3://"), {"content-type": "text/x-a"}
    given = Attributes(mode=0o600, properties=properties, metadata={"a": "1"})
    mortise.write_bytes(f"{s3}/0", b"x", attributes=given)
    spec, arrow = MortiseFileSystem("s3"), mortise.pyarrow.filesystem("s3")
    for at, call in enumerate([spec.copy, spec.mv, arrow.copy_file, arrow.move]):
        call(f"{base}/{at}", f"{base}/{at + 1}")
    found = mortise.get_attributes(f"{s3}/4")
    assert (found.mode, found.properties, found.metadata) == (
        0o600,
        properties,
        {"a": "1"},
    )


def test_fsspec_gives_a_directory_its_mode_and_touches_a_file(root):
    spec = MortiseFileSystem(root.partition("://")[0])
    spec.mkdir(f"{root}/d", mode=0o700)
    mortise.write_bytes(f"{root}/f", b"x", attributes=Attributes(modified_ns=SECOND))
    spec.touch(f"{root}/f", truncate=False)
    assert mode_of(f"{root}/d") == 0o700 and mortise.read_bytes(f"{root}/f") == b"x"
    assert mortise.get_attributes(f"{root}/f").modified_ns > SECOND
