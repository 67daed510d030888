"""What another ratio or minimum would cost, and how many failures it would tolerate."""

from collections.abc import Callable

from dash import dcc, html
from dash.development.base_component import Component

from sparehost.report.whatif import Cost, PartitionSizing, Sizing
from sparehost.text import shortened
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.tables import Column, Row, paged, table
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Content, card, note, partition_link, tile
from sparehost_dashboard.words import as_known, memory, sentence

_PARTITIONS_ON_A_PAGE = 25
_FIGURES: dict[str, Callable[[Cost], str]] = {
    "Tolerates": lambda cost: f"{cost.tolerates_after_drains:,}",
    "Spares": lambda cost: f"{cost.spares:,}",
    "Memory reserved": lambda cost: memory(cost.memory),
    "Share of memory": lambda cost: f"{cost.share:.1%}",
    "Drains": lambda cost: f"{cost.drains:,}" + (f" ({cost.blocked_drains:,} blocked)" if cost.blocked_drains else ""),
}


def question(view: View) -> Component:
    def field(name: str, title: str) -> Component:
        box = dcc.Input(name=name, value=view[name], placeholder="as today", autoComplete="off")
        return html.Label([title, box])

    fields = [field("ratio", "Ratio, from 0 to 1"), field("minimum", "Minimum")]
    form = html.Form(
        [*fields, html.Button("Work it out", className="button")],
        action=url("what-if", view="ratio"),
        className="proposal",
    )
    return card("What would it cost, and how many failures would it tolerate?", form)


def sections(reading: Reading, sizing: Sizing, snapshot: Snapshot, view: View) -> list[Component | None]:
    today = sizing.today_settings
    lines = [
        html.P(html.B(as_known(sizing.summary, reading.stale))),
        html.P(f"Today the ratio is {today.ratio:g}, and the minimum {today.minimum:,}.", className="soft"),
        html.P(f"With these settings: {sentence(sizing.frozen)}", className="alarm") if sizing.frozen else None,
    ]
    tiles = [
        tile(
            "Weakest partition tolerates" if title == "Tolerates" else title,
            shown(sizing.proposed),
            f"Today {shown(sizing.today)}",
        )
        for title, shown in _FIGURES.items()
    ]
    return [
        html.Section(lines, className="card sizing"),
        html.Div(tiles, className="tiles"),
        _partitions(sizing, snapshot, view),
    ]


def _partitions(sizing: Sizing, snapshot: Snapshot, view: View) -> Component | None:
    def row(p: PartitionSizing) -> Row:
        name = partition_link(p.id) if p.id in snapshot.partitions else p.id
        changes = (_change(shown(p.today) if p.today else "none", shown(p.proposed)) for shown in _FIGURES.values())
        return Row([[name, html.P(shortened(p.description, 80), className="soft")], f"{p.hosts:,}", *changes])

    if not sizing.partitions:
        return None
    ordered = sorted(sizing.partitions, key=lambda p: (p.proposed.tolerates_after_drains, -p.hosts, p.id))
    shown, pager = paged(view, ordered, _PARTITIONS_ON_A_PAGE, "partitions")
    columns = [Column("Partition"), *(Column(title, "number") for title in ("Hosts", *_FIGURES))]
    key = note(
        "Today → proposed. Tolerates counts failures at once, after the drains that are not blocked. "
        "Hosts in no partition gain nothing from a ratio."
    )
    return card("By partition, weakest first", table(columns, map(row, shown), "costs"), key, pager)


def _change(old: str, new: str) -> Content:
    return new if old == new else [html.Span(f"{old} → ", className="soft"), html.B(new)]
