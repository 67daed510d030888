"""The card for spares that still run VMs: whether these fit elsewhere, and how far a drain has come."""

from dash import html
from dash.development.base_component import Component

from sparehost.report.report import Drain
from sparehost.text import listed
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.tables import Column, Row, table
from sparehost_dashboard.widgets import advice, card, host_link, note

_MOST_ROWS = 8
_BY_HAND = "sparehost does not drain it. It would with --hold and --drain."


def drain_card(reading: Reading, partition: str | None, spare: str | None = None) -> list[Component]:
    """Empty if nothing needs draining."""
    found = reading.recent("drains", list[Drain], partition=partition) if partition else None
    drains = sorted((d for d in found or () if spare in (None, d.spare)), key=lambda drain: drain.vms)
    if not drains:
        return []
    columns = [Column("Spare"), Column("VMs left", "number"), Column("Where to", "prose"), Column("Progress", "prose")]
    rows = (Row([host_link(d.spare), f"{d.vms:,}", _where(d), _progress(d)]) for d in drains[:_MOST_ROWS])
    rest = note(f"{len(drains) - _MOST_ROWS:,} more spares have more VMs left.") if len(drains) > _MOST_ROWS else None
    return [card("Spares to empty" if spare is None else "Emptying it", table(columns, rows), rest)]


def _where(drain: Drain) -> Component:
    if drain.obstacle:
        return html.Span(f"Nothing can move, for {drain.obstacle}.")
    hosts = sorted({migration.to for migration in drain.migrations})
    return html.Span(f"They fit on {listed(hosts)}." if hosts else "Its last VM is on its way.")


def _progress(drain: Drain) -> Component:
    return html.Span(drain.progress) if drain.progress else html.Span(advice(_BY_HAND), className="soft")
