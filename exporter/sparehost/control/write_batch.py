"""One round of writes, which brings the store into line with the hosts and with the plan in force.

A batch runs on the store's thread. It has its own copy of all that it needs, and it notes what it has written, for
the controller's thread to take in afterwards. Each write is conditional, and one that fails stops no other.
"""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.control.rescues import DueClaims
from sparehost.control.shards import Handovers
from sparehost.errors import ConflictError, SparehostError, StoreError
from sparehost.fit.links import Links
from sparehost.metrics.counters import Counters
from sparehost.model.fleet import Fleet
from sparehost.model.lifecycle import claim_has_ended, claim_is_idle, in_due_phase
from sparehost.model.maintenance import Absence
from sparehost.model.plan import Freeze, FreezeCause, Plan
from sparehost.model.reservation import Breakage, Phase, Reservation
from sparehost.planner.matching import written_off
from sparehost.ports.inbox import DrainNews
from sparehost.ports.store import ReservationStore, SharedStore
from sparehost.text import counted, listed
from sparehost.verdict.cover import Cover

log = logging.getLogger(__name__)

ROUND_SECONDS = 2.0
"""A long list of writes is spread over several rounds, so that none goes by an old fleet."""

_PHASE_CAUSES = {
    Phase.ACTIVE: "The host is up and empty.",
    Phase.DESIGNATED: "The host runs VMs.",
    Breakage.HOST_DOWN: "The host is down.",
    Breakage.HOST_DISABLED: "The host is disabled or excluded.",
    Breakage.HOST_GONE: "The host is not in the inventory.",
}


class Observation(NamedTuple):
    """What the controller knows of the cloud at one moment."""

    fleet: Fleet
    freezes: Mapping[str, Freeze]
    fresh: bool
    """False if the inventory cannot be read, so that `fleet` may be out of date."""
    planned: tuple[Plan, Links] | None
    """None until this term has had a good pass."""
    news: DrainNews
    failed_drains: Mapping[str, str]
    claims: DueClaims

    def has_vanished(self, zone: str) -> bool:
        """Where VMs have vanished, a host that looks empty may not be."""
        return zone in self.freezes and self.freezes[zone].cause is FreezeCause.VANISHED


class Write(NamedTuple):
    """One that succeeded, with the words for its event."""

    reservation: Reservation
    change: str
    cause: str
    phase: Phase | None = None
    """The phase that it moved the reservation to, if it did."""
    created: bool = False


