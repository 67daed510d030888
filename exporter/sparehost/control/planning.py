"""The plan in force: made by a pass, and healed between passes on that pass's answers."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.config.settings import Settings
from sparehost.control import memory
from sparehost.control.journal import Journal
from sparehost.control.reconciler import Scene
from sparehost.control.wiring import Wiring
from sparehost.errors import SparehostError
from sparehost.model.fleet import Fleet, HostState
from sparehost.model.plan import Freeze, FreezeCause, Plan
from sparehost.model.reservation import Phase, Reservation
from sparehost.model.steps import UNTIMED, StepTimer
from sparehost.planner.freeze import inventory_freezes
from sparehost.planner.links import Links
from sparehost.planner.plan import make_plan


class InForce(NamedTuple):
    plan: Plan
    asked: Links
    """As of the last good pass."""
    planned_at: float
    """When that pass ended."""


class _Ground(NamedTuple):
    """What a plan rests on that must not wait for the next pass."""

    hosts: object
    claims: frozenset[str]
    settled: frozenset[str]
    timers: object


class Planning:
    """Not thread-safe."""

    def __init__(self, wiring: Wiring, settings: Settings, remembered: memory.Memory, journal: Journal) -> None:
        self._wiring = wiring
        self._settings = settings
        self._memory = remembered
        self._journal = journal
        self.in_force: InForce | None = None
        self.pass_wanted = True
        self._acceptance_seen = False
        self._healed = False
        """Since the last pass."""
        self._links: Links | None = None
        self._freezes: Mapping[str, Freeze] = {}
        self._ground: _Ground | None = None
        self._hosts_of: tuple[Fleet, object] | None = None

    def after_pass(
        self, asked: Links, latest: Fleet | None, stored: Sequence[Reservation], timed: StepTimer, *, spent: bool
    ) -> Plan:
        """`spent` says that reservations have been used or have broken since the last plan."""
        now, state = self._wiring.clock(), self._wiring.state
        accepted = memory.accepted_zones(state, now).intersection(self._memory.frozen)
        links = asked
        # Asking takes time. If something grave has happened meanwhile, plan on the fleet as it is now.
        grave = accepted or spent or self._healed
        if latest is not None and latest is not asked.fleet and (grave or self._is_grave(asked, latest)):
            links = self._carried_over(asked, latest)
        plan = self._make(links, stored, now, timed, accepted)
        if accepted:
            state.save(memory.ACCEPT_KEY, None)
            rest = {zone: detail for zone, detail in self._memory.frozen.items() if zone not in accepted}
            self._journal.freeze_changes(now, self._memory.frozen, rest, "An operator accepted the fleet as it is.")
            self._memory.frozen = rest
        self._memory.note_pass(plan, links.fleet, accepted)
        self._enact(InForce(plan, asked, now), links, stored, now)
        self.pass_wanted = self._has_unasked_hosts(asked, links, plan)
        self._acceptance_seen = self._healed = False
        return plan

    def heal(self, fleet: Fleet, stored: Sequence[Reservation], *, spent: bool) -> bool:
        """Plan anew without asking, if the ground has shifted. So healing goes on while the scheduler is away."""
        now = self._wiring.clock()
        if self.in_force is None or (self._ground_of(fleet, stored, now) == self._ground and not spent):
            return False
        asked, links = self.in_force.asked, self._links_of(self.in_force.asked, fleet)
        plan = self._make(links, stored, now, UNTIMED)
        self._enact(self.in_force._replace(plan=plan), links, stored, now)
        self.pass_wanted |= self._has_unasked_hosts(asked, links, plan)
        self._healed = True
        self._wiring.metrics.healed()
        return True

    def scene(self, fleet: Fleet, now: float, failed_drains: Mapping[str, str], *, fresh: bool) -> Scene:
        freezes = inventory_freezes(fleet, self._memory.freeze_history())
        if self.in_force is None:
            return Scene(fleet, freezes, fresh, None, {})
        plan, asked, _ = self.in_force
        freezes = {z: f for z, f in plan.freezes.items() if f.cause is FreezeCause.COVER_LOST} | freezes
        self.pass_wanted |= bool(self._freezes.keys() - freezes.keys())
        self._freezes = freezes
        return Scene(fleet, freezes, fresh, (plan, self._links_of(asked, fleet)), failed_drains)

    def wants_pass(self) -> bool:
        """True once for each cause, so that a failing scheduler is not asked without pause."""
        wanted, self.pass_wanted = self.pass_wanted, False
        if self._freezes and not self._acceptance_seen:
            with contextlib.suppress(SparehostError):
                accepted = memory.accepted_zones(self._wiring.state, self._wiring.clock())
                self._acceptance_seen = bool(accepted & self._freezes.keys())
            wanted |= self._acceptance_seen
        return wanted

    def _make(
        self,
        links: Links,
        stored: Sequence[Reservation],
        now: float,
        timed: StepTimer,
        accepted: frozenset[str] = frozenset(),
    ) -> Plan:
        history = self._memory.history(self._settings, links.fleet, now)
        history = replace(history, accepting=accepted, moving=self._wiring.board.news.moving)
        return make_plan(links, stored, self._settings.policy, history, timed)

    def _enact(self, in_force: InForce, links: Links, stored: Sequence[Reservation], now: float) -> None:
        self._journal.booking_changes(now, self._memory.allotments, in_force.plan.allotments)
        self._memory.note_plan(in_force.plan, links.fleet, now)
        self.in_force, self._links, self._freezes = in_force, links, in_force.plan.freezes
        self._ground = self._ground_of(links.fleet, stored, now)

    def _links_of(self, asked: Links, fleet: Fleet) -> Links:
        if self._links is None or self._links.fleet is not fleet:
            self._links = self._carried_over(asked, fleet)
        return self._links

    def _carried_over(self, asked: Links, fleet: Fleet) -> Links:
        return Links(fleet, self._wiring.scheduler.carry_over(asked.answers, fleet))

    def _is_grave(self, asked: Links, latest: Fleet) -> bool:
        moved = self._host_ground(asked.fleet) != self._host_ground(latest)
        return moved or bool(inventory_freezes(latest, self._memory.freeze_history()))

    def _has_unasked_hosts(self, asked: Links, links: Links, plan: Plan) -> bool:
        """Cortex offers no host that is out of service, so one that has come back needs a pass."""
        if asked is links or not self._settings.monitors:
            return False
        back = set(links.index.names_of(links.up)) - set(asked.index.names_of(asked.up))
        return bool(back - plan.history.flapping)

    def _ground_of(self, fleet: Fleet, stored: Sequence[Reservation], now: float) -> _Ground:
        settings, remembered = self._settings, self._memory
        # A finished drain lets the next one start.
        in_turns = settings.max_concurrent or remembered.redrawn
        settled = (r.name for r in stored if in_turns and not r.is_draining(now - settings.drain_deadline))
        demands = [(d.booking, d.open, d.started, d.due) for d in remembered.demands(settings, now)]
        return _Ground(
            hosts=self._host_ground(fleet),
            claims=frozenset(r.name for r in stored if r.phase is Phase.IN_USE and settings.monitors),
            settled=frozenset(settled),
            timers=(demands, remembered.flapping(settings, now)),
        )

    def _host_ground(self, fleet: Fleet) -> object:
        if self._hosts_of is None or self._hosts_of[0] is not fleet:
            hosts = tuple(fleet.hosts.values())
            states = [(h.name, HostState.DISABLED if h.excluded else h.state) for h in hosts]
            self._hosts_of = fleet, (states, self._settings.policy.domains(hosts).of) if self._settings.monitors else ()
        return self._hosts_of[1]
