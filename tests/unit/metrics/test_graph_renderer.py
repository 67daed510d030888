import pytest
from msgspec.structs import replace

from sparehost.metrics.graph import GraphRenderer
from sparehost.model.fleet import Host, HostState
from sparehost.model.reservation import Phase, Reservation
from tests.support.processes import Metrics

HOSTS = {name: Host(name, "az1", {"cpu": 8, "memory": 2**30}) for name in "abxy"}
X, Y = (Reservation(f"on-{target}", target, ("a", "b"), phase=Phase.ACTIVE) for target in "xy")


def with_a(**changes):
    return HOSTS | {"a": replace(HOSTS["a"], **changes)}


@pytest.mark.parametrize(
    ("hosts", "stored"),
    [
        (with_a(zone="az2"), [X, Y]),
        (with_a(capacity={"cpu": 4, "memory": 2**30}), [X, Y]),
        (with_a(capacity={"cpu": 8, "memory": 2**31}), [X, Y]),
        ({name: HOSTS[name] for name in "bxy"}, [X, Y]),
        (HOSTS, [replace(X, sources=("a",)), Y]),
        (HOSTS, [replace(X, phase=Phase.BROKEN), Y]),
        (HOSTS, [Y]),
    ],
)
def test_every_change_that_shows_in_the_graph_renders_it_anew(hosts, stored):
    renderer = GraphRenderer(max_edges=2)
    before = renderer.render(HOSTS, [X, Y])
    assert renderer.render(hosts, stored) == GraphRenderer(max_edges=2).render(hosts, stored) != before


def test_a_change_that_does_not_show_in_the_graph_renders_nothing():
    renderer = GraphRenderer(max_edges=2)
    before = renderer.render(HOSTS, [X, Y])
    assert renderer.render(with_a(state=HostState.DOWN), [replace(X, version="2"), Y]) is before


def test_two_reservations_of_one_host_give_each_edge_once():
    stored = [replace(X, sources=("a", "a", "x")), replace(X, name="second", sources=("a", "b", "gone"))]
    metrics = Metrics(GraphRenderer(max_edges=100).render(HOSTS, stored).edges.decode())
    edges = [(s.labels["source"], s.labels["target"]) for s in metrics.series("cortex_failover_partition_graph_edge")]
    assert edges == [("a", "x"), ("b", "x")]
