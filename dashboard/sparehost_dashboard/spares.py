"""The table of spares."""

from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.model.reservation import Phase
from sparehost.report.report import Spare, Status
from sparehost.text import counted
from sparehost_dashboard.tables import Column, Row, table
from sparehost_dashboard.widgets import Content, ago, domain_link, host_link, partition_link, pill

FLAPPING = "It keeps failing, and is passed over as a spare."


def worst_first(spare: Spare) -> tuple[bool, bool, bool, str]:
    return spare.phase is not Phase.BROKEN, spare.misplaced is None, spare.ready, spare.host


def spare_table(spares: Sequence[Spare], now: float, *, with_partitions: bool = False) -> Component:
    """A column that would be empty is left out."""
    columns: list[tuple[Column, list[Content]]] = [
        (Column("Spare"), [host_link(s.host) for s in spares]),
        (
            Column("Partition"),
            [partition_link(s.partition) if with_partitions and s.partition else None for s in spares],
        ),
        (Column("Domain"), [s.domain and domain_link(s.domain) for s in spares]),
        (Column("Phase"), [pill("broken", Status.UNPROTECTED) if s.phase is Phase.BROKEN else s.phase for s in spares]),
        (Column("Could take a host now"), [_readiness(s) for s in spares]),
        (Column("New VMs"), ["kept off" if s.held else "not kept off" for s in spares]),
        (Column("Since", "tight"), [ago(now, s.since) for s in spares]),
        (Column("Note", "prose"), [_note(s) for s in spares]),
    ]
    used = [(column, cells) for column, cells in columns if any(cell is not None for cell in cells)]
    return table([column for column, _ in used], map(Row, zip(*(cells for _, cells in used), strict=True)), "spares")


def _readiness(spare: Spare) -> Component:
    if spare.ready:
        return pill("ready, but surplus" if spare.surplus else "ready", Status.PROTECTED)
    if spare.needed_by:
        return html.Span(["Only ", host_link(spare.needed_by), ", for which it is kept"])
    return html.Span(f"No, it still runs {counted(spare.vms, 'VM')}" if spare.vms else "No")


def _note(spare: Spare) -> Content:
    notes = [html.P([html.B("Misplaced. ", className="alarm"), spare.misplaced])] if spare.misplaced else []
    if spare.booking:
        notes.append(html.P(["For the booking ", html.Code(spare.booking)]))
    return notes or None
