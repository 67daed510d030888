"""The state of one unbroken term as the leader, and the steps of the controller's cycle.

The store is visited in rounds: read, then write if anything is to be written. Rounds never overlap, so a write always
follows a fresh read, and any other difference that the next read finds was made by someone else.

Plans are started only at the end of a round. Otherwise a reservation that someone has just deleted would be planned
away before it could be put back. Judging waits for nothing: it goes by the newest fleet and the last known store.

    _Round.NONE       read_if_needed starts a read                               -> UNDER_WAY
    _Round.UNDER_WAY  the reply to a read                                        -> READ
    _Round.READ       observe prepares a batch, and write_if_needed starts it    -> UNDER_WAY
                      observe finds nothing to write                             -> ENDED
    _Round.UNDER_WAY  the reply to a write                                       -> ENDED
    _Round.ENDED      plan_if_needed may start a job; the cycle ends             -> NONE

A change of the fleet or the store sets `_judge_due` and `_write_due`. A new plan sets only `_write_due`, and is judged
after its round, because until then every new spare would show as not written. `_record_due` says that the report's
changes are not all in the events yet, which also waits for the end of a round.
`_judge_due` stays set until the `Reporter` has made a whole report.
"""

import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import Future
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from sparehost.config.settings import Settings
from sparehost.control.backends import Backends
from sparehost.control.host_events import HostEvents
from sparehost.control.incident_log import IncidentLog, load_incidents
from sparehost.control.incidents import Incidents, Sight
from sparehost.control.jobs import Jobs, Worker
from sparehost.control.journal import Journal, load_events
from sparehost.control.lookout import Lookout
from sparehost.control.passes import Passes, RunningPass, Stage
from sparehost.control.planning import Draft, Planned, Planning
from sparehost.control.reconciler import Reconciler
from sparehost.control.reporter import Reporter
from sparehost.control.requests import Requests, read_requests
from sparehost.control.rescues import Rescues
from sparehost.control.saver import Saver
from sparehost.control.shards import Division, Handovers
from sparehost.control.state import ControllerState, recall_in_scope
from sparehost.control.stray_holds import stray_holds
from sparehost.control.write_batch import ROUND_SECONDS, Observation, WriteBatch
from sparehost.errors import SparehostError
from sparehost.model.fleet import Fleet
from sparehost.model.plan import UNTIMED
from sparehost.model.reservation import Phase, Reservation, Slot
from sparehost.model.scope import Scope
from sparehost.model.units import format_duration
from sparehost.ports.store import Listing
from sparehost.report.activity import Event
from sparehost.report.report import Status
from sparehost.report.symptoms import Symptom
from sparehost.text import counted
from sparehost.verdict.hosts import JudgeContext
from sparehost.verdict.judge import Judgement

log = logging.getLogger(__name__)

REQUESTS_SECONDS = 2.0
CLOCK_JUMP_SECONDS = 30.0
PLAN_SECONDS = ROUND_SECONDS + 1
"""A new plan is shown once it has been written, or after this long."""

SPARES_NOT_HELD = "In the last pass, Cortex offered a spare to a new VM."
_UNREADABLE = Symptom.INVENTORY_UNREADABLE, Symptom.STORE_UNREADABLE
_T = TypeVar("_T")
_Recalled = tuple[ControllerState, Sequence[Event], IncidentLog]


class _Round(Enum):
    NONE = auto()
    UNDER_WAY = auto()
    READ = auto()
    ENDED = auto()


