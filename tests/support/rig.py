"""The real controller, planner and SQLite store in this process, with a clock and a fleet that tests set."""

from contextlib import closing

from msgspec.structs import replace

from sparehost.backends.sqlite.store import SQLiteStore
from sparehost.config.settings import Settings
from sparehost.control.backends import Backends
from sparehost.control.controller import Controller
from sparehost.control.jobs import Worker
from sparehost.control.requests import Desk, Terms
from sparehost.control.term import REQUESTS_SECONDS
from sparehost.control.threads import run_until_idle
from sparehost.errors import InputError, SchedulerError, StoreError
from sparehost.fit.builtin import BuiltinScheduler
from sparehost.fit.carry_over import carry_over
from sparehost.model.reservation import Phase
from sparehost.ports.inbox import DrainNews
from sparehost.ports.store import SoleWriter
from sparehost.report.activity import Mode
from sparehost.text import timestamp
from tests.support.fleets import as_fleet, reserved
from tests.support.planning import as_json
from tests.support.processes import Metrics


class _Inventory:
    name = "test"
    fleet = None

    def snapshot(self, *, afresh=False):
        if self.fleet is None:
            raise InputError("the inventory is broken")
        return self.fleet


class _Scheduler(BuiltinScheduler):
    broken = False

    def ask(self, fleet, progress=None):
        if self.broken:
            raise SchedulerError("the scheduler is broken")
        return super().ask(fleet)


class CortexLike(_Scheduler):
    """Answers by the built-in rules, but as with Cortex, only a pass gets new answers."""

    name = "cortex"

    def ask(self, fleet, progress=None):
        return replace(super().ask(fleet), scheduler=self.name, caveats={})

    def carry_over(self, answers, fleet):
        return carry_over(answers, fleet)


class _Store(SQLiteStore):
    """Records each write, and refuses those named in `refused`."""

    def __init__(self, folder):
        super().__init__(folder)
        self.writes = []
        self.refused = set()
        self.before_write = lambda op, reservation: None

    def _connect(self, *, check):
        db = super()._connect(check=check)
        db.execute("PRAGMA synchronous = OFF")
        return db

    def _attempt(self, op, subject, write, *arguments):
        if op in self.refused or (op, subject) in self.refused:
            raise StoreError("the disk is full")
        if op != "save":
            self.before_write(op, *arguments)
        result = write(*arguments)
        self.writes.append((op, subject))
        return result

    def create(self, reservation):
        return self._attempt("create", reservation.target, super().create, reservation)

    def update(self, reservation):
        return self._attempt("update", reservation.target, super().update, reservation)

    def delete(self, reservation):
        return self._attempt("delete", reservation.target, super().delete, reservation)

    def save(self, key, value):
        return self._attempt("save", key, super().save, key, value)


class Rig:
    def __init__(self, folder, document, scheduler=None, **settings):
        self.folder = folder
        self.now, self.clock_offset = 1_800_000_000.0, 0.0
        self.inventory, self.scheduler, self.store = _Inventory(), scheduler or _Scheduler(), _Store(folder)
        self.leadership, self.slow = SoleWriter(), set()
        self.document = document
        self.inventory.fleet = as_fleet(document)
        self.restart(**settings)

    def restart(self, **settings):
        self.settings = Settings(**settings)
        writable = self.store if self.settings.mode is Mode.RESERVE else None
        backends = self.backends = Backends(
            self.inventory,
            self.scheduler,
            self.store,
            writable,
            self.store,
            self.leadership,
            clock=lambda: self.now,
            clock_offset=lambda: self.clock_offset,
        )
        self.inbox = backends.inbox
        self.controller = Controller(backends, self.settings)

    def change(self, document):
        """The reconciler sees the new fleet. No pass runs."""
        self.document, self.inventory.fleet = document, as_fleet(document)
        self.poll()

    def poll(self):
        """One look at the fleet and the store, and all that follows from it. The jobs of `slow` workers wait."""
        run_until_idle(self.controller, set(Worker) - self.slow)

    def run_pass(self):
        """None if the pass has not ended, or was dropped."""
        before = self.controller.view.passes
        self.controller.start_pass()
        self.poll()
        passes = self.controller.view.passes
        if passes is before or not passes:
            return None
        assert "internal error" not in (passes[-1].error or ""), passes[-1].error
        return passes[-1]

    def during_next_pass(self, action):
        """Runs between the pass's snapshot and its plan."""

        def ask_slowly(fleet):
            del self.scheduler.ask
            action()
            return self.scheduler.ask(fleet)

        self.scheduler.ask = ask_slowly

    def advance(self, seconds):
        self.now += seconds
        self.poll()

    def set_clock(self, by):
        """No time passes."""
        self.clock_offset += by
        self.advance(by)

    def tamper(self, target, **changes):
        """Edit a reservation from outside, or with no changes delete it."""
        with closing(_Store(self.folder)) as other:
            reservation = next(r for r in other.reservations() if r.target == target)
            other.update(replace(reservation, **changes)) if changes else other.delete(reservation)

    def claim(self, spare, source):
        self.tamper(spare, phase=Phase.IN_USE, claimed_by=source)
        self.poll()

    def book(self, partition, count=1, *, starts_in=0, lasts=8 * 3600):
        terms = Terms(str(count), timestamp(self.now + starts_in), None, f"{lasts}s")
        booking = Desk(self.store, "the test", self.now).book(partition, terms)
        self.advance(REQUESTS_SECONDS)
        return booking.id

    def cancel(self, booking):
        Desk(self.store, "the test", self.now).cancel(booking)
        self.advance(REQUESTS_SECONDS)

    def drain_news(self, **news):
        """What the thread that talks to Nova would say."""
        self.inbox.news = DrainNews(**news)
        self.poll()

    @property
    def bookings(self):
        return Desk(self.store, "the test", self.now).bookings()

    @property
    def sources(self):
        return {r.target: list(r.sources) for r in self.store.reservations()}

    @property
    def phases(self):
        return {r.target: r.phase for r in self.store.reservations()}

    @property
    def stored(self):
        return [reserved(r.target, r.sources, r.phase, sourceHost=r.claimed_by) for r in self.store.reservations()]

    @property
    def report(self):
        return as_json(self.controller.view.judgement.report)

    @property
    def symptoms(self):
        return {problem.symptom for problem in self.controller.status(self.controller.view).problems}

    @property
    def events(self):
        """One pair for each host of an event."""
        events = self.controller.view.events
        return [(host, event.change) for event in events for host in event.hosts or [event.host or event.zone]]

    @property
    def incidents(self):
        """The open ones first, and then the newest first."""
        return self.controller.view.incidents.incidents

    def verdict(self, host):
        verdict = self.report["hosts"][host]
        return verdict["status"], verdict["reason"]

    def metrics(self):
        return Metrics(self.controller.metrics().decode())