@dataclass(kw_only=True)
class WriteBatch:
    store: ReservationStore
    metrics: Counters
    now: float
    observation: Observation
    handovers: Handovers
    current: dict[str, Reservation]
    """What the store has, by name."""
    seeds: list[Reservation]
    claims: dict[str, Reservation]
    spent: Set[str]
    expired: Set[str]
    """The claims whose grace period is over."""
    counted_failures: Collection[str]
    """The failed drains that the saved state knows. Until then the reservation is their only record."""
    frozen: Collection[str]
    hands_off: set[str]
    """Reservations not to write in this round: the contested, and those whose write has failed."""
    phase_only: Set[str]
    """Contested ones whose phase is still ours to keep true."""
    maintenance: Sequence[Absence] = ()
    """It may be newer than the plan."""
    paused: bool = False
    enforced_by_cortex: bool = False

    def __post_init__(self) -> None:
        self._overlaps = dict(self.handovers.overlaps)
        self._lent = {absence.lent: absence.host for absence in self.maintenance if absence.lent}
        self._returning = {absence.host for absence in self.maintenance if absence.returning}
        """The inventory may still show these as disabled, or with their VMs."""
        self._deadline: float | None = None
        self.written: list[Write] = []
        self.created: list[str] = []
        self.newly_spent: set[str] = set()
        self.error: str | None = None
        self.unfinished = False
        """Some writes must be tried again after a fresh read."""

    @property
    def stored(self) -> list[Reservation]:
        return [self.current[name] for name in sorted(self.current)]

    def run(self) -> None:
        """Bad news first, then new cover, and only then anything that takes cover away."""
        self._take_over()
        self._seed()
        self._claim()
        self._lend()
        self._follow_hosts()
        self._restore_claims()
        if self.observation.planned is not None:
            plan, links = self.observation.planned
            self._end_claims()
            short = self._create_planned(plan)
            # Two spares that swap sources must both gain before either loses.
            if self._update_planned(plan, links):
                self._update_planned(plan, links)
            if self.observation.fresh:
                self._prune(plan, links, short)
        self._hand_over()

    def _take_over(self) -> None:
        for name in sorted(self.handovers.arriving.intersection(self.current)):
            if self._attempt("update", name, partial(self._assign, self.current[name], self.handovers.shard)):
                self._overlaps.pop(name, None)
                log.info("Took over %s.", name)

    def _hand_over(self) -> None:
        for stored, due in self.handovers.leaving:
            # Until it is given away, nobody else can say that it is no longer ready.
            if stored.phase is Phase.ACTIVE and due.phase is not Phase.ACTIVE:
                self._attempt("update", stored.name, partial(self.store.update, replace(due, since=self.now)))
            # The freezes must come from a current fleet, which the host has already left.
            elif (
                self.observation.fresh
                and stored.target not in self.observation.fleet.hosts
                and stored.zone not in self.frozen
                and self._attempt("update", stored.name, partial(self._assign, stored, ""))
            ):
                log.warning("%s is outside the scope, and stays reserved for another shard to take.", stored.target)

    def _seed(self) -> None:
        self.seeds = [
            seed
            for seed in self.seeds
            if seed.name not in self.current
            and not self._create(replace(seed, since=self.now), "The fleet's files record it.")
        ]

    def _claim(self) -> None:
        """Before the phases follow the hosts, or a spare with a rescued VM would count as one to drain."""
        wanted, unused = self.observation.claims
        for stored in self.stored:
            if stored.phase is not Phase.IN_USE and (claim := wanted.get(stored.target)):
                claimed = replace(stored, phase=Phase.IN_USE, breakage=None, claimed_by=claim.source, since=self.now)
                self._update(claimed, f"{stored.phase} → {Phase.IN_USE}", claim.cause)
            elif (
                stored.phase is Phase.IN_USE
                and stored.target in unused
                and not self.observation.has_vanished(stored.zone)
            ):
                due = self._due(replace(stored, phase=Phase.DESIGNATED, claimed_by=None, since=None))
                cause = f"{stored.claimed_by} no longer needs it, and none of its VMs has come."
                self._update(due, f"{stored.phase} → {due.phase}", cause)

    def _lend(self) -> None:
        """The command deletes the reservation itself, unless it was interrupted or we were just creating it."""
        for stored in self.stored if self._lent else ():
            if stored.target in self._lent and stored.phase is not Phase.IN_USE:
                self._delete(stored, f"This is for the maintenance of {self._lent[stored.target]}.")

    def _due(self, reservation: Reservation) -> Reservation:
        due = in_due_phase(reservation, self.observation.fleet)
        if due.phase is Phase.ACTIVE and self.observation.has_vanished(due.zone):
            due = reservation
        # Coming back from maintenance is no breakage. But Cortex, unlike our verdicts, believes an active reservation.
        is_believed = self.enforced_by_cortex and reservation.phase is Phase.ACTIVE
        if due.breakage is Breakage.HOST_DISABLED and due.target in self._returning and not is_believed:
            due = reservation
        return due if due.since is not None else replace(due, since=self.now)

    def _follow_hosts(self) -> None:
        for stored in sorted(self.stored, key=lambda reservation: reservation.phase is not Phase.ACTIVE):
            due = self._due(stored)
            if due.phase is Phase.DESIGNATED and stored.target in self.observation.failed_drains:
                broken = replace(due, phase=Phase.BROKEN, breakage=Breakage.DRAIN_FAILED, since=self.now)
                if self._update(broken, f"{stored.phase} → broken", self.observation.failed_drains[stored.target]):
                    self.newly_spent.add(stored.name)
            elif (due.phase, due.breakage) != (stored.phase, stored.breakage):
                self._update(due, f"{stored.phase} → {due.phase}", _PHASE_CAUSES[due.breakage or due.phase])
            elif not stored.owned:
                self._update(due, "adopted", "The exporter runs with --adopt.")
            elif not stored.intact:
                cause = "A claimed spare is not active." if due.phase is Phase.IN_USE else "It had been edited."
                self._update(due, "updated", cause)

    def _restore_claims(self) -> None:
        """Losing a claim in mid-evacuation would scatter the rest of the VMs."""
        for name, claim in list(self.claims.items()):
            if name in self.current:
                continue
            if (
                claim.claimed_by is None
                or claim_has_ended(claim, self.observation.fleet)
                or claim_is_idle(claim, self.observation.fleet)
            ):
                del self.claims[name]
                self.newly_spent.add(name)
            else:
                self._create(claim, f"It was deleted while {claim.claimed_by} still needs it.")

    def _end_claims(self) -> None:
        for claim in (reservation for reservation in self.stored if reservation.phase is Phase.IN_USE):
            if not self.observation.fresh or (self.observation.has_vanished(claim.zone) and not claim.completed):
                continue
            if claim_has_ended(claim, self.observation.fleet):
                cause = "The evacuation is marked completed." if claim.completed else "The spare is down or gone."
            elif claim.name in self.expired:
                cause = f"{claim.claimed_by} has been up or evacuated for the grace period."
            else:
                continue
            if self._delete(claim, cause):
                self.claims.pop(claim.name, None)
                self.newly_spent.add(claim.name)

    def _create_planned(self, plan: Plan) -> set[str]:
        """Returns the partitions that are still short of a spare."""
        short = set()
        for planned in plan.reservations:
            if any(planned.name in names for names in (self.current, self.spent, self.newly_spent, self.claims)):
                continue
            # Cortex keeps VMs off every reserved host, so with Cortex a new reservation is a new hold.
            is_paused = self.paused and self.enforced_by_cortex and not planned.outside_partitions
            if planned.target in self._lent or is_paused:
                short.add(planned.partition)
                continue
            due = self._due(replace(planned, since=None))
            cause = f"The plan reserves it for {counted(len(planned.sources), 'host')}."
            if due.phase in (Phase.DESIGNATED, Phase.ACTIVE) and not self._create(due, cause):
                short.add(planned.partition)
        return short

    def _update_planned(self, plan: Plan, links: Links) -> bool:
        """Returns whether any source had to be kept beyond the plan."""
        guard, kept = None, False
        for planned in plan.reservations:
            stored = self.current.get(planned.name)
            if stored is None or Phase.IN_USE in (stored.phase, planned.phase) or _spec(stored) == _spec(planned):
                continue
            sources = planned.sources
            if stored.target == planned.target and not set(stored.sources) <= set(sources):
                guard = guard or MakeBeforeBreak(links, plan, self.stored, self.handovers.dependents)
                sources = tuple(sorted({*sources, *guard.dependents(stored)}))
                kept |= sources != planned.sources
            wanted = replace(
                planned,
                sources=sources,
                phase=stored.phase,
                breakage=stored.breakage,
                since=stored.since,
                version=stored.version,
            )
            if _spec(wanted) != _spec(stored):
                self._update(self._due(wanted), "updated", _difference(stored, wanted))
        return kept

    def _prune(self, plan: Plan, links: Links, short: set[str]) -> None:
        planned = {reservation.name for reservation in plan.reservations}
        unwanted = [
            stored
            for stored in self.stored
            if stored.name not in planned
            and stored.phase is not Phase.IN_USE
            and stored.zone not in self.observation.freezes
            and stored.zone not in plan.freezes
            and stored.partition not in short
            and stored.target not in self._returning
            and (stored.breakage is not Breakage.DRAIN_FAILED or stored.name in self.counted_failures)
        ]
        if not unwanted or self.unfinished:
            return
        guard = MakeBeforeBreak(links, plan, self.stored, self.handovers.dependents)
        for stored in sorted(unwanted, key=lambda reservation: reservation.phase is not Phase.BROKEN):
            if stored.phase is Phase.BROKEN:
                self._delete(stored, f"It is broken ({stored.breakage}).")
            elif not guard.dependents(stored):
                surplus = stored.target in plan.surplus
                self._delete(stored, "It is surplus." if surplus else "The plan no longer reserves this host.")

    # Single writes.

    def _create(self, reservation: Reservation, cause: str) -> bool:
        return self._write("create", Write(reservation, f"created as {reservation.phase}", cause, created=True))

    def _update(self, reservation: Reservation, change: str, cause: str) -> bool:
        phase = None if reservation.phase is self.current[reservation.name].phase else reservation.phase
        return self._write("update", Write(reservation, change, cause, phase))

    def _delete(self, reservation: Reservation, cause: str) -> bool:
        # If the host has entered our scope since the last pass, the plan cannot know whether its spare is needed.
        may_go = not reservation.leaving and reservation.target not in self.handovers.unplanned
        return may_go and self._write("delete", Write(reservation, "deleted", cause))

    def _write(self, op: str, write: Write) -> bool:
        name = write.reservation.name
        if name in self.hands_off or (name in self.phase_only and write.phase is None):
            return False
        if succeeded := self._attempt(op, name, partial(self._send, op, write.reservation)):
            self.written.append(write)
        return succeeded

    def _attempt(self, op: str, name: str, write: Callable[[], object]) -> bool:
        self._deadline = self._deadline or time.monotonic() + ROUND_SECONDS
        if time.monotonic() > self._deadline:
            self.unfinished = True
            return False
        try:
            write()
        except ConflictError as error:
            log.debug("Will read again before the next write: %s", error)
            self.unfinished = True
        except SparehostError as error:
            self.metrics.failed_to_write(op)
            self.error = f"cannot {op} {name}: {error}"
        else:
            self.metrics.wrote(op)
            return True
        self.hands_off.add(name)
        return False

    def _send(self, op: str, reservation: Reservation) -> None:
        if op == "delete":
            self.store.delete(reservation)
            del self.current[reservation.name]
        elif op == "update":
            self.current[reservation.name] = self.store.update(reservation)
        elif self._overlaps:
            # The shard would take it, find it surplus, and delete it, without end.
            shards = listed(sorted(set(self._overlaps.values())))
            raise StoreError(f"this exporter is no shard, and its scope overlaps the shard {shards}")
        else:
            self.current[reservation.name] = self.store.create(reservation)
            self.created.append(reservation.target)

    def _assign(self, reservation: Reservation, shard: str) -> None:
        assert isinstance(self.store, SharedStore)
        assigned = self.store.assign(reservation, shard)
        if reservation.name in self.current:
            self.current[reservation.name] = assigned


