"""Step 4: which members of a partition become its spares."""

from collections import Counter, deque
from collections.abc import Collection, Sequence

from sparehost.model.hostset import HostSet, members, set_of
from sparehost.model.mobility import not_migratable
from sparehost.model.plan import Policy
from sparehost.planner.links import Links


class Picker:
    def __init__(self, links: Links, policy: Policy, barred: HostSet, moving: Collection[str]) -> None:
        """Hosts in `barred` are never picked. VMs in `moving` are on their way already."""
        self._moving = moving
        self._links = links
        self._policy = policy
        self._barred = barred
        self._domains = [host.labels.get(policy.failure_domain_label, "") for host in links.hosts]
        self._costs = [(w.load["memory"], w.load["cpu"], i) for i, w in enumerate(links.workloads)]

    def pick(self, partition: HostSet, *, ready: Sequence[HostSet], reserved: HostSet) -> HostSet:
        """`ready` holds sets of ready spares, in the order in which they are kept if there are too many."""
        count = self._policy.spare_count(partition.bit_count())
        weights = Counter(self._domains[host] for host in members(partition))
        eligible = partition & ~self._barred
        picked: list[int] = []
        for spares in ready:
            self._fill(picked, count, eligible & spares, weights)
        self._fill(picked, min(count, 1), eligible & self._links.empty, weights)
        self._fill(picked, count, eligible & reserved, weights)
        self._fill(picked, count, eligible, weights)
        return set_of(picked)

    def _fill(self, picked: list[int], count: int, pool: HostSet, weights: Counter[str]) -> None:
        if len(picked) >= count:
            return
        queues: dict[str, deque[int]] = {}
        for host in sorted(members(pool & ~set_of(picked)), key=self._costs.__getitem__):
            queues.setdefault(self._domains[host], deque()).append(host)
        spares = Counter(self._domains[host] for host in picked)
        while queues and len(picked) < count:
            domain = min(queues, key=lambda d: (spares[d] / weights[d], self._costs[queues[d][0]]))
            host = queues[domain].popleft()
            if not queues[domain]:
                del queues[domain]
            if self._can_be_emptied(host):
                picked.append(host)
                spares[domain] += 1

    def _can_be_emptied(self, host: int) -> bool:
        fleet = self._links.fleet
        vms = [vm for vm in fleet.vms[self._links.hosts[host].name] if not vm.shadow and vm.id not in self._moving]
        return not not_migratable(vms, fleet.groups)
