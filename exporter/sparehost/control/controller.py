"""The one owner of the exporter's state.

One thread calls `Controller.cycle`, several times a second. Only that thread reads or changes the state of the
leader's term, so nothing here needs a lock.

The cycle never waits for the store, the scheduler or the planner. It hands such work to a worker thread as a job,
with immutable inputs, and a later cycle finds the result in the inbox. A host that dies is therefore published as
down even while a write hangs. In a large fleet it does not wait for the whole report either: an interim one
comes first, and a whole one that is under way is dropped.

All other threads read the published `View`, which is immutable. It carries its term and the time of its
observation, so a reader can tell that it is out of date even if this thread has stopped.
"""

import contextlib
import logging
import math
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from sparehost import __version__
from sparehost.config.command_line import command_line
from sparehost.config.settings import Settings
from sparehost.control.backends import Backends
from sparehost.control.jobs import Jobs, new_queues
from sparehost.control.shards import Division
from sparehost.control.term import LeaderTerm
from sparehost.metrics.gauges import render, report_families, status_families, terminal_failure_family
from sparehost.metrics.graph import Exposition, GraphRenderer
from sparehost.metrics.incidents import incident_families
from sparehost.metrics.masakari import masakari_families
from sparehost.model.units import format_duration
from sparehost.report.activity import Event, ExporterStatus, Pass, Problem
from sparehost.report.incidents import IncidentList, Tally
from sparehost.report.symptoms import Symptom
from sparehost.text import counted
from sparehost.verdict.judge import Judgement

log = logging.getLogger(__name__)

BUG_SECONDS = 10.0
"""A bug is shown for this long after it last struck, because it may not strike in every cycle."""
LEAST_STALL_SECONDS = 5.0
OLDEST_OBSERVATION = 30.0
"""Seconds. A round at 10,000 hosts takes a few on a busy machine, and must not count as a stall."""

_STALE_SYMPTOMS = {Symptom.STALLED, Symptom.INVENTORY_UNREADABLE, Symptom.STORE_UNREADABLE}
_OTHER_WRITERS = {Symptom.FOREIGN_RESERVATIONS, Symptom.CONTESTED}


@dataclass(frozen=True)
class View:
    """One consistent state of the exporter."""

    metrics: Exposition
    term: int | None = None
    leader_since: float | None = None
    observed_at: float | None = None
    """When both the inventory and the store had last been looked at, on the monotonic clock."""
    judgement: Judgement | None = None
    revision: str | None = None
    drifted: bool = False
    """The store is about to change: we may undo someone else's change, or a spare is yet to be claimed.

    Or else the report is an interim one, or a newer one was dropped.
    """
    events: tuple[Event, ...] = ()
    incidents: IncidentList = field(default_factory=IncidentList)
    tally: Tally = field(default_factory=Tally)
    paused_until: float | None = None
    problems: Mapping[Symptom, str] = field(default_factory=dict)
    terminal_failures: Mapping[str, int] = field(default_factory=dict)
    passes: tuple[Pass, ...] = ()
    """Oldest first."""
    good_pass: tuple[float, float] | None = None
    """When the last good pass ended or the term began, on the monotonic clock, and how long that pass took."""

    def problems_now(self, interval: float) -> dict[Symptom, str]:
        """The published problems, and those that come with time."""
        found, now = {}, time.monotonic()
        if self.judgement is None:
            found[Symptom.NO_PLAN] = "No pass has finished yet."
        ended, took = self.good_pass or (now, 0.0)
        if self.observed_at is not None and (age := now - self.observed_at) > OLDEST_OBSERVATION:
            found[Symptom.STALLED] = (
                f"A call to the store or to the inventory has not returned for {format_duration(age)}."
            )
        elif now - ended > max(3 * interval, interval + 3 * took, LEAST_STALL_SECONDS):
            found[Symptom.STALLED] = f"No pass has finished for {format_duration(now - ended)}."
        if self.passes and (last := self.passes[-1]):
            if last.aborted:
                found[Symptom.ABORTING] = f"The last pass aborted: {last.error}"
            if last.scheduler_errors and (last.aborted or 10 * last.scheduler_errors > last.scheduler_requests):
                found[Symptom.SCHEDULER_ERRORS] = (
                    f"{last.scheduler_errors} of {counted(last.scheduler_requests, 'request')} failed in the last pass."
                )
        if self.judgement is not None and self.judgement.report.frozen:
            found[Symptom.FROZEN] = self.judgement.report.frozen
        return found | dict(self.problems)


