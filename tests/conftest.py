import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.apiserver import ApiServer
from tests.support.processes import Service

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    """No test sees this machine's own cluster, cloud, settings or state."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("SPAREHOST_", "KUBERNETES_", "OS_")):
                patch.delenv(name)
        patch.setenv("KUBECONFIG", os.devnull)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state-home")))
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        # Where no bytecode may be written, compiling the libraries is most of each process's start.
        if os.environ.get("PYTHONDONTWRITEBYTECODE"):
            patch.delenv("PYTHONDONTWRITEBYTECODE")
            patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.fixture(scope="session")
def apiserver(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("apiserver")) as server:
        yield server


@pytest.fixture
def cluster(apiserver):
    """A real API server with the three CRDs and no resources."""
    apiserver.reset()
    return apiserver


@pytest.fixture
def start(tmp_path):
    """Starts `sparehost` with some arguments, and stops it after the test."""
    services, numbers = [], itertools.count()

    def start_one(*arguments, **options):
        services.append(Service(tmp_path / f"service-{next(numbers)}.log", *arguments, **options))
        return services[-1]

    yield start_one
    for service in services:
        service.stop()
