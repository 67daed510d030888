"""Other spares in place of those that cannot be drained.

`_Proposer` goes through the drains as the schedule does. Where one does not fit, it tries the other members of the
partition. The result is only a proposal, because a host that becomes a spare no longer takes the VMs of earlier drains.
`layout` works out the schedule of each change, and adopts the first with more `merit`. So a spare never gives way
without a gain, and cannot flap.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from sparehost.fit.drains import DrainPlanner, Situation, cheapest_first, schedule
from sparehost.fit.links import Links
from sparehost.model.hostset import HostSet, first, has, members, set_of, union
from sparehost.model.policy import CoverKind
from sparehost.planner.pick import Picker

MOST_TRIES = 100
"""Members of one partition whose drain does not fit, before the dearer ones are not tried."""
MOST_PARTS = 5
"""If a whole proposal gains nothing, this many of its partitions are tried by themselves."""
SWAP_WORK = 4_000
"""Last, single swaps are tried, each with a schedule of its own: as many as this divided by the fleet's VMs."""
LARGE_FLEET = 20_000
"""With more VMs than this each try is slow, so only the spares of partitions below their minimum give way."""

Change = Mapping[HostSet, HostSet]
"""For some partitions, all the spares that they are to drain."""


def merit(links: Links, situation: Situation) -> tuple[int, int]:
    """The VMs that would be protected, and then the spares that would become ready."""
    drains = schedule(links, situation)
    protected = members((drains.covered | drains.fitting) & links.occupied)
    return sum([links.workloads[host].protect_count for host in protected]), drains.fitting.bit_count()


def changes_to_try(links: Links, situation: Situation, picker: Picker, fixed: HostSet) -> Iterator[Change]:
    """The `fixed` spares never give way."""
    spares = situation.spares
    # A down host without a landing takes room only until it is evacuated, and perhaps elsewhere than we say.
    if not (movable := spares.draining & links.loaded & ~fixed & ~situation.unsettled(links)):
        return
    drains, vms = schedule(links, situation), sum([workload.own_count for workload in links.workloads])
    if vms > LARGE_FLEET:
        usable, least = spares.ready | drains.fitting, max(1, situation.policy.minimum)
        movable &= union(hosts for hosts in situation.partitions if (hosts & usable).bit_count() < least)
    if not movable or drains.exhausted or not spares.draining & ~drains.fitting:
        return
    proposer = _Proposer(links, situation, picker, movable)
    if whole := links.remember((situation, movable, picker), proposer.propose):
        yield whole
    if len(whole) > 1 and vms <= LARGE_FLEET:
        yield from ({partition: whole[partition]} for partition in islice(whole, MOST_PARTS))
    yield from islice(proposer.swaps(movable & ~drains.fitting), SWAP_WORK // max(1, vms))


@dataclass
class _Slots:
    """The spares that one partition has yet to empty."""

    partition: HostSet
    movable: list[int]
    standing_in: HostSet = 0
    """While the partition has no spare, one member takes no VMs, so that there is one to designate."""


class _Proposer:
    def __init__(self, links: Links, situation: Situation, picker: Picker, movable: HostSet) -> None:
        self._links = links
        self._situation = situation
        self._picker = picker
        self._movable = movable
        self._draining = situation.spares.draining
        self._planner = DrainPlanner(links, situation)
        self._pool = links.loaded & ~set_of(situation.spares.sources)

    def swaps(self, blocked: HostSet) -> Iterator[Change]:
        for partition in self._situation.partitions:
            for spare in members(partition & blocked):
                others = partition & self._draining & ~(1 << spare)
                for host in filter(self._picker.can_be_emptied, self._substitutes(partition, others)):
                    yield {partition: others | 1 << host}

    def propose(self) -> Change:
        spares, destinations = self._situation.spares, self._planner.destinations
        slots = {
            partition: _Slots(partition, cheapest_first(self._links, partition & self._movable))
            for partition in self._situation.partitions
            if partition & self._draining
        }
        destinations.closed &= ~(self._movable & union(slots))
        for own in slots.values():
            if not own.partition & (spares.ready | self._draining & ~self._movable):
                fullest_first = sorted(self._candidates(own), key=self._free_memory)
                own.standing_in = 1 << next(filter(self._may_be_spare, fullest_first))
            destinations.closed |= own.standing_in
            destinations.avoided |= set_of(own.movable[1:] if own.standing_in else own.movable)

        for partition, host in self._planner.turns({hosts: self._queue(own) for hosts, own in slots.items()}):
            own, sources = slots[partition], spares.sources[first(partition & self._draining)] | partition
            destinations.closed &= ~own.standing_in
            if not self._planner.empty(host, partition, sources & ~(1 << host)).obstacle:
                own.standing_in = 0
            destinations.closed |= own.standing_in
        chosen = {hosts: self._filled_up(own) | hosts & self._draining & ~self._movable for hosts, own in slots.items()}
        return {partition: hosts for partition, hosts in chosen.items() if hosts != partition & self._draining}

    def _free_memory(self, host: int) -> int:
        return self._planner.room.packer.free(host, "memory")

    def _queue(self, own: _Slots) -> Iterator[int]:
        yield from cheapest_first(self._links, own.partition & self._draining & ~self._movable)
        failures = 0
        for host in self._candidates(own):
            if self._emptied(own).bit_count() >= len(own.movable) or failures >= MOST_TRIES:
                return
            if self._planner.may_fit(host, own.standing_in) and self._may_be_spare(host):
                yield host
                failures += not has(self._planner.emptied | self._movable, host)

    def _may_be_spare(self, host: int) -> bool:
        return has(self._movable, host) or self._picker.can_be_emptied(host)

    def _candidates(self, own: _Slots) -> Iterator[int]:
        yield from own.movable
        yield from self._substitutes(own.partition, self._draining & ~self._movable | self._planner.emptied)

    def _substitutes(self, partition: HostSet, beside: HostSet) -> list[int]:
        spares = self._situation.spares
        pool = partition & self._pool
        if self._situation.policy.cover is CoverKind.MUTUAL:
            # One new VM that a ready spare refuses must not get that spare's other sources drained.
            pool &= ~union(spares.sources[spare] for spare in members(spares.ready & ~partition))
        return self._picker.substitutes(partition, pool, partition & (spares.ready | beside))

    def _emptied(self, own: _Slots) -> HostSet:
        return own.partition & self._planner.emptied & (self._movable | ~self._draining)

    def _filled_up(self, own: _Slots) -> HostSet:
        """Where no drain fits, designate the cheapest hosts that the other drains can do without."""
        chosen = self._emptied(own)
        for host in filter(self._may_be_spare, self._candidates(own)):
            if chosen.bit_count() >= len(own.movable):
                break
            if not has(chosen, host) and (has(own.standing_in, host) or self._planner.close(host)):
                chosen |= 1 << host
        return chosen
