"""From the spares that are stored to the spares that should be. `Arranger._stages` lists the stages of one round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sparehost.fit.claims import claimed_spares, sound_claims
from sparehost.fit.drains import Situation, schedule
from sparehost.fit.links import Links
from sparehost.fit.recovery import Roles
from sparehost.model.hostset import HostSet, has, members, set_of, union
from sparehost.model.lifecycle import claim_has_ended
from sparehost.model.plan import History, Step, StepTimer
from sparehost.model.policy import CoverKind, Policy
from sparehost.model.reservation import Breakage, Phase, Reservation
from sparehost.planner.borrow import Lenders, largest_first
from sparehost.planner.cliques import Cliques
from sparehost.planner.give_way import changes_to_try, merit
from sparehost.planner.matching import match_down_hosts, set_aside, written_off
from sparehost.planner.partitions import recruit, separate
from sparehost.planner.pick import Choice, Picker

MOST_ROUNDS = 12

Spares = Mapping[int, HostSet]
"""The sources of each spare."""


class Layout(NamedTuple):
    partitions: list[HostSet]
    spares: Spares
    needed: HostSet
    """The spares that are not merely surplus."""
    regular: HostSet
    """Those that make up the partitions' counts."""
    misplaced: HostSet


class _Draft(NamedTuple):
    layout: Layout
    situation: Situation


@dataclass
class _Round:
    """What one round starts from, and what its stages have decided so far."""

    stored_spares: Spares
    """Those of the store in the first round, and then the result of the round before."""
    written: HostSet
    """Those of them that are really in the store."""
    withheld: HostSet
    """Hosts that must not become spares, because the drains of others need their room."""
    blocked: HostSet
    """Spares whose drain is known not to fit."""
    landings: Mapping[int, int] = field(default_factory=dict)
    free: Spares = field(default_factory=dict)
    """The ready ones that no down host needs."""
    matched: HostSet = 0
    """The ready ones that a down host lands on."""
    lingering: HostSet = 0
    """The free ones that stay for a grace period even if nothing needs them."""
    spares: dict[int, HostSet] = field(default_factory=dict)
    needed: HostSet = 0
    regular: HostSet = 0
    misplaced: HostSet = 0
    lent: HostSet = 0

    @cached_property
    def reserved(self) -> HostSet:
        return set_of(self.stored_spares)

    @cached_property
    def ready(self) -> HostSet:
        """The `free` ones, as a set."""
        return set_of(self.free)


