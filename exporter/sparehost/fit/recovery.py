"""Where the VMs of a host would go if it alone failed now.

`Room` is the free room of a fleet, after the hosts that are down already have taken theirs. It is on running hosts
first, then on draining spares, and last on ready ones. A later tier is used only if the VMs do not fit without it.

`assess` first decides which VMs come back, in all tiers at once. Most need not be placed to know that: `Plenty` shows
it by counting. For the others any places are proof enough. Only if it is asked where they go does it look for the best.
"""

import copy
from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple, Self

from sparehost.fit.assessment import Assessment, Outlook, Wording
from sparehost.fit.links import Links
from sparehost.fit.packer import Packer, largest_first
from sparehost.fit.plenty import Bulk, Bulks, Plenty
from sparehost.fit.search import Attempt, Moves, best_attempt, first_fit, most_that_fit, places_beside, targets_of
from sparehost.model.fleet import VM, Resources
from sparehost.model.hostset import HostSet, first, has, members, union
from sparehost.model.policy import Policy
from sparehost.model.vms import never_evacuated, total_needs

SEARCH_STEPS = 200_000
"""Shared evenly by the hosts of a fleet."""
FEWEST_STEPS, MOST_STEPS = 50, 3_000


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


def carry_on() -> None:
    """The checkpoint of work that nothing interrupts."""