class MakeBeforeBreak:
    """Checks the real store before a write takes cover away: the plan's spares may not be there yet."""

    def __init__(self, links: Links, plan: Plan, stored: Sequence[Reservation], beyond: Mapping[str, Set[str]]) -> None:
        """`beyond` has, by reservation, the dependents of which the plan knows nothing."""
        self._beyond = beyond
        self._links = links
        planned = {reservation.name: reservation for reservation in plan.reservations}
        # What would be left if the plan's removals were made now, and none of its additions.
        left = [_shrunk(r, planned.get(r.name)) for r in stored if r.name in planned or r.phase is Phase.IN_USE]
        cover = Cover(links, left)
        unwanted = links.index.set_of(host for p in plan.partitions if not p.wanted for host in p.hosts)
        self._exposed = links.occupied & ~cover.protected & ~links.index.set_of(cover.landings) & ~(unwanted & links.up)
        self._exposed &= ~written_off(links, plan.history)

    def dependents(self, reservation: Reservation) -> tuple[str, ...]:
        """The sources that have nothing else yet."""
        links, index = self._links, self._links.index
        if reservation.phase is not Phase.ACTIVE or not index.set_of([reservation.target]) & links.empty:
            return ()
        sources = index.source_set(reservation.target, reservation.sources)
        exposed = index.names_of(sources & links.into[index.position[reservation.target]] & self._exposed)
        return (*exposed, *self._beyond.get(reservation.name, ()))


def _shrunk(stored: Reservation, planned: Reservation | None) -> Reservation:
    if planned is None or planned.sources == stored.sources:
        return stored
    return replace(stored, sources=tuple(set(stored.sources) & set(planned.sources)))


def _spec(reservation: Reservation) -> tuple[object, ...]:
    r = reservation
    return r.target, r.sources, r.zone, r.resources, r.partition, r.description, r.domain


def _difference(stored: Reservation, wanted: Reservation) -> str:
    changes = [
        f"{verb} {listed(sorted(names))}"
        for verb, names in (
            ("adds", set(wanted.sources) - set(stored.sources)),
            ("removes", set(stored.sources) - set(wanted.sources)),
        )
        if names
    ]
    if not changes and stored.domain != wanted.domain:
        return f"Its failure domain is {wanted.domain or 'none'}."
    return f"The plan {', and '.join(changes)} as sources." if changes else "It differed from the plan."
