"""The overview's short list of what needs a person, though it changes no host's verdict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dash import html
from dash.development.base_component import Component

from sparehost.model.reservation import Phase
from sparehost.report.bookings import BookingState
from sparehost.report.report import Status
from sparehost.text import counted
from sparehost_dashboard.bookings import lacks_ready_spares
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.spares import FLAPPING
from sparehost_dashboard.urls import url
from sparehost_dashboard.widgets import card


class _Concern(NamedTuple):
    noun: str
    tone: Status
    href: str
    cases: Sequence[tuple[str, str | None]]
    """Each with its name, and what is wrong."""


def attention_card(reading: Reading, snapshot: Snapshot) -> Component | None:
    lines = [_line(concern) for concern in _concerns(snapshot) if concern.cases]
    if not lines:
        return None
    last_known = html.Span("Last known", className="soft") if reading.stale else None
    return card("Also needs attention", html.Ul(lines, className="attention"), aside=last_known)


def _concerns(snapshot: Snapshot) -> Iterator[_Concern]:
    bookings, spares, page = snapshot.bookings, snapshot.spares.values(), url("spares")
    degraded = [(b.note or b.id, b.shortfall) for b in bookings if b.state is BookingState.DEGRADED]
    yield _Concern("degraded booking", Status.UNPROTECTED, page, degraded)
    violated = [(name, pool.explanation) for name, pool in snapshot.violated_pools.items()]
    yield _Concern("violated pool", Status.UNPROTECTED, url("pools"), violated)
    broken = [(spare.host, "It no longer counts as a spare.") for spare in spares if spare.phase is Phase.BROKEN]
    yield _Concern("broken spare", Status.UNPROTECTED, page, broken)
    late = [
        (b.note or b.id, f"It has begun, with {b.ready or 0} of {counted(b.count, 'spare')} ready.")
        for b in bookings
        if lacks_ready_spares(b)
    ]
    yield _Concern("unready booking", Status.PENDING, page, late)
    misplaced = [(spare.host, spare.misplaced) for spare in spares if spare.misplaced]
    yield _Concern("misplaced spare", Status.PENDING, url("domains"), misplaced)
    yield _Concern("flapping host", Status.PENDING, page, [(host, FLAPPING) for host in snapshot.setbacks.flapping])


def _line(concern: _Concern) -> Component:
    (name, trouble), *others = concern.cases
    link = html.A(counted(len(concern.cases), concern.noun), href=concern.href, className=f"mark {concern.tone}")
    rest = f" And {len(others):,} more." if others else None
    return html.Li(
        [link, html.P([html.Span(name, className="name"), " ", html.Span([trouble, rest], className="soft")])]
    )
