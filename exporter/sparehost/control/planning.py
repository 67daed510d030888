"""The plan in force: made by a pass, and healed between passes on that pass's answers.

`Planning` belongs to the controller's thread. It writes a `Draft` with all that a plan needs, the planner's thread
turns that into a plan, and `enact` puts the plan in force. The fleet may have changed again by then. That is safe,
because writes and verdicts always go by the newest fleet, and the change leads to the next draft.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.config.settings import Settings
from sparehost.control.backends import Backends
from sparehost.control.journal import Journal
from sparehost.control.requests import Requests, use_up_acceptance
from sparehost.control.state import ControllerState
from sparehost.fit.builtin import BuiltinScheduler
from sparehost.fit.carry_over import optimistic_answers
from sparehost.fit.links import Links
from sparehost.model.fleet import Fleet, HostState
from sparehost.model.plan import Freeze, FreezeCause, History, Plan, StepTimer
from sparehost.model.policy import Policy
from sparehost.model.reservation import Phase, Reservation
from sparehost.planner.freeze import inventory_freezes
from sparehost.planner.plan import make_plan

Planned = tuple[Plan, Links]


class Draft(NamedTuple):
    """All that the planner's thread needs."""

    fleet: Fleet
    links: Links | None
    """Those of `fleet`, if they are at hand."""
    asked: Links
    """As of the last good pass."""
    offered: frozenset[str]
    """The hosts that were in service all through that pass."""
    stored: Sequence[Reservation]
    spent: frozenset[str]
    policy: Policy
    history: History
    planned_at: float | None
    """When the pass took these inputs. None if the plan only heals the one in force."""

    def plan(self, backends: Backends, timed: StepTimer) -> Planned:
        fleet, answers, links = self.fleet, self.asked.answers, self.links
        if links is None and _by_rules(self.asked):
            links = Links(fleet, backends.scheduler.carry_over(answers, fleet))
        elif links is None:
            unasked, spares = _in_service(fleet) - self.offered, {r.target for r in self.stored}
            links = Links(*optimistic_answers(answers, fleet, unasked, spares))
        plan = make_plan(links, self.stored, self.policy, self.history, timed)
        if self.history.accepting:
            use_up_acceptance(backends.state)
        return plan, links


class InForce(NamedTuple):
    plan: Plan
    asked: Links
    offered: frozenset[str]
    planned_at: float
    """When the last good pass began to plan."""


class _Premises(NamedTuple):
    """What a plan rests on that must not wait for the next pass."""

    hosts: object
    claims: frozenset[str]
    settled: frozenset[str]
    timers: object
    maintenance: object


