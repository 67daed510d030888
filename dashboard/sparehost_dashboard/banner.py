"""What every page says first when its data cannot be taken at face value."""

from dash import html
from dash.development.base_component import Component

from sparehost.model.units import format_duration
from sparehost.report.symptoms import SYMPTOMS
from sparehost.text import shortened
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.urls import url
from sparehost_dashboard.widgets import Content
from sparehost_dashboard.words import age, sentence


def banner(reading: Reading) -> Component | None:
    if reading.error is not None:
        lines = [_line("There is no live data", sentence(shortened(reading.error, 400)))]
        if reading.snapshot:
            silence = format_duration(max(1, reading.silence))
            lines.append(html.P(f"What you see was last heard {silence} ago. Hosts may have failed since."))
        return html.Div(lines, className="banner grave")
    if not reading.symptoms and not reading.stale:
        return None
    lines = [
        _line(
            SYMPTOMS[symptom].title,
            shortened(text, 400),
            html.A("What to do", href=url("troubleshooting", symptom=symptom)),
        )
        for symptom, text in reading.symptoms.items()
    ]
    if reading.stale and reading.snapshot:
        lines.append(html.P("What you see may no longer be true, so nothing is shown in green."))
    return html.Div(lines, className="banner" if reading.may_look_good else "banner grave")


def freshness(reading: Reading) -> str:
    """For the top bar."""
    if reading.error is not None:
        return "No exporter"
    if reading.status is None or reading.status.planned_at is None:
        return "No plan"
    return f"Planned {age(reading.now, reading.status.planned_at)} ago"


def _line(title: str, text: str, link: Content = None) -> Component:
    return html.P([html.Strong(f"{title}."), f" {text}", link and " · ", link])
