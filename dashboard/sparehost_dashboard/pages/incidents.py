"""The hosts that went down with VMs."""

from collections import Counter
from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.report import incident_words as words
from sparehost.report.incidents import Incident, IncidentList
from sparehost.text import counted
from sparehost_dashboard import history
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.affected_vms import EVERY_INCIDENT
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.pages.incident import tone_of
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Page, Row
from sparehost_dashboard.words import as_known, moment

_INCIDENTS_ON_A_PAGE = 25


def page(reading: Reading, view: View) -> Page:
    query = history.filters(reading, view, "host", "vm")
    records = reading.recent("incidents", IncidentList, limit=EVERY_INCIDENT, **query)
    if records is None:
        return Page("Incidents", [ui.heading("Incidents"), history.unreadable(reading, "incidents")])
    zones = Counter({view["zone"]: 0})
    zones.update(incident.zone for incident in records.incidents)
    chosen = [incident for incident in records.incidents if view["zone"] in ("", incident.zone)]
    export = ui.button("Export the VMs as CSV", url("incidents.csv", **view.query), download="incidents.csv")
    filters = [
        history.period_chips(view),
        ui.chips(view, "zone", sorted(zones.items())) if any(zones) else None,
        ui.narrowing(view, ("host", "vm")),
    ]
    sections = [
        ui.heading("Incidents", as_known(_lead(chosen), reading.stale), aside=export if chosen else None),
        html.Div(filters, className="filters"),
        history.period_form(view),
        _list(reading, view, chosen) if chosen else _nothing(filtered=bool(query or view["zone"])),
        ui.soft(
            f"The records are complete from {moment(records.recorded_since or 0)} on, "
            "apart from times when no exporter ran."
        ),
    ]
    return Page("Incidents", sections)


def _lead(incidents: Sequence[Incident]) -> str:
    if not incidents:
        return "An incident opens when a host goes down with VMs."
    vms, still_open = sum(own.total_vms for own in incidents), sum(own.is_open for own in incidents)
    return f"{counted(len(incidents), 'incident')} with {counted(vms, 'VM')}, {still_open or 'none'} still open."


def _list(reading: Reading, view: View, incidents: Sequence[Incident]) -> Component:
    def row(incident: Incident) -> Row:
        link = html.A(html.B(f"Incident {incident.id}"), href=url("incident", id=incident.id))
        state = ui.pill("open" if incident.is_open else "closed", tone_of(incident))
        host = [ui.host_link(incident.host), ui.soft(incident.zone)]
        result = [html.P(words.standing(incident)), ui.soft(words.outcomes(incident.outcomes))]
        when = history.exactly(incident.opened_at), words.length(incident, reading.now)
        return Row([link, state, host, *when, f"{incident.total_vms:,}", result])

    columns = [
        Column("Incident", "tight"),
        Column("State", "tight"),
        Column("Host"),
        Column("Began (UTC)", "tight"),
        Column("Length", "tight"),
        Column("VMs", "number"),
        Column("Outcome", "prose"),
    ]
    shown, pager = ui.paged(view, incidents, _INCIDENTS_ON_A_PAGE, "incidents")
    return html.Section([ui.table(columns, map(row, shown), "history"), pager], className="card")


def _nothing(*, filtered: bool) -> Component:
    if filtered:
        return ui.message("No incident matches these filters.", ui.button("Show all incidents", url("incidents")))
    return ui.message("No incident has been recorded.")
