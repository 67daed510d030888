"""One partition: its members, its spares, what it tolerates, and what has happened to it."""

from collections import Counter
from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.model.fleet import HostState
from sparehost.model.reservation import Phase
from sparehost.report.activity import Event
from sparehost.report.report import PartitionReport, Spare, Status
from sparehost.text import counted, nearest
from sparehost_dashboard import risks, tones
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.pages.spares import booking_card, drain_card, sharer_links, spare_table, worst_first
from sparehost_dashboard.remedies import NO_SPARES_WANTED
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import as_known, memory, phases

_MEMBERS_ON_A_PAGE, _SPARES_ON_A_PAGE, _EVENTS_ON_A_PAGE, _MOST_EVENTS = 25, 8, 12, 200
_WHY_PARTITIONS_END = "A partition dissolves when it merges with another, or has fewer than two members left."


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    wanted = view["id"]
    if (partition := snapshot.partitions.get(wanted)) is None:
        return dissolved(reading, snapshot, view, wanted) or _not_found(snapshot, wanted)
    events = _events(reading, partition.id)
    spares = sorted((s for s in snapshot.spares.values() if s.partition == partition.id), key=worst_first)
    borrowed = [snapshot.spares[name] for name in partition.borrowed if name in snapshot.spares]
    about_spares = snapshot.wants_spares or spares
    lead = _tolerance(partition, reading.stale) if about_spares else NO_SPARES_WANTED
    shown, pager = ui.paged(view, spares, _SPARES_ON_A_PAGE, "spares", "spares")
    bookings = [booking for booking in snapshot.bookings if booking.partition == partition.id]
    none = ui.note("It has no spare of its own." if borrowed else "It has no spare.")
    in_graph = ui.button("Show in the graph", url("graph", partition=partition.id))
    sections = [
        ui.heading(partition.id, lead, above="Partition", aside=in_graph),
        _lost(reading, snapshot, partition, events or (), view),
        _tiles(partition, spares, borrowed) if about_spares else None,
        ui.card("What sets it apart", html.P(html.Code(partition.description))),
        ui.card("Spares", spare_table(shown, snapshot, reading.now) if spares else none, pager)
        if about_spares
        else None,
        _sharing(reading, snapshot, partition, borrowed, view),
        booking_card(reading, snapshot, bookings, view) if bookings else None,
        *drain_card(reading, partition.id),
        _history(reading, view, partition.id, events),
        _members(snapshot, partition, view),
    ]
    return Page(f"Partition {partition.id}", sections)


def dissolved(reading: Reading, snapshot: Snapshot, view: View, partition: str) -> Page | None:
    """For an id that the report lacks. None if no event remembers it."""
    if not partition or not (events := _events(reading, partition)):
        return None
    own = [event for event in events if event.partition == partition]
    end = next((event for event in own if event.went_to), None)
    # No event marks the end of a partition that dissolved while the exporter was stopped.
    hosts = {*(end.hosts if end else _hosts_in(own)), *_down_since(snapshot, own)}
    when = [" It dissolved ", ui.ago(reading.now, end.time), "."] if end else []
    lead = ["This partition no longer exists.", *when, " ", _WHY_PARTITIONS_END]
    sections = [
        ui.heading(partition, lead, above="Partition", aside=_all_partitions()),
        ui.card("Where its hosts are now", *_whereabouts(reading, snapshot, hosts, view)) if hosts else None,
        _history(reading, view, partition, events),
    ]
    return Page(f"Partition {partition}", sections)


def _not_found(snapshot: Snapshot, wanted: str) -> Page:
    meant, why = nearest(wanted, snapshot.partitions), wanted and _WHY_PARTITIONS_END
    return ui.not_found("partition", wanted, meant and ui.partition_link(meant), why, _all_partitions())


def _all_partitions() -> Component:
    return ui.button("See all partitions", url("graph"))


def _events(reading: Reading, partition: str) -> list[Event] | None:
    return reading.recent("events", list[Event], partition=partition, limit=_MOST_EVENTS)


def _history(reading: Reading, view: View, partition: str, events: list[Event] | None) -> Component:
    shown, pager = ui.paged(view, events or (), _EVENTS_ON_A_PAGE, "events", "history")
    everything = html.A("All its events", href=url("events", partition=partition)) if pager else None
    return ui.card("History", ui.event_list(None if events is None else shown, reading.now), pager, aside=everything)


def _hosts_in(events: Sequence[Event]) -> set[str]:
    return {name for event in events for name in (event.host, *event.hosts) if name}


def _down_since(snapshot: Snapshot, events: Sequence[Event]) -> set[str]:
    """The hosts that died in these events, and are still down."""
    deaths = [event for event in events if event.state is HostState.DOWN or event.phase is Phase.BROKEN]
    return {name for name in _hosts_in(deaths) if name in snapshot.hosts and snapshot.hosts[name].is_down}


def _lost(
    reading: Reading, snapshot: Snapshot, partition: PartitionReport, events: Sequence[Event], view: View
) -> Component | None:
    """A host leaves its partition when it dies, so the list of members would show no trace of it."""
    down = _down_since(snapshot, [event for event in events if event.partition == partition.id])
    if not (hosts := down.difference(partition.hosts)):
        return None
    why = ui.soft("A host that is down is in no partition, so the figures below leave it out.")
    return ui.card("Down now", why, *_whereabouts(reading, snapshot, hosts, view), kind="problem down")


