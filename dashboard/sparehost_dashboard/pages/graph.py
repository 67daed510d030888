"""The partitions as a graph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.report.details import StoredReservation
from sparehost.report.report import HostVerdict
from sparehost.text import counted
from sparehost_dashboard import tones
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.pages.partition import dissolved
from sparehost_dashboard.scene import (
    NO_PARTITION,
    Arrows,
    Block,
    Cluster,
    Scene,
    blocks,
    clusters,
    home_of,
    opening,
    with_context,
)
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Content, Page

MOST_HOSTS_DRAWN = 200
_BLOCKS_ON_A_PAGE, _SUMMARIES_ON_A_PAGE, _MOST_NAMED = 6, 60, 5


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    view = _around_host(snapshot, view)
    unknown = view["partition"] not in (*snapshot.partitions, NO_PARTITION)
    if unknown and (its_end := dissolved(reading, snapshot, view, view["partition"])):
        return its_end
    found = clusters(snapshot, view)
    count = sum(len(cluster.hosts) for cluster in found)
    if not found:
        lead, body = "", [ui.message("No host matches these filters.", ui.button("Show the whole fleet", url("graph")))]
    elif count > MOST_HOSTS_DRAWN and not view["partition"]:
        lead, body = _summaries(snapshot, view, found)
    else:
        lead, body = _hosts(reading, snapshot, view, found, count)
    links = [
        ui.button("About this partition", url("partition", id=view["partition"]))
        if view["partition"] in snapshot.partitions
        else None,
        ui.button("All partitions", view.changed(partition=None, host=None)) if view["partition"] else None,
    ]
    sections = [
        ui.heading("Partition graph", f"{counted(count, 'host')}. {lead}", aside=html.Div(links, className="controls")),
        _filters(snapshot, view),
        ui.name_filter(view, "Filter by host name"),
        *body,
    ]
    return Page("Partition graph", sections)


def _around_host(snapshot: Snapshot, view: View) -> View:
    """`host` opens the partition in which that host is drawn now."""
    if not (name := view.choice("host", snapshot.hosts)):
        return view
    home = home_of(snapshot, name)
    zone = {"zone": snapshot.hosts[name].zone} if home == NO_PARTITION else {}
    return replace(view, query={**view.query, "partition": home, **zone})


def _filters(snapshot: Snapshot, view: View) -> Component:
    statuses = Counter(
        tones.shown_status(snapshot.hosts[n]) for c in clusters(snapshot, view, "status") for n in c.hosts
    )
    zones = Counter(cluster.zone for cluster in clusters(snapshot, view, "zone") for _ in cluster.hosts)
    recoveries = Counter(snapshot.hosts[n].recovery for c in clusters(snapshot, view, "recovery") for n in c.hosts)
    away = [name for name, own in snapshot.maintenance.items() if view["zone"] in ("", own.zone)]
    rows = [
        ui.recovery_chips(view, recoveries),
        ui.status_chips(view, statuses),
        ui.chips(view, "zone", ((zone, zones[zone]) for zone in snapshot.zones)),
        ui.soft(["In maintenance, and drawn hollow: ", *ui.host_links(away, _MOST_NAMED)]) if away else None,
    ]
    return html.Div(rows, className="filters")


def _summaries(snapshot: Snapshot, view: View, found: list[Cluster]) -> tuple[str, list[Content]]:
    shown, pager = ui.paged(view, found, _SUMMARIES_ON_A_PAGE, "partitions")
    scene = Scene(snapshot, view, [cluster.zone for cluster in shown])
    for cluster in shown:
        scene.add_summary(cluster)
    links = [
        html.Li([html.A(cluster.title, href=opening(view, cluster)), f" {cluster.description}"]) for cluster in shown
    ]
    lead = "Each node is a partition, with the shape and colour of its worst host. Click one to open it."
    return lead, [_canvas(scene), pager, _as_text(links)]


def _hosts(
    reading: Reading, snapshot: Snapshot, view: View, found: list[Cluster], count: int
) -> tuple[str, list[Content]]:
    every = [block for cluster in found for block in blocks(snapshot, cluster)]
    size = _BLOCKS_ON_A_PAGE if count > MOST_HOSTS_DRAWN else len(every)
    shown, pager = ui.paged(_turned_to_host(snapshot, view, every, size), every, size, "parts")
    lead = "The colour tells a host's recovery, and the shape its status."
    if snapshot.spares:
        lead += " An arrow points from a host to its spare. It is dashed if that spare does not protect the host now."
    if any(not snapshot.spares[name].ready for block in shown for name in block.spares if name in snapshot.spares):
        lead += " A hollow star is a spare that is not ready."
    if len(every) > len(found):
        lead += " A large partition is shown in parts, worst hosts first."
    try:
        arrows = _arrows(reading, snapshot, shown)
    except ExporterError:
        landings = ((name, snapshot.hosts[name].landing) for block in shown for name in block.sources)
        arrows = {name: Arrows(landing, ()) for name, landing in landings if landing in snapshot.hosts}
        lead = "The arrows to their spares are missing, because the exporter does not answer."
    scene = Scene(snapshot, view, [block.cluster.zone for block in shown])
    shown = [with_context(block, arrows) for block in shown]
    for block in shown:
        scene.add_block(block, arrows)
    return lead, [_canvas(scene), pager, _as_text([_block_as_text(snapshot, block) for block in shown])]


def _turned_to_host(snapshot: Snapshot, view: View, every: Sequence[Block], size: int) -> View:
    """To the page that has the sought host, unless the reader has chosen one."""
    if view["host"] and not view["page"]:
        for number, block in enumerate(every):
            if view["host"] in (*block.sources, *block.spares, *(snapshot.hosts[s].landing for s in block.sources)):
                return replace(view, query={**view.query, "page": str(number // size + 1)})
    return view


def _arrows(reading: Reading, snapshot: Snapshot, shown: Sequence[Block]) -> dict[str, Arrows]:
    """From the stored reservations. Reads only one partition's if it can, because a zone has far more."""
    drawn = {name for block in shown for name in (*block.sources, *block.spares)}
    homes = {block.cluster.partition for block in shown}
    only = snapshot.partitions.get(homes.pop()) if len(homes) == 1 else None
    if only and not (only.borrowed or only.shares_with):
        stored = reading.ask("reservations", list[StoredReservation], partition=only.id)
    else:
        zones = sorted({block.cluster.zone for block in shown})
        stored = [r for zone in zones for r in reading.ask("reservations", list[StoredReservation], zone=zone)]
    spares_of: dict[str, list[str]] = {}
    first_choices: dict[str, str] = {}
    # The report may have changed since the snapshot.
    for reservation in (r for r in stored if r.target_host in snapshot.spares and r.target_host in snapshot.hosts):
        first_choices |= dict.fromkeys(drawn.intersection(reservation.first_choice_of), reservation.target_host)
        for source in drawn.intersection(reservation.source_hosts):
            spares_of.setdefault(source, []).append(reservation.target_host)

    def named(verdict: HostVerdict, first_choice: str | None, own: list[str]) -> str | None:
        if verdict.landing in snapshot.hosts:
            return verdict.landing
        if verdict.ready_spares:
            # An older exporter does not tell its first choice.
            return first_choice or next((spare for spare in own if snapshot.spares[spare].ready), None)
        return verdict.peer if verdict.peer in own else next(iter(own), None)

    return {
        name: Arrows(named(snapshot.hosts[name], first_choices.get(name), own), own)
        for name in drawn
        for own in [spares_of.get(name, [])]
    }


def _canvas(scene: Scene) -> Component:
    zoom = [
        html.Button(text, className="button", **ui.attributes(data_zoom=factor))
        for text, factor in (("Zoom in", 1.4), ("Zoom out", 0.7), ("Fit", 0))
    ]
    about = ui.attributes(data_scene=scene.as_json(), aria_label="The partition graph. Its links follow as a list.")
    return html.Section(
        [html.Div(zoom, className="controls"), html.Div(id="graph", role="img", **about)], className="scene"
    )


def _block_as_text(snapshot: Snapshot, block: Block) -> Component:
    def said(name: str) -> str:
        unready = name in snapshot.spares and not snapshot.spares[name].ready
        return tones.shown_status(snapshot.hosts[name]) + (", not ready" if unready else "")

    hosts = [html.A(f"{name} ({said(name)})", href=url("host", name=name)) for name in (*block.spares, *block.sources)]
    return html.Li([html.B(f"{block.title} ({block.cluster.description}): "), *ui.joined(hosts)])


def _as_text(items: list[Content]) -> Component:
    """A keyboard or a screen reader cannot use a canvas."""
    return html.Details([html.Summary("The graph as a list of links"), html.Ul(items)], className="card")
