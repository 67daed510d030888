"""Where the VMs of a host would go if it alone failed now.

`Room` is the free room of a fleet, after the hosts that are down already have taken theirs. It is on running hosts
first, then on draining spares, and last on ready ones. A later tier is used only if that saves more VMs.

Most VMs need not be placed to know that they fit: `Plenty` shows that by counting. For the others any places are proof
enough, so `assess` takes the first that it finds. It looks for the best ones only if that fails, or if it is asked
where the VMs go.
"""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

from msgspec.structs import replace

from sparehost.fit.links import Links
from sparehost.fit.packer import Packer, largest_first, size_of
from sparehost.fit.plenty import Bulk, Bulks, Plenty
from sparehost.fit.search import Attempt, Choices, Moves, best_attempt, first_fit
from sparehost.model.fleet import VM, Kind, Obstacle
from sparehost.model.hostset import HostSet, first, has, members, set_of, union
from sparehost.model.names import named_group
from sparehost.model.policy import Policy
from sparehost.model.site import storage_needs
from sparehost.model.units import format_amount
from sparehost.model.vms import never_evacuated
from sparehost.text import listed

SEARCH_STEPS = 200_000
"""Shared evenly by the hosts of a fleet."""
FEWEST_STEPS, MOST_STEPS = 50, 3_000
_MOST_COMPARED = 16

UNCHECKED_NEEDS = "it has NUMA, huge-page or PCI needs, which can be checked only on an empty host like its own"


class Roles(NamedTuple):
    """What each reserved host is to the others."""

    sources: Mapping[int, HostSet] = {}
    """Of each spare that is not `taken`."""
    ready: HostSet = 0
    draining: HostSet = 0
    taken: HostSet = 0
    """In use, or matched to a down host."""
    landings: Mapping[int, int] = {}
    """The spare of each down host that has one."""
    claims: Mapping[int, HostSet] = {}
    """The spares that each host has claimed. They are room for it, and for no other."""
    enforced: bool = False
    """Cortex lets a spare take only the VMs of its sources, all together."""


class Assessment(NamedTuple):
    moves: Moves
    """Unless it is `whole`, without some that are sure to find a place."""
    scarce: Moves
    """Those of them that compete for room. Unless it is `whole`, the places may be worse than an evacuation's."""
    left: Sequence[VM]
    """Nova would evacuate these, but there is no place for them."""
    stuck: Mapping[str, str]
    """Nova would not evacuate these."""
    unchecked: Sequence[VM]
    proven: bool
    contested: HostSet
    margin: int
    """Nothing gets worse unless one of the `contested` hosts loses room, or more others than this."""

    @property
    def lost(self) -> int:
        return len(self.left) + len(self.stuck)


class Outlook(NamedTuple):
    """An assessment in words. All is by the VM's id."""

    placements: Mapping[str, str]
    """The host of each VM that has a place, whether that is the spare or free room."""
    unplaced: Mapping[str, str]
    unchecked: Mapping[str, str]
    proven: bool
    """False if a longer search might find places for the unplaced VMs."""


