"""Sets the environment up before any test imports TensorFlow."""

import os
import sys
import uuid
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))

import fresh
from pytest_setup import BUILD, serving

os.environ["MORTISE_TF_SCHEMES"] = "posix=file gcs=gs"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"


@pytest.fixture(scope="session")
def build():
    """The build folder."""
    return BUILD


@pytest.fixture(scope="session")
def stores():
    """Serves s3://bucket, az://bucket and gcs://bucket on loopback."""
    with serving("minio", "azurite", "gcs"):
        yield


@pytest.fixture
def new_root(request, tmp_path):
    """Gives the URI of a directory, not yet made, under a scheme."""

    def make(scheme):
        if scheme in ("posix", "mem"):
            return f"{scheme}://{tmp_path}/{scheme}"
        request.getfixturevalue("stores")
        return f"{scheme}://bucket/{uuid.uuid4().hex}"

    return make


@pytest.fixture(params=["s3", "az"])
def root(request, new_root):
    """A directory, not yet made, in each object store."""
    return new_root(request.param)


@pytest.fixture(scope="session")
def processes(tmp_path_factory):
    """Runs code where TensorFlow is imported and Mortise is not yet."""
    with fresh.Processes(tmp_path_factory.mktemp("processes")) as started:
        yield started
