"""The first page: one headline, then the VMs that would stay down, why, and what to do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dash import html
from dash.development.base_component import Component

from sparehost.model.fleet import HostState
from sparehost.model.names import named
from sparehost.model.reservation import Phase
from sparehost.model.units import format_duration
from sparehost.report.activity import Event, Pass
from sparehost.report.report import AT_RISK, BookingState, Coverage, Recovery, Status
from sparehost.text import counted
from sparehost_dashboard import charts, checklist, maintenance, remedies, risks, room, tones
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.headline import Headline, headline
from sparehost_dashboard.outages import outages
from sparehost_dashboard.pages import caveats, masakari
from sparehost_dashboard.pages.spares import FLAPPING, lacks_ready_spares
from sparehost_dashboard.pages.unprotected import COMING_BACK
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import age, first_sentences, left_out, memory, phases, resources, share, vms_at_risk

_MOST_PROBLEMS, _MOST_EVENTS, _WARNINGS_ON_A_PAGE = 4, 8, 5
_MOST_LETTERS, _EVENTS_READ = 250, 100


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    failed = outages(reading, snapshot)
    urgent = [outage for outage in failed if outage.is_urgent]
    parked = [outage.host for outage in failed if outage.may_be_on_purpose]
    to_repair = [outage for outage in failed if not (outage.is_urgent or outage.may_be_on_purpose)]
    top = headline(reading, snapshot, sum(outage.incident.vms_not_back for outage in urgent if outage.incident))
    running = [entry for entry in risks.at_risk(snapshot) if not entry.verdict.is_down]
    short = [entry for entry in running if entry.verdict.recovery is Recovery.SHORT]
    unknown = [entry for entry in running if entry.verdict.recovery in (Recovery.UNKNOWN, None) and entry.vms_at_risk]
    in_room = [entry for entry in running if entry.verdict.recovery is Recovery.ROOM]
    about_spares = snapshot.wants_spares or snapshot.spares
    events = _recent_events(reading, snapshot)
    sections = [
        _verdict(top, _footnotes(snapshot)),
        checklist.urgent_cards(reading, snapshot, view, urgent),
        checklist.repair_card(reading, snapshot, view, to_repair),
        _problems("Would stay down if their host failed", short, Recovery.SHORT),
        _problems("Not known whether they would come back", unknown, Recovery.UNKNOWN),
        masakari.losses_card(snapshot),
        _warnings(reading, snapshot, view),
        maintenance.fleet_card(reading, snapshot, view),
        room.fate_card(snapshot, reading.stale),
        room.room_card(snapshot, view, reading.stale),
        _attention(reading, snapshot, parked),
        _coming_back(in_room) if snapshot.wants_spares else None,
        _tiles(reading, snapshot) if about_spares else None,
        _zones(snapshot) if about_spares else None,
        *_passes(reading, view),
        ui.card("Recent events", ui.event_list(events, reading.now), aside=html.A("All events", href=url("events"))),
    ]
    return Page(top.text, sections)


def without_a_plan(reading: Reading, view: View) -> Page:
    if reading.error is not None:
        why = f"Check that the exporter is running, and that --exporter has its address: {reading.client.shown_url}"
        top = Headline(Status.UNPROTECTED, "Protection is unknown: the exporter does not answer.", why)
    else:
        why = "Stored reservations stay as they are. This page fills in when a pass has finished."
        top = Headline(Status.PENDING, "Protection is unknown: there is no plan yet.", why)
    return Page(top.text, [_verdict(top), *_passes(reading, view)])


def _recent_events(reading: Reading, snapshot: Snapshot) -> list[Event] | None:
    """What follows from a failure must not push the failure itself out of the list while the host is down."""

    def is_failure(event: Event) -> bool:
        verdicts = (snapshot.hosts.get(name) for name in (event.host or "", *event.hosts))
        return event.state is HostState.DOWN and any(verdict and verdict.is_down for verdict in verdicts)

    if (events := reading.recent("events", list[Event], limit=_EVENTS_READ)) is None:
        return None
    failures = [event for event in events if is_failure(event)][: _MOST_EVENTS // 2]
    others = [event for event in events if event not in failures][: _MOST_EVENTS - len(failures)]
    return sorted([*failures, *others], key=lambda event: -event.id)


def _verdict(top: Headline, footnotes: Content = None) -> Component:
    return ui.verdict_box(top.tone, html.H1(top.text), top.detail, footnotes)


def _footnotes(snapshot: Snapshot) -> list[Content]:
    """The total that the other pages break down, and what the counts of every headline leave out."""
    unchecked, ignored = caveats.summary(snapshot), snapshot.total.ignored_vms
    at_risk = snapshot.total.judged_vms - snapshot.total.protected_vms if snapshot.wants_spares else 0
    return [
        *([html.A(vms_at_risk(at_risk), href=url("unprotected")), ", without a ready spare. "] if at_risk else ()),
        *([html.A(unchecked, href=url("caveats")), ". "] if unchecked else ()),
        *([f"Not counted: {left_out(ignored)}."] if ignored else ()),
    ]


def _problems(title: str, entries: list[risks.Entry], recovery: Recovery) -> Component | None:
    def row(entry: risks.Entry) -> Row:
        v = entry.verdict
        vms = len(v.unplaced_vms) or entry.unchecked_vms or entry.vms_at_risk
        count = html.B(f"{vms:,} of {v.vms:,}", className="alarm" if v.unplaced_vms else "")
        return Row(
            [ui.host_link(entry.name), count, first_sentences(v.recovery_evidence or v.evidence or "", _MOST_LETTERS)]
        )

    if not entries:
        return None
    columns = [Column("Host"), Column("VMs", "number"), Column("Why", "prose")]
    everything = f"All {len(entries):,} hosts" if len(entries) > _MOST_PROBLEMS else "Details"
    return ui.card(
        title,
        ui.table(columns, map(row, entries[:_MOST_PROBLEMS]), "problems"),
        aside=html.A(everything, href=url("unprotected", recovery=entries[0].verdict.recovery)),
        kind=f"problem {recovery}",
    )


def _coming_back(in_room: list[risks.Entry]) -> Component | None:
    """One line for each reason, however many spares the hosts wait for."""
    by_title: dict[str, list[risks.Entry]] = {}
    for entry in in_room:
        by_title.setdefault(risks.title_of(entry.verdict, wants_spares=True), []).append(entry)

    def row(title: str, entries: list[risks.Entry]) -> Row:
        v = entries[0].verdict
        href = url("unprotected", recovery=Recovery.ROOM, reason=v.reason, status=None if v.reason else v.status)
        hosts = html.A(counted(len(entries), "host"), href=href, className="name")
        remedy = remedies.for_spare(v)
        return Row([hosts, f"{sum(entry.vms_at_risk for entry in entries):,}", title, ui.advice(remedy)])

    if not by_title:
        return None
    ordered = sorted(by_title.items(), key=lambda item: -sum(entry.vms_at_risk for entry in item[1]))
    columns = [Column("Hosts"), Column("VMs", "number"), Column("Why", "prose"), Column("To protect them", "prose")]
    return ui.card(
        COMING_BACK,
        ui.table(columns, (row(*item) for item in ordered), "lesser"),
        aside=html.A("Details", href=url("unprotected", recovery=Recovery.ROOM)),
    )


def _tiles(reading: Reading, snapshot: Snapshot) -> Component:
    total, status = snapshot.total, reading.status
    protected, judged = _protected_hosts(total)
    ready = sum(spare.ready for spare in snapshot.spares.values())
    slots = total.slots and f"Also {counted(total.slots, 'slot reservation')}: {resources(total.slot_capacity)}"
    planned_at = status and status.planned_at
    tiles = [
        ui.tile(
            "VMs protected",
            share(total.protected_vms, total.judged_vms),
            f"{total.protected_vms:,} of {total.judged_vms:,}",
            total.caveat_vms and html.A(f"{total.caveat_vms:,} with unchecked needs", href=url("caveats")),
        ),
        ui.tile("Hosts protected", share(protected, judged), f"{protected:,} of {judged:,} that need a spare"),
        ui.tile("Spares ready", f"{ready:,} of {sum(total.spares.values()):,}", phases(total.spares)),
        ui.tile(
            "Capacity reserved",
            share(total.reserved["memory"], total.capacity["memory"]),
            resources(total.reserved),
            slots,
        ),
        ui.tile(
            "Age of the plan",
            age(reading.now, planned_at) if planned_at else "unknown",
            status and f"A pass is due every {format_duration(status.interval_seconds)}",
        ),
    ]
    return html.Div(tiles, className="tiles")


def _protected_hosts(coverage: Coverage) -> tuple[int, int]:
    return coverage.hosts[Status.PROTECTED], coverage.hosts[Status.PROTECTED] + _hosts_at_risk(coverage)


def _zones(snapshot: Snapshot) -> Component | None:
    shown: Counter[tuple[str | None, Status]] = Counter(
        (zone, tones.shown_status(verdict)) for verdict in snapshot.hosts.values() for zone in (verdict.zone, None)
    )
    present = [status for status in Status if shown[None, status]]

    def row(zone: str | None, own: Coverage) -> Row:
        name = html.A(zone or "No zone", href=url("graph", zone=zone), className="name") if zone is not None else "All"
        counts = [
            html.A(f"{shown[zone, s]:,}", href=url("unprotected", zone=zone, status=s)) if shown[zone, s] else "0"
            for s in present
        ]
        frozen = own.frozen and html.Span("frozen", className="tag", title=own.frozen)
        shares = [_meter(own.protected_vms, own.judged_vms), _meter(*_protected_hosts(own))]
        return Row([[name, frozen], *shares, *counts, memory(own.reserved["memory"])], "total" if zone is None else "")

    if not snapshot.zones:
        return None
    columns = [
        Column("Zone"),
        Column("VMs protected"),
        Column("Hosts protected"),
        *(
            Column(status.value, "number", html.Span(status.value, className=ui.status_mark(status)))
            for status in present
        ),
        Column("Reserved", "number"),
    ]
    rows = [*(row(zone, own) for zone, own in snapshot.zones.items()), row(None, snapshot.total)]
    return ui.card("By zone", ui.table(columns, rows, "zones"))


def _meter(part: int, whole: int) -> Component:
    filled = f"{100 * part / whole:.1f}%" if whole else "0%"
    kind = "meter" if whole else "meter empty"
    return html.Span(share(part, whole), className=kind, style={"--filled": filled}, title=f"{part:,} of {whole:,}")


def _passes(reading: Reading, view: View) -> list[Component | None]:
    passes = (reading.recent("passes", list[Pass]) or [])[::-1]
    if not passes:
        return [None, None]
    errors, aborts = sum(p.scheduler_errors for p in passes), sum(p.aborted is not None for p in passes)

    def chart(title: str, figure: Component, summary: str) -> Component:
        described = charts.frame(figure if view.has_plotly else None, f"{title}: {summary}")
        return ui.card(title, described, aside=html.Span(f"{summary} · UTC", className="soft"), kind="half")

    return [
        chart("Pass time", charts.pass_times(passes), f"last {format_duration(passes[-1].seconds)}, {aborts} aborted"),
        chart("Scheduler errors", charts.scheduler_errors(passes), counted(errors, "failed request")),
    ]


def _warnings(reading: Reading, snapshot: Snapshot, view: View) -> Component | None:
    in_own_card = {own.warning for own in snapshot.maintenance.values()}
    warnings = [text for text in reading.status.warnings if text not in in_own_card] if reading.status else []
    if not warnings:
        return None
    shown, pager = ui.paged(view, warnings, _WARNINGS_ON_A_PAGE, "warnings", "warnings")
    return ui.card("Warnings", ui.bullets(map(ui.advice, shown)), pager, kind=f"problem {Status.PARTIAL}")


def _hosts_at_risk(coverage: Coverage) -> int:
    return sum(coverage.hosts[status] for status in AT_RISK)


class _Concern(NamedTuple):
    noun: str
    tone: Status
    href: str
    cases: Sequence[tuple[str, str | None]]
    """Each with its name, and what is wrong."""


def _attention(reading: Reading, snapshot: Snapshot, parked: Sequence[str]) -> Component | None:
    """Problems that need a person, although they change no host's status."""
    lines = [_concern_line(concern) for concern in _concerns(snapshot, parked) if concern.cases]
    if not lines:
        return None
    return ui.card("Also needs attention", html.Ul(lines, className="attention"), aside=ui.last_known(reading.stale))


