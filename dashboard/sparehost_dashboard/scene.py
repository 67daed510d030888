"""The partition graph: which hosts to draw together, and where.

The fleet is split into clusters, one for each partition, and a large cluster into blocks that are small enough to read.
A Scene lays these out as a pyvis network. Positions depend only on the data, so a refresh moves nothing.

pyvis's own page loads scripts from the internet and reads titles as markup. The browser therefore gets only the
network's data, with frames and captions that assets/graph.js paints as plain text.
"""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pyvis.network import Network

from sparehost.model.reservation import Phase
from sparehost.report.report import Recovery, Spare, Status
from sparehost.text import counted, listed
from sparehost_dashboard import tones
from sparehost_dashboard.feed import Snapshot
from sparehost_dashboard.labels import short_labels
from sparehost_dashboard.risks import Entry, is_at_risk, title_of, worst_first
from sparehost_dashboard.tones import Tone
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.words import left_out, moment

NO_PARTITION = "none"
"""In a URL, stands for the hosts outside any partition."""

_MOST_SOURCES, _MOST_SPARES = 24, 6
SHAPES = {
    Status.DOWN: "triangleDown",
    Status.UNPROTECTED: "triangle",
    Status.PENDING: "diamond",
    Status.PARTIAL: "square",
    Status.PROTECTED: "dot",
    Status.SPARE: "star",
    Status.IDLE: "hexagon",
    Status.EXCLUDED: "dot",
}
"""assets/marks.css has the same. A host that is excluded or in maintenance is hollow, and so is an unready spare."""

_WIDTH, _GAP, _PADDING, _HEAD, _LINE, _ROW, _SPARE_ROW, _CAPTION = 404, 14, 14, 36, 16, 23, 54, 108
_MOST_COLUMNS, _MOST_ARROWS = 3, 2
_OPTIONS = {
    "physics": False,
    "layout": {"improvedLayout": False},
    "edges": {"smooth": False, "selectionWidth": 0.5, "arrows": {"to": {"enabled": True, "scaleFactor": 0.35}}},
    "interaction": {"dragNodes": False, "zoomView": False, "selectable": False},
}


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


class Arrows(NamedTuple):
    """The stored spares of one source."""

    named: str | None
    """The one that the source's page names: where its VMs would go, or else what it waits for."""
    spares: Sequence[str]


_NO_ARROWS = Arrows(None, ())


def clusters(snapshot: Snapshot, view: View, ignoring: str = "") -> list[Cluster]:
    zone, status, recovery, partition = (
        "" if name == ignoring else view.choice(name, choices)
        for name, choices in (
            ("zone", list(snapshot.zones)),
            ("status", list(map(str, Status))),
            ("recovery", list(map(str, Recovery))),
            ("partition", [*snapshot.partitions, NO_PARTITION]),
        )
    )
    text = view["q"].strip().lower()
    members: dict[tuple[str, str], list[str]] = {}
    for name, verdict in snapshot.hosts.items():
        chosen = status in ("", tones.shown_status(verdict)) and recovery in ("", verdict.recovery)
        if chosen and zone in ("", verdict.zone) and text in name.lower():
            home = home_of(snapshot, name)
            if partition in ("", home):
                members.setdefault((verdict.zone, home), []).append(name)
    found = [_cluster(snapshot, *key, sorted(hosts)) for key, hosts in members.items()]
    return sorted(found, key=lambda c: (c.zone, c.partition != NO_PARTITION, c.description, c.partition))


