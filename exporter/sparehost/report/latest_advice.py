"""What a running exporter has last worked out in the background."""

from sparehost.report.advice import Advice, FlavorRoom
from sparehost.report.record import Record


class Latest(Record, frozen=True, kw_only=True):
    current: bool = False
    """It is about the current report, and that report is not stale."""
    revision: str | None = None
    """Of the last report that it was known to be right for."""
    as_of: float | None = None
    """When that was."""
    problem: str | None = None
    """Why the last attempt gave no result."""


class LatestAdvice(Latest, frozen=True, kw_only=True):
    advice: Advice | None = None
    """Null until the first search has ended. Unless it is `current`, its groups have no commands."""


class LatestHeadroom(Latest, frozen=True, kw_only=True):
    headroom: tuple[FlavorRoom, ...] | None = None
    """Null until it has been worked out."""
