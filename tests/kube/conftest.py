import pytest

from tests.kube.proxy import Proxy


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as running:
        yield running