class LeaderTerm:
    def __init__(self, number: int, backends: Backends, settings: Settings, division: Division, jobs: Jobs) -> None:
        self.number = number
        self.jobs = jobs
        self.passes = Passes(backends, jobs, settings.interval)
        self.drifted = False
        self._backends = backends
        self._settings = settings
        self._division = division
        self._lookout = Lookout(backends.inventory)
        self._reporter = Reporter(self.sees_failure)
        self._start_from(ControllerState(), (), IncidentLog())
        self._recalled = False

        # What has been observed in this term.
        self._has_fleet = False
        self._listing: Listing | None = None
        self._fleet: Fleet | None = None
        self._stored: Sequence[Reservation] | None = None
        self._slots: Sequence[Slot] = ()
        self._warnings: Sequence[str] = ()
        self._holds_checked: tuple[Fleet, Listing] | None = None
        self._handovers = Handovers()
        self._requests: Requests | SparehostError = Requests()
        self._problems: dict[Symptom, str] = {}
        self._inputs: tuple[object, ...] = ()
        self._observation: Observation | None = None
        self._inventory_seen_at = self._store_seen_at = time.monotonic()

        # What is under way, and what is still to do.
        self._round, self._round_began, self._round_wanted = _Round.NONE, 0.0, True
        self._batch: WriteBatch | None = None
        self._judge_due = self._record_due = self._write_due = self._saved_since_round = False
        self._look_due = False
        self._unshown_plan_since: float | None = None
        self._requests_read_at = -math.inf

    def _start_from(self, state: ControllerState, events: Sequence[Event], incidents: IncidentLog) -> None:
        backends = self._backends
        self._state, self.journal = state, Journal(events)
        self.planning = Planning(backends, self._settings, state, self.journal)
        self._reconciler = Reconciler(backends, self._settings, state, self.journal)
        self._rescues = Rescues(state, self._settings.cooldown)
        self._host_events = HostEvents(state, self.journal)
        self.incidents = Incidents(incidents, scope := self._division.shard.scope)
        self.saver = Saver(backends, self.jobs, scope, state, self.journal, self.incidents)
        self._clock_offset = backends.clock_offset()
        state.shift_timers(0, backends.clock())

    @property
    def judgement(self) -> Judgement | None:
        return self._reporter.latest

    @property
    def problems(self) -> dict[Symptom, str]:
        return self._problems | self._reconciler.problems

    @property
    def observed_at(self) -> float:
        return min(self._inventory_seen_at, self._store_seen_at)

    @property
    def paused_until(self) -> float | None:
        return self._state.maintenance.pause_at(self._backends.clock())

    @property
    def report_lags(self) -> bool:
        return self._judge_due

    def is_storing(self) -> bool:
        return Worker.STORE in self.jobs.busy

    def sees_failure(self) -> bool:
        """One that the next cycle will take in."""
        self._look_due = self._look_due or (self._fleet is not None and self._lookout.sees_failure(self._fleet))
        return self._look_due

    def observe(self, *, poll: bool) -> None:
        """Take in the fleet, the last read of the store, and the news of the drains."""
        now, news = self._backends.clock(), self._backends.inbox.news
        self._follow_clock(now)
        poll, self._look_due = poll or self._look_due, False
        self._round_wanted |= poll or self.passes.waits_since(self._round_began)
        if poll or (self._round_wanted and not self.is_storing()):
            self._look_at_inventory()
        self._divide()
        self._take_notes(now)
        self._set_problem(Symptom.NOVA_ERRORS, news.problem)
        self._set_problem(Symptom.FAILING_WRITES, self.saver.error)

        if self._fleet is not None and self._stored is not None:
            fresh, readable = (s not in self._problems for s in _UNREADABLE)
            deadline = self._settings.drain_deadline
            failed_drains = self._state.failed_drains(news, deadline, now) if self.planning.in_force else {}
            claims = self._rescues.observe(self._fleet, self._stored, news.landings, now)
            asked = self._state.maintenance.absences(self._settings, now), self._state.maintenance.pause_at(now)
            inputs = self._fleet, self._slots, self._handovers, fresh, readable, news, failed_drains, claims, asked
            if inputs != self._inputs:
                self._observation = None
                self._judge_due = self._write_due = True
            self._inputs = inputs
            if self._observation is None:
                freezes, planned = self.planning.observe(self._fleet, now)
                self._observation = Observation(self._fleet, freezes, fresh, planned, news, failed_drains, claims)
            if self._round is _Round.READ and readable:
                self._prepare_writes(self._observation, self._stored, now)
        if self._round is _Round.READ and self._batch is None:
            self._round = _Round.ENDED
        if self._round is _Round.ENDED:
            self.drifted = False
        # Nothing may be held or drained by a plan that does not know of a maintenance or a pause yet.
        self.drifted |= self.judgement is not None and self.planning.lags_behind_operator(self.judgement.plan)
        # Until its claim is stored, a spare with a rescued VM looks like one to drain.
        self.drifted |= self._observation is not None and bool(self._observation.claims.wanted)
        self._abort_pass_without_input()

    def follow_incidents(self) -> None:
        """Before `judge`, while the last report still says what was promised."""
        if Symptom.INVENTORY_UNREADABLE in self._problems:
            self.incidents.note_blindness()
        elif self._recalled and self._has_fleet:
            own = self._state.own_claims
            claims = [r for r in self._stored or () if r.phase is Phase.IN_USE and r.target not in own]
            sight = Sight(self._division.everything[0], claims, self.judgement, self._state.down_hosts)
            self.incidents.observe(sight, self._backends.clock())

    def judge(self) -> None:
        observation, in_force, since = self._observation, self.planning.in_force, self._unshown_plan_since
        if observation is None or observation.planned is None or in_force is None or self._stored is None:
            return
        if since is not None and (self._round_ended_since(since) or time.monotonic() - since > PLAN_SECONDS):
            self._unshown_plan_since, self._judge_due = None, True
        now, settled = self._backends.clock(), self._round is _Round.ENDED and self._unshown_plan_since is None
        plan, links = observation.planned
        self._set_problem(Symptom.SPARES_NOT_HELD, SPARES_NOT_HELD if links.answers.holds_spares is False else None)
        if judged := self._judge_due:
            if self.judgement is not None and self._record_due and observation.freezes:
                # In a frozen zone no verdict may get better than the one that was last shown.
                self._record(self.judgement, observation, now, settled=False)
            context = JudgeContext(
                enforced_by_cortex=self._backends.enforced_by_cortex,
                observing=self._backends.store is None,
                freezes=observation.freezes,
                previous=self._state.standings,
                drain_progress=observation.news.progress,
                now=now,
                slots=self._slots,
                warnings=self._warnings,
            )
            judged = self._reporter.report(observation.planned, self._stored, context, in_force.planned_at)
            self._judge_due, self._record_due = self._reporter.owes_whole_report, self._record_due or judged
        settled &= not self._judge_due
        if self.judgement is not None and (judged or (self._record_due and settled)):
            self._record(self.judgement, observation, now, settled=settled)
        is_shown = self._unshown_plan_since is None and not self._judge_due
        if (running := self.passes.running) and running.stage is Stage.PLANNED and is_shown:
            sizes = (len(links.hosts), "host"), (len(plan.partitions), "partition"), (len(plan.reservations), "spare")
            self.passes.complete("{}: {}, {}".format(*(counted(*size) for size in sizes)))

    def plan_if_needed(self) -> None:
        """Take the pass a step further, or else heal the plan if what it rests on has changed."""
        running, stage, fleet = self.passes.running, self._stage_reached(), self._fleet
        if self._round is not _Round.ENDED or fleet is None or self._stored is None:
            return
        self.planning.note_spares(self._stored)
        if running and stage is Stage.COLLECTED:
            self._division.pass_asks()
            self.planning.pass_asks(self._stored)
            self.passes.ask(running, fleet, self._stored)
        elif Worker.PLANNER not in self.jobs.busy and self._unshown_plan_since is None:
            stored, spent = [*self._stored, *self._reconciler.seeds], frozenset(self._reconciler.spent)
            if running and running.asked and stage is Stage.ASKED:
                running.stage = Stage.WORKING
                self._plan(self.planning.draft_for_pass(running.asked, fleet, stored, spent), running)
            elif not self._unreadable() and (draft := self.planning.draft_for_healing(fleet, stored, spent)):
                self._plan(draft, None)

    def write_if_needed(self) -> None:
        if (batch := self._batch) is not None:
            self._batch, self._round = None, _Round.UNDER_WAY
            self.jobs.start(Worker.STORE, batch.run, partial(self._on_written, batch))

    def save_if_needed(self) -> None:
        """Saves and rounds take turns, or a steady stream of events would keep the store from being read."""
        if not self.is_storing() and not (self._round_wanted and self._saved_since_round):
            self.saver.save_if_due()
            self._saved_since_round |= self.is_storing()

    def read_if_needed(self) -> None:
        """Begin the next round."""
        if self._round is _Round.ENDED:
            self._round = _Round.NONE
        if self._round is not _Round.NONE or not self._round_wanted or self.is_storing():
            return
        self._round, self._round_began, self._round_wanted = _Round.UNDER_WAY, time.monotonic(), False
        self._saved_since_round = False
        backends, now, running = self._backends, self._backends.clock(), self.passes.running
        if not self._recalled:
            self.jobs.start(Worker.STORE, partial(_recall, backends, self._division.shard.scope), self._on_recalled)
            return
        before_plan = running is not None and running.stage is Stage.ASKED
        if with_requests := before_plan or abs(now - self._requests_read_at) >= REQUESTS_SECONDS:
            self._requests_read_at = now
        self.jobs.start(Worker.STORE, partial(_read, backends, now, with_requests, self._listing), self._on_read)

    def start_pass(self) -> None:
        self.planning.pass_begins()
        self.passes.begin()

    # Observing.

    def _follow_clock(self, now: float) -> None:
        offset = self._backends.clock_offset()
        if abs(jump := offset - self._clock_offset) > CLOCK_JUMP_SECONDS:
            log.warning("The clock was set %s by %s.", "forward" if jump > 0 else "back", format_duration(abs(jump)))
            self._state.shift_timers(jump, now)
            self.incidents.shift_times(jump)
            self._clock_offset, self._inputs = offset, ()

    def _look_at_inventory(self) -> None:
        """If it cannot be read, the last fleet stands."""
        try:
            self._division.note_fleet(self._backends.inventory.snapshot())
        except SparehostError as error:
            self._set_problem(Symptom.INVENTORY_UNREADABLE, error)
        else:
            if Symptom.INVENTORY_UNREADABLE in self._problems:
                self.planning.note_inventory_back()
            self._set_problem(Symptom.INVENTORY_UNREADABLE, None)
            self._has_fleet = True
        self._inventory_seen_at = time.monotonic()

    def _divide(self) -> None:
        """Cut the cloud and the store down to this exporter's share."""
        if not self._has_fleet or self._listing is None:
            return
        self._fleet = self._division.fleet()
        if self._round is not _Round.READ or Symptom.STORE_UNREADABLE in self._problems:
            return
        stored, self._slots, self._handovers = self._division.share()
        # In observe mode the files stand in for the other controller's store.
        stored = stored or (self._fleet.reservations if self._backends.store is None else ())
        if stored != self._stored:
            if self._stored is not None:
                self._reconciler.note_drift(self._stored, stored, self._backends.clock())
                self.drifted = True
            self._judge_due = self._write_due = True
        self._stored = stored
        self._note_stray_holds()

    def _note_stray_holds(self) -> None:
        whole, listing = self._division.everything
        if self._holds_checked is None or self._holds_checked[0] is not whole or self._holds_checked[1] is not listing:
            observing = self._backends.store is None
            shown = listing if listing.reservations or not observing else Listing(whole.reservations)
            warnings = stray_holds(whole, shown, self._division.shard, None if observing else self._settings.hold)
            self._judge_due |= warnings != self._warnings
            self._holds_checked, self._warnings = (whole, listing), warnings

    def _take_notes(self, now: float) -> None:
        for note in self._backends.inbox.take_notes() if self._recalled else ():
            host = self._fleet.hosts.get(note.host) if self._fleet else None
            self.journal.note(now, note, host.zone if host else "", self._host_events.partition_of(note.host))
            self.saver.due = True

    def _set_problem(self, symptom: Symptom, cause: object) -> None:
        if cause is None:
            self._problems.pop(symptom, None)
            return
        if symptom not in self._problems:
            log.warning("%s: %s", symptom, cause)
        self._problems[symptom] = str(cause)

    # Judging.

    def _record(self, judgement: Judgement, observation: Observation, now: float, *, settled: bool) -> None:
        state, previous, hosts = self._state, self._state.standings, judgement.report.hosts
        frozen = {zone: freeze.detail for zone, freeze in observation.freezes.items()}
        self.journal.freeze_changes(now, state.frozen, frozen, "Its cause has ended.")
        self._host_events.record(now, judgement.report, frozen, settled=settled)
        state.frozen = frozen
        down = (name for name, verdict in hosts.items() if verdict.status is Status.DOWN and not verdict.landing)
        self.planning.note_stranded([n for n in down if state.standings.get(n) != previous.get(n)], judgement.links)
        self._record_due, self.saver.due = not settled, True

    # Planning.

    def _round_ended_since(self, moment: float) -> bool:
        """Whether a round that began after that moment has just ended."""
        return self._round is _Round.ENDED and self._round_began >= moment

    def _stage_reached(self) -> Stage | None:
        """That of the running pass, once the round that it waits for has ended."""
        running = self.passes.running
        return running.stage if running and self._round_ended_since(running.stage_began) else None

    def _unreadable(self) -> str | None:
        return next((self._problems[symptom] for symptom in _UNREADABLE if symptom in self._problems), None)

    def _abort_pass_without_input(self) -> None:
        stage, no_store = self._stage_reached(), self._problems.get(Symptom.STORE_UNREADABLE)
        if stage is Stage.COLLECTED and (error := self._unreadable()):
            self.passes.abort(error)
        elif stage is Stage.ASKED and (no_store or isinstance(self._requests, SparehostError)):
            self.passes.abort(no_store or str(self._requests))

    def _plan(self, draft: Draft, running: RunningPass | None) -> None:
        work = partial(draft.plan, self._backends, running.watch.timed if running else UNTIMED)
        self.jobs.start(Worker.PLANNER, work, partial(self._on_planned, draft, running))

    def _on_planned(self, draft: Draft, running: RunningPass | None, outcome: Future[Planned]) -> None:
        try:
            self.planning.enact(draft, outcome.result())
        except SparehostError as error:
            if running is None:
                raise
            self.passes.abort(str(error))
            return
        self._reconciler.spent -= draft.spent
        self._observation, self._unshown_plan_since = None, time.monotonic()
        self._write_due = self._round_wanted = True
        if self.judgement is None:
            self._judge_due = False  # The first report waits for the first writes.
        if running is not None:
            running.reach(Stage.PLANNED)
            self._division.pass_planned()

    # The store's replies.

    def _on_recalled(self, outcome: Future[_Recalled]) -> None:
        if recalled := self._read_result(outcome):
            self._start_from(*recalled)
            self._round, self._round_wanted, self._recalled = _Round.NONE, True, True

    def _on_read(self, outcome: Future[tuple[Listing, Requests | SparehostError | None]]) -> None:
        if (read := self._read_result(outcome)) is None:
            return
        listing, requests = read
        self._division.note_listing(listing)
        self._listing, self._requests = listing, requests or self._requests
        # If they cannot be read, the last ones stand, and the next pass says why.
        if isinstance(requests, Requests):
            self.planning.note_requests(requests)

    def _read_result(self, outcome: Future[_T]) -> _T | None:
        self._round, self._store_seen_at, error = _Round.READ, time.monotonic(), outcome.exception()
        self._set_problem(Symptom.STORE_UNREADABLE, error)
        return None if isinstance(error, SparehostError) else outcome.result()

    def _prepare_writes(self, observation: Observation, stored: Sequence[Reservation], now: float) -> None:
        counted_failures = self.saver.saved.counted_failures
        if not (self._write_due or self._reconciler.is_due(counted_failures, now)):
            return
        self._batch = self._reconciler.prepare(observation, stored, self._handovers, counted_failures, now)
        self._write_due = False
        if self._batch is None:
            self._note_stored(stored, observation)

    def _on_written(self, batch: WriteBatch, outcome: Future[None]) -> None:
        self._round = _Round.ENDED
        self._reconciler.absorb(batch, failed=outcome.exception() is not None)
        self._division.note_picked(batch.created)
        self._note_stored(tuple(batch.stored), batch.observation)
        outcome.result()

    def _note_stored(self, stored: Sequence[Reservation], observation: Observation) -> None:
        self._judge_due |= stored != self._stored
        self._stored, self.saver.due = stored, True
        self._state.note_drains(stored, observation.news, observation.freezes, self._backends.clock())
        if self.planning.in_force is not None:
            self._state.forget_released(self.planning.in_force.plan, stored)


def _recall(backends: Backends, scope: Scope) -> _Recalled:
    """A term starts from what is stored, because another process may have written meanwhile."""
    state = recall_in_scope(backends.state, scope, backends.inventory.snapshot)
    return state, load_events(backends.state), load_incidents(backends.state)


def _read(
    backends: Backends, now: float, with_requests: bool, before: Listing | None
) -> tuple[Listing, Requests | SparehostError | None]:
    listing = backends.source.listing()
    # `sparehost maintain` says why before it deletes or creates a reservation, and we must not undo that.
    if before is not None and before is not listing:
        with_requests |= [r.name for r in before.reservations] != [r.name for r in listing.reservations]
    try:
        return listing, read_requests(backends.state, now) if with_requests else None
    except SparehostError as error:
        return listing, error
