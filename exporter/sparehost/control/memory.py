"""What the exporter remembers across passes and restarts, beside the reservations."""

from collections.abc import Collection, Sequence

import msgspec

from sparehost.config.settings import Settings
from sparehost.model.fleet import Fleet, HostState
from sparehost.model.plan import Census, History, Plan, Policy
from sparehost.model.reservation import Breakage, Reservation
from sparehost.planner.freeze import take_censuses
from sparehost.store.base import StateStore
from sparehost.store.documents import load, pack
from sparehost.verdict.hosts import Standing

MEMORY_KEY = "memory"
ACCEPT_KEY = "accept"
ACCEPT_SECONDS = 15 * 60
"""An acceptance is about the fleet that the operator saw, so it does not wait long for an exporter."""


class Memory(msgspec.Struct):
    """Stored as JSON. New fields need a default, so that older state still opens."""

    spare_count: str = ""
    """The ratio and the minimum at the last pass."""
    censuses: dict[str, Census] = {}
    accepted_down: list[str] = []
    surplus_since: dict[str, float] = {}
    cooling_since: dict[str, float] = {}
    idle_since: dict[str, float] = {}
    """For each in-use reservation whose source is empty or up."""
    standings: dict[str, Standing] = {}
    frozen: dict[str, str] = {}

    def save(self, state: StateStore) -> None:
        state.save(MEMORY_KEY, pack(self))

    def history(self, settings: Settings, fleet: Fleet, now: float) -> History:
        due = {host for host, since in self.surplus_since.items() if now - since >= settings.release_delay}
        return History(
            censuses=self.censuses,
            accepted_down=frozenset(self.accepted_down),
            cooling=frozenset(host for host, since in self.cooling_since.items() if now - since < settings.cooldown),
            surplus=frozenset(self.surplus_since),
            releasable=frozenset(fleet.hosts if self._count_changed(settings.policy) else due),
        )

    def note_failed_drains(self, stored: Sequence[Reservation], now: float) -> None:
        for reservation in stored:
            if reservation.breakage is Breakage.DRAIN_FAILED:
                self.cooling_since.setdefault(reservation.target, now)

    def forget_released(self, plan: Plan, stored: Sequence[Reservation]) -> None:
        spares = {reservation.target for reservation in (*plan.reservations, *stored)}
        self.surplus_since = {host: since for host, since in self.surplus_since.items() if host in spares}

    def note_pass(self, plan: Plan, policy: Policy, fleet: Fleet, now: float, accepted: Collection[str]) -> None:
        start = 0.0 if self._count_changed(policy) else now
        self.surplus_since = {host: min(start, self.surplus_since.get(host, now)) for host in sorted(plan.surplus)}
        self.spare_count = _spare_count(policy)
        self.cooling_since = {host: self.cooling_since.get(host, now) for host in sorted(plan.cooling)}
        self.censuses = {
            **{zone: census for zone, census in take_censuses(fleet).items() if zone not in plan.freezes},
            **{zone: census for zone, census in self.censuses.items() if zone in plan.freezes},
        }
        down = {name for name, host in fleet.hosts.items() if host.state is HostState.DOWN}
        before = set(self.accepted_down)
        self.accepted_down = sorted(n for n in down if fleet.hosts[n].zone in accepted or n in before)

    def _count_changed(self, policy: Policy) -> bool:
        return self.spare_count not in ("", _spare_count(policy))


class _Acceptance(msgspec.Struct):
    requested_at: float
    zones: list[str]


def recall(state: StateStore) -> Memory | None:
    return load(state, MEMORY_KEY, Memory)


def request_acceptance(state: StateStore, now: float) -> None:
    """It covers the zones that are frozen now, and never a disaster that is still to come."""
    if zones := sorted((recall(state) or Memory()).frozen):
        state.save(ACCEPT_KEY, pack(_Acceptance(now, zones)))


def accepted_zones(state: StateStore, now: float) -> frozenset[str]:
    request = load(state, ACCEPT_KEY, _Acceptance)
    return frozenset(request.zones if request and abs(now - request.requested_at) < ACCEPT_SECONDS else ())


def _spare_count(policy: Policy) -> str:
    return f"{policy.ratio} {policy.minimum}"
