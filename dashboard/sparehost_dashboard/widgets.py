"""The pieces that pages are made of. Text is only ever a child or an attribute, so no name can become markup."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from dash import dcc, html
from dash.development.base_component import Component

from sparehost.report.activity import Event, EventKind
from sparehost.report.report import HostVerdict, Recovery, Status
from sparehost.text import counted, shortened, timestamp
from sparehost_dashboard import tones
from sparehost_dashboard.tones import Tone
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.words import age, left_out

Content: TypeAlias = Any
"""Whatever Dash takes as children."""
_T = TypeVar("_T")


class Page(NamedTuple):
    title: str
    sections: Sequence[Component | None]
    """A refresh sends only the sections that changed. None keeps the place of a section that is not always shown."""


def attributes(**values: object) -> dict[str, Any]:
    return {name.replace("_", "-"): str(value) for name, value in values.items() if value is not None}


def heading(title: Content, lead: Content = None, *, above: Content = None, aside: Content = None) -> Component:
    text = [above and html.P(above, className="eyebrow"), html.H1(title), lead and html.P(lead, className="lead")]
    return html.Div([html.Div(text), aside], className="heading")


def card(title: Content, *body: Content, aside: Content = None, kind: str = "") -> Component:
    return html.Section([html.Header([html.H2(title), aside]), *body], className=f"card {kind}")


def message(title: str, *body: Content) -> Component:
    return html.Section([html.H2(title), *(html.P(line) for line in body if line)], className="card message")


def not_found(noun: str, wanted: str, meant: Content, *more: Content) -> Page:
    """`meant` links to the most similar name, if there is one."""
    problem = f"There is no {noun} {shortened(wanted, 80)!r}." if wanted else f"This link names no {noun}."
    title = f"No such {noun}"
    return Page(title, [heading(title), message(problem, meant and ["Did you mean ", meant, "?"], *more)])


def soft(text: Content) -> Component:
    return html.P(text, className="soft")


def last_known(stale: bool) -> Component | None:
    return html.Span("Last known", className="soft") if stale else None


def bullets(lines: Iterable[Content]) -> Component:
    return html.Ul([html.Li(line) for line in lines])


def note(text: Content) -> Component:
    return html.P(text, className="note")


def button(text: str, href: str, **options: Any) -> Component:
    return html.A(text, href=href, className="button", **options)


def verdict_box(tone: Tone, title: Component, *lines: Content) -> Component:
    """The answer that a page leads with."""
    return html.Section(html.Div([title, *(html.P(line) for line in lines if line)]), className=f"verdict mark {tone}")


def badge(verdict: HostVerdict) -> Component:
    colour = {"--tone": f"var(--{tones.of_host(verdict)})"}
    status = tones.shown_status(verdict)
    return html.Span(status.value, className=f"badge mark {status}", style=colour)


def recovery_badge(recovery: Recovery | None) -> Component | None:
    return pill(tones.LABELS[recovery], tones.of_recovery(recovery)) if recovery else None


def status_mark(status: Status) -> str:
    """The classes for a status that stands for many hosts, whose recoveries may differ."""
    return f"mark {status} plain" if status in tones.LACKING_SPARE else f"mark {status}"


def vm_fate(destination: str | None, unplaced: str | None, unchecked: str | None) -> Content:
    """Where a VM would go, or why it would not."""
    if unplaced:
        return [pill("stays down", Recovery.SHORT), f" because {unplaced}."]
    if unchecked:
        maybe = destination and [" By the sums it fits on ", host_link(destination), "."]
        return [pill("not known", Recovery.UNKNOWN), f" because {unchecked}.", *(maybe or ())]
    return destination and host_link(destination)


def host_link(name: str, **query: object) -> Component:
    return html.A(name, href=url("host", name=name, **query), className="name")


def partition_link(partition: str) -> Component:
    return html.A(partition, href=url("partition", id=partition), className="name")


def domain_link(domain: str | None) -> Content:
    return html.A(domain, href=url("domain", name=domain), className="name") if domain else "none"


def pool_link(pool: str) -> Component:
    return html.A(pool, href=url("pools", q=pool), className="name")


def host_links(names: Sequence[str], most: int = 3) -> list[Content]:
    rest = f" and {len(names) - most:,} more" if len(names) > most else None
    return [*joined(map(host_link, names[:most])), rest]


def pill(text: str, tone: Tone) -> Component:
    """A badge for what is not a host's status. Green turns grey when the data is stale, as a host's does."""
    return html.Span(text, className=f"badge mark {tone}")


def tag(text: str) -> Component:
    return html.Span(text, className="tag")


def vm_count(verdict: HostVerdict, part: int | None = None) -> Content:
    """For a table. A host whose VMs all have `protect: false` must not look empty."""
    count = f"{verdict.vms:,}" if part is None else f"{part:,} of {verdict.vms:,}"
    if not verdict.ignored_vms:
        return count
    more = html.P(f"and {verdict.ignored_vms:,} not counted", className="soft", title=left_out(verdict.ignored_vms))
    return [html.P(count), more]


def switch(name: str, choices: Iterable[tuple[str, str, bool]]) -> Component:
    """Each choice has its text, its URL, and whether it is the current one."""
    links = [
        html.A(text, href=href, **attributes(aria_current="true" if chosen else None)) for text, href, chosen in choices
    ]
    return html.Nav(links, className="switch", **attributes(aria_label=name))


def joined(items: Iterable[Content], separator: str = ", ") -> list[Content]:
    return [part for item in items for part in (separator, item)][1:]


def advice(text: str) -> list[Content]:
    """Shows flags, and commands between backticks, as code."""
    parts = re.split(r"(`[^`]+`|(?<!\S)--[a-z][a-z-]*)", text)
    return [
        html.Code(part.strip("`"), className="flag" if part.startswith("-") else "") if number % 2 else part
        for number, part in enumerate(parts)
    ]


def command_block(command: str) -> Component:
    """A command on a line of its own, with a button that copies it."""
    return html.Div([html.Code(command), html.Button("Copy", className="button copy")], className="command")


def ago(now: float, then: float | None) -> Content:
    if then is None:
        return "unknown"
    return html.Time(f"{age(now, then)} ago", dateTime=timestamp(then), title=timestamp(then))


def tile(label: str, value: Content, *details: Content) -> Component:
    figure = html.P(value, className="figure")
    return html.Div([html.H2(label), figure, *(html.P(line) for line in details if line)], className="card tile")


def facts(**values: Content) -> Component:
    pairs = ((html.Dt(name.replace("_", " ")), html.Dd(value)) for name, value in values.items() if value)
    return html.Dl([part for pair in pairs for part in pair], className="facts")


def chips(
    view: View,
    name: str,
    choices: Iterable[tuple[str, int]],
    look: Callable[[str], tuple[str, str]] = lambda v: (v, ""),
    noun: str = "",
) -> Component:
    """A filter as a row of links, each with its count. `look` gives the text and the classes for a value."""

    def chip(value: str, content: Content, kind: str = "") -> Component:
        current = attributes(aria_current="true" if view[name] == value else None)
        return html.A(content, href=view.changed(**{name: value}), className=f"chip {kind}", **current)

    links = [
        chip(value, [look(value)[0], " ", html.B(counted(count, noun) if noun else f"{count:,}")], look(value)[1])
        for value, count in choices
        if value and (count or view[name] == value)
    ]
    label = html.Span(name.title(), className="label")
    return html.Nav([label, chip("", "all"), *links], className="chips", **attributes(aria_label=f"Filter by {name}"))


def status_chips(view: View, counts: Counter[Status]) -> Component:
    return chips(
        view,
        "status",
        ((status.value, counts[status]) for status in Status),
        lambda value: (value, status_mark(Status(value))),
    )


def recovery_chips(view: View, counts: Counter[Recovery | None]) -> Component:
    def look(value: str) -> tuple[str, str]:
        return f"{tones.LABELS[Recovery(value)]}:", f"mark {tones.of_recovery(Recovery(value))}"

    return chips(view, "recovery", ((recovery.value, counts[recovery]) for recovery in Recovery), look, "host")


def labelled_row(title: str, *items: Content, kind: str = "chips") -> Component:
    return html.Div([html.Span(title, className="label"), *items], className=kind)


def narrowing(view: View, names: Iterable[str]) -> Component | None:
    """Those of these filters that are set. A click removes one."""
    links = [
        html.A(f"{name}: {view[name]}", href=view.changed(**{name: None}), className="chip removable", title="Remove")
        for name in names
        if view[name]
    ]
    return labelled_row("Only", *links) if links else None


def name_filter(view: View, label: str) -> Component:
    return form(view.changed(), "q", label, view["q"], "Filter", "beside")


def form(action: str, name: str, label: str, value: str = "", submit: str = "Find", kind: str = "") -> Component:
    """Sets one parameter of `action`. Give it a section with no live data, or a refresh undoes the typing."""
    field = dcc.Input(name=name, value=value, type="search", placeholder=label, autoComplete="off", spellCheck=False)
    return html.Form(
        [html.Label([html.Span(label, className="unseen"), field]), html.Button(submit, className="button")],
        action=action,
        className=f"find {kind}",
    )


class Column(NamedTuple):
    title: str
    kind: str = ""
    """`number`, `prose`, `tight` or `drawing`."""
    header: Content = None
    order: str | None = None
    """`ascending` or `descending`, if the rows are sorted by it."""


class Row(NamedTuple):
    cells: Sequence[Content]
    kind: str = ""


def table(columns: Sequence[Column], rows: Iterable[Row], kind: str = "") -> Component:
    """On a phone, the style sheet turns it into stacked rows."""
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
        subject = host_links([event.host] if event.host else event.hosts) if event.host or event.hosts else None
        subject = subject or [f"Zone {event.zone}"]
        of_a_spare = event.kind is EventKind.RESERVATION and event.host
        change = f"reservation {event.change}" if of_a_spare else event.change
        what = [*subject, " ", html.B(change)] if with_hosts else html.B(change)
        return html.Li([ago(now, event.time), html.Div([html.P(what), soft(event.cause)])])

    return html.Ol([entry(event) for event in events], className="events")
