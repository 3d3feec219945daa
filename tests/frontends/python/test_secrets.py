"""A filesystem that travels has all of its protection, or refuses to work."""

import base64
import copy
import json
import multiprocessing
import os
import pickle

import botocore.session
import fsspec
import mortise
import mortise.pyarrow
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from mortise.fsspec import MortiseFileSystem
from pyarrow import fs

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

KEY = base64.b64encode(b"k" * 32).decode()


def spec(**options):
    return MortiseFileSystem("s3", **options)


MAKERS = {
    "files": mortise.FileSystem,
    "fsspec": spec,
    "pyarrow": lambda **o: mortise.pyarrow.filesystem("s3", **o),
    "pyarrow over fsspec": lambda **o: fs.PyFileSystem(fs.FSSpecHandler(spec(**o))),
    "a wrapper": lambda **o: DirFileSystem("bucket", spec(**o)),
}


def write(files):
    if isinstance(files, mortise.FileSystem):
        files.write_bytes("s3://bucket/f", b"x")
    elif isinstance(files, fs.FileSystem):
        files.open_output_stream("bucket/f").close()
    else:
        files.pipe("f" if isinstance(files, DirFileSystem) else "bucket/f", b"x")


def in_worker(method):
    def run(files):
        with multiprocessing.get_context(method).Pool(1) as pool:
            pool.apply(write, [files])

    return run


def inherited(files):
    child = multiprocessing.get_context("fork").Process(target=write, args=[files])
    child.start()
    child.join()


def pickled(files):
    return pickle.loads(pickle.dumps(files))


def through_json(files):
    return fsspec.AbstractFileSystem.from_json(files.to_json())


# Each makes a write after the journey. The value says whether secrets are left out.
JOURNEYS = {
    "pickle": (lambda files: write(pickled(files)), True),
    "two pickles": (lambda files: write(pickled(pickled(files))), True),
    "a copy of a pickle": (lambda files: write(copy.copy(pickled(files))), True),
    "a pool": (in_worker("fork"), True),
    "json": (lambda files: write(through_json(files)), True),
    "json of a pickle": (lambda files: write(through_json(pickled(files))), True),
    "fork": (inherited, False),
    "copy": (lambda files: write(copy.copy(files)), False),
    "deepcopy": (lambda files: write(copy.deepcopy(files)), False),
}


@pytest.fixture(scope="module")
def take_file(minio_tls):
    """Gives what MinIO says of the file that has been written, and removes it."""
    client = botocore.session.get_session().create_client("s3", "eu-west-3")

    def take(**options):
        head = client.head_object(Bucket="bucket", Key="f", **options)
        client.delete_object(Bucket="bucket", Key="f")
        return head

    return take


@pytest.mark.parametrize(
    "maker, name",
    [
        (maker, name)
        for maker in MAKERS
        for name in JOURNEYS
        if "json" not in name or maker in ("fsspec", "a wrapper")
    ],
)
def test_no_journey_writes_without_the_key(take_file, monkeypatch, maker, name):
    journey, leaves_secrets = JOURNEYS[name]

    def travel(**options):
        journey(MAKERS[maker](customer_key=KEY, **options))
        head = take_file(SSECustomerAlgorithm="AES256", SSECustomerKey=b"k" * 32)
        assert head["SSECustomerKeyMD5"]

    if leaves_secrets:
        with pytest.raises(ValueError, match="customer_key.*pickle_secrets"):
            travel()
        assert mortise.FileSystem().listdir("s3://bucket") == []
    else:
        travel()
    travel(pickle_secrets=True)
    monkeypatch.setenv("OUR_KEY", KEY)
    travel()


def test_a_spawned_worker_has_every_protection_or_raises(take_file):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for make in MAKERS.values():
            pool.apply(write, [make(encryption="aws:kms", kms_key="test-key")])
            assert take_file()["SSEKMSKeyId"].endswith("test-key")
            with pytest.raises(ValueError, match="customer_key"):
                pool.apply(write, [make(customer_key=KEY)])


@pytest.mark.parametrize(
    "scheme, option",
    [
        ("s3", "secret_access_key"),
        ("s3", "session_token"),
        ("gs", "token"),
        ("az", "sas"),
        ("az", "account_key"),
        ("az", "connection_string"),
        ("http", "token"),
        ("http", "headers"),
    ],
)
def test_a_secret_is_in_no_pickle_and_is_missed(monkeypatch, scheme, option):
    monkeypatch.setenv("OUR_SECRET", "hidden")
    files = MortiseFileSystem(scheme, **{option: "hidden"})
    scoped = mortise.FileSystem({f"{scheme}://a:{option}": "hidden"})
    pickles = pickle.dumps(files), pickle.dumps(scoped)
    assert b"hidden" not in b"".join(pickles) + (files.to_json() + repr(files)).encode()
    monkeypatch.delenv("OUR_SECRET")
    for each in pickles:
        with pytest.raises(ValueError, match=rf"{option} \(\$OUR_SECRET is not set"):
            pickle.loads(each).exists(f"{scheme}://a/f")
    assert mortise.exists(os.getcwd())  # The shared filesystem is not touched.


def test_json_that_is_to_have_no_password_has_no_secret():
    files = spec(customer_key=KEY, pickle_secrets=True, part_mib=7)
    assert KEY in files.to_json()
    written = json.loads(files.to_json(include_password=False))
    assert "customer_key" not in written and written["part_mib"] == 7


class Guarded(MortiseFileSystem):
    protocol = "mem"


def test_a_subclass_arrives_as_itself():
    assert type(pickled(Guarded())) is type(through_json(Guarded())) is Guarded
