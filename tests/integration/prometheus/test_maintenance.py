"""The rules in promtool, on what the real controller exports while an operator runs the real commands."""

from contextlib import closing

import pytest

from tests.integration.prometheus.test_rules import RULES
from tests.support.alerts.timeline import JOB, Timeline, assert_promtool_passes
from tests.support.commands import command
from tests.support.exported import metric_names
from tests.support.fleets import simple, vm
from tests.support.maintenance import Operator
from tests.unit.moves.conftest import Site

FULL = simple("", "abce") | {"vms": [vm(name, memory_mb=600 << 10) for name in "abc"]}
"""Without the spare e, no VM would find room."""


class Recorder:
    def __init__(self, operator):
        self.operator, self.timeline, self._names = operator, Timeline(0), metric_names(str(RULES))

    def wait(self, minutes):
        """The exporter settles, and then gives the same metrics for that long."""
        self.operator.settle()
        start, self.timeline.minutes = self.timeline.minutes, self.timeline.minutes + minutes
        for sample in self.operator.rig.metrics().samples:
            if sample.name in self._names:
                labels = JOB | {"instance": "a"} | sample.labels
                self.timeline.put(sample.name, labels, range(start, start + minutes), sample.value)
        self.operator.rig.now += 60 * minutes

    def check(self, folder):
        self.timeline.minutes -= 1
        assert_promtool_passes(folder, RULES, self.timeline.as_test("recorded"))


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    site = Site(tmp_path, FULL)
    with closing(site.rig.store):
        yield Recorder(Operator(site, monkeypatch))


def test_a_rolling_upgrade_is_quiet(recorded, tmp_path):
    """It lasts longer than any of these alerts waits."""
    for name in "eabc":
        recorded.operator.maintain(name)
        recorded.wait(35)
        assert recorded.operator.rig.report["total"]["unplacedVMs"] == 3
        recorded.operator.done(name)
    recorded.wait(5)
    recorded.check(tmp_path)


def test_a_host_that_dies_during_a_maintenance_and_a_pause_pages(recorded, tmp_path):
    operator = recorded.operator
    operator.maintain("a")
    assert command("pause", "--for", "2h", *operator.store).code == 0
    recorded.wait(5)
    operator.cloud.fence("b")
    recorded.wait(20)
    failed_at = operator.rig.metrics().total("sparehost_incident_start_timestamp_seconds", host="b")
    assert operator.rig.report["pausedUntil"]
    recorded.timeline.fires("SparehostVMsOnDownHost", 8, 25, zone="az1", failed_at=f"{failed_at:.0f}")
    recorded.check(tmp_path)
