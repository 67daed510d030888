"""Works out the advice and the headroom in the background, so that no request waits for them.

The thread `advice` does one job at a time. The headroom is always kept up, because it is a metric. The advice for a
goal is kept up only while someone asks for it. A job is never started over: it ends on the report that it began with,
so a fleet that keeps changing still gets results. The thread rests in proportion to its work, also within a job.

Other threads only read the immutable results, and note that they have asked.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from sparehost.advice.advise import Wish, advise
from sparehost.advice.for_host import goal_for, with_advice
from sparehost.advice.headroom import headroom
from sparehost.control.controller import Controller, View
from sparehost.report.advice import Advice, Goal
from sparehost.report.details import HostDetail
from sparehost.report.latest_advice import LatestAdvice, LatestHeadroom
from sparehost.verdict.judge import Judgement

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
INTEREST_SECONDS = 120.0
"""How long after the last request the advice for a goal is kept up."""
SEARCH_SECONDS = 60.0
REST_PER_SECOND_OF_WORK = 2
"""So the thread never takes more than a third of a CPU."""
HEADROOM_PAUSE_PER_SECOND_OF_WORK = 50
RETRY_SECONDS = 60.0
"""After a bug."""

_T = TypeVar("_T")


class _Result(NamedTuple, Generic[_T]):
    value: _T | None = None
    basis: object = None
    revision: str | None = None
    as_of: float | None = None
    problem: str | None = None


@dataclass
class _Job(Generic[_T]):
    work: Callable[[Judgement], _T]
    pause_per_second_of_work: float = 0.0
    wanted_until: float = -math.inf
    paused_until: float = -math.inf
    result: _Result[_T] = _Result()  # noqa: RUF009 It is immutable.


class Adviser:
    def __init__(self, controller: Controller, clock: Callable[[], float] = time.time) -> None:
        self._controller = controller
        self._clock = clock
        self._stopped = threading.Event()
        self._rested_at: float | None = None
        """On the thread's CPU clock. None without a thread, when nothing rests."""
        self._headroom = _Job(
            lambda today: headroom(today, go_on=self._rest), HEADROOM_PAUSE_PER_SECOND_OF_WORK, wanted_until=math.inf
        )
        self._searches = {goal: _Job(partial(self._search, goal)) for goal in Goal}

    # For its own thread.

    def run(self, stopped: threading.Event) -> None:
        self._stopped, self._rested_at = stopped, time.thread_time()
        while not stopped.wait(POLL_SECONDS):
            self.catch_up()

    def catch_up(self) -> None:
        """Each job that is due, once."""
        jobs: list[_Job[Any]] = [*self._searches.values(), self._headroom]
        for job in jobs:
            view = self._controller.view
            if view.judgement is None or time.monotonic() > job.wanted_until:
                job.result = _Result()  # It would keep an old fleet in memory.
            elif job.result.revision != view.revision and time.monotonic() >= job.paused_until and self._rest():
                self._renew(job, view.judgement, view.revision)

    def _renew(self, job: _Job[_T], today: Judgement, revision: str | None) -> None:
        now, began, basis = self._clock(), time.thread_time(), _basis(today)
        try:
            value = job.result.value if job.result.basis == basis else job.work(today)
        except Exception as error:  # Verdicts and alerts do not depend on this thread, so the exporter goes on.
            log.exception("The advice failed on a bug")
            job.result = job.result._replace(problem=f"It failed on an internal error: {error!r}")
            job.paused_until = time.monotonic() + RETRY_SECONDS
            return
        if not self._stopped.is_set():
            job.result = _Result(value, basis, revision, now)
            job.paused_until = time.monotonic() + job.pause_per_second_of_work * (time.thread_time() - began)

    def _search(self, goal: Goal, today: Judgement) -> Advice:
        deadline = time.monotonic() + SEARCH_SECONDS
        return advise(today, Wish(goal), lambda _: self._rest() and time.monotonic() < deadline)

    def _rest(self) -> bool:
        """False if the exporter is stopping."""
        if self._rested_at is not None and (worked := time.thread_time() - self._rested_at) > 0.02:
            self._stopped.wait(REST_PER_SECOND_OF_WORK * worked)
            self._rested_at = time.thread_time()
        return not self._stopped.is_set()

    # For any thread. None of these waits.

    def advice(self, goal: Goal, view: View) -> LatestAdvice:
        job = self._searches[goal]
        job.wanted_until = time.monotonic() + INTEREST_SECONDS
        advice, facts = self._latest(job, view)
        if advice is not None:
            groups = advice.groups if facts["current"] else tuple(replace(g, commands=()) for g in advice.groups)
            advice = replace(advice, groups=groups, headroom=self._headroom.result.value or ())
        return LatestAdvice(advice=advice, **facts)

    def headroom(self, view: View) -> LatestHeadroom:
        rooms, facts = self._latest(self._headroom, view)
        return LatestHeadroom(headroom=rooms, **facts)

    def for_host(self, detail: HostDetail, view: View) -> HostDetail:
        """With the concrete remedy, once there is one for this report."""
        if view.judgement is None or (goal := goal_for(view.judgement.report, detail.name)) is None:
            return detail
        latest = self.advice(goal, view)
        if latest.current and latest.advice:
            return with_advice(detail, latest.advice)
        return replace(detail, advice_pending=latest.problem is None)

    def _latest(self, job: _Job[_T], view: View) -> tuple[_T | None, dict[str, Any]]:
        value, _, revision, as_of, problem = job.result if view.judgement else _Result()
        current = revision == view.revision and not self._controller.status(view).stale
        as_of = self._clock() if current else as_of
        return value, {"current": current, "revision": revision, "as_of": as_of, "problem": problem}


def _basis(today: Judgement) -> object:
    """Each pass makes a new report. While this stays equal, the results still hold."""
    _, links, cover, plan, context, _ = today
    return links.fleet, links.answers.accepted, cover.stored, plan.reservations, plan.policy, set(context.freezes)
