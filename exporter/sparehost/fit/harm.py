"""Whether a drain would leave some host with a worse recovery.

A drain uses up room that a failed host may need, and gives back an empty spare that may not accept that host's VMs.
Only the hosts without a ready spare can be hurt. To assess them all after each drain would be too slow. So each keeps
the places that were found for its VMs, and only those places that the drain touches are sought again.

A host is assessed anew if that fails, if it gets VMs, if one of its `tight` hosts gets some, or once the drains have
touched more hosts than its margin allows. A host that still has room for all the VMs of any other does not count.
"""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from sparehost.fit.assessment import Assessment
from sparehost.fit.recovery import Room
from sparehost.model.fleet import Resources
from sparehost.model.hostset import HostSet, members, set_of

PLACED_PER_CHECK, SEARCHED_PER_CHECK = 6, 2
"""To place this many VMs one by one counts as a further check. If it takes a search, fewer do."""


class Loss(NamedTuple):
    left: int
    unchecked: bool

    @classmethod
    def of(cls, found: Assessment) -> Self:
        return cls(len(found.left), bool(found.unchecked) and not found.lost)


class Stakes(NamedTuple):
    """The hosts that a drain might hurt."""

    hosts: Sequence[int]
    targets: HostSet
    anew: HostSet
    """Those for which it will not do to find other places for the VMs that went to the targets."""
    touched: int
    """What the guard's count would be after the drain."""


class Guard:
    """Watches the hosts of one zone and cell."""

    def __init__(self, before: Room, exposed: HostSet) -> None:
        self._before = before
        self._running = before.running
        self._heaviest: dict[str, int] = {}
        """Of each resource, the most that the VMs of one assessed host take."""
        self._exposed = exposed
        self._unassessed = exposed
        self._found: dict[int, Assessment] = {}
        self._contested: dict[int, HostSet] = {}
        self._touched = 0
        self._due: dict[int, int] = {}
        """How large `_touched` may grow before each host is assessed again."""
        self._queue: list[tuple[int, int]] = []
        """The same as a heap, with outdated entries."""
        self._last_victim = -1
        self.checks = 0
        """A measure of the work that `victim` has done."""

    def sheltered(self, after: Room, hosts: HostSet) -> dict[int, Assessment]:
        """Those of these hosts that lose no VM afterwards, so that it need not be known what they lost before."""
        return {host: found for host in members(self._unassessed & hosts) if (found := after.sheltered(host))}

    def at_stake(self, after: Room, targets: HostSet, safe: HostSet) -> Stakes:
        """If the `targets` get VMs. `after` has those VMs, and perhaps more."""
        if not (exposed := self._exposed & ~safe):
            return Stakes((), targets, 0, self._touched)
        for host in members(self._unassessed & exposed):
            self._note(host, self._before.assess(host))
            self._weigh(self._before.needs_of(host))
        self._unassessed &= ~exposed
        touched = self._touched + self._cost(after, targets)
        anew = set_of(self._due_before(touched)) | targets
        hosts = members((set_of([host for host, own in self._contested.items() if own & targets]) | anew) & exposed)
        # What hurt a host once often does so again, and then the others need no assessment.
        return Stakes(sorted(hosts, key=self._last_victim.__ne__), targets, anew, touched)

    def victim(self, after: Room, stakes: Stakes, assessed: dict[int, Assessment]) -> int | None:
        """The first of the hosts that is worse off. Each that was looked at is added to `assessed`."""
        changed, anew = set(members(stakes.targets)), set(members(stakes.anew))
        for host in stakes.hosts:
            earlier = self._found[host]
            self.checks += 1
            may_hold = host not in anew and not earlier.tight & stakes.targets
            if may_hold and (found := after.mended(host, earlier, changed)):
                assessed[host] = found._replace(margin=self._due[host] - stakes.touched)
                continue
            found = assessed[host] = after.assess(host)
            self.checks += _further_checks(found)
            if Loss.of(found) > Loss.of(earlier):
                self._last_victim = host
                return host
        return None

    def accept(self, after: Room, targets: HostSet, safe: HostSet, assessed: Mapping[int, Assessment]) -> None:
        for host in members(self._exposed & safe):
            self._contested.pop(host, None)
        self._exposed &= ~safe
        self._unassessed = 0
        self._touched += self._cost(after, targets)
        self._running = after.running
        while self._queue and self._queue[0][0] < self._touched:
            heapq.heappop(self._queue)
        for host, found in assessed.items():
            self._note(host, found)
        for host in members(targets & self._exposed):
            self._weigh(after.needs_of(host))

    @property
    def recovering_fully(self) -> HostSet:
        """The exposed hosts whose VMs would all come back, after the drains that were accepted."""
        return self._exposed & set_of([h for h, found in self._found.items() if not (found.lost or found.unchecked)])

    def _weigh(self, needs: Resources) -> None:
        for resource, amount in needs.items():
            if amount > self._heaviest.get(resource, 0):
                self._heaviest[resource] = amount

    def _cost(self, after: Room, targets: HostSet) -> int:
        """The spare itself may have been a running host."""
        was_running = after.running != self._running
        return was_running + sum([not after.packer.has_room(host, self._heaviest) for host in members(targets)])

    def _due_before(self, limit: int) -> Iterator[int]:
        slots = [0]
        while slots:
            if (slot := slots.pop()) < len(self._queue) and self._queue[slot][0] < limit:
                due, host = self._queue[slot]
                if due == self._due[host]:
                    yield host
                slots += 2 * slot + 1, 2 * slot + 2

    def _note(self, host: int, found: Assessment) -> None:
        self._found[host] = found
        if found.contested:
            self._contested[host] = found.contested
        else:
            self._contested.pop(host, None)
        if (due := self._touched + found.margin) != self._due.get(host):
            self._due[host] = due
            heapq.heappush(self._queue, (due, host))


def _further_checks(found: Assessment) -> int:
    return (len(found.scarce) + len(found.left)) // (SEARCHED_PER_CHECK if found.tight else PLACED_PER_CHECK)
