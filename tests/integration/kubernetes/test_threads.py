"""While one thread's request to the cluster is blocked, the other threads go on."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from sparehost.backends.kubernetes.inventory import ClusterInventory
from sparehost.backends.kubernetes.kinds import HYPERVISORS, RESERVATIONS
from sparehost.backends.kubernetes.lease import URL_ANNOTATION, Lease
from sparehost.backends.kubernetes.store import KubernetesReservations
from sparehost.backends.kubernetes.watch import Watched
from sparehost.errors import ConflictError
from tests.integration.kubernetes.proxy import Reply
from tests.support.apiserver import LEASE
from tests.support.fleets import populate
from tests.support.store_contract import example
from tests.support.waiting import Gate, until


@pytest.fixture
def store(connection):
    with closing(KubernetesReservations(connection)) as opened:
        opened.listing()
        yield opened


@pytest.fixture
def no_events(store, monkeypatch):
    """The watch is broken, so each read is a list."""
    store.close()
    monkeypatch.setattr("sparehost.backends.kubernetes.cache._POLL_SECONDS", 0)


@pytest.fixture
def gate():
    return Gate()


def delay_the_reply_to_a_list(proxy, gate):
    def fault(request):
        if request.lists(RESERVATIONS):
            reply = Reply(200, proxy.cluster.find(RESERVATIONS.path))
            gate.wait()
            return reply
        return None

    proxy.fault = fault


def test_a_blocked_write_delays_no_read_and_no_other_write(cluster, proxy, store, gate):
    blocked, deleted = store.create(example("b")), store.create(example("d"))
    proxy.fault = lambda request: gate.wait() if request.method == "PUT" else None
    with gate.holding(lambda: store.update(replace(blocked, sources=("z",)))) as write:
        assert store.reservations() == (blocked, deleted)
        cluster.delete(RESERVATIONS, deleted.name)
        until(lambda: store.reservations() == (blocked,))
        created = store.create(example("e"))
    assert store.reservations() == (write.result(), created)


def test_a_blocked_write_does_not_undo_one_that_overtook_it(proxy, store, gate):
    read = store.create(example())
    proxy.fault = lambda request: gate.wait() if request.method == "PUT" else None
    with gate.holding(lambda: store.update(replace(read, sources=("slow",)))) as write:
        winner = store.update(replace(read, sources=("quick",)))
    assert isinstance(write.exception(), ConflictError)
    assert store.reservations() == (winner,)


def test_a_list_that_began_before_a_write_does_not_hide_it(proxy, store, gate, no_events):
    old = store.create(example())
    delay_the_reply_to_a_list(proxy, gate)
    with gate.holding(store.reservations) as slow:
        new = store.update(replace(old, sources=("z",)))
    assert (slow.result(), store.reservations()) == ((new,), (new,))


def test_a_list_that_began_before_a_write_does_not_replace_its_result(proxy, store, gate, no_events):
    old = store.create(example("b"))
    delay_the_reply_to_a_list(proxy, gate)
    with gate.holding(store.reservations):
        written = store.update(replace(old, sources=("y",))), store.create(example("d"))
    assert [store.update(replace(own, sources=("z",))).sources for own in written] == [("z",), ("z",)]


def test_a_slow_list_does_not_replace_a_later_one(proxy, store, gate, no_events):
    old = store.create(example())
    delay_the_reply_to_a_list(proxy, gate)
    with gate.holding(store.listing) as slow:
        new = store.update(replace(old, sources=("z",)))
        current = store.listing()
    assert current.reservations == (new,)
    assert slow.result() is current is store.listing()


def test_a_blocked_renewal_of_the_lease_delays_no_caller(cluster, proxy, connection, gate):
    lease = Lease(connection, 3600)
    lease.start()
    proxy.fault = lambda request: gate.wait() if request.method == "PUT" else None

    def advertise():
        lease.advertise("http://127.0.0.1:1")
        until(lambda: cluster.find(LEASE)["metadata"]["annotations"][URL_ANNOTATION])

    with gate.holding(advertise):
        lease.advertise("http://127.0.0.1:2")
        assert lease.term() == 1
    until(lambda: cluster.find(LEASE)["metadata"]["annotations"][URL_ANNOTATION] == "http://127.0.0.1:2")
    lease.release()


def test_the_inventory_holds_no_lock_while_it_waits_for_its_first_list(cluster, proxy, connection, gate, monkeypatch):
    populate(cluster, "a", "b")
    proxy.fault = lambda request: gate.wait() if request.lists(HYPERVISORS) else None
    locked = []
    with closing(ClusterInventory(connection)) as inventory:
        monkeypatch.setattr(
            Watched, "revision", lambda own, real=Watched.revision: locked.append(inventory._lock.locked()) or real(own)
        )
        with gate.holding(inventory.snapshot) as first:
            assert until(lambda: list(locked)) == [False]
        assert first.result() is inventory.snapshot(afresh=True)
