"""Splits the fleet into pieces that are small enough to read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sparehost.report.report import Status
from sparehost_dashboard.feed import Snapshot
from sparehost_dashboard.risks import RANKS
from sparehost_dashboard.urls import View

NO_PARTITION = "none"
"""In a URL, stands for the hosts outside any partition."""

_MOST_SOURCES, _MOST_SPARES = 24, 6


class Cluster(NamedTuple):
    """The hosts of one partition that match the filters, or those of one zone that are in none."""

    zone: str
    partition: str
    title: str
    description: str
    hosts: list[str]


class Block(NamedTuple):
    """A cluster, or a part of a large one: sources on both sides, and spares between them."""

    cluster: Cluster
    title: str
    sources: list[str]
    spares: list[str]


def clusters(snapshot: Snapshot, view: View, ignoring: str = "") -> list[Cluster]:
    zone, status, partition = (
        "" if name == ignoring else view.choice(name, choices)
        for name, choices in (
            ("zone", list(snapshot.zones)),
            ("status", list(map(str, Status))),
            ("partition", [*snapshot.partitions, NO_PARTITION]),
        )
    )
    text = view["q"].strip().lower()
    members: dict[tuple[str, str], list[str]] = {}
    for name, verdict in snapshot.hosts.items():
        if zone in ("", verdict.zone) and status in ("", verdict.status) and text in name.lower():
            home = _home(snapshot, name)
            if partition in ("", home):
                members.setdefault((verdict.zone, home), []).append(name)
    found = [_cluster(snapshot, *key, sorted(hosts)) for key, hosts in members.items()]
    return sorted(found, key=lambda c: (c.zone, c.partition != NO_PARTITION, c.description, c.partition))


def blocks(snapshot: Snapshot, cluster: Cluster) -> Iterator[Block]:
    # A landing goes wherever its down host does.
    landings = {snapshot.hosts[name].landing for name in cluster.hosts}
    spares = [name for name in cluster.hosts if snapshot.hosts[name].status is Status.SPARE and name not in landings]
    sources = [name for name in cluster.hosts if snapshot.hosts[name].status is not Status.SPARE]
    count = max(-(-len(sources) // _MOST_SOURCES), -(-len(spares) // _MOST_SPARES))
    if count > 1 or cluster.partition == NO_PARTITION:
        sources.sort(key=lambda name: RANKS[snapshot.hosts[name].status])
    if count > 1:
        spares.sort(key=lambda name: not (name in snapshot.spares and snapshot.spares[name].ready))
    for number in range(count):
        title = f"{cluster.title}, part {number + 1} of {count}" if count > 1 else cluster.title
        own = sources[number * _MOST_SOURCES : (number + 1) * _MOST_SOURCES]
        yield Block(cluster, title, own, spares[number::count])


def with_context(snapshot: Snapshot, block: Block, spares_of: Mapping[str, Sequence[str]]) -> Block:
    """Adds spares from elsewhere, so that a filter or a split does not make a source look as if it had none."""
    spares = list(block.spares)
    for name in block.sources:
        landing = snapshot.hosts[name].landing
        own = spares_of.get(name, [])
        best = (
            [landing]
            if landing and landing in snapshot.hosts
            else [spare for spare in own if snapshot.spares[spare].ready] or own
        )
        if not any(spare in spares for spare in best):
            spares += best[:1]
    return block._replace(spares=spares)


def _home(snapshot: Snapshot, name: str) -> str:
    """A down host has left its partition, but is drawn beside the spare that it lands on."""
    verdict = snapshot.hosts[name]
    spare = snapshot.spares.get(verdict.landing or name)
    home = verdict.partition or (spare and spare.partition)
    return home if home and home in snapshot.partitions else NO_PARTITION


def _cluster(snapshot: Snapshot, zone: str, partition: str, hosts: list[str]) -> Cluster:
    if partition == NO_PARTITION:
        return Cluster(zone, partition, "In no partition", f"zone={zone}" if zone else "no zone", hosts)
    return Cluster(zone, partition, partition, snapshot.partitions[partition].description, hosts)
