"""What is at risk, why, and what to do."""

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.model.units import format_duration
from sparehost.report.activity import Event, Pass
from sparehost.report.reasons import REASONS
from sparehost.report.report import Coverage, Status
from sparehost.text import counted
from sparehost_dashboard import charts, risks
from sparehost_dashboard.attention import attention_card
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.headline import Headline, headline, hosts_at_risk
from sparehost_dashboard.tables import Column, Row, event_list, table
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Page, advice, ago, badge, card, host_link, note, tile
from sparehost_dashboard.words import age, memory, phases, resources, share

_MOST_DOWN, _MOST_PROBLEMS, _MOST_EVENTS, _MOST_WARNINGS = 5, 5, 8, 10


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    entries, told = risks.at_risk(snapshot), headline(reading, snapshot)
    down = [entry for entry in entries if entry.verdict.status is Status.DOWN]
    events = reading.recent("events", list[Event], limit=_MOST_EVENTS)
    sections = [
        _verdict(told),
        _down_hosts(reading, down) if down else None,
        _tiles(reading, snapshot),
        _problems(risks.by_cause(entries[len(down) :])),
        attention_card(reading, snapshot),
        _zones(snapshot),
        *_passes(reading, view),
        card("Recent events", event_list(events, reading.now)),
        _warnings(reading),
    ]
    return Page(told.text, sections)


def without_a_plan(reading: Reading, view: View) -> Page:
    if reading.error is not None:
        why = f"Check that the exporter runs, and that --exporter names it: {reading.client.shown_url}"
        told = Headline(Status.UNPROTECTED, "Protection is unknown: the exporter does not answer.", why)
    else:
        why = "Stored reservations stay as they are. This page fills in when a pass has finished."
        told = Headline(Status.PENDING, "Protection is unknown: there is no plan yet.", why)
    return Page(told.text, [_verdict(told), *_passes(reading, view)])


def _verdict(told: Headline) -> Component:
    return html.Section(html.Div([html.H1(told.text), html.P(told.detail)]), className=f"verdict mark {told.tone}")


def _down_hosts(reading: Reading, down: list[risks.Entry]) -> Component:
    def row(name: str, entry: risks.Entry) -> Row:
        verdict = entry.verdict
        landing = host_link(verdict.landing) if verdict.landing else html.B("No spare", className="alarm")
        todo = [html.P(advice(_remedy(reading, name))), verdict.evidence and html.P(verdict.evidence, className="soft")]
        return Row([host_link(name), f"{verdict.vms:,}", ago(reading.now, verdict.since), landing, todo])

    columns = [Column("Host"), Column("VMs", "number"), Column("Since", "tight"), Column("Lands on", "tight")]
    rows = [row(entry.name, entry) for entry in down[:_MOST_DOWN]]
    caveats = sorted({caveat for entry in down[:_MOST_DOWN] for caveat in entry.verdict.caveats})
    more = html.A(f"All {len(down):,} down hosts", href=url("unprotected", status=Status.DOWN, view="list"))
    return card(
        "Down now",
        table([*columns, Column("What to do now", "prose")], rows),
        *(note(f"Caveat: {caveat}") for caveat in caveats),
        aside=more if len(down) > _MOST_DOWN else None,
        kind="urgent",
    )


def _remedy(reading: Reading, host: str) -> str:
    try:
        return reading.host(host).remedy or ""
    except ExporterError:
        return "The exporter cannot say. Evacuate nothing before the host is fenced."


def _problems(groups: list[risks.Group]) -> Component | None:
    def row(group: risks.Group) -> Row:
        first, *others = group.entries
        everyone = html.A(counted(len(group.entries), "host"), href=group.list_url({}), className="name")
        hosts = everyone if others else host_link(first.name)
        why = [html.P(html.B(group.title)), first.verdict.cause and html.P(first.verdict.cause, className="soft")]
        remedy = advice(REASONS[first.verdict.reason].remedy) if first.verdict.reason else ""
        return Row([hosts, badge(group.status), f"{group.vms_at_risk:,}", why, remedy])

    if not groups:
        return None
    columns = [Column("Hosts"), Column("Status"), Column("VMs at risk", "number"), Column("Why", "prose")]
    everything = f"All {len(groups):,} problems" if len(groups) > _MOST_PROBLEMS else "Details"
    return card(
        "At risk if they fail",
        table([*columns, Column("What to do", "prose")], map(row, groups[:_MOST_PROBLEMS]), "problems"),
        aside=html.A(everything, href=url("unprotected")),
    )


def _tiles(reading: Reading, snapshot: Snapshot) -> Component:
    total, status = snapshot.total, reading.status
    protected, judged = _protected_hosts(total)
    ready = sum(spare.ready for spare in snapshot.spares.values())
    slots = total.slots and f"Also {counted(total.slots, 'slot reservation')}: {resources(total.slot_capacity)}"
    planned_at = status and status.planned_at
    tiles = [
        tile(
            "VMs protected",
            share(total.protected_vms, total.judged_vms),
            f"{total.protected_vms:,} of {total.judged_vms:,}",
        ),
        tile("Hosts protected", share(protected, judged), f"{protected:,} of {judged:,} that need a spare"),
        tile("Spares ready", f"{ready:,} of {sum(total.spares.values()):,}", phases(total.spares)),
        tile(
            "Capacity reserved",
            share(total.reserved["memory"], total.capacity["memory"]),
            resources(total.reserved),
            slots,
        ),
        tile(
            "Age of the plan",
            age(reading.now, planned_at) if planned_at else "unknown",
            status and f"A pass is due every {format_duration(status.interval_seconds)}",
        ),
    ]
    return html.Div(tiles, className="tiles")


def _protected_hosts(coverage: Coverage) -> tuple[int, int]:
    return coverage.hosts[Status.PROTECTED], coverage.hosts[Status.PROTECTED] + hosts_at_risk(coverage)


def _zones(snapshot: Snapshot) -> Component | None:
    present = [status for status in Status if snapshot.total.hosts[status]]

    def row(zone: str | None, own: Coverage) -> Row:
        name = html.A(zone or "No zone", href=url("graph", zone=zone), className="name") if zone is not None else "All"
        counts = [
            html.A(f"{own.hosts[s]:,}", href=url("unprotected", zone=zone, status=s)) if own.hosts[s] else "0"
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
        *(Column(status.value, "number", html.Span(status.value, className=f"mark {status}")) for status in present),
        Column("Reserved", "number"),
    ]
    rows = [*(row(zone, own) for zone, own in snapshot.zones.items()), row(None, snapshot.total)]
    return card("By zone", table(columns, rows, "zones"))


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
        return card(title, described, aside=html.Span(f"{summary} · UTC", className="soft"), kind="half")

    return [
        chart("Pass time", charts.pass_times(passes), f"last {format_duration(passes[-1].seconds)}, {aborts} aborted"),
        chart("Scheduler errors", charts.scheduler_errors(passes), counted(errors, "failed request")),
    ]


def _warnings(reading: Reading) -> Component | None:
    warnings = reading.status.warnings if reading.status else ()
    if not warnings:
        return None
    more = len(warnings) - _MOST_WARNINGS
    lines = html.Ul([html.Li(warning) for warning in warnings[:_MOST_WARNINGS]])
    return card("Warnings", lines, note(f"And {more:,} more, in /api/v1/status.") if more > 0 else None)
