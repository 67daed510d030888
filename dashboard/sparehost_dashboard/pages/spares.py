"""The Spares page, and the tables of spares, bookings and drains that other pages also show."""

from collections import Counter
from collections.abc import Callable, Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.model.reservation import Phase
from sparehost.report.activity import Event
from sparehost.report.report import BookingReport, BookingState, Drain, Spare, Status
from sparehost.text import counted, listed
from sparehost_dashboard import maintenance
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.remedies import NO_SPARES_WANTED
from sparehost_dashboard.urls import View
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import as_known, time_left, window

_SPARES_ON_A_PAGE, _SETBACKS_ON_A_PAGE = 25, 5
_FILTERS: dict[str, Callable[[Spare], bool]] = {
    "broken": lambda spare: spare.phase is Phase.BROKEN,
    "misplaced": lambda spare: spare.misplaced is not None,
    "draining": lambda spare: spare.phase is Phase.DESIGNATED,
    "taken": lambda spare: spare.needed_by is not None,
    "booked": lambda spare: spare.booking is not None,
    "lent": lambda spare: bool(spare.lent_to),
    "ready": lambda spare: spare.ready,
}
FLAPPING = "It keeps failing, so sparehost avoids it as a spare."
_BOOKINGS_ON_A_PAGE = 10
_BOOKING_COLUMNS = (
    Column("Booking"),
    Column("State"),
    Column("Window", "tight"),
    Column("Partition"),
    Column("Ready", "number"),
    Column("Hosts", "prose"),
)
_MOST_DRAINS, _MOST_SHARERS = 8, 8
_BY_HAND = "sparehost does not drain it, so migrate its VMs yourself, or run the exporter with --hold and --drain."


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    ready = sum(spare.ready for spare in snapshot.spares.values())
    lead = f"{ready:,} of {counted(len(snapshot.spares), 'spare')} could take the VMs of a failed host now."
    if not snapshot.wants_spares:
        lead = f"{NO_SPARES_WANTED} {lead}" if snapshot.spares else NO_SPARES_WANTED
    breakages = snapshot.setbacks.breakages
    sections = [
        ui.heading("Spares", as_known(lead, reading.stale)),
        maintenance.fleet_card(reading, snapshot, view),
        booking_card(reading, snapshot, snapshot.bookings, view),
        _flapping(reading, snapshot, view),
        ui.card("Spares that broke recently", *_breakages(reading, snapshot, view, breakages))
        if breakages and view["only"] != "broken"
        else None,
        _spares(reading, snapshot, view) if snapshot.wants_spares or snapshot.spares or view["only"] else None,
    ]
    return Page("Spares", sections)


def _flapping(reading: Reading, snapshot: Snapshot, view: View) -> Component | None:
    hosts = [(name, snapshot.hosts[name]) for name in snapshot.setbacks.flapping if name in snapshot.hosts]
    if not hosts:
        return None
    shown, pager = ui.paged(
        view, sorted(hosts, key=lambda item: -item[1].vms), _SETBACKS_ON_A_PAGE, "hosts", "flapping"
    )
    columns = [Column("Host"), Column("State"), Column("Status"), Column("VMs", "number"), Column("Since", "tight")]
    rows = (
        Row([ui.host_link(name), v.state, ui.badge(v), ui.vm_count(v), ui.ago(reading.now, v.since)])
        for name, v in shown
    )
    why = ui.soft("They keep failing, so sparehost avoids them as spares. Check their power and network.")
    return ui.card("Flapping hosts", why, ui.table(columns, rows, "flapping"), pager, kind="problem pending")


def _breakages(reading: Reading, snapshot: Snapshot, view: View, breakages: Sequence[Event]) -> list[Content]:
    def row(event: Event) -> Row:
        partition = ui.partition_link(event.partition) if event.partition else None
        when, replacement = ui.ago(reading.now, event.time), _replacement(snapshot, event)
        return Row([_host_now(snapshot, event.host or ""), when, event.cause, partition, replacement])

    shown, pager = ui.paged(view, breakages, _SETBACKS_ON_A_PAGE, "breakages", "broken")
    columns = [Column("Broken spare"), Column("Broke", "tight"), Column("Why", "prose"), Column("Partition")]
    return [ui.table([*columns, Column("Replacement", "prose")], map(row, shown), "breakages"), pager]


def _host_now(snapshot: Snapshot, name: str) -> list[Content]:
    verdict = snapshot.hosts.get(name)
    return [ui.host_link(name), " ", ui.badge(verdict) if verdict and verdict.is_down else None]