class Planning:
    def __init__(self, backends: Backends, settings: Settings, state: ControllerState, journal: Journal) -> None:
        self._backends = backends
        self._settings = settings
        self._state = state
        self._journal = journal
        self.in_force: InForce | None = None
        self._premises: _Premises | None = None
        self._healed = False
        """Since the last pass."""
        self._links: Links | None = None
        self._freezes: Mapping[str, Freeze] = {}
        self._hosts_of: tuple[Fleet, object] | None = None
        self._in_service: Mapping[str, str] = {}
        """The zone of each host that was up at the last observation."""
        self._lapsed: set[str] = set()
        """The hosts that have gone out of service since the latest pass began."""
        self._accepted: frozenset[str] = frozenset()
        self._pass_wanted = False
        self._asked_with_spares = False
        self._stranded: set[str] = set()
        """Down hosts without a landing, of which Cortex has not been asked since they went down."""

    def wants_pass(self) -> bool:
        return self._pass_wanted or bool(self._stranded)

    def pass_begins(self) -> None:
        """Each cause gets one pass, so that a failing scheduler is not asked without pause."""
        self._lapsed, self._stranded, self._pass_wanted = set(), set(), False

    def pass_asks(self, stored: Sequence[Reservation]) -> None:
        self._asked_with_spares = bool(stored)

    def note_spares(self, stored: Sequence[Reservation]) -> None:
        """Only a stored spare can show whether Cortex holds it, and drains wait for that. So the first gets a pass."""
        unchecked = self.in_force is not None and self.in_force.asked.answers.hold_unchecked
        if stored and unchecked and self._backends.enforced_by_cortex and not self._asked_with_spares:
            self._pass_wanted = self._asked_with_spares = True

    def note_stranded(self, hosts: Iterable[str], links: Links) -> None:
        """Cortex may know a landing that its old answers do not show."""
        if self.in_force is not None and links is not self.in_force.asked and not _by_rules(links):
            self._stranded.update(hosts)

    def note_inventory_back(self) -> None:
        self._pass_wanted |= self.in_force is None

    def note_requests(self, requests: Requests) -> None:
        accepted = requests.accepted.intersection(self._state.frozen)
        self._pass_wanted |= not accepted <= self._accepted
        self._state.bookings, self._accepted = list(requests.bookings), accepted
        self._state.maintenance = requests.maintenance
        self._state.excuse_maintenance()

    def lags_behind_operator(self, plan: Plan) -> bool:
        log, history = self._state.maintenance, plan.history
        return history.away != log.away().keys() or history.paused_until != log.pause_at(self._backends.clock())

    def observe(self, fleet: Fleet, now: float) -> tuple[Mapping[str, Freeze], Planned | None]:
        """The frozen zones, and the plan in force with the links of this fleet."""
        freezes, planned = inventory_freezes(fleet, self._state.freeze_history()), None
        if self.in_force is not None:
            plan, asked, *_ = self.in_force
            freezes = _of_answers(plan.freezes) | freezes
            self._pass_wanted |= bool(self._freezes.keys() - freezes.keys())
            self._freezes = freezes
            if self._links is None or self._links.fleet is not fleet:
                self._links = Links(fleet, self._backends.scheduler.carry_over(asked.answers, fleet))
            planned = plan, self._links

        in_service = {name: host.zone for name, host in fleet.hosts.items() if host.state is HostState.UP}
        lost = sorted(self._in_service.keys() - in_service.keys())
        self._lapsed.update(lost)
        # In a frozen zone it is more likely the inventory that has failed.
        if failed := [name for name in lost if self._in_service[name] not in freezes]:
            self._state.note_failures(failed, self._settings.flap_window, now)
        self._in_service = in_service
        return freezes, planned

    def draft_for_pass(
        self, asked: Links, latest: Fleet, stored: Sequence[Reservation], spent: frozenset[str]
    ) -> Draft:
        """`spent` are the reservations that have been used or have broken since the last plan."""
        accepted = self._accepted.intersection(self._state.frozen)
        offered = frozenset(asked.index.names_of(asked.up)) - self._lapsed
        # Asking takes time. If hosts, spares or freezes have changed meanwhile, plan on the fleet as it is now.
        outdated = accepted or spent or self._healed or self._hosts_have_changed(asked, latest, offered)
        fleet = latest if outdated else asked.fleet
        links = asked if not outdated or (fleet is asked.fleet and _by_rules(asked)) else None
        history = replace(self._history(fleet), accepting=accepted)
        return Draft(
            fleet, links, asked, offered, stored, spent, self._settings.policy, history, self._backends.clock()
        )

    def draft_for_healing(self, fleet: Fleet, stored: Sequence[Reservation], spent: frozenset[str]) -> Draft | None:
        """None unless the plan's premises have changed. Healing asks nobody, so it goes on while Cortex is away."""
        if self.in_force is None:
            return None
        now, settings, state = self._backends.clock(), self._settings, self._state
        timers = History(
            demands=state.demands(settings, now),
            flapping=state.flapping(settings, now),
            maintenance=state.maintenance.absences(settings, now),
            paused_until=state.maintenance.pause_at(now),
        )
        if self._premises_of(fleet, stored, timers, now - settings.drain_deadline) == self._premises and not spent:
            return None
        plan, asked, offered, _ = self.in_force
        history = replace(self._history(fleet), standing_freezes=_of_answers(plan.freezes))
        links = self._links if _by_rules(asked) and self._links and self._links.fleet is fleet else None
        return Draft(fleet, links, asked, offered, stored, spent, settings.policy, history, planned_at=None)

    def enact(self, draft: Draft, planned: Planned) -> None:
        (plan, links), state, now = planned, self._state, self._backends.clock()
        if self.in_force is not None:
            self._journal.maintenance_changes(now, self.in_force.plan, plan, draft.fleet)
        if draft.planned_at is None:
            assert self.in_force is not None
            self.in_force = self.in_force._replace(plan=plan)
            self._backends.metrics.healed()
        else:
            accepted = draft.history.accepting
            rest = {zone: detail for zone, detail in state.frozen.items() if zone not in accepted}
            self._journal.freeze_changes(now, state.frozen, rest, "An operator accepted the fleet as it is.")
            state.frozen = rest
            state.note_pass(plan, draft.fleet, accepted)
            self.in_force = InForce(plan, draft.asked, draft.offered, draft.planned_at)
            self._links = links if _by_rules(links) else draft.asked
            self._pass_wanted, self._accepted = False, frozenset()
            self._stranded.difference_update(draft.asked.index.names_of(draft.asked.down))
        self._journal.booking_changes(now, state.allotments, plan.allotments)
        state.hold_zones = self._settings.hold
        state.note_plan(plan, draft.fleet, self._settings.cooldown, now)
        self._healed, self._freezes = draft.planned_at is None, plan.freezes
        self._premises = self._premises_of(draft.fleet, draft.stored, draft.history, draft.history.overdue_before)
        if not _by_rules(links):
            self._pass_wanted |= bool(_in_service(draft.fleet) - draft.offered - plan.history.flapping)

    def _history(self, fleet: Fleet) -> History:
        history = self._state.history(self._settings, fleet, self._backends.clock())
        backends = self._backends
        return replace(history, moving=backends.inbox.news.moving, enforced_by_cortex=backends.enforced_by_cortex)

    def _hosts_have_changed(self, asked: Links, latest: Fleet, offered: Set[str]) -> bool:
        if latest is asked.fleet and len(offered) == asked.up.bit_count():
            return False
        moved = _in_service(latest) != offered or self._host_premises(asked.fleet) != self._host_premises(latest)
        return moved or bool(inventory_freezes(latest, self._state.freeze_history()))

    def _premises_of(
        self, fleet: Fleet, stored: Sequence[Reservation], timers: History, overdue_before: float
    ) -> _Premises:
        # A finished drain lets the next one start.
        in_turns = self._settings.max_concurrent or (self.in_force and self.in_force.plan.misplaced)
        return _Premises(
            hosts=self._host_premises(fleet),
            claims=frozenset(r.name for r in stored if r.phase is Phase.IN_USE and self._settings.monitors),
            settled=frozenset(r.name for r in stored if in_turns and not r.is_draining(overdue_before)),
            timers=([(d.booking, d.open, d.started, d.due) for d in timers.demands], timers.flapping),
            maintenance=(timers.maintenance, timers.paused_until),
        )

    def _host_premises(self, fleet: Fleet) -> object:
        if self._hosts_of is None or self._hosts_of[0] is not fleet:
            hosts = tuple(fleet.hosts.values())
            states = [(h.name, HostState.DISABLED if h.excluded else h.state) for h in hosts]
            self._hosts_of = fleet, (states, self._settings.policy.domains(hosts).of) if self._settings.monitors else ()
        return self._hosts_of[1]


def _by_rules(links: Links) -> bool:
    """The built-in rules answer anew for any fleet, so nothing is ever in doubt."""
    return links.answers.scheduler == BuiltinScheduler.name


def _in_service(fleet: Fleet) -> set[str]:
    return {name for name, host in fleet.hosts.items() if host.state is HostState.UP and not host.excluded}


def _of_answers(freezes: Mapping[str, Freeze]) -> dict[str, Freeze]:
    """The freezes that only new answers can end."""
    return {zone: freeze for zone, freeze in freezes.items() if freeze.cause is FreezeCause.COVER_LOST}