def _whereabouts(reading: Reading, snapshot: Snapshot, hosts: set[str], view: View) -> list[Content]:
    def row(name: str) -> Row:
        if (v := snapshot.hosts.get(name)) is None:
            return Row([name, None, None, None, None, "It is no longer in the inventory."])
        if v.partition:
            where: Content = ["In ", ui.partition_link(v.partition)]
        elif v.landing:
            where = ["Its VMs can go to the spare ", ui.host_link(v.landing)]
        elif v.is_down:
            where = f"{risks.title_of(v, snapshot.wants_spares)}."
        else:
            where = f"In no partition. {risks.title_of(v, snapshot.wants_spares)}." if v.reason else "In no partition."
        since = ui.ago(reading.now, v.since)
        return Row([ui.host_link(name), ui.recovery_badge(v.recovery), ui.badge(v), since, ui.vm_count(v), where])

    known = sorted((risks.Entry(n, snapshot.hosts[n]) for n in hosts if n in snapshot.hosts), key=risks.worst_first)
    ordered = [*(entry.name for entry in known), *sorted(hosts.difference(snapshot.hosts))]
    shown, pager = ui.paged(view, ordered, _MEMBERS_ON_A_PAGE, "hosts", "former")
    columns = [Column("Host"), Column("Recovery"), Column("Status"), Column("Since", "tight"), Column("VMs", "number")]
    return [ui.table([*columns, Column("Now", "prose")], map(row, shown), "whereabouts"), pager]


def _tolerance(partition: PartitionReport, stale: bool) -> str:
    if partition.tolerates:
        text = f"Now, any {partition.tolerates:,} of its {len(partition.hosts):,} hosts can fail and get a ready spare."
    else:
        text = "Now it tolerates no failure, because some members have no ready spare."
    if partition.tolerates_after_drains > partition.tolerates:
        text += f" After the drains it will tolerate {counted(partition.tolerates_after_drains, 'failure')}."
    if partition.shares_with:
        text += " A failure elsewhere can take a spare that it shares."
    return as_known(text, stale)


def _sharing(
    reading: Reading, snapshot: Snapshot, partition: PartitionReport, borrowed: list[Spare], view: View
) -> Component | None:
    if not (borrowed or partition.shares_with):
        return None
    shown, pager = ui.paged(view, borrowed, _SPARES_ON_A_PAGE, "spares", "borrowed")
    others = sharer_links(partition.shares_with, snapshot)
    return ui.card(
        "Borrowed spares" if borrowed else "Shared spares",
        html.P(["It shares spares with ", *others, ". Each spare takes only one host."]) if others else None,
        spare_table(shown, snapshot, reading.now, with_partitions=True) if shown else None,
        pager,
    )


def _tiles(partition: PartitionReport, spares: list[Spare], borrowed: list[Spare]) -> Component:
    ready, booked = sum(s.ready for s in (*spares, *borrowed)), sum(spare.booking is not None for spare in spares)
    wanted = max(partition.wanted_spares + booked, len(spares) + len(borrowed) if borrowed else 0)
    tiles = [
        ui.tile("Tolerates now", counted(partition.tolerates, "failure"), "at the same time"),
        ui.tile("After the drains", counted(partition.tolerates_after_drains, "failure"), "at the same time"),
        ui.tile(
            "Members", f"{len(partition.hosts):,}", f"in zone {partition.zone}" if partition.zone else "in no zone"
        ),
        ui.tile(
            "Spares ready",
            f"{ready:,} of {wanted:,}",
            phases(partition.spares),
            f"{booked:,} booked" if booked else None,
            f"{len(borrowed):,} borrowed" if borrowed else None,
        ),
        ui.tile(
            "Reserved",
            memory(partition.reserved["memory"]),
            f"{memory(partition.free['memory'])} is free on the other members",
        ),
    ]
    return html.Div(tiles, className="tiles")


def _members(snapshot: Snapshot, partition: PartitionReport, view: View) -> Component:
    def row(entry: risks.Entry) -> Row:
        v = entry.verdict
        why = risks.title_of(v, snapshot.wants_spares) if v.reason else ""
        badges = [ui.recovery_badge(v.recovery), ui.badge(v)]
        return Row([ui.host_link(entry.name), *badges, ui.vm_count(v), memory(v.memory), f"{v.ready_spares:,}", why])

    entries = [risks.Entry(name, snapshot.hosts[name]) for name in partition.hosts if name in snapshot.hosts]
    counts, status = (
        Counter(tones.shown_status(entry.verdict) for entry in entries),
        view.choice("status", list(Status)),
    )
    chosen = sorted((e for e in entries if status in ("", tones.shown_status(e.verdict))), key=risks.worst_first)
    shown, pager = ui.paged(view, chosen, _MEMBERS_ON_A_PAGE, "members")
    numbers = [Column(title, "number") for title in ("VMs", "Allocated", "Ready spares")]
    return ui.card(
        "Members",
        ui.status_chips(view, counts),
        ui.table(
            [Column("Host"), Column("Recovery"), Column("Status"), *numbers, Column("Reason", "prose")], map(row, shown)
        ),
        pager,
    )