def _replacement(snapshot: Snapshot, breakage: Event) -> Content:
    if name := snapshot.setbacks.replacements.get(breakage.id):
        spare = snapshot.spares.get(name)
        state = html.P(_readiness(spare, "Not ready")) if spare else ui.soft("It is no longer a spare.")
        return [html.P("Itself, after it recovered" if name == breakage.host else ui.host_link(name)), state]
    if breakage.partition is None:
        return "not known"
    if (partition := snapshot.partitions.get(breakage.partition)) is None:
        return "None, because its partition no longer exists."
    ready = counted(sum(s.ready for s in snapshot.spares.values() if s.partition == partition.id), "ready spare")
    return f"No new spare so far. Its partition has {ready}, and wants {partition.wanted_spares:,}."


def _spares(reading: Reading, snapshot: Snapshot, view: View) -> Component:
    def zones_of(kind: str) -> dict[str, str]:
        """By host. A broken spare leaves the store within seconds, so its event stands in for it."""
        stored = {spare.host: spare.zone for spare in snapshot.spares.values() if not kind or _FILTERS[kind](spare)}
        gone = snapshot.setbacks.breakages if kind == "broken" else ()
        return {event.host: event.zone for event in gone if event.host} | stored

    zone, only = view.choice("zone", snapshot.zones), view.choice("only", _FILTERS)
    of_kind = [spare for spare in snapshot.spares.values() if not only or _FILTERS[only](spare)]
    chosen = sorted((spare for spare in of_kind if zone in ("", spare.zone)), key=worst_first)
    breakages = [event for event in snapshot.setbacks.breakages if only == "broken" and zone in ("", event.zone)]
    shown, pager = ui.paged(view, chosen, _SPARES_ON_A_PAGE, "spares")
    zones = Counter(zones_of(only).values())
    return ui.card(
        "Broken spares" if only == "broken" else "Stored spares",
        ui.chips(
            view, "only", ((kind, sum(zone in ("", own) for own in zones_of(kind).values())) for kind in _FILTERS)
        ),
        ui.chips(view, "zone", ((name, zones[name]) for name in snapshot.zones)),
        *(_breakages(reading, snapshot, view, breakages) if breakages else ()),
        html.H3("Still stored") if breakages and shown else None,
        spare_table(shown, snapshot, reading.now, with_partitions=True) if shown else None,
        None if shown or breakages else ui.note("No spare matches."),
        pager,
        kind="sought" if only == "broken" else "",
    )


def worst_first(spare: Spare) -> tuple[bool, bool, bool, str]:
    return spare.phase is not Phase.BROKEN, spare.misplaced is None, spare.ready, spare.host


def spare_table(spares: Sequence[Spare], snapshot: Snapshot, now: float, *, with_partitions: bool = False) -> Component:
    """A column that would be empty is left out."""
    columns: list[tuple[Column, list[Content]]] = [
        (Column("Spare"), [_host_now(snapshot, s.host) for s in spares]),
        (
            Column("Partition"),
            [ui.partition_link(s.partition) if with_partitions and s.partition else None for s in spares],
        ),
        (Column("Lent to", "prose"), [sharer_links(s.lent_to, snapshot) or None for s in spares]),
        (Column("Domain"), [s.domain and ui.domain_link(s.domain) for s in spares]),
        (
            Column("Phase"),
            [ui.pill("broken", Status.UNPROTECTED) if s.phase is Phase.BROKEN else s.phase for s in spares],
        ),
        (Column("Ready for a failover"), [_readiness(s) for s in spares]),
        (Column("New VMs"), ["blocked" if s.held else "not blocked" for s in spares]),
        (Column("Since", "tight"), [ui.ago(now, s.since) for s in spares]),
        (Column("Note", "prose"), [_note(s) for s in spares]),
    ]
    used = [(column, cells) for column, cells in columns if any(cell is not None for cell in cells)]
    return ui.table([column for column, _ in used], map(Row, zip(*(cells for _, cells in used), strict=True)), "spares")


def sharer_links(names: Sequence[str], snapshot: Snapshot) -> list[Content]:
    """Each name is that of a partition, or of a host that is in none."""
    shown, rest = names[:_MOST_SHARERS], len(names) - _MOST_SHARERS
    links = ui.joined(ui.partition_link(name) if name in snapshot.partitions else ui.host_link(name) for name in shown)
    return [*links, f" and {rest:,} more"] if rest > 0 else links


def _readiness(spare: Spare, no: str = "No") -> Component:
    if spare.ready:
        return ui.pill("ready, but surplus" if spare.surplus else "ready", Status.PROTECTED)
    if spare.needed_by:
        return html.Span([f"{no}, it is kept for ", ui.host_link(spare.needed_by)])
    return html.Span(f"{no}, it still runs {counted(spare.vms, 'VM')}" if spare.vms else no)


