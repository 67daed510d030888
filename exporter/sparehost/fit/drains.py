"""The migrations that would empty the spares.

The drains compete for room, so they are worked out one after the other, each on top of those before it. Those that
are under way come first. Then every partition gets room for its first spare before any gets a second.

A drain fits if each VM has one of the `Destinations`, and a `Guard` finds no host worse off. Drains end in any order,
or not at all, so that is checked twice: after the earlier drains, and without them.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from sparehost.fit.assessment import Assessment
from sparehost.fit.destinations import LIVE_STATES, Destinations
from sparehost.fit.harm import Guard
from sparehost.fit.links import Links
from sparehost.fit.packer import largest_first
from sparehost.fit.recovery import Roles, Room, carry_on
from sparehost.fit.search import Moves, search, targets_of
from sparehost.model.fleet import VM, VMState
from sparehost.model.hostset import HostSet, first, has, members, set_of, union
from sparehost.model.names import named_group, named_vm
from sparehost.model.plan import History
from sparehost.model.policy import CoverKind, Policy
from sparehost.model.vms import not_evacuable

MOST_RETRIES = 4
"""How often a drain that would hurt a host is tried again with other destinations."""
TIGHT_SHARE = 0.25
"""If the drains need more of the free room than this, they fill small gaps first."""
MOST_SEARCHED_VMS, SEARCH_STEPS = 10, 200
MOST_CHECKS = 10_000
"""Of other hosts, for one schedule. Past half of this, a drain is checked only after the earlier ones."""
UNCHECKED = "it is checked only once earlier drains have ended, because too many hosts are short of room"

_PASSING_STATES = (VMState.BUILDING, VMState.RESIZED)


class Situation(NamedTuple):
    """All that the drains depend on, beside the links."""

    spares: Roles
    partitions: Sequence[HostSet]
    policy: Policy
    under_way: HostSet
    avoided: HostSet

    @classmethod
    def of(
        cls, links: Links, spares: Roles, partitions: Sequence[HostSet], policy: Policy, history: History
    ) -> "Situation":
        begun, moving = links.index.set_of(history.draining), {*history.moving, *links.bound_for}
        if moving:
            begun |= set_of(s for s in members(spares.draining) if any(vm.id in moving for vm in links.own_vms(s)))
        avoided = links.index.set_of(history.flapping | history.lent) | links.domains(policy).unavailable
        return cls(spares, tuple(partitions), policy, begun & spares.draining, avoided)

    def waiting_for(self, links: Links) -> dict[str, str]:
        """The zones in which a down host would take the next spare that is emptied, each with one such host."""
        unlanded = members(links.waiting & ~set_of(self.spares.landings))
        return {links.hosts[host].zone: links.hosts[host].name for host in reversed(unlanded)}

    def unsettled(self, links: Links) -> HostSet:
        return union(links.zones[zone] for zone in self.waiting_for(links))


class Placement(NamedTuple):
    moves: Moves
    """Each VM with its destination. Empty unless all have one."""
    obstacle: str | None = None
    hopeless: bool = False
    """Waiting for room will not help."""


class Tally(NamedTuple):
    """The VMs of one host."""

    protected: int
    recoverable: int
    unplaced: int


class Schedule(NamedTuple):
    drains: Mapping[int, Placement]
    """By spare, in the order in which they got their room."""
    fitting: HostSet
    covered: HostSet
    """The hosts that have a ready spare once those have ended."""
    after: Mapping[int, Tally]
    """At that time, for each host in a zone and cell with such a drain, unless the zone is `waiting_for` a host."""
    exhausted: bool
    """Some drains may be left unchecked."""

    def cut_to(self, links: Links, situation: Situation) -> "Schedule":
        """A stand-in for the schedule of a later fleet with the same hosts. It is good for showing only."""
        draining = situation.spares.draining
        drains = {spare: placement for spare, placement in self.drains.items() if has(draining, spare)}
        drains |= {spare: Placement((), "it is not checked yet") for spare in members(draining & ~set_of(drains))}
        after = {host: tally for host, tally in self.after.items() if not has(links.down, host)}
        return self._replace(drains=drains, fitting=self.fitting & draining, after=after)


def schedule(links: Links, situation: Situation, checkpoint: Callable[[], None] = carry_on) -> Schedule:
    return links.remember(situation, partial(_schedule, links, situation, checkpoint))


def _schedule(links: Links, situation: Situation, checkpoint: Callable[[], None]) -> Schedule:
    spares, drains = situation.spares, {}
    planner = DrainPlanner(links, situation, checkpoint)
    queues = {hosts: cheapest_first(links, hosts & spares.draining) for hosts in situation.partitions}
    for partition, spare in planner.turns(queues):
        checkpoint()
        drains[spare] = planner.empty(spare, partition, spares.sources[spare])
    return Schedule(drains, planner.emptied, planner.covered, planner.tallies(), planner.exhausted)


def cheapest_first(links: Links, hosts: HostSet) -> list[int]:
    workloads = links.workloads
    return sorted(members(hosts), key=lambda host: (workloads[host].load["memory"], workloads[host].load["cpu"]))


class DrainPlanner:
    def __init__(self, links: Links, situation: Situation, checkpoint: Callable[[], None] = carry_on) -> None:
        self._links = links
        self._checkpoint = checkpoint
        self._situation = situation
        ready, sources = situation.spares.ready, situation.spares.sources
        self._protects = {spare: self._taken_by(spare, sources[spare]) for spare in members(ready)}
        self.covered = self._covered_before = union(self._protects.values())
        self.emptied: HostSet = 0
        self._tight: dict[HostSet, bool] = {}
        self._guards: dict[HostSet, tuple[Guard, Guard]] = {}
        """For each zone and cell: one that follows the drains, and one that stays as it was before them."""

    @cached_property
    def room(self) -> Room:
        """After the drains so far."""
        return self._new_room()

    @cached_property
    def destinations(self) -> Destinations:
        situation = self._situation
        destinations = Destinations(self._links, self.room.packer, situation.partitions, situation.spares)
        destinations.avoided = situation.avoided
        return destinations

    @property
    def _checks(self) -> int:
        return sum([guard.checks for guards in self._guards.values() for guard in guards])

    @property
    def exhausted(self) -> bool:
        return self._checks >= MOST_CHECKS

    def turns(self, queues: Mapping[HostSet, Iterable[int]]) -> Iterator[tuple[HostSet, int]]:
        """`queues` has the hosts to empty in each partition. Each turn depends on which drains have fitted so far."""
        links, situation = self._links, self._situation
        order = sorted((hosts for hosts in queues if hosts & situation.spares.draining), key=self._precedence)
        for hosts in order:
            yield from ((hosts, spare) for spare in cheapest_first(links, hosts & situation.under_way))
        waiting = [iter(queues[hosts]) for hosts in order]
        # Drains that cannot start must not use up the checks of those that can.
        unsettled = situation.unsettled(links)
        heap = sorted((bool(hosts & unsettled), self._spares_of(hosts), number) for number, hosts in enumerate(order))
        while heap:
            is_late, _, number = heapq.heappop(heap)
            if (spare := next(waiting[number], None)) is not None:
                if not has(situation.under_way, spare):
                    yield order[number], spare
                heapq.heappush(heap, (is_late, self._spares_of(order[number]), number))

    def empty(self, spare: int, partition: HostSet, sources: HostSet, shunned: HostSet = 0) -> Placement:
        """Place all the VMs of a spare, or none. The `shunned` hosts get none. Protected VMs stay protected."""
        if obstacle := self._obstacle(spare):
            return obstacle
        if self.exhausted:
            return Placement((), UNCHECKED)
        covered, victim = self._taken_by(spare, sources), None
        if has(self.covered, spare):
            shunned |= self._links.within_reach(self._links.hosts[spare]) & ~self.covered & ~covered
        vms = [*self._links.own_vms(spare), *self.room.arrivals.get(spare, ())]  # Also those with `protect: false`.
        for retry in range(MOST_RETRIES + 1):
            mark = self.room.packer.mark()
            # Spreading keeps the load even. Tight packing finds room in small gaps, and leaves the large ones.
            tightest = retry > 0 or self._is_tight(spare)
            placement = self._pack(vms, spare, partition, ~shunned, tightest=tightest)
            if placement.obstacle:
                break
            if (victim := self._commit(spare, covered, placement.moves, mark)) is None:
                return placement
            needed = 1 << victim | targets_of(self.room.assess(victim).scarce)
            if retry and not needed & targets_of(placement.moves):
                break
            shunned |= needed
        if victim is None:
            return placement
        return Placement(
            (), f"that would use up room that the VMs of {self._links.index.names[victim]} need if it fails"
        )

    def may_fit(self, host: int, opened: HostSet) -> bool:
        """A quick look, which rules out most drains in a full cloud. The `opened` spares count as destinations."""
        packer, bound_for = self.room.packer, self._links.bound_for
        vms = [vm for vm in self._links.own_vms(host) if vm.id not in bound_for]
        return not packer.too_wide(vms, packer.reach(host) & (opened | ~self.destinations.closed))

    def other_home(self, vm: VM, spare: int, tried: HostSet) -> int | None:
        """Where the VM goes if the drain does without the hosts that were `tried`."""
        situation = self._situation
        partition = next(hosts for hosts in situation.partitions if has(hosts, spare))
        moves = self.empty(spare, partition, situation.spares.sources[spare], tried).moves
        return next((host for own, host in moves if own.id == vm.id), None)

    def close(self, host: int) -> bool:
        """Make a spare of the host without emptying it. False if VMs of other drains have nowhere else to go."""
        if self._pack(self.room.arrivals.get(host, ()), host, 0, -1, tightest=True).obstacle:
            return False
        self.destinations.closed |= 1 << host
        return True

    def tallies(self) -> dict[int, Tally]:
        links = self._links
        changed = union(cell for cell in self._guards if cell & self.emptied) & (links.occupied | links.empty)
        changed &= ~self._situation.unsettled(links)
        known = union(together.recovering_fully for together, _ in self._guards.values())
        return {host: self._tally(host, known) for host in members(changed & ~links.down)}

    def _tally(self, host: int, recovering_fully: HostSet) -> Tally:
        links, workload = self._links, self._links.workloads[host]
        if has(self.emptied, host):
            return Tally(0, 0, 0)
        count, covered = len(self.room.vms_on(host)), has(self.covered, host)
        if covered and not workload.not_evacuable and not has(links.doubtful, host):
            return Tally(count, count, 0)
        if not covered and has(recovering_fully, host) and links.hosts[host].has_capacity:
            return Tally(0, count, 0)
        found = self.room.assess(host, self._spare_for(host) if covered else None)
        if not links.hosts[host].has_capacity:
            return Tally(0, 0, found.lost)
        recoverable = count - found.lost - len(found.unchecked)
        vms = self.room.vms_on(host)
        blocked = {vm.id for vm in workload.unanswered}.union(not_evacuable(vms, links.fleet.groups))
        return Tally(sum(vm.id not in blocked for vm in vms) if covered else 0, recoverable, found.lost)

    def _spare_for(self, host: int) -> int:
        return next(spare for spare, hosts in self._protects.items() if has(hosts, host))

    def _taken_by(self, spare: int, sources: HostSet) -> HostSet:
        return sources & (self._links.into[spare] | self._links.empty)

    def _new_room(self) -> Room:
        room = Room(self._links, self._situation.spares, self._situation.policy)
        room.checkpoint = self._checkpoint
        return room

    @cached_property
    def _room_before(self) -> Room:
        return self._new_room()

    def _precedence(self, partition: HostSet) -> tuple[int, float]:
        """The least memory to move for each VM that is protected. With one-way cover, the largest hosts come first."""
        links, hosts = self._links, members(partition & self._links.occupied)
        lends = self._situation.policy.cover is CoverKind.ONE_WAY
        size = links.hosts[first(links.sizes.same_as(first(partition)))].capacity.get("memory", 0) if lends else 0
        least = min([links.workloads[host].load["memory"] for host in hosts])
        return -size, least / max(1, sum([links.workloads[host].own_count for host in hosts]))

    def _is_tight(self, spare: int) -> bool:
        """Whether the drains of its zone and cell need so much of the room that none must be wasted."""
        links, spares = self._links, self._situation.spares
        cell = links.within_reach(links.hosts[spare])
        if cell not in self._tight:
            running, draining = members(cell & links.measured & ~spares.ready), members(cell & spares.draining)
            self._tight[cell] = any(
                TIGHT_SHARE * sum([max(0, self._room_before.packer.free(host, r)) for host in running])
                < sum([links.workloads[host].load[r] for host in draining])
                for r in ("cpu", "memory")
            )
        return self._tight[cell]

    def _spares_of(self, partition: HostSet) -> int:
        return (partition & (self._situation.spares.ready | self.emptied)).bit_count()

    def _obstacle(self, spare: int) -> Placement | None:
        links = self._links
        pinned, accepted = links.not_migratable(spare), links.answers.accepted
        for vm in links.own_vms(spare):
            if vm.kind is None or vm.kind not in accepted:
                return Placement((), f"it is not known which hosts accept VM {named_vm(vm)}")
            if vm.id in pinned or not (vm.state in LIVE_STATES or vm.state is VMState.STOPPED):
                obstacle = f"VM {named_vm(vm)} cannot be migrated ({pinned.get(vm.id, vm.state)})"
                return Placement((), obstacle, hopeless=vm.state not in _PASSING_STATES)
        return None

    def _pack(self, vms: Sequence[VM], spare: int, partition: HostSet, only: HostSet, *, tightest: bool) -> Placement:
        """The packer gets the moves."""
        packer, destinations, bound_for = self.room.packer, self.destinations, self._links.bound_for
        waiting = largest_first(vm for vm in vms if vm.id not in bound_for)
        under_way = [(vm, bound_for[vm.id]) for vm in vms if vm.id in bound_for]
        tiers = {
            live: [hosts & only for hosts in destinations.tiers(spare, partition, live=live)]
            for live in {vm.state in LIVE_STATES for vm in waiting}
        }
        usable = union(next(iter(tiers.values()), ()))

        def find(vm: VM, among: HostSet, *, tightest: bool) -> int | None:
            among, own = among & destinations.open_to(vm), tiers[vm.state in LIVE_STATES]
            return packer.find(vm, own, tightest=tightest, only=among, veto=destinations.veto)

        # The VM with the most memory goes first. In a cloud that is short of CPUs, a later one would undo it all.
        if too_wide := packer.too_wide(waiting, usable):
            return Placement((), self._no_room(too_wide[0]))
        mark, obstacle = packer.mark(), None
        for tight in (tightest, not tightest):
            moves: list[tuple[VM, int]] = []
            for vm in waiting:
                if (host := find(vm, -1, tightest=tight)) is None:
                    break
                packer.place(vm, host)
                moves.append((vm, host))
            else:
                return Placement([*under_way, *moves])
            obstacle = obstacle or self._why_no_place(vm, usable)
            packer.undo(mark)
            if find(vm, -1, tightest=tight) is None:
                return Placement((), self._why_no_place(vm, usable))
        if len(waiting) <= MOST_SEARCHED_VMS:
            choices = {vm: packer.candidates(vm, usable & destinations.open_to(vm)) for vm in waiting}
            if found := search(packer, choices, partial(find, tightest=True), SEARCH_STEPS)[0]:
                packer.place_all(found)
                return Placement([*under_way, *found])
        return Placement((), obstacle)

    def _no_room(self, vm: VM) -> str:
        is_protected = has(self.covered, self._links.index.position[vm.host])
        return f"no other {'protected host' if is_protected else 'host'} has room for VM {named_vm(vm)}"

    def _why_no_place(self, vm: VM, hosts: HostSet) -> str:
        packer = self.room.packer
        if not (with_room := packer.candidates(vm, hosts)):
            return self._no_room(vm)
        if not all(packer.pools.allow(vm, host) for host in members(with_room)):
            pool = named_group(self._links.fleet, vm.group or "")
            return f"no other host has room for VM {named_vm(vm)} within the limits of its pool {pool}"
        if vm.state is VMState.PAUSED:
            return f"VM {named_vm(vm)} is paused, and would leave its new host only partly protected"
        harm = "could then no longer fail over within its partition or to its spare"
        return f"each host with room for VM {named_vm(vm)} {harm}"

    def _commit(self, spare: int, covered: HostSet, moves: Moves, mark: int) -> int | None:
        """The packer has had these moves since the mark. If a host would be worse off, undo them and return that."""
        together, alone = self._guards_of(spare)
        after, targets = self.room.after_drain(spare, moves), targets_of(moves)
        safe, assessed = covered & ~self._links.overcrowded | 1 << spare, dict[int, Assessment]()
        sheltered = together.sheltered(after, self._links.into[spare] & ~safe)
        victim = together.victim(after, together.at_stake(after, targets, safe | set_of(sheltered)), assessed)
        if victim is None and self._checks < MOST_CHECKS // 2:
            victim = self._hurt_alone(alone, after, spare, safe, moves)
        if victim is not None:
            self.room.packer.undo(mark)
            return victim
        together.accept(after, targets, safe, sheltered | assessed)
        self.room = after
        self._protects[spare] = covered
        self.covered |= covered
        self.emptied |= 1 << spare
        self.destinations.closed |= 1 << spare
        return None

    def _hurt_alone(self, guard: Guard, after: Room, spare: int, safe: HostSet, moves: Moves) -> int | None:
        links, before = self._links, self._room_before
        is_first = not self.emptied & links.cell_of(links.hosts[spare])
        own = [(vm, host) for vm, host in moves if vm.host == links.index.names[spare]]
        if is_first or not (at_stake := guard.at_stake(after, targets_of(own), safe)).hosts:
            return None
        mark = before.packer.place_all(move for move in own if move[0].id not in links.bound_for)
        victim = guard.victim(before.after_drain(spare, own), at_stake, {})
        before.packer.undo(mark)
        return victim

    def _guards_of(self, spare: int) -> tuple[Guard, Guard]:
        links = self._links
        cell = links.cell_of(links.hosts[spare])
        if cell not in self._guards:
            safe = self._covered_before & ~links.overcrowded
            exposed = cell & (links.occupied | links.empty) & ~links.down & ~safe
            self._guards[cell] = Guard(self._room_before, exposed), Guard(self._room_before, exposed)
        return self._guards[cell]
