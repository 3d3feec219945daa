import os
import sys
import uuid
from pathlib import Path
from unittest import mock

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))

from pytest_setup import build_hello, serving


@pytest.fixture(scope="session")
def minio():
    with serving("minio"):
        yield


@pytest.fixture(scope="module")
def minio_tls():
    """Stands in for the plain MinIO, in the environment, until the module ends."""
    with mock.patch.dict(os.environ), serving("minio_tls"):
        yield


@pytest.fixture
def s3(minio):
    """The URI of a directory that is not yet made."""
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture(params=["file", "mem", "s3"])
def root(request, tmp_path):
    """The URI of an empty directory, in each kind of store."""
    import mortise

    if request.param == "s3":
        uri = request.getfixturevalue("s3")
    else:
        uri = f"{request.param}://{tmp_path}/root"
    mortise.makedirs(uri)
    return uri


@pytest.fixture(scope="session")
def hello(tmp_path_factory):
    """The C example, built outside the tree. It does not claim to be fork-safe."""
    return build_hello(tmp_path_factory.mktemp("vendor"))
