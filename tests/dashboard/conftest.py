import pytest

from tests.dashboard.browser import chromium
from tests.dashboard.services import eventful_fleet, run_arguments, settled
from tests.support.processes import Service


# Not for the session: while Playwright runs, it keeps other tests from starting an event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def exporter(tmp_path_factory):
    """Over a fleet that never changes."""
    folder = tmp_path_factory.mktemp("exporter")
    service = Service(folder / "log", *run_arguments(folder, eventful_fleet()))
    yield settled(service)
    service.stop()


@pytest.fixture(scope="package")
def dashboard(exporter, tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("dashboard") / "log", "dashboard", "--exporter", exporter.url)
    yield service
    service.stop()
