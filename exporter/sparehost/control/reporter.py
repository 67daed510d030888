"""Makes the reports of a term, in a way that lets no failure wait for a slow one.

In a large fleet a failure first gets an interim report, and the whole one is left to a later cycle. If the next host
fails while that is being made, it is dropped in favour of another interim one.
"""

from collections.abc import Callable, Sequence

from sparehost.control.planning import Planned
from sparehost.fit.links import Links
from sparehost.model.reservation import Reservation
from sparehost.verdict.hosts import JudgeContext
from sparehost.verdict.judge import Judgement, judge

LARGE_FLEET = 5_000
"""With this many VMs, a whole report can take over a second."""
MOST_DELAYS = 12
"""Interim and dropped reports in a row. The next is whole whatever happens, because holds and drains need one."""


class _OvertakenError(Exception):
    """A host has failed while a report was being made."""


class Reporter:
    def __init__(self, sees_failure: Callable[[], bool]) -> None:
        self.latest: Judgement | None = None
        self._sees_failure = sees_failure
        self._delays = 0
        self._has_just_dropped = False

    @property
    def owes_whole_report(self) -> bool:
        return self._delays > 0

    def report(self, planned: Planned, stored: Sequence[Reservation], context: JudgeContext, planned_at: float) -> bool:
        """Whether there is a new one."""
        (plan, links), shown, delays = planned, self.latest, self._delays
        earlier, may_drop = None, False
        if shown is not None and delays < MOST_DELAYS and _can_have_interim(shown.links, links):
            if shown.links.up & ~links.up or links.down & ~shown.links.down:
                earlier = shown
            else:
                may_drop = not self._has_just_dropped

        def give_way() -> None:
            if may_drop and self._sees_failure():
                raise _OvertakenError

        self._delays, self._has_just_dropped = MOST_DELAYS, False  # That stands if a bug strikes.
        try:
            self.latest = judge(links, plan, stored, context, planned_at, earlier, give_way)
        except _OvertakenError:
            self._has_just_dropped = True
        self._delays = delays + 1 if earlier or self._has_just_dropped else 0
        return not self._has_just_dropped


def _can_have_interim(shown: Links, links: Links) -> bool:
    is_large = sum([workload.own_count for workload in links.workloads]) >= LARGE_FLEET
    return is_large and links.index.names == shown.index.names
