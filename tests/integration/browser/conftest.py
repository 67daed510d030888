import pytest

from tests.support.browser import Visitor, chromium
from tests.support.services import dashboard_of, start_demo


# Not for the session: while Playwright runs, it keeps other tests from starting an event loop.
@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    service = start_demo(tmp_path_factory.mktemp("demo"), "--interval", "1s")
    yield service.ready()
    service.stop()


@pytest.fixture
def visitor(browser, demo):
    with Visitor(browser, dashboard_of(demo)) as visitor:
        yield visitor
