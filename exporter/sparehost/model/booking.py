"""Extra spares for a window of time."""

from msgspec import Struct


class Booking(Struct, frozen=True):
    """What an operator has asked for. Stored as JSON, so new fields need a default."""

    id: str
    partition: str
    members: tuple[str, ...]
    """Some hosts of that partition, by which it is found if its id is gone."""
    count: int
    starts_at: float
    ends_at: float
    note: str = ""


class Allotment(Struct, frozen=True):
    """The hosts that a plan gives to a booking."""

    hosts: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    """Hosts of its own that are out of service, and have time to come back."""
    partition: str | None = None
    zone: str = ""
    shortfall: str | None = None
    """Why it has too few. It is degraded for as long as this is set."""


class Demand(Struct, frozen=True):
    """A booking that has not ended, with its timers resolved."""

    booking: Booking
    before: Allotment
    opens_at: float
    """When its hosts are reserved, early enough to be drained."""
    open: bool
    started: bool
    due: bool
    """It starts so soon that a failed host is replaced at once."""

    def overlaps(self, other: "Demand") -> bool:
        return self.opens_at < other.booking.ends_at and other.opens_at < self.booking.ends_at