class Controller:
    def __init__(self, backends: Backends, settings: Settings, *, demo: bool = False) -> None:
        self.inbox = backends.inbox
        self.queues = new_queues()
        self._backends = backends
        self._settings = settings
        self._demo = demo
        self._command_line = command_line(settings)
        self._started_at = backends.clock()
        self._graph = GraphRenderer(settings.max_edges)
        self._division = Division(settings, backends.source, writes=backends.store is not None)
        self._term: LeaderTerm | None = None
        self._bug, self._bug_struck_at = "", -math.inf
        self._blank = self._view = View(self._render(None))

    # For the controller's own thread.

    def cycle(self, *, poll: bool, scheduled: bool = False) -> None:
        """Call it when the inbox has a reply, and with `poll` when it is time to look at the cloud and the store.

        The reply to a write starts the next cycle, which judges again if anything was written. Unless passes are
        `scheduled`, only `start_pass` starts one.
        """
        term = self._follow_leadership()
        with self._surviving_bugs():
            for deliver in self.inbox.take_replies():
                deliver()
            if term is None:
                return
            if scheduled and self.seconds_to_pass() <= 0:
                term.start_pass()
            term.observe(poll=poll)
            # The store must follow the hosts even if no report can be made or shown.
            with self._surviving_bugs():
                term.follow_incidents()
            with self._surviving_bugs():
                term.judge()
            with self._surviving_bugs():
                self._publish(term)
            term.plan_if_needed()
            term.write_if_needed()
            term.save_if_needed()
            term.read_if_needed()

    def start_pass(self) -> None:
        """Unless one is running, or this exporter is not the leader."""
        if (term := self._follow_leadership()) is not None and term.passes.running is None:
            term.start_pass()

    def seconds_to_pass(self) -> float:
        """Until the next pass is due."""
        return math.inf if self._term is None else self._term.passes.seconds_to_next(early=self.wants_pass())

    def wants_pass(self) -> bool:
        """Whether something has happened that should not wait for the interval."""
        return self._term is not None and self._term.planning.wants_pass()

    def is_storing(self) -> bool:
        return self._term is not None and self._term.is_storing()

    def sees_failure(self) -> bool:
        """Whether the next cycle should come at once."""
        with self._surviving_bugs():
            return self._term is not None and self._term.sees_failure()
        return False

    def _follow_leadership(self) -> LeaderTerm | None:
        leadership = self._backends.leadership
        number = leadership.term()
        if self._term is not None and self._term.number != number:
            if number is None:
                log.warning("This exporter is no longer the leader: %s", leadership.obstacle())
            self._term.jobs.cancel()
            self._term, self._view = None, self._blank
        if self._term is None and number is not None:
            jobs = Jobs(self.queues, self.inbox)
            self._term = LeaderTerm(number, self._backends, self._settings, self._division, jobs)
            self._view = replace(self._blank, term=number, leader_since=self._backends.clock())
            self._publish(self._term)
        return self._term

    def _publish(self, term: LeaderTerm) -> None:
        view, problems, judgement = self._view, term.problems, term.judgement
        if judgement is not view.judgement:
            view = replace(view, metrics=self._render(judgement), judgement=judgement, revision=uuid.uuid4().hex[:12])
        if time.monotonic() - self._bug_struck_at < BUG_SECONDS:
            problems = {Symptom.STALLED: self._bug} | problems
        self._view = replace(
            view,
            observed_at=term.observed_at,
            drifted=term.drifted or term.report_lags,
            events=term.journal.events,
            incidents=term.incidents.log.shown(),
            tally=term.saver.saved.incidents.tally,
            paused_until=term.paused_until,
            problems=problems,
            terminal_failures=term.saver.saved.terminal_failures,
            passes=term.passes.records,
            good_pass=term.passes.last_good,
        )
        term.passes.announce_ended()

    @contextlib.contextmanager
    def _surviving_bugs(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (message := f"The controller fails on an internal error: {error!r}") != self._bug:
                log.exception("The controller failed on a bug")
            self._bug, self._bug_struck_at = message, time.monotonic()
            if self._term is not None:
                self._term.passes.abort(f"internal error: {error!r}")
            self._view = replace(self._view, problems={**self._view.problems, Symptom.STALLED: message})

    def _render(self, judgement: Judgement | None) -> Exposition:
        if judgement is None:
            report, graph = None, self._graph.render({}, ())
        else:
            report, graph = judgement.report, self._graph.render(judgement.links.fleet.hosts, judgement.cover.stored)
        gauges = render([*report_families(report), *masakari_families(report)])
        return Exposition(gauges + graph.without_edges, graph.edges)

    # For any thread. None of these waits or changes anything.

    @property
    def view(self) -> View:
        """A view of another term shows nothing, even before the controller's thread has noticed."""
        view = self._view
        return view if view.term == self._backends.leadership.term() else self._blank

    def status(self, view: View) -> ExporterStatus:
        backends, term = self._backends, self._backends.leadership.term()
        view = view if view.term == term else self._blank
        found = {Symptom.STANDBY: f"On standby: {backends.leadership.obstacle()}."}
        if term is not None:
            found = view.problems_now(self._settings.interval)
        if monitor_problem := backends.monitor_problem():
            found[Symptom.MONITOR_FAILING] = f"{monitor_problem}."
        report, now = view.judgement.report if view.judgement else None, backends.clock()
        return ExporterStatus(
            version=__version__,
            mode=self._settings.mode,
            leader=term is not None,
            leader_since=None if term is None else view.leader_since or now,
            inventory=backends.inventory.name,
            scheduler=backends.scheduler.name,
            store=backends.source.name,
            demo=self._demo,
            command_line=self._command_line,
            interval_seconds=self._settings.interval,
            now=now,
            started_at=self._started_at,
            planned_at=report.planned_at if report else None,
            revision=view.revision,
            stale=report is None or not _STALE_SYMPTOMS.isdisjoint(found),
            problems=tuple(Problem(symptom=symptom, message=message) for symptom, message in found.items()),
            warnings=report.warnings if report else (),
            total=report.total if report else None,
            zones=report.zones if report else {},
            after_drains=report.after_drains if report else None,
            wants_spares=report.wants_spares if report else True,
            maintenance=report.maintenance if report else (),
            paused_until=report.paused_until if report else view.paused_until,
        )

    def trusted(self) -> Judgement | None:
        """The report, if it is sound enough to change the cloud by."""
        view = self.view
        in_doubt = self.status(view).stale or view.drifted or not _OTHER_WRITERS.isdisjoint(view.problems)
        return None if in_doubt else view.judgement

    def latest(self) -> Judgement | None:
        """The report, however old. That is enough to end a hold for a down host."""
        return self.view.judgement

    def metrics(self, *, with_edges: bool = True) -> bytes:
        # Counters first: a pass is counted after its report is published, so the gauges are never behind.
        counters = render(self._backends.metrics.registry.collect())
        view = self.view
        failures = terminal_failure_family(view.judgement.report if view.judgement else None, view.terminal_failures)
        incidents = incident_families(view.incidents, view.tally)
        status = render([failures, *incidents, *status_families(self.status(view))])
        return b"".join([counters, status, view.metrics.without_edges, view.metrics.edges if with_edges else b""])
