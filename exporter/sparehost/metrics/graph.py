"""The node and edge families, from the stored reservations."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import Metric

from sparehost.metrics.families import gauge, render, single
from sparehost.model.fleet import Host
from sparehost.model.reservation import Phase, Reservation
from sparehost.model.units import format_quantity

_CHOICE_ORDER = (Phase.ACTIVE, Phase.IN_USE, Phase.DESIGNATED, Phase.BROKEN)


class GraphRenderer:
    """These families are most of a scrape and slow to render, so that happens once for each change."""

    def __init__(self, max_edges: int) -> None:
        self._max_edges = max_edges
        self._latest: tuple[object, bytes] | None = None

    def render(self, hosts: Mapping[str, Host], stored: Sequence[Reservation]) -> bytes:
        if self._latest is None or self._latest[0] != (hosts, stored):
            self._latest = (hosts, stored), render(graph_families(hosts, stored, self._max_edges))
        return self._latest[1]


def graph_families(hosts: Mapping[str, Host], stored: Sequence[Reservation], max_edges: int) -> Iterator[Metric]:
    targets: dict[str, dict[str, None]] = {}
    ends: set[str] = set()
    for reservation in sorted(stored, key=lambda r: (_CHOICE_ORDER.index(r.phase), r.target)):
        # An edge to a missing node breaks Grafana's node graph.
        if reservation.target in hosts:
            for source in reservation.sources:
                if source in hosts and source != reservation.target:
                    targets.setdefault(source, {})[reservation.target] = None
                    ends.add(reservation.target)
    ends.update(targets)
    each = _choices_that_fit(Counter(map(len, targets.values())), max_edges)

    def size(host: Host, resource: str) -> str:
        return format_quantity(resource, host.capacity.get(resource, 0))

    yield gauge(
        "cortex_failover_partition_graph_node",
        "One for every host: 1 if it is a source or the target of a stored reservation, else 0.",
        ["host", "az", "memory", "cpu"],
        (([name, h.zone, size(h, "memory"), size(h, "cpu")], name in ends) for name, h in hosts.items()),
    )
    yield gauge(
        "cortex_failover_partition_graph_edge",
        "1 for each source of each stored reservation.",
        ["source", "target"],
        (([source, target], 1) for source in sorted(targets) for target in list(targets[source])[:each]),
    )
    yield single(
        "sparehost_partition_graph_omitted_edges",
        "Edges left out to stay within --max-edges.",
        sum(max(0, len(own) - each) for own in targets.values()),
    )


def _choices_that_fit(sources_by_degree: Counter[int], limit: int) -> int:
    """How many targets each source may keep. It always keeps its first."""
    for each in range(max(sources_by_degree, default=1), 1, -1):
        if sum(min(degree, each) * sources for degree, sources in sources_by_degree.items()) <= limit:
            return each
    return 1
