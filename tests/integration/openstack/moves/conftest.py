import json
import os

import pytest

from tests.integration.openstack.moves.helpers import held
from tests.support.openstack import OpenStack
from tests.support.processes import sparehost

# Four hosts of one size, and a pair of another.
HOSTS = {**dict.fromkeys(("n1", "n2", "n3", "n4"), (4, 4608)), **dict.fromkeys(("x1", "x2"), (8, 16896))}


@pytest.fixture(scope="package")
def shared_cloud(tmp_path_factory):
    with OpenStack(tmp_path_factory.mktemp("cloud"), HOSTS) as cloud:
        yield cloud


@pytest.fixture
def cloud(shared_cloud):
    """A real Nova with the flavors `small` (512 MiB) and `large` (2 GiB). Each n host has room for 4 GiB."""
    shared_cloud.reset()
    shared_cloud.flavor("small")
    shared_cloud.flavor("large", memory_mb=2048)
    return shared_cloud


class Operator:
    """Runs sparehost against the cloud, always with the same store."""

    def __init__(self, cloud, start, state_dir):
        self._start = start
        self.env = os.environ | cloud.env
        self.options = ("--os-cloud", "admin", "--state-dir", state_dir)

    def exporter(self, *arguments):
        quick = ("--interval", "3s", "--poll-interval", "1s")
        return self._start("run", *self.options, *quick, *arguments, env=self.env).ready()

    def run(self, *arguments, **options):
        return sparehost(*arguments, *self.options, env=self.env, **options)

    def json(self, *arguments, code=0):
        result = self.run(*arguments, "--output", "json")
        assert result.returncode == code, result.stderr
        return json.loads(result.stdout)


@pytest.fixture
def operator(cloud, start, tmp_path):
    return Operator(cloud, start, tmp_path / "state")


@pytest.fixture
def protect(cloud, operator):
    """Leaves n4 as the held, ready spare of the other n hosts, with no exporter running."""

    def reserve():
        cloud.boot_all(["n2", "n3"], "small")
        exporter = operator.exporter("--hold", "all")
        exporter.until(lambda: held(cloud) == {"n4"})
        exporter.stop()

    return reserve
