"""The frame around every page, with its warning banner, and the one callback that refreshes frame and page."""

import hashlib
import json
from typing import Any

from dash import ClientsideFunction, Dash, Input, Output, State, dcc, html, no_update
from dash.development.base_component import Component

from sparehost.model.units import format_duration
from sparehost.report.symptoms import SYMPTOMS
from sparehost.text import shortened
from sparehost_dashboard.faults import fault_panel
from sparehost_dashboard.feed import Feed, Reading
from sparehost_dashboard.maintenance import pause_line
from sparehost_dashboard.navigation import group_links, page_links
from sparehost_dashboard.pages import render
from sparehost_dashboard.pages.troubleshooting import EXPORTER_ROW
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Content, attributes, form
from sparehost_dashboard.words import age, sentence

_SECTIONS = tuple(f"section-{number}" for number in range(22))
_PLACES = ("navigation", "pages", "freshness", "demo", "banner", "about", *_SECTIONS)


def layout() -> Component:
    bar = [
        html.A("sparehost", href=url(""), className="brand"),
        html.Nav(id="navigation", **attributes(aria_label="Pages")),
        html.Span(id="freshness"),
        form(url("search"), "q", "Host, VM, project or group"),
        html.Button(id="theme", title="Light or dark", **attributes(aria_label="Switch between light and dark")),
    ]
    sections = [html.Div(id=name, className="place") for name in _SECTIONS]
    return html.Div(
        [
            dcc.Location(id="location", refresh=False),
            dcc.Store(id="tick"),
            dcc.Store(id="shown"),
            html.Button("Skip to the content", id="skip", className="button"),
            html.Header(html.Div(bar, className="bar"), className="top"),
            html.Div(id="pages"),
            html.Div(id="demo"),
            html.Div(id="banner"),
            html.Main(sections, id="content", className="stale", tabIndex="-1"),
            html.Footer(id="about"),
        ]
    )


def add_refresh_callback(app: Dash, feed: Feed, prefix: str) -> None:
    @app.callback(
        Output("shown", "data"),
        Output("content", "className"),
        *(Output(place, "children") for place in _PLACES),
        Input("location", "pathname"),
        Input("location", "search"),
        Input("tick", "data"),
        State("shown", "data"),
    )
    def refresh(path: str | None, search: str | None, tick: Any, shown: Any) -> list[Content]:
        page_name = f"{path or ''}/".removeprefix(prefix)
        browser, reading = tick or {}, feed.read()
        view = View.parse(page_name, search or "", int(browser.get("width", 1280)), bool(browser.get("plotly")))
        page = render(reading, view)
        padding = [None] * (len(_SECTIONS) - len(page.sections))
        contents = dict(zip(_PLACES, [*_frame(reading, view), *page.sections, *padding], strict=True))
        # What has not changed is left alone, and so keeps its focus, selection and half-typed text.
        digests, before = {place: _digest(c) for place, c in contents.items()}, (shown or {}).get("digests", {})
        return [
            {"digests": digests, "title": page.title, "url": f"{path}{search}", "at": reading.now},
            "stale" if reading.stale else "" if reading.may_look_good else "frozen",
            *(no_update if digests[place] == before.get(place) else contents[place] for place in _PLACES),
        ]

    in_browser: Any = app.clientside_callback
    in_browser(ClientsideFunction("sparehost", "width"), Output("tick", "data"), Input("tick", "id"))
    in_browser(ClientsideFunction("sparehost", "shown"), Input("shown", "data"))


def _frame(reading: Reading, view: View) -> list[Content]:
    status = reading.status
    links = [group_links(view.page), page_links(reading, view.page)]
    about = status and (
        f"sparehost {status.version} · {status.mode} mode · inventory: {status.inventory} · "
        f"scheduler: {status.scheduler} · store: {status.store}"
    )
    return [*links, _freshness(reading), fault_panel() if status and status.demo else None, banner(reading), about]


def _digest(content: Content) -> str:
    text = json.dumps(content, default=lambda component: component.to_plotly_json())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def banner(reading: Reading) -> Component | None:
    """The warning on every page when its data may be wrong, and the note that sparehost is paused."""
    pause = pause_line(reading)
    if reading.error is not None:
        lines = [_line("There is no live data", sentence(shortened(reading.error, 400)), _what_to_do(EXPORTER_ROW))]
        if reading.snapshot:
            silence = format_duration(max(1, reading.silence))
            lines.append(html.P(f"The exporter last answered {silence} ago. Hosts may have failed since."))
        return html.Div([*lines, pause], className="banner grave")
    if not reading.symptoms and not reading.stale:
        return html.Div(pause, className="banner paused") if pause else None
    lines = [
        _line(
            SYMPTOMS[symptom].title,
            shortened(text, 400),
            _what_to_do(symptom),
        )
        for symptom, text in reading.symptoms.items()
    ]
    if reading.stale and reading.snapshot:
        lines.append(html.P("This page may be out of date, so nothing is shown in green."))
    return html.Div([*lines, pause], className="banner" if reading.may_look_good else "banner grave")


def _freshness(reading: Reading) -> str:
    """For the top bar."""
    if reading.error is not None:
        return "No exporter"
    if reading.status is None or reading.status.planned_at is None:
        return "No plan"
    return f"Planned {age(reading.now, reading.status.planned_at)} ago"


def _what_to_do(symptom: str) -> Component:
    return html.A("What to do", href=url("troubleshooting", symptom=symptom))


def _line(title: str, text: str, link: Component) -> Component:
    return html.P([html.Strong(f"{title}."), f" {text}", " · ", link])
