"""Every spare and booking, and the hosts that have proved unfit as spares."""

from collections import Counter
from collections.abc import Callable

from dash import html
from dash.development.base_component import Component

from sparehost.model.reservation import Phase
from sparehost.report.report import Spare
from sparehost.text import counted
from sparehost_dashboard.bookings import booking_card
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.spares import spare_table, worst_first
from sparehost_dashboard.tables import Column, Row, event_list, paged, table
from sparehost_dashboard.urls import View
from sparehost_dashboard.widgets import Page, ago, badge, card, chips, heading, host_link, note
from sparehost_dashboard.words import as_known

_SPARES_ON_A_PAGE, _SETBACKS_ON_A_PAGE = 25, 5
_FILTERS: dict[str, Callable[[Spare], bool]] = {
    "broken": lambda spare: spare.phase is Phase.BROKEN,
    "misplaced": lambda spare: spare.misplaced is not None,
    "draining": lambda spare: spare.phase is Phase.DESIGNATED,
    "taken": lambda spare: spare.needed_by is not None,
    "booked": lambda spare: spare.booking is not None,
    "ready": lambda spare: spare.ready,
}


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    ready = sum(spare.ready for spare in snapshot.spares.values())
    lead = f"{ready:,} of {counted(len(snapshot.spares), 'spare')} could take a host now."
    sections = [
        heading("Spares", as_known(lead, reading.stale)),
        booking_card(reading, snapshot, snapshot.bookings, view),
        _flapping(reading, snapshot, view),
        _breakages(reading, snapshot, view),
        _spares(reading, snapshot, view),
    ]
    return Page("Spares", sections)


def _flapping(reading: Reading, snapshot: Snapshot, view: View) -> Component | None:
    hosts = [(name, snapshot.hosts[name]) for name in snapshot.setbacks.flapping if name in snapshot.hosts]
    if not hosts:
        return None
    shown, pager = paged(view, sorted(hosts, key=lambda item: -item[1].vms), _SETBACKS_ON_A_PAGE, "hosts", "flapping")
    columns = [Column("Host"), Column("State"), Column("Status"), Column("VMs", "number"), Column("Since", "tight")]
    rows = (
        Row([host_link(name), v.state, badge(v.status), f"{v.vms:,}", ago(reading.now, v.since)]) for name, v in shown
    )
    why = html.P("They keep failing, and are passed over as spares. Check their power and network.", className="soft")
    return card("Flapping hosts", why, table(columns, rows, "flapping"), pager, kind="problem pending")


def _breakages(reading: Reading, snapshot: Snapshot, view: View) -> Component | None:
    if not snapshot.setbacks.breakages:
        return None
    shown, pager = paged(view, snapshot.setbacks.breakages, _SETBACKS_ON_A_PAGE, "breakages", "broken")
    return card("Spares that broke lately", event_list(shown, reading.now), pager)


def _spares(reading: Reading, snapshot: Snapshot, view: View) -> Component:
    zone, only = view.choice("zone", snapshot.zones), view.choice("only", _FILTERS)
    in_zone = [spare for spare in snapshot.spares.values() if zone in ("", spare.zone)]
    of_kind = [spare for spare in snapshot.spares.values() if not only or _FILTERS[only](spare)]
    chosen = sorted((spare for spare in of_kind if zone in ("", spare.zone)), key=worst_first)
    shown, pager = paged(view, chosen, _SPARES_ON_A_PAGE, "spares")
    zones = Counter(spare.zone for spare in of_kind)
    return card(
        "Stored spares",
        chips(view, "only", ((name, sum(map(matches, in_zone))) for name, matches in _FILTERS.items())),
        chips(view, "zone", ((name, zones[name]) for name in snapshot.zones)),
        spare_table(shown, reading.now, with_partitions=True) if shown else note("No spare matches."),
        pager,
    )
