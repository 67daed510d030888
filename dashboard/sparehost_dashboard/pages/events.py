"""What changed, and why."""

from dash import html
from dash.development.base_component import Component

from sparehost.report.activity import Event, EventKind
from sparehost_dashboard import history
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row

_EVENTS_ON_A_PAGE, _MOST_EVENTS, _HOSTS_IN_A_ROW = 50, 5_000, 3


def page(reading: Reading, view: View) -> Page:
    view.choice("kind", list(EventKind))
    query = history.filters(reading, view, "host", "partition")
    events = reading.recent("events", list[Event], limit=_MOST_EVENTS, **query)
    heading = ui.heading("Events", "What changed, and why. The newest come first.")
    if events is None:
        return Page("Events", [heading, history.unreadable(reading, "events")])
    in_zone = [event for event in events if view["zone"] in ("", event.zone)]
    of_kind = [event for event in events if view["kind"] in ("", event.kind)]
    zones = sorted({view["zone"], *(event.zone for event in events)})
    filters = [
        history.period_chips(view),
        ui.chips(view, "kind", ((kind.value, sum(event.kind is kind for event in in_zone)) for kind in EventKind)),
        ui.chips(view, "zone", ((zone, sum(event.zone == zone for event in of_kind)) for zone in zones)),
        ui.narrowing(view, ("host", "partition")),
    ]
    chosen = [event for event in in_zone if view["kind"] in ("", event.kind)]
    body = _list(view, chosen) if chosen else _nothing(view)
    return Page("Events", [heading, html.Div(filters, className="filters"), history.period_form(view), body])


def _list(view: View, events: list[Event]) -> Component:
    def row(event: Event) -> Row:
        of_a_spare = event.kind is EventKind.RESERVATION and (event.host or event.hosts)
        change = html.B(f"reservation {event.change}" if of_a_spare else event.change)
        return Row([history.exactly(event.time), _subject(event), change, event.cause])

    shown, pager = ui.paged(view, events, _EVENTS_ON_A_PAGE, "events")
    columns = [Column("Time (UTC)", "tight"), Column("About"), Column("Change"), Column("Cause", "prose")]
    note = ui.note("The exporter keeps only its newest events, so older ones may be missing.")
    return html.Section([ui.table(columns, map(row, shown), "history changes"), pager, note], className="card")


def _subject(event: Event) -> Content:
    if event.host or event.hosts:
        return ui.host_links([event.host] if event.host else event.hosts, _HOSTS_IN_A_ROW)
    return f"Zone {event.zone}" if event.zone else "All zones"


def _nothing(view: View) -> Component:
    if any(view[name] for name in ("since", "until", "kind", "zone", "host", "partition")):
        kept = "The exporter keeps only its newest events."
        return ui.message("No event matches these filters.", kept, ui.button("Show all events", url("events")))
    return ui.message("No change has been recorded yet.")
