"""What reading the reservations costs the API server, and that the savings hide nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

from sparehost.backends.kubernetes import client
from sparehost.backends.kubernetes.cache import read_listing
from sparehost.backends.kubernetes.client import Cluster
from sparehost.backends.kubernetes.kinds import HYPERVISORS, RESERVATIONS
from sparehost.backends.kubernetes.reservations import SLOT_TYPE, as_resource
from sparehost.backends.kubernetes.store import KubernetesReservations
from sparehost.errors import ClusterError, ConflictError
from tests.integration.kubernetes.proxy import Proxy, Reply, refusal
from tests.support.apiserver import ApiServer
from tests.support.fleets import numbered, populate, resource
from tests.support.store_contract import example
from tests.support.waiting import until


def count_lists(proxy):
    lists = []
    proxy.fault = lambda request: lists.append(request) if request.lists(RESERVATIONS) else None
    return lists


@pytest.fixture
def store(connection):
    """It has one reservation, because an empty list is repeated."""
    with closing(KubernetesReservations(connection)) as opened:
        opened.create(example("a"))
        opened.listing()
        yield opened


def test_a_failed_host_causes_writes_and_no_list(cluster, proxy, start):
    populate(cluster, numbered(20), "wxyz")
    arguments = ("run", "--kubeconfig", proxy.kubeconfig, "--scheduler", "builtin", "--interval", "500ms")
    start(*arguments).ready().stop()
    exporter = start(*arguments).ready()
    lists, before = count_lists(proxy), cluster.items(RESERVATIONS)
    lost = next(iter(before))
    cluster.patch(HYPERVISORS, before[lost]["spec"]["targetHost"], spec={"maintenance": "ha"})
    exporter.until(lambda: lost not in (now := cluster.items(RESERVATIONS)) and len(now) == len(before))
    exporter.more_passes()
    assert not lists and not exporter.symptoms()


@pytest.mark.parametrize("watch_lags", [False, True])
def test_each_kind_of_write_is_read_back_at_once_without_a_list(cluster, proxy, store, watch_lags):
    def agrees():
        with closing(Cluster(cluster.kubeconfig)) as direct:
            return store.listing() == read_listing(direct)

    lists, proxy.silent = count_lists(proxy), watch_lags
    for _ in range(3):
        created = store.create(example("b"))
        assert agrees()
        updated = store.update(replace(created, sources=("z",)))
        assert agrees()
        store.delete(updated)
        assert agrees()

    [read] = store.reservations()
    cluster.patch(RESERVATIONS, read.name, metadata={"finalizers": ["example.org/keep"]})
    try:
        with pytest.raises(ConflictError):
            store.update(replace(read, sources=("z",)))
        store.delete(store.reservations()[0])
        assert store.reservations()[0].leaving and agrees()
    finally:
        cluster.patch(RESERVATIONS, read.name, metadata={"finalizers": None})
    with pytest.raises(ConflictError):
        store.update(replace(read, sources=("y",), version=store.reservations()[0].version if watch_lags else "1"))
    until(agrees)
    assert not lists


def test_a_write_that_landed_without_a_reply_is_read_back_at_once(cluster, proxy, store):
    def land_and_fail(request):
        if request.method == "POST":
            cluster.create(RESERVATIONS, as_resource(example("b"), {}))
            return refusal(504)
        return None

    proxy.fault, proxy.silent = land_and_fail, True
    with pytest.raises(ClusterError):
        store.create(example("b"))
    assert [reservation.target for reservation in store.reservations()] == ["a", "b"]


def test_what_others_do_to_our_writes_and_to_slots_comes_through_the_watch(cluster, proxy, store):
    lists, created = count_lists(proxy), store.create(example("b"))
    cluster.delete(RESERVATIONS, created.name)
    store.delete(store.reservations()[0])
    cluster.create(RESERVATIONS, as_resource(example("a", sources=("theirs",)), {}))
    cluster.create(RESERVATIONS, resource(RESERVATIONS, "slot", spec={"type": SLOT_TYPE, "targetHost": "s"}))
    until(lambda: store.listing().slots)
    assert [(r.target, r.sources) for r in store.reservations()] == [("a", ("theirs",))] and not lists


def test_a_role_that_may_not_watch_still_sees_its_own_writes_and_those_of_others(cluster, proxy, connection):
    proxy.fault = lambda request: refusal(403) if request.is_watch else None
    with closing(KubernetesReservations(connection)) as store:
        created = store.create(example("a"))
        assert store.reservations() == (created,)
        until(lambda: proxy.injected and store.reservations())
        cluster.patch(RESERVATIONS, created.name, spec={"failoverHostReservation": {"sourceHosts": ["theirs"]}})
        with pytest.raises(ConflictError):
            store.update(replace(created, sources=("ours",)))
        [read] = store.reservations()
        assert read.sources == ("theirs",)
        store.delete(read)
        assert not store.reservations()
        cluster.create(RESERVATIONS, as_resource(example("b"), {}))
        until(lambda: [reservation.target for reservation in store.reservations()] == ["b"])


def test_a_watch_that_looks_healthy_but_has_no_events_hides_a_change_only_for_a_while(cluster, proxy, monkeypatch):
    monkeypatch.setattr("sparehost.backends.kubernetes.cache._RELIST_SECONDS", 0.5)
    monkeypatch.setattr(client, "WATCH_SECONDS", 0)
    proxy.fault = lambda request: Reply(200, ()) if request.is_watch else None
    cluster.create(RESERVATIONS, as_resource(example("a"), {}))
    with closing(Cluster(proxy.kubeconfig)) as connection, closing(KubernetesReservations(connection)) as store:
        [read] = store.reservations()
        cluster.delete(RESERVATIONS, read.name)
        cluster.create(RESERVATIONS, as_resource(example("b"), {}))
        until(lambda: [reservation.target for reservation in store.reservations()] == ["b"])


@pytest.fixture
def throwaway(tmp_path):
    """A proxy and a connection to an API server of its own, because emptying it would take longer than a start."""
    with ApiServer(tmp_path) as cluster:
        cluster.reset()
        with Proxy(cluster) as proxy, closing(Cluster(proxy.kubeconfig)) as connection:
            yield cluster, proxy, connection


@pytest.mark.long
def test_the_reservations_of_5000_hosts_in_one_partition_can_be_read_and_rewritten(throwaway):
    cluster, proxy, connection = throwaway
    hosts = tuple(f"compute-{n:05}.rack-{n // 40:03}.frankfurt-1.cloud.infrastructure.example.org" for n in range(5000))
    spares = [example(host, sources=hosts[500:]) for host in hosts[:500]]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda spare: cluster.create(RESERVATIONS, as_resource(spare, {})), spares))
    with pytest.raises(ClusterError, match="over the limit"):
        next(connection.pages(RESERVATIONS.path, client.PAGE_SIZE))

    with closing(KubernetesReservations(connection)) as store:
        assert [r.sources for r in store.reservations()] == [hosts[500:]] * 500
        lists = count_lists(proxy)
        for reservation in store.reservations()[:20]:
            store.update(replace(reservation, sources=hosts[501:]))
        cluster.delete(RESERVATIONS, spares[0].name)
        until(lambda: len(store.reservations()) == 499)
        assert [r.sources for r in store.reservations()] == [hosts[501:]] * 19 + [hosts[500:]] * 480
        assert not lists


def test_a_page_of_the_largest_reservations_that_etcd_stores_is_within_our_limit(cluster):
    largest = 3 << 19
    too_large = as_resource(example(sources=("x" * largest,)), {})
    assert "too large" in cluster.http.post(RESERVATIONS.path, json=too_large).text
    assert RESERVATIONS.page_size * largest < client.LARGEST_REPLY
