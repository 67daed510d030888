"""The pieces that pages are made of. Text is only ever a child or an attribute, so no name can become markup."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from dash import dcc, html
from dash.development.base_component import Component

from sparehost.report.report import Status
from sparehost.text import timestamp
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.words import age

Content: TypeAlias = Any
"""Whatever Dash takes as children."""


class Page(NamedTuple):
    title: str
    sections: Sequence[Component | None]
    """A refresh sends only those that changed. None keeps the place of one that comes and goes."""


def attributes(**values: object) -> dict[str, Any]:
    return {name.replace("_", "-"): str(value) for name, value in values.items() if value is not None}


def heading(title: Content, lead: Content = None, *, above: Content = None, aside: Content = None) -> Component:
    text = [above and html.P(above, className="eyebrow"), html.H1(title), lead and html.P(lead, className="lead")]
    return html.Div([html.Div(text), aside], className="heading")


def card(title: Content, *body: Content, aside: Content = None, kind: str = "") -> Component:
    return html.Section([html.Header([html.H2(title), aside]), *body], className=f"card {kind}")


def message(title: str, *body: Content) -> Component:
    return html.Section([html.H2(title), *(html.P(line) for line in body if line)], className="card message")


def note(text: Content) -> Component:
    return html.P(text, className="note")


def button(text: str, href: str, **options: Any) -> Component:
    return html.A(text, href=href, className="button", **options)


def badge(status: Status) -> Component:
    return pill(status.value, status)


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


def pill(text: str, tone: Status) -> Component:
    """A badge for what is not a host's status. Green turns grey when the data is stale, as a host's does."""
    return html.Span(text, className=f"badge mark {tone}")


def switch(name: str, choices: Iterable[tuple[str, str, bool]]) -> Component:
    """Each choice has its text, its URL, and whether it is the present one."""
    links = [
        html.A(text, href=href, **attributes(aria_current="true" if chosen else None)) for text, href, chosen in choices
    ]
    return html.Nav(links, className="switch", **attributes(aria_label=name))


def joined(items: Iterable[Content], separator: str = ", ") -> list[Content]:
    return [part for item in items for part in (separator, item)][1:]


def advice(text: str) -> list[Content]:
    """Sets off flags, and the commands that stand between backticks."""
    parts = re.split(r"(`[^`]+`|(?<!\S)--[a-z][a-z-]*)", text)
    return [
        html.Code(part.strip("`"), className="flag" if part.startswith("-") else "") if number % 2 else part
        for number, part in enumerate(parts)
    ]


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


def chips(view: View, name: str, choices: Iterable[tuple[str, int]], *, marked: bool = False) -> Component:
    """A filter as a row of links, each with its count."""

    def chip(value: str, content: Content, kind: str = "") -> Component:
        current = attributes(aria_current="true" if view[name] == value else None)
        return html.A(content, href=view.changed(**{name: value}), className=f"chip {kind}", **current)

    links = [
        chip(value, [value, " ", html.B(f"{count:,}")], f"mark {value}" if marked else "")
        for value, count in choices
        if value and (count or view[name] == value)
    ]
    label = html.Span(name.title(), className="label")
    return html.Nav([label, chip("", "all"), *links], className="chips", **attributes(aria_label=f"Filter by {name}"))


def form(action: str, name: str, label: str, value: str = "", submit: str = "Find", kind: str = "") -> Component:
    """Sets one parameter of `action`. Give it a section with no live data, or a refresh undoes the typing."""
    field = dcc.Input(name=name, value=value, type="search", placeholder=label, autoComplete="off", spellCheck=False)
    return html.Form(
        [html.Label([html.Span(label, className="unseen"), field]), html.Button(submit, className="button")],
        action=action,
        className=f"find {kind}",
    )
