"""The card of bookings."""

from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.model.units import format_duration
from sparehost.report.bookings import BookingReport, BookingState
from sparehost.report.report import Status
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.tables import Column, Row, paged, table
from sparehost_dashboard.urls import View
from sparehost_dashboard.widgets import Content, advice, card, host_links, note, partition_link, pill
from sparehost_dashboard.words import window

_BOOKINGS_ON_A_PAGE = 10
_COLUMNS = (
    Column("Booking"),
    Column("State"),
    Column("Window", "tight"),
    Column("Partition"),
    Column("Ready", "number"),
    Column("Hosts", "prose"),
)


def lacks_ready_spares(booking: BookingReport) -> bool:
    """Its window has begun, and it has its hosts, but they cannot all take a failed one yet."""
    return booking.state is BookingState.ACTIVE and (booking.ready or 0) < booking.count


def booking_card(reading: Reading, snapshot: Snapshot, bookings: Sequence[BookingReport], view: View) -> Component:
    if not bookings:
        return card("Bookings", note(advice("None. `sparehost book` reserves extra spares for a window of time.")))
    ordered = sorted(
        bookings, key=lambda b: (b.state is not BookingState.DEGRADED, not lacks_ready_spares(b), b.starts_at)
    )
    shown, pager = paged(view, ordered, _BOOKINGS_ON_A_PAGE, "bookings", "bookings")
    return card(
        "Bookings", table(_COLUMNS, (_row(booking, snapshot, reading.now) for booking in shown), "bookings"), pager
    )


def _row(booking: BookingReport, snapshot: Snapshot, now: float) -> Row:
    tone = {BookingState.DEGRADED: Status.UNPROTECTED, BookingState.ACTIVE: Status.PROTECTED}.get(booking.state)
    return Row(
        [
            [html.P(html.Code(booking.id)), html.P(booking.note, className="soft")],
            pill(booking.state, Status.PENDING if lacks_ready_spares(booking) else tone or Status.IDLE),
            [html.P(window(booking.starts_at, booking.ends_at)), html.P(_timing(booking, now), className="soft")],
            partition_link(booking.partition) if booking.partition in snapshot.partitions else booking.partition,
            f"{'unknown' if booking.ready is None else booking.ready} of {booking.count:,}",
            _hosts(booking),
        ]
    )


def _timing(booking: BookingReport, now: float) -> str:
    verb, moment = ("starts", booking.starts_at) if now < booking.starts_at else ("ends", booking.ends_at)
    return "is over" if now >= moment else f"{verb} in {format_duration(max(60, (moment - now) // 60 * 60))}"


def _hosts(booking: BookingReport) -> list[Content]:
    lines = [html.P(host_links(booking.hosts, 5))] if booking.hosts else []
    if booking.shortfall:
        lines.append(html.P(booking.shortfall, className="alarm"))
    if booking.failed_hosts:
        lines.append(html.P(["Out of service, and replaced as the window nears: ", *host_links(booking.failed_hosts)]))
    return lines
