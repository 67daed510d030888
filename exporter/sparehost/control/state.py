"""What the exporter remembers across passes and restarts, beside the reservations."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction

import msgspec
from msgspec.structs import replace

from sparehost.config.settings import Settings
from sparehost.model.fleet import Fleet, HostState
from sparehost.model.plan import Allotment, Booking, Census, Demand, History, Plan
from sparehost.model.policy import Policy
from sparehost.model.reservation import Breakage, Phase, Reservation
from sparehost.model.scope import Scope, narrowed
from sparehost.model.units import format_duration
from sparehost.moves.maintenance_log import MaintenanceLog, read_log
from sparehost.planner.freeze import take_censuses
from sparehost.ports.documents import load
from sparehost.ports.inbox import DrainNews
from sparehost.ports.store import MEMORY_KEY, StateStore
from sparehost.report.report import Status
from sparehost.verdict.hosts import PreviousVerdict

BOOKINGS_KEY = "bookings"
SCOPE_KEY = "scope"
"""The scope in which the stored censuses were taken. Hosts that leave an unchanged scope do count as vanished."""


class Bookable(msgspec.Struct, frozen=True):
    """What `sparehost book` needs to know of a partition."""

    room: int
    members: tuple[str, ...]
    """A sample, spread over the partition."""


class Rescue(msgspec.Struct):
    """VMs of a down host that have arrived on a spare."""

    source: str
    vms: list[str]
    at: float
    claimed: bool = False
    """The store has had the claim for it."""

    def is_on(self, spare: str, fleet: Fleet) -> bool:
        return not set(self.vms).isdisjoint(vm.id for vm in fleet.vms.get(spare, ()))

    def shelters(self, spare: str, fleet: Fleet, cooldown: float, now: float) -> bool:
        """Whether the host must not be drained again. Once the source is back, that is empty and the better spare."""
        source = fleet.hosts.get(self.source)
        is_away = source is not None and source.state is not HostState.UP
        return (is_away or now - self.at < cooldown) and self.is_on(spare, fleet)


class ControllerState(msgspec.Struct):
    """Stored as JSON. New fields need a default, so that older state still opens."""

    spare_count: str = ""
    """The ratio and the minimum at the last pass."""
    censuses: dict[str, Census] = {}
    accepted_down: list[str] = []
    surplus_since: dict[str, float] = {}
    cooling_since: dict[str, float] = {}
    idle_since: dict[str, float] = {}
    """For each in-use reservation whose source is empty or up."""
    standings: dict[str, PreviousVerdict] = {}
    down_hosts: list[str] | None = None
    """Those whose death is in the events, and their return not yet."""
    frozen: dict[str, str] = {}
    failed_at: dict[str, float] = {}
    """When each host last went out of service, for as long as a second failure would make it a flapping one."""
    flapped_at: dict[str, float] = {}
    draining_since: dict[str, float] = {}
    terminal_failures: dict[str, int] = {}
    """By partition."""
    counted_failures: list[str] = []
    """The stored reservations that `terminal_failures` has counted already."""
    domain_rules: str = ""
    """A digest of the definitions at the last plan."""
    domains: dict[str, str] = {}
    """Each host's, at the last plan."""
    redrawn: list[str] = []
    """A member of each partition whose spares are still being spread anew."""
    bookings: list[Booking] = []
    """As last read. They have a key of their own, because another process writes them."""
    allotments: dict[str, Allotment] = {}
    booked_spares: list[str] = []
    partitions: dict[str, Bookable] = {}
    stranded: dict[str, str] = {}
    """The VMs of down hosts, each with its host."""
    rescues: dict[str, Rescue] = {}
    """By the spare, even after its claim has ended."""
    own_claims: dict[str, str] = {}
    """The spares that the exporter has claimed by itself, each with its source."""
    maintenance: MaintenanceLog = MaintenanceLog()
    """As last read, like the bookings."""
    hold_zones: tuple[str, ...] = ()
    """Those of --hold. `sparehost maintain --done` holds a host only where the exporter looks after that."""

    def freeze_history(self) -> History:
        return History(
            censuses=self.censuses,
            accepted_down=frozenset(self.accepted_down),
            away=frozenset(self.maintenance.away()),
        )

    def history(self, settings: Settings, fleet: Fleet, now: float) -> History:
        due = {host for host, since in self.surplus_since.items() if now - since >= settings.release_delay}
        demands = self.demands(settings, now)
        unbooked = set(self.booked_spares) - {host for d in demands if d.open for host in d.before.hosts}
        return replace(
            self.freeze_history(),
            cooling=self.sheltering(settings, fleet, now).union(_recent(self.cooling_since, now, settings.cooldown)),
            surplus=frozenset({*self.surplus_since, *unbooked}),
            releasable=frozenset(fleet.hosts if self._count_changed(settings.policy) else due | unbooked),
            flapping=self.flapping(settings, now),
            redrawn=self.redrawn_hosts(settings.policy, fleet),
            demands=demands,
            overdue_before=now - settings.drain_deadline,
            draining=frozenset(self.draining_since),
            long_down=frozenset(
                name
                for name, standing in self.standings.items()
                if standing.status is Status.DOWN and now - standing.since >= settings.grace_period
            ),
            claimed_long_before=now - settings.grace_period,
            maintenance=self.maintenance.absences(settings, now),
            paused_until=self.maintenance.pause_at(now),
        )

    def sheltering(self, settings: Settings, fleet: Fleet, now: float) -> frozenset[str]:
        """The former spares that are not picked again, because that would drain rescued VMs."""
        return frozenset(s for s, rescue in self.rescues.items() if rescue.shelters(s, fleet, settings.cooldown, now))

    def flapping(self, settings: Settings, now: float) -> frozenset[str]:
        return frozenset(_recent(self.flapped_at, now, settings.flap_window))

    def demands(self, settings: Settings, now: float) -> tuple[Demand, ...]:
        return tuple(
            Demand(
                booking,
                self.allotments.get(booking.id, Allotment()),
                opens_at=booking.starts_at - settings.booking_lead,
                open=now >= booking.starts_at - settings.booking_lead,
                started=now >= booking.starts_at,
                due=not settings.healing_interval or booking.starts_at - now <= settings.healing_interval,
            )
            for booking in self.bookings
            if now < booking.ends_at
        )

    def redrawn_hosts(self, policy: Policy, fleet: Fleet) -> frozenset[str]:
        if self.domain_rules not in ("", _domain_rules(policy)):
            return frozenset(fleet.hosts)
        present = _domains(policy, fleet) if self.domains else {}
        return frozenset(
            {*self.redrawn, *(h for h, domain in present.items() if self.domains.get(h, domain) != domain)}
        )

    def failed_drains(self, news: DrainNews, deadline: float, now: float) -> dict[str, str]:
        """The cause for each spare whose drain has failed for good."""
        late = f"The drain has passed its deadline of {format_duration(deadline)}."
        return {
            spare: f"{late} {news.progress[spare]}"
            for spare, since in self.draining_since.items()
            if now - since >= deadline and spare in news.progress and not news.catching_up
        } | dict(news.failed)

    def shift_timers(self, seconds: float, now: float) -> None:
        """Keep each timer's age when the clock is set. One that started in the future would run too long."""
        timers = self.surplus_since, self.cooling_since, self.idle_since, self.draining_since
        for timer in (*timers, self.failed_at, self.flapped_at):
            timer.update({name: min(now, since + seconds) for name, since in timer.items() if since})
        for rescue in self.rescues.values():
            rescue.at = min(now, rescue.at + seconds)

    def note_failures(self, hosts: Collection[str], window: float, now: float) -> None:
        before = _recent(self.failed_at, now, window)
        self.flapped_at = _recent(self.flapped_at, now, window) | {host: now for host in hosts if host in before}
        self.failed_at = before | dict.fromkeys(hosts, now)
        self.excuse_maintenance()

    def excuse_maintenance(self) -> None:
        """It is no failure. The inventory may show the host as disabled before we have read why."""
        for host in self.maintenance.away():
            self.failed_at.pop(host, None)
            self.flapped_at.pop(host, None)

    def note_drains(self, stored: Sequence[Reservation], news: DrainNews, frozen: Collection[str], now: float) -> None:
        """Goes by the store alone, so a failure counts only once it is stored. A paused drain has no deadline."""
        failed = [reservation for reservation in stored if reservation.breakage is Breakage.DRAIN_FAILED]
        for reservation in failed:
            self.cooling_since.setdefault(reservation.target, now)
            if reservation.name not in self.counted_failures:
                partition = reservation.partition
                self.terminal_failures[partition] = self.terminal_failures.get(partition, 0) + 1
        self.counted_failures = [reservation.name for reservation in failed]
        draining = [r.target for r in stored if r.phase is Phase.DESIGNATED and r.zone not in frozen]
        since = dict.fromkeys(news.begun, now) | self.draining_since
        self.draining_since = {host: since[host] for host in draining if host in since and host not in news.waiting}

    def forget_released(self, plan: Plan, stored: Sequence[Reservation]) -> None:
        spares = {reservation.target for reservation in (*plan.reservations, *stored)}
        self.surplus_since = {host: since for host, since in self.surplus_since.items() if host in spares}

    def note_plan(self, plan: Plan, fleet: Fleet, cooldown: float, now: float) -> None:
        policy, history = plan.policy, plan.history
        self.surplus_since = {
            host: 0.0 if host in history.releasable else min(now, self.surplus_since.get(host, now))
            for host in sorted(plan.surplus)
        }
        self.spare_count = _spare_count(policy)
        # A drain may have failed while the plan was being made.
        cooling = (plan.cooling - history.cooling).union(_recent(self.cooling_since, now, cooldown))
        self.cooling_since = {host: self.cooling_since.get(host, now) for host in sorted(cooling)}
        self.domain_rules, self.domains = _domain_rules(policy), _domains(policy, fleet)
        put_off = (name for name in history.redrawn if name in fleet.hosts and fleet.hosts[name].zone in plan.freezes)
        spread_anew = (h for p in plan.partitions if not history.redrawn.isdisjoint(p.hosts) for h in p.targets)
        self.redrawn = sorted({*plan.misplaced.intersection(spread_anew), *put_off})
        self.allotments = dict(plan.allotments)
        self.partitions = {
            p.id: Bookable(len(p.hosts) - 1 - p.wanted, p.hosts[:: len(p.hosts) // 8 + 1]) for p in plan.partitions
        }
        booked = {host for d in history.demands if d.open for host in plan.allotments[d.booking.id].hosts}
        frozen = {r.target for r in plan.reservations if r.zone in plan.freezes}
        self.booked_spares = sorted(booked | frozen.intersection(self.booked_spares))

    def note_pass(self, plan: Plan, fleet: Fleet, accepted: Collection[str]) -> None:
        """Healing takes no census, or a fleet could vanish a little at a time."""
        self.censuses = {
            **{zone: census for zone, census in take_censuses(fleet).items() if zone not in plan.freezes},
            **{zone: census for zone, census in self.censuses.items() if zone in plan.freezes},
        }
        down = {name for name, host in fleet.hosts.items() if host.state is HostState.DOWN}
        before = set(self.accepted_down)
        self.accepted_down = sorted(n for n in down if fleet.hosts[n].zone in accepted or n in before)

    def last_counts(self) -> tuple[Fraction, int] | None:
        """The ratio and the minimum of the exporter. None if it has made no plan."""
        ratio, _, minimum = self.spare_count.partition(" ")
        return (Fraction(ratio), int(minimum)) if ratio else None

    def _count_changed(self, policy: Policy) -> bool:
        return self.spare_count not in ("", _spare_count(policy))


def recall(state: StateStore) -> ControllerState | None:
    """None if no exporter has run."""
    memory = load(state, MEMORY_KEY, ControllerState)
    return memory and replace(memory, bookings=stored_bookings(state), maintenance=read_log(state))


def stored_bookings(state: StateStore) -> list[Booking]:
    """In the order in which they were made."""
    return load(state, BOOKINGS_KEY, list[Booking]) or []


def recall_in_scope(state: StateStore, scope: Scope, whole: Callable[[], Fleet]) -> ControllerState:
    """Hosts that a new scope leaves out have not vanished, and must not freeze their zone."""
    if (memory := recall(state)) is None:
        return ControllerState(maintenance=read_log(state))
    if not scope or scope == load(state, SCOPE_KEY, Scope):
        return memory
    fleet = whole()
    scope.hosts_of(fleet)
    counted = {name for census in memory.censuses.values() for name in census.hosts}
    left = {name for name, host in fleet.hosts.items() if name in counted and not scope.has(host)}
    outside = take_censuses(narrowed(fleet, left))
    censuses = {
        zone: Census(
            tuple(name for name in census.hosts if name not in left),
            max(0, census.vms - outside[zone].vms) if zone in outside else census.vms,
        )
        for zone, census in memory.censuses.items()
        if scope.has_zone(zone) and not left.issuperset(census.hosts)
    }
    return replace(memory, censuses=censuses)


def _spare_count(policy: Policy) -> str:
    return f"{policy.ratio} {policy.minimum}"


def _domain_rules(policy: Policy) -> str:
    """A domain that becomes unavailable loses its own spares only, so that is left out."""
    rules = [(r.name, r.labels, str(r.weight)) for r in policy.domain_rules if r.labels or r.weight is not None]
    return hashlib.sha256(msgspec.json.encode([policy.failure_domain_label, rules])).hexdigest()[:16]


def _domains(policy: Policy, fleet: Fleet) -> dict[str, str]:
    return dict(zip(fleet.hosts, policy.domains(tuple(fleet.hosts.values())).of, strict=True))


def _recent(moments: Mapping[str, float], now: float, window: float) -> dict[str, float]:
    return {host: moment for host, moment in moments.items() if now - moment < window}
