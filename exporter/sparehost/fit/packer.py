"""Places VMs in the free room of running hosts, and takes placements back.

A `Packer` changes no fleet. It starts from the load in `Links`, and keeps its own account of what is free. To try
something out, note `packer.mark()`, place VMs, and `undo` back to that mark. A trial costs only as much as its
placements, so one packer can serve many trials.

No search looks at each host. For each amount that was asked for, such as 8 CPUs, a `_Stock` keeps the set of the hosts
that have that much free. The hosts with room for a VM are then the intersection of a few sets.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from sparehost.fit.links import Links
from sparehost.fit.pools import PoolLimits
from sparehost.model.fleet import VM, Resources
from sparehost.model.hostset import HostSet, fold, members, set_of, union
from sparehost.model.policy import Policy
from sparehost.model.units import GIB
from sparehost.model.vms import total_needs

UNLIMITED = 1 << 80
"""Whether a host may lack a resource altogether is for the scheduler to say, so such a one is not counted."""

_MEMORY_STEPS = [-UNLIMITED, *(round(GIB * 2 ** (n / 4)) for n in range(64))]
_MOST_COMPARED = 16
"""Among more hosts than this, any whose free memory is within one step of the best will do."""

Veto = Callable[[VM, int], HostSet]
"""No host if the VM may go to this one. Otherwise this host, and any others that are ruled out with it."""


class _Stock:
    """What is free of one resource."""

    def __init__(self, free: list[int], steps: Sequence[int] = ()) -> None:
        self.free = free
        self._amounts = list(steps)
        self.hosts: dict[int, HostSet] = {}
        """Those that have at least this much, for each step and each amount that was asked for."""
        on_step = fold((bisect_right(steps, amount) - 1, i) for i, amount in enumerate(free)) if steps else {}
        above = 0
        for number in reversed(range(len(steps))):
            above = self.hosts[steps[number]] = above | on_step.get(number, 0)

    def copy(self) -> "_Stock":
        other = _Stock(list(self.free))
        other._amounts, other.hosts = list(self._amounts), dict(self.hosts)
        return other

    def at_least(self, amount: int) -> HostSet:
        if (hosts := self.hosts.get(amount)) is None:
            # Only the hosts between the next known amounts are in question.
            at, free = bisect_left(self._amounts, amount), self.free
            sure = self.hosts[self._amounts[at]] if at < len(self._amounts) else 0
            possible = self.hosts[self._amounts[at - 1]] if at else (1 << len(free)) - 1
            hosts = self.hosts[amount] = sure | set_of([i for i in members(possible ^ sure) if free[i] >= amount])
            self._amounts.insert(at, amount)
        return hosts

    def add(self, host: int, amount: int) -> None:
        before = self.free[host]
        after = self.free[host] = before + amount
        low, high = bisect_right(self._amounts, before), bisect_right(self._amounts, after)
        if low != high:
            bit, hosts = 1 << host, self.hosts
            for passed in self._amounts[low:high] or self._amounts[high:low]:
                hosts[passed] ^= bit


class _Stocks(dict[str, _Stock]):
    def __init__(self, links: Links) -> None:
        self._links = links

    def __missing__(self, resource: str) -> _Stock:
        self[resource] = self._links.remember((_Stock, resource), partial(self._untouched, resource)).copy()
        return self[resource]

    def _untouched(self, resource: str) -> _Stock:
        pairs = zip(self._links.hosts, self._links.workloads, strict=True)
        free = [
            host.capacity.get(resource, UNLIMITED) - host.committed.get(resource, 0) - workload.load.get(resource, 0)
            for host, workload in pairs
        ]
        return _Stock(free, _MEMORY_STEPS if resource == "memory" else ())


class Packer:
    """A VM's place is within the scheduler's answer, every resource, and the limit of its server group."""

    def __init__(self, links: Links, policy: Policy) -> None:
        self._links = links
        self._accepted = links.answers.accepted
        self._stocks = _Stocks(links)
        self._log: list[tuple[int, Resources, str, Sequence[set[str]]]] = []
        self.pools = PoolLimits(links, policy)

    def reach(self, source: int) -> HostSet:
        """The other hosts of its zone and cell that are up, and whose free room is known."""
        return self._links.within_reach(self._links.hosts[source]) & self._links.measured & ~(1 << source)

    def free(self, host: int, resource: str) -> int:
        return self._stocks[resource].free[host]

    def free_on(self, hosts: Iterable[int], resource: str) -> Iterator[int]:
        return map(self._stocks[resource].free.__getitem__, hosts)

    def has_room(self, host: int, wanted: Resources) -> bool:
        return not [resource for resource, amount in wanted.items() if amount > self._stocks[resource].free[host]]

    def with_room(self, wanted: Resources, hosts: HostSet) -> HostSet:
        for resource, amount in wanted.items():
            hosts &= self._stocks[resource].at_least(amount)
        return hosts

    def candidates(self, vm: VM, hosts: HostSet = -1) -> HostSet:
        """Those of the hosts that accept the VM and have room for it. Its server group may still rule some out."""
        return self.with_room(vm.kind.flavor.needs, self._accepted.get(vm.kind, 0) & hosts) if vm.kind else 0

    def too_wide(self, vms: Sequence[VM], hosts: HostSet) -> Sequence[VM]:
        """As many of the VMs with the most CPUs as counting shows that these hosts cannot take."""
        cpus = [vm.kind.flavor.needs["cpu"] if vm.kind else 0 for vm in vms]
        if not (most := max(cpus, default=0)):
            return ()
        widest = [vm for vm, own in zip(vms, cpus, strict=True) if own == most]
        accepting = union([self._accepted.get(vm.kind, 0) for vm in widest if vm.kind])
        if (places := self._stocks["cpu"].at_least(most) & hosts & accepting).bit_count() >= len(widest):
            return ()
        return widest[sum([self.free(host, "cpu") // most for host in members(places)]) :]

    def find(
        self, vm: VM, tiers: Iterable[HostSet], *, tightest: bool = False, only: HostSet = -1, veto: Veto | None = None
    ) -> int | None:
        """In the first tier that has one: the host with the most free memory, or with `tightest` the least."""
        candidates = self.candidates(vm, only)
        for tier in tiers if candidates else ():
            hosts = candidates & tier
            while hosts:
                host = self.by_memory(hosts, least=tightest)
                if vm.group is not None and not self.pools.nova_allows(vm, host):
                    hosts ^= 1 << host
                elif veto and (refused := veto(vm, host)):
                    hosts &= ~refused
                else:
                    return host
        return None

    def by_memory(self, hosts: HostSet, *, least: bool = False) -> int:
        """The one with the most free memory, or the least."""
        memory = self._stocks["memory"]
        if hosts.bit_count() > _MOST_COMPARED:
            above = memory.hosts.__getitem__
            if least:
                step = bisect_left(_MEMORY_STEPS, True, key=lambda amount: hosts & above(amount) != hosts)
                hosts &= ~above(_MEMORY_STEPS[step]) if step < len(_MEMORY_STEPS) else -1
            else:
                step = bisect_left(_MEMORY_STEPS, True, key=lambda amount: not hosts & above(amount))
                hosts &= above(_MEMORY_STEPS[step - 1])
            if hosts.bit_count() > _MOST_COMPARED:
                return hosts.bit_length() - 1
        return (min if least else max)(members(hosts), key=memory.free.__getitem__)

    def place(self, vm: VM, host: int) -> None:
        assert vm.kind is not None
        self._take(host, vm.kind.flavor.needs, vm.id, self.pools.book(vm, host))

    def place_all(self, moves: Iterable[tuple[VM, int]]) -> int:
        """Returns the mark from before."""
        mark = self.mark()
        for vm, host in moves:
            self.place(vm, host)
        return mark

    def occupy(self, host: int, amounts: Resources) -> None:
        """For VMs that are in no server group, many at once. Negative amounts give room back."""
        self._take(host, amounts, "", ())

    def remove(self, vms: Sequence[VM], host: int) -> None:
        """These VMs have left the host."""
        self._take(host, {resource: -amount for resource, amount in total_needs(vms).items()}, "", ())
        self._log += [(host, {}, vm.id, self.pools.unbook(vm, host)) for vm in vms if vm.group]

    def mark(self) -> int:
        return len(self._log)

    def undo(self, mark: int) -> None:
        while len(self._log) > mark:
            host, amounts, vm_id, booked = self._log.pop()
            for resource, amount in amounts.items():
                self._stocks[resource].add(host, amount)
            for ids in booked:
                ids.symmetric_difference_update([vm_id])

    def _take(self, host: int, amounts: Resources, vm_id: str, booked: Sequence[set[str]]) -> None:
        for resource, amount in amounts.items():
            self._stocks[resource].add(host, -amount)
        self._log.append((host, amounts, vm_id, booked))


def size_of(vm: VM) -> tuple[int, int]:
    return vm.kind.flavor.size if vm.kind else (0, 0)


def largest_first(vms: Iterable[VM]) -> list[VM]:
    return sorted(vms, key=size_of, reverse=True)
