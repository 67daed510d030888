"""Prepares each batch of writes, and remembers from one round to the next what the batches need.

Drift is a change to our reservations that someone else made. The next batch undoes it. If the same reservation drifts
again and again, a second controller is running, and undoing every change would only make the two take turns.
"""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.config.settings import Settings
from sparehost.control.backends import Backends
from sparehost.control.journal import Journal
from sparehost.control.shards import Handovers
from sparehost.control.state import ControllerState
from sparehost.control.write_batch import Observation, Write, WriteBatch
from sparehost.model.lifecycle import claim_is_idle
from sparehost.model.reservation import Phase, Reservation
from sparehost.report.symptoms import Symptom
from sparehost.text import counted, listed

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
TIMER_SECONDS = 1.0

SAME_CHANGES = 5
ANY_CHANGES = 10
WINDOW_SECONDS = 3600
"""This many changes to one reservation in this time are a controller's work, and not a person's."""
PAUSE_SECONDS = 600
"""Then we repair it only this long after the last change, to find out whether the other has gone."""
QUIET_SECONDS = 1800


class Drift(NamedTuple):
    before: Reservation | None
    after: Reservation | None

    @property
    def reservation(self) -> Reservation:
        reservation = self.after or self.before
        assert reservation is not None
        return reservation

    @property
    def is_evacuation(self) -> bool:
        """Claiming and completing are rightly done by others."""
        return self.reservation.phase is Phase.IN_USE


def _find_drift(written: Sequence[Reservation], read: Sequence[Reservation]) -> Iterator[Drift]:
    """What happened to the store between our last write and this read."""
    before, after = ({r.name: replace(r, version="", since=None) for r in side} for side in (written, read))
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name) and not (name in after and after[name].leaving):
            yield Drift(before.get(name), after.get(name))


class WriteConflicts:
    def __init__(self) -> None:
        self._recent: dict[str, list[tuple[float, Reservation | None]]] = {}
        self._last_change: dict[str, float] = {}
        """For the contested reservations only."""
        self.over_phase: set[str] = set()
        """Those whose phase the other writer has set."""

    def note(self, change: Drift, now: float) -> None:
        if change.is_evacuation:
            return
        name = change.reservation.name
        recent = [entry for entry in self._recent.get(name, ()) if now - entry[0] < WINDOW_SECONDS]
        recent = self._recent[name] = [*recent[1 - ANY_CHANGES :], (now, change.after)]
        same = sum(after == change.after for _, after in recent)
        if same >= SAME_CHANGES or len(recent) >= ANY_CHANGES or name in self._last_change:
            self._last_change[name] = now
            if change.before and change.after and change.before.phase is not change.after.phase:
                self.over_phase.add(name)

    def contested(self, now: float) -> list[str]:
        for name in [name for name, last in self._last_change.items() if now - last >= QUIET_SECONDS]:
            del self._last_change[name]
            self._recent.pop(name, None)
            self.over_phase.discard(name)
        self._recent = {name: own for name, own in self._recent.items() if now - own[-1][0] < WINDOW_SECONDS}
        return sorted(self._last_change)

    def paused(self, now: float) -> set[str]:
        return {name for name, last in self._last_change.items() if now - last < PAUSE_SECONDS}


