"""The overview's short list of what needs a person, though it changes no host's verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from dash import html
from dash.development.base_component import Component

from sparehost.model.reservation import Phase
from sparehost.report.bookings import BookingState
from sparehost.report.report import Status
from sparehost.text import counted
from sparehost_dashboard.bookings import lacks_ready_spares
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.urls import url
from sparehost_dashboard.widgets import card


class _Concern(NamedTuple):
    noun: str
    tone: Status
    href: str
    cases: list[str]
    """A sentence for each."""


def attention_card(reading: Reading, snapshot: Snapshot) -> Component | None:
    lines = [_line(concern) for concern in _concerns(snapshot) if concern.cases]
    if not lines:
        return None
    last_known = html.Span("Last known", className="soft") if reading.stale else None
    return card("Also needs attention", html.Ul(lines, className="attention"), aside=last_known)


def _concerns(snapshot: Snapshot) -> Iterator[_Concern]:
    bookings, spares, page = snapshot.bookings, snapshot.spares.values(), url("spares")
    degraded = [f"{b.note or b.id}: {b.shortfall}" for b in bookings if b.state is BookingState.DEGRADED]
    yield _Concern("degraded booking", Status.UNPROTECTED, page, degraded)
    violated = [f"{name}: {pool.explanation}" for name, pool in snapshot.violated_pools.items()]
    yield _Concern("violated pool", Status.UNPROTECTED, url("pools"), violated)
    broken = [f"{spare.host} no longer counts as a spare." for spare in spares if spare.phase is Phase.BROKEN]
    yield _Concern("broken spare", Status.UNPROTECTED, page, broken)
    late = [
        f"{b.note or b.id}: it has begun, with {b.ready or 0} of {counted(b.count, 'spare')} ready."
        for b in bookings
        if lacks_ready_spares(b)
    ]
    yield _Concern("unready booking", Status.PENDING, page, late)
    misplaced = [f"{spare.host}: {spare.misplaced}" for spare in spares if spare.misplaced]
    yield _Concern("misplaced spare", Status.PENDING, url("domains"), misplaced)
    flapping = [f"{host} keeps failing, and is passed over as a spare." for host in snapshot.setbacks.flapping]
    yield _Concern("flapping host", Status.PENDING, page, flapping)


def _line(concern: _Concern) -> Component:
    first, *others = concern.cases
    link = html.A(counted(len(concern.cases), concern.noun), href=concern.href, className=f"mark {concern.tone}")
    return html.Li(
        [link, html.P([first, html.Span(f" And {len(others):,} more.", className="soft") if others else None])]
    )