def _note(spare: Spare) -> Content:
    notes = [html.P([html.B("Misplaced. ", className="alarm"), spare.misplaced])] if spare.misplaced else []
    if spare.booking:
        notes.append(html.P(["For the booking ", html.Code(spare.booking)]))
    return notes or None


def lacks_ready_spares(booking: BookingReport) -> bool:
    """Its window has started and it has its hosts, but some of them are not ready yet."""
    return booking.state is BookingState.ACTIVE and (booking.ready or 0) < booking.count


def booking_card(reading: Reading, snapshot: Snapshot, bookings: Sequence[BookingReport], view: View) -> Component:
    if not bookings:
        how = " Run `sparehost book` to reserve extra spares." if snapshot.wants_spares else ""
        return ui.card("Bookings", ui.note(ui.advice(f"There are none.{how}")))
    ordered = sorted(
        bookings, key=lambda b: (b.state is not BookingState.DEGRADED, not lacks_ready_spares(b), b.starts_at)
    )
    shown, pager = ui.paged(view, ordered, _BOOKINGS_ON_A_PAGE, "bookings", "bookings")
    return ui.card(
        "Bookings",
        ui.table(_BOOKING_COLUMNS, (_booking_row(booking, snapshot, reading.now) for booking in shown), "bookings"),
        pager,
    )


def _booking_row(booking: BookingReport, snapshot: Snapshot, now: float) -> Row:
    tone = {BookingState.DEGRADED: Status.UNPROTECTED, BookingState.ACTIVE: Status.PROTECTED}.get(booking.state)
    return Row(
        [
            [html.P(html.Code(booking.id)), ui.soft(booking.note)],
            ui.pill(booking.state, Status.PENDING if lacks_ready_spares(booking) else tone or Status.IDLE),
            [html.P(window(booking.starts_at, booking.ends_at)), ui.soft(_timing(booking, now))],
            ui.partition_link(booking.partition) if booking.partition in snapshot.partitions else booking.partition,
            f"{'unknown' if booking.ready is None else booking.ready} of {booking.count:,}",
            _booked_hosts(booking),
        ]
    )


def _timing(booking: BookingReport, now: float) -> str:
    verb, moment = ("starts", booking.starts_at) if now < booking.starts_at else ("ends", booking.ends_at)
    return "is over" if now >= moment else f"{verb} in {time_left(now, moment)}"


def _booked_hosts(booking: BookingReport) -> list[Content]:
    lines = [html.P(ui.host_links(booking.hosts, 5))] if booking.hosts else []
    if booking.shortfall:
        lines.append(html.P(booking.shortfall, className="alarm"))
    if booking.failed_hosts:
        lines.append(
            html.P(
                [
                    "Out of service, and will be replaced before the booking starts: ",
                    *ui.host_links(booking.failed_hosts),
                ]
            )
        )
    return lines


def drain_card(reading: Reading, partition: str | None, spare: str | None = None) -> list[Component]:
    """Empty if nothing needs draining."""
    found = reading.recent("drains", list[Drain], partition=partition) if partition else None
    drains = sorted((d for d in found or () if spare in (None, d.spare)), key=lambda drain: drain.vms)
    if not drains:
        return []
    columns = [Column("Spare"), Column("VMs left", "number"), Column("Where to", "prose"), Column("Progress", "prose")]
    rows = (Row([ui.host_link(d.spare), f"{d.vms:,}", _where(d), _progress(d)]) for d in drains[:_MOST_DRAINS])
    rest = (
        ui.note(f"{len(drains) - _MOST_DRAINS:,} more spares, with more VMs left, are not shown.")
        if len(drains) > _MOST_DRAINS
        else None
    )
    return [ui.card("Spares to empty" if spare is None else "Emptying it", ui.table(columns, rows), rest)]


def _where(drain: Drain) -> Component:
    if drain.obstacle:
        return html.Span(f"It cannot be emptied because {drain.obstacle}.")
    hosts = sorted({migration.to for migration in drain.migrations})
    return html.Span(f"They fit on {listed(hosts)}." if hosts else "Its last VM is being migrated.")


def _progress(drain: Drain) -> Component:
    if drain.progress:
        return html.Span(drain.progress)
    if drain.waits_for:
        return html.Span(["Evacuate ", ui.host_link(drain.waits_for), " first, because its VMs may need the room."])
    return html.Span(ui.advice(_BY_HAND), className="soft")
