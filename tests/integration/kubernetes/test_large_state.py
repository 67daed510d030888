"""A controller of many hosts with long names, whose state is in a real ConfigMap."""

import base64
import random
import uuid
from contextlib import closing

import pytest

from sparehost.backends.kubernetes.client import Cluster
from sparehost.backends.kubernetes.store import ConfigMapState
from sparehost.control.saver import TOO_LARGE
from sparehost.control.state import ControllerState, recall
from sparehost.ports.documents import pack
from sparehost.ports.store import INCIDENTS_KEY, LARGEST_MEMORY, MEMORY_KEY
from sparehost.reading.bounded import XZ_MAGIC
from tests.support.apiserver import STATE
from tests.support.fleets import host, simple, vm, with_state
from tests.support.rig import Rig


def fleet_of(names):
    """In partitions of 100 hosts, of which the last 10 are empty."""
    hosts = [host(name, zone=f"az{n // 100}") for n, name in enumerate(names)]
    return {"hosts": hosts, "vms": [vm(name) | {"id": f"vm{n}"} for n, name in enumerate(names) if n % 100 < 90]}


@pytest.fixture
def state(cluster):
    with closing(Cluster(cluster.kubeconfig)) as connection:
        yield ConfigMapState(connection)


@pytest.fixture
def run(state, tmp_path):
    def first_pass(document):
        rig = Rig(tmp_path, document)
        rigs.append(rig)
        rig.store.load, rig.store.save, rig.store.change = state.load, state.save, state.change
        rig.restart()
        rig.run_pass()
        return rig

    rigs = []
    yield first_pass
    for rig in rigs:
        rig.store.close()


def saving_fails(rig):
    return rig.metrics().total("sparehost_problem", symptom="failing-writes")


def test_a_small_state_stays_readable_for_older_releases(run, state):
    run(simple("ab", "e"))
    assert state.load(MEMORY_KEY).startswith(b"\x1f\x8b")


@pytest.mark.long
def test_10000_hosts_with_long_names_lose_nothing_and_leave_room_for_incidents(cluster, run, state):
    rng = random.Random(0)
    names = [f"{uuid.UUID(int=rng.getrandbits(128))}.compute.frankfurt-1.cloud.example.org" for _ in range(10_000)]
    rig = run(fleet_of(names))
    whole = recall(state)
    assert len(whole.standings) == len(whole.domains) == len(names)

    # As a release without xz has stored it.
    old = pack(whole)
    assert len(old) > LARGEST_MEMORY
    config_map = cluster.find(STATE) | {"binaryData": {MEMORY_KEY: base64.b64encode(old).decode()}}
    cluster.http.put(STATE, json=config_map).raise_for_status()
    rig.restart()
    rig.advance(60)
    rig.run_pass()
    assert rig.report["hosts"][names[0]]["since"] == rig.now - 60

    dead = names[::50]
    rig.change(with_state(rig.document, "down", *dead))
    assert not saving_fails(rig) and state.load(MEMORY_KEY).startswith(XZ_MAGIC)
    assert len(state.load(MEMORY_KEY)) < len(old) / 2 and len(state.load(INCIDENTS_KEY)) > 1000
    assert recall(state).down_hosts == sorted(dead) and recall(state).censuses == whole.censuses


@pytest.mark.long
def test_names_that_no_config_map_could_hold_cost_no_timer_and_no_spare(run, state, caplog):
    rng = random.Random(0)
    names = [rng.randbytes(126).hex() for _ in range(10_000)]
    state.save(MEMORY_KEY, pack(ControllerState(terminal_failures={"p": 3}, cooling_since={names[99]: 1.8e9})))
    rig = run(fleet_of(names))
    rig.change(with_state(rig.document, "down", *names[::50]))
    assert not saving_fails(rig) and caplog.messages.count(TOO_LARGE) == 1
    assert len(state.load(MEMORY_KEY)) < LARGEST_MEMORY / 4
    kept, spares = recall(state), set(rig.sources)
    assert (kept.standings, kept.terminal_failures, list(kept.cooling_since)) == ({}, {"p": 3}, [names[99]])
    rig.restart()
    rig.run_pass()
    assert not saving_fails(rig) and set(rig.sources) == spares