def _concerns(snapshot: Snapshot, parked: Sequence[str]) -> Iterator[_Concern]:
    bookings, spares, page = snapshot.bookings, snapshot.spares.values(), url("spares")
    findings = snapshot.masakari.findings if snapshot.masakari else ()
    yield _Concern("Masakari finding", Status.PENDING, url("masakari"), [("", f.message) for f in findings])
    off = [(name, "It has no VMs, and is disabled or excluded.") for name in parked]
    yield _Concern("down host", Status.DOWN, url("unprotected", status=Status.DOWN, view="list"), off)
    degraded = [(b.note or b.id, b.shortfall) for b in bookings if b.state is BookingState.DEGRADED]
    yield _Concern("degraded booking", Status.UNPROTECTED, page, degraded)
    violated = [(named(name, pool.name), pool.explanation) for name, pool in snapshot.violated_pools.items()]
    yield _Concern("violated pool", Status.UNPROTECTED, url("pools"), violated)
    broken = [(spare.host, "It no longer counts as a spare.") for spare in spares if spare.phase is Phase.BROKEN]
    yield _Concern("broken spare", Status.UNPROTECTED, page, broken)
    late = [
        (b.note or b.id, f"It has started, but has only {b.ready or 0} of {counted(b.count, 'spare')} ready.")
        for b in bookings
        if lacks_ready_spares(b)
    ]
    yield _Concern("unready booking", Status.PENDING, page, late)
    misplaced = [(spare.host, spare.misplaced) for spare in spares if spare.misplaced]
    yield _Concern("misplaced spare", Status.PENDING, url("domains"), misplaced)
    yield _Concern("flapping host", Status.PENDING, page, [(host, FLAPPING) for host in snapshot.setbacks.flapping])


def _concern_line(concern: _Concern) -> Component:
    (name, problem), *others = concern.cases
    link = html.A(counted(len(concern.cases), concern.noun), href=concern.href, className=f"mark {concern.tone}")
    rest = f" And {len(others):,} more." if others else None
    subject = html.Span(name, className="name") if name else None
    return html.Li([link, html.P([subject, " ", html.Span([problem, rest], className="soft")])])
