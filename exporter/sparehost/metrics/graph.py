"""The node and edge families, from the stored reservations."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from prometheus_client import Metric

from sparehost.metrics.families import gauge, render, single
from sparehost.model.fleet import Host
from sparehost.model.reservation import Phase, Reservation
from sparehost.model.units import format_quantity

_CHOICE_ORDER = (Phase.ACTIVE, Phase.IN_USE, Phase.DESIGNATED, Phase.BROKEN)

_Node = tuple[str, str, int, int]
"""A host's name, zone, memory and CPUs."""
_Spare = tuple[str, tuple[str, ...]]
"""A target and its sources."""


class Exposition(NamedTuple):
    """Rendered metrics. The edges can outnumber all other series, so they can be scraped apart."""

    without_edges: bytes
    edges: bytes


class GraphRenderer:
    """These families are most of a scrape and slow to render, so they are rendered again only after a change."""

    def __init__(self, max_edges: int) -> None:
        self._max_edges = max_edges
        self._latest: tuple[object, Exposition] | None = None

    def render(self, hosts: Mapping[str, Host], stored: Sequence[Reservation]) -> Exposition:
        nodes = [(name, h.zone, h.capacity.get("memory", 0), h.capacity.get("cpu", 0)) for name, h in hosts.items()]
        spares = [(r.target, r.sources) for r in sorted(stored, key=lambda r: (_CHOICE_ORDER.index(r.phase), r.target))]
        if self._latest is None or self._latest[0] != (nodes, spares):
            node, edge, omitted = _families(nodes, spares, self._max_edges)
            self._latest = (nodes, spares), Exposition(render([node, omitted]), render([edge]))
        return self._latest[1]


def _families(nodes: Sequence[_Node], spares: Sequence[_Spare], max_edges: int) -> Iterator[Metric]:
    targets = _targets_by_source({name for name, *_ in nodes}, spares)
    ends = set(targets).union(*targets.values())
    each = _choices_that_fit(Counter(map(len, targets.values())), max_edges)
    size = cache(format_quantity)
    yield gauge(
        "cortex_failover_partition_graph_node",
        "One for every host: 1 if it is a source or the target of a stored reservation, else 0.",
        ["host", "az", "memory", "cpu"],
        (([name, zone, size("memory", memory), size("cpu", cpu)], name in ends) for name, zone, memory, cpu in nodes),
    )
    yield gauge(
        "cortex_failover_partition_graph_edge",
        "1 for each source of each stored reservation.",
        ["source", "target"],
        (([source, target], 1) for source in sorted(targets) for target in targets[source][:each]),
    )
    yield single(
        "sparehost_partition_graph_omitted_edges",
        "Edges left out to stay within --max-edges.",
        sum(max(0, len(own) - each) for own in targets.values()),
    )


def _targets_by_source(hosts: set[str], spares: Sequence[_Spare]) -> dict[str, list[str]]:
    targets: defaultdict[str, list[str]] = defaultdict(list)
    seen: defaultdict[str, list[tuple[str, ...]]] = defaultdict(list)
    for target, sources in spares:
        # An edge to a missing node breaks Grafana's node graph.
        if target in hosts:
            for source in hosts.intersection(sources).difference([target], *seen[target]):
                targets[source].append(target)
            seen[target].append(sources)
    return targets


def _choices_that_fit(sources_by_degree: Counter[int], limit: int) -> int:
    """How many targets each source may keep within the limit. Each keeps at least one."""
    for each in range(max(sources_by_degree, default=1), 1, -1):
        if sum(min(degree, each) * sources for degree, sources in sources_by_degree.items()) <= limit:
            return each
    return 1