class Room:
    """Belongs to one thread, like its packer."""

    def __init__(
        self, links: Links, spares: Roles, policy: Policy, *, down_first: bool = True, packer: Packer | None = None
    ) -> None:
        self._links = links
        self._enforced = spares.enforced
        self._claims = spares.claims
        self._steps = min(max(SEARCH_STEPS // max(1, len(links.hosts)), FEWEST_STEPS), MOST_STEPS)
        self.packer = packer or Packer(links, policy)
        self.running = links.measured & ~spares.taken & ~spares.ready & ~spares.draining
        self._draining, self._ready = (0, 0) if spares.enforced else (spares.draining, spares.ready)
        self._empty = links.empty
        self.arrivals: dict[int, Sequence[VM]] = {}
        """The VMs that drains have brought to each host."""
        self._bulks = Bulks.of(links)
        self._plenty: dict[int, Plenty] = {}
        self.down: dict[int, Outlook] = {}
        """For each host that is down with VMs."""
        self.down_assessments: dict[int, Assessment] = {}
        for host in in_turn(links, links.down) if down_first else ():
            found = self.down_assessments[host] = self.assess(host, spares.landings.get(host), whole=True)
            self.down[host] = self._in_words(host, found)
            for vm, target in found.moves:
                if links.bound_for.get(vm.id) != target:
                    self.packer.place(vm, target)
                    self._empty &= ~(1 << target)
            self._plenty = {}

    def outlook(self, host: int, spare: int | None = None, *, whole: bool = True) -> Outlook:
        """`spare` is the ready one that would take the host. Unless it is `whole`, some placements are left out."""
        return self.down[host] if host in self.down else self._in_words(host, self.assess(host, spare, whole=whole))

    def assess(self, host: int, spare: int | None = None, *, whole: bool = False) -> Assessment:
        if spare is None and not whole and (bulk := self._bulk(host)):
            plenty = self._plenty_near(host)
            if (margin := plenty.margin_for(bulk)) is None and (found := self.sheltered(host)):
                return found
            if margin := margin or plenty.margin_by_size(bulk, self.vms_on(host)):
                return Assessment((), (), (), {}, (), True, 0, margin)

        links, workload, vms = self._links, self._links.workloads[host], self.vms_on(host)
        has_obstacles = workload.not_evacuable or host in self.arrivals
        stuck = never_evacuated(vms, links.fleet.groups) if has_obstacles else {}
        unchecked = [vm for vm in workload.unanswered if not vm.shadow and vm.id not in stuck]
        if stuck or unchecked:
            vms = [vm for vm in vms if vm.id not in stuck and vm.kind in links.answers.accepted]
        settled: list[tuple[VM, int]] = []
        if spare is not None and not has(links.overcrowded, host):
            settled, vms = [(vm, spare) for vm in vms], []
        elif has(links.down, host) and links.bound_for:
            settled = [(vm, links.bound_for[vm.id]) for vm in vms if vm.id in links.bound_for]
            vms = [vm for vm in vms if vm.id not in links.bound_for]

        scarce, plentiful, margin = self._plenty_near(host).split(vms)
        particular = self._bulks.particular(vms)
        if not (scarce or whole or particular or spare is not None):
            return Assessment(settled, (), (), stuck, unchecked, True, 0, margin)

        reach = self.packer.reach(host) & (-1 if spare is None else ~(1 << spare))
        running = self.running | self._claims.get(host, 0)
        tiers = [running & reach, *filter(None, (self._draining & reach, self._ready & reach))]
        if spare is not None and vms:
            # The spare takes only some members of a server group, and which ones matters.
            scarce, plentiful, tiers = [(vm, 0) for vm in vms], (), [1 << spare, *tiers]
        attempt, contested = self._contest(scarce, tiers, anywhere=not (whole or particular or spare is not None))
        if attempt.left and len({vm.priority for vm in vms}) > 1:
            plentiful, attempt = (), self._by_priority(largest_first(vms), tiers)._replace(proven=attempt.proven)
            contested = self._candidates(vms, union(tiers))
        moves = attempt.moves
        if whole or (particular and self._empty & tiers[0]):
            moves = self._completed(moves, largest_first(plentiful), tiers[0])
        if particular:
            twins = self._empty & links.boundaries.twins(host)
            sure = {vm.id for vm, to in moves if to == spare or has(twins, to)}
            unchecked += [vm for vm in particular if vm.id not in sure and vm not in attempt.left]
            # Any change may decide whether these VMs still go to an empty host.
            contested |= reach if sure else 0
        moves = [*settled, *moves]
        return Assessment(moves, attempt.moves, attempt.left, stuck, unchecked, attempt.proven, contested, margin)

    def sheltered(self, host: int) -> Assessment | None:
        """If one ready spare could take all its VMs, the room on running hosts does not matter."""
        links = self._links
        spares = self._ready & self._empty & links.onto[host] & ~(1 << host)
        if not spares or host in self.arrivals or not (bulk := self._bulk(host)):
            return None
        spare = first(spares)
        # The load leaves out the resources that its host lacks.
        wanted = {r: bulk.count * amount for r, amount in bulk.largest.items()} | dict(links.workloads[host].load)
        # A VM that was placed there meanwhile may be of the same server group, so all memory must be free.
        if not self.packer.has_room(spare, wanted | {"memory": links.hosts[spare].room("memory")}):
            return None
        return Assessment((), (), (), {}, (), True, 1 << spare, len(links.hosts))

    def _bulk(self, host: int) -> Bulk | None:
        bulk = None if has(self._links.down, host) else self._bulks.on_host(host, self.packer)
        if bulk is None or (arrivals := self.arrivals.get(host)) is None:
            return bulk
        return self._bulks.with_arrivals(bulk, arrivals, self.packer) if arrivals else None

    def vms_on(self, host: int) -> Sequence[VM]:
        """Those to protect."""
        own = self._links.vms_to_protect(host)
        return [*own, *(vm for vm in self.arrivals[host] if vm.protect)] if host in self.arrivals else own

    def usable_for(self, host: int) -> HostSet:
        """The hosts that have room for at least one of this host's VMs."""
        return self._candidates(self.vms_on(host), self.room_for(host))

    def after_drain(self, spare: int, moves: Moves) -> Self:
        """The two share their packer, which must have these moves already. Its `undo` takes back what this does."""
        after, bit = copy.copy(self), 1 << spare
        self.packer.remove([vm for vm, _ in moves], spare)
        after.arrivals = {**self.arrivals, spare: ()}
        for vm, target in moves:
            after.arrivals[target] = (*after.arrivals.get(target, ()), vm)
        after._empty = (self._empty | bit) & ~set_of([target for _, target in moves])
        after.running, after._draining = self.running & ~bit, self._draining & ~bit
        after._ready = 0 if self._enforced else self._ready | bit
        after._plenty = {}
        return after

    def _plenty_near(self, host: int) -> Plenty:
        cell = self._links.within_reach(self._links.hosts[host])
        if id(cell) not in self._plenty:
            self._plenty[id(cell)] = Plenty(self._links, self.packer, self.running & cell)
        return self._plenty[id(cell)]

    def room_for(self, host: int) -> HostSet:
        return (self.running | self._claims.get(host, 0) | self._draining | self._ready) & self.packer.reach(host)

    def _candidates(self, vms: Sequence[VM], hosts: HostSet) -> HostSet:
        return union(self.packer.candidates(vm, hosts) for vm in vms)

    def _contest(self, scarce: Choices, tiers: Sequence[HostSet], *, anywhere: bool) -> tuple[Attempt, HostSet]:
        """Also the hosts that the outcome depends on. With `anywhere`, the VMs need not get their best places."""
        packer, room, preferred = self.packer, union(tiers), tiers[0]
        scarce = sorted(scarce, key=lambda choice: size_of(choice[0]), reverse=True)
        choices = [(vm, hosts & preferred or packer.candidates(vm, room)) for vm, hosts in scarce]
        choices = [choice for choice in choices if choice[1]]  # Those that fit nowhere are not tried.
        vms, easy = [vm for vm, _ in choices], first_fit(packer, choices)
        if anywhere and easy is not None:
            attempt, contested = Attempt(easy, ()), set_of([target for _, target in easy])
        else:
            contested = self._candidates(vms, room)
            attempt = self._attempt(vms, [preferred, *(tier for tier in tiers[1:] if tier & contested)])
            attempt = Attempt(easy, ()) if attempt.left and easy is not None else attempt
        if len(attempt.moves) < len(scarce):
            placed = {vm.id for vm, _ in attempt.moves}
            left = [vm for vm, _ in scarce if vm.id not in placed]
            attempt = Attempt(attempt.moves, left, attempt.proven or len(vms) < len(scarce))
        return attempt, contested

    def _attempt(self, vms: Sequence[VM], tiers: Sequence[HostSet]) -> Attempt:
        if not vms:
            return Attempt((), ())
        best = best_attempt(self.packer, vms, tiers[:1], self._steps)
        for used in range(2, len(tiers) + 1):
            if best.left:
                wider = best_attempt(self.packer, vms, tiers[:used], self._steps)
                best = wider if len(wider.left) < len(best.left) else best._replace(proven=wider.proven)
        if best.left and len(tiers) > 1 and any(self.packer.candidates(vm, union(tiers[1:])) for vm in vms):
            # Keeping off the spares must not cost a VM its place.
            level = best_attempt(self.packer, vms, [union(tiers)], self._steps)
            best = level if len(level.left) < len(best.left) else best
        return best

    def _by_priority(self, vms: Sequence[VM], tiers: Sequence[HostSet]) -> Attempt:
        """Only where some VM must stay down does the order matter."""
        mark = self.packer.mark()
        moves: list[tuple[VM, int]] = []
        left: list[VM] = []
        for priority in sorted({vm.priority for vm in vms}, reverse=True):
            attempt = self._attempt([vm for vm in vms if vm.priority == priority], tiers)
            self._place(attempt.moves)
            moves += attempt.moves
            left += attempt.left
        self.packer.undo(mark)
        return Attempt(moves, left)

    def _completed(self, moves: Moves, plentiful: Sequence[VM], running: HostSet) -> Moves:
        mark = self._place(moves)
        rest = best_attempt(self.packer, plentiful, [running], 0)
        self.packer.undo(mark)
        assert not rest.left
        return [*moves, *rest.moves]

    def _place(self, moves: Moves) -> int:
        mark = self.packer.mark()
        for vm, target in moves:
            self.packer.place(vm, target)
        return mark

    def _in_words(self, host: int, found: Assessment) -> Outlook:
        links, unplaced = self._links, {}
        if found.left:
            room = self.room_for(host)
            unplaced = self._lacks([vm for vm in found.left if not self.packer.candidates(vm, room)], room)
            if crowded_out := [vm for vm in found.left if vm.id not in unplaced]:
                mark = self._place(found.scarce)
                unplaced |= self._lacks(crowded_out, room, " once the other VMs are placed")
                self.packer.undo(mark)
                unplaced = {vm.id: unplaced[vm.id] for vm in found.left}
        unplaced |= {vm_id: _why_stuck(obstacle) for vm_id, obstacle in found.stuck.items()}
        unchecked = {vm.id: _why_unchecked(links, vm) for vm in found.unchecked}
        placements = {vm.id: links.index.names[target] for vm, target in found.moves}
        return Outlook(placements, unplaced, unchecked, found.proven or bool(found.stuck))

    def _lacks(self, vms: Sequence[VM], room: HostSet, when: str = "") -> dict[str, str]:
        roomiest: dict[HostSet, int] = {}
        return {vm.id: self._lack(vm, room, when, roomiest) for vm in vms}

    def _lack(self, vm: VM, room: HostSet, when: str, roomiest: dict[HostSet, int]) -> str:
        assert vm.kind is not None
        packer, needs = self.packer, vm.kind.flavor.needs
        if not (accepting := self._links.answers.accepted[vm.kind] & room):
            return self._behind_a_boundary(vm, vm.kind) or "no other available host accepts it"
        if when and packer.candidates(vm, room):
            group = named_group(self._links.fleet, vm.group or "")
            return f"its server group {group} is at its limit on each host that has room"
        but_memory = {resource: amount for resource, amount in needs.items() if resource != "memory"}
        hosts = packer.with_room(but_memory, accepting) or accepting
        if (closest := roomiest.get(hosts)) is None:
            closest = roomiest[hosts] = packer.by_memory(hosts)
        lacking = {r: amount - free for r, amount in needs.items() if amount > (free := packer.free(closest, r))}
        wanted = listed([format_amount(resource, needs[resource]) for resource in lacking])
        missing = listed([format_amount(resource, amount) for resource, amount in lacking.items()])
        name = self._links.index.names[closest]
        return f"it needs {wanted}, and the host with the most room, {name}, lacks {missing}{when}"

    def _behind_a_boundary(self, vm: VM, kind: Kind) -> str | None:
        """Names a host that would do, but for the cell, the storage, the architecture or the like."""
        links, source = self._links, self._links.index.position[vm.host]
        near = (self.running | self._draining | self._ready) & links.zones[links.hosts[source].zone] & ~(1 << source)
        if barred := near & links.answers.accepted[kind] & ~self.packer.reach(source):
            other = first(barred)
            objections = links.boundaries.objections(source, other)
        elif (storage := storage_needs(vm)) and (near := near & self.packer.reach(source)):
            plain = replace(kind, implied_traits=tuple(own for own in kind.implied_traits if own[0] not in storage))
            suited = (i for i in members(near)[:_MOST_COMPARED] if not links.rules.objections(plain, links.hosts[i]))
            other = next(suited, source)
            shares = all((trait in links.hosts[other].traits) == wanted for trait, wanted in storage.items())
            objections = [] if shares else ["does not reach the storage that holds its disks"]
        else:
            return None
        if not objections:
            return None
        return f"no other available host can take it: {links.index.names[other]}, for example, {objections[0]}"


def _why_stuck(obstacle: str) -> str:
    if obstacle == Obstacle.LOCAL_DISKS:
        return "its disks are on its host, and an evacuation would rebuild it with blank ones"
    return f"Nova would not evacuate it ({obstacle})"


def _why_unchecked(links: Links, vm: VM) -> str:
    if vm.kind is None:
        return "its details are unknown"
    return UNCHECKED_NEEDS if vm.kind in links.answers.accepted else "the scheduler rejected the request for it"


def in_turn(links: Links, down: HostSet) -> list[int]:
    """The order in which down hosts take their room: by the highest priority of a VM, and then the busiest first."""
    return sorted(links.busiest_first(down), key=lambda host: -_top_priority(links.vms_to_protect(host)))


def _top_priority(vms: Sequence[VM]) -> int:
    return max([vm.priority for vm in vms], default=0)


def neediest_first(links: Links, down: HostSet) -> list[int]:
    """First the down host for which a spare would save the most VMs that free room would not."""
    if down.bit_count() < 2:
        return members(down)
    needs = links.remember("what a spare would save", partial(_needs_of_down_hosts, links))
    return sorted(members(down), key=needs.__getitem__, reverse=True)


def _needs_of_down_hosts(links: Links) -> dict[int, tuple[int, ...]]:
    """It leaves out the empty hosts, so that the planner and the verdicts agree whichever of those are reserved."""
    room = Room(links, Roles(taken=links.empty), Policy(), down_first=False)
    return {host: need_for_a_spare(links, host, room.assess(host)) for host in members(links.down)}


def need_for_a_spare(links: Links, host: int, found: Assessment) -> tuple[int, ...]:
    to_move = links.workloads[host].protect_count - len(found.stuck)
    return bool(found.left), _top_priority(found.left), len(found.left), len(found.unchecked), to_move
