"""Step 4: which members of a partition become its spares."""

import math
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from sparehost.fit.links import Links
from sparehost.model.hostset import HostSet, has, members, set_of, union
from sparehost.model.plan import History
from sparehost.model.policy import Policy
from sparehost.model.treatment import SpareUse

Weights = Mapping[str, int | Fraction]
Rank = Callable[[int], tuple[int, ...]]


class Choice(NamedTuple):
    spares: HostSet
    misplaced: HostSet = 0
    """Those among them that the failure domains would have elsewhere."""


class Picker:
    def __init__(self, links: Links, policy: Policy, history: History, barred: HostSet) -> None:
        """Hosts in `barred` are never picked."""
        self._links = links
        self._moving = history.moving
        self._barred = barred | links.quotas.never
        self._redrawn = links.index.set_of(history.redrawn)
        # A host with commitments looks emptier than it is, and no drain frees their room.
        self._costs = [
            (
                host.treatment.spare is not SpareUse.PREFER,
                w.load["memory"] + host.committed.get("memory", 0),
                w.load["cpu"],
                i,
            )
            for i, (host, w) in enumerate(zip(links.hosts, links.workloads, strict=True))
        ]
        self.domains = links.domains(policy)
        self.flapping = links.index.set_of(history.flapping)
        # Each round asks the same again.
        self._known_weights: dict[HostSet, Weights] = {}

    def pick(
        self,
        partition: HostSet,
        count: int,
        *,
        ready: Sequence[HostSet],
        reserved: HostSet,
        booked: HostSet,
        withheld: HostSet,
    ) -> Choice:
        """`ready` holds sets of ready spares, in the order in which they are kept if there are too many.

        The `withheld` hosts are not picked, because other drains need their room.
        """
        weights = self._weights(partition)
        eligible = self.eligible(partition) & ~booked & ~withheld
        steady = eligible & ~(self.flapping & ~reserved)
        # With too few steady hosts left, a drain would only move VMs onto the flapping ones.
        preferred = steady if (partition & ~self.flapping).bit_count() > count else eligible
        picked: list[int] = []
        for spares in ready:
            self._fill(picked, count, eligible & spares, weights)
        self._fill(picked, count, union(ready) & self.domains.unavailable & ~self._barred, weights)
        self._fill(picked, min(count, 1), preferred & self._links.empty, weights)
        for pool in (eligible & reserved, preferred, eligible, self.eligible(booked)):
            self._fill(picked, count, pool, weights)
        spares = set_of(picked)
        if not (self.is_redrawn(partition) or spares & self.domains.unavailable):
            return Choice(spares)
        return self._respread(partition, spares, steady, reserved, booked)

    def pick_more(self, partition: HostSet, count: int, pool: HostSet, *, beside: HostSet) -> HostSet:
        """Up to `count` further spares from the pool, spread around those `beside` them."""
        if count <= 0 or not pool & ~beside:
            return 0
        picked = members(beside & partition)
        self._fill(picked, len(picked) + count, self.eligible(pool), self._weights(partition))
        return set_of(picked) & ~beside

    def substitutes(self, partition: HostSet, pool: HostSet, beside: HostSet) -> list[int]:
        """Best first, given the spares `beside` them. Only one that `can_be_emptied` may be picked."""
        weights, domain_of = self._weights(partition), self.domains.of
        spares = Counter(domain_of[host] for host in members(beside))
        crowding = {domain: _crowding(spares[domain], weight) for domain, weight in weights.items()}
        pool = self.eligible(pool) & (~self.flapping if partition & ~self.flapping & ~beside & pool else -1)
        return sorted(members(pool), key=lambda host: (crowding[domain_of[host]], self._costs[host]))

    def eligible(self, hosts: HostSet) -> HostSet:
        return hosts & ~self._barred & ~self.domains.unavailable

    def is_redrawn(self, partition: HostSet) -> bool:
        return bool(partition & self._redrawn)

    def cheapest_first(self, hosts: HostSet) -> list[int]:
        return sorted(members(hosts), key=self._costs.__getitem__)

    def can_be_emptied(self, host: int) -> bool:
        return all(vm in self._moving for vm in self._links.not_migratable(host))

    def _respread(
        self, partition: HostSet, spares: HostSet, steady: HostSet, reserved: HostSet, booked: HostSet
    ) -> Choice:
        """Replace the ready spares that are misplaced one at a time, each once its successor is ready too."""
        empty = self._links.empty
        # Uneven spares alone move nothing: they may be the only empty hosts. It takes a change of the domains.
        ideal = [] if self.is_redrawn(partition) else members(self.eligible(spares))

        def rank(host: int) -> tuple[int, ...]:
            return not has(spares, host), not has(reserved, host), *self._costs[host]

        self._fill(ideal, spares.bit_count(), steady | self.eligible(spares), self._weights(partition), rank)
        misplaced = spares & ~set_of(ideal)
        successors = sorted(members(set_of(ideal) & ~spares), key=rank)
        for host in members(misplaced & ~empty)[: len(successors)]:
            spares ^= 1 << host | 1 << successors.pop(0)
        if successors and not spares & ~empty and (partition & ~spares & ~booked).bit_count() > 1:
            spares |= 1 << successors[0]
        return Choice(spares, misplaced & spares)

    def _weights(self, partition: HostSet) -> Weights:
        if partition not in self._known_weights:
            sizes = Counter(self.domains.of[host] for host in members(partition))
            given = {name: rule.weight for name, rule in self.domains.rules.items() if rule.weight is not None}
            self._known_weights[partition] = {**sizes, **given}
        return self._known_weights[partition]

    def _fill(self, picked: list[int], count: int, pool: HostSet, weights: Weights, rank: Rank | None = None) -> None:
        if len(picked) >= count or not pool:
            return
        order, domain_of = rank or self._costs.__getitem__, self.domains.of
        queues: dict[str, deque[int]] = {}
        for host in sorted(members(pool & ~set_of(picked)), key=order):
            queues.setdefault(domain_of[host], deque()).append(host)
        spares = Counter(domain_of[host] for host in picked)
        turns = {domain: (_crowding(spares[domain], weights[domain]), order(q[0])) for domain, q in queues.items()}
        while turns and len(picked) < count:
            domain = min(turns, key=turns.__getitem__)
            host = queues[domain].popleft()
            if self.can_be_emptied(host):
                picked.append(host)
                spares[domain] += 1
            if queues[domain]:
                turns[domain] = _crowding(spares[domain], weights[domain]), order(queues[domain][0])
            else:
                del turns[domain]


def _crowding(spares: int, weight: int | Fraction) -> float:
    return float(spares / weight) if weight else math.inf
