"""One unbroken spell as the leader: the plan in force, and everything that follows from it."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from sparehost.config.settings import Settings
from sparehost.control import memory
from sparehost.control.journal import Journal
from sparehost.control.outside import Contests, outside_changes
from sparehost.control.reconciler import Reconciler, Scene
from sparehost.control.wiring import Wiring
from sparehost.control.writer import Writer
from sparehost.errors import SparehostError, StoreError
from sparehost.model.fleet import Fleet
from sparehost.model.plan import Freeze, FreezeCause, Plan
from sparehost.model.reservation import Reservation
from sparehost.model.steps import StepTimer
from sparehost.planner.freeze import inventory_freezes
from sparehost.planner.links import Links
from sparehost.planner.plan import make_plan
from sparehost.report.report import Status
from sparehost.report.symptoms import Symptom
from sparehost.text import counted, listed
from sparehost.verdict.hosts import Circumstances, Standing
from sparehost.verdict.judge import Judgement, judge

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
TIMER_SECONDS = 1.0


class InForce(NamedTuple):
    plan: Plan
    links: Links
    """As of the pass."""
    planned_at: float


class Tenure:
    """Not thread-safe. It starts from what is stored, for another process may have written meanwhile."""

    def __init__(self, wiring: Wiring, settings: Settings) -> None:
        self._wiring = wiring
        self._settings = settings
        self._memory = memory.recall(wiring.state) or memory.Memory()
        self._saved_memory = msgspec.json.encode(self._memory)
        self._reconciler = Reconciler(self._memory, settings.grace_period)
        self._contests = Contests()
        self.journal = Journal(wiring.state)
        self.in_force: InForce | None = None
        self.judgement: Judgement | None = None
        self.troubles: Mapping[Symptom, str] = {}
        self._pass_wanted = True
        self._acceptance_seen = False

        self._fleet: Fleet | None = None
        self._stored: Sequence[Reservation] | None = None
        self._news = wiring.board.news
        self._links: Links | None = None
        self._freezes: Mapping[str, Freeze] = {}
        self._seeds: list[Reservation] | None = None
        self._handled: tuple[object, ...] = ()
        self._again_at: float | None = None

    def plan(self, links: Links, timed: StepTimer) -> Plan:
        """Put a new plan in force. Raises, and changes nothing, if the store cannot be read."""
        # Repair first, or a reservation deleted a moment ago would be planned away.
        self.reconcile()
        if self._stored is None or Symptom.STORE_UNREADABLE in self.troubles:
            raise StoreError(self.troubles.get(Symptom.STORE_UNREADABLE, "the store has not been read"))
        now, state, policy = self._wiring.clock(), self._wiring.state, self._settings.policy
        accepted = memory.accepted_zones(state, now).intersection(self._memory.frozen)
        links = self._caught_up(links, now, anyway=bool(accepted or self._reconciler.spent))
        history = self._memory.history(self._settings, links.fleet, now)
        history = msgspec.structs.replace(history, accepting=accepted, moving=self._wiring.board.news.moving)
        plan = make_plan(links, [*self._stored, *(self._seeds or ())], policy, history, timed)
        if accepted:
            state.save(memory.ACCEPT_KEY, None)
            rest = {zone: detail for zone, detail in self._memory.frozen.items() if zone not in accepted}
            self.journal.freeze_changes(now, self._memory.frozen, rest, "An operator accepted the fleet as it is.")
            self._memory.frozen = rest
        self._memory.note_pass(plan, policy, links.fleet, now, accepted)
        self.in_force, self._links = InForce(plan, links, now), links
        self._reconciler.spent.clear()
        self._freezes, self._handled = plan.freezes, ()
        self._pass_wanted = self._acceptance_seen = False
        return plan

    def reconcile(self) -> None:
        """Cheap while nothing has changed and no timer runs."""
        now, troubles = self._wiring.clock(), dict(self.troubles)
        before = self._stored
        self._read(troubles)
        noted = self._read_board(troubles, now)
        if self._fleet is not None and self._stored is not None:
            inputs = self._inputs(self._fleet, self._stored, troubles)
            due = self._again_at is not None and not self._again_at - RETRY_SECONDS <= now < self._again_at
            if Symptom.STORE_UNREADABLE in troubles:
                due = False
            if due or noted or inputs != self._handled:
                for change in outside_changes(self._stored if before is None else before, self._stored):
                    self.journal.outside_change(now, change)
                    self._contests.note(change, now)
                self._round(self._fleet, self._stored, now, troubles)
        for symptom in troubles.keys() - self.troubles.keys():
            log.warning("%s: %s", symptom, troubles[symptom])
        self.troubles = troubles

    def wants_pass(self) -> bool:
        """True once for each cause, so that a failing scheduler is not asked without pause."""
        wanted, self._pass_wanted = self._pass_wanted, False
        if self._freezes and not self._acceptance_seen:
            with contextlib.suppress(SparehostError):
                self._acceptance_seen = bool(
                    memory.accepted_zones(self._wiring.state, self._wiring.clock()) & self._freezes.keys()
                )
            wanted |= self._acceptance_seen
        return wanted

    def _caught_up(self, links: Links, now: float, *, anyway: bool) -> Links:
        """Asking takes time. If something grave has happened meanwhile, plan on the fleet as it is now."""
        fleet = self._fleet
        if fleet is None or fleet is links.fleet:
            return links
        if not anyway and not inventory_freezes(fleet, self._memory.history(self._settings, fleet, now)):
            return links
        return Links(fleet, self._wiring.scheduler.carry_over(links.answers, fleet))

    def _inputs(
        self, fleet: Fleet, stored: Sequence[Reservation], troubles: Mapping[Symptom, str]
    ) -> tuple[object, ...]:
        unreadable = Symptom.INVENTORY_UNREADABLE in troubles, Symptom.STORE_UNREADABLE in troubles
        return fleet, stored, self._wiring.source.slots(), unreadable, self._news

    def _read_board(self, troubles: dict[Symptom, str], now: float) -> bool:
        """Returns whether there are new events to save."""
        self._news, notes = self._wiring.board.news, list(self._wiring.board.take_notes())
        troubles.pop(Symptom.NOVA_ERRORS, None)
        if self._news.trouble:
            troubles[Symptom.NOVA_ERRORS] = self._news.trouble
        for note in notes:
            host = self._fleet.hosts.get(note.host) if self._fleet else None
            self.journal.note(now, note, host.zone if host else "")
        return bool(notes)

    def _read(self, troubles: dict[Symptom, str]) -> None:
        """What cannot be read keeps its last value."""
        try:
            self._fleet = self._wiring.inventory.snapshot()
            if troubles.pop(Symptom.INVENTORY_UNREADABLE, None) and self.in_force is None:
                self._pass_wanted = True
        except SparehostError as error:
            troubles[Symptom.INVENTORY_UNREADABLE] = str(error)
        try:
            stored = tuple(self._wiring.source.reservations())
            troubles.pop(Symptom.STORE_UNREADABLE, None)
        except SparehostError as error:
            troubles[Symptom.STORE_UNREADABLE] = str(error)
        else:
            # In observe mode the files stand in for the other controller's store.
            recorded = self._fleet.reservations if self._fleet and self._wiring.store is None else ()
            self._stored = stored or recorded

    def _round(self, fleet: Fleet, stored: Sequence[Reservation], now: float, troubles: dict[Symptom, str]) -> None:
        fresh = Symptom.INVENTORY_UNREADABLE not in troubles
        scene = self._scene(fleet, now, fresh=fresh)
        self._memory.note_failed_drains(stored, now)
        troubles.pop(Symptom.FAILING_WRITES, None)
        self._again_at = None
        if Symptom.STORE_UNREADABLE not in troubles:
            stored = self._stored = self._write(scene, stored, now, troubles)
        if self.in_force is not None:
            self._memory.forget_released(self.in_force.plan, stored)
        if (self._memory.idle_since or Symptom.CONTESTED in troubles) and self._again_at is None:
            self._again_at = now + TIMER_SECONDS

        handled = self._inputs(fleet, stored, troubles)
        if handled != self._handled:
            self._judge(scene, stored, now)
        self._handled = handled
        try:
            self._save()
        except SparehostError as error:
            troubles.setdefault(Symptom.FAILING_WRITES, f"cannot save the exporter's state: {error}")
        if Symptom.FAILING_WRITES in troubles:
            self._again_at = now + RETRY_SECONDS

    def _scene(self, fleet: Fleet, now: float, *, fresh: bool) -> Scene:
        freezes = inventory_freezes(fleet, self._memory.history(self._settings, fleet, now))
        if self.in_force is None:
            return Scene(fleet, freezes, fresh, None, {})
        plan, asked, _ = self.in_force
        freezes = {z: f for z, f in plan.freezes.items() if f.cause is FreezeCause.COVER_LOST} | freezes
        self._pass_wanted |= bool(self._freezes.keys() - freezes.keys())
        self._freezes = freezes
        if self._links is None or self._links.fleet is not fleet:
            self._links = Links(fleet, self._wiring.scheduler.carry_over(asked.answers, fleet))
        return Scene(fleet, freezes, fresh, (plan, self._links), self._news.failed)

    def _write(
        self, scene: Scene, stored: Sequence[Reservation], now: float, troubles: dict[Symptom, str]
    ) -> Sequence[Reservation]:
        """Returns what the store holds afterwards."""
        if self._wiring.store is None:
            return stored
        foreign = [reservation.name for reservation in stored if not reservation.owned]
        if foreign and not self._settings.adopt:
            troubles[Symptom.FOREIGN_RESERVATIONS] = (
                f"sparehost writes no reservation, for it does not own {counted(len(foreign), 'reservation')} "
                f"({listed(foreign)}). Stop the other controller, then restart with --adopt."
            )
            return stored
        troubles.pop(Symptom.FOREIGN_RESERVATIONS, None)
        writer = Writer(self._wiring.store, stored, self.journal, self._wiring.metrics, now)
        troubles.pop(Symptom.CONTESTED, None)
        if contested := self._contests.contested(now):
            troubles[Symptom.CONTESTED] = (
                f"Another writer keeps changing {listed(contested)}. sparehost does not fight it."
            )
            writer.phase_only = self._contests.paused(now)
            writer.hands_off = writer.phase_only & self._contests.over_phase
        self._seed(scene.fleet, writer)
        spent = len(self._reconciler.spent)
        self._reconciler.reconcile(scene, writer)
        self._pass_wanted |= len(self._reconciler.spent) > spent
        if writer.error:
            troubles[Symptom.FAILING_WRITES] = writer.error
        if writer.unfinished:
            self._again_at = now
        return tuple(writer.stored)

    def _seed(self, fleet: Fleet, writer: Writer) -> None:
        """The files' reservations go into a store that is empty and has never seen a pass."""
        if self._seeds is None:
            self._seeds = [] if writer.current or self._memory.spare_count else list(fleet.reservations)
        self._seeds = [
            seed
            for seed in self._seeds
            if seed.name not in writer.current
            and not writer.create(msgspec.structs.replace(seed, since=writer.now), "The fleet's files record it.")
        ]

    def _judge(self, scene: Scene, stored: Sequence[Reservation], now: float) -> None:
        if self.in_force is None or scene.planned is None:
            return
        plan, links = scene.planned
        circumstances = Circumstances(
            held=self._wiring.held,
            observing=self._wiring.store is None,
            freezes=scene.freezes,
            previous=self._memory.standings,
            drain_progress=self._news.progress,
            now=now,
            slots=self._wiring.source.slots(),
        )
        self.judgement = judge(links, plan, stored, circumstances, self.in_force.planned_at)
        report, frozen = (
            self.judgement.report,
            {zone: freeze.detail for zone, freeze in scene.freezes.items()},
        )
        self.journal.freeze_changes(now, self._memory.frozen, frozen, "Its cause has ended.")
        self.journal.verdict_changes(now, self._memory.standings, report)
        # The plan may have a spare for a down host that no stored reservation lists yet.
        self._pass_wanted |= (
            any(
                verdict.status is Status.DOWN and not verdict.landing and verdict.since == now
                for verdict in report.hosts.values()
            )
            and links is not self.in_force.links
        )
        standings = {name: Standing(v.status, v.reason, v.since or now) for name, v in report.hosts.items()}
        self._memory.standings, self._memory.frozen = standings, frozen

    def _save(self) -> None:
        if (encoded := msgspec.json.encode(self._memory)) != self._saved_memory:
            self._memory.save(self._wiring.state)
            self._saved_memory = encoded
        self.journal.save()
