"""Sets the environment up before any test imports ONNX Runtime."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))

from pytest_setup import BUILD


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only under ./dev test onnx")
    config.option.markexpr = config.option.markexpr or "not long"


@pytest.fixture(scope="session")
def build():
    """The build folder."""
    return BUILD