class Reconciler:
    def __init__(self, backends: Backends, settings: Settings, state: ControllerState, journal: Journal) -> None:
        self._backends = backends
        self._settings = settings
        self._state = state
        self._journal = journal
        self._conflicts = WriteConflicts()
        self._claims: dict[str, Reservation] = {}
        """As last seen, so that one that is deleted can be put back."""
        self._seeded = False
        self._counted_failures: Collection[str] = ()
        self._rest = 0.0, math.inf
        """From when, and for how many seconds, nothing is to be written unless something changes."""
        self.seeds: list[Reservation] = []
        """The files' reservations that are still to be stored."""
        self.spent: set[str] = set()
        """Reservations that have been used or have broken since the plan was made, which it must not bring back."""
        self.problems: dict[Symptom, str] = {}

    def is_due(self, counted_failures: Collection[str], now: float) -> bool:
        """A failed drain's reservation can go once the saved state has counted it."""
        since, seconds = self._rest
        return abs(now - since) >= seconds or counted_failures != self._counted_failures

    def note_drift(self, written: Sequence[Reservation], read: Sequence[Reservation], now: float) -> None:
        by_maintenance = {
            key: absence.host
            for absence in self._state.maintenance.absences(self._settings, now)
            for key in ((absence.lent, "deleted"), (absence.host, "created" if absence.returning else "deleted"))
        }
        changes = []
        for drift in _find_drift(written, read):
            (old, new), change, cause, phase = drift, "edited", "This was done outside sparehost.", None
            if old is None or new is None:
                change = "deleted" if new is None else "created"
            elif old.phase is not new.phase:
                change, phase = f"{old.phase} → {new.phase}", new.phase
                cause = f"Claimed for {new.claimed_by}." if new.claimed_by else cause
            if host := by_maintenance.get((drift.reservation.target, change)):
                cause = f"This is for the maintenance of {host}."
            else:
                self._conflicts.note(drift, now)
            changes.append(Write(drift.reservation, change, cause, phase, created=old is None))
        self._journal.reservations(now, changes)

    def prepare(
        self,
        observation: Observation,
        stored: Sequence[Reservation],
        handovers: Handovers,
        counted_failures: Collection[str],
        now: float,
    ) -> WriteBatch | None:
        """None if this exporter must not write."""
        store, self._rest, self._counted_failures = self._backends.store, (now, math.inf), counted_failures
        if store is None:
            return None
        if not self._settings.adopt and (foreign := [r.name for r in stored if not r.owned]):
            message = (
                f"sparehost writes no reservation, because another controller owns "
                f"{counted(len(foreign), 'reservation')} ({listed(foreign)}). "
                "Stop the other controller, then restart with --adopt."
            )
            self._set_problems({Symptom.FOREIGN_RESERVATIONS: message})
            return None
        # The files' reservations go only into a store that is empty and has never seen a pass.
        if not (self._seeded or stored or self._state.spare_count):
            self.seeds = list(observation.fleet.reservations)
        self._seeded = True

        paused = self._conflicts.paused(now)
        return WriteBatch(
            store=store,
            metrics=self._backends.metrics,
            now=now,
            observation=observation,
            handovers=handovers,
            current={reservation.name: reservation for reservation in stored},
            seeds=list(self.seeds),
            claims=dict(self._claims),
            spent=frozenset(self.spent),
            expired=self._expired_claims(observation, stored, now),
            counted_failures=counted_failures,
            # Some freezes show only in a plan, so until there is one the remembered ones stand.
            frozen={*observation.freezes, *(() if observation.planned else self._state.frozen)},
            hands_off=self._conflicts.over_phase & paused,
            phase_only=paused,
            maintenance=self._state.maintenance.absences(self._settings, now),
            paused=self._state.maintenance.pause_at(now) is not None,
            enforced_by_cortex=self._backends.enforced_by_cortex,
        )

    def absorb(self, batch: WriteBatch, *, failed: bool) -> None:
        """Take in what a batch has done."""
        self._journal.reservations(batch.now, batch.written)
        self.seeds = batch.seeds
        self.spent |= batch.newly_spent
        self._claims = {name: claim for name, claim in batch.claims.items() if name not in batch.current}
        self._claims |= {name: r for name, r in batch.current.items() if r.phase is Phase.IN_USE}

        problems = {Symptom.FAILING_WRITES: batch.error} if batch.error else {}
        if contested := self._conflicts.contested(batch.now):
            message = f"Another writer keeps changing {listed(contested)}, so sparehost has stopped undoing that."
            problems[Symptom.CONTESTED] = message
        self._set_problems(problems)
        if batch.error or failed:
            self._rest = batch.now, RETRY_SECONDS
        elif batch.unfinished:
            self._rest = batch.now, 0
        elif contested or self._state.idle_since:
            self._rest = batch.now, TIMER_SECONDS

    def _expired_claims(self, observation: Observation, stored: Sequence[Reservation], now: float) -> set[str]:
        """The grace period of a claim runs while its source is empty or up."""
        if observation.planned is None:
            return set()
        idle_since = self._state.idle_since = {
            r.name: self._state.idle_since.get(r.name, now)
            for r in stored
            if r.phase is Phase.IN_USE and claim_is_idle(r, observation.fleet) and not observation.has_vanished(r.zone)
        }
        return {name for name, since in idle_since.items() if now - since >= self._settings.grace_period}

    def _set_problems(self, problems: dict[Symptom, str]) -> None:
        for symptom in problems.keys() - self.problems.keys():
            log.warning("%s: %s", symptom, problems[symptom])
        self.problems = problems