class Room:
    """Belongs to one thread, like its packer."""

    def __init__(self, links: Links, spares: Roles, policy: Policy, packer: Packer | None = None) -> None:
        """With a `packer` it has the room that is left in that, and the down hosts take none."""
        self._links = links
        self.checkpoint: Callable[[], None] = carry_on
        """Called before each assessment."""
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
        self._untouched, self._known = -1, dict[int | tuple[int, HostSet], Assessment]()
        if packer is None:
            self._make_room_for_down_hosts(spares)
            # The drains and the verdicts mostly start from rooms that lose the same VMs.
            taken = [found.moves for found in self.down_assessments.values()]
            self._known = links.remember((Room, self._open, self._ready, self._claims, taken), dict)
            self._untouched = self.packer.mark()

    def _make_room_for_down_hosts(self, spares: Roles) -> None:
        links = self._links
        if not links.down:
            return
        known = links.remember((Room, spares._replace(sources={})), dict[int, tuple[Assessment, Outlook]])
        for host in in_turn(links, links.down):
            if host not in known:
                found = self.assess(host, spares.landings.get(host), whole=True)
                known[host] = found, self._in_words(host, found)
            self.down_assessments[host], self.down[host] = known[host]
            for vm, target in self.down_assessments[host].moves:
                if links.bound_for.get(vm.id) != target:
                    self.packer.place(vm, target)
                    self._empty &= ~(1 << target)
            self._plenty = {}

    @property
    def _open(self) -> HostSet:
        return self.running | self._draining

    def outlook(self, host: int, spare: int | None = None, *, whole: bool = True) -> Outlook:
        """`spare` is the ready one that would take the host. Unless it is `whole`, some placements are left out."""
        return self.down[host] if host in self.down else self._in_words(host, self.assess(host, spare, whole=whole))

    def assess(self, host: int, spare: int | None = None, *, whole: bool = False) -> Assessment:
        if spare is not None or whole or self.arrivals or self.packer.mark() != self._untouched:
            return self._assess(host, spare, whole=whole)
        if not (found := self._known.get(host) or self._known.get((host, self._draining))):
            found, vms = self._assess(host, None, whole=False), self.vms_on(host)
            # These take their best places, which depend on the spares that are draining.
            by_tiers = self._bulks.particular(vms) or (found.tight and _differ_in_priority(vms))
            self._known[(host, self._draining) if by_tiers else host] = found
        return found

    def mended(self, host: int, earlier: Assessment, changed: Set[int]) -> Assessment | None:
        """The same outcome after the `changed` hosts have lost room, if the VMs that went there easily find places."""
        kept = [move for move in earlier.scarce if move[1] not in changed]
        room = self.room_for(host) & ~targets_of(kept)
        choices = [(vm, self.packer.candidates(vm, room)) for vm, target in earlier.scarce if target in changed]
        moves, left, _ = first_fit(self.packer, choices)
        moves = [*kept, *moves]
        contested = earlier.tight | targets_of(moves)
        return None if left else earlier._replace(moves=moves, scarce=moves, contested=contested)

    def _assess(self, host: int, spare: int | None, *, whole: bool) -> Assessment:
        self.checkpoint()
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

        scarce, plentiful, margin = self._plenty_near(host).split(vms, self.needs_of(host))
        particular = self._bulks.particular(vms)
        if not (scarce or whole or particular or spare is not None):
            return Assessment(settled, (), (), stuck, unchecked, True, 0, margin)

        reach = self.packer.reach(host) & (-1 if spare is None else ~(1 << spare))
        running = self.running | self._claims.get(host, 0)
        tiers = [running & reach, self._draining & reach, self._ready & reach]
        if spare is not None and vms:
            # The spare takes only some members of a server group, and which ones matters.
            scarce, plentiful, tiers = [(vm, 0) for vm in vms], (), [1 << spare, *tiers]
        attempt, tight = most_that_fit(self.packer, scarce, room := union(tiers), self._steps)
        if attempt.left and _differ_in_priority(vms):
            plentiful, attempt = (), self._by_priority(vms, tiers)._replace(proven=attempt.proven)
            tight = self._candidates(vms, room)
        placed = moves = attempt.moves
        if whole or particular or spare is not None:
            best = self._best_places([vm for vm, _ in placed], tiers)
            # The verdict must name the same VMs as left, so none of them may have a place.
            if best and not (attempt.left and places_beside(self.packer, best, attempt.left, room)):
                placed = moves = best
        if plentiful and (whole or (particular and self._empty & tiers[0])):
            moves = self._completed(placed, plentiful, tiers)
            placed = moves[: len(placed)]
        if particular:
            twins = self._empty & links.boundaries.twins(host)
            sure = {vm.id for vm, to in moves if to == spare or has(twins, to)}
            unchecked += [vm for vm in particular if vm.id not in sure and vm not in attempt.left]
            # Any change may decide whether these VMs still go to an empty host.
            tight |= reach if sure else 0
        moves, contested = [*settled, *moves], tight | targets_of(placed)
        return Assessment(moves, placed, attempt.left, stuck, unchecked, attempt.proven, contested, margin, tight)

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
        return Assessment((), (), (), {}, (), True, 1 << spare, len(links.hosts), 1 << spare)

    def _bulk(self, host: int) -> Bulk | None:
        bulk = None if has(self._links.down, host) else self._bulks.on_host(host, self.packer)
        if bulk is None or (arrivals := self.arrivals.get(host)) is None:
            return bulk
        return self._bulks.with_arrivals(bulk, arrivals, self.packer) if arrivals else None

    def vms_on(self, host: int) -> Sequence[VM]:
        """Those to protect."""
        own = self._links.vms_to_protect(host)
        return [*own, *(vm for vm in self.arrivals[host] if vm.protect)] if host in self.arrivals else own

    def needs_of(self, host: int) -> Resources:
        """No less than those VMs take together."""
        return total_needs(self.vms_on(host)) if host in self.arrivals else self._links.workloads[host].total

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
        after._empty = (self._empty | bit) & ~targets_of(moves)
        after.running, after._draining = self.running & ~bit, self._draining & ~bit
        after._ready = 0 if self._enforced else self._ready | bit
        after._plenty = {}
        return after

    def _plenty_near(self, host: int) -> Plenty:
        cell = self._links.within_reach(self._links.hosts[host])
        if id(cell) not in self._plenty:
            self._plenty[id(cell)] = Plenty(self._links, self.packer, self._open & cell)
        return self._plenty[id(cell)]

    def room_for(self, host: int) -> HostSet:
        return (self._open | self._claims.get(host, 0) | self._ready) & self.packer.reach(host)

    def _candidates(self, vms: Sequence[VM], hosts: HostSet) -> HostSet:
        return union(self.packer.candidates(vm, hosts) for vm in vms)

    def _by_priority(self, vms: Sequence[VM], tiers: Sequence[HostSet]) -> Attempt:
        """Only where some VM must stay down does the order matter."""
        mark = self.packer.mark()
        moves: list[tuple[VM, int]] = []
        left: list[VM] = []
        for priority in sorted({vm.priority for vm in vms}, reverse=True):
            own = [(vm, 0) for vm in vms if vm.priority == priority]
            attempt, _ = most_that_fit(self.packer, own, union(tiers), self._steps)
            # The first places that these find would leave less to the lower ones.
            placed = self._best_places([vm for vm, _ in attempt.moves], tiers) or attempt.moves
            self.packer.place_all(placed)
            moves += placed
            left += attempt.left
        self.packer.undo(mark)
        return Attempt(moves, left)

    def _best_places(self, vms: Sequence[VM], tiers: Sequence[HostSet]) -> Moves | None:
        """In as few of the tiers as will take them all."""
        vms, usable = largest_first(vms), self._candidates(vms, union(tiers))
        tiers = [tier for tier in tiers if tier & usable]
        attempts = (best_attempt(self.packer, vms, tiers[: last + 1], self._steps) for last in range(len(tiers)))
        return next((attempt.moves for attempt in attempts if not attempt.left), None)

    def _completed(self, moves: Moves, plentiful: Sequence[VM], tiers: Sequence[HostSet]) -> Moves:
        """The VMs of the `moves` stay first."""
        mark = self.packer.place_all(moves)
        rest = self._best_places(plentiful, tiers)
        self.packer.undo(mark)
        assert rest
        # A scarce VM may have taken the only running host of one that the draining spares make plentiful.
        vms = [vm for vm, _ in (*moves, *rest)]
        if moves and targets_of(rest) & ~tiers[0] and (together := self._best_places(vms, tiers[:1])):
            hosts = {vm.id: host for vm, host in together}
            return [(vm, hosts[vm.id]) for vm in vms]
        return [*moves, *rest]

    def _in_words(self, host: int, found: Assessment) -> Outlook:
        return Wording(self._links, self.packer, self._open | self._ready).of(found, self.room_for(host))


def in_turn(links: Links, down: HostSet) -> list[int]:
    """The order in which down hosts take their room: by the highest priority of a VM, and then the busiest first."""
    return sorted(links.busiest_first(down), key=lambda host: -_top_priority(links.vms_to_protect(host)))


def _differ_in_priority(vms: Sequence[VM]) -> bool:
    return len({vm.priority for vm in vms}) > 1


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
    room = Room(links, Roles(taken=links.empty), Policy(), Packer(links, Policy()))
    return {host: need_for_a_spare(links, host, room.assess(host)) for host in members(links.down)}


def need_for_a_spare(links: Links, host: int, found: Assessment) -> tuple[int, ...]:
    to_move = links.workloads[host].protect_count - len(found.stuck)
    return bool(found.left), _top_priority(found.left), len(found.left), len(found.unchecked), to_move
