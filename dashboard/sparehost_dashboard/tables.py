"""Tables, which turn into stacked rows on a phone, and the pages of long lists."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from dash import html
from dash.development.base_component import Component

from sparehost.report.activity import Event, EventKind
from sparehost_dashboard.urls import View
from sparehost_dashboard.widgets import Content, ago, attributes, button, host_link, note

_T = TypeVar("_T")


class Column(NamedTuple):
    title: str
    kind: str = ""
    """`number`, `prose` or `tight`."""
    header: Content = None
    order: str | None = None
    """`ascending` or `descending`, if the rows are sorted by it."""


class Row(NamedTuple):
    cells: Sequence[Content]
    kind: str = ""


def table(columns: Sequence[Column], rows: Iterable[Row], kind: str = "") -> Component:
    head = [
        html.Th(c.header or c.title, scope="col", className=c.kind, **attributes(aria_sort=c.order)) for c in columns
    ]
    body = [
        html.Tr(
            [
                html.Td(cell, className=column.kind, **attributes(data_label=column.title))
                for column, cell in zip(columns, row.cells, strict=True)
            ],
            className=row.kind,
        )
        for row in rows
    ]
    return html.Div(html.Table([html.Thead(html.Tr(head)), html.Tbody(body)], className=kind), className="scroller")


def paged(
    view: View, items: Sequence[_T], size: int, noun: str, parameter: str = "page"
) -> tuple[Sequence[_T], Component | None]:
    """The items that the URL asks for, and links to the others."""
    last = -(-len(items) // size)
    if last <= 1:
        return items, None
    asked = view[parameter]
    number = min(max(int(asked[:9]), 1), last) if asked.isdecimal() else 1
    start = (number - 1) * size

    def turn(text: str, to: int) -> Component:
        if not 1 <= to <= last:
            return html.Span(text, className="button disabled")
        return button(text, view.changed(**{"page": view["page"], parameter: to}))

    place = html.Span(f"{start + 1:,} to {min(start + size, len(items)):,} of {len(items):,} {noun}")
    links = [place, turn("Previous", number - 1), turn("Next", number + 1)]
    return items[start : start + size], html.Nav(links, className="pager", **attributes(aria_label=f"More {noun}"))


def event_list(events: Sequence[Event] | None, now: float, *, with_hosts: bool = True) -> Component:
    if not events:
        return note("The events cannot be read now." if events is None else "No change has been recorded yet.")

    def entry(event: Event) -> Component:
        subject = host_link(event.host) if event.host else f"Zone {event.zone}"
        of_a_spare = event.kind is EventKind.RESERVATION and event.host
        change = f"reservation {event.change}" if of_a_spare else event.change
        what = [subject, " ", html.B(change)] if with_hosts else html.B(change)
        return html.Li([ago(now, event.time), html.Div([html.P(what), html.P(event.cause, className="soft")])])

    return html.Ol([entry(event) for event in events], className="events")
