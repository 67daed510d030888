"""Bookings, and how each stands."""

from enum import StrEnum

from sparehost.model.booking import Allotment, Booking
from sparehost.report.record import Record


class BookingState(StrEnum):
    SCHEDULED = "scheduled"
    ACTIVE = "active"
    DEGRADED = "degraded"


class BookingReport(Record, frozen=True, kw_only=True):
    """Extra spares for a window of time."""

    id: str
    state: BookingState
    partition: str
    zone: str
    count: int
    starts_at: float
    ends_at: float
    note: str
    hosts: tuple[str, ...]
    failed_hosts: tuple[str, ...]
    """Out of service, and replaced only once the booking starts within the healing interval."""
    ready: int | None
    """How many of its hosts are ready spares now. Null if that is not known."""
    shortfall: str | None
    """Why it is degraded."""


def report_booking(booking: Booking, allotment: Allotment, *, started: bool, ready: int | None) -> BookingReport:
    state = BookingState.ACTIVE if started and allotment.partition else BookingState.SCHEDULED
    return BookingReport(
        id=booking.id,
        state=BookingState.DEGRADED if allotment.shortfall else state,
        partition=allotment.partition or booking.partition or f"that of {booking.members[0]}",
        zone=allotment.zone,
        count=booking.count,
        starts_at=booking.starts_at,
        ends_at=booking.ends_at,
        note=booking.note,
        hosts=allotment.hosts,
        failed_hosts=allotment.failed,
        ready=ready,
        shortfall=allotment.shortfall,
    )
