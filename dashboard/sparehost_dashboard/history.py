"""What the pages that look back share: the choice of a time, and exact times."""

from dash import dcc, html
from dash.development.base_component import Component

from sparehost.reading.moments import parse_period
from sparehost.text import timestamp
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.urls import View

_LATELY = {"": "all", "1h": "last hour", "24h": "last 24 hours", "7d": "last 7 days", "30d": "last 30 days"}


def filters(reading: Reading, view: View, *names: str) -> dict[str, str]:
    """The period and these other parameters, for the exporter. Raises InputError for a time that cannot be read."""
    parse_period(view["since"] or None, view["until"] or None, reading.now)
    return {name: view[name] for name in ("since", "until", *names) if view[name]}


def period_chips(view: View) -> Component:
    def chip(since: str, text: str) -> Component:
        current = ui.attributes(aria_current="true" if (view["since"], view["until"]) == (since, "") else None)
        return html.A(text, href=view.changed(since=since, until=None), className="chip", **current)

    return ui.labelled_row("Time", *(chip(*choice) for choice in _LATELY.items()))


def period_form(view: View) -> Component:
    """Give it a section of its own, or a refresh undoes the typing."""

    def field(name: str, label: str, example: str) -> Component:
        return html.Label([label, dcc.Input(name=name, value=view[name], placeholder=example, autoComplete="off")])

    fields = [field("since", "From (UTC)", "2026-03-01 or 3d"), field("until", "Until (UTC)", "2026-03-01 08:00")]
    return html.Form([*fields, html.Button("Show", className="button")], action=view.changed(), className="period")


def exactly(seconds: float) -> Component:
    """To the second, in UTC, so that it can be laid beside a log."""
    return html.Time(timestamp(seconds)[:-1].replace("T", " "), dateTime=timestamp(seconds))


def unreadable(reading: Reading, what: str) -> Component:
    why = "The exporter has not read the cloud yet, or is too old to record them."
    return ui.message(f"The {what} cannot be read now.", "The exporter does not answer." if reading.error else why)
