"""The Plotly charts. Plotly reads markup in labels, so no text from the cloud goes into one."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from dash import dcc, html
from dash.development.base_component import Component

from sparehost.report.activity import Pass
from sparehost.text import timestamp
from sparehost_dashboard.widgets import attributes

# These read well on light and on dark. The style sheet colours text and grid.
_CALM, _ALARM = "#5b83e3", "#e5484d"
_HEIGHT = 190
_OTHER_CHART_TYPES = re.compile(rb"\.register\(\[(?:[\w$]+\(\),){30,}[\w$]+\(\)\]\)")


@cache
def plotly_script() -> bytes:
    """Plotly's own script, which then draws only lines and points.

    Its last statement sets up some 50 other chart types, such as maps and 3D, and that freezes the page for a second.
    If a release of Plotly words that statement otherwise, the script stays whole and is only slower.
    """
    whole = files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    return _OTHER_CHART_TYPES.sub(b".register([])", whole)


def pass_times(passes: Sequence[Pass]) -> Component:
    completed, aborted = [p for p in passes if not p.aborted], [p for p in passes if p.aborted]
    traces = [
        _series("completed", completed, [p.seconds for p in completed], _CALM, "%{y:.3f} s"),
        _series("aborted", aborted, [p.seconds for p in aborted], _ALARM, "%{y:.3f} s")
        | {"mode": "markers", "marker": {"symbol": "x", "size": 8, "color": _ALARM}},
    ]
    return _over_time("pass-times", traces, {"ticksuffix": " s"})


def scheduler_errors(passes: Sequence[Pass]) -> Component:
    errors = [p.scheduler_errors for p in passes]
    trace = _series("failed requests", passes, errors, _ALARM if any(errors) else _CALM, "%{y}")
    few = {"range": [-0.2, 4.2], "dtick": 1} if max(errors, default=0) <= 4 else {}
    return _over_time("scheduler-errors", [trace], few)


def frame(chart: Component | None, label: str) -> Component:
    """It keeps its place while the browser has no Plotly yet."""
    return html.Div(chart, role="img", style={"height": _HEIGHT}, **attributes(aria_label=label, data_chart=""))


def _series(name: str, passes: Sequence[Pass], values: Sequence[float], colour: str, hover: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": name,
        "x": [timestamp(p.started_at) for p in passes],
        "y": values,
        "line": {"color": colour, "width": 2},
        "marker": {"size": 5 if len(passes) < 40 else 2},
        "hovertemplate": f"{hover} at %{{x|%H:%M:%S}} UTC<extra></extra>",
    }


def _over_time(name: str, traces: list[dict[str, Any]], y_axis: dict[str, Any]) -> Component:
    times = {time for trace in traces for time in trace["x"]}
    # Around a single point, Plotly would draw an axis of milliseconds.
    ticks = {"tickvals": list(times), "tickformat": "%H:%M:%S"} if len(times) < 3 else {"nticks": 5}
    layout = {
        "xaxis": {"type": "date", "showgrid": False, "automargin": True, **ticks},
        "yaxis": {"rangemode": "tozero", "fixedrange": True, "zeroline": False, "automargin": True, **y_axis},
        "showlegend": len(traces) > 1 and bool(traces[1]["x"]),
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        "margin": {"l": 8, "r": 24, "t": 8, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "inherit", "size": 12},
        # Keeps the zoom through a refresh.
        "uirevision": name,
    }
    return dcc.Graph(
        id=name,
        figure={"data": traces, "layout": layout},
        config={"displayModeBar": False, "showTips": False},
        responsive=True,
        style={"height": _HEIGHT},
    )
