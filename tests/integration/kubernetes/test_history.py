"""Incidents in the state ConfigMap of a real kube-apiserver."""

import random
import signal
from contextlib import closing

import pytest

from sparehost.backends.kubernetes.client import Cluster
from sparehost.backends.kubernetes.kinds import HYPERVISORS, VIRTUAL_MACHINES
from sparehost.backends.kubernetes.store import ConfigMapState
from sparehost.control.incident_log import MOST_CLOSED, load_incidents, save_incidents
from sparehost.ports.store import INCIDENTS_KEY
from tests.support.fleets import populate
from tests.support.incident_logs import crowded_log


@pytest.fixture
def state(cluster):
    with closing(Cluster(cluster.kubeconfig)) as connection:
        yield ConfigMapState(connection)


@pytest.mark.long
def test_after_kill_9_the_standby_follows_the_open_incident_to_its_end(cluster, start, state):
    populate(cluster, "ab", "e")
    arguments = "run", "--kubeconfig", cluster.kubeconfig, "--scheduler", "builtin", "--lease-duration", "4s"
    leader = start(*arguments).ready()
    standby = start(*arguments).ready()
    cluster.patch(HYPERVISORS, "a", spec={"maintenance": "ha"})
    leader.until(lambda: load_incidents(state).incidents)
    before = leader.api("incidents/1")
    assert (before["promise"]["status"], [vm["id"] for vm in before["vms"]]) == ("protected", ["vm-a"])

    leader.stop(signal.SIGKILL)
    standby.until(lambda: standby.metrics().series("sparehost_incidents_open"))
    assert standby.api("incidents/1") == before
    cluster.patch(VIRTUAL_MACHINES, "vm-a", status={"nova": {"host": "e"}})
    standby.until(lambda: standby.metrics().total("sparehost_vm_recovery_seconds_count") == 1)
    assert [(own.id, own.ending) for own in load_incidents(state).incidents] == [(1, "evacuated")]


def test_incidents_shrink_to_the_room_that_is_left_and_never_keep_anything_else_out(state):
    records, noise = crowded_log(closed=MOST_CLOSED, vms=2, name_bytes=100), random.Random(0).randbytes
    kept = []
    for others in (0, 900_000, 1_040_000):
        state.save("other", content := noise(others))
        save_incidents(state, records)
        stored = load_incidents(state)
        assert (state.load("other"), stored.last_id, stored.incidents[0].is_open) == (content, records.last_id, True)
        kept.append(len(stored.incidents))
    assert kept[0] == MOST_CLOSED + 1 > kept[1] > kept[2]

    state.save("other", content := noise(1_048_000))
    assert (state.load("other"), state.load(INCIDENTS_KEY)) == (content, None)
