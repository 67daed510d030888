import time
from contextlib import closing

import pytest

from sparehost.backends.kubernetes.client import Cluster
from sparehost.backends.kubernetes.kinds import RESERVATIONS
from sparehost.backends.kubernetes.store import ConfigMapState
from sparehost.control.state import ControllerState
from sparehost.ports.documents import pack
from sparehost.ports.store import MEMORY_KEY
from tests.support import fleets
from tests.support.apiserver import usual_crds
from tests.support.commands import capture, plan, versions
from tests.support.cortex import CortexStandIn
from tests.support.fleets import simple


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "capture.json"


def spares(report):
    return [reservation["targetHost"] for reservation in report["reservations"]]


def test_a_live_cluster_replays_with_its_reservations_slots_memory_and_answers(cluster, saved):
    fleets.populate(cluster, "abc", "defg")
    cluster.create(RESERVATIONS, fleets.foreign_reservation("g", "abc", "FailoverHostActive"))
    cluster.create(RESERVATIONS, fleets.slot_reservation("slot", "a"))
    with closing(Cluster(cluster.kubeconfig)) as connection:
        ConfigMapState(connection).save(MEMORY_KEY, pack(ControllerState(cooling_since={"e": time.time()})))
    before = versions(cluster)
    with CortexStandIn(simple("abc", "efg"), cluster=cluster) as cortex:
        source = ("--kubeconfig", cluster.kubeconfig, "--scheduler-url", cortex.url, "--minimum", "2")
        live = plan(*source)
        capture(saved, *source)
    assert (spares(live), live["total"]["slots"]) == (["f", "g"], 1)
    assert plan(saved) == live
    assert plan(capture(saved.with_name("again.json"), saved)) == live
    assert versions(cluster) == before
    assert cluster.token not in saved.read_text()


def test_a_cluster_without_the_reservation_crd_can_be_captured(apiserver, saved):
    apiserver.reset({kind: crd for kind, crd in usual_crds().items() if kind is not RESERVATIONS})
    fleets.populate(apiserver, "ab", "c")
    source = ("--kubeconfig", apiserver.kubeconfig, "--scheduler", "builtin")
    assert plan(capture(saved, *source)) == plan(*source)
