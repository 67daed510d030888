import os

import pytest

from tests.kube.proxy import Proxy


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as running:
        yield running


@pytest.fixture(autouse=True)
def _kept_bytecode(tmp_path_factory, monkeypatch):
    """Where no bytecode may be written, compiling the libraries is most of each exporter's start."""
    if os.environ.get("PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