class Arranger:
    def __init__(
        self, links: Links, stored: Sequence[Reservation], policy: Policy, history: History, timed: StepTimer
    ) -> None:
        self._links = links
        self._policy = policy
        fleet, named = links.fleet, links.index.set_of
        self.claims = [r for r in stored if r.phase is Phase.IN_USE and not claim_has_ended(r, fleet)]
        self.cooling = history.cooling | {r.target for r in stored if r.breakage is Breakage.DRAIN_FAILED}
        self._in_use = named(r.target for r in self.claims)
        self._history = history
        position = links.index.position
        self._claimed = {position[h]: position[s] for h, s in sound_claims(links, self.claims).items() if h in position}
        self._claimants = set_of(self._claimed)
        self._written_off = written_off(links, history)
        self._down = links.down & ~self._claimants & ~self._written_off
        late = [r for r in stored if r.phase is Phase.DESIGNATED and not r.is_draining(history.overdue_before)]
        self._overdue = named(r.target for r in late)
        self._set_aside = set_aside(links, stored)
        self._booked: HostSet = 0
        spares = members(named(r.target for r in stored)) if history.moving else ()
        self._busy = set_of(spare for spare in spares if any(vm.id in history.moving for vm in links.own_vms(spare)))
        """The spares with a VM that we are migrating."""
        self._surplus = links.index.set_of(history.surplus)
        self._releasable = links.index.set_of(history.releasable)
        self._passed_over = named(self.cooling | history.lent)
        self._waiting = named(peer for absence in history.maintenance for peer in absence.waiting)
        """Their partitions wait for a host in maintenance, which comes back empty."""
        self.picker = Picker(links, policy, history, barred=self._in_use | self._passed_over)
        self._near_flapping = union(
            links.sizes.same_as(host) & links.zones[links.hosts[host].zone]
            for host in members(self.picker.flapping)
            if links.hosts[host].has_capacity
        )
        included = links.index.set_of(host.name for host in links.hosts if not host.excluded)
        self._in_maintenance = included & ~links.up & ~links.occupied
        self._timed = timed
        self.cliques = Cliques(links.mutual, timed)

    def settle(self, stored_spares: Spares, booked: HostSet) -> Layout:
        """Repeat the round on its own output until that stops changing, so that the next pass changes nothing."""
        self._booked = booked
        draft = self._repeat(stored_spares, set_of(stored_spares))
        if draft.spares == stored_spares:
            return draft
        return self._repeat(draft.spares, None)

    def _repeat(self, spares: Spares, written: HostSet | None) -> Layout:
        """Spares outside `written` exist only in an earlier round. With None, all count as written."""
        inputs: list[Spares] = []
        layouts: list[Layout] = []
        while spares not in inputs and len(inputs) < MOST_ROUNDS:
            inputs.append(spares)
            layouts.append(self._round(spares, set_of(spares) if written is None else written))
            spares = layouts[-1].spares
        # If the rounds go in a circle, the same layout must win wherever the circle was entered.
        circle = layouts[inputs.index(spares) :] if spares in inputs else layouts[-1:]
        return min(circle, key=lambda layout: sorted(layout.spares.items()))

    def _round(self, stored: Spares, written: HostSet) -> Layout:
        """Spares that cannot be drained give way, if that is better."""
        draft = self._draft(stored, written, withheld=0)
        if not stored:  # Another round follows, perhaps with other drains.
            return draft.layout
        fixed = self._booked | self._busy | union(hosts for hosts in draft.layout.partitions if hosts & self._waiting)
        for change in changes_to_try(self._links, draft.situation, self.picker, fixed):
            replaced = union(change) & draft.situation.spares.draining & ~union(change.values())
            added = {new: hosts & ~(1 << new) for hosts, own in change.items() for new in members(own)}
            spares = added | {spare: sources for spare, sources in stored.items() if not has(replaced, spare)}
            withheld = union(change) & self._links.loaded & ~union(change.values())
            other = self._draft(spares, written & ~replaced, withheld)
            if merit(self._links, other.situation) > merit(self._links, draft.situation):
                return other.layout
        return draft.layout

    def _draft(self, stored: Spares, written: HostSet, withheld: HostSet) -> _Draft:
        """Whether a lent spare can be drained shows only at the end. If it cannot, the borrowers decide again."""
        links, blocked = self._links, 0
        while True:
            layout = self._stages(state := _Round(stored, written, withheld, blocked))
            situation = Situation.of(links, self._roles(state), layout.partitions, self._policy, self._history)
            lent = state.lent & situation.spares.draining & ~blocked
            if not (newly_blocked := lent and lent & ~schedule(links, situation).fitting):
                return _Draft(layout, situation)
            blocked |= newly_blocked

    def _roles(self, state: _Round) -> Roles:
        links, taken = self._links, self._in_use | set_of(state.landings.values())
        sources = {spare: hosts for spare, hosts in state.spares.items() if not has(taken, spare)}
        return Roles(
            sources=sources,
            ready=set_of(sources) & links.empty,
            draining=set_of(sources) & links.up & links.occupied,
            taken=taken,
            landings={**self._claimed, **state.landings},
            claims=claimed_spares(links, self.claims),
            enforced=links.answers.enforced(self._history.enforced_by_cortex),
        )

    def _stages(self, state: _Round) -> Layout:
        self._land_down_hosts(state)
        partitions = self._form_partitions(state)
        self._pick_spares(state, partitions)
        self._add_outsiders(state)
        self._make_before_break(state, partitions)
        self._keep_leftovers(state, partitions)
        self._add_outsiders(state)
        return Layout(partitions, state.spares, state.needed, state.regular, state.misplaced)

    def _land_down_hosts(self, state: _Round) -> None:
        links, stored_spares = self._links, state.stored_spares
        ready = {spare: stored_spares[spare] for spare in members(state.reserved & links.empty)}
        landings = match_down_hosts(
            links, ready, self._down, listed_only=False, aside=self._set_aside, last=~state.written
        )
        state.landings, state.spares = landings, {spare: 1 << host for host, spare in landings.items()}
        state.matched = set_of(state.spares)
        state.free = {spare: sources for spare, sources in ready.items() if spare not in state.spares}

    def _form_partitions(self, state: _Round) -> list[HostSet]:
        """A down host that has no landing yet gets an empty host before any partition does."""
        with self._timed(Step.SEPARATE):
            grouping = separate(self._links, self.cliques, state.free)
        with self._timed(Step.GROUP):
            partitions, given = recruit(
                grouping,
                self._policy,
                empty=self._links.empty & ~state.matched & ~self._in_use,
                ready=state.free,
                stranded=self._down & ~union(state.spares.values()),
                barred=self._passed_over | self.picker.domains.unavailable | self._links.quotas.never,
                flapping=self.picker.flapping,
            )
        state.spares |= {spare: 1 << host for host, spare in given.items()}
        state.landings = {**state.landings, **given}
        state.needed = set_of(state.spares)
        return partitions

    def _pick_spares(self, state: _Round, partitions: Sequence[HostSet]) -> None:
        links, picker, policy = self._links, self.picker, self._policy
        reserved, free = state.reserved, state.ready
        state.lingering = free & state.written & ~self._releasable & ~picker.domains.unavailable & ~links.quotas.never
        # While a host flaps, a spare that is still draining would come and go with it.
        unsteady = picker.eligible(reserved & state.written & links.loaded & self._near_flapping & ~self._releasable)
        choices = {hosts: self._pick(state, hosts, links.quotas.spare_count(hosts, policy)) for hosts in partitions}
        lenders = self._lenders(state, choices) if policy.cover is CoverKind.ONE_WAY else None
        for partition in largest_first(links, partitions) if lenders else partitions:
            choice, booked = choices[partition], self._booked_in(state, partition)
            lacking = links.quotas.of(partition, policy).minimum - (choice.spares & links.empty).bit_count()
            if lenders and (borrowed := lenders.lend_to(partition, lacking)):
                choice = self._pick(state, partition, links.quotas.spare_count(partition, policy, borrowed))
            chosen = self._within_limit(choice.spares | booked, reserved)
            state.needed |= chosen
            state.regular |= choice.spares
            state.misplaced |= choice.misplaced
            if picker.is_redrawn(partition):
                state.lingering &= ~partition
            staying = state.lingering | unsteady
            if booked & ~links.empty:
                staying |= free & picker.domains.unavailable
            state.spares |= {spare: partition & ~(1 << spare) for spare in members(chosen | partition & staying)}
            if lenders:
                lenders.offer(chosen & ~booked)
        if lenders:
            self._lend(state, lenders, partitions)

    def _pick(self, state: _Round, partition: HostSet, count: int) -> Choice:
        ready = self._by_preference(state, partition, state.ready & partition)
        reserved, booked = state.reserved, self._booked_in(state, partition)
        withheld = state.withheld | self._not_to_drain(state, partition)
        return self.picker.pick(partition, count, ready=ready, reserved=reserved, booked=booked, withheld=withheld)

    def _not_to_drain(self, state: _Round, partition: HostSet) -> HostSet:
        return partition & self._links.occupied & ~state.reserved if partition & self._waiting else 0

    def _booked_in(self, state: _Round, partition: HostSet) -> HostSet:
        booked = partition & self._booked & ~self._not_to_drain(state, partition)
        return booked and self.picker.eligible(booked) | booked & state.ready

    def _lenders(self, state: _Round, choices: Mapping[HostSet, Choice]) -> Lenders:
        """Empty spares can be borrowed from the start. A draining one is offered once its partition has decided."""
        links, history, index = self._links, self._history, self._links.index
        idle = self.picker.eligible(links.empty & ~set_of(state.spares) & ~union(choices))
        empty = (
            idle | (union(choice.spares for choice in choices.values()) | state.lingering) & links.empty & ~self._booked
        )
        recent = {host: spare for host, spare in state.landings.items() if index.names[host] not in history.long_down}
        taken = {spare: state.stored_spares.get(spare, 0) for spare in recent.values()} | {
            index.position[claim.target]: index.source_set(claim.target, claim.sources)
            for claim in self.claims
            if claim.since is None or claim.since > history.claimed_long_before
        }
        return Lenders(links, empty, state.blocked, self.picker.flapping, taken)

    def _lend(self, state: _Round, lenders: Lenders, partitions: Sequence[HostSet]) -> None:
        """Single hosts borrow too: those in no partition, and members whose partition has too few ready spares."""
        links, partitioned = self._links, union(partitions)
        single = links.occupied & ~links.doubtful & ~self._in_use & ~self._claimants & ~set_of(state.landings)
        single &= ~self._written_off
        own = {spare: sources for spare, sources in state.spares.items() if has(partitioned & state.needed, spare)}
        for minimum, hosts in links.quotas.by_minimum(single, self._policy).items():
            lenders.lend_to_each(hosts & ~partitioned, minimum, own, ready_only=False)
            lenders.lend_to_each(hosts & partitioned, minimum, own, ready_only=True)
        for spare, borrowers in lenders.lent.items():
            home = next((hosts for hosts in partitions if has(hosts, spare)), 0)
            state.spares[spare] = (state.spares.get(spare, 0) | home | borrowers) & ~(1 << spare)
        state.lent = set_of(lenders.lent)
        state.needed |= state.lent

    def _by_preference(self, state: _Round, partition: HostSet, own: HostSet) -> tuple[HostSet, ...]:
        """The partition's `own` ready spares, in the order in which they are kept if there are too many."""
        links, written = self._links, own & state.written
        # A spare that hosts outside the partition rely on has to stay anyway.
        relied_on = set_of(s for s in members(written) if state.free[s] & links.into[s] & links.up & ~partition)
        return relied_on, written & ~self._surplus, written, own

    def _within_limit(self, chosen: HostSet, reserved: HostSet) -> HostSet:
        """Leave out the new spares whose drain must wait for its turn."""
        if not (limit := self._policy.max_concurrent):
            return chosen
        to_drain = chosen & ~self._links.empty
        turns = max(0, limit - (to_drain & reserved & ~self._overdue).bit_count())
        return chosen & ~set_of(self.picker.cheapest_first(to_drain & ~reserved)[turns:])

    def _add_outsiders(self, state: _Round) -> None:
        """Add the sources that are members of no partition.

        A down or disabled host may use every spare that would take its VMs. A host with missing data
        keeps the spares that it has.
        """
        links = self._links
        out_of_service = links.occupied & ~links.up & ~links.doubtful & ~self._written_off
        for spare in state.spares:
            doubtful = state.stored_spares.get(spare, 0) & links.doubtful
            state.spares[spare] |= (out_of_service | doubtful) & links.into[spare]

    def _make_before_break(self, state: _Round, partitions: Sequence[HostSet]) -> None:
        """Keep each host with VMs on a spare that it has, until it has a ready one."""
        links, spares, stored_spares = self._links, state.spares, state.stored_spares
        reserved, ready = state.reserved, state.ready & state.needed
        unwanted = union(hosts for hosts in partitions if not links.quotas.spare_count(hosts, self._policy))
        exposed = links.occupied & ~unwanted & ~union(spares[spare] for spare in members(ready))
        # A down host that has somewhere to land needs no second spare.
        exposed &= ~(self._claimants & links.down) & ~self._written_off
        exposed &= ~union(spares[spare] & links.down for spare in members(state.matched))

        def relying_on(spare: int) -> HostSet:
            return stored_spares[spare] & links.into[spare] & exposed

        for spare in sorted(state.free, key=lambda spare: (not has(ready, spare), -relying_on(spare).bit_count())):
            if staying := relying_on(spare):
                spares[spare] = spares.get(spare, 0) | staying
                exposed &= ~spares[spare]
                state.needed |= 1 << spare
        # These protect nobody now, but would again if the down host or the missing data came back.
        for spare in members(state.matched):
            spares[spare] |= relying_on(spare)
        for spare in members(reserved & links.up & links.doubtful):
            fitting = links.into[spare] if links.hosts[spare].has_capacity else links.occupied
            if staying := stored_spares[spare] & fitting & exposed:
                spares[spare] = staying
                state.needed |= 1 << spare

    def _keep_leftovers(self, state: _Round, partitions: Sequence[HostSet]) -> None:
        """Keep the spares that nothing needs now, but that a host may soon need again."""
        links, stored_spares = self._links, state.stored_spares
        # A spare that is still draining has lost its partition if its only peers have lost their data.
        for spare in members(state.reserved & links.loaded & ~union(partitions)):
            if sources := stored_spares[spare] & links.into[spare] & links.doubtful:
                state.spares[spare] = sources
        for spare in members(state.lingering & ~set_of(state.spares)):
            # A source that was emptied for maintenance will need it again.
            if sources := stored_spares[spare] & (links.into[spare] | self._in_maintenance) & ~self._written_off:
                state.spares[spare] = sources
