"""Whether a drain would leave some host with a worse recovery.

A drain uses up room that a failed host may need, and gives back an empty spare that may not accept that host's VMs.
Only the hosts without a ready spare can be hurt. To assess them all after each drain would be too slow. So a host is
assessed again only if it gets VMs, if a host that it contests gets some, or once the drains have touched more hosts
than its margin allows. A host that still has room for all the VMs of any other does not count as touched.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from sparehost.fit.recovery import Assessment, Room
from sparehost.model.fleet import VM
from sparehost.model.hostset import HostSet, members, set_of
from sparehost.model.vms import total_needs


class Loss(NamedTuple):
    left: int
    unchecked: bool

    @classmethod
    def of(cls, found: Assessment) -> Self:
        return cls(len(found.left), bool(found.unchecked) and not found.lost)


class Guard:
    """Watches the hosts of one zone and cell."""

    def __init__(self, before: Room, assess: Callable[[int], Assessment], exposed: HostSet) -> None:
        """`assess` is that of the room `before`, perhaps with a cache."""
        self._before = before
        self._assess = assess
        self._running = before.running
        self._heaviest: dict[str, int] = {}
        """Of each resource, the most that the VMs of one assessed host take."""
        self._exposed = exposed
        self._unassessed = exposed
        self._losses: dict[int, Loss] = {}
        self._unharmed: HostSet = 0
        self._contested: dict[int, HostSet] = {}
        self._touched = 0
        self._due: list[tuple[int, int]] = []
        """A heap of the hosts, by how large `_touched` may grow before each is assessed again."""
        self._last_victim = -1

    def sheltered(self, after: Room, hosts: HostSet) -> dict[int, Assessment]:
        """Those of these hosts that lose no VM afterwards, so that it need not be known what they lost before."""
        return {host: found for host in members(self._unassessed & hosts) if (found := after.sheltered(host))}

    def at_stake(self, after: Room, targets: HostSet, safe: HostSet) -> list[int]:
        """The hosts that might be hurt if the `targets` get VMs. `after` has those VMs, and perhaps more."""
        if not (exposed := self._exposed & ~safe):
            return []
        for host in members(self._unassessed & exposed):
            self._note(host, self._assess(host))
            self._weigh(self._before.vms_on(host))
        self._unassessed &= ~exposed
        contesting = [host for host, contested in self._contested.items() if contested & targets]
        due = self._due_before(self._touched + self._cost(after, targets))
        hosts = members((set_of([*contesting, *due]) | targets) & exposed)
        # What hurt a host once often does so again, and then the others need no assessment.
        return sorted(hosts, key=self._last_victim.__ne__)

    def victim(self, after: Room, hosts: list[int], assessed: dict[int, Assessment]) -> int | None:
        """The first of the hosts that is worse off. Each that was assessed is added to `assessed`."""
        for host in hosts:
            assessed[host] = after.assess(host)
            if Loss.of(assessed[host]) > self._losses[host]:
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
        while self._due and self._due[0][0] < self._touched:
            heapq.heappop(self._due)
        for host, found in assessed.items():
            self._note(host, found)
        for host in members(targets & self._exposed):
            self._weigh(after.vms_on(host))

    @property
    def recovering_fully(self) -> HostSet:
        """The exposed hosts whose VMs would all come back, after the drains that were accepted."""
        return self._unharmed & self._exposed

    def _weigh(self, vms: Sequence[VM]) -> None:
        for resource, amount in total_needs(vms).items():
            self._heaviest[resource] = max(amount, self._heaviest.get(resource, 0))

    def _cost(self, after: Room, targets: HostSet) -> int:
        """The spare itself may have been a running host."""
        was_running = after.running != self._running
        return was_running + sum([not after.packer.has_room(host, self._heaviest) for host in members(targets)])

    def _due_before(self, limit: int) -> Iterator[int]:
        slots = [0]
        while slots:
            if (slot := slots.pop()) < len(self._due) and self._due[slot][0] < limit:
                yield self._due[slot][1]
                slots += 2 * slot + 1, 2 * slot + 2

    def _note(self, host: int, found: Assessment) -> None:
        self._losses[host] = Loss.of(found)
        self._unharmed = self._unharmed & ~(1 << host) if found.lost or found.unchecked else self._unharmed | 1 << host
        if found.contested:
            self._contested[host] = found.contested
        heapq.heappush(self._due, (self._touched + found.margin, host))
