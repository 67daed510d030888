"""Sets of hosts as integers: bit `i` stands for the `i`-th host by name.

Intersecting two sets of 10,000 hosts is then one quick operation, and a set can be the key of a dict.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import compress, count
from typing import TypeVar

from sparehost.model.fleet import Fleet, Host, Resources
from sparehost.model.units import GIB

HostSet = int
_FEW = 200
_SPARSE = 48
_DENSE = 8
_Key = TypeVar("_Key", bound=Hashable)

MEMORY_SLACK = GIB - 1
"""Hosts of one model report memory a few MiB apart, so less than 1 GiB apart counts as equal."""


def members(hosts: HostSet) -> list[int]:
    """Positions in the set, which is also name order."""
    if not hosts:
        return []
    found: list[int] = []
    if (number := hosts.bit_count()) <= _SPARSE:
        while hosts:
            found.append(last := hosts.bit_length() - 1)
            hosts ^= 1 << last
        return found[::-1]
    lowest = first(hosts)
    digits = bin(hosts >> lowest)[:1:-1]
    if number * _DENSE > len(digits):
        return list(compress(count(lowest), digits.encode().replace(b"0", b"\0")))
    offset = 0
    while offset >= 0:
        found.append(lowest + offset)
        offset = digits.find("1", offset + 1)
    return found


def first(hosts: HostSet) -> int:
    return (hosts & -hosts).bit_length() - 1


def has(hosts: HostSet, position: int) -> bool:
    return bool(hosts >> position & 1)


def set_of(positions: Iterable[int]) -> HostSet:
    listed = list(positions)
    if len(listed) < _FEW:
        hosts = 0
        for position in listed:
            hosts |= 1 << position
        return hosts
    # Setting thousands of bits one by one would copy the set each time.
    digits = bytearray(b"0" * (max(listed) + 1))
    for position in listed:
        digits[position] = 0x31
    return int(digits[::-1], 2)


def union(sets: Iterable[HostSet]) -> HostSet:
    hosts = 0
    for one in sets:
        hosts |= one
    return hosts


def fold(keyed: Iterable[tuple[_Key, int]]) -> dict[_Key, HostSet]:
    """The hosts that share each key."""
    folded: defaultdict[_Key, list[int]] = defaultdict(list)
    for key, position in keyed:
        folded[key].append(position)
    return {key: set_of(positions) for key, positions in folded.items()}


class HostIndex:
    """Translates between names and sets."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self.position = {name: position for position, name in enumerate(self.names)}
        self._sets: dict[tuple[str, ...], HostSet] = {}
        self._names: dict[HostSet, tuple[str, ...]] = {}

    def set_of(self, names: Iterable[str]) -> HostSet:
        """Unknown names are left out."""
        return set_of(self.position[name] for name in names if name in self.position)

    def names_of(self, hosts: HostSet) -> tuple[str, ...]:
        return tuple(self.names[position] for position in members(hosts))

    # The spares of one partition have the same sources apart from themselves, so these two remember each answer.

    def source_set(self, target: str, sources: Sequence[str]) -> HostSet:
        own = bisect_left(sources, target)  # Sources out of order only miss the cache.
        everyone = (*sources[:own], target, *sources[own:])
        hosts = self._sets.get(everyone)
        if hosts is None:
            hosts = self._sets[everyone] = self.set_of(everyone)
        return hosts & ~self.set_of([target])

    def source_names(self, target: int, sources: HostSet) -> tuple[str, ...]:
        everyone = sources | 1 << target
        if everyone not in self._names:
            self._names[everyone] = self.names_of(everyone)
        names = self._names[everyone]
        own = bisect_left(names, self.names[target])
        return names[:own] + names[own + 1 :]


class Sizes:
    """Finds the hosts of a given size without looking at each."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self._hosts = hosts
        self._ladders: dict[str, tuple[list[int], list[HostSet]]] = {}

    @classmethod
    def of(cls, fleet: Fleet) -> "Sizes":
        return cls(tuple(fleet.hosts.values()))

    def at_least(self, resource: str, amount: int) -> HostSet:
        if resource not in self._ladders:
            self._ladders[resource] = self._ladder(resource)
        amounts, hosts = self._ladders[resource]
        return hosts[bisect_left(amounts, amount)]

    @cached_property
    def _with_capacity(self) -> HostSet:
        return self.at_least("cpu", 1) & self.at_least("memory", 1)

    def with_room_for(self, needs: Resources) -> HostSet:
        hosts = self._with_capacity
        for resource, amount in needs.items():
            hosts &= self.at_least(resource, amount)
        return hosts

    def same_as(self, position: int) -> HostSet:
        return self._equals[position]

    @cached_property
    def _equals(self) -> list[HostSet]:
        sizes = [(host.capacity.get("cpu", 0), host.capacity.get("memory", 0)) for host in self._hosts]
        equals = {
            (cpu, memory): self._between("cpu", cpu, cpu)
            & self._between("memory", memory - MEMORY_SLACK, memory + MEMORY_SLACK)
            for cpu, memory in set(sizes)
        }
        return [equals[size] for size in sizes]

    def _between(self, resource: str, least: int, most: int) -> HostSet:
        return self.at_least(resource, least) & ~self.at_least(resource, most + 1)

    def _ladder(self, resource: str) -> tuple[list[int], list[HostSet]]:
        exactly = fold((host.capacity.get(resource, 0), i) for i, host in enumerate(self._hosts))
        amounts = sorted(exactly)
        hosts = [0]
        for amount in reversed(amounts):
            hosts.append(hosts[-1] | exactly[amount])
        return amounts, hosts[::-1]