def blocks(snapshot: Snapshot, cluster: Cluster) -> Iterator[Block]:
    # The spare of a down host is drawn in that host's block.
    landings = {snapshot.hosts[name].landing for name in cluster.hosts}
    spares = [name for name in cluster.hosts if snapshot.hosts[name].status is Status.SPARE and name not in landings]
    sources = [name for name in cluster.hosts if snapshot.hosts[name].status is not Status.SPARE]
    count = max(-(-len(sources) // _MOST_SOURCES), -(-len(spares) // _MOST_SPARES))
    if count > 1 or cluster.partition == NO_PARTITION:
        sources.sort(key=lambda name: worst_first(Entry(name, snapshot.hosts[name])))
    if count > 1:
        spares.sort(key=lambda name: not (name in snapshot.spares and snapshot.spares[name].ready))
    for number in range(count):
        title = f"{cluster.title}, part {number + 1} of {count}" if count > 1 else cluster.title
        own = sources[number * _MOST_SOURCES : (number + 1) * _MOST_SOURCES]
        yield Block(cluster, title, own, spares[number::count])


def with_context(block: Block, arrows: Mapping[str, Arrows]) -> Block:
    """Adds spares from elsewhere, so that neither a filter nor a split changes where an arrow points."""
    named = [spare for source in block.sources if (spare := arrows.get(source, _NO_ARROWS).named)]
    return block._replace(spares=list(dict.fromkeys([*named, *block.spares])))


def home_of(snapshot: Snapshot, name: str) -> str:
    """A down host has left its partition, but is drawn beside the spare that will take its VMs."""
    verdict = snapshot.hosts[name]
    spare = snapshot.spares.get(verdict.landing or name)
    home = verdict.partition or (spare and spare.partition)
    return home if home and home in snapshot.partitions else NO_PARTITION


def _cluster(snapshot: Snapshot, zone: str, partition: str, hosts: list[str]) -> Cluster:
    if partition == NO_PARTITION:
        return Cluster(zone, partition, "In no partition", f"zone={zone}" if zone else "no zone", hosts)
    own = snapshot.partitions[partition]
    title = f"{partition}, borrowing {counted(len(own.borrowed), 'spare')}" if own.borrowed else partition
    return Cluster(zone, partition, title, own.description, hosts)


class Scene:
    def __init__(self, snapshot: Snapshot, view: View, zones: Sequence[str]) -> None:
        self._snapshot, self._view, self._zones = snapshot, view, sorted(set(zones))
        self._network = Network(directed=True)
        self._network.set_options(json.dumps(_OPTIONS))
        self._heights = [0] * max(1, min(_MOST_COLUMNS, (view.width - 40) // (_WIDTH - 40)))
        self._sought: str | None = None
        self._frames: list[dict[str, Any]] = []
        self._captions: list[dict[str, Any]] = []

    def add_block(self, block: Block, arrows: Mapping[str, Arrows]) -> None:
        rows, cluster = -(-len(block.sources) // 2), block.cluster
        inner = max(rows * _ROW, len(block.spares) * _SPARE_ROW)
        lines = _wrapped(cluster.description, 60)
        head = _HEAD + _LINE * len(lines)
        left, top = self._frame(cluster.zone, head + inner + _PADDING // 2)
        href = None if cluster.partition == NO_PARTITION else url("partition", id=cluster.partition)
        self._caption(block.title, left + _PADDING, top + 19, _WIDTH - 2 * _PADDING, "title", href=href)
        for number, line in enumerate(lines):
            self._caption(line, left + _PADDING, top + 37 + number * _LINE, _WIDTH - 2 * _PADDING, "soft", href=href)
        # A spare can be drawn in several blocks, so a host's name alone is no id.
        key = f"{cluster.zone}/{block.title}/"
        labels = short_labels(frozenset(self._snapshot.hosts))
        for number, name in enumerate(block.spares):
            x, y = left + _WIDTH // 2, top + head + inner * (2 * number + 1) // (2 * len(block.spares)) - 14
            self._host(key, name, labels[name], x, y, "center", arrows.get(name, _NO_ARROWS))
        for number, name in enumerate(block.sources):
            on_the_left, offset = number < rows, _PADDING + _CAPTION + 12
            x, y = left + (offset if on_the_left else _WIDTH - offset), top + head + number % rows * _ROW + _ROW // 2
            own, align = arrows.get(name, _NO_ARROWS), "right" if on_the_left else "left"
            self._host(key, name, labels[name], x, y + (inner - rows * _ROW) // 2, align, own)
            # Arrows from every source to many spares would hide each other.
            for spare in block.spares:
                if spare == own.named or (len(own.spares) <= _MOST_ARROWS and spare in own.spares):
                    self._edge(key, name, spare, faint=spare != own.named)

    def add_summary(self, cluster: Cluster) -> None:
        """One node for all its hosts, with the shape and the colour of the worst."""
        entries = [Entry(name, self._snapshot.hosts[name]) for name in cluster.hosts]
        counts = Counter(tones.shown_status(entry.verdict) for entry in entries)
        worst, recoveries = min(entries, key=worst_first).verdict, Counter(entry.verdict.recovery for entry in entries)
        found = [f"{counts[Status.DOWN]:,} down"] if counts[Status.DOWN] else []
        found += [tones.hosts_with(r, recoveries[r]) for r in tones.WITHOUT_SPARE if recoveries[r]][:1]
        problems = ", ".join(found)
        tone = tones.of_host(worst)
        lines = _wrapped(cluster.description, 52)
        height = 62 + _LINE * len(lines)
        left, top = self._frame(cluster.zone, height)
        href, x, width = opening(self._view, cluster), left + 62, _WIDTH - 62 - _PADDING
        tally = [f"{counts[status]:,} {status}" for status in Status if counts[status]]
        if unready := sum(not spare.ready for name in cluster.hosts if (spare := self._snapshot.spares.get(name))):
            tally.append(f"{counted(unready, 'spare')} not ready")
        key, tooltip = f"{cluster.zone}/{cluster.partition}", "\n".join([cluster.title, cluster.description, *tally])
        self._node(key, tones.shown_status(worst), tone, left + 32, top + height // 2, 15, tooltip, href)
        title = f"{cluster.title} · {counted(len(cluster.hosts), 'host')}"
        self._caption(title, x, top + 20, width, "title", href=href)
        for number, line in enumerate(lines):
            self._caption(line, x, top + 39 + number * _LINE, width, "soft", href=href)
        self._caption(
            problems or ", ".join(tally), x, top + height - 19, width, tone if problems else "plain", href=href
        )

    def as_json(self) -> str:
        nodes, edges, _, _, _, options = self._network.get_network_data()
        size = {"width": len(self._heights) * (_WIDTH + _GAP) - _GAP, "height": max(self._heights) - _GAP}
        drawn = {
            "nodes": nodes,
            "edges": edges,
            "frames": self._frames,
            "captions": self._captions,
            "sought": self._sought,
        }
        return json.dumps({**drawn, **size, "options": json.loads(options), "view": url("graph", **self._view.query)})

    def _frame(self, zone: str, height: int) -> tuple[int, int]:
        """A column for each zone if they fill the width, and otherwise one frame after the other."""
        by_zone = len(self._zones) >= len(self._heights)
        column = (self._zones.index(zone) if by_zone else len(self._frames)) % len(self._heights)
        left, top = column * (_WIDTH + _GAP), self._heights[column]
        self._heights[column] += height + _GAP
        self._frames.append({"x": left, "y": top, "width": _WIDTH, "height": height})
        return left, top

    def _host(self, key: str, name: str, label: str, x: int, y: int, align: str, arrows: Arrows) -> None:
        verdict, href, node = self._snapshot.hosts[name], url("host", name=name), key + name
        spare, away = self._snapshot.spares.get(name), name in self._snapshot.maintenance
        tone, unready = tones.of_host(verdict), _why_not_ready(spare) if spare else None
        grave = verdict.is_down or (is_at_risk(verdict) and tone is not Recovery.ROOM)
        size, hollow = 8 if grave or spare or away else 6, (away or bool(unready)) and not verdict.is_down
        self._node(
            node, tones.shown_status(verdict), tone, x, y, size, self._tooltip(name, arrows), href, hollow=hollow
        )
        dx, dy = {"left": (14, 0), "right": (-14, 0), "center": (0, 19)}[align]
        self._caption(label, x + dx, y + dy, _CAPTION, tone if grave else "plain", align, href, node)
        if unready and align == "center":
            self._caption(unready, x, y + dy + 13, _CAPTION, "soft", align, href, node)
        if name == self._view["host"]:
            self._sought = self._sought or node

    def _tooltip(self, name: str, arrows: Arrows) -> str:
        snapshot = self._snapshot
        verdict, spare, away = snapshot.hosts[name], snapshot.spares.get(name), snapshot.maintenance.get(name)
        lines = [name, f"{tones.shown_status(verdict)}, {counted(verdict.vms, 'VM')}"]
        lines += [f"Not counted: {left_out(verdict.ignored_vms)}"] if verdict.ignored_vms else []
        lines += [f"In maintenance since {moment(away.since)}{', and overdue' if away.overdue else ''}"] if away else []
        lines += [f"Recovery: {tones.LABELS[verdict.recovery]}"] if verdict.recovery else []
        lines += [title_of(verdict, snapshot.wants_spares)] if is_at_risk(verdict) or verdict.reason else []
        if arrows.named:
            lines.append(f"{'Its spare' if self._protects(arrows.named, name) else 'Waits for'}: {arrows.named}")
        lines += [f"{spare.phase}, {_why_not_ready(spare) or 'ready'}"] if spare else []
        lines += [f"Lent to {listed(spare.lent_to)}"] if spare and spare.lent_to else []
        return "\n".join(lines)

    def _protects(self, spare: str, source: str) -> bool:
        """A ready spare can list a source whose VMs it would no longer take."""
        verdict = self._snapshot.hosts[source]
        return spare == verdict.landing or bool(verdict.ready_spares and self._snapshot.spares[spare].ready)

    def _edge(self, key: str, source: str, spare: str, *, faint: bool) -> None:
        lands = spare == self._snapshot.hosts[source].landing
        self._network.add_edge(
            key + source,
            key + spare,
            id=json.dumps([key, source, spare]),
            dashes=not self._protects(spare, source) and [3, 4],
            width=2.5 if lands else 1,
            tone="down" if lands else "line" if faint else "edge",
        )

    def _node(
        self,
        key: str,
        status: Status,
        tone: Tone,
        x: int,
        y: int,
        size: int,
        tooltip: str,
        href: str,
        *,
        hollow: bool = False,
    ) -> None:
        look = {"size": size, "tone": tone, "hollow": hollow or tone is Status.EXCLUDED}
        self._network.add_node(key, " ", SHAPES[status], x=x, y=y, title=tooltip, href=href, **look)

    def _caption(
        self,
        text: str,
        x: int,
        y: int,
        width: int,
        tone: str = "plain",
        align: str = "left",
        href: str | None = None,
        node: str | None = None,
    ) -> None:
        self._captions.append(
            {"text": text, "x": x, "y": y, "width": width, "tone": tone, "align": align, "href": href, "node": node}
        )


def _why_not_ready(spare: Spare) -> str | None:
    if spare.ready:
        return None
    if spare.phase is Phase.BROKEN:
        return "broken"
    if spare.needed_by:
        return "taken"
    return f"still runs {counted(spare.vms, 'VM')}" if spare.vms else "not ready"


def _wrapped(description: str, letters: int) -> list[str]:
    return textwrap.wrap(description, letters, max_lines=3, placeholder=" …")


def opening(view: View, cluster: Cluster) -> str:
    zone = cluster.zone if cluster.partition == NO_PARTITION else view["zone"]
    return view.changed(partition=cluster.partition, zone=zone)
